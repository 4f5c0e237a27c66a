//! Signs quiet logs with a new key, so that the old one can be retired.

use std::{convert::Infallible, time::Duration};

use remit_domain::{About, Action, AuditEvent, TenantId};
use remit_platform::clock;
use remit_tlog::Fault;
use remit_wire::SealedRecord;
use uuid::Uuid;

use crate::{
    arrival::Arrival,
    log::{Error, Log, Result},
};

const EVERY: Duration = Duration::from_secs(600);

/// Logs are adopted only in the first round.
pub(crate) async fn run(log: &Log, mut adopt: bool) -> Infallible {
    loop {
        let pause = match sign_all(log, adopt).await {
            Ok(()) => EVERY,
            Err(error) => {
                tracing::warn!("the logs' signatures were not checked: {error}");
                Duration::from_secs(2)
            }
        };
        adopt &= pause != EVERY;
        tokio::time::sleep(pause).await;
    }
}

async fn sign_all(log: &Log, adopt: bool) -> Result<()> {
    let tenants: Vec<Uuid> =
        sqlx::query_scalar("SELECT audit.list_logs()").fetch_all(&mut *log.database.without_tenant().await?).await?;
    let mut damaged = 0;
    for tenant in tenants.into_iter().map(TenantId::from) {
        match sign(log, tenant, adopt).await {
            Err(Error::Damaged(cause)) => {
                tracing::error!(%tenant, "the log is damaged, or its key is not in REMIT_AUDIT_KEYS: {cause}");
                damaged += 1;
            }
            signed => signed?,
        }
    }
    if damaged == 0 {
        tracing::info!("every log is signed with the newest key");
    }
    Ok(())
}

async fn sign(log: &Log, tenant: TenantId, adopt: bool) -> Result<()> {
    let (log, now) = log.lock(tenant).await?;
    match log.tree() {
        Ok(tree) if log.note == log.sign(log.checkpoint_of(&tree)) => Ok(()),
        Ok(tree) => log.grow(tree, now, &[]).await,
        Err(_) if adopt => {
            let event =
                AuditEvent { action: Action::LogAdopt, time: now, actor: None, trace: None, about: About::default() };
            let (sealed, tree) = (SealedRecord::new(tenant, clock::new_id(), &event, None), log.stored_tree()?);
            let arrival = Arrival::read(&sealed.0).map_err(|cause| Fault(cause.to_string()))?;
            log.grow(tree, now, &[&(arrival, sealed)]).await
        }
        Err(cause) => Err(cause.into()),
    }
}
