//! Definitions and their versions, for those who may see them.

use actix_web::HttpResponse;
use remit_domain::Version;
use remit_store::TenantTx;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Defined, Governed, unseen};
use crate::{
    Api,
    auth::Caller,
    http::{Page, Problem, Result, page_size},
    manifest::{diff, tidy, yaml},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    #[serde(default)]
    cursor: String,
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Which {
    /// By default, the present one.
    version: Option<u32>,
    /// Only its `spec`, as YAML that a PUT takes.
    #[serde(default)]
    yaml: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct History {
    #[param(value_type = Option<String>)]
    cursor: Option<Version>,
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Between {
    /// By default, the one before `to`. 0 stands for nothing.
    from: Option<u32>,
    /// By default, the present one.
    to: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Difference {
    from: u32,
    to: u32,
    /// A unified diff of their YAML.
    diff: String,
}

/// They are filtered before they are paged, so that a cursor names nothing that the caller may not see.
pub(super) async fn list<T: Governed>(api: &Api, caller: &Caller, query: Listing) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let most = if caller.is_admin() { size as i64 + 1 } else { i64::MAX };
    let rows = api.store.begin(caller.tenant()).await?.revisions::<T>(&query.cursor.replace('\0', ""), most).await?;
    let seen = rows.into_iter().filter_map(|row| Defined::new(row, caller)).collect();
    Ok(HttpResponse::Ok().json(Page::of(seen, size, |one| one.name.clone(), Some)))
}

pub(super) async fn get<T: Governed>(api: &Api, caller: &Caller, name: &str, which: Which) -> Result<HttpResponse> {
    let found = find::<T>(&mut api.store.begin(caller.tenant()).await?, caller, name, which.version).await?;
    Ok(match which.yaml {
        true => found.tagged().content_type("application/yaml").body(yaml(&tidy(&found.spec))?),
        false => found.respond(),
    })
}

pub(super) async fn versions<T: Governed>(
    api: &Api,
    caller: &Caller,
    name: &str,
    query: History,
) -> Result<HttpResponse> {
    let (size, latest) = (page_size(query.limit)?, query.cursor.map_or(Version::MAX, |seen| seen.saturating_sub(1)));
    let rows = api.store.begin(caller.tenant()).await?.versions_of::<T>(name, latest, size as i64 + 1).await?;
    let page = Page::of(rows, size, |row| row.version, |row| Defined::new(row, caller));
    if page.items.is_empty() && query.cursor.is_none() {
        return Err(unseen::<T>(name));
    }
    Ok(HttpResponse::Ok().json(page))
}

pub(super) async fn compare<T: Governed>(
    api: &Api,
    caller: &Caller,
    name: &str,
    between: Between,
) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let new = find::<T>(&mut tx, caller, name, between.to).await?;
    let from = between.from.unwrap_or(new.version - 1);
    let old = if from == 0 { None } else { Some(tidy(&find::<T>(&mut tx, caller, name, Some(from)).await?.spec)) };
    Ok(HttpResponse::Ok().json(Difference { from, to: new.version, diff: diff(old.as_ref(), Some(&tidy(&new.spec)))? }))
}

pub(super) async fn find<T: Governed>(
    tx: &mut TenantTx,
    caller: &Caller,
    name: &str,
    version: Option<Version>,
) -> Result<Defined<T>> {
    let row = tx.versions_of(name, version.unwrap_or(Version::MAX), 1).await?.pop();
    let row = row.filter(|row| version.map_or(row.is_current, |version| row.version == version));
    row.and_then(|row| Defined::new(row, caller)).ok_or_else(|| match version {
        Some(version) => Problem::unseen("version", format!("{version} of the {} `{name}`", T::KIND)),
        None => unseen::<T>(name),
    })
}
