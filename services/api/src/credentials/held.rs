//! The secrets that scopes and users give for a credential. A user's is a connection.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{CredentialName, CredentialTerms, HeldBy, PrincipalKind, Scope, ScopeName, Timestamp};
use remit_store::{Holder, InquiryKind, TenantTx};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::{refuse, tidy_secret};
use crate::{
    Api,
    auth::Caller,
    http::{Json, Page, Path, Problem, Result},
    inquiry,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScopeSecret {
    #[schema(value_type = String, write_only)]
    secret: SecretString,
}

/// A `secret`, or for OAuth the `code` that the caller's own authorization request has brought.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Connect {
    #[schema(value_type = Option<String>, write_only)]
    secret: Option<SecretString>,
    #[schema(value_type = Option<String>, write_only)]
    code: Option<SecretString>,
    #[schema(value_type = Option<String>, write_only)]
    code_verifier: Option<SecretString>,
    redirect_uri: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Connection {
    name: CredentialName,
    #[serde(flatten)]
    terms: CredentialTerms,
    /// Null if the caller has not connected it.
    connected_at: Option<Timestamp>,
}

/// Hold the configuration first, so that a secret is stored under the terms that its giver could see.
async fn terms(tx: &mut TenantTx, name: &CredentialName, per: HeldBy) -> Result<CredentialTerms> {
    let found = tx.credentials(None, i64::MAX).await?.into_iter().find(|one| one.name == *name && one.terms.per == per);
    found
        .map(|one| one.terms)
        .ok_or_else(|| Problem::not_found(format!("There is no credential `{name}` that is per {per}.")))
}

async fn store(
    api: &Api,
    tx: &mut TenantTx,
    caller: &Caller,
    (name, holder): (&CredentialName, &Holder),
    secret: &SecretString,
) -> Result<()> {
    let sealed = api.vault.seal(caller.tenant(), &holder.place(name), secret).map_err(Problem::internal)?;
    Ok(tx.put_secret(name, holder, &sealed, caller.actor()).await?)
}

async fn delete(mut tx: TenantTx, caller: &Caller, name: &CredentialName, holder: &Holder) -> Result<HttpResponse> {
    if !tx.delete_held_secret(name, holder, Some(caller.actor())).await? {
        return Err(Problem::not_found(format!("There is no such secret for `{name}`.")));
    }
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Give a scope's own secret for a credential that is per scope. For the scope's admins.
#[utoipa::path(put, path = "/v1/scopes/{name}/credentials/{credential}", tag = "credentials",
    params(("name" = String, Path), ("credential" = String, Path)), request_body = ScopeSecret, responses((status = 204, description = "It is stored.")))]
