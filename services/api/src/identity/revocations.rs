//! Revoking tokens, and deactivating principals.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{PrincipalName, TenantId, TenantRole};
use remit_store::TokenStamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Api,
    auth::{Admin, Bearer, Caller},
    http::{Attempt, Idempotency, Json, Path, Problem, Result},
};

/// With neither key, the token that makes this request.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revoke {
    /// One token of this tenant. Whoever has it may revoke it.
    #[schema(write_only)]
    token: Option<String>,
    /// Every token issued to this principal so far. For that principal, and for admins.
    principal: Option<PrincipalName>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PrincipalState {
    active: bool,
}

/// Revoke tokens. They are refused from the next request on, and their streams close.
#[utoipa::path(post, path = "/v1/revocations", tag = "identity", request_body = Revoke, responses((status = 204, description = "They are revoked.")))]
pub(crate) async fn revoke_tokens(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Json<Revoke>,
) -> Result<HttpResponse> {
    let stamp = match (&body.value.token, &body.value.principal) {
        (Some(_), Some(_)) => return Err(Problem::invalid("invalid_body", "Give `token` or `principal`, not both.")),
        (Some(token), None) => stamp_in(&api, caller.tenant(), token.trim()).await?,
        (None, _) => caller.token.clone(),
    };
    let mut tx = api.store.begin(caller.tenant()).await?;
    if let Attempt::First(memo) = key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        // Once this has returned, no change that was queued with the token can still commit.
        let caller = caller.take_turn(&mut tx).await?;
        match &body.value.principal {
            None => tx.revoke_token(&stamp, caller.actor()).await?,
            Some(name) if *name == caller.rights.name || caller.rights.tenant_roles.contains(&TenantRole::Admin) => {
                let unknown = || {
                    Problem::not_found(format!(
                        "`{name}` has never been named or signed in here. Deactivate them to keep them out."
                    ))
                };
                tx.revoke_tokens_of(caller.directory().id_of(name).ok_or_else(unknown)?, caller.actor()).await?;
            }
            Some(_) => return Err(Problem::forbidden("Only the tenant's admins revoke someone else's tokens.")),
        }
        memo.commit(tx, String::new()).await?;
    }
    Ok(HttpResponse::NoContent().finish())
}

async fn stamp_in(api: &Api, tenant: TenantId, token: &str) -> Result<TokenStamp> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Problem::invalid("invalid_body", format!("`token` is not a live token of this tenant. {cause}"))
    };
    let blame = |problem: Problem| if problem.is_passing() { problem } else { refuse(&problem) };
    let bearer = Bearer::check(api, token).await.map_err(blame)?;
    let stamp = bearer.stamp().filter(|(own, _)| *own == tenant).map(|(_, stamp)| stamp.clone());
    stamp.ok_or_else(|| refuse(&"It is another's."))
}

/// Deactivate a principal, or bring it back. Its runs stop, its streams close and its approvals are void. For admins.
#[utoipa::path(put, path = "/v1/principals/{name}", tag = "identity", params(("name" = String, Path)), request_body = PrincipalState,
    responses((status = 200, description = "Its state.", body = PrincipalState)))]
pub(crate) async fn set_principal(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<PrincipalName>,
    body: Json<PrincipalState>,
) -> Result<HttpResponse> {
    if name == admin.rights.name && !body.value.active {
        return Err(Problem::conflict(
            "own_account",
            "You cannot deactivate yourself, which could leave the tenant with no admin.",
        ));
    }
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    tx.set_active(&name, body.value.active, admin.actor()).await?;
    api.commit(tx).await?;
    Ok(HttpResponse::Ok().json(body.value))
}
