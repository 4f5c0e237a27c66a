//! Checks that the tenant would be whole with the manifest applied: every name refers to something, and every policy
//! fits every tool.

use std::collections::{BTreeMap, BTreeSet};

use remit_domain::{
    AgentSpec, BudgetSpec, BuiltIn, CredentialName, CredentialTerms, Definition, Endpoint, EngineKind, HeldBy,
    HookSpec, Manifest, MemberSpec, ModelSpec, Party, Per, PolicySpec, PrincipalName, ScopeName, ScopeSettings,
    ScopeSpec, Versioned, Who, did_you_mean, limits,
};
use remit_store::Configuration;

use super::{agents, engines, examples, policies, tools::Toolset};
use crate::http::{Fault, KeyPath};

pub(crate) struct Refusal {
    pub(crate) fault: Fault,
    /// The line within the key's text, for a policy.
    pub(crate) line_within: Option<usize>,
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self { fault, line_within: None }
    }
}

pub(super) type Checked = Result<(), Fault>;

/// The names that there would be.
pub(super) struct World<'a> {
    parents: BTreeMap<ScopeName, ScopeName>,
    pub(super) scopes: Known<'a>,
    pub(super) models: Known<'a>,
    pub(super) tools: &'a Toolset,
    agents: Known<'a>,
    credentials: &'a BTreeMap<CredentialName, CredentialTerms>,
}

pub(super) struct Known<'a> {
    pub(super) kind: &'static str,
    pub(super) names: BTreeSet<&'a str>,
}

pub(crate) fn against(manifest: &Manifest, present: &Configuration, prune: bool) -> Result<(), Refusal> {
    let defined = &present.definitions;
    let models = merged(&defined.models, &manifest.models, prune);
    let (tools, agents) = (Toolset::new(defined, manifest, prune), merged(&defined.agents, &manifest.agents, prune));
    let nodes = manifest.scopes.iter().map(|scope| (scope.name.clone(), scope.node(None)));
    let parents: BTreeMap<_, _> =
        present.scopes.clone().into_iter().chain(nodes).filter_map(|(name, node)| Some((name, node.parent?))).collect();
    let scopes: BTreeSet<ScopeName> = parents.keys().cloned().chain([ScopeName::org()]).collect();
    let world = World {
        parents,
        scopes: Known { kind: "scope", names: scopes.iter().map(ScopeName::as_str).collect() },
        models: Known { kind: "model", names: models.iter().map(|model| model.name()).collect() },
        tools: &tools,
        agents: Known {
            kind: "agent",
            names: agents.iter().map(|agent| agent.name()).chain([AgentSpec::ASSISTANT]).collect(),
        },
        credentials: &present.credentials,
    };

    for (key, holders) in [
        ("auditors", &manifest.auditors),
        ("investigators", &manifest.investigators),
        ("provisioners", &manifest.provisioners),
    ] {
        each(&KeyPath::of(key), holders.as_deref().unwrap_or_default(), Who::to_string, person_or_group)?;
    }
    each(
        &KeyPath::of("scopes"),
        &manifest.scopes,
        |scope| scope.name.to_string(),
        |scope, path| world.scope(scope, &path),
    )?;
    each(&KeyPath::of("models"), &manifest.models, name, |model, path| world.model(model, &path))?;
    each(&KeyPath::of("tools"), &manifest.tools, name, |tool, path| world.tool(tool, &path))?;
    each(&KeyPath::of("mcp_servers"), &manifest.mcp_servers, name, |server, path| world.server(server, &path))?;
    tools.check_distinct()?;
    tools.check_removals(defined, &agents, &merged(&defined.policies, &manifest.policies, prune))?;
    each(&KeyPath::of("agents"), &manifest.agents, name, |agent, path| world.agent(agent, &path))?;
    agents::check_models(&agents, &models, manifest)?;
    engines::check_retries(&agents, &tools, manifest)?;
    each(&KeyPath::of("policies"), &manifest.policies, name, |policy, path| world.policy(policy, &path))?;
    each(&KeyPath::of("hooks"), &manifest.hooks, name, |hook, path| world.hook(hook, &path))?;
    each(&KeyPath::of("budgets"), &manifest.budgets, name, |budget, path| world.budget(budget, &path))?;
    let hooks = merged(&defined.hooks, &manifest.hooks, prune).len();
    ensure(hooks <= limits::HOOKS, KeyPath::of("hooks"), format!("a tenant has up to {} hooks", limits::HOOKS))?;
    let is_bounded = manifest.retention_days <= Some(limits::RETENTION_DAYS);
    ensure(is_bounded, KeyPath::of("retention_days"), format!("expected 0 to {}", limits::RETENTION_DAYS))?;
    check_prices(&models, &merged(&defined.budgets, &manifest.budgets, prune), manifest)?;

    // A stored policy can be broken only by a change to the tools.
    let mut listed =
        manifest.agents.iter().flat_map(AgentSpec::all_tools).filter_map(|name| BuiltIn::named(name.as_str()));
    let keeps_tools = manifest.tools.is_empty() && manifest.mcp_servers.is_empty() && listed.all(BuiltIn::is_reserved);
    let policies = merged(if keeps_tools { &[] } else { &defined.policies }, &manifest.policies, prune);
    policies::validate(manifest, &policies, &tools.in_use(&agents, &policies), &scopes, &tools.unlisted)?;
    Ok(examples::run(manifest, defined, &world.parents, &tools, prune)?)
}

