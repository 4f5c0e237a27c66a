//! Whether someone, or the host, has said something to the run that the model has not been shown.

use remit_domain::{Entry, Event, Note};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Steering {
    unheard: bool,
}

impl Steering {
    pub(crate) fn apply(&mut self, entry: &Entry) {
        match entry.event {
            Event::Steer { .. } => self.unheard = true,
            Event::Note(Note::Reminder(reminder)) => self.unheard |= reminder.reopens(),
            Event::ModelCall { .. } => self.unheard = false,
            _ => {}
        }
    }

    pub(crate) fn is_unheard(&self) -> bool {
        self.unheard
    }
}
