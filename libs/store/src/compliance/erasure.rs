//! Erases an extent's content and all that was made from it, in one transaction.
//!
//! The long search is made while runs go on. Then journal commits are held, what they have added is searched too, and
//! every session that has lost anything is taken from its worker, which has the content in memory.

use remit_domain::{About, Action, Actor, ErasureId, Extent, PrincipalId, RecordId, Timestamp};
use remit_platform::clock;
use time::OffsetDateTime;
use uuid::Uuid;

use super::{LegalHold, holds::about, removal::Removed};
use crate::{Result, TenantTx};

/// A receipt.
#[derive(Debug, Clone)]
pub struct Erasure {
    pub id: ErasureId,
    pub extent: Extent,
    pub by: PrincipalId,
    pub at: Timestamp,
    pub record: RecordId,
    pub entries: i64,
    pub sessions: i64,
    pub documents: i64,
    /// Unfinished ones, which were cancelled.
    pub runs: i64,
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: Uuid,
    extent: String,
    erased_by: Uuid,
    erased_at: OffsetDateTime,
    record_id: Uuid,
    entries: i64,
    sessions: i64,
    documents: i64,
    runs: i64,
}

impl TenantTx {
    /// Hold the configuration first. If a hold covers any of it, drop the transaction.
    pub async fn erase(
        &mut self,
        extent: &Extent,
        reason: Option<&str>,
        by: Actor,
    ) -> Result<Result<Erasure, LegalHold>> {
        let (reach, held, at) = (self.reach(extent).await?, self.held().await?, clock::now());
        if let Some(hold) = held.covering(&reach.marks) {
            return Ok(Err(hold));
        }
        let (mut removed, mut busy) = (Removed::default(), self.busy_sessions(None).await?);
        self.remove_payloads(&reach, &held, None, &mut removed).await?;
        let documents = self.remove_documents(&reach).await?;
        self.remove_details(&reach, &held, &mut removed).await?;
        if let Extent::Person(person) = extent {
            self.forget_person(*person, by).await?;
        }

        self.hold_epoch().await?;
        busy.extend(self.busy_sessions(Some(at)).await?);
        self.remove_payloads(&reach, &held, Some(&busy), &mut removed).await?;
        self.remove_kept(&reach, &held, &mut removed).await?;
        self.remove_mail(&reach, &held, &mut removed).await?;
        if let Some(hold) = held.covering(&removed.held_marks) {
            return Ok(Err(hold));
        }
        self.remove_uploads(&reach).await?;
        let sessions = Vec::from_iter(removed.sessions.iter().copied());
        self.remove_dependents(&sessions).await?;
        self.remove_snapshots(&sessions).await?;
        let runs = self.interrupt(&reach, &removed, by).await?;

        let (entries, sessions) = (removed.entries, removed.sessions.len() as i64);
        let about = About { count: Some(entries.cast_unsigned()), ..about(extent) };
        let record = self.audit_with_reason(Action::ContentErase, by, about, reason).await?;
        let id = clock::new_id::<ErasureId>();
        sqlx::query(
            "INSERT INTO erasures (id, extent, erased_by, erased_at, record_id, entries, sessions, documents, runs)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        )
        .bind(id.uuid())
        .bind(extent.to_string())
        .bind(by.principal.uuid())
        .bind(OffsetDateTime::from(at))
        .bind(record.uuid())
        .bind(entries)
        .bind(sessions)
        .bind(documents)
        .bind(runs)
        .execute(self.connection())
        .await?;
        Ok(Ok(Erasure { id, extent: extent.clone(), by: by.principal, at, record, entries, sessions, documents, runs }))
    }

    /// Oldest first, from `first` on.
    pub async fn erasures(&mut self, first: Option<ErasureId>, most: i64) -> Result<Vec<Erasure>> {
        let query = sqlx::query_as("SELECT * FROM erasures WHERE id >= $1 ORDER BY id LIMIT $2");
        let rows: Vec<Stored> =
            query.bind(first.map_or(Uuid::nil(), ErasureId::uuid)).bind(most).fetch_all(self.connection()).await?;
        let read = |Stored { id, extent, erased_by, erased_at, record_id, entries, sessions, documents, runs }| {
            let (id, extent, by, at, record) =
                (id.into(), extent.parse()?, erased_by.into(), erased_at.into(), record_id.into());
            Ok(Erasure { id, extent, by, at, record, entries, sessions, documents, runs })
        };
        rows.into_iter().map(read).collect()
    }
}
