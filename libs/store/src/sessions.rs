//! Sessions: creating, finding and describing them, and changing their audiences.

use std::collections::BTreeMap;

use remit_domain::{
    About, Action, Actor, AgentName, Ancestor, Audience, Label, ModelName, Party, Rights, RunId, Scope, Seq, Session,
    SessionDetails, SessionId, Source, Who,
};
use remit_platform::clock;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, TenantTx};

#[derive(Debug)]
pub struct NewSession<'a> {
    pub agent: AgentName,
    pub scope: Scope,
    /// Besides the creator, who is always in the audience.
    pub others: &'a [Who],
    pub details: SessionDetails,
    /// For a fork: its parent, and the last of the parent's entries that it has.
    pub fork_of: Option<(&'a Session, Seq)>,
}

#[derive(Debug)]
pub struct SessionFilter<'a> {
    pub agent: Option<&'a AgentName>,
    pub archived: bool,
    pub metadata: BTreeMap<String, String>,
    /// Words in the title, or in an input or an answer that the reader may read.
    pub words: Option<&'a str>,
    pub before: Option<SessionId>,
    pub most: i64,
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: Uuid,
    agent: String,
    scope: String,
    creator: Uuid,
    created_at: OffsetDateTime,
    title: Option<String>,
    metadata: String,
    archived: bool,
    forked_from: Option<Uuid>,
    forked_at: Option<i64>,
    model: Option<String>,
    brief: Option<String>,
    parties: Vec<String>,
    cited: Vec<Uuid>,
}

macro_rules! sessions_where {
    ($rest:literal) => {
        concat!(
            "SELECT id, agent, scope, creator, created_at, title, metadata::text, archived, forked_from, forked_at, model, brief,
                ARRAY(SELECT party FROM audiences WHERE session_id = s.id) AS parties,
                ARRAY(SELECT document_id FROM citations WHERE session_id = s.id) AS cited
             FROM sessions s WHERE ",
            $rest
        )
    };
}

impl Stored {
    fn audience(&self) -> Result<Audience> {
        Ok(Audience(self.parties.iter().map(|party| party.parse()).collect::<Result<_, _>>()?))
    }
}

