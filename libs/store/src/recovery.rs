//! Makes a restored database safe to work on.
//!
//! A run that was unfinished at the backup may have acted since, and its journal no longer says so. Rights that were
//! taken away since are back, too.

use remit_domain::{About, Action, Actor, PrincipalId, StopTarget, TenantId};
use remit_platform::clock;
use uuid::Uuid;

use crate::{Result, StopRow, Store};

const REASON: &str = "The database was restored from a backup, and an admin has yet to review what was lost.";

impl Store {
    /// Only the database's owner sees any.
    pub async fn all_tenants(&self) -> Result<Vec<(TenantId, String)>> {
        let query = sqlx::query_as("SELECT tenant_id, name FROM tenants WHERE deleted_at IS NULL ORDER BY name");
        let tenants: Vec<(Uuid, String)> = query.fetch_all(&mut *self.0.database.without_tenant().await?).await?;
        Ok(tenants.into_iter().map(|(id, name)| (id.into(), name)).collect())
    }

    /// Stops the tenant, pauses its schedules, and cancels its unfinished runs. Returns how many.
    pub async fn recover(&self, tenant: TenantId) -> Result<usize> {
        let (mut tx, by) = (self.begin(tenant).await?, Actor { principal: PrincipalId::OPERATOR, via: None });
        tx.hold_epoch().await?;
        let open = sqlx::query_as("SELECT id, session_id FROM runs WHERE ended_seq IS NULL ORDER BY created_at DESC");
        let open: Vec<(Uuid, Uuid)> = open.fetch_all(tx.connection()).await?;
        sqlx::raw_sql(
            "UPDATE approvals SET status = 'void' WHERE status = 'pending';
             UPDATE questions SET status = 'void' WHERE status = 'pending';
             UPDATE schedules SET paused = 'restored' WHERE paused IS NULL AND tenant_id = current_tenant()",
        )
        .execute(tx.connection())
        .await?;
        for (run, session) in &open {
            let session = tx.session((*session).into()).await?.ok_or("a run's session does not exist")?;
            // No worker is running. The first to start finds the mail.
            let _ = tx.cancel_run(&session, (*run).into(), by).await?;
        }
        let stop = StopRow {
            target: StopTarget::Tenant,
            reason: REASON.into(),
            set_by: by.principal,
            by_tenant_admin: true,
            set_at: clock::now(),
        };
        tx.set_stop(&stop, by).await?;
        tx.audit(Action::DatabaseRestore, None, About { count: Some(open.len() as u64), ..About::default() });
        tx.commit().await.map(|()| open.len())
    }
}
