//! A run's spans, in OpenTelemetry's conventions for generative AI. Nothing here reads any content.

use remit_domain::{
    Action, AuditEvent, HookOutcome, ModelReport, Report, Stop, TenantId, Timestamp, ToolReport, Usage,
};
use remit_kernel::Act;
use remit_platform::{
    clock,
    telemetry::{self, KeyValue, Span, SpanKind},
    trace::Place,
};

/// The span of the run that the event is about.
pub(crate) fn run_of(event: &AuditEvent) -> Option<Place> {
    Some(Place::of_run(event.trace?, event.about.run?))
}

/// A run's start ends its time in the queue, and its end ends its own span.
pub(crate) fn committed(tenant: TenantId, event: &AuditEvent) {
    let (Some(place), Some(run), about) = (run_of(event), event.about.run, &event.about) else { return };
    let (start, end) = (clock::time_of(run.uuid()), event.time);
    if event.action == Action::RunStart {
        telemetry::send(place.child(), || Span::messaging("process", remit_bus::WORK, start, end));
    } else if event.action == Action::RunEnd {
        let status = about.outcome.unwrap_or_default();
        place.enter(|| tracing::debug!(%tenant, %run, %status, cause = about.cause.map(tracing::field::display), "a run has ended"));
        telemetry::send(place, || {
            let agent = text(about.agent.as_ref());
            let mut attributes = vec![
                KeyValue::new("gen_ai.operation.name", "invoke_agent"),
                KeyValue::new("gen_ai.provider.name", "remit"),
                KeyValue::new("gen_ai.agent.name", agent.clone()),
                KeyValue::new("gen_ai.conversation.id", text(about.session)),
                KeyValue::new("remit.tenant.id", tenant.to_string()),
                KeyValue::new("remit.run.id", run.to_string()),
                KeyValue::new("remit.run.status", status),
            ];
            attributes
                .extend(about.agent_version.map(|version| KeyValue::new("gen_ai.agent.version", version.to_string())));
            attributes.extend(about.usage.into_iter().flat_map(tokens));
            let (name, error) = (format!("invoke_agent {agent}"), about.cause.map(Into::into));
            Span { name, kind: SpanKind::Internal, start, end, attributes, error }
        });
    }
}

/// One attempt at a call, which began at `start` and has just ended. `intent` is its audit event.
pub(crate) fn of_act(intent: &AuditEvent, act: &Act, report: &Report, start: Timestamp) -> Span {
    let (name, kind, mut attributes) = match act {
        Act::Model(act) => {
            let provider = if act.model.api == remit_domain::ModelApi::Anthropic { "anthropic" } else { "openai" };
            let attributes = vec![
                KeyValue::new("gen_ai.operation.name", "chat"),
                KeyValue::new("gen_ai.provider.name", provider),
                KeyValue::new("gen_ai.request.model", act.model.model.clone()),
                KeyValue::new("gen_ai.conversation.id", text(intent.about.session)),
                KeyValue::new("server.address", text(act.model.base_url.url().host_str())),
            ];
            (format!("chat {}", act.model.model), SpanKind::Client, attributes)
        }
        Act::Tool(act) => {
            let attributes = vec![
                KeyValue::new("gen_ai.operation.name", "execute_tool"),
                KeyValue::new("gen_ai.tool.name", act.tool.name.to_string()),
                KeyValue::new("gen_ai.tool.call.id", text(intent.about.call)),
            ];
            (format!("execute_tool {}", act.tool.name), SpanKind::Internal, attributes)
        }
        Act::Connect(_) => ("connect".into(), SpanKind::Client, Vec::new()),
        Act::Hook(act) => (format!("hook {}", act.hook.spec.name), SpanKind::Client, Vec::new()),
    };
    if let Report::Model(ModelReport::Replied { content, stop, usage }) = report {
        let reason = match stop {
            Stop::Done if content.calls.is_empty() => "stop",
            Stop::Done => "tool_call",
            Stop::Length => "length",
            Stop::Filtered => "content_filter",
        };
        attributes.push(telemetry::list("gen_ai.response.finish_reasons", [reason]));
        attributes.extend(tokens(*usage));
    }
    Span { name, kind, start, end: clock::now(), attributes, error: fault(report).map(Into::into) }
}

/// The kind of failure, without its message, which may quote a model or a tool.
pub(crate) fn fault(report: &Report) -> Option<&'static str> {
    match report {
        Report::Tool(report) => match report.plain() {
            ToolReport::Failed(_) | ToolReport::NeverHappened => Some("error"),
            ToolReport::Laden(laden) if laden.is_error => Some("error"),
            ToolReport::Unreached(_) => Some("unreached"),
            ToolReport::Lost(_) => Some("no_answer"),
            _ => None,
        },
        Report::Model(ModelReport::Failed { fault, .. }) => Some(fault.as_str()),
        Report::Hook(report) if report.outcome == HookOutcome::Failed => Some("failed"),
        Report::Model(_) | Report::Hook(_) => None,
    }
}

fn tokens(usage: Usage) -> [KeyValue; 2] {
    let Usage { input_tokens, output_tokens } = usage.capped();
    [
        KeyValue::new("gen_ai.usage.input_tokens", input_tokens.cast_signed()),
        KeyValue::new("gen_ai.usage.output_tokens", output_tokens.cast_signed()),
    ]
}

fn text<T: ToString>(value: Option<T>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
