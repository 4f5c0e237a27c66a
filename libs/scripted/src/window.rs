//! A stand-in for a tokenizer. It is denser than the usual guess of four bytes to a token, so a client that trusts the
//! guess overflows.

use serde_json::Value;

use crate::dialect::{list, text};

/// Where the server leaves its count, in the copy of a request that a script is given.
pub(crate) const COUNTED: &str = "counted_tokens";

const TOKEN_BYTES: usize = 3;
const IMAGE_TOKENS: usize = 85;

pub(crate) fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(TOKEN_BYTES)
}

/// Of a request in chat form.
pub(crate) fn count(request: &Value) -> usize {
    let tools = list(&request["tools"]).iter().map(|tool| tool.to_string().len());
    tokens(list(&request["messages"]).iter().map(bytes).chain(tools).sum())
}

fn bytes(message: &Value) -> usize {
    let part = |part: &Value| part["text"].as_str().map_or(IMAGE_TOKENS * TOKEN_BYTES, str::len);
    let call = |call: &Value| text(&call["function"]["name"]).len() + text(&call["function"]["arguments"]).len();
    let texts = ["content", "reasoning_content"].map(|field| text(&message[field]).len());
    list(&message["content"]).iter().map(part).chain(list(&message["tool_calls"]).iter().map(call)).chain(texts).sum()
}
