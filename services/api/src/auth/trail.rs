//! What the middleware audits for every route: the requests that are refused, and the sources that readers are given.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use actix_web::{HttpMessage, HttpRequest, ResponseError, dev::ServiceResponse};
use remit_domain::{About, Action, Actor, Label, SessionId, Source, TenantId};
use remit_store::Fingerprint;

use super::Caller;
use crate::{
    Api,
    http::{Problem, Result},
};

const QUIET: Duration = Duration::from_secs(60);
const MOST_TOKENS: usize = 10_000;

/// The sources that an answer has content from, each with its session if any, and whether it has been audited.
#[derive(Clone, Default)]
pub(super) struct Given(Arc<Mutex<BTreeMap<Read, bool>>>);

type Read = (Option<SessionId>, Source);

impl Caller {
    /// Whatever puts content into an answer says so here.
    pub(crate) fn is_given(&self, session: Option<SessionId>, label: &Label) {
        let mut given = self.given.0.lock().unwrap_or_else(PoisonError::into_inner);
        label.sources().for_each(|source| _ = given.entry((session, source.clone())).or_default());
    }

    /// The middleware does this before an answer leaves. A stream does it before each part.
    pub(crate) async fn audit_deliveries(&self, api: &Api) -> Result<()> {
        let mut new = Vec::new();
        for (delivery, audited) in self.given.0.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            new.extend((!std::mem::replace(audited, true)).then(|| delivery.clone()));
        }
        if !new.is_empty() {
            api.store.note_deliveries(self.tenant(), self.actor(), &new).await?;
        }
        Ok(())
    }
}

pub(super) async fn audit_answer(api: &Api, response: ServiceResponse) -> ServiceResponse {
    let Some(caller) = response.request().extensions().get::<Caller>().cloned() else { return response };
    let problem = response.response().error().and_then(|error| error.as_error::<Problem>());
    if let Some(problem) = problem {
        audit_refusal(api, caller.tenant(), Some(caller.actor()), response.request(), problem).await;
    } else if let Err(problem) = caller.audit_deliveries(api).await {
        return response.error_response(problem);
    }
    response
}

/// The bearer of a genuine token, who has not been let in yet.
pub(super) struct Claimant {
    pub(super) tenant: TenantId,
    pub(super) token: Fingerprint,
    pub(super) actor: Option<Actor>,
}

/// No rate limit slows a token that is revoked or over its limit, so each is audited once a minute for each cause.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<HashMap<(Fingerprint, &'static str), Instant>>);

impl Refusals {
    pub(super) async fn audit_sparingly(
        &self,
        api: &Api,
        claimant: Claimant,
        request: &HttpRequest,
        problem: &Problem,
    ) {
        if self.is_news((claimant.token, problem.code())) {
            audit_refusal(api, claimant.tenant, claimant.actor, request, problem).await;
        }
    }

    fn is_news(&self, refusal: (Fingerprint, &'static str)) -> bool {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if recent.get(&refusal).is_some_and(|at| at.elapsed() < QUIET) {
            return false;
        }
        if recent.len() >= MOST_TOKENS {
            recent.clear();
        }
        recent.insert(refusal, Instant::now());
        true
    }
}

/// It names the route and not the path, which is the caller's own text, and a session or run only if it exists.
/// The refusal stands even if this fails.
async fn audit_refusal(api: &Api, tenant: TenantId, actor: Option<Actor>, request: &HttpRequest, problem: &Problem) {
    if !problem.status_code().is_client_error() {
        return;
    }
    let id = request.match_info().get("id").unwrap_or_default();
    let mut about = About {
        cause: Some(problem.code()),
        ..About::target(format!("{} {}", request.method(), request.match_pattern().unwrap_or_default()))
    };
    let record = async {
        let mut tx = api.store.begin(tenant).await?;
        if let Ok(run) = id.parse() {
            (about.run, about.session) = tx.run(run).await?.map(|run| (run.id, run.session)).unzip();
        } else if let Ok(session) = id.parse() {
            about.session = tx.session(session).await?.map(|session| session.id);
        }
        tx.audit(Action::RequestRefuse, actor, about);
        tx.commit().await
    };
    record.await.unwrap_or_else(|error| tracing::warn!("a refusal was not audited: {error}"));
}
