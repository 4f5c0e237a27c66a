//! OpenAI's chat completions, as OpenAI and the servers that imitate it really speak it.

mod chunk;
mod reply;
mod request;

pub(super) use reply::Chunks;
pub(super) use request::{Body, body};
