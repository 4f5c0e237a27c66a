//! Logs, to standard error.

use std::{fmt, io::IsTerminal};

use serde_json::{Map, Value};
use tracing::{Event, Subscriber, field::Field};
use tracing_subscriber::{
    EnvFilter,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

use crate::{Unfit, clock, trace};

#[derive(Debug, clap::Args)]
pub struct Logs {
    /// Which lines to log, as a `tracing` filter
    #[arg(long, env = "REMIT_LOG", default_value = "warn,remit=info")]
    log: String,
    /// How to write them
    #[arg(long, env = "REMIT_LOG_FORMAT", value_enum, ignore_case = true, default_value_t = Format::Text)]
    log_format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logs {
    pub fn start(&self) -> Result<(), Unfit> {
        let filter = EnvFilter::try_new(&self.log).map_err(|error| Unfit::wrong("REMIT_LOG", error))?;
        // The MCP library logs whole messages.
        let filter = "rmcp=off".parse().into_iter().fold(filter, EnvFilter::add_directive);
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match self.log_format {
            Format::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
            Format::Json => logs.event_format(Json).init(),
        }
        Ok(())
    }
}

/// One flat object a line, with the trace where log stores look for it.
struct Json;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Json {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Map::new();
        let mut add = |name: &str, value: String| drop(line.insert(name.into(), value.into()));
        add("time", clock::now().to_string());
        add("level", event.metadata().level().as_str().to_lowercase());
        add("target", event.metadata().target().into());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| add(field.name(), format!("{value:?}")));
        if let Some(place) = trace::here() {
            add("trace_id", place.trace.to_string());
            add("span_id", place.span.to_string());
        }
        writeln!(writer, "{}", Value::Object(line))
    }
}
