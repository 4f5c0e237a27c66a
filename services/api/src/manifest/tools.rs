//! Checks tools and MCP servers, and knows which tools the tenant would have.

use std::collections::BTreeSet;

use actix_web::http::header::HeaderName;
use remit_domain::{
    AgentSpec, BuiltIn, Definitions, HeldBy, HttpTool, Manifest, McpServerSpec, PolicySpec, Retry, ServerName,
    Template, ToolName, ToolSpec,
};

use super::{
    check::{Checked, Known, World, each, ensure, merged},
    examples::unversioned,
};
use crate::{credentials::RESERVED_HEADERS, http::KeyPath};

pub(super) struct Toolset {
    /// Only tools and servers. A held tool counts as it was accepted, so that a server cannot block an admin's changes.
    pub(super) definitions: Definitions,
    pub(super) all: Vec<ToolSpec>,
    /// The servers whose tools are not known yet.
    pub(super) unlisted: Vec<ServerName>,
}

impl Toolset {
    pub(super) fn new(defined: &Definitions, manifest: &Manifest, prune: bool) -> Self {
        let servers = merged(&defined.mcp_servers, &manifest.mcp_servers, prune);
        let mut listings = defined.listings.clone();
        listings.values_mut().flatten().for_each(|tool| tool.is_held = false);
        let unlisted =
            servers.iter().map(|server| server.name.clone()).filter(|name| !listings.contains_key(name)).collect();
        let tools = unversioned(merged(&defined.tools, &manifest.tools, prune));
        let definitions = Definitions { tools, mcp_servers: unversioned(servers), listings, ..Definitions::default() };
        Self { all: definitions.all_tools().into_iter().map(|tool| tool.spec).collect(), definitions, unlisted }
    }

    pub(super) fn awaits(&self, tool: &ToolName) -> bool {
        tool.on_server().is_some_and(|(server, _)| self.unlisted.iter().any(|name| name.as_str() == server))
    }

    /// A rule about all writes need not fit the arguments of a built-in tool that the tenant does not use.
    pub(super) fn in_use(&self, agents: &[&AgentSpec], policies: &[&PolicySpec]) -> Vec<&ToolSpec> {
        let is_used = |tool: &&ToolSpec| {
            tool.built_in().is_none_or(|built_in| built_in.is_reserved() || is_named(&tool.name, agents, policies))
        };
        self.all.iter().filter(is_used).collect()
    }

    /// What was allowed for a tenant's own tool must not pass to the built-in one of its name.
    pub(super) fn check_removals(
        &self,
        defined: &Definitions,
        agents: &[&AgentSpec],
        policies: &[&PolicySpec],
    ) -> Checked {
        let agents =
            Vec::from_iter(agents.iter().copied().chain(defined.pinned_agents.iter().map(|agent| &agent.spec)));
        let was_own =
            |tool: &&ToolSpec| tool.built_in().is_some() && defined.tools.iter().any(|own| own.spec.name == tool.name);
        self.all.iter().filter(was_own).find(|tool| is_named(&tool.name, &agents, policies)).map_or(Ok(()), |tool| {
            Err(KeyPath::default().fault(format!(
                "the built-in `{}` would take its place in agents and policies; take it out of those first",
                tool.name
            )))
        })
    }

    pub(super) fn has_all(&self, names: &[ToolName], path: &KeyPath) -> Checked {
        each(path, names, ToolName::to_string, |name, path| self.has(name, path))
    }

    pub(super) fn may_be_listed(&self, names: &[ToolName], path: &KeyPath) -> Checked {
        each(path, names, ToolName::to_string, |name, path| self.may_be_called(name, path))
    }

    pub(super) fn may_be_called(&self, name: &ToolName, path: KeyPath) -> Checked {
        let is_engines = self.named(name).any(|tool| tool.is(BuiltIn::is_for_engines));
        ensure(!is_engines, path.clone(), format!("only an engine calls `{name}`"))?;
        self.has(name, path)
    }

    /// With `server.*` spelled out.
    pub(super) fn named(&self, name: &ToolName) -> impl Iterator<Item = &ToolSpec> {
        self.all.iter().filter(|tool| name.covers(&tool.name))
    }

    pub(super) fn has(&self, name: &ToolName, path: KeyPath) -> Checked {
        let tools = Known { kind: "tool", names: self.all.iter().map(|tool| tool.name.as_str()).collect() };
        let servers = Known {
            kind: "MCP server",
            names: self.definitions.mcp_servers.iter().map(|server| server.spec.name.as_str()).collect(),
        };
        servers.has(name.on_server().map(|(server, _)| server), path.clone())?;
        tools.has(Some(name).filter(|name| !self.awaits(name) && name.whole_server().as_ref() != Some(name)), path)
    }

    /// Models know `wiki.search` as `wiki__search`.
    pub(super) fn check_distinct(&self) -> Checked {
        for server in self.definitions.mcp_servers.iter().map(|server| &server.spec.name) {
            if let Some(tool) =
                self.definitions.tools.iter().find(|tool| tool.spec.name.as_str().starts_with(&format!("{server}__")))
            {
                return Err(KeyPath::default().fault(format!(
                    "a model could take the tool `{}` for one of the MCP server `{server}`; rename either",
                    tool.spec.name
                )));
            }
        }
        Ok(())
    }
}

