//! Drives one session for as long as its lease lasts: fold, propose, gate, commit, act.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use futures_util::FutureExt;
use remit_domain::{AuditEvent, Seq, TenantId};
use remit_kernel::{Gate, Journal, Turn};
use remit_platform::clock::now;
use remit_store::{Commit, Lease, Toolkit, patiently, unless_silent};
use remit_wire::Live;
use tokio::sync::watch;

use crate::{
    Worker,
    acts::{Acts, News},
    budget::BudgetWait,
    leases::Signals,
    pace::Pace,
    rules::{Footing, Rules},
    spans,
};

const LOST: &str = "the lease is lost";
/// A guest can work for long without a commit, which is what would show a stop or a change of rights.
const GUEST_RECHECK: Duration = Duration::from_secs(5);

pub(crate) async fn session(worker: Arc<Worker>, lease: Lease) {
    let session = lease.hold().session;
    if let Err(error) =
        async { Box::pin(unless_silent(Driver::fold(worker.clone(), lease))).await?.drive().await }.await
    {
        worker.metrics.abandoned.inc();
        tracing::warn!(%session, "the session is left to another worker: {error:#}");
    }
}

struct Driver {
    worker: Arc<Worker>,
    lease: Lease,
    signals: Arc<Signals>,
    backlogged: watch::Receiver<BTreeSet<TenantId>>,
    journal: Journal,
    gate: Gate,
    toolkit: Arc<Toolkit>,
    acts: Acts,
    budget: BudgetWait,
    pace: Pace,
}

enum After {
    Wait,
    DecideAgain,
    CatchUp,
    Leave,
}

impl Driver {
    /// What seldom happens is boxed. Thousands of these wait at once, and each is as large as its largest branch.
    async fn drive(mut self) -> Result<()> {
        loop {
            let is_misplaced =
                !self.worker.settings.sandboxing.is_here() && self.gate.needs_sandbox() && self.journal.has_work();
            if self.worker.stop.is_cancelled() || is_misplaced {
                return Box::pin(self.hand_over(is_misplaced)).await;
            }
            if self.journal.outruns(&self.gate) {
                Box::pin(self.catch_up()).await?;
                continue;
            }
            // While the audit log is behind, what has happened is still recorded, and nothing new is begun.
            let held_back = self.backlogged.borrow_and_update().contains(&self.lease.hold().tenant);
            let turn = if held_back { self.journal.facts() } else { self.journal.advance(&mut self.gate, now()) };
            match self.commit_and_act(turn).await? {
                After::Leave => return Ok(()),
                After::DecideAgain => {}
                After::CatchUp => Box::pin(self.catch_up()).await?,
                After::Wait if self.journal.needs_originals() => Box::pin(self.fold_again()).await?,
                After::Wait => {
                    let quiet_for = self.journal.quiet_for(&self.gate, now()).filter(|_| !held_back);
                    // The next turn sends a hint that is owed, even if it has nothing to write.
                    let quiet_for = quiet_for.into_iter().chain(self.pace.owed_in(Instant::now())).min();
                    tokio::select! {
                        news = self.acts.next() => self.hear(news?),
                        () = self.signals.mail.notified() => Box::pin(self.catch_up()).await?,
                        () = tokio::time::sleep(GUEST_RECHECK), if self.journal.has_guest() => Box::pin(self.catch_up()).await?,
                        () = self.signals.lost.cancelled() => bail!(LOST),
                        () = self.worker.stop.cancelled() => {}
                        () = tokio::time::sleep(quiet_for.unwrap_or(Duration::MAX)) => {}
                        () = self.budget.is_over() => self.gate.set_shortfall(None),
                        _ = self.backlogged.changed() => {}
                    }
                    self.record_finished()?;
                }
            }
        }
    }

    async fn commit_and_act(&mut self, turn: Turn) -> Result<After> {
        let (gives_back, ends_run) = (turn.gives_back_lease(), turn.ends_run());
        let (settled, mails_subagents) = (turn.settles_run(), turn.mails_subagents());
        let asked_at = Instant::now();
        let tickets = match self.worker.store.commit(&mut self.lease, turn).await? {
            Commit::Done(tickets) => tickets,
            Commit::Stale => return Ok(After::CatchUp),
            Commit::OverBudget(shortfall) => {
                self.gate.set_shortfall(Some(self.budget.after(shortfall)));
                return Ok(After::DecideAgain);
            }
            Commit::LeaseLost => bail!(LOST),
        };
        let mut events = self.note_commit(asked_at);
        if self.pace.admits(settled, Instant::now()) {
            self.tell_followers(settled);
        }
        self.acts.keep_only(|intent| self.journal.awaits(intent));
        if mails_subagents {
            self.worker.bus.wake_any();
        }
        if ends_run {
            self.acts.clear_desk();
        }
        if !tickets.is_empty() {
            self.budget = BudgetWait::default();
            self.gate.set_shortfall(None);
        }
        for ticket in tickets {
            let event = events.remove(&ticket.intent());
            self.acts.start(self.worker.clone(), self.toolkit.clone(), ticket, event);
        }
        self.acts.turn_away(|knock| self.journal.is_undecided(knock));
        self.acts.respond(self.journal.responses());
        Ok(if gives_back { After::Leave } else { After::Wait })
    }

