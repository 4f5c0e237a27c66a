//! Client secrets, with which an app or a peer signs in without an identity provider.

use std::time::Duration;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{PrincipalId, PrincipalKind, PrincipalName, SecretId, Timestamp, limits};
use remit_platform::clock;
use remit_store::{ClientSecret, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::{Admin, Issued},
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result, page_size},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateSecret {
    /// By default, never.
    expires: Option<Timestamp>,
    /// To rotate: the principal's other secrets expire in this many seconds.
    retire_others_in: Option<u32>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Secret)]
struct SecretView {
    id: SecretId,
    client_id: PrincipalId,
    /// Only in the answer that created it. Remit keeps a hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret: Option<String>,
    created_at: Timestamp,
    expires: Option<Timestamp>,
    /// To the minute.
    last_used: Option<Timestamp>,
}

impl From<ClientSecret> for SecretView {
    fn from(ClientSecret { id, principal, created_at, expires, last_used, .. }: ClientSecret) -> Self {
        Self { id, client_id: principal, client_secret: None, created_at, expires, last_used }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct SecretListing {
    #[param(value_type = Option<String>)]
    cursor: Option<SecretId>,
    limit: Option<usize>,
}

/// Create a secret for an app or a peer. It is shown once. For admins.
#[utoipa::path(post, path = "/v1/principals/{name}/secrets", tag = "identity", params(("name" = String, Path)),
    request_body = CreateSecret, responses((status = 201, description = "The secret.", body = SecretView)))]
pub(crate) async fn create_secret(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<PrincipalName>,
    key: Idempotency,
    body: Json<CreateSecret>,
) -> Result<HttpResponse> {
    if name.kind == PrincipalKind::User {
        let detail = "People sign in at their identity provider. A secret is for `app:NAME` or `agent:NAME`.";
        return Err(Problem::invalid("invalid_body", detail));
    }
    let (now, mut tx) = (clock::now(), api.store.begin(admin.tenant()).await?);
    Admin::still(&admin, &mut tx).await?;
    let held = tx.secrets_of(&name).await?;
    let memo = match key.attempt(&mut tx, admin.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            let secret = find(&mut tx, &name, id).await?;
            return Ok(HttpResponse::Created().json(SecretView::from(secret)));
        }
    };
    let CreateSecret { expires, retire_others_in } = body.value;
    if expires.is_some_and(|end| end <= now) {
        return Err(Problem::invalid_body(KeyPath::of("expires").fault("that time has passed")));
    }
    let others_until = retire_others_in.map(|seconds| now + Duration::from_secs(seconds.into()));
    if retire_others_in != Some(0) && held.iter().filter(|one| one.is_live(now)).count() >= limits::CLIENT_SECRETS {
        let detail = format!("`{name}` has {} live secrets, which is the limit. Delete one.", limits::CLIENT_SECRETS);
        return Err(Problem::conflict("too_many", detail));
    }
    let (text, fingerprint) = Issued::Secret.mint(admin.tenant())?;
    let id = tx.add_secret(&name, fingerprint, expires, others_until, admin.actor()).await?;
    let secret = find(&mut tx, &name, id).await?;
    memo.commit(tx, id).await?;
    Ok(HttpResponse::Created().json(SecretView { client_secret: Some(text), ..secret.into() }))
}

/// List a principal's secrets, without their values. For admins.
#[utoipa::path(get, path = "/v1/principals/{name}/secrets", tag = "identity", params(("name" = String, Path), SecretListing),
    responses((status = 200, description = "Oldest first.", body = Page<SecretView>)))]
pub(crate) async fn list_secrets(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<PrincipalName>,
    Query(query): Query<SecretListing>,
) -> Result<HttpResponse> {
    let mut secrets = api.store.begin(admin.tenant()).await?.secrets_of(&name).await?;
    secrets.retain(|secret| Some(secret.id) > query.cursor);
    let page = Page::of(secrets, page_size(query.limit)?, |secret| secret.id, |secret| Some(SecretView::from(secret)));
    Ok(HttpResponse::Ok().json(page))
}

/// Delete a secret, and revoke the tokens that were issued for it. For admins.
#[utoipa::path(delete, path = "/v1/principals/{name}/secrets/{id}", tag = "identity",
    params(("name" = String, Path), ("id" = String, Path)), responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_secret(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<PrincipalName>,
    Path(id): Path<SecretId, 1>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    let secret = find(&mut tx, &name, id).await?;
    tx.delete_secret(&secret, admin.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn find(tx: &mut TenantTx, owner: &PrincipalName, id: SecretId) -> Result<ClientSecret> {
    let found = tx.secrets_of(owner).await?.into_iter().find(|secret| secret.id == id);
    found.ok_or_else(|| Problem::not_found(format!("`{owner}` has no secret {id}.")))
}
