//! A transaction that sees one tenant.

use remit_domain::{About, Action, Actor, AuditEvent, RecordId, SessionId, TenantId};
use remit_platform::{
    clock,
    postgres::{IDLE_LIMIT, Mode, Transaction, epoch_lock},
    trace,
};
use remit_wire::SealedRecord;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Error, Result, Store, backlog::Queue, journal::salted_hash};

/// Row-level security adds the tenant to every query, and a column default adds it to every insert. Dropping the
/// transaction rolls it back.
pub struct TenantTx {
    store: Store,
    tenant: TenantId,
    tx: Transaction,
    records: Vec<(Uuid, SealedRecord)>,
    /// It has changed something that must not outlast the tenant.
    needs_tenant: bool,
    pub(crate) changed: Changed,
}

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

impl Store {
    pub async fn begin(&self, tenant: TenantId) -> Result<TenantTx> {
        self.begin_in(tenant, Mode::Plain).await
    }

    pub(crate) async fn begin_in(&self, tenant: TenantId, mode: Mode) -> Result<TenantTx> {
        let tx = self.0.database.begin(tenant, mode).await?;
        Ok(TenantTx {
            store: self.clone(),
            tenant,
            tx,
            records: Vec::new(),
            needs_tenant: false,
            changed: Changed::default(),
        })
    }

    /// If the channel is full, the outbox sends the record later.
    pub(crate) fn announce(&self, records: impl IntoIterator<Item = SealedRecord>) {
        records.into_iter().for_each(|record| drop(self.0.committed_records.try_send(record)));
    }
}

impl TenantTx {
    pub(crate) fn connection(&mut self) -> &mut PgConnection {
        &mut self.tx
    }

    pub(crate) fn queue(&self) -> Queue {
        self.store.queue(self.tenant)
    }

    /// The record commits with the transaction, or not at all.
    pub fn audit(&mut self, action: Action, actor: Option<Actor>, about: About) {
        self.seal(action, actor, about, None);
    }

    /// As `audit`. The log holds no free text, so it gets the reason's salted hash, and the reason is kept beside it.
    pub async fn audit_with_reason(
        &mut self,
        action: Action,
        by: Actor,
        about: About,
        reason: Option<&str>,
    ) -> Result<RecordId> {
        let salt = rand::random::<[u8; 16]>();
        let id = self.seal(action, Some(by), about, reason.map(|reason| salted_hash(&salt, reason.as_bytes())));
        if let Some(reason) = reason {
            let insert = sqlx::query("INSERT INTO reasons (record_id, salt, reason) VALUES ($1, $2, $3)");
            insert.bind(id.uuid()).bind(salt).bind(reason).execute(self.connection()).await?;
        }
        Ok(id)
    }

    fn seal(&mut self, action: Action, actor: Option<Actor>, about: About, hash: Option<Vec<u8>>) -> RecordId {
        let (id, event) = (
            clock::new_id::<RecordId>(),
            AuditEvent { action, time: clock::now(), actor, trace: trace::current(), about },
        );
        self.needs_tenant |= !matches!(action, Action::TenantDelete | Action::AuditRead | Action::RequestRefuse);
        self.records.push((id.uuid(), SealedRecord::new(self.tenant, id, &event, hash.as_deref())));
        id
    }

    pub async fn commit(mut self) -> Result<()> {
        let (ids, records): (Vec<Uuid>, Vec<SealedRecord>) = std::mem::take(&mut self.records).into_iter().unzip();
        if !records.is_empty() {
            // Deleting a tenant waits for this lock, and whoever waits for it then finds the tenant gone.
            let insert = sqlx::query(
                "INSERT INTO outbox (id, record) SELECT * FROM unnest($1::uuid[], $2::bytea[])
                 WHERE NOT $3 OR EXISTS (SELECT FROM tenants WHERE deleted_at IS NULL FOR KEY SHARE)",
            );
            let insert = insert
                .bind(ids)
                .bind(records.iter().map(|record| record.0.as_slice()).collect::<Vec<_>>())
                .bind(self.needs_tenant);
            if insert.execute(self.connection()).await?.rows_affected() == 0 {
                return Err(Error::TenantGone);
            }
        }
        self.publish_changes().await?;
        self.tx.commit().await?;
        self.store.announce(records);
        Ok(())
    }

    /// Waits for the journal commits that are under way, and keeps others out until the transaction ends.
    pub(crate) async fn hold_epoch(&mut self) -> Result<()> {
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
    async fn publish_changes(&mut self) -> Result<()> {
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
