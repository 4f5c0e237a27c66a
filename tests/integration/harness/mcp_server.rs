//! A scripted MCP server on streamable HTTP, of revision 2025-11-25. It lists two tools a page, and answers a call with the
//! request's own name, arguments, session and `Authorization`.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
};

use remit_scripted::Seen;

use super::*;

#[derive(Clone, Default)]
pub struct McpServer(Arc<Mutex<McpState>>);

#[derive(Default)]
pub struct McpState {
    pub tools: Vec<Value>,
    pub sessions: BTreeSet<String>,
    /// The next answer to a call, given the request's id.
    pub next: Option<Box<dyn FnOnce(Value) -> Answer + Send>>,
    /// The result of any other call.
    pub always: Option<Value>,
    /// Opens when the client answers a request of the server's.
    pub answered: Latch,
    opened: usize,
}

pub fn mcp_tool(name: &str) -> Value {
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}})
}

pub fn rpc_result(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

impl McpServer {
    /// At `/tools/NAME`, and not yet in the manifest.
    pub fn start(acme: &Company, name: &str, tools: &[&str]) -> Self {
        let server = Self::default();
        server.state().tools = tools.iter().map(|name| mcp_tool(name)).collect();
        let shared = server.clone();
        acme.outside.tool(name, move |seen| shared.state().answer(seen));
        server
    }

    pub fn spec(acme: &Company, name: &str, changes: Value) -> Value {
        with(
            json!({"name": name, "url": format!("{}/tools/{name}", acme.outside.url()), "effect": "read", "source": "org"}),
            changes,
        )
    }

    /// The server `wiki`, with all its tools given to the clerk.
    pub async fn wiki(acme: &Company, tools: &[&str], changes: Value) -> Self {
        let server = Self::start(acme, "wiki", tools);
        let manifest = json!({"mcp_servers": [Self::spec(acme, "wiki", changes)], "agents": [acme.agent(json!({"tools": ["wiki.*", "payroll"]}))]});
        assert_eq!(acme.apply(manifest).await["warnings"], Value::Null);
        server
    }

    pub fn state(&self) -> MutexGuard<'_, McpState> {
        self.0.lock().unwrap()
    }
}

impl McpState {
    fn answer(&mut self, Seen { body, headers, line, .. }: &Seen) -> Answer {
        let (session, reply) =
            (headers.get("mcp-session-id"), |result| Answer::json(200, &rpc_result(&body["id"], result)));
        match body["method"].as_str() {
            _ if !line.starts_with("POST") => Answer::text(405, ""),
            Some("initialize") => {
                self.opened += 1;
                self.sessions.insert(format!("s{}", self.opened));
                let about = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "scripted", "version": "1"}});
                reply(about).header("mcp-session-id", format!("s{}", self.opened))
            }
            _ if session.is_none() => Answer::text(400, ""),
            _ if session.is_some_and(|id| !self.sessions.contains(id)) => Answer::text(404, ""),
            Some("tools/list") => {
                let (first, size) = (
                    body["params"]["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap()),
                    2.max(self.tools.len() / 4),
                );
                let next = (first + size < self.tools.len()).then(|| (first + size).to_string());
                reply(json!({"tools": Vec::from_iter(self.tools.iter().skip(first).take(size)), "nextCursor": next}))
            }
            Some("tools/call") => {
                let seen = json!({"name": body["params"]["name"], "args": body["params"]["arguments"], "session": session, "auth": headers.get("authorization")});
                self.next.take().map_or_else(
                    || {
                        reply(
                            self.always
                                .clone()
                                .unwrap_or(json!({"content": [{"type": "text", "text": seen.to_string()}]})),
                        )
                    },
                    |next| next(body["id"].clone()),
                )
            }
            method => {
                if method.is_none() {
                    self.answered.open();
                }
                Answer::text(202, "")
            }
        }
    }
}
