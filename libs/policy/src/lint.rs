//! Mistakes that Cedar accepts, and that would make a rule never apply.

use std::collections::BTreeSet;

use cedar_policy::{ActionConstraint, Policy, PrincipalConstraint};
use remit_domain::{Scope, ScopeName, Source, did_you_mean};
use serde_json::Value;

use crate::{
    attributes::{Attributes, nodes, path_of},
    command::CLASSES,
    terms::{self, annotation},
};

const CONTEXT: [&str; 12] = [
    "command",
    "args",
    "untrusted",
    "approved",
    "agent",
    "sources",
    "from_requester",
    "total",
    "history",
    "calls",
    "succeeded",
    "sum",
];

pub(crate) struct Mistake {
    /// What to point at in the policy's text.
    pub(crate) near: String,
    pub(crate) message: String,
}

fn mistake(near: impl Into<String>, message: impl Into<String>) -> Result<(), Mistake> {
    Err(Mistake { near: near.into(), message: message.into() })
}

/// What a rule can name.
pub(crate) struct Names<'a> {
    pub(crate) scopes: &'a BTreeSet<ScopeName>,
    /// Of all tools and their arguments.
    pub(crate) any: &'a BTreeSet<&'a str>,
    /// The arguments of the tools that the rule is about.
    pub(crate) arguments: BTreeSet<&'a str>,
}

pub(crate) fn check(
    rule: &Policy,
    attributes: &Attributes,
    conditions: &Value,
    names: &Names<'_>,
) -> Result<(), Mistake> {
    terms::check(rule, attributes).or_else(|(key, message)| mistake(format!("@{key}"), message))?;
    let of_principal = if let PrincipalConstraint::Eq(uid) = rule.principal_constraint() { Some(uid) } else { None };
    let of_action = if let ActionConstraint::Eq(uid) = rule.action_constraint() { Some(uid) } else { None };
    let of_many = of_principal.filter(|uid| matches!(uid.type_name().basename(), "Group" | "Members"));
    if let Some(uid) = of_many.or(of_action.filter(|uid| uid.id().unescaped().starts_with("tools:"))) {
        return stands_for_many(uid.to_string());
    }
    let known_scope = |name: &str| names.scope(name, name);
    annotation(rule, "approvers").map_or(Ok(()), known_scope)?;
    for uid in rule.entity_literals() {
        let (kind, name) = (uid.type_name().basename(), uid.id().unescaped());
        if let Some(bare) = name.strip_prefix(&format!("{}:", kind.to_lowercase())) {
            return mistake(uid.to_string(), format!("the type says what it is, so write `{kind}::\"{bare}\"`"));
        }
        if matches!(kind, "Members" | "Scope") {
            known_scope(name)?;
        }
    }
    for (name, is_argument) in attributes.tested_names() {
        if is_argument {
            names.argument(name, format!("has {name}"))?;
        } else if !names.any.contains(name) && !CONTEXT.contains(&name) {
            return mistake(
                format!("has {name}"),
                format!("there is no `{name}`{}", did_you_mean(name, names.any.iter().chain(&CONTEXT))),
            );
        }
    }
    nodes(conditions).try_for_each(|node| check_literals(node, names))
}

/// A comparison with something that the other side can never be.
fn check_literals(node: &Value, names: &Names<'_>) -> Result<(), Mistake> {
    for side in ["==", "!="].into_iter().flat_map(|operator| [&node[operator]["left"], &node[operator]["right"]]) {
        let [kind, id] = ["type", "id"].map(|key| side["Value"]["__entity"][key].as_str().unwrap_or_default());
        if matches!(kind, "Group" | "Members") || (kind == "Action" && id.starts_with("tools:")) {
            return stands_for_many(format!("{kind}::\"{id}\""));
        }
    }
    for test in
        ["==", "!=", "contains", "containsAny", "containsAll"].into_iter().filter_map(|operator| node.get(operator))
    {
        let is_class =
            |side: &str| matches!(path_of(&test[side]).join(".").as_str(), "command.class" | "command.classes");
        let mut literals =
            nodes(test).filter_map(|node| node["Value"].as_str()).filter(|_| is_class("left") || is_class("right"));
        if let Some(literal) = literals.find(|literal| !CLASSES.contains(literal)) {
            return mistake(format!("\"{literal}\""), format!("a command's class is one of: {}", CLASSES.join(", ")));
        }
    }
    for test in ["contains", "containsAny", "containsAll"].into_iter().filter_map(|operator| node.get(operator)) {
        for literal in nodes(&test["right"]).filter_map(|node| node["Value"].as_str()) {
            let near = format!("\"{literal}\"");
            match (path_of(&test["left"]).join(".").as_str(), literal.parse()) {
                ("from_requester", _) => names.argument(literal, near)?,
                ("sources", Ok(Source::Scope(Scope::Named(scope)))) => names.scope(scope.as_str(), literal)?,
                ("sources", Err(error)) => return mistake(near, error.to_string()),
                _ => {}
            }
        }
    }
    Ok(())
}

fn stands_for_many(uid: String) -> Result<(), Mistake> {
    mistake(&uid, format!("`{uid}` stands for many, so write `in` and not `==`"))
}

impl Names<'_> {
    fn scope(&self, name: &str, literal: &str) -> Result<(), Mistake> {
        match self.scopes.contains(name) {
            true => Ok(()),
            false => mistake(
                format!("\"{literal}\""),
                format!("there is no scope `{name}`{}", did_you_mean(name, self.scopes)),
            ),
        }
    }

    fn argument(&self, name: &str, near: String) -> Result<(), Mistake> {
        match self.arguments.contains(name) {
            true => Ok(()),
            false => mistake(
                near,
                format!(
                    "no tool that the rule is about has an argument `{name}`{}",
                    did_you_mean(name, &self.arguments)
                ),
            ),
        }
    }
}
