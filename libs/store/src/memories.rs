//! Memories. Readers are checked before anything is ranked, so a rank depends on nothing that they may not read.

use std::collections::{BTreeMap, BTreeSet};

use remit_domain::{
    About, Action, Actor, Fact, Memory, MemoryId, MemoryKind, Party, PrincipalId, Provenance, Rights, Scope, Session,
    Source,
};
use remit_platform::clock;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    Result, TenantTx,
    documents::Readers,
    provenance::{ProvenanceRow, with_provenance},
};

/// The sources that someone, or a whole audience, may read.
pub struct Sight(Vec<String>);

#[derive(Default)]
pub struct MemoryQuery<'a> {
    /// With these, the best matches of any of them come first. Without, the newest.
    pub words: Option<&'a str>,
    pub kind: Option<MemoryKind>,
    pub home: Option<&'a Source>,
    /// Those that are theirs, or were made from their words.
    pub about: Option<PrincipalId>,
    pub skip: i64,
    pub most: i64,
}

#[derive(sqlx::FromRow)]
struct Stored {
    stamp: Uuid,
    id: Uuid,
    version: i64,
    home: String,
    kind: String,
    text: String,
    #[sqlx(flatten)]
    provenance: ProvenanceRow,
    saved_by: Uuid,
    saved_in: Option<Uuid>,
    saved_at: OffsetDateTime,
}

/// The versions that the sources in `$1` cover.
macro_rules! from_readable {
    ($filter:literal, $rest:literal) => {
        concat!(
            "SELECT * FROM (
                SELECT stamp, id, home, kind, text, words, sources, untrusted, origin_sessions, origin_authors, saved_by, saved_in, saved_at,
                    row_number() OVER (PARTITION BY id ORDER BY stamp) AS version, count(*) OVER (PARTITION BY id) AS versions
                FROM memories WHERE home = ANY ($1) AND sources <@ $1 AND NOT forgotten ",
            $filter,
            ") readable ",
            $rest
        )
    };
}

impl Stored {
    fn read(self) -> Result<Memory> {
        Ok(Memory {
            fact: Fact {
                id: self.id.into(),
                kind: self.kind.parse()?,
                text: self.text.into(),
                home: self.home.parse()?,
            },
            stamp: self.stamp.into(),
            version: self.version.try_into().unwrap_or(u32::MAX),
            provenance: self.provenance.read()?,
            saved_by: self.saved_by.into(),
            saved_in: self.saved_in.map(Into::into),
            saved_at: self.saved_at.into(),
        })
    }
}

impl TenantTx {
    pub async fn sight_of(&mut self, reader: &Rights) -> Result<Sight> {
        let parties = BTreeSet::from_iter(reader.parties());
        let sessions = sqlx::query_scalar(
            "SELECT source FROM (SELECT DISTINCT unnest(sources) FROM memories WHERE is_bound) bound (source)
             WHERE EXISTS (SELECT FROM audiences WHERE party = ANY ($1) AND session_id = CASE WHEN source LIKE 'session:%' THEN right(source, 32)::uuid END)",
        );
        let mut known: Vec<String> =
            sessions.bind(Vec::from_iter(parties.iter().map(Party::to_string))).fetch_all(self.connection()).await?;
        let scopes = reader.roles.keys().cloned().map(Scope::Named).chain([Scope::Personal(reader.id())]);
        known.extend(scopes.filter(|scope| reader.reads(scope)).map(|scope| Source::Scope(scope).to_string()));
        self.with_documents(known, &[parties], None).await
    }

    /// `sources` are those that the gate admits to the session's context.
    pub async fn sight_in(&mut self, session: &Session, sources: &[Source], readers: &Readers) -> Result<Sight> {
        self.with_documents(sources.iter().map(Source::to_string).collect(), readers, Some(session)).await
    }

    /// Adds the documents that all may read, but for those that the session's gate has already ruled on.
    async fn with_documents(
        &mut self,
        mut known: Vec<String>,
        readers: &Readers,
        session: Option<&Session>,
    ) -> Result<Sight> {
        let cited = sqlx::query_scalar(
            "SELECT DISTINCT right(source, 32)::uuid FROM memories, unnest(sources) source WHERE home = ANY ($1) AND source LIKE 'document:%'",
        );
        let cited: Vec<Uuid> = cited.bind(&known).fetch_all(self.connection()).await?;
        let new = cited
            .into_iter()
            .map(Into::into)
            .filter(|id| session.is_none_or(|session| !session.documents.contains_key(id)));
        for (id, access) in self.document_access(&new.collect::<Vec<_>>()).await? {
            let all_read = !readers.is_empty() && readers.iter().all(|reader| !reader.is_disjoint(&access.readers.0));
            known.extend(all_read.then(|| Source::Document(id).to_string()));
        }
        Ok(Sight(known))
    }

