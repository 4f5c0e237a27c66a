//! Agents, tools, MCP servers, models, policies, hooks and budgets, one at a time. Each kind has the same seven routes.

mod picture;
mod read;
mod write;

use actix_web::{HttpResponse, HttpResponseBuilder, http::header::ETAG, web::Data};
use remit_domain::{
    AgentName, AgentSpec, BudgetName, BudgetSpec, Definition, HookName, HookSpec, McpServerSpec, ModelName, ModelSpec,
    PolicyName, PolicySpec, ServerName, Timestamp, ToolName, ToolSpec,
};
use remit_store::Revision;
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use self::picture::*;
use self::{
    read::{Between, Difference, History, Listing, Which},
    write::{RollBack, Saving},
};
use crate::{
    Api,
    auth::Caller,
    http::{Body, Idempotency, Json, Page, Path, Precondition, Problem, Query, Result},
    names,
};

/// Who, besides the tenant's admins, may read or change one.
trait Governed: Definition + Send + 'static {
    fn is_open_to(&self, caller: &Caller) -> bool {
        self.is_kept_by(caller)
    }

    fn is_kept_by(&self, _: &Caller) -> bool {
        false
    }
}

impl Governed for AgentSpec {
    fn is_open_to(&self, caller: &Caller) -> bool {
        caller.may_use_agent_of(&self.scope) || caller.manages(&self.scope)
    }
}

impl Governed for ToolSpec {
    /// A scope's admins write policies about tools.
    fn is_open_to(&self, caller: &Caller) -> bool {
        caller.rights.roles.keys().any(|scope| caller.manages(scope))
    }
}

impl Governed for PolicySpec {
    fn is_kept_by(&self, caller: &Caller) -> bool {
        self.scope.as_ref().is_some_and(|scope| caller.manages(scope))
    }
}

impl Governed for ModelSpec {}
impl Governed for McpServerSpec {}
impl Governed for HookSpec {}
impl Governed for BudgetSpec {}

fn unseen<T: Definition>(name: &str) -> Problem {
    Problem::unseen(T::KIND.as_str(), format!("`{name}`"))
}

#[derive(Serialize, ToSchema)]
struct Defined<T> {
    name: String,
    /// Also its `ETag`.
    version: u32,
    /// False once it has been replaced or removed.
    current: bool,
    created_at: Timestamp,
    created_by: Option<String>,
    /// As a manifest has it.
    spec: T,
}

impl<T: Governed> Defined<T> {
    fn new(
        Revision { version, spec, is_current, created_at, created_by }: Revision<T>,
        caller: &Caller,
    ) -> Option<Self> {
        let created_by = created_by.map(|by| names::principal(caller.directory(), by));
        (caller.is_admin() || spec.is_open_to(caller)).then(|| Self {
            name: spec.name().into(),
            version,
            current: is_current,
            created_at,
            created_by,
            spec,
        })
    }

    fn tagged(&self) -> HttpResponseBuilder {
        HttpResponse::Ok().insert_header((ETAG, format!("\"{}\"", self.version))).take()
    }

    fn respond(self) -> HttpResponse {
        self.tagged().json(self)
    }
}

