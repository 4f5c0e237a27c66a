//! Connections to MCP servers. A server may remember what a connection has sent, so none is shared: not between
//! sessions, people or credentials, and not with a call whose label lacks any of that.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use remit_domain::{Label, ListedTool, McpServerSpec, McpTool, PrincipalId, ServerName, SessionId, limits};
use remit_kernel::ToolAct;
use remit_mcp::{Client, Error, Limits};
use remit_platform::egress;
use remit_store::Ticket;
use reqwest::header::HeaderMap;

use crate::{Adapters, credential::Auth, desk::lock, workspace::Workspace};

const IDLE: Duration = Duration::from_secs(300);
/// JSON and Base64 spell a result with more bytes than it has.
const LIMITS: Limits = Limits { message_bytes: 2 * limits::STORED_RESULT_BYTES, tools: limits::SERVER_TOOLS };

/// What a server listed last, and when.
type Listed = (Instant, Vec<ListedTool>);

#[derive(Clone)]
pub(crate) struct Connection {
    pub(super) client: Arc<Client>,
    server: Arc<McpServerSpec>,
    pub(super) listed: Arc<tokio::sync::Mutex<Option<Listed>>>,
}

impl Connection {
    fn new(client: Client, server: &Arc<McpServerSpec>) -> Self {
        Self { client: Arc::new(client), server: server.clone(), listed: Arc::default() }
    }

    fn serves(&self, server: &McpServerSpec) -> bool {
        *self.server == *server && !self.client.is_closed()
    }
}

/// A session's id is unique across tenants.
type Key = (SessionId, PrincipalId, ServerName);
type Slot = Arc<tokio::sync::Mutex<Option<Kept>>>;

struct Kept {
    connection: Connection,
    headers: HeaderMap,
    told: Label,
}

#[derive(Default)]
pub(crate) struct Connections(Arc<Mutex<HashMap<Key, (Instant, Slot)>>>);

impl Connections {
    fn slot(&self, key: Key) -> Slot {
        let mut all = lock(&self.0);
        let (used, slot) = all.entry(key.clone()).or_insert_with(|| {
            let all = self.0.clone();
            tokio::spawn(async move {
                while lock(&all).get(&key).is_some_and(|(used, _)| used.elapsed() < IDLE) {
                    tokio::time::sleep(IDLE / 4).await;
                }
                lock(&all).remove(&key);
            });
            (Instant::now(), Slot::default())
        });
        *used = Instant::now();
        slot.clone()
    }
}

impl Adapters {
    pub(super) async fn connection(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        mcp: &McpTool,
        auth: &Auth,
    ) -> Result<Connection, Error> {
        let slot = self.connections.slot((ticket.session(), act.actor, mcp.server.name.clone()));
        let mut slot = slot.lock().await;
        let is_trusted_too_far = |kept: &Kept| kept.told.is_untrusted() && !act.label.is_untrusted();
        let fits = |kept: &Kept| {
            kept.connection.serves(&mcp.server)
                && kept.headers == auth.headers
                && act.label.includes(&kept.told)
                && !is_trusted_too_far(kept)
        };
        let connection = match slot.take().filter(fits) {
            Some(kept) => kept.connection,
            None => self.dial_server(&mcp.server, auth).await?,
        };
        *slot = Some(Kept { connection: connection.clone(), headers: auth.headers.clone(), told: act.label.clone() });
        Ok(connection)
    }

    pub(super) async fn dial_server(&self, server: &Arc<McpServerSpec>, auth: &Auth) -> Result<Connection, Error> {
        let url = server.url.as_ref().ok_or_else(|| Error::Unsent("it has no URL".into()))?.url();
        let http =
            self.egress.client_for(url, egress::Connection::Fresh).map_err(|error| Error::Unsent(error.to_string()))?;
        Ok(Connection::new(Client::over_http(http.clone(), url.clone(), auth.headers.clone(), LIMITS).await?, server))
    }
}

/// The server as it runs in this workspace. What it remembers is covered by the workspace's label.
pub(super) async fn start(
    workspace: &mut Workspace,
    server: &Arc<McpServerSpec>,
    read_only: bool,
) -> Result<Connection, remit_sandbox::Error> {
    if let Some(running) = workspace.servers.get(&server.name).filter(|running| running.serves(server)) {
        return Ok(running.clone());
    }
    let env = Vec::from_iter(server.env.clone());
    let (job, stream) = workspace.sandbox.serve(server.command.as_deref().unwrap_or_default(), &env, read_only).await?;
    match Client::over_stream(stream, LIMITS).await {
        Ok(client) => {
            Ok(workspace.servers.entry(server.name.clone()).insert_entry(Connection::new(client, server)).get().clone())
        }
        Err(error) => {
            let said = workspace.sandbox.job(job, Duration::ZERO, true).await?.output;
            let said = said[said.floor_char_boundary(said.len().saturating_sub(1000))..].trim();
            Err(remit_sandbox::Error::Refused(format!("The MCP server did not start: {error}. {said}")))
        }
    }
}
