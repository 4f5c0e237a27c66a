//! Anthropic's Messages.

mod reply;
mod request;

pub(super) use reply::Events;
pub(super) use request::body;

/// Unless the model's definition names another.
pub(super) const VERSION: &str = "2026-10-21";
