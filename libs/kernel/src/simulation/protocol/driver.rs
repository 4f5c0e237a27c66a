//! The loop of `services/worker/src/drive.rs` and `Store::commit`, cut at each point where it waits, so that anything
//! can happen in between.

use std::{mem, time::Duration};

use remit_domain::Timestamp;

use super::{
    checks::{Checked, Checks},
    flights::Flights,
    scene::{Case, Scene},
    store::{Fence, Lease, Letter, TERM},
};
use crate::{Gate, Journal, Refusal, Then, Turn};

const DRAIN: Duration = Duration::from_millis(500);

pub(super) struct Driver {
    pub(super) lease: Lease,
    pub(super) flights: Flights,
    pub(super) has_mail: bool,
    pub(super) is_stopping: bool,
    is_lost: bool,
    journal: Journal,
    gate: Gate,
    /// The places of the letters that the journal has been given.
    received: Vec<i64>,
    next: Step,
}

enum Step {
    ReadMail {
        to_fold: bool,
    },
    ReadRules {
        to_fold: bool,
        mail: Vec<Letter>,
    },
    Fold(Vec<Letter>),
    Decide,
    /// `then` is what follows if it is done. Without one, the driver waits.
    Commit {
        turn: Turn,
        began: Timestamp,
        then: Option<Box<Step>>,
    },
    Wait {
        until: Timestamp,
        held_back: bool,
    },
    Drain {
        until: Timestamp,
    },
    HandOver,
    Gone,
}

impl Driver {
    pub(super) fn new(lease: Lease, scene: &Scene) -> Self {
        Self {
            lease,
            flights: Flights::default(),
            has_mail: false,
            is_stopping: false,
            is_lost: false,
            // Both are read afresh before they are used.
            journal: Journal::fold(scene.store.tenant.session(), Vec::new()),
            gate: scene.store.rules(),
            received: Vec::new(),
            next: Step::ReadMail { to_fold: true },
        }
    }

    pub(super) fn is_gone(&self) -> bool {
        matches!(self.next, Step::Gone)
    }

    pub(super) fn renew(&mut self, scene: &mut Scene) {
        match scene.store.renew(&mut self.lease, scene.now) {
            Some(has_mail) => self.has_mail |= has_mail,
            None => {
                self.is_lost = true;
                self.saw(scene, Case::RenewalFoundLeaseLost);
            }
        }
    }

    pub(super) fn step(&mut self, scene: &mut Scene) -> Checked {
        self.next = match mem::replace(&mut self.next, Step::Gone) {
            Step::ReadMail { to_fold } => Step::ReadRules { to_fold, mail: scene.store.mail(&mut self.lease) },
            Step::ReadRules { to_fold, mail } => {
                self.gate = scene.store.rules();
                if to_fold { Step::Fold(mail) } else { self.take_in(mail, scene) }
            }
            Step::Fold(mail) => {
                self.lease.bookmark.head = scene.store.row().head;
                self.journal = Journal::fold(self.gate.session.clone(), scene.store.entries.clone());
                self.take_in(mail, scene)
            }
            Step::Decide if self.is_stopping => Step::Drain { until: scene.now + DRAIN },
            Step::Decide if scene.is_backlogged => self.commit_facts(None, scene),
            Step::Decide => {
                let turn = self.journal.advance(&mut self.gate, scene.now);
                self.commit(turn, None, scene)
            }
            Step::Commit { turn, began, then } => self.try_commit(turn, began, then, scene)?,
            Step::Wait { until, held_back } => self.wait(until, held_back, scene),
            Step::Drain { until } => {
                self.record_finished(scene);
                if self.flights.all_repeatable() || scene.now >= until {
                    self.commit_facts(Some(Step::HandOver), scene)
                } else {
                    Step::Drain { until }
                }
            }
            Step::HandOver => {
                scene.store.hand_over(&self.lease);
                self.saw(scene, Case::HandedOver);
                Step::Gone
            }
            Step::Gone => Step::Gone,
        };
        Ok(())
    }

    /// When several things are ready, `select!` takes any of them.
    fn wait(&mut self, until: Timestamp, held_back: bool, scene: &mut Scene) -> Step {
        let may_decide =
            self.flights.any_answered() || self.is_stopping || scene.now >= until || held_back != scene.is_backlogged;
        if may_decide && (!(self.is_lost || self.has_mail) || scene.fault(2)) {
            self.record_finished(scene);
            Step::Decide
        } else if self.has_mail && (!self.is_lost || scene.fault(2)) {
            self.has_mail = false;
            self.catch_up(scene)
        } else if self.is_lost {
            Step::Gone
        } else {
            Step::Wait { until, held_back }
        }
    }

