//! A command in the sandbox asks for a connection. That is an effect like any other: gated, and committed before it is made.

use remit_domain::{Address, Content, Event, Seq, Timestamp};

use super::Journal;
use crate::{Permit, gate::Passage};

pub(super) struct Knock {
    number: u64,
    /// Of the command.
    intent: Seq,
    address: Address,
    /// In a turn that is not committed yet.
    pub(super) is_decided: bool,
}

impl Journal {
    pub fn knock(&mut self, number: u64, intent: Seq, address: Address) {
        self.knocks.push(Knock { number, intent, address, is_decided: false });
    }

    /// Once it is not, it has had its permit, or never will.
    pub fn is_undecided(&self, knock: u64) -> bool {
        self.knocks.iter().any(|one| one.number == knock)
    }

    /// With no passage, the run may do nothing more.
    pub(super) fn answer_knocks(&mut self, passage: Option<&Passage<'_>>, now: Timestamp, permits: &mut Vec<Permit>) {
        let mut knocks = std::mem::take(&mut self.knocks);
        for knock in knocks.iter_mut().filter(|knock| !knock.is_decided) {
            knock.is_decided = true;
            let Some(run) = &self.state.active else { continue };
            let Some((&id, call)) = run.calls.iter().find(|(_, call)| call.intent() == Some(knock.intent)) else {
                continue;
            };
            let judge = |passage: &Passage<'_>| {
                passage.judge_connection(
                    (id, call),
                    &self.state.past(),
                    (knock.number, &knock.address),
                    self.head() + 1,
                )
            };
            let (allowed_by, permit) = passage.and_then(judge).unzip();
            let event = Event::Connection { call: id, tool: call.tool.clone(), allowed_by };
            self.append(run.id, now, call.provenance.clone(), event, Some(Content::text(knock.address.to_string())));
            permits.extend(permit);
        }
        self.knocks = knocks;
    }
}
