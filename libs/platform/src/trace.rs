//! The span that the work in hand belongs to.
//!
//! A run outlives the processes that work on it, so none can hold its spans open. Their ids are derived from the
//! run's, and any service can hang a span under them without having been told.

use std::{fmt, num::NonZeroU64};

use remit_domain::{RunId, TraceId};
use uuid::Uuid;

tokio::task_local! {
    static HERE: Place;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SpanId(pub(crate) u64);

/// A span's place in its trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub trace: TraceId,
    pub span: SpanId,
    pub(crate) parent: Option<SpanId>,
}

impl SpanId {
    fn random() -> Self {
        Self(rand::random::<NonZeroU64>().get())
    }

    /// The lower half of a run's id is random but for its top two bits, which are never both zero.
    fn of_run(run: RunId, part: u64) -> Self {
        Self(run.uuid().as_u64_pair().1 ^ part)
    }
}

impl fmt::Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Place {
    /// Under the span that a W3C `traceparent` header names, or else at the root of a new trace.
    pub fn of_request(traceparent: Option<&str>) -> Self {
        let given = traceparent.and_then(|header| {
            let mut parts = header.trim().split('-').skip(1);
            let (trace, span) = (parts.next()?.parse().ok()?, parts.next().filter(|span| span.len() == 16)?);
            Some((trace, u64::from_str_radix(span, 16).ok().filter(|span| *span != 0).map(SpanId)?))
        });
        let (trace, parent) = given.unzip();
        Self { trace: trace.unwrap_or_else(|| Uuid::from_u128(rand::random()).into()), span: SpanId::random(), parent }
    }

    /// Where the request hands a new run to the workers.
    pub fn handing_over(self, run: RunId) -> Self {
        Self { span: SpanId::of_run(run, 1), ..self.child() }
    }

    /// The run as a whole, under its hand-over.
    pub fn of_run(trace: TraceId, run: RunId) -> Self {
        Self { trace, span: SpanId::of_run(run, 0), parent: Some(SpanId::of_run(run, 1)) }
    }

    pub fn child(self) -> Self {
        Self { trace: self.trace, span: SpanId::random(), parent: Some(self.span) }
    }

    pub fn around<T>(self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        HERE.scope(self, work)
    }

    /// For log lines.
    pub fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        HERE.sync_scope(self, work)
    }

    /// The header for an outgoing request, if tracing is on.
    pub(crate) fn traceparent(self) -> Option<String> {
        let is_sent = crate::telemetry::is_sent(self.trace)?;
        Some(format!("00-{}-{}-0{}", self.trace, self.span, u8::from(is_sent)))
    }
}

pub fn here() -> Option<Place> {
    HERE.try_get().ok()
}

pub fn current() -> Option<TraceId> {
    here().map(|place| place.trace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_traceparent_starts_a_new_trace() {
        let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
        let place = |span: &str| Place::of_request(Some(&format!("00-{trace}-{span}-01")));
        let good = place("00f067aa0ba902b7");
        assert_eq!((good.trace.to_string().as_str(), good.parent), (trace, Some(SpanId(0x00f0_67aa_0ba9_02b7))));
        for bad in ["", "0000000000000000", "f067aa", "not-hex-not-hex-"].map(place) {
            assert_eq!((bad.trace == good.trace, bad.parent), (false, None));
        }
    }
}
