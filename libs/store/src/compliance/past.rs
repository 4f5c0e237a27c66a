//! Who could read a source at a past moment.

use remit_domain::{Directory, Membership, Party, Principal, ScopeName, Source, Timestamp};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, TenantTx};

/// A party's time among a source's readers. `until` is when that ended, or will expire.
#[derive(Debug, Clone)]
pub struct Listing {
    pub party: Party,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

pub struct PastAccess {
    /// Principals, their groups and their memberships as they were, with today's names.
    pub directory: Directory,
    pub listed: Vec<Listing>,
    /// The memberships that let their holders read a scope.
    pub members: Vec<(ScopeName, Listing)>,
}

type Span = (String, OffsetDateTime, Option<OffsetDateTime>);

impl Listing {
    fn always(party: Party) -> Self {
        Self { party, since: None, until: None }
    }

    fn read((party, since, until): Span) -> Result<Self> {
        Ok(Self { party: party.parse()?, since: Some(since.into()), until: until.map(Into::into) })
    }
}

impl TenantTx {
    pub async fn access_at(&mut self, source: &Source, at: Timestamp) -> Result<PastAccess> {
        let (mut directory, mut members) = (self.principals_at(at).await?, Vec::new());
        let rows: Vec<(String, Vec<String>, _, _, _)> = sqlx::query_as(
            "SELECT scope, roles, member, since, least(until, expires_at) FROM memberships
             WHERE since <= $1 AND $1 < least(until, expires_at, 'infinity')",
        )
        .bind(OffsetDateTime::from(at))
        .fetch_all(self.connection())
        .await?;
        for (scope, roles, member, since, until) in rows {
            let (listing, roles) = (
                Listing::read((member, since, until))?,
                roles.iter().map(|role| role.parse()).collect::<Result<_, _>>()?,
            );
            let held = Membership { scope: scope.parse()?, member: listing.party.clone(), roles, expires: None };
            members.extend(held.roles.iter().any(|role| role.reads()).then(|| (held.scope.clone(), listing)));
            directory.add_membership(held);
        }
        let listed = match source {
            Source::Scope(scope) => vec![Listing::always(scope.readers())],
            Source::Session(id) => self.readers_at(id.uuid(), at).await?,
            Source::Document(id) => self.readers_at(id.uuid(), at).await?,
        };
        Ok(PastAccess { directory, listed, members })
    }

    /// Groups came from SCIM once the provider had sent both the user and any group, and before that from tokens.
    async fn principals_at(&mut self, at: Timestamp) -> Result<Directory> {
        let rows: Vec<(Uuid, String, bool, Vec<String>)> = sqlx::query_as(
            "SELECT id, name, state.active, CASE
                WHEN EXISTS (SELECT FROM scim_resources WHERE kind = 'Group' AND created_at <= $1)
                    AND EXISTS (SELECT FROM scim_resources WHERE id = p.id AND created_at <= $1) THEN coalesce(provisioned, '{}')
                WHEN $1 < state.groups_until THEN state.groups ELSE '{}' END
             FROM principals p
                LEFT JOIN (SELECT principal_id AS id, array_agg(one) AS provisioned FROM group_members, unnest(names) one
                    WHERE since <= $1 AND $1 < coalesce(until, 'infinity') GROUP BY 1) grouped USING (id),
                LATERAL (SELECT active, groups, groups_until, until FROM principal_states WHERE id = p.id AND until > $1
                    UNION ALL SELECT p.active, p.groups, p.groups_until, 'infinity' ORDER BY until LIMIT 1) state
             WHERE since <= $1",
        )
        .bind(OffsetDateTime::from(at))
        .fetch_all(self.connection())
        .await?;
        let mut directory = Directory::default();
        for (id, name, active, groups) in rows {
            let (name, groups) = (name.parse()?, groups.iter().map(|group| group.parse()).collect::<Result<_, _>>()?);
            directory.add_principal(Principal {
                id: id.into(),
                name,
                groups,
                groups_until: Timestamp::NEVER,
                groups_unknown: false,
                active,
            });
        }
        Ok(directory)
    }

    /// Of a session or a document.
    /// A sub-agent's session has its parent's.
    async fn readers_at(&mut self, id: Uuid, at: Timestamp) -> Result<Vec<Listing>> {
        let query = sqlx::query_as(
            "WITH RECURSIVE line (id) AS (SELECT $1::uuid UNION SELECT forked_from FROM sessions JOIN line USING (id) WHERE brief IS NOT NULL)
             SELECT * FROM (
                SELECT party, since, until FROM former_readers WHERE source_id IN (SELECT id FROM line)
                UNION ALL SELECT party, since, NULL FROM audiences WHERE session_id IN (SELECT id FROM line)
                UNION ALL SELECT party, since, NULL FROM document_readers WHERE document_id = $1
             ) ever WHERE since <= $2 AND $2 < coalesce(until, 'infinity')",
        );
        query
            .bind(id)
            .bind(OffsetDateTime::from(at))
            .fetch_all(self.connection())
            .await?
            .into_iter()
            .map(Listing::read)
            .collect()
    }
}