/// A model with no price would be free to a budget that counts money.
fn check_prices(models: &[&ModelSpec], budgets: &[&BudgetSpec], manifest: &Manifest) -> Checked {
    let (model, budget) =
        (models.iter().find(|model| model.price.is_none()), budgets.iter().find(|budget| budget.money.is_some()));
    let Some((model, budget)) = model.zip(budget) else { return Ok(()) };
    let path = match manifest.models.iter().position(|listed| listed.name == model.name) {
        Some(place) => KeyPath::of("models").index(place),
        None => KeyPath::of("budgets"),
    };
    Err(path.fault(format!("the budget `{}` counts money, so the model `{}` needs a `price`", budget.name, model.name)))
}

fn name(definition: &impl Definition) -> String {
    definition.name().to_owned()
}

pub(super) fn merged<'a, T: Definition>(present: &'a [Versioned<T>], wanted: &'a [T], prune: bool) -> Vec<&'a T> {
    let named: BTreeSet<&str> = wanted.iter().map(T::name).collect();
    wanted
        .iter()
        .chain(present.iter().map(|old| &old.spec).filter(|old| !prune && !named.contains(old.name())))
        .collect()
}

/// Checks each item of a list, and that no two have the same name.
pub(super) fn each<T>(
    list: &KeyPath,
    items: &[T],
    name: impl Fn(&T) -> String,
    check: impl Fn(&T, KeyPath) -> Checked,
) -> Checked {
    let mut seen = BTreeSet::new();
    items.iter().enumerate().try_for_each(|(place, item)| match seen.replace(name(item)) {
        Some(repeated) => Err(list.index(place).fault(format!("`{repeated}` is listed twice"))),
        None => check(item, list.index(place)),
    })
}

pub(super) fn ensure(holds: bool, path: KeyPath, message: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(path.fault(message)) }
}

fn person_or_group(who: &Who, path: KeyPath) -> Checked {
    ensure(!matches!(who, Party::Scope(_)), path, "expected a principal or a group, and found a scope")
}

pub(crate) fn check_member(member: &MemberSpec, path: KeyPath) -> Checked {
    person_or_group(&member.who, path.key("who"))?;
    ensure(!member.roles.is_empty(), path.key("roles"), "a member needs at least one role")
}

pub(crate) fn check_settings(settings: &ScopeSettings, models: BTreeSet<&str>, path: &KeyPath) -> Checked {
    let models = Known { kind: "model", names: models };
    settings.models.iter().flatten().try_for_each(|model| models.has(Some(model), path.key("models")))?;
    ensure(settings.engine != Some(EngineKind::Graph), path.key("engine"), "a graph is an agent's own")?;
    engines::check_guest(settings.engine.unwrap_or_default(), settings.guest.as_ref(), path)?;
    let is_short = settings.hosts.as_ref().is_none_or(|hosts| hosts.len() <= limits::HOSTS);
    ensure(is_short, path.key("hosts"), format!("a list has up to {} hosts", limits::HOSTS))?;
    settings.max_steps.map_or(Ok(()), |steps| check_steps(steps, path))
}

pub(super) fn check_steps(steps: u32, path: &KeyPath) -> Checked {
    ensure((1..=limits::STEPS).contains(&steps), path.key("max_steps"), format!("expected 1 to {}", limits::STEPS))
}

impl Known<'_> {
    pub(super) fn has(&self, name: Option<impl AsRef<str>>, path: KeyPath) -> Checked {
        match name.as_ref().map(AsRef::as_ref).filter(|name| !self.names.contains(name)) {
            Some(name) => {
                Err(path.fault(format!("there is no {} `{name}`{}", self.kind, did_you_mean(name, &self.names))))
            }
            None => Ok(()),
        }
    }

    pub(super) fn has_all(&self, names: &[impl AsRef<str>], path: &KeyPath) -> Checked {
        each(path, names, |name| name.as_ref().to_owned(), |name, path| self.has(Some(name), path))
    }
}

