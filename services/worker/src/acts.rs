//! One session's model and tool calls that are in flight. Dropping this ends them.

use std::{collections::HashMap, sync::Arc};

use remit_domain::{AuditEvent, Report, Seq};
use remit_kernel::Act;
use remit_platform::{clock, telemetry, trace::Place};
use remit_store::{Ticket, Toolkit};
use remit_wire::{Delta, Live};
use tokio::task::{AbortHandle, JoinError, JoinSet};

use crate::{Worker, spans};

/// Far below NATS's limit on a message.
const DELTA_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(crate) struct Acts {
    tasks: JoinSet<(Seq, Report)>,
    flying: HashMap<Seq, Flight>,
}

struct Flight {
    task: AbortHandle,
    repeatable: bool,
}

impl Acts {
    /// `event` is the audit event of the ticket's intent.
    pub(crate) fn start(
        &mut self,
        worker: Arc<Worker>,
        toolkit: Arc<Toolkit>,
        ticket: Ticket,
        event: Option<AuditEvent>,
    ) {
        let (intent, repeatable) = (ticket.intent(), ticket.act().is_repeatable());
        let place = event.as_ref().and_then(spans::run_of).map_or_else(|| Place::of_request(None), Place::child);
        let task = self.tasks.spawn(place.around(async move {
            let start = clock::now();
            let report = worker.adapters.act(&ticket, &toolkit, |text: &str| stream_text(&worker, &ticket, text)).await;
            let (kind, fault) = (ticket.act().kind(), spans::fault(&report));
            worker.metrics.step(kind, fault.is_some(), clock::now().since(start));
            if let Some(fault) = fault {
                tracing::info!(tenant = %ticket.tenant(), run = %ticket.run(), %fault, "a {kind} call failed");
            }
            event.inspect(|event| telemetry::send(place, || spans::of_act(event, ticket.act(), &report, start)));
            (intent, report)
        }));
        self.flying.insert(intent, Flight { task, repeatable });
    }

    /// Ends the calls whose reports are no longer wanted.
    pub(crate) fn keep_only(&mut self, wanted: impl Fn(Seq) -> bool) {
        self.flying.extract_if(|intent, _| !wanted(*intent)).for_each(|(_, flight)| flight.task.abort());
    }

    pub(crate) fn all_repeatable(&self) -> bool {
        self.flying.values().all(|flight| flight.repeatable)
    }

    /// Waits for the next report; for ever, if nothing is in flight. An error is an adapter's panic.
    pub(crate) async fn next(&mut self) -> Result<(Seq, Report), JoinError> {
        loop {
            match self.tasks.join_next().await {
                None => std::future::pending().await,
                Some(Err(error)) if error.is_cancelled() => {}
                Some(ended) => return ended.inspect(|(intent, _)| drop(self.flying.remove(intent))),
            }
        }
    }
}

fn stream_text(worker: &Worker, ticket: &Ticket, mut text: &str) {
    let Act::Model(act) = ticket.act() else { return };
    while !text.is_empty() && !act.screened {
        let (piece, rest) = text.split_at(text.floor_char_boundary(DELTA_BYTES));
        let delta = Delta { run: ticket.run(), intent: ticket.intent(), label: act.label.clone(), text: piece.into() };
        worker.bus.tell_followers(ticket.tenant(), ticket.session(), &Live::Delta(delta));
        text = rest;
    }
}
