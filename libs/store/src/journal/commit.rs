//! Commits a turn: its entries, their audit records and their projections, behind the fences.

use std::{sync::Arc, time::Instant};

use remit_domain::Shortfall;
use remit_kernel::{JournalRow, Refusal, Turn};
use remit_platform::postgres::Mode;

use super::{project::has_projections, rows::NewTurn};
use crate::{Lease, Result, Store, TenantTx, Ticket, patiently};

#[derive(Debug)]
pub enum Commit {
    /// If the turn left the session waiting or at rest, the lease has been given back.
    Done(Vec<Ticket>),
    /// The access epoch has moved, or there is new mail. Nothing was written; decide again.
    Stale,
    /// Another worker may have the session. Nothing was written; stop.
    LeaseLost,
    /// The model call does not fit in a budget. Nothing was written; tell the gate, and decide again.
    OverBudget(Shortfall),
}

enum Fence {
    Passed,
    Stale,
    Lost,
    OverBudget(Shortfall),
}

impl Store {
    pub async fn commit(&self, lease: &mut Lease, turn: Turn) -> Result<Commit> {
        if lease.bookmark.has_nothing_to_write(&turn, lease.hold.mail_seen()) {
            return Ok(Commit::Done(Vec::new()));
        }
        let (shared, rows, asked_at): (&Lease, _, _) = (lease, Arc::new(NewTurn::of(lease, &turn)), Instant::now());
        let fence = if is_plain(&turn) && self.commit_in_group(shared.hold.tenant, rows.clone()).await {
            shared.hold.extend_from(asked_at);
            Fence::Passed
        } else {
            patiently(|| Box::pin(self.commit_alone(shared, &turn, &rows))).await?
        };
        match fence {
            Fence::Stale => return Ok(Commit::Stale),
            Fence::Lost => return Ok(Commit::LeaseLost),
            Fence::OverBudget(shortfall) => return Ok(Commit::OverBudget(shortfall)),
            Fence::Passed => {}
        }
        lease.bookmark.move_past(&turn, lease.hold.mail_seen());
        self.announce(rows.records());
        Ok(Commit::Done(
            turn.into_permits().into_iter().map(|permit| Ticket::after_commit(permit, lease.hold.clone())).collect(),
        ))
    }

    /// For a turn that has more to write than a group does, or that must be told why it is refused.
    async fn commit_alone(&self, lease: &Lease, turn: &Turn, rows: &NewTurn) -> Result<Fence> {
        let asked_at = Instant::now();
        let mut tx = self.begin_in(lease.hold.tenant, Mode::UnderEpoch).await?;
        if !tx.append(rows).await? {
            return tx.why_refused(lease, turn).await;
        }
        // A result that was read from a document or a memory just before its erasure is dropped, with the lease.
        if tx.cite_results(lease, turn).await? {
            return Ok(Fence::Lost);
        }
        tx.project(lease.hold.session, turn).await?;
        // This comes last, as other runs wait for the locks that it takes.
        if let Some(shortfall) = tx.charge(turn, &rows.charges).await? {
            return Ok(Fence::OverBudget(shortfall));
        }
        tx.commit().await?;
        lease.hold.extend_from(asked_at);
        Ok(Fence::Passed)
    }
}

/// Whether `append_turns` and `add_charges` write all of it, and nothing that they write could have to be taken back.
fn is_plain(turn: &Turn) -> bool {
    turn.snapshot().is_none() && turn.allowances().is_empty() && !turn.records().iter().any(has_projections)
}

impl TenantTx {
    async fn append(&mut self, rows: &NewTurn) -> Result<bool> {
        let append = sqlx::query_scalar("SELECT (append_turns($1))[1]").bind(vec![rows]);
        Ok(append.fetch_one(self.connection()).await?)
    }

    async fn why_refused(&mut self, lease: &Lease, turn: &Turn) -> Result<Fence> {
        let (lease_epoch, head, is_held): (i64, i64, bool) =
            sqlx::query_as("SELECT lease_epoch, head, worker IS NOT NULL FROM journals WHERE session_id = $1")
                .bind(lease.hold.session.uuid())
                .fetch_one(self.connection())
                .await?;
        Ok(match lease.bookmark.why_refused(turn, JournalRow { lease_epoch, head: head.cast_unsigned(), is_held }) {
            Refusal::AlreadyCommitted => Fence::Passed,
            Refusal::Stale => Fence::Stale,
            Refusal::LeaseLost => Fence::Lost,
        })
    }
}
