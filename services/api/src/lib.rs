//! The API service. It authenticates, checks scope and audience, puts input in a session's inbox and wakes a worker.
//!
//! It never writes a journal, calls a model or a tool, or reads a stored credential. `routes.rs` lists what it serves.

mod a2a;
mod approvals;
mod audit;
mod auth;
mod callbacks;
mod calls;
mod chores;
mod console;
mod credentials;
mod definitions;
mod documents;
mod doors;
mod entries;
mod events;
mod examine;
mod files;
mod grants;
mod health;
mod http;
mod identity;
mod inquiry;
mod lifecycle;
mod manifest;
mod mcp_servers;
mod memories;
mod observe;
mod output;
mod overload;
mod policy;
mod questions;
mod reference;
mod replay;
mod routes;
mod runs;
mod schedules;
mod scim;
mod scopes;
mod sessions;
mod skills;
mod stops;
mod usage;
mod webhooks;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use actix_web::{
    HttpServer,
    dev::Server,
    http::{StatusCode, header::RETRY_AFTER},
    middleware::{DefaultHeaders, from_fn},
    web::Data,
};
use remit_bus::Bus;
use remit_domain::{limits, names};
use remit_platform::{
    Common, RateLimiter, Rates, Redis, Service, Unfit, Vault, VaultKey, clock,
    egress::{Egress, Networks},
    monitor::{self, Registry},
    postgres::Database,
    telemetry::{self, Span},
    trace, wait_for,
};
use remit_store::{Delivery, Store, TenantTx};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

pub use crate::{
    auth::dev,
    console::ConsoleFiles,
    documents::extract,
    examine::examine,
    manifest::{read_document, read_graphs, schema as manifest_schema, write_document},
    routes::openapi,
};

/// Longer than clients and load balancers keep an idle connection, so that none is closed just as it is used again.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The address to serve HTTP on
    #[arg(long, env = "REMIT_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    redis: Redis,
    #[command(flatten)]
    bounds: overload::Bounds,
    #[command(flatten)]
    rates: Rates,
    #[command(flatten)]
    vault: VaultKey,
    #[command(flatten)]
    trust: auth::TrustSettings,
    #[command(flatten)]
    networks: Networks,
    /// How often each tenant's retention is applied and its audit log is checked
    #[arg(long, env = "REMIT_CHORE_SECONDS", default_value_t = 86_400, value_parser = clap::value_parser!(u64).range(1..=31_536_000))]
    chore_seconds: u64,
}

/// What every request shares.
struct Api {
    store: Store,
    bus: Bus,
    limiter: RateLimiter,
    vault: Vault,
    verifier: auth::Verifier,
    long_jobs: Arc<Semaphore>,
    room: overload::Room,
    metrics: observe::Metrics,
    refusals: auth::Refusals,
    console: ConsoleFiles,
    /// Ends waits and streams, so that their clients move to another process.
    stop: CancellationToken,
}

impl Api {
    /// For a change of rights, which may have put waiting runs back in the queue.
    async fn commit(&self, tx: TenantTx) -> remit_store::Result<()> {
        tx.commit().await.inspect(|()| self.bus.wake_any())
    }

    /// A place for a replay, a check or an export, until it is dropped.
    fn long_job(&self) -> http::Result<OwnedSemaphorePermit> {
        self.long_jobs.clone().try_acquire_owned().map_err(|_| {
            let detail = format!(
                "{} replays, checks or exports are under way, which is the limit. Try again shortly.",
                limits::REPLAYS
            );
            http::Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_replays", detail).with_header(RETRY_AFTER, 5)
        })
    }

    /// Call this once the mail has committed.
    fn deliver(&self, delivery: Delivery) {
        if delivery.is_urgent {
            self.bus.wake(delivery.worker, delivery.session);
        }
        if let (Some(run), Some(request)) = (delivery.begins, trace::here()) {
            let start = clock::time_of(run.uuid());
            telemetry::send(request.handing_over(run), || {
                Span::messaging("send", remit_bus::WORK, start, clock::now())
            });
        }
    }
}

/// Serves until `stop`, and then finishes the requests in hand.
pub async fn run(settings: Settings, console: ConsoleFiles, stop: CancellationToken) -> anyhow::Result<()> {
    let (common, mut registry) = (&settings.common, Registry::default());
    let _telemetry = common.telemetry.start(Service::Api)?;
    let bus = Bus::connect(&common.nats, Service::Api).await?;
    let api = Data::new(Api {
        store: Store::open(Database::open(common, Service::Api)?, bus.audit_sender()),
        bus: bus.clone(),
        limiter: RateLimiter::open(&settings.redis, settings.rates)?,
        vault: settings.vault.open(common)?,
        verifier: auth::Verifier::new(&settings.trust, Egress::new(&settings.networks)?, common.development)?,
        long_jobs: Arc::new(Semaphore::new(limits::REPLAYS)),
        room: overload::Room::new(settings.bounds),
        metrics: observe::Metrics::new(&mut registry),
        refusals: auth::Refusals::default(),
        console,
        stop: stop.clone(),
    });
    let server = listen(api.clone(), settings.listen)?;
    tracing::info!(address = %settings.listen, "the API has started");
    let in_the_background = async {
        wait_for(async || common.postgres.check(Service::Api).await).await?;
        let chores = chores::run(api.clone(), Duration::from_secs(settings.chore_seconds));
        Ok::<_, Unfit>(tokio::join!(chores, overload::watch_queues(&api)).0)
    };
    tokio::select! {
        ended = server => ended?,
        Err(unfit) = in_the_background => Err(unfit)?,
        Err(unfit) = wait_for(async || remit_bus::check(&common.nats, Service::Api).await) => Err(unfit)?,
        Err(unfit) = wait_for(async || settings.redis.check().await) => Err(unfit)?,
        Err(unfit) = monitor::serve(common.monitor_listen, api.clone().into_inner(), registry) => Err(unfit)?,
    }
    bus.flush().await;
    Ok(())
}

fn listen(api: Data<Api>, address: SocketAddr) -> Result<Server, Unfit> {
    let stop = api.stop.clone();
    let app = move || {
        let headers =
            DefaultHeaders::new().add(("Cache-Control", "no-store")).add(("X-Content-Type-Options", "nosniff"));
        actix_web::App::new()
            .app_data(api.clone())
            .wrap(from_fn(overload::admit))
            .wrap(from_fn(routes::reword_problems))
            .wrap(headers)
            .wrap(from_fn(observe::observe))
            .configure(routes::configure)
            .configure(console::configure)
    };
    let server = HttpServer::new(app)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        .shutdown_signal(stop.cancelled_owned())
        .shutdown_timeout(5);
    let wrong = |error| Unfit::wrong("REMIT_LISTEN", format!("cannot listen on {address}: {error}"));
    Ok(server.bind(address).map_err(wrong)?.run())
}
