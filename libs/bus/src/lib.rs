//! NATS: every subject, the audit stream, and the messages on them.
//!
//! Postgres is the truth. Anything sent here may be lost, and nothing that sends a hint ever waits for NATS.

mod audit_log;
mod audit_stream;
mod connect;
mod hints;

use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, Subject, connection::State};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use remit_platform::{Nats, Service, Unfit};
use tokio::sync::mpsc;

pub use crate::{
    audit_log::{Question, Unanswered},
    audit_stream::{AuditDelivery, RECORDS},
    connect::{check, examine},
    hints::WORK,
};

#[derive(Debug, thiserror::Error)]
#[error("NATS: {0}")]
pub struct Error(String);

impl Error {
    fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

#[derive(Clone)]
pub struct Bus {
    client: Client,
    outgoing: mpsc::Sender<(Subject, Bytes)>,
}

impl Bus {
    /// Returns before NATS is up, and reconnects for ever. [`check`] finds the settings that NATS refuses.
    pub async fn connect(nats: &Nats, service: Service) -> Result<Self, Unfit> {
        let lasting = |options: ConnectOptions| {
            options
                .retry_on_initial_connect()
                .reconnect_delay_callback(|attempts| Duration::from_millis(50) * attempts.min(20) as u32)
                // A server that has frozen is left for another after three of these.
                .ping_interval(Duration::from_secs(2))
                .subscription_capacity(4096)
                .event_callback(async |event| match event {
                    Event::ServerError(error) => tracing::warn!("NATS refused something: {error}"),
                    Event::ClientError(error) => tracing::warn!("NATS cannot be used: {error}"),
                    _ => {}
                })
        };
        let client = connect::open(nats, service, lasting).await?;

        let (outgoing, mut queue) = mpsc::channel::<(Subject, Bytes)>(16_384);
        let publisher = client.clone();
        tokio::spawn(async move {
            while let Some((subject, payload)) = queue.recv().await {
                if let Err(error) = publisher.publish(subject, payload).await {
                    tracing::warn!(%error, "a hint was not sent");
                }
            }
        });
        Ok(Self { client, outgoing })
    }

    pub fn is_up(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Gives the hints that are still queued a moment to leave, before the process ends.
    pub async fn flush(&self) {
        let drained = async {
            drop(self.outgoing.reserve_many(self.outgoing.max_capacity()).await);
            self.client.flush().await
        };
        drop(tokio::time::timeout(Duration::from_millis(500), drained).await);
    }

    /// Never waits. While NATS is away or behind, the message is dropped.
    fn hint(&self, subject: impl Into<Subject>, message: &impl prost::Message) {
        if self.is_up() {
            drop(self.outgoing.try_send((subject.into(), message.encode_to_vec().into())));
        }
    }

    /// With a `group`, each message goes to one of its members. A message that does not decode is passed over.
    async fn listen<M: prost::Message + Default>(
        &self,
        subject: String,
        group: Option<&str>,
    ) -> Result<impl Stream<Item = (M, Option<Subject>)> + Send + Unpin + use<M>, Error> {
        let subscriber = match group {
            Some(group) => self.client.queue_subscribe(subject, group.into()).await,
            None => self.client.subscribe(subject).await,
        };
        let decode = |message: async_nats::Message| {
            std::future::ready(M::decode(message.payload).ok().map(|it| (it, message.reply)))
        };
        Ok(subscriber.map_err(Error::of)?.filter_map(decode))
    }
}
