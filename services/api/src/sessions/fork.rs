//! Forks, and the private aside, which is a fork that asks a question again.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Input, RunId, Session, SessionDetails, SessionId, Who, json::or_empty, limits};
use remit_store::{NewSession, TenantTx};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    create::{check_audience, checked, created_before, find_agent, place, show},
    view::SessionView,
};
use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, Path, Problem, Query, Result},
    names,
    runs::{self, RunView, Wait},
};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fork {
    /// Besides the caller. Those who are not in the parent's audience see nothing that came from it.
    #[serde(default, deserialize_with = "or_empty")]
    audience: Vec<Who>,
    title: Option<String>,
}

/// Start a session that has this one's history, up to its last finished run. For its audience.
#[utoipa::path(post, path = "/v1/sessions/{id}/fork", tag = "sessions", params(("id" = String, Path)), request_body = Fork,
    responses((status = 201, description = "The new session.", body = SessionView)))]
pub(crate) async fn fork_session(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    key: Idempotency,
    body: Json<Fork>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let parent = caller.open(&mut tx, id).await?.session;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => return created_before(&api, caller, tx, id).await,
    };
    let session = fork(&mut tx, &caller, &parent, None, body.value).await?;
    memo.commit(tx, session.id).await?;
    Ok(HttpResponse::Created().json(show(&api, caller, session).await?))
}

/// Ask a run's question again, alone, in a fork that has the history before it. For whoever asked.
#[utoipa::path(post, path = "/v1/runs/{id}/aside", tag = "runs", params(("id" = String, Path), Wait),
    responses((status = 201, description = "The new run, in its new session.", body = RunView)))]
pub(crate) async fn ask_aside(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<RunId>,
    Query(wait): Query<Wait>,
    key: Idempotency,
) -> Result<HttpResponse> {
    let deadline = wait.deadline(0.0)?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (run, reading) = runs::open(&mut tx, &caller, id).await?;
    if run.actor != caller.rights.id() {
        return Err(Problem::forbidden("An aside is for whoever asked. Fork the session, and ask in your own words."));
    }
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), Vec::new).await? {
        Attempt::Repeat(aside) => {
            drop(tx);
            let aside = runs::find_and_wait(api, caller, aside, deadline).await?;
            return Ok(HttpResponse::Created().json(aside));
        }
        Attempt::First(memo) => memo,
    };
    tx.hold_off_erasure().await?;
    let entry =
        tx.input_of(reading.session.id, id).await?.filter(|entry| reading.clearance.covers(&entry.provenance.label));
    let input = entry.and_then(|entry| {
        let schema_bytes = entry.schema().map_or(0, str::len).try_into().ok()?;
        Some(Input { label: Some(entry.provenance.label.clone()), schema_bytes, ..Input::plain(entry.text()?.clone()) })
    });
    let input = input.ok_or_else(|| {
        Problem::conflict("not_started", "The run has no input that you may read, or no worker has taken it yet.")
    })?;
    let session = fork(&mut tx, &caller, &reading.session, Some(id), Fork::default()).await?;
    let (aside, delivery) =
        tx.create_run(&caller.access, &session, input, caller.actor()).await?.map_err(runs::full)?;
    let reading = caller.open(&mut tx, session.id).await?;
    memo.commit(tx, aside.id).await?;
    Ok(HttpResponse::Created().json(runs::launch(api, caller, (aside, reading), delivery, deadline).await?))
}

/// A fork stays in its parent's scope, and so under that scope's settings and policies. Someone else's personal scope
/// gives way to the agent's.
async fn fork(
    tx: &mut TenantTx,
    caller: &Caller,
    parent: &Session,
    before: Option<RunId>,
    Fork { audience, title }: Fork,
) -> Result<Session> {
    runs::check_own(parent)?;
    if parent.ancestors.len() >= limits::FORK_DEPTH {
        return Err(Problem::conflict(
            "fork_too_deep",
            format!("Forks of forks go {} deep. Start a new session.", limits::FORK_DEPTH),
        ));
    }
    let agent = find_agent(tx, caller, &parent.agent).await?;
    let is_anothers = matches!(parent.scope, remit_domain::Scope::Personal(owner) if owner != caller.rights.id());
    let scope =
        place(caller, &agent, (!is_anothers).then(|| names::scope(caller.directory(), &parent.scope)).as_deref())?;
    check_audience(caller, &audience, 0)?;
    let details = checked(SessionDetails { title, model: parent.details.model.clone(), ..SessionDetails::default() })?;
    let fork_of = Some((parent, tx.fork_point(parent, before).await?));
    Ok(tx
        .create_session(NewSession { agent: agent.name, scope, others: &audience, details, fork_of }, caller.actor())
        .await?)
}
