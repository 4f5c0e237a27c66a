//! What a scope says about the runs in it and below it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentSpec, EngineKind, GuestSpec, HostPattern, ModelName, Seconds, json::or_empty};

/// Settings flow down the tree, and can only narrow. An empty list allows nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopeSettings {
    /// They follow those of the scopes above, and come before the agent's.
    #[serde(default, deserialize_with = "or_empty")]
    pub instructions: String,
    pub engines: Option<BTreeSet<EngineKind>>,
    /// It takes the place of `react`. That of the nearest scope counts, if `engines` allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineKind>,
    /// For that engine, if it is `acp` or `command`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guest: Option<GuestSpec>,
    pub models: Option<BTreeSet<ModelName>>,
    pub max_steps: Option<u32>,
    pub timeout_seconds: Option<Seconds>,
    /// What a sandbox and `web_fetch` may reach. Unless `org` lists any, nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosts: Option<BTreeSet<HostPattern>>,
}

impl ScopeSettings {
    /// These settings, with those of a scope below applied.
    pub fn narrowed_by(self, below: &Self) -> Self {
        let (engine, guest) =
            if below.engine.is_some() { (below.engine, below.guest.clone()) } else { (self.engine, self.guest) };
        Self {
            engine,
            guest,
            instructions: paragraphs(&self.instructions, &below.instructions),
            engines: both(self.engines, below.engines.clone(), |one, other| &one & &other),
            models: both(self.models, below.models.clone(), |one, other| &one & &other),
            max_steps: both(self.max_steps, below.max_steps, Ord::min),
            timeout_seconds: both(self.timeout_seconds, below.timeout_seconds, Ord::min),
            hosts: self
                .hosts
                .map(|above| below.hosts.iter().fold(above, |above, own| HostPattern::in_both(&above, own))),
        }
    }

    pub fn allows_model(&self, model: &ModelName) -> bool {
        self.models.as_ref().is_none_or(|allowed| allowed.contains(model))
    }

    pub fn engine_of(&self, agent: &AgentSpec) -> EngineKind {
        self.engine
            .filter(|engine| agent.engine == EngineKind::React && (engine.converses() || !agent.plan_mode))
            .unwrap_or(agent.engine)
    }

    /// The agent as it runs under these settings, or what they do not allow.
    pub fn govern(&self, agent: &AgentSpec) -> Result<AgentSpec, String> {
        self.govern_on(self.engine_of(agent), agent)
    }

    /// For a run that has started on this engine.
    pub fn govern_on(&self, engine: EngineKind, agent: &AgentSpec) -> Result<AgentSpec, String> {
        if self.engines.as_ref().is_some_and(|allowed| !allowed.contains(&engine)) {
            return Err(format!("the engine `{engine}`"));
        }
        if !self.allows_model(&agent.model) && agent.uses_its_model() {
            return Err(format!("the model `{}`", agent.model));
        }
        Ok(AgentSpec {
            engine,
            guest: agent.guest.clone().or_else(|| self.guest.clone().filter(|_| self.engine == Some(engine))),
            instructions: paragraphs(&self.instructions, &agent.instructions),
            max_steps: self.max_steps.map_or(agent.max_steps, |most| most.min(agent.max_steps)),
            timeout_seconds: self.timeout_seconds.map_or(agent.timeout_seconds, |most| most.min(agent.timeout_seconds)),
            ..agent.clone()
        })
    }
}

fn both<T>(one: Option<T>, other: Option<T>, narrow: impl Fn(T, T) -> T) -> Option<T> {
    one.into_iter().chain(other).reduce(narrow)
}

pub(crate) fn paragraphs(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() {
        [first, second].concat()
    } else {
        format!("{}\n\n{second}", first.trim_end())
    }
}
