//! The body of a chat request. It borrows the prompt, which is sent again at every step.

use std::borrow::Cow;

use remit_domain::{CallRequest, Text, ToolSpec, ToolUse};
use remit_kernel::{Message, ModelAct};
use serde::Serialize;
use serde_json::{Map, Value, json};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: Vec<Said<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    /// Left out, it follows the provider's logging setting.
    store: bool,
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
    /// A tool's message can hold only text, so its images follow in one of these.
    #[serde(rename = "user")]
    Pictures {
        content: Vec<Value>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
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

pub(super) fn body<'a>(
    ModelAct { model, prompt, max_output_tokens, .. }: &'a ModelAct,
    pictures: &[(Text, String)],
) -> Body<'a> {
    let system = (!prompt.instructions.is_empty()).then_some(Said::System { content: &prompt.instructions });
    Body {
        model: &model.model,
        messages: system.into_iter().chain(conversation(&prompt.messages, pictures)).collect(),
        tools: prompt.tools.iter().map(|spec| tool(spec)).collect(),
        tool_choice: (prompt.tool_use == ToolUse::Forbidden && !prompt.tools.is_empty()).then_some("none"),
        max_completion_tokens: *max_output_tokens,
        stream: model.stream,
        stream_options: model.stream.then(|| json!({"include_usage": true})),
        store: false,
    }
}

/// Nothing may come between the results of one reply's calls.
fn conversation<'a>(messages: &'a [Message], pictures: &[(Text, String)]) -> Vec<Said<'a>> {
    let (mut all, mut due) = (Vec::with_capacity(messages.len()), Vec::new());
    for (place, message) in messages.iter().enumerate() {
        all.push(said(message));
        let Message::Tool { call, .. } = message else { continue };
        for (_, url) in pictures.iter().filter(|(of, _)| of == call) {
            due.push(json!({"type": "text", "text": format!("[An image in the result of {call}]")}));
            due.push(json!({"type": "image_url", "image_url": {"url": url}}));
        }
        if !due.is_empty() && !matches!(messages.get(place + 1), Some(Message::Tool { .. })) {
            all.push(Said::Pictures { content: std::mem::take(&mut due) });
        }
    }
    all
}

fn said(message: &Message) -> Said<'_> {
    match message {
        Message::User(_, text) => Said::User { content: text },
        Message::Assistant { text, calls } => Said::Assistant {
            content: (!text.is_empty()).then_some(text),
            tool_calls: calls.iter().map(call).collect(),
        },
        Message::Tool { call, text, .. } => Said::Tool { tool_call_id: call, content: text },
    }
}

fn call(request: &CallRequest) -> Call<'_> {
    Call { id: &request.id, function: Invocation { name: &request.name, arguments: &request.arguments } }
}

fn tool(spec: &ToolSpec) -> Tool<'_> {
    Tool {
        function: Signature { name: spec.name.for_model(), description: &spec.description, parameters: &spec.input },
    }
}
