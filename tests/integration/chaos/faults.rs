//! The faults, dealt from a seeded deck so that every kind comes up in each round.

use std::{sync::Mutex, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::time::sleep;

use super::cluster::{Cluster, Part};
use crate::harness::{Side, Signal};

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Kill(Part),
    Terminate(Part),
    Pause(Part),
    CrashPostgres,
    RestartPostgres,
    EmptyRedis,
    /// All three servers lose their data.
    EmptyNats,
    CutCommits(Side),
}

pub const KINDS: [Kind; 19] = [
    Kind::Kill(Part::Api),
    Kind::Kill(Part::Worker),
    Kind::Kill(Part::Worker),
    Kind::Kill(Part::Audit),
    Kind::Kill(Part::Nats),
    Kind::Terminate(Part::Api),
    Kind::Terminate(Part::Worker),
    Kind::Pause(Part::Api),
    Kind::Pause(Part::Worker),
    Kind::Pause(Part::Worker),
    Kind::Pause(Part::Worker),
    Kind::Pause(Part::Audit),
    Kind::Pause(Part::Nats),
    Kind::CrashPostgres,
    Kind::RestartPostgres,
    Kind::EmptyRedis,
    Kind::EmptyNats,
    Kind::CutCommits(Side::Before),
    Kind::CutCommits(Side::After),
];

#[derive(Debug)]
pub struct Fault {
    kind: Kind,
    /// Picks among the part's processes.
    which: usize,
    lasts: Duration,
    then_quiet: Duration,
}

pub struct Deck(Mutex<(StdRng, Vec<Kind>)>);

impl Deck {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new((StdRng::seed_from_u64(seed), Vec::new())))
    }

    pub fn deal(&self) -> Fault {
        let (dice, cards) = &mut *self.0.lock().unwrap();
        if cards.is_empty() {
            cards.extend(KINDS);
            cards.shuffle(dice);
        }
        let kind = cards.pop().unwrap();
        // Most pauses outlast a lease.
        let millis = if matches!(kind, Kind::Pause(_)) { 2000..6000 } else { 100..1500 };
        let (lasts, then_quiet) = (dice.random_range(millis), dice.random_range(200..2000));
        let [lasts, then_quiet] = [lasts, then_quiet].map(Duration::from_millis);
        Fault { kind, which: dice.random_range(0..6), lasts, then_quiet }
    }
}

impl Cluster {
    /// Returns once the fault has passed, though not all may have recovered from it.
    pub async fn suffer(&self, &Fault { kind, which, lasts, then_quiet }: &Fault) {
        match kind {
            Kind::Kill(part) | Kind::Terminate(part) => {
                let mut member = self.member(part, which).await;
                member.end(if matches!(kind, Kind::Kill(_)) { Signal::KILL } else { Signal::TERM }).await;
                sleep(lasts).await;
                member.start();
            }
            Kind::Pause(part) => {
                let mut member = self.member(part, which).await;
                member.signal(Signal::STOP);
                sleep(lasts).await;
                member.signal(Signal::CONT);
            }
            Kind::CrashPostgres => self.bounce("postgres", Signal::QUIT).await,
            Kind::RestartPostgres => self.bounce("postgres", Signal::INT).await,
            // It keeps nothing on disk.
            Kind::EmptyRedis => self.bounce("redis", Signal::KILL).await,
            Kind::EmptyNats => self.empty_nats().await,
            Kind::CutCommits(side) => {
                for _ in 0..20 {
                    self.cutter.arm(side);
                    sleep(lasts / 20).await;
                }
            }
        }
        sleep(then_quiet).await;
    }
}
