//! Reads entries and mail.

use std::sync::Arc;

use remit_domain::{Clearance, Content, Entry, EntryKind, Event, Mail, RunId, Seq, Session, SessionId};
use remit_kernel::{Journal, Snapshot};
use remit_wire::Wire;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Lease, Result, TenantTx, provenance::ProvenanceRow};

/// What an [`EntryRow`] is read from, in a join of `entries` and `payloads` that has `USING`.
macro_rules! entry_columns {
    () => {
        "seq, run_id, at, sources, untrusted, origin_sessions, origin_authors, envelope, body"
    };
}
pub(crate) use entry_columns;

#[derive(sqlx::FromRow)]
pub(crate) struct EntryRow {
    seq: i64,
    run_id: Uuid,
    at: OffsetDateTime,
    #[sqlx(flatten)]
    provenance: ProvenanceRow,
    envelope: Vec<u8>,
    body: Option<Vec<u8>>,
}

impl EntryRow {
    pub(crate) fn read(self) -> Result<Entry> {
        Ok(Entry {
            seq: self.seq.cast_unsigned(),
            run: self.run_id.into(),
            at: self.at.into(),
            provenance: Arc::new(self.provenance.read()?),
            event: Event::from_bytes(&self.envelope)?,
            content: self.body.as_deref().map(Content::from_bytes).transpose()?,
        })
    }
}

impl TenantTx {
    /// Up to `most` entries, from `first` on. A fork's first ones come from its ancestors.
    pub async fn history(&mut self, session: &Session, first: Seq, most: u64) -> Result<Vec<Entry>> {
        let (mut entries, mut next) = (Vec::new(), first.max(1));
        let end = next.saturating_add(most);
        for (id, last) in session.stretches() {
            let stop = end.min(last.saturating_add(1));
            if next < stop {
                entries.extend(self.entries(id, next, stop - next).await?);
                next = stop;
            }
        }
        Ok(entries)
    }

    /// The entry that queued a run, once a worker has written it.
    pub async fn input_of(&mut self, session: SessionId, run: RunId) -> Result<Option<Entry>> {
        let query =
            sqlx::query_scalar("SELECT seq FROM entries WHERE session_id = $1 AND run_id = $2 AND kind = 'input'");
        let seq: Option<i64> = query.bind(session.uuid()).bind(run.uuid()).fetch_optional(self.connection()).await?;
        let Some(seq) = seq else { return Ok(None) };
        Ok(self.entries(session, seq.cast_unsigned(), 1).await?.pop())
    }

    pub(crate) async fn entries(&mut self, session: SessionId, first: Seq, most: u64) -> Result<Vec<Entry>> {
        let bound = |seq: Seq| i64::try_from(seq).unwrap_or(i64::MAX);
        // Seqs have no gaps, so a page is a range, on both tables.
        let rows = sqlx::query_as(
            "SELECT e.seq, run_id, at, sources, untrusted, origin_sessions, origin_authors, envelope, body
             FROM entries e LEFT JOIN payloads p ON p.session_id = $1 AND p.seq = e.seq AND p.seq >= $2 AND p.seq < $3
             WHERE e.session_id = $1 AND e.seq >= $2 AND e.seq < $3 ORDER BY e.seq",
        )
        .bind(session.uuid())
        .bind(bound(first))
        .bind(bound(first.max(1).saturating_add(most)))
        .fetch_all(self.connection())
        .await?;
        rows.into_iter().map(EntryRow::read).collect()
    }

    /// The entries of one kind that the clearance covers: those after `after`, or with none the latest.
    pub async fn notes(
        &mut self,
        session: &Session,
        kind: EntryKind,
        clearance: &Clearance,
        after: Option<Seq>,
        most: i64,
    ) -> Result<Vec<Entry>> {
        let (ids, ends): (Vec<Uuid>, Vec<i64>) =
            session.stretches().map(|(id, last)| (id.uuid(), i64::try_from(last).unwrap_or(i64::MAX))).unzip();
        let query = sqlx::query_as(concat!(
            "SELECT ", entry_columns!(), " FROM entries JOIN payloads USING (tenant_id, session_id, seq)
             JOIN unnest($1::uuid[], $2::bigint[]) stretch (id, last) ON session_id = id AND seq <= last
             WHERE kind = $3 AND sources <@ $4 AND seq > coalesce($5, 0) ORDER BY CASE WHEN $5 IS NULL THEN -seq ELSE seq END LIMIT $6"
        ));
        let sources = Vec::from_iter(clearance.sources().map(ToString::to_string));
        let query =
            query.bind(ids).bind(ends).bind(kind.as_str()).bind(sources).bind(after.map(Seq::cast_signed)).bind(most);
        query.fetch_all(self.connection()).await?.into_iter().map(EntryRow::read).collect()
    }

    /// For its new writer, up to the `head` that [`Self::mail`] gave. A long one is read from its snapshot on, if it has one.
    pub async fn journal(&mut self, session: Arc<Session>, lease: &mut Lease, head: Seq) -> Result<Journal> {
        const SHORT: Seq = 100;
        if head >= SHORT
            && let Some(journal) = self.resumed(&session, lease).await?
        {
            return Ok(journal);
        }
        let entries = self.history(&session, 1, head).await?;
        lease.bookmark.head = entries.len() as Seq;
        Ok(Journal::fold(session, entries))
    }

    async fn resumed(&mut self, session: &Arc<Session>, lease: &mut Lease) -> Result<Option<Journal>> {
        let query = sqlx::query_as("SELECT seq, state FROM snapshots WHERE session_id = $1 AND format = $2");
        let row: Option<(i64, Vec<u8>)> =
            query.bind(session.id.uuid()).bind(Snapshot::FORMAT).fetch_optional(self.connection()).await?;
        let Some(snapshot) = row.map(|(seq, state)| Snapshot { seq: seq.cast_unsigned(), state: state.into() }) else {
            return Ok(None);
        };
        let entries = self.history(session, snapshot.seq + 1, u64::MAX).await?;
        lease.bookmark.head = snapshot.seq + entries.len() as Seq;
        Ok(Journal::resume(session.clone(), snapshot, entries))
    }

    pub(super) async fn save_snapshot(&mut self, session: SessionId, Snapshot { seq, state }: &Snapshot) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO snapshots (session_id, seq, format, state) VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant_id, session_id) DO UPDATE SET (seq, format, state) = ($2, $3, $4)",
        );
        upsert
            .bind(session.uuid())
            .bind(seq.cast_signed())
            .bind(Snapshot::FORMAT)
            .bind(&**state)
            .execute(self.connection())
            .await?;
        Ok(())
    }

    /// The mail that the lease's holder has not seen, and the journal's head. The mail leaves the inbox with the next commit.
    pub async fn mail(&mut self, lease: &Lease) -> Result<(Vec<Mail>, Seq)> {
        let (head, inbox_head, letters): (i64, i64, Vec<Vec<u8>>) = sqlx::query_as(
            "SELECT head, inbox_head, ARRAY(SELECT mail FROM inbox WHERE session_id = $1 AND seq > $2 ORDER BY seq)
             FROM journals WHERE session_id = $1",
        )
        .bind(lease.hold.session.uuid())
        .bind(lease.hold.mail_seen())
        .fetch_one(self.connection())
        .await?;
        let mail = letters.iter().map(|letter| Mail::from_bytes(letter)).collect::<Result<Vec<_>, _>>()?;
        lease.hold.see_mail(inbox_head);
        Ok((mail, head.cast_unsigned()))
    }
}
