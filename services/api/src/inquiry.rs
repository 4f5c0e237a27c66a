//! Waits for a worker to find something out.

use std::time::Duration;

use remit_domain::TenantId;
use remit_store::{InquiryKind, InquiryState};
use tokio::time::{Instant, sleep};

use crate::{Api, http::Result};

pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

/// It is still open if the deadline has passed, and `None` if it has been withdrawn.
pub(crate) async fn outcome(
    api: &Api,
    tenant: TenantId,
    (kind, subject): (InquiryKind, &str),
    deadline: Instant,
) -> Result<Option<InquiryState>> {
    loop {
        let state = api.store.begin(tenant).await?.inquiry(kind, subject).await?;
        if state.as_ref().is_none_or(|state| !state.is_open) || Instant::now() >= deadline || api.stop.is_cancelled() {
            return Ok(state);
        }
        sleep(Duration::from_millis(100)).await;
    }
}
