//! Why a model call failed, and whether another attempt could succeed.

use std::time::{Duration, SystemTime};

use remit_domain::{ModelFault, ModelSpec, is_unanswered, limits};
use remit_platform::mask::Mask;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::backoff;

const MESSAGE_BYTES: usize = 2000;

/// Few providers have a code for a prompt that is too long, so their words are read too.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",            // OpenAI
    "exceeds the context window",         // OpenAI's Responses
    "maximum context length",             // OpenAI, vLLM, OpenRouter, Mistral
    "prompt is too long",                 // Anthropic
    "exceed context limit",               // Anthropic, with `max_tokens` added
    "request_too_large",                  // Anthropic
    "input is too long",                  // Bedrock
    "maximum model length",               // vLLM
    "model's context length",             // vLLM, SGLang
    "exceed_context_size_error",          // llama.cpp
    "exceeds the available context size", // llama.cpp
    "maximum number of tokens allowed",   // Gemini
    "maximum prompt length",              // xAI
    "reduce the length of the messages",  // Groq
];

/// Within a stream there is no status, and only the error's type or code says that the request itself is at fault.
const LASTING: &[&str] =
    &["invalid_", "authentication", "permission", "not_found", "billing", "policy", "image", "data_residency"];

pub(super) struct Trouble {
    cause: String,
    pub(super) fault: ModelFault,
    /// What the provider asked for.
    pub(super) pause: Option<Duration>,
    /// The provider may have worked on the request.
    pub(super) begun: bool,
}

impl Trouble {
    pub(super) fn passing(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), fault: ModelFault::Transient, pause: None, begun: true }
    }

    pub(super) fn lasting(cause: impl ToString) -> Self {
        Self { fault: ModelFault::Permanent, ..Self::passing(cause) }
    }

    pub(super) fn overflow(cause: impl ToString) -> Self {
        Self { fault: ModelFault::Overflow, ..Self::passing(cause) }
    }

    pub(super) fn unbegun(self) -> Self {
        Self { begun: false, ..self }
    }

    pub(super) fn too_long() -> Self {
        Self::lasting(format!("its reply is over {} bytes or {} tool calls", limits::REPLY_BYTES, limits::REPLY_CALLS))
    }

    /// Follows the rules of the providers' own clients.
    pub(super) fn refused(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        let json = super::escaped::parse(&text).unwrap_or_else(|_| Value::from(&*text));
        // Gemini puts its error in a list, and vLLM may put it in nothing.
        let error = json.pointer("/error").or(json.pointer("/0/error")).unwrap_or(&json);
        let cause = format!("it answered {status}: {}", words(error).unwrap_or(&text).trim());
        if status == StatusCode::PAYLOAD_TOO_LARGE || (status != StatusCode::TOO_MANY_REQUESTS && is_overflow(error)) {
            return Self::overflow(cause).unbegun();
        }
        let pause = backoff::asked_for(headers, SystemTime::now());
        let may_pass = match headers.get("x-should-retry").map(|value| value.as_bytes()) {
            Some(b"true") => true,
            Some(b"false") => false,
            _ => passes(status.as_u16().into()),
        };
        let soon = pause.is_none_or(|pause| pause.as_secs() <= limits::RETRY_AFTER_SECONDS.into());
        let trouble =
            if may_pass && soon && !is_out_of_credit(error) { Self::passing(cause) } else { Self::lasting(cause) };
        Self { pause, begun: is_unanswered(status.as_u16()), ..trouble }
    }

    /// An error that arrives inside a 200.
    pub(super) fn in_stream(error: &Value) -> Self {
        let cause = words(error).map_or_else(|| error.to_string(), str::to_owned);
        let may_pass = error["code"].as_u64().is_none_or(passes) && !mentions(error, &["/type", "/code"], LASTING);
        if is_overflow(error) {
            Self::overflow(cause).unbegun()
        } else if may_pass && !is_out_of_credit(error) {
            Self::passing(cause)
        } else {
            Self::lasting(cause)
        }
    }

    pub(super) fn message(&self, model: &ModelSpec, mask: &Mask) -> String {
        format!("The model `{}` failed: {}", model.name, mask.and_cut(&self.cause, false, MESSAGE_BYTES).0)
    }
}

fn passes(status: u64) -> bool {
    matches!(status, 408 | 409 | 429 | 500..)
}

fn is_out_of_credit(error: &Value) -> bool {
    mentions(error, &["/code", "/type", "/details/error_code"], &["insufficient_quota", "enforced_spend_limit_reached"])
}

fn is_overflow(error: &Value) -> bool {
    mentions(error, &["", "/code", "/type", "/message", "/metadata/raw"], OVERFLOW)
}

fn mentions(error: &Value, fields: &[&str], phrases: &[&str]) -> bool {
    let mut texts = fields.iter().filter_map(|field| error.pointer(field)?.as_str()).map(str::to_lowercase);
    texts.any(|text| phrases.iter().any(|phrase| text.contains(phrase)))
}

fn words(error: &Value) -> Option<&str> {
    error["message"].as_str().or(error.as_str())
}
