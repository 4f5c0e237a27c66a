//! Anthropic's Messages.

mod history;

pub(crate) use history::check;
use serde_json::{Value, json};

use self::history::Prefix;
use crate::{
    Answer, Reply, Step,
    chat::{self, Conversation, joined},
    dialect::{list, text},
    reply::{Thought, words},
};

pub(crate) fn answer(reply: &Reply, request: &Value) -> Answer {
    let (content, (input, output)) = (content(reply, request), reply.usage(request));
    let reason = if reply.calls.is_empty() { "end_turn" } else { "tool_use" };
    // The input is the sum of three counts.
    let (written, read) = (input / 5, input / 2);
    let message = |content: &[Value], reason: Option<&str>, output: u64| {
        let usage = json!({
            "input_tokens": input - written - read, "output_tokens": output,
            "cache_creation_input_tokens": written, "cache_read_input_tokens": read,
        });
        json!({
            "id": "msg_scripted", "type": "message", "role": "assistant", "model": request["model"],
            "content": content, "stop_reason": reason, "stop_sequence": null, "usage": usage,
        })
    };
    if request["stream"] != true {
        return Answer::json(200, &message(&content, Some(reason), output));
    }
    let start = [json!({"type": "message_start", "message": message(&[], None, 1)}), json!({"type": "ping"})];
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}),
        json!({"type": "message_stop"}),
    ];
    let blocks = content.iter().enumerate().flat_map(|(index, block)| events(index, block));
    Answer::stream(start.into_iter().chain(blocks).chain(end).map(Step::typed))
}

fn content(reply: &Reply, request: &Value) -> Vec<Value> {
    let (messages, mut prefix) = (list(&request["messages"]), Prefix::of(request));
    messages.iter().for_each(|message| prefix.add(message));
    let thought = |(place, thought): (usize, &Thought)| {
        let signature = prefix.sign(place, thought.text());
        match thought {
            Thought::Open(text) => json!({"type": "thinking", "thinking": text, "signature": signature}),
            Thought::Redacted => json!({"type": "redacted_thinking", "data": signature}),
        }
    };
    let call = |(index, (name, input)): (usize, &(String, Value))| json!({"type": "tool_use", "id": format!("toolu_{}x{index}", messages.len()), "name": name, "input": input});
    let said = (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    reply.thoughts.iter().enumerate().map(thought).chain(said).chain(reply.calls.iter().enumerate().map(call)).collect()
}

fn events(index: usize, block: &Value) -> Vec<Value> {
    let (mut start, mut deltas) = (block.clone(), Vec::new());
    match text(&block["type"]) {
        "text" => {
            start["text"] = "".into();
            deltas.extend(words(text(&block["text"])).map(|word| json!({"type": "text_delta", "text": word})));
        }
        "thinking" => {
            (start["thinking"], start["signature"]) = ("".into(), "".into());
            let delta = |word| json!({"type": "thinking_delta", "thinking": word});
            deltas.extend(words(text(&block["thinking"])).map(delta));
            deltas.push(json!({"type": "signature_delta", "signature": block["signature"]}));
        }
        "tool_use" => {
            start["input"] = json!({});
            let delta = |piece| json!({"type": "input_json_delta", "partial_json": piece});
            let input = block["input"].to_string();
            deltas.extend([""].into_iter().chain(input.split_inclusive(':').filter(|_| input != "{}")).map(delta));
        }
        _ => {}
    }
    let deltas = deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta}));
    let start = json!({"type": "content_block_start", "index": index, "content_block": start});
    [start].into_iter().chain(deltas).chain([json!({"type": "content_block_stop", "index": index})]).collect()
}

/// The messages and the tools. Each text block of the user's is a message.
pub(crate) fn as_chat(request: &Value) -> (Vec<Value>, Vec<Value>) {
    let mut all = Conversation::default();
    if !request["system"].is_null() {
        all.say("system", &joined(&request["system"]));
    }
    let url = |image: &Value| {
        format!("data:{};base64,{}", text(&image["source"]["media_type"]), text(&image["source"]["data"]))
    };
    for message in list(&request["messages"]) {
        for block in blocks(message) {
            match text(&block["type"]) {
                "text" if message["role"] == "user" => all.say("user", text(&block["text"])),
                "text" => all.write("content", text(&block["text"])),
                "thinking" => all.write("reasoning_content", text(&block["thinking"])),
                "image" => all.show(&url(&block)),
                "tool_use" => all.call(&block["id"], &block["name"], &block["input"].to_string()),
                "tool_result" => {
                    let images = list(&block["content"]).iter().filter(|part| part["type"] == "image");
                    all.result(&block["tool_use_id"], &joined(&block["content"]), images.map(url));
                }
                _ => {}
            }
        }
    }
    (all.into_messages(), list(&request["tools"]).iter().map(|tool| chat::tool(tool, &tool["input_schema"])).collect())
}

/// A string is short for one text block.
fn blocks(message: &Value) -> Vec<Value> {
    let content = &message["content"];
    content.as_str().map_or_else(|| list(content).to_vec(), |text| vec![json!({"type": "text", "text": text})])
}
