//! Refuses what Anthropic, or the strictest of the gateways before it, refuses.

use std::collections::HashSet;

use serde_json::Value;

use super::blocks;
use crate::dialect::{ensure, is_name, list, seal, text};

/// All that comes before a message, apart from cache marks. Its thinking is signed for this and nothing else.
pub(super) struct Prefix(String);

impl Prefix {
    pub(super) fn of(request: &Value) -> Self {
        let [system, tools] = ["system", "tools"].map(|field| unmarked(list(&request[field])));
        Self(seal((text(&request["model"]), text(&request["system"]), system, tools)))
    }

    pub(super) fn add(&mut self, message: &Value) {
        self.0 = seal((&self.0, text(&message["role"]), unmarked(&blocks(message))));
    }

    /// `place` counts the message's thinking blocks, so that none can be left out or moved.
    pub(super) fn sign(&self, place: usize, thinking: &str) -> String {
        seal((&self.0, place, thinking))
    }
}

fn unmarked(blocks: &[Value]) -> String {
    let mut blocks = blocks.to_vec();
    blocks.iter_mut().filter_map(Value::as_object_mut).for_each(|block| drop(block.shift_remove("cache_control")));
    Value::from(blocks).to_string()
}

pub(crate) fn check(request: &Value) -> Result<(), String> {
    settings(request)?;
    let messages = list(&request["messages"]);
    ensure(messages.len() % 2 == 1, "messages: the last must be the user's, since this model takes no prefill")?;
    let (mut prefix, mut calls) = (Prefix::of(request), Calls::default());
    for (place, message) in messages.iter().enumerate() {
        let (role, content) = (["user", "assistant"][place % 2], blocks(message));
        ensure(message["role"] == role, "roles must alternate, from the user's")
            .and(ensure(!content.is_empty(), "content must not be empty"))
            .and(content.iter().try_for_each(|one| block(one, role)))
            .and(if role == "user" { calls.answer(&content) } else { calls.open(&content) })
            .and(thinking(&content, &prefix))
            .map_err(|fault| format!("messages.{place}: {fault}"))?;
        prefix.add(message);
    }
    ensure(calls.used.is_empty() || request["tools"].is_array(), "a request with `tool_use` blocks must define `tools`")
}

fn settings(request: &Value) -> Result<(), String> {
    let most = request["max_tokens"].as_u64().filter(|most| *most > 0).ok_or("max_tokens: Field required")?;
    let budget = request["thinking"]["budget_tokens"].as_u64();
    ensure(budget.is_none_or(|budget| (1024..most).contains(&budget)), "budget_tokens: from 1024 to below max_tokens")?;
    for field in ["input", "store", "stream_options", "max_completion_tokens", "reasoning_effort", "temperature"] {
        ensure(request[field].is_null(), &format!("{field}: Extra inputs are not permitted"))?;
    }
    let (tools, system) = (list(&request["tools"]), list(&request["system"]));
    ensure(request["tool_choice"].is_null() || !tools.is_empty(), "tool_choice: it needs `tools`")?;
    for tool in tools {
        ensure(is_name(&tool["name"]), "tools: a name does not match ^[a-zA-Z0-9_-]{1,64}$")?;
        let schema = &tool["input_schema"];
        let is_plain =
            schema["type"] == "object" && ["oneOf", "anyOf", "allOf"].iter().all(|key| schema[key].is_null());
        ensure(is_plain, "tools: input_schema must be an object, with no oneOf, anyOf or allOf at the top")?;
    }
    system.iter().try_for_each(|one| block(one, "system"))?;
    let content = list(&request["messages"]).iter().flat_map(|message| list(&message["content"]));
    let marks = tools.iter().chain(system).chain(content).filter(|block| !block["cache_control"].is_null());
    ensure(marks.count() <= 4, "at most 4 blocks may have cache_control")
}

