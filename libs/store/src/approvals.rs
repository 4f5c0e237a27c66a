//! Approvals, as people find and decide them. The table is a projection of the journal's asks.

use remit_domain::{
    About, Action, Actor, ApprovalId, ApprovalStatus, Approver, CallId, Consent, Entry, Event, PrincipalId, Rights,
    Rule, RunId, Says, Session, SessionId, Timestamp,
};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    Delivery, Result, TenantTx,
    journal::{EntryRow, entry_columns},
};

#[derive(Debug, Clone)]
pub struct ApprovalCard {
    pub id: ApprovalId,
    pub session: SessionId,
    pub call: CallId,
    pub approver: Approver,
    pub requester: PrincipalId,
    /// Those who have steered its run.
    pub steerers: Vec<PrincipalId>,
    pub status: ApprovalStatus,
    pub quorum: u32,
    pub expires: Timestamp,
    pub decided: Option<(PrincipalId, Timestamp)>,
    /// The verdict that asks, with the tool, the arguments, the reason and the label.
    pub ask: Entry,
}

/// One person's decision on a card.
#[derive(Debug, Clone)]
pub struct Vote {
    pub by: PrincipalId,
    pub consent: Consent,
    pub comment: Option<String>,
    pub at: Timestamp,
}

impl ApprovalCard {
    /// Whoever has steered a run has asked for its calls too.
    pub fn was_asked_by(&self, person: PrincipalId) -> bool {
        matches!(self.approver, Approver::Scope(_))
            && self.steerers.iter().chain([&self.requester]).any(|id| *id == person)
    }

