//! A prompt's frame. Its parts are in the order of how seldom they change: the host's primer; the instructions of the
//! organization, the scope and the agent; and then the lists of skills and agents.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use remit_domain::{
    BuiltIn, Label, ModelSpec, Part, PrincipalId, Scope, SkillCard, Source, SubRole, ToolSpec, Trust, names,
};

use super::{Passage, Past};
use crate::{
    Message,
    context::{Context, Frame},
};

const LISTED_AGENTS: usize = 20;

/// Each is shown to an agent that has the tool.
const PRIMER: [(BuiltIn, &str); 7] = [
    (
        BuiltIn::ProposePlan,
        "You are in plan mode. For each task, first find out what you need, by reading alone. Then call propose_plan. Change nothing until it is approved.",
    ),
    (
        BuiltIn::UpdateTodos,
        "For work of several steps, keep a list with update_todos, and mark each item as you finish it.",
    ),
    (BuiltIn::LogDecision, "Long conversations are summarized. Record with log_decision what must not be lost."),
    (
        BuiltIn::Recall,
        "Use recall before you ask people what they may have told you before, such as their preferences.",
    ),
    (BuiltIn::Remember, "Use remember for what will matter in later conversations, and for no password or key."),
    (BuiltIn::LoadSkill, "If a listed skill fits the task, load it before you begin, and follow it."),
    (
        BuiltIn::Notify,
        "When a schedule or an event has resumed you, nobody is reading along. Use notify for news, and only for news.",
    ),
];

impl Passage<'_> {
    pub(super) fn frame(&self, model: &ModelSpec, past: &Past<'_>, context: &Context) -> Frame {
        let tools = self.shown(past, context);
        Frame {
            instructions: self.instructions(&tools),
            tools,
            speakers: self.speakers(context),
            is_cached: self.agent.has(Part::Caching),
            ..Frame::for_model(model, self.agent.has(Part::Reasoning))
        }
    }

    pub(super) fn instructions(&self, tools: &[Arc<ToolSpec>]) -> String {
        let has = |wanted| tools.iter().any(|tool| tool.built_in() == Some(wanted));
        let primer =
            PRIMER.iter().filter(|(tool, _)| self.agent.has(Part::Primer) && has(*tool)).map(|(_, words)| *words);
        let list = |title: &str, lines: Vec<(&str, &str)>| {
            let lines: String = lines
                .iter()
                .map(|(name, about)| format!("\n- {name}: {}", about.replace(char::is_control, " ")))
                .collect();
            if lines.is_empty() { lines } else { format!("{title}{lines}") }
        };
        let skills = self
            .standing
            .skills
            .iter()
            .filter(|_| has(BuiltIn::LoadSkill))
            .map(|skill| (&*skill.name, &*skill.description));
        let parts = [
            primer.collect::<Vec<_>>().join("\n"),
            self.agent.instructions.clone(),
            list("Skills:", skills.collect()),
            list("Sub-agents:", if has(BuiltIn::SpawnAgent) { self.listed_agents() } else { Vec::new() }),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    pub(super) fn listed_agents(&self) -> Vec<(&str, &str)> {
        let roles =
            [SubRole::Explore, SubRole::General, SubRole::Verify].map(|role| (role.as_str(), role.description()));
        let others =
            self.gate.catalog.defined_agents().filter(|agent| agent.name != self.agent.name && self.may_spawn(agent));
        let mut listed = BTreeMap::from(roles);
        listed.extend(others.take(LISTED_AGENTS).map(|agent| (agent.name.as_str(), &*agent.description)));
        listed.into_iter().collect()
    }

    /// People are named when more than one is there.
    pub(super) fn speakers(&self, context: &Context) -> BTreeMap<PrincipalId, String> {
        let authors = BTreeSet::from_iter(context.messages().filter_map(Message::author));
        let are_named = authors.len() > 1 || self.gate.session.audience.is_shared();
        authors.into_iter().filter(|_| are_named).map(|id| (id, names::principal(&self.gate.directory, id))).collect()
    }

    /// A list of skills is content of their scopes. That of `org` counts as its instructions do, which have no label.
    pub(super) fn skills_label(&self) -> Option<Label> {
        let is_content = |scope: &Scope| !matches!(scope, Scope::Named(name) if name.is_org());
        let scopes = self.standing.skills.iter().filter_map(|skill: &SkillCard| skill.scope.clone().filter(is_content));
        Label::union(scopes.map(|scope| Label::new(Source::Scope(scope), Trust::Trusted)))
    }
}
