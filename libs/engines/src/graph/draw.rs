//! A graph as a Mermaid flowchart, in its author's words.

use std::collections::BTreeSet;

use remit_domain::{ContextNode, NodeSpec};

use super::{Graph, Node, Way};

impl Graph {
    /// `steps` are the lines of a run's `step` entries. The nodes in them are marked.
    pub fn draw<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> String {
        let without_items =
            |line: &str| line.split('/').filter_map(|part| part.split('[').next()).collect::<Vec<_>>().join("/");
        let mut picture = Picture {
            lines: vec!["flowchart TD".into()],
            ran: steps.into_iter().map(without_items).collect(),
            marked: Vec::new(),
        };
        picture.add(self, "", "", 1);
        if !picture.marked.is_empty() {
            picture.lines.push("  classDef ran fill:#d3f0d8,stroke:#1a7f37,stroke-width:3px,color:#000".into());
            picture.lines.push(format!("  class {} ran", picture.marked.join(",")));
        }
        picture.lines.join("\n") + "\n"
    }

    /// How many nodes it has, with those of its sub-graphs.
    pub fn size(&self) -> usize {
        self.nodes.len() + self.nodes.iter().filter_map(Node::inner).map(|inner| inner.size()).sum::<usize>()
    }
}

struct Picture {
    lines: Vec<String>,
    ran: BTreeSet<String>,
    marked: Vec<String>,
}

impl Picture {
    /// Nodes go by numbers, as a name may be one of Mermaid's own words.
    fn add(&mut self, graph: &Graph, ids: &str, path: &str, depth: usize) {
        let (indent, id) = ("  ".repeat(depth), |node: usize| format!("{ids}n{node}"));
        self.lines.push(format!("{indent}{ids}first([Start])"));
        for (place, node) in graph.nodes.iter().enumerate() {
            let (id, words, path) = (id(place), words(&node.spec), format!("{path}{}", node.name()));
            self.marked.extend(self.ran.contains(&path).then(|| id.clone()));
            match node.inner() {
                Some(inner) => {
                    self.lines.push(format!("{indent}subgraph {id} [\"{words}\"]"));
                    self.add(inner, &id, &format!("{path}/"), depth + 1);
                    self.lines.push(format!("{indent}end"));
                }
                None if node.spec.approval.is_some() => self.lines.push(format!("{indent}{id}{{{{\"{words}\"}}}}")),
                None if node.spec.agent.is_some() => self.lines.push(format!("{indent}{id}(\"{words}\")")),
                None => self.lines.push(format!("{indent}{id}[\"{words}\"]")),
            }
        }
        self.lines.push(format!("{indent}{ids}last([End])"));
        let mut link = |from: String, arrow: String, to: &[usize]| {
            let targets = if to.is_empty() { vec![format!("{ids}last")] } else { to.iter().copied().map(id).collect() };
            self.lines.push(format!("{indent}{from} {arrow} {}", targets.join(" & ")));
        };
        link(format!("{ids}first"), "-->".into(), &graph.start);
        for (place, node) in graph.nodes.iter().enumerate() {
            node.edges.iter().for_each(|edge| link(id(place), arrow(node, &edge.way), &edge.to));
        }
    }
}

fn words(spec: &NodeSpec) -> String {
    let kind = match spec {
        NodeSpec { agent: Some(_), .. } => "a model decides".into(),
        NodeSpec { tool: Some(tool), .. } => {
            tool.name.as_ref().map_or("runs what the model asked for".into(), |name| format!("calls {name}"))
        }
        NodeSpec { approval: Some(approval), .. } => match (&approval.approvers, approval.quorum.unwrap_or(1)) {
            (Some(scope), 1) => format!("someone in {scope} decides"),
            (Some(scope), quorum) => format!("{quorum} people in {scope} decide"),
            (None, _) => "the requester decides".into(),
        },
        NodeSpec { memory: Some(memory), .. } => if memory.recall.is_some() { "recalls" } else { "remembers" }.into(),
        NodeSpec { context: Some(ContextNode::Input), .. } => "reads the request".into(),
        NodeSpec { context: Some(ContextNode::Transcript), .. } => "reads the conversation".into(),
        NodeSpec { script: Some(_), .. } => "runs a script".into(),
        NodeSpec { graph: Some(_), .. } => String::new(),
        _ => "a fixed rule".into(),
    };
    let notes = [
        Some(kind).filter(|kind| !kind.is_empty()),
        spec.each.as_ref().map(|each| format!("for each of {each}")),
        (spec.retry > 0).then(|| format!("up to {} tries", spec.retry + 1)),
        spec.max_visits.map(|most| format!("at most {most} times")),
    ];
    let (notes, title) = (
        notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
        spec.label.as_deref().unwrap_or(spec.name.as_str()),
    );
    match () {
        () if notes.is_empty() => quoted(title),
        () if spec.graph.is_some() => quoted(&format!("{title}, {notes}")),
        () => format!("{}<br><i>{}</i>", quoted(title), quoted(&notes)),
    }
}

fn arrow(node: &Node, way: &Way) -> String {
    let has_timeout_edge = node.edge(|way| matches!(way, Way::Expired)).is_some();
    let (line, words) = match way {
        Way::When { label, .. } => ("-->", label.as_str()),
        Way::Next if !node.spec.routes.is_empty() => ("-->", "otherwise"),
        Way::Next if node.spec.approval.is_some() => ("-->", "approved"),
        Way::Next => return "-->".into(),
        Way::Rejected => ("-->", if has_timeout_edge { "rejected" } else { "rejected, or not in time" }),
        Way::Expired => ("-.->", "not in time"),
        Way::Error => ("-.->", "if it fails"),
        Way::Limit => ("-.->", "once too often"),
    };
    format!("{line}|\"{}\"|", quoted(words))
}

/// Whatever an author has written stays text.
fn quoted(text: &str) -> String {
    let spell = |letter: char| match letter {
        '"' | '#' | '<' | '>' | '&' | '`' | '|' | '%' | '\\' | '*' | '$' => format!("#{};", u32::from(letter)),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    text.trim().chars().map(spell).collect()
}
