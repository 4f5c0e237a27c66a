//! The one gate that every effect passes. Nothing outside this module can make a [`Permit`].

mod consent;
mod guest;
mod hook;
mod hosts;
mod instructions;
mod model;
mod offer;
mod permit;
mod rehearsal;
mod replay;
mod reserve;
mod services;
mod spawn;
mod tool;
mod weigh;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use remit_domain::{
    AccessEpoch, Actor, AgentSpec, BuiltIn, Caller, Clearance, Directory, DocumentId, EngineKind, Failure, Label,
    NodeSpec, Party, Provenance, Rights, RunId, Scope, ScopeName, ScopeSettings, Session, Shortfall, SkillCard, Source,
    StopTarget, Timestamp, ToolSpec, Trust, Version,
};

pub(crate) use self::{
    hook::Screening,
    model::ModelVerdict,
    tool::{Judgement, Past, ToolVerdict},
};
pub use self::{
    permit::{
        Act, ConnectAct, Embedder, GuestAct, HookAct, ModelAct, Permit, Sending, ServiceAct, ToolAct, WorkspaceAct,
    },
    rehearsal::Rehearsal,
    replay::{Replayer, Reversal},
    weigh::Explanation,
};
use crate::{
    Catalog, Overrides,
    catalog::Tool,
    journal::{Call, Maker, Run},
};

/// A session's audience, and its tenant's catalog, directory and overrides, as they stood in one access epoch.
pub struct Gate {
    pub(crate) epoch: AccessEpoch,
    pub(crate) catalog: Arc<Catalog>,
    directory: Arc<Directory>,
    overrides: Arc<Overrides>,
    pub(crate) session: Arc<Session>,
    shortfall: Option<Shortfall>,
    settings: ScopeSettings,
    skills: Vec<SkillCard>,
    /// Checking a large audience is the costly part, so it is done once for a run, not once for a step.
    last: Option<Arc<Standing>>,
}

/// The rights of a run's actors, and what may enter its context before this audience.
pub(crate) struct Standing {
    run: RunId,
    rights: Rights,
    steerers: Vec<Rights>,
    /// Under the settings of the session's scope.
    agent: Arc<AgentSpec>,
    tools: Vec<Arc<Tool>>,
    skills: Arc<[SkillCard]>,
    /// The personal scope of a sole actor, and then the scopes from the session's up that all its actors are in.
    holders: Arc<[Scope]>,
    clearance: Clearance,
    until: Timestamp,
}

/// Why a run cannot go on.
pub(crate) struct Halt(pub(crate) Failure, pub(crate) String);

/// The gate, for one actor and agent at one moment.
pub(crate) struct Passage<'a> {
    gate: &'a Gate,
    standing: Arc<Standing>,
    pub(crate) agent: Arc<AgentSpec>,
    /// The agent is in plan mode, and this run's plan has not been approved.
    is_planning: bool,
    now: Timestamp,
}

impl Gate {
    pub fn new(
        epoch: AccessEpoch,
        catalog: Arc<Catalog>,
        directory: Arc<Directory>,
        overrides: Arc<Overrides>,
        session: Arc<Session>,
    ) -> Self {
        let settings = directory.settings(&session.scope);
        Self {
            epoch,
            catalog,
            directory,
            overrides,
            session,
            shortfall: None,
            settings,
            skills: Vec::new(),
            last: None,
        }
    }

    /// Those that the session could have: the built-in ones, its scopes', and its creator's.
    pub fn with_skills(self, skills: Vec<SkillCard>) -> Self {
        Self { skills, last: None, ..self }
    }

    /// Budgets are kept in the store, which may refuse a turn. The run's model call then waits, or the run fails.
    pub fn set_shortfall(&mut self, shortfall: Option<Shortfall>) {
        self.shortfall = shortfall;
    }

