//! An HTTP client with one token.

use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: String,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Response {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.json().await.unwrap_or_default() }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.body);
        self.body
    }

    /// The problem's detail.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{}", self.body);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        text(&self.body["detail"]).into()
    }
}

impl Client {
    pub fn new(url: &str, token: &str) -> Self {
        // These tests use no TLS, and reading the system's certificates for each client is slow.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90));
        Self { url: url.into(), token: token.into(), http: http.build().unwrap() }
    }

    pub fn shared(token: &str) -> Self {
        Self::new(&super::Stack::shared().url(), token)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn get(&self, path: &str) -> Response {
        Response::of(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Response {
        Response::of(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn post_once(&self, path: &str, key: &str, body: Value) -> Response {
        Response::of(self.request(Method::POST, path).header("Idempotency-Key", key).json(&body)).await
    }

    pub async fn post_raw(&self, path: &str, body: impl Into<Vec<u8>>) -> Response {
        Response::of(self.request(Method::POST, path).body(body.into())).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Response {
        Response::of(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Response {
        Response::of(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn share(&self, session: &str, who: &str) -> Response {
        self.put(&format!("/v1/sessions/{session}/audience/{who}"), json!({})).await
    }

    pub async fn steer(&self, session: &str, input: &str) -> Value {
        self.post(&format!("/v1/sessions/{session}/runs"), json!({"input": input, "mode": "steer"})).await.ok()
    }

    pub async fn delete(&self, path: &str) -> Response {
        Response::of(self.request(Method::DELETE, path)).await
    }

    /// The items of every page.
    pub async fn items(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let mut page = Response::of(self.request(Method::GET, path).query(&[("cursor", &cursor)])).await.ok();
            items.append(page["items"].as_array_mut().unwrap());
            cursor = page["next"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return items;
            }
        }
    }

    pub async fn session(&self) -> String {
        self.session_of(json!({"agent": "clerk"})).await
    }

    pub async fn session_of(&self, body: Value) -> String {
        text(&self.post("/v1/sessions", body).await.ok()["id"]).into()
    }

    /// Starts a run and does not wait.
    pub async fn start(&self, session: &str, input: &str) -> Value {
        self.post(&format!("/v1/sessions/{session}/runs"), json!({"input": input})).await.ok()
    }

    /// Starts a run, and waits until it ends or asks.
    pub async fn run(&self, session: &str, input: &str) -> Value {
        self.post(&format!("/v1/sessions/{session}/runs?wait=60"), json!({"input": input})).await.ok()
    }

    /// As `run`, in a new session.
    pub async fn ask(&self, input: &str) -> Value {
        self.run(&self.session().await, input).await
    }

    pub async fn settled(&self, run: &Value) -> Value {
        self.get(&format!("/v1/runs/{}?wait=60", text(&run["id"]))).await.ok()
    }

    pub async fn cancel(&self, run: &Value) -> Value {
        self.post(&format!("/v1/runs/{}/cancel?wait=60", text(&run["id"])), json!({})).await.ok()
    }

    pub async fn entries(&self, session: &str) -> Vec<Value> {
        self.items(&format!("/v1/sessions/{session}/entries")).await
    }

    /// The content of the run's entries of one kind.
    pub async fn entries_of(&self, run: &Value, kind: &str) -> Vec<Value> {
        let entries = self.entries(text(&run["session"])).await.into_iter();
        entries
            .filter(|entry| entry["run"] == run["id"] && entry["kind"] == kind)
            .map(|mut entry| entry["content"].take())
            .collect()
    }

    /// The results of calls that are made one after another, in one run.
    pub async fn results(&self, session: &str, calls: &[(&str, Value)]) -> Vec<Value> {
        let run = self.run(session, &script(calls)).await;
        assert_eq!(run["status"], "completed", "{run}");
        self.entries_of(&run, "tool_result").await
    }

    /// The result of one call, in a new session.
    pub async fn result(&self, tool: &str, arguments: Value) -> Value {
        self.results(&self.session().await, &[(tool, arguments)]).await.remove(0)
    }

    /// The first verdict on one call, in a new session.
    pub async fn verdict(&self, call: &str) -> Value {
        let run = self.ask(&format!("call {call}")).await;
        self.entries_of(&run, "tool_call").await.remove(0)
    }

    pub async fn decision(&self, call: &str) -> String {
        text(&self.verdict(call).await["decision"]).into()
    }

    pub async fn pending(&self) -> Vec<Value> {
        self.items("/v1/approvals?status=pending").await
    }

    pub async fn decide(&self, card: &Value, decision: &str) -> Response {
        self.post(&format!("/v1/approvals/{}/decision", text(&card["id"])), json!({"decision": decision})).await
    }
}

/// An input that has the obedient model make these calls.
pub fn script(calls: &[(&str, Value)]) -> String {
    calls
        .iter()
        .map(|(tool, arguments)| format!("call {tool} {}\n", arguments.to_string().replace('&', "\\u0026")))
        .collect()
}

/// An input that has it call one tool so many times, and never in the same way, which would be a loop.
pub fn calls(tool: &str, times: usize) -> String {
    script(&Vec::from_iter((0..times).map(|n| (tool, json!({"n": n})))))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

/// Waits on a condition. The deadline only keeps a failing test from hanging.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened: {what}");
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}
