//! One model reply and the tool calls that it asked for.

use std::collections::BTreeSet;

use remit_domain::{CallId, Effect, Entry, Event, Outcome};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Round {
    open: BTreeSet<CallId>,
    failed: bool,
}

impl Round {
    pub(crate) fn apply(&mut self, entry: &Entry) {
        match entry.event {
            Event::ModelReply { calls: calls @ 1.., .. } => {
                self.open = (0..calls).map(|index| CallId { asked_in: entry.seq, index }).collect();
                self.failed = false;
            }
            Event::ToolResult { call, outcome, .. } if self.open.remove(&call) => self.failed |= outcome != Outcome::Ok,
            _ => {}
        }
    }

    /// The calls that have no result yet, if there are any.
    pub(crate) fn unfinished(&self) -> Option<Vec<Effect>> {
        (!self.open.is_empty()).then(|| self.open.iter().copied().map(Effect::Tool).collect())
    }

    /// Whether any of the latest calls did not succeed.
    pub(crate) fn failed(&self) -> bool {
        self.failed
    }
}
