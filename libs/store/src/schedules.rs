//! Schedules. A firing starts its run and moves the schedule on in one transaction, so it happens once.

use remit_domain::{
    About, Action, Actor, Cause, Input, Label, Pause, Prompting, Provenance, RunId, RunStatus, Schedule, ScheduleId,
    ScheduleTerms, Session, SessionId, Source, TenantId, Trigger, Trust, WebhookEvent, limits,
};
use remit_platform::clock;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    Access, Delivery, Incoming, Result, SessionFull, Store, TenantTx,
    events::channel,
    provenance::{ProvenanceRow, with_provenance},
};

#[must_use]
pub enum Firing {
    Started(Delivery),
    /// It has fired already, is paused or gone, or its last run has not ended.
    Skipped,
    /// There is no room for a run. Nothing has changed, so it can be fired again.
    Busy(SessionFull),
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: Uuid,
    session_id: Uuid,
    trigger: String,
    actors: String,
    message: String,
    #[sqlx(flatten)]
    provenance: ProvenanceRow,
    next_at: Option<OffsetDateTime>,
    paused: Option<String>,
    last_run: Option<Uuid>,
    failures: i32,
    created_at: OffsetDateTime,
    asked_at: OffsetDateTime,
    generation: i32,
}

impl Stored {
    fn read(self) -> Result<Schedule> {
        let ((owner, steerers), trigger) = (serde_json::from_str(&self.actors)?, serde_json::from_str(&self.trigger)?);
        let (id, message, next_at) = (self.id.into(), self.message.into(), self.next_at.map(Into::into));
        Ok(Schedule {
            terms: ScheduleTerms { id, trigger, message, owner, steerers, next_at },
            session: self.session_id.into(),
            provenance: self.provenance.read()?,
            paused: self.paused.map(|pause| pause.parse()).transpose()?,
            last_run: self.last_run.map(Into::into),
            failures: self.failures.cast_unsigned(),
            created_at: self.created_at.into(),
            asked_at: self.asked_at.into(),
            generation: self.generation.cast_unsigned(),
        })
    }
}

impl Store {
    /// Those that are due. Nobody else is given them for a while.
    pub async fn claim_schedules(&self, most: i32) -> Result<Vec<(TenantId, ScheduleId)>> {
        let query = sqlx::query_as("SELECT * FROM claim_schedules($1)").bind(most);
        let claimed: Vec<(Uuid, Uuid)> = query.fetch_all(&mut *self.0.database.without_tenant().await?).await?;
        Ok(claimed.into_iter().map(|(tenant, id)| (tenant.into(), id.into())).collect())
    }

    /// For an event, or else because it is time.
    pub async fn fire(&self, tenant: TenantId, id: ScheduleId, event: Option<&Incoming>) -> Result<Firing> {
        let (access, mut tx) = (self.access(tenant).await?, self.begin(tenant).await?);
        tx.hold_off_erasure().await?;
        let Some(schedule) = tx.lock_schedule(id).await? else { return Ok(Firing::Skipped) };
        let firing = tx.fire(&access, &schedule, event).await?;
        match firing {
            Firing::Busy(SessionFull::Entries) => {
                drop(tx);
                let mut tx = self.begin(tenant).await?;
                tx.pause_schedule(&schedule, Pause::SessionClosed, None).await?;
                tx.commit().await.map(|()| Firing::Skipped)
            }
            Firing::Busy(_) => Ok(firing),
            Firing::Started(_) | Firing::Skipped => tx.commit().await.map(|()| firing),
        }
    }
}

impl TenantTx {
    pub async fn schedule(&mut self, id: ScheduleId) -> Result<Option<Schedule>> {
        let query = sqlx::query_as("SELECT * FROM schedules WHERE id = $1 AND NOT deleted").bind(id.uuid());
        query.fetch_optional(self.connection()).await?.map(Stored::read).transpose()
    }

    /// Whatever changes a schedule locks its session's journal first.
    pub async fn lock_schedule(&mut self, id: ScheduleId) -> Result<Option<Schedule>> {
        let Some(schedule) = self.schedule(id).await? else { return Ok(None) };
        self.lock_journal(schedule.session).await?;
        self.schedule(id).await
    }

    /// Oldest first.
    pub async fn schedules(&mut self, session: SessionId) -> Result<Vec<Schedule>> {
        let query = sqlx::query_as("SELECT * FROM schedules WHERE session_id = $1 AND NOT deleted ORDER BY id")
            .bind(session.uuid());
        query.fetch_all(self.connection()).await?.into_iter().map(Stored::read).collect()
    }

