//! Propose and gate: decides everything that can be decided without waiting.

use remit_domain::{CallId, Caller, Content, Effect, Ending, Event, Failure, Seq, Subject, Timestamp};
use remit_engines::Engine;

use super::{Call, Journal, Maker, Run, demand::Fit, screen::Screened};
use crate::{
    Act, Gate, Permit, Then, Turn,
    catalog::Tool,
    gate::{Halt, Passage},
};

impl Journal {
    /// Until the turn is [`committed`](Self::committed), any other call takes its decisions back.
    pub fn advance(&mut self, gate: &mut Gate, now: Timestamp) -> Turn {
        self.retract();
        self.session = gate.session.clone();
        let mut permits = Vec::new();
        loop {
            let before = self.head();
            let Some(run) =
                self.state.active.as_ref().map(|run| run.id).or(self.state.queue.front().map(|next| next.input.run))
            else {
                break;
            };
            let stepped =
                if self.state.active.is_some() { self.step(gate, now, &mut permits) } else { self.start(gate, now) };
            if let Err(Halt(failure, message)) = stepped {
                self.end(run, Ending::Failed(failure), Some(message), now);
            }
            if self.head() == before {
                break;
            }
        }
        let is_active = |permit: &Permit| self.state.running(permit.run()).is_some();
        permits.retain(|permit| {
            self.awaits(permit.intent()) || (matches!(permit.act(), Act::Connect(_)) && is_active(permit))
        });
        let then = match &self.state.active {
            Some(run) if run.is_waiting(&self.in_line) && !run.calls.values().any(Call::is_held_open) => {
                Then::Wait(run.progress(&self.in_line), run.next_expiry())
            }
            Some(run) => Then::Work(run.progress(&self.in_line)),
            None => Then::Rest,
        };
        self.next_base = self.take_snapshot();
        Turn {
            records: self.uncommitted.clone(),
            permits,
            gated: Some((gate.epoch, then)),
            snapshot: self.next_base.clone(),
        }
    }

    /// Starts the next run in the queue, pinned to the agent as it is now.
    fn start(&mut self, gate: &Gate, now: Timestamp) -> Result<(), Halt> {
        let Some(next) = self.state.queue.front() else { return Ok(()) };
        let Some((agent_version, agent)) = gate.catalog.current_agent(&self.session.agent) else {
            return Err(Halt(Failure::Undefined, format!("The agent `{}` has been removed.", self.session.agent)));
        };
        gate.may_start(&agent.scope, now)?;
        let event = Event::RunStarted { agent_version, engine: gate.engine_of(agent) };
        self.append(next.input.run, now, next.input.provenance.clone(), event, None);
        Ok(())
    }

