//! What the gate settles for the tools of memory, skills and schedules: what they may read, and where they write.

use std::time::Duration;

use remit_domain::{Approver, BuiltIn, Label, Scope, ScopeName, Source, StopTarget, Trust};
use serde_json::{Map, Value};

use super::{
    Embedder, Passage, ServiceAct,
    weigh::{Case, Weight},
};
use crate::journal::{Call, Workspace};

impl Passage<'_> {
    pub(super) fn service(&self, call: &Call, arguments: &Map<String, Value>, workspace: &Workspace) -> ServiceAct {
        ServiceAct {
            session: self.gate.session.clone(),
            requester: self.standing.rights.clone(),
            steerers: self.standing.steerers.clone(),
            sources: self.standing.clearance.sources().cloned().collect(),
            home: self.home(arguments).unwrap_or_else(|_| self.matching_home()),
            embedder: self.embedder(&call.provenance.label),
            skills: self.standing.skills.clone(),
            has_workspace: self.offered(workspace).any(|tool| tool.spec.in_workspace()),
        }
    }

    /// Where a memory is saved.
    pub(super) fn home(&self, arguments: &Map<String, Value>) -> Result<Source, String> {
        let scope = match arguments.get("scope").and_then(Value::as_str).map(|name| name.trim_start_matches("scope:")) {
            None | Some("") => return Ok(self.matching_home()),
            Some("personal") => Some(Scope::Personal(self.standing.rights.id())),
            Some(name) => name.parse::<ScopeName>().ok().map(Scope::Named),
        };
        let refusal = "There is no such scope that all who have asked for this are members of. Leave `scope` out.";
        scope.filter(|scope| self.may_write(scope)).map(Source::Scope).ok_or_else(|| refusal.into())
    }

    fn matching_home(&self) -> Source {
        let scope =
            self.gate.session.matching_scope(&self.gate.directory, self.now).filter(|scope| self.may_write(scope));
        scope.map_or(Source::Session(self.gate.session.id), Source::Scope)
    }

    fn may_write(&self, scope: &Scope) -> bool {
        self.actors().all(|actor| actor.may_write(scope))
    }

    /// An embedding provider is a destination, for the query as for each memory.
    fn embedder(&self, query: &Label) -> Option<Embedder> {
        let model = self.gate.catalog.model(self.agent.embedding_model.as_ref()?)?;
        let is_barred = self.gate.overrides.stopped([StopTarget::Model(model.name.clone())]).is_some()
            || !self.gate.settings.allows_model(&model.name);
        let cleared = self
            .standing
            .clearance
            .sources()
            .filter(|source| self.is_cleared(model, &Label::new((*source).clone(), Trust::Trusted)));
        let only = model.cleared_for.as_ref().map(|_| cleared.cloned().collect());
        (!is_barred && self.is_cleared(model, query)).then(|| Embedder { model: model.clone(), only })
    }

    /// Some calls need a person's word, whatever policy says.
    pub(super) fn add_own_needs(&self, case: &Case<'_>, call: &Call, weight: &mut Weight) {
        let approval = self.node_of(call).and_then(|node| node.approval.as_ref());
        let is_wider = |home: Source| matches!(home, Source::Scope(Scope::Named(_))) && home != self.matching_home();
        let reason = match case.tool.built_in() {
            _ if weight.denial.is_some() => return,
            Some(BuiltIn::ProposePlan) => "The agent can only read until its plan is approved.",
            Some(BuiltIn::Remember) if self.home(case.arguments).is_ok_and(is_wider) => {
                "It would be remembered for others than this session's audience."
            }
            _ => match approval {
                Some(approval) => &approval.question,
                None => return,
            },
        };
        let approver = approval.and_then(|it| it.approvers.clone()).map_or_else(|| case.confirmer(), Approver::Scope);
        weight.need(approver, approval.and_then(|it| it.quorum).unwrap_or(1));
        let timeout = approval.and_then(|it| it.timeout_seconds).map(|seconds| Duration::from_secs(seconds.into()));
        weight.expires = weight.expires.into_iter().chain(timeout).min();
        weight.each_time = true;
        weight.say(reason);
    }
}