    /// The tenant's, oldest first.
    pub async fn all_schedules(&mut self, after: Option<ScheduleId>, most: i64) -> Result<Vec<Schedule>> {
        let query = sqlx::query_as("SELECT * FROM schedules WHERE id > $1 AND NOT deleted ORDER BY id LIMIT $2")
            .bind(after.map(ScheduleId::uuid).unwrap_or_default())
            .bind(most);
        query.fetch_all(self.connection()).await?.into_iter().map(Stored::read).collect()
    }

    /// `about` names the run that sets it, if one does.
    pub async fn add_schedule(
        &mut self,
        session: SessionId,
        terms: &ScheduleTerms,
        provenance: &Provenance,
        about: About,
    ) -> Result<()> {
        let listens_to =
            if let Trigger::Event { source, topic } = &terms.trigger { Some(channel(source, topic)) } else { None };
        let insert = with_provenance(
            "INSERT INTO schedules (sources, untrusted, origin_sessions, origin_authors, id, session_id, trigger, actors, message, next_at, listens_to, asked_at, generation)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, coalesce(min(coalesce(asked_at, created_at)), now()), coalesce(min(generation) + 1, 0)
             FROM runs WHERE id = $12",
            provenance,
        )
        .bind(terms.id.uuid())
        .bind(session.uuid())
        .bind(serde_json::to_string(&terms.trigger)?)
        .bind(serde_json::to_string(&(terms.owner, &terms.steerers))?)
        .bind(&*terms.message)
        .bind(terms.next_at.map(OffsetDateTime::from))
        .bind(listens_to)
.bind(about.run.map(RunId::uuid));
        insert.execute(self.connection()).await?;
        self.audit(
            Action::ScheduleCreate,
            Some(terms.owner),
            About { label: Some(provenance.label.clone()), ..aimed(terms.id, about) },
        );
        Ok(())
    }

    pub async fn delete_schedule(&mut self, id: ScheduleId, by: Actor, about: About) -> Result<()> {
        let hide = sqlx::query("UPDATE schedules SET deleted = true, paused = $2 WHERE id = $1");
        hide.bind(id.uuid()).bind(Pause::ByHand.as_str()).execute(self.connection()).await?;
        self.audit(Action::ScheduleDelete, Some(by), aimed(id, about));
        Ok(())
    }

    /// With no actor, Remit itself has paused it, and says so to webhooks.
    pub async fn pause_schedule(&mut self, schedule: &Schedule, pause: Pause, by: Option<Actor>) -> Result<()> {
        let id = schedule.terms.id;
        sqlx::query("UPDATE schedules SET paused = $2 WHERE id = $1")
            .bind(id.uuid())
            .bind(pause.as_str())
            .execute(self.connection())
            .await?;
        self.audit(
            Action::SchedulePause,
            by,
            aimed(id, About { session: Some(schedule.session), cause: Some(pause.as_str()), ..About::default() }),
        );
        let latest = sqlx::query_scalar("SELECT id FROM runs WHERE session_id = $1 ORDER BY id DESC LIMIT 1");
        let latest: Option<Uuid> = latest.bind(schedule.session.uuid()).fetch_optional(self.connection()).await?;
        match schedule.last_run.or(latest.map(Into::into)).filter(|_| by.is_none()) {
            Some(run) => self.notify_of(WebhookEvent::SchedulePaused, run, id.uuid()).await,
            None => Ok(()),
        }
    }

    /// It starts afresh: what it has missed is not made up for, and its failures no longer count.
    pub async fn resume_schedule(&mut self, Schedule { terms, session, .. }: &Schedule, by: Actor) -> Result<()> {
        let next_at = remit_timetable::next(&terms.trigger, clock::now()).map(OffsetDateTime::from);
        let update = sqlx::query(
            "UPDATE schedules SET paused = NULL, failures = 0, generation = 0, last_run = NULL, next_at = $2, claimed_until = 'epoch' WHERE id = $1",
        );
        update.bind(terms.id.uuid()).bind(next_at).execute(self.connection()).await?;
        self.audit(
            Action::ScheduleResume,
            Some(by),
            aimed(terms.id, About { session: Some(*session), ..About::default() }),
        );
        Ok(())
    }

