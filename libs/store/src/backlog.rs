//! How much work waits, across tenants.

use std::sync::PoisonError;

use remit_domain::TenantId;
use uuid::Uuid;

use crate::{Result, Store};

/// Ages are of the oldest, in seconds.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct Backlog {
    pub sessions: i64,
    pub queue_age: f64,
    pub records: i64,
    pub audit_lag: f64,
}

impl Store {
    pub async fn backlog(&self) -> Result<Backlog> {
        Ok(sqlx::query_as("SELECT * FROM measure_backlog()").fetch_one(self.0.for_leases.without_tenant()).await?)
    }

    /// Until the next call, new runs are refused for the tenants that have `most` sessions in the queue. Counting for
    /// each new run would cost the most just when there is least to spare.
    pub async fn close_full_queues(&self, most: u32) -> Result<()> {
        let query = sqlx::query_scalar("SELECT crowded_tenants($1)").bind(i64::from(most));
        let tenants: Vec<Uuid> = query.fetch_all(self.0.for_leases.without_tenant()).await?;
        *self.0.full_queues.write().unwrap_or_else(PoisonError::into_inner) =
            tenants.into_iter().map(Into::into).collect();
        Ok(())
    }

    pub(crate) fn has_full_queue(&self, tenant: TenantId) -> bool {
        self.0.full_queues.read().unwrap_or_else(PoisonError::into_inner).contains(&tenant)
    }
}
