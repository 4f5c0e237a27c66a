//! A single time, for a schedule that runs once.

use jiff::{fmt::temporal::Pieces, tz::TimeZone};
use remit_domain::{Invalid, Timestamp};

use crate::{shown, zone};

/// RFC 3339, whose offset decides; or a date and a time on the clocks of `zone`, such as `2027-03-01 09:30`.
pub fn moment(text: &str, zone: &str) -> Result<Timestamp, Invalid> {
    read(text.trim(), &zone::named(zone)?).ok_or_else(|| {
        let expected = "a date and time such as `2027-03-01 09:30` or `2027-03-01T09:30:00+01:00`";
        Invalid(format!("`{}` is not {expected}", shown(text)))
    })
}

fn read(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    // A second zone, in brackets, could contradict the first.
    if pieces.time_zone_annotation().is_some() || pieces.date().year() < 1 {
        return None;
    }
    let time = pieces.date().to_datetime(pieces.time()?);
    let instant = match pieces.to_numeric_offset() {
        Some(offset) => offset.to_timestamp(time).ok()?,
        None => zone::reaches(zone, time)?,
    };
    Some(Timestamp::from_micros(instant.as_microsecond()))
}
