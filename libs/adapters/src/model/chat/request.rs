//! The body of a chat request. It borrows the prompt, which is sent again at every step.

use std::borrow::Cow;

use remit_domain::{CallRequest, Effort, Reasoning, ToolSpec, ToolUse};
use remit_kernel::{Message, ModelAct};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::model::{
    pictures::{Picture, Pictures},
    replay::{self, Part},
    reply::Extras,
};

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    messages: Vec<Said<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    /// Left out, it follows the provider's logging setting. Google's refuses a request that has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    store: Option<bool>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Said<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    /// A user's message with images. A tool's can hold only text, so its images follow in one of these.
    #[serde(rename = "user")]
    Pictures {
        content: Vec<Value>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        reasoning: Extras,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(flatten)]
    extras: Extras,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Signature<'a>,
}

#[derive(Serialize)]
struct Signature<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: &'a Map<String, Value>,
}

pub(crate) fn body<'a>(
    ModelAct { model, prompt, max_output_tokens, .. }: &'a ModelAct,
    pictures: &Pictures,
) -> Body<'a> {
    let system = (!prompt.instructions.is_empty()).then_some(Said::System { content: &prompt.instructions });
    Body {
        model: &model.model,
        messages: system.into_iter().chain(conversation(&prompt.messages, pictures)).collect(),
        tools: prompt.tools.iter().map(|spec| tool(spec)).collect(),
        tool_choice: (prompt.tool_use == ToolUse::Forbidden && !prompt.tools.is_empty()).then_some("none"),
        max_completion_tokens: *max_output_tokens,
        reasoning_effort: model.reasoning.and_then(|reasoning| reasoning.effort),
        stream: model.stream,
        stream_options: model.stream.then(|| json!({"include_usage": true})),
        store: (model.base_url.url().host_str() != Some("generativelanguage.googleapis.com")).then_some(false),
    }
}

/// Nothing may come between the results of one reply's calls.
fn conversation<'a>(messages: &'a [Message], pictures: &Pictures) -> Vec<Said<'a>> {
    let (mut all, mut due) = (Vec::with_capacity(messages.len()), Vec::new());
    for (place, message) in messages.iter().enumerate() {
        let mut images = pictures.at(place).map(image).peekable();
        all.push(match message {
            Message::User(_, text) if images.peek().is_none() => Said::User { content: text },
            Message::User(_, text) => Said::Pictures { content: [words(text)].into_iter().chain(images).collect() },
            Message::Assistant { text, calls, reasoning } => assistant(text, calls, reasoning.as_deref()),
            Message::Tool { call, text, .. } => {
                due.extend(images.flat_map(|image| [words(&format!("[An image in the result of {call}]")), image]));
                Said::Tool { tool_call_id: call, content: text }
            }
        });
        if !due.is_empty() && !matches!(messages.get(place + 1), Some(Message::Tool { .. })) {
            all.push(Said::Pictures { content: std::mem::take(&mut due) });
        }
    }
    all
}

fn assistant<'a>(text: &'a str, calls: &'a [CallRequest], kept: Option<&Reasoning>) -> Said<'a> {
    let (mut tool_calls, mut reasoning) = (Vec::new(), Extras::new());
    for part in replay::parts(text, calls, kept) {
        match part {
            Part::Reasoning(fields) => reasoning.extend(fields),
            Part::Text(..) => {}
            Part::Call(CallRequest { id, name, arguments }, extras) => {
                tool_calls.push(Call { id, function: Invocation { name, arguments }, extras });
            }
        }
    }
    Said::Assistant { content: (!text.is_empty()).then_some(text), tool_calls, reasoning }
}

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(picture: &Picture) -> Value {
    json!({"type": "image_url", "image_url": {"url": picture.url()}})
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    Tool {
        function: Signature { name: spec.name.for_model(), description: &spec.description, parameters: &spec.input },
    }
}
