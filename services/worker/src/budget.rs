//! How long a model call waits for a budget that other calls have reserved.

use std::time::{Duration, Instant};

use remit_domain::{RunId, Shortfall, limits};

#[derive(Default)]
pub(crate) struct BudgetWait {
    since: Option<(RunId, Instant)>,
    next_try: Option<Instant>,
}

impl BudgetWait {
    /// The shortfall as the gate should take it: one that has lasted too long is final.
    pub(crate) fn after(&mut self, shortfall: Shortfall) -> Shortfall {
        self.since.take_if(|(run, _)| *run != shortfall.run);
        let waited = self.since.get_or_insert_with(|| (shortfall.run, Instant::now())).1.elapsed();
        let may_pass = shortfall.may_pass && waited.as_secs() < limits::BUDGET_WAIT_SECONDS.into();
        let pause = (waited / 2).clamp(Duration::from_millis(50), Duration::from_secs(2));
        self.next_try = may_pass.then(|| Instant::now() + pause.mul_f64(rand::random_range(0.5..1.5)));
        Shortfall { may_pass, ..shortfall }
    }

    /// Returns when it is time to try again; never, if no call waits.
    pub(crate) async fn is_over(&mut self) {
        let Some(next_try) = self.next_try else { return std::future::pending().await };
        tokio::time::sleep_until(next_try.into()).await;
        self.next_try = None;
    }
}

#[cfg(test)]
mod tests {
    use remit_platform::clock::new_id;

    use super::*;

    #[test]
    fn a_shortfall_that_has_lasted_for_the_limit_is_final_but_only_for_that_run() {
        let (run, limit) = (new_id(), Duration::from_secs(limits::BUDGET_WAIT_SECONDS.into()));
        for (waited, asking, goes_on) in [(limit / 2, run, true), (limit, run, false), (limit, new_id(), true)] {
            let mut wait = BudgetWait { since: Some((run, Instant::now() - waited)), next_try: None };
            let shortfall = wait.after(Shortfall { run: asking, reason: String::new(), may_pass: true });
            assert_eq!((shortfall.may_pass, wait.next_try.is_some()), (goes_on, goes_on), "after {waited:?}");
        }
    }
}
