//! Sends a request to a provider, and hands its answer to a dialect's reader, event by event.

use std::time::Duration;

use remit_domain::{ModelApi, ModelSpec, limits};
use remit_platform::egress::{Connection, Egress, read_some, root_cause};
use remit_store::Ticket;
use remit_wire::sse;
use reqwest::Response;
use serde::Serialize;
use tokio::time::timeout;

use super::{anthropic, reply::Reader, trouble::Trouble};
use crate::credential::Auth;

/// JSON can spell one byte of a reply with six.
const WIRE_BYTES: usize = limits::REPLY_BYTES * 6;

pub(super) async fn send(
    egress: &Egress,
    ticket: &Ticket,
    model: &ModelSpec,
    auth: &Auth,
    body: impl Serialize,
) -> Result<Response, Trouble> {
    let mut url = model.base_url.url().clone();
    url.set_path(&[url.path().trim_end_matches('/'), model.api.route()].concat());
    let mut request = egress.post(url, Connection::Pooled).map_err(|error| Trouble::lasting(error).unbegun())?;
    if model.api == ModelApi::Anthropic {
        request = request.header("anthropic-version", model.api_version.as_deref().unwrap_or(anthropic::VERSION));
    }
    let request = auth.add_to(request).json(&body);
    drop(body);
    ticket.still_valid().await;
    let mut response = unless_idle(model, request.send()).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    if response.status() == reqwest::StatusCode::UNAUTHORIZED && !auth.was_refused().await.is_empty() {
        return Err(Trouble::passing("it refused its access token").unbegun());
    }
    let (body, _) = read_some(&mut response, 16 * 1024).await;
    Err(Trouble::refused(response.status(), response.headers(), &body))
}

/// Servers do not all stream when asked to, or say what they send. The first byte tells.
pub(super) async fn read(
    mut response: Response,
    model: &ModelSpec,
    reader: &mut dyn Reader,
    show: &mut impl FnMut(&str),
) -> Result<(), Trouble> {
    let mut next = unless_idle(model, response.chunk()).await?;
    while next.as_ref().is_some_and(|bytes| bytes.trim_ascii().is_empty()) {
        next = unless_idle(model, response.chunk()).await?;
    }
    let first = next.as_deref().unwrap_or_default();
    let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first).trim_ascii_start();
    if first.starts_with(b"<") {
        return Err(Trouble::lasting("it answered with a web page, and not a model's reply. Check its `base_url`"));
    }
    if first.starts_with(b"{") {
        let (rest, broke) = read_some(&mut response, WIRE_BYTES).await;
        return match broke {
            Some(error) => Err(Trouble::passing(root_cause(error))),
            None if rest.len() > WIRE_BYTES => Err(Trouble::too_long()),
            None => reader.take(&String::from_utf8_lossy(&[first, rest.as_slice()].concat()), show),
        };
    }
    let mut decoder = sse::Decoder::new(WIRE_BYTES);
    while let Some(bytes) = next {
        for event in decoder.push(&bytes).map_err(|_| Trouble::too_long())? {
            let data = event.data.trim();
            if !matches!(data, "" | "[DONE]") {
                reader.take(data, show)?;
            }
            if data == "[DONE]" || reader.has_ended() {
                // Only a body that is read to its end lets the connection be used again.
                tokio::spawn(timeout(Duration::from_secs(1), async move { response.chunk().await }));
                return Ok(());
            }
        }
        next = unless_idle(model, response.chunk()).await?;
    }
    Ok(())
}

/// A model that does not stream is silent until it has finished, so only its total deadline applies.
async fn unless_idle<T>(model: &ModelSpec, next: impl Future<Output = reqwest::Result<T>>) -> Result<T, Trouble> {
    let limit = if model.stream { model.idle_timeout_seconds } else { model.timeout_seconds };
    let outcome =
        timeout(limit.duration(), next).await.map_err(|_| Trouble::passing(format!("it was silent for {limit}")))?;
    outcome.map_err(|error| {
        let never_sent = error.is_connect();
        let trouble = Trouble::passing(root_cause(error));
        if never_sent { trouble.unbegun() } else { trouble }
    })
}

pub(super) async fn in_time<T>(
    model: &ModelSpec,
    attempt: impl Future<Output = Result<T, Trouble>>,
) -> Result<T, Trouble> {
    let limit = model.timeout_seconds;
    let too_slow = |_| Err(Trouble::passing(format!("its reply took more than {limit}")));
    timeout(limit.duration(), attempt).await.unwrap_or_else(too_slow)
}
