//! One session's model and tool calls that are in flight. Dropping this ends them.

use std::{collections::HashMap, sync::Arc};

use remit_adapters::{Desk, Knock};
use remit_domain::{Address, AuditEvent, Report, Seq};
use remit_kernel::Act;
use remit_platform::{clock, telemetry, trace::Place};
use remit_store::{Ticket, Toolkit};
use remit_wire::{Delta, Live};
use tokio::{
    sync::{mpsc, oneshot},
    task::{AbortHandle, JoinError, JoinSet},
};

use crate::{Worker, spans};

/// Far below NATS's limit on a message.
const DELTA_BYTES: usize = 16 * 1024;

pub(crate) struct Acts {
    tasks: JoinSet<(Seq, Report)>,
    flying: HashMap<Seq, Flight>,
    desk: Arc<Desk>,
    knocks: (mpsc::UnboundedSender<Knock>, mpsc::UnboundedReceiver<Knock>),
    /// The commands that wait to hear about a connection, by the number of their knock.
    at_the_gate: HashMap<u64, oneshot::Sender<Ticket>>,
    knocked: u64,
}

pub(crate) enum News {
    Report(Seq, Report),
    Knock(u64, Seq, Address),
}

impl Default for Acts {
    fn default() -> Self {
        let (knocks, (tasks, flying, at_the_gate, knocked)) = (mpsc::unbounded_channel(), Default::default());
        Self { tasks, flying, desk: Arc::new(Desk::new(knocks.0.clone())), knocks, at_the_gate, knocked }
    }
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
        if let Act::Connect(act) = ticket.act() {
            return drop(self.at_the_gate.remove(&act.knock).map(|command| command.send(ticket)));
        }
        let (intent, repeatable, desk) = (ticket.intent(), ticket.act().is_repeatable(), self.desk.clone());
        let place = event.as_ref().and_then(spans::run_of).map_or_else(|| Place::of_request(None), Place::child);
        let task = self.tasks.spawn(place.around(async move {
            let start = clock::now();
            let report =
                worker.adapters.act(&ticket, &toolkit, &desk, |text: &str| stream_text(&worker, &ticket, text)).await;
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

    /// Tells the commands whose knocks got no ticket.
    pub(crate) fn turn_away(&mut self, is_undecided: impl Fn(u64) -> bool) {
        self.at_the_gate.retain(|knock, _| is_undecided(*knock));
    }

    /// Nothing that a run has left running outlasts it.
    pub(crate) fn clear_desk(&mut self) {
        self.desk = Arc::new(Desk::new(self.knocks.0.clone()));
    }

    pub(crate) fn all_repeatable(&self) -> bool {
        self.flying.values().all(|flight| flight.repeatable)
    }

    /// Waits for the next report or knock; for ever, if nothing is in flight. An error is an adapter's panic.
    pub(crate) async fn next(&mut self) -> Result<News, JoinError> {
        loop {
            tokio::select! {
                Some(ended) = self.tasks.join_next() => match ended {
                    Err(error) if error.is_cancelled() => {}
                    ended => {
                        let (intent, report) = ended?;
                        self.flying.remove(&intent);
                        return Ok(News::Report(intent, report));
                    }
                },
                Some(Knock { intent, address, answer }) = self.knocks.1.recv() => {
                    self.knocked += 1;
                    self.at_the_gate.insert(self.knocked, answer);
                    return Ok(News::Knock(self.knocked, intent, address));
                }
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
