//! Seeded histories of the commit protocol: several workers, each with a real journal and gate, contend for one
//! session in a model of the store, while connections break and workers freeze, crash and leave.
//!
//! Budgets, documents and the failover of Postgres are not modelled.

mod checks;
mod driver;
mod flights;
mod history;
mod scene;
mod store;

use std::collections::BTreeMap;

use self::{checks::Violation, history::History, scene::Case, store::Fence};
use super::{seeds, tenant::Tenant};
use crate::{Bookmark, Journal, JournalRow, Refusal};

#[test]
fn the_invariants_hold_however_workers_and_faults_interleave() {
    let mut histories_with = BTreeMap::<Case, usize>::new();
    for seed in seeds::all() {
        let mut history = History::new(seed, None);
        assert_eq!(history.live(), Ok(()), "seed {seed}");
        history.scene.cases.iter().for_each(|case| *histories_with.entry(*case).or_default() += 1);
    }
    if seeds::replayed().is_some() {
        return;
    }
    for case in Case::ALL {
        let count = histories_with.get(case).copied().unwrap_or(0);
        assert!(count > seeds::all().count() / 50, "{case:?} is too rare to prove anything: {histories_with:?}");
    }
}

#[test]
fn the_same_seed_gives_the_same_history_and_another_seed_another() {
    if seeds::replayed().is_some() {
        return;
    }
    let told = |seed| {
        let mut history = History::new(seed, None);
        (history.live(), history.scene.chronicle.lines.clone(), history.scene.store.entries.clone())
    };
    for seed in 0..4 {
        let first = told(seed);
        assert!(first == told(seed), "seed {seed} gave two histories");
        assert!(first != told(seed + 12), "seed {seed} made no difference");
    }
}

#[test]
fn the_checks_fail_without_any_one_of_the_fences() {
    if seeds::replayed().is_some() {
        return;
    }
    for (fence, violation) in [
        (Fence::LeaseEpoch, Violation::WroteWithoutLease),
        (Fence::Held, Violation::WroteWithoutLease),
        (Fence::Head, Violation::GapOrFork),
        (Fence::AccessEpoch, Violation::IntentUnderStaleEpoch),
        (Fence::Inbox, Violation::DecidedPastUnreadMail),
        (Fence::StillValid, Violation::ActedWithoutLease),
    ] {
        let is_caught = (0..100).any(|seed| History::new(seed, Some(fence)).live() == Err(violation));
        assert!(is_caught, "without the fence {fence:?}, no history has {violation:?}");
    }
}

/// As after a failover. The histories meet every other refusal.
#[test]
fn a_journal_that_has_become_shorter_costs_the_lease() {
    let mut bookmark = Bookmark::new(1);
    bookmark.head = 5;
    let turn = Journal::fold(Tenant::new("react", false).session(), Vec::new()).facts();
    let found = |head| bookmark.why_refused(&turn, JournalRow { lease_epoch: 1, head, is_held: true });
    assert_eq!([found(5), found(4)], [Refusal::Stale, Refusal::LeaseLost]);
}
