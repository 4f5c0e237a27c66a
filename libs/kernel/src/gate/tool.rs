//! The verdict on a tool call: the tool, the audience, the arguments, policy, hooks, then who must agree.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc, time::Duration};

use remit_domain::{
    Approver, BuiltIn, CallId, Denial, FileRole, History, HookPoint, Label, Need, Part, Permission, Retry, Rule, Scope,
    Seq, Shadow, Source, Subject, Timestamp, ToolEffect, ToolRef, ToolSpec, Visit, did_you_mean, limits, names,
};
use serde_json::{Map, Value, json};

use super::{
    Act, Passage, Permit, Screening, Sending, ToolAct, WorkspaceAct,
    hook::described,
    weigh::{Case, Explanation, Weight},
};
use crate::{
    catalog::{Hook, Tool},
    context::Transcript,
    journal::{Call, Workspace},
};

/// What the session has come to, as far as a verdict depends on it.
pub(crate) struct Past<'a> {
    pub(crate) history: &'a History,
    pub(crate) transcript: &'a Transcript,
    pub(crate) workspace: &'a Workspace,
}

pub(crate) struct Judgement {
    pub(crate) tool: Option<ToolRef>,
    pub(crate) verdict: ToolVerdict,
    pub(crate) rules: Vec<Rule>,
    pub(crate) shadow: Option<Shadow>,
    /// For the model, the requester and the approver.
    pub(crate) reason: String,
}

pub(crate) enum ToolVerdict {
    /// With the label that the tool's result adds.
    Allow {
        permit: Permit,
        label: Label,
    },
    Pose(Timestamp),
    /// There is none until this hook has answered.
    Pending(Permit, Visit),
    Ask(Vec<Need>, Timestamp),
    Deny(Denial),
}

/// A call that has passed the checks that come before any policy, and that no policy lifts.
pub(super) struct Reached<'a> {
    pub(super) tool: &'a Tool,
    pub(super) as_called: Arc<ToolSpec>,
    pub(super) arguments: Map<String, Value>,
}

