//! Finding and reading skills.

use actix_web::{HttpResponse, web::Data};
use remit_domain::Scope;
use remit_store::SkillRow;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{BUILT_IN, SkillFile, SkillView, Which, Word, contents, pick, versions};
use crate::{
    Api,
    auth::Caller,
    http::{Page, Path, Query, Result, page_size},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    /// Only this scope's.
    scope: Option<String>,
    #[param(value_type = Option<String>)]
    cursor: Option<usize>,
    limit: Option<usize>,
}

/// List the current skills of the caller's scopes, and the proposals that are theirs or for them to decide.
#[utoipa::path(get, path = "/v1/skills", tag = "skills", params(Listing),
    responses((status = 200, description = "By scope and name.", body = Page<SkillView>)))]
pub(crate) async fn list_skills(caller: Caller, api: Data<Api>, Query(query): Query<Listing>) -> Result<HttpResponse> {
    let seen = caller.directory().scope_names().filter(|name| caller.sees(name)).map(Scope::Named);
    let (scopes, has_built_in) = match query.scope.as_deref() {
        None => (seen.chain([Scope::Personal(caller.rights.id())]).collect(), true),
        Some(BUILT_IN) => (Vec::new(), true),
        Some(name) => (vec![caller.scope_named(name)?], false),
    };
    let stored = api.store.begin(caller.tenant()).await?.skills(&scopes).await?;
    let rows = SkillRow::built_in().filter(|_| has_built_in).chain(stored).filter(|row| caller.knows_of_skill(row));
    let size = page_size(query.limit)?;
    let rows = (1..).zip(rows).skip(query.cursor.unwrap_or(0)).take(size + 1).collect();
    Ok(HttpResponse::Ok().json(Page::of(
        rows,
        size,
        |(place, _): &(usize, _)| *place,
        |(_, row)| Some(SkillView::new(row, &caller)),
    )))
}

/// Show a skill, with its files. By default its current version. For its scope's readers.
#[utoipa::path(get, path = "/v1/skills/{scope}/{name}", tag = "skills", params(("scope" = String, Path), ("name" = String, Path), Which),
    responses((status = 200, description = "The skill.", body = SkillView)))]
pub(crate) async fn get_skill(
    caller: Caller,
    api: Data<Api>,
    Path(scope): Path<Word>,
    Path(name): Path<Word, 1>,
    Query(which): Query<Which>,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let row = pick(versions(&mut tx, &caller, &scope, &name).await?, which.version)?;
    let files = contents(&mut tx, &caller, &row).await?.files.into_iter().map(SkillFile::new).collect();
    Ok(HttpResponse::Ok().json(SkillView { files, ..SkillView::new(row, &caller) }))
}

/// List a skill's versions. For its scope's readers and admins.
#[utoipa::path(get, path = "/v1/skills/{scope}/{name}/versions", tag = "skills", params(("scope" = String, Path), ("name" = String, Path)),
    responses((status = 200, description = "Newest first, on one page.", body = Page<SkillView>)))]
pub(crate) async fn list_skill_versions(
    caller: Caller,
    api: Data<Api>,
    Path(scope): Path<Word>,
    Path(name): Path<Word, 1>,
) -> Result<HttpResponse> {
    let rows = versions(&mut api.store.begin(caller.tenant()).await?, &caller, &scope, &name).await?;
    let items = rows.into_iter().map(|row| SkillView::new(row, &caller)).collect();
    Ok(HttpResponse::Ok().json(Page { items, next: None }))
}
