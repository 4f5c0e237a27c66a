//! The conventions that all routes share: problems, request parsing, idempotency keys and pages.

mod idempotency;
mod input;
mod lines;
mod page;
mod precondition;
mod problem;
mod sse;
mod typed;

pub(crate) use self::{
    idempotency::{Attempt, Idempotency},
    input::{Body, Json, Path, Query, note, reason},
    lines::{NDJSON, json_line, streamed},
    page::{Page, page_size},
    precondition::Precondition,
    problem::{Problem, Result},
    sse::{EVENT_STREAM, STILL_HERE, data_event},
    typed::{Fault, KeyPath, Step, typed},
};
