//! An MCP server's tools: what it lists, and what an admin accepts of that.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web::Data};
use aws_lc_rs::digest::{SHA256, digest};
use remit_domain::{
    About, Action, ListedTool, Manifest, McpServerSpec, ServerName, TenantId, Timestamp, did_you_mean, hex,
};
use remit_store::{InquiryKind, McpToolRow, TenantTx};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use crate::{
    Api,
    auth::Admin,
    http::{Json, KeyPath, Path, Problem, Result},
    inquiry,
    manifest::{Refusal, against, off_thread},
};

#[derive(Serialize, ToSchema)]
struct ServerTools {
    /// In order of name.
    items: Vec<ServerTool>,
    /// Always null: they all come at once.
    next: Option<String>,
    /// A worker has yet to list it as it is now defined.
    pending: bool,
    listed_at: Option<Timestamp>,
    /// Why the last attempt failed.
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ServerTool {
    /// The server's own.
    name: String,
    status: Status,
    /// Of `listed`. Accepting takes it, so that what is accepted is what was seen.
    digest: Option<String>,
    listed: Option<ListedTool>,
    /// If it differs from `listed`.
    accepted: Option<ListedTool>,
    fault: Option<String>,
}

/// Only an `accepted` tool is offered or run.
#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ServerToolStatus)]
enum Status {
    Accepted,
    New,
    Changed,
    Gone,
    Unusable,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AcceptTools {
    /// Each tool's name, and its digest.
    tools: BTreeMap<String, String>,
}

impl From<McpToolRow> for ServerTool {
    fn from(McpToolRow { name, listed, accepted, fault }: McpToolRow) -> Self {
        let status = match (&listed, &accepted) {
            (None, _) => Status::Gone,
            _ if listed == accepted => Status::Accepted,
            _ if fault.is_some() => Status::Unusable,
            (_, None) => Status::New,
            (_, Some(_)) => Status::Changed,
        };
        let digest = listed.as_ref().map(|listed| hex(&digest(&SHA256, listed.as_bytes()).as_ref()[..16]));
        let read = |text: Option<String>| serde_json::from_str(&text?).ok();
        Self {
            name,
            status,
            digest,
            listed: read(listed),
            accepted: read(accepted.filter(|_| status != Status::Accepted)),
            fault,
        }
    }
}

async fn tools_of(tx: &mut TenantTx, name: &str) -> Result<ServerTools> {
    let state = tx
        .inquiry(InquiryKind::Tools, name)
        .await?
        .ok_or_else(|| Problem::unseen("mcp_server", format!("`{name}`")))?;
    let items = tx.mcp_tools(name).await?.into_iter().map(Into::into).collect();
    Ok(ServerTools { items, next: None, pending: state.is_open, listed_at: state.succeeded_at, error: state.error })
}

/// List a server's tools, with those that are held. For admins.
#[utoipa::path(get, path = "/v1/mcp-servers/{name}/tools", tag = "mcp-servers", params(("name" = String, Path)),
    responses((status = 200, description = "As it last listed them.", body = ServerTools)))]
pub(crate) async fn list_mcp_tools(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<ServerName>,
) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok().json(tools_of(&mut api.store.begin(admin.tenant()).await?, name.as_str()).await?))
}

/// Have a server list its tools now, and wait for that. For admins.
#[utoipa::path(post, path = "/v1/mcp-servers/{name}/refresh", tag = "mcp-servers", params(("name" = String, Path)),
    responses((status = 200, description = "Its tools.", body = ServerTools)))]
pub(crate) async fn refresh_mcp_tools(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<ServerName>,
) -> Result<HttpResponse> {
    let (name, mut tx) = (name.as_str(), api.store.begin(admin.tenant()).await?);
    Admin::still(&admin, &mut tx).await?;
    let server = tx
        .current::<McpServerSpec>(Some(&[name]))
        .await?
        .pop()
        .ok_or_else(|| Problem::unseen("mcp_server", format!("`{name}`")))?;
    tx.inquire(InquiryKind::Tools, name, admin.rights.id(), server.command.is_some()).await?;
    tx.audit(Action::McpRefresh, Some(admin.actor()), About::target(format!("mcp_server:{name}")));
    tx.commit().await?;
    inquiry::outcome(&api, admin.tenant(), (InquiryKind::Tools, name), Instant::now() + inquiry::PATIENCE).await?;
    Ok(HttpResponse::Ok().json(tools_of(&mut api.store.begin(admin.tenant()).await?, name).await?))
}

