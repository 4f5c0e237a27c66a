//! A tenant's definitions, compiled once and shared by its runs.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use remit_domain::{
    AgentName, AgentSpec, BudgetSpec, BuiltIn, Definitions, HookSpec, Invalid, ModelName, ModelSpec, ToolName, ToolRef,
    ToolSpec, Version, Versioned, did_you_mean, json,
    schema::{SchemaError, Validator, misfits, validator},
};
use remit_engines::graph::Graph;
use remit_policy::{Command, Policies, PolicyError};
use serde_json::{Map, Value};

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error("the input schema of the tool `{0}` cannot be used: {1}")]
    Schema(ToolName, SchemaError),
    #[error("a stored policy cannot be used: {0}")]
    Policy(#[from] PolicyError),
}

pub(crate) type Hook = Arc<Versioned<HookSpec>>;

pub struct Catalog {
    models: HashMap<ModelName, Arc<ModelSpec>>,
    tools: BTreeMap<ToolName, Arc<Tool>>,
    current_agents: BTreeMap<AgentName, Version>,
    agents: HashMap<(AgentName, Version), Arc<AgentSpec>>,
    graphs: HashMap<(AgentName, Version), Arc<Graph>>,
    /// The agents that have a tool which works in the workspace, in any version that is in use.
    in_sandbox: HashSet<AgentName>,
    with_skills: HashSet<AgentName>,
    pub(crate) policies: Policies,
    /// With each policy's `shadow` in its place, if any has one.
    pub(crate) shadow: Option<Policies>,
    /// In the order that they are called in.
    pub(crate) hooks: Vec<Hook>,
    pub(crate) budgets: Vec<Arc<Versioned<BudgetSpec>>>,
}

impl Catalog {
    pub fn compile(definitions: Definitions) -> Result<Self, CatalogError> {
        // A rule may count the calls of a tool that is held.
        let (tools, with_held) = (definitions.all_tools(), definitions.mcp_tools(true));
        let ruled = || tools.iter().filter(|tool| tool.spec.mcp.is_none()).chain(&with_held).map(|tool| &tool.spec);
        let assistant = definitions.assistant();
        let Definitions { models, agents, policies, mut hooks, budgets, pinned_agents, .. } = definitions;
        let compile = |in_shadow| Policies::compile(ruled(), &policies, in_shadow);
        let shadow = policies.iter().any(|policy| policy.spec.shadow.is_some()).then(|| compile(true)).transpose()?;
        let policies = compile(false)?;
        hooks.sort_by(|one, other| one.spec.name.cmp(&other.spec.name));
        let tools = tools.into_iter().map(|tool| Ok((tool.spec.name.clone(), Arc::new(Tool::compile(tool)?))));
        let by_version = |agent: Versioned<AgentSpec>| ((agent.spec.name.clone(), agent.version), Arc::new(agent.spec));
        let mut catalog = Self {
            graphs: HashMap::new(),
            in_sandbox: HashSet::new(),
            with_skills: HashSet::new(),
            models: models.into_iter().map(|model| (model.spec.name.clone(), Arc::new(model.spec))).collect(),
            tools: tools.collect::<Result<_, CatalogError>>()?,
            current_agents: agents.iter().map(|agent| (agent.spec.name.clone(), agent.version)).collect(),
            agents: agents.into_iter().chain(pinned_agents).map(by_version).collect(),
            policies,
            shadow,
            hooks: hooks.into_iter().map(Arc::new).collect(),
            budgets: budgets.into_iter().map(Arc::new).collect(),
        };
        if let Some(assistant) = assistant {
            catalog.current_agents.entry(assistant.name.clone()).or_insert(0);
            catalog.agents.insert((assistant.name.clone(), 0), Arc::new(assistant));
        }
        // A graph was checked when it was saved. If this version refuses it, only its own runs fail.
        let graph = |(key, agent): (&(AgentName, Version), &Arc<AgentSpec>)| {
            Some((key.clone(), Arc::new(Graph::compile(agent.graph.as_ref()?).ok()?)))
        };
        catalog.graphs = catalog.agents.iter().filter_map(graph).collect();
        let works = |agent: &&Arc<AgentSpec>| {
            agent.engine.has_guest()
                || catalog.tools_named(agent.all_tools()).iter().any(|tool| tool.spec.in_workspace())
        };
        catalog.in_sandbox = catalog.agents.values().filter(works).map(|agent| agent.name.clone()).collect();
        let loads =
            |agent: &&Arc<AgentSpec>| agent.all_tools().any(|name| name.as_str() == BuiltIn::LoadSkill.as_str());
        catalog.with_skills = catalog.agents.values().filter(loads).map(|agent| agent.name.clone()).collect();
        Ok(catalog)
    }

    pub(crate) fn model(&self, name: &ModelName) -> Option<&Arc<ModelSpec>> {
        self.models.get(name)
    }

    pub(crate) fn tool(&self, name: &ToolName) -> Option<&Arc<Tool>> {
        self.tools.get(name)
    }

    pub(crate) fn graph(&self, agent: &AgentName, version: Version) -> Option<Arc<Graph>> {
        self.graphs.get(&(agent.clone(), version)).cloned()
    }

