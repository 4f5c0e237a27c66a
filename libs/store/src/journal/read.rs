//! Reads entries and mail.

use std::sync::Arc;

use remit_domain::{Content, Entry, Event, Label, Mail, Origins, Provenance, RunId, Seq, Session, SessionId};
use remit_wire::Wire;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Lease, Result, TenantTx};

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
    sources: Vec<String>,
    untrusted: bool,
    origin_sessions: Vec<Uuid>,
    origin_authors: Vec<Uuid>,
    envelope: Vec<u8>,
    body: Option<Vec<u8>>,
}

impl EntryRow {
    pub(crate) fn read(self) -> Result<Entry> {
        let origins = Origins {
            sessions: self.origin_sessions.into_iter().map(Into::into).collect(),
            authors: self.origin_authors.into_iter().map(Into::into).collect(),
        };
        Ok(Entry {
            seq: self.seq.cast_unsigned(),
            run: self.run_id.into(),
            at: self.at.into(),
            provenance: Arc::new(Provenance { label: Label::parse(&self.sources, self.untrusted)?, origins }),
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

    /// The whole journal, for its new writer.
    pub async fn journal(&mut self, session: &Session, lease: &mut Lease) -> Result<Vec<Entry>> {
        let entries = self.history(session, 1, u64::MAX).await?;
        lease.bookmark.head = entries.len() as Seq;
        Ok(entries)
    }

    /// The mail that the lease's holder has not seen. It leaves the inbox with the next commit.
    pub async fn mail(&mut self, lease: &Lease) -> Result<Vec<Mail>> {
        let (head, letters): (i64, Vec<Vec<u8>>) = sqlx::query_as(
            "SELECT inbox_head, ARRAY(SELECT mail FROM inbox WHERE session_id = $1 AND seq > $2 ORDER BY seq)
             FROM journals WHERE session_id = $1",
        )
        .bind(lease.hold.session.uuid())
        .bind(lease.hold.mail_seen())
        .fetch_one(self.connection())
        .await?;
        let mail = letters.iter().map(|letter| Mail::from_bytes(letter)).collect::<Result<Vec<_>, _>>()?;
        lease.hold.see_mail(head);
        Ok(mail)
    }
}
