//! Which hook is asked next about something, and what those that have answered said.

use remit_domain::{
    BuiltIn, CallRequest, Event, HookOutcome, HookPoint, Label, OnFailure, Rule, ScopeName, Seq, Subject, Text,
    ToolName, Visit, json,
};
use serde_json::{Value, json};

use super::{Act, HookAct, Passage, Permit};
use crate::{
    catalog::Hook,
    journal::{Checks, Unchecked},
};

pub(crate) enum Screening<'a> {
    Next(&'a Hook),
    Refused(Rule, String),
    /// With the hooks that ask for an approval: why, and whose.
    Passed(Vec<(Rule, Text, Option<ScopeName>)>),
}

impl Passage<'_> {
    pub(super) fn hooks(&self, point: HookPoint, tool: Option<&ToolName>) -> impl Iterator<Item = &Hook> {
        let is_about_tools = matches!(point, HookPoint::BeforeTool | HookPoint::AfterTool);
        // A page of a stored result may be any tool's.
        let is_page =
            point == HookPoint::AfterTool && tool.is_some_and(|tool| tool.as_str() == BuiltIn::ReadResult.as_str());
        self.gate.catalog.hooks.iter().filter(move |hook| {
            let spec = &hook.spec;
            spec.on.contains(&point)
                && spec
                    .agents
                    .as_ref()
                    .is_none_or(|agents| self.gate.session.agents().any(|agent| agents.contains(agent)))
                && spec.tools.as_ref().is_none_or(|tools| {
                    !is_about_tools
                        || is_page
                        || tool.is_some_and(|tool| tools.iter().any(|listed| listed.covers(tool)))
                })
                && self.gate.directory.lineage(&self.gate.session.scope).contains(&spec.scope)
        })
    }

    /// Each hook is asked once, in order, and sees what those before it have changed.
    pub(super) fn screen(
        &self,
        point: HookPoint,
        tool: Option<&ToolName>,
        label: &Label,
        checks: &Checks,
    ) -> Screening<'_> {
        let mut asks = Vec::new();
        for hook in self.hooks(point, tool) {
            let name = &hook.spec.name;
            let rule = Rule { name: format!("hook:{name}"), version: Some(hook.version), reason: None };
            let may_send = |cleared_for: &Vec<ScopeName>| {
                label.sources().all(|source| self.gate.session.may_send(source, cleared_for, self.standing.rights.id()))
            };
            let failure = match checks.of(name, hook.version) {
                None if hook.spec.cleared_for.as_ref().is_none_or(may_send) => return Screening::Next(hook),
                None => "It is not cleared for this content.",
                Some(check) => match check.outcome {
                    HookOutcome::Allow => continue,
                    HookOutcome::Ask => {
                        asks.push((rule, check.reason.clone(), check.approvers.clone()));
                        continue;
                    }
                    HookOutcome::Deny => return Screening::Refused(rule, check.refusal(name)),
                    HookOutcome::Failed | HookOutcome::Interrupted => &check.reason,
                },
            };
            if hook.spec.on_failure == OnFailure::Closed {
                return Screening::Refused(rule, format!("The hook `{name}` failed, so this is refused. {failure}"));
            }
        }
        Screening::Passed(asks)
    }

    pub(crate) fn screen_entry(&self, Unchecked { point, entry, checks, .. }: &Unchecked) -> Screening<'_> {
        let tool = if let Event::ToolResult { tool: Some(tool), .. } = &entry.event { Some(&tool.name) } else { None };
        self.screen(*point, tool, &entry.provenance.label, checks)
    }

    pub(crate) fn visit_entry(
        &self,
        hook: &Hook,
        Unchecked { point, entry, call, .. }: &Unchecked,
        intent: Seq,
    ) -> (Permit, Visit) {
        let mut data = call.as_ref().map_or_else(|| json!({}), described);
        data["text"] = json!(entry.text());
        if let Event::ToolResult { call, tool, outcome, .. } = &entry.event {
            tool.iter().for_each(|tool| data["tool"] = json!(tool.name));
            (data["call"], data["outcome"]) = (json!(call), json!(outcome));
        }
        if let Some(author) = entry.event.author() {
            data["author"] = json!(self.gate.directory.name_of(author.principal));
        }
        self.visit(hook, *point, Subject::Entry(entry.seq), &entry.provenance.label, data, intent)
    }

    pub(super) fn visit(
        &self,
        hook: &Hook,
        point: HookPoint,
        subject: Subject,
        label: &Label,
        mut data: Value,
        intent: Seq,
    ) -> (Permit, Visit) {
        let (session, requester, run) = (&self.gate.session, &self.standing.rights, self.standing.run);
        let circumstances = [
            ("session", json!(session.id)),
            ("run", json!(run)),
            ("agent", json!(session.agent)),
            ("scope", json!(session.scope.to_string())),
            ("principal", json!(requester.name)),
            ("via", json!(requester.via)),
            ("sources", json!(label.source_names())),
            ("untrusted", json!(label.is_untrusted())),
        ];
        circumstances.into_iter().for_each(|(key, value)| data[key] = value);
        let body = json!({"type": point, "timestamp": self.now, "data": data}).to_string();
        let visit = Visit { hook: hook.spec.name.clone(), version: hook.version, point, subject };
        (Permit::new(run, intent, Act::Hook(HookAct { hook: hook.clone(), point, body })), visit)
    }
}

pub(super) fn described(call: &CallRequest) -> Value {
    json!({"tool": call.name, "args": json::arguments(&call.arguments).ok()})
}
