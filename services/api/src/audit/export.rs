//! Exports, which are streamed a page at a time.

use actix_web::{HttpResponse, web::Data};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use remit_domain::{About, Action, AuditField, TenantId, TenantRole, Timestamp};
use remit_report::Format;
use remit_tlog::{
    Hash, Leaf,
    bundle::{Line, Summary},
};
use remit_wire::{
    Message,
    proto::{AuditAttest, AuditItem, AuditQuery, AuditRecord},
};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    audit_read, counts, events,
    filter::{describe, filtered},
};
use crate::{
    Api,
    auth::{Auditor, Caller, Operator},
    http::{NDJSON, Path, Problem, Query, Result, json_line, streamed},
};

/// How many records follow, for a progress bar.
const RECORDS: &str = "Remit-Records";

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ExportFormat {
    #[default]
    Bundle,
    Json,
    Ocsf,
    Csv,
}

filtered!(Exporting {
    /// By default `bundle`, which takes no filter but a period or `from`. Its period is of when records were logged.
    format: Option<ExportFormat>,
    /// From this index on.
    from: Option<u64>,
});

/// Export the log as a bundle that can be verified, or as JSON Lines, OCSF or CSV. For auditors.
#[utoipa::path(get, path = "/v1/audit/export", tag = "audit", params(Exporting),
    responses((status = 200, description = "The export. If it fails part of the way, the connection breaks.",
        content((String = "application/x-ndjson"), (String = "text/csv")), headers(("Remit-Records" = u64, description = "About how many follow.")))))]
pub(crate) async fn export_audit_log(
    Auditor(auditor): Auditor,
    api: Data<Api>,
    Query(query): Query<Exporting>,
) -> Result<HttpResponse> {
    let (filter, tenant, from_index) = (query.filter(auditor.directory())?, auditor.tenant(), query.from.unwrap_or(0));
    let target = describe(&filter);
    let (format, media_type) = match query.format.unwrap_or_default() {
        ExportFormat::Json => (Format::Json, NDJSON),
        ExportFormat::Ocsf => (Format::Ocsf, NDJSON),
        ExportFormat::Csv => (Format::Csv, "text/csv; charset=utf-8"),
        ExportFormat::Bundle => {
            if let Some(term) = filter.terms.first() {
                return Err(Problem::invalid_query(
                    &term.field,
                    "a bundle leaves nothing out; choose another `format` to filter",
                ));
            }
            if query.from.is_some() && query.since.is_some() {
                return Err(Problem::invalid_query("from", "a bundle starts at `from` or at `since`, not both"));
            }
            let wanted =
                AuditAttest { since_micros: filter.since_micros, until_micros: filter.until_micros, from_index };
            let response = bundle(api.clone(), tenant, wanted, Some(auditor.clone())).await?;
            return audit_read(&api, &auditor, "export", target).await.map(|()| response);
        }
    };
    let size = api.bus.ask_audit(tenant, &AuditQuery { to_index: Some(0), ..AuditQuery::default() }).await?.log_size;
    let total =
        counts(&api, tenant, filter.clone(), AuditField::All, (None, 1)).await?.pop().map_or(0, |all| all.records);
    audit_read(&api, &auditor, "export", target).await?;
    let wanted =
        AuditQuery { filter: Some(filter), from_index, to_index: Some(size), limit: u32::MAX, newest_first: false };
    let lines = pages(api.clone(), tenant, wanted).and_then(move |items| {
        let (api, auditor) = (api.clone(), auditor.clone());
        async move {
            Ok(format.lines(&events(&api, &auditor.still_holding(&api, &[TenantRole::Auditor]).await?, &items).await?))
        }
    });
    let mut response = HttpResponse::Ok();
    response.insert_header((RECORDS, total.min(size.saturating_sub(from_index))));
    Ok(streamed(response, media_type, stream::iter([Ok(format.head())]).chain(lines)))
}

/// Export the log that a deleted tenant has left, as a bundle. For operators.
#[utoipa::path(get, path = "/v1/deleted-tenants/{id}/log", tag = "tenants", params(("id" = String, Path)),
    responses((status = 200, description = "The bundle.", content_type = "application/x-ndjson", body = String)))]
pub(crate) async fn export_deleted_log(
    operator: Operator,
    api: Data<Api>,
    Path(tenant): Path<TenantId>,
) -> Result<HttpResponse> {
    if !api.store.is_deleted(tenant).await? {
        return Err(Problem::unseen("deleted tenant", tenant));
    }
    let mut tx = api.store.begin(tenant).await?;
    tx.audit(
        Action::AuditRead,
        None,
        About { cause: Some("export"), ..About::target(format!("by operator:{}", operator.subject)) },
    );
    tx.commit().await?;
    bundle(api, tenant, AuditAttest::default(), None).await
}

async fn bundle(
    api: Data<Api>,
    tenant: TenantId,
    wanted: AuditAttest,
    auditor: Option<Caller>,
) -> Result<HttpResponse> {
    let attested = api.bus.ask_audit(tenant, &wanted).await?;
    let wanted = AuditQuery {
        from_index: attested.from_index,
        to_index: Some(attested.to_index),
        limit: u32::MAX,
        ..AuditQuery::default()
    };
    let lines = pages(api.clone(), tenant, wanted).and_then(move |items| {
        let (api, auditor) = (api.clone(), auditor.clone());
        async move {
            if let Some(auditor) = auditor {
                auditor.still_holding(&api, &[TenantRole::Auditor]).await?;
            }
            Ok(items.into_iter().map(line).collect())
        }
    });
    let mut response = HttpResponse::Ok();
    response.insert_header((RECORDS, attested.to_index - attested.from_index));
    Ok(streamed(response, NDJSON, stream::iter([Ok(attested.header + "\n")]).chain(lines)))
}

/// A record that has been spoiled goes out as it is, for the verifier to name.
fn line(AuditItem { index, logged_at_micros, record, leaf_hash }: AuditItem) -> String {
    let event =
        AuditRecord::decode(record.as_slice()).ok().and_then(|record| Summary::of(record).ok()).unwrap_or_default();
    let hash = Hash(leaf_hash.try_into().unwrap_or_default());
    json_line(&Line { index, event, leaf: Leaf::spell(Timestamp::from_micros(logged_at_micros), &record), hash })
}

pub(super) fn pages(
    api: Data<Api>,
    tenant: TenantId,
    mut wanted: AuditQuery,
) -> impl Stream<Item = Result<Vec<AuditItem>>> {
    async_stream::try_stream! {
        loop {
            let page = api.bus.ask_audit(tenant, &wanted).await?;
            wanted.from_index = page.next_index;
            yield page.items;
            if !page.more {
                break;
            }
        }
    }
}
