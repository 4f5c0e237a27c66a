//! Where a long-running tool posts its result. Its token is good for that one call, and for nothing else.

use std::time::Duration;

use actix_web::{
    HttpRequest, HttpResponse,
    web::{Data, Payload},
};
use remit_platform::callback::Callback;
use remit_store::Errand;

use crate::{
    Api,
    auth::authorization,
    calls::CallResult,
    http::{Body, Json, Problem, Result},
};

/// A quick tool can call back before its 202 has been committed.
const LOOKS: u32 = 50;
const PAUSE: Duration = Duration::from_millis(100);

/// Give the result of a call that was answered with 202. The bearer token is the call's `Remit-Callback-Token`.
#[utoipa::path(post, path = "/v1/callbacks", tag = "runs", request_body = CallResult, responses((status = 204, description = "The run goes on with it.")))]
pub(crate) async fn call_back(api: Data<Api>, request: HttpRequest, payload: Payload) -> Result<HttpResponse> {
    let callback = authorization(&request, "bearer").and_then(|token| Callback::read(&api.vault, token));
    let callback = callback.ok_or_else(|| {
        Problem::unauthenticated(
            "token_invalid",
            "Send the call's `Remit-Callback-Token`, as `Authorization: Bearer TOKEN`.",
        )
    })?;
    let _seat = api.room.seat(callback.tenant)?;
    let (outcome, text) = Json::<CallResult>::parse(Body::read(&request, payload.into_inner()).await?)?.value.read()?;
    let closed =
        || Problem::conflict("not_pending", "The run does not wait for this call: it has its result, or has moved on.");
    let errand = errand(&api, &callback).await?.ok_or_else(closed)?;
    let mut tx = api.store.begin(callback.tenant).await?;
    let session = tx.session(callback.session).await?.ok_or_else(closed)?;
    let actor =
        tx.input_of(session.id, errand.pending.run).await?.and_then(|input| input.event.author()).ok_or_else(closed)?;
    let delivery =
        tx.supply(&session, &errand, outcome, callback.mask.whole(text).into(), actor).await?.ok_or_else(closed)?;
    tx.commit().await?;
    api.deliver(delivery);
    Ok(HttpResponse::NoContent().finish())
}

async fn errand(api: &Api, callback: &Callback) -> Result<Option<Errand>> {
    for _ in 0..LOOKS {
        if let Some(errand) = api.store.begin(callback.tenant).await?.errand(callback.session, callback.call).await? {
            return Ok(Some(errand));
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(None)
}
