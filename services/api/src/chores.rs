//! Applies each tenant's retention and checks its log, by default once a day. Any API process may take any tenant.

use std::{convert::Infallible, pin::pin, time::Duration};

use actix_web::web::Data;
use futures_util::TryStreamExt;
use remit_domain::TenantId;

use crate::{
    Api,
    audit::{CheckLine, check},
    http::Result,
};

pub(crate) async fn run(api: Data<Api>, every: Duration) -> Infallible {
    loop {
        tokio::time::sleep(every.min(Duration::from_secs(60))).await;
        while let Ok(Some(tenant)) = api.store.claim_tenant(every).await {
            if let Err(problem) = tend(&api, tenant).await {
                tracing::warn!(%tenant, "retention or the check of the log did not finish: {problem}");
            }
        }
    }
}

async fn tend(api: &Data<Api>, tenant: TenantId) -> Result<()> {
    api.store.expire_content(tenant).await?;
    let mut tx = api.store.begin(tenant).await?;
    tx.forget_old_notices().await?;
    tx.forget_old_uploads().await?;
    tx.forget_old_events().await?;
    tx.commit().await?;
    let mut lines = pin!(check(api.clone(), tenant, None));
    while let Some(line) = lines.try_next().await? {
        if let CheckLine::Fault(fault) = line {
            api.metrics.log_fault();
            tracing::error!(%tenant, "the audit log has a fault: {}", fault.detail);
        }
    }
    Ok(api.store.tended(tenant).await?)
}
