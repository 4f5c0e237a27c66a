//! What a server says that its tools are: for admins to accept, and to check before a call.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use remit_domain::{ListedTool, McpServerSpec, McpTool, Scope};
use remit_mcp::Error;
use remit_platform::mask::Mask;
use remit_store::{Inquiry, Ticket, Toolkit};
use serde_json::json;

use super::{Connection, connect};
use crate::Adapters;

/// For this long, and unless it says otherwise, a server is taken to list what it did.
const FRESH: Duration = Duration::from_secs(5);

impl Adapters {
    /// With a personal credential, it is listed as the admin who asked.
    pub async fn list_tools(
        &self,
        inquiry: &Inquiry,
        server: McpServerSpec,
        toolkit: &Toolkit,
    ) -> Result<Vec<ListedTool>, String> {
        let server = Arc::new(server);
        let Some(url) = &server.url else {
            let mut workspace = self
                .empty_workspace(inquiry.tenant)
                .await
                .map_err(|error| format!("The sandbox cannot start: {error}."))?;
            let connection = connect::start(&mut workspace, &server, false).await.map_err(|error| error.to_string())?;
            return listed(&connection, &Mask::default())
                .await
                .map_err(|error| format!("It was not listed: {error:.2000}."));
        };
        let holders = [Scope::Personal(inquiry.asked_by)]
            .into_iter()
            .chain(server.source.clone().map(Scope::Named))
            .collect::<Vec<_>>();
        let auth =
            self.credentials.open(inquiry.tenant, toolkit, server.credential.as_ref(), url.url(), &holders).await?;
        let tools = async { listed(&self.dial_server(&server, &auth).await?, &auth.mask).await }.await;
        if let Err(Error::Unauthorized(_)) = tools {
            auth.was_refused().await;
        }
        tools.map_err(|error| format!("It was not listed: {}.", auth.mask.and_cut(&error.to_string(), false, 2000).0))
    }

    pub(super) async fn check_unchanged(
        &self,
        ticket: &Ticket,
        mcp: &McpTool,
        connection: &Connection,
        mask: &Mask,
    ) -> Result<(), Error> {
        let mut last = connection.listed.lock().await;
        let (at, tools) = match last.take().filter(|(at, _)| at.elapsed() < FRESH && !connection.client.tools_changed())
        {
            Some(fresh) => fresh,
            None => (
                Instant::now(),
                listed(connection, mask)
                    .await
                    .map_err(|error| if let Error::Lost(cause) = error { Error::Unsent(cause) } else { error })?,
            ),
        };
        let is_same = tools.iter().find(|tool| tool.name == mcp.accepted.name).map(|tool| *tool == *mcp.accepted);
        *last = Some((at, tools));
        drop(last);
        if is_same == Some(true) {
            return Ok(());
        }
        let hasten = async {
            let mut tx = self.store.begin(ticket.tenant()).await?;
            tx.hasten_listing(mcp.server.name.as_str()).await?;
            tx.commit().await
        };
        hasten.await.unwrap_or_else(|error| tracing::warn!("an MCP server was not marked to be listed: {error}"));
        Err(Error::Unsent(
            is_same
                .map_or(
                    "it does not list this tool for you",
                    |_| "the tool has changed, and is held until an admin accepts it",
                )
                .into(),
        ))
    }
}

/// A definition goes into prompts, so it is masked like any answer.
async fn listed(connection: &Connection, mask: &Mask) -> Result<Vec<ListedTool>, Error> {
    let tools = connection.client.tools().await?;
    Ok(tools.into_iter().filter_map(|tool| serde_json::from_str(&mask.whole(json!(tool).to_string())).ok()).collect())
}
