//! An input or a result that an engine reads itself, as the hooks have left it.

use std::sync::Arc;

use remit_domain::{Entry, Event, FileRole, HookOutcome, Outcome, Provenance, Seq, Subject, Text, Visit, limits};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Heard {
    seq: Seq,
    pub(crate) text: Text,
    /// The text says what went wrong.
    pub(crate) is_error: bool,
    pub(crate) provenance: Arc<Provenance>,
}

impl Heard {
    pub(crate) fn of(entry: &Entry) -> Self {
        let has_failed = matches!(entry.event, Event::ToolResult { outcome, .. } if outcome != Outcome::Ok);
        let is_cut = !has_failed && entry.files().iter().any(|file| file.role == FileRole::Result);
        let text = match entry.text() {
            Some(_) if is_cut => Err(format!("The result has more than {} bytes.", limits::RESULT_BYTES).into()),
            Some(text) if has_failed => Err(text.clone()),
            Some(text) => Ok(text.clone()),
            None => Err("The content has been erased.".into()),
        };
        let is_error = text.is_err();
        let (Ok(text) | Err(text)) = text;
        Self { seq: entry.seq, text, is_error, provenance: entry.provenance.clone() }
    }

    /// The entry that a hook's answer is about, if this is one.
    pub(crate) fn subject_of(entry: &Entry) -> Option<Seq> {
        match entry.event {
            Event::HookResult { visit: Visit { subject: Subject::Entry(seq), .. }, .. } => Some(seq),
            _ => None,
        }
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        match entry.event {
            _ if Self::subject_of(entry) != Some(self.seq) => {}
            Event::HookResult { outcome: HookOutcome::Deny, .. } => {
                (self.text, self.is_error) = ("The result was refused by the organization's checks.".into(), true);
            }
            Event::HookResult { changed: true, .. } => self.text = entry.text().cloned().unwrap_or_default(),
            _ => {}
        }
    }
}
