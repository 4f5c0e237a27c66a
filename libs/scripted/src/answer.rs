//! What a script sends back, down to the byte if it wants.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

/// An HTTP response. Its head is sent with its first bytes, so a step before those holds back all of it.
#[derive(Debug, Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub enum Step {
    Send(Vec<u8>),
    Pause(Duration),
    Await(Latch),
    /// Drops the connection.
    Break,
}

/// Holds answers back until it is opened.
#[derive(Debug, Clone, Default)]
pub struct Latch(watch::Sender<bool>);

impl Latch {
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn opened(&self) {
        drop(self.0.subscribe().wait_for(|open| *open).await);
    }
}

impl Answer {
    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), steps: vec![Step::Send(body.into())] }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::text(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn stream(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..Self::text(200, "") }.header("content-type", "text/event-stream")
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn after(mut self, step: Step) -> Self {
        self.steps.insert(0, step);
        self
    }
}

impl Step {
    pub fn event(data: impl std::fmt::Display) -> Self {
        Self::Send(format!("data: {data}\n\n").into())
    }

    /// An event that is named for its `type`, as Anthropic's and the Responses API's are.
    pub fn typed(data: Value) -> Self {
        Self::Send(format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default()).into())
    }

    pub fn delta(delta: Value) -> Self {
        Self::event(json!({"choices": [{"index": 0, "delta": delta}]}))
    }

    pub fn finish(reason: &str) -> Self {
        Self::event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
    }

    pub fn done() -> Self {
        Self::event("[DONE]")
    }
}
