//! Reading and changing one user or group.

use std::str::FromStr;

use actix_web::{
    HttpRequest, HttpResponse,
    http::header::LOCATION,
    web::{self, Data},
};
use remit_domain::{Invalid, ScimKind};
use remit_store::{ScimDraft, ScimKey, ScimRefusal, TenantTx};
use serde_json::Value;
use utoipa::IntoParams;
use uuid::Uuid;

use super::{
    answer, base_url, field, invalid_value, patch,
    resource::{Projection, draft, show},
};
use crate::{
    Api,
    auth::{Caller, Provisioner},
    http::{Attempt, Idempotency, Json, Path, Problem, Query, Result},
};

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub(crate) struct Endpoint {
    /// `Users` or `Groups`.
    #[param(value_type = String)]
    pub(super) endpoint: ScimKind,
}

impl FromStr for Endpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let kind = text.strip_suffix('s').and_then(|kind| kind.parse().ok());
        kind.map(|endpoint| Self { endpoint })
            .ok_or_else(|| Invalid(format!("expected `Users` or `Groups`, not `{text}`")))
    }
}

/// Get a user or a group. For provisioners.
#[utoipa::path(get, path = "/scim/v2/{endpoint}/{id}", tag = "scim",
    params(Endpoint, ("id" = String, Path), ("attributes" = Option<String>, Query), ("excludedAttributes" = Option<String>, Query)),
    responses((status = 200, description = "The resource.", body = Object, content_type = "application/scim+json")))]
pub(crate) async fn get_scim(
    Provisioner(caller): Provisioner,
    api: Data<Api>,
    request: HttpRequest,
    Path(Endpoint { endpoint: kind }): Path<Endpoint>,
    Query(query): Query<Value>,
) -> Result<HttpResponse> {
    let resource = load(&mut api.store.begin(caller.tenant()).await?, &request, kind, id_in(&request, kind)?).await?;
    Ok(answer(HttpResponse::Ok(), &Projection::asked(&query).of(kind, resource)))
}

/// Create a user or a group. For provisioners.
#[utoipa::path(post, path = "/scim/v2/{endpoint}", tag = "scim", params(Endpoint), request_body = Object,
    responses((status = 201, description = "The resource.", body = Object, content_type = "application/scim+json")))]
pub(crate) async fn create_scim(
    Provisioner(caller): Provisioner,
    api: Data<Api>,
    request: HttpRequest,
    Path(Endpoint { endpoint: kind }): Path<Endpoint>,
    Query(query): Query<Value>,
    key: Idempotency,
    body: Json<Value>,
) -> Result<HttpResponse> {
    let (mut draft, mut tx) = (draft(kind, &body.value)?, begin_change(&api, &caller).await?);
    if kind == ScimKind::User {
        draft.attributes.entry("active").or_insert(true.into());
    }
    let resource = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::Repeat(id) => load(&mut tx, &request, kind, id).await?,
        Attempt::First(memo) => {
            let id = put(&mut tx, None, &draft, &caller).await?;
            let resource = load(&mut tx, &request, kind, id).await?;
            memo.commit(tx, id).await?;
            api.bus.wake_any();
            resource
        }
    };
    let mut created = HttpResponse::Created();
    created.insert_header((LOCATION, resource["meta"]["location"].as_str().unwrap_or_default()));
    Ok(answer(created, &Projection::asked(&query).of(kind, resource)))
}

/// Replace a user or a group. For provisioners.
#[utoipa::path(put, path = "/scim/v2/{endpoint}/{id}", tag = "scim", params(Endpoint, ("id" = String, Path)), request_body = Object,
    responses((status = 200, description = "The resource.", body = Object, content_type = "application/scim+json")))]
pub(crate) async fn replace_scim(
    Provisioner(caller): Provisioner,
    api: Data<Api>,
    request: HttpRequest,
    Path(Endpoint { endpoint: kind }): Path<Endpoint>,
    Query(query): Query<Value>,
    body: Json<Value>,
) -> Result<HttpResponse> {
    let resource = change(&api, &caller, &request, kind, |old| {
        let mut new = body.value;
        if field(&new, "active").is_null() && !old["active"].is_null() {
            new["active"] = old["active"].clone();
        }
        Ok(new)
    })
    .await?;
    Ok(answer(HttpResponse::Ok(), &Projection::asked(&query).of(kind, resource)))
}

