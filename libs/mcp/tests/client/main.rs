//! The client against servers whose every answer a test writes.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail as the test does")]

mod answers;
mod calls;
mod limits;
mod listing;
mod pipe;
mod questions;
mod rounds;
mod server;
mod sessions;

use std::{sync::Arc, time::Duration};

use remit_mcp::{Client, Error, Limits, Question, Resume, Step, Tool};
use serde_json::{Map, Value, json};
use tokio::{task::JoinHandle, time::timeout};

const LIMITS: Limits = Limits { message_bytes: 4096, tools: 3 };
const LONG: Duration = Duration::from_secs(20);
const SHORT: Duration = Duration::from_millis(500);

type Call = JoinHandle<Result<Step, Error>>;

fn call(client: &Arc<Client>, name: &'static str) -> Call {
    call_within(client, name, LONG)
}

fn call_within(client: &Arc<Client>, name: &'static str, timeout: Duration) -> Call {
    let client = client.clone();
    tokio::spawn(async move { client.call(name, object(json!({"city": "Oslo"})), "key-1", timeout).await })
}

fn answer(client: &Arc<Client>, resume: Resume, content: Option<Value>) -> Call {
    let (client, arguments) = (client.clone(), object(json!({"city": "Oslo"})));
    tokio::spawn(async move { client.answer("book", arguments, "key-1", resume, content.map(object), LONG).await })
}

fn list(client: &Arc<Client>) -> JoinHandle<Result<Vec<Tool>, Error>> {
    let client = client.clone();
    tokio::spawn(async move { client.tools().await })
}

async fn done(call: Call) -> String {
    match call.await.unwrap() {
        Ok(Step::Done(outcome)) => outcome.text,
        other => panic!("{other:?}"),
    }
}

async fn asks(call: Call) -> (Question, Resume) {
    match call.await.unwrap() {
        Ok(Step::Asks(question, resume)) => (question, resume),
        other => panic!("{other:?}"),
    }
}

async fn fails<T: std::fmt::Debug>(work: JoinHandle<Result<T, Error>>) -> Error {
    work.await.unwrap().unwrap_err()
}

async fn until(condition: impl Fn() -> bool) {
    let mut ticks = tokio::time::interval(Duration::from_millis(5));
    let wait = async {
        while !condition() {
            ticks.tick().await;
        }
    };
    timeout(LONG, wait).await.unwrap();
}

fn object(value: Value) -> Map<String, Value> {
    serde_json::from_value(value).unwrap()
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn result_of(request: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

fn initialized(revision: &str) -> Value {
    json!({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}})
}

/// A request for a form, whose id is its message.
fn form(message: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"seat": {"type": "string"}}});
    let params = json!({"message": message, "requestedSchema": schema});
    json!({"jsonrpc": "2.0", "id": message, "method": "elicitation/create", "params": params})
}
