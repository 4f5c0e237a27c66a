//! What a sub-agent is given: its task, no more than its parent's tools and permission, and a share of what is left.

use std::{sync::Arc, time::Duration};

use remit_domain::{
    AgentName, AgentNode, AgentSpec, Brief, BuiltIn, CallId, Cause, FileRef, FileRole, Input, Money, NodeBrief, Per,
    Prompting, Provenance, Scope, Seconds, Share, Source, Spawn, SubRole, ToolEffect, ToolName, ToolSpec, did_you_mean,
    limits,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Passage, ToolAct};
use crate::{
    catalog::Tool,
    context::digest,
    journal::{Call, Run, Workspace},
};

/// Who a sub-agent is, and what it is to do.
struct Casting {
    agent: AgentName,
    role: Option<SubRole>,
    node: Option<NodeBrief>,
    tools: Vec<ToolName>,
    task: String,
    schema: Option<String>,
    /// It may use a workspace.
    works: bool,
}

impl Passage<'_> {
    /// It must be one that the session could have been started with, and that the whole audience may know of.
    pub(super) fn may_spawn(&self, agent: &AgentSpec) -> bool {
        self.gate.directory.lineage(&self.gate.session.scope).contains(&agent.scope)
            && self.standing.clearance.covers_source(&Source::Scope(Scope::Named(agent.scope.clone())))
    }

    /// The error is for the model, or for the node that has made the call.
    pub(crate) fn spawn(
        &self,
        run: &Run,
        (act, call): (&ToolAct, &Call),
        workspace: &Workspace,
    ) -> Result<Spawn, String> {
        let (session, mut provenance) = (&*self.gate.session, Provenance::clone(&call.provenance));
        let Casting { agent, role, node, tools, task, schema, works } =
            match self.node_of(call).and_then(|node| node.agent.as_ref()) {
                Some(node) => self.for_node(node, act)?,
                None => self.for_task(run, act)?,
            };
        let (mut runs, mut agents) =
            session.brief.as_ref().map(|own| (own.runs.clone(), own.agents.clone())).unwrap_or_default();
        runs.push(run.id);
        agents.extend((!agents.contains(&session.agent)).then(|| session.agent.clone()));
        let permission = if self.is_planning { remit_domain::Permission::Read } else { self.agent.permission };
        let share = self.share(run, node.is_none())?;
        let brief = Brief { runs, agents, call: act.call, role, tools, permission, share, node };

        let copied = workspace.provenance.as_ref().filter(|held| self.admits(&held.label) && works);
        copied.inspect(|held| provenance.absorb(held));
        let supplied = |file: FileRef| Some(FileRef { role: FileRole::Supply, name: file.path()?, ..file });
        let files = workspace.attachments().into_iter().filter(|_| copied.is_some()).filter_map(supplied).collect();
        let prompting = Prompting { cause: Cause::Parent, steerers: run.steered_by.clone() };
        let input = Input { files, ..Input::prompted(task, provenance, prompting) };
        Ok(Spawn {
            session: child_id(run, act.call).into(),
            agent,
            brief,
            actor: run.actor,
            input: schema.iter().fold(input, |input, schema| input.demanding(schema)),
            has_workspace: copied.is_some(),
        })
    }

    fn for_task(&self, run: &Run, act: &ToolAct) -> Result<Casting, String> {
        let argument = |name| act.arguments.get(name).and_then(Value::as_str).unwrap_or_default();
        let name = argument("agent");
        let named = name
            .parse()
            .ok()
            .and_then(|name| self.gate.catalog.current_agent(&name))
            .filter(|(_, agent)| self.may_spawn(agent));
        let (agent, role) = match (named, name.parse::<SubRole>()) {
            (Some((_, agent)), _) => (&**agent, None),
            (None, Ok(role)) => (&*self.agent, Some(role)),
            (None, Err(_)) => {
                let hint = did_you_mean(name, self.listed_agents().into_iter().map(|(name, _)| name));
                return Err(format!(
                    "There is no such agent{}",
                    if hint.is_empty() { ". Take one from the list." } else { &hint }
                ));
            }
        };
        if run.subagents >= limits::SUBAGENTS {
            return Err(format!("A run starts up to {} sub-agents. Do the rest yourself.", limits::SUBAGENTS));
        }
        let tools = self.lent_tools(role);
        if let Some(lacking) =
            agent.checks.iter().filter_map(|check| check.tool()).find(|tool| role.is_none() && !tools.contains(tool))
        {
            return Err(format!("That agent's checks call `{lacking}`, which you cannot give it."));
        }
        let works = self.gate.catalog.needs_sandbox(&agent.name);
        Ok(Casting {
            agent: agent.name.clone(),
            role,
            node: None,
            tools,
            task: argument("task").into(),
            schema: None,
            works,
        })
    }

    /// It gets what the node reads, and nothing else. What it cannot be given fails the node, where a model could
    /// have gone on without.
    fn for_node(&self, node: &AgentNode, act: &ToolAct) -> Result<Casting, String> {
        let (catalog, own) = (&self.gate.catalog, self.gate.session.brief.as_ref());
        let model = node.model.as_ref().unwrap_or(&self.agent.model).clone();
        if catalog.model(&model).is_some_and(|model| !self.is_cleared(model, &act.label)) {
            return Err(format!("The model `{model}` is not cleared for what the node reads."));
        }
        let tools = catalog.tools_named(node.tools.iter().cloned());
        let is_kept = |tool: &&Arc<Tool>| {
            catalog.policies.keeps_count_of(&tool.spec.name)
                || own.is_some_and(|brief| !is_for_subagent(tool, brief, catalog))
        };
        if let Some(kept) = tools.iter().find(is_kept) {
            return Err(format!("`{}` cannot be given to a sub-agent. Call it from a tool node.", kept.spec.name));
        }
        Ok(Casting {
            agent: self.agent.name.clone(),
            role: None,
            node: Some(NodeBrief { instructions: node.instructions.clone(), model }),
            works: tools.iter().any(|tool| tool.spec.in_workspace()),
            tools: tools.iter().map(|tool| tool.spec.name.clone()).collect(),
            task: format!("{:#}", act.arguments.get("state").unwrap_or(&Value::Null)),
            schema: node.output.as_ref().map(|schema| json!(schema).to_string()),
        })
    }

    /// A rule that counts calls sees one session's alone, so the tools that it is about stay with the parent. So do those
    /// that an app runs, which watches the run that it has started.
    fn lent_tools(&self, role: Option<SubRole>) -> Vec<ToolName> {
        let may_write = |tool: &ToolSpec| match role {
            _ if self.is_planning => tool.built_in() == Some(BuiltIn::Shell),
            Some(SubRole::Explore | SubRole::Verify) => tool.in_workspace(),
            Some(SubRole::General) | None => true,
        };
        let tools = self.standing.tools.iter().map(|tool| &*tool.spec);
        let lent = tools.filter(|tool| !tool.app && (tool.effect == ToolEffect::Read || may_write(tool)));
        lent.filter(|tool| !self.gate.catalog.policies.keeps_count_of(&tool.name))
            .map(|tool| tool.name.clone())
            .collect()
    }

    /// What is left is split evenly between the sub-agents of one reply and their parent, if that has yet to read their reports.
    fn share(&self, run: &Run, keeps_a_part: bool) -> Result<Share, String> {
        let is_spawn = |call: &&Call| self.tool_of(call).is_some_and(|tool| tool.spec.is(BuiltIn::spawns));
        let ways = (run.calls.values().filter(is_spawn).count() as u32 + u32::from(keeps_a_part)).max(1);
        let own = self.gate.session.brief.as_ref().map(|brief| brief.share);
        let budgets =
            || self.gate.catalog.budgets.iter().map(|budget| &budget.spec).filter(|budget| budget.per == Per::Run);
        let part = |most: Option<i64>, used: i64| most.map(|most| (most - used).max(0) / i64::from(ways));
        let tokens =
            budgets().filter_map(|budget| budget.tokens?.try_into().ok()).chain(own.and_then(|own| own.tokens)).min();
        let money = budgets().filter_map(|budget| budget.money).chain(own.and_then(|own| own.money)).min();
        let steps = budgets()
            .filter_map(|budget| budget.steps?.try_into().ok())
            .fold(self.agent.max_steps, u32::min)
            .saturating_sub(run.steps)
            / ways;
        let time =
            self.gate.timeout(run.agent_version).unwrap_or(Duration::ZERO).saturating_sub(run.worked(self.now)) / ways;
        let advice =
            if keeps_a_part { "Finish it yourself." } else { "Raise the agent's `max_steps` or `timeout_seconds`." };
        let seconds = u32::try_from(time.as_secs())
            .ok()
            .and_then(|seconds| Seconds::try_from(seconds).ok())
            .filter(|_| steps > 0);
        let seconds = seconds
            .ok_or("The run has too few steps, or too little time, left to share.")
            .map_err(|cause| format!("{cause} {advice}"))?;
        Ok(Share {
            steps,
            seconds,
            tokens: part(tokens, run.spent.tokens),
            money: part(money.map(|it| it.0), run.spent.money.0).map(Money),
        })
    }
}

/// Policy may have come to count a tool since it was lent.
pub(super) fn is_for_subagent(tool: &Tool, brief: &Brief, catalog: &crate::Catalog) -> bool {
    let fits = |built_in: BuiltIn| {
        built_in.is_for_subagents() && (!built_in.spawns() || brief.runs.len() < limits::SUBAGENT_DEPTH)
    };
    (brief.tools.contains(&tool.spec.name) || tool.spec.is(BuiltIn::is_for_engines))
        && tool.spec.built_in().is_none_or(fits)
        && !catalog.policies.keeps_count_of(&tool.spec.name)
}

/// It follows from the call, so that the journal can name it; and starts with the run's time, as other ids do.
fn child_id(run: &Run, call: CallId) -> Uuid {
    Uuid::from_u64_pair(run.id.uuid().as_u64_pair().0, digest([&*run.id.to_string(), &*call.to_string()]))
}
