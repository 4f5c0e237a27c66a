//! Legal holds.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{HoldId, TenantRole, Timestamp, limits, names};
use remit_platform::clock;
use remit_store::{LegalHold, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::find_extent;
use crate::{
    Api,
    auth::{Auditor, Caller, Overseer},
    http::{Attempt, Idempotency, Json, Page, Path, Problem, Query, Result, page_size, reason},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlaceHold {
    /// `tenant`, or anything that can be erased.
    source: String,
    reason: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Holds {
    /// Also those that have been released.
    #[serde(default)]
    released: bool,
    #[param(value_type = Option<String>)]
    cursor: Option<HoldId>,
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = LegalHold)]
struct HoldView {
    id: HoldId,
    source: String,
    reason: String,
    placed_by: String,
    placed_at: Timestamp,
    released_at: Option<Timestamp>,
}

impl HoldView {
    fn new(LegalHold { id, extent, reason, placed_by, placed_at, released_at }: LegalHold, caller: &Caller) -> Self {
        let (source, placed_by) = (extent.name(caller.directory()), names::principal(caller.directory(), placed_by));
        Self { id, source, reason, placed_by, placed_at, released_at }
    }
}

/// Keep content, and all that was made from it, from erasure and retention. For admins and auditors.
#[utoipa::path(post, path = "/v1/holds", tag = "lifecycle", request_body = PlaceHold,
    responses((status = 201, description = "The hold.", body = HoldView)))]
pub(crate) async fn place_hold(
    Overseer(caller): Overseer,
    api: Data<Api>,
    key: Idempotency,
    body: Json<PlaceHold>,
) -> Result<HttpResponse> {
    let reason = reason(&body.value.reason)?.to_owned();
    let mut tx = api.store.begin(caller.tenant()).await?;
    let caller = caller.take_turn(&mut tx).await?;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            return Ok(HttpResponse::Created().json(HoldView::new(find(&mut tx, id).await?, &caller)));
        }
    };
    if tx.holds(false, None, i64::MAX).await?.len() >= limits::HOLDS {
        return Err(Problem::conflict(
            "too_many_holds",
            format!("A tenant has up to {} holds. Release one.", limits::HOLDS),
        ));
    }
    let extent = find_extent(&mut tx, &caller, &body.value.source).await?;
    let hold = LegalHold {
        id: clock::new_id(),
        extent,
        reason,
        placed_by: caller.rights.id(),
        placed_at: clock::now(),
        released_at: None,
    };
    tx.place_hold(&hold, caller.actor()).await?;
    memo.commit(tx, hold.id).await?;
    Ok(HttpResponse::Created().json(HoldView::new(hold, &caller)))
}

/// List the legal holds. For admins and auditors.
#[utoipa::path(get, path = "/v1/holds", tag = "lifecycle", params(Holds),
    responses((status = 200, description = "Oldest first.", body = Page<HoldView>)))]
pub(crate) async fn list_holds(
    Overseer(caller): Overseer,
    api: Data<Api>,
    Query(query): Query<Holds>,
) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let holds = api.store.begin(caller.tenant()).await?.holds(query.released, query.cursor, size as i64 + 1).await?;
    Ok(HttpResponse::Ok().json(Page::of(holds, size, |hold| hold.id, |hold| Some(HoldView::new(hold, &caller)))))
}

/// Release a hold. For auditors, so that an admin who would erase what is held must first be seen to become one.
#[utoipa::path(delete, path = "/v1/holds/{id}", tag = "lifecycle", params(("id" = String, Path)),
    responses((status = 204, description = "It is released.")))]
pub(crate) async fn release_hold(
    Auditor(auditor): Auditor,
    api: Data<Api>,
    Path(id): Path<HoldId>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(auditor.tenant()).await?;
    auditor.take_turn(&mut tx).await?.holding(&[TenantRole::Auditor])?;
    let hold = find(&mut tx, id).await?;
    tx.release_hold(&hold, auditor.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn find(tx: &mut TenantTx, id: HoldId) -> Result<LegalHold> {
    tx.hold(id).await?.ok_or_else(|| Problem::unseen("hold", id))
}
