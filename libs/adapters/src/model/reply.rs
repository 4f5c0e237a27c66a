//! A reply, whatever dialect it came in.

use remit_domain::{CallRequest, Content, ModelReport, Stop, Usage, limits};
use remit_kernel::Prompt;
use remit_platform::mask::Mask;
use serde_json::{Map, Value, json};

use super::{replay::Slot, trouble::Trouble};

/// Fields that mean something only to the provider that sent them.
pub(super) type Extras = Map<String, Value>;

/// Puts a reply together.
pub(super) trait Reader: Send {
    /// Takes one event, or one whole reply. `show` gets the text, and never the reasoning.
    fn take(&mut self, json: &str, show: &mut dyn FnMut(&str)) -> Result<(), Trouble>;

    /// No later event matters.
    fn has_ended(&self) -> bool;

    /// `None` unless the provider has said how the reply ended.
    fn finish(self: Box<Self>) -> Option<Reply>;
}

pub(super) struct Reply {
    /// In the order in which the model wrote them.
    pub(super) pieces: Vec<Piece>,
    pub(super) stop: Stop,
    pub(super) usage: Usage,
}

pub(super) enum Piece {
    Reasoning(Extras),
    Text(String, Extras),
    Call { id: String, name: String, arguments: String, extras: Extras },
}

impl Reply {
    pub(super) fn report(self, prompt: &Prompt, mask: &Mask) -> Result<ModelReport, Trouble> {
        let (mut text, mut calls, mut slots) = (String::new(), Vec::new(), Vec::new());
        let masked = |text| mask.prose().whole(text).into();
        for piece in self.pieces {
            slots.push(match piece {
                Piece::Reasoning(block) => Slot::Reasoning { block },
                Piece::Text(more, _) if more.is_empty() => continue,
                Piece::Text(more, extras) => {
                    text += &more;
                    Slot::Text { bytes: more.len(), extras }
                }
                Piece::Call { id, name, arguments, extras } => {
                    calls.push(CallRequest { id: masked(id), name: masked(name), arguments: masked(arguments) });
                    Slot::Call { extras }
                }
            });
        }
        let blocks = slots.iter().any(Slot::is_worth_keeping).then(|| json!(slots).to_string());
        let of_calls = calls.iter().map(|call| call.id.len() + call.name.len() + call.arguments.len());
        within_limits(of_calls.chain([text.len()]).chain(blocks.as_ref().map(String::len)).sum(), calls.len())?;
        // Masking would break its signature, so reasoning that holds the credential is given up.
        let reasoning = blocks.filter(|json| !mask.finds(json.as_bytes())).map(|json| prompt.reasoning(json.into()));
        let content = Content { reasoning, ..Content::with_calls(masked(text), calls) };
        Ok(ModelReport::Replied { content, stop: self.stop, usage: self.usage })
    }
}

pub(super) fn within_limits(bytes: usize, calls: usize) -> Result<(), Trouble> {
    if bytes > limits::REPLY_BYTES || calls > limits::REPLY_CALLS { Err(Trouble::too_long()) } else { Ok(()) }
}
