//! What each kind of node does. Whatever reaches outside the graph is a tool call, and so passes the gate.

use std::sync::Arc;

use remit_domain::{AgentNode, ApprovalNode, ContextNode, MemoryNode, NodeSpec, ToolName, ToolNode, limits, schema};
use serde_json::{Map, Value, json};

use super::{Flaw, Graph, ensure, expression::Template};

pub(super) enum Work {
    Function,
    Input,
    Call {
        tool: ToolName,
        arguments: Template,
        reading: Reading,
    },
    /// One reply in the session's conversation.
    Converse,
    /// The calls of that reply.
    AskedFor,
    Graph(Arc<Graph>),
}

/// How a result's text becomes `result`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Text,
    JsonOrText,
    ListOrEmpty,
    Decision,
}

type Fields = Vec<(String, Template)>;

impl Work {
    /// `given` are the variables that the node has before it runs.
    pub(super) fn compile(spec: &NodeSpec, given: &[&str], depth: usize) -> Result<Self, Flaw> {
        let NodeSpec { agent, tool, approval, memory, context, script, graph, .. } = spec;
        let kinds = [
            agent.is_some(),
            tool.is_some(),
            approval.is_some(),
            memory.is_some(),
            context.is_some(),
            script.is_some(),
            graph.is_some(),
        ];
        let rule = "expected at most one of `agent`, `tool`, `approval`, `memory`, `context`, `script` and `graph`";
        ensure(kinds.into_iter().filter(|is_set| *is_set).count() <= 1, "", rule)?;
        let with_state = || {
            let state = Map::from_iter(given.iter().map(|name| (name.to_string(), Value::from(*name))));
            Template::compile(&state.into(), given)
                .map(|state| vec![fixed("node", spec.name.as_str()), ("state".into(), state)])
        };
        let (fields, reading) = match spec {
            NodeSpec { graph: Some(graph), .. } => {
                return Ok(Self::Graph(Arc::new(
                    Graph::within(graph, given, depth + 1).map_err(|flaw| flaw.under("/graph"))?,
                )));
            }
            NodeSpec { agent: Some(agent), .. } => {
                match check_agent(agent, depth).map_err(|flaw| flaw.under("/agent"))? {
                    Some(reading) => (with_state()?, reading),
                    None => return Ok(Self::Converse),
                }
            }
            NodeSpec { tool: Some(ToolNode { asked_for: true, name, args }), .. } => {
                ensure(name.is_none() && args.is_empty(), "/tool", "`asked_for` takes no `name` and no `args`")?;
                return Ok(Self::AskedFor);
            }
            NodeSpec { tool: Some(tool), .. } => {
                (Template::fields(&tool.args, given).map_err(|flaw| flaw.under("/tool/args"))?, Reading::JsonOrText)
            }
            NodeSpec { approval: Some(approval), .. } => {
                check_approval(approval).map_err(|flaw| flaw.under("/approval"))?;
                ([fixed("question", &approval.question)].into_iter().chain(with_state()?).collect(), Reading::Decision)
            }
            NodeSpec { memory: Some(memory), .. } => of_memory(memory, given).map_err(|flaw| flaw.under("/memory"))?,
            NodeSpec { context: Some(ContextNode::Input), .. } => return Ok(Self::Input),
            NodeSpec { context: Some(ContextNode::Transcript), .. } => (Vec::new(), Reading::JsonOrText),
            NodeSpec { script: Some(script), .. } => {
                ensure(!script.trim().is_empty(), "/script", "expected a shell script")?;
                (with_state()?, Reading::JsonOrText)
            }
            _ => return Ok(Self::Function),
        };
        let tool = spec.runner().ok_or_else(|| Flaw::new("/tool", "expected a tool's `name`, or `asked_for: true`"))?;
        Ok(Self::Call { tool, arguments: Template::Object(fields), reading })
    }

    /// It is part of the session's one conversation.
    pub(super) fn converses(&self) -> bool {
        matches!(self, Self::Converse | Self::AskedFor)
    }
}

impl Reading {
    pub(super) fn read(self, text: &str) -> Value {
        let json = || serde_json::from_str(text.trim_start_matches('\u{feff}')).ok();
        match self {
            Self::Text | Self::Decision => text.into(),
            Self::JsonOrText => json().unwrap_or_else(|| text.into()),
            Self::ListOrEmpty => json().unwrap_or_else(|| json!([])),
        }
    }
}

fn fixed(name: &str, text: &str) -> (String, Template) {
    (name.into(), Template::Fixed(text.into()))
}

/// `None` if it converses.
fn check_agent(agent: &AgentNode, depth: usize) -> Result<Option<Reading>, Flaw> {
    let AgentNode { instructions, model, tools, output, converse } = agent;
    if *converse {
        let is_bare = instructions.is_empty() && model.is_none() && tools.is_empty() && output.is_none();
        ensure(is_bare, "", "`converse` takes the agent's own instructions, model and tools, and no other key")?;
        return ensure(depth == 1, "/converse", "a sub-graph cannot converse").map(|()| None);
    }
    ensure(!instructions.trim().is_empty(), "/instructions", "expected `instructions`, or `converse: true`")?;
    ensure(tools.len() <= limits::AGENT_TOOLS, "/tools", format!("an agent has up to {} tools", limits::AGENT_TOOLS))?;
    let Some(output) = output else { return Ok(Some(Reading::Text)) };
    let bytes = limits::OUTPUT_SCHEMA_BYTES;
    ensure(json!(output).to_string().len() <= bytes, "/output", format!("a schema has up to {bytes} bytes"))?;
    schema::validator(output).map_err(|error| Flaw::new(error.pointer, error.message).under("/output"))?;
    Ok(Some(Reading::JsonOrText))
}

fn check_approval(approval: &ApprovalNode) -> Result<(), Flaw> {
    ensure(!approval.question.trim().is_empty(), "/question", "expected a question for the approver")?;
    let (quorum, longest) = (approval.quorum.unwrap_or(1), limits::GRANT_DAYS * 86_400);
    ensure((1..=limits::QUORUM).contains(&quorum), "/quorum", format!("expected 1 to {}", limits::QUORUM))?;
    ensure(quorum == 1 || approval.approvers.is_some(), "/quorum", "a quorum needs `approvers`")?;
    let is_bounded = approval.timeout_seconds.is_none_or(|seconds| (1..=longest).contains(&seconds));
    ensure(is_bounded, "/timeout_seconds", format!("expected 1 to {longest}"))
}

fn of_memory(memory: &MemoryNode, given: &[&str]) -> Result<(Fields, Reading), Flaw> {
    let (key, argument, text, reading) = match (&memory.recall, &memory.remember) {
        (Some(query), None) => ("/recall", "query", query, Reading::ListOrEmpty),
        (None, Some(fact)) => ("/remember", "text", fact, Reading::Text),
        _ => return Err(Flaw::new("", "expected one of `recall` and `remember`")),
    };
    ensure(memory.scope.is_none() || memory.remember.is_some(), "/scope", "that is for `remember`")?;
    let words = Template::compile(&text.as_str().into(), given).map_err(|flaw| flaw.under(key))?;
    let kind = memory.kind.map(|kind| fixed("kind", kind.as_str()));
    let scope = memory.scope.as_ref().map(|scope| fixed("scope", scope.as_str()));
    Ok(([(argument.into(), words)].into_iter().chain(kind).chain(scope).collect(), reading))
}
