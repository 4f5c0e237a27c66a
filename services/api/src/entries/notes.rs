//! What the host notes in a journal, and the two parts of that which are a session's state: its todos and decisions.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{ActionKind, Caller as Maker, Entry, EntryKind, Note, Reminder, RunId, Seq, SessionId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Listing, view::RequestedCall};
use crate::{
    Api,
    auth::Caller,
    http::{Page, Path, Query, Result, page_size},
};

#[derive(Default, Serialize, ToSchema)]
#[schema(as = Note)]
pub(super) struct NoteView {
    text: String,
    /// For `todos`.
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Vec<Todo>>,
    /// For a `reminder`.
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<Reminder>,
    /// For `checks`, and for a `call`.
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<Vec<RequestedCall>>,
    /// For a `shortening` or a `summary`: the last entry that it applies to.
    #[serde(skip_serializing_if = "Option::is_none")]
    through: Option<u64>,
    /// For a `call`: who has made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Maker>,
    /// For a `step`: the nodes that have run. For a node's `call`: that node.
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Vec<String>>,
    /// For what a guest has `reported`.
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<ActionKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Todo {
    text: String,
    /// `pending`, `in_progress`, `done` or `dropped`.
    status: String,
}

#[derive(Serialize, ToSchema)]
struct Decided {
    seq: u64,
    run: RunId,
    time: Timestamp,
    text: String,
}

impl NoteView {
    pub(super) fn new(note: Note, entry: &Entry) -> Self {
        let plain = Self { text: text(entry), ..Self::default() };
        match note {
            Note::Todos => Self { items: Some(todos(entry)), ..plain },
            Note::Reminder(about) => Self { about: Some(about), ..plain },
            Note::Checks { .. } => Self { calls: Some(RequestedCall::all(entry)), ..plain },
            Note::Shortening { through, .. } | Note::Summary { through } => Self { through: Some(through), ..plain },
            Note::Step => Self { nodes: Some(plain.text.lines().map(Into::into).collect()), ..plain },
            Note::Call(by) => {
                let nodes = (by == Maker::Node).then(|| entry.calls().iter().map(|call| call.id.to_string()).collect());
                Self { by: Some(by), nodes, calls: Some(RequestedCall::all(entry)), ..plain }
            }
            Note::Reported { kind, failed } => Self { action: Some(kind), failed: Some(failed), ..plain },
            // Its text is for the output hooks alone.
            Note::Draft => Self::default(),
            Note::Decision | Note::Plan | Note::Notification | Note::Guidance | Note::Output => plain,
        }
    }
}

/// Show the agent's todo list: the latest that the caller may read. For the session's audience.
#[utoipa::path(get, path = "/v1/sessions/{id}/todos", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "All of it, on one page.", body = Page<Todo>)))]
pub(crate) async fn list_todos(caller: Caller, api: Data<Api>, Path(id): Path<SessionId>) -> Result<HttpResponse> {
    let latest = read(&api, &caller, id, EntryKind::Todos, None, 1).await?;
    Ok(HttpResponse::Ok().json(Page { items: latest.iter().flat_map(todos).collect(), next: None }))
}

/// List the decisions that the agent has logged, and that the caller may read. For the session's audience.
#[utoipa::path(get, path = "/v1/sessions/{id}/decisions", tag = "sessions", params(("id" = String, Path), Listing),
    responses((status = 200, description = "Oldest first.", body = Page<Decided>)))]
pub(crate) async fn list_decisions(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (size, after) = (page_size(query.limit)?, query.cursor.unwrap_or(0).min(Seq::MAX / 2));
    let entries = read(&api, &caller, id, EntryKind::Decision, Some(after), size as i64 + 1).await?;
    let show = |entry: Entry| Some(Decided { seq: entry.seq, run: entry.run, time: entry.at, text: text(&entry) });
    Ok(HttpResponse::Ok().json(Page::of(entries, size, |entry| entry.seq, show)))
}

async fn read(
    api: &Api,
    caller: &Caller,
    id: SessionId,
    kind: EntryKind,
    after: Option<Seq>,
    most: i64,
) -> Result<Vec<Entry>> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let reading = caller.open(&mut tx, id).await?;
    let entries = tx.notes(&reading.session, kind, &reading.clearance, after, most).await?;
    entries.iter().for_each(|entry| caller.is_given(Some(id), &entry.provenance.label));
    Ok(entries)
}

fn text(entry: &Entry) -> String {
    entry.text().map(ToString::to_string).unwrap_or_default()
}

fn todos(entry: &Entry) -> Vec<Todo> {
    let items = entry.arguments().and_then(|mut arguments| arguments.remove("items"));
    items.and_then(|items| serde_json::from_value(items).ok()).unwrap_or_default()
}
