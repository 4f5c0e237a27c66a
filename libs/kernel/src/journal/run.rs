//! The active run, as its entries have left it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use remit_domain::{
    Actor, Amount, Billing, CallId, CallRequest, EngineKind, Entry, Event, Failure, FileRef, FileRole, HookPoint,
    ModelFault, ModelName, Provenance, RunId, RunStatus, Seq, Stop, Subject, Text, Timestamp, TraceId, Usage, Version,
    Visit, limits,
};
use remit_engines::Engine;

use super::{Call, Unchecked, call::Stage, demand::Demand};
use crate::{Progress, gate::Halt};

pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) actor: Actor,
    /// The others who have steered it.
    pub(crate) steered_by: Vec<Actor>,
    pub(crate) agent_version: Version,
    /// Model replies so far.
    pub(crate) steps: u32,
    /// Model calls that have failed since the last reply.
    pub(crate) failures: u32,
    pub(crate) spent: Amount,
    pub(super) trace: Option<TraceId>,
    pub(super) engine_kind: EngineKind,
    pub(super) engine: Box<dyn Engine>,
    pub(super) usage: Usage,
    pub(super) read: Provenance,
    pub(super) model_call: Option<ModelCall>,
    pub(super) draft: Option<Unchecked>,
    /// The hooks that have been asked and have not answered, by intent.
    pub(super) visits: BTreeMap<Seq, (Visit, Arc<Provenance>)>,
    /// The calls that have no result yet.
    pub(super) calls: BTreeMap<CallId, Call>,
    pub(super) artifacts: Vec<(Arc<Provenance>, FileRef)>,
    pub(super) demand: Option<Demand>,
    pub(super) fatal: Option<(Failure, Text)>,
    worked: Duration,
    last_at: Timestamp,
}

pub(super) struct ModelCall {
    pub(super) intent: Seq,
    pub(super) model: ModelName,
    pub(super) provenance: Arc<Provenance>,
    pub(super) at: Timestamp,
    pub(super) billing: Billing,
    pub(super) screened: bool,
}

impl ModelCall {
    /// What the call is taken to have used, if this event closes it. Where the provider does not say, and may have
    /// done the work, that is all that was reserved.
    pub(super) fn used(&self, event: &Event) -> Option<(Usage, Amount)> {
        let reserved = self.billing.reserved.unwrap_or_default();
        let (usage, steps) = match *event {
            Event::ModelReply { usage, .. } | Event::ModelDraft { usage, .. } => {
                let or = |said: u64, most| if said == 0 { most } else { said };
                let (input_tokens, output_tokens) =
                    (or(usage.input_tokens, reserved.input_tokens), or(usage.output_tokens, reserved.output_tokens));
                (Usage { input_tokens, output_tokens }.capped(), 1)
            }
            Event::ModelFailure { begun, .. } => (if begun { reserved } else { Usage::default() }, 0),
            _ => return None,
        };
        Some((usage, self.billing.price.of(usage, steps)))
    }
}

impl Run {
    pub(super) fn start(
        actor: Actor,
        steered_by: Vec<Actor>,
        input: &Entry,
        at: Timestamp,
        agent_version: Version,
        engine_kind: EngineKind,
    ) -> Self {
        let mut engine = remit_engines::start(engine_kind);
        engine.apply(input);
        Self {
            id: input.run,
            actor,
            agent_version,
            steered_by,
            spent: Amount::default(),
            trace: input.event.trace(),
            draft: None,
            visits: BTreeMap::new(),
            steps: 0,
            failures: 0,
            engine_kind,
            engine,
            usage: Usage::default(),
            read: Provenance::clone(&input.provenance),
            model_call: None,
            calls: BTreeMap::new(),
            artifacts: Vec::new(),
            demand: Demand::of(input),
            fatal: None,
            worked: Duration::ZERO,
            last_at: at,
        }
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        self.worked = self.worked(entry.at);
        self.last_at = entry.at;
        self.read.absorb(&entry.provenance);
        if !self.demand.as_mut().is_some_and(|demand| demand.takes(entry)) {
            self.engine.apply(entry);
        }
        if let Some((_, spent)) = self.model_call.as_ref().and_then(|call| call.used(&entry.event)) {
            self.spent = self.spent + spent;
            self.model_call = None;
        }
        match &entry.event {
            Event::ModelCall { model, billing, screened, .. } => {
                let (model, billing, provenance) = (model.clone(), billing.clone(), entry.provenance.clone());
                self.model_call = Some(ModelCall {
                    intent: entry.seq,
                    model,
                    provenance,
                    at: entry.at,
                    billing,
                    screened: *screened,
                });
            }
            Event::ModelDraft { usage, .. } => {
                self.usage += *usage;
                self.draft = Some(Unchecked::new(HookPoint::Output, entry, None));
            }
            Event::ModelReply { calls, stop, usage } => self.take_reply(entry, *calls, *stop, *usage),
            Event::HookCall(visit) => drop(self.visits.insert(entry.seq, (visit.clone(), entry.provenance.clone()))),
            Event::HookResult { visit, .. } => {
                self.visits.retain(|_, (open, _)| open != visit);
                match visit.subject {
                    Subject::Call(call) => self.calls.get_mut(&call).into_iter().for_each(|call| call.apply(entry)),
                    Subject::Entry(seq) => self
                        .draft
                        .iter_mut()
                        .filter(|draft| draft.entry.seq == seq)
                        .for_each(|draft| draft.apply(entry)),
                }
            }
            Event::ModelFailure { fault, .. } => {
                self.failures += 1;
                if *fault == ModelFault::Permanent || self.failures >= limits::MODEL_ATTEMPTS {
                    self.fatal = Some((Failure::ModelError, entry.text().cloned().unwrap_or_default()));
                }
            }
            Event::ToolCall { call, .. }
            | Event::Approval { call, .. }
            | Event::ToolPending { call, .. }
            | Event::ToolQuestion { call, .. }
            | Event::ToolAnswer { call, .. } => {
                if let Some(call) = self.calls.get_mut(call) {
                    call.apply(entry);
                }
            }
            Event::ToolResult { call, .. } => {
                self.calls.remove(call);
                let shared = entry.files().iter().filter(|file| file.role == FileRole::Artifact);
                self.artifacts.extend(shared.map(|file| (entry.provenance.clone(), file.clone())));
            }
            Event::Input { .. }
            | Event::Steer { .. }
            | Event::RunStarted { .. }
            | Event::Connection { .. }
            | Event::RunEnded { .. } => {}
        }
    }

