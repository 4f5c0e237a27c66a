//! Serves a model in three dialects and `POST /tools/NAME`, and keeps what it was sent.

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
use serde_json::Value;

use crate::{Answer, Step, dialect::Dialect, window};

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

impl Seen {
    /// A request to the model, with `messages` and `tools` as chat completions has them, whatever its dialect.
    /// Reasoning that can be read is in `reasoning_content`.
    pub fn chat(&self) -> Value {
        Dialect::of(&self.body).as_chat(&self.body)
    }
}

#[derive(Default)]
struct State {
    scripts: HashMap<String, Script>,
    seen: Vec<Seen>,
    refusals: Vec<String>,
    window: Option<usize>,
    overflows: Vec<usize>,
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

    /// Serves `/v1/chat/completions`, `/v1/responses` and `/v1/messages`.
    /// The script is given only the requests that a real provider would accept.
    pub fn model(&self, script: impl Fn(&Seen) -> Answer + Send + Sync + 'static) {
        let script: Script = Arc::new(script);
        lock(&self.state).scripts.extend(Dialect::ALL.map(|dialect| (dialect.path().into(), script.clone())));
    }

    /// From now on the model counts a request's tokens, refuses one with more than these, and reports what it counted.
    pub fn window(&self, tokens: usize) {
        lock(&self.state).window = Some(tokens);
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

    /// The tokens of each request that did not fit the window.
    pub fn overflows(&self) -> Vec<usize> {
        lock(&self.state).overflows.clone()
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
    let mut seen = Seen {
        tool: request.path().strip_prefix("/tools/").map(Into::into),
        line: format!("{} {}", request.method(), request.uri()),
        headers: headers.collect(),
        text: String::from_utf8_lossy(&body).into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let script = {
        let mut state = lock(&state);
        if !state.forgetful {
            state.seen.push(seen.clone());
        }
        state.scripts.get(request.path()).cloned()
    };
    let dialect = Dialect::ALL.into_iter().find(|dialect| dialect.path() == request.path());
    play(match (dialect.and_then(|dialect| refusal(&state, dialect, &mut seen)), script) {
        (Some(refusal), _) => refusal,
        (None, Some(script)) => script(&seen),
        (None, None) => Dialect::Chat.error(404, "nothing is scripted at this path"),
    })
    .await
}

/// What the provider says in the script's place, if anything.
fn refusal(state: &Mutex<State>, dialect: Dialect, seen: &mut Seen) -> Option<Answer> {
    if let Err(fault) = dialect.check(seen) {
        let answer = dialect.error(400, &fault);
        lock(state).refusals.push(fault);
        return Some(answer);
    }
    let most = lock(state).window?;
    let tokens = window::count(&seen.chat());
    if tokens > most {
        lock(state).overflows.push(tokens);
        return Some(dialect.overflow(&seen.body, tokens, most));
    }
    seen.body[window::COUNTED] = tokens.into();
    None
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
