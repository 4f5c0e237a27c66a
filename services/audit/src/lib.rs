//! The audit service. It appends records from JetStream to each tenant's log, signs the logs' checkpoints, and answers
//! the other services' questions. They have already checked who is asking.
//!
//! It has its own database role, which sees the logs and nothing else. It never learns a name or any content.

mod append;
mod arrival;
mod inspect;
mod intake;
mod keys;
mod log;
mod observe;
mod postings;
mod prove;
mod search;
mod upkeep;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use remit_bus::Bus;
use remit_platform::{
    Checkup, Common, Service,
    monitor::{self, Monitored, Readiness, Registry, soon},
    postgres::{self, Database},
    wait_for,
};
use tokio_util::sync::CancellationToken;

#[derive(Debug, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    keys: keys::AuditKeys,
    /// Copies of the audit stream that NATS keeps, when this service creates it
    #[arg(long, env = "REMIT_NATS_REPLICAS", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=5))]
    nats_replicas: u8,
    /// After a key was lost: sign, as they stand, the logs that no given key has signed, and say so in each
    #[arg(long)]
    adopt_logs: bool,
}

/// What all of the service's tasks share.
struct Audit {
    log: log::Log,
    bus: Bus,
    has_stream: AtomicBool,
    for_probes: Database,
    metrics: observe::Metrics,
}

impl Monitored for Audit {
    const SERVICE: Service = Service::Audit;

    async fn readiness(&self) -> Readiness {
        let others = vec![("nats", self.bus.is_up()), ("jetstream", self.has_stream.load(Ordering::Relaxed))];
        Readiness { postgres: soon(self.for_probes.is_up()).await, others }
    }
}

/// Stopping needs no care: a record that was not confirmed is sent again, and one that was logged is not logged twice.
pub async fn run(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let (common, mut registry) = (&settings.common, Registry::default());
    let _telemetry = common.telemetry.start(Service::Audit)?;
    let database = Database::open(common, Service::Audit)?;
    let audit = Arc::new(Audit {
        has_stream: AtomicBool::default(),
        for_probes: database.reserve(),
        log: log::Log::new(database, settings.keys.open(common)?),
        bus: Bus::connect(&common.nats, Service::Audit).await?,
        metrics: observe::Metrics::new(&mut registry),
    });
    let working = async {
        wait_for(async || common.postgres.check(Service::Audit).await).await?;
        work(&audit, &settings).await
    };
    tokio::select! {
        () = stop.cancelled() => Ok(()),
        ended = working => ended,
        Err(unfit) = wait_for(async || remit_bus::check(&common.nats, Service::Audit).await) => Err(unfit.into()),
        Err(unfit) = monitor::serve(common.monitor_listen, audit.clone(), registry) => Err(unfit.into()),
    }
}

async fn work(audit: &Audit, settings: &Settings) -> anyhow::Result<()> {
    let Audit { log, bus, .. } = audit;
    let answering = async {
        tokio::try_join!(
            bus.answer_audit(async |tenant, query| log.page(tenant, query).await),
            bus.answer_audit(async |tenant, count| log.count(tenant, count).await),
            bus.answer_audit(async |tenant, wanted| log.prove(tenant, wanted).await),
            bus.answer_audit(async |tenant, wanted| log.attest(tenant, wanted).await),
            bus.answer_audit(async |tenant, block| log.inspect(tenant, block).await),
            bus.answer_audit(async |tenant, ids| log.lacks(tenant, ids).await),
        )
    };
    tracing::info!("the audit service has started");
    tokio::select! {
        ended = answering => Ok(ended.map(drop)?),
        unfit = intake::run(audit, settings.nats_replicas.into()) => Err(unfit.into()),
        never = upkeep::run(log, settings.adopt_logs) => match never {},
    }
}

pub async fn examine(Settings { common, keys, .. }: Settings) -> Checkup {
    let mut checkup = Checkup::of(&common);
    checkup.pass("The audit keys can be used", keys.open(&common));
    postgres::examine(&common, Service::Audit, &mut checkup).await;
    remit_bus::examine(&common.nats, Service::Audit, &mut checkup).await;
    checkup
}
