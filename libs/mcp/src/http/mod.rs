//! Streamable HTTP. rmcp keeps the session: after a 404 it makes a new one and sends the request once more, and it
//! resumes a cut stream with a GET. It sends nothing else again.

mod events;
mod post;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use futures_util::stream::BoxStream;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        StreamableHttpClientTransport,
        common::client_side_sse::ExponentialBackoff,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};
use sse_stream::Sse;
use url::Url;

use crate::{Error, Limits, handler::Signals};

type Failure = StreamableHttpError<Error>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

const SESSION_ID: &str = "mcp-session-id";
const PROTOCOL_HEADERS: [&str; 5] = ["accept", "content-type", "last-event-id", "mcp-protocol-version", SESSION_ID];

/// A call that times out in rmcp's queue cannot be told from one that was sent, so the queue should stay empty.
const REQUESTS_AT_ONCE: usize = 1024;
const NEW_SESSION: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) fn transport(
    http: reqwest::Client,
    url: &Url,
    headers: &HeaderMap,
    limits: Limits,
    signals: Arc<Signals>,
) -> StreamableHttpClientTransport<Http> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.keys().filter_map(|name| own_header(headers, name)).collect())
        .max_concurrent_requests(REQUESTS_AT_ONCE)
        .session_recovery_timeout(NEW_SESSION)
        .reinit_on_expired_session(true);
    let mut backoff = ExponentialBackoff::default();
    backoff.max_delay = Some(LONGEST_PAUSE);
    config.retry_config = Arc::new(backoff);
    let http = Http { client: http, most: limits.message_bytes, signals, had_session: Arc::default() };
    StreamableHttpClientTransport::with_client(http, config)
}

/// rmcp takes one value for a name, and none for those that the protocol sets.
fn own_header(headers: &HeaderMap, name: &HeaderName) -> Option<(HeaderName, HeaderValue)> {
    let values: Vec<_> = headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
    let mut value = HeaderValue::from_bytes(&values.join(&b", "[..])).ok()?;
    value.set_sensitive(true);
    (!PROTOCOL_HEADERS.contains(&name.as_str())).then(|| (name.clone(), value))
}

#[derive(Clone)]
pub(crate) struct Http {
    client: reqwest::Client,
    most: usize,
    signals: Arc<Signals>,
    had_session: Arc<AtomicBool>,
}

impl StreamableHttpClient for Http {
    type Error = Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        self.post(&url, &message, session.as_deref(), headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Failure> {
        let stream = self.client.get_stream_with_max_sse_event_size(url, session, last_event, None, headers, self.most);
        stream.await.map_err(without_url)
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.client.delete_session(url, session, None, headers).await.map_err(without_url)
    }
}

/// Keeps the failures on which rmcp stops trying to resume a stream.
fn without_url(error: StreamableHttpError<reqwest::Error>) -> Failure {
    use StreamableHttpError::{AuthRequired, Client, InsufficientScope, ServerDoesNotSupportSse, SessionExpired};
    match error {
        SessionExpired => SessionExpired,
        ServerDoesNotSupportSse | AuthRequired(_) | InsufficientScope(_) => ServerDoesNotSupportSse,
        Client(error) => Client(broken(error)),
        _ => Client(Error::unreadable()),
    }
}

fn broken(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| (*error).source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    if error.is_connect() || error.is_builder() {
        Error::Unsent(format!("the server could not be reached: {cause}"))
    } else {
        Error::Lost(format!("the connection to the server broke: {cause}"))
    }
}