    fn take_reply(&mut self, reply: &Entry, calls: u32, stop: Stop, usage: Usage) {
        self.failures = 0;
        self.steps += 1;
        if self.draft.take().is_none() {
            self.usage += usage;
        }
        self.fatal = match stop {
            Stop::Filtered => Some((Failure::ModelRefused, "The model's provider withheld the reply.".into())),
            Stop::Length if calls == 0 => {
                Some((Failure::OutputCut, "The model's reply was cut off at its length limit.".into()))
            }
            Stop::Length | Stop::Done => None,
        };
        // If the reply's content is gone, its calls are still open, and name no tool.
        let requests = reply.calls().iter().cloned().chain(std::iter::repeat_with(CallRequest::default));
        self.calls.extend((0..calls).zip(requests).map(|(index, request)| {
            (CallId { asked_in: reply.seq, index }, Call::new(request, reply.provenance.clone(), stop == Stop::Length))
        }));
    }

    /// A reason, found in the journal itself, why the run cannot go on.
    pub(super) fn halt(&self) -> Option<Halt> {
        self.fatal.as_ref().map(|(failure, message)| Halt(*failure, message.to_string()))
    }

    /// Nothing is left but calls that others have yet to decide, answer or do, and those `in_line` behind them.
    pub(super) fn is_waiting(&self, in_line: &BTreeSet<CallId>) -> bool {
        self.model_call.is_none()
            && !self.calls.is_empty()
            && self.calls.iter().all(|(id, call)| call.waits_until().is_some() || in_line.contains(id))
    }

    /// Any call that they have not been asked about is in line behind one that they have.
    pub(super) fn waits_only_for_people(&self) -> bool {
        let is_with_people = |call: &Call| call.waits_until().is_some() && !call.is_pending();
        self.calls.values().any(is_with_people)
            && self.calls.values().all(|call| is_with_people(call) || matches!(call.stage, Stage::New))
    }

    pub(super) fn next_expiry(&self) -> Timestamp {
        self.calls.values().filter_map(Call::waits_until).min().unwrap_or(Timestamp::NEVER)
    }

    /// Time counts while an effect is under way, and not while the run waits for a person, a worker or the audit log.
    pub(super) fn worked(&self, now: Timestamp) -> Duration {
        if self.intents().next().is_none() { self.worked } else { self.worked + now.since(self.last_at) }
    }

    /// The intents that have no result yet.
    pub(super) fn intents(&self) -> impl Iterator<Item = Seq> {
        let calls = self.calls.values().filter_map(Call::intent);
        calls.chain(self.model_call.as_ref().map(|call| call.intent)).chain(self.visits.keys().copied())
    }

    pub(super) fn is_open(&self, intent: Seq) -> bool {
        self.intents().any(|open| open == intent)
    }

    pub(super) fn progress(&self, in_line: &BTreeSet<CallId>) -> Progress {
        let is_remote = |call: &Call| matches!(call.stage, Stage::Pending { is_remote: true, .. });
        let status = if self.is_waiting(in_line) && !self.calls.values().all(is_remote) {
            RunStatus::Waiting
        } else {
            RunStatus::Running
        };
        Progress { run: self.id, status, usage: self.usage, read: self.read.label.clone() }
    }
}
