//! Follows one run for one reader. It is pulled by its client, so a slow one holds nothing and slows nothing.

use std::time::Duration;

use actix_web::web::Data;
use futures_util::{StreamExt, stream::BoxStream};
use remit_domain::{RunId, RunStatus, SessionId, limits};
use remit_platform::clock;
use remit_store::{Delivery, RunRow};
use remit_wire::{Delta, Live};
use tokio::time::{Instant, timeout_at};

use super::{RunView, find};
use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Problem, Result},
};

/// A quiet stream sends a comment this often, and looks for a change whose hint was lost.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub(crate) struct Watch {
    pub(crate) api: Data<Api>,
    pub(crate) caller: Caller,
    pub(crate) run: RunRow,
    pub(crate) reading: Reading,
    hints: BoxStream<'static, Live>,
}

/// What a watcher is told of.
#[derive(Clone, Copy)]
pub(crate) enum Heed {
    /// That a run has ended or begun to wait, which is all that [`Watch::settle`] needs.
    Outcome,
    /// Each commit and each piece of text, for [`Watch::next`].
    Steps,
}

pub(crate) enum Seen {
    /// The run's status is another.
    Change,
    Text(Delta),
    Nothing,
}

impl Watch {
    /// It listens before the worker is told of `mail`, and looks after that, so it misses nothing.
    pub(crate) async fn begin(
        api: Data<Api>,
        caller: Caller,
        (session, run): (SessionId, RunId),
        mail: Option<Delivery>,
        heed: Heed,
    ) -> Result<Self> {
        let hints = match heed {
            Heed::Outcome => api.bus.settlements(caller.tenant(), session).await,
            Heed::Steps => api.bus.follow(caller.tenant(), session).await,
        };
        mail.into_iter().for_each(|mail| api.deliver(mail));
        let (run, reading) = Box::pin(find(&api, &caller, run)).await?;
        Ok(Self { api, caller, run, reading, hints })
    }

    /// For the outcome of a run that has just committed. No worker has been told of it yet, so it need not look.
    pub(super) async fn of_new(
        api: Data<Api>,
        caller: Caller,
        (run, reading): (RunRow, Reading),
        mail: Delivery,
    ) -> Self {
        let hints = api.bus.settlements(caller.tenant(), run.session).await;
        api.deliver(mail);
        Self { api, caller, run, reading, hints }
    }

    pub(crate) fn view(&self) -> RunView {
        RunView::new(self.run.clone(), &self.reading, &self.caller)
    }

    /// Until the run ends or waits, for as long as a request may.
    pub(crate) async fn settle(&mut self) -> Result<()> {
        self.settle_by(Instant::now() + Duration::from_secs(limits::WAIT_SECONDS.into())).await
    }

    /// Holds no database connection while it waits, and checks the caller's rights again afterwards.
    pub(super) async fn settle_by(&mut self, deadline: Instant) -> Result<()> {
        while self.run.status.is_busy() && Instant::now() < deadline && !self.api.stop.is_cancelled() {
            let until = deadline.min(self.next_look());
            self.hint(until, |hint| matches!(hint, Live::Committed { settled: true, .. })).await;
            match Box::pin(self.look()).await {
                // The run was accepted and goes on. An error now would invite the caller to start it again.
                Err(problem) if problem.is_passing() => {}
                looked => looked?,
            }
        }
        Ok(())
    }

    /// A waiter is told through NATS. It looks by itself too, in case that message is lost: every two seconds or, among
    /// thousands of waiters, so that together they look about a hundred times a second.
    fn next_look(&self) -> Instant {
        let shared = Duration::from_millis(10 * self.api.room.open_requests() as u64);
        Instant::now() + shared.clamp(Duration::from_secs(2), Duration::from_secs(30))
    }

    /// For a stream. The recheck rule holds before each thing that it gives.
    pub(crate) async fn next(&mut self) -> Result<Seen> {
        let (id, before) = (self.run.id, self.run.status);
        let hint = self.hint(Instant::now() + HEARTBEAT, |hint| match hint {
            Live::Committed { settled, .. } => *settled || before != RunStatus::Running,
            Live::Delta(delta) => delta.run == id,
        });
        let hint = hint.await;
        // Boxed, so that a quiet stream holds no room for queries.
        Box::pin(self.take(hint)).await
    }

    async fn take(&mut self, hint: Option<Live>) -> Result<Seen> {
        let before = self.run.status;
        if self.api.stop.is_cancelled() || self.caller.token.expires <= clock::now() {
            return Err(Problem::conflict("stream_closed", "The stream must be opened again."));
        }
        let Some(Live::Delta(delta)) = hint else {
            return self.look().await.map(|()| if self.run.status == before { Seen::Nothing } else { Seen::Change });
        };
        (self.caller, self.reading) = self.caller.recheck(&self.api, &self.reading.session, Some(&delta.label)).await?;
        if !self.reading.clearance.covers(&delta.label) {
            return Ok(Seen::Nothing);
        }
        self.caller.is_given(Some(self.run.session), &delta.label);
        self.caller.audit_deliveries(&self.api).await.map(|()| Seen::Text(delta))
    }

    async fn hint(&mut self, until: Instant, is_wanted: impl Fn(&Live) -> bool) -> Option<Live> {
        let mut wanted = self.hints.by_ref().filter(|hint| std::future::ready(is_wanted(hint)));
        self.api.stop.run_until_cancelled(timeout_at(until, wanted.next())).await?.ok()?
    }

    async fn look(&mut self) -> Result<()> {
        let caller = self.caller.now(&self.api).await?;
        (self.run, self.reading) = find(&self.api, &caller, self.run.id).await?;
        self.caller = caller;
        Ok(())
    }
}
