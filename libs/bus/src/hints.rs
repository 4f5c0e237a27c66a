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

fn live_subject(tenant: TenantId, session: SessionId) -> String {
    format!("remit.live.{tenant}.{session}")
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
        self.hint(live_subject(tenant, session), &event.to_proto());
    }

    /// The stream never ends, and is silent if NATS is away: a follower also looks in Postgres now and then.
    pub async fn follow(&self, tenant: TenantId, session: SessionId) -> BoxStream<'static, Live> {
        let subscribe = self.listen::<proto::Live>(live_subject(tenant, session), None);
        let messages = tokio::time::timeout(Duration::from_millis(500), subscribe).await.ok().and_then(Result::ok);
        let events = stream::iter(messages).flatten().filter_map(|(message, _)| ready(Live::from_proto(message).ok()));
        events.chain(stream::pending()).boxed()
    }
}
