//! Everywhere that a source's content went. Labels propagate, so every record of anything made from it names it.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Action, AuditField, Source, Timestamp, limits, names};
use remit_report::named;
use remit_store::TenantTx;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{audit_read, counts, events::AuditCount, filter};
use crate::{
    Api,
    auth::{Auditor, Caller},
    http::{Problem, Query, Result},
};

/// So that a question fits in a NATS message.
const SOURCES_AT_ONCE: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Tracing {
    /// `scope:NAME`, which includes its documents, `session:ID` or `document:ID`.
    source: String,
    #[param(value_type = Option<String>)]
    since: Option<Timestamp>,
    #[param(value_type = Option<String>)]
    until: Option<Timestamp>,
}

/// Each count is of the records that say so.
#[derive(Serialize, ToSchema)]
struct Lineage {
    source: String,
    sessions: Vec<AuditCount>,
    /// Those that were sent it.
    models: Vec<AuditCount>,
    /// The models that were sent it as a memory or a query, to embed it.
    embedded_by: Vec<AuditCount>,
    tools: Vec<AuditCount>,
    hooks: Vec<AuditCount>,
    /// Those who were given it, and the apps that acted for them.
    readers: Vec<AuditCount>,
    /// Those who approved sending it to a tool that is not cleared for it.
    released_by: Vec<AuditCount>,
    revealed_to: Vec<AuditCount>,
    /// Those who exported the whole tenant, with whatever of it there was then.
    exported_by: Vec<AuditCount>,
}

/// Show where a source's content, and all that was made from it, has gone. For auditors.
#[utoipa::path(get, path = "/v1/audit/lineage", tag = "audit", params(Tracing),
    responses((status = 200, description = "Its sessions, models, tools, hooks and readers.", body = Lineage)))]
pub(crate) async fn get_lineage(
    Auditor(auditor): Auditor,
    api: Data<Api>,
    Query(query): Query<Tracing>,
) -> Result<HttpResponse> {
    let (directory, mut tx) = (auditor.directory(), api.store.begin(auditor.tenant()).await?);
    let source = find_source(&mut tx, &auditor, &query.source).await?;
    let mut sources = vec![source.to_string()];
    if let Source::Scope(scope) = &source {
        sources.extend(tx.documents_of(scope).await?.into_iter().map(|id| Source::Document(id).to_string()));
    }
    drop(tx);
    let tally = async |by, action: Option<Action>| {
        let allowed = (action == Some(Action::ToolCall)).then(|| (AuditField::Decision, "allow".into()));
        let terms = action.map(|action| (AuditField::Action, action.to_string())).into_iter().chain(allowed);
        let mut filter = filter::build(directory, terms, [query.since, query.until])?;
        let mut totals = BTreeMap::<String, u64>::new();
        let parts = if action == Some(Action::TenantExport) {
            vec![&[][..]]
        } else {
            sources.chunks(SOURCES_AT_ONCE).collect()
        };
        for part in parts {
            filter.any_source = part.to_vec();
            let mut after = None;
            loop {
                let found = counts(&api, auditor.tenant(), filter.clone(), by, (after, limits::PAGE_ITEMS)).await?;
                after = found.get(limits::PAGE_ITEMS - 1).map(|last| last.value.clone());
                found
                    .into_iter()
                    .for_each(|one| *totals.entry(named(directory, one.value)).or_default() += one.records);
                if after.is_none() {
                    break;
                }
            }
        }
        Result::<Vec<_>>::Ok(totals.into_iter().map(|(key, count)| AuditCount { key, count }).collect())
    };
    let lineage = Lineage {
        source: names::source(directory, &source),
        sessions: tally(AuditField::Session, None).await?,
        models: tally(AuditField::Model, Some(Action::ModelCall)).await?,
        embedded_by: tally(AuditField::Model, Some(Action::MemoryEmbed)).await?,
        tools: tally(AuditField::Tool, Some(Action::ToolCall)).await?,
        hooks: tally(AuditField::Target, Some(Action::HookCall)).await?,
        readers: tally(AuditField::Actor, Some(Action::ContentRead)).await?,
        released_by: tally(AuditField::Actor, Some(Action::SourceRelease)).await?,
        revealed_to: tally(AuditField::Actor, Some(Action::ContentReveal)).await?,
        exported_by: tally(AuditField::Actor, Some(Action::TenantExport)).await?,
    };
    audit_read(&api, &auditor, "lineage", format!("source={source}")).await?;
    Ok(HttpResponse::Ok().json(lineage))
}

/// A misspelt source is refused, since an empty answer would be believed.
pub(super) async fn find_source(tx: &mut TenantTx, caller: &Caller, text: &str) -> Result<Source> {
    let source =
        names::read_source(caller.directory(), text).map_err(|error| Problem::invalid_query("source", error))?;
    match source {
        Some(source) if crate::lifecycle::exists(tx, caller, &source).await? => Ok(source),
        _ => Err(Problem::not_found(format!("There is no `{text}`."))),
    }
}
