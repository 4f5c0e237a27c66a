//! The verdict on a model call: its context, the step limit, stops and budgets.

use std::sync::Arc;

use remit_domain::{
    Allowance, Billing, BudgetSpec, Failure, FileRole, HookPoint, Meter, ModelRequest, ModelSpec, Per, Provenance,
    ScopeName, Seq, StopTarget, Usage, Versioned, limits,
};

use super::{Act, Halt, ModelAct, Passage, Past, Permit};
use crate::{Message, Prompt, journal::Run, prompt::name_speakers};

pub(crate) struct ModelIntent {
    pub(crate) permit: Permit,
    /// Of everything in the context.
    pub(crate) read: Provenance,
    pub(crate) billing: Billing,
    pub(crate) screened: bool,
}

impl Passage<'_> {
    /// Builds the context from what the audience may read. There is no intent while the call waits for a budget.
    pub(crate) fn judge_model(
        &self,
        run: &Run,
        Past { transcript, workspace, .. }: &Past<'_>,
        request: &ModelRequest,
        intent: Seq,
    ) -> Result<Option<ModelIntent>, Halt> {
        let model = self.model(run)?;
        match self.gate.shortfall.as_ref().filter(|shortfall| shortfall.run == run.id) {
            Some(shortfall) if shortfall.may_pass => return Ok(None),
            Some(shortfall) => return Err(Halt(Failure::Budget, shortfall.reason.clone())),
            None => {}
        }
        let mut read = Provenance::said_in(self.gate.session.id, run.actor.principal);
        let mut messages = transcript.admit(run.id, &self.standing.clearance, &mut read);
        name_speakers(&mut messages, &self.gate.directory, self.gate.session.audience.is_shared());
        messages.extend(request.direction.as_deref().map(|direction| Message::User(None, direction.into())));
        let tools = self.shown(workspace, transcript, &messages);
        // Only this run's, so that one which the provider refuses cannot end every later run too.
        let pictures = transcript.files(&self.standing.clearance).filter(|kept| {
            model.vision && kept.run == run.id && kept.file.role == FileRole::Media && kept.file.is_picture()
        });
        let pictures =
            pictures.rev().take(limits::RESULT_FILES).map(|kept| (kept.call.clone(), kept.file.clone())).collect();
        let screened = self.hooks(HookPoint::Output, None).next().is_some();
        let mut act = ModelAct {
            model: model.clone(),
            prompt: Prompt {
                instructions: self.agent.instructions.clone(),
                messages,
                pictures,
                tools,
                tool_use: request.tools,
            },
            label: read.label.clone(),
            attempt: run.failures + 1,
            max_output_tokens: model.max_output_tokens,
            screened,
            allowances: Vec::new(),
            holders: self.standing.holders.clone(),
        };
        let billing = self.reserve(run, &mut act)?;
        Ok(Some(ModelIntent {
            permit: Permit::new(run.id, intent, Act::Model(Box::new(act))),
            read,
            billing,
            screened,
        }))
    }

    fn model(&self, run: &Run) -> Result<&Arc<ModelSpec>, Halt> {
        let (name, max_steps) = (&self.agent.model, self.agent.max_steps);
        if run.steps >= max_steps {
            let message = format!("The run reached its limit of {max_steps} steps. Raise the agent's `max_steps`.");
            return Err(Halt(Failure::StepLimit, message));
        }
        if let Some(reason) = self.gate.overrides.stopped([StopTarget::Model(name.clone())]) {
            return Err(Halt(Failure::Stopped, reason));
        }
        self.gate
            .catalog
            .model(name)
            .ok_or_else(|| Halt(Failure::Undefined, format!("The model `{name}` is not defined.")))
    }

    /// Bounds what the call can use. A run's own budgets are checked here, and the others when the intent commits.
    fn reserve(&self, run: &Run, act: &mut ModelAct) -> Result<Billing, Halt> {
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
        if applying.iter().any(|budget| budget.tokens.is_some() || budget.money.is_some()) {
            let output = *act.max_output_tokens.get_or_insert(limits::RESERVED_OUTPUT_TOKENS);
            most = Usage { input_tokens: act.prompt.most_tokens(), output_tokens: output.into() };
        }
        let price = act.model.price.unwrap_or_default();
        match per_run().find_map(|budget| budget.refuses(run.spent + price.of(most, 1))) {
            Some(reason) => Err(Halt(Failure::Budget, reason)),
            None => Ok(Billing { price, reserved: (!applying.is_empty()).then_some(most), scopes }),
        }
    }

    /// An app that acts for people is held only to a budget that names it.
    fn meters(&self, budget: &BudgetSpec, scopes: &[ScopeName]) -> Vec<Meter> {
        let (actor, only) = (self.standing.rights.actor, budget.only.as_deref());
        let is_for = |name: &str| only.is_none_or(|only| only == name);
        match budget.per {
            Per::Run => Vec::new(),
            Per::Tenant => vec![Meter::Tenant],
            Per::Agent => {
                is_for(self.agent.name.as_str()).then(|| Meter::Agent(self.agent.name.clone())).into_iter().collect()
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
