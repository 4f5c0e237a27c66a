//! The time, and new ids: the two things that the pure crates must be given.

use std::time::{SystemTime, UNIX_EPOCH};

use remit_domain::Timestamp;
use uuid::Uuid;

pub fn now() -> Timestamp {
    Timestamp::from_micros(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Ids from one process sort by time, which keeps indexes compact.
pub fn new_id<Id: From<Uuid>>() -> Id {
    Uuid::now_v7().into()
}

/// When `new_id` made this id, to the millisecond.
pub fn time_of(id: Uuid) -> Timestamp {
    Timestamp::from_micros((id.as_u64_pair().0 >> 16).cast_signed() * 1000)
}