macro_rules! routes_for {
    ($spec:ident, $name:ident, $one:ident, $many:ident, $tag:literal, [$all:literal, $each:literal, $versions:literal, $diff:literal, $back:literal]) => {
        pastey::paste! {
            /// List those that the caller may see.
            #[utoipa::path(get, path = $all, tag = $tag, params(Listing),
                responses((status = 200, description = "In order of name.", body = Page<Defined<$spec>>)))]
            pub(crate) async fn [<list_ $many>](caller: Caller, api: Data<Api>, Query(query): Query<Listing>) -> Result<HttpResponse> {
                read::list::<$spec>(&api, &caller, query).await
            }

            /// Show one, as it is or as it was.
            #[utoipa::path(get, path = $each, tag = $tag, params(("name" = String, Path), Which),
                responses((status = 200, description = "That version.", headers(("ETag" = String)),
                    content((Defined<$spec> = "application/json"), ($spec = "application/yaml")))))]
            pub(crate) async fn [<get_ $one>](
                caller: Caller, api: Data<Api>, Path(name): Path<$name>, Query(which): Query<Which>,
            ) -> Result<HttpResponse> {
                read::get::<$spec>(&api, &caller, name.as_str(), which).await
            }

            /// Create or replace one. It is checked as a manifest is. For admins; a scope's policy, for that scope's too.
            #[utoipa::path(put, path = $each, tag = $tag, params(("name" = String, Path), Saving, ("If-Match" = Option<String>, Header)),
                request_body(content(($spec = "application/json"), ($spec = "application/yaml"))),
                responses((status = 200, description = "Its present version.", body = Defined<$spec>, headers(("ETag" = String))),
                    (status = 204, description = "After a dry run: it could be saved.")))]
            pub(crate) async fn [<put_ $one>](
                caller: Caller, api: Data<Api>, Path(name): Path<$name>, Query(saving): Query<Saving>,
                precondition: Precondition, body: Body,
            ) -> Result<HttpResponse> {
                write::put::<$spec>(&api, &caller, name.as_str(), saving, &precondition, body).await
            }

            /// Remove one that nothing depends on. Its versions stay.
            #[utoipa::path(delete, path = $each, tag = $tag, params(("name" = String, Path), ("If-Match" = Option<String>, Header)),
                responses((status = 204, description = "It is gone.")))]
            pub(crate) async fn [<delete_ $one>](
                caller: Caller, api: Data<Api>, Path(name): Path<$name>, precondition: Precondition,
            ) -> Result<HttpResponse> {
                write::delete::<$spec>(&api, &caller, name.as_str(), &precondition).await
            }

            /// List its versions.
            #[utoipa::path(get, path = $versions, tag = $tag, params(("name" = String, Path), History),
                responses((status = 200, description = "Newest first.", body = Page<Defined<$spec>>)))]
            pub(crate) async fn [<list_ $one _versions>](
                caller: Caller, api: Data<Api>, Path(name): Path<$name>, Query(query): Query<History>,
            ) -> Result<HttpResponse> {
                read::versions::<$spec>(&api, &caller, name.as_str(), query).await
            }

            /// Compare two versions.
            #[utoipa::path(get, path = $diff, tag = $tag, params(("name" = String, Path), Between),
                responses((status = 200, description = "The difference.", body = Difference)))]
            pub(crate) async fn [<diff_ $one>](
                caller: Caller, api: Data<Api>, Path(name): Path<$name>, Query(between): Query<Between>,
            ) -> Result<HttpResponse> {
                read::compare::<$spec>(&api, &caller, name.as_str(), between).await
            }

            /// Save an earlier version again, as a new one. It is checked against today's configuration.
            #[utoipa::path(post, path = $back, tag = $tag, params(("name" = String, Path), ("If-Match" = Option<String>, Header)),
                request_body = RollBack,
                responses((status = 200, description = "Its present version.", body = Defined<$spec>, headers(("ETag" = String)))))]
            pub(crate) async fn [<roll_back_ $one>](
                caller: Caller, api: Data<Api>, Path(name): Path<$name>, precondition: Precondition, key: Idempotency,
                body: Json<RollBack>,
            ) -> Result<HttpResponse> {
                write::roll_back::<$spec>(&api, &caller, name.as_str(), &precondition, key, body).await
            }
        }
    };
}

routes_for! { AgentSpec, AgentName, agent, agents, "agents", ["/v1/agents", "/v1/agents/{name}",
"/v1/agents/{name}/versions", "/v1/agents/{name}/diff", "/v1/agents/{name}/rollback"] }
routes_for! { ToolSpec, ToolName, tool, tools, "tools", ["/v1/tools", "/v1/tools/{name}",
"/v1/tools/{name}/versions", "/v1/tools/{name}/diff", "/v1/tools/{name}/rollback"] }
routes_for! { ModelSpec, ModelName, model, models, "models", ["/v1/model-definitions", "/v1/model-definitions/{name}",
"/v1/model-definitions/{name}/versions", "/v1/model-definitions/{name}/diff", "/v1/model-definitions/{name}/rollback"] }
routes_for! { PolicySpec, PolicyName, policy, policies, "policies", ["/v1/policies", "/v1/policies/{name}",
"/v1/policies/{name}/versions", "/v1/policies/{name}/diff", "/v1/policies/{name}/rollback"] }
routes_for! { HookSpec, HookName, hook, hooks, "hooks", ["/v1/hooks", "/v1/hooks/{name}",
"/v1/hooks/{name}/versions", "/v1/hooks/{name}/diff", "/v1/hooks/{name}/rollback"] }
routes_for! { BudgetSpec, BudgetName, budget, budgets, "budgets", ["/v1/budgets", "/v1/budgets/{name}",
"/v1/budgets/{name}/versions", "/v1/budgets/{name}/diff", "/v1/budgets/{name}/rollback"] }
routes_for! { McpServerSpec, ServerName, mcp_server, mcp_servers, "mcp-servers", ["/v1/mcp-servers", "/v1/mcp-servers/{name}",
"/v1/mcp-servers/{name}/versions", "/v1/mcp-servers/{name}/diff", "/v1/mcp-servers/{name}/rollback"] }
