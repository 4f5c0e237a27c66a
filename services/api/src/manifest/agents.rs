//! Checks agents: their models, their tools, and the checks that they declare.

use remit_domain::{AgentSpec, CheckSpec, Manifest, ModelApi, ModelName, ModelSpec, limits};

use super::check::{Checked, World, check_steps, each, ensure};
use crate::http::KeyPath;

impl World<'_> {
    pub(super) fn agent(&self, agent: &AgentSpec, path: &KeyPath) -> Checked {
        self.scopes.has(Some(&agent.scope), path.key("scope"))?;
        self.models.has(Some(&agent.model).filter(|_| agent.uses_its_model()), path.key("model"))?;
        self.engine(agent, path)?;
        self.models.has(agent.embedding_model.as_ref(), path.key("embedding_model"))?;
        self.models.has_all(&agent.fallback_models, &path.key("fallback_models"))?;
        let is_other = !agent.fallback_models.contains(&agent.model);
        ensure(is_other, path.key("fallback_models"), format!("`{}` is its `model` already", agent.model))?;
        let (tools, checks) = (limits::AGENT_TOOLS, limits::CHECKS);
        ensure(agent.tools.len() <= tools, path.key("tools"), format!("an agent has up to {tools} tools"))?;
        self.tools.may_be_listed(&agent.tools, &path.key("tools"))?;
        ensure(
            agent.checks.len() <= checks as usize,
            path.key("checks"),
            format!("an agent has up to {checks} checks"),
        )?;
        ensure(agent.check_retries <= Some(checks), path.key("check_retries"), format!("expected 0 to {checks}"))?;
        each(
            &path.key("checks"),
            &agent.checks,
            |check| check.name.to_string(),
            |check, path| self.check(check, &path),
        )?;
        check_steps(agent.max_steps, path)
    }

    fn check(&self, check: &CheckSpec, path: &KeyPath) -> Checked {
        let kinds = [check.command.is_some(), check.tool.is_some(), check.schema.is_some()];
        let has_one = kinds.into_iter().filter(|is_set| *is_set).count() == 1;
        ensure(has_one, path.clone(), "a check has just one of `command`, `tool` and `schema`")?;
        let is_blank = check.command.as_ref().is_some_and(|command| command.trim().is_empty());
        ensure(!is_blank, path.key("command"), "expected a shell command")?;
        if let Some(tool) = &check.tool {
            ensure(tool.whole_server().as_ref() != Some(tool), path.key("tool"), "expected one tool")?;
            self.tools.may_be_called(tool, path.key("tool"))?;
        }
        let Some(schema) = &check.schema else { return Ok(()) };
        ensure(check.args.is_empty(), path.key("args"), "that is for a `tool` or a `command`")?;
        remit_kernel::check_listed_schema(schema)
            .map_err(|error| path.key("schema").pointer(&error.pointer).fault(error.message))
    }
}

/// A change to a model can break a stored agent too.
pub(super) fn check_models(agents: &[&AgentSpec], models: &[&ModelSpec], manifest: &Manifest) -> Checked {
    let embeds =
        |name: &ModelName| models.iter().any(|model| model.name == *name && model.api == ModelApi::OpenAiEmbeddings);
    for agent in agents {
        let listed = manifest.agents.iter().position(|listed| listed.name == agent.name);
        let path = |key| listed.map_or(KeyPath::of("models"), |place| KeyPath::of("agents").index(place).key(key));
        let talkers = agent.fallback_models.iter().map(|model| ("fallback_models", model));
        let nodes = agent.graph.iter().flat_map(|graph| graph.all_nodes());
        let talkers =
            talkers.chain(nodes.filter_map(|(_, node)| Some(("graph", node.agent.as_ref()?.model.as_ref()?))));
        if let Some((key, model)) = talkers.chain([("model", &agent.model)]).find(|(_, model)| embeds(model)) {
            return Err(path(key).fault(format!("`{}` cannot converse with `{model}`, which only embeds", agent.name)));
        }
        if let Some(model) = agent.embedding_model.as_ref().filter(|model| !embeds(model)) {
            let rule = format!("`{}` embeds with `{model}`, which needs `api: openai-embeddings`", agent.name);
            return Err(path("embedding_model").fault(rule));
        }
    }
    Ok(())
}