    /// A card is shown only to those who may decide it.
    pub fn is_for(&self, rights: &Rights, session: &Session) -> bool {
        self.approver.is(rights, self.requester, &self.ask.provenance.label, session) && !self.was_asked_by(rights.id())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Undecided {
    NotPending,
    AlreadyVoted,
}

/// The cards that are addressed to one person, oldest first.
#[derive(Debug)]
pub struct ApprovalFilter {
    pub person: PrincipalId,
    /// What else the person approves as: an owner, and an approver of some scopes.
    pub roles: Vec<Approver>,
    pub status: Option<ApprovalStatus>,
    pub run: Option<RunId>,
    pub after: Option<ApprovalId>,
    pub most: i64,
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: Uuid,
    session_id: Uuid,
    call: String,
    approver: String,
    requester: Uuid,
    steerers: Vec<Uuid>,
    status: String,
    quorum: i32,
    expires_at: OffsetDateTime,
    decided_by: Option<Uuid>,
    decided_at: Option<OffsetDateTime>,
    #[sqlx(flatten)]
    ask: EntryRow,
}

macro_rules! cards_where {
    ($rest:literal) => {
        concat!(
            "SELECT id, session_id, call, approver, requester, quorum, expires_at, decided_by, decided_at,
                CASE WHEN status = 'pending' AND expires_at <= now() THEN 'expired' ELSE status END AS status,
                (SELECT steerers FROM runs WHERE runs.id = run_id) AS steerers, ",
            entry_columns!(),
            " FROM approvals JOIN entries USING (tenant_id, session_id, seq, run_id)
                LEFT JOIN payloads USING (tenant_id, session_id, seq)
             WHERE ",
            $rest
        )
    };
}

impl Stored {
    fn read(self) -> Result<ApprovalCard> {
        Ok(ApprovalCard {
            id: self.id.into(),
            session: self.session_id.into(),
            call: self.call.parse()?,
            approver: self.approver.parse()?,
            requester: self.requester.into(),
            steerers: self.steerers.into_iter().map(Into::into).collect(),
            status: self.status.parse()?,
            quorum: self.quorum.cast_unsigned(),
            expires: self.expires_at.into(),
            decided: self.decided_by.zip(self.decided_at).map(|(by, at)| (by.into(), at.into())),
            ask: self.ask.read()?,
        })
    }
}

impl TenantTx {
    pub async fn approval(&mut self, id: ApprovalId) -> Result<Option<ApprovalCard>> {
        let row = sqlx::query_as(cards_where!("id = $1")).bind(id.uuid()).fetch_optional(self.connection()).await?;
        row.map(Stored::read).transpose()
    }

    pub async fn approvals(&mut self, filter: &ApprovalFilter) -> Result<Vec<ApprovalCard>> {
        let rows = sqlx::query_as(cards_where!(
            "((approver = 'requester' AND requester = $1) OR (approver = ANY ($2) AND requester <> $1))
             AND ($3::text IS NULL OR status = $3) AND id > $4
             AND ($6::uuid IS NULL OR run_id = $6 OR EXISTS (SELECT FROM runs WHERE runs.id = run_id AND $6 = ANY (parents))) ORDER BY id LIMIT $5"
        ))
        .bind(filter.person.uuid())
        .bind(filter.roles.iter().map(ToString::to_string).collect::<Vec<_>>())
        .bind(filter.status.map(ApprovalStatus::as_str))
        .bind(filter.after.map_or(Uuid::nil(), ApprovalId::uuid))
        .bind(filter.most)
        .bind(filter.run.map(RunId::uuid))
        .fetch_all(self.connection())
        .await?;
        rows.into_iter().map(Stored::read).collect()
    }

    /// In the order that they were cast.
    pub async fn votes(&mut self, card: ApprovalId) -> Result<Vec<Vote>> {
        let query =
            sqlx::query_as("SELECT principal, consent, comment, at FROM votes WHERE approval_id = $1 ORDER BY at");
        let rows: Vec<(Uuid, String, Option<String>, OffsetDateTime)> =
            query.bind(card.uuid()).fetch_all(self.connection()).await?;
        rows.into_iter()
            .map(|(by, consent, comment, at)| {
                Ok(Vote { by: by.into(), consent: consent.parse()?, comment, at: at.into() })
            })
            .collect()
    }

    /// One refusal denies a card, and its quorum approves it. If the vote is not taken, drop the transaction.
    pub async fn decide(
        &mut self,
        session: &Session,
        card: &ApprovalCard,
        (consent, comment): (Consent, Option<&str>),
        by: Actor,
    ) -> Result<Result<Delivery, Undecided>> {
        let says = Says::Approval {
            call: card.call,
            approver: card.approver.clone(),
            consent,
            comment: comment.map(Into::into),
        };
        // This locks the session, so votes are counted one at a time.
        let delivery = self.post(card.session, card.ask.run, by, says).await?;
        if self.approval(card.id).await?.is_none_or(|card| card.status != ApprovalStatus::Pending) {
            return Ok(Err(Undecided::NotPending));
        }
        let vote = sqlx::query(
            "INSERT INTO votes (approval_id, principal, consent, comment) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        );
        let vote = vote.bind(card.id.uuid()).bind(by.principal.uuid()).bind(consent.as_str()).bind(comment);
        if vote.execute(self.connection()).await?.rows_affected() == 0 {
            return Ok(Err(Undecided::AlreadyVoted));
        }
        let status = match consent {
            Consent::Approve => ApprovalStatus::Approved,
            Consent::Deny => ApprovalStatus::Denied,
        };
        let update = sqlx::query(
            "UPDATE approvals SET status = $2, decided_by = $3, decided_at = now()
             WHERE id = $1 AND ($2 = 'denied' OR quorum <= (SELECT count(*) FROM votes WHERE approval_id = $1))",
        );
        let update = update.bind(card.id.uuid()).bind(status.as_str()).bind(by.principal.uuid());
        let is_approved = update.execute(self.connection()).await?.rows_affected() > 0 && consent == Consent::Approve;
        self.resume(card.ask.run).await?;
        let about = About {
            run: Some(card.ask.run),
            seq: Some(card.ask.seq),
            call: Some(card.call),
            tool: if let Event::ToolCall { tool, .. } = &card.ask.event { tool.clone() } else { None },
            decision: Some(consent.as_str()),
            approvers: vec![card.approver.clone()],
            label: Some(card.ask.provenance.label.clone()),
            target: Some(card.id.to_string()),
            ..About::session(session)
        };
        self.audit(Action::ApprovalDecide, Some(by), about.clone());
        let releases = |rule: &Rule| rule.name == card.approver.release_rule();
        if is_approved && matches!(&card.ask.event, Event::ToolCall { rules, .. } if rules.iter().any(releases)) {
            self.audit(Action::SourceRelease, Some(by), about);
        }
        Ok(Ok(delivery))
    }
}
