//! Engines decide what a run does next.
//!
//! An engine is a fold over one run's entries. It has no clock, no randomness and no I/O, and it knows nothing of
//! policy, audiences, retries or limits: the kernel holds those for every engine.

mod plan;
mod react;
mod round;
mod steering;

use remit_domain::{Effect, EngineKind, Entry};
use serde::{Deserialize, Serialize};

pub trait Engine: Send {
    /// Takes the run's next entry.
    fn apply(&mut self, entry: &Entry);

    /// Everything that the engine wants done and has no result for. An effect that is already under way may be
    /// proposed again; it is not started twice.
    fn propose(&self) -> Vec<Effect>;
}

/// An engine of any kind. It can be put aside with the rest of a session's state, and taken up again.
#[derive(Serialize, Deserialize)]
pub struct AnyEngine(Kind);

#[derive(Serialize, Deserialize)]
enum Kind {
    React(react::React),
    Plan(plan::Plan),
}

/// An engine at the start of a run.
pub fn start(kind: EngineKind) -> AnyEngine {
    AnyEngine(match kind {
        EngineKind::React => Kind::React(Default::default()),
        EngineKind::Plan => Kind::Plan(Default::default()),
    })
}

impl Engine for AnyEngine {
    fn apply(&mut self, entry: &Entry) {
        match &mut self.0 {
            Kind::React(engine) => engine.apply(entry),
            Kind::Plan(engine) => engine.apply(entry),
        }
    }

    fn propose(&self) -> Vec<Effect> {
        match &self.0 {
            Kind::React(engine) => engine.propose(),
            Kind::Plan(engine) => engine.propose(),
        }
    }
}
