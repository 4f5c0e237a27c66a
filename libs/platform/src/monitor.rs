//! `/metrics`, `/healthz` and `/readyz`, on an address of their own.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use actix_web::{App, HttpResponse, HttpServer, web};
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, info::Info},
    registry::Metric,
};
pub use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use serde_json::{Map, Value, json};

use crate::{Service, Unfit};

/// Counters that differ in one label.
pub type Counters = Family<[(&'static str, &'static str); 1], Counter>;
pub type Histograms<Labels> = Family<Labels, Histogram, fn() -> Histogram>;

/// From a quick commit to a slow model.
pub fn seconds() -> Histogram {
    Histogram::new([0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0])
}

/// Each starts at zero, since a rate does not see the step that makes a series appear.
pub fn counters(label: &'static str, values: &[&'static str]) -> Counters {
    let family = Counters::default();
    values.iter().for_each(|value| drop(family.get_or_create(&[(label, value)])));
    family
}

pub fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(format!("remit_{name}"), help, metric.clone());
    metric
}

/// Whether each server answers. Only Postgres is needed; without the others, Remit is slower but correct.
pub struct Readiness {
    pub postgres: bool,
    pub others: Vec<(&'static str, bool)>,
}

impl Readiness {
    pub fn response(&self) -> HttpResponse {
        let (mut response, status) = match (self.postgres, self.others.iter().all(|(_, is_up)| *is_up)) {
            (true, true) => (HttpResponse::Ok(), "ready"),
            (true, false) => (HttpResponse::Ok(), "degraded"),
            (false, _) => (HttpResponse::ServiceUnavailable(), "unavailable"),
        };
        let servers = self.servers().map(|(server, is_up)| (server.into(), is_up.into()));
        response.json([("status".into(), status.into())].into_iter().chain(servers).collect::<Map<String, Value>>())
    }

    fn servers(&self) -> impl Iterator<Item = (&'static str, bool)> {
        [("postgres", self.postgres)].into_iter().chain(self.others.clone())
    }
}

/// False if it takes longer than a probe waits.
pub async fn soon(check: impl Future<Output = bool>) -> bool {
    tokio::time::timeout(Duration::from_millis(900), check).await.unwrap_or(false)
}

/// A service, as its monitor sees it.
pub trait Monitored: Send + Sync + 'static {
    const SERVICE: Service;

    fn readiness(&self) -> impl Future<Output = Readiness> + Send;

    /// Sets the gauges that are read rather than counted.
    fn before_scrape(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// Returns only if the address cannot be used.
pub async fn serve<M: Monitored>(
    address: Option<SocketAddr>,
    service: Arc<M>,
    mut registry: Registry,
) -> Result<Infallible, Unfit> {
    let Some(address) = address else { return std::future::pending().await };
    let build = Info::new([("version", env!("CARGO_PKG_VERSION")), ("service", M::SERVICE.name())]);
    registry.register("remit_build", "The version that is running", build);
    let up = register(&mut registry, "server_up", "Whether a server answers", Family::<_, Gauge>::default());
    let (registry, runtime) = (Arc::new(registry), tokio::runtime::Handle::current());

    // A connection lives on the runtime that made it, so the service's own does the looking.
    let look = move |is_scrape: bool| {
        let service = service.clone();
        runtime.spawn(async move {
            let gauges = soon(async {
                if is_scrape {
                    service.before_scrape().await;
                }
                true
            });
            tokio::join!(service.readiness(), gauges).0
        })
    };
    let app = move || {
        let (probe, look, up, registry) = (look.clone(), look.clone(), up.clone(), registry.clone());
        let readyz = move || {
            let readiness = probe(false);
            async { readiness.await.map_or_else(|_| HttpResponse::ServiceUnavailable().finish(), |it| it.response()) }
        };
        let metrics = move || {
            let (readiness, up, registry) = (look(true), up.clone(), registry.clone());
            async move {
                for (server, is_up) in readiness.await.iter().flat_map(Readiness::servers) {
                    up.get_or_create(&[("server", server)]).set(is_up.into());
                }
                exposition(&registry)
            }
        };
        App::new()
            .route("/healthz", web::get().to(async || HttpResponse::Ok().json(json!({"status": "alive"}))))
            .route("/readyz", web::get().to(readyz))
            .route("/metrics", web::get().to(metrics))
    };
    let wrong = |error| Unfit::wrong("REMIT_MONITOR_LISTEN", format!("cannot listen on {address}: {error}"));
    HttpServer::new(app).workers(1).disable_signals().bind(address).map_err(wrong)?.run().await.map_err(wrong)?;
    std::future::pending().await
}

fn exposition(registry: &Registry) -> HttpResponse {
    let mut text = String::new();
    match encode(&mut text, registry) {
        Ok(()) => {
            HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text)
        }
        Err(_) => HttpResponse::InternalServerError().finish(),
    }
}
