//! The side that runs in the worker.

mod destination;
mod link;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod outer;
mod proxy;
mod sandbox;

pub use self::{proxy::Dial, sandbox::Sandbox};
