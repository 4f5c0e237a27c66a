//! Checks what an agent's engine needs: its graph, or its guest.

use remit_domain::{
    AgentName, AgentSpec, BuiltIn, EngineKind, GraphSpec, GuestSpec, Manifest, NodeSpec, Retry, ToolEffect, ToolSpec,
};
use remit_engines::graph::Graph;

use super::{
    Source,
    check::{Checked, World, ensure},
    tools::Toolset,
};
use crate::http::{Fault, KeyPath};

impl World<'_> {
    pub(super) fn engine(&self, agent: &AgentSpec, path: &KeyPath) -> Checked {
        check_guest(agent.engine, agent.guest.as_ref(), path)?;
        ensure(
            !agent.plan_mode || agent.engine.converses(),
            path.key("plan_mode"),
            "that is for the engines `react` and `plan`",
        )?;
        compile(agent, path)?;
        let check =
            |(pointer, node): (String, &NodeSpec)| in_node(node, self.node(node, &path.key("graph").pointer(&pointer)));
        agent.graph.iter().flat_map(|graph| graph.all_nodes()).try_for_each(check)
    }

    fn node(&self, node: &NodeSpec, path: &KeyPath) -> Checked {
        let at = |kind, key| path.key(kind).key(key);
        self.scopes.has(node.approval.as_ref().and_then(|it| it.approvers.as_ref()), at("approval", "approvers"))?;
        self.scopes.has(node.memory.as_ref().and_then(|it| it.scope.as_ref()), at("memory", "scope"))?;
        if let Some(agent) = &node.agent {
            self.models.has(agent.model.as_ref(), at("agent", "model"))?;
            self.tools.may_be_listed(&agent.tools, &at("agent", "tools"))?;
            let mut tools = agent.tools.iter().flat_map(|name| self.tools.named(name));
            let kept = tools.find(|tool| tool.app || tool.is(|built_in| !built_in.is_for_subagents()));
            kept.map_or(Ok(()), |tool| {
                Err(at("agent", "tools").fault(format!("`{}` needs a node of its own", tool.name)))
            })?;
        }
        let Some(name) = node.runner() else { return Ok(()) };
        let Some(tool) = &node.tool else {
            let is_ours = self.tools.named(&name).all(|tool| tool.built_in().is_some());
            return ensure(
                is_ours,
                path.clone(),
                format!("the built-in `{name}` is needed, and one of your tools has that name"),
            );
        };
        ensure(name.whole_server().as_ref() != Some(&name), at("tool", "name"), "expected one tool")?;
        self.tools.may_be_called(&name, at("tool", "name"))?;
        let required = self.tools.named(&name).filter_map(|tool| tool.input.get("required")?.as_array()).flatten();
        let missing = required.filter_map(|name| name.as_str()).find(|name| !tool.args.contains_key(*name));
        missing
            .map_or(Ok(()), |missing| Err(at("tool", "args").fault(format!("`{name}` needs the argument `{missing}`"))))
    }
}

fn in_node(node: &NodeSpec, checked: Checked) -> Checked {
    checked.map_err(|Fault { path, message }| path.fault(format!("in the node `{}`, {message}", node.name)))
}

fn compile(agent: &AgentSpec, path: &KeyPath) -> Result<Option<Graph>, Fault> {
    let is_graph = agent.engine == EngineKind::Graph;
    ensure(agent.graph.is_some() || !is_graph, path.key("engine"), "the key `graph` is missing")?;
    ensure(agent.graph.is_none() || is_graph, path.key("graph"), "that needs `engine: graph`")?;
    let compile = |graph: &GraphSpec| {
        Graph::compile(graph).map_err(|flaw| path.key("graph").pointer(&flaw.pointer).fault(flaw.message))
    };
    agent.graph.as_deref().map(compile).transpose()
}

/// For an agent, or a scope's settings.
pub(super) fn check_guest(engine: EngineKind, guest: Option<&GuestSpec>, path: &KeyPath) -> Checked {
    let Some(guest) = guest else {
        return ensure(!engine.has_guest(), path.key("engine"), "the key `guest` is missing");
    };
    let path = path.key("guest");
    ensure(engine.has_guest(), path.clone(), "that needs `engine: acp` or `engine: command`")?;
    ensure(guest.preset.is_none() || engine == EngineKind::Acp, path.key("preset"), "that needs `engine: acp`")?;
    ensure(
        !guest.program().trim().is_empty(),
        path.clone(),
        "expected a `preset`, or a `command`: the program, and then its arguments",
    )?;
    ensure(guest.command.iter().all(|word| !word.contains('\0')), path.key("command"), "a word holds a NUL character")?;
    let is_unfit =
        |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    guest
        .env
        .iter()
        .find(is_unfit)
        .map_or(Ok(()), |(name, _)| Err(path.key("env").key(name).fault("that cannot be a variable")))
}

/// A node is tried again only if that can repeat no action. A change to a tool can break a stored graph too.
pub(super) fn check_retries(agents: &[&AgentSpec], tools: &Toolset, manifest: &Manifest) -> Checked {
    for agent in agents {
        let listed = manifest.agents.iter().position(|listed| listed.name == agent.name);
        for (pointer, node) in agent.graph.iter().flat_map(|graph| graph.all_nodes()).filter(|(_, node)| node.retry > 0)
        {
            let is_unsafe = |tool: &&ToolSpec| {
                // What a failed command has done to the workspace is kept. An agent node has a copy.
                let changes_files = tool.in_workspace() && tool.effect == ToolEffect::Write && node.agent.is_none();
                tool.retry() != Retry::Safe || changes_files || tool.built_in() == Some(BuiltIn::SpawnAgent)
            };
            let Some(tool) =
                node.tools().find_map(|name| tools.named(&name).find(is_unsafe).map(|tool| tool.name.clone()))
            else {
                continue;
            };
            let path = listed.map_or(KeyPath::of("tools"), |place| {
                KeyPath::of("agents").index(place).key("graph").pointer(&pointer).key("retry")
            });
            let rule = format!(
                "`{}` could repeat an action by `retry`, as a second call of `{tool}` may not be safe",
                agent.name
            );
            return in_node(node, Err(path.fault(rule)));
        }
    }
    Ok(())
}

/// A manifest's graphs, checked as far as can be without a tenant. The error says what is wrong, and where.
pub fn read_graphs(bytes: &[u8]) -> Result<Vec<(AgentName, Graph)>, String> {
    let read = || -> crate::http::Result<_> {
        let (source, mut graphs) = (Source::decode(bytes)?, Vec::new());
        for (place, agent) in source.parse()?.agents.into_iter().enumerate() {
            let graph =
                compile(&agent, &KeyPath::of("agents").index(place)).map_err(|fault| source.refuse(&fault.into()))?;
            graphs.extend(graph.map(|graph| (agent.name, graph)));
        }
        Ok(graphs)
    };
    read().map_err(|problem| problem.to_string().trim_start_matches(super::source::NOT_APPLIED).into())
}
