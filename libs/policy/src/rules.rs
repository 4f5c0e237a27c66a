//! Sorts a tenant's rules by the tool that they can apply to, and by the scope that they hold in.

use std::collections::{HashMap, HashSet};

use cedar_policy::{
    ActionConstraint, Effect, EntityId, EntityTypeName, EntityUid, Policy, PolicyId, PolicySet, PrincipalConstraint,
};
use remit_domain::{BuiltIn, PolicySpec, ScopeName, ToolEffect, ToolName, ToolSpec, Version, Versioned};

use crate::{
    PolicyError,
    attributes::Attributes,
    parse::{Text, condition, parse},
    shape::{OPAQUE, Shape},
};

/// Reads are allowed and writes ask, until a tenant's own rule says otherwise.
const BUILT_IN: [(&str, &str); 2] = [
    ("built-in:read", r#"permit (principal, action in Action::"tools:read", resource);"#),
    (
        "built-in:approved-write",
        r#"permit (principal, action in Action::"tools:write", resource) when { context.approved };"#,
    ),
];

/// For the built-in tools whose writes keep their label: to the workspace, to memory and to schedules.
const WORKSPACE: &str = "permit (principal, action, resource);";
const SHELL: &str =
    r#"permit (principal, action, resource) when { ["reads", "writes"].contains(context.command.class) };"#;
const GUEST_ACTION: &str =
    r#"permit (principal, action, resource) unless { ["execute", "delete", "fetch"].contains(context.args.kind) };"#;

/// A tenant's rules, ready to decide.
#[derive(Debug)]
pub struct Policies {
    pub(crate) tools: HashMap<ToolName, ToolRules>,
    pub(crate) versions: HashMap<String, Version>,
    pub(crate) types: Types,
    /// The names that rules look for in `context.history`.
    counted: HashSet<String>,
}

/// Only the rules that can apply to one tool, so that a ruling does not cost by the number of other tools.
#[derive(Debug)]
pub(crate) struct ToolRules {
    pub(crate) action: EntityUid,
    pub(crate) group: EntityUid,
    pub(crate) shape: Shape,
    pub(crate) is_shell: bool,
    pub(crate) tenant: Layer,
    pub(crate) scopes: HashMap<ScopeName, Layer>,
}

/// Rules that are evaluated together. A scope's are kept apart from the tenant's, so that they can only add to what
/// the tenant's demand.
#[derive(Debug, Default)]
pub(crate) struct Layer {
    pub(crate) rules: PolicySet,
    pub(crate) attributes: Attributes,
    /// One of the rules could stop a principal for being in a group.
    pub(crate) restricts_by_group: bool,
}

impl Layer {
    pub(crate) fn add(&mut self, rule: &Policy, attributes: &Attributes) -> Result<(), PolicyError> {
        self.attributes.extend(attributes);
        self.restricts_by_group |= restricts_by_group(rule);
        self.rules.add(rule.clone()).map_err(PolicyError::internal)
    }
}

/// A standing approval's `when`, ready to evaluate.
#[derive(Debug)]
pub struct Condition(pub(crate) Layer);

impl Condition {
    pub fn compile(tool: &ToolName, when: &str) -> Result<Self, PolicyError> {
        let ((_, rule), mut layer) = (condition(tool.as_str(), when)?, Layer::default());
        layer.add(&rule, &Attributes::of(&rule)?)?;
        Ok(Self(layer))
    }
}

impl Policies {
    /// With `in_shadow`, a policy's `shadow` takes the place of its `cedar`.
    pub fn compile<'a>(
        tools: impl IntoIterator<Item = &'a ToolSpec>,
        policies: &[Versioned<PolicySpec>],
        in_shadow: bool,
    ) -> Result<Self, PolicyError> {
        let types = Types::new()?;
        let mut all = Vec::new();
        for (id, text) in BUILT_IN {
            let rule = Policy::parse(Some(PolicyId::new(id)), text).map_err(PolicyError::internal)?;
            all.push((None, Attributes::of(&rule)?, rule.action_constraint(), rule));
        }
        for Versioned { spec, .. } in policies {
            for rule in parse(Text::of(spec, in_shadow))? {
                all.push((spec.scope.as_ref(), Attributes::of(&rule)?, rule.action_constraint(), rule));
            }
        }
        let for_tool = |tool: &ToolSpec| {
            let (action, group) = (uid(&types.action, &action_name(tool)), uid(&types.action, group_name(tool.effect)));
            let (mut tenant, mut scopes) = (Layer::default(), HashMap::<ScopeName, Layer>::new());
            for (scope, attributes, actions, rule) in &all {
                if is_about(actions, tool) {
                    scope
                        .map_or(&mut tenant, |scope| scopes.entry(scope.clone()).or_default())
                        .add(rule, attributes)?;
                }
            }
            let is_shell = tool.built_in() == Some(BuiltIn::Shell);
            if tool.is(BuiltIn::keeps_label) && tool.effect == ToolEffect::Write {
                let (name, text) = match tool.built_in() {
                    Some(BuiltIn::Shell) => ("built-in:workspace", SHELL),
                    Some(BuiltIn::GuestAction) => ("built-in:workspace", GUEST_ACTION),
                    _ if tool.in_workspace() => ("built-in:workspace", WORKSPACE),
                    _ => ("built-in:harness", WORKSPACE),
                };
                let rule = Policy::parse(Some(PolicyId::new(name)), text).map_err(PolicyError::internal)?;
                tenant.add(&rule, &Attributes::of(&rule)?)?;
            }
            Ok((
                tool.name.clone(),
                ToolRules { action, group, shape: Shape::of_arguments(tool)?, is_shell, tenant, scopes },
            ))
        };
        let tools = tools.into_iter().map(for_tool).collect::<Result<_, PolicyError>>()?;
        let counted = all.iter().flat_map(|(_, attributes, ..)| attributes.in_history()).map(Into::into).collect();
        let versions = policies.iter().map(|policy| (policy.spec.name.to_string(), policy.version)).collect();
        Ok(Self { tools, versions, types, counted })
    }

    /// Whether a rule counts the tool's calls in a session, or judges them by the session's earlier calls.
    pub fn keeps_count_of(&self, tool: &ToolName) -> bool {
        let mut layers =
            self.tools.get(tool).into_iter().flat_map(|rules| rules.scopes.values().chain([&rules.tenant]));
        self.counted.contains(tool.as_str())
            || layers.any(|layer| layer.attributes.mentions("total") || layer.attributes.mentions("history"))
    }
}

