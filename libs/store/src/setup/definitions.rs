//! Models, tools, agents, policies, hooks and budgets, with every version that they have had.

use remit_domain::{
    About, Action, Actor, Change, ChangeKind, Definition, Definitions, PrincipalId, ThingKind, Timestamp, Version,
    Versioned,
};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, TenantTx};

/// One version of a definition.
#[derive(Debug, Clone)]
pub struct Revision<T> {
    pub version: Version,
    pub spec: T,
    pub is_current: bool,
    pub created_at: Timestamp,
    pub created_by: Option<PrincipalId>,
}

type Stored = (i32, String, bool, OffsetDateTime, Option<Uuid>);

impl TenantTx {
    pub async fn definitions(&mut self) -> Result<Definitions> {
        let rows: Vec<(String, i32, String, bool)> = sqlx::query_as(
            "SELECT kind, version, spec, is_current FROM definitions
             WHERE is_current OR (kind = 'agent' AND (name, version) IN (
                SELECT agent, agent_version FROM runs JOIN sessions ON sessions.id = session_id WHERE ended_seq IS NULL))
             ORDER BY name",
        )
        .fetch_all(self.connection())
        .await?;
        let mut all = Definitions::default();
        for (kind, version, spec, is_current) in rows {
            match kind.parse()? {
                ThingKind::Model => all.models.push(read(version, &spec)?),
                ThingKind::Tool => all.tools.push(read(version, &spec)?),
                ThingKind::McpServer => all.mcp_servers.push(read(version, &spec)?),
                ThingKind::Policy => all.policies.push(read(version, &spec)?),
                ThingKind::Hook => all.hooks.push(read(version, &spec)?),
                ThingKind::Budget => all.budgets.push(read(version, &spec)?),
                ThingKind::Agent if is_current => all.agents.push(read(version, &spec)?),
                ThingKind::Agent => all.pinned_agents.push(read(version, &spec)?),
                ThingKind::Auditors
                | ThingKind::Investigators
                | ThingKind::RetentionDays
                | ThingKind::Provisioners
                | ThingKind::Scope
                | ThingKind::MaxActiveRuns => {
                    return Err("a definition has a kind that is not one".into());
                }
            }
        }
        if !all.mcp_servers.is_empty() {
            all.listings = self.listings().await?;
        }
        Ok(all)
    }

    /// The definitions of one kind with these names or, with none, all of them.
    pub async fn current<T: Definition>(&mut self, names: Option<&[&str]>) -> Result<Vec<T>> {
        let query = "SELECT spec FROM definitions WHERE kind = $1 AND is_current AND ($2::text[] IS NULL OR name = ANY ($2)) ORDER BY name";
        let specs: Vec<String> =
            sqlx::query_scalar(query).bind(T::KIND.as_str()).bind(names).fetch_all(self.connection()).await?;
        specs.iter().map(|spec| Ok(serde_json::from_str(spec)?)).collect()
    }

    /// The current ones, in order of name.
    pub async fn revisions<T: Definition>(&mut self, after: &str, most: i64) -> Result<Vec<Revision<T>>> {
        let query = sqlx::query_as(
            "SELECT version, spec, is_current, created_at, created_by FROM definitions
             WHERE kind = $1 AND is_current AND name > $2 ORDER BY name LIMIT $3",
        );
        let rows = query.bind(T::KIND.as_str()).bind(after).bind(most).fetch_all(self.connection()).await?;
        rows.into_iter().map(revision).collect()
    }

    /// From version `latest` back. They outlast the thing's removal.
    pub async fn versions_of<T: Definition>(
        &mut self,
        name: &str,
        latest: Version,
        most: i64,
    ) -> Result<Vec<Revision<T>>> {
        let query = sqlx::query_as(
            "SELECT version, spec, is_current, created_at, created_by FROM definitions
             WHERE kind = $1 AND name = $2 AND version <= $3 ORDER BY version DESC LIMIT $4",
        );
        let rows = query
            .bind(T::KIND.as_str())
            .bind(name)
            .bind(i64::from(latest))
            .bind(most)
            .fetch_all(self.connection())
            .await?;
        rows.into_iter().map(revision).collect()
    }

    /// Saves one definition, or removes it.
    pub async fn redefine<T: Definition>(
        &mut self,
        present: Option<&Versioned<T>>,
        wanted: Option<T>,
        by: Actor,
    ) -> Result<()> {
        let changes = self.define(present.cloned().as_slice(), wanted.as_slice(), true, by).await?;
        self.audit_changes(&changes, by);
        Ok(())
    }

    pub(super) fn audit_changes(&mut self, changes: &[Change], by: Actor) {
        for Change { change, kind, name, .. } in changes {
            let about = About { outcome: Some(change.as_str()), ..About::target(format!("{kind}:{name}")) };
            self.audit(Action::ConfigChange, Some(by), about);
        }
    }

    /// Makes a new version of each of `wanted` that differs from `present`. With `prune`, retires the others.
    pub(super) async fn define<T: Definition>(
        &mut self,
        present: &[Versioned<T>],
        wanted: &[T],
        prune: bool,
        by: Actor,
    ) -> Result<Vec<Change>> {
        let change = |change, spec: &T| Change::new(change, T::KIND, spec.name());
        let (mut changes, mut names, mut specs) = (Vec::new(), Vec::new(), Vec::new());
        for spec in wanted {
            match present.iter().find(|old| old.spec.name() == spec.name()) {
                Some(old) if old.spec == *spec => continue,
                Some(_) => changes.push(change(ChangeKind::Updated, spec)),
                None => changes.push(change(ChangeKind::Created, spec)),
            }
            names.push(spec.name());
            specs.push(serde_json::to_string(spec)?);
        }
        let unnamed = present.iter().filter(|old| prune && wanted.iter().all(|spec| spec.name() != old.spec.name()));
        changes.extend(unnamed.map(|old| change(ChangeKind::Removed, &old.spec)));
        if changes.is_empty() {
            return Ok(changes);
        }
        sqlx::query("UPDATE definitions SET is_current = false WHERE kind = $1 AND is_current AND name = ANY ($2)")
            .bind(T::KIND.as_str())
            .bind(changes.iter().map(|change| change.name.as_str()).collect::<Vec<_>>())
            .execute(self.connection())
            .await?;
        sqlx::query(
            "INSERT INTO definitions (kind, name, spec, created_by, version)
             SELECT $1, new.name, new.spec, $4,
                1 + (SELECT coalesce(max(version), 0) FROM definitions old WHERE old.kind = $1 AND old.name = new.name)
             FROM unnest($2::text[], $3::text[]) new (name, spec)",
        )
        .bind(T::KIND.as_str())
        .bind(names)
        .bind(specs)
        .bind(by.principal.uuid())
        .execute(self.connection())
        .await?;
        if T::KIND == ThingKind::McpServer {
            self.follow_servers(&changes, by).await?;
        }
        self.changed.catalog = true;
        Ok(changes)
    }
}

fn read<T: Definition>(version: i32, spec: &str) -> Result<Versioned<T>> {
    Ok(Versioned { version: version.cast_unsigned(), spec: serde_json::from_str(spec)? })
}

fn revision<T: Definition>((version, spec, is_current, at, by): Stored) -> Result<Revision<T>> {
    let Versioned { version, spec } = read(version, &spec)?;
    Ok(Revision { version, spec, is_current, created_at: at.into(), created_by: by.map(Into::into) })
}
