//! What the examples' scripted model goes by: the words of the latest task, and the results that it has had since.

use remit_scripted::Reply;
use serde_json::Value;

pub(super) struct Turn<'a> {
    request: &'a Value,
    task: String,
    pub(super) results: Vec<&'a str>,
}

impl<'a> Turn<'a> {
    pub(super) fn of(request: &'a Value) -> Self {
        let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let text = |message: &'a Value| message["content"].as_str().unwrap_or_default();
        let is_task = |message: &'a Value| message["role"] == "user" && !text(message).starts_with("[Reminder]");
        let turn = &messages[messages.iter().rposition(is_task).unwrap_or(0)..];
        let results = turn.iter().filter(|message| message["role"] == "tool").map(text).collect();
        Self { request, task: turn.first().map(text).unwrap_or_default().to_uppercase(), results }
    }

    /// The first of the task's words that starts so, in capitals.
    pub(super) fn word(&self, start: &str) -> Option<&str> {
        self.words().find(|word| word.starts_with(start))
    }

    pub(super) fn last_word(&self) -> Option<&str> {
        self.words().last()
    }

    /// What a graph's node has been given, if the first message is that.
    pub(super) fn state(&self) -> Option<Value> {
        let first = self.request["messages"].as_array()?.iter().find(|message| message["role"] == "user")?;
        first["content"].as_str()?.split_once(remit_domain::ATTACHED)?.0.parse().ok()
    }

    pub(super) fn is_offered(&self, name: &str) -> bool {
        self.request["tools"].as_array().into_iter().flatten().any(|tool| tool["function"]["name"] == name)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.task.split(|letter: char| !letter.is_alphanumeric() && letter != '-').filter(|word| !word.is_empty())
    }
}

pub(super) fn say(text: &str) -> Reply {
    Reply::say(format!("[scripted model] {text}"))
}
