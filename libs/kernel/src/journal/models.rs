//! Takes a model call through the gate, with whatever must come first: hooks, reminders and compaction.

use std::sync::Arc;

use remit_domain::{Content, ModelRequest, Note, Provenance, Purpose, Timestamp};

use super::{Flight, Journal, screen::Screened};
use crate::{
    Permit,
    gate::{Halt, ModelVerdict, Passage},
};

impl Journal {
    pub(super) fn call_model(
        &mut self,
        passage: &Passage<'_>,
        request: &ModelRequest,
        now: Timestamp,
    ) -> Result<Option<Permit>, Halt> {
        if self.settled_run().is_none() {
            return Ok(None);
        }
        if let Screened::NotYet(permit) = self.screen_context(passage, now)? {
            return Ok(permit);
        }
        if request.purpose != Purpose::Repair {
            self.remind(passage, now)?;
        }
        let Some(run) = &self.state.active else { return Ok(None) };
        match passage.judge_model(run, &self.state.past(), request, self.head() + 1)? {
            ModelVerdict::Call(permit, read, event, content) => {
                self.append(run.id, now, Arc::new(read), event, content);
                self.flights.insert(permit.intent(), Flight::Flying(None));
                return Ok(Some(permit));
            }
            ModelVerdict::Shorten(read, note) => {
                self.note(Arc::new(read), note, Content::text("Earlier results are shortened, to make room."), now)
            }
            ModelVerdict::GiveUpSummary => self.summarize(passage, None, now),
            ModelVerdict::NeedOriginals => self.needs_originals = true,
            ModelVerdict::Wait => {}
        }
        Ok(None)
    }

    /// With no summary, the stretch is left out all the same, so that the session stays usable.
    pub(super) fn summarize(&mut self, passage: &Passage<'_>, summary: Option<&str>, now: Timestamp) {
        let Some(asked) = self.state.active.as_ref().and_then(|run| run.attempts.summary.as_ref()) else { return };
        let (mut read, summary) =
            (Provenance::clone(&asked.provenance), summary.filter(|text| !text.trim().is_empty()));
        let text = passage.stand_in(&self.state.transcript, summary, asked.stretch, &mut read);
        self.note(Arc::new(read), Note::Summary { through: asked.stretch.through }, Content::text(text), now);
    }
}
