//! Keeps the tables that are read by id or listed (approvals, questions, errands, files and more) in step with a journal.
//!
//! Most commits need none of this. `append_turns` keeps runs and the inbox.

use remit_domain::{
    About, ApprovalStatus, BuiltIn, CallId, Deed, Denial, Entry, Event, Need, Note, Outcome, Provenance, SessionId,
    Timestamp, Verdict, WebhookEvent,
};
use remit_kernel::{Record, Turn};
use remit_platform::clock;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Lease, Result, TenantTx};

/// It lists those that have none, so that a new kind of entry is projected unless it is added here.
pub(super) fn has_projections(Record { entry, baggage, .. }: &Record) -> bool {
    let is_bare = baggage.as_ref().is_none_or(|it| it.files.is_empty() && it.workspace.is_none() && it.deed.is_none());
    let is_only_journalled = match &entry.event {
        Event::ToolResult { outcome: Outcome::Ok, .. } => entry.provenance.label.documents().next().is_none(),
        event => matches!(
            event,
            Event::Input { .. }
                | Event::RunStarted { .. }
                | Event::ModelCall { .. }
                | Event::ModelReply { .. }
                | Event::ToolCall { verdict: Verdict::Allow { .. }, .. }
                | Event::Note(Note::Step | Note::Call(_) | Note::Output | Note::Reminder(_))
                | Event::RunEnded { outlay: None, .. }
        ),
    };
    !(is_bare && is_only_journalled && entry.files().is_empty())
}

impl TenantTx {
    pub(super) async fn project(&mut self, session: SessionId, turn: &Turn) -> Result<()> {
        if let Some(snapshot) = turn.snapshot() {
            self.save_snapshot(session, snapshot).await?;
        }
        for record in turn.records().iter().filter(|record| has_projections(record)) {
            self.stow(session, record).await?;
            self.carry_out(session, record).await?;
            let entry = &record.entry;
            match &entry.event {
                Event::ToolCall { call, verdict: Verdict::Ask { needs, expires }, .. } => {
                    self.ask(session, entry, *call, needs, *expires).await?
                }
                Event::ToolCall { call, verdict: Verdict::Pose { expires }, .. }
                | Event::ToolQuestion { call, expires, .. } => self.pose(session, entry, *call, *expires).await?,
                Event::ToolCall { call, verdict: Verdict::Deny(Denial::Expired), .. } => {
                    self.close_approvals(session, *call, ApprovalStatus::Expired).await?
                }
                Event::ToolPending { call, expires, task, .. } => {
                    self.open_errand(session, entry, *call, task.as_deref(), *expires).await?
                }
                Event::Note(Note::Notification) => {
                    self.notify_of(WebhookEvent::Notification, entry.run, Uuid::from_u128(entry.seq.into())).await?
                }
                Event::ToolResult { call, tool, outcome: Outcome::Unknown, .. } => {
                    if tool.as_ref().is_some_and(remit_domain::ToolRef::spawns)
                        && let Some(by) = record.audit.as_ref().and_then(|audit| audit.actor)
                    {
                        self.cancel_subagent(session, *call, by).await?;
                    }
                    self.give_up_errand(session, *call).await?;
                    self.close_question(session, *call, entry.at).await?
                }
                Event::ToolResult { call, outcome: Outcome::NotRun, .. } => {
                    self.close_approvals(session, *call, ApprovalStatus::Void).await?
                }
                Event::ToolResult { call, tool: Some(tool), outcome: Outcome::Error, .. }
                    if tool.name.as_str() == BuiltIn::AskUser.as_str() =>
                {
                    self.close_question(session, *call, entry.at).await?
                }
                Event::RunEnded { outlay: Some(_), .. } => self.tell_parent(session).await?,
                _ => {}
            }
            let event = match entry.event {
                Event::ToolCall { verdict: Verdict::Ask { .. }, .. } => WebhookEvent::ApprovalNeeded,
                Event::ToolCall { verdict: Verdict::Pose { .. }, .. } | Event::ToolQuestion { .. } => {
                    WebhookEvent::QuestionAsked
                }
                _ => continue,
            };
            self.notify(event, session, entry.run, entry.seq).await?;
        }
        Ok(())
    }

