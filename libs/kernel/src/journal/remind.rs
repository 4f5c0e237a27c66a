//! Reminders, and the stop for a loop. Each follows from the journal by a fixed rule.

use std::sync::Arc;

use remit_domain::{BuiltIn, Content, Failure, Note, Part, Provenance, Reminder, Timestamp, limits};

use super::Journal;
use crate::{
    context::PinKind,
    gate::{Halt, Passage},
};

impl Journal {
    /// Before a model call.
    pub(super) fn remind(&mut self, passage: &Passage<'_>, now: Timestamp) -> Result<(), Halt> {
        let Some(run) = &self.state.active else { return Ok(()) };
        let looping = match () {
            () if run.watch.repeats >= limits::REPEATS => {
                Some(format!("repeated its calls {} times, with the same results", limits::REPEATS))
            }
            () if run.watch.failures >= limits::FAILED_ROUNDS => {
                Some(format!("had {} replies in a row whose calls all failed", limits::FAILED_ROUNDS))
            }
            () => None,
        };
        if let Some(how) = looping.filter(|_| passage.agent.has(Part::LoopStop)) {
            return Err(Halt(Failure::Loop, format!("The run was stopped: the model {how}.")));
        }
        let own = || Arc::new(Provenance::said_in(self.session.id, run.actor.principal));
        let once = |reminder, is_due: bool| (is_due && !run.reminded.contains(&reminder)).then(|| (reminder, own()));
        let clock = once(Reminder::Clock, passage.has(BuiltIn::Schedule));
        let due = [clock, run.watch.due.clone(), once(Reminder::NearLimit, passage.is_near_a_limit(run))];
        for (reminder, provenance) in due.into_iter().flatten().filter(|_| passage.agent.has(Part::Reminders)) {
            self.add_reminder(reminder, provenance, "", now);
        }
        Ok(())
    }

    /// After an answer; once in a run, and only of a list that it has set. Returns whether it did.
    pub(super) fn remind_of_todos(&mut self, passage: &Passage<'_>, now: Timestamp) -> bool {
        let Some(run) = self.state.active.as_ref().filter(|run| !run.reminded.contains(&Reminder::OpenTodos)) else {
            return false;
        };
        let is_on = passage.agent.has(Part::Reminders)
            && run.steps + 2 <= passage.agent.max_steps
            && run.engine_kind.converses();
        let list = self.state.transcript.pins.of(PinKind::Todos, |label| passage.admits(label)).next();
        let is_open = |line: &str| line.starts_with("[pending]") || line.starts_with("[in_progress]");
        let open = list
            .filter(|list| is_on && list.run == run.id && list.text.lines().any(is_open))
            .map(|list| list.provenance.clone());
        open.map(|provenance| self.add_reminder(Reminder::OpenTodos, provenance, "", now)).is_some()
    }

    pub(super) fn add_reminder(
        &mut self,
        reminder: Reminder,
        provenance: Arc<Provenance>,
        detail: &str,
        now: Timestamp,
    ) {
        let text = match reminder {
            Reminder::Clock => &format!("It is now {:.16} UTC.", now.to_string()),
            Reminder::Repeating => {
                "You are repeating calls, and getting the same results. Try another way, or answer with what you have. If you go on, the run is stopped."
            }
            Reminder::Failing => {
                "Your calls keep failing. Read the errors, and change your approach; or say what stands in the way."
            }
            Reminder::NearLimit => {
                "The run is near its limit of steps, time or budget. Finish now, and say what is left undone."
            }
            Reminder::OpenTodos => {
                "Your todo list has open items. Do them, or mark them as done or dropped. Then give your whole answer again."
            }
            Reminder::FailedChecks => {
                "Your answer has not passed its checks. Mend what they found, and then give your whole answer again."
            }
        };
        self.note(provenance, Note::Reminder(reminder), Content::text(format!("{text} {detail}").trim_end()), now);
    }
}
