//! Logs and spans. They carry ids and causes, never content or secrets.

mod logs;
mod spans;

pub use opentelemetry::{KeyValue, trace::SpanKind};

pub(crate) use self::spans::is_sent;
pub use self::{
    logs::Logs,
    spans::{Span, list, send},
};
use crate::{Service, Unfit};

#[derive(Debug, clap::Args)]
pub struct Telemetry {
    #[command(flatten)]
    logs: Logs,
    #[command(flatten)]
    traces: spans::Traces,
}

/// Dropping it sends the spans that are still queued.
#[must_use]
pub struct Started(());

impl Telemetry {
    pub fn start(&self, service: Service) -> Result<Started, Unfit> {
        self.logs.start()?;
        self.traces.start(service).map(Started)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        spans::flush();
    }
}
