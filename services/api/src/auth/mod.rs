//! Who is calling. The middleware runs before every route that is not public, and before any of its input is parsed.

mod bearer;
mod caller;
mod claims;
pub mod dev;
mod issued;
mod jwt;
mod key_source;
mod keys;
mod trail;
mod verifier;

use actix_web::{
    HttpMessage, HttpRequest,
    body::BoxBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header,
    middleware::Next,
    web::Data,
};

pub(crate) use self::{
    bearer::Bearer,
    caller::{Admin, Auditor, Caller, Investigator, Operator, Overseer, Provisioner, Reading},
    issued::{Issued, find_secret},
    key_source::key_url,
    keys::Keys,
    trail::Refusals,
    verifier::{TrustSettings, Verifier},
};
use crate::{
    Api,
    http::{Body, Problem, Result},
    scim,
};

/// Its parts are boxed, so that a request that waits or streams keeps no room for them.
pub(crate) async fn authenticate(
    api: Data<Api>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut claimant = None;
    if let Err(problem) = Box::pin(identify(&api, &mut request, &mut claimant)).await {
        if let Some(claimant) = claimant {
            Box::pin(api.refusals.audit_sparingly(&api, claimant, request.request(), &problem)).await;
        }
        return Ok(request.error_response(problem));
    }
    let response = next.call(request).await?;
    Ok(Box::pin(trail::audit_answer(&api, response)).await)
}

/// `claimant` is set once the token has proved genuine.
async fn identify(api: &Api, request: &mut ServiceRequest, claimant: &mut Option<trail::Claimant>) -> Result<()> {
    let missing = || Problem::unauthenticated("token_missing", "Send a token, as `Authorization: Bearer TOKEN`.");
    let text = authorization(request.request(), "bearer").ok_or_else(missing)?;
    // Identity providers keep one long-lived token for SCIM, so there a secret may serve as it.
    let is_scim = request.match_pattern().is_some_and(|route| route.starts_with(scim::PREFIX));
    let bearer = if is_scim && Issued::Secret.is_form_of(text) {
        find_secret(&api.store, text).await.map(|(tenant, secret)| Bearer::of_secret(tenant, &secret))?
    } else {
        Bearer::check(api, text).await?
    };
    *claimant = bearer.claimant(api);
    bearer.admit(api).await?;
    if let Some(claimant) = claimant {
        request.extensions_mut().insert(api.room.seat(claimant.tenant)?);
    }
    let payload = request.take_payload();
    let body = Body::read(request.request(), payload).await?;
    request.extensions_mut().insert(body);
    if let Bearer::Operator(operator) = bearer {
        request.extensions_mut().insert(operator);
    } else {
        let caller = bearer.caller(api, None).await?;
        request.extensions_mut().insert(caller);
    }
    Ok(())
}

/// What follows the scheme in the `Authorization` header, if it is that scheme.
pub(crate) fn authorization<'a>(request: &'a HttpRequest, scheme: &str) -> Option<&'a str> {
    let (given, rest) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}
