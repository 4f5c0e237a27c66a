//! What the worker counts, and what it reports to probes.

use std::{sync::atomic::AtomicU64, time::Duration};

use remit_domain::{Action, AuditEvent};
use remit_platform::{
    Service,
    monitor::{
        self, Counter, Counters, Gauge, Histogram, Histograms, Monitored, Readiness, Registry, counters, register, soon,
    },
};

use crate::Worker;

type Seconds = Gauge<f64, AtomicU64>;

pub(crate) struct Metrics {
    pub(crate) active: Gauge,
    pub(crate) abandoned: Counter,
    pub(crate) commits: Histogram,
    steps: Histograms<[(&'static str, &'static str); 2]>,
    verdicts: Counters,
    tool_results: Counters,
    tokens: Counters,
    runs: Counters,
    queued: Gauge,
    queue_age: Seconds,
    unlogged: Gauge,
    audit_lag: Seconds,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let steps: Histograms<_> = Histograms::new_with_constructor(monitor::seconds);
        for (kind, outcome) in ["model", "tool", "hook"].into_iter().flat_map(|kind| [(kind, "ok"), (kind, "error")]) {
            drop(steps.get_or_create(&[("kind", kind), ("outcome", outcome)]));
        }
        let verdicts = counters("decision", &["allow", "ask", "deny"]);
        let (results, tokens) =
            (counters("outcome", &["ok", "error", "unknown"]), counters("type", &["input", "output"]));
        let runs = counters("status", &["completed", "failed", "cancelled"]);
        Self {
            active: register(registry, "sessions_active", "Sessions that this worker drives", Gauge::default()),
            abandoned: register(registry, "sessions_abandoned", "Sessions left to another worker", Counter::default()),
            commits: register(registry, "commit_duration_seconds", "Time to commit a turn", monitor::seconds()),
            steps: register(registry, "step_duration_seconds", "Time for one call of a model, tool or hook", steps),
            verdicts: register(registry, "verdicts", "The gate's verdicts on tool calls", verdicts),
            tool_results: register(registry, "tool_results", "Results of tool calls", results),
            tokens: register(registry, "tokens", "Tokens that models have reported", tokens),
            runs: register(registry, "runs", "Runs that have ended", runs),
            queued: register(registry, "queue_sessions", "Sessions that wait for a worker", Gauge::default()),
            queue_age: register(registry, "queue_age_seconds", "The longest wait for a worker", Gauge::default()),
            unlogged: register(registry, "audit_backlog_records", "Records not yet in the log", Gauge::default()),
            audit_lag: register(registry, "audit_lag_seconds", "The longest wait for the log", Gauge::default()),
        }
    }

    pub(crate) fn step(&self, kind: &'static str, failed: bool, took: Duration) {
        let outcome = if failed { "error" } else { "ok" };
        self.steps.get_or_create(&[("kind", kind), ("outcome", outcome)]).observe(took.as_secs_f64());
    }

    /// Counts what has committed, so the figures agree with the audit log.
    pub(crate) fn count(&self, AuditEvent { action, about, .. }: &AuditEvent) {
        let add =
            |counters: &Counters, label, value, count| _ = counters.get_or_create(&[(label, value)]).inc_by(count);
        match (action, about.decision, about.outcome, about.usage) {
            (Action::ToolCall, Some(decision), ..) => add(&self.verdicts, "decision", decision, 1),
            (Action::ToolResult, _, Some(outcome), _) => add(&self.tool_results, "outcome", outcome, 1),
            (Action::RunEnd, _, Some(status), _) => add(&self.runs, "status", status, 1),
            (Action::ModelResult, .., Some(usage)) => {
                add(&self.tokens, "type", "input", usage.capped().input_tokens);
                add(&self.tokens, "type", "output", usage.capped().output_tokens);
            }
            _ => {}
        }
    }
}

impl Monitored for Worker {
    const SERVICE: Service = Service::Worker;

    async fn readiness(&self) -> Readiness {
        let postgres = soon(async { self.store.ping().await.is_ok() }).await;
        Readiness { postgres, others: vec![("nats", self.bus.is_up())] }
    }

    async fn before_scrape(&self) {
        let Ok(backlog) = self.store.backlog().await else { return };
        self.metrics.queued.set(backlog.sessions);
        self.metrics.queue_age.set(backlog.queue_age);
        self.metrics.unlogged.set(backlog.records);
        self.metrics.audit_lag.set(backlog.audit_lag);
    }
}
