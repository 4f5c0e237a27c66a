//! Uploading, replacing, deleting and sharing documents.

use actix_web::{HttpResponse, web::Data};
use remit_domain::{Document, DocumentFormat, DocumentId, Party, Rights, Role, Scope, Source, Trust, Who, limits};
use remit_store::{TenantTx, TooManyWords};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{DocumentView, extract, open};
use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Body, Idempotency, Path, Problem, Query, Result},
    names,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct NewDocument {
    /// Usually the file's name.
    title: String,
    /// A scope where the caller is a member. By default their personal one.
    scope: Option<String>,
    /// By default it is told from the title's ending and the first bytes.
    format: Option<DocumentFormat>,
    /// An outsider could have written it.
    #[serde(default)]
    untrusted: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct NewVersion {
    format: Option<DocumentFormat>,
}

/// Upload a document: text, Markdown, CSV, HTML or PDF. Its text is kept, and not the file.
#[utoipa::path(post, path = "/v1/documents", tag = "documents", params(NewDocument),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 201, description = "The document.", body = DocumentView)))]
pub(crate) async fn upload_document(
    caller: Caller,
    api: Data<Api>,
    Query(new): Query<NewDocument>,
    key: Idempotency,
    Body(file): Body,
) -> Result<HttpResponse> {
    if new.title.len() > limits::DETAIL_BYTES || new.title.contains(char::is_control) {
        return Err(Problem::malformed(
            "invalid_query",
            format!("In the query, `title` is one line of up to {} bytes.", limits::DETAIL_BYTES),
        ));
    }
    let personal = Scope::Personal(caller.rights.id());
    let named = new.scope.as_deref().filter(|name| *name != names::scope(caller.directory(), &personal));
    let scope = named
        .map_or(Some(personal), |name| name.parse().ok().map(Scope::Named))
        .filter(|scope| caller.rights.may_write(scope));
    let scope = scope.ok_or_else(|| {
        Problem::forbidden("A document goes in your personal scope, or one where you have the role `member`.")
    })?;
    let upload = extract::text_of(&file, &new.title, new.format).await?;

    let mut tx = api.store.begin(caller.tenant()).await?;
    let request = || format!("{}\n{scope}\n{}\n{}", new.title, new.untrusted, upload.text).into_bytes();
    let id = match key.attempt(&mut tx, caller.rights.id().uuid(), request).await? {
        Attempt::Repeat(id) => {
            drop(tx);
            id
        }
        Attempt::First(memo) => {
            let id = tx
                .create_document(&scope, &new.title, if new.untrusted { Trust::Untrusted } else { Trust::Trusted })
                .await?;
            tx.add_version(id, &scope, &upload, caller.actor()).await??;
            memo.commit(tx, id).await.map(|()| id)?
        }
    };
    Ok(HttpResponse::Created().json(summary(&api, &caller, id).await?))
}

/// Upload a document's next version. For the members of its scope.
#[utoipa::path(put, path = "/v1/documents/{id}", tag = "documents", params(("id" = String, Path), NewVersion),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "The document.", body = DocumentView)))]
pub(crate) async fn replace_document(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<DocumentId>,
    Query(new): Query<NewVersion>,
    Body(file): Body,
) -> Result<HttpResponse> {
    let title = begin_change(&api, &caller, id, Role::Member).await?.1.title;
    let upload = extract::text_of(&file, &title, new.format).await?;
    let (mut tx, document) = begin_change(&api, &caller, id, Role::Member).await?;
    tx.add_version(id, &document.access.scope, &upload, caller.actor()).await??;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(summary(&api, &caller, id).await?))
}

/// Delete a document and all its versions. What was made from it stays, for those who could read it.
#[utoipa::path(delete, path = "/v1/documents/{id}", tag = "documents", params(("id" = String, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(crate) async fn delete_document(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<DocumentId>,
) -> Result<HttpResponse> {
    let (mut tx, document) = begin_change(&api, &caller, id, Role::Member).await?;
    if tx.is_held(&Source::Document(id)).await? {
        return Err(Problem::conflict("legal_hold", "The document is under a legal hold, so it stays."));
    }
    tx.delete_document(&document, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Share a document with a principal, a group or a scope. That is a release, so it is for its scope's approvers.
#[utoipa::path(put, path = "/v1/documents/{id}/readers/{principal}", tag = "documents",
    params(("id" = String, Path), ("principal" = String, Path)), responses((status = 200, description = "The document.", body = DocumentView)))]
pub(crate) async fn share_document(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<DocumentId>,
    Path(who): Path<Who, 1>,
) -> Result<HttpResponse> {
    let (mut tx, document) = begin_change(&api, &caller, id, Role::Approver).await?;
    crate::sessions::check_audience(&caller, std::slice::from_ref(&who), document.access.readers.0.len() - 1)?;
    tx.set_shared(&document, &who, true, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::Ok().json(summary(&api, &caller.now(&api).await?, id).await?))
}

/// Stop sharing a document. Whatever was made from it is withheld from them too. For the members of its scope.
#[utoipa::path(delete, path = "/v1/documents/{id}/readers/{principal}", tag = "documents",
    params(("id" = String, Path), ("principal" = String, Path)), responses((status = 204, description = "They are not listed.")))]
pub(crate) async fn unshare_document(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<DocumentId>,
    Path(who): Path<Who, 1>,
) -> Result<HttpResponse> {
    let (mut tx, document) = begin_change(&api, &caller, id, Role::Member).await?;
    let is_share =
        |party: &Party| document.access.readers.0.contains(party) && *party != document.access.scope.readers();
    if !who.convert(|name| caller.directory().id_of(name)).is_some_and(|party| is_share(&party)) {
        return Err(Problem::not_found(format!("The document is not shared with `{who}`.")));
    }
    tx.set_shared(&document, &who, false, caller.actor()).await?;
    tx.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}

impl From<TooManyWords> for Problem {
    fn from(_: TooManyWords) -> Self {
        Self::invalid("unreadable_document", "The document has too many different words to index. Split it.")
    }
}

async fn begin_change(api: &Api, caller: &Caller, id: DocumentId, role: Role) -> Result<(TenantTx, Document)> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    tx.lock_document(id).await?;
    let (document, _) = open(&mut tx, caller, id, None).await?;
    let may = if role == Role::Approver { Rights::may_approve } else { Rights::may_write };
    if !may(&caller.rights, &document.access.scope) {
        let scope = names::scope(caller.directory(), &document.access.scope);
        return Err(Problem::forbidden(format!("That takes the role `{role}` in the document's scope, `{scope}`.")));
    }
    Ok((tx, document))
}

async fn summary(api: &Api, caller: &Caller, id: DocumentId) -> Result<DocumentView> {
    let (document, _) = open(&mut api.store.begin(caller.tenant()).await?, caller, id, None).await?;
    Ok(DocumentView::new(document, String::new(), caller))
}