/// Change a user or a group with a PatchOp. All of its operations apply, or none. For provisioners.
#[utoipa::path(patch, path = "/scim/v2/{endpoint}/{id}", tag = "scim", params(Endpoint, ("id" = String, Path)), request_body = Object,
    responses((status = 200, description = "The resource.", body = Object, content_type = "application/scim+json")))]
pub(crate) async fn patch_scim(
    Provisioner(caller): Provisioner,
    api: Data<Api>,
    request: HttpRequest,
    Path(Endpoint { endpoint: kind }): Path<Endpoint>,
    Query(query): Query<Value>,
    body: Json<Value>,
) -> Result<HttpResponse> {
    let patched = move |mut resource| patch::apply(kind, &mut resource, &body.value).map(|()| resource);
    let resource = change(&api, &caller, &request, kind, patched).await?;
    Ok(answer(HttpResponse::Ok(), &Projection::asked(&query).of(kind, resource)))
}

/// Delete a group, or delete a user and deactivate their principal. For provisioners.
#[utoipa::path(delete, path = "/scim/v2/{endpoint}/{id}", tag = "scim", params(Endpoint, ("id" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_scim(
    Provisioner(caller): Provisioner,
    api: Data<Api>,
    request: HttpRequest,
    Path(Endpoint { endpoint: kind }): Path<Endpoint>,
) -> Result<HttpResponse> {
    let (id, mut tx) = (id_in(&request, kind)?, begin_change(&api, &caller).await?);
    load(&mut tx, &request, kind, id).await?;
    tx.delete_scim(kind, id, caller.actor()).await?;
    api.commit(tx).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn id_in(request: &HttpRequest, kind: ScimKind) -> Result<Uuid> {
    let text = request.match_info().query("id");
    kind.read_id(text).ok_or_else(|| Problem::unseen(kind.as_str(), text))
}

async fn begin_change(api: &Api, caller: &Caller) -> Result<TenantTx> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    Provisioner::of(caller.take_turn(&mut tx).await?)?;
    Ok(tx)
}

async fn load(tx: &mut TenantTx, request: &HttpRequest, kind: ScimKind, id: Uuid) -> Result<Value> {
    let found = tx.scim_resources(kind, &ScimKey { id: Some(id), ..ScimKey::default() }, None).await?.pop();
    found
        .map(|resource| show(resource, &base_url(request)))
        .ok_or_else(|| Problem::unseen(kind.as_str(), kind.spell_id(id)))
}

async fn put(tx: &mut TenantTx, id: Option<Uuid>, draft: &ScimDraft, caller: &Caller) -> Result<Uuid> {
    tx.put_scim(id, draft, caller.actor()).await?.map_err(|refusal| match refusal {
        ScimRefusal::Taken(key) => {
            Problem::conflict("uniqueness", format!("Another {} has `{key}` as its name or `externalId`.", draft.kind))
        }
        ScimRefusal::AnotherPerson => {
            let detail = "This user was once deactivated, and another `externalId` may be another person, who would \
                inherit their sessions. Rename or delete the old user, and create a new one.";
            Problem::conflict("uniqueness", detail)
        }
        ScimRefusal::UnknownMember(id) => invalid_value(format!("The member `{id}` has never been provisioned.")),
    })
}

async fn change(
    api: &Api,
    caller: &Caller,
    request: &HttpRequest,
    kind: ScimKind,
    edit: impl FnOnce(Value) -> Result<Value> + Send + 'static,
) -> Result<Value> {
    let (id, mut tx) = (id_in(request, kind)?, begin_change(api, caller).await?);
    let present = load(&mut tx, request, kind, id).await?;
    // Many operations on a large group take long enough to hold up other requests.
    let wanted = web::block(move || draft(kind, &edit(present)?)).await.map_err(Problem::internal)??;
    put(&mut tx, Some(id), &wanted, caller).await?;
    let resource = load(&mut tx, request, kind, id).await?;
    api.commit(tx).await?;
    Ok(resource)
}
