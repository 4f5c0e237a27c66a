//! Follows one run for one reader. It is pulled by its client, so a slow one holds nothing and slows nothing.

use std::time::Duration;

use actix_web::web::Data;
use futures_util::{StreamExt, stream::BoxStream};
use remit_domain::{RunId, RunStatus, SessionId, limits};
use remit_platform::clock;
use remit_store::{Delivery, RunRow};
use remit_wire::{Delta, Live};
use tokio::time::{Instant, timeout_at};

use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Problem, Result},
    runs::{self, RunView},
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
    ) -> Result<Self> {
        let hints = api.bus.follow(caller.tenant(), session).await;
        mail.into_iter().for_each(|mail| api.deliver(mail));
        let (run, reading) = runs::open(&mut api.store.begin(caller.tenant()).await?, &caller, run).await?;
        Ok(Self { api, caller, run, reading, hints })
    }

    pub(crate) fn view(&self) -> RunView {
        RunView::new(self.run.clone(), &self.reading, &self.caller)
    }

    /// Until the run ends or waits, for as long as a request may.
    pub(crate) async fn settle(&mut self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(limits::WAIT_SECONDS.into());
        while self.run.status.is_busy() && Instant::now() < deadline && !self.api.stop.is_cancelled() {
            self.hint(runs::next_look(&self.api), |hint| matches!(hint, Live::Committed { settled: true, .. })).await;
            match self.look().await {
                // The run was accepted and goes on. An error now would invite the caller to start it again.
                Err(problem) if problem.is_passing() => {}
                looked => looked?,
            }
        }
        Ok(())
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
        let caller = self.caller.now(&self.api).await?;
        let is_known = caller.access.epoch == self.caller.access.epoch
            && delta.label.documents().all(|id| self.reading.session.documents.contains_key(&id));
        self.reading = match is_known.then(|| caller.clear(self.reading.session.clone())).flatten() {
            Some(reading) => reading,
            None => caller.open(&mut self.api.store.begin(caller.tenant()).await?, self.run.session).await?,
        };
        self.caller = caller;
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
        (self.run, self.reading) =
            runs::open(&mut self.api.store.begin(caller.tenant()).await?, &caller, self.run.id).await?;
        self.caller = caller;
        Ok(())
    }
}

/// JSON escapes line ends, so no text can end the line or forge an event.
pub(crate) fn data_event(data: &serde_json::Value) -> String {
    format!("data: {data}\n\n")
}

pub(crate) const STILL_HERE: &str = ": alive\n\n";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";
