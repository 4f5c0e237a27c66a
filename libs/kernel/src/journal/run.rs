//! The active run, as its entries have left it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use remit_domain::{
    Actor, Amount, Billing, CallId, CallRequest, EngineKind, Entry, Event, Failure, FileRef, FileRole, HookPoint,
    ModelName, Note, Outcome, Outlay, Provenance, Purpose, Reminder, RunId, RunStatus, Seq, Stop, Subject, Text,
    Timestamp, TraceId, Usage, Version, Visit,
};
use remit_engines::{AnyEngine, Engine};
use serde::{Deserialize, Serialize};

use super::{
    Call, Maker, Unchecked, attempts::Attempts, call::Stage, demand::Demand, guest::GuestState, verify::Verification,
    watch::Watch,
};
use crate::{Progress, context::is_pass, gate::Halt};

#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) actor: Actor,
    /// The others who have steered it.
    pub(crate) steered_by: Vec<Actor>,
    pub(crate) agent_version: Version,
    /// Model replies so far, with summaries and those of sub-agents.
    pub(crate) steps: u32,
    pub(crate) attempts: Attempts,
    pub(crate) subagents: u32,
    pub(crate) has_approved_plan: bool,
    pub(super) watch: Watch,
    pub(super) reminded: BTreeSet<Reminder>,
    pub(super) verification: Verification,
    pub(crate) spent: Amount,
    pub(super) trace: Option<TraceId>,
    pub(crate) guest: GuestState,
    /// For a graph: of all that has chosen its edges so far.
    pub(crate) chosen_by: Option<Arc<Provenance>>,
    pub(crate) engine_kind: EngineKind,
    pub(super) engine: AnyEngine,
    pub(super) usage: Usage,
    pub(crate) read: Provenance,
    pub(super) model_call: Option<ModelCall>,
    pub(super) draft: Option<Unchecked>,
    /// The hooks that have been asked and have not answered, by intent.
    pub(super) visits: BTreeMap<Seq, (Visit, Arc<Provenance>)>,
    /// The calls that have no result yet.
    pub(crate) calls: BTreeMap<CallId, Call>,
    pub(super) artifacts: Vec<(Arc<Provenance>, FileRef)>,
    pub(super) demand: Option<Demand>,
    pub(super) fatal: Option<(Failure, Text)>,
    worked: Duration,
    last_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ModelCall {
    pub(super) intent: Seq,
    pub(super) model: ModelName,
    pub(super) provenance: Arc<Provenance>,
    pub(super) at: Timestamp,
    pub(super) billing: Billing,
    pub(super) screened: bool,
    pub(super) bytes: u32,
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
            attempts: Attempts::default(),
            subagents: 0,
            has_approved_plan: false,
            watch: Watch::default(),
            reminded: BTreeSet::new(),
            verification: Verification::default(),
            guest: GuestState::default(),
            chosen_by: None,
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
        let is_summary = matches!(entry.event, Event::ModelCall { purpose: Purpose::Summary, .. });
        if !is_summary && !self.demand.as_mut().is_some_and(|demand| demand.takes(entry)) {
            self.engine.apply(entry);
        }
        self.guest.apply(entry);
        self.attempts.apply(entry, self.model_call.as_ref());
        if let Some((_, spent)) = self.model_call.as_ref().and_then(|call| call.used(&entry.event)) {
            self.spent = self.spent + spent;
            self.model_call = None;
        }
        match &entry.event {
            Event::ModelCall { model, billing, screened, framing, .. } => {
                let (model, billing, provenance) = (model.clone(), billing.clone(), entry.provenance.clone());
                self.model_call = Some(ModelCall {
                    intent: entry.seq,
                    model,
                    provenance,
                    at: entry.at,
                    billing,
                    screened: *screened,
                    bytes: framing.bytes,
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

            Event::ToolCall { call, .. }
            | Event::Approval { call, .. }
            | Event::ToolPending { call, .. }
            | Event::ToolQuestion { call, .. }
            | Event::ToolAnswer { call, .. } => {
                self.subagents += u32::from(entry.event.subagent().is_some());
                if let Some(call) = self.calls.get_mut(call) {
                    call.apply(entry);
                }
            }
            Event::ToolResult { call, outcome, outlay, .. } => self.take_result(entry, *call, *outcome, *outlay),
            Event::Note(note) => self.take_note(entry, *note),
            Event::Steer { .. } => self.watch = Watch::default(),
            Event::Input { .. }
            | Event::ModelFailure { .. }
            | Event::RunStarted { .. }
            | Event::Connection { .. }
            | Event::RunEnded { .. } => {}
        }
    }

    fn take_reply(&mut self, reply: &Entry, calls: u32, stop: Stop, usage: Usage) {
        self.steps += 1;
        if self.draft.take().is_none() {
            self.usage += usage;
        }
        // What a reply asks for is then the guest's business, and so is one that is cut off.
        if self.engine_kind.has_guest() {
            return;
        }
        self.fatal = match stop {
            Stop::Filtered => Some((Failure::ModelRefused, "The model's provider withheld the reply.".into())),
            Stop::Length if calls == 0 => {
                Some((Failure::OutputCut, "The model's reply was cut off at its length limit.".into()))
            }
            Stop::Length | Stop::Done => None,
        };
        self.open_calls(reply, calls, Maker::Model, stop == Stop::Length);
    }

    /// If the entry's content is gone, its calls are still open, and name no tool.
    fn open_calls(&mut self, entry: &Entry, calls: u32, maker: Maker, cut_off: bool) {
        let requests = entry.calls().iter().cloned().chain(std::iter::repeat_with(CallRequest::default));
        self.calls.extend((0..calls).zip(requests).map(|(index, request)| {
            let mut call = Call::new(request, entry.provenance.clone(), cut_off);
            (call.maker, call.asked_in) = (maker, entry.seq);
            (CallId { asked_in: entry.seq, index }, call)
        }));
    }

    fn take_result(&mut self, result: &Entry, call: CallId, outcome: Outcome, outlay: Option<Outlay>) {
        match self.calls.remove(&call) {
            Some(call) if call.maker == Maker::Model => {
                self.watch.take_result(&call.request, result, outcome, self.calls.is_empty())
            }
            Some(check)
                if check.maker == Maker::Check
                    && !is_pass(&check.request, outcome, result.text().map_or("", |text| text)) =>
            {
                self.verification.failed.push((check.request.id.to_string(), result.provenance.clone()));
            }
            _ => {}
        }
        if let Some(Outlay { usage, spent, worked }) = outlay {
            self.usage += usage;
            self.steps = self.steps.saturating_add(spent.steps.try_into().unwrap_or(u32::MAX));
            (self.spent, self.worked) = (self.spent + spent, self.worked + worked);
        }
        let shared = result.files().iter().filter(|file| file.role == FileRole::Artifact);
        self.artifacts.extend(shared.map(|file| (result.provenance.clone(), file.clone())));
    }

    fn take_note(&mut self, entry: &Entry, note: Note) {
        match note {
            Note::Plan => self.has_approved_plan = true,
            Note::Reminder(reminder) => {
                self.reminded.insert(reminder);
                self.watch.due.take_if(|(due, _)| *due == reminder);
                self.verification.retries += u32::from(reminder == Reminder::FailedChecks);
            }
            Note::Checks { answer, calls } => {
                (self.verification.answer, self.verification.failed) = (answer, Vec::new());
                self.open_calls(entry, calls, Maker::Check, false);
            }
            Note::Summary { .. } => self.steps += u32::from(self.draft.take().is_some()),
            Note::Call(caller) => self.open_calls(entry, 1, Maker::Noted(caller), false),
            Note::Draft => self.draft = Some(Unchecked::new(HookPoint::Output, entry, None)),
            Note::Output => self.draft = None,
            Note::Todos | Note::Decision | Note::Notification | Note::Guidance | Note::Shortening { .. } => {}
            Note::Step => self.chosen_by = Some(entry.provenance.clone()),
            Note::Reported { .. } => {}
        }
    }

    pub(super) fn outlay(&self, now: Timestamp) -> Outlay {
        Outlay { usage: self.usage, spent: self.spent, worked: self.worked(now) }
    }

    /// A reason, found in the journal itself, why the run cannot go on.
    pub(super) fn halt(&self) -> Option<Halt> {
        self.fatal.as_ref().map(|(failure, message)| Halt(*failure, message.to_string()))
    }

    /// Nothing is left but calls that others have yet to decide, answer or do, those `in_line` behind them, and a guest.
    pub(super) fn is_waiting(&self, in_line: &BTreeSet<CallId>) -> bool {
        self.model_call.is_none()
            && self.calls.values().any(|call| call.waits_until().is_some())
            && self
                .calls
                .iter()
                .all(|(id, call)| call.waits_until().is_some() || in_line.contains(id) || call.guest().is_some())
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
    pub(crate) fn worked(&self, now: Timestamp) -> Duration {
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
        let status =
            if self.is_waiting(in_line) && !self.calls.values().all(|call| is_remote(call) || call.guest().is_some()) {
                RunStatus::Waiting
            } else {
                RunStatus::Running
            };
        Progress { run: self.id, status, usage: self.usage, read: self.read.label.clone() }
    }
}
