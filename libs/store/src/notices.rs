//! Events on their way to webhooks, and the log of what came of each.

use std::time::Duration;

use remit_domain::{
    About, Action, Actor, NoticeId, NoticeStatus, RunId, Seq, SessionId, TenantId, Timestamp, WebhookEvent, WebhookId,
    limits,
};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, Store, TenantTx};

#[derive(Debug, Clone)]
pub struct Notice {
    pub tenant: TenantId,
    pub webhook: WebhookId,
    pub id: NoticeId,
    pub event: WebhookEvent,
    pub run: RunId,
    pub subject: Option<Uuid>,
    pub status: NoticeStatus,
    pub attempts: u32,
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub attempted_at: Option<Timestamp>,
    pub due_at: Option<Timestamp>,
}

#[derive(Debug)]
pub enum NoticeOutcome {
    Delivered,
    /// With why, and the pause before the next attempt if there is to be one.
    Failed(String, Option<Duration>),
    Withheld,
}

#[derive(sqlx::FromRow)]
struct StoredNotice {
    tenant_id: Uuid,
    webhook_id: Uuid,
    id: Uuid,
    event: String,
    run_id: Uuid,
    subject_id: Option<Uuid>,
    status: String,
    attempts: i32,
    error: Option<String>,
    created_at: OffsetDateTime,
    attempted_at: Option<OffsetDateTime>,
    due_at: Option<OffsetDateTime>,
}

impl StoredNotice {
    fn read(self) -> Result<Notice> {
        Ok(Notice {
            tenant: self.tenant_id.into(),
            webhook: self.webhook_id.into(),
            id: self.id.into(),
            event: self.event.parse()?,
            run: self.run_id.into(),
            subject: self.subject_id,
            status: self.status.parse()?,
            attempts: self.attempts.cast_unsigned(),
            error: self.error,
            created_at: self.created_at.into(),
            attempted_at: self.attempted_at.map(Into::into),
            due_at: self.due_at.map(Into::into),
        })
    }
}

impl Store {
    /// Nobody else is given them for a minute.
    pub async fn claim_notices(&self, most: i32) -> Result<Vec<Notice>> {
        let query = sqlx::query_as("SELECT * FROM claim_notices($1)").bind(most);
        query
            .fetch_all(&mut *self.0.database.without_tenant().await?)
            .await?
            .into_iter()
            .map(StoredNotice::read)
            .collect()
    }

    /// One that is withheld before any attempt leaves no trace, since its owner may not know of the event.
    pub async fn report_on_notice(&self, notice: &Notice, outcome: NoticeOutcome) -> Result<()> {
        let (status, error, pause) = match outcome {
            NoticeOutcome::Delivered => (NoticeStatus::Delivered, None, None),
            NoticeOutcome::Failed(error, None) => (NoticeStatus::Failed, Some(error), None),
            NoticeOutcome::Failed(error, pause) => (NoticeStatus::Pending, Some(error), pause),
            NoticeOutcome::Withheld => (NoticeStatus::Withheld, None, None),
        };
        let mut tx = self.begin(notice.tenant).await?;
        let statement = match status == NoticeStatus::Withheld && notice.attempts == 0 {
            true => sqlx::query("DELETE FROM notices WHERE (webhook_id, id, due_at) = ($1, $2, $3)"),
            false => sqlx::query(
                "UPDATE notices SET status = $4, error = $5, due_at = now() + $6, claimed_until = NULL, attempted_at = now(), attempts = attempts + ($4 <> 'withheld')::int
                 WHERE (webhook_id, id, due_at) = ($1, $2, $3)",
            ),
        };
        let statement =
            statement.bind(notice.webhook.uuid()).bind(notice.id.uuid()).bind(notice.due_at.map(OffsetDateTime::from));
        statement.bind(status.as_str()).bind(error).bind(pause).execute(tx.connection()).await?;
        tx.commit().await
    }
}

impl TenantTx {
    /// Those that have been attempted, newest first.
    pub async fn notices(&mut self, webhook: WebhookId, before: Option<Timestamp>, most: i64) -> Result<Vec<Notice>> {
        let query = sqlx::query_as(
            "SELECT * FROM notices WHERE webhook_id = $1 AND attempts > 0 AND created_at < coalesce($2, 'infinity') ORDER BY created_at DESC LIMIT $3",
        );
        let query = query.bind(webhook.uuid()).bind(before.map(OffsetDateTime::from)).bind(most);
        query.fetch_all(self.connection()).await?.into_iter().map(StoredNotice::read).collect()
    }

    pub async fn redeliver(&mut self, webhook: WebhookId, id: NoticeId, by: Actor) -> Result<Option<Notice>> {
        let update = sqlx::query_as(
            "UPDATE notices SET status = 'pending', due_at = clock_timestamp() WHERE (webhook_id, id) = ($1, $2) AND attempts > 0 RETURNING *",
        );
        let notice: Option<StoredNotice> =
            update.bind(webhook.uuid()).bind(id.uuid()).fetch_optional(self.connection()).await?;
        self.audit(Action::WebhookRedeliver, Some(by), About::target(webhook.to_string()));
        notice.map(StoredNotice::read).transpose()
    }

    /// Queues an entry's event for each webhook that may want it: once for a run's end, and else for each approval or
    /// question that the entry has made. Whether its owner may have it is decided when it is sent.
    pub(crate) async fn notify(&mut self, event: WebhookEvent, session: SessionId, run: RunId, seq: Seq) -> Result<()> {
        sqlx::query(
            "INSERT INTO notices (webhook_id, event, run_id, subject_id)
             SELECT webhook.id, $1, $3, subject.id
             FROM (SELECT id, events FROM webhooks WHERE run_id IS NULL UNION ALL SELECT id, events FROM webhooks WHERE run_id = $3) webhook,
                (SELECT id FROM approvals WHERE session_id = $2 AND seq = $4 AND status = 'pending'
                    UNION ALL SELECT id FROM questions WHERE session_id = $2 AND seq = $4) subject (id)
             WHERE $1 = ANY (events)",
        )
        .bind(event.as_str())
        .bind(session.uuid())
        .bind(run.uuid())
        .bind(seq.cast_signed())
        .execute(self.connection())
        .await?;
        Ok(())
    }

    /// As `notify`, for an event with one subject: a schedule's id, or a notification's place in the journal.
    pub(crate) async fn notify_of(&mut self, event: WebhookEvent, run: RunId, subject: Uuid) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO notices (webhook_id, event, run_id, subject_id) SELECT id, $1, $2, $3 FROM webhooks WHERE run_id IS NULL AND $1 = ANY (events)",
        );
        insert.bind(event.as_str()).bind(run.uuid()).bind(subject).execute(self.connection()).await?;
        Ok(())
    }

    /// With the push notification configs of tasks that ended that long ago.
    pub async fn forget_old_notices(&mut self) -> Result<()> {
        sqlx::query(
            "WITH old AS (DELETE FROM notices WHERE created_at < now() - make_interval(days => $1) AND due_at IS NULL)
             DELETE FROM webhooks w USING runs r
             WHERE r.id = w.run_id AND ended_seq IS NOT NULL AND updated_at < now() - make_interval(days => $1)",
        )
        .bind(limits::NOTICE_DAYS.cast_signed())
        .execute(self.connection())
        .await?;
        Ok(())
    }
}
