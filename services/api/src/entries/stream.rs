//! One subscriber's stream. Entries always come from Postgres; NATS only says when to look, and carries the deltas.
//!
//! The stream is pulled by the connection, so a slow subscriber holds one page and never slows a run.

use std::time::Duration;

use actix_web::web::Data;
use futures_util::{Stream, StreamExt};
use remit_domain::{Event, Seq};
use remit_platform::clock;
use remit_wire::{Delta, Live};
use serde::Serialize;
use serde_json::json;

use super::view::Viewer;
use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Result, STILL_HERE, data_event},
};

/// A quiet stream sends a comment this often, and looks for entries whose hint was lost.
const HEARTBEAT: Duration = Duration::from_secs(5);
const PAGE: u64 = 100;

struct Subscriber {
    api: Data<Api>,
    caller: Caller,
    reading: Reading,
    sent: Seq,
    /// The latest entry sent that closed a model call. Deltas from before it come too late.
    closed: Seq,
}

pub(super) async fn follow(
    api: Data<Api>,
    caller: Caller,
    reading: Reading,
    after: Seq,
) -> impl Stream<Item = Result<String>> {
    let mut hints = api.bus.follow(caller.tenant(), reading.session.id).await.ready_chunks(256);
    let stop = api.stop.clone();
    let mut subscriber = Subscriber { api, caller, reading, sent: after, closed: 0 };
    async_stream::stream! {
        let everything = || vec![Live::Committed { head: Seq::MAX, settled: false }];
        let mut batch = everything();
        yield Ok("retry: 1000\n\n".into());
        loop {
            let mut checked = false;
            for hint in batch {
                let through = match &hint {
                    Live::Committed { head, .. } => *head,
                    Live::Delta(delta) => delta.intent,
                };
                while subscriber.sent < through {
                    // On any error the stream ends, and the client comes back with `Last-Event-ID`.
                    let Ok((events, more)) = subscriber.page(through).await else { return };
                    checked = false;
                    yield Ok(events);
                    if !more {
                        break;
                    }
                }
                let Live::Delta(delta) = hint else { continue };
                if !std::mem::replace(&mut checked, true) && subscriber.recheck().await.is_err() {
                    return;
                }
                if let Some(event) = subscriber.delta(&delta) {
                    yield Ok(event);
                }
            }
            let quiet = HEARTBEAT.min(subscriber.caller.token.expires.since(clock::now()));
            batch = match stop.run_until_cancelled(tokio::time::timeout(quiet, hints.next())).await {
                None | Some(Ok(None)) => return,
                Some(Ok(Some(hints))) => hints,
                Some(Err(_)) => {
                    yield Ok(STILL_HERE.into());
                    everything()
                }
            };
        }
    }
}

impl Subscriber {
    async fn recheck(&mut self) -> Result<()> {
        (self.caller, self.reading) = self.caller.recheck(&self.api, &self.reading.session, None).await?;
        Ok(())
    }

    /// The next entries, as events, and whether there may be more.
    async fn page(&mut self, through: Seq) -> Result<(String, bool)> {
        self.recheck().await?;
        let most = (through - self.sent).min(PAGE);
        let mut tx = self.api.store.begin(self.caller.tenant()).await?;
        let (mut viewer, entries) = Viewer::read(&mut tx, &self.caller, &mut self.reading, self.sent, most).await?;
        let mut events = String::new();
        for entry in &entries {
            self.sent = entry.seq;
            if matches!(entry.event, Event::ModelReply { .. } | Event::ModelFailure { .. }) {
                self.closed = entry.seq;
            }
            if matches!(entry.event, Event::ModelFailure { .. }) && viewer.may_read(entry) {
                events += &event("discard", &json!({"run": entry.run}));
            }
            if let Some(view) = viewer.show(entry) {
                events += &format!("id: {}\n{}", entry.seq, event("entry", &view));
            }
            if let Event::RunEnded { ending, .. } = entry.event {
                events += &event("ended", &json!({"run": entry.run, "status": ending.status()}));
            }
        }
        drop(tx);
        self.caller.audit_deliveries(&self.api).await?;
        Ok((events, entries.len() as u64 == most))
    }

    fn delta(&self, delta: &Delta) -> Option<String> {
        (delta.intent > self.closed && self.reading.clearance.covers(&delta.label))
            .then(|| event("delta", &json!({"run": delta.run, "model_call": delta.intent, "text": delta.text})))
    }
}

fn event(name: &str, data: &impl Serialize) -> String {
    format!("event: {name}\n{}", data_event(&json!(data)))
}
