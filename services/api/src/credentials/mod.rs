//! Credentials for models, tools and hooks. A secret goes in, and no route gives it back.

mod held;

use std::collections::BTreeSet;

use actix_web::{HttpResponse, http::header::HeaderName, web::Data};
use remit_domain::{
    CredentialName, CredentialTerms, Definitions, HeldBy, HostPattern, OAuthClient, Timestamp, json::or_empty, limits,
};
use remit_store::{Credential, CredentialInfo, Holder};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(crate) use self::held::*;
use crate::{
    Api,
    auth::Admin,
    http::{Json, KeyPath, Page, Path, Problem, Query, Result, page_size},
};

/// The adapters set these themselves.
pub(crate) const RESERVED_HEADERS: [&str; 6] =
    ["host", "content-type", "content-length", "transfer-encoding", "connection", "idempotency-key"];

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetCredential {
    /// Printable ASCII. Space and line ends around it are dropped. With `oauth`, the client's secret, if it has one.
    #[schema(value_type = Option<String>, write_only)]
    secret: Option<SecretString>,
    /// The header to send it in. By default `Authorization`.
    header: Option<String>,
    /// Goes before the secret. By default `Bearer ` in `Authorization`, and nothing in any other header.
    prefix: Option<String>,
    /// It is sent to no others. Required, unless it is per tenant.
    #[serde(default, deserialize_with = "or_empty")]
    hosts: BTreeSet<HostPattern>,
    /// By default `tenant`, or `user` with an `authorize_url`.
    per: Option<HeldBy>,
    oauth: Option<OAuthClient>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Credential)]
struct CredentialView {
    name: CredentialName,
    header: String,
    prefix: String,
    #[serde(flatten)]
    terms: CredentialTerms,
    updated_at: Timestamp,
}

impl From<CredentialInfo> for CredentialView {
    fn from(CredentialInfo { name, header, prefix, terms, updated_at }: CredentialInfo) -> Self {
        Self { name, header, prefix, terms, updated_at }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    #[param(value_type = Option<String>)]
    cursor: Option<CredentialName>,
    limit: Option<usize>,
}

/// Store a credential, or replace it. For admins. A change of `hosts`, `per` or `oauth` removes scopes' and users' secrets.
#[utoipa::path(put, path = "/v1/credentials/{name}", tag = "credentials", params(("name" = String, Path)),
    request_body = SetCredential, responses((status = 200, description = "The credential, without its secret.", body = CredentialView)))]
pub(crate) async fn set_credential(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<CredentialName>,
    body: Json<SetCredential>,
) -> Result<HttpResponse> {
    let SetCredential { secret, header, prefix, hosts, per, oauth } = body.value;
    let signs_in = oauth.as_ref().is_some_and(|client| client.authorize_url.is_some());
    let terms =
        CredentialTerms { hosts, per: per.unwrap_or(if signs_in { HeldBy::User } else { HeldBy::Tenant }), oauth };
    check_terms(&terms, signs_in, secret.is_some())?;
    let secret = secret.map(|secret| tidy_secret("secret", &secret)).transpose()?;
    let header = HeaderName::try_from(header.as_deref().unwrap_or("authorization")).ok();
    let header = header
        .filter(|header| header.as_str().len() <= limits::NAME_BYTES && !RESERVED_HEADERS.contains(&header.as_str()));
    let header = header.ok_or_else(|| {
        refuse("header", format!("expected a header's name, other than {}", RESERVED_HEADERS.join(", ")))
    })?;
    let prefix = prefix.unwrap_or_else(|| if header == "authorization" { "Bearer ".into() } else { String::new() });
    if !is_printable(&prefix, limits::NAME_BYTES) {
        return Err(refuse("prefix", format!("expected up to {} bytes of printable ASCII", limits::NAME_BYTES)));
    }

    let seal =
        |place: &str, secret: &SecretString| api.vault.seal(admin.tenant(), &place, secret).map_err(Problem::internal);
    let (own, of_client) = if terms.oauth.is_some() { (None, secret) } else { (secret, None) };
    let sealed = own.map(|secret| seal(name.as_str(), &secret)).transpose()?.unwrap_or_default();
    let is_own_client = terms.oauth.is_some() && !signs_in;
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    let stored = tx
        .put_credential(&name, Credential { header: header.to_string(), prefix, sealed, terms }, admin.actor())
        .await?;
    let no_token_yet = is_own_client.then(|| (Holder::Tenant, "{}".into()));
    for (holder, secret) in of_client.map(|secret| (Holder::Client, secret)).into_iter().chain(no_token_yet) {
        tx.put_secret(&name, &holder, &seal(&holder.place(&name), &secret)?, admin.actor()).await?;
    }
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(CredentialView::from(stored)))
}

