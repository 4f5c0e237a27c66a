//! The form that all of admins' definitions share.
//!
//! These are both the manifest's shapes and the stored ones, so a field can be added, with a default, but never
//! renamed or removed.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;
use utoipa::ToSchema;

use crate::{
    AgentName, AgentSpec, BudgetSpec, HookSpec, Invalid, ListedTool, Manifest, McpServerSpec, ModelSpec, PolicySpec,
    ServerName, ThingKind, ToolSpec, Version, limits,
};

/// Something that has a name and versions.
pub trait Definition: Clone + PartialEq + Serialize + DeserializeOwned {
    const KIND: ThingKind;

    fn name(&self) -> &str;

    fn among(all: &Definitions) -> &[Versioned<Self>];

    fn section(manifest: &mut Manifest) -> &mut Vec<Self>;
}

macro_rules! definitions {
    ($($spec:ty = $kind:ident in $section:ident),+) => {$(
        impl Definition for $spec {
            const KIND: ThingKind = ThingKind::$kind;

            fn name(&self) -> &str {
                self.name.as_str()
            }

            fn among(all: &Definitions) -> &[Versioned<Self>] {
                &all.$section
            }

            fn section(manifest: &mut Manifest) -> &mut Vec<Self> {
                &mut manifest.$section
            }
        }
    )+};
}

definitions! {
    ModelSpec = Model in models,
    ToolSpec = Tool in tools,
    McpServerSpec = McpServer in mcp_servers,
    AgentSpec = Agent in agents,
    PolicySpec = Policy in policies,
    HookSpec = Hook in hooks,
    BudgetSpec = Budget in budgets
}

/// A definition as stored. Each change makes a new version.
#[derive(Debug, Clone, PartialEq)]
pub struct Versioned<T> {
    pub version: Version,
    pub spec: T,
}

/// A tenant's definitions.
#[derive(Debug, Clone, Default)]
pub struct Definitions {
    pub models: Vec<Versioned<ModelSpec>>,
    pub tools: Vec<Versioned<ToolSpec>>,
    pub mcp_servers: Vec<Versioned<McpServerSpec>>,
    /// Of each server that has been listed: its tools that have been accepted, at any time.
    pub listings: BTreeMap<ServerName, Vec<Listing>>,
    pub agents: Vec<Versioned<AgentSpec>>,
    pub policies: Vec<Versioned<PolicySpec>>,
    pub hooks: Vec<Versioned<HookSpec>>,
    pub budgets: Vec<Versioned<BudgetSpec>>,
    /// Agent versions that have been replaced or removed, but that an unfinished run started with.
    pub pinned_agents: Vec<Versioned<AgentSpec>>,
}

#[derive(Debug, Clone)]
pub struct Listing {
    /// How often it has been accepted.
    pub version: Version,
    pub accepted: Arc<ListedTool>,
    /// Its server now lists it otherwise, or not at all.
    pub is_held: bool,
}

impl Definitions {
    /// A tool's version moves with its server's settings, and with each acceptance.
    pub fn mcp_tools(&self, held_too: bool) -> Vec<Versioned<ToolSpec>> {
        let mut tools = Vec::new();
        for Versioned { version, spec } in &self.mcp_servers {
            let server = Arc::new(spec.clone());
            let listed = self.listings.get(&spec.name).into_iter().flatten().filter(|one| held_too || !one.is_held);
            tools.extend(listed.filter_map(|one| {
                Some(Versioned { version: version + one.version - 1, spec: server.tool(one.accepted.clone())? })
            }));
        }
        tools
    }

    /// A current one, or else the built-in assistant.
    pub fn agent(&self, name: &AgentName) -> Option<AgentSpec> {
        let own = self.agents.iter().find(|agent| agent.spec.name == *name).map(|agent| agent.spec.clone());
        own.or_else(|| self.assistant().filter(|assistant| assistant.name == *name))
    }

    /// The current ones and the built-in assistant, in order of name.
    pub fn all_agents(&self) -> Vec<AgentSpec> {
        let mut agents = Vec::from_iter(self.agents.iter().map(|agent| agent.spec.clone()).chain(self.assistant()));
        agents.sort_by(|one, other| one.name.cmp(&other.name));
        // The sort is stable, so a tenant's own agent of that name stays.
        agents.dedup_by(|later, earlier| later.name == earlier.name);
        agents
    }

    /// The built-in one. A tenant's own tool may have taken the name of one of its tools, and no admin has given it that.
    pub fn assistant(&self) -> Option<AgentSpec> {
        let mut assistant = AgentSpec::assistant(self.models.iter().map(|model| &model.spec))?;
        assistant.tools.retain(|name| self.tools.iter().all(|own| own.spec.name != *name));
        Some(assistant)
    }

    /// Its own, its MCP servers', and the built-in ones.
    pub fn all_tools(&self) -> Vec<Versioned<ToolSpec>> {
        let built_in = crate::BuiltIn::all(|name| self.tools.iter().any(|own| own.spec.name.as_str() == name));
        [self.tools.clone(), self.mcp_tools(false), built_in].concat()
    }
}

/// A timeout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "u32")]
pub struct Seconds(u32);

impl Seconds {
    pub(crate) fn of<const SECONDS: u32>() -> Self {
        Self(SECONDS)
    }

    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0.into())
    }
}

impl TryFrom<u32> for Seconds {
    type Error = Invalid;

    fn try_from(seconds: u32) -> Result<Self, Invalid> {
        match seconds {
            1..=limits::TIMEOUT_SECONDS => Ok(Self(seconds)),
            _ => Err(Invalid(format!("a timeout is 1 to {} seconds", limits::TIMEOUT_SECONDS))),
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} s", self.0)
    }
}

/// An HTTP or HTTPS URL with no password in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint(Url);

impl Endpoint {
    pub fn url(&self) -> &Url {
        &self.0
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Endpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // The text may hold a password, so no message repeats it.
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Invalid("expected a whole URL that starts with `http://` or `https://`".into()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Invalid("a URL may not hold a user name or password; store a credential and name it".into()));
        }
        Ok(Self(url))
    }
}

spelled!(Endpoint, "https://billing.example.com/pay");
