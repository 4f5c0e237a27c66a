//! A tenant's issuers. Whoever can change them can sign in as anyone there, so that is for operators.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{PrincipalKind, PrincipalName, TenantId, TenantName, limits};
use remit_store::{Issuer, IssuerTaken};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    Api,
    auth::{Keys, Operator, key_url},
    http::{Fault, Json, KeyPath, Path, Problem, Result},
};

/// A token with this `iss` and `aud`, signed by one of its keys, speaks for the tenant.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TrustIssuer {
    issuer: String,
    audience: String,
    /// A JSON Web Key Set of public keys. With neither this nor `jwks_uri`, they are found by OpenID Connect discovery.
    #[schema(value_type = Option<Object>)]
    jwks: Option<Value>,
    jwks_uri: Option<String>,
    /// The claim that names the principal; by default `sub`. Dots go into nested claims.
    subject_claim: Option<String>,
    /// The claim that lists its groups; by default `groups`.
    groups_claim: Option<String>,
    /// For an audience that is an app's own: its tokens are good only for that app to exchange.
    exchanged_by: Option<PrincipalName>,
    login: Option<LoginClient>,
}

/// The public client at the issuer with which `remit login` and the console sign people in. Anyone can read this.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LoginClient {
    client_id: String,
    /// By default `openid offline_access`.
    scope: Option<String>,
    /// Further parameters that the issuer wants, such as `audience` or `resource`.
    #[serde(default, deserialize_with = "remit_domain::json::or_empty")]
    parameters: BTreeMap<String, String>,
    /// If the issuer wants another client for browsers than for the device flow.
    #[serde(skip_serializing_if = "Option::is_none")]
    console_client_id: Option<String>,
    /// The origin of the issuer's token endpoint, if that is not the issuer's own. The console can reach no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    token_origin: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Issuers {
    issuers: Vec<TrustIssuer>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Login {
    issuer: String,
    audience: String,
    client_id: String,
    console_client_id: String,
    /// Those of the issuer that the console may call.
    pub(crate) origins: Vec<String>,
    scope: String,
    parameters: BTreeMap<String, String>,
}

/// Show a tenant's issuers. For operators.
#[utoipa::path(get, path = "/v1/tenants/{name}/issuers", tag = "tenants", params(("name" = String, Path)),
    responses((status = 200, description = "All of them.", body = Issuers)))]
pub(crate) async fn get_issuers(_: Operator, api: Data<Api>, Path(name): Path<TenantName>) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(stored(&api, tenant(&api, &name).await?).await?))
}

/// Replace a tenant's issuers. One that is left out is refused from the next request on. For operators.
#[utoipa::path(put, path = "/v1/tenants/{name}/issuers", tag = "tenants", params(("name" = String, Path)),
    request_body = Issuers, responses((status = 200, description = "All of them.", body = Issuers)))]
pub(crate) async fn set_issuers(
    operator: Operator,
    api: Data<Api>,
    Path(name): Path<TenantName>,
    body: Json<Issuers>,
) -> Result<HttpResponse> {
    let (id, wanted) = (tenant(&api, &name).await?, check(&api, &body.value.issuers).map_err(Problem::invalid_body)?);
    let (access, mut tx) = (api.store.access(id).await?, api.store.begin(id).await?);
    tx.hold_configuration(&access).await?;
    tx.replace_issuers(&wanted, &operator.subject).await??;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(stored(&api, id).await?))
}

/// Say where and how a tenant's people sign in.
#[utoipa::path(get, path = "/v1/tenants/{name}/login", tag = "identity", params(("name" = String, Path)),
    responses((status = 200, description = "The issuer, and the client to use there.", body = Login),
        (status = 404, description = "There is no such tenant, or it has no such client.", body = Problem,
            content_type = "application/problem+json")))]
pub(crate) async fn get_login(api: Data<Api>, Path(name): Path<TenantName>) -> Result<HttpResponse> {
    let none = || Problem::not_found(format!("No tenant `{name}` has an issuer with a `login`. Ask its operator."));
    Ok(HttpResponse::Ok().json(login_of(&api, &name).await?.ok_or_else(none)?))
}

pub(crate) async fn login_of(api: &Api, tenant: &TenantName) -> Result<Option<Login>> {
    let Some(id) = api.store.find_tenant(tenant).await? else { return Ok(None) };
    Ok(stored(api, id).await?.issuers.into_iter().find_map(|TrustIssuer { issuer, audience, login, .. }| {
        let LoginClient { client_id, scope, parameters, console_client_id, token_origin } = login?;
        Some(Login {
            origins: [&issuer].into_iter().chain(&token_origin).filter_map(|url| origin(url).ok()).collect(),
            console_client_id: console_client_id.unwrap_or_else(|| client_id.clone()),
            scope: scope.unwrap_or("openid offline_access".into()),
            issuer,
            audience,
            client_id,
            parameters,
        })
    }))
}

/// It goes into a content security policy, where a URL's host could otherwise be a wildcard, or end the directive.
fn origin(url: &str) -> Result<String, String> {
    let origin = key_url(url).map_err(|cause| cause.to_string())?.origin().ascii_serialization();
    let is_plain = origin.chars().all(|letter| letter.is_ascii_alphanumeric() || ":/.-[]".contains(letter));
    is_plain.then_some(origin).ok_or_else(|| "expected a host of letters, digits, dots and hyphens".into())
}

