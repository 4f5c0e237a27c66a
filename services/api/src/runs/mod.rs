//! Starting, showing and cancelling the runs of a session. `once.rs` starts one with a session of its own.

mod admit;
mod once;
mod view;
mod wait;
mod watch;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Attachment, RunId, SessionId};
use remit_store::{RunRow, TenantTx};
use serde::Deserialize;
use utoipa::ToSchema;

pub(crate) use self::{admit::*, once::*, view::*, wait::*, watch::*};
use crate::{
    Api,
    auth::{Caller, Reading},
    documents,
    http::{Attempt, Idempotency, Json, KeyPath, Path, Problem, Query, Result},
    output::{OutputSchema, demand},
};

const CANCEL_WAIT_SECONDS: f64 = 5.0;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateRun {
    input: String,
    /// Documents that the whole audience may read. The model gets the first part of each. Or uploaded files, for the workspace or a model with `vision`.
    #[serde(default, deserialize_with = "remit_domain::json::or_empty")]
    attachments: Vec<Attachment>,
    output_schema: Option<OutputSchema>,
    /// What to do if the session is busy.
    #[serde(default)]
    mode: Mode,
}

#[derive(Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// Start a run after those before it.
    #[default]
    Queue,
    /// Give the input to the run that is under way, and answer with that run.
    Steer,
}

/// Give the session's agent a task. If the session is busy, the input is queued, or steers its run. For the audience.
#[utoipa::path(post, path = "/v1/sessions/{id}/runs", tag = "runs", params(("id" = String, Path), Wait),
    request_body = CreateRun, responses((status = 201, description = "The run.", body = RunView)))]
pub(crate) async fn create_run(
    caller: Caller,
    api: Data<Api>,
    Path(session): Path<SessionId>,
    Query(wait): Query<Wait>,
    key: Idempotency,
    body: Json<CreateRun>,
) -> Result<HttpResponse> {
    let deadline = wait.deadline(0.0)?;
    check_input(&body.value.input)?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let reading = caller.open(&mut tx, session).await?;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            drop(tx);
            return Ok(HttpResponse::Created().json(find_and_wait(api, caller, id, deadline).await?));
        }
    };
    check_open(&reading.session)?;
    let input =
        documents::attach(&mut tx, &caller, &reading.session, &body.value.input, &body.value.attachments).await?;
    let input = demand(input, body.value.output_schema.as_ref())?;
    if body.value.mode == Mode::Steer && input.schema_bytes > 0 {
        return Err(Problem::invalid_body(
            KeyPath::of("output_schema").fault("a message that steers a run cannot change its output"),
        ));
    }
    if body.value.mode == Mode::Steer
        && let Some(steered) = tx.steer(&reading.session, input.clone(), caller.actor()).await?
    {
        let (run, delivery) = steered.map_err(full)?;
        memo.commit(tx, run).await?;
        api.deliver(delivery);
        return Ok(HttpResponse::Created().json(find_and_wait(api, caller, run, deadline).await?));
    }
    let (run, delivery) =
        tx.create_run(&caller.access, &reading.session, input, caller.actor()).await?.map_err(full)?;
    memo.commit(tx, run.id).await?;
    Ok(HttpResponse::Created().json(launch(api, caller, (run, reading), delivery, deadline).await?))
}

/// Show a run. For its session's audience.
#[utoipa::path(get, path = "/v1/runs/{id}", tag = "runs", params(("id" = String, Path), Wait),
    responses((status = 200, description = "The run.", body = RunView)))]
pub(crate) async fn get_run(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<RunId>,
    Query(wait): Query<Wait>,
) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(find_and_wait(api, caller, id, wait.deadline(0.0)?).await?))
}

/// Cancel a run, and by default wait up to 5 seconds for it to end. It starts no further action. For the audience.
#[utoipa::path(post, path = "/v1/runs/{id}/cancel", tag = "runs", params(("id" = String, Path), Wait),
    responses((status = 200, description = "The run. One that had ended is unchanged.", body = RunView)))]
pub(crate) async fn cancel_run(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<RunId>,
    Query(wait): Query<Wait>,
    key: Idempotency,
) -> Result<HttpResponse> {
    let deadline = wait.deadline(CANCEL_WAIT_SECONDS)?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (run, reading) = open(&mut tx, &caller, id).await?;
    match key.attempt(&mut tx, caller.rights.id().uuid(), Vec::new).await? {
        Attempt::First(memo) if !run.status.has_ended() => {
            let delivery = tx.cancel_run(&reading.session, id, caller.actor()).await?;
            memo.commit(tx, id).await?;
            api.deliver(delivery);
        }
        _ => drop(tx),
    }
    Ok(HttpResponse::Ok().json(find_and_wait(api, caller, id, deadline).await?))
}

pub(crate) async fn open(tx: &mut TenantTx, caller: &Caller, id: RunId) -> Result<(RunRow, Reading)> {
    let run = tx.run(id).await?.ok_or_else(|| Problem::unseen("run", id))?;
    let reading = caller.try_open(tx, run.session).await?.ok_or_else(|| Problem::unseen("run", id))?;
    Ok((run, reading))
}

async fn find(api: &Api, caller: &Caller, id: RunId) -> Result<(RunRow, Reading)> {
    open(&mut api.store.begin(caller.tenant()).await?, caller, id).await
}
