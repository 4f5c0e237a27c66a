//! An expression in a zone.
//!
//! The library is asked only about the calendar. Its rules for clock changes go by how the fields are spelled: by
//! default it takes `30 2,14 * * *` for an interval, which loses a run in spring and doubles one in autumn.

use std::iter::successors;

use jiff::{Timestamp as Instant, tz::TimeZone};
use remit_domain::{Invalid, Timestamp};

use crate::{expression::Expression, zone};

#[derive(Debug, Clone)]
pub struct Cron {
    expression: Expression,
    zone: TimeZone,
}

impl Cron {
    /// Five fields or a word such as `@daily`, and an IANA zone. If neither day field is `*`, a day may match either.
    pub fn parse(expression: &str, zone: &str) -> Result<Self, Invalid> {
        Ok(Self { expression: Expression::parse(expression)?, zone: zone::named(zone)? })
    }

    /// The first run that is strictly later. There is none outside the years 1 to 5000.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let after = Instant::from_second(after.micros().div_euclid(1_000_000)).ok()?;
        if self.zone.to_datetime(after).year() < 1 {
            return None;
        }
        let next =
            if self.expression.takes_every_hour() { self.next_tick(after) } else { self.next_time_of_day(after) };
        next.map(|instant| Timestamp::from_micros(instant.as_microsecond()))
    }

    /// In the second pass of a repeated hour, some times that are ahead on the clock have had their run.
    fn next_time_of_day(&self, after: Instant) -> Option<Instant> {
        let first = self.expression.next_after(self.zone.to_datetime(after));
        successors(first, |time| self.expression.next_after(*time))
            .map_while(|time| zone::reaches(&self.zone, time))
            .find(|instant| *instant > after)
    }

    /// Searches each stretch between two clock changes in turn, since within one the clocks only go forward.
    fn next_tick(&self, mut after: Instant) -> Option<Instant> {
        let mut stretch = after;
        loop {
            let offset = self.zone.to_offset(stretch);
            let tick = offset.to_timestamp(self.expression.next_after(offset.to_datetime(after))?).ok()?;
            match zone::next_change(&self.zone, stretch) {
                Some(change) if change <= tick => stretch = change,
                _ => return Some(tick),
            }
            after = Instant::from_second(stretch.as_second() - 1).ok()?;
        }
    }
}
