//! Checks policies when they are saved, so that a misspelt `forbid` is an error and not a hole.

use std::collections::BTreeSet;

use cedar_policy::{Effect, Policy, PolicySet, Schema, ValidationMode};
use remit_domain::{BuiltIn, PolicySpec, ScopeName, ServerName, ToolEffect, ToolName, ToolSpec};
use serde_json::{Map, Value, json};

use crate::{
    Command, PolicyError,
    attributes::{Attributes, conditions},
    lint::{self, Mistake, Names},
    parse::{Text, condition, parse},
    rules::{action_name, group_name, is_about},
    shape::{OPAQUE, Shape},
};

/// A rule must parse, fit the tools' schemas, and name only scopes that exist.
pub struct Validator<'a> {
    cedar: cedar_policy::Validator,
    tools: &'a [&'a ToolSpec],
    shapes: Vec<Shape>,
    scopes: &'a BTreeSet<ScopeName>,
    unlisted: Vec<&'a ServerName>,
}

impl<'a> Validator<'a> {
    pub fn new(tools: &'a [&'a ToolSpec], scopes: &'a BTreeSet<ScopeName>) -> Result<Self, PolicyError> {
        let shapes = tools.iter().map(|tool| Shape::of_arguments(tool)).collect::<Result<Vec<_>, _>>()?;
        let schema = Schema::from_json_value(schema(tools, &shapes)).map_err(PolicyError::internal)?;
        Ok(Self { cedar: cedar_policy::Validator::new(schema), tools, shapes, scopes, unlisted: Vec::new() })
    }

    /// A rule that names a tool of these MCP servers is only parsed, as their tools are not known yet.
    pub fn awaiting(self, unlisted: Vec<&'a ServerName>) -> Self {
        Self { unlisted, ..self }
    }

    fn must_wait(&self, rule: &Policy) -> bool {
        let is_named = |server: &&ServerName| {
            ["\"tool:", "[\""].iter().any(|start| rule.to_string().contains(&format!("{start}{server}.")))
        };
        self.unlisted.iter().any(is_named)
    }

    pub fn policy(&self, policy: &PolicySpec) -> Result<(), PolicyError> {
        for text in [Text::of(policy, false)].into_iter().chain(policy.shadow.as_ref().map(|_| Text::of(policy, true)))
        {
            let rules = parse(text)?;
            if policy.scope.is_some() && rules.iter().any(|rule| rule.effect() == Effect::Permit) {
                let message = "a scope's policy can only narrow, so it may not `permit`".into();
                return Err(PolicyError::within(text, text.cedar.find("permit"), message));
            }
            self.rules(text, rules)?;
        }
        Ok(())
    }

    /// A standing approval's.
    pub fn condition(&self, tool: &ToolName, when: &str) -> Result<(), PolicyError> {
        let checked = condition(tool.as_str(), when)
            .and_then(|(cedar, rule)| self.rules(Text { name: "when", cedar: &cedar, is_shadow: false }, vec![rule]));
        // The rule's head is on a line of its own.
        checked.map_err(|error| PolicyError {
            position: error.position.map(|(line, column)| ((line - 1).max(1), column)),
            ..error
        })
    }

    fn rules(&self, text: Text<'_>, mut rules: Vec<Policy>) -> Result<(), PolicyError> {
        rules.retain(|rule| !self.must_wait(rule));
        let tools = self.tools.iter().map(|tool| tool.name.as_str());
        let any = &self.shapes.iter().flat_map(Shape::field_names).chain(tools).collect();
        for rule in &rules {
            let actions = rule.action_constraint();
            let covered = self.tools.iter().zip(&self.shapes).filter(|(tool, _)| is_about(&actions, tool));
            let names = Names {
                scopes: self.scopes,
                any,
                arguments: covered.flat_map(|(_, shape)| shape.field_names()).collect(),
            };
            lint::check(rule, &Attributes::of(rule)?, &conditions(rule)?, &names)
                .map_err(|Mistake { near, message }| PolicyError::within(text, text.cedar.find(&near), message))?;
        }
        let set = PolicySet::from_policies(rules).map_err(PolicyError::internal)?;
        let result = self.cedar.validate(&set, ValidationMode::Strict);
        let errors = result.validation_errors().map(|error| PolicyError::from_cedar(text, error));
        errors.min_by_key(|error| (error.position.is_none(), error.position)).map_or(Ok(()), Err)
    }
}

fn schema(tools: &[&ToolSpec], shapes: &[Shape]) -> Value {
    let record = |attributes: Value| json!({"type": "Record", "attributes": attributes});
    let tally = |(tool, shape): (&&ToolSpec, &Shape)| {
        let counts = json!({"calls": {"type": "Long"}, "succeeded": {"type": "Long"}, "sum": shape.sums_type()});
        (tool.name.to_string(), record(counts))
    };
    let action = |(tool, shape): (&&ToolSpec, &Shape)| {
        let mut context = record(json!({
            "args": shape.cedar_type(),
            "untrusted": {"type": "Boolean"},
            "approved": {"type": "Boolean"},
            "agent": {"type": "String"},
            "sources": {"type": "Set", "element": {"type": "String"}},
            "from_requester": {"type": "Set", "element": {"type": "String"}},
            "total": shape.sums_type(),
            "history": {"type": "History"},
        }));
        if tool.built_in() == Some(BuiltIn::Shell) {
            context["attributes"]["command"] = Command::cedar_type();
        }
        let applies_to =
            json!({"principalTypes": ["User", "App", "Agent"], "resourceTypes": ["Scope"], "context": context});
        (action_name(tool), json!({"memberOf": [{"id": group_name(tool.effect)}], "appliesTo": applies_to}))
    };
    let groups = [ToolEffect::Read, ToolEffect::Write].map(|effect| (group_name(effect).to_owned(), json!({})));
    let principal = json!({"memberOfTypes": ["Group", "Members"]});
    json!({"": {
        "commonTypes": {"History": record(tools.iter().zip(shapes).map(tally).collect::<Map<_, _>>().into())},
        "entityTypes": {
            "User": principal, "App": principal, "Agent": principal,
            "Group": {}, "Members": {}, OPAQUE: {}, "Scope": {"memberOfTypes": ["Scope"]},
        },
        "actions": tools.iter().zip(shapes).map(action).chain(groups).collect::<Map<_, _>>(),
    }})
}
