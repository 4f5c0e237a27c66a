//! One connection to one server, from start-up to close.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use reqwest::header::HeaderMap;
use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    runtime::Handle,
    sync::RwLock,
    time::timeout,
};
use url::Url;

use crate::{
    Error, error,
    handler::{Handler, Signals},
    http,
    tools::Listing,
};

/// Long enough for a server that starts slowly, after the ten seconds that rmcp gives an older one to stay silent.
const START_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest HTTP body, event or line that is read.
    pub message_bytes: usize,
    /// The most tools that a server may list.
    pub tools: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    Http,
    Stream,
}

/// Dropping it closes the session, once no call is open.
pub struct Client {
    pub(crate) service: RunningService<RoleClient, Handler>,
    pub(crate) signals: Arc<Signals>,
    pub(crate) listing: Listing,
    /// Calls share this, unless they have to take turns.
    pub(crate) turns: Arc<RwLock<()>>,
    pub(crate) link: Link,
    pub(crate) limits: Limits,
    pub(crate) runtime: Handle,
}

impl Client {
    /// Speaks streamable HTTP, through `http` alone and with `headers` on every request.
    pub async fn over_http(http: reqwest::Client, url: Url, headers: HeaderMap, limits: Limits) -> Result<Self, Error> {
        let start = |lifecycle| {
            let signals = Arc::<Signals>::default();
            let transport = http::transport(http.clone(), &url, &headers, limits, signals.clone());
            Self::start(transport, lifecycle, Link::Http, signals, limits)
        };
        in_time(async {
            match start(any_revision()).await {
                // Older servers meet `server/discover` in more ways than rmcp takes for a no.
                Err(error) if is_odd_answer(&error) => start(ClientLifecycleMode::Initialize).await,
                started => started,
            }
        })
        .await
    }

    /// Speaks one message to a line, as a server does on its standard input and output.
    pub async fn over_stream(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        limits: Limits,
    ) -> Result<Self, Error> {
        let (read, write) = tokio::io::split(stream);
        let transport = AsyncRwTransport::new_client(read, write).with_max_line_length(limits.message_bytes.max(1));
        in_time(Self::start(transport, any_revision(), Link::Stream, Arc::default(), limits)).await
    }

    /// Whether it is time for a new client.
    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed() || self.signals.disowned.load(SeqCst)
    }

    /// Whether the revision is one with no sessions, where a server asks by ending the call.
    pub(crate) fn is_stateless(&self) -> bool {
        self.service.peer_info().is_some_and(|server| !server.protocol_version.has_initialize())
    }

    async fn start(
        transport: impl Transport<RoleClient> + 'static,
        lifecycle: ClientLifecycleMode,
        link: Link,
        signals: Arc<Signals>,
        limits: Limits,
    ) -> Result<Self, Box<ClientInitializeError>> {
        let service = Box::pin(Handler::new(signals.clone()).serve_with_lifecycle(transport, lifecycle)).await?;
        let (listing, turns) = (Listing::default(), Arc::default());
        Ok(Self { service, signals, listing, turns, link, limits, runtime: Handle::current() })
    }
}

fn any_revision() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None }
}

fn is_odd_answer(error: &ClientInitializeError) -> bool {
    use ClientInitializeError::{JsonRpcError, LegacyFallbackFailed, TransportError};
    !matches!(error, TransportError { .. } | LegacyFallbackFailed { .. } | JsonRpcError(_))
}

async fn in_time(start: impl Future<Output = Result<Client, Box<ClientInitializeError>>>) -> Result<Client, Error> {
    let late = |_| Error::Unsent(format!("the server did not start within {} seconds", START_UP.as_secs()));
    timeout(START_UP, start).await.map_err(late)?.map_err(|error| error::of_start(&error))
}
