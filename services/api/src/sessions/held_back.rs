//! What an audience keeps from a session's agent, and what it would if someone were added.

use std::collections::{BTreeMap, BTreeSet};

use actix_web::{HttpResponse, web::Data};
use remit_domain::{
    About, Action, Audience, Clearance, Label, Party, PrincipalKind, Rights, Scope, Session, SessionId, Source,
    ToolName, Who,
};
use remit_platform::clock;
use remit_store::TenantTx;
use serde::Serialize;
use utoipa::ToSchema;

use super::create::check_audience;
use crate::{
    Api,
    auth::{Caller, Reading},
    http::{Page, Path, Result},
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

#[derive(Serialize, ToSchema)]
struct Prospect {
    /// False if the party stands for nobody today, as a misspelt name does. It is then judged as a newcomer.
    known: bool,
    sources: Vec<SourceProspect>,
}

/// A source that the caller may read, and that the session has drawn on or can.
#[derive(Serialize, ToSchema)]
struct SourceProspect {
    source: String,
    /// If not, they are shown nothing that was made from it, and the agent stops using it.
    readable: bool,
    /// The agent's tools whose source it is.
    tools: Vec<ToolName>,
    /// The session's history draws on it.
    history: bool,
}

/// Explain what the agent cannot use in this session, and who lacks it. Only what the caller may read is mentioned.
#[utoipa::path(get, path = "/v1/sessions/{id}/held-back", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "All of it, on one page.", body = Page<HeldBack>)))]
pub(crate) async fn list_held_back(caller: Caller, api: Data<Api>, Path(id): Path<SessionId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let Reading { session, clearance } = caller.open(&mut tx, id).await?;
    let uses = uses(&mut tx, &caller, &session, &clearance).await?;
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
    let items = uses.into_iter().filter_map(explain).collect();
    Ok(HttpResponse::Ok().json(Page { items, next: None }))
}

/// Say what a principal, a group or a scope would see, without adding them. For the session's creator.
#[utoipa::path(get, path = "/v1/sessions/{id}/audience/{principal}", tag = "sessions",
    params(("id" = String, Path), ("principal" = String, Path)),
    responses((status = 200, description = "By source. Only what the caller may read is mentioned.", body = Prospect)))]
pub(crate) async fn preview_audience(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Path(who): Path<Who, 1>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let Reading { session, clearance } = caller.open(&mut tx, id).await?;
    caller.must_have_created(&session)?;
    check_audience(&caller, std::slice::from_ref(&who), 0)?;
    let (uses, party) =
        (uses(&mut tx, &caller, &session, &clearance).await?, who.convert(|name| caller.directory().id_of(name)));
    // It tells of other people's rights, as adding them would.
    tx.audit(
        Action::ReadersRead,
        Some(caller.actor()),
        About { target: party.as_ref().map(ToString::to_string), ..About::session(&session) },
    );
    tx.commit().await?;

    let added = Audience(party.into_iter().collect());
    let members = added.members(caller.directory(), clock::now());
    let (known, is_peer) =
        (members.iter().next().is_some(), matches!(&who, Party::Principal(name) if name.kind == PrincipalKind::Agent));
    let is_readable = |source: &Source| match source {
        Source::Session(own) if *own == id => true,
        _ if known => members.iter().all(|one| session.lets_read(one, source)),
        _ => !is_peer && matches!(source, Source::Scope(Scope::Named(scope)) if scope.is_org()),
    };
    let foresee = |(source, (tools, history)): (Source, _)| SourceProspect {
        readable: is_readable(&source),
        source: names::source(caller.directory(), &source),
        tools,
        history,
    };
    Ok(HttpResponse::Ok().json(Prospect { known, sources: uses.into_iter().map(foresee).collect() }))
}

/// For each source that the caller may read: the agent's tools that have it, and whether the history does.
async fn uses(
    tx: &mut TenantTx,
    caller: &Caller,
    session: &Session,
    clearance: &Clearance,
) -> Result<BTreeMap<Source, (Vec<ToolName>, bool)>> {
    let defined = tx.defined(&caller.access).await?;
    let agent = defined.agent(&session.agent);
    let tools: Vec<ToolName> = agent.iter().flat_map(|agent| agent.all_tools()).collect();
    let mut uses = BTreeMap::<Source, (Vec<ToolName>, bool)>::new();
    let defined = defined.all_tools().into_iter().map(|tool| tool.spec);
    for tool in defined.filter(|tool| tool.built_in().is_none() && tools.iter().any(|name| name.covers(&tool.name))) {
        let scope = tool.source.map_or(Scope::Personal(caller.rights.id()), Scope::Named);
        uses.entry(Source::Scope(scope)).or_default().0.push(tool.name);
    }
    // Even which sources a withheld entry has is not for the caller to know.
    for source in tx.labels_in(session).await?.iter().filter(|label| clearance.covers(label)).flat_map(Label::sources) {
        uses.entry(source.clone()).or_default().1 = true;
    }
    uses.retain(|source, _| clearance.covers_source(source));
    Ok(uses)
}
