//! Commits a turn: its entries, their audit records and their projections, behind the fences.

use std::time::Instant;

use remit_domain::Shortfall;
use remit_kernel::{JournalRow, Refusal, Then, Turn};
use remit_platform::postgres::Mode;
use time::OffsetDateTime;

use super::rows::Rows;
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
        let rows = Rows::of(lease.hold.tenant, turn.records());
        let shared: &Lease = lease;
        match patiently(|| self.try_commit(shared, &turn, &rows)).await? {
            Fence::Stale => return Ok(Commit::Stale),
            Fence::Lost => return Ok(Commit::LeaseLost),
            Fence::OverBudget(shortfall) => return Ok(Commit::OverBudget(shortfall)),
            Fence::Passed => {}
        }
        lease.bookmark.move_past(&turn, lease.hold.mail_seen());
        self.announce(rows.records);
        Ok(Commit::Done(
            turn.into_permits().into_iter().map(|permit| Ticket::after_commit(permit, lease.hold.clone())).collect(),
        ))
    }

    async fn try_commit(&self, lease: &Lease, turn: &Turn, rows: &Rows) -> Result<Fence> {
        let asked_at = Instant::now();
        let mut tx = self.begin_in(lease.hold.tenant, Mode::UnderEpoch).await?;
        if !tx.append(lease, turn, rows).await? {
            return tx.why_refused(lease, turn).await;
        }
        // A result that was read from a document or a memory just before its erasure is dropped, with the lease.
        if tx.cite_results(lease, turn).await? {
            return Ok(Fence::Lost);
        }
        tx.project(lease, turn).await?;
        // This comes last, as other runs wait for the locks that it takes.
        if let Some(shortfall) = tx.charge(turn).await? {
            return Ok(Fence::OverBudget(shortfall));
        }
        tx.commit().await?;
        lease.hold.extend_from(asked_at);
        Ok(Fence::Passed)
    }
}

impl TenantTx {
    /// Every insert draws its rows from `fence`, so if the fence matches no row, nothing is written.
    ///
    /// `now()` is when the transaction began. If it has waited for a lock, a renewal may have gone further since.
    async fn append(&mut self, lease: &Lease, turn: &Turn, rows: &Rows) -> Result<bool> {
        let keeps_lease = matches!(turn.then(), None | Some(Then::Work(_)));
        let wake_at =
            if let Some(Then::Wait(_, until)) = turn.then() { Some(OffsetDateTime::from(*until)) } else { None };
        Ok(sqlx::query_scalar(
            "WITH fence AS (
                UPDATE journals SET head = head + cardinality($8::bigint[]), wake_at = $22,
                    worker = CASE WHEN $6 THEN worker END,
                    lease_until = CASE WHEN $6 THEN greatest(lease_until, now() + $7) END
                WHERE session_id = $1 AND lease_epoch = $2 AND head = $3 AND worker IS NOT NULL
                    AND ($4::bigint IS NULL OR ($4 = (SELECT access_epoch FROM tenants) AND inbox_head = $5))
                RETURNING session_id
             ), new_entries AS (
                INSERT INTO entries (session_id, seq, run_id, at, kind, sources, untrusted, origin_sessions, origin_authors, envelope, record_id)
                SELECT session_id, seq, run, at, kind, string_to_array(sources, ','), untrusted,
                    string_to_array(sessions, ',')::uuid[], string_to_array(authors, ',')::uuid[], envelope, record
                FROM fence, unnest($8, $9::uuid[], $10::timestamptz[], $11::text[], $12::text[], $13::bool[], $14::text[],
                    $15::text[], $16::bytea[], $19::uuid[]) new (seq, run, at, kind, sources, untrusted, sessions, authors, envelope, record)
             ), new_payloads AS (
                INSERT INTO payloads (session_id, seq, salt, body, words)
                SELECT session_id, seq, salt, body, to_tsvector('simple', searched)
                FROM fence, unnest($8, $17::bytea[], $18::bytea[], $21::text[]) new (seq, salt, body, searched)
                WHERE body IS NOT NULL
             ), new_records AS (
                INSERT INTO outbox (id, record) SELECT new.* FROM fence, unnest(array_remove($19, NULL), $20::bytea[]) new
             )
             SELECT EXISTS (SELECT FROM fence)",
        )
        .bind(lease.hold.session.uuid())
        .bind(lease.hold.epoch)
        .bind(lease.head().cast_signed())
        .bind(turn.epoch().map(|epoch| epoch.0))
        .bind(lease.hold.mail_seen())
        .bind(keeps_lease)
        .bind(lease.hold.term)
        .bind(&rows.seqs)
        .bind(&rows.runs)
        .bind(&rows.times)
        .bind(&rows.kinds)
        .bind(&rows.sources)
        .bind(&rows.untrusted)
        .bind(&rows.origin_sessions)
        .bind(&rows.origin_authors)
        .bind(&rows.envelopes)
        .bind(&rows.salts)
        .bind(&rows.bodies)
        .bind(&rows.record_ids)
        .bind(rows.records.iter().map(|record| record.0.as_slice()).collect::<Vec<_>>())
        .bind(&rows.searched)
        .bind(wake_at)
        .fetch_one(self.connection())
        .await?)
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
