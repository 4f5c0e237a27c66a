//! `acp` and `command`: start an outside harness, run the calls that it makes, and answer with its last words.

use std::collections::BTreeSet;

use remit_domain::{CallId, Caller, Derived, Effect, Entry, Event, Failure, Note, Seq};
use serde::{Deserialize, Serialize};

use crate::{Engine, heard::Heard};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Guest {
    phase: Phase,
    /// Someone has said something since the guest started. It hears that when it starts again.
    is_steered: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
enum Phase {
    #[default]
    New,
    Running {
        launch: CallId,
        open: BTreeSet<CallId>,
    },
    Ended(Heard),
    Said(Seq),
}

impl Engine for Guest {
    fn apply(&mut self, entry: &Entry) {
        let own = CallId { asked_in: entry.seq, index: 0 };
        match (&entry.event, &mut self.phase) {
            (Event::Steer { .. }, _) => self.is_steered = true,
            (Event::Note(Note::Call(Caller::Launch)), _) => {
                *self = Self { phase: Phase::Running { launch: own, open: BTreeSet::from([own]) }, is_steered: false };
            }
            (Event::Note(Note::Call(_)), Phase::Running { open, .. }) => drop(open.insert(own)),
            (Event::ToolResult { call, .. }, Phase::Running { launch, .. }) if call == launch => {
                self.phase = Phase::Ended(Heard::of(entry));
            }
            (Event::ToolResult { call, .. }, Phase::Running { open, .. }) => drop(open.remove(call)),
            (Event::Note(Note::Output), _) => self.phase = Phase::Said(entry.seq),
            (_, Phase::Ended(words)) => words.apply(entry),
            _ => {}
        }
    }

    fn propose(&self) -> Vec<Effect> {
        vec![match &self.phase {
            Phase::Running { open, .. } => return open.iter().copied().map(Effect::Tool).collect(),
            Phase::Ended(words) if words.is_error => Effect::Fail(Failure::GuestFailed, words.text.clone()),
            Phase::Ended(words) => {
                Effect::Say(Derived { value: words.text.clone(), provenance: words.provenance.clone() })
            }
            Phase::Said(output) if !self.is_steered => Effect::Finish(*output),
            Phase::New | Phase::Said(_) => Effect::Launch,
        }]
    }
}
