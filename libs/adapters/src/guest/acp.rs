//! The client's side of the Agent Client Protocol, version 1: one session with one task, as JSON-RPC in lines.

use std::collections::HashMap;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use remit_domain::{ActionKind, Text, limits};
use remit_kernel::{Petition, Response};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use super::{Line, Parting, launch::Launch};

const VERSION: u32 = 1;
const TITLE_BYTES: usize = 2000;

pub(super) async fn converse(stream: UnixStream, launch: &Launch, task: &str, line: &Line) -> Result<String, Parting> {
    let (unread, actions, asked, refusal, answer, has_message_ids, calls) = Default::default();
    let stream = BufReader::new(stream);
    let mut agent = Agent { stream, line, unread, actions, asked, refusal, answer, has_message_ids, calls };
    let client = json!({"name": "remit", "version": env!("CARGO_PKG_VERSION")});
    let hello = agent
        .call("initialize", json!({"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": client}))
        .await?;
    if hello["protocolVersion"] != VERSION {
        return Err(Parting::Failed(format!("It does not speak version {VERSION} of the Agent Client Protocol.")));
    }
    let mut settings = launch.session.clone();
    // It then has only REMIT_MCP_URL to go by.
    if hello["agentCapabilities"]["mcpCapabilities"]["http"] != true {
        settings["mcpServers"] = json!([]);
    }
    let session = agent.call("session/new", settings).await?;
    let session = session["sessionId"]
        .as_str()
        .ok_or_else(|| Parting::Failed("Its answer to `session/new` has no `sessionId`.".into()))?;
    if let Some(mode) = launch.mode {
        agent.call("session/set_mode", json!({"sessionId": session, "modeId": mode})).await?;
    }
    let mut text = task.to_owned();
    loop {
        (agent.answer, agent.has_message_ids) = Default::default();
        let prompt = json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]});
        let end = agent.call("session/prompt", prompt).await?;
        text = match (end["stopReason"].as_str().unwrap_or_default(), agent.refusal.take()) {
            ("end_turn", _) => return Ok(agent.answer.trim().into()),
            // Some harnesses end their turn at a refusal, to be told what to do instead.
            ("cancelled", Some(reason)) => format!("Your last action was refused. Go on without it.\n\n{reason}"),
            (reason, _) => {
                return Err(Parting::Failed(format!("It stopped before it was done, for the reason `{reason:.40}`.")));
            }
        };
    }
}

struct Agent<'a> {
    stream: BufReader<UnixStream>,
    line: &'a Line,
    /// The start of a line.
    unread: Vec<u8>,
    /// Those that it has told of and not finished, by their ids.
    actions: HashMap<String, (ActionKind, Text)>,
    /// The answers to its requests for permission, each with the reason if it is a refusal.
    asked: FuturesUnordered<BoxFuture<'a, (Value, Option<Text>)>>,
    /// Why it was last refused, in this turn.
    refusal: Option<Text>,
    /// What it has said since its last action.
    answer: String,
    has_message_ids: bool,
    calls: u32,
}

