//! The HTTP server that a guest can reach. It opens to the token of this one run.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Request, StatusCode,
    body::{Bytes, Incoming},
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use remit_domain::{ToolSpec, limits};
use remit_kernel::{Petition, Response};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use super::{Line, dialects::Dialect, gateway::Gateway};

/// More wait to be accepted.
const CONNECTIONS: usize = 32;
/// It only tells one client's request ids from another's.
const MCP_SESSION: &str = "mcp-session-id";
/// What the proxy calls the agent's model. It answers to any name.
pub(super) const MODEL: &str = "remit";

pub(super) struct Doors {
    pub(super) url: String,
    pub(super) token: String,
    line: Line,
    gateway: Gateway,
}

pub(super) struct Page {
    pub(super) status: StatusCode,
    pub(super) media_type: &'static str,
    pub(super) body: String,
}

impl Page {
    pub(super) fn json(body: &Value) -> Self {
        Self { status: StatusCode::OK, media_type: "application/json", body: body.to_string() }
    }

    /// In a form that each provider's clients read.
    fn refusal(status: StatusCode, code: &str, message: &str) -> Self {
        Self {
            status,
            ..Self::json(
                &json!({"type": "error", "error": {"type": "invalid_request_error", "code": code, "message": message}}),
            )
        }
    }
}

impl Doors {
    pub(super) fn new(address: SocketAddr, line: Line, tools: &[Arc<ToolSpec>]) -> Self {
        let token = format!("remit-run-{:032x}", rand::random::<u128>());
        Self { url: format!("http://{address}"), token, gateway: Gateway::new(tools), line }
    }

    /// Dropping the future closes every connection.
    pub(super) async fn serve(self: &Arc<Self>, listener: TcpListener) -> Infallible {
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = open.join_next() => {}
                accepted = listener.accept(), if open.len() < CONNECTIONS => match accepted {
                    Ok((client, _)) => {
                        let doors = self.clone();
                        _ = client.set_nodelay(true);
                        let service = service_fn(move |request| doors.clone().respond(request));
                        open.spawn(http1::Builder::new().serve_connection(TokioIo::new(client), service));
                    }
                    // The worker is out of descriptors, most likely.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                },
            }
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
        let is_new_client = request.uri().path().starts_with("/mcp") && !request.headers().contains_key(MCP_SESSION);
        let (Ok(Page { status, media_type, body }) | Err(Page { status, media_type, body })) = self.page(request).await;
        let mut response = hyper::Response::new(Full::from(body));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        if is_new_client {
            response.headers_mut().insert(MCP_SESSION, rand::random::<u64>().into());
        }
        Ok(response)
    }

    async fn page(&self, request: Request<Incoming>) -> Result<Page, Page> {
        let (head, body) = request.into_parts();
        let given =
            ["authorization", "x-api-key", "x-goog-api-key"].into_iter().filter_map(|name| head.headers.get(name));
        let mut given = given.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        if !given.any(|token| verify_slices_are_equal(token.as_bytes(), self.token.as_bytes()).is_ok()) {
            return Err(Page::refusal(
                StatusCode::UNAUTHORIZED,
                "invalid_api_key",
                "Send the token that is in REMIT_RUN_TOKEN.",
            ));
        }
        let path = head.uri.path().trim_end_matches('/');
        match (&head.method, path) {
            (&Method::GET, "/v1/models") => {
                return Ok(Page::json(
                    &json!({"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}]}),
                ));
            }
            (&Method::POST, _) => {}
            _ => return Err(Page::refusal(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "This takes a POST.")),
        }
        let too_large = format!("A request has up to {} bytes.", limits::GUEST_MESSAGE_BYTES);
        let body = Limited::new(body, limits::GUEST_MESSAGE_BYTES).collect().await;
        let body =
            body.map_err(|_| Page::refusal(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", &too_large))?.to_bytes();
        let invalid = |cause: String| Page::refusal(StatusCode::BAD_REQUEST, "invalid_request", &cause);
        let request: Value =
            serde_json::from_slice(&body).map_err(|error| invalid(format!("The body is not JSON: {error}.")))?;
        // Google's routes name a model, and then what to do with it.
        let verb = path.strip_prefix("/v1beta/models/").and_then(|rest| rest.rsplit_once(':'));
        let tokens = body.len() / 4;
        let dialect = match verb.map_or(path, |(_model, verb)| verb) {
            "/mcp" => return Ok(self.gateway.answer(&request, head.headers.get(MCP_SESSION), &self.line).await),
            "/v1/messages/count_tokens" => return Ok(Page::json(&json!({"input_tokens": tokens}))),
            "/v1/chat/completions" => Dialect::Chat,
            "/v1/responses" => Dialect::Responses,
            "/v1/messages" => Dialect::Anthropic,
            "countTokens" => return Ok(Page::json(&json!({"totalTokens": tokens}))),
            "generateContent" => Dialect::Gemini { streams: false },
            "streamGenerateContent" => Dialect::Gemini { streams: true },
            _ => return Err(Page::refusal(StatusCode::NOT_FOUND, "not_found", "There is no such route.")),
        };
        match self.line.ask(Petition::Model(dialect.read(&request).map_err(invalid)?)).await {
            Some(Response::Reply { text, calls, stop, usage }) => {
                Ok(dialect.write(&request, (&text, calls), stop, usage))
            }
            Some(Response::Overflow) => Err(Page::refusal(
                StatusCode::BAD_REQUEST,
                "context_length_exceeded",
                "prompt is too long: it exceeds the context window",
            )),
            _ => Err(Page::refusal(StatusCode::FORBIDDEN, "run_ended", "The run has ended.")),
        }
    }
}