    async fn carry_out(&mut self, session: SessionId, Record { entry, audit, baggage, .. }: &Record) -> Result<()> {
        let Some(deed) = baggage.as_ref().and_then(|baggage| baggage.deed.as_ref()) else { return Ok(()) };
        let by = audit.as_ref().and_then(|audit| audit.actor).ok_or("a deed has no actor")?;
        let about = About { session: Some(session), run: Some(entry.run), ..About::default() };
        match deed {
            Deed::Remember(fact) => {
                let mut provenance = Provenance::clone(&entry.provenance);
                provenance.label = provenance.label.moved(session, fact.home.clone());
                self.save_memory(fact, &provenance, by, about).await
            }
            Deed::Forget(id) => self.forget_memory(*id, by, about).await,
            Deed::Schedule(terms) => self.add_schedule(session, terms, &entry.provenance, about).await,
            Deed::Unschedule(id) => self.delete_schedule(*id, by, about).await,
            Deed::Spawn(spawn) => self.spawn(session, spawn).await,
            Deed::Recall(_) => Ok(()),
        }
    }

    /// Whether a tool has brought in a document or a memory that has been erased. Any other result has only its call's label.
    pub(super) async fn cite_results(&mut self, lease: &Lease, turn: &Turn) -> Result<bool> {
        for Record { entry, baggage, .. } in turn.records() {
            if let Some(Deed::Recall(stamps)) = baggage.as_ref().and_then(|baggage| baggage.deed.as_ref())
                && !self.has_memories(stamps).await?
            {
                return Ok(true);
            }
            let is_found = matches!(entry.event, Event::ToolResult { outcome: Outcome::Ok, by: None, .. });
            if is_found && self.cite(lease.hold.session, &entry.provenance.label).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn ask(
        &mut self,
        session: SessionId,
        ask: &Entry,
        call: CallId,
        needs: &[Need],
        expires: Timestamp,
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO approvals (id, approver, quorum, session_id, run_id, seq, call, expires_at, requester)
             SELECT card.*, $4, $5, $6, $7, $8, actor FROM runs, unnest($1::uuid[], $2::text[], $3::int[]) card WHERE runs.id = $5",
        )
        .bind(needs.iter().map(|_| clock::new_id()).collect::<Vec<Uuid>>())
        .bind(needs.iter().map(|need| need.approver.to_string()).collect::<Vec<_>>())
        .bind(needs.iter().map(|need| need.quorum.cast_signed()).collect::<Vec<_>>())
        .bind(session.uuid())
        .bind(ask.run.uuid())
        .bind(ask.seq.cast_signed())
        .bind(call.to_string())
        .bind(OffsetDateTime::from(expires))
        .execute(self.connection())
        .await?;
        Ok(())
    }

    async fn close_approvals(&mut self, session: SessionId, call: CallId, status: ApprovalStatus) -> Result<()> {
        let update =
            sqlx::query("UPDATE approvals SET status = $3 WHERE session_id = $1 AND status = 'pending' AND call = $2");
        update.bind(session.uuid()).bind(call.to_string()).bind(status.as_str()).execute(self.connection()).await?;
        Ok(())
    }

    async fn pose(&mut self, session: SessionId, entry: &Entry, call: CallId, expires: Timestamp) -> Result<()> {
        sqlx::query(
            "INSERT INTO questions (id, session_id, run_id, seq, call, expires_at) VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(clock::new_id::<Uuid>())
        .bind(session.uuid())
        .bind(entry.run.uuid())
        .bind(entry.seq.cast_signed())
        .bind(call.to_string())
        .bind(OffsetDateTime::from(expires))
        .execute(self.connection())
        .await?;
        Ok(())
    }

    async fn close_question(&mut self, session: SessionId, call: CallId, at: Timestamp) -> Result<()> {
        let update = sqlx::query(
            "UPDATE questions SET status = CASE WHEN expires_at <= $3 THEN 'expired' ELSE 'void' END
             WHERE session_id = $1 AND call = $2 AND status = 'pending'",
        );
        update
            .bind(session.uuid())
            .bind(call.to_string())
            .bind(OffsetDateTime::from(at))
            .execute(self.connection())
            .await?;
        Ok(())
    }
}
