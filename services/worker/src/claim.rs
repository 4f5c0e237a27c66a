//! Takes work from Postgres when NATS says to look, when a run ends, and at each sweep.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt};
use tokio::task::JoinSet;

use crate::{Worker, drive, every};

const CLAIM_BATCH: u32 = 64;

pub(crate) async fn run(worker: &Arc<Worker>) -> anyhow::Result<()> {
    let mut drivers = JoinSet::new();
    take_work(worker, &mut drivers).await?;
    let handed_over = async { while drivers.join_next().await.is_some() {} };
    if tokio::time::timeout(worker.settings.drain() + Duration::from_secs(5), handed_over).await.is_err() {
        tracing::warn!("some sessions were not handed over; they move on when their leases run out");
    }
    // A claim whose answer never came may have leases that no driver knows of.
    worker.promptly("give back the last leases", worker.store.expire_leases(Some(worker.id))).await;
    worker.bus.wake_any();
    Ok(())
}

/// Until the worker is to stop. A claim that is under way is heard out: Postgres would carry it out anyway, and might
/// take back a session that has just been handed over, with no driver to hand it over again.
async fn take_work(worker: &Arc<Worker>, drivers: &mut JoinSet<()>) -> anyhow::Result<()> {
    let Some(mut wake_ups) = worker.stop.run_until_cancelled(worker.bus.wake_ups()).await.transpose()? else {
        return Ok(());
    };
    let (mut sweep, mut tidy) = (every(worker.settings.sweep()), every(Duration::from_secs(60)));
    loop {
        tokio::select! {
            () = worker.stop.cancelled() => return Ok(()),
            Some(()) = wake_ups.next() => {}
            Some(_) = drivers.join_next() => {}
            _ = sweep.tick() => {
                worker.promptly("look for what has expired", worker.store.wake_sessions()).await;
            }
            _ = tidy.tick() => {
                worker.promptly("expire idempotency keys", worker.store.expire_idempotency_keys()).await;
            }
        }
        // One look answers every reason to look that has come so far.
        while let Some(Some(())) = wake_ups.next().now_or_never() {}
        while drivers.try_join_next().is_some() {}
        while !worker.stop.is_cancelled() && claim(worker, drivers).await == CLAIM_BATCH as usize {}
        worker.metrics.active.set(drivers.len() as i64);
    }
}

/// How many sessions it took.
async fn claim(worker: &Arc<Worker>, drivers: &mut JoinSet<()>) -> usize {
    let settings = &worker.settings;
    let room = settings.worker_runs.saturating_sub(drivers.len().try_into().unwrap_or(u32::MAX)).min(CLAIM_BATCH);
    if room == 0 {
        return 0;
    }
    let leases = worker
        .promptly(
            "look for work",
            worker.store.claim(worker.id, room, settings.tenant_runs, settings.lease(), settings.sandboxing.is_here()),
        )
        .await;
    leases
        .into_iter()
        .flatten()
        .map(|lease| drivers.spawn(drive::session(worker.clone(), lease)))
        .fold(0, |count, _| count + 1)
}
