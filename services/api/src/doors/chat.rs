//! OpenAI's chat completions, where the model is an agent.

use std::collections::BTreeMap;

use actix_web::{HttpRequest, HttpResponse, ResponseError, http::StatusCode, web::Data};
use futures_util::Stream;
use remit_domain::{AgentName, AgentSpec, EngineKind, RunId, RunStatus, SessionId};
use remit_store::{Delivery, TenantTx};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{in_words, new_session, reply, run_of, session_with, start, usable_agents};
use crate::{
    Api,
    auth::Caller,
    http::{
        Attempt, EVENT_STREAM, Idempotency, Json, KeyPath, Path, Problem, Result, STILL_HERE, data_event, streamed,
    },
    runs::{Heed, RunView, Seen, Watch},
    sessions::find_agent,
};

const SESSION: &str = "Remit-Session";
const RUN: &str = "Remit-Run";

/// Keys for sampling are passed over: the agent's model has its own.
#[derive(Deserialize, ToSchema)]
pub(crate) struct ChatRequest {
    /// An agent's name.
    model: String,
    messages: Vec<ChatMessage>,
    stream: Option<bool>,
    #[schema(value_type = Option<Object>)]
    stream_options: Option<Value>,
    /// Refused, as `response_format` and an `n` above 1 are.
    #[serde(alias = "functions")]
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<Value>>,
    #[schema(value_type = Option<Object>)]
    response_format: Option<Value>,
    n: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    role: String,
    /// A text, or a list of text parts.
    #[serde(default)]
    content: Value,
}

fn model(agent: &AgentSpec) -> Value {
    json!({"id": agent.name, "object": "model", "created": 0, "owned_by": agent.scope})
}

/// List the agents that the caller may use, as OpenAI's API lists models.
#[utoipa::path(get, path = "/v1/models", tag = "doors", responses((status = 200, description = "The list.", body = Object)))]
pub(crate) async fn list_chat_models(caller: Caller, api: Data<Api>) -> Result<HttpResponse> {
    let agents = usable_agents(&mut api.store.begin(caller.tenant()).await?, &caller).await?;
    Ok(HttpResponse::Ok().json(json!({"object": "list", "data": agents.iter().map(model).collect::<Value>()})))
}

/// Show an agent, as OpenAI's API shows a model.
#[utoipa::path(get, path = "/v1/models/{name}", tag = "doors", params(("name" = String, Path)),
    responses((status = 200, description = "The agent.", body = Object)))]
pub(crate) async fn get_chat_model(
    caller: Caller,
    api: Data<Api>,
    Path(name): Path<AgentName>,
) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(model(&find_agent(&mut api.store.begin(caller.tenant()).await?, &caller, &name).await?)))
}

/// Run an agent, as OpenAI's API completes a chat.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "doors", request_body = ChatRequest,
    params(("Remit-Session" = Option<String>, Header, description = "Go on in this session, with the last message alone."),
        ("Remit-Run" = Option<String>, Header, description = "The last message answers or steers this run.")),
    responses((status = 200, description = "The completion, or its chunks.", content((Object = "application/json"), (String = "text/event-stream")))))]
pub(crate) async fn complete_chat(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Json<ChatRequest>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let chat = &body.value;
    let name = chat
        .model
        .parse()
        .map_err(|_| Problem::new(StatusCode::NOT_FOUND, "unknown_agent", "`model` must be an agent's name."))?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let agent = find_agent(&mut tx, &caller, &name).await?;
    let (place, mail) = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::Repeat(run) => {
            let (run, _) = run_of(&mut tx, &caller, &agent, run).await?;
            drop(tx);
            ((run.session, run.id), None)
        }
        Attempt::First(memo) => {
            let (run, mail) = say(&mut tx, &caller, &agent, chat, &request).await?;
            memo.commit(tx, run).await?;
            ((mail.session, run), Some(mail))
        }
    };
    let heed = if chat.stream == Some(true) { Heed::Steps } else { Heed::Outcome };
    let (mut watch, mut response) = (Watch::begin(api, caller, place, mail, heed).await?, HttpResponse::Ok());
    response.insert_header((SESSION, place.0.to_string())).insert_header((RUN, place.1.to_string()));
    if chat.stream == Some(true) {
        let wants_usage = chat.stream_options.as_ref().is_some_and(|options| options["include_usage"] == true);
        let engine = watch.caller.directory().settings(&watch.reading.session.scope).engine_of(&agent);
        return Ok(streamed(response, EVENT_STREAM, chunks(watch, engine == EngineKind::React, wants_usage)));
    }
    watch.settle().await?;
    let (view, text) = outcome(&watch).await?;
    let mut completion = envelope(
        &watch,
        "chat.completion",
        json!([{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]),
    );
    completion["usage"] = usage(&view);
    Ok(response.json(completion))
}

async fn say(
    tx: &mut TenantTx,
    caller: &Caller,
    agent: &AgentSpec,
    chat: &ChatRequest,
    request: &HttpRequest,
) -> Result<(RunId, Delivery)> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let invalid = |error| Problem::malformed("invalid_header", format!("In a header, {error}."));
    let (earlier, last) = chat.texts()?;
    crate::runs::check_input(&last)?;
    if let Some(run) = header(RUN) {
        let open = run_of(tx, caller, agent, run.parse().map_err(invalid)?).await?;
        return Ok((open.0.id, reply(tx, caller, &open, &last).await?));
    }
    let (session, input) = match header(SESSION).map(str::parse::<SessionId>).transpose().map_err(invalid)? {
        Some(id) => (session_with(tx, caller, agent, id).await?.session, last),
        None => (new_session(tx, caller, agent, BTreeMap::new()).await?, earlier + &last),
    };
    start(tx, caller, &session, &input).await
}

