//! Standing approvals: given ahead, for one requester's calls of one tool, under a condition, until a time.

use std::{collections::BTreeSet, time::Duration};

use actix_web::{HttpResponse, web::Data};
use remit_domain::{
    AgentName, Approver, Grant, GrantId, PrincipalName, Role, ScopeName, Timestamp, ToolName, ToolRef, ToolSpec,
    Version, limits,
};
use remit_platform::clock;
use remit_policy::Validator;
use remit_store::{GrantFilter, GrantRow, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result, note, page_size},
    manifest::off_thread,
    names,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateGrant {
    agent: AgentName,
    tool: ToolName,
    /// A Cedar condition, such as `context.args.price < 800`.
    when: String,
    expires: Timestamp,
    /// Whose calls it covers. By default the caller's own, for the asks that the requester confirms.
    holder: Option<PrincipalName>,
    /// With `holder`: the scope that the caller approves for.
    scope: Option<ScopeName>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    /// Also those that have expired or been revoked.
    #[serde(default)]
    ended: bool,
    #[param(value_type = Option<String>)]
    cursor: Option<GrantId>,
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Grant)]
struct GrantView {
    id: GrantId,
    status: GrantStatus,
    given_by: String,
    approver: Approver,
    holder: String,
    agent: AgentName,
    tool: ToolName,
    #[schema(value_type = u32)]
    tool_version: Version,
    when: String,
    created_at: Timestamp,
    expires: Timestamp,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum GrantStatus {
    Active,
    Expired,
    Revoked,
    /// Its tool has changed since.
    Outdated,
}

impl GrantView {
    fn new(GrantRow { grant, revoked_at, outdated }: GrantRow, caller: &Caller) -> Self {
        let status = match () {
            () if revoked_at.is_some() => GrantStatus::Revoked,
            () if grant.expires <= clock::now() => GrantStatus::Expired,
            () if outdated => GrantStatus::Outdated,
            () => GrantStatus::Active,
        };
        let Grant { id, by, approver, holder, agent, tool, when, created_at, expires } = grant;
        let [given_by, holder] = [by.principal, holder].map(|id| names::principal(caller.directory(), id));
        Self {
            id,
            status,
            given_by,
            approver,
            holder,
            agent,
            tool: tool.name,
            tool_version: tool.version,
            when,
            created_at,
            expires,
        }
    }
}

/// Give a standing approval. For people: for their own calls, or for someone else's as an approver of a scope.
#[utoipa::path(post, path = "/v1/grants", tag = "approvals", request_body = CreateGrant,
    responses((status = 201, description = "The standing approval.", body = GrantView)))]
pub(crate) async fn create_grant(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Json<CreateGrant>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            let first = open(&mut tx, &caller, id).await?;
            return Ok(HttpResponse::Created().json(GrantView::new(first, &caller)));
        }
    };
    let caller = caller.take_turn(&mut tx).await?;
    let grant = body.value.checked(&mut tx, &caller).await?;
    if !tx.add_grant(&grant, limits::GRANTS as i64).await? {
        let detail = format!("You have given {} standing approvals, which is the limit. Revoke one.", limits::GRANTS);
        return Err(Problem::conflict("too_many_grants", detail));
    }
    memo.commit(tx, grant.id).await?;
    Ok(HttpResponse::Created().json(GrantView::new(GrantRow { grant, revoked_at: None, outdated: false }, &caller)))
}

/// List the standing approvals that the caller gave or holds, or of the scopes that they approve for. Admins see all.
#[utoipa::path(get, path = "/v1/grants", tag = "approvals", params(Listing),
    responses((status = 200, description = "Oldest first.", body = Page<GrantView>)))]
pub(crate) async fn list_grants(caller: Caller, api: Data<Api>, Query(query): Query<Listing>) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let filter = GrantFilter { ended: query.ended, after: query.cursor, ..visible_to(&caller) };
    let rows = api.store.begin(caller.tenant()).await?.grants(filter, size as i64 + 1).await?;
    Ok(HttpResponse::Ok().json(Page::of(rows, size, |row| row.grant.id, |row| Some(GrantView::new(row, &caller)))))
}

/// Revoke a standing approval. For whoever can list it. No call goes ahead under it once this has returned.
#[utoipa::path(delete, path = "/v1/grants/{id}", tag = "approvals", params(("id" = String, Path)),
    responses((status = 204, description = "It is revoked.")))]
