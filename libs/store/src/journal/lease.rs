//! Leases: one writer for each journal.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use remit_domain::{Seq, SessionId, TenantId, WorkerId};
use remit_kernel::Bookmark;
use tokio::sync::watch;
use uuid::Uuid;

use crate::{Result, Store};

/// The right to append to one journal.
#[derive(Debug)]
pub struct Lease {
    pub(super) hold: Arc<Hold>,
    pub(super) bookmark: Bookmark,
}

/// The part of a lease that its renewer and its tickets share.
#[derive(Debug)]
pub struct Hold {
    pub tenant: TenantId,
    pub session: SessionId,
    pub(super) epoch: i64,
    pub(super) term: Duration,
    /// Counted from before each request was sent, so it runs out no later than the lease does in Postgres.
    until: watch::Sender<Instant>,
    mail_seen: AtomicI64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Renewal {
    Held,
    HeldWithMail,
    Lost,
}

impl Lease {
    pub fn hold(&self) -> &Arc<Hold> {
        &self.hold
    }

    pub fn head(&self) -> Seq {
        self.bookmark.head
    }

    pub(super) fn has_read_mail(&self) -> bool {
        self.bookmark.has_read_mail(self.hold.mail_seen())
    }
}

impl Hold {
    pub(super) fn extend_from(&self, asked_at: Instant) {
        self.until.send_modify(|until| *until = (*until).max(asked_at + self.term));
    }

    /// Returns at once unless the lease may have run out. Then it waits for a renewal, which never comes if the lease
    /// is lost.
    pub(super) async fn assured(&self) {
        drop(self.until.subscribe().wait_for(|until| Instant::now() < *until).await);
    }

    pub(super) fn mail_seen(&self) -> i64 {
        self.mail_seen.load(Ordering::Relaxed)
    }

    pub(super) fn see_mail(&self, through: i64) {
        self.mail_seen.store(through, Ordering::Relaxed);
    }
}

impl Store {
    /// Leases up to `most` sessions that have work, and no more than `tenant_cap` of one tenant across all workers.
    pub async fn claim(
        &self,
        worker: WorkerId,
        most: u32,
        tenant_cap: u32,
        term: Duration,
        has_sandbox: bool,
    ) -> Result<Vec<Lease>> {
        let asked_at = Instant::now();
        let rows: Vec<(Uuid, Uuid, i64)> = sqlx::query_as("SELECT * FROM claim_work($1, $2, $3, $4, $5)")
            .bind(worker.uuid())
            .bind(i32::try_from(most).unwrap_or(i32::MAX))
            .bind(i32::try_from(tenant_cap).unwrap_or(i32::MAX))
            .bind(term)
            .bind(has_sandbox)
            .fetch_all(&mut *self.0.for_leases.without_tenant().await?)
            .await?;
        let lease = |(tenant, session, epoch): (Uuid, Uuid, i64)| {
            let (until, mail_seen) = (watch::Sender::new(asked_at + term), AtomicI64::new(0));
            let hold = Hold { tenant: tenant.into(), session: session.into(), epoch, term, until, mail_seen };
            Lease { hold: Arc::new(hold), bookmark: Bookmark::new(epoch) }
        };
        Ok(rows.into_iter().map(lease).collect())
    }

    /// Renews all of a worker's leases in one statement. The answers are in the order of `holds`.
    pub async fn renew(&self, holds: &[Arc<Hold>]) -> Result<Vec<Renewal>> {
        let Some(first) = holds.first() else { return Ok(Vec::new()) };
        let asked_at = Instant::now();
        let rows: Vec<(Uuid, bool, i64)> = sqlx::query_as("SELECT * FROM renew_leases($1, $2, $3, $4)")
            .bind(holds.iter().map(|hold| hold.tenant.uuid()).collect::<Vec<_>>())
            .bind(holds.iter().map(|hold| hold.session.uuid()).collect::<Vec<_>>())
            .bind(holds.iter().map(|hold| hold.epoch).collect::<Vec<_>>())
            .bind(first.term)
            .fetch_all(&mut *self.0.for_leases.without_tenant().await?)
            .await?;
        let held: HashMap<Uuid, (bool, i64)> =
            rows.into_iter().map(|(session, renewed, inbox)| (session, (renewed, inbox))).collect();
        let answer = |hold: &Arc<Hold>| {
            let Some(&(renewed, inbox_head)) = held.get(&hold.session.uuid()) else { return Renewal::Lost };
            if renewed {
                hold.extend_from(asked_at);
            }
            if inbox_head > hold.mail_seen() { Renewal::HeldWithMail } else { Renewal::Held }
        };
        Ok(holds.iter().map(answer).collect())
    }

    /// Gives back a lease whose work is unfinished, and puts the session at the front of its tenant's queue. It is
    /// kept for a worker with a sandbox only if no mail has come meanwhile, as that may be a cancel.
    pub async fn hand_over(&self, lease: Lease, needs_sandbox: bool) -> Result<()> {
        let mut tx = self.begin(lease.hold.tenant).await?;
        sqlx::query(
            "UPDATE journals SET worker = NULL, lease_until = NULL, lease_epoch = lease_epoch + 1, ready_at = 'epoch',
                needs_sandbox = $3 AND inbox_head = $4
             WHERE session_id = $1 AND lease_epoch = $2",
        )
        .bind(lease.hold.session.uuid())
        .bind(lease.hold.epoch)
        .bind(needs_sandbox)
        .bind(lease.hold.mail_seen())
        .execute(tx.connection())
        .await?;
        tx.commit().await
    }

    /// Queues the sessions that wait for something that has expired.
    pub async fn wake_sessions(&self) -> Result<()> {
        sqlx::query("SELECT wake_sessions()").execute(&mut *self.0.for_leases.without_tenant().await?).await?;
        Ok(())
    }

    /// Ends the leases that have run out, and all those of a worker that is `leaving`.
    pub async fn expire_leases(&self, leaving: Option<WorkerId>) -> Result<()> {
        sqlx::query("SELECT expire_leases($1)")
            .bind(leaving.map(WorkerId::uuid))
            .execute(&mut *self.0.for_leases.without_tenant().await?)
            .await?;
        Ok(())
    }
}
