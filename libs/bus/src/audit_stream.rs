//! Audit records on their way from the outbox to the log, and receipts on their way back.
//!
//! JetStream acknowledges before it syncs to disk, so only a receipt lets a record leave the outbox.

use std::time::Duration;

use async_nats::jetstream::{
    self,
    consumer::pull,
    stream::{self, RetentionPolicy},
};
use futures_util::{StreamExt, stream::BoxStream};
use prost::Message;
use remit_domain::{RecordId, TenantId};
use remit_wire::{SealedRecord, id, proto};
use tokio::{sync::mpsc, time::Instant};

use crate::{Bus, Error};

pub(crate) const STREAM: &str = "REMIT_AUDIT";
pub const RECORDS: &str = "remit.audit.records";
const LOGGED: &str = "remit.audit.logged";
const LOGGED_BEFORE: &str = "remit.audit.logged_before";
/// Half of NATS's default `max_payload`, past which it closes the connection.
const BATCH_BYTES: usize = 512 * 1024;
/// Records are gathered for this long, so that the log and the outbox each commit once for many.
const LINGER: Duration = Duration::from_millis(20);
/// After a batch, the next is held back by this for each of its records, and by no more than `PERIOD`. So a busy
/// process sends few and large ones, and the records of quiet ones reach the log promptly and nearly in order.
const PAUSE: Duration = Duration::from_millis(2);
const PERIOD: Duration = Duration::from_millis(200);

/// Records from the stream. Unless it is acknowledged, it is delivered again.
pub struct AuditDelivery {
    /// A message that is not a batch is given as one record, which will not be read.
    pub records: Vec<SealedRecord>,
    message: jetstream::Message,
}

impl Error {
    /// Whether a server that is in no cluster was asked to keep copies.
    pub fn is_about_replicas(&self) -> bool {
        self.0.contains("replicas > 1 not supported")
    }
}

impl AuditDelivery {
    pub async fn acknowledge(self) -> Result<(), Error> {
        self.message.ack().await.map_err(Error::of)
    }
}

impl Bus {
    /// Records put in the returned channel are sent in batches. One that fails to go stays in the outbox.
    pub fn audit_sender(&self) -> mpsc::Sender<SealedRecord> {
        let (sender, mut queue) = mpsc::channel::<SealedRecord>(65_536);
        let jetstream = jetstream::new(self.client.clone());
        tokio::spawn(async move {
            let mut due = Instant::now();
            while let Some(SealedRecord(first)) = queue.recv().await {
                if queue.len() < 1000 {
                    tokio::time::sleep_until(due.max(Instant::now() + LINGER)).await;
                }
                let (mut bytes, mut records) = (first.len(), vec![first]);
                while bytes < BATCH_BYTES
                    && let Ok(SealedRecord(next)) = queue.try_recv()
                {
                    bytes += next.len();
                    records.push(next);
                }
                due = Instant::now() + PERIOD.min(LINGER + PAUSE * records.len().try_into().unwrap_or(u32::MAX));
                let batch = proto::AuditBatch { records }.encode_to_vec();
                if let Err(error) = async { jetstream.publish(RECORDS, batch.into()).await?.await }.await {
                    tracing::warn!(%error, "audit records were not sent, and stay in the outbox");
                }
            }
        });
        sender
    }

    /// Creates the stream and its consumer if they are missing. After an error, call this again.
    pub async fn audit_deliveries(
        &self,
        replicas: usize,
    ) -> Result<BoxStream<'static, Result<AuditDelivery, Error>>, Error> {
        // The outbox sends again whatever these limits drop.
        let config = stream::Config {
            name: STREAM.into(),
            subjects: vec![RECORDS.into()],
            retention: RetentionPolicy::WorkQueue,
            max_age: Duration::from_secs(600),
            max_bytes: 256 << 20,
            num_replicas: replicas,
            ..Default::default()
        };
        let stream = jetstream::new(self.client.clone()).get_or_create_stream(config).await.map_err(Error::of)?;
        let config =
            pull::Config { durable_name: Some("log".into()), ack_wait: Duration::from_secs(10), ..Default::default() };
        let consumer = stream.get_or_create_consumer("log", config).await.map_err(Error::of)?;
        let pulls = consumer
            .stream()
            .max_messages_per_batch(32)
            .expires(Duration::from_secs(5))
            .heartbeat(Duration::from_secs(1));
        let messages = pulls.messages().await.map_err(Error::of)?;
        let deliver = |message: jetstream::Message| {
            let batch = proto::AuditBatch::decode(message.payload.clone());
            let records = batch.map_or_else(|_| vec![message.payload.to_vec()], |batch| batch.records);
            AuditDelivery { records: records.into_iter().map(SealedRecord).collect(), message }
        };
        Ok(messages.map(move |message| message.map(deliver).map_err(Error::of)).boxed())
    }

    /// Tells one worker that these records are in the log. If some `were_there` already, the worker that was told
    /// may be frozen, so all are told.
    pub fn send_receipt(&self, logged: &[(TenantId, RecordId)], were_there: bool) {
        for part in logged.chunks(4096) {
            let records = part.iter().map(|(tenant, id)| proto::audit_receipt::Logged {
                tenant: tenant.uuid().into(),
                id: id.uuid().into(),
            });
            self.hint(
                if were_there { LOGGED_BEFORE } else { LOGGED },
                &proto::AuditReceipt { records: records.collect() },
            );
        }
    }

    pub async fn receipts(&self) -> Result<BoxStream<'static, Vec<(TenantId, RecordId)>>, Error> {
        let receipts = self.listen::<proto::AuditReceipt>(LOGGED.into(), Some("workers")).await?;
        let receipts = futures_util::stream::select(receipts, self.listen(LOGGED_BEFORE.into(), None).await?);
        let read = |logged: &proto::audit_receipt::Logged| id(&logged.tenant).ok().zip(id(&logged.id).ok());
        Ok(receipts.map(move |(receipt, _)| receipt.records.iter().filter_map(read).collect()).boxed())
    }
}