    /// A run starts only where the session could still be created.
    pub(crate) fn may_start(&self, agent_scope: &ScopeName, now: Timestamp) -> Result<(), Halt> {
        let Session { creator, scope, .. } = &*self.session;
        let creator = self.directory.rights_of(*creator, now);
        if creator.is_some_and(|creator| self.directory.may_host(&creator, scope, agent_scope)) {
            return Ok(());
        }
        Err(Halt(Failure::AccessLost, "The session's creator may no longer use this agent in this scope.".into()))
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub fn needs_sandbox(&self) -> bool {
        self.catalog.needs_sandbox(&self.session.agent)
            || self
                .catalog
                .current_agent(&self.session.agent)
                .is_some_and(|(_, agent)| self.engine_of(agent).has_guest())
    }

    /// For a run that starts now.
    pub(crate) fn engine_of(&self, agent: &AgentSpec) -> EngineKind {
        self.session.brief.iter().fold(self.settings.engine_of(agent), |engine, brief| brief.engine(engine))
    }

    pub(crate) fn knows(&self, document: DocumentId) -> bool {
        self.session.documents.contains_key(&document)
    }

    pub(crate) fn timeout(&self, agent_version: Version) -> Option<Duration> {
        let own = self.catalog.agent(&self.session.agent, agent_version)?.timeout_seconds;
        let share = self.session.brief.as_ref().map(|brief| brief.share.seconds);
        Some(self.settings.timeout_seconds.into_iter().chain(share).fold(own, Ord::min).duration())
    }

    pub(crate) fn passage(&mut self, run: &Run, now: Timestamp) -> Result<Passage<'_>, Halt> {
        let is_fresh = |last: &Arc<Standing>| {
            last.run == run.id && last.steerers.len() == run.steered_by.len() && now < last.until
        };
        let work_out = |gate: &Self| {
            let undefined = || Halt(Failure::Undefined, format!("The agent `{}` is not defined.", gate.session.agent));
            let agent = gate.catalog.agent(&gate.session.agent, run.agent_version).ok_or_else(undefined)?;
            // A part of an agent counts as being on that agent's engine.
            let is_part = gate.session.brief.as_ref().is_some_and(|brief| brief.node.is_some() || brief.role.is_some());
            gate.standing(run.id, (agent, (!is_part).then_some(run.engine_kind)), run.actor, &run.steered_by, now)
                .map(Arc::new)
        };
        let standing = self.last.take().filter(is_fresh).map_or_else(|| work_out(self), Ok)?;
        self.last = Some(standing.clone());
        let is_planning = standing.agent.plan_mode && !run.has_approved_plan;
        Ok(Passage { gate: self, agent: standing.agent.clone(), is_planning, standing, now })
    }

    fn standing(
        &self,
        run: RunId,
        (agent, engine): (&AgentSpec, Option<EngineKind>),
        actor: Actor,
        steered_by: &[Actor],
        now: Timestamp,
    ) -> Result<Standing, Halt> {
        let session = &*self.session;
        let scopes = self.directory.lineage(&session.scope).into_iter().map(StopTarget::Scope);
        if let Some(reason) = self
            .overrides
            .stopped(scopes.chain([StopTarget::Tenant]).chain(session.agents().cloned().map(StopTarget::Agent)))
        {
            return Err(Halt(Failure::Stopped, reason));
        }
        let agent = Arc::new(self.govern(agent, engine.unwrap_or_else(|| self.settings.engine_of(agent)))?);

        let gone =
            || Halt(Failure::AccessLost, "Whoever started or steered the run is no longer in the audience.".into());
        let present = |actor: &_| {
            self.directory.rights(*actor, now).filter(|rights| session.audience.includes(rights)).ok_or_else(gone)
        };
        let (rights, steerers) = (present(&actor)?, steered_by.iter().map(present).collect::<Result<Vec<_>, _>>()?);
        let own = Clearance::of_reader(&rights, session).ok_or_else(gone)?;
        let members = session.audience.members(&self.directory, now);
        let mut clearance =
            members.iter().chain(&steerers).fold(own, |clearance, other| clearance.shared_with(other, session));
        let model = self.catalog.model(&agent.model).filter(|_| agent.uses_its_model());
        if let Some(cleared_for) = model.and_then(|model| model.cleared_for.as_deref()) {
            clearance = clearance.sent_to(cleared_for, rights.id(), session);
        }
        let named = self.directory.lineage(&session.scope).into_iter().map(Scope::Named);
        let is_everyones = |scope: &Scope| steerers.iter().chain([&rights]).all(|actor| actor.reads(scope));
        let holders: Arc<[Scope]> =
            [Scope::Personal(rights.id())].into_iter().chain(named).filter(is_everyones).collect();
        let tools = self.tools(&agent);
        let loads_skills = tools.iter().any(|tool| tool.spec.built_in() == Some(BuiltIn::LoadSkill));
        let skills = if loads_skills { self.skills(&holders, &clearance) } else { Arc::default() };
        Ok(Standing {
            run,
            rights,
            steerers,
            agent,
            tools,
            skills,
            holders,
            clearance,
            until: self.directory.next_expiry(now),
        })
    }

