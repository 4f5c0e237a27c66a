//! A graph as its author writes it. As with the other definitions, a field can be added, with a default, but never
//! renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    BuiltIn, MemoryKind, ModelName, NodeName, ScopeName, ToolName,
    json::{is_default, or_empty},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GraphSpec {
    /// Each key's JSON Schema, which may also have a `default` and a `reducer`.
    #[serde(default, deserialize_with = "or_empty")]
    #[schema(value_type = Object)]
    pub state: BTreeMap<String, Map<String, Value>>,
    /// By default, the first node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start: Option<Targets>,
    pub nodes: Vec<NodeSpec>,
    /// An expression over the final state, or an object or a list of them.
    pub output: Value,
}

words! {
    /// How a write is folded into what a key holds.
    Reducer { Append = "append", Merge = "merge", Sum = "sum", Min = "min", Max = "max" }
}

/// With none of the keys for a kind, it is a function: its `writes` are all that it does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    pub name: NodeName,
    /// What the picture calls it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
    /// The state keys that it gets.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub reads: Vec<String>,
    /// An expression for a list. The node runs once for each `item`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub each: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<AgentNode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool: Option<ToolNode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<ApprovalNode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: Option<MemoryNode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: Option<ContextNode>,
    /// A shell script for the sandbox. What the node reads is its standard input, as JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub script: Option<String>,
    /// It starts with what the node reads, and its output is the node's result.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(no_recursion)]
    pub graph: Option<Box<GraphSpec>>,
    /// For each state key, an expression over what it reads and its `result`.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    #[schema(value_type = Object)]
    pub writes: Map<String, Value>,
    /// The first that holds is taken.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub routes: Vec<RouteSpec>,
    /// Taken if no route holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next: Option<Targets>,
    /// How often it is tried again after an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: u32,
    /// Without it, an error fails the graph.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_error: Option<Targets>,
    /// The state key that gets the error's message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_key: Option<String>,
    /// Every cycle needs a node that has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_visits: Option<u32>,
    /// Taken in place of a visit too many. Without it, that fails the graph.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_limit: Option<Targets>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentNode {
    /// They follow the agent's.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub instructions: String,
    /// By default, the agent's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<ModelName>,
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub tools: Vec<ToolName>,
    /// The JSON Schema that its result must fit. Without one, its result is text.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Option<Object>)]
    pub output: Option<Map<String, Value>>,
    /// In place of all the above: one reply in the session's own conversation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub converse: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolNode {
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<ToolName>,
    /// An expression for each.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    #[schema(value_type = Object)]
    pub args: Map<String, Value>,
    /// In place of those: the calls that the conversing node before it has asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asked_for: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalNode {
    /// The card shows it, with what the node reads.
    pub question: String,
    /// The scope whose approvers decide. By default, whoever started the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: Option<ScopeName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quorum: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_seconds: Option<u32>,
    pub on_reject: Targets,
    /// By default, as `on_reject`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_timeout: Option<Targets>,
}

/// It has one of `recall` and `remember`, which are expressions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryNode {
    #[serde(default, skip_serializing_if = "is_default")]
    pub recall: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub remember: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<MemoryKind>,
    /// Where to remember it. By default, for the session's audience.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Option<ScopeName>,
}

words! {
    ContextNode { Input = "input", Transcript = "transcript" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteSpec {
    /// A predicate over what the node reads and writes.
    pub when: String,
    pub to: Targets,
    /// What the picture calls it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
}

/// A node, several that run in parallel, or `end`.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Targets {
    One(NodeName),
    Many(Vec<NodeName>),
}

impl<'de> Deserialize<'de> for Targets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = |value: &Value| match value.as_str() {
            Some(name) => name.parse().map_err(D::Error::custom),
            None => Err(D::Error::custom("expected a node's name, a list of them, or `end`")),
        };
        match Value::deserialize(deserializer)? {
            Value::Array(names) => names.iter().map(name).collect::<Result<_, _>>().map(Self::Many),
            one => name(&one).map(Self::One),
        }
    }
}

impl Targets {
    pub const END: &str = "end";

    pub fn names(&self) -> &[NodeName] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }
}

impl GraphSpec {
    /// Its nodes and those of its sub-graphs, each with its JSON pointer.
    pub fn all_nodes(&self) -> Vec<(String, &NodeSpec)> {
        let mut all = Vec::new();
        for (place, node) in self.nodes.iter().enumerate() {
            all.push((format!("/nodes/{place}"), node));
            let inner = node.graph.iter().flat_map(|graph| graph.all_nodes());
            all.extend(inner.map(|(pointer, inner)| (format!("/nodes/{place}/graph{pointer}"), inner)));
        }
        all
    }

    /// By the id of one of its calls, such as `screen[3]/lookup`.
    pub fn node(&self, id: &str) -> Option<&NodeSpec> {
        let (first, rest) = id.split_once('/').map_or((id, None), |(first, rest)| (first, Some(rest)));
        let node = self.nodes.iter().find(|node| first.split('[').next() == Some(node.name.as_str()))?;
        rest.map_or(Some(node), |rest| node.graph.as_ref()?.node(rest))
    }
}

impl NodeSpec {
    /// The tool that does its work, if one does.
    pub fn runner(&self) -> Option<ToolName> {
        let built_in = match self {
            Self { tool: Some(tool), .. } => return tool.name.clone(),
            Self { agent: Some(AgentNode { converse: false, .. }), .. } => BuiltIn::RunAgent,
            Self { approval: Some(_), .. } => BuiltIn::RequestApproval,
            Self { memory: Some(MemoryNode { recall: Some(_), .. }), .. } => BuiltIn::Recall,
            Self { memory: Some(_), .. } => BuiltIn::Remember,
            Self { context: Some(ContextNode::Transcript), .. } => BuiltIn::ReadTranscript,
            Self { script: Some(_), .. } => BuiltIn::RunScript,
            _ => return None,
        };
        built_in.as_str().parse().ok()
    }

    /// That one, and those of its model.
    pub fn tools(&self) -> impl Iterator<Item = ToolName> {
        self.runner().into_iter().chain(self.agent.iter().flat_map(|agent| agent.tools.clone()))
    }
}