pub(crate) async fn set_scope_secret(
    caller: Caller,
    api: Data<Api>,
    (Path(scope), Path(name)): (Path<ScopeName>, Path<CredentialName, 1>),
    body: Json<ScopeSecret>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    caller.take_turn(&mut tx).await?.must_manage(&scope)?;
    terms(&mut tx, &name, HeldBy::Scope).await?;
    store(
        &api,
        &mut tx,
        &caller,
        (&name, &Holder::Scope(Scope::Named(scope))),
        &tidy_secret("secret", &body.value.secret)?,
    )
    .await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Remove a scope's own secret. For the scope's admins.
#[utoipa::path(delete, path = "/v1/scopes/{name}/credentials/{credential}", tag = "credentials",
    params(("name" = String, Path), ("credential" = String, Path)), responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_scope_secret(
    caller: Caller,
    api: Data<Api>,
    (Path(scope), Path(name)): (Path<ScopeName>, Path<CredentialName, 1>),
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    caller.take_turn(&mut tx).await?.must_manage(&scope)?;
    delete(tx, &caller, &name, &Holder::Scope(Scope::Named(scope))).await
}

/// An agent could otherwise put an account of its own choice in the place of its user's.
fn own_holder(caller: &Caller) -> Result<Holder> {
    let is_agent =
        [&caller.rights.name].into_iter().chain(&caller.rights.via).any(|name| name.kind == PrincipalKind::Agent);
    let refusal = || Problem::forbidden("Connections are for users and apps, and not for agents.");
    (!is_agent).then(|| Holder::Scope(Scope::Personal(caller.rights.id()))).ok_or_else(refusal)
}

/// List the credentials that are per user, and which of them the caller has connected.
#[utoipa::path(get, path = "/v1/connections", tag = "credentials", responses((status = 200, description = "In order of name.", body = Page<Connection>)))]
pub(crate) async fn list_connections(caller: Caller, api: Data<Api>) -> Result<HttpResponse> {
    let (holder, mut tx) = (own_holder(&caller)?, api.store.begin(caller.tenant()).await?);
    let (held, all) = (tx.secrets_held_by(&holder).await?, tx.credentials(None, i64::MAX).await?);
    let items = all.into_iter().filter(|one| one.terms.per == HeldBy::User).map(|one| Connection {
        connected_at: held.iter().find(|(name, _)| *name == one.name).map(|(_, at)| *at),
        name: one.name,
        terms: one.terms,
    });
    Ok(HttpResponse::Ok().json(Page { items: items.collect(), next: None }))
}

/// Connect the caller's own account. With a code, it waits until that has been exchanged.
#[utoipa::path(put, path = "/v1/connections/{name}", tag = "credentials", params(("name" = String, Path)), request_body = Connect,
    responses((status = 204, description = "It is connected.")))]
pub(crate) async fn set_connection(
    caller: Caller,
    api: Data<Api>,
    Path(name): Path<CredentialName>,
    body: Json<Connect>,
) -> Result<HttpResponse> {
    let (holder, mut tx) = (own_holder(&caller)?, api.store.begin(caller.tenant()).await?);
    caller.take_turn(&mut tx).await?;
    let Connect { secret, code, code_verifier, redirect_uri } = body.value;
    if terms(&mut tx, &name, HeldBy::User).await?.oauth.is_none() {
        let secret = tidy_secret("secret", &secret.ok_or_else(|| refuse("secret", "it is missing"))?)?;
        store(&api, &mut tx, &caller, (&name, &holder), &secret).await?;
        return Ok(tx.commit().await.map(|()| HttpResponse::NoContent().finish())?);
    }
    let code = tidy_secret(
        "code",
        &code.ok_or_else(|| refuse("code", "this credential is connected by OAuth, so give its code"))?,
    )?;
    let verifier = code_verifier.as_ref().map(ExposeSecret::expose_secret);
    let pending = json!({"code": code.expose_secret(), "code_verifier": verifier, "redirect_uri": redirect_uri});
    store(&api, &mut tx, &caller, (&name, &holder), &pending.to_string().into()).await?;
    let subject = holder.place(&name);
    tx.inquire(InquiryKind::Tokens, &subject, caller.rights.id(), false).await?;
    tx.commit().await?;
    match inquiry::outcome(&api, caller.tenant(), (InquiryKind::Tokens, &subject), Instant::now() + inquiry::PATIENCE)
        .await?
    {
        Some(state) if !state.is_open => state
            .error
            .map_or(Ok(HttpResponse::NoContent().finish()), |cause| Err(Problem::invalid("not_connected", cause))),
        _ => Err(Problem::conflict("not_connected", "No worker has exchanged the code yet. Look again in a minute.")),
    }
}

/// Disconnect the caller's own account. Remit forgets its tokens, and does not revoke them.
#[utoipa::path(delete, path = "/v1/connections/{name}", tag = "credentials", params(("name" = String, Path)), responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_connection(
    caller: Caller,
    api: Data<Api>,
    Path(name): Path<CredentialName>,
) -> Result<HttpResponse> {
    let holder = own_holder(&caller)?;
    delete(api.store.begin(caller.tenant()).await?, &caller, &name, &holder).await
}
