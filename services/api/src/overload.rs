//! Bounds on what one API process takes on. Past them it refuses at once, and says when to try again.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use actix_web::{
    HttpMessage,
    body::{BodySize, BoxBody, MessageBody},
    dev::{ServiceRequest, ServiceResponse},
    http::{StatusCode, header::RETRY_AFTER},
    middleware::Next,
    web::{Bytes, Data},
};
use clap::value_parser;
use remit_domain::TenantId;
use remit_platform::PerTenant;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Api, health,
    http::{Problem, Result},
};

#[derive(Debug, Clone, Copy, clap::Args)]
pub(crate) struct Bounds {
    /// The most requests that this process has open at once, with waits and streams
    #[arg(long, env = "REMIT_MAX_REQUESTS", default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    max_requests: u32,
    /// The most of them that are one tenant's
    #[arg(long, env = "REMIT_TENANT_REQUESTS", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    tenant_requests: u32,
    /// The most sessions of one tenant that may wait for a worker
    #[arg(long, env = "REMIT_TENANT_QUEUE", default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    tenant_queue: u32,
}

pub(crate) struct Room {
    bounds: Bounds,
    all: Arc<Semaphore>,
    tenants: PerTenant<Semaphore>,
}

/// One of a tenant's open requests. It is kept among the request's extensions.
pub(crate) struct TenantSeat {
    _seat: OwnedSemaphorePermit,
}

impl Room {
    pub(crate) fn new(bounds: Bounds) -> Self {
        Self { bounds, all: Arc::new(Semaphore::new(bounds.max_requests as usize)), tenants: PerTenant::default() }
    }

    pub(crate) fn open_requests(&self) -> usize {
        self.bounds.max_requests as usize - self.all.available_permits()
    }

    pub(crate) fn seat(&self, tenant: TenantId) -> Result<TenantSeat> {
        let most = self.bounds.tenant_requests;
        let seat = self.tenants.get(tenant, || Semaphore::new(most as usize)).try_acquire_owned();
        seat.map(|_seat| TenantSeat { _seat }).map_err(|_| {
            let detail =
                format!("The tenant has {most} requests and streams open, which is the limit. Try again shortly.");
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_requests", detail).with_header(RETRY_AFTER, 1)
        })
    }
}

pub(crate) async fn admit(
    api: Data<Api>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    if health::is_probe(request.path()) {
        return next.call(request).await;
    }
    let Ok(seat) = api.room.all.clone().try_acquire_owned() else {
        let detail = "This server has as many requests open as it takes. Try again shortly.";
        let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail);
        return Ok(request.error_response(problem.with_header(RETRY_AFTER, 1)));
    };
    let response = next.call(request).await?;
    let _seats = (seat, response.request().extensions_mut().remove());
    Ok(response.map_body(|_, body| BoxBody::new(Seated { body, _seats })))
}

/// A request is open until the last of its answer has gone.
struct Seated {
    body: BoxBody,
    _seats: (OwnedSemaphorePermit, Option<TenantSeat>),
}

impl MessageBody for Seated {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.body).poll_next(context)
    }
}

pub(crate) async fn watch_queues(api: &Api) -> Infallible {
    const PERIOD: Duration = Duration::from_secs(1);
    loop {
        // While Postgres is away, the last count stands.
        drop(tokio::time::timeout(5 * PERIOD, api.store.measure_queues(api.room.bounds.tenant_queue)).await);
        tokio::time::sleep(PERIOD).await;
    }
}
