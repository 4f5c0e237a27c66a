//! Finding sessions again, and describing them so that they can be found.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{AgentName, ModelName, SessionId, Source};
use remit_store::SessionFilter;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{
    create::{checked, chosen, find_agent},
    view::SessionView,
};
use crate::{
    Api,
    auth::Caller,
    http::{Json, Page, Path, Problem, Query, Result, page_size},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    /// Words in the title, or in one input or answer that the caller may read. Takes "a phrase", `or` and `-word`.
    q: Option<String>,
    #[param(value_type = Option<String>)]
    agent: Option<AgentName>,
    /// `KEY:VALUE`.
    metadata: Option<String>,
    /// List the archived sessions, instead of the others.
    #[serde(default)]
    archived: bool,
    #[param(value_type = Option<String>)]
    cursor: Option<SessionId>,
    limit: Option<usize>,
}

/// What is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct UpdateSession {
    /// An empty one removes the title.
    title: Option<String>,
    /// Merged into the session's. A null removes its key.
    metadata: Option<BTreeMap<String, Option<String>>>,
    /// An archived session is left out of lists, and takes no input.
    archived: Option<bool>,
    /// The agent's `model` or one of its `fallback_models`. It holds from the next model call on.
    model: Option<ModelName>,
}

/// List or search the sessions that the caller is in the audience of.
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions", params(Listing),
    responses((status = 200, description = "Newest first.", body = Page<SessionView>)))]
pub(crate) async fn list_sessions(
    caller: Caller,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let pair = query.metadata.as_deref().map(|pair| {
        let pair = pair.split_once(':').filter(|_| !pair.contains('\0')).map(|(key, value)| (key.into(), value.into()));
        pair.ok_or_else(|| Problem::malformed("invalid_query", "In the query, `metadata` is `KEY:VALUE`."))
    });
    let filter = SessionFilter {
        agent: query.agent.as_ref(),
        archived: query.archived,
        metadata: pair.into_iter().collect::<Result<_>>()?,
        words: query.q.as_deref(),
        before: query.cursor,
        most: size as i64 + 1,
    };
    let sessions = api.store.begin(caller.tenant()).await?.sessions(&caller.rights, &filter).await?;
    let show = |session| caller.clear(session).map(|reading| SessionView::new(reading, &caller));
    Ok(HttpResponse::Ok().json(Page::of(sessions, size, |session| session.id, show)))
}

/// Show a session. For its audience.
#[utoipa::path(get, path = "/v1/sessions/{id}", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "The session.", body = SessionView)))]
pub(crate) async fn get_session(caller: Caller, api: Data<Api>, Path(id): Path<SessionId>) -> Result<HttpResponse> {
    let reading = caller.open(&mut api.store.begin(caller.tenant()).await?, id).await?;
    Ok(HttpResponse::Ok().json(SessionView::new(reading, &caller)))
}

/// Change a session's title, metadata or model, or archive it. For its creator.
#[utoipa::path(patch, path = "/v1/sessions/{id}", tag = "sessions", params(("id" = String, Path)),
    request_body = UpdateSession, responses((status = 200, description = "The session.", body = SessionView)))]
pub(crate) async fn update_session(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    body: Json<UpdateSession>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let mut reading = caller.open_to_change(&mut tx, id).await?;
    caller.must_have_created(&reading.session)?;
    let before = reading.session.details.clone();
    let (UpdateSession { title, metadata, archived, model }, mut details) = (body.value, reading.session.details);
    details.title = title.or(details.title).filter(|title| !title.is_empty());
    details.archived = archived.unwrap_or(details.archived);
    for (key, value) in metadata.unwrap_or_default() {
        details.metadata.remove(&key);
        details.metadata.extend(value.map(|value| (key, value)));
    }
    let loses_words = before.title.is_some_and(|title| Some(title) != details.title)
        || before.metadata.iter().any(|(key, value)| details.metadata.get(key) != Some(value));
    if loses_words && tx.is_held(&Source::Session(id)).await? {
        return Err(Problem::conflict(
            "legal_hold",
            "The session is under a legal hold, so its title and metadata can only be added to.",
        ));
    }
    if model.is_some() {
        details.model = chosen(&find_agent(&mut tx, &caller, &reading.session.agent).await?, model)?;
    }
    reading.session.details = checked(details)?;
    if reading.session.details.model != before.model {
        tx.save_model(&reading.session).await?;
    }
    tx.save_details(&reading.session, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(SessionView::new(reading, &caller)))
}