    fn catch_up(&mut self, scene: &mut Scene) -> Step {
        self.commit_facts(Some(Step::ReadMail { to_fold: false }), scene)
    }

    fn take_in(&mut self, mail: Vec<Letter>, scene: &mut Scene) -> Step {
        self.record_finished(scene);
        for (place, mail) in mail {
            self.received.push(place);
            self.journal.receive(mail, scene.now);
        }
        Step::Decide
    }

    fn record_finished(&mut self, scene: &mut Scene) {
        for (intent, report) in self.flights.take_answered(&mut scene.dice) {
            self.journal.record(intent, report, scene.now);
        }
    }

    fn commit_facts(&mut self, then: Option<Step>, scene: &mut Scene) -> Step {
        self.record_finished(scene);
        let facts = self.journal.facts();
        self.commit(facts, then.map(Box::new), scene)
    }

    fn commit(&mut self, turn: Turn, then: Option<Box<Step>>, scene: &mut Scene) -> Step {
        if !self.lease.bookmark.has_nothing_to_write(&turn, self.lease.mail_seen) {
            return Step::Commit { turn, began: scene.now, then };
        }
        self.saw(scene, Case::NothingToWrite);
        self.go_on(turn.epoch().is_none(), then, scene)
    }

    fn try_commit(
        &mut self,
        turn: Turn,
        began: Timestamp,
        then: Option<Box<Step>>,
        scene: &mut Scene,
    ) -> Checked<Step> {
        // It waits for a lock, or for a connection that is about to break.
        if scene.now < scene.locked_until || scene.fault(4) {
            return Ok(Step::Commit { turn, began, then });
        }
        if scene.fault(12) {
            self.saw(scene, Case::CommitLostBeforeItsEffect);
            return Ok(Step::Commit { turn, began: scene.now, then });
        }
        if let Some(fence) = scene.store.fence_against(&self.lease, &turn) {
            let is_given_back = fence != Fence::LeaseEpoch && !scene.store.row().is_held;
            self.saw(scene, refusal_by(if is_given_back { Fence::Held } else { fence }));
            match self.lease.bookmark.why_refused(&turn, scene.store.row()) {
                Refusal::AlreadyCommitted => {}
                Refusal::Stale => return Ok(then.map_or_else(|| self.catch_up(scene), |then| *then)),
                Refusal::LeaseLost => return Ok(Step::Gone),
            }
        } else {
            scene.chronicle.note(scene.now, format_args!("worker {}: commits", self.lease.worker));
            scene.chronicle.note_entries(scene.now, turn.records().iter().map(|record| &record.entry));
            scene.checks.appending(&scene.store, &self.lease, &turn, &self.received)?;
            scene.store.append(&self.lease, &turn, began);
            if began + TERM < scene.now {
                self.saw(scene, Case::CommitOutlastedItsTerm);
            }
            if scene.fault(8) {
                self.saw(scene, Case::CommitLostAfterItsEffect);
                return Ok(Step::Commit { turn, began: scene.now, then });
            }
            self.lease.until = self.lease.until.max(began + TERM);
        }
        Checks::believed(&scene.store, &turn)?;
        self.lease.bookmark.move_past(&turn, self.lease.mail_seen);
        if matches!(turn.then(), Some(Then::Wait(..) | Then::Rest)) {
            return Ok(Step::Gone);
        }
        let next = self.go_on(turn.epoch().is_none(), then, scene);
        turn.into_permits().into_iter().for_each(|permit| self.flights.start(permit));
        Ok(next)
    }

    fn go_on(&mut self, held_back: bool, then: Option<Box<Step>>, scene: &Scene) -> Step {
        self.journal.committed();
        self.flights.keep_only(|intent| self.journal.awaits(intent));
        let quiet_for = self.journal.quiet_for(&self.gate, scene.now).filter(|_| !held_back);
        then.map_or(Step::Wait { until: scene.now + quiet_for.unwrap_or(Duration::MAX), held_back }, |then| *then)
    }

    fn saw(&self, scene: &mut Scene, case: Case) {
        scene.saw(Some(self.lease.worker), case);
    }
}

fn refusal_by(fence: Fence) -> Case {
    match fence {
        Fence::LeaseEpoch | Fence::StillValid => Case::RefusedForLeaseEpoch,
        Fence::Head => Case::RetryFoundItsEntries,
        Fence::Held => Case::RetryFoundLeaseGivenBack,
        Fence::AccessEpoch => Case::RefusedForAccessEpoch,
        Fence::Inbox => Case::RefusedForMail,
    }
}
