//! The places that a tenant's log is pushed to, and how far each has got.

use std::time::Duration;

use remit_domain::{About, Action, Actor, CredentialName, Endpoint, SinkFormat, SinkName, TenantId, Timestamp};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, Store, TenantTx};

#[derive(Debug, Clone)]
pub struct SinkSpec {
    pub name: SinkName,
    pub format: SinkFormat,
    pub url: Endpoint,
    pub credential: Option<CredentialName>,
    /// Between looks at the log, once it has caught up.
    pub seconds: u32,
}

#[derive(Debug, Clone)]
pub struct Sink {
    pub tenant: TenantId,
    pub spec: SinkSpec,
    pub cursor: u64,
    pub delivered_at: Option<Timestamp>,
    pub failures: u32,
    pub error: Option<String>,
    pub cosigned: Option<String>,
    claim: OffsetDateTime,
}

/// What one attempt came to.
#[derive(Debug, Default)]
pub struct SinkProgress {
    pub cursor: Option<u64>,
    pub delivered: bool,
    pub error: Option<String>,
    pub cosigned: Option<String>,
    pub pause: Duration,
}

#[derive(sqlx::FromRow)]
struct Stored {
    tenant_id: Uuid,
    name: String,
    format: String,
    url: String,
    credential: Option<String>,
    seconds: i32,
    cursor: i64,
    due_at: OffsetDateTime,
    delivered_at: Option<OffsetDateTime>,
    failures: i32,
    error: Option<String>,
    cosigned: Option<String>,
}

impl Stored {
    fn read(self) -> Result<Sink> {
        let spec = SinkSpec {
            name: self.name.parse()?,
            format: self.format.parse()?,
            url: self.url.parse()?,
            credential: self.credential.as_deref().map(str::parse).transpose()?,
            seconds: self.seconds.cast_unsigned(),
        };
        Ok(Sink {
            tenant: self.tenant_id.into(),
            spec,
            cursor: self.cursor.cast_unsigned(),
            delivered_at: self.delivered_at.map(Into::into),
            failures: self.failures.cast_unsigned(),
            error: self.error,
            cosigned: self.cosigned,
            claim: self.due_at,
        })
    }
}

impl Store {
    /// Nobody else is given them for a minute.
    pub async fn claim_sinks(&self, most: i32) -> Result<Vec<Sink>> {
        let query = sqlx::query_as("SELECT * FROM claim_sinks($1)").bind(most);
        query.fetch_all(&mut *self.0.database.without_tenant().await?).await?.into_iter().map(Stored::read).collect()
    }

    /// It changes nothing if the sink has been set again, or claimed again, meanwhile.
    pub async fn report_on_sink(&self, sink: &Sink, progress: SinkProgress) -> Result<()> {
        let mut tx = self.begin(sink.tenant).await?;
        sqlx::query(
            "UPDATE sinks SET cursor = coalesce($3, cursor), delivered_at = CASE WHEN $4 THEN now() ELSE delivered_at END, error = $5,
                failures = CASE WHEN $5 IS NULL THEN 0 ELSE failures + 1 END, cosigned = coalesce($6, cosigned), due_at = now() + $7
             WHERE name = $1 AND due_at = $2",
        )
        .bind(sink.spec.name.as_str())
        .bind(sink.claim)
        .bind(progress.cursor.map(u64::cast_signed))
        .bind(progress.delivered)
        .bind(progress.error)
        .bind(progress.cosigned)
        .bind(progress.pause)
        .execute(tx.connection())
        .await?;
        tx.commit().await
    }
}

impl TenantTx {
    /// In order of name.
    pub async fn sinks(&mut self) -> Result<Vec<Sink>> {
        sqlx::query_as("SELECT * FROM sinks ORDER BY name")
            .fetch_all(self.connection())
            .await?
            .into_iter()
            .map(Stored::read)
            .collect()
    }

    /// With no `cursor`, a sink goes on from where it was, unless its format changes.
    pub async fn put_sink(&mut self, spec: &SinkSpec, cursor: Option<u64>, by: Actor) -> Result<Sink> {
        let stored: Stored = sqlx::query_as(
            "INSERT INTO sinks AS old (name, format, url, credential, seconds, cursor) VALUES ($1, $2, $3, $4, $5, coalesce($6, 0))
             ON CONFLICT (tenant_id, name) DO UPDATE SET format = $2, url = $3, credential = $4, seconds = $5, failures = 0, error = NULL,
                cursor = coalesce($6, CASE WHEN old.format = $2 THEN old.cursor ELSE 0 END), due_at = clock_timestamp()
             RETURNING *",
        )
        .bind(spec.name.as_str())
        .bind(spec.format.as_str())
        .bind(spec.url.to_string())
        .bind(spec.credential.as_ref().map(CredentialName::as_str))
        .bind(spec.seconds.cast_signed())
        .bind(cursor.map(|cursor| i64::try_from(cursor).unwrap_or(i64::MAX)))
        .fetch_one(self.connection())
        .await?;
        self.audit(Action::SinkSet, Some(by), About::target(format!("sink:{}", spec.name)));
        stored.read()
    }

    /// Whether there was one.
    pub async fn delete_sink(&mut self, name: &SinkName, by: Actor) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM sinks WHERE name = $1").bind(name.as_str());
        let existed = delete.execute(self.connection()).await?.rows_affected() > 0;
        if existed {
            self.audit(Action::SinkDelete, Some(by), About::target(format!("sink:{name}")));
        }
        Ok(existed)
    }
}