pub(crate) async fn revoke_grant(caller: Caller, api: Data<Api>, Path(id): Path<GrantId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let GrantRow { grant, .. } = open(&mut tx, &caller, id).await?;
    tx.revoke_grant(&grant, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

fn visible_to(caller: &Caller) -> GrantFilter {
    let scopes =
        caller.rights.roles.keys().filter(|scope| caller.rights.holds(Role::Approver, scope) || caller.manages(scope));
    let approvers = scopes.map(|scope| Approver::Scope(scope.clone()).to_string()).collect();
    GrantFilter { concerning: (!caller.is_admin()).then(|| (caller.rights.id(), approvers)), ..GrantFilter::default() }
}

async fn open(tx: &mut TenantTx, caller: &Caller, id: GrantId) -> Result<GrantRow> {
    let filter = GrantFilter { id: Some(id), ended: true, ..visible_to(caller) };
    tx.grants(filter, 1).await?.pop().ok_or_else(|| Problem::unseen("standing approval", id))
}

fn refuse(key: &str, message: impl Into<String>) -> Problem {
    Problem::invalid_body(KeyPath::of(key).fault(message))
}

impl CreateGrant {
    async fn checked(self, tx: &mut TenantTx, caller: &Caller) -> Result<Grant> {
        if !caller.rights.is_person() {
            return Err(Problem::forbidden("Only people approve."));
        }
        let now = clock::now();
        if !(now..=now + Duration::from_hours(u64::from(limits::GRANT_DAYS) * 24)).contains(&self.expires) {
            return Err(refuse("expires", format!("expected a time in the next {} days", limits::GRANT_DAYS)));
        }
        let (holder, approver) = match (&self.holder, self.scope.clone()) {
            (Some(holder), Some(scope)) if caller.rights.holds(Role::Approver, &scope) => {
                let id = caller
                    .directory()
                    .id_of(holder)
                    .ok_or_else(|| refuse("holder", format!("`{holder}` has never signed in")))?;
                if id == caller.rights.id() {
                    return Err(Problem::forbidden(format!(
                        "Another approver of `{scope}` must approve your own calls."
                    )));
                }
                (id, Approver::Scope(scope))
            }
            (Some(_), Some(scope)) => {
                return Err(Problem::forbidden(format!("That is for the approvers of `{scope}`.")));
            }
            (None, None) => (caller.rights.id(), Approver::Requester),
            _ => return Err(refuse("scope", "give both `holder` and `scope`, or neither")),
        };
        let when =
            note("when", Some(&self.when))?.ok_or_else(|| refuse("when", "expected a Cedar condition"))?.to_owned();
        let defined = tx.defined(&caller.access).await?;
        let agent = defined.agent(&self.agent);
        let agent = agent.filter(|agent| approver != Approver::Requester || caller.may_use_agent_of(&agent.scope));
        let agent =
            agent.ok_or_else(|| refuse("agent", format!("there is no agent `{}` that you may use", self.agent)))?;
        let mut tools = defined.all_tools();
        tools.retain(|tool| agent.tools.iter().any(|listed| listed.covers(&tool.spec.name)));
        let tool = tools.iter().find(|tool| tool.spec.name == self.tool);
        let version =
            tool.ok_or_else(|| refuse("tool", format!("`{}` has no tool `{}`", agent.name, self.tool)))?.version;

        let tool = ToolRef { name: self.tool, version };
        let grant = Grant {
            id: clock::new_id(),
            by: caller.actor(),
            approver,
            holder,
            agent: agent.name,
            tool,
            when,
            created_at: now,
            expires: self.expires,
        };
        let scopes: BTreeSet<ScopeName> = caller.directory().scope_names().filter(|scope| caller.sees(scope)).collect();
        off_thread(move || {
            let tools: Vec<&ToolSpec> = tools.iter().map(|tool| &tool.spec).collect();
            let checked = Validator::new(&tools, &scopes)
                .and_then(|validator| validator.condition(&grant.tool.name, &grant.when));
            let place = |(line, column)| format!("at line {line}, column {column}, ");
            checked
                .map(|()| grant)
                .map_err(|error| refuse("when", format!("{}{error}", error.position.map(place).unwrap_or_default())))
        })
        .await
    }
}
