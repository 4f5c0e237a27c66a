//! Anthropic's Messages.

use remit_domain::{Stop, json};
use remit_kernel::GuestPrompt;
use serde_json::{Value, json};

use super::{Reply, answer, hear, instruct, items, offer, reply, text_of};
use crate::guest::doors::MODEL;

/// Returns the schema that the answer must fit, or null.
pub(super) fn read<'a>(request: &'a Value, prompt: &mut GuestPrompt) -> Result<&'a Value, String> {
    instruct(prompt, &text_of(&request["system"]));
    for message in items(&request["messages"]) {
        let (role, content, mut words) = (&message["role"], &message["content"], Vec::new());
        for block in items(content) {
            match block["type"].as_str() {
                Some("tool_use") => reply(prompt, "", [[&block["id"], &block["name"], &block["input"]]]),
                Some("tool_result") => answer(prompt, &block["tool_use_id"], &block["content"]),
                Some("thinking" | "redacted_thinking") => {}
                _ => words.push(block.clone()),
            }
        }
        if content.is_string() || !words.is_empty() {
            hear(prompt, role, &if words.is_empty() { content.clone() } else { words.into() })?;
        }
    }
    let mut own = items(&request["tools"]).iter().filter(|tool| tool["input_schema"].is_object());
    own.try_for_each(|tool| offer(prompt, tool, "input_schema"))?;
    Ok(&request["output_config"]["format"]["schema"])
}

pub(super) fn whole(reply: &Reply<'_>) -> Value {
    let text = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    let calls = reply.calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": json::arguments(&call.arguments).unwrap_or_default()})
    });
    let reason = match reply.stop {
        Stop::Length => "max_tokens",
        Stop::Filtered => "refusal",
        Stop::Done if reply.calls.is_empty() => "end_turn",
        Stop::Done => "tool_use",
    };
    json!({"id": format!("msg_{}", reply.id), "type": "message", "role": "assistant", "model": MODEL,
        "content": text.into_iter().chain(calls).collect::<Value>(), "stop_reason": reason, "stop_sequence": null, "usage": reply.usage})
}

pub(super) fn events(reply: &Reply<'_>) -> Vec<Value> {
    let mut message = whole(reply);
    let (blocks, reason) = (std::mem::replace(&mut message["content"], json!([])), message["stop_reason"].take());
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in items(&blocks).iter().cloned().enumerate() {
        let delta = match block["type"] == "text" {
            true => json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))}),
            false => {
                json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string()})
            }
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": null}, "usage": reply.usage}),
    );
    events.push(json!({"type": "message_stop"}));
    events
}
