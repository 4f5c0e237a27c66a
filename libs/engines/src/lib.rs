//! Engines decide what a run does next.
//!
//! An engine is a fold over one run's entries. It has no clock, no randomness and no I/O, and it knows nothing of
//! policy, audiences, retries or limits: the kernel holds those for every engine.

pub mod graph;
mod guest;
mod heard;
mod plan;
mod react;
mod round;
mod steering;

use std::sync::Arc;

use remit_domain::{Effect, EngineKind, Entry, Provenance};
use serde::{Deserialize, Serialize};

pub trait Engine: Send {
    /// Takes the run's next entry.
    fn apply(&mut self, entry: &Entry);

    /// Everything that the engine wants done and has no result for. An effect that is already under way may be
    /// proposed again; it is not started twice.
    fn propose(&self) -> Vec<Effect>;
}

/// An engine of any kind. Unless it runs a graph, it can be put aside with the rest of a session's state.
#[derive(Serialize, Deserialize)]
pub struct AnyEngine(Kind);

#[derive(Serialize, Deserialize)]
enum Kind {
    React(react::React),
    Plan(plan::Plan),
    Guest(guest::Guest),
    /// A graph is in the catalog and not in the journal, so the entries wait for it.
    Unequipped(Vec<Entry>),
    #[serde(skip)]
    Graph(Box<graph::Machine>),
}

/// An engine at the start of a run.
pub fn start(kind: EngineKind) -> AnyEngine {
    AnyEngine(match kind {
        EngineKind::React => Kind::React(Default::default()),
        EngineKind::Plan => Kind::Plan(Default::default()),
        EngineKind::Acp | EngineKind::Command => Kind::Guest(Default::default()),
        EngineKind::Graph => Kind::Unequipped(Vec::new()),
    })
}

impl AnyEngine {
    pub fn needs_graph(&self) -> bool {
        matches!(self.0, Kind::Unequipped(_))
    }

    /// `own` is the provenance of what is made from nothing that was said in the session.
    pub fn equip(&mut self, graph: Arc<graph::Graph>, own: Provenance) {
        if let Kind::Unequipped(entries) = &self.0 {
            let mut machine = graph::Machine::new(graph, own);
            entries.iter().for_each(|entry| machine.apply(entry));
            self.0 = Kind::Graph(Box::new(machine));
        }
    }
}

impl Engine for AnyEngine {
    fn apply(&mut self, entry: &Entry) {
        match &mut self.0 {
            Kind::React(engine) => engine.apply(entry),
            Kind::Plan(engine) => engine.apply(entry),
            Kind::Guest(engine) => engine.apply(entry),
            Kind::Unequipped(entries) => entries.push(entry.clone()),
            Kind::Graph(engine) => engine.apply(entry),
        }
    }

    fn propose(&self) -> Vec<Effect> {
        match &self.0 {
            Kind::React(engine) => engine.propose(),
            Kind::Plan(engine) => engine.propose(),
            Kind::Guest(engine) => engine.propose(),
            Kind::Unequipped(_) => Vec::new(),
            Kind::Graph(engine) => engine.propose(),
        }
    }
}
