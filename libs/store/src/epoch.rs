//! The access epoch: the lock that orders changes of rights against journals' commits, and the publishing of those changes.

use remit_domain::SessionId;
use remit_platform::postgres::{IDLE_LIMIT, epoch_lock};

use crate::{Error, Result, TenantTx};

/// What the transaction changed of the things that gates are built from.
#[derive(Default)]
pub(crate) struct Changed {
    /// The directory knows more people or revoked tokens, and nobody who could have a run has other rights.
    pub(crate) names: bool,
    pub(crate) rights: bool,
    pub(crate) catalog: bool,
    /// Who reads a session, or else what a worker reads with it: its model, or skills.
    pub(crate) audience: bool,
    /// Stops or standing approvals.
    pub(crate) controls: bool,
    /// These are in the tenant's row, which is written only under the epoch's lock.
    pub(crate) max_active_runs: Option<u32>,
    pub(crate) retention_days: Option<u32>,
    /// Sessions whose waiting runs must meet the gate again. After a change of rights, all must.
    pub(crate) to_recheck: Vec<SessionId>,
}

impl TenantTx {
    /// Waits for the journal commits that are under way, and keeps others out until the transaction ends.
    pub(crate) async fn hold_epoch(&mut self) -> Result<()> {
        // The transaction may have given itself longer to sit idle, which it must not have while it holds up every run.
        let lock = sqlx::query(
            "SELECT set_config('idle_in_transaction_session_timeout', $2, true), pg_advisory_xact_lock($1)",
        );
        lock.bind(epoch_lock(self.tenant)).bind(IDLE_LIMIT).execute(self.connection()).await?;
        Ok(())
    }

    /// For a transaction that copies content into an input: an erasure comes wholly before it, or finds the copy.
    /// It must then change no rights.
    pub async fn hold_off_erasure(&mut self) -> Result<()> {
        sqlx::query("SELECT pg_advisory_xact_lock_shared($1)")
            .bind(epoch_lock(self.tenant))
            .execute(self.connection())
            .await?;
        Ok(())
    }

    /// Moving the epoch waits for the intents that are committing under the old one. Once this transaction has
    /// committed, no more can. New names do not move it, or a wave of first sign-ins would hold up every run.
    pub(crate) async fn publish_changes(&mut self) -> Result<()> {
        let Changed { names, rights, catalog, audience, controls, max_active_runs, retention_days, to_recheck } =
            std::mem::take(&mut self.changed);
        let moves_epoch = rights || catalog || audience || controls || max_active_runs.or(retention_days).is_some();
        if moves_epoch {
            self.hold_epoch().await?;
        } else if !names {
            return Ok(());
        }
        let published = sqlx::query(
            "UPDATE tenants SET access_epoch = access_epoch + $1::bool::int,
                directory_version = directory_version + $2::bool::int, catalog_version = catalog_version + $3::bool::int,
                controls_version = controls_version + $4::bool::int, max_active_runs = coalesce($5, max_active_runs),
                retention_days = coalesce($6, retention_days)
             WHERE tenant_id = current_tenant() AND deleted_at IS NULL",
        )
        .bind(moves_epoch)
        .bind(names || rights)
        .bind(catalog)
        .bind(controls)
        .bind(max_active_runs.map(i64::from))
        .bind(retention_days.map(i64::from))
        .execute(self.connection())
        .await?;
        if published.rows_affected() == 0 {
            return Err(Error::TenantGone);
        }
        // A session that waits for a worker with a sandbox may no longer need one.
        if catalog {
            sqlx::query("UPDATE journals SET needs_sandbox = false WHERE needs_sandbox AND ready_at IS NOT NULL")
                .execute(self.connection())
                .await?;
        }
        // This comes after the epoch's lock, which a worker takes before a journal's row too. A session that has a
        // worker meets the new epoch at its next commit.
        if rights || !to_recheck.is_empty() {
            sqlx::query("UPDATE journals SET ready_at = coalesce(ready_at, now()) WHERE worker IS NULL AND session_id IN (
                    SELECT session_id FROM runs WHERE ended_seq IS NULL AND status <> 'queued' AND ($2 OR session_id = ANY ($1)))")
                .bind(to_recheck.into_iter().map(SessionId::uuid).collect::<Vec<_>>())
                .bind(rights)
                .execute(self.connection())
                .await?;
        }
        Ok(())
    }
}
