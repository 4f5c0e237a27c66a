//! Applying a manifest, all of it or none of it, and writing one back.

mod agents;
mod check;
mod engines;
mod examples;
mod locate;
mod models;
mod policies;
mod source;
mod tools;
mod write;

use actix_web::{HttpResponse, http::header::ETAG, web::Data};
use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use remit_domain::{Change, ChangeKind, Manifest, ThingKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

pub(crate) use self::{
    check::{Refusal, against, check_member, check_settings},
    source::Source,
    write::{diff, tidy, yaml},
};
pub use self::{engines::read_graphs, write::schema};
use crate::{
    Api,
    auth::{Admin, Caller},
    http::{Attempt, Body, Idempotency, Precondition, Problem, Query, Result},
    inquiry, mcp_servers,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Options {
    /// Check the manifest and say what would change, and change nothing.
    #[serde(default)]
    dry_run: bool,
    /// Also remove what the manifest does not name. Scopes stay, and lose their members.
    #[serde(default)]
    prune: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct Applied {
    dry_run: bool,
    changes: Vec<Change>,
    /// About MCP servers, whose tools are known only once the manifest has been applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Create or replace the things that a manifest names. For admins.
#[utoipa::path(post, path = "/v1/apply", tag = "configuration", params(Options,
    ("If-Match" = Option<String>, Header, description = "The `ETag` of `GET /v1/manifest`.")),
    request_body(content((Manifest = "application/json"), (Manifest = "application/yaml"))),
    responses((status = 200, description = "What changed.", body = Applied)))]
pub(crate) async fn apply(
    Admin(admin): Admin,
    api: Data<Api>,
    Query(options): Query<Options>,
    key: Idempotency,
    precondition: Precondition,
    Body(body): Body,
) -> Result<HttpResponse> {
    let Options { dry_run, prune } = options;
    let source = Source::decode(&body)?;
    let (source, manifest) = off_thread(move || source.parse().map(|manifest| (source, manifest))).await?;

    let mut tx = api.store.begin(admin.tenant()).await?;
    let request = || [&[dry_run.into(), prune.into()], &body[..]].concat();
    let memo = match key.attempt(&mut tx, admin.rights.id().uuid(), request).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(applied) => return Ok(HttpResponse::Ok().json(applied)),
    };
    Admin::still(&admin, &mut tx).await?;
    let before = if dry_run || precondition.is_given() { Some(tx.manifest().await?) } else { None };
    precondition.check(before.as_ref().map(|before| tag(&tidy(before))))?;
    let present = tx.configuration().await?;
    let (manifest, present) = off_thread(move || match against(&manifest, &present, prune) {
        Ok(()) => Ok((manifest, present)),
        Err(refusal) => Err(source.refuse(&refusal)),
    })
    .await?;
    let changes = tx.apply(&present, &manifest, prune, admin.actor()).await?;
    let mut applied = Applied { dry_run, changes, warnings: Vec::new() };
    match before.filter(|_| dry_run) {
        Some(before) => write::add_diffs(&mut applied.changes, &before, &tx.manifest().await?)?,
        None => {
            memo.commit(tx, serde_json::json!(applied)).await?;
            // The manifest is applied, whatever comes of this.
            applied.warnings = await_servers(&api, &admin, manifest, &applied.changes).await.unwrap_or_default();
        }
    }
    Ok(HttpResponse::Ok().json(applied))
}

/// So that a run which follows at once has their tools. What named those tools can only now be checked.
async fn await_servers(api: &Api, admin: &Caller, manifest: Manifest, changes: &[Change]) -> Result<Vec<String>> {
    let is_new = |name: &str| {
        changes
            .iter()
            .any(|one| one.kind == ThingKind::McpServer && one.change != ChangeKind::Removed && one.name == name)
    };
    let servers = Vec::from_iter(manifest.mcp_servers.iter().filter(|server| is_new(server.name.as_str())));
    let (mut warnings, deadline) = (Vec::new(), tokio::time::Instant::now() + inquiry::PATIENCE);
    if servers.is_empty() {
        return Ok(warnings);
    }
    for server in servers {
        warnings.extend(mcp_servers::warnings(api, admin.tenant(), server, deadline).await?);
    }
    let present = api.store.begin(admin.tenant()).await?.configuration().await?;
    let refusal = off_thread(move || Ok(against(&manifest, &present, false).err())).await?;
    warnings.extend(refusal.map(|refusal| format!("Now that the tools are known, {}", refusal.fault)));
    Ok(warnings)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Spelling {
    /// Answer in YAML.
    #[serde(default)]
    yaml: bool,
}

/// Write the tenant's configuration back as a manifest. For admins.
#[utoipa::path(get, path = "/v1/manifest", tag = "configuration", params(Spelling),
    responses((status = 200, description = "Applying it changes nothing.", headers(("ETag" = String)),
        content((Manifest = "application/json"), (Manifest = "application/yaml")))))]
pub(crate) async fn get_manifest(
    Admin(admin): Admin,
    api: Data<Api>,
    Query(spelling): Query<Spelling>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    let manifest = tidy(&tx.manifest().await?);
    drop(tx);
    let mut response = HttpResponse::Ok();
    response.insert_header((ETAG, format!("\"{}\"", tag(&manifest))));
    Ok(if spelling.yaml {
        response.content_type("application/yaml").body(write::yaml(&manifest)?)
    } else {
        response.json(manifest)
    })
}

/// The manifest's JSON Schema, for editors.
#[utoipa::path(get, path = "/manifest.schema.json", tag = "configuration",
    responses((status = 200, description = "JSON Schema 2020-12.", body = Object)))]
pub(crate) async fn get_manifest_schema() -> HttpResponse {
    HttpResponse::Ok().json(schema())
}

/// JSON or YAML, read as a manifest is. The error says what is wrong, and where.
pub fn read_document(bytes: &[u8]) -> Result<Value, String> {
    Source::decode(bytes).and_then(|source| source.document()).map_err(|problem| problem.to_string())
}

/// As YAML.
pub fn write_document(document: &Value) -> Result<String, String> {
    write::yaml(document).map_err(|problem| problem.to_string())
}

fn tag(manifest: &Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, manifest.to_string().as_bytes()).as_ref()[..15])
}

/// Parsing and validation take long enough to hold up other requests, and Cedar needs a deep stack.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    remit_platform::on_deep_stack(work).await.map_err(Problem::internal)?
}
