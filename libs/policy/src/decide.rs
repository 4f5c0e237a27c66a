//! One ruling: allow if Cedar allows; ask if it would once approved; else deny.

use cedar_policy::{Decision, Effect, Policy};
use remit_domain::{AgentName, History, Label, Rights, Rule, Scope, ScopeName, ToolName};
use serde_json::{Map, Value};

use crate::{
    Condition, Policies, Terms,
    context::{Case, Fault},
    rules::Layer,
    terms::annotation,
};

/// A tool call whose arguments fit the tool's schema.
pub struct Question<'a> {
    pub actor: &'a Rights,
    pub agent: &'a AgentName,
    /// The session's scope, and the named scopes from there up to `org`.
    pub scope: &'a Scope,
    pub lineage: &'a [ScopeName],
    pub tool: &'a ToolName,
    pub arguments: &'a Map<String, Value>,
    pub label: &'a Label,
    pub history: &'a History,
    /// Whether a ruling may depend on earlier content with this label.
    pub may_use: &'a dyn Fn(&Label) -> bool,
}

/// Every one of them must be met.
#[derive(Debug)]
pub struct Rulings {
    pub tenant: Ruling,
    pub scopes: Vec<Ruling>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ruling {
    pub says: Says,
    pub rules: Vec<Rule>,
    /// A permit marked `@lifts("untrusted")` covers the call.
    pub lifts_untrusted: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Says {
    Allow,
    Ask(Terms),
    Deny,
    /// Cedar passes over a rule that fails to evaluate, even a `forbid`. Here it closes the gate.
    Error(String),
}

impl Policies {
    pub fn decide(&self, question: &Question<'_>) -> Rulings {
        let closed = |Fault(cause)| Ruling { says: Says::Error(cause), rules: Vec::new(), lifts_untrusted: false };
        let case = match Case::new(self, question) {
            Ok(case) => case,
            Err(fault) => return Rulings { tenant: closed(fault), scopes: Vec::new() },
        };
        let scopes = question.lineage.iter().rev().filter_map(|scope| case.tool.scopes.get(scope));
        Rulings {
            tenant: self.rule_on(&case, &case.tool.tenant, true).unwrap_or_else(closed),
            scopes: scopes.map(|layer| self.rule_on(&case, layer, false).unwrap_or_else(closed)).collect(),
        }
    }

    /// Whether a standing approval's condition holds. One that cannot be evaluated does not.
    pub fn holds(&self, Condition(layer): &Condition, question: &Question<'_>) -> bool {
        let evaluate = || Ok::<_, Fault>(Case::new(self, question)?.before(layer)?.evaluate(false)?.0);
        matches!(evaluate(), Ok(Decision::Allow))
    }

    /// A scope's layer has no permits, and lets through whatever it does not forbid.
    fn rule_on(&self, case: &Case<'_>, layer: &Layer, needs_permit: bool) -> Result<Ruling, Fault> {
        let hearing = case.before(layer)?;
        let passes =
            |decision, deciding: &[&Policy]| decision == Decision::Allow || (!needs_permit && deciding.is_empty());
        let (as_it_is, mut deciding) = hearing.evaluate(false)?;
        if passes(as_it_is, &deciding) {
            return Ok(self.ruling(Says::Allow, deciding));
        }
        let (once_approved, more) = hearing.evaluate(true)?;
        if !passes(once_approved, &more) {
            return Ok(self.ruling(Says::Deny, more));
        }
        deciding.extend(more);
        Ok(self.ruling(Says::Ask(Terms::of(&deciding)?), deciding))
    }

    fn ruling(&self, says: Says, deciding: Vec<&Policy>) -> Ruling {
        let lifts = |rule: &&Policy| rule.effect() == Effect::Permit && annotation(rule, "lifts") == Some("untrusted");
        let describe = |rule: &&Policy| {
            let name: &str = rule.id().as_ref();
            let version = name.split_once('#').and_then(|(policy, _)| self.versions.get(policy).copied());
            Rule { name: name.into(), version, reason: annotation(rule, "reason").map(Into::into) }
        };
        let mut rules: Vec<Rule> = deciding.iter().map(describe).collect();
        rules.sort_by(|one, other| one.name.cmp(&other.name));
        Ruling { says, rules, lifts_untrusted: deciding.iter().any(lifts) }
    }
}
