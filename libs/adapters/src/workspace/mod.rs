//! Runs a call in the session's sandbox: restore the workspace if need be, act, and hand back what has changed.

mod dial;
mod guidance;
pub(crate) mod program;
mod saving;
mod seats;
mod tools;

use std::collections::HashMap;

use remit_domain::{CallId, Laden, Seq, ServerName, TenantId, ToolReport};
use remit_kernel::{ToolAct, WorkspaceAct};
use remit_sandbox::{Error, Sandbox};
use remit_store::Ticket;

pub use self::seats::Sandboxes;
use crate::{Adapters, Desk, desk::lock, guest, mcp::Connection};

/// One worker's copy.
pub(crate) struct Workspace {
    pub(crate) sandbox: Sandbox,
    /// The MCP servers that run in it.
    pub(crate) servers: HashMap<ServerName, Connection>,
    /// As in [`WorkspaceAct`].
    after: Option<Seq>,
    /// A call that has stopped to ask. What it has changed so far counts only if it goes on.
    open_call: Option<CallId>,
    guides: guidance::Guides,
    _seat: seats::Seat,
}

impl Adapters {
    pub(crate) async fn work(&self, ticket: &Ticket, act: &ToolAct, desk: &Desk) -> ToolReport {
        let Some(wanted) = &act.workspace else { return ToolReport::Unreached("The call has no workspace.".into()) };
        let mut workspace = match self.prepare(ticket, act.call, wanted, desk).await {
            Ok(workspace) => workspace,
            Err(Error::Unavailable(cause)) => {
                tracing::warn!("a sandbox did not start: {cause}");
                return ToolReport::Unreached(
                    format!("The sandbox cannot start, and nothing runs without it: {cause}.").into(),
                );
            }
            Err(error) => {
                return ToolReport::Unreached(format!("The workspace could not be made ready: {error}").into());
            }
        };
        let outcome = async {
            let notes = self.place_attachments(ticket, wanted, &mut workspace.sandbox).await?;
            ticket.still_valid().await;
            let report = match &act.tool.mcp {
                Some(mcp) => self.call_local_server(ticket, act, mcp, &mut workspace, desk).await,
                None => self.use_tool(ticket, act, &mut workspace.sandbox, desk).await,
            };
            let mut laden = match report.or_else(|error| {
                if let Error::Refused(cause) = error { Ok(ToolReport::Failed(cause.into())) } else { Err(error) }
            })? {
                ToolReport::Laden(laden) => *laden,
                ToolReport::Succeeded(text) => Laden { text, ..Laden::default() },
                ToolReport::Failed(text) | ToolReport::Unreached(text) => {
                    Laden { text, is_error: true, ..Laden::default() }
                }
                // The call is not over, so the copy stays as it is, for the answer.
                asks @ ToolReport::Asks(_) => return Ok(asks),
                other => {
                    return Err(Error::Broken(if let ToolReport::Lost(cause) = other {
                        cause.to_string()
                    } else {
                        String::new()
                    }));
                }
            };
            laden.text = format!("{notes}{}", laden.text).into();
            if wanted.is_scratch {
                return Ok(ToolReport::Laden(Box::new(laden)));
            }
            let change = self.save(ticket, &mut workspace.sandbox).await?;
            if act.guest.is_some() {
                laden.baggage.files = guest::outputs(&change, &mut workspace.sandbox).await?;
            }
            workspace.guides.follow(&change);
            if wanted.reads_guidance {
                laden.baggage.guidance = workspace.guides.news(act, &mut workspace.sandbox).await?;
            }
            laden.baggage.workspace = Some(change);
            workspace.after = Some(ticket.intent());
            Ok(ToolReport::Laden(Box::new(laden)))
        };
        match outcome.await {
            Ok(report) if wanted.is_scratch => report,
            Ok(report) => {
                workspace.open_call = matches!(report, ToolReport::Asks(_)).then_some(act.call);
                *lock(&desk.workspace) = Some(workspace);
                report
            }
            Err(error) if act.tool.external => ToolReport::Lost(format!("The sandbox broke: {error}").into()),
            Err(error) => ToolReport::Failed(
                format!("{error}\nThe workspace is as it was before this call, and its jobs have ended.").into(),
            ),
        }
    }

    async fn prepare(
        &self,
        ticket: &Ticket,
        call: CallId,
        wanted: &WorkspaceAct,
        desk: &Desk,
    ) -> Result<Workspace, Error> {
        if wanted.is_scratch {
            return self.empty_workspace(ticket.tenant()).await;
        }
        let kept = lock(&desk.workspace)
            .take()
            .filter(|kept| kept.after == wanted.after && kept.open_call.is_none_or(|open| open == call));
        if let Some(kept) = kept {
            return Ok(kept);
        }
        let mut workspace = Workspace { after: wanted.after, ..self.empty_workspace(ticket.tenant()).await? };
        self.restore(ticket, &mut workspace).await?;
        Ok(workspace)
    }

    pub(crate) async fn empty_workspace(&self, tenant: TenantId) -> Result<Workspace, Error> {
        let (sandbox, _seat) = self.sandboxes.start(tenant).await?;
        Ok(Workspace {
            sandbox,
            servers: HashMap::new(),
            after: None,
            open_call: None,
            guides: Default::default(),
            _seat,
        })
    }
}
