//! A session's journal, as a list and as a stream.

mod notes;
mod prompt;
mod stream;
mod view;

use actix_web::{HttpRequest, HttpResponse, web::Data};
use remit_domain::{Seq, SessionId};
use serde::Deserialize;
use utoipa::IntoParams;

use self::view::{EntryView, Viewer};
pub(crate) use self::{notes::*, prompt::*};
use crate::{
    Api,
    auth::Caller,
    http::{EVENT_STREAM, Page, Path, Problem, Query, Result, page_size, streamed},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    #[param(value_type = Option<String>)]
    cursor: Option<Seq>,
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Resume {
    /// Start after the entry with this seq. `Last-Event-ID` overrides it.
    #[param(value_type = Option<u64>)]
    after: Option<Seq>,
}

/// List a session's entries. For its audience. A stretch that the caller may not read is one withheld entry.
#[utoipa::path(get, path = "/v1/sessions/{id}/entries", tag = "sessions", params(("id" = String, Path), Listing),
    responses((status = 200, description = "In order of seq.", body = Page<EntryView>)))]
pub(crate) async fn list_entries(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let mut reading = caller.open(&mut tx, id).await?;
    let (mut viewer, entries) =
        Viewer::read(&mut tx, &caller, &mut reading, query.cursor.unwrap_or(0), size as u64 + 1).await?;
    Ok(HttpResponse::Ok().json(Page::of(entries, size, |entry| entry.seq, |entry| viewer.show(&entry))))
}

/// Follow a session, as server-sent events. For its audience.
///
/// `entry` events have the entry's seq as their id, and arrive once and in order. `delta` events carry a model's text
/// as it is written, and are not replayed. `discard` says to drop the deltas of a model call that failed. `ended`
/// says that a run has ended. The stream closes when the token expires or the caller leaves the audience.
#[utoipa::path(get, path = "/v1/sessions/{id}/events", tag = "sessions",
    params(("id" = String, Path), Resume, ("Last-Event-ID" = Option<u64>, Header, description = "The last seq received.")),
    responses((status = 200, description = "The stream.", content_type = "text/event-stream", body = String)))]
pub(crate) async fn follow_session(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Query(resume): Query<Resume>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let last = request.headers().get("last-event-id").filter(|last| !last.is_empty()).map(|last| {
        let seq = last.to_str().ok().and_then(|last| last.trim().parse().ok());
        seq.ok_or_else(|| Problem::malformed("invalid_header", "`Last-Event-ID` must be the seq of an entry."))
    });
    let after = last.transpose()?.or(resume.after).unwrap_or(0);
    let reading = caller.open(&mut api.store.begin(caller.tenant()).await?, id).await?;
    let events = stream::follow(api, caller, reading, after).await;
    Ok(streamed(HttpResponse::Ok(), EVENT_STREAM, events))
}
