//! How much work waits, across tenants.

use std::sync::PoisonError;

use remit_domain::TenantId;
use uuid::Uuid;

use crate::{Result, Store};

const LONG: i64 = 500;

/// A tenant's sessions that wait for a worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Queue {
    Short,
    /// The workers have more of its work than they can take, so to wake one would only make it look for nothing.
    Long,
    /// New runs are refused.
    Full,
}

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
        Ok(sqlx::query_as("SELECT * FROM measure_backlog()")
            .fetch_one(&mut *self.0.for_leases.without_tenant().await?)
            .await?)
    }

    /// Notes, until the next call, whose queues are long, and whose have `most` sessions. Counting for each new run
    /// would cost the most just when there is least to spare.
    pub async fn measure_queues(&self, most: u32) -> Result<()> {
        let query = sqlx::query_as("SELECT * FROM crowded_tenants($1)").bind(LONG.min(most.into()));
        let counts: Vec<(Uuid, i64)> = query.fetch_all(&mut *self.0.for_leases.without_tenant().await?).await?;
        let note =
            |(tenant, count): (Uuid, i64)| (tenant.into(), if count < most.into() { Queue::Long } else { Queue::Full });
        *self.0.queues.write().unwrap_or_else(PoisonError::into_inner) = counts.into_iter().map(note).collect();
        Ok(())
    }

    pub(crate) fn queue(&self, tenant: TenantId) -> Queue {
        self.0.queues.read().unwrap_or_else(PoisonError::into_inner).get(&tenant).copied().unwrap_or(Queue::Short)
    }
}
