//! Whom a JWT speaks for: the issuers that are trusted, and their keys.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use actix_web::http::{StatusCode, header::RETRY_AFTER};
use remit_domain::{Endpoint, PrincipalName, TenantId};
use remit_platform::{Checkup, Unfit, egress::Egress, secret::read_file};
use remit_store::{Fingerprint, Store, StoredIssuer};

use super::{
    Keys,
    claims::{ClaimNames, Claims},
    dev,
    jwt::{Addressed, Unverified},
    key_source::KeySource,
};
use crate::http::{Problem, Result};

const REMEMBER_ISSUERS: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub(crate) struct TrustSettings {
    /// The `iss` of operators' tokens, which may create tenants
    #[arg(long, env = "REMIT_OPERATOR_ISSUER", requires = "operator_audience")]
    operator_issuer: Option<String>,
    /// The `aud` of operators' tokens. The issuer must give it to operators only
    #[arg(long, env = "REMIT_OPERATOR_AUDIENCE", requires = "operator_issuer")]
    operator_audience: Option<String>,
    /// A file with that issuer's public keys, as a JSON Web Key Set. Without it, they are found by discovery
    #[arg(long, env = "REMIT_OPERATOR_JWKS", requires = "operator_issuer")]
    operator_jwks: Option<PathBuf>,
    /// A file with the public keys of the development issuer, which speaks for anyone in any tenant
    #[arg(long, env = "REMIT_DEV_JWKS", hide = true)]
    dev_jwks: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Realm {
    Operators,
    Tenant(TenantId),
}

pub(crate) struct Verified {
    pub(super) realm: Realm,
    pub(super) claims: Claims,
    pub(super) exchanged_by: Option<PrincipalName>,
}

#[derive(Clone)]
struct Trusted {
    realm: Realm,
    audience: String,
    keys: Arc<KeySource>,
    names: ClaimNames,
    stored: Option<Fingerprint>,
    exchanged_by: Option<PrincipalName>,
}

impl Trusted {
    /// An issuer that the service's own settings name.
    fn configured(realm: Realm, audience: &str, keys: Arc<KeySource>) -> Self {
        Self { realm, audience: audience.into(), keys, names: ClaimNames::default(), stored: None, exchanged_by: None }
    }
}

/// An issuer, and its JWKS URL if one is given.
type KeysOf = (String, Option<String>);

pub(crate) struct Verifier {
    operators: Option<(String, Trusted)>,
    dev: Option<Arc<KeySource>>,
    egress: Egress,
    /// Only a tenant's record adds to this.
    fetched: Mutex<HashMap<KeysOf, Arc<KeySource>>>,
    /// Only a token that verified adds to this, so strangers cannot fill it.
    recent: Mutex<HashMap<Addressed, (Instant, Trusted)>>,
}

impl Verifier {
    pub(crate) fn new(settings: &TrustSettings, egress: Egress, development: bool) -> Result<Self, Unfit> {
        if settings.dev_jwks.is_some() && !development {
            return Err(Unfit::wrong(
                "REMIT_DEV_JWKS",
                "the development issuer speaks for anyone. Remove this setting",
            ));
        }
        let operators = match (&settings.operator_issuer, &settings.operator_audience) {
            (Some(issuer), Some(audience)) => {
                let keys = match (&settings.operator_jwks, issuer.parse::<Endpoint>()) {
                    (Some(file), _) => read_keys("REMIT_OPERATOR_JWKS", file)?,
                    (None, Ok(_)) => Arc::new(KeySource::fetched(issuer.clone(), None)),
                    (None, Err(cause)) => return Err(Unfit::wrong("REMIT_OPERATOR_ISSUER", cause)),
                };
                Some((issuer.clone(), Trusted::configured(Realm::Operators, audience, keys)))
            }
            _ => None,
        };
        Ok(Self {
            operators,
            dev: settings.dev_jwks.as_deref().map(|file| read_keys("REMIT_DEV_JWKS", file)).transpose()?,
            egress,
            fetched: Mutex::default(),
            recent: Mutex::default(),
        })
    }

    pub(crate) async fn examine(&self, checkup: &mut Checkup) {
        let Some((_, operators)) = &self.operators else {
            let advice = "Nobody can create a tenant. Set REMIT_OPERATOR_ISSUER and REMIT_OPERATOR_AUDIENCE";
            return checkup.advise("", Some(advice));
        };
        let keys = operators.keys.keys(None, jsonwebtoken::Algorithm::RS256, &self.egress).await;
        let fault = keys.err().map(|cause| format!("REMIT_OPERATOR_ISSUER: its keys cannot be fetched: {cause}"));
        checkup.require("The operators' issuer has keys", fault);
    }

    /// Whether a tenant may not claim this issuer and audience.
    pub(crate) fn is_reserved(&self, issuer: &str, audience: &str) -> bool {
        issuer == dev::ISSUER
            || self.operators.as_ref().is_some_and(|(own, trusted)| own == issuer && trusted.audience == audience)
    }

    pub(super) async fn verify(&self, token: &str, store: &Store) -> Result<Verified> {
        let token = Unverified::read(token)?;
        let remembered = self.recent().get(&token.addressed).filter(|(at, _)| at.elapsed() < REMEMBER_ISSUERS).cloned();
        // If this fails, it may be because the issuer has been changed since.
        if let Some((_, trusted)) = remembered
            && let Ok(verified) = self.verify_with(&token, &trusted).await
        {
            return Ok(verified);
        }
        let (found_at, trusted) = (Instant::now(), self.find(&token.addressed, store).await?);
        let verified = self.verify_with(&token, &trusted).await?;
        let mut recent = self.recent();
        if recent.len() >= 10_000 {
            recent.clear();
        }
        recent.insert(token.addressed, (found_at, trusted));
        Ok(verified)
    }

    pub(crate) fn forget_issuers(&self) {
        self.recent().clear();
    }

    async fn verify_with(&self, token: &Unverified<'_>, trusted: &Trusted) -> Result<Verified> {
        let no_keys = |cause| {
            let detail = format!("The issuer's keys cannot be fetched: {cause}.");
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, "issuer_unavailable", detail).with_header(RETRY_AFTER, 5)
        };
        let keys = trusted.keys.keys(token.key_id.as_deref(), token.algorithm, &self.egress).await.map_err(no_keys)?;
        let mut claims = Claims::read(token.text, &token.verify(&keys, &trusted.audience)?, &trusted.names)?;
        claims.stamp.rests_on.extend(trusted.stored);
        Ok(Verified { realm: trusted.realm, claims, exchanged_by: trusted.exchanged_by.clone() })
    }

    fn trusted(&self, found: StoredIssuer) -> Result<Trusted> {
        let (realm, fingerprint, stored) = (Realm::Tenant(found.tenant), found.fingerprint(), found.issuer);
        let keys = match &stored.jwks {
            Some(given) => {
                let keys =
                    Keys::read(&serde_json::from_str(given).map_err(Problem::internal)?).map_err(Problem::internal)?;
                Arc::new(KeySource::Given(keys.into()))
            }
            None => {
                let mut fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
                let source = fetched.entry((stored.issuer, stored.jwks_uri));
                source
                    .or_insert_with_key(|(issuer, uri)| Arc::new(KeySource::fetched(issuer.clone(), uri.clone())))
                    .clone()
            }
        };
        let names = ClaimNames {
            subject: stored.subject_claim,
            groups: stored.groups_claim,
            is_for_app: stored.exchanged_by.is_some(),
        };
        let exchanged_by = stored.exchanged_by.as_deref().map(str::parse).transpose().map_err(Problem::internal)?;
        Ok(Trusted { realm, audience: stored.audience, keys, names, stored: Some(fingerprint), exchanged_by })
    }

    fn recent(&self) -> std::sync::MutexGuard<'_, HashMap<Addressed, (Instant, Trusted)>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whom the token would speak for, and the keys that must have signed it.
    async fn find(&self, (issuer, audiences): &Addressed, store: &Store) -> Result<Trusted> {
        if let Some((_, trusted)) =
            self.operators.as_ref().filter(|(own, trusted)| own == issuer && audiences.contains(&trusted.audience))
        {
            return Ok(trusted.clone());
        }
        let mut found = Vec::new();
        if let (dev::ISSUER, Some(keys), [audience]) = (issuer.as_str(), &self.dev, audiences.as_slice()) {
            let realm = match dev::tenant(audience) {
                Some(tenant) => store.find_tenant(&tenant).await?.map(Realm::Tenant),
                None => (audience == dev::OPERATOR_AUDIENCE).then_some(Realm::Operators),
            };
            found.extend(realm.map(|realm| Trusted::configured(realm, audience, keys.clone())));
        } else if !audiences.iter().chain([issuer]).any(|claim| claim.contains('\0')) {
            for stored in store.find_issuers(issuer, audiences).await? {
                found.push(self.trusted(stored)?);
            }
        }
        // Of two audiences of one tenant, the one that is only for an exchange decides.
        found.sort_by_key(|one| (one.exchanged_by.is_some(), one.audience.clone()));
        match found.pop() {
            Some(last) if found.iter().all(|other| other.realm == last.realm) => Ok(last),
            Some(_) => {
                Err(Problem::unauthenticated("token_claims", "The token's audiences name more than one tenant."))
            }
            None => {
                let detail =
                    format!("No tenant trusts the issuer `{issuer}` with the audience `{}`.", audiences.join("`, `"));
                Err(Problem::unauthenticated("token_untrusted", detail))
            }
        }
    }
}

fn read_keys(setting: &str, file: &Path) -> Result<Arc<KeySource>, Unfit> {
    let wrong = |cause: &dyn std::fmt::Display| Unfit::wrong(setting, format!("the key set cannot be used: {cause}"));
    let set = serde_json::from_str(&read_file(setting, file)?).map_err(|error| wrong(&error))?;
    Ok(Arc::new(KeySource::Given(Keys::read(&set).map_err(|cause| wrong(&cause))?.into())))
}