    /// The agent as it runs here: on the session's model, under its scope's settings, and within its brief.
    fn govern(&self, agent: &AgentSpec, engine: EngineKind) -> Result<AgentSpec, Halt> {
        let mut agent = agent.clone();
        if let Some(chosen) =
            agent.fallback_models.iter_mut().find(|model| Some(&**model) == self.session.details.model.as_ref())
        {
            std::mem::swap(chosen, &mut agent.model);
        }
        let brief = self.session.brief.iter();
        let agent = self
            .settings
            .govern_on(engine, &brief.clone().fold(agent, |agent, brief| brief.cast(agent)))
            .map_err(barred)?;
        Ok(brief.fold(agent, |agent, brief| brief.govern(agent)))
    }

    fn tools(&self, agent: &AgentSpec) -> Vec<Arc<Tool>> {
        let mut tools = self.catalog.tools_of(agent);
        tools.retain(|tool| {
            self.session.brief.as_ref().is_none_or(|brief| spawn::is_for_subagent(tool, brief, &self.catalog))
        });
        tools.extend(self.catalog.built_in(BuiltIn::ProposePlan).filter(|_| agent.plan_mode).cloned());
        tools
    }

    /// By name. Of several with one name, that of the nearest scope which the audience may read.
    fn skills(&self, holders: &[Scope], clearance: &Clearance) -> Arc<[SkillCard]> {
        let open = holders.iter().rev().filter(|scope| clearance.covers_source(&Source::Scope((*scope).clone())));
        let of = |scope| self.skills.iter().filter(move |skill| skill.scope.as_ref() == scope);
        let by_name: BTreeMap<_, _> =
            [None].into_iter().chain(open.map(Some)).flat_map(of).map(|skill| (&skill.name, skill)).collect();
        by_name.into_values().cloned().collect()
    }
}

fn barred(what: String) -> Halt {
    Halt(Failure::NotAllowed, format!("The settings of the session's scope do not allow {what}."))
}

impl Passage<'_> {
    /// The provenance of what is made from nothing that was said in the session.
    pub(crate) fn own(&self) -> Provenance {
        Provenance::said_in(self.gate.session.id, self.standing.rights.id())
    }

    /// The node that has made the call, if one has.
    pub(crate) fn node_of(&self, call: &Call) -> Option<&NodeSpec> {
        self.agent.graph.as_ref().filter(|_| call.maker == Maker::Noted(Caller::Node))?.node(&call.request.id)
    }

    pub(crate) fn stopped(&self, tool: &ToolSpec) -> Option<String> {
        self.gate
            .overrides
            .stopped([tool.name.clone()].into_iter().chain(tool.name.whole_server()).map(StopTarget::Tool))
    }

    /// Whether the agent has been given it.
    pub(crate) fn has(&self, wanted: BuiltIn) -> bool {
        self.standing.tools.iter().any(|tool| tool.spec.built_in() == Some(wanted))
    }

    pub(crate) fn admits(&self, label: &Label) -> bool {
        self.standing.clearance.covers(label)
    }

    fn actors(&self) -> impl Iterator<Item = &Rights> {
        [&self.standing.rights].into_iter().chain(&self.standing.steerers)
    }

    /// For each actor and each member of the audience, the parties that include them.
    fn readers(&self) -> Vec<BTreeSet<Party>> {
        let members = self.gate.session.audience.members(&self.gate.directory, self.now);
        self.actors().chain(members.iter()).map(|reader| reader.parties().collect()).collect()
    }

    /// A built-in tool has no source of its own: each of its results says what it came from.
    fn label_of_results(&self, tool: &ToolSpec) -> Label {
        let trust = if tool.is_untrusted() { Trust::Untrusted } else { Trust::Trusted };
        if tool.built_in().is_some() {
            return Label::new(Source::Session(self.gate.session.id), trust);
        }
        let scope = tool.source.clone().map_or(Scope::Personal(self.standing.rights.id()), Scope::Named);
        Label::new(Source::Scope(scope), trust)
    }
}
