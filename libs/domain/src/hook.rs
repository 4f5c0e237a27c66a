//! Hooks: a company's own checks, called over HTTP.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AgentName, CallId, CredentialName, Decision, Endpoint, HookName, ScopeName, Seconds, Seq, Text, ToolName, Version,
    json::or_empty,
};

words! {
    HookPoint {
        /// A person's message or answer, before any model sees it.
        Input = "input",
        BeforeTool = "before_tool",
        AfterTool = "after_tool",
        /// A model's text, before anyone sees it.
        Output = "output",
    }
}

words! {
    #[derive(Default)]
    OnFailure { #[default] Closed = "closed", Open = "open" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HookSpec {
    pub name: HookName,
    pub on: Vec<HookPoint>,
    pub url: Endpoint,
    /// The name of the stored secret that signs its requests.
    pub credential: CredentialName,
    /// It is called for sessions in this scope or below it.
    #[serde(default = "ScopeName::org")]
    pub scope: ScopeName,
    /// By default, all.
    #[serde(default)]
    pub agents: Option<Vec<AgentName>>,
    /// For `before_tool` and `after_tool`. By default, all.
    #[serde(default)]
    pub tools: Option<Vec<ToolName>>,
    /// The scopes whose content it may be sent. By default, all.
    #[serde(default)]
    pub cleared_for: Option<Vec<ScopeName>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub on_failure: OnFailure,
    #[serde(default = "Seconds::of::<10>")]
    pub timeout_seconds: Seconds,
}

/// What a hook is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Call(CallId),
    Entry(Seq),
}

/// One version of a hook, and what it is asked about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    pub hook: HookName,
    pub version: Version,
    pub point: HookPoint,
    pub subject: Subject,
}

words! {
    HookOutcome {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
        Failed = "failed",
        /// The worker stopped, or the run did.
        Interrupted = "interrupted",
    }
}

impl From<Decision> for HookOutcome {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => Self::Allow,
            Decision::Ask => Self::Ask,
            Decision::Deny => Self::Deny,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct HookReport {
    pub outcome: HookOutcome,
    pub reason: Text,
    /// The arguments, or the text, to go on with.
    pub change: Option<Text>,
    /// For an ask. By default, the requester confirms.
    pub approvers: Option<ScopeName>,
}

impl HookReport {
    pub fn plain(outcome: HookOutcome, reason: impl Into<Text>) -> Self {
        Self { outcome, reason: reason.into(), change: None, approvers: None }
    }
}
