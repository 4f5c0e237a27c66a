//! What hooks have said about a call, a message, a result or a draft.

use std::collections::BTreeMap;

use remit_domain::{CallRequest, Entry, Event, HookName, HookOutcome, HookPoint, ScopeName, Text, Version, limits};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Checks(BTreeMap<(HookName, Version), Check>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) outcome: HookOutcome,
    pub(crate) reason: Text,
    pub(crate) approvers: Option<ScopeName>,
    attempts: u32,
}

/// An entry that goes no further until the hooks have passed it. Its text is as they have left it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Unchecked {
    pub(crate) point: HookPoint,
    pub(crate) entry: Entry,
    /// For a tool's result.
    pub(crate) call: Option<CallRequest>,
    pub(crate) checks: Checks,
}

impl Checks {
    pub(super) fn apply(&mut self, entry: &Entry) {
        if let Event::HookResult { visit, outcome, approvers, .. } = &entry.event {
            let key = (visit.hook.clone(), visit.version);
            let attempts = self.0.get(&key).map_or(0, |check| check.attempts) + 1;
            let reason = entry.text().cloned().unwrap_or_default();
            self.0.insert(key, Check { outcome: *outcome, reason, approvers: approvers.clone(), attempts });
        }
    }

    /// `None` if the hook is yet to be asked, or to be asked again.
    pub(crate) fn of(&self, hook: &HookName, version: Version) -> Option<&Check> {
        let is_final =
            |check: &&Check| check.outcome != HookOutcome::Interrupted || check.attempts >= limits::TOOL_ATTEMPTS;
        self.0.get(&(hook.clone(), version)).filter(is_final)
    }

    /// A hook that was down for one run gets another chance with the next.
    pub(super) fn forget_failures(&mut self) {
        self.0.retain(|_, check| !matches!(check.outcome, HookOutcome::Failed | HookOutcome::Interrupted));
    }
}

impl Check {
    pub(crate) fn refusal(&self, hook: &HookName) -> String {
        format!("The hook `{hook}` refused this. {}", self.reason).trim_end().to_owned()
    }
}

impl Unchecked {
    pub(super) fn new(point: HookPoint, entry: &Entry, call: Option<CallRequest>) -> Self {
        Self { point, entry: entry.clone(), call, checks: Checks::default() }
    }

    pub(super) fn apply(&mut self, result: &Entry) {
        self.checks.apply(result);
        if let (Event::HookResult { changed: true, .. }, Some(content)) = (&result.event, &mut self.entry.content) {
            content.text = result.text().cloned().unwrap_or_default();
        }
    }
}
