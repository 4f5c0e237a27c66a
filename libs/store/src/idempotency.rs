//! Remembers what a request with an `Idempotency-Key` made, in the transaction that makes it.

use aws_lc_rs::digest::{Context, SHA256};
use remit_domain::limits;
use uuid::Uuid;

use crate::{Result, Store, TenantTx};

#[derive(Debug, Clone)]
pub struct IdempotencyKey {
    owner: Uuid,
    /// Only a hash of the key is stored. The key itself salts the fingerprint, so the table says nothing of a request.
    key: Vec<u8>,
    fingerprint: Vec<u8>,
}

impl IdempotencyKey {
    /// `request` must tell apart any two requests that would do different things.
    pub fn new(owner: Uuid, key: &[u8], request: &[&[u8]]) -> Self {
        let hash = |more: &[&[u8]]| {
            let mut hash = Context::new(&SHA256);
            for part in [key].iter().chain(more) {
                hash.update(&(part.len() as u64).to_be_bytes());
                hash.update(part);
            }
            hash.finish().as_ref().to_vec()
        };
        Self { owner, key: hash(&[]), fingerprint: hash(request) }
    }
}

#[derive(Debug)]
pub enum KeyUse {
    Never,
    /// With what [`TenantTx::remember`] was given.
    Before(String),
    WithAnotherRequest,
}

impl TenantTx {
    /// A second request with the same key waits here until the first has committed or failed.
    pub async fn claim_key(&mut self, key: &IdempotencyKey) -> Result<KeyUse> {
        let claim = sqlx::query(
            "INSERT INTO idempotency_keys AS old (principal, key, fingerprint, expires_at)
             VALUES ($1, $2, $3, now() + make_interval(hours => $4))
             ON CONFLICT (tenant_id, principal, key) DO UPDATE
             SET fingerprint = $3, outcome = NULL, expires_at = excluded.expires_at WHERE old.expires_at < now()",
        )
        .bind(key.owner)
        .bind(&key.key)
        .bind(&key.fingerprint)
        .bind(limits::IDEMPOTENCY_HOURS.cast_signed());
        if claim.execute(self.connection()).await?.rows_affected() == 1 {
            return Ok(KeyUse::Never);
        }
        let (fingerprint, outcome): (Vec<u8>, Option<String>) =
            sqlx::query_as("SELECT fingerprint, outcome FROM idempotency_keys WHERE principal = $1 AND key = $2")
                .bind(key.owner)
                .bind(&key.key)
                .fetch_one(self.connection())
                .await?;
        Ok(if fingerprint == key.fingerprint {
            KeyUse::Before(outcome.unwrap_or_default())
        } else {
            KeyUse::WithAnotherRequest
        })
    }

    pub async fn remember(&mut self, key: &IdempotencyKey, outcome: &str) -> Result<()> {
        sqlx::query("UPDATE idempotency_keys SET outcome = $3 WHERE principal = $1 AND key = $2")
            .bind(key.owner)
            .bind(&key.key)
            .bind(outcome)
            .execute(self.connection())
            .await?;
        Ok(())
    }
}

impl Store {
    pub async fn expire_idempotency_keys(&self) -> Result<()> {
        sqlx::query("SELECT expire_idempotency_keys()").execute(&mut *self.0.database.without_tenant().await?).await?;
        Ok(())
    }
}