/// Accept tools that are new or have changed, all or none. For admins.
#[utoipa::path(post, path = "/v1/mcp-servers/{name}/accept", tag = "mcp-servers", params(("name" = String, Path)),
    request_body = AcceptTools, responses((status = 200, description = "Its tools.", body = ServerTools)))]
pub(crate) async fn accept_mcp_tools(
    Admin(admin): Admin,
    api: Data<Api>,
    Path(name): Path<ServerName>,
    body: Json<AcceptTools>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    let (present, mut held) = (tools_of(&mut tx, name.as_str()).await?.items, Vec::new());
    for (wanted, digest) in &body.value.tools {
        let refuse = |rule: String| Problem::invalid_body(KeyPath::of("tools").key(wanted).fault(rule));
        let hint = || did_you_mean(wanted, present.iter().map(|tool| &tool.name));
        let tool = present
            .iter()
            .find(|tool| tool.name == *wanted)
            .ok_or_else(|| refuse(format!("the server lists no such tool{}", hint())))?;
        if tool.digest.as_ref() != Some(digest) {
            return Err(Problem::conflict(
                "tool_changed",
                format!("The server now lists `{wanted}` otherwise. Look at it again."),
            ));
        }
        match tool.status {
            Status::Unusable => {
                return Err(refuse(format!("it cannot be used: {}", tool.fault.as_deref().unwrap_or_default())));
            }
            Status::New | Status::Changed => held.push(wanted.as_str()),
            Status::Accepted | Status::Gone => {}
        }
    }
    tx.accept_tools(name.as_str(), &held, admin.actor()).await?;
    check_policies(&mut tx, &name).await?;
    let tools = tools_of(&mut tx, name.as_str()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(tools))
}

/// A `forbid` on an argument that a tool no longer has would hold nothing back.
async fn check_policies(tx: &mut TenantTx, name: &ServerName) -> Result<()> {
    let (present, mcp_servers) = (tx.configuration().await?, tx.current(Some(&[name.as_str()])).await?);
    let refuse = |refusal: Refusal| {
        Problem::conflict(
            "no_longer_valid",
            format!("Nothing was accepted: {}", KeyPath::default().fault(refusal.fault.message)),
        )
    };
    off_thread(move || against(&Manifest { mcp_servers, ..Manifest::default() }, &present, false).map_err(refuse)).await
}

/// Waits until a server that has just been defined is listed, and says what its admin should know.
pub(crate) async fn warnings(
    api: &Api,
    tenant: TenantId,
    server: &McpServerSpec,
    deadline: Instant,
) -> Result<Vec<String>> {
    let name = server.name.as_str();
    inquiry::outcome(api, tenant, (InquiryKind::Tools, name), deadline).await?;
    let ServerTools { items, pending, error, .. } = tools_of(&mut api.store.begin(tenant).await?, name).await?;
    if let Some(cause) = pending.then(|| "No worker has listed it yet.".into()).or(error) {
        return Ok(vec![format!("The MCP server `{name}` will be tried again. {cause}")]);
    }
    let held = items
        .iter()
        .filter(|tool| tool.status != Status::Accepted)
        .map(|tool| format!("`{name}.{}` is held; see `remit mcp-servers tools {name}`.", tool.name));
    let unknown = server.tools.keys().filter(|own| items.iter().all(|tool| tool.name != **own));
    let unknown = unknown.map(|own| {
        format!(
            "`{name}` lists no tool `{own}`, so its settings apply to nothing{}",
            did_you_mean(own, items.iter().map(|tool| &tool.name))
        )
    });
    Ok(held.chain(unknown).collect())
}
