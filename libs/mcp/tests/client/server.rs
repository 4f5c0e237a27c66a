//! An HTTP server that does the handshake itself and hands every other request to the test.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use remit_mcp::{Client, Error};
use reqwest::header::{AUTHORIZATION, HeaderMap};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{LIMITS, LONG, initialized, result_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Speaks this older revision, and offers no stream of its own.
    Sessions(&'static str),
    /// Speaks 2025-11-25, and hands over the GET for its own stream.
    Streaming,
    /// Speaks 2026-07-28.
    Stateless,
    /// Hands over the handshake too.
    Bare,
}

pub const SESSIONS: Kind = Kind::Sessions("2025-11-25");

#[derive(Clone, Debug)]
pub struct Seen {
    pub verb: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The JSON-RPC method, or else the HTTP one.
    pub fn method(&self) -> &str {
        self.body["method"].as_str().unwrap_or(&self.verb)
    }
}

pub struct Server {
    pub url: url::Url,
    log: Arc<Mutex<Vec<Seen>>>,
    requests: mpsc::UnboundedReceiver<Exchange>,
    _accepting: AbortOnDropHandle<()>,
}

impl Server {
    pub async fn start(kind: Kind) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp?token=hidden", listener.local_addr().unwrap()).parse().unwrap();
        let (sender, requests) = mpsc::unbounded_channel();
        let log = Arc::<Mutex<Vec<Seen>>>::default();
        let written = log.clone();
        let accepting = tokio::spawn(async move {
            let mut sessions = 0;
            while let Ok((socket, _)) = listener.accept().await {
                let Some(exchange) = Exchange::read(socket).await else { continue };
                written.lock().unwrap().push(exchange.seen.clone());
                if let Some(exchange) = exchange.greet(kind, &mut sessions).await {
                    let _ = sender.send(exchange);
                }
            }
        });
        Self { url, log, requests, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub async fn with_client(kind: Kind) -> (Self, Arc<Client>) {
        let server = Self::start(kind).await;
        let client = connect(server.url.clone()).await.unwrap();
        (server, client)
    }

    pub async fn next(&mut self, method: &str) -> Exchange {
        let exchange = timeout(LONG, self.requests.recv()).await.unwrap().unwrap();
        assert_eq!(exchange.seen.method(), method);
        exchange
    }

    /// Takes the next POST, which needs no answer, and gives its body.
    pub async fn accept(&mut self) -> Value {
        let exchange = timeout(LONG, self.requests.recv()).await.unwrap().unwrap();
        exchange.status(202).await.body
    }

    pub fn log(&self) -> Vec<Seen> {
        self.log.lock().unwrap().clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.log().iter().filter(|seen| seen.method() == method).count()
    }
}

pub async fn connect(url: url::Url) -> Result<Arc<Client>, Error> {
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let headers = HeaderMap::from_iter([(AUTHORIZATION, "Bearer hidden".parse().unwrap())]);
    Client::over_http(http, url, headers, LIMITS).await.map(Arc::new)
}

/// One request and its connection, which closes when this is dropped.
pub struct Exchange {
    pub seen: Seen,
    socket: BufReader<TcpStream>,
}

impl Exchange {
    async fn read(socket: TcpStream) -> Option<Self> {
        let mut lines = BufReader::new(socket).lines();
        let verb = lines.next_line().await.ok()??.split(' ').next()?.to_owned();
        let mut headers = HashMap::new();
        while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
        let mut socket = lines.into_inner();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut body).await.ok()?;
        Some(Self { seen: Seen { verb, headers, body: serde_json::from_slice(&body).unwrap_or_default() }, socket })
    }

    async fn greet(self, kind: Kind, sessions: &mut u32) -> Option<Self> {
        match (self.seen.method(), kind) {
            (_, Kind::Bare) => return Some(self),
            ("server/discover", Kind::Stateless) => self.result(discovered(json!({}))).await,
            ("server/discover", _) => self.status(400).await,
            ("initialize", _) => {
                *sessions += 1;
                let revision = if let Kind::Sessions(revision) = kind { revision } else { "2025-11-25" };
                self.open_session(revision, &format!("s{sessions}")).await
            }
            ("notifications/initialized", _) => self.status(202).await,
            ("GET", Kind::Sessions(_)) if self.seen.header("last-event-id").is_none() => self.status(405).await,
            _ => return Some(self),
        };
        None
    }

    pub async fn open_session(self, revision: &str, id: &str) -> Seen {
        let body = result_of(&self.seen.body, initialized(revision));
        self.respond(200, &format!("Mcp-Session-Id: {id}\r\n"), &body.to_string()).await
    }

    pub async fn status(self, status: u16) -> Seen {
        self.respond(status, "", "").await
    }

    pub async fn json(self, status: u16, body: Value) -> Seen {
        self.respond(status, "", &body.to_string()).await
    }

    pub async fn result(self, result: Value) -> Seen {
        let body = result_of(&self.seen.body, result);
        self.json(200, body).await
    }

    async fn respond(mut self, status: u16, headers: &str, body: &str) -> Seen {
        let headers = format!("{headers}Content-Type: application/json\r\nContent-Length: {}", body.len());
        self.write(&format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n\r\n{body}")).await;
        self.seen
    }

    pub async fn stream(mut self) -> Self {
        self.write("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\n\r\n").await;
        self
    }

    pub async fn event(&mut self, message: Value) {
        self.write(&format!("data: {message}\n\n")).await;
    }

    pub async fn finish(mut self, result: Value) {
        self.event(result_of(&self.seen.body, result)).await;
    }

    /// The client may have hung up, and some tests are about that.
    pub async fn write(&mut self, text: &str) {
        let _ = self.socket.write_all(text.as_bytes()).await;
    }

    pub async fn closed(mut self) {
        assert_eq!(timeout(LONG, self.socket.read(&mut [0])).await.unwrap().unwrap_or(0), 0);
    }
}

pub fn discovered(tools: Value) -> Value {
    json!({
        "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": tools},
        "ttlMs": 0, "cacheScope": "private",
    })
}
