//! Bounds what a model call can use, and names the budgets that it must fit in.

use std::sync::Arc;

use remit_domain::{
    Allowance, Amount, Billing, BudgetSpec, Failure, Meter, Money, Per, ScopeName, Usage, Versioned, limits,
};

use super::{Halt, ModelAct, Passage};
use crate::journal::Run;

impl Passage<'_> {
    /// A run's own budgets are checked here, and the others when the intent commits.
    pub(super) fn reserve(&self, run: &Run, act: &mut ModelAct) -> Result<Billing, Halt> {
        let mut scopes = self.gate.directory.lineage(&self.gate.session.scope);
        scopes.retain(|scope| !scope.is_org());
        let budgets = &self.gate.catalog.budgets;
        let allowances = |budget: &Arc<Versioned<BudgetSpec>>| {
            let meters = self.meters(&budget.spec, &scopes);
            meters.into_iter().map(|meter| Allowance { budget: budget.clone(), meter }).collect::<Vec<_>>()
        };
        act.allowances = budgets.iter().flat_map(allowances).collect();
        let per_run = || budgets.iter().map(|budget| &budget.spec).filter(|budget| budget.per == Per::Run);
        let applying: Vec<&BudgetSpec> = act.allowances.iter().map(|one| &one.budget.spec).chain(per_run()).collect();

        let mut most = Usage::default();
        let share = self.gate.session.brief.as_ref().map(|brief| brief.share);
        if applying.iter().any(|budget| budget.tokens.is_some() || budget.money.is_some()) {
            let output = *act.max_output_tokens.get_or_insert(limits::RESERVED_OUTPUT_TOKENS);
            most = Usage { input_tokens: act.prompt.most_tokens(), output_tokens: output.into() };
        }
        let price = act.model.price.unwrap_or_default();
        let total = run.spent + price.of(most, 1);
        let past_share = || {
            share
                .filter(|share| !share.covers(total))
                .map(|_| "The next model call could go over this sub-agent's share of its parent's budget.".into())
        };
        match per_run().find_map(|budget| budget.refuses(total)).or_else(past_share) {
            Some(reason) => Err(Halt(Failure::Budget, reason)),
            None => Ok(Billing { price, reserved: (!applying.is_empty()).then_some(most), scopes }),
        }
    }

    /// Whether the run has used most of its steps, its time, or a budget of its own.
    pub(crate) fn is_near_a_limit(&self, run: &Run) -> bool {
        let Amount { tokens, money, steps } = run.spent;
        let soon = Amount { tokens: tokens * 5 / 4, money: Money(money.0 * 5 / 4), steps: steps * 5 / 4 };
        let mut budgets = self.gate.catalog.budgets.iter().filter(|budget| budget.spec.per == Per::Run);
        let (most, timeout) = (self.agent.max_steps, self.gate.timeout(run.agent_version));
        (most >= 10 && run.steps + (most / 10).max(2) >= most)
            || timeout.is_some_and(|timeout| run.worked(self.now) > timeout * 9 / 10)
            || budgets.any(|budget| budget.spec.refuses(soon).is_some())
            || self.gate.session.brief.as_ref().is_some_and(|brief| !brief.share.covers(soon))
    }

    /// An app that acts for people is held only to a budget that names it.
    fn meters(&self, budget: &BudgetSpec, scopes: &[ScopeName]) -> Vec<Meter> {
        let (actor, only) = (self.standing.rights.actor, budget.only.as_deref());
        let is_for = |name: &str| only.is_none_or(|only| only == name);
        match budget.per {
            Per::Run => Vec::new(),
            Per::Tenant => vec![Meter::Tenant],
            Per::Agent => {
                self.gate.session.agents().filter(|agent| is_for(agent.as_str())).cloned().map(Meter::Agent).collect()
            }
            Per::Scope => scopes.iter().filter(|scope| is_for(scope.as_str())).cloned().map(Meter::Scope).collect(),
            Per::Principal => {
                let whose = only.map_or(Some(actor.principal), |name| self.gate.directory.id_of(&name.parse().ok()?));
                whose
                    .filter(|id| *id == actor.principal || Some(*id) == actor.via)
                    .map(Meter::Principal)
                    .into_iter()
                    .collect()
            }
        }
    }
}