fn is_named(tool: &ToolName, agents: &[&AgentSpec], policies: &[&PolicySpec]) -> bool {
    let mut texts = policies.iter().flat_map(|policy| [&policy.cedar].into_iter().chain(&policy.shadow));
    agents.iter().any(|agent| agent.all_tools().any(|own| own == *tool))
        || texts.any(|text| text.contains(&format!("\"tool:{tool}\"")))
}

impl World<'_> {
    pub(super) fn tool(&self, tool: &ToolSpec, path: &KeyPath) -> Checked {
        ensure(tool.name.on_server().is_none(), path.key("name"), "expected 1 to 64 letters, digits, `_` or `-`")?;
        let is_free = !tool.name.as_str().parse().is_ok_and(BuiltIn::is_reserved);
        ensure(is_free, path.key("name"), "that is a built-in tool; just list it in an agent's `tools`")?;
        ensure(tool.runners() > 0, path.clone(), "the key `http` is missing; or give `a2a`, or `app: true`")?;
        ensure(tool.runners() == 1, path.clone(), "a tool has only one of `http`, `a2a` and `app`")?;
        ensure(
            tool.a2a.is_none() || tool.is_untrusted(),
            path.key("untrusted"),
            "a remote agent's answers are always untrusted",
        )?;
        ensure(!tool.app || tool.credential.is_none(), path.key("credential"), "an app is never given a credential")?;
        let answers_at_once = tool.http.as_ref().is_some_and(|http| !http.callback);
        ensure(
            !tool.labelled || answers_at_once,
            path.key("labelled"),
            "that is for an `http` tool with no `callback`",
        )?;
        remit_kernel::check_input_schema(&tool.input)
            .map_err(|error| path.key("input").pointer(&error.pointer).fault(error.message))?;
        self.scopes.has(tool.source.as_ref(), path.key("source"))?;
        self.scopes.has_all(&tool.cleared_for, &path.key("cleared_for"))?;
        if let Some(http) = &tool.http {
            check_request(http, tool, &path.key("http"))?;
            [&http.url]
                .into_iter()
                .chain(&http.probe)
                .try_for_each(|url| self.credential(tool.credential.as_ref(), url, HeldBy::User, path))?;
        }
        tool.a2a
            .as_ref()
            .map_or(Ok(()), |agent| self.credential(tool.credential.as_ref(), &agent.card, HeldBy::Tenant, path))
    }

    pub(super) fn server(&self, server: &McpServerSpec, path: &KeyPath) -> Checked {
        ensure(
            server.url.is_some() != server.command.is_some(),
            path.clone(),
            "an MCP server has either `url` or `command`",
        )?;
        if let Some(command) = &server.command {
            let is_whole =
                !command.is_empty() && command.iter().chain(server.env.values()).all(|word| !word.contains('\0'));
            ensure(
                is_whole,
                path.key("command"),
                "expected a program and its arguments, such as [node, /opt/mcp/server.js]",
            )?;
            ensure(server.credential.is_none(), path.key("credential"), "no credential enters a sandbox")?;
        }
        let is_variable = |name: &String| !name.is_empty() && !name.contains(['=', '\0']);
        ensure(server.env.keys().all(is_variable), path.key("env"), "expected the names of environment variables")?;
        ensure(
            server.env.is_empty() || server.command.is_some(),
            path.key("env"),
            "that is for a server with a `command`",
        )?;
        self.scopes.has(server.source.as_ref(), path.key("source"))?;
        self.scopes.has_all(&server.cleared_for, &path.key("cleared_for"))?;
        for (name, own) in &server.tools {
            let path = path.key("tools").key(name);
            self.scopes.has(own.source.as_ref(), path.key("source"))?;
            self.scopes.has_all(own.cleared_for.as_deref().unwrap_or_default(), &path.key("cleared_for"))?;
        }
        server.url.as_ref().map_or(Ok(()), |url| self.credential(server.credential.as_ref(), url, HeldBy::User, path))
    }
}

fn check_request(http: &HttpTool, tool: &ToolSpec, path: &KeyPath) -> Checked {
    let properties =
        tool.input.get("properties").and_then(|all| all.as_object()).into_iter().flat_map(|all| all.keys());
    let arguments = Known { kind: "argument", names: properties.map(String::as_str).collect::<BTreeSet<_>>() };
    let check = |template: &Template, path: KeyPath| {
        template.arguments().try_for_each(|name| arguments.has(Some(name), path.clone()))
    };
    if let Some(template) = &http.path {
        check(template, path.key("path"))?;
        ensure(!template.0.contains(['?', '#']), path.key("path"), "put parameters under `query`")?;
    }
    http.query.iter().try_for_each(|(key, template)| check(template, path.key("query").key(key)))?;
    for (name, template) in &http.headers {
        let is_free = HeaderName::try_from(name).is_ok_and(|name| {
            name != "authorization" && (name == "content-type" || !RESERVED_HEADERS.contains(&name.as_str()))
        });
        ensure(
            is_free,
            path.key("headers").key(name),
            "expected a header that Remit does not set itself; for a secret, name a `credential`",
        )?;
        check(template, path.key("headers").key(name))?;
    }
    if let Some(body) = http.body.as_ref().filter(|body| !body.0.is_empty()) {
        ensure(
            body.lone_argument().is_some(),
            path.key("body"),
            "expected one argument, as `{name}`, or an empty string",
        )?;
        check(body, path.key("body"))?;
    }
    ensure(
        http.probe.is_none() || tool.retry() == Retry::Never,
        path.key("probe"),
        "that is for a tool with `retry: never`",
    )
}
