//! Records what a tool has reported.

use std::{sync::Arc, time::Duration};

use remit_domain::{
    CallId, CallRequest, Content, Event, Label, Laden, Note, Outcome, Retry, Seq, Source, Text, Timestamp,
    ToolQuestion, ToolReport, Trust, limits,
};

use super::{Call, Flight, Journal};
use crate::context::{PinKind, digest};

impl Journal {
    pub(super) fn take_tool_report(&mut self, intent: Seq, report: ToolReport, now: Timestamp) {
        let label = if let Some(Flight::Flying(label)) = self.flights.get(&intent) { label.clone() } else { None };
        self.settle(intent, report, label, now);
    }

    /// `label` is what the tool adds to that of the call.
    fn settle(&mut self, intent: Seq, report: ToolReport, label: Option<Label>, now: Timestamp) {
        let mut calls = self.state.active.iter().flat_map(|run| &run.calls);
        let Some((&id, call)) = calls.find(|(_, call)| call.intent() == Some(intent)) else { return };
        // An error says nothing of what an earlier, unanswered attempt did, or of what the call did before it asked.
        let was_lost = call.retry != Retry::Safe && call.attempts() > 1;
        let may_have_acted = was_lost || call.before_asking.is_some();
        let (outcome, text) = match report {
            ToolReport::With(holder, report) => {
                let label = Label::union(label.into_iter().chain([Label::new(Source::Scope(holder), Trust::Trusted)]));
                return self.settle(intent, *report, label, now);
            }
            ToolReport::Found(text, found) => return self.close_call(id, Outcome::Ok, text, Some(found), now),
            ToolReport::Laden(laden) if laden.is_error && was_lost => return self.lose(intent, laden.text, label),
            ToolReport::Laden(laden) => return self.unload(id, *laden, label, now),
            ToolReport::Asks(question) => return self.leave_asking(id, *question, label, now),
            ToolReport::Pending(task, patience) => {
                return self.leave_pending(id, task, label, now + patience.duration(), now);
            }
            ToolReport::Unreached(cause) | ToolReport::Failed(cause) if may_have_acted => {
                return self.lose(intent, cause, label);
            }
            ToolReport::Lost(cause) => return self.lose(intent, cause, label),
            ToolReport::Succeeded(text) => (Outcome::Ok, text),
            ToolReport::NeverHappened => (
                Outcome::Error,
                "The call got no answer, and the tool has since said that it took no effect. You may make it again."
                    .into(),
            ),
            ToolReport::Failed(answer) => (
                Outcome::Error,
                format!("{answer}\nIf the arguments were at fault, correct them; if not, say that the tool failed.")
                    .into(),
            ),
            ToolReport::Unreached(cause) => (
                Outcome::Error,
                format!("{cause} Nothing was sent. Try later, or say that the tool is unavailable.").into(),
            ),
        };
        self.close_call(id, outcome, text, label, now);
    }

    fn lose(&mut self, intent: Seq, cause: Text, label: Option<Label>) {
        self.flights.insert(intent, Flight::Lost { cause, label });
    }

    fn unload(&mut self, id: CallId, laden: Laden, label: Option<Label>, now: Timestamp) {
        let Laden { mut text, is_error, label: declared, mut baggage } = laden;
        // Loading a skill again puts its files back as they were, but must not use up the room for others.
        if self.state.files > limits::SESSION_FILES / 2 {
            baggage.files.retain(|file| !self.state.workspace.was_supplied(&file.about));
        }
        if !baggage.files.is_empty() && self.state.files + baggage.files.len() > limits::SESSION_FILES {
            baggage.files.clear();
            text = format!(
                "{text}\n[No file is kept after all: the session has reached its limit of {}.]",
                limits::SESSION_FILES
            )
            .into();
        }
        let outcome = if is_error { Outcome::Error } else { Outcome::Ok };
        let guidance = std::mem::take(&mut baggage.guidance);
        self.close_call_with(id, (outcome, text), Label::union(label.into_iter().chain(declared)), Some(baggage), now);
        let Some(provenance) = self.entries.last().map(|result| result.provenance.clone()) else { return };
        for (path, words) in guidance {
            let text = format!(
                "[Instructions from /workspace/{}, for the work in its folder and below]\n{words}",
                path.escape_debug()
            );
            let mut told = self.state.transcript.pins.of(PinKind::Guidance, |label| provenance.label.includes(label));
            if !told.any(|pin| pin.digest == digest([&*text])) {
                drop(told);
                self.note(provenance.clone(), Note::Guidance, Content::text(text), now);
            }
        }
    }

    fn leave_asking(
        &mut self,
        id: CallId,
        ToolQuestion { asked, state }: ToolQuestion,
        added: Option<Label>,
        now: Timestamp,
    ) {
        let Some(run) = &self.state.active else { return };
        let Some(Call { request, mut provenance, tool, .. }) = run.calls.get(&id).cloned() else { return };
        added.inspect(|label| Arc::make_mut(&mut provenance).label.absorb(label));
        let is_held = state.is_none();
        let seconds = if is_held { limits::HELD_QUESTION_SECONDS } else { limits::ASK_HOURS * 3600 };
        let event = Event::ToolQuestion { call: id, tool, expires: now + Duration::from_secs(seconds.into()), is_held };
        let content = Content::with_calls(state.unwrap_or_default(), vec![CallRequest { arguments: asked, ..request }]);
        self.append(run.id, now, provenance, event, Some(content));
    }

    pub(super) fn leave_pending(
        &mut self,
        id: CallId,
        task: Option<String>,
        added: Option<Label>,
        expires: Timestamp,
        now: Timestamp,
    ) {
        let Some(run) = &self.state.active else { return };
        let Some(Call { request, mut provenance, tool, .. }) = run.calls.get(&id).cloned() else { return };
        added.inspect(|label| Arc::make_mut(&mut provenance).label.absorb(label));
        let content = Content::with_calls("", vec![request]);
        self.append(run.id, now, provenance, Event::ToolPending { call: id, tool, expires, task }, Some(content));
    }
}
