//! Fires the schedules that are due. Until then a schedule is only a row, and costs no worker anything.

use std::{convert::Infallible, sync::Arc, time::Duration};

use remit_domain::{ScheduleId, TenantId};
use remit_store::Firing;

use crate::{Worker, keep_claiming};

pub(crate) async fn keep_firing(worker: &Arc<Worker>) -> Infallible {
    keep_claiming(
        worker,
        "claim schedules",
        Duration::from_millis(500),
        |most| worker.store.claim_schedules(most),
        fire,
    )
    .await
}

/// If there is no room for its run, or Postgres fails, the claim runs out and it is fired then.
async fn fire(worker: Arc<Worker>, (tenant, schedule): (TenantId, ScheduleId)) {
    match worker.store.fire(tenant, schedule, None).await {
        Ok(Firing::Started(mail)) => worker.bus.wake(mail.worker, mail.session),
        Ok(Firing::Skipped | Firing::Busy(_)) => {}
        Err(error) => tracing::warn!(%tenant, %schedule, "a schedule was not fired: {error}"),
    }
}
