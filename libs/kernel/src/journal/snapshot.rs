//! The folded state, put aside so that a worker need not read a long journal from its start.
//!
//! It is only a cache. It can be deleted at any time, and one that another build has written is never read.

use std::sync::Arc;

use remit_domain::{Entry, Event, Purpose, Seq, Session};

use super::{Journal, State};

/// Fewer entries are quicker to fold than a snapshot is to write.
const LEAST_ENTRIES: usize = if cfg!(test) { 4 } else { 100 };

#[derive(Debug, Clone)]
pub struct Snapshot {
    /// The last entry that is folded into it.
    pub seq: Seq,
    pub state: Arc<[u8]>,
}

impl Snapshot {
    pub const FORMAT: &str = env!("SNAPSHOT_FORMAT");

    pub(super) fn open(&self) -> Option<State> {
        postcard::from_bytes(&self.state).ok()
    }
}

impl Journal {
    /// `entries` are all that follow the snapshot. `None` if it cannot be read.
    pub fn resume(session: Arc<Session>, snapshot: Snapshot, entries: Vec<Entry>) -> Option<Self> {
        let state = snapshot.open()?.after(&session, &entries);
        Some(Self::new(session, Some(snapshot), entries, state))
    }

    /// Whether the run cannot go on until the journal has been folded from its first entry.
    pub fn needs_originals(&self) -> bool {
        self.needs_originals
    }

    /// One is taken at an engine's model call, as no engine finishes with a reply from before that; and only once a
    /// summary has made the state smaller than the journal.
    pub(super) fn take_snapshot(&mut self) -> Option<Snapshot> {
        let is_engines = |purpose| !matches!(purpose, Purpose::Repair | Purpose::Summary);
        let is_due = self.entries.len() >= LEAST_ENTRIES
            && self.head() > self.certain
            && self.state.active.as_ref()?.engine_kind.converses()
            && self.state.transcript.can_prune()
            && matches!(self.entries.last()?.event, Event::ModelCall { purpose, .. } if is_engines(purpose));
        is_due.then(|| self.state.transcript.prune())?;
        Some(Snapshot { seq: self.head(), state: postcard::to_stdvec(&self.state).ok()?.into() })
    }
}
