//! The routes that need no token.

use actix_web::{HttpResponse, web::Data};
use remit_platform::{
    Service,
    monitor::{self, Monitored, soon},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Api;

#[derive(Serialize, ToSchema)]
struct Alive {
    status: &'static str,
}

/// Each part is true if it answers.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `monitor::Readiness` writes")]
struct Readiness {
    /// `ready`; `degraded`, if only the database is sure; or `unavailable`.
    status: &'static str,
    postgres: bool,
    nats: bool,
    redis: bool,
    audit: bool,
}

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", tag = "service", responses((status = 200, description = "It is.", body = Alive)))]
pub(crate) async fn healthz() -> HttpResponse {
    HttpResponse::Ok().json(Alive { status: "alive" })
}

/// Whether requests can be served. That takes Postgres; without the other parts, Remit is slower but correct.
#[utoipa::path(get, path = "/readyz", tag = "service", responses(
    (status = 200, description = "They can.", body = Readiness),
    (status = 503, description = "They cannot.", body = Readiness),
))]
pub(crate) async fn readyz(api: Data<Api>) -> HttpResponse {
    api.readiness().await.response()
}

/// Probes are never refused for load, and are left out of traces and metrics.
pub(crate) fn is_probe(path: &str) -> bool {
    matches!(path, "/healthz" | "/readyz")
}

impl Monitored for Api {
    const SERVICE: Service = Service::Api;

    async fn readiness(&self) -> monitor::Readiness {
        let postgres = soon(async { self.store.ping().await.is_ok() });
        let (postgres, redis, audit) =
            tokio::join!(postgres, soon(self.limiter.is_up()), soon(self.bus.audit_answers()));
        monitor::Readiness { postgres, others: vec![("nats", self.bus.is_up()), ("redis", redis), ("audit", audit)] }
    }

    async fn before_scrape(&self) {
        self.metrics.open.set(self.room.open_requests() as i64);
    }
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", tag = "service", responses((status = 200, description = "OpenAPI 3.1.", body = Object)))]
pub(crate) async fn openapi_document() -> HttpResponse {
    static DOCUMENT: std::sync::LazyLock<utoipa::openapi::OpenApi> = std::sync::LazyLock::new(crate::openapi);
    HttpResponse::Ok().json(&*DOCUMENT)
}
