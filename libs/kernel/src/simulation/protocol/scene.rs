//! What the workers of a history share: the store, the clock, the dice, and those who watch.

use std::collections::BTreeSet;

use rand::{RngExt, rngs::StdRng};
use remit_domain::Timestamp;

use super::{checks::Checks, store::Store};
use crate::simulation::seeds::Chronicle;

pub(super) struct Scene {
    pub(super) store: Store,
    pub(super) now: Timestamp,
    pub(super) dice: StdRng,
    /// Faults end, so that every run can.
    pub(super) has_faults: bool,
    /// The audit log is behind, so nothing new is begun.
    pub(super) is_backlogged: bool,
    /// A slow change of access holds the lock that commits need, and that renewals do not.
    pub(super) locked_until: Timestamp,
    pub(super) checks: Checks,
    pub(super) cases: BTreeSet<Case>,
    pub(super) chronicle: Chronicle,
}

impl Scene {
    pub(super) fn fault(&mut self, one_in: u32) -> bool {
        self.has_faults && self.dice.random_ratio(1, one_in)
    }

    pub(super) fn saw(&mut self, worker: Option<usize>, case: Case) {
        self.cases.insert(case);
        let who = worker.map(|worker| format!("worker {worker}: ")).unwrap_or_default();
        self.chronicle.note(self.now, format_args!("{who}{case:?}"));
    }
}

macro_rules! cases {
    ($($case:ident,)+) => {
        /// What the histories must meet, if their passing is to mean anything.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Case { $($case,)+ }

        impl Case {
            pub(super) const ALL: &[Self] = &[$(Self::$case,)+];
        }
    };
}

cases! {
    CommitLostBeforeItsEffect,
    CommitLostAfterItsEffect,
    CommitOutlastedItsTerm,
    RetryFoundItsEntries,
    RetryFoundLeaseGivenBack,
    RefusedForLeaseEpoch,
    RefusedForAccessEpoch,
    RefusedForMail,
    NothingToWrite,
    LeaseExpired,
    RenewalFoundLeaseLost,
    WokeWithoutLease,
    SendHeldBack,
    CrashedWithCallInFlight,
    HandedOver,
    WokenByExpiry,
    NeverToolRan,
    NeverToolLeftUnknown,
    ToolTriedAgain,
    RunCompleted,
    RunCancelled,
}