/// Only a `permit` that names a group in its head, and nowhere else, is sure to do nothing but grant. A group can be
/// a member of a scope, so `Members` counts too.
fn restricts_by_group(rule: &Policy) -> bool {
    let is_group = |uid: &EntityUid| matches!(uid.type_name().basename(), "Group" | "Members");
    let grants = matches!(rule.principal_constraint(), PrincipalConstraint::In(uid) | PrincipalConstraint::IsIn(_, uid) if is_group(&uid));
    rule.entity_literals().into_iter().filter(is_group).count() > usize::from(grants && rule.effect() == Effect::Permit)
}

pub(crate) fn is_about(actions: &ActionConstraint, tool: &ToolSpec) -> bool {
    let is_own = |uid: &EntityUid| uid.id().unescaped().strip_prefix("tool:") == Some(tool.name.as_str());
    match actions {
        ActionConstraint::Any => true,
        ActionConstraint::Eq(named) => is_own(named),
        ActionConstraint::In(named) => {
            named.iter().any(|uid| is_own(uid) || uid.id().unescaped() == group_name(tool.effect))
        }
    }
}

pub(crate) fn action_name(tool: &ToolSpec) -> String {
    format!("tool:{}", tool.name)
}

pub(crate) fn group_name(effect: ToolEffect) -> &'static str {
    match effect {
        ToolEffect::Read => "tools:read",
        ToolEffect::Write => "tools:write",
    }
}

pub(crate) fn uid(kind: &EntityTypeName, id: &str) -> EntityUid {
    EntityUid::from_type_name_and_id(kind.clone(), EntityId::new(id))
}

/// Cedar's entity types, parsed once.
#[derive(Debug)]
pub(crate) struct Types {
    pub(crate) user: EntityTypeName,
    pub(crate) app: EntityTypeName,
    pub(crate) agent: EntityTypeName,
    pub(crate) group: EntityTypeName,
    pub(crate) members: EntityTypeName,
    pub(crate) scope: EntityTypeName,
    pub(crate) action: EntityTypeName,
    pub(crate) opaque: EntityTypeName,
}

impl Types {
    fn new() -> Result<Self, PolicyError> {
        let named = |name: &str| name.parse().map_err(PolicyError::internal);
        Ok(Self {
            user: named("User")?,
            app: named("App")?,
            agent: named("Agent")?,
            group: named("Group")?,
            members: named("Members")?,
            scope: named("Scope")?,
            action: named("Action")?,
            opaque: named(OPAQUE)?,
        })
    }
}
