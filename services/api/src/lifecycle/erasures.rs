//! Erasures, and their receipts.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{ErasureId, Extent, RecordId, Timestamp, names};
use remit_store::Erasure;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{find_extent, on_hold};
use crate::{
    Api,
    auth::{Admin, Caller, Overseer},
    http::{Attempt, Idempotency, Json, KeyPath, Page, Problem, Query, Result, note, page_size},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Erase {
    /// `scope:NAME`, `session:ID`, `document:ID`, or a principal such as `user:alice`.
    source: String,
    reason: Option<String>,
    /// Only count what would go.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Receipts {
    #[param(value_type = Option<String>)]
    cursor: Option<ErasureId>,
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ErasureReceipt)]
struct Receipt {
    /// Null in a dry run, as `record` is.
    id: Option<ErasureId>,
    source: String,
    erased_by: String,
    erased_at: Timestamp,
    /// Its `content.erase` record in the audit log.
    record: Option<RecordId>,
    /// Entries that have lost their content, and the sessions that they are in.
    entries: i64,
    sessions: i64,
    documents: i64,
    /// Unfinished runs that lost content.
    runs_cancelled: i64,
}

impl Receipt {
    fn new(
        Erasure { id, extent, by, at, record, entries, sessions, documents, runs }: Erasure,
        caller: &Caller,
    ) -> Self {
        // The receipt for a person never has their name.
        let source =
            if let Extent::Person(person) = extent { person.to_string() } else { extent.name(caller.directory()) };
        let erased_by = names::principal(caller.directory(), by);
        Self {
            id: Some(id),
            source,
            erased_by,
            erased_at: at,
            record: Some(record),
            entries,
            sessions,
            documents,
            runs_cancelled: runs,
        }
    }
}

/// Erase a source, a session or a person, and everything that was made from it. For admins. It cannot be undone.
#[utoipa::path(post, path = "/v1/erasures", tag = "lifecycle", request_body = Erase,
    responses((status = 201, description = "It is gone.", body = Receipt), (status = 200, description = "A dry run.", body = Receipt)))]
pub(crate) async fn create_erasure(
    Admin(admin): Admin,
    api: Data<Api>,
    key: Idempotency,
    body: Json<Erase>,
) -> Result<HttpResponse> {
    let reason = note("reason", body.value.reason.as_deref())?;
    let mut tx = api.store.begin(admin.tenant()).await?;
    Admin::still(&admin, &mut tx).await?;
    let memo = match key.attempt(&mut tx, admin.rights.id().uuid(), || body.canonical()).await? {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            let erasure = tx.erasures(Some(id), 1).await?.pop().ok_or_else(|| Problem::unseen("erasure", id))?;
            return Ok(HttpResponse::Created().json(Receipt::new(erasure, &admin)));
        }
    };
    let refuse = |rule| Err(Problem::invalid_body(KeyPath::of("source").fault(rule)));
    let extent = match find_extent(&mut tx, &admin, &body.value.source).await? {
        Extent::Tenant => return refuse("an operator deletes a whole tenant"),
        Extent::Person(person) if person == admin.rights.id() => return refuse("another admin must erase you"),
        extent => extent,
    };
    let erased = tx.erase(&extent, reason, admin.actor()).await?;
    let erasure = erased.map_err(|hold| on_hold(&hold, &hold.extent.name(admin.directory()), "nothing was erased"))?;
    if body.value.dry_run {
        return Ok(HttpResponse::Ok().json(Receipt { id: None, record: None, ..Receipt::new(erasure, &admin) }));
    }
    memo.commit(tx, erasure.id).await?;
    api.bus.wake_any();
    Ok(HttpResponse::Created().json(Receipt::new(erasure, &admin)))
}

/// List the receipts of erasures. For admins and auditors.
#[utoipa::path(get, path = "/v1/erasures", tag = "lifecycle", params(Receipts),
    responses((status = 200, description = "Oldest first.", body = Page<Receipt>)))]
pub(crate) async fn list_erasures(
    Overseer(caller): Overseer,
    api: Data<Api>,
    Query(query): Query<Receipts>,
) -> Result<HttpResponse> {
    let size = page_size(query.limit)?;
    let mut rows = api.store.begin(caller.tenant()).await?.erasures(query.cursor, size as i64 + 2).await?;
    rows.retain(|row| Some(row.id) != query.cursor);
    Ok(HttpResponse::Ok().json(Page::of(rows, size, |row| row.id, |row| Some(Receipt::new(row, &caller)))))
}
