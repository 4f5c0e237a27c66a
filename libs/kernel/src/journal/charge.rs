//! What each entry reserves or settles.

use remit_domain::{Amount, Billing, Charge, Entry, Event, Meter, Session, Usage};

use super::fold::State;

/// `state` is as it was before the entry.
pub(super) fn of(entry: &Entry, session: &Session, state: &State) -> Option<Charge> {
    let run = state.running(entry.run)?;
    let reserved = |billing: &Billing| billing.reserved.map(|most| billing.price.of(most, 1));
    let (model, at, billing, reserved, (used, spent)) = match &entry.event {
        Event::ModelCall { model, billing, .. } => {
            (model, entry.at, billing, reserved(billing)?, (Usage::default(), Amount::default()))
        }
        event => {
            let call = run.model_call.as_ref()?;
            (&call.model, call.at, &call.billing, -reserved(&call.billing).unwrap_or_default(), call.used(event)?)
        }
    };
    let principals = [run.actor.principal].into_iter().chain(run.actor.via).map(Meter::Principal);
    let scopes = billing.scopes.iter().cloned().map(Meter::Scope);
    Some(Charge {
        run: run.id,
        principal: run.actor.principal,
        agent: session.agent.clone(),
        scope: session.scope.clone(),
        model: model.clone(),
        at,
        meters: [Meter::Tenant]
            .into_iter()
            .chain(session.agents().cloned().map(Meter::Agent))
            .chain(principals)
            .chain(scopes)
            .collect(),
        reserved,
        used,
        spent,
    })
}
