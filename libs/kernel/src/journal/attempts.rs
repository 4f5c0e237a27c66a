//! How a run's model calls have fared since the last reply, and what follows from that for the next one.

use std::sync::Arc;

use remit_domain::{Entry, Event, ModelFault, ModelName, Note, Provenance, Stretch, Text, limits};
use serde::{Deserialize, Serialize};

use super::run::ModelCall;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Attempts {
    /// Of the present model.
    pub(crate) failures: u32,
    /// With why. The run does not go back to them.
    pub(crate) given_up: Vec<(ModelName, Text)>,
    /// The size of the last prompt that was too large, and what the provider said.
    pub(crate) refused: Option<(usize, Text)>,
    pub(crate) overflows: u32,
    /// The most bytes in a prompt from here on, as the provider has refused one with more.
    pub(crate) ceiling: Option<usize>,
    pub(crate) summaries: u32,
    pub(crate) summary: Option<Summarizing>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Summarizing {
    pub(super) stretch: Stretch,
    pub(super) provenance: Arc<Provenance>,
    /// A model that fails at a summary may still answer.
    given_up_before: usize,
}

impl Attempts {
    /// `call` is the one that was open before the entry.
    pub(super) fn apply(&mut self, entry: &Entry, call: Option<&ModelCall>) {
        match (&entry.event, call) {
            (Event::ModelCall { framing, .. }, _) => {
                let given_up_before = self.summary.as_ref().map_or(self.given_up.len(), |it| it.given_up_before);
                self.summary = framing.summarizes.map(|stretch| Summarizing {
                    stretch,
                    provenance: entry.provenance.clone(),
                    given_up_before,
                });
            }
            (Event::ModelReply { .. }, _) => {
                (self.failures, self.refused, self.overflows, self.summaries) = (0, None, 0, 0)
            }
            (Event::Note(Note::Summary { .. }), _) => {
                self.given_up.truncate(self.summary.take().map_or(usize::MAX, |it| it.given_up_before));
                (self.failures, self.summaries) = (0, self.summaries + 1);
            }
            (Event::ModelFailure { fault, .. }, Some(call)) => {
                self.take_failure(*fault, entry.text().cloned().unwrap_or_default(), call)
            }
            _ => {}
        }
    }

    fn take_failure(&mut self, fault: ModelFault, cause: Text, call: &ModelCall) {
        if fault == ModelFault::Overflow && self.summary.is_none() {
            let bytes = call.bytes as usize;
            (self.refused, self.overflows, self.ceiling) =
                (Some((bytes, cause)), self.overflows + 1, Some(bytes * 7 / 10));
            return;
        }
        if let Some(summary) =
            self.summary.as_ref().filter(|_| fault == ModelFault::Overflow && self.overflows < limits::OVERFLOWS)
        {
            (self.overflows, self.ceiling) =
                (self.overflows + 1, Some(self.ceiling.unwrap_or(summary.stretch.room as usize) / 2));
            return;
        }
        self.failures += 1;
        if matches!(fault, ModelFault::Permanent | ModelFault::Overflow) || self.failures >= limits::MODEL_ATTEMPTS {
            self.given_up.push((call.model.clone(), cause));
            self.failures = 0;
        }
    }
}
