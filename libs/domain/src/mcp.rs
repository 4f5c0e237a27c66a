//! MCP servers. What a server says of its tools counts only once it is accepted, and never decides how they are gated.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    CredentialName, Endpoint, Permission, Retry, ScopeName, Seconds, ServerName, ToolEffect, ToolName, ToolSpec,
    json::or_empty,
};

/// The settings from `effect` on are defaults for its tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServerSpec {
    pub name: ServerName,
    /// For streamable HTTP. A server has this or `command`.
    pub url: Option<Endpoint>,
    /// A program and its arguments, run in the session's sandbox.
    pub command: Option<Vec<String>>,
    /// For `command`. A secret has no place here.
    #[serde(default, deserialize_with = "or_empty")]
    pub env: BTreeMap<String, String>,
    pub credential: Option<CredentialName>,
    pub effect: ToolEffect,
    pub retry: Option<Retry>,
    pub source: Option<ScopeName>,
    #[serde(default)]
    pub external: bool,
    pub untrusted: Option<bool>,
    #[serde(default, deserialize_with = "or_empty")]
    pub cleared_for: Vec<ScopeName>,
    pub permission: Option<Permission>,
    #[serde(default)]
    pub labelled: bool,
    #[serde(default = "Seconds::of::<60>")]
    pub timeout_seconds: Seconds,
    /// By the server's own names for them.
    #[serde(default, deserialize_with = "or_empty")]
    pub tools: BTreeMap<String, ToolOverride>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolOverride {
    pub description: Option<String>,
    pub effect: Option<ToolEffect>,
    pub retry: Option<Retry>,
    pub source: Option<ScopeName>,
    pub external: Option<bool>,
    pub untrusted: Option<bool>,
    pub cleared_for: Option<Vec<ScopeName>>,
    pub permission: Option<Permission>,
    pub labelled: Option<bool>,
    pub timeout_seconds: Option<Seconds>,
}

/// A tool as its server lists it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ListedTool {
    pub name: String,
    pub description: String,
    #[schema(value_type = Object)]
    pub input: Map<String, Value>,
    #[schema(value_type = Option<Object>)]
    pub output: Option<Map<String, Value>>,
    /// Its annotations. They are shown to admins, and decide nothing.
    #[schema(value_type = Object)]
    pub hints: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct McpTool {
    pub server: Arc<McpServerSpec>,
    pub accepted: Arc<ListedTool>,
}

impl McpServerSpec {
    /// Whether an admin has called any of its tools a write.
    pub fn writes(&self) -> bool {
        self.effect == ToolEffect::Write || self.tools.values().any(|own| own.effect == Some(ToolEffect::Write))
    }

    /// `None` if the tool's name cannot be used.
    pub fn tool(self: &Arc<Self>, accepted: Arc<ListedTool>) -> Option<ToolSpec> {
        let name: ToolName =
            format!("{}.{}", self.name, accepted.name).parse().ok().filter(|_| accepted.name != "*")?;
        let own = self.tools.get(&accepted.name).cloned().unwrap_or_default();
        let effect = own.effect.unwrap_or(self.effect);
        Some(ToolSpec {
            description: own.description.unwrap_or_else(|| accepted.description.clone()),
            // A tool that is made a write does not inherit what was said of the server's reads.
            retry: own.retry.or(self.retry.filter(|_| effect == self.effect)),
            permission: own.permission.or(self.permission.filter(|_| effect == self.effect)),
            source: own.source.or_else(|| self.source.clone()),
            external: own.external.unwrap_or(self.external),
            untrusted: own.untrusted.or(self.untrusted),
            cleared_for: own.cleared_for.unwrap_or_else(|| self.cleared_for.clone()),
            labelled: own.labelled.unwrap_or(self.labelled),
            credential: self.credential.clone(),
            timeout_seconds: own.timeout_seconds.unwrap_or(self.timeout_seconds),
            mcp: Some(McpTool { server: self.clone(), accepted: accepted.clone() }),
            ..ToolSpec::bare(name, effect, accepted.input.clone())
        })
    }
}
