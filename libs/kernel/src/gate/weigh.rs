//! What policy, the release rule and untrusted content demand of a call, before any hook or approval.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use remit_domain::{
    Approver, BuiltIn, Decision, Denial, Directory, History, Label, Need, PrincipalKind, Rights, Rule, Scope,
    ScopeName, Session, Shadow, Timestamp, ToolSpec,
};
use remit_policy::{Policies, Question, Ruling, Says};
use serde_json::{Map, Value};

/// A verdict that was worked out, and not acted on.
#[derive(Debug, Clone, PartialEq)]
pub struct Explanation {
    pub decision: Decision,
    pub cause: Option<Denial>,
    pub needs: Vec<Need>,
    pub rules: Vec<Rule>,
    pub reason: String,
}

impl Explanation {
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        (self.decision, &self.needs) != (other.decision, &other.needs)
    }
}

/// A call whose arguments fit its tool's schema.
pub(super) struct Case<'a> {
    pub(super) directory: &'a Directory,
    pub(super) session: &'a Session,
    pub(super) agent_scope: &'a ScopeName,
    pub(super) requester: &'a Rights,
    pub(super) steerers: &'a [Rights],
    pub(super) tool: &'a ToolSpec,
    pub(super) arguments: &'a Map<String, Value>,
    pub(super) label: &'a Label,
    pub(super) history: &'a History,
    pub(super) may_use: &'a dyn Fn(&Label) -> bool,
    pub(super) now: Timestamp,
}

/// What a call has met so far on its way through the gate. Each step can only add to it.
#[derive(Default)]
pub(super) struct Weight {
    pub(super) denial: Option<Denial>,
    /// How many people must agree as each approver.
    pub(super) needs: BTreeMap<Approver, u32>,
    pub(super) expires: Option<Duration>,
    /// No standing approval covers it.
    pub(super) each_time: bool,
    pub(super) rules: Vec<Rule>,
    reasons: Vec<String>,
}

