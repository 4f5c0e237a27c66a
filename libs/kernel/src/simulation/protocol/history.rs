//! One history. The dice choose who moves next: a person, a fault, the sweep, or some part of a worker.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use remit_domain::{Consent, Ending, Event, Input, Mail, Outcome, RunId, Says, Timestamp, Verdict};
use uuid::Uuid;

use super::{
    checks::{Checked, Checks, Violation},
    driver::Driver,
    scene::{Case, Scene},
    store::{Fence, Store, TERM},
};
use crate::simulation::{
    seeds::Chronicle,
    tenant::{ALICE, BOB, HANA, Tenant, actor},
};

const WORKERS: usize = 3;
const MOVES_WITH_FAULTS: usize = 1200;
/// Far more than any history needs. One that is not at rest by then never will be.
const MOVES_TO_REST: usize = 100_000;

pub(super) struct History {
    pub(super) scene: Scene,
    workers: [Worker; WORKERS],
}

#[derive(Default)]
struct Worker {
    driver: Option<Driver>,
    frozen_until: Option<Timestamp>,
}

impl History {
    pub(super) fn new(seed: u64, switched_off: Option<Fence>) -> Self {
        let tenant = Tenant::new(if seed.is_multiple_of(4) { "plan" } else { "react" }, seed.is_multiple_of(3));
        let scene = Scene {
            store: Store::new(tenant, switched_off),
            now: Timestamp::from_micros(1),
            dice: StdRng::seed_from_u64(seed),
            has_faults: true,
            is_backlogged: false,
            locked_until: Timestamp::from_micros(0),
            checks: Checks::default(),
            cases: Default::default(),
            chronicle: Chronicle::new(seed, "the commit protocol".into()),
        };
        Self { scene, workers: Default::default() }
    }

    /// It ends at the first violation. Nobody cancels what is left when the faults stop: it must end by itself.
    pub(super) fn live(&mut self) -> Checked {
        for _ in 0..MOVES_WITH_FAULTS {
            self.disturb();
            self.work()?;
        }
        (self.scene.has_faults, self.scene.is_backlogged) = (false, false);
        self.scene.chronicle.note(self.scene.now, "the faults stop");
        for _ in 0..MOVES_TO_REST {
            if self.is_idle() && !self.skip_to_expiry() {
                self.note_outcomes();
                return self.scene.checks.at_rest(&self.scene.store);
            }
            self.work()?;
        }
        Err(Violation::RunDidNotEndOnce)
    }

    fn is_idle(&self) -> bool {
        self.scene.store.worker.is_none() && !self.scene.store.is_ready
    }

    fn skip_to_expiry(&mut self) -> bool {
        self.scene.store.wake_at.inspect(|at| self.scene.now = self.scene.now.max(*at)).is_some()
    }

    fn work(&mut self) -> Checked {
        let scene = &mut self.scene;
        scene.now = scene.now + Duration::from_millis(scene.dice.random_range(0..40));
        if scene.dice.random_ratio(1, 8) {
            if scene.store.expire_lease(scene.now) {
                scene.saw(None, Case::LeaseExpired);
            }
            if scene.store.wake_session(scene.now) {
                scene.saw(None, Case::WokenByExpiry);
            }
        }
        let id = scene.dice.random_range(0..WORKERS);
        let worker = &mut self.workers[id];
        if worker.frozen_until.take_if(|until| *until <= scene.now).is_some() && scene.store.worker != Some(id) {
            scene.saw(Some(id), Case::WokeWithoutLease);
        }
        match &mut worker.driver {
            _ if worker.frozen_until.is_some() => {}
            None => {
                worker.driver = scene.store.claim(id, scene.now).map(|lease| {
                    scene.chronicle.note(scene.now, format_args!("worker {id}: claims lease {}", lease.epoch));
                    Driver::new(lease, scene)
                });
            }
            Some(driver) => match scene.dice.random_range(0..8) {
                0 => driver.renew(scene),
                1..4 => driver.flights.step(&driver.lease, scene)?,
                _ => driver.step(scene)?,
            },
        }
        worker.driver.take_if(|driver| driver.is_gone());
        Ok(())
    }

