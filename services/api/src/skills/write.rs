//! Saving, promoting, accepting and deleting skills.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Scope, SkillStatus, Source, limits};
use remit_skills::Skill;
use remit_store::{SkillRow, TenantTx};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{SkillFile, SkillView, Which, Word, contents, pick, versions};
use crate::{
    Api,
    auth::Caller,
    http::{Json, Path, Problem, Query, Result},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewSkill {
    /// By default the caller's personal one.
    scope: Option<String>,
    /// The whole folder. `SKILL.md` gives the name.
    files: Vec<SkillFile>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Promotion {
    /// The wider scope.
    to: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CurrentSkill {
    version: u32,
}

/// Save a skill's next version. From a member who is not the scope's admin, it is a proposal. The same files again change nothing.
#[utoipa::path(post, path = "/v1/skills", tag = "skills", request_body = NewSkill,
    responses((status = 201, description = "The version.", body = SkillView)))]
pub(crate) async fn save_skill(caller: Caller, api: Data<Api>, body: Json<NewSkill>) -> Result<HttpResponse> {
    let NewSkill { scope, files } = body.value;
    let skill = files.into_iter().map(SkillFile::read).collect::<Result<Vec<_>, _>>().and_then(Skill::read);
    let skill = skill.map_err(|cause| Problem::invalid("invalid_skill", format!("{cause}.")))?;
    let mut tx = api.store.begin(caller.tenant()).await?;
    let caller = caller.take_turn(&mut tx).await?;
    save(tx, &caller, scope.as_deref().unwrap_or("personal"), &skill).await
}

/// Offer a copy of a skill to another scope, whose admin must accept it. That is a release, so it is for the approvers of its own.
#[utoipa::path(post, path = "/v1/skills/{scope}/{name}/promote", tag = "skills", params(("scope" = String, Path), ("name" = String, Path)),
    request_body = Promotion, responses((status = 201, description = "The copy.", body = SkillView)))]
pub(crate) async fn promote_skill(
    caller: Caller,
    api: Data<Api>,
    Path(scope): Path<Word>,
    Path(name): Path<Word, 1>,
    body: Json<Promotion>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let caller = caller.take_turn(&mut tx).await?;
    let row = pick(versions(&mut tx, &caller, &scope, &name).await?, None)?;
    if !row.card.scope.as_ref().is_none_or(|scope| caller.rights.may_approve(scope)) {
        return Err(Problem::forbidden("That releases the skill, so it takes the role `approver` in its scope."));
    }
    let skill = contents(&mut tx, &caller, &row).await?;
    save(tx, &caller, &body.value.to, &skill).await
}

/// Accept a proposal, or go back to a past version. For the scope's admins.
#[utoipa::path(put, path = "/v1/skills/{scope}/{name}/current", tag = "skills", params(("scope" = String, Path), ("name" = String, Path)),
    request_body = CurrentSkill, responses((status = 200, description = "The version.", body = SkillView)))]
pub(crate) async fn accept_skill(
    caller: Caller,
    api: Data<Api>,
    Path(scope): Path<Word>,
    Path(name): Path<Word, 1>,
    body: Json<CurrentSkill>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let caller = caller.take_turn(&mut tx).await?;
    let row = pick(versions(&mut tx, &caller, &scope, &name).await?, Some(body.value.version))?;
    let scope = row.card.scope.as_ref().filter(|scope| caller.decides_on_skills(scope)).ok_or_else(for_admins)?;
    tx.make_skill_current(scope, &row.card.name, row.card.version, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(SkillView::new(SkillRow { status: SkillStatus::Current, ..row }, &caller)))
}

/// Delete a skill, or one version of it. For the scope's admins; anyone may withdraw their own proposal.
#[utoipa::path(delete, path = "/v1/skills/{scope}/{name}", tag = "skills", params(("scope" = String, Path), ("name" = String, Path), Which),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_skill(
    caller: Caller,
    api: Data<Api>,
    Path(scope): Path<Word>,
    Path(name): Path<Word, 1>,
    Query(Which { version }): Query<Which>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let caller = caller.take_turn(&mut tx).await?;
    let mut rows = versions(&mut tx, &caller, &scope, &name).await?;
    let row = if version.is_some() { pick(rows, version)? } else { rows.swap_remove(0) };
    let may_delete = |scope: &&Scope| caller.decides_on_skills(scope) || version.is_some() && caller.has_proposed(&row);
    let scope = row.card.scope.as_ref().filter(may_delete).ok_or_else(for_admins)?;
    if tx.is_held(&Source::Scope(scope.clone())).await? {
        return Err(Problem::conflict("legal_hold", "The skill's scope is under a legal hold, so it stays."));
    }
    tx.delete_skill(scope, &row.card.name, version, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn save(mut tx: TenantTx, caller: &Caller, scope: &str, skill: &Skill) -> Result<HttpResponse> {
    let scope = caller.scope_named(scope)?;
    let status = match (caller.decides_on_skills(&scope), caller.rights.may_write(&scope)) {
        (true, _) => SkillStatus::Current,
        (false, true) => SkillStatus::Proposed,
        (false, false) => return Err(Problem::forbidden("That takes the role `member` or `admin` in the scope.")),
    };
    let is_replaced = |row: &SkillRow| {
        row.card.name == skill.name
            && row.status == status
            && (status == SkillStatus::Current || caller.has_proposed(row))
    };
    let present = tx.skills(std::slice::from_ref(&scope)).await?;
    match present.iter().find(|row| is_replaced(row)) {
        Some(old) if caller.reads_skill(old) && tx.skill(&old.card).await?.as_ref() == Some(skill) => {
            return Ok(HttpResponse::Created().json(SkillView::new(old.clone(), caller)));
        }
        Some(_) if status == SkillStatus::Proposed && tx.is_held(&Source::Scope(scope.clone())).await? => {
            return Err(Problem::conflict(
                "legal_hold",
                "Your last proposal is under a legal hold, so it cannot be replaced.",
            ));
        }
        None if present.len() >= limits::SKILLS => {
            let detail = format!("A scope has up to {} skills, with the proposed ones. Delete one.", limits::SKILLS);
            return Err(Problem::conflict("too_many_skills", detail));
        }
        _ => {}
    }
    let version = tx.save_skill(&scope, skill, status, caller.actor()).await?;
    let row = pick(tx.skill_versions(&scope, &skill.name).await?, Some(version))?;
    tx.commit().await?;
    Ok(HttpResponse::Created().json(SkillView::new(row, caller)))
}

fn for_admins() -> Problem {
    Problem::forbidden("That is for the admins of the skill's scope. A built-in skill gives way to one of its name.")
}
