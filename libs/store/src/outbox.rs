//! The audit outbox, across tenants. Its rows are picked by state and never by id: ids are not in commit order.

use std::collections::BTreeSet;

use remit_domain::{RecordId, TenantId};
use remit_wire::SealedRecord;
use uuid::Uuid;

use crate::{Result, Store};

impl Store {
    /// Records that the audit service has not confirmed in time.
    pub async fn overdue_records(&self, most: i32) -> Result<Vec<SealedRecord>> {
        let query = sqlx::query_scalar("SELECT overdue_records($1)").bind(most);
        Ok(query
            .fetch_all(&mut *self.0.database.without_tenant().await?)
            .await?
            .into_iter()
            .map(SealedRecord)
            .collect())
    }

    pub async fn forget_logged_records(&self, logged: &[(TenantId, RecordId)]) -> Result<()> {
        let (tenants, ids): (Vec<Uuid>, Vec<Uuid>) =
            logged.iter().map(|(tenant, id)| (tenant.uuid(), id.uuid())).unzip();
        let query = sqlx::query("SELECT forget_logged_records($1, $2)").bind(tenants).bind(ids);
        query.execute(&mut *self.0.database.without_tenant().await?).await?;
        Ok(())
    }

    /// None, until the outbox has `at_least` records. Then those whose own records are not getting into the log.
    pub async fn backlogged_tenants(&self, at_least: u32) -> Result<BTreeSet<TenantId>> {
        let query = sqlx::query_scalar("SELECT backlogged_tenants($1)").bind(i64::from(at_least));
        let tenants: Vec<Uuid> = query.fetch_all(&mut *self.0.database.without_tenant().await?).await?;
        Ok(tenants.into_iter().map(Into::into).collect())
    }
}
