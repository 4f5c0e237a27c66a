//! Records what an engine has made itself: a graph's steps and calls, and an answer that is no model's reply.

use remit_domain::{CallRequest, Caller, Content, Derived, Failure, Note, Provenance, Text, Timestamp};

use super::{Journal, screen::Screened};
use crate::{
    Gate, Permit,
    gate::{Halt, Passage},
};

impl Journal {
    pub(super) fn equip(&mut self, gate: &Gate) -> Result<(), Halt> {
        let Some(run) = self.state.active.as_mut().filter(|run| run.engine.needs_graph()) else { return Ok(()) };
        let agent = &self.session.agent;
        let graph = gate.catalog.graph(agent, run.agent_version);
        let graph =
            graph.ok_or_else(|| Halt(Failure::Undefined, format!("The agent `{agent}` has no graph that can run.")))?;
        run.engine.equip(graph, Provenance::said_in(self.session.id, run.actor.principal));
        Ok(())
    }

    pub(super) fn note_call(&mut self, caller: Caller, call: Derived<CallRequest>, now: Timestamp) {
        self.note(call.provenance, Note::Call(caller), Content::with_calls("", vec![call.value]), now);
    }

    pub(super) fn note_step(
        &mut self,
        passage: &Passage<'_>,
        step: Derived<Text>,
        now: Timestamp,
    ) -> Result<Option<Permit>, Halt> {
        self.once_screened(passage, now, |journal| {
            journal.note(step.provenance, Note::Step, Content::text(step.value), now)
        })
    }

    pub(super) fn say(
        &mut self,
        passage: &Passage<'_>,
        answer: Derived<Text>,
        now: Timestamp,
    ) -> Result<Option<Permit>, Halt> {
        if self.settled_run().is_none() {
            return Ok(None);
        }
        let note = if passage.screens_output() { Note::Draft } else { Note::Output };
        self.once_screened(passage, now, |journal| {
            journal.note(answer.provenance, note, Content::text(answer.value), now)
        })
    }

    /// What is under way is heard out first. The message may quote a result, which a hook may yet change.
    pub(super) fn fail(&mut self, passage: &Passage<'_>, halt: Halt, now: Timestamp) -> Result<Option<Permit>, Halt> {
        if self.settled_run().is_none() {
            return Ok(None);
        }
        match self.screen_for_engine(passage, now)? {
            Screened::NotYet(permit) => Ok(permit),
            Screened::Passed => Err(halt),
        }
    }

    pub(super) fn once_screened(
        &mut self,
        passage: &Passage<'_>,
        now: Timestamp,
        then: impl FnOnce(&mut Self),
    ) -> Result<Option<Permit>, Halt> {
        match self.screen_for_engine(passage, now)? {
            Screened::NotYet(permit) => return Ok(permit),
            Screened::Passed => then(self),
        }
        Ok(None)
    }
}
