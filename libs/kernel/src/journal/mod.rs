//! A session's journal in a worker's memory.
//!
//! New entries are of two kinds. *Facts* (mail, and reports from adapters) are always committed. *Decisions* (what
//! [`Journal::advance`] adds) are committed only if the access epoch and the inbox have not moved, and are taken
//! back if they have.

mod attempts;
mod audit;
mod call;
mod charge;
mod checks;
mod decide;
mod demand;
mod derive;
mod facts;
mod fold;
mod guest;
mod knocks;
mod models;
mod own_tools;
mod remind;
mod replay;
mod reports;
mod run;
mod screen;
mod snapshot;
mod tools;
mod verify;
mod watch;
mod wind_up;
mod workspace;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use remit_domain::{CallId, Content, Entry, Event, Label, Note, Provenance, RunId, Seq, Session, Text, Timestamp};

pub(crate) use self::{
    call::{Call, Maker},
    checks::{Checks, Unchecked},
    fold::State,
    run::Run,
    workspace::Workspace,
};
pub use self::{
    guest::{Petition, Response},
    replay::{Difference, Replay},
    snapshot::Snapshot,
};
use crate::{Gate, Record, Turn};

pub struct Journal {
    session: Arc<Session>,
    /// What the entries follow, unless they are all there.
    base: Option<Snapshot>,
    /// It becomes the base once the latest turn is committed.
    next_base: Option<Snapshot>,
    needs_originals: bool,
    entries: Vec<Entry>,
    state: State,
    uncommitted: Vec<Record>,
    /// The entries after this one are decisions that may yet be taken back.
    certain: Seq,
    /// This worker's own intents. An open intent that is not here belonged to a worker that is gone.
    flights: BTreeMap<Seq, Flight>,
    knocks: Vec<knocks::Knock>,
    petitions: guest::Petitions,
    /// The calls that the latest step has left waiting for their turn in the workspace.
    in_line: BTreeSet<CallId>,
}

enum Flight {
    /// With the label that a tool's result will add.
    Flying(Option<Label>),
    /// The tool gave no answer that settles the call.
    Lost { cause: Text, label: Option<Label> },
}

impl Journal {
    /// `entries` are the session's committed entries, in order from the first.
    pub fn fold(session: Arc<Session>, entries: Vec<Entry>) -> Self {
        let state = State::default().after(&session, &entries);
        Self::new(session, None, entries, state)
    }

    fn new(session: Arc<Session>, base: Option<Snapshot>, entries: Vec<Entry>, state: State) -> Self {
        let certain = base.as_ref().map_or(0, |base| base.seq) + entries.len() as Seq;
        let (next_base, needs_originals, uncommitted, flights, knocks, petitions, in_line) = Default::default();
        Self {
            session,
            base,
            next_base,
            needs_originals,
            entries,
            state,
            uncommitted,
            certain,
            flights,
            knocks,
            petitions,
            in_line,
        }
    }

    /// The facts that are not committed yet, and no decision.
    pub fn facts(&mut self) -> Turn {
        self.retract();
        Turn { records: self.uncommitted.clone(), permits: Vec::new(), gated: None, snapshot: None }
    }

    /// The latest turn is durable. Returns its records.
    pub fn committed(&mut self) -> Vec<Record> {
        self.certain = self.head();
        if let Some(snapshot) = self.next_base.take() {
            (self.base, self.entries) = (Some(snapshot), Vec::new());
        }
        self.knocks.retain(|knock| !knock.is_decided);
        self.petitions.confirm();
        std::mem::take(&mut self.uncommitted)
    }

    /// Whether a report on this intent is still wanted. After a cancel or a timeout it is not.
    pub fn awaits(&self, intent: Seq) -> bool {
        self.is_flying(intent) && self.state.active.as_ref().is_some_and(|run| run.is_open(intent))
    }

    /// Whether a new entry draws on a document whose readers the gate does not know. It would withhold that entry.
    pub fn outruns(&self, gate: &Gate) -> bool {
        self.uncommitted.iter().flat_map(|record| record.entry.provenance.label.documents()).any(|id| !gate.knows(id))
    }

    pub fn has_work(&self) -> bool {
        self.state.active.is_some() || !self.state.queue.is_empty()
    }

    /// How long until the passing of time alone would change a decision.
    pub fn quiet_for(&self, gate: &Gate, now: Timestamp) -> Option<Duration> {
        let expiry = self.state.active.as_ref()?.next_expiry().since(now);
        Some(self.time_left(gate, now).map_or(expiry, |left| left.min(expiry)))
    }

    /// How long the active run may still work.
    fn time_left(&self, gate: &Gate, now: Timestamp) -> Option<Duration> {
        let run = self.state.active.as_ref()?;
        Some(gate.timeout(run.agent_version)?.saturating_sub(run.worked(now)))
    }

    fn is_flying(&self, intent: Seq) -> bool {
        matches!(self.flights.get(&intent), Some(Flight::Flying(_)))
    }

    fn head(&self) -> Seq {
        self.before_entries() + self.entries.len() as Seq
    }

    fn before_entries(&self) -> Seq {
        self.base.as_ref().map_or(0, |base| base.seq)
    }

    fn entry(&self, seq: Seq) -> Option<&Entry> {
        self.entries.get(usize::try_from(seq.checked_sub(self.before_entries() + 1)?).ok()?)
    }

    /// Takes back the decisions of a turn that was not committed.
    fn retract(&mut self) {
        let certain = self.certain;
        self.knocks.iter_mut().for_each(|knock| knock.is_decided = false);
        self.petitions.retract();
        if self.head() > certain {
            self.entries.retain(|entry| entry.seq <= certain);
            self.uncommitted.retain(|record| record.entry.seq <= certain);
            self.flights.retain(|intent, _| *intent <= certain);
            // The base has been opened before, or was written by this very process.
            self.state =
                self.base.as_ref().and_then(Snapshot::open).unwrap_or_default().after(&self.session, &self.entries);
            self.next_base = None;
        }
    }

    /// The only way that an entry is made, so none can miss its audit event or its charge.
    fn append(
        &mut self,
        run: RunId,
        at: Timestamp,
        provenance: Arc<Provenance>,
        event: Event,
        content: Option<Content>,
    ) {
        // Most entries have the provenance of the one before, and a worker holds thousands of journals.
        let same = self.entries.last().map(|last| &last.provenance).filter(|last| **last == provenance).cloned();
        let entry = Entry { seq: self.head() + 1, run, at, provenance: same.unwrap_or(provenance), event, content };
        let audit = audit::of(&entry, &self.session, &self.state);
        let charge = charge::of(&entry, &self.session, &self.state);
        self.state.apply(&entry);
        self.uncommitted.push(Record { entry: entry.clone(), audit, charge, baggage: None });
        self.entries.push(entry);
    }

    fn note(&mut self, provenance: Arc<Provenance>, note: Note, content: Content, now: Timestamp) {
        if let Some(run) = &self.state.active {
            self.append(run.id, now, provenance, Event::Note(note), Some(content));
        }
    }
}
