//! Starting, showing and cancelling the runs of a session. `doors/once.rs` starts one with a session of its own.

mod admit;
mod wait;

use std::time::Duration;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{
    Attachment, Ending, Entry, Event, Failure, FileRef, RunId, RunStatus, SessionId, Text, Timestamp, Usage, limits,
};
use remit_store::{RunRow, TenantTx};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};

pub(crate) use self::{admit::*, wait::*};
use crate::{
    Api,
    auth::{Caller, Reading},
    documents,
    http::{Attempt, Idempotency, Json, KeyPath, Path, Problem, Query, Result},
    names,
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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Wait {
    /// Seconds to wait for the status to be neither `queued` nor `running`.
    pub(crate) wait: Option<f64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Run)]
pub(crate) struct RunView {
    pub(crate) id: RunId,
    pub(crate) session: SessionId,
    actor: String,
    pub(crate) status: RunStatus,
    #[serde(flatten)]
    pub(crate) result: RunResult,
    /// As of when the run last waited or ended. Null for a reader who may not see all that the run read.
    #[schema(required)]
    pub(crate) usage: Option<Usage>,
    created_at: Timestamp,
    #[schema(required)]
    ended_at: Option<Timestamp>,
}

/// The output and the error are null for a reader who may not see them.
#[derive(Default, Serialize, ToSchema)]
pub(crate) struct RunResult {
    /// The final text of a completed run.
    #[schema(required, value_type = Option<String>)]
    pub(crate) output: Option<Text>,
    #[schema(required)]
    pub(crate) error: Option<RunError>,
    /// The files that a completed run has shared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub(crate) artifacts: Vec<FileRef>,
    /// An erasure or retention has removed the output or the error's message.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    erased: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct RunError {
    pub(crate) code: Failure,
    #[schema(value_type = String)]
    pub(crate) message: Text,
}

impl RunResult {
    pub(crate) fn of(end: &Entry) -> Self {
        let (text, erased) = (end.text().cloned(), end.is_erased());
        match end.event {
            Event::RunEnded { ending: Ending::Completed, .. } => {
                Self { output: text, error: None, artifacts: end.files().into(), erased }
            }
            Event::RunEnded { ending: Ending::Failed(code), .. } => {
                Self { error: Some(RunError { code, message: text.unwrap_or_default() }), erased, ..Self::default() }
            }
            _ => Self::default(),
        }
    }
}

impl RunView {
    pub(crate) fn new(run: RunRow, Reading { clearance, .. }: &Reading, caller: &Caller) -> Self {
        let end = run.end.as_ref().filter(|end| clearance.covers(&end.provenance.label));
        end.filter(|end| end.content.is_some())
            .inspect(|end| caller.is_given(Some(run.session), &end.provenance.label));
        Self {
            id: run.id,
            session: run.session,
            actor: names::principal(caller.directory(), run.actor),
            status: run.status,
            result: end.map(RunResult::of).unwrap_or_default(),
            usage: clearance.covers(&run.read).then_some(run.usage),
            created_at: run.created_at,
            ended_at: run.end.map(|end| end.at),
        }
    }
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
            return Ok(HttpResponse::Created()
                .json(find_and_wait(&api, &caller, id.parse().map_err(Problem::internal)?, deadline).await?));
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
        return Ok(HttpResponse::Created().json(find_and_wait(&api, &caller, run, deadline).await?));
    }
    let (run, delivery) =
        tx.create_run(&caller.access, &reading.session, input, caller.actor()).await?.map_err(full)?;
    memo.commit(tx, run.id).await?;

    let view = RunView::new(run, &reading, &caller);
    Ok(HttpResponse::Created().json(launch(&api, &caller, view, delivery, deadline).await?))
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
    Ok(HttpResponse::Ok().json(find_and_wait(&api, &caller, id, wait.deadline(0.0)?).await?))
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
    Ok(HttpResponse::Ok().json(find_and_wait(&api, &caller, id, deadline).await?))
}

impl Wait {
    pub(crate) fn deadline(&self, default: f64) -> Result<Option<Instant>> {
        let seconds = self.wait.unwrap_or(default);
        if !(0.0..=f64::from(limits::WAIT_SECONDS)).contains(&seconds) {
            return Err(Problem::malformed(
                "invalid_query",
                format!("In the query, `wait` is 0 to {} seconds.", limits::WAIT_SECONDS),
            ));
        }
        Ok((seconds > 0.0).then(|| Instant::now() + Duration::from_secs_f64(seconds)))
    }
}

pub(crate) async fn open(tx: &mut TenantTx, caller: &Caller, id: RunId) -> Result<(RunRow, Reading)> {
    let run = tx.run(id).await?.ok_or_else(|| Problem::unseen("run", id))?;
    let reading = caller.try_open(tx, run.session).await?.ok_or_else(|| Problem::unseen("run", id))?;
    Ok((run, reading))
}

async fn find(api: &Api, caller: &Caller, id: RunId) -> Result<RunView> {
    let (run, reading) = open(&mut api.store.begin(caller.tenant()).await?, caller, id).await?;
    Ok(RunView::new(run, &reading, caller))
}
