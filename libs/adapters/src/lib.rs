//! Everything that reaches outside: model providers, tools, the sandbox, MCP servers, remote agents, hooks, webhooks and
//! audit sinks. Only the worker links this crate.
//!
//! An adapter acts on a [`Ticket`] and on nothing else, sends at most one request that can arrive, and reports what
//! happened. Whether to try again is the kernel's decision. Credentials are added here, and masked in what comes back.

mod backoff;
mod credential;
mod desk;
mod documents;
mod find_tools;
mod guest;
mod hook;
mod http_tool;
mod mcp;
mod model;
mod oauth;
mod remote_agent;
mod results;
mod services;
mod sink;
mod web_fetch;
mod webhook;
mod workspace;

use std::sync::Arc;

use remit_domain::{BuiltIn, HookOutcome, HookReport, ModelFault, ModelReport, Report, ToolReport};
use remit_kernel::{Act, HookAct, ModelAct, ToolAct};
use remit_platform::{Vault, egress::Egress};
pub use remit_sandbox::{Limits as SandboxLimits, Settings as SandboxSettings, keep as keep_sandbox};
use remit_store::{Store, Ticket, Toolkit};

use crate::credential::Credentials;
pub use crate::{
    desk::{Asking, Desk, Knock},
    workspace::Sandboxes,
};

pub struct Adapters {
    egress: Egress,
    /// For hosts that a model chooses.
    public: Egress,
    vault: Arc<Vault>,
    store: Store,
    credentials: Credentials,
    sandboxes: Sandboxes,
    connections: mcp::Connections,
}

impl Adapters {
    pub fn new(vault: Vault, egress: Egress, store: Store, sandboxes: Sandboxes) -> reqwest::Result<Self> {
        let vault = Arc::new(vault);
        let credentials = Credentials { vault: vault.clone(), egress: egress.clone(), store: store.clone() };
        Ok(Self {
            egress,
            public: Egress::public()?,
            vault,
            store,
            credentials,
            sandboxes,
            connections: mcp::Connections::default(),
        })
    }

    /// `on_text` gets a model's text as it arrives.
    pub async fn act(&self, ticket: &Ticket, toolkit: &Toolkit, desk: &Desk, on_text: impl FnMut(&str)) -> Report {
        match ticket.act() {
            Act::Model(act) => Report::Model(self.ask_model(ticket, act, toolkit, on_text).await),
            Act::Tool(act) => Report::Tool(Box::pin(self.call_tool(ticket, act, toolkit, desk)).await),
            Act::Hook(act) => Report::Hook(Box::pin(self.ask_hook(ticket, act, toolkit)).await),
            Act::Connect(_) => {
                Report::Tool(ToolReport::Unreached("A connection is made by the command that asks for it.".into()))
            }
        }
    }

    async fn ask_hook(&self, ticket: &Ticket, act: &HookAct, toolkit: &Toolkit) -> HookReport {
        let hook = &act.hook.spec;
        match self.credentials.open(ticket.tenant(), toolkit, Some(&hook.credential), hook.url.url(), &[]).await {
            Ok(auth) => hook::call(&self.egress, ticket, act, &auth).await,
            Err(cause) => HookReport::plain(HookOutcome::Failed, cause),
        }
    }

    /// Thousands of these wait at once, so all but the wait itself is boxed.
    async fn ask_model(
        &self,
        ticket: &Ticket,
        act: &ModelAct,
        toolkit: &Toolkit,
        on_text: impl FnMut(&str),
    ) -> ModelReport {
        let failed = |cause: String, fault| ModelReport::Failed { cause: cause.into(), fault, begun: false };
        let (name, url) = (act.model.credential.as_ref(), act.model.base_url.url());
        let Ok(pictures) = Box::pin(model::Pictures::read(&self.store, ticket, &act.prompt)).await else {
            return failed("The images for the model could not be read.".into(), ModelFault::Transient);
        };
        match Box::pin(self.credentials.open(ticket.tenant(), toolkit, name, url, &act.holders)).await {
            Ok(auth) => model::ask(&self.egress, ticket, (act, &pictures), &auth, on_text).await,
            // Its provider may be back soon.
            Err(cause)
                if name
                    .and_then(|name| toolkit.credentials.get(name))
                    .is_some_and(|stored| stored.terms.oauth.is_some()) =>
            {
                tokio::time::sleep(backoff::after(act.attempt)).await;
                failed(cause, ModelFault::Transient)
            }
            Err(cause) => failed(cause, ModelFault::Permanent),
        }
    }

    /// The rarer kinds are boxed, so that every call's task need not have room for them.
    async fn call_tool(&self, ticket: &Ticket, act: &ToolAct, toolkit: &Toolkit, desk: &Desk) -> ToolReport {
        let tool = &act.tool;
        if let Some(terms) = &act.service {
            return Box::pin(self.serve(ticket, act, terms, toolkit)).await;
        }
        match (tool.built_in(), &tool.http, &tool.mcp) {
            _ if tool.app => ToolReport::Pending(None, tool.timeout_seconds),
            _ if tool.in_workspace() => Box::pin(self.work(ticket, act, desk)).await,
            (Some(BuiltIn::WebFetch), ..) => Box::pin(self.fetch(ticket, act)).await,
            (Some(BuiltIn::ReadResult), ..) => Box::pin(results::read(&self.store, ticket, act)).await,
            (Some(BuiltIn::FindTools), ..) => find_tools::call(act),
            (Some(tool), ..) => Box::pin(documents::call(&self.store, ticket, act, tool)).await,
            (None, Some(http), _) => self.send_http(ticket, act, http, toolkit).await,
            (None, None, Some(mcp)) => Box::pin(self.call_server(ticket, act, mcp, toolkit, desk)).await,
            (None, None, None) => Box::pin(self.delegate(ticket, act, toolkit)).await,
        }
    }
}
