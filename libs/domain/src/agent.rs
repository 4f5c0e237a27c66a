//! An agent's definition. As with the others, a field can be added, with a default, but never renamed or removed.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{
    AgentName, BuiltIn, CheckName, GraphSpec, GuestSpec, ModelApi, ModelName, ModelSpec, Permission, ScopeName,
    Seconds, ToolName,
    json::{is_default, or_empty},
};

words! {
    #[derive(Default)]
    EngineKind { #[default] React = "react", Plan = "plan", Graph = "graph", Acp = "acp", Command = "command" }
}

impl EngineKind {
    pub fn has_guest(self) -> bool {
        matches!(self, Self::Acp | Self::Command)
    }

    /// Its answer is a model's reply in the session's conversation, so the host can send that back to be mended.
    pub fn converses(self) -> bool {
        matches!(self, Self::React | Self::Plan)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    pub name: AgentName,
    /// What it is for, to other agents and in lists. Its own model is not shown this.
    #[serde(default, deserialize_with = "or_empty")]
    pub description: String,
    #[serde(default = "ScopeName::org")]
    pub scope: ScopeName,
    #[serde(default)]
    pub engine: EngineKind,
    /// For the engine `graph`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Option<GraphSpec>)]
    pub graph: Option<Arc<GraphSpec>>,
    /// For the engines `acp` and `command`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guest: Option<GuestSpec>,
    #[serde(default)]
    pub model: ModelName,
    #[serde(default, deserialize_with = "or_empty")]
    pub instructions: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub tools: Vec<ToolName>,
    /// The most model replies in one run.
    #[serde(default = "default_steps")]
    pub max_steps: u32,
    /// The most time that one run may spend in model and tool calls.
    #[serde(default = "Seconds::of::<3600>")]
    pub timeout_seconds: Seconds,
    /// Serves it over A2A, and makes its name and description public.
    #[serde(default)]
    pub a2a: bool,
    /// It is offered no tool, and runs no command, that needs more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permission: Permission,
    /// Tried in order when its model fails. A session may also choose one of them.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub fallback_models: Vec<ModelName>,
    /// With it, `recall` finds memories by their meaning too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub embedding_model: Option<ModelName>,
    /// Each run is read-only until a person has approved its plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_mode: bool,
    /// An answer must pass them all before its run completes.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub checks: Vec<CheckSpec>,
    /// How often failed checks go back to the model. By default, twice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check_retries: Option<u32>,
    /// The parts of the harness that are turned off.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub without: BTreeSet<Part>,
}

words! {
    /// A part of the harness that is on unless an agent turns it off. The other parts are tools, or have a key.
    Part {
        Primer = "primer",
        Caching = "caching",
        Reasoning = "reasoning",
        Guidance = "guidance",
        Compaction = "compaction",
        HistorySearch = "history_search",
        Reminders = "reminders",
        LoopStop = "loop_stop",
    }
}

/// It has one of `command`, `tool` and `schema`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckSpec {
    pub name: CheckName,
    /// It runs in the workspace, and must exit with 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Option<String>,
    /// It must succeed, and not answer `{"ok": false}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool: Option<ToolName>,
    /// For the tool, or further ones for the command. A value of `$answer` stands for the answer.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Object)]
    pub args: Map<String, Value>,
    /// The answer must be JSON that fits it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Map<String, Value>>,
}

impl CheckSpec {
    pub fn tool(&self) -> Option<ToolName> {
        self.tool.clone().or_else(|| self.command.as_ref().and(BuiltIn::Shell.as_str().parse().ok()))
    }

    pub fn arguments(&self, answer: &str) -> Map<String, Value> {
        let filled = |(name, value): (&String, &Value)| {
            (name.clone(), if value == "$answer" { answer.into() } else { value.clone() })
        };
        self.args
            .iter()
            .map(filled)
            .chain(self.command.iter().map(|command| ("command".into(), command.as_str().into())))
            .collect()
    }
}

impl AgentSpec {
    /// The name of the agent that a tenant has without defining it.
    pub const ASSISTANT: &str = "assistant";

    pub fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }

    /// Those that it lists, and those of its checks and its graph.
    pub fn all_tools(&self) -> impl Iterator<Item = ToolName> {
        let of_nodes = self.graph.iter().flat_map(|graph| graph.all_nodes()).flat_map(|(_, node)| node.tools());
        self.tools.iter().cloned().chain(self.checks.iter().filter_map(CheckSpec::tool)).chain(of_nodes)
    }

    /// A graph may do without its agent's `model`.
    pub fn uses_its_model(&self) -> bool {
        let Some(graph) = self.graph.as_ref().filter(|_| self.engine == EngineKind::Graph) else { return true };
        graph.all_nodes().iter().any(|(_, node)| node.agent.as_ref().is_some_and(|agent| agent.model.is_none()))
    }

    /// On the model `default`, or else the first. It has no workspace, since not every installation has a sandbox.
    pub fn assistant<'a>(models: impl IntoIterator<Item = &'a ModelSpec>) -> Option<Self> {
        use BuiltIn::*;
        const INSTRUCTIONS: &str = "You are the organization's assistant. Answer from its documents where they bear on \
            the question, and name those that you used. Say so when you do not know, or may not read something. Be brief.";
        let models =
            models.into_iter().filter(|model| model.api != ModelApi::OpenAiEmbeddings).map(|model| &model.name);
        let model = models.min_by_key(|name| (**name != ModelName::default(), *name))?;
        let tools = [
            SearchDocuments,
            ReadDocument,
            AskUser,
            UpdateTodos,
            LogDecision,
            Remember,
            Recall,
            Forget,
            LoadSkill,
            SpawnAgent,
            Schedule,
            ListSchedules,
            CancelSchedule,
            Notify,
        ];
        let description = "Answers from your documents, remembers what you tell it, and keeps watch.";
        let spec = json!({"name": Self::ASSISTANT, "description": description, "model": model, "instructions": INSTRUCTIONS, "tools": tools});
        serde_json::from_value(spec).ok()
    }
}

fn default_steps() -> u32 {
    50
}
