//! Who reads a session, and what that keeps from its agent.

use std::collections::{BTreeMap, BTreeSet};

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Label, Party, Rights, Scope, SessionId, Source, ToolName, ToolSpec, Who};
use remit_platform::clock;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    create::{check_audience, show},
    view::SessionView,
};
use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Page, Path, Problem, Result},
    names,
};

const NAMES_SHOWN: usize = 20;

/// A source that the caller may read, and that the agent cannot use before this audience.
#[derive(Serialize, ToSchema)]
struct HeldBack {
    source: String,
    /// The first 20 of the audience's parties that include someone who may not read it.
    lacked_by: Vec<String>,
    lacked_by_count: usize,
    /// The agent's tools that are not offered because of it.
    tools: Vec<ToolName>,
    /// Part of the session's history is kept from the model because of it.
    history: bool,
}

/// Add a principal, a group or a scope to the audience. For the session's creator.
#[utoipa::path(put, path = "/v1/sessions/{id}/audience/{principal}", tag = "sessions",
    params(("id" = String, Path), ("principal" = String, Path)),
    responses((status = 200, description = "The session.", body = SessionView)))]
pub(crate) async fn add_to_audience(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Path(who): Path<Who, 1>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let session = caller.open_to_change(&mut tx, id).await?.session;
    caller.must_have_created(&session)?;
    check_audience(&caller, std::slice::from_ref(&who), session.audience.0.len() - 1)?;
    tx.add_to_audience(&session, &who, caller.actor()).await?;
    let session = caller.open(&mut tx, id).await?.session;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(show(&api, caller, session).await?))
}

/// Take a party out of the audience. The creator may remove anyone, and anyone may leave. Their runs stop.
#[utoipa::path(delete, path = "/v1/sessions/{id}/audience/{principal}", tag = "sessions",
    params(("id" = String, Path), ("principal" = String, Path)), responses((status = 204, description = "They are not listed.")))]
pub(crate) async fn remove_from_audience(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Path(who): Path<Who, 1>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let session = caller.open_to_change(&mut tx, id).await?.session;
    let party = who.convert(|name| caller.directory().id_of(name));
    if party != Some(Party::Principal(caller.rights.id())) {
        caller.must_have_created(&session)?;
    }
    let Some(party) = party.filter(|party| session.audience.0.contains(party)) else {
        return Err(Problem::not_found(format!(
            "`{who}` is not listed in the audience. A group or a scope that is may include them."
        )));
    };
    if session.audience.0.len() == 1 {
        return Err(Problem::conflict(
            "empty_audience",
            format!("Without `{who}` the audience would be empty. Archive the session instead."),
        ));
    }
    tx.remove_from_audience(&session, &party, caller.actor()).await?;
    api.commit(tx).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Explain what the agent cannot use in this session, and who lacks it. Only what the caller may read is mentioned.
#[utoipa::path(get, path = "/v1/sessions/{id}/held-back", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "All of it, on one page.", body = Page<HeldBack>)))]
pub(crate) async fn list_held_back(caller: Caller, api: Data<Api>, Path(id): Path<SessionId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let Reading { session, clearance } = caller.open(&mut tx, id).await?;
    let agent = tx.agents(Some(&session.agent)).await?;
    let tool_names: Vec<&str> = agent.iter().flat_map(|agent| &agent.tools).map(ToolName::as_str).collect();
    let mut uses = BTreeMap::<Source, (Vec<ToolName>, bool)>::new();
    for tool in tx.current::<ToolSpec>(Some(&tool_names)).await? {
        let scope = tool.source.map_or(Scope::Personal(caller.rights.id()), Scope::Named);
        uses.entry(Source::Scope(scope)).or_default().0.push(tool.name);
    }
    // Even which sources a withheld entry has is not for the caller to know.
    for source in tx.labels_in(&session).await?.iter().filter(|label| clearance.covers(label)).flat_map(Label::sources)
    {
        uses.entry(source.clone()).or_default().1 = true;
    }
    drop(tx);

    let members = session.audience.members(caller.directory(), clock::now());
    let explain = |(source, (tools, history)): (Source, _)| {
        // A group or a scope is named as a whole: who is in it is not for everyone to know.
        let lacking: BTreeSet<Party> =
            members.iter().filter(|one| !session.lets_read(one, &source)).flat_map(Rights::parties).collect();
        let listed =
            lacking.intersection(&session.audience.0).filter_map(|party| names::who(caller.directory(), party));
        let mut lacked_by: Vec<String> = listed.map(|who| who.to_string()).collect();
        let lacked_by_count = lacked_by.len();
        lacked_by.sort();
        lacked_by.truncate(NAMES_SHOWN);
        (lacked_by_count > 0).then(|| HeldBack {
            source: names::source(caller.directory(), &source),
            lacked_by,
            lacked_by_count,
            tools,
            history,
        })
    };
    let items = uses.into_iter().filter(|(source, _)| clearance.covers_source(source)).filter_map(explain).collect();
    Ok(HttpResponse::Ok().json(Page { items, next: None }))
}
