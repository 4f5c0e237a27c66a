//! Calls that are pending with an app, a remote agent or a sub-agent. The table is a projection of the journal.

use std::time::Duration;

use remit_domain::{
    About, Action, Actor, CallId, Entry, Event, Outcome, RunId, Says, Session, SessionId, TenantId, Text, Timestamp,
    ToolRef,
};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    Delivery, Result, RunRow, Store, TenantTx,
    journal::{EntryRow, entry_columns},
};

/// Only the store makes one, from a call that the gate has allowed and that has been handed over.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Errand {
    pub tenant: TenantId,
    pub session: SessionId,
    pub call: CallId,
    pub tool: ToolRef,
    pub task: Option<String>,
    pub is_open: bool,
    pub expires: Timestamp,
    /// With the arguments and the label.
    pub pending: Entry,
}

#[derive(sqlx::FromRow)]
struct Stored {
    tenant_id: Uuid,
    session_id: Uuid,
    is_open: bool,
    #[sqlx(flatten)]
    pending: EntryRow,
}

macro_rules! errands_where {
    ($rest:literal) => {
        concat!(
            "SELECT tenant_id, session_id, is_open, ",
            entry_columns!(),
            " FROM errands JOIN entries USING (tenant_id, session_id, seq, run_id) LEFT JOIN payloads USING (tenant_id, session_id, seq)
             WHERE session_id = $1 AND ",
            $rest
        )
    };
}

impl Stored {
    fn read(self) -> Result<Errand> {
        let pending = self.pending.read()?;
        let Event::ToolPending { call, tool: Some(tool), expires, task } = pending.event.clone() else {
            return Err("an errand's entry is no pending call".into());
        };
        Ok(Errand {
            tenant: self.tenant_id.into(),
            session: self.session_id.into(),
            call,
            tool,
            task,
            is_open: self.is_open,
            expires,
            pending,
        })
    }
}

impl Store {
    /// The remote tasks that are due to be looked at. Nobody else is given them for a while.
    pub async fn claim_errands(&self, most: i32) -> Result<Vec<(TenantId, SessionId, CallId)>> {
        let claimed: Vec<(Uuid, Uuid, String)> = sqlx::query_as("SELECT * FROM claim_errands($1)")
            .bind(most)
            .fetch_all(&mut *self.0.database.without_tenant().await?)
            .await?;
        claimed.into_iter().map(|(tenant, session, call)| Ok((tenant.into(), session.into(), call.parse()?))).collect()
    }
}

impl TenantTx {
    pub async fn errand(&mut self, session: SessionId, call: CallId) -> Result<Option<Errand>> {
        let query = sqlx::query_as(errands_where!("call = $2")).bind(session.uuid()).bind(call.to_string());
        query.fetch_optional(self.connection()).await?.map(Stored::read).transpose()
    }

    /// The run's open calls that its app is to do.
    pub async fn calls_for_app(&mut self, run: &RunRow) -> Result<Vec<Errand>> {
        let query = sqlx::query_as(errands_where!(
            "run_id = $2 AND is_open AND task IS NULL AND expires_at > now() ORDER BY seq"
        ));
        query
            .bind(run.session.uuid())
            .bind(run.id.uuid())
            .fetch_all(self.connection())
            .await?
            .into_iter()
            .map(Stored::read)
            .collect()
    }

    /// The session's latest call that was part of this remote task.
    pub async fn errand_of_task(&mut self, session: SessionId, task: &str) -> Result<Option<Errand>> {
        let query =
            sqlx::query_as(errands_where!("task = $2 ORDER BY seq DESC LIMIT 1")).bind(session.uuid()).bind(task);
        query.fetch_optional(self.connection()).await?.map(Stored::read).transpose()
    }

    pub(crate) async fn sessions_with_errands(&mut self) -> Result<Vec<SessionId>> {
        let sessions: Vec<Uuid> =
            sqlx::query_scalar("SELECT session_id FROM errands WHERE is_open").fetch_all(self.connection()).await?;
        Ok(sessions.into_iter().map(Into::into).collect())
    }

