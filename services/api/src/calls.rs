//! Tools that the calling app runs itself. The gate has allowed each call before the app is shown it.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{CallId, Outcome, RunId, Session, Timestamp, ToolName, limits};
use remit_store::{Errand, RunRow, TenantTx};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result},
    runs::{self, RunView, Wait},
};

#[derive(Serialize, ToSchema)]
#[schema(as = PendingCall)]
struct CallView {
    call: CallId,
    tool: ToolName,
    #[schema(value_type = Object)]
    args: Map<String, Value>,
    expires_at: Timestamp,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallResult {
    /// What the model is shown: a text, or any other JSON.
    result: Value,
    /// The call failed, and `result` says why.
    #[serde(default)]
    is_error: bool,
}

impl CallResult {
    pub(crate) fn read(&self) -> Result<(Outcome, String)> {
        let text = remit_domain::as_text(&self.result);
        if text.len() > limits::RESULT_BYTES {
            return Err(Problem::invalid_body(
                KeyPath::of("result").fault(format!("expected up to {} bytes", limits::RESULT_BYTES)),
            ));
        }
        Ok((if self.is_error { Outcome::Error } else { Outcome::Ok }, text))
    }
}

/// List the calls that a run waits for its app to do. For whoever started the run.
#[utoipa::path(get, path = "/v1/runs/{id}/calls", tag = "runs", params(("id" = String, Path)),
    responses((status = 200, description = "Oldest first.", body = Page<CallView>)))]
pub(crate) async fn list_calls(caller: Caller, api: Data<Api>, Path(id): Path<RunId>) -> Result<HttpResponse> {
    let (run, _, calls) = own_calls(&mut api.store.begin(caller.tenant()).await?, &caller, id).await?;
    let view = |Errand { call, tool, expires, pending, .. }: Errand| {
        let args = pending.arguments()?;
        caller.is_given(Some(run.session), &pending.provenance.label);
        Some(CallView { call, tool: tool.name, args, expires_at: expires })
    };
    Ok(HttpResponse::Ok().json(Page { items: calls.into_iter().filter_map(view).collect(), next: None }))
}

/// Give a run the result of a call that its app has done. For whoever started the run.
#[utoipa::path(post, path = "/v1/runs/{id}/calls/{call}/result", tag = "runs", params(("id" = String, Path), ("call" = String, Path), Wait),
    request_body = CallResult, responses((status = 200, description = "The run.", body = RunView)))]
pub(crate) async fn supply_result(
    caller: Caller,
    api: Data<Api>,
    (Path(id), Path(call)): (Path<RunId>, Path<CallId, 1>),
    Query(wait): Query<Wait>,
    key: Idempotency,
    body: Json<CallResult>,
) -> Result<HttpResponse> {
    let (deadline, (outcome, text)) = (wait.deadline(0.0)?, body.value.read()?);
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (_, session, calls) = own_calls(&mut tx, &caller, id).await?;
    match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::Repeat(_) => drop(tx),
        Attempt::First(memo) => {
            let closed = || Problem::conflict("not_pending", "The run does not wait for your result of that call.");
            let errand = calls.iter().find(|errand| errand.call == call).ok_or_else(closed)?;
            let delivery =
                tx.supply(&session, errand, outcome, text.into(), caller.actor()).await?.ok_or_else(closed)?;
            memo.commit(tx, id).await?;
            api.deliver(delivery);
        }
    }
    Ok(HttpResponse::Ok().json(runs::find_and_wait(api, caller, id, deadline).await?))
}

/// The person and the app must both be those that started the run: a result counts as the tool's own word.
async fn own_calls(tx: &mut TenantTx, caller: &Caller, id: RunId) -> Result<(RunRow, Session, Vec<Errand>)> {
    let (run, reading) = runs::open(tx, caller, id).await?;
    let starter = tx.input_of(run.session, id).await?.and_then(|input| input.event.author());
    if run.actor != caller.rights.id() || starter.is_some_and(|starter| starter != caller.actor()) {
        return Err(Problem::forbidden("Only whoever started a run does its calls, and through the same app."));
    }
    let mut calls = tx.calls_for_app(&run).await?;
    calls.retain(|errand| reading.clearance.covers(&errand.pending.provenance.label));
    Ok((run, reading.session, calls))
}
