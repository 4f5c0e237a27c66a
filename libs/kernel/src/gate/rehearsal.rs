//! Takes a made-up call through the gate, as far as the hooks. No permit comes of it.

use std::sync::Arc;

use remit_domain::{
    AccessEpoch, Actor, AgentSpec, Audience, CallRequest, Denial, Directory, Failure, History, Invalid, Label,
    Membership, Party, Principal, PrincipalId, Provenance, Role, Scope, ScopeName, Session, Shadow, Source, Timestamp,
    ToolName, Trial, Trust, did_you_mean,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Gate, Halt, Passage,
    weigh::{Explanation, Weight},
};
use crate::{Catalog, Overrides, journal::Call};

pub struct Rehearsal {
    pub catalog: Arc<Catalog>,
    pub directory: Arc<Directory>,
    pub overrides: Arc<Overrides>,
    pub now: Timestamp,
}

impl Rehearsal {
    /// The call is made in a session of its principal alone. If the trial says what the principal is in, or the
    /// directory does not know them, nobody else exists, and so an approver is taken on trust.
    pub fn judge(&self, trial: &Trial) -> Result<(Explanation, Option<Shadow>), Invalid> {
        self.check_names(trial)?;
        let agent = self.agent(trial)?;
        let scope = Scope::Named(trial.scope.clone().unwrap_or_else(|| agent.scope.clone()));
        let known =
            self.directory.id_of(&trial.principal).filter(|_| trial.groups.is_none() && trial.member_of.is_none());
        let principal = known.unwrap_or_else(|| Uuid::nil().into());
        let directory =
            if known.is_some() { self.directory.clone() } else { Arc::new(self.alone(trial, principal, &scope)) };
        let session = Session {
            id: Uuid::nil().into(),
            agent: agent.name.clone(),
            scope,
            creator: principal,
            audience: Audience([Party::Principal(principal)].into()),
            ancestors: Vec::new(),
            documents: Default::default(),
            details: Default::default(),
            brief: None,
            created_at: self.now,
        };
        let (call, history) = staged(trial, &session);
        let gate =
            Gate::new(AccessEpoch(0), self.catalog.clone(), directory, self.overrides.clone(), Arc::new(session));
        let standing =
            match gate.standing(Uuid::nil().into(), (&agent, None), Actor { principal, via: None }, &[], self.now) {
                Ok(standing) => Arc::new(standing),
                Err(Halt(Failure::Stopped, reason)) => {
                    return Ok((Weight::denied(Denial::Stopped, reason).explain(), None));
                }
                Err(Halt(Failure::AccessLost, _)) => {
                    return Err(Invalid(format!("`{}` is deactivated", trial.principal)));
                }
                Err(Halt(_, reason)) => return Err(Invalid(reason)),
            };
        let passage =
            Passage { gate: &gate, agent: standing.agent.clone(), is_planning: false, standing, now: self.now };
        let reached = match passage.reach(&call, &Default::default()) {
            Ok(reached) => reached,
            Err((denial, reason)) => return Ok((Weight::denied(denial, reason).explain(), None)),
        };
        let case = passage.case(&reached, &call, &history, &|_| true);
        let mut weight = case.weigh(&self.catalog.policies);
        let shadow = self.catalog.shadow.as_ref().map(|drafts| case.shadow(drafts, &weight));
        if known.is_some() && weight.denial.is_none() {
            passage.count_consent(&case, &call, &reached.tool.reference(), &mut weight);
        }
        Ok((weight.explain(), shadow))
    }

    /// A misspelt name would be denied, and an example that expects a denial would pass for the wrong reason.
    fn check_names(&self, trial: &Trial) -> Result<(), Invalid> {
        let mut tools = trial.history.iter().map(|past| &past.tool).chain([&trial.tool]);
        if let Some(tool) = tools.find(|tool| self.catalog.tool(tool).is_none()) {
            return Err(Invalid(format!(
                "there is no tool `{tool}`{}",
                did_you_mean(tool.as_str(), self.catalog.tool_names())
            )));
        }
        let mut scopes = trial.member_of.iter().flatten().chain(&trial.scope).chain(&trial.sources);
        match scopes.find(|scope| !self.directory.has_scope(scope)) {
            Some(scope) => Err(Invalid(format!(
                "there is no scope `{scope}`{}",
                did_you_mean(scope.as_str(), self.directory.scope_names())
            ))),
            None => Ok(()),
        }
    }

    fn agent(&self, trial: &Trial) -> Result<Arc<AgentSpec>, Invalid> {
        let Some(name) = &trial.agent else { return unnamed_agent(&trial.tool).map(Arc::new) };
        let missing = || {
            Invalid(format!("there is no agent `{name}`{}", did_you_mean(name.as_str(), self.catalog.agent_names())))
        };
        Ok(self.catalog.current_agent(name).ok_or_else(missing)?.1.clone())
    }

    /// The session's scopes, without their settings, and one principal.
    fn alone(&self, trial: &Trial, id: PrincipalId, scope: &Scope) -> Directory {
        let mut directory = Directory::default();
        let lineage = self.directory.lineage(scope);
        for (name, parent) in lineage.iter().zip(lineage.iter().skip(1)) {
            directory.add_scope(
                name.clone(),
                remit_domain::ScopeNode { parent: Some(parent.clone()), ..Default::default() },
            );
        }
        let (name, groups) = (trial.principal.clone(), trial.groups.clone().unwrap_or_default());
        directory.add_principal(Principal {
            id,
            name,
            groups,
            groups_until: Timestamp::NEVER,
            groups_unknown: false,
            active: true,
        });
        for scope in trial.member_of.iter().flatten().cloned() {
            directory.add_membership(Membership {
                scope,
                member: Party::Principal(id),
                roles: [Role::Member].into(),
                expires: None,
            });
        }
        directory
    }
}

fn unnamed_agent(tool: &ToolName) -> Result<AgentSpec, Invalid> {
    serde_json::from_value(json!({"name": "unnamed", "tools": [tool]})).map_err(|error| Invalid(error.to_string()))
}

fn staged(trial: &Trial, session: &Session) -> (Call, History) {
    let said = Arc::new(Provenance::said_in(session.id, session.creator));
    let mut history = History::default();
    history.hear(session.creator, said.clone(), trial.said.as_str().into());
    for past in &trial.history {
        history.add(&past.tool, &past.args, &said.label);
        history.succeed(&past.tool);
    }
    let mut read = Provenance::clone(&said);
    let scopes = trial.sources.iter().map(|scope: &ScopeName| Source::Scope(Scope::Named(scope.clone())));
    let trust = if trial.untrusted { Trust::Untrusted } else { Trust::Trusted };
    scopes.chain([Source::Session(session.id)]).for_each(|source| read.label.absorb(&Label::new(source, trust)));
    let arguments = Value::Object(trial.args.clone()).to_string().into();
    let request = CallRequest { id: "".into(), name: trial.tool.as_str().into(), arguments };
    (Call::new(request, Arc::new(read), false), history)
}
