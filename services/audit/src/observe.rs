//! The service's metrics, and its spans in runs' traces.

use std::collections::HashMap;

use remit_domain::{Action, RunId, Timestamp, TraceId};
use remit_platform::{
    clock,
    monitor::{self, Counter, Counters, Histogram, Registry, register},
    telemetry::{self, KeyValue, Span},
    trace::Place,
};
use remit_wire::{SealedRecord, id};
use uuid::Uuid;

use crate::arrival::Arrival;

pub(crate) struct Metrics {
    records: Counter,
    appends: Histogram,
    faults: Counters,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let faults = monitor::counters("kind", &["damaged", "malformed"]);
        Self {
            records: register(registry, "audit_records", "Records appended to the logs", Counter::default()),
            appends: register(registry, "audit_append_duration_seconds", "Time for one append", monitor::seconds()),
            faults: register(registry, "audit_faults", "Faults in the audit logs and their records", faults),
        }
    }

    pub(crate) fn fault(&self, kind: &'static str) {
        self.faults.get_or_create(&[("kind", kind)]).inc();
    }

    /// `new` of the records were not in the log yet.
    pub(crate) fn appended(&self, records: &[(Arrival, SealedRecord)], new: usize, start: Timestamp) {
        let end = clock::now();
        self.records.inc_by(new as u64);
        self.appends.observe(end.since(start).as_secs_f64());
        // A record that the API made belongs to its request's trace, and not its run's.
        let mut runs = HashMap::<(Uuid, RunId), i64>::new();
        let of_entries = records.iter().map(|(arrival, _)| &arrival.record);
        for record in of_entries.filter(|record| record.action.parse().is_ok_and(Action::is_of_an_entry)) {
            if let (Ok(trace), Ok(run)) = (id(&record.trace), id(&record.run)) {
                *runs.entry((trace, run)).or_default() += 1;
            }
        }
        for ((trace, run), count) in runs {
            telemetry::send(Place::of_run(TraceId(trace), run).child(), || {
                let mut span = Span::messaging("process", remit_bus::RECORDS, start, end);
                span.attributes.push(KeyValue::new("messaging.batch.message_count", count));
                span
            });
        }
    }
}
