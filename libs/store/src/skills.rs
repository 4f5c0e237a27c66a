//! Skills, with every version that they have had, and those that are proposed to a scope.

use remit_domain::{
    About, Action, Actor, Label, PrincipalId, Scope, SkillCard, SkillStatus, Source, Timestamp, Trust, Version,
};
use remit_skills::Skill;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, TenantTx};

#[derive(Debug, Clone)]
pub struct SkillRow {
    pub card: SkillCard,
    pub status: SkillStatus,
    /// Who saved it, and when. Absent for a built-in one.
    pub created: Option<(PrincipalId, Timestamp)>,
}

type Stored = (String, String, i32, String, String, Uuid, OffsetDateTime);

fn read((scope, name, version, status, description, by, at): Stored) -> Result<SkillRow> {
    let card = SkillCard { scope: Some(scope.parse()?), name, version: version.cast_unsigned(), description };
    Ok(SkillRow { card, status: status.parse()?, created: Some((by.into(), at.into())) })
}

impl SkillRow {
    pub fn built_in() -> impl Iterator<Item = Self> {
        remit_skills::built_in().iter().map(|skill| Self {
            card: SkillCard {
                scope: None,
                name: skill.name.clone(),
                version: 0,
                description: skill.description.clone(),
            },
            status: SkillStatus::Current,
            created: None,
        })
    }
}

impl TenantTx {
    /// The current and the proposed ones.
    pub async fn skills(&mut self, scopes: &[Scope]) -> Result<Vec<SkillRow>> {
        let query = sqlx::query_as(
            "SELECT scope, name, version, status, description, created_by, created_at FROM skills
             WHERE scope = ANY ($1) AND status <> 'past' ORDER BY scope, name, version",
        );
        query
            .bind(Vec::from_iter(scopes.iter().map(Scope::to_string)))
            .fetch_all(self.connection())
            .await?
            .into_iter()
            .map(read)
            .collect()
    }

    /// Newest first.
    pub async fn skill_versions(&mut self, scope: &Scope, name: &str) -> Result<Vec<SkillRow>> {
        let query = sqlx::query_as(
            "SELECT scope, name, version, status, description, created_by, created_at FROM skills WHERE scope = $1 AND name = $2 ORDER BY version DESC",
        );
        query.bind(scope.to_string()).bind(name).fetch_all(self.connection()).await?.into_iter().map(read).collect()
    }

    pub async fn skill(&mut self, SkillCard { scope, name, version, .. }: &SkillCard) -> Result<Option<Skill>> {
        let Some(scope) = scope else {
            return Ok(remit_skills::built_in().iter().find(|skill| skill.name == *name).cloned());
        };
        let query = sqlx::query_as("SELECT paths, bodies FROM skills WHERE (scope, name, version) = ($1, $2, $3)");
        let row: Option<(Vec<String>, Vec<Vec<u8>>)> = query
            .bind(scope.to_string())
            .bind(name)
            .bind(version.cast_signed())
            .fetch_optional(self.connection())
            .await?;
        Ok(row.map(|(paths, bodies)| Skill::read(paths.into_iter().zip(bodies))).transpose()?)
    }

    /// Hold the configuration first. A principal's proposal takes the place of their last one of its name.
    pub async fn save_skill(
        &mut self,
        scope: &Scope,
        skill: &Skill,
        status: SkillStatus,
        by: Actor,
    ) -> Result<Version> {
        let retire = sqlx::query(match status {
            SkillStatus::Current => {
                "UPDATE skills SET status = 'past' WHERE (scope, name, status) = ($1, $2, $3) AND $4::uuid IS NOT NULL"
            }
            _ => "DELETE FROM skills WHERE (scope, name, status, created_by) = ($1, $2, $3, $4)",
        });
        retire
            .bind(scope.to_string())
            .bind(&skill.name)
            .bind(status.as_str())
            .bind(by.principal.uuid())
            .execute(self.connection())
            .await?;
        let version: i32 = sqlx::query_scalar(
            "INSERT INTO skills (scope, name, status, description, paths, bodies, created_by, version)
             SELECT $1, $2, $3, $4, $5, $6, $7, 1 + coalesce(max(version), 0) FROM skills WHERE (scope, name) = ($1, $2) RETURNING version",
        )
        .bind(scope.to_string())
        .bind(&skill.name)
        .bind(status.as_str())
        .bind(&skill.description)
        .bind(Vec::from_iter(skill.files.keys().cloned()))
        .bind(Vec::from_iter(skill.files.values().cloned()))
        .bind(by.principal.uuid())
        .fetch_one(self.connection())
        .await?;
        let action = if status == SkillStatus::Current { Action::SkillSave } else { Action::SkillPropose };
        self.changed.audience |= status == SkillStatus::Current;
        self.audit(action, Some(by), about(scope, &skill.name));
        Ok(version.cast_unsigned())
    }

    /// Hold the configuration first. It accepts a proposal, or goes back to a past version.
    pub async fn make_skill_current(&mut self, scope: &Scope, name: &str, version: Version, by: Actor) -> Result<()> {
        for statement in [
            "UPDATE skills SET status = 'past' WHERE (scope, name, status) = ($1, $2, 'current') AND version <> $3",
            "UPDATE skills SET status = 'current' WHERE (scope, name, version) = ($1, $2, $3)",
        ] {
            sqlx::query(statement)
                .bind(scope.to_string())
                .bind(name)
                .bind(version.cast_signed())
                .execute(self.connection())
                .await?;
        }
        self.changed.audience = true;
        self.audit(Action::SkillSave, Some(by), about(scope, name));
        Ok(())
    }

    /// One version, or all.
    pub async fn delete_skill(&mut self, scope: &Scope, name: &str, version: Option<Version>, by: Actor) -> Result<()> {
        let delete =
            sqlx::query("DELETE FROM skills WHERE (scope, name) = ($1, $2) AND version = coalesce($3, version)");
        delete
            .bind(scope.to_string())
            .bind(name)
            .bind(version.map(Version::cast_signed))
            .execute(self.connection())
            .await?;
        self.changed.audience = true;
        self.audit(Action::SkillDelete, Some(by), about(scope, name));
        Ok(())
    }
}

fn about(scope: &Scope, name: &str) -> About {
    let label = Some(Label::new(Source::Scope(scope.clone()), Trust::Trusted));
    About { scope: Some(scope.clone()), label, ..About::target(format!("skill:{name}")) }
}
