//! Each request's span, its metrics and its line in the log.

use actix_web::{
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    middleware::Next,
    web::Data,
};
use remit_platform::{
    clock,
    monitor::{self, Counters, Gauge, Histograms, Registry, register},
    telemetry::{self, KeyValue, Span, SpanKind},
    trace::Place,
};

use crate::{Api, health};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

pub(crate) struct Metrics {
    requests: Histograms<[(&'static str, String); 3]>,
    pub(crate) open: Gauge,
    faults: Counters,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let (requests, faults) =
            (Histograms::new_with_constructor(monitor::seconds), monitor::counters("kind", &["check"]));
        Self {
            requests: register(registry, "http_request_duration_seconds", "Time to the head of an answer", requests),
            open: register(registry, "http_requests_open", "Requests, waits and streams in hand", Gauge::default()),
            faults: register(registry, "audit_faults", "Faults in the audit logs and their records", faults),
        }
    }

    pub(crate) fn log_fault(&self) {
        self.faults.get_or_create(&[("kind", "check")]).inc();
    }
}

/// It names the route and a known method, and never the path: those are the caller's own text.
pub(crate) async fn observe(
    api: Data<Api>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    if health::is_probe(request.path()) {
        return next.call(request).await;
    }
    let traceparent = request.headers().get("traceparent").and_then(|header| header.to_str().ok());
    let (place, start) = (Place::of_request(traceparent), clock::now());
    let method = METHODS.into_iter().find(|known| request.method() == *known).unwrap_or("_OTHER");
    let response = place.around(next.call(request)).await?;
    let (route, status, end) =
        (response.request().match_pattern().unwrap_or_default(), response.status(), clock::now());

    let labels = [("method", method.into()), ("route", route.clone()), ("status", status.as_str().into())];
    api.metrics.requests.get_or_create(&labels).observe(end.since(start).as_secs_f64());
    place.enter(|| tracing::debug!(%method, %route, status = status.as_u16(), "a request was answered"));
    telemetry::send(place, || Span {
        name: format!("{method} {route}").trim_end().into(),
        kind: SpanKind::Server,
        start,
        end,
        attributes: vec![
            KeyValue::new("http.request.method", method),
            KeyValue::new("http.route", route),
            KeyValue::new("http.response.status_code", i64::from(status.as_u16())),
        ],
        error: status.is_server_error().then(|| status.as_str().into()),
    });
    Ok(response)
}
