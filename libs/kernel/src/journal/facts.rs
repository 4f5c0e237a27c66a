//! Records what happened: mail from outside, and reports from adapters.

use std::sync::Arc;

use remit_domain::{
    Actor, Approver, Baggage, CallId, Consent, Content, Ending, Event, Input, Mail, ModelReport, Outcome, Provenance,
    Report, RunId, Says, Seq, Text, Timestamp,
};

use super::{Call, Journal, call::Stage};

impl Journal {
    /// Mail that comes too late, such as a cancel of a finished run, changes nothing.
    pub fn receive(&mut self, Mail { run, from, trace, says }: Mail, now: Timestamp) {
        self.retract();
        match says {
            Says::Input(input) => self.take_input(
                run,
                Event::Input {
                    actor: from,
                    trace,
                    schema_bytes: input.schema_bytes,
                    prompting: input.prompting.clone(),
                },
                from,
                input,
                now,
            ),
            Says::Steer(input) => self.take_input(run, Event::Steer { actor: from }, from, input, now),
            Says::Approval { call, approver, consent, comment } => {
                self.take_approval(run, call, (approver, consent, comment), from, now)
            }
            Says::Answer { call, text } => self.take_answer(run, call, text, from, now),
            Says::Result { call, .. } | Says::Report { call, .. }
                if !self.state.running(run).and_then(|run| run.calls.get(&call)).is_some_and(Call::is_pending) => {}
            Says::Result { call, outcome, text } => self.close_call(call, outcome, text, None, now),
            Says::Report { call, outcome, text, provenance: Provenance { label, origins }, outlay } => {
                let baggage = Baggage { origins, outlay: Some(outlay), ..Baggage::default() };
                self.close_call_with(call, (outcome, text), Some(label), Some(baggage), now);
            }
            Says::Cancel => self.end(run, Ending::Cancelled { by: from }, None, now),
        }
        self.certain = self.head();
    }

    /// A report that is no longer awaited changes nothing.
    pub fn record(&mut self, intent: Seq, report: Report, now: Timestamp) {
        self.retract();
        if self.awaits(intent) {
            match report {
                Report::Model(report) => self.take_model_report(report, now),
                Report::Tool(report) => self.take_tool_report(intent, report, now),
                Report::Hook(report) => self.close_visit(intent, report, now),
            }
        }
        if self.is_flying(intent) {
            self.flights.remove(&intent);
        }
        self.certain = self.head();
    }

    fn take_input(
        &mut self,
        run: RunId,
        event: Event,
        from: Actor,
        Input { text, label, files, origins, .. }: Input,
        now: Timestamp,
    ) {
        let mut provenance = Provenance::said_in(self.session.id, from.principal);
        provenance.origins.absorb(&origins);
        label.inspect(|label| provenance.label.absorb(label));
        self.append(run, now, Arc::new(provenance), event, Some(Content { files, ..Content::text(text) }));
    }

    fn take_approval(
        &mut self,
        run: RunId,
        id: CallId,
        (approver, consent, comment): (Approver, Consent, Option<Text>),
        by: Actor,
        now: Timestamp,
    ) {
        let call = self.state.running(run).and_then(|run| run.calls.get(&id)).filter(|call| call.awaits(&approver, by));
        let Some(Call { provenance, tool, stage: Stage::Asked { because, .. }, .. }) = call.cloned() else { return };
        let provenance = if comment.is_some() { with_author(provenance, by) } else { provenance };
        let event = Event::Approval { call: id, approver, consent, by };
        self.append(run, now, provenance.clone(), event, comment.clone().map(Content::text));
        if consent == Consent::Deny {
            let said = comment.map(|comment| format!("\nThe approver's reason: {comment}")).unwrap_or_default();
            let text = format!(
                "The approval was refused, so the call did not run. Do not repeat it; say so. It was held because: {because}{said}"
            );
            let event =
                Event::ToolResult { call: id, tool, outcome: Outcome::NotRun, by: None, saves: false, outlay: None };
            self.append(run, now, provenance, event, Some(Content::text(text)));
        }
    }

    fn take_answer(&mut self, run: RunId, id: CallId, text: Text, by: Actor, now: Timestamp) {
        let call = self.state.running(run).and_then(|run| run.calls.get(&id));
        let Some(Call { provenance, tool, stage, .. }) = call.cloned() else { return };
        let event = match stage {
            Stage::Posed { .. } => {
                Event::ToolResult { call: id, tool, outcome: Outcome::Ok, by: Some(by), saves: false, outlay: None }
            }
            Stage::Asking { .. } => Event::ToolAnswer { call: id, by },
            _ => return,
        };
        self.append(run, now, with_author(provenance, by), event, Some(Content::text(text)));
    }

    fn take_model_report(&mut self, report: ModelReport, now: Timestamp) {
        let screened = self.state.active.iter().flat_map(|run| &run.model_call).any(|call| call.screened);
        let is_summary = self.state.active.as_ref().is_some_and(|run| run.attempts.summary.is_some());
        let (event, content) = match report {
            ModelReport::Replied { content, stop, usage } if is_summary => {
                (Event::ModelDraft { calls: 0, stop, usage }, Content::text(content.text))
            }
            ModelReport::Replied { content, stop, usage } => {
                let calls = content.calls.len().try_into().unwrap_or(u32::MAX);
                let is_draft = screened && !content.text.trim().is_empty();
                (
                    if is_draft {
                        Event::ModelDraft { calls, stop, usage }
                    } else {
                        Event::ModelReply { calls, stop, usage }
                    },
                    content,
                )
            }
            ModelReport::Failed { cause, fault, begun } => (Event::ModelFailure { fault, begun }, Content::text(cause)),
        };
        self.close_model_call(event, content, now);
    }
}

fn with_author(mut provenance: Arc<Provenance>, author: Actor) -> Arc<Provenance> {
    Arc::make_mut(&mut provenance).origins.authors.insert(author.principal);
    provenance
}