    pub async fn memories(&mut self, sight: &Sight, query: &MemoryQuery<'_>) -> Result<Vec<Memory>> {
        let rows = sqlx::query_as(from_readable!(
            "",
            ", (SELECT replace(plainto_tsquery('english', $2)::text, ' & ', ' | ')::tsquery) asked (query)
             WHERE version = versions AND ($2 IS NULL OR words @@ query) AND ($3::text IS NULL OR kind = $3) AND ($4::text IS NULL OR home = $4)
                AND ($5::uuid IS NULL OR $5 = ANY (origin_authors) OR home = 'scope:personal:prn_' || replace($5::text, '-', ''))
             ORDER BY ts_rank(words, query) DESC, stamp DESC OFFSET $6 LIMIT $7"
        ))
        .bind(&sight.0)
        .bind(query.words.map(crate::search_words))
        .bind(query.kind.map(MemoryKind::as_str))
        .bind(query.home.map(Source::to_string))
        .bind(query.about.map(PrincipalId::uuid))
        .bind(query.skip)
        .bind(query.most);
        rows.fetch_all(self.connection()).await?.into_iter().map(Stored::read).collect()
    }

    /// Newest first.
    pub async fn memory_versions(&mut self, sight: &Sight, id: MemoryId) -> Result<Vec<Memory>> {
        let rows = sqlx::query_as(from_readable!("AND id = $2", "ORDER BY stamp DESC LIMIT $3"))
            .bind(&sight.0)
            .bind(id.uuid());
        let rows = rows.bind(remit_domain::limits::PAGE_ITEMS as i64).fetch_all(self.connection()).await?;
        rows.into_iter().map(Stored::read).collect()
    }

    /// Of all versions.
    pub async fn memories_in(&mut self, home: &Source) -> Result<usize> {
        let count = sqlx::query_scalar("SELECT count(*) FROM memories WHERE home = $1 AND NOT forgotten")
            .bind(home.to_string());
        Ok(count.fetch_one(self.connection()).await.map(|count: i64| count as usize)?)
    }

    pub(crate) async fn has_memories(&mut self, stamps: &[MemoryId]) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT count(*) = cardinality($1) FROM memories WHERE stamp = ANY ($1)");
        Ok(query.bind(uuids(stamps)).fetch_one(self.connection()).await?)
    }

    /// `about` has the session that it is saved in, if any.
    pub async fn save_memory(&mut self, fact: &Fact, provenance: &Provenance, by: Actor, about: About) -> Result<()> {
        let insert = with_provenance(
            "INSERT INTO memories (sources, untrusted, origin_sessions, origin_authors, stamp, id, home, kind, text, is_bound, saved_by, saved_in)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            provenance,
        )
        .bind(clock::new_id::<Uuid>())
        .bind(fact.id.uuid())
        .bind(fact.home.to_string())
        .bind(fact.kind.as_str())
        .bind(fact.text.replace('\0', "\u{fffd}"))
        .bind(provenance.label.sources().any(|source| matches!(source, Source::Session(_))))
        .bind(by.principal.uuid())
        .bind(about.session.map(|session| session.uuid()));
        insert.execute(self.connection()).await?;
        self.audit(
            Action::MemorySave,
            Some(by),
            About { label: Some(provenance.label.clone()), target: Some(target(fact.id)), ..about },
        );
        Ok(())
    }

    /// An agent's way to delete. A worker knows nothing of holds, so the rows go when the tenant is next tended.
    pub(crate) async fn forget_memory(&mut self, id: MemoryId, by: Actor, about: About) -> Result<()> {
        sqlx::query("UPDATE memories SET forgotten = true WHERE id = $1")
            .bind(id.uuid())
            .execute(self.connection())
            .await?;
        self.audit(Action::MemoryDelete, Some(by), About { target: Some(target(id)), ..about });
        Ok(())
    }

    /// By stamp, those that this model has made.
    pub async fn embeddings(&mut self, stamps: &[MemoryId], model: &str) -> Result<BTreeMap<MemoryId, Vec<f32>>> {
        let query = sqlx::query_as("SELECT stamp, embedding FROM memories WHERE stamp = ANY ($1) AND embedded_by = $2");
        let rows: Vec<(Uuid, Vec<f32>)> = query.bind(uuids(stamps)).bind(model).fetch_all(self.connection()).await?;
        Ok(rows.into_iter().map(|(stamp, vector)| (stamp.into(), vector)).collect())
    }

    /// It can be made again, so a row that is busy is passed over.
    pub async fn save_embedding(&mut self, stamp: MemoryId, model: &str, vector: &[f32]) -> Result<()> {
        let update = sqlx::query(
            "UPDATE memories SET embedded_by = $2, embedding = $3 WHERE stamp = (SELECT stamp FROM memories WHERE stamp = $1 FOR UPDATE SKIP LOCKED)",
        );
        update.bind(stamp.uuid()).bind(model).bind(vector).execute(self.connection()).await?;
        Ok(())
    }
}

pub(crate) fn target(id: MemoryId) -> String {
    format!("memory:{id}")
}

fn uuids(ids: &[MemoryId]) -> Vec<Uuid> {
    ids.iter().map(|id| id.uuid()).collect()
}
