//! A credential's further secrets: those of scopes and users, and OAuth's client secret and tokens.

use std::fmt;

use remit_domain::{About, Action, Actor, CredentialName, Scope, Timestamp};
use time::OffsetDateTime;

use crate::{Result, TenantTx};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holder {
    Scope(Scope),
    /// OAuth's client secret.
    Client,
    /// The token that client credentials get.
    Tenant,
}

impl Holder {
    /// What the secret is sealed under, so that it opens for no other holder.
    pub fn place(&self, name: &CredentialName) -> String {
        format!("{name}/{self}")
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scope(scope) => write!(f, "scope:{scope}"),
            Self::Client => f.write_str("client"),
            Self::Tenant => f.write_str("tenant"),
        }
    }
}

impl TenantTx {
    pub async fn put_secret(&mut self, name: &CredentialName, holder: &Holder, sealed: &[u8], by: Actor) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO held_secrets (name, holder, sealed) VALUES ($1, $2, $3)
             ON CONFLICT (tenant_id, name, holder) DO UPDATE SET sealed = $3, updated_at = now(), busy_until = 'epoch'",
        );
        upsert.bind(name.as_str()).bind(holder.to_string()).bind(sealed).execute(self.connection()).await?;
        if matches!(holder, Holder::Scope(_)) {
            self.audit(Action::CredentialSet, Some(by), About::target(format!("credential:{}", holder.place(name))));
        }
        Ok(())
    }

    /// False if there was none.
    pub async fn delete_held_secret(
        &mut self,
        name: &CredentialName,
        holder: &Holder,
        by: Option<Actor>,
    ) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM held_secrets WHERE name = $1 AND holder = $2")
            .bind(name.as_str())
            .bind(holder.to_string());
        let existed = delete.execute(self.connection()).await?.rows_affected() > 0;
        if existed {
            self.audit(Action::CredentialDelete, by, About::target(format!("credential:{}", holder.place(name))));
        }
        Ok(existed)
    }

    /// When the holder gave each of its secrets.
    pub async fn secrets_held_by(&mut self, holder: &Holder) -> Result<Vec<(CredentialName, Timestamp)>> {
        let query =
            sqlx::query_as("SELECT name, updated_at FROM held_secrets WHERE holder = $1").bind(holder.to_string());
        let rows: Vec<(String, OffsetDateTime)> = query.fetch_all(self.connection()).await?;
        rows.into_iter().map(|(name, at)| Ok((name.parse()?, at.into()))).collect()
    }

    /// That of the first of `holders` that has one.
    pub async fn held_secret(
        &mut self,
        name: &CredentialName,
        holders: &[Holder],
    ) -> Result<Option<(Holder, Vec<u8>)>> {
        let query = sqlx::query_as(
            "SELECT array_position($2, holder), sealed FROM held_secrets WHERE name = $1 AND holder = ANY ($2) ORDER BY 1 LIMIT 1",
        );
        let query = query.bind(name.as_str()).bind(Vec::from_iter(holders.iter().map(Holder::to_string)));
        let found: Option<(i32, Vec<u8>)> = query.fetch_optional(self.connection()).await?;
        Ok(found.and_then(|(place, sealed)| Some((holders.get(place as usize - 1)?.clone(), sealed))))
    }

    /// True for one caller at a time, and only while the secret is still `sealed`.
    pub async fn claim_renewal(&mut self, name: &CredentialName, holder: &Holder, sealed: &[u8]) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE held_secrets SET busy_until = now() + interval '20 seconds' WHERE (name, holder, sealed) = ($1, $2, $3) AND busy_until < now()",
        );
        Ok(update
            .bind(name.as_str())
            .bind(holder.to_string())
            .bind(sealed)
            .execute(self.connection())
            .await?
            .rows_affected()
            > 0)
    }

    /// Unless its holder has replaced it meanwhile. With nothing new, it is deleted.
    pub async fn end_renewal(
        &mut self,
        name: &CredentialName,
        holder: &Holder,
        old: &[u8],
        new: Option<&[u8]>,
    ) -> Result<()> {
        let query = sqlx::query(
            "WITH renewed AS (UPDATE held_secrets SET sealed = $4, busy_until = 'epoch' WHERE (name, holder, sealed) = ($1, $2, $3) AND $4::bytea IS NOT NULL)
             DELETE FROM held_secrets WHERE (name, holder, sealed) = ($1, $2, $3) AND $4 IS NULL",
        );
        if query
            .bind(name.as_str())
            .bind(holder.to_string())
            .bind(old)
            .bind(new)
            .execute(self.connection())
            .await?
            .rows_affected()
            > 0
        {
            self.audit(Action::CredentialDelete, None, About::target(format!("credential:{}", holder.place(name))));
        }
        Ok(())
    }
}
