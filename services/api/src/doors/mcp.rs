//! MCP over streamable HTTP, with no state between requests. Each agent is a tool.

use std::collections::BTreeMap;

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web::Data};
use remit_domain::{AgentName, AgentSpec, RunId, RunStatus, SessionId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, in_words, new_session, reply, run_of, session_with, start, usable_agents};
use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Body, Idempotency, Problem, Result, typed},
    runs::{Heed, Watch},
    sessions::find_agent,
};

/// Newest first. A later client finds no `server/discover` here, and falls back to these.
const REVISIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    input: Option<String>,
    session: Option<SessionId>,
    run: Option<RunId>,
}

/// Speak MCP. Each agent that the caller may use is a tool.
#[utoipa::path(post, path = "/mcp", tag = "doors", request_body = Object,
    responses((status = 200, description = "A JSON-RPC answer.", body = Object), (status = 202, description = "For a notification.")))]
pub(crate) async fn serve_mcp(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Body,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let call = Call::read(body, &request)?;
    let result = match call.method.as_str() {
        _ if call.id.is_none() => return Ok(HttpResponse::Accepted().finish()),
        "initialize" => {
            let revision =
                REVISIONS.into_iter().find(|known| call.params["protocolVersion"] == *known).unwrap_or(REVISIONS[0]);
            json!({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": {"name": "remit", "version": env!("CARGO_PKG_VERSION")}})
        }
        "ping" => json!({}),
        "tools/list" => {
            json!({"tools": usable_agents(&mut api.store.begin(caller.tenant()).await?, &caller).await?.iter().map(tool).collect::<Value>()})
        }
        "tools/call" => {
            let name: AgentName = typed(&call.params()?["name"])
                .map_err(|_| Problem::invalid("invalid_body", "`name` must be a tool's."))?;
            match ask(api, caller, &name, &call.params["arguments"], &key).await {
                // A model can correct these, so they are the tool's result.
                Err(problem) if problem.is_the_callers() && problem.code() != "unknown_agent" => {
                    json!({"content": [{"type": "text", "text": problem.to_string()}], "isError": true})
                }
                result => result?,
            }
        }
        _ => return Err(call.unknown()),
    };
    Ok(HttpResponse::Ok().json(Call::answer(&call.id, result)))
}

fn tool(agent: &AgentSpec) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let properties = json!({
        "input": text("The task. With `run`: an answer to its question, or a further instruction."),
        "session": text("From an earlier result, to go on with that conversation."),
        "run": text("From an earlier result whose status was not final, to wait for it or to answer it."),
    });
    let description = if agent.description.is_empty() {
        format!("Give the agent `{}` a task.", agent.name)
    } else {
        agent.description.clone()
    };
    json!({"name": agent.name, "description": description, "inputSchema": {"type": "object", "properties": properties, "additionalProperties": false}})
}

async fn ask(api: Data<Api>, caller: Caller, name: &AgentName, arguments: &Value, key: &Idempotency) -> Result<Value> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let agent = find_agent(&mut tx, &caller, name).await?;
    let Arguments { input, session, run } = typed(arguments).map_err(Problem::invalid_body)?;
    let (run, mail) = match (
        key.attempt(&mut tx, caller.rights.id().uuid(), || format!("{name}{arguments}").into_bytes()).await?,
        input,
        run,
    ) {
        (Attempt::Repeat(run), ..) => (run, None),
        (Attempt::First(_), None, None) => {
            return Err(Problem::invalid("invalid_body", "Give `input`, or a `run` to wait for."));
        }
        (Attempt::First(_), None, Some(run)) => (run, None),
        (Attempt::First(memo), Some(input), run) => {
            let (run, mail) = match (run, session) {
                (Some(run), _) => {
                    let open = run_of(&mut tx, &caller, &agent, run).await?;
                    (run, reply(&mut tx, &caller, &open, &input).await?)
                }
                (None, Some(id)) => {
                    let reading = session_with(&mut tx, &caller, &agent, id).await?;
                    start(&mut tx, &caller, &reading.session, &input).await?
                }
                (None, None) => {
                    let session = new_session(&mut tx, &caller, &agent, BTreeMap::new()).await?;
                    start(&mut tx, &caller, &session, &input).await?
                }
            };
            memo.commit(tx, run).await?;
            tx = api.store.begin(caller.tenant()).await?;
            (run, Some(mail))
        }
    };
    let session = run_of(&mut tx, &caller, &agent, run).await?.0.session;
    drop(tx);
    let mut watch = Watch::begin(api, caller, (session, run), mail, Heed::Outcome).await?;
    watch.settle().await?;
    let view = watch.view();
    let text = match &view.result.error {
        Some(error) => error.message.to_string(),
        None => in_words(&watch, &view).await?,
    };
    // Some hosts show a model only the text, and some only the structure.
    let place = json!({"session": session, "run": run, "status": view.status});
    Ok(json!({
        "content": [{"type": "text", "text": text}, {"type": "text", "text": place.to_string()}],
        "structuredContent": {"text": text, "session": session, "run": run, "status": view.status},
        "isError": matches!(view.status, RunStatus::Failed | RunStatus::Cancelled),
    }))
}

pub(crate) fn mcp_refusal(problem: &Problem, request: &HttpRequest) -> HttpResponse {
    let mut response = problem.head();
    if Call::was_in(request)
        && problem.is_the_callers()
        && !matches!(problem.code(), "malformed_json" | "invalid_request")
    {
        response.status(StatusCode::OK);
    }
    response.json(Call::refusal(problem, None, request))
}
