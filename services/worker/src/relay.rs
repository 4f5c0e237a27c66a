//! Sees every audit record from the outbox into the log, whoever wrote it and whatever NATS loses.

use std::{convert::Infallible, time::Duration};

use futures_util::StreamExt;
use remit_wire::SealedRecord;
use tokio::sync::mpsc;

use crate::{Worker, every};

const RESEND_BATCH: i32 = 5000;

pub(crate) async fn take_receipts(worker: &Worker) -> anyhow::Result<()> {
    let mut receipts = worker.bus.receipts().await?.ready_chunks(16);
    while let Some(receipts) = receipts.next().await {
        worker.promptly("clear the outbox", worker.store.forget_logged_records(&receipts.concat())).await;
    }
    anyhow::bail!("the connection to NATS has closed")
}

pub(crate) async fn keep_resending(worker: &Worker, records: &mpsc::Sender<SealedRecord>) -> Infallible {
    let mut timer = every(Duration::from_millis(500));
    loop {
        timer.tick().await;
        if !worker.bus.is_up() {
            continue;
        }
        for record in
            worker.promptly("read the outbox", worker.store.overdue_records(RESEND_BATCH)).await.unwrap_or_default()
        {
            drop(records.send(record).await);
        }
    }
}

pub(crate) async fn watch_backlog(worker: &Worker) -> Infallible {
    let mut timer = every(Duration::from_secs(1));
    loop {
        timer.tick().await;
        let count = worker.store.backlogged_tenants(worker.settings.audit_backlog);
        let Some(backlogged) = worker.promptly("count the outbox", count).await else { continue };
        if *worker.backlogged.borrow() != backlogged {
            match backlogged.len() {
                0 => tracing::info!("the audit log has caught up"),
                tenants => {
                    tracing::warn!(tenants, "the audit log is too far behind, so these tenants' new actions wait")
                }
            }
            worker.backlogged.send_replace(backlogged);
        }
    }
}
