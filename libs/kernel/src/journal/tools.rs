//! Takes one tool call through the gate, and records the verdict.

use std::borrow::Cow;

use remit_domain::{
    BuiltIn, CallId, CallRequest, Content, Denial, Event, FollowUp, Outcome, Timestamp, Verdict, limits,
};

use super::{Call, Flight, Journal, call::Stage};
use crate::{
    Act, Permit, Sending,
    catalog::Tool,
    gate::{Judgement, Passage, ToolVerdict},
};

impl Journal {
    pub(super) fn call_tool(&mut self, passage: &Passage<'_>, id: CallId, now: Timestamp) -> Option<Permit> {
        let run = self.state.active.as_ref().filter(|run| self.flying(run) < limits::PARALLEL_CALLS)?;
        let call = run.calls.get(&id).filter(|call| {
            !self.is_away(id, call)
                && !matches!(call.stage, Stage::Posed { .. } | Stage::Pending { .. } | Stage::Asking { .. })
        })?;
        // Calls take turns in the workspace, so that each is judged with the label of all that it can read.
        let in_workspace = |call: &Call| passage.tool_of(call).is_some_and(|tool| tool.spec.in_workspace());
        // If a tool has been changed or held under a call, nothing says any more where that call runs.
        let is_unplaced = |call: &Call| call.attempts() > 0 && passage.tool_of(call).map(Tool::reference) != call.tool;
        let copies_workspace = passage.tool_of(call).is_some_and(|tool| tool.spec.is(BuiltIn::spawns));
        if (in_workspace(call) || copies_workspace)
            && run
                .calls
                .range(..id)
                .any(|(_, earlier)| !earlier.is_launch() && (in_workspace(earlier) || is_unplaced(earlier)))
        {
            self.in_line.insert(id);
            return None;
        }
        let call = if in_workspace(call) { self.state.workspace.around(call) } else { Cow::Borrowed(call) };
        let provenance = call.provenance.clone();
        let call = match call.before_asking.clone().filter(|_| matches!(call.stage, Stage::Answered(_))) {
            Some(before) => {
                let mut call = call.into_owned();
                call.provenance = before;
                Cow::Owned(call)
            }
            None => call,
        };
        let Judgement { tool, verdict, rules, shadow, reason } =
            passage.judge_tool(id, &call, &self.state.past(), self.head() + 1);

        // An ask stands until it is decided, unless the call could no longer go ahead whatever the answer.
        if call.waits_until().is_some() && !matches!(verdict, ToolVerdict::Deny(denial) if denial != Denial::Stopped) {
            return None;
        }
        // A call that has been sent goes on only if that is safe, with the same tool, and allowed today.
        let sending = if let ToolVerdict::Allow { permit, .. } = &verdict { sending(permit) } else { None };
        if call.attempts() > 0 && !(tool == call.tool && sending.is_some_and(|sending| call.may_go_on(sending))) {
            let (cause, added) = match call.intent().map(|intent| self.flights.get(&intent)) {
                Some(Some(Flight::Lost { cause, label })) => (cause.clone(), label.clone()),
                Some(_) => ("The worker stopped before the tool's answer was saved.".into(), None),
                None => ("The answer was not passed on, as the call is no longer allowed.".into(), None),
            };
            self.close_as_unknown(id, &cause, added, now);
            return None;
        }
        let (verdict, allowed) = match verdict {
            ToolVerdict::Allow { permit, label } => (intent_of(&permit)?, Some((permit, label))),
            ToolVerdict::Pending(permit, visit) => return Some(self.call_hook((permit, visit, provenance), now)),
            ToolVerdict::Pose(expires) => (Verdict::Pose { expires }, None),
            ToolVerdict::Ask(needs, expires) => (Verdict::Ask { needs, expires }, None),
            ToolVerdict::Deny(denial) => (Verdict::Deny(denial), None),
        };
        let denied = matches!(verdict, Verdict::Deny(_));
        // People see a tool under its own name, and not the one that the model has for it.
        let name = tool.as_ref().map_or_else(|| call.request.name.clone(), |tool| tool.name.as_str().into());
        let content = Content::with_calls(reason.as_str(), vec![CallRequest { name, ..call.request.clone() }]);
        self.append(run.id, now, provenance, Event::ToolCall { call: id, tool, verdict, rules, shadow }, Some(content));
        if denied {
            self.close_call(id, Outcome::NotRun, reason, None, now);
        }
        let (permit, label) = allowed?;
        if matches!(permit.act(), Act::Tool(act) if self.do_own_call(passage, act, now)) {
            return None;
        }
        self.flights.insert(permit.intent(), Flight::Flying(Some(label)));
        Some(permit)
    }
}

fn sending(permit: &Permit) -> Option<&Sending> {
    if let Act::Tool(act) = permit.act() { Some(&act.sending) } else { None }
}

fn intent_of(permit: &Permit) -> Option<Verdict> {
    let Act::Tool(act) = permit.act() else { return None };
    Some(match act.sending {
        Sending::Call => Verdict::Allow { retry: act.retry, attempt: act.attempt },
        Sending::Probe => Verdict::FollowUp(FollowUp::Probe),
        Sending::Answer { .. } => Verdict::FollowUp(FollowUp::Answer),
    })
}