    fn disturb(&mut self) {
        // An idle session is soon given something to do, so that the moves go on what matters.
        let most = if self.is_idle() { 30 } else { 1000 };
        match self.scene.dice.random_range(0..most) {
            0 => self.someone_starts_a_run(),
            1..3 if self.is_idle() => self.someone_starts_a_run(),
            3..7 => self.someone_responds(),
            7..9 => self.someone_interrupts(),
            9 if self.is_idle() => drop(self.skip_to_expiry()),
            33 => self.hold_the_lock(),
            34..43 => self.change_access(),
            43..51 => self.strike_the_holder(),
            roll @ 53..80 if roll == 53 || self.scene.is_backlogged => {
                self.scene.is_backlogged ^= true;
                self.scene.chronicle.note(self.scene.now, format_args!("backlogged: {}", self.scene.is_backlogged));
            }
            _ => {}
        }
    }

    fn strike_the_holder(&mut self) {
        let scene = &mut self.scene;
        let Some(id) = scene.store.worker else { return };
        let worker = &mut self.workers[id];
        let Some(driver) = &mut worker.driver else { return };
        let blow = match scene.dice.random_range(0..4) {
            0 => {
                if driver.flights.any_sent() {
                    scene.saw(Some(id), Case::CrashedWithCallInFlight);
                }
                *worker = Worker::default();
                "crashes"
            }
            1 => {
                driver.is_stopping = true;
                "is told to stop"
            }
            _ => {
                worker.frozen_until = Some(scene.now + TERM.mul_f64(scene.dice.random_range(0.5..1.7)));
                "freezes"
            }
        };
        scene.chronicle.note(scene.now, format_args!("worker {id}: {blow}"));
    }

    fn hold_the_lock(&mut self) {
        self.scene.locked_until = self.scene.now + TERM.mul_f64(1.1);
        self.scene.chronicle.note(self.scene.now, "commits are held up by a lock");
    }

    fn change_access(&mut self) {
        let Scene { store, dice, chronicle, now, .. } = &mut self.scene;
        let membership = *[(ALICE, "hr"), (ALICE, "finance"), (BOB, "finance")].choose(dice).unwrap();
        if !store.tenant.members.remove(&membership) {
            store.tenant.members.insert(membership);
        }
        store.access_epoch.0 += 1;
        chronicle.note(*now, &store.tenant);
    }

    fn post(&mut self, run: RunId, from: u128, says: Says) {
        let scene = &mut self.scene;
        scene.chronicle.note(scene.now, format_args!("person {from} to {run}: {says:?}"));
        let mail = Mail { run, from: actor(from), trace: None, says };
        scene.checks.posted(&mail);
        scene.store.post(mail);
        // The hint may be lost.
        if let Some(driver) = scene.store.worker.and_then(|id| self.workers[id].driver.as_mut()) {
            driver.has_mail |= !scene.fault(3);
        }
    }

    fn message(&self) -> Input {
        Input::plain(format!("letter {}", self.scene.store.inbox_head + 1))
    }

    fn someone_starts_a_run(&mut self) {
        self.post(Uuid::from_u128(self.scene.checks.runs.len() as u128).into(), ALICE, Says::Input(self.message()));
    }

    fn someone_interrupts(&mut self) {
        let Some(&run) = self.scene.checks.runs.last() else { return };
        let says = if self.scene.dice.random() { Says::Cancel } else { Says::Steer(self.message()) };
        self.post(run, ALICE, says);
    }

    /// To the latest ask or question, which may have been settled long since.
    fn someone_responds(&mut self) {
        let response = self.scene.store.entries.iter().rev().find_map(|entry| match &entry.event {
            Event::ToolCall { call, verdict: Verdict::Ask { needs, .. }, .. } => {
                let approver = needs.choose(&mut self.scene.dice)?.approver.clone();
                Some((
                    entry.run,
                    HANA,
                    Says::Approval { call: *call, approver, consent: Consent::Approve, comment: None },
                ))
            }
            Event::ToolCall { call, verdict: Verdict::Pose { .. }, .. } => {
                Some((entry.run, ALICE, Says::Answer { call: *call, text: "Because.".into() }))
            }
            _ => None,
        });
        if let Some((run, from, says)) = response {
            self.post(run, from, says);
        }
    }

    fn note_outcomes(&mut self) {
        self.scene.cases.extend(self.scene.store.entries.iter().filter_map(|entry| match &entry.event {
            Event::ToolResult { tool: Some(tool), outcome: Outcome::Unknown, .. } if tool.name.as_str() == "post" => {
                Some(Case::NeverToolLeftUnknown)
            }
            Event::ToolCall { verdict: Verdict::Allow { attempt: 2.., .. }, .. } => Some(Case::ToolTriedAgain),
            Event::RunEnded { ending: Ending::Completed, .. } => Some(Case::RunCompleted),
            Event::RunEnded { ending: Ending::Cancelled { .. }, .. } => Some(Case::RunCancelled),
            _ => None,
        }));
    }
}
