//! `plan`: write a plan, do its steps in order, plan again when one fails, then answer.
//!
//! Directions name a step by its number and never quote it. The plan is content, with a label; the model finds it in
//! its context, if the audience may still read it.

use remit_domain::{Effect, Entry, Event, ModelRequest, Note, Purpose, Seq, ToolUse, limits};
use serde::{Deserialize, Serialize};

use crate::{Engine, round::Round, steering::Steering};

const PLAN: &str = "Write a plan for the task above, as a numbered list with one step on each line. \
    Use as few steps as will do. Call no tool yet.";
const PLAN_AGAIN: &str = "That step failed. Write a new plan for what remains, as a numbered list with one step on \
    each line. Do not repeat what is done, or anything whose outcome is unknown. Call no tool yet.";
const ANSWER: &str = "The plan is done. Give your final answer to the task. Call no tool.";
const GIVE_UP: &str = "That step failed, and no plans are left. Give your final answer: say what was done and what \
    could not be. Call no tool.";
const FAILED: &str = "FAILED";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    phase: Phase,
    plans: u32,
    round: Round,
    steering: Steering,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
enum Phase {
    #[default]
    Planning,
    Doing {
        step: usize,
        of: usize,
        begun: bool,
    },
    Answering {
        gives_up: bool,
    },
    /// The host has sent the answer back. The plan has been carried out, and must not be again.
    Mending,
    Done(Seq),
}

impl Engine for Plan {
    fn apply(&mut self, entry: &Entry) {
        self.steering.apply(entry);
        self.follow(entry);
        if matches!((self.phase, &entry.event), (Phase::Done(_), Event::Note(Note::Reminder(it))) if it.reopens()) {
            self.phase = Phase::Mending;
        }
        // A message that comes in time is heard at the next step. One that comes after the answer is a new task.
        if matches!(self.phase, Phase::Done(_)) && self.steering.is_unheard() {
            (self.phase, self.plans) = (Phase::Planning, 0);
        }
    }

    fn propose(&self) -> Vec<Effect> {
        let ask = |purpose, direction, tools| vec![Effect::Model(ModelRequest { purpose, direction, tools })];
        match self.phase {
            Phase::Planning => {
                let direction = if self.plans == 0 { PLAN } else { PLAN_AGAIN };
                ask(Purpose::Plan, Some(direction.into()), ToolUse::Forbidden)
            }
            Phase::Doing { step, of, begun } => {
                let direction = (!begun).then(|| do_step(step, of));
                self.round.unfinished().unwrap_or_else(|| ask(Purpose::Step, direction, ToolUse::Allowed))
            }
            Phase::Answering { gives_up } => {
                ask(Purpose::Answer, Some(if gives_up { GIVE_UP } else { ANSWER }.into()), ToolUse::Forbidden)
            }
            Phase::Mending => self.round.unfinished().unwrap_or_else(|| ask(Purpose::Answer, None, ToolUse::Allowed)),
            Phase::Done(answer) => vec![Effect::Finish(answer)],
        }
    }
}

impl Plan {
    fn follow(&mut self, entry: &Entry) {
        if matches!(self.phase, Phase::Doing { .. } | Phase::Mending) {
            self.round.apply(entry);
        }
        let Event::ModelReply { calls, .. } = entry.event else { return };
        let text = entry.text().map_or("", |text| text);
        self.phase = match self.phase {
            Phase::Doing { step, of, .. } if calls > 0 => Phase::Doing { step, of, begun: true },
            Phase::Doing { step, of, .. } => self.after_step(step, of, text),
            // Unless it is mending, the model was told to call no tool. The kernel refuses the call; ask again.
            phase if calls > 0 => phase,
            Phase::Planning => {
                self.plans += 1;
                Phase::Doing { step: 1, of: count_steps(text), begun: false }
            }
            Phase::Answering { .. } | Phase::Mending | Phase::Done(_) => Phase::Done(entry.seq),
        };
    }

    /// A step has failed if the model says so, or if it ends on a tool call that did not succeed.
    fn after_step(&mut self, step: usize, of: usize, report: &str) -> Phase {
        let failed = std::mem::take(&mut self.round).failed() || undecorated(report).starts_with(FAILED);
        match failed {
            true if self.plans < limits::PLANS => Phase::Planning,
            true => Phase::Answering { gives_up: true },
            false if step < of => Phase::Doing { step: step + 1, of, begun: false },
            false => Phase::Answering { gives_up: false },
        }
    }
}

fn do_step(step: usize, of: usize) -> String {
    format!(
        "Do step {step} of {of} of your latest plan, and no other. Then say what came of it. \
         If it cannot be done, start your reply with {FAILED}."
    )
}

/// Counts the lines numbered 1, 2, 3 and so on, passing over nested lists. Any other plan is one step.
fn count_steps(plan: &str) -> usize {
    let numbers = plan.lines().filter(|line| !line.starts_with("  ") && !line.starts_with('\t')).filter_map(|line| {
        let line = undecorated(line);
        let (number, _) = line.strip_prefix("Step ").unwrap_or(line).split_once(['.', ')', ':'])?;
        number.parse::<usize>().ok()
    });
    numbers.fold(0, |count, number| if number == count + 1 { number } else { count }).max(1)
}

/// Without the Markdown that models put in front of a line.
fn undecorated(text: &str) -> &str {
    text.trim_start_matches(|letter: char| letter.is_whitespace() || matches!(letter, '*' | '#' | '_' | '-'))
}

#[cfg(test)]
mod tests {
    use super::count_steps;

    #[test]
    fn steps_are_counted_as_models_write_them() {
        assert_eq!(count_steps("Here is my plan:\r\n1. Look\r\n2) Pay\r\n\r\n3. Tell"), 3);
        assert_eq!(count_steps("**1. Look**\n   1. here\n   2. there\n   3. elsewhere\n### Step 2: Pay"), 2);
        assert_eq!(count_steps("I will look it up.\n2026. What a year"), 1);
    }
}