impl World<'_> {
    fn scope(&self, scope: &ScopeSpec, path: &KeyPath) -> Checked {
        ensure(
            !(scope.name.is_org() && scope.parent.is_some()),
            path.key("parent"),
            "`org` is the root, and has no parent",
        )?;
        self.scopes.has(scope.parent.as_ref(), path.key("parent"))?;
        let above = std::iter::successors(self.parents.get(&scope.name), |name| self.parents.get(*name));
        let is_tree = above.take(self.parents.len()).all(|name| *name != scope.name);
        ensure(is_tree, path.key("parent"), format!("that makes a cycle: `{}` would be below itself", scope.name))?;
        if let Some(settings) = &scope.settings {
            check_settings(settings, self.models.names.clone(), &path.key("settings"))?;
        }
        each(
            &path.key("members"),
            scope.members.as_deref().unwrap_or_default(),
            |member| member.who.to_string(),
            check_member,
        )
    }

    fn model(&self, model: &ModelSpec, path: &KeyPath) -> Checked {
        ensure(!model.model.trim().is_empty(), path.key("model"), "expected the provider's name for the model")?;
        super::models::fits_its_api(model, path)?;
        self.scopes.has_all(model.cleared_for.as_deref().unwrap_or_default(), &path.key("cleared_for"))?;
        self.credential(model.credential.as_ref(), &model.base_url, HeldBy::User, path)
    }

    /// The message does not repeat the value, which may be a secret pasted in by mistake.
    pub(super) fn credential(
        &self,
        name: Option<&CredentialName>,
        url: &Endpoint,
        narrowest: HeldBy,
        path: &KeyPath,
    ) -> Checked {
        let (Some(name), path) = (name, path.key("credential")) else { return Ok(()) };
        let Some(terms) = self.credentials.get(name) else {
            let hint = did_you_mean(name.as_str(), self.credentials.keys());
            return Err(
                path.fault(format!("no credential is stored under this name (see `remit credentials set`){hint}"))
            );
        };
        ensure(terms.per <= narrowest, path.clone(), format!("this takes a credential per {narrowest}"))?;
        ensure(terms.may_go_to(url.url()), path, format!("its `hosts` do not have {}", url.url().authority()))
    }

    fn policy(&self, policy: &PolicySpec, path: &KeyPath) -> Checked {
        self.scopes.has(policy.scope.as_ref(), path.key("scope"))?;
        ensure(
            policy.examples.len() <= limits::EXAMPLES,
            path.key("examples"),
            format!("a policy has up to {} examples", limits::EXAMPLES),
        )
    }

    fn hook(&self, hook: &HookSpec, path: &KeyPath) -> Checked {
        ensure(
            !hook.on.is_empty(),
            path.key("on"),
            "expected at least one of input, before_tool, after_tool and output",
        )?;
        self.scopes.has(Some(&hook.scope), path.key("scope"))?;
        self.scopes.has_all(hook.cleared_for.as_deref().unwrap_or_default(), &path.key("cleared_for"))?;
        self.agents.has_all(hook.agents.as_deref().unwrap_or_default(), &path.key("agents"))?;
        self.tools.has_all(hook.tools.as_deref().unwrap_or_default(), &path.key("tools"))?;
        self.credential(Some(&hook.credential), &hook.url, HeldBy::Tenant, path)
    }

    fn budget(&self, budget: &BudgetSpec, path: &KeyPath) -> Checked {
        let BudgetSpec { per, only, period, tokens, money, steps, .. } = budget;
        ensure(
            tokens.is_some() || money.is_some() || steps.is_some(),
            path.clone(),
            "expected `tokens`, `money` or `steps`",
        )?;
        let rule = if *per == Per::Run { "a budget per run has no period" } else { "expected `day` or `month`" };
        ensure(period.is_none() == (*per == Per::Run), path.key("period"), rule)?;
        let path = path.key("only");
        match (per, only.as_deref()) {
            (_, None) => Ok(()),
            (Per::Run | Per::Tenant, Some(_)) => Err(path.fault("that is for a budget per principal, agent or scope")),
            (Per::Scope, Some("org")) => Err(path.fault("for all of `org`, say `per: tenant`")),
            (Per::Scope, only) => self.scopes.has(only, path),
            (Per::Agent, only) => self.agents.has(only, path),
            (Per::Principal, Some(name)) => {
                name.parse::<PrincipalName>().map(drop).map_err(|error| path.fault(error.0))
            }
        }
    }
}
