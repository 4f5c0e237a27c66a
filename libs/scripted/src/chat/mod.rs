//! OpenAI's chat completions. Its form is also the one that the other dialects are turned into.

mod history;

pub(crate) use history::check;
use serde_json::{Value, json};

use crate::{
    Answer, Reply, Step,
    dialect::{list, text},
    reply::{Thought, words},
};

pub(crate) fn answer(reply: &Reply, request: &Value) -> Answer {
    let turn = list(&request["messages"]).len();
    let call = |(index, (name, arguments)): (usize, &(String, Value))| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"index": index, "id": format!("c{turn}x{index}"), "type": "function", "function": function})
    };
    let calls: Vec<Value> = reply.calls.iter().enumerate().map(call).collect();
    let reasoning: String = reply.thoughts.iter().map(Thought::text).collect();
    let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
    let (input, output) = reply.usage(request);
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
    if request["stream"] != true {
        let mut message = json!({"role": "assistant", "content": reply.text, "tool_calls": calls});
        add_text(&mut message, "reasoning_content", &reasoning);
        let choice = json!({"index": 0, "message": message, "finish_reason": reason});
        return Answer::json(200, &json!({"choices": [choice], "usage": usage}));
    }
    let thoughts = words(&reasoning).map(|word| json!({"reasoning_content": word}));
    let said = words(&reply.text).map(|word| json!({"content": word}));
    let deltas = thoughts.chain(said).chain(calls.into_iter().map(|call| json!({"tool_calls": [call]})));
    let counts = (request["stream_options"]["include_usage"] == true)
        .then(|| Step::event(json!({"choices": [], "usage": usage})));
    Answer::stream(deltas.map(Step::delta).chain([Step::finish(reason)]).chain(counts).chain([Step::done()]))
}

pub(crate) fn overflow(tokens: usize, most: usize) -> Answer {
    let message = format!(
        "This model's maximum context length is {most} tokens. However, your messages resulted in {tokens} tokens."
    );
    let (kind, code) = ("invalid_request_error", "context_length_exceeded");
    Answer::json(400, &json!({"error": {"message": message, "type": kind, "param": "messages", "code": code}}))
}

/// Builds `messages` from another dialect's items.
#[derive(Default)]
pub(crate) struct Conversation {
    messages: Vec<Value>,
    /// The images of results, which follow the last result.
    due: Vec<Value>,
}

impl Conversation {
    pub(crate) fn say(&mut self, role: &str, text: &str) {
        self.flush();
        self.messages.push(json!({"role": role, "content": text}));
    }

    /// Joins the user's latest message.
    pub(crate) fn show(&mut self, url: &str) {
        if self.messages.last().is_none_or(|message| message["role"] != "user") {
            self.say("user", "");
        }
        let Some(content) = self.messages.last_mut().map(|message| &mut message["content"]) else { return };
        let words = content.as_str().map(|text| json!({"type": "text", "text": text}));
        *content = words.into_iter().chain(list(content).iter().cloned()).chain([image(url)]).collect();
    }

    pub(crate) fn result(&mut self, call: &Value, text: &str, urls: impl Iterator<Item = String>) {
        self.messages.push(json!({"role": "tool", "tool_call_id": call, "content": text}));
        self.due.extend(urls.map(|url| image(&url)));
    }

    /// Adds to the `content` or the `reasoning_content` of the assistant's present message.
    pub(crate) fn write(&mut self, field: &str, more: &str) {
        self.with_reply(|reply| add_text(reply, field, more));
    }

    pub(crate) fn call(&mut self, id: &Value, name: &Value, arguments: &str) {
        let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
        self.with_reply(|reply| {
            reply["tool_calls"] = list(&reply["tool_calls"]).iter().cloned().chain([call]).collect()
        });
    }

    pub(crate) fn into_messages(mut self) -> Vec<Value> {
        self.flush();
        self.messages
    }

    fn with_reply(&mut self, change: impl FnOnce(&mut Value)) {
        self.flush();
        let begun = self.messages.pop_if(|message| message["role"] == "assistant");
        let mut reply = begun.unwrap_or_else(|| json!({"role": "assistant", "content": null}));
        change(&mut reply);
        self.messages.push(reply);
    }

    fn flush(&mut self) {
        if !self.due.is_empty() {
            self.messages.push(json!({"role": "user", "content": std::mem::take(&mut self.due)}));
        }
    }
}

pub(crate) fn tool(tool: &Value, parameters: &Value) -> Value {
    let function = json!({"name": tool["name"], "description": tool["description"], "parameters": parameters});
    json!({"type": "function", "function": function})
}

/// A string, or the texts in a list of parts.
pub(crate) fn joined(content: &Value) -> String {
    [text(content)].into_iter().chain(list(content).iter().map(|part| text(&part["text"]))).collect()
}

fn image(url: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": url}})
}

fn add_text(message: &mut Value, field: &str, more: &str) {
    if !more.is_empty() {
        message[field] = [text(&message[field]), more].concat().into();
    }
}
