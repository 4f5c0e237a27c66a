//! OpenAI's Responses, with nothing stored between requests.

use std::iter;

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
            "function_call" => {
                let name = full_name(item["namespace"].as_str(), item);
                reply(prompt, "", [[&item["call_id"], &name, &item["arguments"]]]);
            }
            "function_call_output" => answer(prompt, &item["call_id"], &item["output"]),
            "reasoning" => {}
            other => return Err(format!("An item of the type `{other:.40}` cannot be passed on.")),
        }
    }
    for (namespace, function) in functions(request) {
        let mut named = function.clone();
        named["name"] = full_name(namespace, function);
        offer(prompt, &named, "parameters")?;
    }
    Ok(&request["text"]["format"]["schema"])
}

/// Each with the name of its namespace, if it is in one.
fn functions(request: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let tools = items(&request["tools"]).iter().flat_map(|tool| {
        iter::once((None, tool)).chain(items(&tool["tools"]).iter().map(|member| (tool["name"].as_str(), member)))
    });
    tools.filter(|(_, tool)| tool["type"] == "function")
}

/// Other providers have no namespaces.
fn full_name(namespace: Option<&str>, function: &Value) -> Value {
    let name = text_of(&function["name"]);
    namespace.map(|namespace| format!("{namespace}__{name}")).unwrap_or(name).into()
}

pub(super) fn whole(reply: &Reply<'_>) -> Value {
    let content = json!([{"type": "output_text", "text": reply.text, "annotations": []}]);
    let text = (!reply.text.is_empty() || reply.calls.is_empty())
        .then(|| json!({"type": "message", "id": format!("msg_{}", reply.id), "role": "assistant", "status": "completed", "content": content}));
    let calls = reply.calls.iter().map(|call| {
        let mut item = json!({"type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id, "name": call.name, "arguments": call.arguments, "status": "completed"});
        let called = functions(reply.request).find(|&(namespace, function)| full_name(namespace, function) == item["name"]);
        if let Some((Some(namespace), function)) = called {
            (item["namespace"], item["name"]) = (namespace.into(), function["name"].clone());
        }
        item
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
