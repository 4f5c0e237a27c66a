//! Starting a session.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, http::StatusCode, web::Data};
use remit_domain::{
    AgentName, AgentSpec, ModelName, Party, Scope, Session, SessionDetails, SessionId, Who, did_you_mean,
    json::or_empty, limits,
};
use remit_store::{NewSession, TenantTx};
use serde::Deserialize;
use utoipa::ToSchema;

use super::view::SessionView;
use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, KeyPath, Problem, Result},
    names,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateSession {
    pub(crate) agent: AgentName,
    /// The agent's scope, which is the default, or one below it. The caller must be a member.
    pub(crate) scope: Option<String>,
    /// Who reads the session besides the caller: principals, `group:NAME` or `scope:NAME`.
    #[serde(default, deserialize_with = "or_empty")]
    pub(crate) audience: Vec<Who>,
    pub(crate) title: Option<String>,
    /// For the calling app. The model never sees it.
    #[serde(default, deserialize_with = "or_empty")]
    pub(crate) metadata: BTreeMap<String, String>,
    /// One of the agent's `fallback_models`, to use in place of its `model`.
    pub(crate) model: Option<ModelName>,
}

/// Start a session with an agent.
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions", request_body = CreateSession,
    responses((status = 201, description = "The session.", body = SessionView)))]
pub(crate) async fn create_session(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Json<CreateSession>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let memo = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => return created_before(&api, caller, tx, id).await,
    };
    let agent = find_agent(&mut tx, &caller, &body.value.agent).await?;
    let session = body.value.create(&mut tx, &caller, &agent).await?;
    memo.commit(tx, session.id).await?;
    Ok(HttpResponse::Created().json(show(&api, caller, session).await?))
}

impl CreateSession {
    pub(crate) fn with(agent: &AgentSpec, metadata: BTreeMap<String, String>) -> Self {
        Self { agent: agent.name.clone(), scope: None, audience: Vec::new(), title: None, metadata, model: None }
    }

    pub(crate) async fn create(self, tx: &mut TenantTx, caller: &Caller, agent: &AgentSpec) -> Result<Session> {
        let Self { agent: name, scope, audience, title, metadata, model } = self;
        let scope = place(caller, agent, scope.as_deref())?;
        check_audience(caller, &audience, 0)?;
        let details = checked(SessionDetails { title, metadata, archived: false, model: chosen(agent, model)? })?;
        Ok(tx
            .create_session(
                NewSession { agent: name, scope, others: &audience, details, fork_of: None },
                caller.actor(),
            )
            .await?)
    }
}

pub(super) async fn created_before(api: &Api, caller: Caller, mut tx: TenantTx, id: SessionId) -> Result<HttpResponse> {
    let session = caller.open(&mut tx, id).await?.session;
    drop(tx);
    Ok(HttpResponse::Created().json(show(api, caller, session).await?))
}

/// For a session that has just been committed, whose audience may name people who are new to the directory.
pub(super) async fn show(api: &Api, caller: Caller, session: Session) -> Result<SessionView> {
    let (caller, id) = (if session.audience.is_shared() { caller.now(api).await? } else { caller }, session.id);
    Ok(SessionView::new(caller.clear(session).ok_or_else(|| Problem::unseen("session", id))?, &caller))
}

/// An agent is seen from its own scope and from those below it. From anywhere else it looks the same as a missing one.
pub(crate) async fn find_agent(tx: &mut TenantTx, caller: &Caller, name: &AgentName) -> Result<AgentSpec> {
    let is_seen = |agent: &AgentSpec| {
        caller
            .rights
            .roles
            .keys()
            .any(|scope| caller.directory().lineage(&Scope::Named(scope.clone())).contains(&agent.scope))
    };
    let defined = tx.defined(&caller.access).await?;
    if let Some(agent) = defined.agent(name).filter(is_seen) {
        return Ok(agent);
    }
    let seen = defined.all_agents().into_iter().filter(is_seen).map(|agent| agent.name);
    let hint = Some(did_you_mean(name.as_str(), seen)).filter(|hint| !hint.is_empty()).unwrap_or_else(|| ".".into());
    Err(Problem::new(
        StatusCode::NOT_FOUND,
        "unknown_agent",
        format!("There is no agent `{name}` that you may use{hint}"),
    ))
}

pub(crate) fn place(caller: &Caller, agent: &AgentSpec, asked: Option<&str>) -> Result<Scope> {
    let (directory, personal, name, home) =
        (caller.directory(), Scope::Personal(caller.rights.id()), &agent.name, &agent.scope);
    let scope = match asked {
        None => Some(Scope::Named(home.clone())),
        Some(name) if name == names::scope(directory, &personal) => Some(personal),
        Some(name) => name.parse().ok().map(Scope::Named),
    };
    let asked = asked.unwrap_or(home.as_str());
    let scope = scope.filter(|scope| directory.may_host(&caller.rights, scope, home)).ok_or_else(|| {
        let rule =
            format!("A session with `{name}` lives in `{home}` or a scope below it where you have the role `member`");
        Problem::forbidden(format!("{rule}, and `{asked}` is not one. Name another as `scope`."))
    })?;
    let barred =
        |what| Problem::forbidden(format!("`{name}` uses {what}, which the settings of `{asked}` do not allow."));
    directory.settings(&scope).govern(agent).map(|_| scope).map_err(barred)
}

/// What a session keeps of a choice of model. With the agent's own, it follows the agent.
pub(super) fn chosen(agent: &AgentSpec, model: Option<ModelName>) -> Result<Option<ModelName>> {
    match model.filter(|model| *model != agent.model) {
        Some(other) if !agent.fallback_models.contains(&other) => {
            let known = [&agent.model].into_iter().chain(&agent.fallback_models).map(ModelName::as_str);
            let rule = format!("`{}` can use {}", agent.name, Vec::from_iter(known).join(", "));
            Err(Problem::invalid_body(KeyPath::of("model").fault(rule)))
        }
        model => Ok(model),
    }
}

/// `present` parties are in the audience already.
pub(crate) fn check_audience(caller: &Caller, more: &[Who], present: usize) -> Result<()> {
    if present + more.len() > limits::AUDIENCE_PARTIES {
        let detail =
            format!("An audience lists up to {} parties. Name a group or a scope instead.", limits::AUDIENCE_PARTIES);
        return Err(Problem::invalid("audience_too_large", detail));
    }
    match more.iter().find(|who| matches!(who, Party::Scope(scope) if !caller.directory().has_scope(scope))) {
        Some(unknown) => Err(Problem::invalid(
            "unknown_scope",
            format!("The audience names `{unknown}`, and there is no such scope."),
        )),
        None => Ok(()),
    }
}

pub(super) fn checked(details: SessionDetails) -> Result<SessionDetails> {
    let is_line = |text: &String| text.len() <= limits::DETAIL_BYTES && !text.contains(char::is_control);
    let rule = format!("one line of up to {} bytes", limits::DETAIL_BYTES);
    let refuse = |key: &str, rule: String| {
        Err(Problem::invalid("invalid_body", format!("`{key}`: expected {rule}.")).at(None, Some(key.into())))
    };
    if !details.title.iter().all(is_line) {
        return refuse("title", rule);
    }
    let is_pair = |(key, value): (&String, &String)| remit_domain::is_plain_name(key) && is_line(value);
    if details.metadata.len() > limits::METADATA_KEYS || !details.metadata.iter().all(is_pair) {
        return refuse(
            "metadata",
            format!("up to {} keys of letters, digits, `_` or `-`, each with {rule}", limits::METADATA_KEYS),
        );
    }
    Ok(details)
}
