//! Pages and counts of events, and the feed.

use std::time::Duration;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Action, AuditField, TenantRole};
use remit_report::{Event, named};
use remit_wire::proto::{AuditQuery, audit_counts::Count};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::{
    audit_read, counts, events,
    filter::{describe, filtered},
};
use crate::{
    Api,
    auth::Auditor,
    http::{Page, Problem, Query, Result, page_size},
    runs::Wait,
};

const FEED: &str = "feed";
const LOOK_AGAIN: Duration = Duration::from_millis(250);

filtered!(Listing {
    #[param(value_type = Option<String>)]
    cursor: Option<u64>,
    limit: Option<usize>,
    /// From the end of the log back.
    newest_first: Option<bool>,
});

filtered!(Counting {
    /// By default `all`, which gives one total.
    by: Option<AuditField>,
    cursor: Option<String>,
    limit: Option<usize>,
});

filtered!(Following {
    /// A `next` from before, or `end`. By default, the start of the log.
    cursor: Option<String>,
    limit: Option<usize>,
    /// Seconds to wait for an event.
    wait: Option<f64>,
    #[param(inline)]
    format: Option<FeedFormat>,
});

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum FeedFormat {
    Json,
    Ocsf,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AuditCount {
    pub(super) key: String,
    pub(super) count: u64,
}

#[derive(Serialize, ToSchema)]
struct AuditFeed {
    /// Events, or OCSF objects.
    #[schema(value_type = Vec<Object>)]
    items: Vec<Value>,
    /// Never null, and good for ever.
    next: String,
}

/// Query the tenant's audit log. For auditors. Every query is itself audited.
#[utoipa::path(get, path = "/v1/audit/events", tag = "audit", params(Listing),
    responses((status = 200, description = "In the order of the log, or its reverse.", body = Page<Event>)))]
pub(crate) async fn list_audit_events(
    Auditor(auditor): Auditor,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (filter, limit) = (query.filter(auditor.directory())?, page_size(query.limit)? as u32);
    let (target, newest_first) = (describe(&filter), query.newest_first.unwrap_or_default());
    let (from_index, to_index) = if newest_first { (0, query.cursor) } else { (query.cursor.unwrap_or(0), None) };
    let wanted = AuditQuery { filter: Some(filter), from_index, to_index, limit, newest_first };
    let page = api.bus.ask_audit(auditor.tenant(), &wanted).await?;
    audit_read(&api, &auditor, "events", target).await?;
    let next = page.more.then(|| page.next_index.to_string());
    Ok(HttpResponse::Ok().json(Page { items: events(&api, &auditor, &page.items).await?, next }))
}

/// Count the matching events by one field. For auditors.
#[utoipa::path(get, path = "/v1/audit/counts", tag = "audit", params(Counting),
    responses((status = 200, description = "One row for each value.", body = Page<AuditCount>)))]
pub(crate) async fn count_audit_events(
    Auditor(auditor): Auditor,
    api: Data<Api>,
    Query(query): Query<Counting>,
) -> Result<HttpResponse> {
    let (filter, size) = (query.filter(auditor.directory())?, page_size(query.limit)?);
    if query.cursor.as_ref().is_some_and(|cursor| cursor.contains('\0')) {
        return Err(Problem::invalid_query("cursor", "expected the `next` of a page"));
    }
    let (target, by) = (describe(&filter), query.by.unwrap_or(AuditField::All));
    let found = counts(&api, auditor.tenant(), filter, by, (query.cursor, size + 1)).await?;
    audit_read(&api, &auditor, "counts", target).await?;
    let name = |value: String| match by {
        AuditField::Scope => named(auditor.directory(), format!("scope:{value}")).split_off("scope:".len()),
        _ => named(auditor.directory(), value),
    };
    let show = |Count { value, records }| Some(AuditCount { key: name(value), count: records });
    Ok(HttpResponse::Ok().json(Page::of(found, size, |count| count.value.clone(), show)))
}

/// Follow the log from a cursor, waiting for new events. For auditors, and their SIEMs.
#[utoipa::path(get, path = "/v1/audit/feed", tag = "audit", params(Following),
    responses((status = 200, description = "The next events, if there are any in time.", body = AuditFeed)))]
pub(crate) async fn follow_audit_log(
    Auditor(auditor): Auditor,
    api: Data<Api>,
    Query(query): Query<Following>,
) -> Result<HttpResponse> {
    let (filter, deadline) = (query.filter(auditor.directory())?, Wait { wait: query.wait }.deadline(0.0)?);
    let from_index = match query.cursor.as_deref() {
        Some("end") => u64::MAX,
        cursor => cursor
            .unwrap_or("0")
            .parse()
            .map_err(|_| Problem::invalid_query("cursor", "expected a `next` from before, or `end`"))?,
    };
    let (target, limit) = (describe(&filter), page_size(query.limit)? as u32);
    let mut wanted = AuditQuery { filter: Some(filter), from_index, limit, ..AuditQuery::default() };
    let items = loop {
        let page = api.bus.ask_audit(auditor.tenant(), &wanted).await?;
        if wanted.from_index != u64::MAX && wanted.from_index > page.log_size {
            let detail =
                format!("The cursor is past the end: the log has {} records. Run `remit audit check`.", page.log_size);
            return Err(Problem::conflict("beyond_the_log", detail));
        }
        wanted.from_index = page.next_index.min(page.log_size);
        if !page.items.is_empty()
            || deadline.is_none_or(|deadline| deadline <= Instant::now())
            || api.stop.is_cancelled()
        {
            break page.items;
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    };
    let auditor = auditor.still_holding(&api, &[TenantRole::Auditor]).await?;
    let events = events(&api, &auditor, &items).await?;
    // If reading only such records were audited too, a follower would feed itself for ever.
    if events.iter().any(|event| event.action != Action::AuditRead.as_str() || event.cause.as_deref() != Some(FEED)) {
        audit_read(&api, &auditor, FEED, target).await?;
    }
    let show = |event: &Event| if query.format == Some(FeedFormat::Ocsf) { event.ocsf() } else { json!(event) };
    Ok(HttpResponse::Ok()
        .json(AuditFeed { items: events.iter().map(show).collect(), next: wanted.from_index.to_string() }))
}