async fn tenant(api: &Api, name: &TenantName) -> Result<TenantId> {
    api.store.find_tenant(name).await?.ok_or_else(|| Problem::not_found(format!("There is no tenant `{name}`.")))
}

async fn stored(api: &Api, tenant: TenantId) -> Result<Issuers> {
    let show = |issuer: Issuer| -> anyhow::Result<TrustIssuer> {
        Ok(TrustIssuer {
            issuer: issuer.issuer,
            audience: issuer.audience,
            jwks: issuer.jwks.as_deref().map(serde_json::from_str).transpose()?,
            jwks_uri: issuer.jwks_uri,
            subject_claim: Some(issuer.subject_claim),
            groups_claim: Some(issuer.groups_claim),
            exchanged_by: issuer.exchanged_by.as_deref().map(str::parse).transpose()?,
            login: issuer.login.as_deref().map(serde_json::from_str).transpose()?,
        })
    };
    let issuers = api.store.begin(tenant).await?.issuers().await?.into_iter().map(|stored| show(stored.issuer));
    Ok(Issuers { issuers: issuers.collect::<Result<_, _>>().map_err(Problem::internal)? })
}

impl From<IssuerTaken> for Problem {
    fn from(IssuerTaken(taken): IssuerTaken) -> Self {
        let Issuer { issuer, audience, .. } = *taken;
        Self::conflict(
            "issuer_taken",
            format!("The issuer `{issuer}` with the audience `{audience}` names a tenant already."),
        )
    }
}

pub(super) fn check(api: &Api, issuers: &[TrustIssuer]) -> Result<Vec<Issuer>, Fault> {
    let check_one = |(place, one): (usize, &TrustIssuer)| {
        let (path, earlier) = (KeyPath::of("issuers").index(place), &issuers[..place]);
        if api.verifier.is_reserved(&one.issuer, &one.audience) {
            return Err(path.fault("this issuer and audience are the service's own"));
        }
        if earlier.iter().any(|other| (&other.issuer, &other.audience) == (&one.issuer, &one.audience)) {
            return Err(path.fault("this issuer and audience are listed twice"));
        }
        if one.login.is_some() && earlier.iter().any(|other| other.login.is_some()) {
            return Err(path.key("login").fault("only one issuer may have a `login`"));
        }
        one.check(path)
    };
    if issuers.len() > limits::ISSUERS {
        return Err(KeyPath::of("issuers").fault(format!("a tenant has at most {}", limits::ISSUERS)));
    }
    issuers.iter().enumerate().map(check_one).collect()
}

impl TrustIssuer {
    fn check(&self, path: KeyPath) -> Result<Issuer, Fault> {
        let text = |path: KeyPath, text: &str| {
            let fits = (1..=limits::FOREIGN_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control);
            let rule = || format!("expected 1 to {} bytes, with no control character", limits::FOREIGN_NAME_BYTES);
            fits.then(|| text.to_owned()).ok_or_else(|| path.fault(rule()))
        };
        let (issuer, audience) = (text(path.key("issuer"), &self.issuer)?, text(path.key("audience"), &self.audience)?);
        let discoverable =
            || key_url(&issuer).map(drop).map_err(|cause| path.key("issuer").fault(format!("for discovery, {cause}")));
        let jwks_uri = match (&self.jwks, &self.jwks_uri) {
            (Some(_), Some(_)) => return Err(path.fault("give `jwks` or `jwks_uri`, not both")),
            (Some(jwks), None) => Keys::read(jwks).map(|_| None).map_err(|cause| path.key("jwks").fault(cause))?,
            (None, Some(uri)) => Some(key_url(uri).map_err(|cause| path.key("jwks_uri").fault(cause))?.into()),
            (None, None) => discoverable().map(|()| None)?,
        };
        if let Some(login) = &self.login {
            text(path.key("login").key("client_id"), &login.client_id)?;
            if let Some(id) = &login.console_client_id {
                text(path.key("login").key("console_client_id"), id)?;
            }
            if let Some(url) = &login.token_origin {
                origin(url).map_err(|cause| path.key("login").key("token_origin").fault(cause))?;
            }
            discoverable()?;
        }
        match &self.exchanged_by {
            Some(app) if app.kind == PrincipalKind::User => {
                return Err(path.key("exchanged_by").fault("only an app or an agent acts for someone"));
            }
            Some(_) if self.login.is_some() => return Err(path.fault("give `exchanged_by` or `login`, not both")),
            _ => {}
        }
        Ok(Issuer {
            jwks: self.jwks.as_ref().map(Value::to_string),
            jwks_uri,
            subject_claim: text(path.key("subject_claim"), self.subject_claim.as_deref().unwrap_or("sub"))?,
            groups_claim: text(path.key("groups_claim"), self.groups_claim.as_deref().unwrap_or("groups"))?,
            exchanged_by: self.exchanged_by.as_ref().map(ToString::to_string),
            login: self.login.as_ref().map(|login| serde_json::json!(login).to_string()),
            issuer,
            audience,
        })
    }
}
