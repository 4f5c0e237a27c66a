//! OpenAI's chat completions.

use remit_domain::Stop;
use remit_kernel::GuestPrompt;
use remit_platform::clock;
use serde_json::{Value, json};

use super::{Reply, answer, hear, items, offer, reply, text_of};
use crate::guest::doors::MODEL;

/// Returns the schema that the answer must fit, or null.
pub(super) fn read<'a>(request: &'a Value, prompt: &mut GuestPrompt) -> Result<&'a Value, String> {
    for message in items(&request["messages"]) {
        let content = &message["content"];
        match message["role"].as_str() {
            Some("tool") => answer(prompt, &message["tool_call_id"], content),
            Some("assistant") => {
                let calls = items(&message["tool_calls"]).iter();
                reply(
                    prompt,
                    &text_of(content),
                    calls.map(|call| [&call["id"], &call["function"]["name"], &call["function"]["arguments"]]),
                );
            }
            _ => hear(prompt, &message["role"], content)?,
        }
    }
    let mut functions = items(&request["tools"]).iter().filter_map(|tool| tool.get("function"));
    functions.try_for_each(|function| offer(prompt, function, "parameters"))?;
    Ok(&request["response_format"]["json_schema"]["schema"])
}

pub(super) fn whole(reply: &Reply<'_>) -> Value {
    envelope(
        reply,
        "chat.completion",
        json!({"index": 0, "message": message(reply), "finish_reason": reason(reply)}),
        true,
    )
}

pub(super) fn chunks(reply: &Reply<'_>) -> [Value; 2] {
    let chunk = |delta, reason: Option<&str>| {
        envelope(
            reply,
            "chat.completion.chunk",
            json!({"index": 0, "delta": delta, "finish_reason": reason}),
            reason.is_some(),
        )
    };
    [chunk(message(reply), None), chunk(json!({}), Some(reason(reply)))]
}

fn message(reply: &Reply<'_>) -> Value {
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        json!({"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
    });
    match reply.calls.is_empty() {
        true => json!({"role": "assistant", "content": reply.text}),
        false => {
            json!({"role": "assistant", "content": Some(reply.text).filter(|text| !text.is_empty()), "tool_calls": calls.collect::<Value>()})
        }
    }
}

fn reason(reply: &Reply<'_>) -> &'static str {
    match reply.stop {
        Stop::Length => "length",
        Stop::Filtered => "content_filter",
        Stop::Done if reply.calls.is_empty() => "stop",
        Stop::Done => "tool_calls",
    }
}

fn envelope(reply: &Reply<'_>, object: &str, choice: Value, has_usage: bool) -> Value {
    let (input, output) = (reply.usage.input_tokens, reply.usage.output_tokens);
    let usage = has_usage.then(
        || json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output)}),
    );
    let (id, created) = (format!("chatcmpl-{}", reply.id), clock::now().micros() / 1_000_000);
    json!({"id": id, "object": object, "created": created, "model": MODEL, "choices": [choice], "usage": usage})
}
