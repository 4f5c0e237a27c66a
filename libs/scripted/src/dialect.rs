//! The three protocols, and what their modules share.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::{Answer, Reply, Seen, anthropic, chat, responses};

#[derive(Clone, Copy)]
pub(crate) enum Dialect {
    Chat,
    Responses,
    Anthropic,
}

impl Dialect {
    pub(crate) const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

    /// Each route refuses a body that would be taken for another's.
    pub(crate) fn of(request: &Value) -> Self {
        match (&request["input"], &request["max_tokens"]) {
            (Value::Null, Value::Null) => Self::Chat,
            (Value::Null, _) => Self::Anthropic,
            _ => Self::Responses,
        }
    }

    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Anthropic => "/v1/messages",
        }
    }

    pub(crate) fn check(self, seen: &Seen) -> Result<(), String> {
        match self {
            Self::Chat => chat::check(&seen.body),
            Self::Responses => responses::check(&seen.body),
            Self::Anthropic if !seen.headers.contains_key("anthropic-version") => {
                Err("anthropic-version: header is required".into())
            }
            Self::Anthropic => anthropic::check(&seen.body),
        }
    }

    pub(crate) fn as_chat(self, request: &Value) -> Value {
        let (messages, tools) = match self {
            Self::Chat => return request.clone(),
            Self::Responses => responses::as_chat(request),
            Self::Anthropic => anthropic::as_chat(request),
        };
        let mut chat = json!({"model": request["model"], "messages": messages});
        if !tools.is_empty() {
            chat["tools"] = tools.into();
        }
        if request["tool_choice"] == "none" || request["tool_choice"]["type"] == "none" {
            chat["tool_choice"] = "none".into();
        }
        chat
    }

    pub(crate) fn answer(self, reply: &Reply, request: &Value) -> Answer {
        match self {
            Self::Chat => chat::answer(reply, request),
            Self::Responses => responses::answer(reply, request),
            Self::Anthropic => anthropic::answer(reply, request),
        }
    }

    pub(crate) fn error(self, status: u16, message: &str) -> Answer {
        let mut body = json!({"error": {"type": "invalid_request_error", "message": message}});
        if let Self::Anthropic = self {
            body["type"] = "error".into();
        }
        Answer::json(status, &body)
    }

    pub(crate) fn overflow(self, request: &Value, tokens: usize, most: usize) -> Answer {
        match self {
            Self::Chat => chat::overflow(tokens, most),
            Self::Responses => responses::overflow(request),
            Self::Anthropic => self.error(400, &format!("prompt is too long: {tokens} tokens > {most} maximum")),
        }
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// It matches `^[a-zA-Z0-9_-]{1,64}$`.
pub(crate) fn is_name(value: &Value) -> bool {
    let name = text(value);
    (1..=64).contains(&name.len()) && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

pub(crate) fn ensure(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Stands in for a provider's signature or encryption.
pub(crate) fn seal(what: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    format!("sealed{:016x}", hasher.finish())
}