fn check_terms(terms: &CredentialTerms, signs_in: bool, has_secret: bool) -> Result<()> {
    let (key, rule) = match (terms.per, terms.oauth.is_some()) {
        _ if terms.hosts.len() > limits::HOSTS => ("hosts", format!("a list has up to {} hosts", limits::HOSTS)),
        _ if terms.oauth.iter().any(|client| crate::auth::key_url(client.token_url.url().as_str()).is_err()) => {
            ("oauth", "`token_url` is sent secrets, so it must start with `https://`".into())
        }
        (HeldBy::Scope | HeldBy::User, _) if terms.hosts.is_empty() => {
            ("hosts", "say where others' secrets will be sent".into())
        }
        (per, true) if per != if signs_in { HeldBy::User } else { HeldBy::Tenant } => {
            ("per", "OAuth is per user with an `authorize_url`, and per tenant without".into())
        }
        (HeldBy::Tenant, _) if !has_secret => ("secret", "it is missing".into()),
        (HeldBy::User, false) if has_secret => ("secret", "each user gives their own, so leave it out".into()),
        _ => return Ok(()),
    };
    Err(refuse(key, rule))
}

fn tidy_secret(key: &str, secret: &SecretString) -> Result<SecretString> {
    let secret = secret.expose_secret().trim_start_matches('\u{feff}').trim();
    let rule = || format!("expected 1 to {} bytes of printable ASCII, on one line", limits::SECRET_BYTES);
    (!secret.is_empty() && is_printable(secret, limits::SECRET_BYTES))
        .then(|| secret.into())
        .ok_or_else(|| refuse(key, rule()))
}

fn is_printable(text: &str, most: usize) -> bool {
    text.len() <= most && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

fn refuse(key: &str, rule: impl Into<String>) -> Problem {
    Problem::invalid_body(KeyPath::of(key).fault(rule))
}

/// List the credentials, without their secrets. For admins.
#[utoipa::path(get, path = "/v1/credentials", tag = "credentials", params(Listing),
    responses((status = 200, description = "In order of name.", body = Page<CredentialView>)))]
pub(crate) async fn list_credentials(
    Admin(admin): Admin,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let rows = api.store.begin(admin.tenant()).await?.credentials(query.cursor.as_ref(), size as i64 + 1).await?;
    Ok(HttpResponse::Ok().json(Page::of(rows, size, |row| row.name.clone(), |row| Some(CredentialView::from(row)))))
}

/// Delete a credential that no model, tool, MCP server, hook or sink names. For admins.
#[utoipa::path(delete, path = "/v1/credentials/{name}", tag = "credentials", params(("name" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_credential(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<CredentialName>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    let present = tx.configuration().await?;
    if !present.credentials.contains_key(&name) {
        return Err(Problem::not_found(format!("There is no credential `{name}`.")));
    }
    let Definitions { models, tools, mcp_servers, hooks, .. } = &present.definitions;
    let models = models.iter().map(|one| (one.spec.credential.as_ref(), format!("the model `{}`", one.spec.name)));
    let tools = tools.iter().map(|one| (one.spec.credential.as_ref(), format!("the tool `{}`", one.spec.name)));
    let hooks = hooks.iter().map(|one| (Some(&one.spec.credential), format!("the hook `{}`", one.spec.name)));
    let servers =
        mcp_servers.iter().map(|one| (one.spec.credential.as_ref(), format!("the MCP server `{}`", one.spec.name)));
    let sinks = tx.sinks().await?;
    let sinks = sinks.iter().map(|one| (one.spec.credential.as_ref(), format!("the sink `{}`", one.spec.name)));
    if let Some((_, user)) =
        models.chain(tools).chain(servers).chain(hooks).chain(sinks).find(|(used, _)| *used == Some(&name))
    {
        return Err(Problem::conflict(
            "credential_in_use",
            format!("The credential `{name}` is used by {user}. Change that first."),
        ));
    }
    tx.delete_credential(&name, admin.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}
