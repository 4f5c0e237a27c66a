//! One run of a node, or of a node for one item.

use std::sync::Arc;

use remit_domain::{CallRequest, Consent, Denial, Entry, Event, Outcome, Provenance, Retry, Text, Verdict};
use serde_json::{Value, json};

use super::{datum::Datum, work::Reading};
use crate::heard::Heard;

pub(super) struct Task {
    pub(super) frame: usize,
    pub(super) node: usize,
    /// `item` and `index`, in a fan-out.
    pub(super) item: Option<[Arc<Datum>; 2]>,
    /// Of what it reads, and of the choices that have led to it.
    pub(super) provenance: Arc<Provenance>,
    pub(super) progress: Progress,
}

pub(super) enum Progress {
    Waiting,
    Calling(Box<Calling>),
    Done(Value),
    /// With the text that the result was read from.
    Read(Value, Text),
    Failed(String),
}

pub(super) struct Calling {
    pub(super) request: CallRequest,
    reading: Reading,
    retries: u32,
    /// Of its present attempt, once that has been allowed.
    retry: Option<Retry>,
    /// As the approvers have left it.
    fate: Fate,
    comment: Option<Text>,
    result: Option<Heard>,
}

/// Ordered from the best. A node that has run for several items takes the edge of the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Done,
    Expired,
    Rejected,
    Failed,
}

/// A task's `result` and `text`.
pub(super) struct Yield {
    pub(super) fate: Fate,
    pub(super) result: Value,
    pub(super) text: Text,
}

impl Calling {
    pub(super) fn new(request: CallRequest, reading: Reading, retries: u32) -> Self {
        Self { request, reading, retries, retry: None, fate: Fate::Done, comment: None, result: None }
    }
}

impl Task {
    pub(super) fn has_begun(&self) -> bool {
        matches!(&self.progress, Progress::Calling(call) if call.retry.is_some())
    }

    /// Whether this outcome calls for another attempt, which is then counted. Only a `safe` tool gets one.
    pub(super) fn goes_again(&mut self, outcome: Outcome) -> bool {
        let Progress::Calling(call) = &mut self.progress else { return false };
        let is_worth_it = matches!(outcome, Outcome::Error | Outcome::Unknown) && call.retries > 0;
        let again = is_worth_it && call.retry.take() == Some(Retry::Safe);
        call.retries -= u32::from(again);
        again
    }

    pub(super) fn result(&mut self) -> Option<&mut Heard> {
        if let Progress::Calling(call) = &mut self.progress { call.result.as_mut() } else { None }
    }

    /// For an entry about its call.
    pub(super) fn apply(&mut self, entry: &Entry) {
        Arc::make_mut(&mut self.provenance).absorb(&entry.provenance);
        let Progress::Calling(call) = &mut self.progress else { return };
        match &entry.event {
            Event::ToolCall { verdict: Verdict::Allow { retry, .. }, .. } => call.retry = Some(*retry),
            Event::ToolCall { verdict: Verdict::Deny(Denial::Expired), .. } => call.fate = Fate::Expired,
            Event::Approval { consent, .. } => {
                call.fate = if *consent == Consent::Deny { Fate::Rejected } else { call.fate };
                call.comment = entry.text().cloned().or(call.comment.take());
            }
            Event::ToolResult { .. } => call.result = Some(Heard::of(entry)),
            _ => {}
        }
    }

    /// The error is why it has failed.
    pub(super) fn harvest(&mut self) -> Result<Yield, String> {
        let call = match std::mem::replace(&mut self.progress, Progress::Waiting) {
            Progress::Calling(call) => call,
            Progress::Done(result) => {
                let text = result.as_str().map_or_else(|| result.to_string().into(), Text::from);
                return Ok(Yield { fate: Fate::Done, result, text });
            }
            Progress::Read(result, text) => return Ok(Yield { fate: Fate::Done, result, text }),
            Progress::Failed(cause) => return Err(cause),
            Progress::Waiting => return Err("it has not run".into()),
        };
        let Calling { reading, fate, comment, result, .. } = *call;
        match (result.ok_or("it has no result")?, reading) {
            (heard, Reading::Decision) if !heard.is_error || fate != Fate::Done => {
                let text = comment.unwrap_or_default();
                Ok(Yield { fate, result: json!({"approved": fate == Fate::Done, "comment": text}), text })
            }
            (heard, _) if heard.is_error => Err(format!("{:.2000}", heard.text)),
            (heard, _) => Ok(Yield { fate: Fate::Done, result: reading.read(&heard.text), text: heard.text }),
        }
    }
}
