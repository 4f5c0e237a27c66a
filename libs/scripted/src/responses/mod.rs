//! OpenAI's Responses, with no store.

mod history;

pub(crate) use history::check;
use serde_json::{Value, json};

use crate::{
    Answer, Reply, Step,
    chat::{self, Conversation, joined},
    dialect::{list, seal, text},
    reply::{Thought, words},
};

pub(crate) fn answer(reply: &Reply, request: &Value) -> Answer {
    let (mut done, (input, output)) = (response(request, "completed"), reply.usage(request));
    done["output"] = items(reply, request).into();
    done["usage"] = json!({
        "input_tokens": input, "output_tokens": output, "total_tokens": input + output,
        "input_tokens_details": {"cached_tokens": input / 2, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    });
    if request["stream"] != true {
        return Answer::json(200, &done);
    }
    let items = list(&done["output"]).iter().enumerate().flat_map(|(index, item)| events(index, item));
    stream(request, items.chain([json!({"type": "response.completed", "response": done})]))
}

/// A stream has begun by the time that the provider finds this out.
pub(crate) fn overflow(request: &Value) -> Answer {
    let message = "Your input exceeds the context window of this model. Please adjust your input and try again.";
    let code = "context_length_exceeded";
    let error = json!({"type": "invalid_request_error", "code": code, "message": message, "param": "input"});
    if request["stream"] != true {
        return Answer::json(400, &json!({"error": error}));
    }
    let mut failed = response(request, "failed");
    failed["error"] = json!({"code": code, "message": message});
    stream(request, [json!({"type": "error", "error": error}), json!({"type": "response.failed", "response": failed})])
}

fn response(request: &Value, status: &str) -> Value {
    json!({
        "id": "resp_scripted", "object": "response", "created_at": 0, "model": request["model"], "status": status,
        "output": [], "error": null, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    })
}

fn stream(request: &Value, events: impl IntoIterator<Item = Value>) -> Answer {
    let created = json!({"type": "response.created", "response": response(request, "in_progress")});
    Answer::stream([created].into_iter().chain(events).enumerate().map(|(number, mut event)| {
        event["sequence_number"] = number.into();
        Step::typed(event)
    }))
}

/// The id of an item that follows reasoning ends in `r`.
fn items(reply: &Reply, request: &Value) -> Vec<Value> {
    let (turn, tie) = (list(&request["input"]).len(), if reply.thoughts.is_empty() { "" } else { "r" });
    let thought = |(index, thought): (usize, &Thought)| {
        let id = format!("rs_{turn}x{index}");
        let summary = (!thought.text().is_empty()).then(|| json!({"type": "summary_text", "text": thought.text()}));
        let (summary, sealed) = (Vec::from_iter(summary), encrypted(request, &id));
        json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": sealed})
    };
    let said = (!reply.text.is_empty()).then(|| {
        json!({
            "type": "message", "id": format!("msg_{turn}{tie}"), "role": "assistant", "status": "completed",
            "phase": if reply.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        })
    });
    let call = |(index, (name, arguments)): (usize, &(String, Value))| {
        json!({
            "type": "function_call", "id": format!("fc_{turn}x{index}{tie}"), "call_id": format!("call_{turn}x{index}"),
            "name": name, "arguments": arguments.to_string(), "status": "completed",
        })
    };
    reply.thoughts.iter().enumerate().map(thought).chain(said).chain(reply.calls.iter().enumerate().map(call)).collect()
}

fn encrypted(request: &Value, id: &str) -> String {
    seal((text(&request["model"]), id))
}

/// An item is unfinished when it is added: a client that keeps that one sends back what cannot be decrypted.
fn events(index: usize, item: &Value) -> Vec<Value> {
    let event = |kind: &str, mut fields: Value| {
        (fields["type"], fields["output_index"]) = (format!("response.{kind}").into(), index.into());
        fields
    };
    let (mut added, mut middle, id) = (item.clone(), Vec::new(), &item["id"]);
    match text(&item["type"]) {
        "message" => {
            added["content"] = json!([]);
            let part = json!({"type": "output_text", "text": "", "annotations": []});
            middle.push(event("content_part.added", json!({"item_id": id, "content_index": 0, "part": part})));
            let delta = |word| json!({"item_id": id, "content_index": 0, "delta": word, "logprobs": []});
            middle.extend(words(text(&item["content"][0]["text"])).map(|word| event("output_text.delta", delta(word))));
        }
        "function_call" => {
            added["arguments"] = "".into();
            let delta = |piece| event("function_call_arguments.delta", json!({"item_id": id, "delta": piece}));
            middle.extend(text(&item["arguments"]).split_inclusive(':').map(delta));
        }
        _ => {
            (added["summary"], added["encrypted_content"]) = (json!([]), "unfinished".into());
            let delta = |word| json!({"item_id": id, "summary_index": 0, "delta": word});
            let summary = words(text(&item["summary"][0]["text"]));
            middle.extend(summary.map(|word| event("reasoning_summary_text.delta", delta(word))));
        }
    }
    let added = event("output_item.added", json!({"item": added}));
    [added].into_iter().chain(middle).chain([event("output_item.done", json!({"item": item}))]).collect()
}

/// The messages and the tools.
pub(crate) fn as_chat(request: &Value) -> (Vec<Value>, Vec<Value>) {
    let mut all = Conversation::default();
    for (role, field) in [("system", "instructions"), ("user", "input")] {
        request[field].as_str().into_iter().for_each(|text| all.say(role, text));
    }
    for item in list(&request["input"]) {
        match text(&item["type"]) {
            "reasoning" => all.write("reasoning_content", &joined(&item["summary"])),
            "function_call" => all.call(&item["call_id"], &item["name"], text(&item["arguments"])),
            "function_call_output" => all.result(&item["call_id"], &joined(&item["output"]), urls(&item["output"])),
            _ if item["role"] == "assistant" => all.write("content", &joined(&item["content"])),
            _ => {
                all.say(text(&item["role"]), &joined(&item["content"]));
                urls(&item["content"]).for_each(|url| all.show(&url));
            }
        }
    }
    (all.into_messages(), list(&request["tools"]).iter().map(|tool| chat::tool(tool, &tool["parameters"])).collect())
}

fn urls(content: &Value) -> impl Iterator<Item = String> {
    list(content).iter().filter_map(|part| part["image_url"].as_str().map(Into::into))
}
