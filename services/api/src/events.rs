//! Signed events from outside systems, which resume the sessions that wait for them.

use actix_web::{
    HttpRequest, HttpResponse,
    web::{Data, Payload},
};
use remit_domain::{EventSourceName, ScopeName, TenantId, TenantName, Timestamp, limits};
use remit_platform::{clock, signature};
use remit_store::{EventSource, Firing, Incoming};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Api,
    auth::{Admin, Caller},
    http::{Body, Json, KeyPath, Page, Path, Problem, Result},
    runs,
};

const SECRET_BYTES: std::ops::RangeInclusive<usize> = 24..=256;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetEventSource {
    /// Whose readers may wait for its events, and read them.
    #[serde(default = "ScopeName::org")]
    scope: ScopeName,
    /// The sender's own, if it has one. By default a new one is made.
    secret: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = EventSource)]
struct EventSourceView {
    name: EventSourceName,
    scope: ScopeName,
    updated_at: Timestamp,
    /// One that Remit has made. It is shown once.
    secret: Option<String>,
}

/// Any JSON object. The agent is given all of it, as untrusted.
#[derive(Deserialize, ToSchema)]
pub(crate) struct InboundEvent {
    /// Which schedules it is for. By default, its `type`.
    topic: Option<String>,
    r#type: Option<String>,
}

impl EventSourceView {
    fn new(EventSource { name, scope, updated_at }: EventSource, secret: Option<String>) -> Self {
        Self { name, scope, updated_at, secret }
    }
}

/// Let an outside system send events, or give it a new secret. For admins.
#[utoipa::path(put, path = "/v1/event-sources/{name}", tag = "schedules", params(("name" = String, Path)),
    request_body = SetEventSource, responses((status = 200, description = "The source.", body = EventSourceView)))]
pub(crate) async fn set_event_source(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<EventSourceName>,
    body: Json<SetEventSource>,
) -> Result<HttpResponse> {
    let (SetEventSource { scope, secret }, mut tx) = (body.value, api.store.begin(admin.tenant()).await?);
    let refuse = |key, rule: String| Err(Problem::invalid_body(KeyPath::of(key).fault(rule)));
    Admin::still(&admin, &mut tx).await?;
    if !admin.directory().has_scope(&scope) {
        return refuse("scope", format!("there is no scope `{scope}`"));
    }
    let given = secret.map(|secret| secret.trim().to_owned());
    if given.as_ref().is_some_and(|secret| !SECRET_BYTES.contains(&secret.len())) {
        return refuse("secret", format!("expected {} to {} bytes", SECRET_BYTES.start(), SECRET_BYTES.end()));
    }
    if tx.event_sources().await?.iter().filter(|other| other.name != name).count() >= limits::EVENT_SOURCES {
        let detail = format!("A tenant has up to {} event sources. Delete one.", limits::EVENT_SOURCES);
        return Err(Problem::conflict("too_many_event_sources", detail));
    }
    let (is_made, secret) = (given.is_none(), given.unwrap_or_else(signature::new_secret));
    let sealed = api.vault.seal(admin.tenant(), &EventSource::place(&name), &secret.as_str().into());
    let source = EventSource { name, scope, updated_at: clock::now() };
    tx.set_event_source(&source, &sealed.map_err(Problem::internal)?, admin.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(EventSourceView::new(source, is_made.then_some(secret))))
}

/// List the event sources whose scopes the caller may read. An admin sees all.
#[utoipa::path(get, path = "/v1/event-sources", tag = "schedules",
    responses((status = 200, description = "In order of name, on one page.", body = Page<EventSourceView>)))]
pub(crate) async fn list_event_sources(caller: Caller, api: Data<Api>) -> Result<HttpResponse> {
    let all = api.store.begin(caller.tenant()).await?.event_sources().await?;
    let seen = all.into_iter().filter(|source| caller.is_admin() || caller.rights.reads_scope(&source.scope));
    Ok(HttpResponse::Ok()
        .json(Page { items: seen.map(|source| EventSourceView::new(source, None)).collect(), next: None }))
}

