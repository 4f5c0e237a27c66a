//! What agents remember. People list, add to, correct and delete it here.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{
    About, Fact, Label, Memory, MemoryId, MemoryKind, Origins, Provenance, SessionId, Source, Text, Timestamp, Trust,
    limits,
};
use remit_platform::clock;
use remit_store::{MemoryQuery, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Idempotency, Json, KeyPath, Page, Path, Problem, Query, Result, page_size},
    names,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    /// The best matches of any of these words come first.
    q: Option<String>,
    #[param(inline)]
    kind: Option<MemoryKind>,
    /// Only those that are saved to it.
    scope: Option<String>,
    /// Only those in the caller's personal scope, or made from their words.
    #[serde(default)]
    about_me: bool,
    #[param(value_type = Option<String>)]
    cursor: Option<u32>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewMemory {
    text: String,
    #[serde(default)]
    kind: MemoryKind,
    /// A scope where the caller is a member. By default their personal one.
    scope: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Correction {
    text: String,
    /// By default it stays.
    kind: Option<MemoryKind>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Memory)]
struct MemoryView {
    id: MemoryId,
    version: u32,
    kind: MemoryKind,
    #[schema(value_type = String)]
    text: Text,
    /// What it is saved to: `scope:NAME`, or a session whose audience matches no scope.
    home: String,
    /// The label: what it was made from.
    sources: Vec<String>,
    untrusted: bool,
    saved_by: String,
    /// The session where an agent saved it. Null if a person wrote it.
    saved_in: Option<SessionId>,
    saved_at: Timestamp,
}

impl MemoryView {
    fn new(Memory { fact, version, provenance, saved_by, saved_in, saved_at, .. }: Memory, caller: &Caller) -> Self {
        let (directory, label) = (caller.directory(), &provenance.label);
        caller.is_given(None, label);
        Self {
            id: fact.id,
            version,
            kind: fact.kind,
            text: fact.text,
            home: names::source(directory, &fact.home),
            sources: names::sources(directory, label),
            untrusted: label.is_untrusted(),
            saved_by: names::principal(directory, saved_by),
            saved_in,
            saved_at,
        }
    }
}

/// List or search the memories that the caller may read.
#[utoipa::path(get, path = "/v1/memories", tag = "memories", params(Listing),
    responses((status = 200, description = "Newest first, or best first.", body = Page<MemoryView>)))]
pub(crate) async fn list_memories(
    caller: Caller,
    api: Data<Api>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (size, skip) = (page_size(query.limit)?, i64::from(query.cursor.unwrap_or(0)));
    let home = query.scope.map(|name| caller.scope_named(&name).map(Source::Scope)).transpose()?;
    let (about, most) = (query.about_me.then(|| caller.rights.id()), size as i64 + 1);
    let query = MemoryQuery { words: query.q.as_deref(), kind: query.kind, home: home.as_ref(), about, skip, most };
    let mut tx = api.store.begin(caller.tenant()).await?;
    let sight = tx.sight_of(&caller.rights).await?;
    let (found, show) = (tx.memories(&sight, &query).await?, |memory| Some(MemoryView::new(memory, &caller)));
    Ok(HttpResponse::Ok().json(Page::of(found, size, |_| skip + size as i64, show)))
}

/// Write a memory, for agents to recall.
#[utoipa::path(post, path = "/v1/memories", tag = "memories", request_body = NewMemory,
    responses((status = 201, description = "The memory.", body = MemoryView)))]
pub(crate) async fn create_memory(
    caller: Caller,
    api: Data<Api>,
    key: Idempotency,
    body: Json<NewMemory>,
) -> Result<HttpResponse> {
    let scope = caller.scope_named(body.value.scope.as_deref().unwrap_or("personal"))?;
    if !caller.rights.may_write(&scope) {
        return Err(Problem::forbidden(
            "A memory goes in your personal scope, or one where you have the role `member`.",
        ));
    }
    let (home, text) = (Source::Scope(scope), checked(&body.value.text)?);
    let mut tx = api.store.begin(caller.tenant()).await?;
    let memory = match key.attempt(&mut tx, caller.rights.id().uuid(), || body.canonical()).await? {
        Attempt::Repeat(id) => latest(&mut tx, &caller, id).await?,
        Attempt::First(memo) => {
            let provenance =
                Provenance { label: Label::new(home.clone(), Trust::Trusted), origins: Origins::default() };
            let memory =
                save(&mut tx, &caller, Fact { id: clock::new_id(), kind: body.value.kind, text, home }, provenance)
                    .await?;
            memo.commit(tx, memory.fact.id).await.map(|()| memory)?
        }
    };
    Ok(HttpResponse::Created().json(MemoryView::new(memory, &caller)))
}

