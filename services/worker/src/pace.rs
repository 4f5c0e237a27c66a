//! When a session's followers are told of a commit. One hint stands for all before it, so commits in quick succession share one.

use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Pace {
    told_at: Option<Instant>,
    is_owed: bool,
}

impl Pace {
    /// Whether to tell of a commit now. If not, a hint is owed.
    pub(crate) fn admits(&mut self, is_urgent: bool, now: Instant) -> bool {
        self.is_owed = !is_urgent && self.told_at.is_some_and(|at| now < at + PAUSE);
        if !self.is_owed {
            self.told_at = Some(now);
        }
        !self.is_owed
    }

    /// How long until the hint that is owed may go.
    pub(crate) fn owed_in(&self, now: Instant) -> Option<Duration> {
        self.told_at.filter(|_| self.is_owed).map(|at| (at + PAUSE).saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_that_is_held_back_is_owed_until_one_goes() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        for (millis, is_urgent, goes, owed_in) in [
            (0, false, true, None),
            (10, false, false, Some(40)),
            (49, false, false, Some(1)),
            (50, false, true, None),
            (60, false, false, Some(40)),
            (61, true, true, None),
        ] {
            let now = start + Duration::from_millis(millis);
            let outcome = (pace.admits(is_urgent, now), pace.owed_in(now));
            assert_eq!(outcome, (goes, owed_in.map(Duration::from_millis)), "at {millis} ms");
        }
    }
}
