//! What the tests stand on.

mod client;
mod command;
mod company;
mod engines;
mod mcp_server;
mod monitor;
mod provider;
mod stack;
mod stream;
mod tap;

pub use client::*;
pub use command::*;
pub use company::*;
pub use engines::*;
pub use mcp_server::*;
pub use provider::*;
pub use remit_scripted::{Answer, Latch, Reply, Step};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use stack::*;
pub use stream::*;
pub use tap::*;

/// One field of each item, for comparing with `json!([...])`. `pointer` is a JSON pointer.
pub fn each(items: &[Value], pointer: &str) -> Value {
    items.iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "`{part}` is in: {text}");
}
