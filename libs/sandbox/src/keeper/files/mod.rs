//! The operations on files. Each answers in text for the model, and is bounded.

mod bytes;
mod edit;
mod list;
mod read;
mod search;
mod text;

pub(super) use self::{
    bytes::{get_bytes, put_bytes},
    edit::{edit, write},
    list::list,
    read::read,
    search::search,
};

/// The most text in one answer, give or take a line.
const PAGE_BYTES: usize = 32 << 10;
/// The largest file that is taken whole.
const FILE_BYTES: usize = 32 << 20;
