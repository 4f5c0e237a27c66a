//! Sub-agents. Each has a session of its own, with its parent's audience and no more than its parent's rights.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Actor, AgentName, AgentSpec, Amount, CallId, EngineKind, Input, ModelName, Money, Permission, RunId, Seconds,
    SessionId, ToolName, Usage, settings::paragraphs,
};

words! {
    /// A sub-agent that needs no definition. It is its parent's agent, with a narrower job.
    SubRole { Explore = "explore", General = "general", Verify = "verify" }
}

impl SubRole {
    pub fn description(self) -> &'static str {
        match self {
            Self::Explore => "Finds things out, and changes nothing.",
            Self::General => "Does a task, with your tools.",
            Self::Verify => "Checks work that has been done, with fresh eyes.",
        }
    }

    fn instructions(self) -> &'static str {
        match self {
            Self::Explore => "Find out what you are asked. Say what you found, where, and what you looked for in vain.",
            Self::General => "Do the task. Say what you did, and what you could not do.",
            Self::Verify => {
                "Check the claim against the evidence, and try to prove it wrong. Mend nothing. Start your answer with PASS or FAIL, and give the grounds."
            }
        }
    }

    fn permission(self) -> Permission {
        match self {
            Self::Explore => Permission::Read,
            Self::General | Self::Verify => Permission::Full,
        }
    }
}

/// What a sub-agent may do. It is stored as JSON, and holds no content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    /// The runs above it, its parent's last.
    pub runs: Vec<RunId>,
    /// Their agents. The rules, hooks, stops and budgets of each hold for it too.
    pub agents: Vec<AgentName>,
    pub call: CallId,
    pub role: Option<SubRole>,
    pub tools: Vec<ToolName>,
    pub permission: Permission,
    pub share: Share,
    /// If it does the work of a graph's node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeBrief>,
}

/// As the version of the agent has it that the parent's run is pinned to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeBrief {
    pub instructions: String,
    pub model: ModelName,
}

/// A part of what the parent's run had left.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub steps: u32,
    pub seconds: Seconds,
    pub tokens: Option<i64>,
    pub money: Option<Money>,
}

impl Share {
    pub fn covers(&self, total: Amount) -> bool {
        self.tokens.is_none_or(|most| total.tokens <= most) && self.money.is_none_or(|most| total.money <= most)
    }
}

impl Brief {
    /// A part of its parent's own agent cannot start the same graph or guest again.
    pub fn engine(&self, of_agent: EngineKind) -> EngineKind {
        if self.node.is_some() || (self.role.is_some() && !of_agent.converses()) { EngineKind::React } else { of_agent }
    }

    /// The agent as its node has it, if it has one.
    pub fn cast(&self, agent: AgentSpec) -> AgentSpec {
        let Some(NodeBrief { instructions, model }) = &self.node else { return agent };
        let instructions = paragraphs(&agent.instructions, instructions);
        let (model, tools) = (model.clone(), self.tools.clone());
        AgentSpec { instructions, model, tools, graph: None, checks: Vec::new(), ..agent }
    }

    /// The agent as it runs under this brief, but for its tools.
    pub fn govern(&self, mut agent: AgentSpec) -> AgentSpec {
        const TO_ALL: &str =
            "Another agent has given you this task, and sees only your last message. Nobody can answer a question.";
        if let Some(role) = self.role {
            (agent.plan_mode, agent.checks) = (false, Vec::new());
            agent.permission = agent.permission.min(role.permission());
        }
        let job = self.role.map(SubRole::instructions).unwrap_or_default();
        AgentSpec {
            instructions: format!("{}\n\n{TO_ALL} {job}", agent.instructions).trim().into(),
            permission: agent.permission.min(self.permission),
            max_steps: agent.max_steps.min(self.share.steps),
            ..agent
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Spawn {
    pub session: SessionId,
    pub agent: AgentName,
    pub brief: Brief,
    pub actor: Actor,
    pub input: Input,
    /// It starts with a copy of its parent's.
    pub has_workspace: bool,
}

/// What a sub-agent's run has used, with those below it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlay {
    pub usage: Usage,
    pub spent: Amount,
    pub worked: Duration,
}