fn block(one: &Value, role: &str) -> Result<(), String> {
    match (text(&one["type"]), role) {
        ("text", _) => ensure(!text(&one["text"]).trim().is_empty(), "text blocks must hold more than whitespace"),
        ("image", "user" | "tool") => {
            let starts =
                [("image/png", "iVBOR"), ("image/jpeg", "/9j/"), ("image/gif", "R0lG"), ("image/webp", "UklG")];
            let (said, data) = (&one["source"]["media_type"], text(&one["source"]["data"]));
            let is_true = starts.iter().any(|(media_type, start)| said == media_type && data.starts_with(start));
            ensure(is_true, "an image does not match its media type")
        }
        ("tool_result", "user") => list(&one["content"]).iter().try_for_each(|part| block(part, "tool")),
        ("tool_use", "assistant") => ensure(
            is_name(&one["id"]) && is_name(&one["name"]) && one["input"].is_object(),
            "a tool_use needs an id and a name that match ^[a-zA-Z0-9_-]+$, and an object for input",
        ),
        ("thinking" | "redacted_thinking", "assistant") => {
            ensure(one["cache_control"].is_null(), "thinking cannot have cache_control")
        }
        (other, _) => Err(format!("a `{other}` block cannot be here")),
    }
}

fn thinking(content: &[Value], prefix: &Prefix) -> Result<(), String> {
    let thoughts = content.iter().filter(|block| text(&block["type"]).ends_with("thinking"));
    let is_signed = |(place, block): (usize, &Value)| {
        block["signature"].as_str().or(block["data"].as_str()) == Some(&prefix.sign(place, text(&block["thinking"])))
    };
    let fault = "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
    ensure(thoughts.enumerate().all(is_signed), fault)
}

#[derive(Default)]
struct Calls {
    used: HashSet<String>,
    open: HashSet<String>,
}

impl Calls {
    fn open(&mut self, content: &[Value]) -> Result<(), String> {
        for id in content.iter().filter(|block| block["type"] == "tool_use").map(|block| text(&block["id"])) {
            ensure(self.used.insert(id.into()), "tool_use ids must be unique")?;
            self.open.insert(id.into());
        }
        Ok(())
    }

    fn answer(&mut self, content: &[Value]) -> Result<(), String> {
        for block in content {
            match block["tool_use_id"].as_str() {
                Some(id) => ensure(self.open.remove(id), "a tool_result answers no call of the message before")?,
                None => ensure(self.open.is_empty(), "tool_result blocks must come first")?,
            }
        }
        ensure(self.open.is_empty(), "each tool_use needs a tool_result in the next message")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Reply;

    #[test]
    fn a_whole_history_passes_and_each_kind_of_broken_one_does_not() {
        let marked = json!({"type": "text", "text": "Help.", "cache_control": {"type": "ephemeral"}});
        let (user, tools) =
            (json!({"role": "user", "content": "hi"}), json!([{"name": "f", "input_schema": {"type": "object"}}]));
        let mut whole = json!({"max_tokens": 9, "system": [marked], "tools": tools, "messages": [user]});
        let content = crate::anthropic::content(&Reply::call("f", json!({})).thinking("hm"), &whole);
        let result = json!({"type": "tool_result", "tool_use_id": content[1]["id"]});
        let asks = json!({"role": "assistant", "content": content});
        whole["messages"] = json!([user, asks, {"role": "user", "content": [result, marked]}]);
        assert_eq!(check(&whole), Ok(()));
        for (pointer, value, fault) in [
            ("/max_tokens", json!(null), "max_tokens"),
            ("/system/0/text", json!("Help more."), "signature"),
            ("/tools/0/name", json!("g"), "signature"),
            ("/messages/0/content", json!("ho"), "signature"),
            ("/messages/1/content/0/thinking", json!("hum"), "signature"),
            ("/messages/1/content/1/id", json!("a.b"), "match"),
            ("/messages/2/content", json!([marked, result]), "first"),
            ("/messages/2/content", json!([result, result]), "no call"),
            ("/messages/2/content", json!([result, marked, marked, marked, marked]), "at most 4"),
            ("/messages/2/content/1/text", json!(" "), "whitespace"),
            ("/messages", json!([user, asks]), "prefill"),
            ("/messages", json!([asks]), "alternate"),
        ] {
            let mut broken = whole.clone();
            *broken.pointer_mut(pointer).unwrap() = value;
            assert!(check(&broken).is_err_and(|said| said.contains(fault)), "{pointer}: {:?}", check(&broken));
        }
    }
}
