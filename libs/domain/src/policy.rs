//! Policies as admins write them, and the made-up calls that they are tried on.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{AgentName, Decision, GroupName, PolicyName, PrincipalName, ScopeName, ToolName, Version, json::or_empty};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicySpec {
    pub name: PolicyName,
    /// It then holds for sessions in this scope or below it, and may only forbid. By default, the whole tenant.
    #[serde(default)]
    pub scope: Option<ScopeName>,
    /// Cedar rules.
    pub cedar: String,
    /// A draft to take the place of `cedar`. Its verdicts are recorded, and not enforced.
    #[serde(default)]
    pub shadow: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub examples: Vec<Example>,
}

/// A call, and the verdict that it must get.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub request: Trial,
    pub expect: Decision,
}

/// A tool call that is judged, and not made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    pub principal: PrincipalName,
    /// With this or `member_of`, and in any example, the principal has these and nothing that the directory says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<BTreeSet<GroupName>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member_of: Option<BTreeSet<ScopeName>>,
    /// By default, one with no name that has the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    /// The session's. By default the policy's, else the agent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<ScopeName>,
    pub tool: ToolName,
    #[serde(default, deserialize_with = "or_empty")]
    #[schema(value_type = Object)]
    pub args: Map<String, Value>,
    /// The scopes whose content the model has read.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<ScopeName>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrusted: bool,
    /// What the principal has written in the session.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "String::is_empty")]
    pub said: String,
    /// The calls that have succeeded in the session so far.
    #[serde(default, deserialize_with = "or_empty", skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<PastCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PastCall {
    pub tool: ToolName,
    #[serde(default, deserialize_with = "or_empty")]
    #[schema(value_type = Object)]
    pub args: Map<String, Value>,
}

/// Something that decided a verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema, Deserialize)]
pub struct Rule {
    /// `POLICY#N` for a policy's Nth rule, or `built-in:…`, `hook:NAME` or `grant:ID`.
    pub name: String,
    /// The policy's or the hook's.
    #[schema(required, value_type = Option<u32>)]
    pub version: Option<Version>,
    /// Its `@reason`.
    #[schema(required)]
    pub reason: Option<String>,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.map_or(Ok(()), |version| write!(f, " (version {version})"))
    }
}

/// What the verdict would have been with each policy's `shadow` in force, before any hook or approval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema, Deserialize)]
pub struct Shadow {
    pub decision: Decision,
    pub rules: Vec<Rule>,
    /// The enforced policies decided otherwise, or asked other people.
    pub differs: bool,
}
