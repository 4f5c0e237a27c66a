//! A guest is an outside harness, or an agent written in a framework, that runs in the sandbox as an agent's engine.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Seconds,
    json::{is_default, or_empty},
};

/// A field can be added, with a default, but never renamed or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GuestSpec {
    /// The command and the settings of a harness that Remit knows. For the engine `acp`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preset: Option<Preset>,
    /// The program and its arguments. It takes the place of a preset's.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// Further variables. No secret belongs here.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// For how long it may say nothing, and wait for nothing from Remit.
    #[serde(default = "Seconds::of::<300>")]
    pub idle_seconds: Seconds,
}

impl GuestSpec {
    /// What policy and messages call it.
    pub fn program(&self) -> &str {
        self.preset.map(Preset::as_str).or(self.command.first().map(String::as_str)).unwrap_or_default()
    }
}

words! {
    Preset { Opencode = "opencode", ClaudeCode = "claude-code", Codex = "codex", GeminiCli = "gemini-cli" }
}

words! {
    /// What a guest does with a tool of its own, as the Agent Client Protocol classes that.
    #[derive(Default)]
    ActionKind {
        Read = "read",
        Edit = "edit",
        Delete = "delete",
        Move = "move",
        Search = "search",
        Execute = "execute",
        Think = "think",
        Fetch = "fetch",
        SwitchMode = "switch_mode",
        #[default]
        Other = "other",
    }
}
