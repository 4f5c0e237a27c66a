//! What one transaction commits.

use std::sync::Arc;

use remit_domain::{
    AccessEpoch, Allowance, AuditEvent, Baggage, Charge, Entry, Event, Label, RunId, RunStatus, Timestamp, Usage,
};

use crate::{Act, Permit, Snapshot};

/// New entries, their audit events, and the permits that may be acted on once all of that is durable. The fields are
/// private so that nobody can part a permit from its intent.
#[derive(Debug)]
#[must_use = "nothing in a turn has happened until it is committed"]
pub struct Turn {
    pub(crate) records: Vec<Record>,
    pub(crate) permits: Vec<Permit>,
    pub(crate) gated: Option<(AccessEpoch, Then)>,
    pub(crate) snapshot: Option<Snapshot>,
}

#[derive(Debug, Clone)]
pub struct Record {
    pub entry: Entry,
    pub audit: Option<AuditEvent>,
    pub charge: Option<Charge>,
    pub baggage: Option<Arc<Baggage>>,
}

/// Where the session stands after a turn.
#[derive(Debug, Clone, PartialEq)]
pub enum Then {
    /// Effects are under way, or a tool holds its call open for an answer.
    Work(Progress),
    /// Only mail can move the run on, so the lease is given back. At that time, something that it waits for expires.
    Wait(Progress, Timestamp),
    /// There is no run left, so the lease is given back.
    Rest,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Progress {
    pub run: RunId,
    /// A run that waits only for remote agents is running, as it needs nothing from its callers.
    pub status: RunStatus,
    pub usage: Usage,
    /// The union of the labels of the run's entries.
    pub read: Label,
}

impl Turn {
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The epoch that the turn's decisions were made in; they stand only while it does. A turn that merely records
    /// what happened has none, and always commits.
    pub fn epoch(&self) -> Option<AccessEpoch> {
        self.gated.as_ref().map(|(epoch, _)| *epoch)
    }

    pub fn then(&self) -> Option<&Then> {
        self.gated.as_ref().map(|(_, then)| then)
    }

    pub fn gives_back_lease(&self) -> bool {
        matches!(self.then(), Some(Then::Wait(..) | Then::Rest))
    }

    pub fn ends_run(&self) -> bool {
        self.records.iter().any(|record| matches!(record.entry.event, Event::RunEnded { .. }))
    }

    /// Whether whoever waits for a run to end, or to wait for someone, should look.
    pub fn settles_run(&self) -> bool {
        let is_asking = matches!(self.then(), Some(Then::Work(at)) if at.status == RunStatus::Waiting);
        self.gives_back_lease() || self.ends_run() || is_asking
    }

    /// Whether its commit may leave mail for a sub-agent, or for a sub-agent's parent.
    pub fn mails_subagents(&self) -> bool {
        self.records.iter().any(|record| match &record.entry.event {
            Event::ToolResult { tool: Some(tool), outlay: None, .. } => tool.spawns(),
            event => event.subagent().is_some(),
        })
    }

    /// The budgets that the turn's model call must fit in, once its charges are made. If it does not, nothing commits.
    pub fn allowances(&self) -> &[Allowance] {
        let model_call =
            self.permits.iter().find_map(|permit| if let Act::Model(act) = permit.act() { Some(act) } else { None });
        model_call.map_or(&[], |act| &act.allowances)
    }

    /// Of the session as the turn leaves it, if it is time for one.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    pub fn into_permits(self) -> Vec<Permit> {
        self.permits
    }
}
