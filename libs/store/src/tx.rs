//! A transaction that sees one tenant.

use remit_domain::{About, Action, Actor, AuditEvent, RecordId, TenantId};
use remit_platform::{
    clock,
    postgres::{Mode, Transaction},
    trace,
};
use remit_wire::SealedRecord;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Error, Result, Store, backlog::Queue, epoch::Changed, journal::salted_hash};

/// Row-level security adds the tenant to every query, and a column default adds it to every insert. Dropping the
/// transaction rolls it back.
pub struct TenantTx {
    pub(crate) store: Store,
    pub(crate) tenant: TenantId,
    tx: Transaction,
    records: Vec<(Uuid, SealedRecord)>,
    /// It has changed something that must not outlast the tenant.
    needs_tenant: bool,
    pub(crate) changed: Changed,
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
}
