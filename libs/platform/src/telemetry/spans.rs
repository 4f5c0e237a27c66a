//! Spans, over OTLP. Each is sent whole once it has ended, with the ids that `trace.rs` gave it.

use std::{
    sync::OnceLock,
    time::{Duration, UNIX_EPOCH},
};

use opentelemetry::{
    InstrumentationScope, KeyValue,
    trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceState},
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SpanData, SpanProcessor},
};
use remit_domain::{Timestamp, TraceId};
use url::Url;

use crate::{Service, Unfit, trace::Place};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

static SENDER: OnceLock<Sender> = OnceLock::new();

struct Sender {
    batches: BatchSpanProcessor,
    scope: InstrumentationScope,
    ratio: f64,
}

#[derive(Debug, clap::Args)]
pub(super) struct Traces {
    /// A collector that takes OTLP over HTTP, such as http://collector:4318
    #[arg(long, env = ENDPOINT, hide_env_values = true)]
    otlp_endpoint: Option<String>,
    /// Or the whole URL that spans are posted to
    #[arg(long, env = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", hide_env_values = true)]
    otlp_traces_endpoint: Option<String>,
    /// The share of traces that are sent, from 0 to 1
    #[arg(long, env = "REMIT_TRACE_RATIO", default_value_t = 1.0, value_parser = ratio)]
    trace_ratio: f64,
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or("it must be a number from 0 to 1")
}

impl Traces {
    pub(super) fn start(&self, service: Service) -> Result<(), Unfit> {
        // OpenTelemetry counts an empty variable as unset. The URL may hold a token, so no message repeats it.
        let given = |setting: &Option<String>| setting.clone().filter(|text| !text.is_empty());
        let url = match (given(&self.otlp_traces_endpoint), given(&self.otlp_endpoint)) {
            (Some(whole), _) => whole,
            (None, Some(base)) => format!("{}/v1/traces", base.trim_end_matches('/')),
            (None, None) => return Ok(()),
        };
        if !Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(Unfit::wrong(ENDPOINT, "it is not a URL such as http://collector:4318"));
        }
        let exporter = SpanExporter::builder().with_http().with_endpoint(url).build();
        let exporter = exporter.map_err(|error| Unfit::wrong(ENDPOINT, error))?;
        let config =
            BatchConfigBuilder::default().with_max_queue_size(8192).with_scheduled_delay(Duration::from_secs(1));
        let mut batches = BatchSpanProcessor::builder(exporter).with_batch_config(config.build()).build();
        let resource = Resource::builder()
            .with_service_name(format!("remit-{}", service.name()))
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        batches.set_resource(&resource.build());
        let scope = InstrumentationScope::builder("remit").build();
        SENDER.get_or_init(|| Sender { batches, scope, ratio: self.trace_ratio });
        Ok(())
    }
}

pub struct Span {
    pub name: String,
    pub kind: SpanKind,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attributes: Vec<KeyValue>,
    /// Its `error.type`.
    pub error: Option<String>,
}

/// `None` if tracing is off. The trace's id alone decides, so that all services agree.
pub(crate) fn is_sent(trace: TraceId) -> Option<bool> {
    // W3C asks only for the last seven bytes to be random.
    const RANDOM: u64 = 1 << 56;
    Some(((trace.0.as_u64_pair().1 % RANDOM) as f64) < SENDER.get()?.ratio * RANDOM as f64)
}

/// Never waits, and describes the span only if it is to be sent.
pub fn send(place: Place, describe: impl FnOnce() -> Span) {
    let (Some(sender), Some(true)) = (SENDER.get(), is_sent(place.trace)) else { return };
    let Span { name, kind, start, end, mut attributes, error } = describe();
    let time = |at: Timestamp| UNIX_EPOCH + at.since(Timestamp::from_micros(0));
    let status = if error.is_some() { Status::error("") } else { Status::Unset };
    attributes.extend(error.map(|error| KeyValue::new("error.type", error)));
    let (trace, span) = (place.trace.0.as_u128().into(), place.span.0.into());
    sender.batches.on_end(SpanData {
        span_context: SpanContext::new(trace, span, TraceFlags::SAMPLED, false, TraceState::NONE),
        parent_span_id: place.parent.map_or(SpanId::INVALID, |parent| parent.0.into()),
        parent_span_is_remote: place.parent.is_some() && matches!(kind, SpanKind::Server | SpanKind::Consumer),
        span_kind: kind,
        name: name.into(),
        start_time: time(start),
        // Its start may have been read from another machine's clock.
        end_time: time(end.max(start)),
        attributes,
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status,
        instrumentation_scope: sender.scope.clone(),
    });
}

pub(super) fn flush() {
    drop(SENDER.get().map(|sender| sender.batches.shutdown_with_timeout(Duration::from_millis(500))));
}

impl Span {
    /// For a message over NATS. `operation` is `send` or `process`.
    pub fn messaging(operation: &'static str, subject: &'static str, start: Timestamp, end: Timestamp) -> Self {
        let attributes = vec![
            KeyValue::new("messaging.system", "nats"),
            KeyValue::new("messaging.operation.name", operation),
            KeyValue::new("messaging.operation.type", operation),
            KeyValue::new("messaging.destination.name", subject),
        ];
        let kind = if operation == "send" { SpanKind::Producer } else { SpanKind::Consumer };
        Self { name: format!("{operation} {subject}"), kind, start, end, attributes, error: None }
    }
}

pub fn list(key: &'static str, values: impl IntoIterator<Item = &'static str>) -> KeyValue {
    KeyValue::new(
        key,
        opentelemetry::Value::Array(
            values.into_iter().map(Into::into).collect::<Vec<opentelemetry::StringValue>>().into(),
        ),
    )
}