/// Take no more events from a source. For admins.
#[utoipa::path(delete, path = "/v1/event-sources/{name}", tag = "schedules", params(("name" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_event_source(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<EventSourceName>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    if !tx.delete_event_source(&name, admin.actor()).await? {
        return Err(Problem::unseen("event source", name));
    }
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Send an event, signed as Standard Webhooks says. One that is sent again, with its id, resumes no session twice.
#[utoipa::path(post, path = "/v1/events/{tenant}/{source}", tag = "schedules", request_body = InboundEvent,
    params(("tenant" = String, Path), ("source" = String, Path), ("webhook-id" = String, Header),
        ("webhook-timestamp" = i64, Header), ("webhook-signature" = String, Header)),
    responses((status = 204, description = "Each schedule that waits for it has its run.")))]
pub(crate) async fn receive_event(
    api: Data<Api>,
    Path(tenant): Path<TenantName>,
    Path(source): Path<EventSourceName, 1>,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse> {
    let Body(body) = Body::read(&request, payload.into_inner()).await?;
    let (tenant, source, id) = verified(&api, &tenant, &source, &request, &body).await?;
    let _seat = api.room.seat(tenant)?;
    let text = String::from_utf8_lossy(&body).into_owned();
    let InboundEvent { topic, r#type } = Json::parse(Body(body))?.value;
    let missing = || Problem::invalid_body(KeyPath::of("topic").fault("an event needs a `topic`, or a `type`"));
    let (topic, mut tx) = (topic.or(r#type).ok_or_else(missing)?, api.store.begin(tenant).await?);
    let waiting = tx.receive_event(&source.name, &topic).await?;
    tx.commit().await?;
    let (event, mut busy) = (Incoming { source, id, body: text }, None);
    for schedule in waiting {
        match api.store.fire(tenant, schedule, Some(&event)).await? {
            Firing::Started(delivery) => api.deliver(delivery),
            Firing::Skipped => {}
            Firing::Busy(cause) => busy = Some(cause),
        }
    }
    // The sender tries again, and only the sessions that had no room get it then.
    busy.map_or(Ok(HttpResponse::NoContent().finish()), |cause| Err(runs::full(cause)))
}

/// A missing tenant or source looks the same as a wrong signature.
async fn verified(
    api: &Api,
    tenant: &TenantName,
    name: &EventSourceName,
    request: &HttpRequest,
    body: &[u8],
) -> Result<(TenantId, EventSource, String)> {
    let refusal = |detail: &str| Problem::unauthenticated("signature_invalid", detail);
    let header =
        |name| request.headers().get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
    let seconds = header("webhook-timestamp").and_then(|seconds| seconds.parse::<i64>().ok());
    let (Some(id), Some(seconds), Some(signatures)) = (header("webhook-id"), seconds, header("webhook-signature"))
    else {
        return Err(refusal("Send `webhook-id`, `webhook-timestamp` in seconds, and `webhook-signature`."));
    };
    if seconds.abs_diff(clock::now().micros() / 1_000_000) > limits::EVENT_SKEW_SECONDS.into() {
        let most = limits::EVENT_SKEW_SECONDS;
        return Err(refusal(&format!("`webhook-timestamp` is over {most} seconds from now. Sign each attempt anew.")));
    }
    let wrong = || refusal("The signature is not that of this source's secret, or there is no such source.");
    let tenant = api.store.find_tenant(tenant).await?.ok_or_else(wrong)?;
    let mut tx = api.store.begin(tenant).await?;
    let source = tx.event_sources().await?.into_iter().find(|source| source.name == *name);
    let (source, sealed) = source.zip(tx.event_secret(name).await?).ok_or_else(wrong)?;
    let secret = api.vault.open(tenant, &EventSource::place(name), &sealed).map_err(Problem::internal)?;
    let is_signed = signature::is_among(signatures, &signature::sign(secret.expose_secret(), id, seconds, body));
    is_signed.then(|| (tenant, source, id.into())).ok_or_else(wrong)
}
