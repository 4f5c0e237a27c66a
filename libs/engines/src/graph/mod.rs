//! `graph`: nodes and edges that are fixed before the run, over typed state.
//!
//! A [`Graph`] has passed every check that can be made without running it. A run goes in super-steps: the nodes that are
//! due all read the same state, and at the barrier their writes are folded in the order in which they were declared. So
//! the order in which they finish changes nothing.

mod compile;
mod datum;
mod draw;
mod expression;
mod flow;
mod frame;
mod fuel;
mod machine;
mod state;
mod task;
#[cfg(test)]
mod tests;
mod work;

use std::{fmt, sync::Arc};

use remit_domain::NodeSpec;

pub(crate) use self::machine::Machine;
use self::{
    expression::{Expression, Template},
    state::Key,
    work::Work,
};

pub struct Graph {
    keys: Vec<Key>,
    nodes: Vec<Node>,
    start: Vec<usize>,
    output: Template,
    order: flow::Order,
}

/// Keys and nodes go by their place in the graph.
struct Node {
    spec: NodeSpec,
    reads: Vec<usize>,
    each: Option<Expression>,
    work: Work,
    writes: Vec<(usize, Template)>,
    error_key: Option<usize>,
    edges: Vec<Edge>,
}

/// With no target, its branch ends.
struct Edge {
    way: Way,
    to: Vec<usize>,
}

enum Way {
    When { holds: Expression, label: String },
    Next,
    Rejected,
    Expired,
    Error,
    Limit,
}

impl Node {
    fn name(&self) -> &str {
        self.spec.name.as_str()
    }

    fn edge(&self, is_it: impl Fn(&Way) -> bool) -> Option<&[usize]> {
        self.edges.iter().find(|edge| is_it(&edge.way)).map(|edge| &edge.to[..])
    }

    fn successors(&self) -> impl Iterator<Item = usize> + Clone {
        self.edges.iter().flat_map(|edge| &edge.to).copied()
    }

    fn written(&self) -> impl Iterator<Item = usize> {
        self.writes.iter().map(|(key, _)| *key).chain(self.error_key)
    }

    fn inner(&self) -> Option<&Arc<Graph>> {
        if let Work::Graph(graph) = &self.work { Some(graph) } else { None }
    }
}

/// What is wrong with a graph, and the JSON pointer to where.
#[derive(Debug)]
pub struct Flaw {
    pub pointer: String,
    pub message: String,
}

impl Flaw {
    fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into() }
    }

    fn under(self, pointer: &str) -> Self {
        Self { pointer: format!("{pointer}{}", self.pointer), ..self }
    }

    fn of_node(self, place: usize, name: &str) -> Self {
        Self::new(self.pointer, format!("in the node `{name}`, {}", self.message)).under(&format!("/nodes/{place}"))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.pointer, self.message)
    }
}

fn ensure(holds: bool, pointer: impl Into<String>, message: impl Into<String>) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::new(pointer, message)) }
}

/// One step of a JSON pointer.
fn step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}
