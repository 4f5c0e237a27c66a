//! A session and its first run, in one call.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{AgentName, Attachment, RunId, Who, json::or_empty};
use remit_store::{Delivery, RunRow};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{RunView, Wait, check_input, find_and_wait, full, launch};
use crate::{
    Api,
    auth::{Caller, Reading},
    documents,
    http::{Attempt, Idempotency, Json, Problem, Query, Result},
    output::{OutputSchema, demand},
    sessions::{CreateSession, find_agent},
};

/// The keys of a new session, and those of its run.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunOnce {
    agent: AgentName,
    input: String,
    scope: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    audience: Vec<Who>,
    title: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    metadata: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_empty")]
    attachments: Vec<Attachment>,
    output_schema: Option<OutputSchema>,
    model: Option<remit_domain::ModelName>,
}

/// Start a session with an agent, and give it a task.
#[utoipa::path(post, path = "/v1/runs", tag = "runs", params(Wait), request_body = RunOnce,
    responses((status = 201, description = "The run, in its new session.", body = RunView)))]
pub(crate) async fn run_once(
    caller: Caller,
    api: Data<Api>,
    Query(wait): Query<Wait>,
    key: Idempotency,
    body: Json<RunOnce>,
) -> Result<HttpResponse> {
    let deadline = wait.deadline(0.0)?;
    check_input(&body.value.input)?;
    let run = match Box::pin(start(&api, &caller, key, body)).await? {
        Started::Now(run, delivery) => launch(api, caller, *run, delivery, deadline).await?,
        Started::Before(run) => find_and_wait(api, caller, run, deadline).await?,
    };
    Ok(HttpResponse::Created().json(run))
}

enum Started {
    Now(Box<(RunRow, Reading)>, Delivery),
    /// Under the same idempotency key.
    Before(RunId),
}

async fn start(api: &Api, caller: &Caller, key: Idempotency, body: Json<RunOnce>) -> Result<Started> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(run) => return Ok(Started::Before(run)),
    };
    let RunOnce { agent, input, scope, audience, title, metadata, attachments, output_schema, model } = body.value;
    let spec = find_agent(&mut tx, caller, &agent).await?;
    let session =
        CreateSession { agent, scope, audience, title, metadata, model }.create(&mut tx, caller, &spec).await?;
    let input = documents::attach(&mut tx, caller, &session, &input, &attachments).await?;
    let input = demand(input, output_schema.as_ref())?;
    let (run, delivery) = tx.create_run(&caller.access, &session, input, caller.actor()).await?.map_err(full)?;
    let reading = caller.clear(session).ok_or_else(|| Problem::unseen("session", run.session))?;
    memo.commit(tx, run.id).await?;
    Ok(Started::Now(Box::new((run, reading)), delivery))
}
