//! Calls of MCP servers' tools, over HTTP or in the sandbox.

mod connect;
mod listing;
mod questions;

use std::sync::Arc;

use remit_domain::{McpTool, ToolReport};
use remit_kernel::{Sending, ToolAct};
use remit_mcp::{Error, Outcome, Step};
use remit_platform::mask::Mask;
use remit_store::{Ticket, Toolkit};

pub(crate) use self::{
    connect::{Connection, Connections},
    questions::HeldCall,
};
use crate::{Adapters, Desk, backoff, credential::Auth, results, workspace::Workspace};

impl Adapters {
    pub(crate) async fn call_server(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        mcp: &McpTool,
        toolkit: &Toolkit,
        desk: &Desk,
    ) -> ToolReport {
        let Some(url) = &mcp.server.url else { return ToolReport::Unreached("The server has no URL.".into()) };
        let auth = match self
            .credentials
            .open(ticket.tenant(), toolkit, mcp.server.credential.as_ref(), url.url(), &act.holders)
            .await
        {
            Ok(auth) => auth,
            Err(cause) => return ToolReport::Unreached(cause.into()),
        };
        let called = async {
            self.converse(ticket, act, mcp, &self.connection(ticket, act, mcp, &auth).await?, &auth.mask, desk).await
        };
        let report = match called.await {
            Ok(report) => report,
            Err(error) => failure(error, &auth).await,
        };
        if ticket.act().is_repeatable() && matches!(report, ToolReport::Lost(_)) {
            tokio::time::sleep(backoff::after(act.attempt)).await;
        }
        auth.mark(report)
    }

    pub(crate) async fn call_local_server(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        mcp: &McpTool,
        workspace: &mut Workspace,
        desk: &Desk,
    ) -> Result<ToolReport, remit_sandbox::Error> {
        let read_only = act.workspace.as_ref().is_none_or(|act| act.read_only);
        let connection = connect::start(workspace, &mcp.server, read_only).await?;
        Ok(match self.converse(ticket, act, mcp, &connection, &Mask::default(), desk).await {
            Ok(report) => report,
            Err(error) => failure(error, &Auth::default()).await,
        })
    }

    async fn converse(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        mcp: &McpTool,
        connection: &Connection,
        mask: &Mask,
        desk: &Desk,
    ) -> Result<ToolReport, Error> {
        let step = match &act.sending {
            Sending::Answer { asked, state, answer } => {
                ticket.still_valid().await;
                questions::answer(connection.client.clone(), act, mcp, (asked, state.as_ref(), answer), desk).await?
            }
            Sending::Call | Sending::Probe => {
                self.check_unchanged(ticket, mcp, connection, mask).await?;
                ticket.still_valid().await;
                let (name, timeout) = (&mcp.accepted.name, act.tool.timeout_seconds.duration());
                (
                    Arc::clone(&connection.client),
                    connection.client.call(name, act.arguments.clone(), &act.idempotency_key, timeout).await?,
                )
            }
        };
        Ok(match step {
            (_, Step::Done(outcome)) => result(outcome, act, mask),
            (client, Step::Asks(question, resume)) => questions::pose(client, question, resume, act, mask, desk),
        })
    }
}

fn result(Outcome { is_error, text, structured, files }: Outcome, act: &ToolAct, mask: &Mask) -> ToolReport {
    let as_json = || serde_json::from_str(&text).ok();
    if act.tool.labelled && !is_error {
        return results::report(results::labelled(structured.or_else(as_json).as_ref(), act, mask));
    }
    // Servers are asked to repeat structured content as text. Those that do not would otherwise go unheard.
    let text = match structured {
        Some(structured) if as_json().as_ref() != Some(&structured) => {
            format!("{text}\n{structured}").trim_start().into()
        }
        _ => text,
    };
    let mut laden = results::whole(&text, false, mask);
    files.iter().for_each(|file| results::add_media(&mut laden, &file.media_type, &file.body, mask));
    laden.is_error = is_error;
    results::report(laden)
}

async fn failure(error: Error, auth: &Auth) -> ToolReport {
    let shown = |cause: &str| auth.mask.and_cut(cause, false, 2000).0;
    match error {
        Error::Unsent(cause) => {
            ToolReport::Unreached(format!("The MCP server was not called: {}.", shown(&cause)).into())
        }
        Error::Unauthorized(cause) => {
            ToolReport::Failed(format!("The MCP server refused: {}.{}", shown(&cause), auth.was_refused().await).into())
        }
        Error::Refused(cause) => ToolReport::Failed(format!("The MCP server refused: {}", shown(&cause)).into()),
        Error::Lost(cause) => ToolReport::Lost(format!("The MCP server gave no answer: {}.", shown(&cause)).into()),
    }
}
