//! Turns a window in tokens into room in bytes. No tokenizer is at hand for most models, so it starts from a guess, and
//! corrects that by what the provider said of the last prompt.

use std::sync::Arc;

use remit_domain::{Entry, Event, Label, ModelName, ModelSpec, Provenance};
use serde::{Deserialize, Serialize};

const USUAL_BYTES_A_TOKEN: f64 = 3.5;
/// Of the window. Past it, the context is compacted.
const FULL: f64 = 0.85;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gauge {
    sent: Option<(ModelName, u32)>,
    measured: Option<(ModelName, f64, Arc<Provenance>)>,
}

impl Gauge {
    pub(super) fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::ModelCall { model, framing, .. } => {
                self.sent = (framing.bytes > 0 && framing.summarizes.is_none()).then(|| (model.clone(), framing.bytes));
            }
            Event::ModelReply { usage, .. } if usage.input_tokens > 0 => {
                if let Some((model, bytes)) = self.sent.take() {
                    // No tokenizer is outside these bounds, though some providers' counts are.
                    let ratio = (f64::from(bytes) / usage.input_tokens as f64).clamp(1.0, 6.0);
                    self.measured = Some((model, ratio, entry.provenance.clone()));
                }
            }
            _ => {}
        }
    }

    /// A measure of what the audience may not read is not used, or it would show in when their context is compacted.
    pub(crate) fn room(&self, model: &ModelSpec, admits: impl Fn(&Label) -> bool) -> Option<usize> {
        let window = f64::from(model.context_tokens?);
        let beside_reply = window - f64::from(model.max_output_tokens.unwrap_or(0)).min(window / 2.0);
        let measured = self.measured.as_ref().filter(|(name, _, of)| *name == model.name && admits(&of.label));
        Some((measured.map_or(USUAL_BYTES_A_TOKEN, |(_, ratio, _)| *ratio) * beside_reply.min(window * FULL)) as usize)
    }
}
