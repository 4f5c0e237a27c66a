//! The stop switch.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{AgentSpec, BuiltIn, Definition, ModelSpec, StopTarget, Timestamp, ToolSpec, Version};
use remit_platform::clock;
use remit_store::{StopRow, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::Caller,
    http::{Json, Page, Path, Problem, Query, Result, note, page_size},
    names,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetStop {
    /// Shown to the people and the models that it stops.
    reason: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    #[param(value_type = Option<String>)]
    cursor: Option<StopTarget>,
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = StopSwitch)]
struct StopView {
    target: StopTarget,
    reason: String,
    set_by: String,
    set_at: Timestamp,
}

impl StopView {
    fn new(StopRow { target, reason, set_by, set_at, .. }: StopRow, caller: &Caller) -> Self {
        Self { target, reason, set_by: names::principal(caller.directory(), set_by), set_at }
    }
}

/// List what is stopped, of the things that the caller could stop.
#[utoipa::path(get, path = "/v1/stops", tag = "stops", params(Listing),
    responses((status = 200, description = "In order of target.", body = Page<StopView>)))]
pub(crate) async fn list_stops(caller: Caller, api: Data<Api>, Query(query): Query<Listing>) -> Result<HttpResponse> {
    let (size, mut tx, mut seen) = (page_size(query.limit)?, api.store.begin(caller.tenant()).await?, Vec::new());
    for stop in tx.stops(query.cursor.as_ref(), i64::MAX).await? {
        if may_stop(&mut tx, &caller, &stop.target).await? {
            seen.push(StopView::new(stop, &caller));
        }
    }
    Ok(HttpResponse::Ok().json(Page::of(seen, size, |stop| stop.target.clone(), Some)))
}

/// Stop the tenant, a scope, an agent, a tool or a model. No intent for it commits once this has returned.
///
/// For admins; and for a scope's admins, the scope and its agents.
#[utoipa::path(put, path = "/v1/stops/{target}", tag = "stops",
    params(("target" = String, Path, description = "`tenant`, `scope:NAME`, `agent:NAME`, `tool:NAME` or `model:NAME`.")),
    request_body = SetStop, responses((status = 200, description = "The stop.", body = StopView)))]
pub(crate) async fn set_stop(
    caller: Caller,
    api: Data<Api>,
    Path(target): Path<StopTarget>,
    body: Json<SetStop>,
) -> Result<HttpResponse> {
    let reason = note("reason", body.value.reason.as_deref())?.unwrap_or_default().to_owned();
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (caller, _) = take_switch(&mut tx, &caller, &target).await?;
    // In a hurry, a misspelt name that was accepted would be the worst outcome.
    let exists = match &target {
        StopTarget::Tenant => true,
        StopTarget::Scope(name) => caller.directory().has_scope(name),
        StopTarget::Agent(name) => {
            name.as_str() == AgentSpec::ASSISTANT || latest::<AgentSpec>(&mut tx, name.as_str()).await?.is_some()
        }
        StopTarget::Model(name) => latest::<ModelSpec>(&mut tx, name.as_str()).await?.is_some(),
        StopTarget::Tool(name) => {
            BuiltIn::named(name.as_str()).is_some()
                || tx.defined(&caller.access).await?.mcp_tools(true).iter().any(|tool| name.covers(&tool.spec.name))
                || latest::<ToolSpec>(&mut tx, name.as_str()).await?.is_some()
        }
    };
    if !exists {
        return Err(Problem::not_found(format!("There is no `{target}`, so nothing was stopped.")));
    }
    let stop = StopRow {
        target,
        reason,
        set_by: caller.rights.id(),
        by_tenant_admin: caller.is_admin(),
        set_at: clock::now(),
    };
    tx.set_stop(&stop, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(StopView::new(stop, &caller)))
}

/// Lift a stop. One that a tenant's admin has set is for them to lift.
#[utoipa::path(delete, path = "/v1/stops/{target}", tag = "stops", params(("target" = String, Path)),
    responses((status = 204, description = "It is lifted.")))]
pub(crate) async fn lift_stop(caller: Caller, api: Data<Api>, Path(target): Path<StopTarget>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (caller, present) = take_switch(&mut tx, &caller, &target).await?;
    present.ok_or_else(|| Problem::not_found(format!("`{target}` is not stopped.")))?;
    tx.lift_stop(&target, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn take_switch(tx: &mut TenantTx, caller: &Caller, target: &StopTarget) -> Result<(Caller, Option<StopRow>)> {
    let caller = caller.take_turn(tx).await?;
    if !may_stop(tx, &caller, target).await? {
        return Err(Problem::forbidden("That is for the tenant's admins or, for a scope and its agents, the scope's."));
    }
    let present = tx.stops(None, i64::MAX).await?.into_iter().find(|stop| stop.target == *target);
    if present.as_ref().is_some_and(|stop| stop.by_tenant_admin) && !caller.is_admin() {
        return Err(Problem::forbidden(format!(
            "An admin of the tenant has stopped `{target}`, and only one of them may change that."
        )));
    }
    Ok((caller, present))
}

async fn may_stop(tx: &mut TenantTx, caller: &Caller, target: &StopTarget) -> Result<bool> {
    Ok(match target {
        _ if caller.is_admin() => true,
        StopTarget::Scope(scope) => caller.manages(scope),
        StopTarget::Agent(name) => {
            latest::<AgentSpec>(tx, name.as_str()).await?.is_some_and(|agent| caller.manages(&agent.scope))
        }
        StopTarget::Tenant | StopTarget::Tool(_) | StopTarget::Model(_) => false,
    })
}

/// An agent that has been removed may still have runs.
async fn latest<T: Definition>(tx: &mut TenantTx, name: &str) -> Result<Option<T>> {
    Ok(tx.versions_of(name, Version::MAX, 1).await?.pop().map(|latest| latest.spec))
}
