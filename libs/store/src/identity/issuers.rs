//! The issuers that speak for a tenant.

use remit_domain::{About, Action, TenantId, Timestamp};
use uuid::Uuid;

use crate::{Fingerprint, Result, Store, TenantTx};

/// A token with this issuer and audience, signed by one of its keys, speaks for the tenant.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Issuer {
    pub issuer: String,
    pub audience: String,
    /// A JSON Web Key Set, or where one is published. With neither, the keys are found by discovery.
    pub jwks: Option<String>,
    pub jwks_uri: Option<String>,
    pub subject_claim: String,
    pub groups_claim: String,
    /// The one app that may exchange these tokens, which are then good for nothing else.
    pub exchanged_by: Option<String>,
    /// JSON for `remit login`.
    pub login: Option<String>,
}

#[derive(sqlx::FromRow)]
pub struct StoredIssuer {
    #[sqlx(rename = "tenant_id", try_from = "Uuid")]
    pub tenant: TenantId,
    id: Uuid,
    #[sqlx(flatten)]
    pub issuer: Issuer,
}

/// Its issuer and audience name a tenant already.
#[derive(Debug)]
pub struct IssuerTaken(pub Box<Issuer>);

impl StoredIssuer {
    /// It is revoked when the issuer is changed or removed.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.id.as_bytes())
    }
}

impl Store {
    pub async fn find_issuers(&self, issuer: &str, audiences: &[String]) -> Result<Vec<StoredIssuer>> {
        let query = sqlx::query_as("SELECT * FROM find_issuers($1, $2)").bind(issuer).bind(audiences);
        Ok(query.fetch_all(&mut *self.0.database.without_tenant().await?).await?)
    }
}

impl TenantTx {
    pub async fn issuers(&mut self) -> Result<Vec<StoredIssuer>> {
        Ok(sqlx::query_as("SELECT * FROM issuers ORDER BY issuer, audience").fetch_all(self.connection()).await?)
    }

    /// Whatever rests on an issuer that is changed or left out is revoked. Hold the configuration first.
    pub async fn replace_issuers(&mut self, wanted: &[Issuer], operator: &str) -> Result<Result<(), IssuerTaken>> {
        let (kept, ended): (Vec<_>, Vec<_>) =
            self.issuers().await?.into_iter().partition(|stored| wanted.contains(&stored.issuer));
        let about = |issuer: &Issuer| {
            About::target(format!("issuer:{} for {} by operator:{operator}", issuer.issuer, issuer.audience))
        };
        for stored in ended {
            sqlx::query("DELETE FROM issuers WHERE id = $1").bind(stored.id).execute(self.connection()).await?;
            self.revoke(stored.fingerprint(), Timestamp::NEVER).await?;
            self.audit(Action::IssuerRemove, None, about(&stored.issuer));
        }
        for issuer in wanted.iter().filter(|issuer| kept.iter().all(|stored| stored.issuer != **issuer)) {
            let insert = sqlx::query(
                "INSERT INTO issuers (issuer, audience, jwks, jwks_uri, subject_claim, groups_claim, exchanged_by, login)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
            )
            .bind(&issuer.issuer)
            .bind(&issuer.audience)
            .bind(&issuer.jwks)
            .bind(&issuer.jwks_uri)
            .bind(&issuer.subject_claim)
            .bind(&issuer.groups_claim)
            .bind(&issuer.exchanged_by)
            .bind(&issuer.login);
            if insert.execute(self.connection()).await?.rows_affected() == 0 {
                return Ok(Err(IssuerTaken(Box::new(issuer.clone()))));
            }
            self.audit(Action::IssuerAdd, None, about(issuer));
        }
        Ok(Ok(()))
    }
}
