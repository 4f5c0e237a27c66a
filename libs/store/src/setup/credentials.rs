//! Credentials for models and tools. They arrive here sealed, and leave sealed.

use std::collections::HashMap;

use remit_domain::{About, Action, Actor, CredentialName, CredentialTerms, Timestamp};
use time::OffsetDateTime;

use crate::{Result, TenantTx};

/// An adapter sends the header `header: prefix` followed by the secret.
#[derive(Debug, Clone)]
pub struct Credential {
    pub header: String,
    pub prefix: String,
    /// Empty if the tenant has no static secret of its own.
    pub sealed: Vec<u8>,
    pub terms: CredentialTerms,
}

/// All that the API's database role can read of a credential.
#[derive(Debug)]
pub struct CredentialInfo {
    pub name: CredentialName,
    pub header: String,
    pub prefix: String,
    pub terms: CredentialTerms,
    pub updated_at: Timestamp,
}

impl TenantTx {
    /// Scopes and users gave their secrets on the old terms, so those go if the terms change.
    pub async fn put_credential(
        &mut self,
        name: &CredentialName,
        credential: Credential,
        by: Actor,
    ) -> Result<CredentialInfo> {
        let terms = serde_json::to_string(&credential.terms)?;
        let forget = sqlx::query(
            "DELETE FROM held_secrets WHERE name = (SELECT name FROM credentials WHERE name = $1 AND terms <> $2)",
        );
        forget.bind(name.as_str()).bind(&terms).execute(self.connection()).await?;
        let updated_at: OffsetDateTime = sqlx::query_scalar(
            "INSERT INTO credentials (name, header, prefix, sealed, terms) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (tenant_id, name) DO UPDATE SET header = $2, prefix = $3, sealed = $4, terms = $5, updated_at = now()
             RETURNING updated_at",
        )
        .bind(name.as_str())
        .bind(&credential.header)
        .bind(&credential.prefix)
        .bind(&credential.sealed)
        .bind(terms)
        .fetch_one(self.connection())
        .await?;
        self.changed.catalog = true;
        self.audit(Action::CredentialSet, Some(by), About::target(format!("credential:{name}")));
        Ok(CredentialInfo {
            name: name.clone(),
            header: credential.header,
            prefix: credential.prefix,
            terms: credential.terms,
            updated_at: updated_at.into(),
        })
    }

    pub async fn delete_credential(&mut self, name: &CredentialName, by: Actor) -> Result<()> {
        sqlx::query("DELETE FROM credentials WHERE name = $1").bind(name.as_str()).execute(self.connection()).await?;
        self.changed.catalog = true;
        self.audit(Action::CredentialDelete, Some(by), About::target(format!("credential:{name}")));
        Ok(())
    }

    pub async fn credentials(&mut self, after: Option<&CredentialName>, most: i64) -> Result<Vec<CredentialInfo>> {
        let rows: Vec<(String, String, String, String, OffsetDateTime)> = sqlx::query_as(
            "SELECT name, header, prefix, terms, updated_at FROM credentials WHERE name > $1 ORDER BY name LIMIT $2",
        )
        .bind(after.map_or("", CredentialName::as_str))
        .bind(most)
        .fetch_all(self.connection())
        .await?;
        rows.into_iter()
            .map(|(name, header, prefix, terms, at)| {
                Ok(CredentialInfo {
                    name: name.parse()?,
                    header,
                    prefix,
                    terms: serde_json::from_str(&terms)?,
                    updated_at: at.into(),
                })
            })
            .collect()
    }

    pub(crate) async fn sealed_credentials(&mut self) -> Result<HashMap<CredentialName, Credential>> {
        let query = sqlx::query_as("SELECT name, header, prefix, sealed, terms FROM credentials");
        let rows: Vec<(String, String, String, Vec<u8>, String)> = query.fetch_all(self.connection()).await?;
        rows.into_iter()
            .map(|(name, header, prefix, sealed, terms)| {
                Ok((name.parse()?, Credential { header, prefix, sealed, terms: serde_json::from_str(&terms)? }))
            })
            .collect()
    }
}
