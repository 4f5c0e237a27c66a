//! Serves `POST /v1/chat/completions` and `POST /tools/NAME`, and keeps what it was sent.

use std::{
    collections::HashMap,
    io,
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use actix_web::{
    App, HttpRequest, HttpResponse, HttpServer,
    dev::ServerHandle,
    http::StatusCode,
    web::{self, Bytes, Data, PayloadConfig},
};
use serde_json::{Value, json};

use crate::{Answer, Step, history};

const MODEL: &str = "/v1/chat/completions";

type Script = Arc<dyn Fn(&Seen) -> Answer + Send + Sync>;

/// A request as it arrived.
#[derive(Debug, Clone)]
pub struct Seen {
    /// Absent for a request to the model.
    pub tool: Option<String>,
    /// The method, the path and the query.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub text: String,
    pub body: Value,
}

#[derive(Default)]
struct State {
    scripts: HashMap<String, Script>,
    seen: Vec<Seen>,
    refusals: Vec<String>,
    forgetful: bool,
}

/// Stops when it is dropped.
pub struct Outside {
    url: String,
    state: Data<Mutex<State>>,
    server: ServerHandle,
}

impl Outside {
    /// Port 0 takes any free one. The server has its own thread.
    pub fn start(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port))?;
        let (url, state) = (format!("http://{}", listener.local_addr()?), Data::new(Mutex::default()));
        let shared = state.clone();
        let app = move || {
            App::new()
                .app_data(shared.clone())
                .app_data(PayloadConfig::new(256 << 20))
                .default_service(web::to(respond))
        };
        let server = HttpServer::new(app).workers(1).disable_signals().tcp_nodelay(true).listen(listener)?.run();
        let handle = server.handle();
        std::thread::spawn(move || actix_web::rt::System::new().block_on(server));
        Ok(Self { url, state, server: handle })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The script is given only the requests that a real provider would accept.
    pub fn model(&self, script: impl Fn(&Seen) -> Answer + Send + Sync + 'static) {
        self.page(MODEL, script);
    }

    pub fn tool(&self, name: &str, script: impl Fn(&Seen) -> Answer + Send + Sync + 'static) {
        self.page(&format!("/tools/{name}"), script);
    }

    /// For any other path, with any method.
    pub fn page(&self, path: &str, script: impl Fn(&Seen) -> Answer + Send + Sync + 'static) {
        lock(&self.state).scripts.insert(path.into(), Arc::new(script));
    }

    /// Keeps no more requests. For long runs.
    pub fn stop_recording(&self) {
        lock(&self.state).forgetful = true;
    }

    pub fn seen(&self) -> Vec<Seen> {
        lock(&self.state).seen.clone()
    }

    /// Why the model refused each malformed request.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.state).refusals.clone()
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        drop(self.server.stop(false));
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn respond(state: Data<Mutex<State>>, request: HttpRequest, body: Bytes) -> HttpResponse {
    let headers = request
        .headers()
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let seen = Seen {
        tool: request.path().strip_prefix("/tools/").map(Into::into),
        line: format!("{} {}", request.method(), request.uri()),
        headers: headers.collect(),
        text: String::from_utf8_lossy(&body).into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let refusal = if request.path() == MODEL { history::check(&seen.body).err() } else { None };
    let script = {
        let mut state = lock(&state);
        state.refusals.extend(refusal.clone());
        if !state.forgetful {
            state.seen.push(seen.clone());
        }
        state.scripts.get(request.path()).cloned()
    };
    let error = |status, message: &str| {
        Answer::json(status, &json!({"error": {"type": "invalid_request_error", "message": message}}))
    };
    play(match (refusal, script) {
        (Some(refusal), _) => error(400, &refusal),
        (None, Some(script)) => script(&seen),
        (None, None) => error(404, "nothing is scripted at this path"),
    })
    .await
}

async fn play(Answer { status, headers, steps }: Answer) -> HttpResponse {
    let mut response = HttpResponse::build(StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR));
    for header in headers {
        response.insert_header(header);
    }
    let mut steps = steps.into_iter().peekable();
    while let Some(delay) = steps.next_if(|step| matches!(step, Step::Pause(_) | Step::Await(_))) {
        drop(take(delay).await);
    }
    response.streaming(async_stream::stream! {
        for step in steps {
            if let Some(outcome) = take(step).await.transpose() {
                yield outcome;
            }
        }
    })
}

async fn take(step: Step) -> io::Result<Option<Bytes>> {
    match step {
        Step::Send(bytes) => return Ok((!bytes.is_empty()).then(|| bytes.into())),
        Step::Pause(time) => tokio::time::sleep(time).await,
        Step::Await(latch) => latch.opened().await,
        Step::Break => return Err(io::ErrorKind::ConnectionAborted.into()),
    }
    Ok(None)
}