impl ChatRequest {
    /// What came before, as a preface, and the last message. All of it is the caller's own words, whatever its role.
    fn texts(&self) -> Result<(String, String)> {
        let refuse = |key, rule| Problem::invalid_body(KeyPath::of(key).fault(rule));
        if self.tools.as_ref().is_some_and(|tools| !tools.is_empty()) {
            return Err(refuse("tools", "an agent has its own tools, and takes none from a request"));
        }
        if self.response_format.as_ref().is_some_and(|format| format["type"] != "text") {
            return Err(refuse("response_format", "only `text` is supported"));
        }
        if self.n.is_some_and(|n| n != 1) {
            return Err(refuse("n", "a run gives one answer"));
        }
        let text = |message: &ChatMessage| match &message.content {
            Value::Array(parts) => {
                parts.iter().map(|part| part["text"].as_str()).collect::<Option<Vec<_>>>().map(|parts| parts.join("\n"))
            }
            other => other.as_str().or(other.is_null().then_some("")).map(str::to_owned),
        };
        let mut texts = self
            .messages
            .iter()
            .map(text)
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| refuse("messages", "only text is supported"))?;
        let last = texts.pop().filter(|_| self.messages.last().is_some_and(|last| last.role == "user"));
        let earlier: String =
            self.messages.iter().zip(texts).map(|(message, text)| format!("{}: {text}\n\n", message.role)).collect();
        let preface = if earlier.is_empty() {
            earlier
        } else {
            format!("[The conversation so far]\n{earlier}[The new message]\n")
        };
        Ok((preface, last.ok_or_else(|| refuse("messages", "the last must be the user's"))?))
    }
}

/// A failure is no 5xx, which clients would answer by running it all again.
async fn outcome(watch: &Watch) -> Result<(RunView, String)> {
    let view = watch.view();
    let text = in_words(watch, &view).await?;
    watch.caller.audit_deliveries(&watch.api).await?;
    match (&view.result.error, view.status) {
        (Some(error), _) => Err(Problem::new(StatusCode::FAILED_DEPENDENCY, error.code.as_str(), &*error.message)),
        (None, RunStatus::Failed | RunStatus::Cancelled) => {
            Err(Problem::new(StatusCode::FAILED_DEPENDENCY, view.status.as_str(), text))
        }
        (None, _) => Ok((view, text)),
    }
}

/// Text cannot be taken back, so what a model says before a tool call, or in an attempt that fails, stays in the stream.
fn chunks(mut watch: Watch, is_live: bool, wants_usage: bool) -> impl Stream<Item = Result<String>> {
    let chunk = |watch: &Watch, delta: Value, finish: Option<&str>| {
        data_event(&envelope(
            watch,
            "chat.completion.chunk",
            json!([{"index": 0, "delta": delta, "finish_reason": finish}]),
        ))
    };
    async_stream::try_stream! {
        yield chunk(&watch, json!({"role": "assistant", "content": ""}), None);
        let (mut intent, mut sent) = (0, String::new());
        while watch.run.status.is_busy() {
            match watch.next().await? {
                Seen::Text(delta) if is_live => {
                    let is_new = std::mem::replace(&mut intent, delta.intent) != delta.intent;
                    let gap = if is_new && !std::mem::take(&mut sent).is_empty() { "\n\n" } else { "" };
                    sent += &delta.text;
                    yield chunk(&watch, json!({"content": format!("{gap}{}", delta.text)}), None);
                }
                Seen::Nothing => yield STILL_HERE.into(),
                Seen::Text(_) | Seen::Change => {}
            }
        }
        match outcome(&watch).await {
            Err(problem) => yield data_event(&error(&problem)),
            Ok((view, text)) => {
                let rest = text.strip_prefix(&sent).map_or_else(|| format!("\n\n{text}"), str::to_owned);
                yield chunk(&watch, json!({"content": rest}), Some("stop"));
                if wants_usage {
                    let mut last = envelope(&watch, "chat.completion.chunk", json!([]));
                    last["usage"] = usage(&view);
                    yield data_event(&last);
                }
            }
        }
        yield "data: [DONE]\n\n".into();
    }
}

fn envelope(Watch { run, reading, .. }: &Watch, object: &str, choices: Value) -> Value {
    let (created, remit) =
        (run.created_at.micros() / 1_000_000, json!({"session": run.session, "run": run.id, "status": run.status}));
    json!({"id": run.id, "object": object, "created": created, "model": reading.session.agent, "choices": choices, "remit": remit})
}

fn usage(view: &RunView) -> Value {
    let count = |used: remit_domain::Usage| json!({"prompt_tokens": used.input_tokens, "completion_tokens": used.output_tokens, "total_tokens": used.input_tokens.saturating_add(used.output_tokens)});
    view.usage.map(count).unwrap_or_default()
}

fn error(problem: &Problem) -> Value {
    let kind = if problem.status_code().is_client_error() { "invalid_request_error" } else { "server_error" };
    let code = if problem.code() == "unknown_agent" { "model_not_found" } else { problem.code() };
    json!({"error": {"message": problem.to_string(), "type": kind, "param": null, "code": code}})
}

pub(crate) fn chat_refusal(problem: &Problem) -> HttpResponse {
    let mut response = problem.head();
    if problem.status_code() == StatusCode::UNPROCESSABLE_ENTITY {
        response.status(StatusCode::BAD_REQUEST);
    }
    // OpenAI's clients retry a 409 and a 5xx by themselves, with no idempotency key, and the run may have begun.
    if problem.status_code() != StatusCode::TOO_MANY_REQUESTS {
        response.insert_header(("x-should-retry", "false"));
    }
    response.json(error(problem))
}
