//! The document that `remit apply` sends.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    AgentSpec, BudgetSpec, HookSpec, McpServerSpec, ModelSpec, PolicySpec, Role, ScopeName, ScopeNode, ScopeSettings,
    Timestamp, ToolSpec, Who, json::or_empty,
};

/// Every section is optional. Applying creates or replaces the things that it names.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Replaces the list of those who may query the audit log.
    pub auditors: Option<Vec<Who>>,
    /// Replaces the list of those who, if they are auditors, may also reveal content.
    pub investigators: Option<Vec<Who>>,
    /// Replaces the list of those who may use SCIM.
    pub provisioners: Option<Vec<Who>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub scopes: Vec<ScopeSpec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub models: Vec<ModelSpec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub tools: Vec<ToolSpec>,
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    pub mcp_servers: Vec<McpServerSpec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub agents: Vec<AgentSpec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub policies: Vec<PolicySpec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub hooks: Vec<HookSpec>,
    #[serde(default, deserialize_with = "or_empty")]
    pub budgets: Vec<BudgetSpec>,
    /// The most runs that may be queued or running at once. 0 means no cap.
    pub max_active_runs: Option<u32>,
    /// Days after which sessions' content is removed. 0 keeps it for ever.
    pub retention_days: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopeSpec {
    pub name: ScopeName,
    /// By default `org`.
    pub parent: Option<ScopeName>,
    /// Replaces the scope's members. Leave it out to keep them.
    pub members: Option<Vec<MemberSpec>>,
    /// Replaces the scope's own settings. Leave it out to keep them.
    pub settings: Option<ScopeSettings>,
}

impl ScopeSpec {
    /// What the scope becomes, given what it is.
    pub fn node(&self, present: Option<&ScopeNode>) -> ScopeNode {
        ScopeNode {
            parent: (!self.name.is_org()).then(|| self.parent.clone().unwrap_or_else(ScopeName::org)),
            settings: self.settings.as_ref().or(present.map(|node| &node.settings)).cloned().unwrap_or_default(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberSpec {
    /// A principal or a `group:`.
    pub who: Who,
    #[serde(default = "just_member")]
    pub roles: BTreeSet<Role>,
    pub expires: Option<Timestamp>,
}

fn just_member() -> BTreeSet<Role> {
    BTreeSet::from([Role::Member])
}

words! {
    ThingKind {
        Auditors = "auditors",
        Investigators = "investigators",
        Provisioners = "provisioners",
        Scope = "scope",
        Model = "model",
        Tool = "tool",
        McpServer = "mcp_server",
        Agent = "agent",
        Policy = "policy",
        Hook = "hook",
        Budget = "budget",
        MaxActiveRuns = "max_active_runs",
        RetentionDays = "retention_days",
    }
}

words! {
    ChangeKind { Created = "created", Updated = "updated", Removed = "removed" }
}

/// One thing that applying a manifest changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub change: ChangeKind,
    pub kind: ThingKind,
    pub name: String,
    /// In a dry run: a unified diff of its YAML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Change {
    pub fn new(change: ChangeKind, kind: ThingKind, name: impl ToString) -> Self {
        Self { change, kind, name: name.to_string(), diff: None }
    }
}
