//! One session's model and tool calls that are in flight. Dropping this ends them.

use std::{collections::HashMap, sync::Arc};

use remit_adapters::{Asking, Desk, Knock};
use remit_domain::{Address, AuditEvent, Report, Seq};
use remit_kernel::{Act, Petition, Response};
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
    asking: (mpsc::UnboundedSender<Asking>, mpsc::UnboundedReceiver<Asking>),
    /// The commands that wait to hear about a connection, by the number of their knock.
    at_the_gate: HashMap<u64, oneshot::Sender<Ticket>>,
    knocked: u64,
    /// What a guest waits for, by the number of its petition.
    petitioned: HashMap<u64, oneshot::Sender<Response>>,
}

pub(crate) enum News {
    Report(Seq, Report),
    Knock(u64, Seq, Address),
    Petition(u64, Seq, Petition),
}

impl Default for Acts {
    fn default() -> Self {
        let (asking, (tasks, flying, at_the_gate, knocked, petitioned)) =
            (mpsc::unbounded_channel(), Default::default());
        Self { tasks, flying, desk: Arc::new(Desk::new(asking.0.clone())), asking, at_the_gate, knocked, petitioned }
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

    pub(crate) fn respond(&mut self, responses: Vec<(u64, Response)>) {
        for (number, response) in responses {
            drop(self.petitioned.remove(&number).map(|guest| guest.send(response)));
        }
        self.petitioned.retain(|_, guest| !guest.is_closed());
    }

    /// Nothing that a run has left running outlasts it.
    pub(crate) fn clear_desk(&mut self) {
        self.desk = Arc::new(Desk::new(self.asking.0.clone()));
    }

    pub(crate) fn all_repeatable(&self) -> bool {
        self.flying.values().all(|flight| flight.repeatable)
    }

    /// Waits for the next report, knock or petition; for ever, if nothing is in flight. An error is an adapter's panic.
    pub(crate) async fn next(&mut self) -> Result<News, JoinError> {
        loop {
            tokio::select! {
                // What a guest has reported comes before its end.
                biased;
                Some(asking) = self.asking.1.recv() => return Ok(self.note(asking)),
                Some(ended) = self.tasks.join_next() => match ended {
                    Err(error) if error.is_cancelled() => {}
                    ended => {
                        let (intent, report) = ended?;
                        self.flying.remove(&intent);
                        return Ok(News::Report(intent, report));
                    }
                },
            }
        }
    }

    fn note(&mut self, asking: Asking) -> News {
        match asking {
            Asking::Knock(Knock { intent, address, answer }) => {
                self.knocked += 1;
                self.at_the_gate.insert(self.knocked, answer);
                News::Knock(self.knocked, intent, address)
            }
            Asking::Petition { intent, number, petition, answer } => {
                self.petitioned.insert(number, answer);
                News::Petition(number, intent, petition)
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
