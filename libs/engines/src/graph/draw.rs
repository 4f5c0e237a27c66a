//! A graph's picture, in its author's words.

use remit_domain::{ContextNode, Figure, Link, NodeSpec, Picture, Shape};

use super::{Graph, Node, Way};

impl Graph {
    pub fn picture(&self) -> Picture {
        let names = |places: &[usize]| places.iter().map(|place| self.nodes[*place].spec.name.clone()).collect();
        let start = Link { from: None, to: names(&self.start), label: None, exceptional: false };
        let edges = self.nodes.iter().flat_map(|node| {
            node.edges.iter().map(move |edge| Link {
                from: Some(node.spec.name.clone()),
                to: names(&edge.to),
                label: label(node, &edge.way).map(Into::into),
                exceptional: matches!(edge.way, Way::Expired | Way::Error | Way::Limit),
            })
        });
        Picture { nodes: self.nodes.iter().map(figure).collect(), links: [start].into_iter().chain(edges).collect() }
    }

    /// How many nodes it has, with those of its sub-graphs.
    pub fn size(&self) -> usize {
        self.nodes.len() + self.nodes.iter().filter_map(Node::inner).map(|inner| inner.size()).sum::<usize>()
    }
}

fn figure(node: &Node) -> Figure {
    let spec = &node.spec;
    Figure {
        name: spec.name.clone(),
        title: spec.label.as_deref().unwrap_or(spec.name.as_str()).into(),
        notes: notes(spec),
        shape: match spec {
            NodeSpec { approval: Some(_), .. } => Shape::Approval,
            NodeSpec { agent: Some(_), .. } => Shape::Agent,
            _ => Shape::Step,
        },
        inner: node.inner().map(|inner| inner.picture()),
    }
}

fn notes(spec: &NodeSpec) -> String {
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
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn label<'a>(node: &Node, way: &'a Way) -> Option<&'a str> {
    let has_timeout_edge = node.edge(|way| matches!(way, Way::Expired)).is_some();
    Some(match way {
        Way::When { label, .. } => label.as_str(),
        Way::Next if !node.spec.routes.is_empty() => "otherwise",
        Way::Next if node.spec.approval.is_some() => "approved",
        Way::Next => return None,
        Way::Rejected if has_timeout_edge => "rejected",
        Way::Rejected => "rejected, or not in time",
        Way::Expired => "not in time",
        Way::Error => "if it fails",
        Way::Limit => "once too often",
    })
}