    /// Tells the journal, the metrics and the trace. Returns each new entry's audit event.
    fn note_commit(&mut self, asked_at: Instant) -> HashMap<Seq, AuditEvent> {
        let (records, metrics) = (self.journal.committed(), &self.worker.metrics);
        if !records.is_empty() {
            metrics.commits.observe(asked_at.elapsed().as_secs_f64());
        }
        let events = records.into_iter().filter_map(|record| Some((record.entry.seq, record.audit?)));
        let observe = |(_, event): &(Seq, AuditEvent)| {
            metrics.count(event);
            spans::committed(self.lease.hold().tenant, event);
        };
        events.inspect(observe).collect()
    }

    async fn fold(worker: Arc<Worker>, mut lease: Lease) -> remit_store::Result<Self> {
        let signals = worker.leases.keep(lease.hold());
        let mut tx = worker.store.begin(lease.hold().tenant).await?;
        let (mail, head) = tx.mail(&lease).await?;
        let footing = Footing::read(&mut tx, lease.hold()).await?;
        let mut journal = tx.journal(footing.session.clone(), &mut lease, head).await?;
        drop(tx);
        let Rules { gate, toolkit } = footing.rules(&worker.store).await?;
        mail.into_iter().for_each(|mail| journal.receive(mail, now()));
        let backlogged = worker.backlogged.subscribe();
        Ok(Self {
            worker,
            lease,
            signals,
            backlogged,
            journal,
            gate,
            toolkit,
            acts: Acts::default(),
            budget: BudgetWait::default(),
            pace: Pace::default(),
        })
    }

    /// From the first entry. Everything is committed, and nothing is in flight.
    async fn fold_again(&mut self) -> Result<()> {
        let (session, store, tenant) = (self.gate.session(), &self.worker.store, self.lease.hold().tenant);
        let entries =
            patiently(|| async { store.begin(tenant).await?.history(session, 1, self.lease.head()).await }).await?;
        self.journal = Journal::fold(session.clone(), entries);
        Ok(())
    }

    /// Takes in new mail and today's rights. Results in hand are committed first, so that they cannot be starved by an
    /// epoch that keeps moving, or be closed as unknown by a cancel.
    async fn catch_up(&mut self) -> Result<()> {
        self.commit_facts().await?;
        let (worker, lease) = (&*self.worker, &self.lease);
        let (mail, _) =
            patiently(|| async { worker.store.begin(lease.hold().tenant).await?.mail(lease).await }).await?;
        Rules { gate: self.gate, toolkit: self.toolkit } =
            patiently(|| Rules::read(&worker.store, lease.hold())).await?;
        self.record_finished()?;
        mail.into_iter().for_each(|mail| self.journal.receive(mail, now()));
        Ok(())
    }

    /// The next worker repeats what can be repeated. The rest is given a moment to answer.
    async fn hand_over(mut self, needs_sandbox: bool) -> Result<()> {
        self.pay_owed_hint();
        self.acts.turn_away(|_| false);
        let deadline = tokio::time::Instant::now() + self.worker.settings.drain();
        while !self.acts.all_repeatable()
            && let Ok(news) = tokio::time::timeout_at(deadline, self.acts.next()).await
        {
            self.hear(news?);
            self.acts.turn_away(|_| false);
        }
        self.commit_facts().await?;
        self.pay_owed_hint();
        drop(self.acts);
        unless_silent(self.worker.store.hand_over(self.lease, needs_sandbox)).await?;
        self.worker.bus.wake_any();
        Ok(())
    }

    fn tell_followers(&self, settled: bool) {
        let (hold, head) = (self.lease.hold(), self.lease.head());
        self.worker.bus.tell_followers(hold.tenant, hold.session, &Live::Committed { head, settled });
    }

    /// For when no further turn will come to send it.
    fn pay_owed_hint(&mut self) {
        if std::mem::take(&mut self.pace).owed_in(Instant::now()).is_some() {
            self.tell_followers(false);
        }
    }

    async fn commit_facts(&mut self) -> Result<()> {
        self.record_finished()?;
        let facts = self.journal.facts();
        self.commit_and_act(facts).await.map(drop)
    }

    /// Calls that finished together share a commit.
    fn record_finished(&mut self) -> Result<()> {
        while let Some(news) = self.acts.next().now_or_never().transpose()? {
            self.hear(news);
        }
        Ok(())
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Report(intent, report) => self.journal.record(intent, report, now()),
            News::Knock(number, intent, address) => self.journal.knock(number, intent, address),
            News::Petition(number, guest, petition) => self.journal.petition(number, guest, petition, now()),
        }
    }
}
