//! The body of a request.
//!
//! A thinking block is refused once anything before it has changed. So how a message is written depends only on what
//! comes before it, and on nothing that the kernel leaves out when it binds reasoning to a prompt.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use remit_domain::{CallRequest, ReasoningSpec, ToolSpec, ToolUse, is_plain_name};
use remit_kernel::{Message, ModelAct};
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{
    pictures::{Picture, Pictures},
    replay::{self, Part},
};

/// The provider has no default of its own.
const MAX_TOKENS: u32 = 16_384;
/// The user's turn, where there must be one and the prompt has none.
const FILLER: &str = "[Continue.]";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Turn {
    role: Role,
    content: Vec<Value>,
}

pub(crate) fn body(ModelAct { model, prompt, max_output_tokens, .. }: &ModelAct, pictures: &Pictures) -> Value {
    let mut tools: Vec<Value> = prompt.tools.iter().map(|spec| tool(spec)).collect();
    let mut system = Vec::from_iter(words(&prompt.instructions));
    let mut turns = conversation(&prompt.messages, pictures, !tools.is_empty());
    if prompt.is_cached {
        // The provider looks only 20 blocks back from a mark, so where the last request ended is marked too.
        let latest = turns.iter_mut().rev().step_by(2).take(2).map(|turn| &mut turn.content);
        for block in [&mut tools, &mut system].into_iter().chain(latest).filter_map(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    let max_tokens = max_output_tokens.unwrap_or(MAX_TOKENS);
    let mut body = json!({"model": model.model, "max_tokens": max_tokens, "stream": model.stream});
    if prompt.tool_use == ToolUse::Forbidden && !tools.is_empty() {
        body["tool_choice"] = json!({"type": "none"});
    }
    match model.reasoning {
        Some(ReasoningSpec { budget_tokens: Some(budget), .. }) => {
            body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
        Some(ReasoningSpec { effort: Some(effort), .. }) => {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"] = json!({"effort": effort});
        }
        _ => {}
    }
    for (name, list) in [("tools", tools), ("system", system)].into_iter().filter(|(_, list)| !list.is_empty()) {
        body[name] = list.into();
    }
    body["messages"] = json!(turns);
    body
}

/// The turns alternate, and the first and last are the user's. A last one of the assistant's would be taken for the
/// start of the reply.
fn conversation(messages: &[Message], pictures: &Pictures, has_tools: bool) -> Vec<Turn> {
    let give_user_a_turn = |turns: &mut Vec<Turn>| {
        if turns.last().is_none_or(|turn| turn.role == Role::Assistant) {
            turns.push(Turn { role: Role::User, content: Vec::from_iter(words(FILLER)) });
        }
    };
    let mut turns: Vec<Turn> = Vec::new();
    for (place, message) in messages.iter().enumerate() {
        let content = blocks(message, pictures.at(place).map(image), has_tools);
        match (message, turns.last_mut()) {
            _ if content.is_empty() => {}
            (Message::Assistant { .. }, _) => {
                give_user_a_turn(&mut turns);
                turns.push(Turn { role: Role::Assistant, content });
            }
            (_, Some(turn)) if turn.role == Role::User => turn.content.extend(content),
            _ => turns.push(Turn { role: Role::User, content }),
        }
    }
    give_user_a_turn(&mut turns);
    turns
}

/// A request that lists no tools may be refused for holding calls, so there they are told in words.
fn blocks(message: &Message, images: impl Iterator<Item = Value>, has_tools: bool) -> Vec<Value> {
    let illustrated = |text: &str| words(text).into_iter().chain(images).collect::<Vec<_>>();
    match message {
        Message::User(_, text) => illustrated(text),
        Message::Tool { call, text, .. } if !has_tools => illustrated(&format!("[The result of {call}]\n{text}")),
        Message::Tool { call, text, .. } => {
            let (mut result, content) = (json!({"type": "tool_result", "tool_use_id": plain(call)}), illustrated(text));
            if !content.is_empty() {
                result["content"] = content.into();
            }
            vec![result]
        }
        Message::Assistant { text, calls, reasoning } => {
            let parts = replay::parts(text, calls, reasoning.as_deref());
            parts.into_iter().filter_map(|part| said(part, has_tools)).collect()
        }
    }
}

fn said(part: Part<'_>, has_tools: bool) -> Option<Value> {
    match part {
        Part::Reasoning(block) => Some(block.into()),
        Part::Text(text, _) => words(text),
        Part::Call(CallRequest { id, name, arguments }, _) if has_tools => {
            let input = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
            Some(json!({"type": "tool_use", "id": plain(id), "name": name, "input": input}))
        }
        Part::Call(CallRequest { id, name, arguments }, _) => words(&format!("[The call {id}] {name} {arguments}")),
    }
}

/// A blank block is refused.
fn words(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn image(Picture { media_type, base64 }: &Picture) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}})
}

fn tool(spec: &ToolSpec) -> Value {
    let mut schema = spec.input.clone();
    schema.insert("type".into(), "object".into());
    // These are refused at the top of a schema. The gate still holds the arguments to them.
    schema.retain(|keyword, _| !matches!(keyword.as_str(), "oneOf" | "anyOf" | "allOf"));
    json!({"name": spec.name.for_model(), "description": spec.description, "input_schema": schema})
}

/// Other providers' ids may hold `.` and `:`, which this one refuses. No two ids become the same.
fn plain(id: &str) -> String {
    const ENCODED: &str = "b64_";
    if is_plain_name(id) && !id.starts_with(ENCODED) {
        id.into()
    } else {
        format!("{ENCODED}{}", BASE64_URL_SAFE_NO_PAD.encode(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_user_speaks_first_last_and_between_any_two_replies() {
        let user = |text: &str| Message::User(None, text.into());
        let reply = |text: &str| Message::Assistant { text: text.into(), calls: Vec::new(), reasoning: None };
        let messages = [reply("a"), reply("b"), user("c"), user("d"), reply("e"), user(" ")];
        let turns = conversation(&messages, &Pictures::default(), true);
        let texts = |turn: &Turn| turn.content.iter().filter_map(|block| block["text"].as_str()).collect::<String>();
        assert_eq!(turns.iter().map(texts).collect::<Vec<_>>(), [FILLER, "a", FILLER, "b", "cd", "e", FILLER]);
        assert!(turns.iter().enumerate().all(|(place, turn)| (turn.role == Role::User) == (place % 2 == 0)));
    }
}
