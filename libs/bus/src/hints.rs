//! Wake-ups for workers, and live events for whoever follows a session.

use std::{future::ready, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use remit_domain::{SessionId, TenantId, WorkerId};
use remit_wire::{Live, Wire, proto};

use crate::{Bus, Error};

/// What the subjects of wake-ups start with.
pub const WORK: &str = "remit.work";
const WORK_READY: &str = "remit.work.ready";

fn mail_subject(worker: WorkerId) -> String {
    format!("remit.work.mail.{worker}")
}

/// `kind` is `settled`, `step` or a wildcard. So whoever only waits for a run is not sent each of its steps.
fn live_subject(tenant: TenantId, session: SessionId, kind: &str) -> String {
    format!("remit.live.{tenant}.{session}.{kind}")
}

impl Bus {
    /// Tells one worker to look for work.
    pub fn wake_any(&self) {
        self.hint(WORK_READY, &proto::WorkReady {});
    }

    pub async fn wake_ups(&self) -> Result<BoxStream<'static, ()>, Error> {
        Ok(self.listen::<proto::WorkReady>(WORK_READY.into(), Some("workers")).await?.map(drop).boxed())
    }

    /// Tells the worker that holds a session that it has mail. With none, any worker will do.
    pub fn wake(&self, worker: Option<WorkerId>, session: SessionId) {
        let Some(worker) = worker else { return self.wake_any() };
        self.hint(mail_subject(worker), &proto::MailWaiting { session: session.uuid().into() });
    }

    pub async fn mail_for(&self, worker: WorkerId) -> Result<BoxStream<'static, SessionId>, Error> {
        let messages = self.listen::<proto::MailWaiting>(mail_subject(worker), None).await?;
        Ok(messages.filter_map(|(message, _)| ready(remit_wire::id(&message.session).ok())).boxed())
    }

    pub fn tell_followers(&self, tenant: TenantId, session: SessionId, event: &Live) {
        let kind = if matches!(event, Live::Committed { settled: true, .. }) { "settled" } else { "step" };
        self.hint(live_subject(tenant, session, kind), &event.to_proto());
    }

    /// The stream never ends, and is silent if NATS is away: a follower also looks in Postgres now and then.
    pub async fn follow(&self, tenant: TenantId, session: SessionId) -> BoxStream<'static, Live> {
        self.live(live_subject(tenant, session, "*")).await
    }

    /// As `follow`, with only the commits in which a run has ended or begun to wait.
    pub async fn settlements(&self, tenant: TenantId, session: SessionId) -> BoxStream<'static, Live> {
        self.live(live_subject(tenant, session, "settled")).await
    }

    async fn live(&self, subject: String) -> BoxStream<'static, Live> {
        let subscribe = self.listen::<proto::Live>(subject, None);
        let messages = tokio::time::timeout(Duration::from_millis(500), subscribe).await.ok().and_then(Result::ok);
        let events = stream::iter(messages).flatten().filter_map(|(message, _)| ready(Live::from_proto(message).ok()));
        events.chain(stream::pending()).boxed()
    }
}