    /// The tools that it lists, which a model may call.
    pub(crate) fn tools_of(&self, agent: &AgentSpec) -> Vec<Arc<Tool>> {
        let mut tools = self.tools_named(agent.tools.iter().cloned());
        tools.retain(|tool| !tool.spec.is(BuiltIn::is_for_engines));
        tools
    }

    /// With each `server.*` spelled out.
    pub(crate) fn tools_named(&self, names: impl Iterator<Item = ToolName>) -> Vec<Arc<Tool>> {
        let mut seen = HashSet::new();
        let named = |listed: ToolName| match listed.on_server() {
            Some((_, "*")) => self.tools.values().filter(|tool| listed.covers(&tool.spec.name)).cloned().collect(),
            _ => Vec::from_iter(self.tool(&listed).cloned()),
        };
        names.flat_map(named).filter(|tool| seen.insert(tool.spec.name.clone())).collect()
    }

    /// Unless a tenant's own tool has taken its name.
    pub(crate) fn built_in(&self, wanted: BuiltIn) -> Option<&Arc<Tool>> {
        self.tools.get(wanted.as_str()).filter(|tool| tool.spec.built_in() == Some(wanted))
    }

    pub fn needs_sandbox(&self, agent: &AgentName) -> bool {
        self.in_sandbox.contains(agent)
    }

    /// In any version that is in use.
    pub fn loads_skills(&self, agent: &AgentName) -> bool {
        self.with_skills.contains(agent)
    }

    /// In order of name, without the built-in one.
    pub(crate) fn defined_agents(&self) -> impl Iterator<Item = &Arc<AgentSpec>> {
        self.current_agents
            .iter()
            .filter(|(_, version)| **version > 0)
            .filter_map(|(name, version)| self.agent(name, *version))
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = &ToolName> {
        self.tools.keys()
    }

    pub(crate) fn agent_names(&self) -> impl Iterator<Item = &AgentName> {
        self.current_agents.keys()
    }

    pub(crate) fn current_agent(&self, name: &AgentName) -> Option<(Version, &Arc<AgentSpec>)> {
        let version = *self.current_agents.get(name)?;
        Some((version, self.agent(name, version)?))
    }

    pub(crate) fn agent(&self, name: &AgentName, version: Version) -> Option<&Arc<AgentSpec>> {
        self.agents.get(&(name.clone(), version))
    }
}

pub(crate) struct Tool {
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) for_model: String,
    version: Version,
    input: Validator,
}

impl Tool {
    fn compile(Versioned { version, spec }: Versioned<ToolSpec>) -> Result<Self, CatalogError> {
        let input = validator(&spec.input).map_err(|error| CatalogError::Schema(spec.name.clone(), error))?;
        Ok(Self { for_model: spec.name.for_model().into(), spec: Arc::new(spec), version, input })
    }

    pub(crate) fn reference(&self) -> ToolRef {
        ToolRef { name: self.spec.name.clone(), version: self.version }
    }

    /// A command is judged by what it does: with the network, it is an external write like any other.
    pub(crate) fn as_called(&self, arguments: &Map<String, Value>) -> Arc<ToolSpec> {
        if self.spec.built_in() != Some(BuiltIn::Shell) {
            return self.spec.clone();
        }
        let command = Command::of(arguments);
        Arc::new(ToolSpec {
            permission: Some(command.needs()),
            external: command.has_network,
            ..ToolSpec::clone(&self.spec)
        })
    }

    /// The arguments, if they are an object that fits the tool's schema.
    pub(crate) fn read_arguments(&self, text: &str) -> Result<Map<String, Value>, Invalid> {
        let arguments = json::arguments(text).map_err(|error| Invalid(format!("they are {error}")))?;
        misfits(&self.input, &Value::Object(arguments.clone())).map_or(Ok(arguments), |problems| Err(Invalid(problems)))
    }
}

/// Whether `schema` can describe a tool's arguments, or a run's output. A misspelt name here would leave an argument unchecked.
pub fn check_input_schema(schema: &Map<String, Value>) -> Result<(), SchemaError> {
    const KEYWORDS: [&str; 3] = ["properties", "required", "additionalProperties"];
    validator(schema)?;
    let mut hints =
        schema.keys().filter(|key| !KEYWORDS.contains(&key.as_str())).map(|key| (key, did_you_mean(key, KEYWORDS)));
    if let Some((key, hint)) = hints.find(|(key, hint)| !hint.is_empty() && !key.ends_with("Properties")) {
        return Err(SchemaError {
            pointer: format!("/{key}"),
            message: format!("JSON Schema has no such keyword{hint}"),
        });
    }
    let Some(properties) = schema.get("properties").and_then(Value::as_object) else { return Ok(()) };
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    match required.enumerate().find(|(_, name)| !properties.contains_key(*name)) {
        Some((place, name)) => {
            let message = format!("`{name}` is not one of the properties{}", did_you_mean(name, properties.keys()));
            Err(SchemaError { pointer: format!("/required/{place}"), message })
        }
        None => Ok(()),
    }
}

/// As `check_input_schema`, for one that an MCP server gives and no admin can mend.
pub fn check_listed_schema(schema: &Map<String, Value>) -> Result<(), SchemaError> {
    validator(schema).map(drop)
}
