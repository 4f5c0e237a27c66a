//! The decisions of the commit protocol that need no database. The store and its simulation both make them here.

use remit_domain::{RunId, RunStatus, Seq};

use crate::{Then, Turn};

/// What the holder of a lease knows to be stored.
#[derive(Debug)]
pub struct Bookmark {
    lease_epoch: i64,
    pub head: Seq,
    /// The mail up to here has left the inbox.
    mail_committed: i64,
    running: Option<RunId>,
}

/// A journal's row, as it is found after a refusal.
#[derive(Debug, Clone, Copy)]
pub struct JournalRow {
    pub lease_epoch: i64,
    pub head: Seq,
    pub is_held: bool,
}

/// Why the fences let nothing through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// An earlier attempt at the same turn took effect.
    AlreadyCommitted,
    /// The access epoch has moved, or there is new mail.
    Stale,
    LeaseLost,
}

impl Bookmark {
    pub fn new(lease_epoch: i64) -> Self {
        Self { lease_epoch, head: 0, mail_committed: 0, running: None }
    }

    /// The run that this lease has marked as running.
    pub fn running(&self) -> Option<RunId> {
        self.running
    }

    /// Whether some of the mail up to `mail_seen` is still in the inbox.
    pub fn has_read_mail(&self, mail_seen: i64) -> bool {
        mail_seen > self.mail_committed
    }

    pub fn has_nothing_to_write(&self, turn: &Turn, mail_seen: i64) -> bool {
        let same_status = turn.then().is_none_or(
            |then| matches!(then, Then::Work(at) if self.running == Some(at.run) && at.status == RunStatus::Running),
        );
        turn.records().is_empty() && !self.has_read_mail(mail_seen) && same_status
    }

    /// If a connection breaks during COMMIT, the turn may have committed all the same. Nobody else writes under this
    /// epoch, so a head that has moved, or a lease that was given back, says that it did.
    pub fn why_refused(&self, turn: &Turn, found: JournalRow) -> Refusal {
        let last = turn.records().last().map(|record| record.entry.seq);
        match () {
            () if found.lease_epoch != self.lease_epoch => Refusal::LeaseLost,
            () if last == Some(found.head) || !found.is_held => Refusal::AlreadyCommitted,
            // After a failover to a replica that was behind, the journal is shorter than this worker knows it.
            () if found.head != self.head => Refusal::LeaseLost,
            () => Refusal::Stale,
        }
    }

    /// The turn is durable.
    pub fn move_past(&mut self, turn: &Turn, mail_seen: i64) {
        self.head += turn.records().len() as Seq;
        self.mail_committed = mail_seen;
        if let Some(Then::Work(progress)) = turn.then() {
            self.running = Some(progress.run).filter(|_| progress.status == RunStatus::Running);
        }
    }
}
