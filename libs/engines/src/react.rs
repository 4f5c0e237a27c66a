//! `react`: ask the model, run the tools that it asks for, and stop when it asks for none.

use remit_domain::{Effect, Entry, Event, ModelRequest, Purpose, Seq, ToolUse};
use serde::{Deserialize, Serialize};

use crate::{Engine, round::Round, steering::Steering};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct React {
    round: Round,
    answer: Option<Seq>,
    steering: Steering,
}

impl Engine for React {
    fn apply(&mut self, entry: &Entry) {
        self.round.apply(entry);
        self.steering.apply(entry);
        match entry.event {
            Event::ModelCall { .. } => self.answer = None,
            Event::ModelReply { calls: 0, .. } => self.answer = Some(entry.seq),
            _ => {}
        }
    }

    fn propose(&self) -> Vec<Effect> {
        let ask = || Effect::Model(ModelRequest { purpose: Purpose::Answer, direction: None, tools: ToolUse::Allowed });
        self.round.unfinished().unwrap_or_else(|| {
            vec![self.answer.filter(|_| !self.steering.is_unheard()).map_or_else(ask, Effect::Finish)]
        })
    }
}