    /// At a cancel, so that no app begins one before a worker has ended the run.
    pub(crate) async fn withdraw_calls_from_app(&mut self, session: SessionId, run: RunId) -> Result<()> {
        let update = sqlx::query(
            "UPDATE errands SET is_open = false WHERE (session_id, run_id) = ($1, $2) AND is_open AND task IS NULL",
        );
        update.bind(session.uuid()).bind(run.uuid()).execute(self.connection()).await?;
        Ok(())
    }

    /// `None` if the run no longer waits for it; then drop the transaction.
    pub async fn settle_errand(
        &mut self,
        errand: &Errand,
        outcome: Outcome,
        text: Text,
        by: Actor,
    ) -> Result<Option<Delivery>> {
        self.hold_off_erasure().await?;
        self.settle_with(errand, Says::Result { call: errand.call, outcome, text }, by).await
    }

    pub(crate) async fn settle_with(&mut self, errand: &Errand, says: Says, by: Actor) -> Result<Option<Delivery>> {
        let (run, call) = (errand.pending.run, errand.call);
        let delivery = self.post(errand.session, run, by, says).await?;
        let update = sqlx::query(
            "UPDATE errands SET is_open = false, due_at = NULL, claimed_until = NULL WHERE (session_id, call) = ($1, $2) AND is_open AND expires_at > now()",
        );
        if update.bind(errand.session.uuid()).bind(call.to_string()).execute(self.connection()).await?.rows_affected()
            == 0
        {
            return Ok(None);
        }
        self.resume(run).await.map(|()| Some(delivery))
    }

    /// As `settle_errand`, for an app or a callback.
    pub async fn supply(
        &mut self,
        session: &Session,
        errand: &Errand,
        outcome: Outcome,
        text: Text,
        by: Actor,
    ) -> Result<Option<Delivery>> {
        let about = About {
            run: Some(errand.pending.run),
            call: Some(errand.call),
            tool: Some(errand.tool.clone()),
            ..About::session(session)
        };
        self.audit(Action::ToolSupply, Some(by), about);
        self.settle_errand(errand, outcome, text, by).await
    }

    /// With no pause, it is never looked at again. If it has been closed since it was read, that stands.
    pub async fn put_off_errand(&mut self, errand: &Errand, pause: Option<Duration>) -> Result<()> {
        let update = sqlx::query(
            "UPDATE errands SET due_at = now() + make_interval(secs => $4), claimed_until = NULL WHERE (session_id, call, is_open) = ($1, $2, $3)",
        );
        update
            .bind(errand.session.uuid())
            .bind(errand.call.to_string())
            .bind(errand.is_open)
            .bind(pause.map(|pause| pause.as_secs_f64()))
            .execute(self.connection())
            .await?;
        Ok(())
    }

    pub(crate) async fn open_errand(
        &mut self,
        session: SessionId,
        entry: &Entry,
        call: CallId,
        task: Option<&str>,
        expires: Timestamp,
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO errands (session_id, call, run_id, seq, task, expires_at, due_at)
             VALUES ($1, $2, $3, $4, $5, $6, CASE WHEN $7 THEN now() END)",
        )
        .bind(session.uuid())
        .bind(call.to_string())
        .bind(entry.run.uuid())
        .bind(entry.seq.cast_signed())
        .bind(task)
        .bind(OffsetDateTime::from(expires))
        // A sub-agent is not looked at until it has ended.
        .bind(task.is_some() && entry.event.subagent().is_none())
        .execute(self.connection())
        .await?;
        Ok(())
    }

    /// The run has stopped waiting. A remote task is then due to be cancelled.
    pub(crate) async fn give_up_errand(&mut self, session: SessionId, call: CallId) -> Result<()> {
        let update = sqlx::query(
            "UPDATE errands SET is_open = false, due_at = CASE WHEN task IS NOT NULL THEN now() END WHERE (session_id, call) = ($1, $2) AND is_open",
        );
        update.bind(session.uuid()).bind(call.to_string()).execute(self.connection()).await?;
        Ok(())
    }
}
