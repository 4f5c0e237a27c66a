//! The picture of an agent's graph.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{AgentName, AgentSpec, Picture};
use remit_engines::graph::Graph;
use serde::Deserialize;
use utoipa::IntoParams;

use super::read::find;
use crate::{
    Api,
    auth::Caller,
    http::{Path, Problem, Query, Result},
    manifest::off_thread,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Pinned {
    /// By default, the present one. A run's is in its `run_started` entry.
    version: Option<u32>,
}

/// Show a graph's nodes and links, in its author's words. For those who may see the agent.
#[utoipa::path(get, path = "/v1/agents/{name}/picture", tag = "agents", params(("name" = String, Path), Pinned),
    responses((status = 200, description = "The picture.", body = Picture)))]
pub(crate) async fn draw_agent(
    caller: Caller,
    api: Data<Api>,
    Path(name): Path<AgentName>,
    Query(Pinned { version }): Query<Pinned>,
) -> Result<HttpResponse> {
    let agent =
        find::<AgentSpec>(&mut api.store.begin(caller.tenant()).await?, &caller, name.as_str(), version).await?;
    let spec = agent.spec.graph.ok_or_else(|| Problem::not_found(format!("`{name}` has no graph.")))?;
    let draw = move || Graph::compile(&spec).map(|graph| graph.picture());
    let picture =
        off_thread(move || draw().map_err(|flaw| Problem::internal(anyhow::Error::msg(flaw.message)))).await?;
    Ok(HttpResponse::Ok().json(picture))
}
