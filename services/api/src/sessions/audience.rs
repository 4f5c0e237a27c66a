//! Who reads a session.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Party, SessionId, Who};

use super::{
    create::{check_audience, show},
    view::SessionView,
};
use crate::{
    Api,
    auth::Caller,
    http::{Path, Problem, Result},
};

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
