//! A tool's definition. As with the others, a field can be added, with a default, but never renamed or removed.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    BuiltIn, CredentialName, Endpoint, HttpTool, McpTool, ScopeName, Seconds, ToolName,
    json::{is_default, or_empty},
};

words! {
    ToolEffect { Read = "read", Write = "write" }
}

words! {
    /// What may be done about a call that was sent and got no answer. Ordered from the most cautious.
    Retry {
        /// Nothing: its outcome is reported as unknown.
        Never = "never",
        /// It is sent again with the same `Idempotency-Key`, by which the tool drops repeats.
        Keyed = "keyed",
        /// It is sent again.
        Safe = "safe",
    }
}

words! {
    /// How far an agent may go, whatever policy says. Ordered from the least.
    #[derive(Default)]
    Permission {
        Read = "read",
        /// It may also change its own workspace.
        Workspace = "workspace",
        #[default]
        Full = "full",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct ToolSpec {
    pub name: ToolName,
    #[serde(default, deserialize_with = "or_empty")]
    pub description: String,
    /// A tool has one of `http`, `a2a` and `app`. Only a built-in one has none.
    pub http: Option<HttpTool>,
    pub a2a: Option<RemoteAgent>,
    /// The app that started the run does the call itself, and posts the result.
    #[serde(default)]
    pub app: bool,
    /// Not written in a manifest: it follows from a server's definition and its listing.
    #[serde(skip)]
    pub mcp: Option<McpTool>,
    /// The JSON Schema of the arguments.
    #[serde(default = "any_object")]
    #[schema(value_type = Object)]
    pub input: Map<String, Value>,
    pub effect: ToolEffect,
    /// By default `safe` for a read and `never` for a write or a remote agent.
    #[serde(default)]
    pub retry: Option<Retry>,
    /// The scope whose readers may read its results. By default, the actor alone.
    #[serde(default)]
    pub source: Option<ScopeName>,
    /// Its arguments leave the organization.
    #[serde(default)]
    pub external: bool,
    /// Outsiders can write its results. By default, as `external`.
    #[serde(default)]
    pub untrusted: Option<bool>,
    /// Further scopes whose content it may be sent without a release.
    #[serde(default, deserialize_with = "or_empty")]
    pub cleared_for: Vec<ScopeName>,
    /// The name of a stored credential.
    #[serde(default)]
    pub credential: Option<CredentialName>,
    #[serde(default = "Seconds::of::<60>")]
    pub timeout_seconds: Seconds,
    /// The least that an agent needs. By default `read` for a read, and `full` for a write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permission: Option<Permission>,
    /// It answers `{"items": [...]}`, and each item has its own `sources`, besides the tool's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labelled: bool,
}

impl Serialize for ToolSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// However a remote agent is written down, it is external.
impl<'de> Deserialize<'de> for ToolSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer).map(Self::completed)
    }
}

impl ToolSpec {
    /// With every default, and nothing to run it.
    pub fn bare(name: ToolName, effect: ToolEffect, input: Map<String, Value>) -> Self {
        Self {
            name,
            description: String::new(),
            http: None,
            a2a: None,
            app: false,
            mcp: None,
            input,
            effect,
            retry: None,
            source: None,
            external: false,
            untrusted: None,
            cleared_for: Vec::new(),
            credential: None,
            timeout_seconds: Seconds::of::<30>(),
            permission: None,
            labelled: false,
        }
    }

    /// How many of `http`, `a2a` and `app` it has.
    pub fn runners(&self) -> usize {
        [self.http.is_some(), self.a2a.is_some(), self.app, self.mcp.is_some()].into_iter().filter(|has| *has).count()
    }

    fn completed(mut self) -> Self {
        self.external |= self.a2a.is_some();
        if self.a2a.is_some() && self.input == any_object() {
            let text = |description| serde_json::json!({"type": "string", "description": description});
            let (message, task) = (
                text("All that it needs to know: it sees nothing else."),
                text("Only to answer a question that it has asked."),
            );
            self.input.insert("properties".into(), serde_json::json!({"message": message, "task": task}));
            self.input.insert("required".into(), serde_json::json!(["message"]));
        }
        self
    }

    pub fn retry(&self) -> Retry {
        self.retry.unwrap_or(match self.effect {
            // A change to a workspace, a memory or a schedule commits with its result, so a call that has none has changed nothing.
            _ if (self.in_workspace() && !self.external) || self.is(BuiltIn::is_service) => Retry::Safe,
            ToolEffect::Read if self.a2a.is_none() => Retry::Safe,
            ToolEffect::Read | ToolEffect::Write => Retry::Never,
        })
    }

    pub fn in_workspace(&self) -> bool {
        self.is(BuiltIn::in_workspace) || self.mcp.as_ref().is_some_and(|mcp| mcp.server.command.is_some())
    }

    pub fn permission(&self) -> Permission {
        self.permission.unwrap_or(match self.effect {
            ToolEffect::Read => Permission::Read,
            ToolEffect::Write if self.in_workspace() || self.is(BuiltIn::is_service) => Permission::Workspace,
            ToolEffect::Write => Permission::Full,
        })
    }

    pub fn is_untrusted(&self) -> bool {
        self.untrusted.unwrap_or(self.external)
    }

    /// Whether its arguments end up somewhere, so that the release rule applies. Some places keep their label.
    pub fn is_destination(&self) -> bool {
        (self.effect == ToolEffect::Write && !self.in_workspace() && !self.is(BuiltIn::keeps_label)) || self.external
    }

    pub fn is_cleared_for(&self, scope: &ScopeName) -> bool {
        self.cleared_for.contains(scope) || (!self.external && (scope.is_org() || self.source.as_ref() == Some(scope)))
    }
}

/// An agent that speaks A2A 1.0 or 0.3 over JSON-RPC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoteAgent {
    /// The URL of its card.
    pub card: Endpoint,
}

fn any_object() -> Map<String, Value> {
    Map::from_iter([("type".into(), "object".into()), ("properties".into(), Map::new().into())])
}
