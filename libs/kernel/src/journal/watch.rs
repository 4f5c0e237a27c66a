//! Notices a run that gets nowhere: replies whose calls only repeat earlier ones, or all fail.

use std::{borrow::Cow, collections::VecDeque, sync::Arc};

use remit_domain::{BuiltIn, CallRequest, Entry, FileRef, Outcome, Provenance, Reminder};
use serde::{Deserialize, Serialize};

use crate::context::digest;

/// So that a cycle of several calls is noticed too.
const REMEMBERED: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Watch {
    /// Of the latest calls, each with its result.
    seen: VecDeque<u64>,
    round_is_new: bool,
    round_has_success: bool,
    pub(super) repeats: u32,
    pub(super) failures: u32,
    /// With the provenance of the result that has brought it on.
    pub(super) due: Option<(Reminder, Arc<Provenance>)>,
}

impl Watch {
    /// `is_last` says that it closes its reply's last open call.
    pub(super) fn take_result(&mut self, request: &CallRequest, result: &Entry, outcome: Outcome, is_last: bool) {
        // A result names its files by ids, which are new each time.
        let by_content =
            |text: Cow<'_, str>, file: &FileRef| Cow::Owned(text.replace(&file.id.to_string(), &file.sha256));
        let text = result.files().iter().fold(Cow::Borrowed(result.text().map_or("", |text| text)), by_content);
        let seen = digest([&*request.name, &request.arguments, &text]);
        // Waiting for a job is the same call each time, and the job has its own limit.
        self.round_is_new |=
            !self.seen.contains(&seen) || (&*request.name == BuiltIn::Job.as_str() && outcome == Outcome::Ok);
        self.round_has_success |= outcome == Outcome::Ok;
        self.seen.push_front(seen);
        self.seen.truncate(REMEMBERED);
        if !is_last {
            return;
        }
        self.repeats = if std::mem::take(&mut self.round_is_new) { 0 } else { self.repeats + 1 };
        self.failures = if std::mem::take(&mut self.round_has_success) { 0 } else { self.failures + 1 };
        let reminder = match (self.repeats, self.failures) {
            (2 | 6, _) => Some(Reminder::Repeating),
            (_, 3 | 10 | 17) => Some(Reminder::Failing),
            _ => None,
        };
        self.due = reminder.map(|reminder| (reminder, result.provenance.clone()));
    }
}
