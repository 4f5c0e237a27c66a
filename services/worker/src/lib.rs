//! The worker service. It leases sessions and drives their runs; `drive.rs` has the loop.
//!
//! It serves no requests, and keeps nothing that another worker would miss.

mod acts;
mod budget;
mod claim;
mod drive;
mod errands;
mod examine;
mod inquiries;
mod leases;
mod metrics;
mod notices;
mod pace;
mod relay;
mod rules;
mod sandbox;
mod sinks;
mod spans;
mod timers;

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use clap::value_parser;
use remit_adapters::Adapters;
pub use remit_adapters::keep_sandbox;
use remit_bus::Bus;
use remit_domain::{TenantId, WorkerId};
use remit_platform::{
    Common, Service, VaultKey, clock,
    egress::{Egress, Networks},
    monitor::{self, Registry},
    postgres::Database,
    wait_for,
};
use remit_store::Store;
use remit_wire::SealedRecord;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

pub use crate::{examine::examine, sandbox::KEEPER_COMMAND};

#[derive(Debug, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    vault: VaultKey,
    #[command(flatten)]
    networks: Networks,
    #[command(flatten)]
    sandboxing: sandbox::Sandboxing,
    /// The most sessions that this worker drives at once
    #[arg(long, env = "REMIT_WORKER_RUNS", default_value_t = 5000, value_parser = value_parser!(u32).range(1..))]
    worker_runs: u32,
    /// The most sessions of one tenant that all workers together drive at once
    #[arg(long, env = "REMIT_TENANT_RUNS", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    tenant_runs: u32,
    /// How long a silent worker keeps its sessions
    #[arg(long, env = "REMIT_LEASE_SECONDS", default_value_t = 9, value_parser = value_parser!(u64).range(1..=3600))]
    lease_seconds: u64,
    /// After SIGTERM, how long to wait for the answers to calls that cannot be repeated
    #[arg(long, env = "REMIT_DRAIN_SECONDS", default_value_t = 3, value_parser = value_parser!(u64).range(..=3600))]
    drain_seconds: u64,
    /// While this many audit records are not yet in the log, the tenants whose records are overdue begin no action
    #[arg(long, env = "REMIT_AUDIT_BACKLOG", default_value_t = 100_000, value_parser = value_parser!(u32).range(1..))]
    audit_backlog: u32,
}

impl Settings {
    fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_seconds)
    }

    fn sweep(&self) -> Duration {
        (self.lease() / 5).min(Duration::from_secs(1))
    }

    fn drain(&self) -> Duration {
        Duration::from_secs(self.drain_seconds)
    }
}

/// What all of a worker's tasks share.
struct Worker {
    id: WorkerId,
    settings: Settings,
    store: Store,
    bus: Bus,
    adapters: Adapters,
    leases: leases::Leases,
    metrics: metrics::Metrics,
    /// The tenants whose new actions wait for the audit log.
    backlogged: watch::Sender<BTreeSet<TenantId>>,
    stop: CancellationToken,
}

impl Worker {
    /// For the chores that come round again. A connection that has died silently must not stop one for good.
    async fn promptly<T>(&self, chore: &str, work: impl Future<Output = remit_store::Result<T>>) -> Option<T> {
        let outcome = tokio::time::timeout(Duration::from_secs(3), work).await;
        let outcome = outcome.unwrap_or_else(|_| Err("Postgres did not answer in time".into()));
        outcome.inspect_err(|error| tracing::warn!("could not {chore}: {error}")).ok()
    }
}

/// Works until `stop`, then hands its sessions over.
pub async fn run(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let (common, mut registry) = (&settings.common, Registry::default());
    let _telemetry = common.telemetry.start(Service::Worker)?;
    let bus = Bus::connect(&common.nats, Service::Worker).await?;
    let records = bus.audit_sender();
    let store = Store::open(Database::open(common, Service::Worker)?, records.clone());
    let adapters = Adapters::new(
        settings.vault.open(common)?,
        Egress::new(&settings.networks)?,
        store.clone(),
        settings.sandboxing.open()?,
    )?;
    let (id, leases, backlogged) = (clock::new_id(), leases::Leases::default(), watch::Sender::default());
    let metrics = metrics::Metrics::new(&mut registry);
    let worker = Arc::new(Worker { id, settings, store, bus, adapters, leases, metrics, backlogged, stop });
    let common = &worker.settings.common;
    tokio::select! {
        ended = work(&worker, &records) => ended?,
        Err(unfit) = wait_for(async || remit_bus::check(&common.nats, Service::Worker).await) => Err(unfit)?,
        Err(unfit) = monitor::serve(common.monitor_listen, worker.clone(), registry) => Err(unfit)?,
    }
    worker.bus.flush().await;
    Ok(())
}

async fn work(worker: &Arc<Worker>, records: &mpsc::Sender<SealedRecord>) -> anyhow::Result<()> {
    let postgres = wait_for(async || worker.settings.common.postgres.check(Service::Worker).await);
    let Some(()) = worker.stop.run_until_cancelled(postgres).await.transpose()? else { return Ok(()) };
    tracing::info!(worker = %worker.id, "the worker has started");
    tokio::select! {
        ended = claim::run(worker) => ended,
        ended = leases::pass_on_mail(worker) => ended,
        ended = relay::take_receipts(worker) => ended,
        never = leases::keep_renewing(worker) => match never {},
        never = leases::keep_expiring(worker) => match never {},
        never = relay::keep_resending(worker, records) => match never {},
        never = errands::keep_following(worker) => match never {},
        never = timers::keep_firing(worker) => match never {},
        never = inquiries::keep_answering(worker) => match never {},
        never = notices::keep_sending(worker) => match never {},
        never = sinks::keep_pushing(worker) => match never {},
        never = relay::watch_backlog(worker) => match never {},
    }
}

/// Does the chores that `claim` finds in Postgres, a number at once. It looks at each `period`, and when one ends.
async fn keep_claiming<T, Claimed, Done>(
    worker: &Arc<Worker>,
    what: &str,
    period: Duration,
    claim: impl Fn(i32) -> Claimed,
    work: impl Fn(Arc<Worker>, T) -> Done,
) -> Infallible
where
    Claimed: Future<Output = remit_store::Result<Vec<T>>>,
    Done: Future<Output = ()> + Send + 'static,
{
    const AT_ONCE: usize = 256;
    let (mut timer, mut chores) = (every(period), JoinSet::new());
    loop {
        tokio::select! {
            _ = timer.tick() => {}
            Some(_) = chores.join_next() => {}
        }
        while chores.try_join_next().is_some() {}
        for chore in worker.promptly(what, claim((AT_ONCE - chores.len()).min(32) as i32)).await.unwrap_or_default() {
            chores.spawn(work(worker.clone(), chore));
        }
    }
}

/// A timer whose first tick is now, and which does not make up for ticks that it missed.
fn every(period: Duration) -> tokio::time::Interval {
    let mut timer = tokio::time::interval(period);
    timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    timer
}
