//! Bounds the sandboxes of one worker, which hold their files in memory.

use std::{sync::Arc, time::Duration};

use remit_domain::TenantId;
use remit_platform::PerTenant;
use remit_sandbox::{Error, Sandbox, Settings};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Sandboxes {
    settings: Settings,
    all: Arc<Semaphore>,
    /// One tenant gets half of them.
    share: usize,
    tenants: PerTenant<Semaphore>,
}

pub(super) type Seat = [OwnedSemaphorePermit; 2];

impl Sandboxes {
    pub fn new(settings: Settings, most: usize) -> Self {
        Self { settings, all: Arc::new(Semaphore::new(most)), share: most.div_ceil(2), tenants: PerTenant::default() }
    }

    /// For `remit doctor`.
    pub async fn try_one(&self) -> Result<(), String> {
        let mut sandbox = Sandbox::start(&self.settings).await.map_err(|error| error.to_string())?;
        let ran = sandbox.run("true", Duration::from_secs(10), true, None).await.map_err(|error| error.to_string())?;
        matches!(ran.end, remit_sandbox::End::Exited(0)).then_some(()).ok_or(ran.output)
    }

    pub(super) async fn start(&self, tenant: TenantId) -> Result<(Sandbox, Seat), Error> {
        let seat = async {
            let own = self.tenants.get(tenant, || Semaphore::new(self.share)).acquire_owned().await.ok()?;
            Some([own, self.all.clone().acquire_owned().await.ok()?])
        };
        let seat = tokio::time::timeout(PATIENCE, seat).await.ok().flatten();
        let seat = seat
            .ok_or_else(|| Error::Unavailable("all that this worker may have are in use (REMIT_SANDBOXES)".into()))?;
        Ok((Sandbox::start(&self.settings).await?, seat))
    }
}
