//! Runs, as the API starts, cancels and shows them. The table is a projection of the journal.

use remit_domain::{
    About, Action, Actor, Entry, Input, Label, PrincipalId, RunId, RunStatus, Says, Session, SessionId, Source,
    Timestamp, Trust, Usage, limits,
};
use remit_platform::clock;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Access, Delivery, Result, TenantTx, backlog::Queue};

#[derive(Debug, Clone)]
pub struct RunRow {
    pub id: RunId,
    pub session: SessionId,
    pub actor: PrincipalId,
    pub status: RunStatus,
    /// As of when the run last waited or ended.
    pub usage: Usage,
    /// The label of the usage.
    pub read: Label,
    pub created_at: Timestamp,
    /// When its status last changed.
    pub updated_at: Timestamp,
    /// The entry that ended it, with its output or error.
    pub end: Option<Entry>,
}

#[derive(Debug, Clone, Copy)]
pub enum SessionFull {
    OpenRuns,
    Entries,
    /// The tenant has as many active runs as it allows.
    Tenant(i64),
    /// As many of the tenant's sessions wait for a worker as the operator allows.
    Queue,
}

#[derive(sqlx::FromRow)]
struct Stored {
    session_id: Uuid,
    actor: Uuid,
    status: String,
    input_tokens: i64,
    output_tokens: i64,
    sources: Vec<String>,
    untrusted: bool,
    created_at: OffsetDateTime,
    updated_at: OffsetDateTime,
    ended_seq: Option<i64>,
}

impl TenantTx {
    /// If the session is full, drop the transaction.
    pub async fn create_run(
        &mut self,
        access: &Access,
        session: &Session,
        input: Input,
        by: Actor,
    ) -> Result<Result<(RunRow, Delivery), SessionFull>> {
        if self.queue() == Queue::Full {
            return Ok(Err(SessionFull::Queue));
        }
        let now = clock::now();
        let run = RunRow {
            id: clock::new_id(),
            session: session.id,
            actor: by.principal,
            status: RunStatus::Queued,
            usage: Usage::default(),
            read: Label::new(Source::Session(session.id), Trust::Trusted),
            created_at: now,
            updated_at: now,
            end: None,
        };
        let cause = input.prompting.as_ref().map(|prompting| prompting.cause.as_str());
        let steerers = Vec::from_iter(input.prompting.iter().flat_map(|it| &it.steerers).map(|it| it.principal.uuid()));
        let delivery = self.post(session.id, run.id, by, Says::Input(input)).await?;
        if delivery.is_full() {
            return Ok(Err(SessionFull::Entries));
        }
        if let Some(most) = access.max_active_runs()
            && self.active_runs().await? >= most
        {
            return Ok(Err(SessionFull::Tenant(most)));
        }
        let insert = sqlx::query(
            "INSERT INTO runs (id, session_id, actor, sources, created_at, updated_at, steerers) SELECT $1, $2, $3, $4, $5, $5, $7
             WHERE (SELECT count(*) FROM runs WHERE session_id = $2 AND ended_seq IS NULL) < $6",
        )
        .bind(run.id.uuid())
        .bind(session.id.uuid())
        .bind(by.principal.uuid())
        .bind(run.read.source_names())
        .bind(OffsetDateTime::from(run.created_at))
        .bind(limits::OPEN_RUNS as i64).bind(steerers);
        if insert.execute(self.connection()).await?.rows_affected() == 0 {
            return Ok(Err(SessionFull::OpenRuns));
        }
        self.audit(Action::RunCreate, Some(by), About { run: Some(run.id), cause, ..About::session(session) });
        Ok(Ok((run, delivery)))
    }

    /// Nobody else can add one until the transaction ends.
    async fn active_runs(&mut self) -> Result<i64> {
        sqlx::query("SELECT pg_advisory_xact_lock(hashtext('remit.runs'), hashtext(current_tenant()::text))")
            .execute(self.connection())
            .await?;
        let count = sqlx::query_scalar("SELECT count(*) FROM runs WHERE ended_seq IS NULL AND status <> 'waiting'");
        Ok(count.fetch_one(self.connection()).await?)
    }

