//! The SIEMs and witnesses that the log is pushed to.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{CredentialName, Endpoint, SinkFormat, SinkName, Timestamp, limits};
use remit_store::{Sink, SinkSpec};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Api,
    auth::{Admin, Overseer},
    http::{Json, KeyPath, Page, Path, Problem, Result},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetSink {
    format: SinkFormat,
    /// A witness's ends with `/add-checkpoint`.
    url: Endpoint,
    credential: Option<CredentialName>,
    /// Between looks at the log. By default 5, and 60 for a witness.
    every_seconds: Option<u32>,
    /// The index to go on from. By default, where it was, or the start.
    cursor: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AuditSink)]
struct SinkView {
    name: SinkName,
    format: SinkFormat,
    url: Endpoint,
    credential: Option<CredentialName>,
    every_seconds: u32,
    /// How many records it has taken, or witnessed.
    cursor: u64,
    delivered_at: Option<Timestamp>,
    /// Attempts that have failed since then, and why the last one did.
    failures: u32,
    error: Option<String>,
    /// The latest checkpoint that a witness took, with its signatures.
    cosigned: Option<String>,
}

impl From<Sink> for SinkView {
    fn from(Sink { spec, cursor, delivered_at, failures, error, cosigned, .. }: Sink) -> Self {
        let SinkSpec { name, format, url, credential, seconds } = spec;
        Self { name, format, url, credential, every_seconds: seconds, cursor, delivered_at, failures, error, cosigned }
    }
}

/// List the sinks, and how far each has got. For admins and auditors.
#[utoipa::path(get, path = "/v1/audit/sinks", tag = "audit",
    responses((status = 200, description = "In order of name.", body = Page<SinkView>)))]
pub(crate) async fn list_sinks(Overseer(caller): Overseer, api: Data<Api>) -> Result<HttpResponse> {
    let sinks = api.store.begin(caller.tenant()).await?.sinks().await?;
    Ok(HttpResponse::Ok().json(Page::<SinkView> { items: sinks.into_iter().map(Into::into).collect(), next: None }))
}

/// Push the log's events to a SIEM, or its checkpoints to a witness. For admins.
#[utoipa::path(put, path = "/v1/audit/sinks/{name}", tag = "audit", params(("name" = String, Path)), request_body = SetSink,
    responses((status = 200, description = "The sink.", body = SinkView)))]
pub(crate) async fn set_sink(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<SinkName>,
    body: Json<SetSink>,
) -> Result<HttpResponse> {
    let SetSink { format, url, credential, every_seconds, cursor } = body.value;
    let refuse = |key, rule: String| Err(Problem::invalid_body(KeyPath::of(key).fault(rule)));
    let seconds = every_seconds.unwrap_or(if format == SinkFormat::Witness { 60 } else { 5 });
    if !(1..=limits::TIMEOUT_SECONDS).contains(&seconds) {
        return refuse("every_seconds", format!("expected 1 to {}", limits::TIMEOUT_SECONDS));
    }
    if cursor.is_some() && format == SinkFormat::Witness {
        return refuse("cursor", "a witness says for itself how much it has seen".into());
    }
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    if let Some(name) = &credential {
        match tx.credentials(None, i64::MAX).await?.iter().find(|stored| stored.name == *name) {
            None => return refuse("credential", format!("there is no credential `{name}`; store it first")),
            Some(stored) if stored.terms.per != remit_domain::HeldBy::Tenant || !stored.terms.may_go_to(url.url()) => {
                return refuse("credential", "it must be per tenant, and have this URL among any `hosts`".into());
            }
            Some(_) => {}
        }
    }
    if tx.sinks().await?.iter().filter(|sink| sink.spec.name != name).count() >= limits::SINKS {
        return Err(Problem::conflict(
            "too_many_sinks",
            format!("A tenant has up to {} sinks. Delete one.", limits::SINKS),
        ));
    }
    let sink = tx.put_sink(&SinkSpec { name, format, url, credential, seconds }, cursor, admin.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(SinkView::from(sink)))
}

/// Stop pushing to a sink. For admins.
#[utoipa::path(delete, path = "/v1/audit/sinks/{name}", tag = "audit", params(("name" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_sink(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<SinkName>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    if !tx.delete_sink(&name, admin.actor()).await? {
        return Err(Problem::unseen("sink", name));
    }
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}