    fn step(&mut self, gate: &mut Gate, now: Timestamp, permits: &mut Vec<Permit>) -> Result<(), Halt> {
        self.in_line.clear();
        self.expire_calls(now);
        self.interrupt_visits(false, "The worker stopped before the hook's answer was saved.", now);
        self.equip(gate)?;
        let Some(run) = &self.state.active else { return Ok(()) };
        if self.time_left(gate, now).is_some_and(|left| left.is_zero()) {
            return Err(Halt(Failure::Timeout, "The run took too long. Raise the agent's `timeout_seconds`.".into()));
        }
        let passage = match gate.passage(run, now) {
            Ok(passage) => passage,
            // What is already under way is heard out, so that its result is recorded. A guest would never be done.
            Err(_)
                if self.flying(run)
                    > run.calls.values().filter_map(Call::guest).filter(|guest| self.is_flying(*guest)).count() =>
            {
                self.answer_knocks(None, now, permits);
                return Ok(());
            }
            // A short stop should not cost people the decisions that they have yet to make.
            Err(Halt(Failure::Stopped, _)) if run.waits_only_for_people() => {
                self.in_line = run.calls.keys().copied().collect();
                return Ok(());
            }
            Err(halt) => return Err(halt),
        };
        if let Some(halt) = run.halt() {
            return Err(halt);
        }
        self.answer_knocks(Some(&passage), now, permits);
        if self.close_unawaited(now) {
            return Ok(());
        }
        let Some(run) = &self.state.active else { return Ok(()) };
        let stopped = |(id, call): (&CallId, &Call)| Some((*id, passage.stopped(&passage.tool_of(call)?.spec)?));
        if let Some((id, reason)) = run.calls.iter().filter(|(_, call)| call.is_pending()).find_map(stopped) {
            self.close_as_unknown(id, &reason, None, now);
            return Ok(());
        }
        if let Some(call) = &run.model_call {
            if !self.is_flying(call.intent) {
                self.interrupt_model_call("The worker stopped during the model call.", now);
            }
            return Ok(());
        }
        if run.draft.is_some() {
            permits.extend(self.screen_draft(&passage, now)?);
            return Ok(());
        }
        if let Screened::NotYet(permit) = self.screen_answers(&passage, now)? {
            permits.extend(permit);
            return Ok(());
        }
        let Some(run) = &self.state.active else { return Ok(()) };
        let checks = run.calls.iter().filter(|(_, call)| call.maker == Maker::Check).map(|(id, _)| Effect::Tool(*id));
        let effects = Vec::from_iter(checks.chain(run.engine.propose()));
        if effects.is_empty() && run.calls.is_empty() {
            return Err(Halt(Failure::EngineStuck, "The engine proposed nothing, and has nothing to wait for.".into()));
        }
        // Only after its step does a graph know whether it wants a reply's calls.
        let is_undecided = effects.iter().any(|effect| matches!(effect, Effect::Step(_)));
        let unwanted = run
            .calls
            .iter()
            .filter(|(id, call)| !is_undecided && !effects.contains(&Effect::Tool(**id)) && !self.is_away(**id, call));
        for (id, tool) in
            unwanted.map(|(id, call)| (*id, passage.tool_of(call).map(Tool::reference))).collect::<Vec<_>>()
        {
            self.abandon_call(id, tool, "No tool may be called at this point.", now);
        }
        let mut is_stale = false;
        for effect in effects {
            match effect {
                Effect::Tool(call) => {
                    let before = self.head();
                    permits.extend(self.call_tool(&passage, call, now));
                    is_stale |= self.head() > before;
                }
                // They were made without the entries that have just been added.
                Effect::Call(_) | Effect::Step(_) if is_stale => {}
                Effect::Model(request) => permits.extend(self.call_model(&passage, &request, now)?),
                Effect::Call(call) => self.note_call(Caller::Node, call, now),
                Effect::Step(step) => permits.extend(self.note_step(&passage, step, now)?),
                Effect::Launch => permits.extend(self.launch(&passage, now)?),
                Effect::Say(answer) => permits.extend(self.say(&passage, answer, now)?),
                Effect::Finish(answer) => permits.extend(self.finish(&passage, answer, now)?),
                Effect::Fail(failure, message) => {
                    permits.extend(self.fail(&passage, Halt(failure, message.to_string()), now)?)
                }
            }
        }
        permits.extend(self.serve_guest(&passage, now)?);
        Ok(())
    }

    /// The active run, if it has no open intent or call: only then is its history whole.
    pub(super) fn settled_run(&self) -> Option<&Run> {
        self.state.active.as_ref().filter(|run| run.intents().next().is_none() && run.calls.is_empty())
    }

    /// The output is a copy of the reply, under the reply's own label.
    fn finish(&mut self, passage: &Passage<'_>, answer: Seq, now: Timestamp) -> Result<Option<Permit>, Halt> {
        let Some(run) = self.settled_run() else { return Ok(None) };
        let answer = run.demand.as_ref().and_then(|demand| demand.repaired).unwrap_or(answer);
        let Some(reply) = self.entry(answer).filter(|entry| entry.run == run.id).cloned() else {
            return Err(Halt(Failure::EngineStuck, "The engine finished with an entry that is not the run's.".into()));
        };
        let mut output = reply.text().cloned();
        if let Some(demand) = &run.demand {
            match demand.fit(
                &output.unwrap_or_default(),
                passage.admits(&reply.provenance.label),
                run.engine_kind.converses(),
            )? {
                Fit::Fits(json) => output = Some(json),
                Fit::AskAgain(request) => return self.call_model(passage, &request, now),
            }
        }
        if self.remind_of_todos(passage, now) || !self.verify(passage, &reply, now)? {
            return Ok(None);
        }
        let Some(run) = &self.state.active else { return Ok(None) };
        let outlay = self.session.brief.as_ref().map(|_| run.outlay(now));
        let event =
            Event::RunEnded { ending: Ending::Completed, usage: run.usage, read: run.read.label.clone(), outlay };
        let shared = run.artifacts.iter().filter(|(from, _)| reply.provenance.label.includes(&from.label));
        let files = shared.map(|(_, file)| file.clone()).collect();
        self.append(
            run.id,
            now,
            reply.provenance.clone(),
            event,
            output.map(|text| Content { files, ..Content::text(text) }),
        );
        Ok(None)
    }

    pub(super) fn flying(&self, run: &Run) -> usize {
        run.intents().filter(|intent| self.is_flying(*intent)).count()
    }

    /// It is with its tool, or with a hook.
    pub(super) fn is_away(&self, id: CallId, call: &Call) -> bool {
        let mut visits = self.state.active.iter().flat_map(|run| run.visits.values());
        call.intent().is_some_and(|intent| self.is_flying(intent))
            || visits.any(|(visit, _)| visit.subject == Subject::Call(id))
    }
}
