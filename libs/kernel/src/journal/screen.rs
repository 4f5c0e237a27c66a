//! Takes messages, results and drafts past the hooks, and records what the hooks answer.

use std::sync::Arc;

use remit_domain::{
    CallRequest, Content, Event, Failure, HookOutcome, HookReport, Note, Provenance, Seq, Stop, Subject, Timestamp,
    Visit,
};

use super::{Flight, Journal, Unchecked, call::Stage};
use crate::{
    Permit,
    gate::{Halt, Passage, Screening},
};

pub(super) enum Screened {
    Passed,
    /// A hook is being asked; with its permit, if that has just begun.
    NotYet(Option<Permit>),
}

impl Journal {
    /// Whatever the next model call would be the first to see.
    pub(super) fn screen_context(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Screened, Halt> {
        let admitted = self.state.unchecked.values().filter(|one| passage.admits(&one.entry.provenance.label));
        let next = self.next_visit(passage, admitted)?;
        Ok(self.begin(next, now))
    }

    /// Whatever an engine is about to read itself. That is all of its run's, even what may no longer go to a hook.
    pub(super) fn screen_for_engine(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Screened, Halt> {
        let is_lost = |one: &&Unchecked| {
            self.state.running(one.entry.run).is_some() && !passage.admits(&one.entry.provenance.label)
        };
        if self.next_visit(passage, self.state.unchecked.values().filter(is_lost))?.is_some() {
            return Err(Halt(
                Failure::AccessLost,
                "Not everyone in the audience may read a result that the run depends on.".into(),
            ));
        }
        self.screen_context(passage, now)
    }

    /// An answer to a tool's question goes to that tool, and so cannot wait for the next model call.
    pub(super) fn screen_answers(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Screened, Halt> {
        let is_due = |one: &&Unchecked| {
            let Event::ToolAnswer { call, .. } = &one.entry.event else { return false };
            self.state
                .running(one.entry.run)
                .and_then(|run| run.calls.get(call))
                .is_some_and(|call| matches!(call.stage, Stage::Answered(_)))
        };
        match self.next_visit(passage, self.state.unchecked.values().filter(is_due))? {
            None => Ok(Screened::Passed),
            next => Ok(self.begin(next, now)),
        }
    }

    /// Once the hooks have passed a draft, it becomes the model's reply, the summary or the output.
    pub(super) fn screen_draft(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<Option<Permit>, Halt> {
        let Some((run, draft)) = self.state.active.as_ref().and_then(|run| Some((run, run.draft.as_ref()?))) else {
            return Ok(None);
        };
        let (entry, is_summary) = (draft.entry.clone(), run.attempts.summary.is_some());
        let next = match self.next_visit(passage, [draft]) {
            Err(_) if is_summary => {
                self.summarize(passage, None, now);
                return Ok(None);
            }
            next => next?,
        };
        match (self.begin(next, now), entry.event) {
            (Screened::NotYet(permit), _) => return Ok(permit),
            (Screened::Passed, Event::ModelDraft { stop, .. }) if is_summary => {
                self.summarize(
                    passage,
                    entry.content.as_ref().filter(|_| stop != Stop::Filtered).map(|it| &*it.text),
                    now,
                );
            }
            (Screened::Passed, Event::ModelDraft { calls, stop, usage }) => {
                self.append(entry.run, now, entry.provenance, Event::ModelReply { calls, stop, usage }, entry.content);
            }
            (Screened::Passed, _) => {
                self.append(entry.run, now, entry.provenance, Event::Note(Note::Output), entry.content)
            }
        }
        Ok(None)
    }

    fn next_visit<'a>(
        &self,
        passage: &Passage<'_>,
        subjects: impl IntoIterator<Item = &'a Unchecked>,
    ) -> Result<Option<Intended>, Halt> {
        for subject in subjects {
            match passage.screen_entry(subject) {
                Screening::Passed(_) => {}
                Screening::Refused(_, reason) => return Err(Halt(Failure::Hook, reason)),
                Screening::Next(hook) => {
                    let (permit, visit) = passage.visit_entry(hook, subject, self.head() + 1);
                    return Ok(Some((permit, visit, subject.entry.provenance.clone())));
                }
            }
        }
        Ok(None)
    }

    fn begin(&mut self, next: Option<Intended>, now: Timestamp) -> Screened {
        if self.state.active.as_ref().is_some_and(|run| !run.visits.is_empty()) {
            return Screened::NotYet(None);
        }
        next.map_or(Screened::Passed, |next| Screened::NotYet(Some(self.call_hook(next, now))))
    }

    pub(super) fn call_hook(&mut self, (permit, visit, provenance): Intended, now: Timestamp) -> Permit {
        self.append(permit.run(), now, provenance, Event::HookCall(visit), None);
        self.flights.insert(permit.intent(), Flight::Flying(None));
        permit
    }

    pub(super) fn close_visit(
        &mut self,
        intent: Seq,
        HookReport { outcome, reason, change, approvers }: HookReport,
        now: Timestamp,
    ) {
        let Some(run) = &self.state.active else { return };
        let Some((visit, provenance)) = run.visits.get(&intent).cloned() else { return };
        let changed = change.is_some();
        let content = match (visit.subject, change) {
            (Subject::Call(id), Some(arguments)) => {
                let changed = run.calls.get(&id).map(|call| CallRequest { arguments, ..call.request.clone() });
                Content::with_calls(reason, changed.into_iter().collect())
            }
            (_, text) => Content::text(text.unwrap_or(reason)),
        };
        self.append(run.id, now, provenance, Event::HookResult { visit, outcome, changed, approvers }, Some(content));
    }

    /// Closes the visits that no report will come for, or all of them.
    pub(super) fn interrupt_visits(&mut self, all: bool, cause: &str, now: Timestamp) {
        let open = self.state.active.iter().flat_map(|run| run.visits.keys().copied());
        for intent in open.filter(|intent| all || !self.is_flying(*intent)).collect::<Vec<_>>() {
            self.close_visit(intent, HookReport::plain(HookOutcome::Interrupted, cause), now);
        }
    }
}

type Intended = (Permit, Visit, Arc<Provenance>);
