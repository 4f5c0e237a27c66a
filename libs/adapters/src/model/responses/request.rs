//! The body of a request.

use remit_domain::{CallRequest, ToolSpec, ToolUse};
use remit_kernel::{Message, ModelAct};
use serde_json::{Value, json};

use super::can_go_back;
use crate::model::{
    pictures::{Picture, Pictures},
    replay::{self, Part},
    reply::Extras,
};

pub(crate) fn body(ModelAct { model, prompt, max_output_tokens, .. }: &ModelAct, pictures: &Pictures) -> Value {
    let mut body = json!({"model": model.model, "stream": model.stream, "store": false});
    if let Some(most) = *max_output_tokens {
        body["max_output_tokens"] = most.into();
    }
    if let Some(effort) = model.reasoning.and_then(|reasoning| reasoning.effort) {
        body["reasoning"] = json!({"effort": effort});
        // OpenAI sends it unasked, and its imitators may not.
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(|spec| tool(spec)).collect();
        if prompt.tool_use == ToolUse::Forbidden {
            body["tool_choice"] = "none".into();
        }
    }
    if !prompt.instructions.is_empty() {
        body["instructions"] = prompt.instructions.as_str().into();
    }
    let messages = prompt.messages.iter().enumerate();
    body["input"] = messages.flat_map(|(place, message)| items(message, pictures.at(place))).collect();
    body
}

fn items<'a>(message: &Message, pictures: impl Iterator<Item = &'a Picture>) -> Vec<Value> {
    match message {
        Message::User(_, text) => vec![json!({"type": "message", "role": "user", "content": content(text, pictures)})],
        Message::Tool { call, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call, "output": content(text, pictures)})]
        }
        Message::Assistant { text, calls, reasoning } => {
            let mut parts = replay::parts(text, calls, reasoning.as_deref());
            // Reasoning is refused without the item that it led to.
            while parts.pop_if(|part| matches!(part, Part::Reasoning(_))).is_some() {}
            parts.into_iter().filter_map(said).collect()
        }
    }
}

fn said(part: Part<'_>) -> Option<Value> {
    let (mut item, extras): (Value, Extras) = match part {
        Part::Reasoning(item) => return can_go_back(&item).then(|| item.into()),
        // Only this longer form may have an id.
        Part::Text(text, extras) if extras.contains_key("id") => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            (json!({"type": "message", "role": "assistant", "status": "completed", "content": content}), extras)
        }
        Part::Text(text, extras) => (json!({"type": "message", "role": "assistant", "content": text}), extras),
        Part::Call(CallRequest { id, name, arguments }, extras) => {
            (json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}), extras)
        }
    };
    item.as_object_mut()?.extend(extras);
    Some(item)
}

fn content<'a>(text: &str, pictures: impl Iterator<Item = &'a Picture>) -> Value {
    let image = |picture: &Picture| json!({"type": "input_image", "image_url": picture.url(), "detail": "auto"});
    let mut images = pictures.map(image).peekable();
    if images.peek().is_none() {
        return text.into();
    }
    [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
}

/// Left to itself, the provider would make every property required.
fn tool(spec: &ToolSpec) -> Value {
    let (name, description) = (spec.name.for_model(), &spec.description);
    json!({"type": "function", "name": name, "description": description, "parameters": spec.input, "strict": false})
}
