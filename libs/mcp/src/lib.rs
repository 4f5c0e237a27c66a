//! A client for the tools of one MCP server, on rmcp: revision 2026-07-28, and the older ones that begin with
//! `initialize`.
//!
//! It never repeats a call that may have run, and each [`Error`] says whether the call did. It knows nothing of
//! tenants, policy or credentials: whoever owns a [`Client`] decides who shares it, and masks what the server says.
//!
//! rmcp logs session ids and a server's words at `info` and above, and whole messages below that. Filter with
//! `rmcp=off`.

mod call;
mod client;
mod error;
mod form;
mod handler;
mod http;
mod outcome;
mod request;
mod rounds;
mod tools;

pub use call::{OpenCall, Resume, Step};
pub use client::{Client, Limits};
pub use error::Error;
pub use form::{Question, read_answer};
pub use outcome::{Blob, Outcome};
pub use tools::Tool;

type Object = serde_json::Map<String, serde_json::Value>;

// Both are kept between tasks, and a change in rmcp must not take that away unseen.
const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<Client>();
    shareable::<Step>();
};
