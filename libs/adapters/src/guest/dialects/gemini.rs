//! Google's `generateContent`. A stream of it has one chunk, which is the whole reply.

use remit_domain::{Stop, json};
use remit_kernel::GuestPrompt;
use serde_json::{Value, json};

use super::{Reply, answer, hear, instruct, items, offer, reply, text_of};
use crate::guest::doors::MODEL;

/// Returns the schema that the answer must fit, or null.
pub(super) fn read<'a>(request: &'a Value, prompt: &mut GuestPrompt) -> Result<&'a Value, String> {
    instruct(prompt, &text_of(&request["systemInstruction"]["parts"]));
    for content in items(&request["contents"]) {
        let mut words = Vec::new();
        for part in items(&content["parts"]).iter().filter(|part| part["thought"] != true) {
            match (part.get("functionCall"), part.get("functionResponse")) {
                (Some(call), _) => reply(prompt, "", [[id_of(call), &call["name"], &call["args"]]]),
                (_, Some(result)) => answer(prompt, id_of(result), &told(&result["response"])),
                _ => words.push(part.clone()),
            }
        }
        if !words.is_empty() {
            hear(prompt, &json!(if content["role"] == "model" { "assistant" } else { "user" }), &words.into())?;
        }
    }
    for function in items(&request["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"])) {
        if function["parameters"].is_object() {
            return Err("Give a function's arguments as `parametersJsonSchema`, not as `parameters`.".into());
        }
        offer(prompt, function, "parametersJsonSchema")?;
    }
    Ok(&request["generationConfig"]["responseJsonSchema"])
}

/// A result is always an object, and most often has nothing but its `output`.
fn told(response: &Value) -> Value {
    match response.as_object().map(|fields| (fields.len(), fields.get("output"))) {
        Some((1, Some(output @ Value::String(_)))) => output.clone(),
        _ => response.to_string().into(),
    }
}

/// A call need not have an id.
fn id_of(call: &Value) -> &Value {
    call.get("id").unwrap_or(&call["name"])
}

pub(super) fn whole(reply: &Reply<'_>) -> Value {
    let text = (!reply.text.is_empty() || reply.calls.is_empty()).then(|| json!({"text": reply.text}));
    let calls = reply.calls.iter().map(|call| {
        json!({"functionCall": {"id": call.id, "name": call.name, "args": json::arguments(&call.arguments).unwrap_or_default()}})
    });
    let reason = match reply.stop {
        Stop::Done => "STOP",
        Stop::Length => "MAX_TOKENS",
        Stop::Filtered => "SAFETY",
    };
    let content = json!({"role": "model", "parts": text.into_iter().chain(calls).collect::<Value>()});
    let (input, output) = (reply.usage.input_tokens, reply.usage.output_tokens);
    json!({"responseId": reply.id, "modelVersion": MODEL, "candidates": [{"index": 0, "content": content, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input.saturating_add(output)}})
}