impl Agent<'_> {
    /// Serves the agent until it has answered.
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Parting> {
        self.calls += 1;
        self.send(json!({"id": self.calls, "method": method, "params": params})).await?;
        loop {
            let mut message = tokio::select! {
                Some((answer, refusal)) = self.asked.next() => {
                    self.refusal = refusal.or(self.refusal.take());
                    self.send(answer).await?;
                    continue;
                }
                message = receive(&mut self.stream, &mut self.unread) => message?,
            };
            self.line.stir();
            match (message["method"].as_str(), message.get("id")) {
                (Some("session/update"), None) => self.take_update(&message["params"]["update"])?,
                (Some("session/request_permission"), Some(id)) => self.ask(id.clone(), &message["params"])?,
                (Some(_), Some(id)) => {
                    self.send(json!({"id": id, "error": {"code": -32601, "message": "Remit does not offer that."}}))
                        .await?
                }
                (None, Some(id)) if *id == self.calls => {
                    let refusal =
                        |error: &Value| Parting::Failed(format!("It refused `{method}`: {:.500}", error.to_string()));
                    return message.get("error").map(refusal).map_or_else(|| Ok(message["result"].take()), Err);
                }
                _ => {}
            }
        }
    }

    async fn send(&mut self, mut message: Value) -> Result<(), Parting> {
        message["jsonrpc"] = "2.0".into();
        self.stream.write_all(format!("{message}\n").as_bytes()).await.map_err(|_| Parting::Silent)
    }

    fn take_update(&mut self, update: &Value) -> Result<(), Parting> {
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => {
                // Where the model's messages have ids, what came before them was a notice of the harness's own.
                if update["messageId"].is_string() && !std::mem::replace(&mut self.has_message_ids, true) {
                    self.answer.clear();
                }
                self.answer += update["content"]["text"].as_str().unwrap_or_default();
            }
            Some(news @ ("tool_call" | "tool_call_update")) => {
                if news == "tool_call" {
                    self.answer.clear();
                }
                let (id, (kind, title)) = (format!("{:.200}", update["toolCallId"].to_string()), self.action(update));
                match update["status"].as_str() {
                    Some(status @ ("completed" | "failed")) => {
                        self.actions.remove(&id);
                        self.line.tell(Petition::Report { kind, title, failed: status == "failed" });
                    }
                    _ => drop(self.actions.insert(id, (kind, title))),
                }
            }
            _ => {}
        }
        let is_bounded =
            self.answer.len() <= limits::REPLY_BYTES && self.actions.len() <= limits::GUEST_REQUESTS as usize;
        is_bounded.then_some(()).ok_or_else(|| Parting::Failed("It has said more than a reply may hold.".into()))
    }

    /// An update has only the fields that have changed.
    fn action(&self, update: &Value) -> (ActionKind, Text) {
        let (kind, title) =
            self.actions.get(&format!("{:.200}", update["toolCallId"].to_string())).cloned().unwrap_or_default();
        let kind = update["kind"].as_str().map_or(kind, |kind| kind.parse().unwrap_or_default());
        (kind, update["title"].as_str().map_or(title, |title| title[..title.floor_char_boundary(TITLE_BYTES)].into()))
    }

    /// Remit never answers "always", so that each action gets a verdict of its own.
    fn ask(&mut self, id: Value, params: &Value) -> Result<(), Parting> {
        let call = &params["toolCall"];
        // An approver must see all of a command, even where that is only in a title that has been cut.
        let described = json!({"title": call["title"], "locations": call["locations"]});
        let ((kind, title), input) = (self.action(call), call.get("rawInput").unwrap_or(&described).to_string());
        if input.len() > limits::REPLY_BYTES || self.asked.len() >= limits::REPLY_CALLS {
            return Err(Parting::Failed("It has asked for more permissions than one reply may hold.".into()));
        }
        let option = |kind: &str| {
            Some(params["options"].as_array()?.iter().find(|option| option["kind"] == kind)?["optionId"].clone())
        };
        let (yes, no, line) = (option("allow_once"), option("reject_once"), self.line);
        let answer = async move {
            let response = line.ask(Petition::Permission { kind, title, input: input.into() }).await;
            let (chosen, refusal) = match response {
                Some(Response::Result { is_error: false, .. }) => (yes, None),
                Some(Response::Result { text, .. }) => (no, Some(text)),
                _ => (no, None),
            };
            let outcome = chosen
                .map_or(json!({"outcome": "cancelled"}), |option| json!({"outcome": "selected", "optionId": option}));
            (json!({"id": id, "result": {"outcome": outcome}}), refusal)
        };
        self.asked.push(answer.boxed());
        Ok(())
    }
}

/// What has been read stays in `unread`, so the future can be dropped.
async fn receive(stream: &mut BufReader<UnixStream>, unread: &mut Vec<u8>) -> Result<Value, Parting> {
    loop {
        let room = (limits::GUEST_MESSAGE_BYTES + 1).saturating_sub(unread.len());
        let count = (&mut *stream).take(room as u64).read_until(b'\n', unread).await.map_err(|_| Parting::Silent)?;
        if unread.len() > limits::GUEST_MESSAGE_BYTES {
            return Err(Parting::Failed(format!(
                "It wrote a line of more than {} bytes.",
                limits::GUEST_MESSAGE_BYTES
            )));
        }
        let line = std::mem::take(unread);
        match serde_json::from_slice(&line) {
            Ok(message @ Value::Object(_)) => return Ok(message),
            _ if count == 0 => return Err(Parting::Silent),
            _ if line.trim_ascii().is_empty() => {}
            _ => {
                let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
                return Err(Parting::Failed(format!(
                    "It wrote something that is no JSON-RPC message: {:?}.",
                    start.trim()
                )));
            }
        }
    }
}
