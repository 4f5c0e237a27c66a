//! Journals: who may write one, reading it, and committing to it.

mod charge;
mod commit;
mod group;
mod lease;
mod project;
mod read;
mod rows;
mod ticket;

pub use self::{
    commit::Commit,
    lease::{Hold, Lease, Renewal},
    ticket::Ticket,
};
pub(crate) use self::{
    group::Lines,
    read::{EntryRow, entry_columns},
    rows::salted_hash,
};
