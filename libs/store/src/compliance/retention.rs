//! Removes content that has outlived the tenant's retention.

use std::time::Duration;

use remit_domain::{About, Action, TenantId};
use uuid::Uuid;

use super::holds::marks;
use crate::{Result, Store, TenantTx};

/// Sessions in one transaction.
const BATCH: i64 = 200;

impl Store {
    /// A tenant that has not been tended for this long. Nobody else is given it meanwhile.
    pub async fn claim_tenant(&self, every: Duration) -> Result<Option<TenantId>> {
        let query = sqlx::query_scalar("SELECT claim_tenant($1)").bind(every);
        let id: Option<Uuid> = query.fetch_one(&mut *self.0.database.without_tenant().await?).await?;
        Ok(id.map(TenantId::from))
    }

    pub async fn tended(&self, tenant: TenantId) -> Result<()> {
        let mut tx = self.begin(tenant).await?;
        sqlx::query("UPDATE tenants SET tended_at = now(), tending_until = 'epoch'").execute(tx.connection()).await?;
        tx.commit().await
    }

    pub async fn expire_content(&self, tenant: TenantId) -> Result<()> {
        let (mut after, mut kept) = (Some(Uuid::nil()), 0);
        while let Some(last) = after {
            let mut tx = self.begin(tenant).await?;
            tx.lock_configuration().await?;
            after = tx.expire_batch(last, &mut kept).await?;
            if after.is_none() {
                tx.expire_kept().await?;
            }
            if after.is_none() && kept > 0 {
                tx.audit(
                    Action::ContentExpire,
                    None,
                    About { outcome: Some("held"), count: Some(kept), ..About::default() },
                );
            }
            tx.commit().await?;
        }
        Ok(())
    }
}

impl TenantTx {
    /// As this transaction leaves it.
    pub(crate) async fn retention_days(&mut self) -> Result<u32> {
        let stored: i64 = sqlx::query_scalar("SELECT retention_days FROM tenants").fetch_one(self.connection()).await?;
        Ok(self.changed.retention_days.unwrap_or(stored.try_into().unwrap_or(u32::MAX)))
    }

    /// Returns the last session that it looked at. An unfinished run keeps its content until it has ended, and a
    /// session keeps its title and metadata while it has any.
    async fn expire_batch(&mut self, after: Uuid, kept: &mut u64) -> Result<Option<Uuid>> {
        let sessions: Vec<Uuid> = sqlx::query_scalar(
            "SELECT id FROM sessions, (SELECT retention_days::int AS days FROM tenants) retention
             WHERE id > $1 AND days > 0 AND created_at < now() - make_interval(days => days) ORDER BY id LIMIT $2",
        )
        .bind(after)
        .bind(BATCH)
        .fetch_all(self.connection())
        .await?;
        if sessions.is_empty() {
            return Ok(None);
        }
        let held = self.held().await?;
        let (removed, on_hold): (i64, i64) = sqlx::query_as(concat!(
            "WITH old AS MATERIALIZED (
                SELECT session_id, seq, $3 OR EXISTS (SELECT FROM ", marks!(), " WHERE mark = ANY ($2)) AS held
                FROM payloads JOIN entries USING (tenant_id, session_id, seq)
                WHERE session_id = ANY ($1) AND at < now() - make_interval(days => (SELECT retention_days::int FROM tenants))
                    AND (SELECT ended_seq IS NOT NULL FROM runs WHERE id = run_id)
             ), gone AS (DELETE FROM payloads p USING old WHERE (p.session_id, p.seq) = (old.session_id, old.seq) AND NOT held)
             SELECT count(*) FILTER (WHERE NOT held), count(*) FILTER (WHERE held) FROM old"
        ))
        .persistent(false)
        .bind(&sessions)
        .bind(held.marks())
        .bind(held.covering([]).is_some())
        .fetch_one(self.connection())
        .await?;
        sqlx::query(
            "UPDATE sessions s SET title = NULL, metadata = '{}'
             WHERE id = ANY ($1) AND (title IS NOT NULL OR metadata <> '{}') AND NOT ($3 OR ARRAY[id::text, creator::text] && $2)
                AND NOT EXISTS (SELECT FROM payloads WHERE session_id = s.id)
                AND NOT EXISTS (SELECT FROM runs WHERE session_id = s.id AND ended_seq IS NULL)",
        )
        .bind(&sessions)
        .bind(held.marks())
        .bind(held.covering([]).is_some())
        .execute(self.connection())
        .await?;
        // Each time, as a worker may since have written one from content that it still had in memory.
        self.remove_snapshots(&sessions).await?;
        *kept += on_hold.cast_unsigned();
        if removed > 0 {
            self.remove_dependents(&sessions).await?;
            let about = About { outcome: Some("removed"), count: Some(removed.cast_unsigned()), ..About::default() };
            self.audit(Action::ContentExpire, None, about);
        }
        Ok(sessions.last().copied())
    }
}
