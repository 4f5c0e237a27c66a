//! Runs as other protocols want them: listed by last change, with what they wait for and what was said in them.

use std::{fmt, str::FromStr, sync::Arc};

use remit_domain::{
    AgentName, ApprovalId, Entry, Invalid, Label, QuestionId, Rights, RunId, RunStatus, SessionId, Source, Timestamp,
};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    Result, RunRow, TenantTx,
    journal::{EntryRow, entry_columns},
};

#[derive(Debug)]
pub struct RunFilter<'a> {
    pub agent: &'a AgentName,
    pub session: Option<SessionId>,
    pub status: Option<RunStatus>,
    pub changed_from: Option<Timestamp>,
}

/// A run's place in the order of last change.
#[derive(Debug, Clone, Copy)]
pub struct RunPlace(pub Timestamp, pub RunId);

impl fmt::Display for RunPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0.micros(), self.1)
    }
}

impl FromStr for RunPlace {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = |(micros, run): (&str, &str)| {
            Some(Self(Timestamp::from_micros(micros.parse().ok().filter(|micros| *micros >= 0)?), run.parse().ok()?))
        };
        text.split_once('.').and_then(read).ok_or_else(|| Invalid("it is not the token of a page".into()))
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Wait {
    Approval(ApprovalId),
    Question(QuestionId),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval(id) => id.fmt(f),
            Self::Question(id) => id.fmt(f),
        }
    }
}

#[derive(sqlx::FromRow)]
struct Waiting {
    id: Uuid,
    is_question: bool,
    family: Vec<Uuid>,
    #[sqlx(flatten)]
    entry: EntryRow,
}

impl TenantTx {
    /// How many runs in the reader's sessions match, and those after `after`, the last changed first.
    pub async fn runs(
        &mut self,
        reader: &Rights,
        filter: &RunFilter<'_>,
        after: Option<RunPlace>,
        most: i64,
    ) -> Result<(i64, Vec<RunId>)> {
        let (total, ids): (i64, Vec<Uuid>) = sqlx::query_as(
            "WITH matching AS MATERIALIZED (
                SELECT r.id, updated_at FROM runs r JOIN sessions s ON s.id = session_id
                WHERE session_id IN (SELECT session_id FROM audiences WHERE party = ANY ($1)) AND agent = $2
                    AND ($3::uuid IS NULL OR session_id = $3) AND ($4::text IS NULL OR status = $4) AND ($5::timestamptz IS NULL OR updated_at >= $5)
             )
             SELECT (SELECT count(*) FROM matching), ARRAY(
                SELECT id FROM matching WHERE $6::timestamptz IS NULL OR (updated_at, id) < ($6, $7) ORDER BY updated_at DESC, id DESC LIMIT $8)",
        )
        .persistent(false)
        .bind(reader.parties().map(|party| party.to_string()).collect::<Vec<_>>())
        .bind(filter.agent.as_str())
        .bind(filter.session.map(SessionId::uuid))
        .bind(filter.status.map(RunStatus::as_str))
        .bind(filter.changed_from.map(OffsetDateTime::from))
        .bind(after.map(|place| OffsetDateTime::from(place.0)))
        .bind(after.map(|place| place.1.uuid()))
        .bind(most)
        .fetch_one(self.connection())
        .await?;
        Ok((total, ids.into_iter().map(Into::into).collect()))
    }

    /// Its pending questions and then its pending approvals, each with the verdict that made it. Those of its
    /// sub-agents are among them, labelled as its own, since they have its audience.
    pub async fn waits(&mut self, run: &RunRow) -> Result<Vec<(Wait, Entry)>> {
        if run.status.has_ended() {
            return Ok(Vec::new());
        }
        let rows: Vec<Waiting> = sqlx::query_as(concat!(
            "WITH own AS (SELECT $1 AS session_id, $2 AS run_id
                UNION ALL SELECT session_id, id FROM runs WHERE ended_seq IS NULL AND parents IS NOT NULL AND $2 = ANY (parents))
             SELECT id, is_question, ARRAY(SELECT session_id FROM own) AS family, ",
            entry_columns!(),
            " FROM (SELECT tenant_id, session_id, seq, id, true AS is_question FROM questions JOIN own USING (session_id, run_id) WHERE status = 'pending'
                UNION ALL SELECT tenant_id, session_id, seq, id, false FROM approvals JOIN own USING (session_id, run_id) WHERE status = 'pending') open
                JOIN entries USING (tenant_id, session_id, seq) LEFT JOIN payloads USING (tenant_id, session_id, seq)
             ORDER BY is_question DESC, seq, id"
        ))
        .bind(run.session.uuid())
        .bind(run.id.uuid())
        .fetch_all(self.connection())
        .await?;
        let read = |Waiting { id, is_question, family, entry }| {
            let mut entry = entry.read()?;
            let as_own = |label: Label, one: Uuid| label.moved(one.into(), Source::Session(run.session));
            Arc::make_mut(&mut entry.provenance).label =
                family.into_iter().fold(entry.provenance.label.clone(), as_own);
            Ok((if is_question { Wait::Question(id.into()) } else { Wait::Approval(id.into()) }, entry))
        };
        rows.into_iter().map(read).collect()
    }

    /// Its input, what steered it, its questions with their results, and its end.
    pub async fn dialogue(&mut self, run: &RunRow) -> Result<Vec<Entry>> {
        let query = sqlx::query_as(concat!(
            "SELECT ",
            entry_columns!(),
            " FROM entries LEFT JOIN payloads USING (tenant_id, session_id, seq)
             WHERE session_id = $1 AND run_id = $2 AND (kind IN ('input', 'steer', 'run_ended')
                OR kind IN ('tool_call', 'tool_result') AND EXISTS (SELECT FROM questions WHERE session_id = $1 AND run_id = $2))
             ORDER BY seq"
        ));
        query
            .bind(run.session.uuid())
            .bind(run.id.uuid())
            .fetch_all(self.connection())
            .await?
            .into_iter()
            .map(EntryRow::read)
            .collect()
    }

    /// Keeps out other transactions that hold the same name, until this one ends.
    pub async fn hold_name(&mut self, name: &str) -> Result<()> {
        let lock =
            sqlx::query("SELECT pg_advisory_xact_lock(hashtext('remit.name'), hashtext(current_tenant() || $1))");
        lock.bind(name).execute(self.connection()).await?;
        Ok(())
    }
}
