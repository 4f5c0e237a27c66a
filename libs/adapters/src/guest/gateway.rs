//! The agent's tools, as an MCP server over streamable HTTP. It answers each request as plain JSON.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use hyper::{StatusCode, header::HeaderValue};
use remit_domain::{ToolEffect, ToolSpec, limits};
use remit_kernel::{Petition, Response};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Line, doors::Page};
use crate::desk::lock;

/// The newest first. A client of a later one falls back to `initialize`.
const REVISIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

pub(super) struct Gateway {
    tools: Value,
    /// By the client and the id of each call that is open.
    cancels: Mutex<HashMap<String, std::sync::Weak<Notify>>>,
}

impl Gateway {
    pub(super) fn new(tools: &[Arc<ToolSpec>]) -> Self {
        let tool = |tool: &Arc<ToolSpec>| {
            let annotations = json!({"readOnlyHint": tool.effect == ToolEffect::Read});
            json!({"name": tool.name.for_model(), "description": tool.description, "inputSchema": tool.input, "annotations": annotations})
        };
        Self { tools: tools.iter().map(tool).collect(), cancels: Mutex::default() }
    }

    pub(super) async fn answer(&self, request: &Value, client: Option<&HeaderValue>, line: &Line) -> Page {
        let (id, params) = (&request["id"], &request["params"]);
        let key = |id: &Value| format!("{client:?} {id}");
        let outcome = match request["method"].as_str() {
            Some(method) if id.is_null() => {
                if method == "notifications/cancelled" {
                    lock(&self.cancels)
                        .remove(&key(&params["requestId"]))
                        .and_then(|call| call.upgrade())
                        .inspect(|call| call.notify_one());
                }
                return Page { status: StatusCode::ACCEPTED, media_type: "application/json", body: String::new() };
            }
            Some("initialize") => {
                let revision =
                    REVISIONS.into_iter().find(|known| params["protocolVersion"] == *known).unwrap_or(REVISIONS[0]);
                Ok(
                    json!({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": {"name": "remit", "version": env!("CARGO_PKG_VERSION")}}),
                )
            }
            Some("ping") => Ok(json!({})),
            Some("tools/list") => Ok(json!({"tools": self.tools})),
            Some("tools/call") => self.call(key(id), params, line).await,
            Some(_) => Err((-32601, "There is no such method.")),
            None => Err((-32600, "Expected one JSON-RPC request.")),
        };
        Page::json(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}),
        })
    }

    /// A tool that is not listed goes to the gate all the same, so that the attempt is on the record.
    async fn call(&self, key: String, params: &Value, line: &Line) -> Result<Value, (i32, &'static str)> {
        let tool = params["name"]
            .as_str()
            .filter(|name| name.len() <= limits::FOREIGN_NAME_BYTES)
            .ok_or((-32602, "`name` must be a tool's."))?;
        let arguments = if params["arguments"].is_null() { "{}".into() } else { params["arguments"].to_string() };
        if arguments.len() > limits::REPLY_BYTES {
            return Err((-32602, "The arguments are too large."));
        }
        let cancel = Arc::new(Notify::new());
        lock(&self.cancels).retain(|_, call| call.strong_count() > 0);
        lock(&self.cancels).insert(key, Arc::downgrade(&cancel));
        let response = tokio::select! {
            response = line.ask(Petition::Call { tool: tool.into(), arguments: arguments.into() }) => response,
            () = cancel.notified() => None,
        };
        match response {
            Some(Response::Result { is_error, text }) => {
                Ok(json!({"content": [{"type": "text", "text": text}], "isError": is_error}))
            }
            _ => Err((-32603, "The call was cancelled, or its run has ended. It may have taken effect.")),
        }
    }
}
