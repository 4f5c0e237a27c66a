//! The world outside Remit, scripted: a model in three dialects and HTTP tools, on a real loopback socket.
//!
//! The demo, the tests and the benchmark use it. It shares no code with the adapters that it stands opposite.

mod answer;
mod anthropic;
mod chat;
mod dialect;
mod reply;
mod responses;
mod server;
mod window;

pub use answer::{Answer, Latch, Step};
pub use reply::Reply;
pub use server::{Outside, Seen};
