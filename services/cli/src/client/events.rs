//! A session's event stream. After a break it carries on where it was.

use std::{collections::VecDeque, time::Duration};

use anyhow::Result;
use remit_domain::{SessionId, limits};
use remit_wire::sse::{Decoder, Event};
use reqwest::{Method, Response};
use serde_json::Value;

use super::Api;

/// Several heartbeats.
const SILENCE: Duration = Duration::from_secs(30);

pub(super) struct Events {
    api: Api,
    session: SessionId,
    last_id: String,
    connection: Option<(Response, Decoder)>,
    ready: VecDeque<Event>,
    heard: tokio::time::Instant,
}

impl Events {
    pub(super) async fn open(api: Api, session: SessionId) -> Result<Self> {
        let mut events = Self {
            api,
            session,
            last_id: "0".into(),
            connection: None,
            ready: VecDeque::new(),
            heard: tokio::time::Instant::now(),
        };
        events.connect().await?;
        Ok(events)
    }

    /// The next event's name and data. No event is lost if this is cancelled.
    pub(super) async fn next(&mut self) -> Result<(String, Value)> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                self.last_id = event.id.unwrap_or(std::mem::take(&mut self.last_id));
                return Ok((event.name.unwrap_or_default(), serde_json::from_str(&event.data)?));
            }
            let Some((response, decoder)) = &mut self.connection else {
                tokio::time::sleep(Duration::from_millis(250)).await;
                self.connect().await?;
                continue;
            };
            let chunk = tokio::time::timeout_at(self.heard + SILENCE, response.chunk()).await;
            self.heard = tokio::time::Instant::now();
            match chunk {
                Ok(Ok(Some(bytes))) => self.ready.extend(decoder.push(&bytes)?),
                _ => self.connection = None,
            }
        }
    }

    async fn connect(&mut self) -> Result<()> {
        let request = self.api.request(Method::GET, &format!("/v1/sessions/{}/events", self.session));
        let response = self.api.send(request.header("Last-Event-ID", &self.last_id)).await?;
        self.heard = tokio::time::Instant::now();
        self.connection = Some((response, Decoder::new(limits::REPLY_BYTES * 16)));
        Ok(())
    }
}
