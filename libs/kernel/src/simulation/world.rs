//! One simulated history. It stands in for the people, the store and the worker.

use std::{collections::BTreeSet, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use remit_domain::{
    Amount, Approver, Clearance, Consent, Entry, Event, Input, Mail, Outcome, Report, RunId, Says, Seq, Timestamp,
    Verdict,
};
use uuid::Uuid;

use super::{
    outside::{CARD_NUMBER, marks},
    seeds::Chronicle,
    tenant::{ALICE, BOB, CAROL, HANA, Tenant, actor},
};
use crate::{Journal, Then};

const MOVES: usize = 60;

pub(super) struct World {
    pub(super) stored: Vec<Entry>,
    pub(super) bob_received: Vec<String>,
    pub(super) seed: u64,
    pub(super) secret: &'static str,
    pub(super) dice: StdRng,
    now: Timestamp,
    pub(super) tenant: Tenant,
    journal: Journal,
    inbox: Vec<Mail>,
    pub(super) flying: Vec<(Seq, Report)>,
    reserved: Amount,
    pub(super) posted: BTreeSet<String>,
    runs: Vec<RunId>,
    chronicle: Chronicle,
}

impl World {
    pub(super) fn live(seed: u64, secret: &'static str) -> Self {
        let tenant = Tenant::new(if seed.is_multiple_of(4) { "plan" } else { "react" }, seed.is_multiple_of(3));
        let mut world = Self {
            stored: Vec::new(),
            bob_received: Vec::new(),
            seed,
            secret,
            dice: StdRng::seed_from_u64(seed),
            now: Timestamp::from_micros(1),
            journal: Journal::fold(tenant.session(), Vec::new()),
            tenant,
            inbox: Vec::new(),
            flying: Vec::new(),
            posted: BTreeSet::new(),
            reserved: Amount::default(),
            runs: Vec::new(),
            chronicle: Chronicle::new(seed, format!("one worker, with {secret}")),
        };
        for _ in 0..MOVES {
            world.something_happens();
            world.take_turn();
        }
        for run in world.runs.clone() {
            world.post(run, ALICE, Says::Cancel);
        }
        while world.take_turn() != Some(Then::Rest) {}
        world.tenant.audience.insert(BOB);
        world.bob_reads();
        world.check_everything_is_closed();
        world
    }

    pub(super) fn pick<T: Clone>(&mut self, from: &[T]) -> Option<T> {
        from.choose(&mut self.dice).cloned()
    }

    fn post(&mut self, run: RunId, from: u128, says: Says) {
        self.chronicle.note(self.now, format_args!("person {from} to {run}: {says:?}"));
        let mail = Mail { run, from: actor(from), trace: None, says };
        self.journal.receive(mail.clone(), self.now);
        self.inbox.push(mail);
    }

    fn something_happens(&mut self) {
        fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T) {
            if !set.remove(&item) {
                set.insert(item);
            }
        }
        self.now = self.now + Duration::from_millis(1);
        let access = (self.tenant.audience.clone(), self.tenant.members.clone());
        match self.dice.random_range(0..20) {
            0 => toggle(&mut self.tenant.audience, *[BOB, BOB, CAROL].choose(&mut self.dice).unwrap()),
            1 => toggle(
                &mut self.tenant.members,
                *[(ALICE, "hr"), (CAROL, "hr"), (BOB, "finance"), (ALICE, "finance")].choose(&mut self.dice).unwrap(),
            ),
            2 => self.bob_reads(),
            3 if self.dice.random() => self.crash(),
            3 => self.pick(&self.runs.clone()).into_iter().for_each(|run| self.post(run, ALICE, Says::Cancel)),
            4 => self.hana_decides(),
            5 => self.someone_answers(),
            7 => {
                let speaker = self.pick(&Vec::from_iter(self.tenant.audience.clone())).unwrap();
                self.runs.last().copied().into_iter().for_each(|run| {
                    self.post(run, speaker, Says::Steer(Input::plain(format!("and also {CARD_NUMBER}"))))
                });
            }
            roll if roll == 6 || self.flying.is_empty() => {
                let speaker = self.pick(&Vec::from_iter(self.tenant.audience.clone())).unwrap();
                let run = Uuid::from_u128(self.runs.len() as u128).into();
                self.runs.push(run);
                self.post(run, speaker, Says::Input(Input::plain(format!("message {run} {CARD_NUMBER}"))));
            }
            _ => {
                let (intent, report) = self.flying.remove(self.dice.random_range(0..self.flying.len()));
                self.journal.record(intent, report, self.now);
            }
        }
        if (&access.0, &access.1) != (&self.tenant.audience, &self.tenant.members) {
            self.chronicle.note(self.now, &self.tenant);
        }
    }

    /// She releases finance's content, and never hr's.
    fn hana_decides(&mut self) {
        let asks = self.stored.iter().rev().filter_map(|entry| match &entry.event {
            Event::ToolCall { call, verdict: Verdict::Ask { needs, .. }, .. } => {
                Some((entry.run, *call, needs.clone()))
            }
            _ => None,
        });
        for (run, call, needs) in asks.take(2).collect::<Vec<_>>() {
            for approver in needs.into_iter().map(|need| need.approver) {
                let consent = if approver == Approver::Scope("finance".parse().unwrap()) {
                    Consent::Approve
                } else {
                    Consent::Deny
                };
                self.post(run, HANA, Says::Approval { call, approver, consent, comment: None });
            }
        }
    }

    /// Or else a week passes, and whatever waits for a person expires.
    fn someone_answers(&mut self) {
        let posed = self.stored.iter().rev().find_map(|entry| match entry.event {
            Event::ToolCall { call, verdict: Verdict::Pose { .. }, .. } => Some((entry.run, call)),
            _ => None,
        });
        let speaker = self.pick(&Vec::from_iter(self.tenant.audience.clone())).unwrap();
        match posed.filter(|_| self.dice.random_ratio(3, 4)) {
            Some((run, call)) => self.post(run, speaker, Says::Answer { call, text: CARD_NUMBER.into() }),
            None if self.flying.is_empty() => self.now = self.now + Duration::from_hours(7 * 24),
            None => {}
        }
    }

    fn crash(&mut self) {
        self.chronicle.note(self.now, "the worker crashes");
        self.flying.clear();
        self.journal = Journal::fold(self.tenant.session(), self.stored.clone());
        self.inbox.iter().for_each(|mail| self.journal.receive(mail.clone(), self.now));
    }

    /// `None` if the commit was refused, as it is when the epoch has moved.
    fn take_turn(&mut self) -> Option<Then> {
        let facts: Vec<Entry> = self.journal.facts().records.into_iter().map(|record| record.entry).collect();
        let turn = self.journal.advance(&mut self.tenant.gate(), self.now);
        let new: Vec<Entry> = turn.records.iter().map(|record| record.entry.clone()).collect();
        // Why a call went unanswered is known only to the worker that sent it.
        let is_lost =
            new.iter().any(|entry| matches!(entry.event, Event::ToolResult { outcome: Outcome::Unknown, .. }));
        if self.flying.is_empty() && !is_lost && self.dice.random_ratio(1, 4) {
            // The journal is the only state: a worker that has just folded it decides the same.
            let mut fresh = Journal::fold(self.tenant.session(), [self.stored.as_slice(), &facts].concat());
            let again = fresh.advance(&mut self.tenant.gate(), self.now).records;
            let again: Vec<&Event> = again.iter().map(|record| &record.entry.event).collect();
            let decided: Vec<&Event> = new[facts.len()..].iter().map(|entry| &entry.event).collect();
            assert_eq!(again, decided, "seed {}: a fresh fold decides otherwise", self.seed);
        }
        if self.dice.random_ratio(1, 10) {
            self.chronicle.note(self.now, "the commit is refused");
            return None;
        }
        self.chronicle.note_entries(self.now, &new);
        self.journal.committed();
        self.inbox.clear();
        self.stored.extend(new);
        let charges = turn.records.iter().filter_map(|record| record.charge.as_ref());
        self.reserved = charges.fold(self.reserved, |sum, charge| sum + charge.reserved);
        let then = turn.then().cloned();
        turn.into_permits().into_iter().for_each(|permit| self.act(&permit));
        self.flying.retain(|(intent, _)| self.journal.awaits(*intent));
        then
    }

    /// Also checks that he is refused no reply that was made only from what he may read.
    fn bob_reads(&mut self) {
        let (session, rights) = (self.tenant.session(), self.tenant.directory().rights(actor(BOB), self.now).unwrap());
        let Some(clearance) = Clearance::of_reader(&rights, &session) else { return };
        for entry in &self.stored {
            let shown = clearance.covers(&entry.provenance.label);
            self.bob_received.extend(shown.then(|| format!("{:?}", entry.content)));
            if let (Event::ModelReply { .. }, Some(text), false) = (&entry.event, entry.text(), shown) {
                let legitimate = marks(text).iter().all(|mark| self.tenant.may_read(BOB, mark));
                assert!(!legitimate, "seed {}: Bob was refused entry {}", self.seed, entry.seq);
            }
        }
    }

    fn check_everything_is_closed(&self) {
        let count = |weigh: fn(&Event) -> u32| self.stored.iter().map(|entry| weigh(&entry.event)).sum::<u32>();
        assert_eq!(self.reserved, Amount::default(), "seed {}: a reservation was not given back", self.seed);
        let visits = count(|event| matches!(event, Event::HookCall(_)).into());
        assert_eq!(
            visits,
            count(|event| matches!(event, Event::HookResult { .. }).into()),
            "seed {}: visits and results",
            self.seed
        );
        let asked = count(|event| if let Event::ModelReply { calls, .. } = event { *calls } else { 0 });
        assert_eq!(
            asked,
            count(|event| matches!(event, Event::ToolResult { .. }).into()),
            "seed {}: calls and results",
            self.seed
        );
        assert_eq!(
            self.runs.len() as u32,
            count(|event| matches!(event, Event::RunEnded { .. }).into()),
            "seed {}: runs and ends",
            self.seed
        );
    }
}
