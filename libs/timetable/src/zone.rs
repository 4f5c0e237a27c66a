//! Time zones: by name, and from a time on their clocks to an instant.

use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase},
};
use remit_domain::{Invalid, did_you_mean};

use crate::shown;

/// Never from the system's database: two schedulers must agree, whatever their machines have installed.
pub(crate) fn named(name: &str) -> Result<TimeZone, Invalid> {
    let (name, zones) = (name.trim(), TimeZoneDatabase::bundled());
    zones.get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        Invalid(format!("`{}` is not a time zone such as `Europe/Berlin` or `UTC`{}", shown(name), hint(name, &zones)))
    })
}

/// People also give the city alone.
fn hint(name: &str, zones: &TimeZoneDatabase) -> String {
    let known: Vec<_> = zones.available().map(|zone| zone.as_str().to_owned()).collect();
    let city = format!("/{}", shown(name).to_lowercase().replace(' ', "_"));
    let of_city = known.iter().find(|zone| zone.to_lowercase().ends_with(&city));
    did_you_mean(of_city.map_or(name, String::as_str), &known)
}

/// The first instant at which the clocks show `time`, or jump over it.
pub(crate) fn reaches(zone: &TimeZone, time: DateTime) -> Option<Timestamp> {
    let readings = zone.to_ambiguous_timestamp(time);
    let earlier = readings.earlier().ok()?;
    match readings.offset() {
        AmbiguousOffset::Gap { .. } => next_change(zone, earlier),
        _ => Some(earlier),
    }
}

pub(crate) fn next_change(zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    zone.following(after).next().map(|change| change.timestamp())
}
