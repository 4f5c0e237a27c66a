//! Closes model calls, tool calls and runs. However a run ends, each of its calls has exactly one result.

use std::sync::Arc;

use remit_domain::{
    Baggage, CallId, Content, Denial, Ending, Event, Label, ModelFault, Outcome, Provenance, RunId, Text, Timestamp,
    ToolRef, Usage, Verdict,
};

use super::{Call, Journal, call::Stage};

impl Journal {
    pub(super) fn close_model_call(&mut self, event: Event, content: Content, now: Timestamp) {
        if let Some(run) = &self.state.active
            && let Some(call) = &run.model_call
        {
            self.append(run.id, now, call.provenance.clone(), event, Some(content));
        }
    }

    pub(super) fn interrupt_model_call(&mut self, cause: &str, now: Timestamp) {
        self.close_model_call(
            Event::ModelFailure { fault: ModelFault::Interrupted, begun: true },
            Content::text(cause),
            now,
        );
    }

    /// A result carries the label of its call, and `added` if the tool had a hand in it.
    pub(super) fn close_call(
        &mut self,
        id: CallId,
        outcome: Outcome,
        text: impl Into<Text>,
        added: Option<Label>,
        now: Timestamp,
    ) {
        self.close_call_with(id, (outcome, text.into()), added, None, now);
    }

    pub(super) fn close_call_with(
        &mut self,
        id: CallId,
        (outcome, text): (Outcome, Text),
        added: Option<Label>,
        baggage: Option<Baggage>,
        now: Timestamp,
    ) {
        let Some(run) = &self.state.active else { return };
        let Some(call) = run.calls.get(&id) else { return };
        // A guest's last words, and what it leaves in the workspace, are made from all that it was given.
        let mut provenance = if call.is_launch() { Arc::new(run.read.clone()) } else { call.provenance.clone() };
        if let Some(label) = added {
            Arc::make_mut(&mut provenance).label.absorb(&label);
        }
        if let Some(baggage) = &baggage {
            Arc::make_mut(&mut provenance).origins.absorb(&baggage.origins);
        }
        let outlay = baggage.as_ref().and_then(|baggage| baggage.outlay);
        let saves = baggage.as_ref().is_some_and(|baggage| baggage.workspace.is_some());
        let files = baggage.iter().flat_map(|baggage| &baggage.files).map(|file| file.about.clone()).collect();
        let event = Event::ToolResult { call: id, tool: call.tool.clone(), outcome, by: None, saves, outlay };
        self.append(run.id, now, provenance, event, Some(Content { files, ..Content::text(text) }));
        if let Some(record) = self.uncommitted.last_mut() {
            record.baggage = baggage.map(Arc::new);
        }
    }

    pub(super) fn close_as_unknown(&mut self, id: CallId, cause: &str, added: Option<Label>, now: Timestamp) {
        let text = format!(
            "{cause} The outcome is unknown: the call may or may not have taken effect. \
             Do not repeat it; check its effect if you can, or say that it needs checking."
        );
        self.close_call(id, Outcome::Unknown, text, added, now);
    }

    /// Closes a call that will get no answer: as unknown if it was sent, and as not run if it was not.
    pub(super) fn abandon_call(&mut self, id: CallId, tool: Option<ToolRef>, cause: &str, now: Timestamp) {
        let Some(run) = &self.state.active else { return };
        let Some(call) = run.calls.get(&id) else { return };
        if call.attempts() > 0 {
            return self.close_as_unknown(id, cause, None, now);
        }
        if matches!(call.stage, Stage::Posed { .. }) {
            return self.close_call(id, Outcome::Error, format!("{cause} The question was not answered."), None, now);
        }
        if matches!(call.stage, Stage::New) {
            let event = Event::ToolCall {
                call: id,
                tool,
                verdict: Verdict::Deny(Denial::NotWanted),
                rules: Vec::new(),
                shadow: None,
            };
            let content = Content::with_calls(cause, vec![call.request.clone()]);
            self.append(run.id, now, call.provenance.clone(), event, Some(content));
        }
        self.close_call(id, Outcome::NotRun, format!("{cause} The call was not run."), None, now);
    }

    /// Closes the asks, questions and pending calls that nobody has settled in time.
    pub(super) fn expire_calls(&mut self, now: Timestamp) {
        let Some(run) = &self.state.active else { return };
        let is_late = |call: &Call| call.waits_until().is_some_and(|until| until <= now);
        let late = run.calls.iter().filter(|(_, call)| is_late(call)).map(|(id, call)| (run.id, *id, call.clone()));
        for (run, id, Call { request, provenance, tool, stage, .. }) in late.collect::<Vec<_>>() {
            if matches!(stage, Stage::Pending { .. }) {
                self.close_as_unknown(id, "No result came in time.", None, now);
                continue;
            }
            if matches!(stage, Stage::Asking { .. }) {
                self.close_as_unknown(id, "The tool asked a question, and nobody answered in time.", None, now);
                continue;
            }
            let Stage::Asked { because, .. } = stage else {
                self.close_call(
                    id,
                    Outcome::Error,
                    "Nobody answered in time. Go on without an answer, or say so.",
                    None,
                    now,
                );
                continue;
            };
            let text = Text::from(format!(
                "Nobody approved it in time, so the call did not run; say so. It was held because: {because}"
            ));
            let event = Event::ToolCall {
                call: id,
                tool,
                verdict: Verdict::Deny(Denial::Expired),
                rules: Vec::new(),
                shadow: None,
            };
            self.append(run, now, provenance, event, Some(Content::with_calls(text.clone(), vec![request])));
            self.close_call(id, Outcome::NotRun, text, None, now);
        }
    }

    /// Ends an active or queued run without an answer.
    pub(super) fn end(&mut self, id: RunId, ending: Ending, error: Option<String>, now: Timestamp) {
        if let Some(run) = self.state.running(id) {
            let cause = if ending.failure().is_some() { "The run failed." } else { "The run was cancelled." };
            let open: Vec<CallId> = run.calls.keys().copied().collect();
            self.interrupt_model_call(cause, now);
            self.interrupt_visits(true, cause, now);
            for call in open {
                match ending.is_by_recovery() {
                    true => self.close_as_unknown(call, "The service was restored from a backup.", None, now),
                    false => self.abandon_call(call, None, cause, now),
                }
            }
        }
        let active = self.state.running(id).map(|run| (run.read.clone(), run.usage));
        let queued =
            || self.state.queued(id).map(|queued| (Provenance::clone(&queued.input.provenance), Usage::default()));
        if let Some((read, usage)) = active.or_else(queued) {
            let outlay = self
                .session
                .brief
                .as_ref()
                .map(|_| self.state.running(id).map(|run| run.outlay(now)).unwrap_or_default());
            let event = Event::RunEnded { ending, usage, read: read.label.clone(), outlay };
            self.append(id, now, Arc::new(read), event, error.map(Content::text));
        }
    }
}
