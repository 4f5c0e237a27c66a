//! Moves records from the stream into the logs, and sends receipts for them.

use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};

use futures_util::StreamExt;
use remit_domain::TenantId;
use remit_platform::{Unfit, clock, postgres::is_transient};
use remit_wire::SealedRecord;

use crate::{
    Audit,
    arrival::Arrival,
    log::{Error, Result},
};

/// In one transaction, which must not sit idle for long while they are hashed.
const MOST_AT_ONCE: usize = 4096;

/// Starts afresh after any error, which also creates the stream again if NATS has lost it.
pub(crate) async fn run(audit: &Audit, replicas: usize) -> Unfit {
    loop {
        if let Err(error) = consume(audit, replicas).await {
            if error.downcast_ref().is_some_and(remit_bus::Error::is_about_replicas) {
                return Unfit::wrong("REMIT_NATS_REPLICAS", "NATS is not a cluster, so it can keep only 1 copy");
            }
            audit.has_stream.store(false, Ordering::Relaxed);
            tracing::warn!("records are not being taken in: {error}");
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

async fn consume(audit: &Audit, replicas: usize) -> anyhow::Result<()> {
    let mut batches = audit.bus.audit_deliveries(replicas).await?.ready_chunks(8);
    audit.has_stream.store(true, Ordering::Relaxed);
    while let Some(batch) = batches.next().await {
        let mut deliveries = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut tenants = BTreeMap::<TenantId, Vec<_>>::new();
        for record in deliveries.iter_mut().flat_map(|delivery| std::mem::take(&mut delivery.records)) {
            match Arrival::read(&record.0) {
                Ok(arrival) => tenants.entry(arrival.tenant).or_default().push((arrival, record)),
                Err(cause) => {
                    audit.metrics.fault("malformed");
                    audit.log.set_aside(&record, &cause).await?;
                }
            }
        }
        for (tenant, records) in tenants {
            match take_in(audit, tenant, records).await {
                Err(Error::Database(error)) if is_transient(&error) => return Err(error.into()),
                // Its records get no receipt, so they stay in the outbox. Other tenants' go on.
                Err(error) => {
                    audit.metrics.fault("damaged");
                    tracing::error!(%tenant, "the log is damaged, and nothing is added to it: {error}");
                }
                Ok(()) => {}
            }
        }
        for delivery in deliveries {
            delivery.acknowledge().await?;
        }
    }
    Ok(())
}

/// In the order of their actions, each once.
async fn take_in(audit: &Audit, tenant: TenantId, mut records: Vec<(Arrival, SealedRecord)>) -> Result<()> {
    records.sort_by_key(|(arrival, _)| (arrival.time, arrival.id));
    let mut seen = std::collections::HashSet::new();
    records.retain(|(arrival, _)| seen.insert(arrival.id));
    for part in records.chunks(MOST_AT_ONCE) {
        let start = clock::now();
        let new = audit.log.append(tenant, part).await?;
        audit.metrics.appended(part, new, start);
        let were_there = new < part.len();
        audit.bus.send_receipt(&part.iter().map(|(arrival, _)| (tenant, arrival.id)).collect::<Vec<_>>(), were_there);
    }
    Ok(())
}
