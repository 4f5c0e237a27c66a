//! Webhooks. Each belongs to whoever made it, and is sent what they may read.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{
    AgentName, Endpoint, NoticeId, NoticeStatus, RunId, Timestamp, WebhookDialect, WebhookEvent, WebhookId, limits,
    names,
};
use remit_platform::{clock, signature};
use remit_store::{Notice, TenantTx, Webhook};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result, page_size},
    sessions::find_agent,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateWebhook {
    url: Endpoint,
    /// By default `run.ended`, `approval.needed` and `question.asked`.
    events: Option<Vec<WebhookEvent>>,
    /// Only this agent's.
    agent: Option<AgentName>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Webhook)]
struct WebhookView {
    id: WebhookId,
    owner: String,
    via: Option<String>,
    url: Endpoint,
    events: Vec<WebhookEvent>,
    agent: Option<AgentName>,
    created_at: Timestamp,
    /// What its deliveries are signed with. It is shown once, when it is made.
    secret: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Deliveries {
    #[param(value_type = Option<String>)]
    cursor: Option<Timestamp>,
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WebhookDelivery)]
struct DeliveryView {
    /// Its `webhook-id`, the same at each attempt.
    id: NoticeId,
    event: WebhookEvent,
    run: RunId,
    status: NoticeStatus,
    attempts: u32,
    /// Of the last attempt.
    error: Option<String>,
    created_at: Timestamp,
    attempted_at: Option<Timestamp>,
    next_attempt_at: Option<Timestamp>,
}

impl WebhookView {
    fn new(
        Webhook { id, owner, url, events, agent, created_at, .. }: Webhook,
        secret: Option<String>,
        caller: &Caller,
    ) -> Self {
        let name = |id| names::principal(caller.directory(), id);
        Self { id, owner: name(owner.principal), via: owner.via.map(name), url, events, agent, created_at, secret }
    }
}

impl From<Notice> for DeliveryView {
    fn from(Notice { id, event, run, status, attempts, error, created_at, attempted_at, due_at, .. }: Notice) -> Self {
        Self { id, event, run, status, attempts, error, created_at, attempted_at, next_attempt_at: due_at }
    }
}

/// Be told when a run ends, waits for someone or has news, of those that the caller may see.
#[utoipa::path(post, path = "/v1/webhooks", tag = "webhooks", request_body = CreateWebhook,
    responses((status = 201, description = "The webhook, with its secret.", body = WebhookView)))]
pub(crate) async fn create_webhook(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Json<CreateWebhook>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            let webhook = find(&mut tx, &caller, id, false).await?;
            return Ok(HttpResponse::Created().json(WebhookView::new(webhook, None, &caller)));
        }
    };
    let CreateWebhook { url, events, agent } = body.value;
    let events = events.unwrap_or(WebhookEvent::USUAL.into());
    if events.is_empty() {
        return Err(Problem::invalid_body(KeyPath::of("events").fault("name at least one, or leave it out")));
    }
    if let Some(agent) = &agent {
        find_agent(&mut tx, &caller, agent).await?;
    }
    tx.hold_name("webhooks").await?;
    let present = tx.webhooks(None).await?;
    if present.len() >= limits::WEBHOOKS
        || present.iter().filter(|one| one.owner.principal == caller.rights.id()).count() >= limits::OWN_WEBHOOKS
    {
        let detail = format!(
            "A principal has up to {} webhooks, and a tenant {}. Delete one.",
            limits::OWN_WEBHOOKS,
            limits::WEBHOOKS
        );
        return Err(Problem::conflict("too_many_webhooks", detail));
    }
    let (id, dialect, secret) = (clock::new_id(), WebhookDialect::Standard, signature::new_secret());
    let webhook =
        Webhook { id, owner: caller.actor(), dialect, url, events, agent, task: None, created_at: clock::now() };
    add(&api, &mut tx, &caller, &webhook, secret.clone()).await?;
    memo.commit(tx, id).await?;
    Ok(HttpResponse::Created().json(WebhookView::new(webhook, Some(secret), &caller)))
}

pub(crate) async fn add(
    api: &Api,
    tx: &mut TenantTx,
    caller: &Caller,
    webhook: &Webhook,
    secret: String,
) -> Result<()> {
    let name = webhook.secret_name().map_err(Problem::internal)?;
    Ok(tx
        .add_webhook(webhook, &api.vault.seal(caller.tenant(), &name, &secret.into()).map_err(Problem::internal)?)
        .await?)
}

/// List the caller's webhooks. An admin sees everyone's.
#[utoipa::path(get, path = "/v1/webhooks", tag = "webhooks", responses((status = 200, description = "Oldest first.", body = Page<WebhookView>)))]
pub(crate) async fn list_webhooks(caller: Caller, api: Data<Api>) -> Result<HttpResponse> {
    let all = api.store.begin(caller.tenant()).await?.webhooks(None).await?;
    let items = all
        .into_iter()
        .filter(|one| caller.is_admin() || is_own(one, &caller))
        .map(|one| WebhookView::new(one, None, &caller));
    Ok(HttpResponse::Ok().json(Page { items: items.collect(), next: None }))
}

/// Delete a webhook, and its deliveries. For its owner, and admins.
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "webhooks", params(("id" = String, Path)), responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_webhook(caller: Caller, api: Data<Api>, Path(id): Path<WebhookId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    find(&mut tx, &caller, id, caller.is_admin()).await?;
    tx.delete_webhook(id, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// List what has been sent to a webhook, and what came of it. For its owner.
#[utoipa::path(get, path = "/v1/webhooks/{id}/deliveries", tag = "webhooks", params(("id" = String, Path), Deliveries),
    responses((status = 200, description = "Newest first.", body = Page<DeliveryView>)))]
pub(crate) async fn list_deliveries(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<WebhookId>,
    Query(query): Query<Deliveries>,
) -> Result<HttpResponse> {
    let (size, mut tx) = (page_size(query.limit)?, api.store.begin(caller.tenant()).await?);
    find(&mut tx, &caller, id, false).await?;
    let notices = tx.notices(id, query.cursor, size as i64 + 1).await?;
    Ok(HttpResponse::Ok().json(Page::of(
        notices,
        size,
        |notice| notice.created_at,
        |notice| Some(DeliveryView::from(notice)),
    )))
}

/// Send a delivery again, as the owner may read it now. For its webhook's owner.
#[utoipa::path(post, path = "/v1/webhooks/{id}/deliveries/{delivery}/redeliver", tag = "webhooks", params(("id" = String, Path), ("delivery" = String, Path)),
    responses((status = 200, description = "It is due.", body = DeliveryView)))]
pub(crate) async fn redeliver(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<WebhookId>,
    Path(notice): Path<NoticeId, 1>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    find(&mut tx, &caller, id, false).await?;
    let notice = tx.redeliver(id, notice, caller.actor()).await?.ok_or_else(|| Problem::unseen("delivery", notice))?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(DeliveryView::from(notice)))
}

/// A person has those that apps have made for them, and an app only those that it made.
fn is_own(webhook: &Webhook, caller: &Caller) -> bool {
    webhook.owner.principal == caller.rights.id() && caller.actor().via.is_none_or(|via| webhook.owner.via == Some(via))
}

async fn find(tx: &mut TenantTx, caller: &Caller, id: WebhookId, anyones: bool) -> Result<Webhook> {
    tx.webhook(id)
        .await?
        .filter(|one| one.task.is_none() && (anyones || is_own(one, caller)))
        .ok_or_else(|| Problem::unseen("webhook", id))
}
