//! The outside systems that may send events, and the schedules that wait for those.

use aws_lc_rs::digest::{SHA256, digest};
use remit_domain::{About, Action, Actor, EventSourceName, ScheduleId, Scope, ScopeName, Timestamp, limits};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, TenantTx};

#[derive(Debug, Clone)]
pub struct EventSource {
    pub name: EventSourceName,
    /// Whose readers may read its events.
    pub scope: ScopeName,
    pub updated_at: Timestamp,
}

impl EventSource {
    /// What its secret is sealed under.
    pub fn place(name: &EventSourceName) -> String {
        format!("event-source/{name}")
    }
}

/// An event whose signature has been checked.
pub struct Incoming {
    pub source: EventSource,
    /// The sender's, the same at each attempt.
    pub id: String,
    pub body: String,
}

pub(crate) fn channel(source: &EventSourceName, topic: &str) -> Vec<u8> {
    digest(&SHA256, format!("{source}/{}", topic.trim().to_lowercase()).as_bytes()).as_ref().into()
}

impl TenantTx {
    /// In order of name.
    pub async fn event_sources(&mut self) -> Result<Vec<EventSource>> {
        let query = sqlx::query_as("SELECT name, scope, updated_at FROM event_sources ORDER BY name");
        let rows: Vec<(String, String, OffsetDateTime)> = query.fetch_all(self.connection()).await?;
        rows.into_iter()
            .map(|(name, scope, at)| {
                Ok(EventSource { name: name.parse()?, scope: scope.parse()?, updated_at: at.into() })
            })
            .collect()
    }

    pub async fn event_secret(&mut self, name: &EventSourceName) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar("SELECT sealed FROM event_sources WHERE name = $1").bind(name.as_str());
        Ok(query.fetch_optional(self.connection()).await?)
    }

    pub async fn set_event_source(&mut self, source: &EventSource, sealed: &[u8], by: Actor) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO event_sources (name, scope, sealed, updated_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (tenant_id, name) DO UPDATE SET (scope, sealed, updated_at) = ($2, $3, $4)",
        );
        let upsert = upsert
            .bind(source.name.as_str())
            .bind(source.scope.as_str())
            .bind(sealed)
            .bind(OffsetDateTime::from(source.updated_at));
        upsert.execute(self.connection()).await?;
        self.audit(
            Action::EventSourceSet,
            Some(by),
            About { scope: Some(Scope::Named(source.scope.clone())), ..about(&source.name) },
        );
        Ok(())
    }

    /// Whether there was one.
    pub async fn delete_event_source(&mut self, name: &EventSourceName, by: Actor) -> Result<bool> {
        let deleted = sqlx::query("DELETE FROM event_sources WHERE name = $1")
            .bind(name.as_str())
            .execute(self.connection())
            .await?;
        self.audit(Action::EventSourceDelete, Some(by), about(name));
        Ok(deleted.rows_affected() > 0)
    }

    /// The schedules that wait for it.
    pub async fn receive_event(&mut self, source: &EventSourceName, topic: &str) -> Result<Vec<ScheduleId>> {
        let query = sqlx::query_scalar("SELECT id FROM schedules WHERE listens_to = $1 AND paused IS NULL ORDER BY id");
        let ids: Vec<Uuid> = query.bind(channel(source, topic)).fetch_all(self.connection()).await?;
        self.audit(Action::EventReceive, None, About { count: Some(ids.len() as u64), ..about(source) });
        Ok(ids.into_iter().map(Into::into).collect())
    }

    pub(crate) async fn is_news(&mut self, schedule: ScheduleId, event: &Incoming) -> Result<bool> {
        let insert = sqlx::query(
            "INSERT INTO received_events (schedule_id, id_hash) VALUES ($1, sha256($2)) ON CONFLICT DO NOTHING",
        );
        Ok(insert.bind(schedule.uuid()).bind(event.id.as_bytes()).execute(self.connection()).await?.rows_affected() > 0)
    }

    pub async fn forget_old_events(&mut self) -> Result<()> {
        let delete = sqlx::query("DELETE FROM received_events WHERE received_at < now() - make_interval(days => $1)");
        delete.bind(limits::NOTICE_DAYS.cast_signed()).execute(self.connection()).await?;
        Ok(())
    }
}

fn about(name: &EventSourceName) -> About {
    About::target(format!("event_source:{name}"))
}
