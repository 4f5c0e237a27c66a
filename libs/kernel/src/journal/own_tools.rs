//! The built-in tools whose whole effect is an entry. Each is done in the commit that allows it, so no adapter acts.

use std::{sync::Arc, time::Duration};

use remit_domain::{Baggage, BuiltIn, Content, Deed, Note, Outcome, Provenance, Timestamp, limits};
use serde_json::Value;

use super::Journal;
use crate::{
    ToolAct,
    context::{PinKind, digest},
    gate::Passage,
};

impl Journal {
    /// Returns false, and does nothing, for any other tool.
    pub(super) fn do_own_call(&mut self, passage: &Passage<'_>, act: &ToolAct, now: Timestamp) -> bool {
        let Some(call) = self.state.active.as_ref().and_then(|run| run.calls.get(&act.call)) else { return false };
        let (request, provenance) = (call.request.clone(), call.provenance.clone());
        let argument = |name| act.arguments.get(name).unwrap_or(&Value::Null);
        let text = |name| argument(name).as_str().unwrap_or_default().trim().to_owned();
        let (note, words, answer) = match act.tool.built_in() {
            Some(BuiltIn::UpdateTodos) => (Some(Note::Todos), todo_lines(argument("items")), "The list is saved."),
            Some(BuiltIn::LogDecision) => (Some(Note::Decision), text("text"), "It is recorded."),
            Some(BuiltIn::ProposePlan) => (Some(Note::Plan), text("plan"), "The plan is approved. Carry it out."),
            Some(BuiltIn::Notify) => {
                let last = self
                    .state
                    .transcript
                    .pins
                    .of(PinKind::Notification, |label| provenance.label.includes(label))
                    .next();
                let (message, key) = (text("message"), argument("key").as_str());
                match last
                    .is_some_and(|last| *last.text == *message || key.is_some_and(|key| last.digest == digest([key])))
                {
                    true => (None, message, "It repeats the last notification, so it was dropped."),
                    false => (Some(Note::Notification), message, "It is sent."),
                }
            }
            Some(BuiltIn::RequestApproval) => (None, String::new(), "It is approved."),
            Some(BuiltIn::GuestAction) => (None, String::new(), "It is allowed."),
            Some(BuiltIn::ReadTranscript) => {
                self.read_transcript(passage, act, now);
                return true;
            }
            Some(BuiltIn::SpawnAgent | BuiltIn::RunAgent) => {
                self.spawn(passage, act, now);
                return true;
            }
            _ => return false,
        };
        if let Some(note) = note {
            let calls = Vec::from_iter(matches!(note, Note::Todos | Note::Notification).then_some(request));
            self.note(provenance, note, Content::with_calls(words, calls), now);
        }
        self.close_call(act.call, Outcome::Ok, answer, None, now);
        true
    }

    /// Without the messages that the hooks have yet to see.
    fn read_transcript(&mut self, passage: &Passage<'_>, act: &ToolAct, now: Timestamp) {
        let Some(run) = &self.state.active else { return };
        let context =
            self.state.transcript.admit(run.id, &|label| passage.admits(label), passage.own(), Some(act.call.asked_in));
        let (text, Provenance { label, origins }) = (context.to_json().into(), context.read);
        self.close_call_with(
            act.call,
            (Outcome::Ok, text),
            Some(label),
            Some(Baggage { origins, ..Baggage::default() }),
            now,
        );
    }

    /// The parent waits longer than any approval that its sub-agent can wait for.
    fn spawn(&mut self, passage: &Passage<'_>, act: &ToolAct, now: Timestamp) {
        let Some((run, call)) = self.state.active.as_ref().and_then(|run| Some((run, run.calls.get(&act.call)?)))
        else {
            return;
        };
        match passage.spawn(run, (act, call), &self.state.workspace) {
            Ok(spawn) => {
                let expires = now + Duration::from_hours(24 * u64::from(limits::GRANT_DAYS + 1));
                self.leave_pending(act.call, Some(spawn.session.to_string()), None, expires, now);
                if let Some(record) = self.uncommitted.last_mut() {
                    record.baggage =
                        Some(Arc::new(Baggage { deed: Some(Deed::Spawn(Box::new(spawn))), ..Baggage::default() }));
                }
            }
            Err(reason) => self.close_call(act.call, Outcome::Error, reason, None, now),
        }
    }
}

fn todo_lines(items: &Value) -> String {
    let line = |item: &Value| {
        let field = |name: &str| item[name].as_str().unwrap_or_default().replace(char::is_control, " ");
        format!("[{}] {}", field("status"), field("text"))
    };
    items.as_array().into_iter().flatten().map(line).collect::<Vec<_>>().join("\n")
}
