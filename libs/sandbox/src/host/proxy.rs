//! The HTTP proxy of one command, which is the only way out of a sandbox. [`Dial`] decides on each connection.

use std::{
    io,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use httparse::{EMPTY_HEADER, Request, Status};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional, sink},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::destination::Destination;
use crate::{tree::hash_of, wire::PROXY_PORT};

const HEAD_BYTES: usize = 32 << 10;
const HEAD_TIME: Duration = Duration::from_secs(10);
/// Connections that may be open beyond the command's limit, so as to be told why they are refused.
const SPARE: usize = 16;
const NOTES: usize = 10;

pub trait Dial: Send + Sync {
    /// Connects, or gives a sentence that says why not. The future is dropped if the command ends first.
    fn dial(&self, host: String, port: u16) -> Pin<Box<dyn Future<Output = Result<TcpStream, String>> + Send + '_>>;
}

pub(super) struct Proxy {
    dial: Arc<dyn Dial>,
    /// Keeps out the background jobs, which share the command's network.
    credentials: String,
    limit: usize,
    asked: AtomicUsize,
    notes: Mutex<Vec<String>>,
}

enum Refusal {
    Malformed,
    NoPassword,
    Forbidden(String),
}

impl Proxy {
    pub fn new(dial: Arc<dyn Dial>, limit: usize) -> Arc<Self> {
        let credentials = format!("remit:{:032x}", rand::random::<u128>());
        Arc::new(Self { dial, credentials, limit, asked: AtomicUsize::new(0), notes: Mutex::default() })
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let url = format!("http://{}@127.0.0.1:{PROXY_PORT}", self.credentials);
        let through = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, url.as_str()));
        let direct = ["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1"));
        through.into_iter().chain(direct).map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// The connections that were refused, since few programs show a proxy's reason.
    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Every connection is closed by the time that this returns.
    pub async fn serve_during<T>(self: &Arc<Self>, listener: &TcpListener, command: impl Future<Output = T>) -> T {
        let mut command = pin!(command);
        let mut open = JoinSet::new();
        let ended = loop {
            tokio::select! {
                biased;
                ended = &mut command => break ended,
                Some(_) = open.join_next() => {}
                accepted = listener.accept(), if open.len() < self.limit.saturating_add(SPARE) => match accepted {
                    Ok((client, _)) => _ = open.spawn(self.clone().carry(client)),
                    // The worker is out of descriptors, most likely.
                    Err(_) => sleep(Duration::from_millis(50)).await,
                },
            }
        };
        open.shutdown().await;
        ended
    }

    async fn carry(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let (destination, early) = match timeout(HEAD_TIME, self.admit(&mut client)).await? {
            Ok(admitted) => admitted,
            Err(refusal) => return refuse(client, refusal).await,
        };
        let mut server = match self.connect(&destination).await {
            Ok(server) => server,
            Err(reason) => return refuse(client, Refusal::Forbidden(reason)).await,
        };
        client.set_nodelay(true)?;
        match &destination.head {
            Some(head) => server.write_all(head).await?,
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        }
        server.write_all(&early).await?;
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    /// Gives the destination, and the bytes that came after the request's head.
    async fn admit(&self, client: &mut TcpStream) -> Result<(Destination, Vec<u8>), Refusal> {
        let mut bytes = Vec::with_capacity(4096);
        while bytes.len() < HEAD_BYTES && client.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
            let mut headers = [EMPTY_HEADER; 100];
            let mut request = Request::new(&mut headers);
            let Status::Complete(end) = request.parse(&bytes).map_err(|_| Refusal::Malformed)? else { continue };
            if !self.has_password(&request) {
                return Err(Refusal::NoPassword);
            }
            return Ok((Destination::of(&request).ok_or(Refusal::Malformed)?, bytes.split_off(end)));
        }
        Err(Refusal::Malformed)
    }

    fn has_password(&self, request: &Request) -> bool {
        let header = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("proxy-authorization"));
        let given = header.and_then(|header| {
            let (scheme, encoded) = str::from_utf8(header.value).ok()?.split_once(' ')?;
            BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
        });
        // The time that it takes to compare two hashes tells nothing of the password.
        given.is_some_and(|given| hash_of(&given) == hash_of(self.credentials.as_bytes()))
    }

    async fn connect(&self, Destination { host, port, .. }: &Destination) -> Result<TcpStream, String> {
        let connected = if self.asked.fetch_add(1, Ordering::Relaxed) < self.limit {
            self.dial.dial(host.clone(), *port).await
        } else {
            Err(format!("The command reached its limit of {} connections.", self.limit))
        };
        connected.inspect_err(|reason| {
            let note = format!("The connection to {host}:{port} was refused. {reason}");
            let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
            if notes.len() < NOTES && !notes.contains(&note) {
                notes.push(note);
            }
        })
    }
}

async fn refuse(mut client: TcpStream, refusal: Refusal) -> io::Result<()> {
    let (status, reason) = match &refusal {
        Refusal::Malformed => ("400 Bad Request", "The proxy takes CONNECT, or a request for a whole http:// URL."),
        Refusal::NoPassword => (
            "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"sandbox\"",
            "The proxy needs the password that is in this command's http_proxy.",
        ),
        Refusal::Forbidden(reason) => ("403 Forbidden", reason.as_str()),
    };
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", reason.len() + 1);
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{reason}\n").as_bytes()).await?;
    client.shutdown().await?;
    // Closing with a body unread would reset the connection, and the answer could be lost.
    timeout(Duration::from_secs(1), copy(&mut client, &mut sink())).await?.map(drop)
}
