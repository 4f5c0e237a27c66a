//! The state that follows from a journal's entries, and from nothing else.

use std::collections::{BTreeMap, VecDeque};

use remit_domain::{
    Actor, Caller, Entry, Event, Failure, History, HookOutcome, HookPoint, Note, Outcome, Purpose, RunId, Seq, Session,
    Subject, Visit,
};
use serde::{Deserialize, Serialize};

use super::{Run, Unchecked, Workspace};
use crate::{context::Transcript, gate::Past};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(super) queue: VecDeque<Queued>,
    pub(crate) active: Option<Run>,
    pub(crate) transcript: Transcript,
    pub(super) history: History,
    pub(super) workspace: Workspace,
    /// How many have come with results.
    pub(super) files: usize,
    /// The messages and results that no model has been shown. They outlast their run, as the next one's model gets them.
    pub(super) unchecked: BTreeMap<Seq, Unchecked>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Queued {
    pub(super) actor: Actor,
    pub(super) input: Entry,
    steered_by: Vec<Actor>,
}

impl State {
    pub(crate) fn after(mut self, session: &Session, entries: &[Entry]) -> Self {
        for entry in entries {
            self.apply(entry);
            // A fork takes its parent's history, and neither its workspace nor the runs that were queued there.
            if session.ancestors.iter().any(|ancestor| ancestor.through == entry.seq) {
                self.queue.clear();
                self.workspace = Workspace::default();
            }
        }
        self
    }

    pub(super) fn past(&self) -> Past<'_> {
        Past { history: &self.history, transcript: &self.transcript, workspace: &self.workspace }
    }

    pub(super) fn apply(&mut self, entry: &Entry) {
        self.history.apply(entry);
        self.transcript.apply(entry);
        match &entry.event {
            Event::Input { actor, prompting, .. } => {
                let steered_by = prompting.iter().flat_map(|prompting| &prompting.steerers).copied().collect();
                self.queue.push_back(Queued { actor: *actor, input: entry.clone(), steered_by })
            }
            Event::Steer { actor } | Event::ToolResult { by: Some(actor), .. } => {
                self.unchecked.insert(entry.seq, Unchecked::new(HookPoint::Input, entry, None));
                self.workspace.attach(entry);
                self.steer(entry, *actor);
            }
            Event::ToolAnswer { by, .. } => {
                self.unchecked.insert(entry.seq, Unchecked::new(HookPoint::Input, entry, None));
                self.steer(entry, *by);
            }
            Event::RunStarted { agent_version, engine } => {
                if let Some(Queued { actor, input, steered_by }) = self.dequeue(entry.run) {
                    self.transcript.hear(&input, entry.seq);
                    self.workspace.attach(&input);
                    self.unchecked.insert(input.seq, Unchecked::new(HookPoint::Input, &input, None));
                    self.active = Some(Run::start(actor, steered_by, &input, entry.at, *agent_version, *engine));
                }
            }
            // A guest is given each result by itself, when the hooks have passed that.
            Event::ModelCall { purpose: Purpose::Guest, .. } => {}
            Event::Note(Note::Step) => {
                self.workspace.let_in(|input| input.run == entry.run);
                self.unchecked.retain(|_, one| one.entry.run != entry.run);
            }
            Event::ModelCall { .. } | Event::Note(Note::Call(Caller::Launch)) => {
                self.workspace.let_in(|input| entry.provenance.label.includes(&input.provenance.label));
                self.unchecked.retain(|_, one| !entry.provenance.label.includes(&one.entry.provenance.label))
            }
            Event::ToolResult { call, outcome, saves, .. } if *outcome != Outcome::NotRun => {
                let call = self.running(entry.run).and_then(|run| run.calls.get(call));
                let (request, intent) = (call.map(|call| call.request.clone()), call.and_then(|call| call.intent()));
                self.files += entry.files().len();
                if *saves {
                    self.workspace.save(entry, intent);
                }
                self.workspace.attach(entry);
                self.unchecked.insert(entry.seq, Unchecked::new(HookPoint::AfterTool, entry, request));
            }
            Event::Note(Note::Guidance) => {
                drop(self.unchecked.insert(entry.seq, Unchecked::new(HookPoint::Input, entry, None)))
            }
            Event::HookResult { visit, outcome, changed, .. } => self.take_check(entry, visit, *outcome, *changed),
            Event::RunEnded { .. } => {
                self.dequeue(entry.run);
                self.active.take_if(|run| run.id == entry.run);
                self.unchecked.values_mut().for_each(|one| one.checks.forget_failures());
            }
            _ => {}
        }
        if let Some(run) = self.active.as_mut().filter(|run| run.id == entry.run) {
            run.apply(entry);
        }
    }

    fn steer(&mut self, entry: &Entry, actor: Actor) {
        let active = self.active.iter_mut().map(|run| (run.id, run.actor, &mut run.steered_by));
        let queued = self.queue.iter_mut().map(|queued| (queued.input.run, queued.actor, &mut queued.steered_by));
        for (_, _, others) in active.chain(queued).filter(|(id, first, _)| *id == entry.run && *first != actor) {
            others.extend((!others.contains(&actor)).then_some(actor));
        }
    }

    /// No model ever sees a message that a hook has refused. If it was the run's own input, the run fails.
    fn take_check(&mut self, result: &Entry, visit: &Visit, outcome: HookOutcome, changed: bool) {
        let Subject::Entry(seq) = visit.subject else { return };
        let Some(subject) = self.unchecked.get_mut(&seq) else { return };
        subject.apply(result);
        if let Event::ToolAnswer { call, .. } = &subject.entry.event
            && (changed || outcome == HookOutcome::Deny)
            && let Some(call) = self.active.as_mut().and_then(|run| run.calls.get_mut(call))
        {
            call.reword_answer(
                result.text().filter(|_| outcome != HookOutcome::Deny).cloned().unwrap_or("decline".into()),
            );
        }
        if changed {
            self.transcript.reword(seq, &result.text().cloned().unwrap_or_default());
        }
        if outcome == HookOutcome::Deny {
            self.transcript
                .reword(seq, &"[This message was refused by the organization's checks, and is left out.]".into());
            self.workspace.detach(seq);
            let is_input = matches!(subject.entry.event, Event::Input { .. });
            if let Some(run) = self.active.as_mut().filter(|run| is_input && run.id == subject.entry.run) {
                run.fatal = subject
                    .checks
                    .of(&visit.hook, visit.version)
                    .map(|check| (Failure::Hook, check.refusal(&visit.hook).into()));
            }
            self.unchecked.remove(&seq);
        }
    }

    pub(super) fn running(&self, id: RunId) -> Option<&Run> {
        self.active.as_ref().filter(|run| run.id == id)
    }

    pub(super) fn queued(&self, id: RunId) -> Option<&Queued> {
        self.queue.iter().find(|queued| queued.input.run == id)
    }

    fn dequeue(&mut self, id: RunId) -> Option<Queued> {
        self.queue.remove(self.queue.iter().position(|queued| queued.input.run == id)?)
    }
}