    pub(crate) async fn lock_journal(&mut self, session: SessionId) -> Result<()> {
        let lock = sqlx::query("SELECT FROM journals WHERE session_id = $1 FOR NO KEY UPDATE").bind(session.uuid());
        lock.execute(self.connection()).await?;
        Ok(())
    }

    pub(crate) async fn add_steerer(&mut self, run: RunId, steerer: PrincipalId) -> Result<()> {
        let update = sqlx::query("UPDATE runs SET steerers = steerers || $2 WHERE id = $1 AND $2 <> ALL (steerers)");
        update.bind(run.uuid()).bind(steerer.uuid()).execute(self.connection()).await?;
        Ok(())
    }

    /// Gives the message to the session's oldest unfinished run, if it has one. With the journal's row locked, that run
    /// cannot complete without reading its mail.
    pub async fn steer(
        &mut self,
        session: &Session,
        input: Input,
        by: Actor,
    ) -> Result<Option<Result<(RunId, Delivery), SessionFull>>> {
        self.lock_journal(session.id).await?;
        let oldest = "SELECT id FROM runs WHERE session_id = $1 AND ended_seq IS NULL ORDER BY agent_version IS NULL, created_at LIMIT 1";
        let run: Option<Uuid> =
            sqlx::query_scalar(oldest).bind(session.id.uuid()).fetch_optional(self.connection()).await?;
        let Some(run) = run.map(RunId::from) else { return Ok(None) };
        let delivery = self.post(session.id, run, by, Says::Steer(input)).await?;
        self.add_steerer(run, by.principal).await?;
        self.audit(Action::RunSteer, Some(by), About { run: Some(run), ..About::session(session) });
        Ok(Some(if delivery.is_full() { Err(SessionFull::Entries) } else { Ok((run, delivery)) }))
    }

    /// Once this has committed, neither the run nor a sub-agent of it commits a further intent.
    pub async fn cancel_run(&mut self, session: &Session, run: RunId, by: Actor) -> Result<Delivery> {
        let delivery = self.post(session.id, run, by, Says::Cancel).await?;
        for (run, child) in self.runs_below(run).await? {
            let child = self.session(child).await?.ok_or("a run has no session")?;
            let _the_sweep_finds_it = Box::pin(self.cancel_run(&child, run, by)).await?;
        }
        self.withdraw_calls_from_app(session.id, run).await?;
        self.resume(run).await?;
        self.audit(Action::RunCancel, Some(by), About { run: Some(run), ..About::session(session) });
        Ok(delivery)
    }

    /// A waiting run that has mail is about to move, and whoever waits on it should go on waiting.
    pub(crate) async fn resume(&mut self, run: RunId) -> Result<()> {
        let update =
            sqlx::query("UPDATE runs SET status = 'queued' WHERE id = $1 AND status = 'waiting'").bind(run.uuid());
        update.execute(self.connection()).await?;
        Ok(())
    }

    pub async fn run(&mut self, id: RunId) -> Result<Option<RunRow>> {
        // A run waits for a person while one of its sub-agents does.
        let row: Option<Stored> = sqlx::query_as(
            "SELECT session_id, actor, input_tokens, output_tokens, sources, untrusted, created_at, updated_at, ended_seq,
                CASE WHEN status = 'running' AND EXISTS (
                    SELECT FROM runs WHERE ended_seq IS NULL AND parents IS NOT NULL AND $1 = ANY (parents) AND status = 'waiting'
                ) THEN 'waiting' ELSE status END AS status
             FROM runs WHERE id = $1",
        )
        .bind(id.uuid())
        .fetch_optional(self.connection())
        .await?;
        let Some(row) = row else { return Ok(None) };
        let end = match row.ended_seq {
            Some(seq) => self.entries(row.session_id.into(), seq.cast_unsigned(), 1).await?.pop(),
            None => None,
        };
        Ok(Some(RunRow {
            id,
            session: row.session_id.into(),
            actor: row.actor.into(),
            status: row.status.parse()?,
            usage: Usage {
                input_tokens: row.input_tokens.cast_unsigned(),
                output_tokens: row.output_tokens.cast_unsigned(),
            },
            read: Label::parse(&row.sources, row.untrusted)?,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
            end,
        }))
    }
}
