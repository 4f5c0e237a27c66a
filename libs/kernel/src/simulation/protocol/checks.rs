//! The invariants. They are judged by what is in the store and what was sent, never by what a worker believes.

use std::collections::{BTreeMap, BTreeSet};

use remit_domain::{CallId, Entry, Event, Mail, Outcome, Retry, RunId, Says, Seq, Text, Verdict};

use super::store::{Lease, Store};
use crate::{Act, Permit, Then, Turn};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Violation {
    GapOrFork,
    WroteWithoutLease,
    IntentUnderStaleEpoch,
    DecidedPastUnreadMail,
    ActedBeforeIntent,
    ActedWithoutLease,
    NeverToolRanTwice,
    MailNotTakenOnce,
    RecordNotThereOnce,
    RunDidNotEndOnce,
}

pub(super) type Checked<T = ()> = Result<T, Violation>;

fn ensure(holds: bool, otherwise: Violation) -> Checked {
    holds.then_some(()).ok_or(otherwise)
}

#[derive(Default)]
pub(super) struct Checks {
    pub(super) runs: Vec<RunId>,
    /// No two messages are alike.
    messages: Vec<Text>,
    /// For each place in the inbox, the lease that took that letter in.
    taken_under: BTreeMap<i64, i64>,
    /// For each entry, the lease that wrote it.
    written_under: BTreeMap<Seq, i64>,
    never_again: BTreeSet<CallId>,
}

impl Checks {
    pub(super) fn posted(&mut self, mail: &Mail) {
        if let Says::Input(input) | Says::Steer(input) = &mail.says {
            self.messages.push(input.text.clone());
        }
        self.runs.extend(matches!(mail.says, Says::Input(_)).then_some(mail.run));
    }

    /// The turn is about to take effect. Its journal has been given the letters at the places in `received`.
    pub(super) fn appending(&mut self, store: &Store, lease: &Lease, turn: &Turn, received: &[i64]) -> Checked {
        ensure(store.worker == Some(lease.worker), Violation::WroteWithoutLease)?;
        let entries = || turn.records().iter().map(|record| &record.entry);
        let follow_on = entries().zip(store.entries.len() as Seq + 1..).all(|(entry, seq)| entry.seq == seq);
        ensure(follow_on, Violation::GapOrFork)?;
        self.written_under.extend(entries().map(|entry| (entry.seq, lease.epoch)));

        for place in received {
            ensure(*self.taken_under.entry(*place).or_insert(lease.epoch) == lease.epoch, Violation::MailNotTakenOnce)?;
        }
        let intends = entries().any(is_intent);
        ensure(!intends || turn.epoch() == Some(store.access_epoch), Violation::IntentUnderStaleEpoch)?;
        // Mail that is posted to a held session wakes nobody else, so to leave it unread is to lose it.
        let leaves = matches!(turn.then(), Some(Then::Wait(..) | Then::Rest));
        ensure(!(intends || leaves) || self.has_taken_all_mail(store), Violation::DecidedPastUnreadMail)
    }

    /// A worker takes the turn to be durable.
    pub(super) fn believed(store: &Store, turn: &Turn) -> Checked {
        let is_stored = |entry: &Entry| store.entries.get(entry.seq as usize - 1) == Some(entry);
        ensure(turn.records().iter().all(|record| is_stored(&record.entry)), Violation::GapOrFork)
    }

    pub(super) fn sending(&mut self, store: &Store, lease: &Lease, permit: &Permit) -> Checked {
        let is_own = self.written_under.get(&permit.intent()) == Some(&lease.epoch);
        let intent =
            store.entries.get(permit.intent() as usize - 1).filter(|entry| is_own && entry.run == permit.run());
        match (permit.act(), intent.filter(|entry| is_intent(entry)).map(|entry| &entry.event)) {
            (Act::Model(_), Some(Event::ModelCall { .. })) | (Act::Hook(_), Some(Event::HookCall(_))) => {}
            (Act::Tool(act), Some(Event::ToolCall { call, .. })) => {
                ensure(act.retry != Retry::Never || self.never_again.insert(*call), Violation::NeverToolRanTwice)?;
            }
            _ => return Err(Violation::ActedBeforeIntent),
        }
        ensure(store.worker == Some(lease.worker) && store.lease_epoch == lease.epoch, Violation::ActedWithoutLease)
    }

    /// Nothing more will happen.
    pub(super) fn at_rest(&self, store: &Store) -> Checked {
        let once = |is_it: &dyn Fn(&Entry) -> bool| store.entries.iter().filter(|entry| is_it(entry)).count() == 1;
        let is_message = |entry: &Entry| matches!(entry.event, Event::Input { .. } | Event::Steer { .. });
        let said_once = self.messages.iter().all(|text| once(&|entry| is_message(entry) && entry.text() == Some(text)));
        ensure(said_once && store.inbox.is_empty() && self.has_taken_all_mail(store), Violation::MailNotTakenOnce)?;

        let recorded = store.outbox.iter().map(|record| (record.about.seq, record.about.run, record.time));
        let audited = audited(&store.entries).map(|entry| (Some(entry.seq), Some(entry.run), entry.at));
        ensure(recorded.eq(audited), Violation::RecordNotThereOnce)?;

        let ended = |run: &RunId| once(&|entry| entry.run == *run && matches!(entry.event, Event::RunEnded { .. }));
        ensure(self.runs.iter().all(ended), Violation::RunDidNotEndOnce)
    }

    fn has_taken_all_mail(&self, store: &Store) -> bool {
        self.taken_under.keys().copied().eq(1..=store.inbox_head)
    }
}

fn is_intent(entry: &Entry) -> bool {
    matches!(
        entry.event,
        Event::ModelCall { .. } | Event::HookCall(_) | Event::ToolCall { verdict: Verdict::Allow { .. }, .. }
    )
}

/// All but those that another record stands for: a decision, a call that did not run, and a draft's reply.
fn audited(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    let mut is_drafted = false;
    entries.iter().filter(move |entry| match entry.event {
        Event::Approval { .. } | Event::ToolResult { outcome: Outcome::NotRun, .. } => false,
        Event::ModelReply { .. } => !is_drafted,
        Event::ModelCall { .. } | Event::ModelDraft { .. } => {
            is_drafted = matches!(entry.event, Event::ModelDraft { .. });
            true
        }
        _ => true,
    })
}