/// Show a memory: its latest version that the caller may read.
#[utoipa::path(get, path = "/v1/memories/{id}", tag = "memories", params(("id" = String, Path)),
    responses((status = 200, description = "The memory.", body = MemoryView)))]
pub(crate) async fn get_memory(caller: Caller, api: Data<Api>, Path(id): Path<MemoryId>) -> Result<HttpResponse> {
    let memory = latest(&mut api.store.begin(caller.tenant()).await?, &caller, id).await?;
    Ok(HttpResponse::Ok().json(MemoryView::new(memory, &caller)))
}

/// List a memory's versions that the caller may read.
#[utoipa::path(get, path = "/v1/memories/{id}/versions", tag = "memories", params(("id" = String, Path)),
    responses((status = 200, description = "Newest first, on one page.", body = Page<MemoryView>)))]
pub(crate) async fn list_memory_versions(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<MemoryId>,
) -> Result<HttpResponse> {
    let versions = versions(&mut api.store.begin(caller.tenant()).await?, &caller, id).await?;
    let items = versions.into_iter().map(|memory| MemoryView::new(memory, &caller)).collect();
    Ok(HttpResponse::Ok().json(Page { items, next: None }))
}

/// Correct a memory. The new version keeps its label. For those whose words it was made from, and its scope's admins.
#[utoipa::path(put, path = "/v1/memories/{id}", tag = "memories", params(("id" = String, Path)), request_body = Correction,
    responses((status = 200, description = "The new version.", body = MemoryView)))]
pub(crate) async fn correct_memory(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<MemoryId>,
    body: Json<Correction>,
) -> Result<HttpResponse> {
    let (text, mut tx) = (checked(&body.value.text)?, api.store.begin(caller.tenant()).await?);
    tx.hold_off_erasure().await?;
    let old = changeable(&mut tx, &caller, id).await?;
    if matches!(&old.fact.home, Source::Scope(home) if !caller.rights.may_write(home)) {
        return Err(Problem::forbidden("Writing in a scope takes the role `member` there. You can delete the memory."));
    }
    let fact = Fact { kind: body.value.kind.unwrap_or(old.fact.kind), text, ..old.fact };
    let memory = save(&mut tx, &caller, fact, old.provenance).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(MemoryView::new(memory, &caller)))
}

/// Delete a memory, with all its versions. For those whose words it was made from, and its scope's admins.
#[utoipa::path(delete, path = "/v1/memories/{id}", tag = "memories", params(("id" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_memory(caller: Caller, api: Data<Api>, Path(id): Path<MemoryId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let caller = caller.take_turn(&mut tx).await?;
    changeable(&mut tx, &caller, id).await?;
    let held =
        |_| Problem::conflict("legal_hold", "The memory is under a legal hold, so it stays. You can correct it.");
    tx.delete_memory(id, caller.actor()).await?.map_err(held)?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

fn checked(text: &str) -> Result<Text> {
    let (text, most) = (text.trim(), limits::NOTE_CHARACTERS);
    let refusal = || Problem::invalid_body(KeyPath::of("text").fault(format!("expected 1 to {most} characters")));
    (1..=most).contains(&text.chars().count()).then(|| text.into()).ok_or_else(refusal)
}

async fn save(tx: &mut TenantTx, caller: &Caller, fact: Fact, mut provenance: Provenance) -> Result<Memory> {
    if tx.memories_in(&fact.home).await? >= limits::MEMORIES {
        let detail = format!("A scope has up to {} memories, with their versions. Delete some.", limits::MEMORIES);
        return Err(Problem::conflict("too_many_memories", detail));
    }
    provenance.origins.authors.insert(caller.rights.id());
    tx.save_memory(&fact, &provenance, caller.actor(), About::default()).await?;
    latest(tx, caller, fact.id).await
}

/// There is at least one.
async fn versions(tx: &mut TenantTx, caller: &Caller, id: MemoryId) -> Result<Vec<Memory>> {
    let sight = tx.sight_of(&caller.rights).await?;
    Some(tx.memory_versions(&sight, id).await?)
        .filter(|all| !all.is_empty())
        .ok_or_else(|| Problem::unseen("memory", id))
}

async fn latest(tx: &mut TenantTx, caller: &Caller, id: MemoryId) -> Result<Memory> {
    Ok(versions(tx, caller, id).await?.swap_remove(0))
}

async fn changeable(tx: &mut TenantTx, caller: &Caller, id: MemoryId) -> Result<Memory> {
    let refusal =
        || Problem::forbidden("That is for those whose words the memory was made from, and for its scope's admins.");
    Some(latest(tx, caller, id).await?).filter(|memory| memory.may_be_changed_by(&caller.rights)).ok_or_else(refusal)
}
