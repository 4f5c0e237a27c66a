//! OpenAI's chat completions, as OpenAI and the servers that imitate it really speak it.

mod chunk;
mod reply;
mod request;
mod trouble;

use std::time::Duration;

use remit_domain::{ModelFault, ModelReport, ModelSpec, Text, limits};
use remit_kernel::ModelAct;
use remit_platform::egress::{Connection, Egress, read_some, root_cause};
use remit_store::Ticket;
use remit_wire::sse;
use reqwest::Response;
use tokio::time::{sleep, timeout};

use self::{reply::Reply, trouble::Trouble};
use crate::{backoff, credential::Auth};

/// JSON can spell one byte of a reply with six.
const WIRE_BYTES: usize = limits::REPLY_BYTES * 6;
const MESSAGE_BYTES: usize = 2000;

/// One attempt. After a failure that is worth another, it pauses before it reports.
pub(crate) async fn chat(
    egress: &Egress,
    ticket: &Ticket,
    (act, pictures): (&ModelAct, &[(Text, String)]),
    auth: &Auth,
    mut on_text: impl FnMut(&str),
) -> ModelReport {
    let (mut reply, mut mask) = (Reply::default(), auth.mask.prose());
    let mut show = |piece: &str| on_text(&mask.piece(piece));
    let attempt =
        async { read(send(egress, ticket, (act, pictures), auth).await?, &act.model, &mut reply, &mut show).await };
    let limit = act.model.timeout_seconds;
    let too_slow = |_| Err(Trouble::passing(format!("its reply took more than {limit}")));
    let ended = timeout(limit.duration(), attempt).await.unwrap_or_else(too_slow);
    let trouble = match reply.finish(ended, &mask) {
        Ok(report) => return report,
        Err(trouble) => trouble,
    };
    let (cause, _) = auth.mask.and_cut(&trouble.cause, false, MESSAGE_BYTES);
    let cause = format!("The model `{}` failed: {cause}", act.model.name).into();
    if trouble.passing && ticket.act().is_repeatable() {
        sleep(trouble.pause.unwrap_or_else(|| backoff::after(act.attempt))).await;
    }
    let fault = if trouble.passing { ModelFault::Transient } else { ModelFault::Permanent };
    ModelReport::Failed { cause, fault, begun: trouble.begun }
}

async fn send(
    egress: &Egress,
    ticket: &Ticket,
    (act, pictures): (&ModelAct, &[(Text, String)]),
    auth: &Auth,
) -> Result<Response, Trouble> {
    let mut url = act.model.base_url.url().clone();
    url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
    let request =
        egress.post(url, Connection::Pooled).map_err(|error| Trouble { begun: false, ..Trouble::lasting(error) })?;
    let request = auth.add_to(request).json(&request::body(act, pictures));
    ticket.still_valid().await;
    let mut response = unless_idle(&act.model, request.send()).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    if response.status() == reqwest::StatusCode::UNAUTHORIZED && !auth.was_refused().await.is_empty() {
        return Err(Trouble { begun: false, ..Trouble::passing("it refused its access token") });
    }
    let (body, _) = read_some(&mut response, 16 * 1024).await;
    Err(Trouble::refused(response.status(), response.headers(), &body))
}

/// Servers do not all stream when asked to, or say what they send. The first byte tells.
async fn read(
    mut response: Response,
    model: &ModelSpec,
    reply: &mut Reply,
    show: &mut impl FnMut(&str),
) -> Result<(), Trouble> {
    let mut next = unless_idle(model, response.chunk()).await?;
    while next.as_ref().is_some_and(|bytes| bytes.trim_ascii().is_empty()) {
        next = unless_idle(model, response.chunk()).await?;
    }
    let first = next.as_deref().unwrap_or_default();
    let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first).trim_ascii_start();
    if first.starts_with(b"<") {
        return Err(Trouble::lasting("it answered with a web page, and not a chat completion. Check its `base_url`"));
    }
    if first.starts_with(b"{") {
        let (rest, broke) = read_some(&mut response, WIRE_BYTES).await;
        return match broke {
            Some(error) => Err(Trouble::passing(root_cause(error))),
            None if rest.len() > WIRE_BYTES => Err(Trouble::too_long()),
            None => reply.take(&String::from_utf8_lossy(&[first, rest.as_slice()].concat()), show),
        };
    }
    let mut decoder = sse::Decoder::new(WIRE_BYTES);
    while let Some(bytes) = next {
        for event in decoder.push(&bytes).map_err(|_| Trouble::too_long())? {
            match event.data.trim() {
                "" => {}
                "[DONE]" => {
                    // Only a body that is read to its end lets the connection be used again.
                    tokio::spawn(timeout(Duration::from_secs(1), async move { response.chunk().await }));
                    return Ok(());
                }
                data => reply.take(data, show)?,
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
    outcome.map_err(|error| Trouble { begun: !error.is_connect(), ..Trouble::passing(root_cause(error)) })
}
