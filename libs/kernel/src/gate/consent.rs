//! Who has agreed to a call, now or ahead of time, and whether those who have yet to can be found.

use std::collections::{BTreeMap, BTreeSet};

use remit_domain::{Actor, Approver, Denial, Grant, Label, PrincipalId, Rights, Role, Rule, ToolRef};

use super::{
    Passage,
    weigh::{Case, Weight},
};
use crate::journal::Call;

impl Passage<'_> {
    /// Takes away the needs that are met, and denies the call if one of the others never could be.
    pub(super) fn count_consent(&self, case: &Case<'_>, call: &Call, tool: &ToolRef, weight: &mut Weight) {
        for (approver, quorum) in std::mem::take(&mut weight.needs) {
            if self.approved_by(&approver, call, tool).len() >= quorum as usize {
                continue;
            }
            let grants = if weight.each_time { BTreeMap::new() } else { self.granted_by(&approver, case, tool) };
            if grants.len() < quorum as usize {
                weight.need(approver, quorum);
                continue;
            }
            for grant in grants.into_values().take(quorum as usize) {
                weight.cite(Rule { name: format!("grant:{}", grant.id), version: None, reason: None });
            }
            weight.say("A standing approval covers it.");
        }
        let unmeetable = weight.needs.iter().find(|(approver, quorum)| !self.can_find(approver, **quorum, case.label));
        if let Some((approver, quorum)) = unmeetable {
            let who = if *quorum == 1 { "Nobody".into() } else { format!("Fewer than {quorum} people") };
            weight.say(format!("{who} can approve this for `{approver}`, so it is denied. Say so."));
            weight.denial = Some(Denial::NoApprover);
        }
    }

    /// An approval holds for the version of the tool that was asked about, and while its giver could still give it.
    fn approved_by(&self, approver: &Approver, call: &Call, tool: &ToolRef) -> BTreeSet<PrincipalId> {
        let given =
            call.approvals.iter().filter(|(given_for, _)| given_for == approver && call.tool.as_ref() == Some(tool));
        given
            .filter(|(_, by)| self.still_approves(*by, approver, &call.provenance.label))
            .map(|(_, by)| by.principal)
            .collect()
    }

    /// A standing approval is for one person's calls, with one agent, so it covers no sub-agent, and no run that someone else has steered.
    fn granted_by(&self, approver: &Approver, case: &Case<'_>, tool: &ToolRef) -> BTreeMap<PrincipalId, &Grant> {
        let lineage = self.gate.directory.lineage(&self.gate.session.scope);
        let held = self.gate.overrides.held_by(case.requester.id()).iter().filter(|(grant, condition)| {
            (&grant.approver, &grant.agent, &grant.tool) == (approver, &self.agent.name, tool)
                && self.now < grant.expires
                && self.gate.session.brief.is_none()
                && case.steerers.iter().all(|steerer| steerer.id() == grant.holder)
                && self.still_approves(grant.by, approver, case.label)
                && self.gate.catalog.policies.holds(condition, &case.question(case.requester, &lineage))
        });
        held.map(|(grant, _)| (grant.by.principal, grant)).collect()
    }

    fn still_approves(&self, giver: Actor, approver: &Approver, label: &Label) -> bool {
        self.gate.directory.rights(giver, self.now).is_some_and(|giver| self.may_approve(&giver, approver, label))
    }

    /// Whoever has steered a run has asked for its calls too, and is no second person.
    fn may_approve(&self, one: &Rights, approver: &Approver, label: &Label) -> bool {
        let is_actor = self.actors().any(|actor| actor.id() == one.id());
        approver.is(one, self.standing.rights.id(), label, &self.gate.session)
            && !(is_actor && matches!(approver, Approver::Scope(_)))
    }

    fn can_find(&self, approver: &Approver, quorum: u32, label: &Label) -> bool {
        let directory = &self.gate.directory;
        let by_group =
            matches!(approver, Approver::Scope(scope) if directory.some_group_holds(Role::Approver, scope, self.now));
        let known = || {
            directory
                .everyone(self.now)
                .iter()
                .filter(|one| self.may_approve(one, approver, label))
                .take(quorum as usize)
                .count()
        };
        *approver == Approver::Requester || by_group || known() == quorum as usize
    }
}