impl TenantTx {
    pub async fn create_session(&mut self, new: NewSession<'_>, by: Actor) -> Result<Session> {
        let parties = self.resolve(new.others).await?.into_values().chain([Party::Principal(by.principal)]);
        let ancestors = new.fork_of.map(|(parent, through)| {
            let parent_too = Ancestor { id: parent.id, through, audience: parent.audience.clone() };
            parent.ancestors.iter().cloned().chain([parent_too]).collect()
        });
        let session = Session {
            id: clock::new_id(),
            agent: new.agent,
            scope: new.scope,
            creator: by.principal,
            audience: Audience(parties.collect()),
            ancestors: ancestors.unwrap_or_default(),
            documents: new.fork_of.map(|(parent, _)| parent.documents.clone()).unwrap_or_default(),
            details: new.details,
            brief: None,
            created_at: clock::now(),
        };
        sqlx::query(
            "WITH session AS (
                INSERT INTO sessions (id, agent, scope, creator, created_at, title, metadata, forked_from, forked_at, model)
                VALUES ($1, $2, $3, $4, $5, $7, $8::jsonb, $9, $10, $11)
             ), journal AS (INSERT INTO journals (session_id, head) VALUES ($1, coalesce($10, 0)))
             INSERT INTO audiences (session_id, party) SELECT $1, unnest($6::text[])",
        )
        .bind(session.id.uuid())
        .bind(session.agent.as_str())
        .bind(session.scope.to_string())
        .bind(session.creator.uuid())
        .bind(OffsetDateTime::from(session.created_at))
        .bind(session.audience.0.iter().map(ToString::to_string).collect::<Vec<_>>())
        .bind(&session.details.title)
        .bind(serde_json::to_string(&session.details.metadata)?)
        .bind(new.fork_of.map(|(parent, _)| parent.id.uuid()))
        .bind(new.fork_of.map(|(_, through)| through.cast_signed()))
        .bind(session.details.model.as_ref().map(ModelName::as_str))
        .execute(self.connection())
        .await?;
        let target = new.fork_of.map(|(parent, _)| Source::Session(parent.id).to_string());
        self.audit(Action::SessionCreate, Some(by), About { target, ..About::session(&session) });
        for party in session.audience.0.iter().filter(|party| party.principal() != Some(&by.principal)) {
            self.audit(
                Action::AudienceAdd,
                Some(by),
                About { target: Some(party.to_string()), ..About::session(&session) },
            );
        }
        Ok(session)
    }

    pub async fn session(&mut self, id: SessionId) -> Result<Option<Session>> {
        match self.stored_session(id.uuid()).await? {
            Some(row) => self.with_ancestors(row).await.map(Some),
            None => Ok(None),
        }
    }

    /// The sessions whose audience has `reader`, newest first. A search never matches what the reader may not read.
    pub async fn sessions(&mut self, reader: &Rights, filter: &SessionFilter<'_>) -> Result<Vec<Session>> {
        let scopes = reader.roles.keys().cloned().map(Scope::Named).chain([Scope::Personal(reader.id())]);
        let scopes: Vec<String> =
            scopes.filter(|scope| reader.reads(scope)).map(|scope| Source::Scope(scope).to_string()).collect();
        let rows: Vec<Stored> = sqlx::query_as(sessions_where!(
            "id IN (SELECT session_id FROM audiences WHERE party = ANY ($1) AND session_id < $2)
             AND archived = $3 AND ($4::text IS NULL OR agent = $4) AND metadata @> $5::jsonb
             AND ($6::text IS NULL OR to_tsvector('simple', title) @@ websearch_to_tsquery('simple', $6) OR EXISTS (
                SELECT FROM payloads JOIN entries e USING (tenant_id, session_id, seq)
                WHERE session_id = s.id AND words @@ websearch_to_tsquery('simple', $6) AND NOT EXISTS (
                    SELECT FROM unnest(e.sources) source WHERE source <> ALL ($7) AND NOT EXISTS (
                        SELECT FROM audiences a WHERE a.party = ANY ($1)
                            AND a.session_id = CASE WHEN source LIKE 'session:%' THEN right(source, 32)::uuid END
                        UNION ALL SELECT FROM document_readers r WHERE r.party = ANY ($1)
                            AND r.document_id = CASE WHEN source LIKE 'document:%' THEN right(source, 32)::uuid END))))
             ORDER BY id DESC LIMIT $8"
        ))
        .bind(reader.parties().map(|party| party.to_string()).collect::<Vec<_>>())
        .bind(filter.before.map_or(Uuid::max(), SessionId::uuid))
        .bind(filter.archived)
        .bind(filter.agent.map(AgentName::as_str))
        .bind(serde_json::to_string(&filter.metadata)?)
        .bind(filter.words.map(crate::search_words))
        .bind(scopes)
        .bind(filter.most)
        .fetch_all(self.connection())
        .await?;
        let mut sessions = Vec::new();
        for row in rows {
            sessions.push(self.with_ancestors(row).await?);
        }
        Ok(sessions)
    }

    /// Keeps other changes to the session's details and audience out until the transaction ends.
    pub async fn lock_session(&mut self, id: SessionId) -> Result<()> {
        sqlx::query("SELECT FROM sessions WHERE id = $1 FOR NO KEY UPDATE")
            .bind(id.uuid())
            .execute(self.connection())
            .await?;
        Ok(())
    }

    pub async fn save_details(&mut self, session: &Session, by: Actor) -> Result<()> {
        sqlx::query("UPDATE sessions SET title = $2, metadata = $3::jsonb, archived = $4 WHERE id = $1")
            .bind(session.id.uuid())
            .bind(&session.details.title)
            .bind(serde_json::to_string(&session.details.metadata)?)
            .bind(session.details.archived)
            .execute(self.connection())
            .await?;
        self.audit(Action::SessionUpdate, Some(by), About::session(session));
        Ok(())
    }

    /// It holds from the session's next model call.
    pub async fn save_model(&mut self, session: &Session) -> Result<()> {
        let update = sqlx::query("UPDATE sessions SET model = $2 WHERE id = $1").bind(session.id.uuid());
        update.bind(session.details.model.as_ref().map(ModelName::as_str)).execute(self.connection()).await?;
        self.changed.audience = true;
        Ok(())
    }

    pub async fn add_to_audience(&mut self, session: &Session, who: &Who, by: Actor) -> Result<()> {
        let party = self.resolve_one(who).await?;
        let insert = "INSERT INTO audiences (session_id, party) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.change_audience(insert, Action::AudienceAdd, session, &party, by).await
    }

    pub async fn remove_from_audience(&mut self, session: &Session, party: &Party, by: Actor) -> Result<()> {
        let delete = "WITH gone AS (DELETE FROM audiences WHERE session_id = $1 AND party = $2 RETURNING since)
            INSERT INTO former_readers (source_id, party, since) SELECT $1, $2, since FROM gone";
        self.changed.to_recheck.push(session.id);
        self.change_audience(delete, Action::AudienceRemove, session, party, by).await
    }

    /// Where a fork can begin: after the last run that began and ended, before `run` began if one is given.
    pub async fn fork_point(&mut self, session: &Session, run: Option<RunId>) -> Result<Seq> {
        let last: Option<i64> = sqlx::query_scalar(
            "SELECT max(seq) FROM entries e JOIN runs ON runs.id = run_id
             WHERE e.session_id = $1 AND kind = 'run_ended' AND agent_version IS NOT NULL
                AND seq < ALL (SELECT seq FROM entries WHERE session_id = $1 AND run_id = $2 AND kind = 'run_started')",
        )
        .bind(session.id.uuid())
        .bind(run.map(RunId::uuid))
        .fetch_one(self.connection())
        .await?;
        Ok(last.map_or(session.inherited(), i64::cast_unsigned))
    }

    /// The labels in the session's history.
    pub async fn labels_in(&mut self, session: &Session) -> Result<Vec<Label>> {
        let (ids, ends): (Vec<Uuid>, Vec<i64>) =
            session.stretches().map(|(id, last)| (id.uuid(), i64::try_from(last).unwrap_or(i64::MAX))).unzip();
        let labels: Vec<Vec<String>> = sqlx::query_scalar(
            "SELECT DISTINCT sources FROM unnest($1::uuid[], $2::bigint[]) stretch (id, last)
             JOIN entries ON session_id = id AND seq <= last",
        )
        .bind(ids)
        .bind(ends)
        .fetch_all(self.connection())
        .await?;
        labels.iter().map(|sources| Ok(Label::parse(sources, false)?)).collect()
    }

    async fn change_audience(
        &mut self,
        statement: &'static str,
        action: Action,
        session: &Session,
        party: &Party,
        by: Actor,
    ) -> Result<()> {
        let change = sqlx::query(statement).bind(session.id.uuid()).bind(party.to_string());
        if change.execute(self.connection()).await?.rows_affected() > 0 {
            self.changed.audience = true;
            self.audit(action, Some(by), About { target: Some(party.to_string()), ..About::session(session) });
        }
        Ok(())
    }

    async fn stored_session(&mut self, id: Uuid) -> Result<Option<Stored>> {
        Ok(sqlx::query_as(sessions_where!("id = $1")).bind(id).fetch_optional(self.connection()).await?)
    }

    /// A sub-agent's session has the audience of its parent, as that is now, and none of its history.
    async fn with_ancestors(&mut self, row: Stored) -> Result<Session> {
        let (mut line, mut next) = (Vec::new(), row.forked_from.zip(row.forked_at));
        while let Some((id, through)) = next {
            let parent = self.stored_session(id).await?.ok_or("a fork's parent does not exist")?;
            next = parent.forked_from.zip(parent.forked_at);
            line.push((parent, if row.brief.is_some() { 0 } else { through.cast_unsigned() }));
        }
        let (mut ancestors, mut cited) = (Vec::new(), row.cited.clone());
        let audience_of = |row: &Stored, above: &[Ancestor]| match above.last().filter(|_| row.brief.is_some()) {
            Some(parent) => Ok(parent.audience.clone()),
            None => row.audience(),
        };
        for (parent, through) in line.into_iter().rev() {
            ancestors.push(Ancestor { id: parent.id.into(), through, audience: audience_of(&parent, &ancestors)? });
            cited.extend(parent.cited);
        }
        Ok(Session {
            id: row.id.into(),
            agent: row.agent.parse()?,
            scope: row.scope.parse()?,
            creator: row.creator.into(),
            audience: audience_of(&row, &ancestors)?,
            brief: row.brief.as_deref().map(serde_json::from_str).transpose()?,
            ancestors,
            documents: self.document_access(&cited.into_iter().map(Into::into).collect::<Vec<_>>()).await?,
            details: SessionDetails {
                title: row.title,
                metadata: serde_json::from_str(&row.metadata)?,
                archived: row.archived,
                model: row.model.map(|model| model.parse()).transpose()?,
            },
            created_at: row.created_at.into(),
        })
    }
}