impl Case<'_> {
    pub(super) fn weigh(&self, policies: &Policies) -> Weight {
        // A steered run has only the rights that all its actors have, so policy is asked about each. Someone who acts
        // through an app is judged as themselves too, or they would slip out of a `forbid` on a scope.
        let actors = || [self.requester].into_iter().chain(self.steerers);
        let through_apps = actors().filter(|actor| actor.via.is_some());
        let unaided: Vec<Rights> =
            through_apps.filter_map(|actor| self.directory.rights_of(actor.id(), self.now)).collect();
        let (lineage, mut weight) = (self.directory.lineage(&self.session.scope), Weight::default());
        // A sub-agent is judged as each agent above it too.
        let questions = actors()
            .chain(&unaided)
            .flat_map(|actor| self.session.agents().map(|agent| Question { agent, ..self.question(actor, &lineage) }));
        let mut rulings: Vec<_> = questions.map(|question| policies.decide(&question)).collect();

        let scopes: Vec<Ruling> = rulings.iter_mut().flat_map(|one| std::mem::take(&mut one.scopes)).collect();
        let lifted = rulings.iter().all(|one| one.tenant.lifts_untrusted);
        rulings.into_iter().for_each(|one| self.follow(one.tenant, &mut weight));
        if (self.tool.is_destination() || self.tool.is(BuiltIn::lingers)) && weight.denial.is_none() {
            if self.tool.is_destination() {
                self.release(&mut weight);
            }
            if self.label.is_untrusted() && !lifted {
                if weight.needs.is_empty() {
                    weight.need(self.confirmer(), 1);
                }
                weight.each_time = true;
                weight.say("The agent has read content that an outsider could have written.");
            }
        }
        // These come last, so that a scope's approver can never stand in for the confirmation above.
        scopes.into_iter().for_each(|ruling| self.follow(ruling, &mut weight));
        weight
    }

    pub(super) fn shadow(&self, drafts: &Policies, enforced: &Weight) -> Shadow {
        let drafted = self.weigh(drafts).explain();
        Shadow { differs: drafted.differs_from(&enforced.explain()), decision: drafted.decision, rules: drafted.rules }
    }

    pub(super) fn question<'q>(&'q self, actor: &'q Rights, lineage: &'q [ScopeName]) -> Question<'q> {
        let Self { session, arguments, label, history, may_use, .. } = *self;
        Question {
            actor,
            agent: &session.agent,
            scope: &session.scope,
            lineage,
            tool: &self.tool.name,
            arguments,
            label,
            history,
            may_use,
        }
    }

    /// Whoever started the run confirms, unless that is an app or a peer that acts for nobody.
    pub(super) fn confirmer(&self) -> Approver {
        match self.requester.name.kind {
            PrincipalKind::User => Approver::Requester,
            PrincipalKind::App | PrincipalKind::Agent => Approver::Scope(self.agent_scope.clone()),
        }
    }

    fn follow(&self, Ruling { says, rules, .. }: Ruling, weight: &mut Weight) {
        if weight.denial.is_some() {
            return;
        }
        match says {
            Says::Allow => {}
            Says::Ask(terms) => {
                if terms.approvers.is_empty() {
                    weight.need(self.confirmer(), 1);
                }
                terms.approvers.into_iter().for_each(|(scope, quorum)| weight.need(Approver::Scope(scope), quorum));
                weight.expires = weight.expires.into_iter().chain(terms.expires).min();
                weight.each_time |= terms.each_time;
                if rules.iter().all(|rule| rule.reason.is_none()) {
                    weight.say("Policy requires an approval for this call.");
                }
            }
            Says::Deny => *weight = Weight::denied(Denial::Policy, "Policy denies this call."),
            Says::Error(cause) => {
                *weight = Weight::denied(
                    Denial::PolicyError,
                    format!("Policy could not be evaluated, so the call is denied: {cause}."),
                );
            }
        }
        rules.into_iter().for_each(|rule| weight.cite(rule));
    }

    /// The requester's own sources need no release: the session, those it was forked from, and their personal scope.
    fn release(&self, weight: &mut Weight) {
        for scope in self.label.sources().filter_map(|source| self.session.scope_of(source)).collect::<BTreeSet<_>>() {
            let (approver, whose) = match scope {
                Scope::Named(name) if !self.tool.is_cleared_for(name) => {
                    (Approver::Scope(name.clone()), format!("`{name}`"))
                }
                Scope::Personal(owner) if *owner != self.requester.id() => {
                    (Approver::Owner(*owner), "someone's personal document".into())
                }
                Scope::Named(_) | Scope::Personal(_) => continue,
            };
            weight.cite(Rule { name: approver.release_rule(), version: None, reason: None });
            weight.need(approver, 1);
            weight.each_time = true;
            weight.say(format!("It would send content from {whose} to a tool that is not cleared for it."));
        }
    }
}

impl Weight {
    pub(super) fn denied(denial: Denial, reason: impl Into<String>) -> Self {
        Self { denial: Some(denial), reasons: vec![reason.into()], ..Self::default() }
    }

    pub(super) fn need(&mut self, approver: Approver, quorum: u32) {
        let most = self.needs.entry(approver).or_default();
        *most = quorum.max(*most);
    }

    pub(super) fn say(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        self.reasons.extend((!reason.is_empty() && !self.reasons.contains(&reason)).then_some(reason));
    }

    pub(super) fn cite(&mut self, rule: Rule) {
        rule.reason.iter().for_each(|reason| self.say(reason));
        self.rules.extend((!self.rules.contains(&rule)).then_some(rule));
    }

    pub(super) fn explain(&self) -> Explanation {
        let needs = self.needs.iter().filter(|_| self.denial.is_none());
        let needs: Vec<Need> =
            needs.map(|(approver, quorum)| Need { approver: approver.clone(), quorum: *quorum }).collect();
        let decision = match self.denial {
            Some(_) => Decision::Deny,
            None if needs.is_empty() => Decision::Allow,
            None => Decision::Ask,
        };
        let mut reasons = self.reasons.clone();
        if matches!(self.denial, Some(Denial::Policy | Denial::Hook)) {
            reasons.push("Do not repeat it; find another way, or say that it is not allowed.".into());
        }
        let written: Vec<String> =
            self.rules.iter().filter(|rule| rule.version.is_some()).map(Rule::to_string).collect();
        if decision != Decision::Allow && !written.is_empty() {
            reasons.push(format!("Decided by {}.", written.join(", ")));
        }
        Explanation { decision, cause: self.denial, needs, rules: self.rules.clone(), reason: reasons.join(" ") }
    }
}
