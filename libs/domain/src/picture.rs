//! A graph as people see it, and its form as a Mermaid flowchart.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::NodeName;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Picture {
    pub nodes: Vec<Figure>,
    pub links: Vec<Link>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Figure {
    pub name: NodeName,
    pub title: String,
    /// What it does, such as `calls pay_claim, up to 3 tries`.
    pub notes: String,
    pub shape: Shape,
    /// For a sub-graph.
    #[schema(no_recursion)]
    pub inner: Option<Picture>,
}

/// Who decides there: a model, a person or a fixed rule.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Agent,
    Approval,
    Step,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Link {
    /// Null for the start.
    pub from: Option<NodeName>,
    /// Empty for the end.
    pub to: Vec<NodeName>,
    pub label: Option<String>,
    /// It is taken on an error, a timeout or a limit.
    pub exceptional: bool,
}

impl Picture {
    /// `steps` are the lines of a run's `step` entries. The nodes in them are marked.
    pub fn mermaid<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> String {
        let without_items =
            |line: &str| line.split('/').filter_map(|part| part.split('[').next()).collect::<Vec<_>>().join("/");
        let mut chart = Flowchart {
            lines: vec!["flowchart TD".into()],
            ran: steps.into_iter().map(without_items).collect(),
            marked: Vec::new(),
        };
        chart.add(self, "", "", 1);
        if !chart.marked.is_empty() {
            chart.lines.push("  classDef ran fill:#d3f0d8,stroke:#1a7f37,stroke-width:3px,color:#000".into());
            chart.lines.push(format!("  class {} ran", chart.marked.join(",")));
        }
        chart.lines.join("\n") + "\n"
    }
}

struct Flowchart {
    lines: Vec<String>,
    ran: BTreeSet<String>,
    marked: Vec<String>,
}

impl Flowchart {
    /// Nodes go by numbers, as a name may be one of Mermaid's own words.
    fn add(&mut self, picture: &Picture, ids: &str, path: &str, depth: usize) {
        let indent = "  ".repeat(depth);
        let id = |name: &NodeName| {
            format!("{ids}n{}", picture.nodes.iter().position(|node| node.name == *name).unwrap_or_default())
        };
        self.lines.push(format!("{indent}{ids}first([Start])"));
        for node in &picture.nodes {
            let (id, words, path) = (id(&node.name), words(node), format!("{path}{}", node.name));
            self.marked.extend(self.ran.contains(&path).then(|| id.clone()));
            match (&node.inner, &node.shape) {
                (Some(inner), _) => {
                    self.lines.push(format!("{indent}subgraph {id} [\"{words}\"]"));
                    self.add(inner, &id, &format!("{path}/"), depth + 1);
                    self.lines.push(format!("{indent}end"));
                }
                (None, Shape::Approval) => self.lines.push(format!("{indent}{id}{{{{\"{words}\"}}}}")),
                (None, Shape::Agent) => self.lines.push(format!("{indent}{id}(\"{words}\")")),
                (None, Shape::Step) => self.lines.push(format!("{indent}{id}[\"{words}\"]")),
            }
        }
        self.lines.push(format!("{indent}{ids}last([End])"));
        for Link { from, to, label, exceptional } in &picture.links {
            let from = from.as_ref().map_or(format!("{ids}first"), id);
            let to = if to.is_empty() { vec![format!("{ids}last")] } else { to.iter().map(id).collect() };
            let line = if *exceptional { "-.->" } else { "-->" };
            let label = label.as_ref().map_or(String::new(), |label| format!("|\"{}\"|", quoted(label)));
            self.lines.push(format!("{indent}{from} {line}{label} {}", to.join(" & ")));
        }
    }
}

fn words(Figure { title, notes, inner, .. }: &Figure) -> String {
    match inner {
        _ if notes.is_empty() => quoted(title),
        Some(_) => quoted(&format!("{title}, {notes}")),
        None => format!("{}<br><i>{}</i>", quoted(title), quoted(notes)),
    }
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
