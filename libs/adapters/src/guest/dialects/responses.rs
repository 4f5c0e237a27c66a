//! OpenAI's Responses, with nothing stored between requests.

use remit_domain::Stop;
use remit_kernel::GuestPrompt;
use remit_platform::clock;
use serde_json::{Value, json};

use super::{Reply, answer, hear, instruct, items, offer, reply, text_of};
use crate::guest::doors::MODEL;

/// Returns the schema that the answer must fit, or null.
pub(super) fn read<'a>(request: &'a Value, prompt: &mut GuestPrompt) -> Result<&'a Value, String> {
    if !request["previous_response_id"].is_null() || !request["conversation"].is_null() {
        return Err("No response is stored. Send the whole conversation in `input`.".into());
    }
    instruct(prompt, &text_of(&request["instructions"]));
    if request["input"].is_string() {
        hear(prompt, &json!("user"), &request["input"])?;
    }
    for item in items(&request["input"]) {
        match item["type"].as_str().unwrap_or("message") {
            "message" => hear(prompt, &item["role"], &item["content"])?,
            "function_call" => reply(prompt, "", [[&item["call_id"], &item["name"], &item["arguments"]]]),
            "function_call_output" => answer(prompt, &item["call_id"], &item["output"]),
            "reasoning" => {}
            other => return Err(format!("An item of the type `{other:.40}` cannot be passed on.")),
        }
    }
    let mut functions = items(&request["tools"]).iter().filter(|tool| tool["type"] == "function");
    functions.try_for_each(|function| offer(prompt, function, "parameters"))?;
    Ok(&request["text"]["format"]["schema"])
}

pub(super) fn whole(reply: &Reply<'_>) -> Value {
    let content = json!([{"type": "output_text", "text": reply.text, "annotations": []}]);
    let text = (!reply.text.is_empty() || reply.calls.is_empty())
        .then(|| json!({"type": "message", "id": format!("msg_{}", reply.id), "role": "assistant", "status": "completed", "content": content}));
    let calls = reply.calls.iter().map(|call| {
        json!({"type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id, "name": call.name, "arguments": call.arguments, "status": "completed"})
    });
    let (status, details) = match reply.stop {
        Stop::Done => ("completed", Value::Null),
        Stop::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        Stop::Filtered => ("incomplete", json!({"reason": "content_filter"})),
    };
    let (input, output) = (reply.usage.input_tokens, reply.usage.output_tokens);
    let usage = json!({"input_tokens": input, "output_tokens": output, "total_tokens": input.saturating_add(output),
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}});
    json!({"id": format!("resp_{}", reply.id), "object": "response", "created_at": clock::now().micros() / 1_000_000, "model": MODEL,
        "status": status, "incomplete_details": details, "output": text.into_iter().chain(calls).collect::<Value>(), "usage": usage,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": []})
}

pub(super) fn events(reply: &Reply<'_>) -> Vec<Value> {
    let (response, mut begun) = (whole(reply), whole(reply));
    (begun["status"], begun["output"], begun["usage"]) = (json!("in_progress"), json!([]), Value::Null);
    let mut events = vec![json!({"type": "response.created", "response": begun})];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let (mut empty, is_text) = (item.clone(), item["type"] == "message");
        if is_text {
            empty["content"] = json!([])
        } else {
            empty["arguments"] = json!("")
        }
        let mut own = vec![json!({"type": "response.output_item.added", "item": empty})];
        if is_text {
            own.push(json!({"type": "response.content_part.added", "content_index": 0, "part": {"type": "output_text", "text": "", "annotations": []}}));
            own.push(
                json!({"type": "response.output_text.delta", "content_index": 0, "delta": reply.text, "logprobs": []}),
            );
        } else {
            own.push(json!({"type": "response.function_call_arguments.delta", "delta": item["arguments"]}));
        }
        own.push(json!({"type": "response.output_item.done", "item": item}));
        own.iter_mut().for_each(|event| (event["output_index"], event["item_id"]) = (json!(index), item["id"].clone()));
        events.extend(own);
    }
    events.push(json!({"type": format!("response.{}", text_of(&response["status"])), "response": response}));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = json!(number));
    events
}
