//! OpenAI's Responses, with nothing stored at the provider: each request carries the whole conversation.

mod reply;
mod request;

pub(super) use reply::Events;
pub(super) use request::body;

use super::reply::Extras;

/// The provider would look for any other reasoning in its store, and refuse the request.
fn can_go_back(reasoning: &Extras) -> bool {
    reasoning.get("encrypted_content").and_then(|content| content.as_str()).is_some_and(|text| !text.is_empty())
}
