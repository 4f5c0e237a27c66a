//! The audit event that each entry makes.

use remit_domain::{
    About, Action, AuditEvent, Decision, Entry, Event, Failure, Note, Outcome, Rule, Session, Subject, Verdict, Visit,
};

use super::fold::State;

/// `state` is as it was before the entry.
pub(super) fn of(entry: &Entry, session: &Session, state: &State) -> Option<AuditEvent> {
    let run = state.running(entry.run);
    let model = || run?.model_call.as_ref().map(|call| call.model.clone());
    let base = About {
        run: Some(entry.run),
        seq: Some(entry.seq),
        agent_version: run.map(|run| run.agent_version),
        engine: run.map(|run| run.engine_kind),
        label: Some(entry.provenance.label.clone()),
        cost: run.and_then(|run| run.model_call.as_ref()?.used(&entry.event)).map(|(_, spent)| spent.money),
        ..About::session(session)
    };
    let (action, about) = match &entry.event {
        // The API audits a decision when it accepts it. A call that did not run has its verdict.
        Event::Approval { .. } | Event::ToolAnswer { .. } | Event::ToolResult { outcome: Outcome::NotRun, .. } => {
            return None;
        }
        // Its draft was the model's result.
        Event::ModelReply { .. } if run.is_some_and(|run| run.draft.is_some()) => return None,
        Event::Input { .. } | Event::Steer { .. } => (Action::RunInput, base),
        Event::RunStarted { agent_version, engine } => {
            (Action::RunStart, About { agent_version: Some(*agent_version), engine: Some(*engine), ..base })
        }
        Event::ModelCall { model, .. } => (Action::ModelCall, About { model: Some(model.clone()), ..base }),
        Event::ModelReply { usage, .. } | Event::ModelDraft { usage, .. } => (
            Action::ModelResult,
            About { model: model(), outcome: Some(Outcome::Ok.as_str()), usage: Some(*usage), ..base },
        ),
        Event::ModelFailure { fault, .. } => {
            let (outcome, cause) = (Some(Outcome::Error.as_str()), Some(fault.as_str()));
            (Action::ModelResult, About { model: model(), outcome, cause, ..base })
        }
        Event::ToolCall { call, tool, verdict, rules, shadow } => {
            let (action, cause) = match verdict {
                Verdict::Allow { attempt: 2.., .. } => (Action::ToolRetry, None),
                Verdict::FollowUp(kind) => (Action::ToolFollowUp, Some(kind.as_str())),
                Verdict::Deny(denial) => (Action::ToolCall, Some(denial.as_str())),
                _ => (Action::ToolCall, None),
            };
            let decision = Some(verdict.decision().as_str());
            let (rules, shadow) = (rules.clone(), shadow.as_ref().map(|shadow| shadow.decision));
            let approvers = verdict.needs().iter().map(|need| need.approver.clone()).collect();
            let allowed = run.and_then(|run| run.calls.get(call)).filter(|_| matches!(verdict, Verdict::Allow { .. }));
            let approved_by = allowed.iter().flat_map(|call| &call.approvals).map(|(_, by)| by.principal).collect();
            let (call, tool) = (Some(*call), tool.clone());
            (action, About { call, tool, decision, cause, rules, approvers, approved_by, shadow, ..base })
        }
        Event::Note(Note::Reported { kind, failed }) => {
            let outcome = Some(if *failed { Outcome::Error } else { Outcome::Ok }.as_str());
            (Action::GuestReport, About { cause: Some(kind.as_str()), outcome, ..base })
        }
        Event::Note(note) => (Action::RunNote, About { cause: Some(note.kind().as_str()), ..base }),
        Event::HookCall(visit) => (Action::HookCall, about_visit(visit, base)),
        Event::HookResult { visit, outcome, changed, .. } => {
            let decision = changed.then_some("changed");
            (Action::HookResult, About { outcome: Some(outcome.as_str()), decision, ..about_visit(visit, base) })
        }
        Event::ToolPending { call, tool, task, .. } => {
            (Action::ToolPending, About { call: Some(*call), tool: tool.clone(), target: task.clone(), ..base })
        }
        Event::ToolQuestion { call, tool, .. } => {
            (Action::ToolQuestion, About { call: Some(*call), tool: tool.clone(), ..base })
        }
        // A model chooses the host, so that is content. The log has the entry of the allow-list.
        Event::Connection { call, tool, allowed_by } => {
            let decision = Some(if allowed_by.is_some() { Decision::Allow } else { Decision::Deny }.as_str());
            let target = allowed_by.as_ref().map(|pattern| format!("host:{pattern}"));
            (Action::SandboxConnect, About { call: Some(*call), tool: tool.clone(), decision, target, ..base })
        }
        Event::ToolResult { call, tool, outcome, .. } => (
            Action::ToolResult,
            About { call: Some(*call), tool: tool.clone(), outcome: Some(outcome.as_str()), ..base },
        ),
        Event::RunEnded { ending, usage, .. } => {
            let (outcome, cause) = (Some(ending.status().as_str()), ending.failure().map(Failure::as_str));
            (
                Action::RunEnd,
                About { outcome, cause, usage: Some(*usage), cost: run.map(|run| run.spent.money), ..base },
            )
        }
    };
    let actor = match entry.event {
        Event::Input { actor, .. } | Event::Steer { actor } => Some(actor),
        _ => run.map(|run| run.actor).or_else(|| state.queued(entry.run).map(|queued| queued.actor)),
    };
    let queued = || state.queued(entry.run)?.input.event.trace();
    let trace = entry.event.trace().or(run.and_then(|run| run.trace)).or_else(queued);
    Some(AuditEvent { action, time: entry.at, actor, trace, about })
}

fn about_visit(Visit { hook, version, point, subject }: &Visit, base: About) -> About {
    let call = if let Subject::Call(call) = subject { Some(*call) } else { None };
    let rule = Rule { name: format!("hook:{hook}"), version: Some(*version), reason: None };
    About { call, cause: Some(point.as_str()), target: Some(rule.name.clone()), rules: vec![rule], ..base }
}
