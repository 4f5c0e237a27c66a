//! Says when a schedule is next due, in its time zone.
//!
//! This crate reads no clock and no file: the zones are compiled in. It knows nothing of what a schedule starts.
//!
//! # When the clocks change
//!
//! - An expression that picks hours (`30 2 * * *`, `0 */2 * * *`) names times of day, and none runs twice. Those that
//!   the clocks skip make one run, at the instant of the jump. One that they repeat runs the first time.
//! - An expression that takes all 24 hours (`*/20 * * * *`, `@hourly`) is an interval, and runs whenever the clocks
//!   show a match: in both passes of a repeated hour, and with nothing made up for a skipped one. So it keeps its pace
//!   through a shift of an hour. A shift of half an hour can make one wait longer or shorter, by up to that much.
//!
//! A local [`moment`] is a time of day, and follows the first rule.

mod cron;
mod expression;
mod moment;
mod request;
mod zone;

pub use cron::Cron;
pub use moment::moment;
pub use request::{next, terms};

/// Enough of a text to recognize it in a message.
fn shown(text: &str) -> String {
    text.chars().take(80).flat_map(char::escape_debug).collect()
}
