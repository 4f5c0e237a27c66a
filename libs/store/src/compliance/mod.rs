//! What compliance asks of the store: who had access, what the log should hold, and keeping or removing content.

mod deliveries;
mod erasure;
mod holds;
mod kept;
mod past;
mod reconcile;
mod removal;
mod retention;
mod reveal;
mod sinks;
mod tenant;

pub use self::{
    erasure::Erasure,
    holds::LegalHold,
    past::{Listing, PastAccess},
    reconcile::{Mismatch, Recorded},
    reveal::Payload,
    sinks::{Sink, SinkProgress, SinkSpec},
    tenant::Dump,
};