impl Passage<'_> {
    pub(crate) fn judge_tool(&self, id: CallId, call: &Call, past: &Past<'_>, intent: Seq) -> Judgement {
        let conclude = |weight: &Weight, verdict, shadow| {
            let Explanation { rules, reason, .. } = weight.explain();
            Judgement { tool: self.tool_of(call).map(Tool::reference), verdict, rules, shadow, reason }
        };
        let reached = match self.reach(call, past.workspace).and_then(|reached| self.check_target(reached, call, past))
        {
            Ok(reached) => reached,
            Err((denial, reason)) => return conclude(&Weight::denied(denial, reason), ToolVerdict::Deny(denial), None),
        };
        let history = match call.attempts() {
            0 => Cow::Borrowed(past.history),
            _ => Cow::Owned(past.history.without(&reached.tool.spec.name, &reached.arguments)),
        };
        let may_use = |label: &Label| self.admits(label);
        let case = self.case(&reached, call, &history, &may_use);
        let mut weight = case.weigh(&self.gate.catalog.policies);
        let shadow = self.gate.catalog.shadow.as_ref().map(|drafts| case.shadow(drafts, &weight));
        self.add_own_needs(&case, call, &mut weight);
        if let Some(hook) = self.hear_hooks(&case, call, &mut weight) {
            let mut data = described(&call.request);
            (data["call"], data["tool"]) = (json!(id), json!(case.tool.name));
            let (permit, visit) = self.visit(hook, HookPoint::BeforeTool, Subject::Call(id), case.label, data, intent);
            return conclude(&weight, ToolVerdict::Pending(permit, visit), shadow);
        }
        if weight.denial.is_none() {
            self.count_consent(&case, call, &reached.tool.reference(), &mut weight);
        }
        let open_for = Duration::from_hours(limits::ASK_HOURS.into());
        let verdict = match weight.denial {
            Some(denial) => ToolVerdict::Deny(denial),
            None if !weight.needs.is_empty() => {
                ToolVerdict::Ask(weight.explain().needs, self.now + weight.expires.unwrap_or(open_for))
            }
            None if reached.tool.spec.built_in() == Some(BuiltIn::AskUser) => ToolVerdict::Pose(self.now + open_for),
            None => self.allow(id, call, reached, past, intent),
        };
        conclude(&weight, verdict, shadow)
    }

    pub(super) fn reach(&self, call: &Call, workspace: &Workspace) -> Result<Reached<'_>, (Denial, String)> {
        if call.cut_off {
            let reason =
                "Your reply was cut off at the length limit, so none of its calls ran. Call again, with less in it.";
            return Err((Denial::CutOff, reason.into()));
        }
        let tool = self.tool_of(call).ok_or_else(|| (Denial::UnknownTool, self.no_such_tool(call, workspace)))?;
        if let Some(reason) = self.stopped(&tool.spec) {
            return Err((Denial::Stopped, format!("{reason} Go on without it, and say so.")));
        }
        self.readable(&tool.spec, call).map_err(|reason| (Denial::Audience, reason))?;
        let arguments = tool.read_arguments(&call.request.arguments).map_err(|problem| {
            let advice = "Call the tool again with a JSON object that fits its schema.";
            (Denial::BadArguments, format!("The arguments were refused: {problem}. {advice}"))
        })?;
        let as_called = tool.as_called(&arguments);
        let (needed, held) = (as_called.permission(), self.agent.permission);
        if needed > held {
            let what = match as_called.built_in() {
                Some(BuiltIn::Shell) => {
                    format!("This command is classed as `{}`, which", remit_policy::Command::of(&arguments).class())
                }
                _ => "This tool".into(),
            };
            return Err((
                Denial::Permission,
                format!("{what} needs the permission `{needed}`, and you have `{held}`. Find another way, or say so."),
            ));
        }
        let is_write = as_called.effect == ToolEffect::Write && as_called.built_in() != Some(BuiltIn::Shell);
        if self.is_planning && (needed > Permission::Read || is_write) {
            return Err((
                Denial::Planning,
                "You can only read until a person has approved your plan. Call propose_plan first.".into(),
            ));
        }
        Ok(Reached { tool, as_called, arguments })
    }

    /// For the built-in tools whose arguments point at something that has rules of its own.
    fn check_target<'r>(
        &self,
        reached: Reached<'r>,
        call: &Call,
        past: &Past<'_>,
    ) -> Result<Reached<'r>, (Denial, String)> {
        match reached.as_called.built_in() {
            Some(BuiltIn::WebFetch) => {
                drop(self.judge_url(&reached.arguments).map_err(|reason| (Denial::Host, reason))?)
            }
            Some(BuiltIn::Remember) => {
                drop(self.home(&reached.arguments).map_err(|reason| (Denial::BadArguments, reason))?)
            }
            Some(BuiltIn::ReadResult) => {
                // A page gets the call's label, so that must have the result's in it.
                let id = reached.arguments.get("id").and_then(Value::as_str).and_then(|id| id.parse().ok());
                let mut kept =
                    past.transcript.files(|label| self.admits(label)).filter(|kept| kept.file.role == FileRole::Result);
                kept.find(|kept| Some(kept.file.id) == id && call.provenance.label.includes(&kept.provenance.label))
                    .ok_or((Denial::BadArguments, "No result in this conversation has that id.".into()))?;
            }
            _ => {}
        }
        Ok(reached)
    }

    fn no_such_tool(&self, call: &Call, workspace: &Workspace) -> String {
        let offered: Vec<&str> = self.offered(workspace).map(|tool| tool.for_model.as_str()).collect();
        let hint = did_you_mean(&call.request.name, &offered);
        let advice = match offered.as_slice() {
            [] => "You have no tools; answer without one.".to_owned(),
            names if names.len() > limits::SHOWN_TOOLS => "Look for one with find_tools.".to_owned(),
            names => format!("Your tools are: {}.", names.join(", ")),
        };
        format!("There is no such tool{hint}{} {advice}", if hint.is_empty() { "." } else { "" })
    }

    fn readable(&self, tool: &ToolSpec, call: &Call) -> Result<(), String> {
        let unreadable = match () {
            () if !self.admits(&self.label_of_results(tool)) => "this tool's results",
            () if !self.admits(&call.provenance.label) => "what this call was made from",
            () => return Ok(()),
        };
        let is_limited = self.gate.catalog.model(&self.agent.model).is_some_and(|model| model.cleared_for.is_some());
        let or_model = if is_limited { ", or the model is not cleared for that" } else { "" };
        Err(format!(
            "Not everyone in this session's audience may read {unreadable}{or_model}. Go on without it, and say so."
        ))
    }

    pub(super) fn case<'c>(
        &'c self,
        reached: &'c Reached<'_>,
        call: &'c Call,
        history: &'c History,
        may_use: &'c dyn Fn(&Label) -> bool,
    ) -> Case<'c> {
        Case {
            directory: &self.gate.directory,
            session: &self.gate.session,
            agent_scope: &self.agent.scope,
            requester: &self.standing.rights,
            steerers: &self.standing.steerers,
            tool: &reached.as_called,
            arguments: &reached.arguments,
            label: &call.provenance.label,
            history,
            may_use,
            now: self.now,
        }
    }

    /// Adds what the hooks have said, or returns the one to ask next. None is asked about a call that policy denies.
    fn hear_hooks(&self, case: &Case<'_>, call: &Call, weight: &mut Weight) -> Option<&Hook> {
        if weight.denial.is_some() {
            return None;
        }
        match self.screen(HookPoint::BeforeTool, Some(&case.tool.name), case.label, &call.checks) {
            Screening::Next(hook) => return Some(hook),
            Screening::Refused(rule, reason) => {
                *weight = Weight::denied(Denial::Hook, reason);
                weight.cite(rule);
            }
            Screening::Passed(asks) => {
                for (rule, reason, approvers) in asks {
                    weight.need(approvers.map_or_else(|| case.confirmer(), Approver::Scope), 1);
                    weight.each_time = true;
                    weight.say(if reason.is_empty() { "A hook asks for an approval." } else { &reason });
                    weight.cite(rule);
                }
            }
        }
        None
    }

    fn allow(&self, id: CallId, call: &Call, reached: Reached<'_>, past: &Past<'_>, intent: Seq) -> ToolVerdict {
        let (Reached { as_called: tool, arguments, .. }, workspace) = (reached, past.workspace);
        let (run, built_in, sending) = (self.standing.run, tool.built_in(), call.next_sending(&tool));
        let (retry, attempt) = match sending {
            Sending::Call => (tool.retry(), call.attempts() + 1),
            Sending::Probe => (Retry::Never, call.attempts() + 1),
            Sending::Answer { .. } => (call.retry, call.attempts()),
        };
        let reads_documents = matches!(
            built_in,
            Some(
                BuiltIn::SearchDocuments
                    | BuiltIn::ReadDocument
                    | BuiltIn::Recall
                    | BuiltIn::Remember
                    | BuiltIn::Forget
            )
        );
        let searchable = || self.offered(workspace).map(|tool| tool.spec.clone()).collect();
        // A server's one process runs all its tools.
        let most = match &tool.mcp {
            Some(mcp) if mcp.server.writes() && !self.is_planning => self.agent.permission,
            Some(_) => Permission::Read,
            None if tool.is(BuiltIn::is_for_engines) => self.agent.permission,
            None => tool.permission(),
        };
        let is_scratch = workspace.provenance.as_ref().is_some_and(|held| !call.provenance.label.includes(&held.label));
        let read_only = most == Permission::Read;
        let label = self.label_of_results(&tool);
        // A result takes the label of whoever's secret it was got with.
        let is_open = |scope: &Scope| self.standing.clearance.covers_source(&Source::Scope(scope.clone()));
        let act = ToolAct {
            call: id,
            actor: self.standing.rights.id(),
            sending,
            label: call.provenance.label.clone(),
            idempotency_key: format!("{run}_{id}"),
            readers: if reads_documents { self.readers() } else { Vec::new() },
            readable: if tool.labelled { self.readable_scopes() } else { BTreeMap::new() },
            searchable: if built_in == Some(BuiltIn::FindTools) { searchable() } else { Vec::new() },
            holders: self.standing.holders.iter().filter(|scope| is_open(scope)).cloned().collect(),
            workspace: tool.in_workspace().then(|| WorkspaceAct {
                after: workspace.after,
                attachments: if is_scratch { Vec::new() } else { workspace.attachments() },
                read_only,
                reads_guidance: self.agent.has(Part::Guidance) && !tool.is(BuiltIn::is_for_engines),
                is_scratch,
            }),
            script: self.node_of(call).and_then(|node| node.script.clone()),
            guest: call.is_launch().then(|| self.guest(call, past)).flatten(),
            service: tool.is(BuiltIn::is_service).then(|| Box::new(self.service(call, &arguments, workspace))),
            connect: (built_in == Some(BuiltIn::WebFetch)).then(|| self.judge_url(&arguments).ok()).flatten(),
            tool,
            arguments,
            retry,
            attempt,
        };
        ToolVerdict::Allow { permit: Permit::new(run, intent, Act::Tool(Box::new(act))), label }
    }

    fn readable_scopes(&self) -> BTreeMap<String, Source> {
        let scopes = self.standing.clearance.sources().filter(|source| matches!(source, Source::Scope(_)));
        let spellings = |source: &Source| {
            [source.to_string(), names::source(&self.gate.directory, source)].map(|name| (name, source.clone()))
        };
        scopes.flat_map(spellings).collect()
    }
}
