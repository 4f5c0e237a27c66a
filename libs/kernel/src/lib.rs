//! The part of a worker that decides: it folds a session's journal, asks the engine what it wants, passes each
//! effect through the gate, and hands back a [`Turn`] to commit.
//!
//! It does no I/O and is told the time, so the same journal and the same gate always give the same turn.

mod bookmark;
mod catalog;
mod context;
mod gate;
mod guest_prompt;
mod hindsight;
mod journal;
mod overrides;
mod prompt;
#[cfg(test)]
mod simulation;
mod turn;

pub use bookmark::{Bookmark, JournalRow, Refusal};
pub use catalog::{Catalog, CatalogError, check_input_schema, check_listed_schema};
pub use gate::{
    Act, ConnectAct, Embedder, Explanation, Gate, GuestAct, HookAct, ModelAct, Permit, Rehearsal, Replayer, Reversal,
    Sending, ServiceAct, ToolAct, WorkspaceAct,
};
pub use guest_prompt::{GuestMessage, GuestPrompt, GuestTool};
pub use hindsight::Hindsight;
pub use journal::{Difference, Journal, Petition, Replay, Response, Snapshot};
pub use overrides::Overrides;
pub use prompt::{Message, Prompt};
pub use turn::{Progress, Record, Then, Turn};
