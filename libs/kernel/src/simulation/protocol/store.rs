//! One session's rows, and what the store's statements do to them. Each method is one transaction, named as in
//! `libs/store/src/journal` and `migrations/0004_across_tenants.sql`.

use std::{collections::BTreeMap, time::Duration};

use remit_domain::{AccessEpoch, AuditEvent, Entry, Mail, Seq, Timestamp};

use crate::{Bookmark, Gate, JournalRow, Then, Turn, simulation::tenant::Tenant};

pub(super) const TERM: Duration = Duration::from_secs(3);

/// What can be switched off, to show that the checks would notice.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fence {
    LeaseEpoch,
    /// A lease that was given back keeps its epoch until the next claim.
    Held,
    Head,
    AccessEpoch,
    Inbox,
    /// A ticket's own, just before each send.
    StillValid,
}

pub(super) struct Lease {
    pub(super) worker: usize,
    pub(super) epoch: i64,
    pub(super) bookmark: Bookmark,
    pub(super) mail_seen: i64,
    /// As its holder counts.
    pub(super) until: Timestamp,
}

/// With its place in the inbox.
pub(super) type Letter = (i64, Mail);

pub(super) struct Store {
    pub(super) switched_off: Option<Fence>,
    pub(super) tenant: Tenant,
    pub(super) access_epoch: AccessEpoch,
    pub(super) worker: Option<usize>,
    pub(super) lease_epoch: i64,
    lease_until: Timestamp,
    pub(super) is_ready: bool,
    pub(super) wake_at: Option<Timestamp>,
    pub(super) inbox_head: i64,
    pub(super) inbox: BTreeMap<i64, Mail>,
    pub(super) entries: Vec<Entry>,
    pub(super) outbox: Vec<AuditEvent>,
}

impl Store {
    pub(super) fn new(tenant: Tenant, switched_off: Option<Fence>) -> Self {
        Self {
            switched_off,
            tenant,
            access_epoch: AccessEpoch(0),
            worker: None,
            lease_epoch: 0,
            lease_until: Timestamp::NEVER,
            is_ready: false,
            wake_at: None,
            inbox_head: 0,
            inbox: BTreeMap::new(),
            entries: Vec::new(),
            outbox: Vec::new(),
        }
    }

    pub(super) fn post(&mut self, mail: Mail) {
        self.inbox_head += 1;
        self.inbox.insert(self.inbox_head, mail);
        self.is_ready = self.worker.is_none();
    }

    pub(super) fn claim(&mut self, worker: usize, now: Timestamp) -> Option<Lease> {
        if !self.is_ready || self.worker.is_some() {
            return None;
        }
        self.lease_epoch += 1;
        (self.worker, self.lease_until, self.is_ready) = (Some(worker), now + TERM, false);
        let epoch = self.lease_epoch;
        Some(Lease { worker, epoch, bookmark: Bookmark::new(epoch), mail_seen: 0, until: now + TERM })
    }

    /// Whether there is mail; `None` if the lease is lost.
    pub(super) fn renew(&mut self, lease: &mut Lease, now: Timestamp) -> Option<bool> {
        if lease.epoch != self.lease_epoch {
            return None;
        }
        if self.worker.is_some() {
            (self.lease_until, lease.until) = (now + TERM, now + TERM);
        }
        Some(self.inbox_head > lease.mail_seen)
    }

    pub(super) fn expire_lease(&mut self, now: Timestamp) -> bool {
        let has_run_out = self.worker.is_some() && self.lease_until < now;
        if has_run_out {
            self.end_lease();
        }
        has_run_out
    }

    pub(super) fn hand_over(&mut self, lease: &Lease) {
        if lease.epoch == self.lease_epoch {
            self.end_lease();
        }
    }

    fn end_lease(&mut self) {
        (self.worker, self.lease_epoch, self.is_ready) = (None, self.lease_epoch + 1, true);
    }

    pub(super) fn wake_session(&mut self, now: Timestamp) -> bool {
        let is_due = self.wake_at.take_if(|at| *at <= now && self.worker.is_none()).is_some();
        self.is_ready |= is_due;
        is_due
    }

    pub(super) fn mail(&self, lease: &mut Lease) -> Vec<Letter> {
        let letters = self.inbox.range(lease.mail_seen + 1..).map(|(place, mail)| (*place, mail.clone())).collect();
        lease.mail_seen = self.inbox_head;
        letters
    }

    pub(super) fn rules(&self) -> Gate {
        let mut gate = self.tenant.gate();
        gate.epoch = self.access_epoch;
        gate
    }

    pub(super) fn row(&self) -> JournalRow {
        JournalRow { lease_epoch: self.lease_epoch, head: self.entries.len() as Seq, is_held: self.worker.is_some() }
    }

    /// The first condition of the commit's `WHERE` that does not hold.
    pub(super) fn fence_against(&self, lease: &Lease, turn: &Turn) -> Option<Fence> {
        let row = self.row();
        let conditions = [
            (Fence::LeaseEpoch, row.lease_epoch == lease.epoch),
            (Fence::Head, row.head == lease.bookmark.head),
            (Fence::Held, row.is_held),
            (Fence::AccessEpoch, turn.epoch().is_none_or(|epoch| epoch == self.access_epoch)),
            (Fence::Inbox, turn.epoch().is_none() || self.inbox_head == lease.mail_seen),
        ];
        conditions
            .into_iter()
            .find(|(fence, holds)| !holds && self.switched_off != Some(*fence))
            .map(|(fence, _)| fence)
    }

    /// `began` is the transaction's `now()`, which stands still while it waits for a lock.
    pub(super) fn append(&mut self, lease: &Lease, turn: &Turn, began: Timestamp) {
        self.entries.extend(turn.records().iter().map(|record| record.entry.clone()));
        self.outbox.extend(turn.records().iter().filter_map(|record| record.audit.clone()));
        self.wake_at = if let Some(Then::Wait(_, until)) = turn.then() { Some(*until) } else { None };
        if matches!(turn.then(), None | Some(Then::Work(_))) {
            self.lease_until = self.lease_until.max(began + TERM);
        } else {
            self.worker = None;
        }
        if lease.bookmark.has_read_mail(lease.mail_seen) {
            self.inbox.retain(|place, _| *place > lease.mail_seen);
        }
    }
}