    async fn fire(&mut self, access: &Access, schedule: &Schedule, event: Option<&Incoming>) -> Result<Firing> {
        let terms = &schedule.terms;
        let is_due = match event {
            _ if schedule.paused.is_some() => false,
            Some(event) => self.is_news(terms.id, event).await?,
            None => self.is_due(terms.id).await?,
        };
        let Some(session) = self.session(schedule.session).await?.filter(|_| is_due) else {
            return Ok(Firing::Skipped);
        };
        let last = match schedule.last_run {
            Some(run) => self.run(run).await?.map(|run| run.status),
            None => None,
        };
        let failures = match last {
            Some(RunStatus::Failed) => schedule.failures + 1,
            Some(status) if !status.has_ended() => schedule.failures,
            _ => 0,
        };
        let input = input(schedule, event);
        if let Some(pause) = access
            .hindrance(schedule, &session, input.label.as_ref().unwrap_or(&schedule.provenance.label))
            .or((failures >= limits::SCHEDULE_FAILURES).then_some(Pause::Failing))
            .or((schedule.generation >= limits::SCHEDULE_CHAIN).then_some(Pause::Unattended))
        {
            return self.pause_schedule(schedule, pause, None).await.map(|()| Firing::Skipped);
        }
        if event.is_none() && last.is_some_and(|status| !status.has_ended()) {
            return self.move_on(terms, schedule.last_run, failures).await.map(|()| Firing::Skipped);
        }
        let (run, delivery) = match self.create_run(access, &session, input, terms.owner).await? {
            Ok(started) => started,
            Err(full) => return Ok(Firing::Busy(full)),
        };
        let inherit = sqlx::query("UPDATE runs SET asked_at = $2, generation = $3 WHERE id = $1").bind(run.id.uuid());
        inherit
            .bind(OffsetDateTime::from(schedule.asked_at))
            .bind(schedule.generation.cast_signed())
            .execute(self.connection())
            .await?;
        self.audit(
            Action::ScheduleFire,
            Some(terms.owner),
            aimed(terms.id, About { run: Some(run.id), ..About::session(&session) }),
        );
        self.move_on(terms, Some(run.id), failures).await.map(|()| Firing::Started(delivery))
    }

    /// By the clock of Postgres, which all workers share.
    async fn is_due(&mut self, id: ScheduleId) -> Result<bool> {
        let query =
            sqlx::query_scalar("SELECT EXISTS (SELECT FROM schedules WHERE id = $1 AND next_at <= clock_timestamp())");
        Ok(query.bind(id.uuid()).fetch_one(self.connection()).await?)
    }

    async fn move_on(&mut self, terms: &ScheduleTerms, last_run: Option<RunId>, failures: u32) -> Result<()> {
        // This machine's clock may be behind that of Postgres, and must not find the same moment again.
        let now = terms.next_at.into_iter().fold(clock::now(), Ord::max);
        let statement = match terms.trigger {
            Trigger::Once { .. } => sqlx::query("DELETE FROM schedules WHERE id = $1").bind(terms.id.uuid()),
            _ => sqlx::query("UPDATE schedules SET next_at = $2, last_run = $3, failures = $4, claimed_until = 'epoch' WHERE id = $1")
                .bind(terms.id.uuid())
                .bind(remit_timetable::next(&terms.trigger, now).map(OffsetDateTime::from))
                .bind(last_run.map(RunId::uuid))
                .bind(failures.cast_signed()),
        };
        statement.execute(self.connection()).await?;
        Ok(())
    }
}

fn input(Schedule { terms, provenance, .. }: &Schedule, event: Option<&Incoming>) -> Input {
    let (mut provenance, ScheduleTerms { id, message, .. }) = (provenance.clone(), terms);
    let (cause, text) = match event {
        None => (Cause::Schedule, format!("[The schedule {id} has fired]\n{message}")),
        Some(Incoming { source, body, .. }) => {
            provenance
                .label
                .absorb(&Label::new(Source::Scope(remit_domain::Scope::Named(source.scope.clone())), Trust::Untrusted));
            (
                Cause::Event,
                format!(
                    "[An event has come for the schedule {id}]\n{message}\n\n[The event, from {}]\n{body}",
                    source.name
                ),
            )
        }
    };
    Input::prompted(text, provenance, Prompting { cause, steerers: terms.steerers.clone() })
}

impl Access {
    /// Why a schedule could not fire with an input of this label. Revoking all of a principal's tokens ends what was set up with them.
    pub fn hindrance(&self, schedule: &Schedule, session: &Session, label: &Label) -> Option<Pause> {
        let mut principals = schedule.terms.actors().flat_map(|actor| actor.via.into_iter().chain([actor.principal]));
        let is_revoked = principals.any(|id| self.people.is_cut_off(id, Some(schedule.asked_at)));
        is_revoked
            .then_some(Pause::AccessLost)
            .or_else(|| schedule.hindrance(session, label, &self.people.directory, clock::now()))
    }
}

fn aimed(id: ScheduleId, about: About) -> About {
    About { target: Some(format!("schedule:{id}")), ..about }
}
