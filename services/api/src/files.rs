//! Files: uploads on their way into a workspace, and what comes out of one or with a result.

use actix_web::{
    HttpResponse,
    http::header::{
        CONTENT_SECURITY_POLICY, Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue,
    },
    web::Data,
};
use remit_domain::{ATTACHED, FileId, FileRef, FileRole, RunId, Session, SessionId, ToolSpec, limits};
use remit_store::{StoredFile, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::Caller,
    http::{Attempt, Body, Idempotency, KeyPath, Page, Path, Problem, Query, Result, page_size},
    names,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Upload {
    /// With no folder. Its ending says what kind of file it is.
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    #[param(value_type = Option<String>)]
    cursor: Option<FileId>,
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct SessionFile {
    #[serde(flatten)]
    file: FileRef,
    run: RunId,
    /// The label: what it was made from.
    sources: Vec<String>,
    untrusted: bool,
}

/// Upload a file, to attach to one input. Until then, only the caller can read it.
#[utoipa::path(post, path = "/v1/files", tag = "files", params(Upload), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 201, description = "The file.", body = FileRef)))]
pub(crate) async fn upload_file(
    caller: Caller,
    api: Data<Api>,
    Query(Upload { name }): Query<Upload>,
    key: Idempotency,
    Body(body): Body,
) -> Result<HttpResponse> {
    let is_odd = |letter: char| letter.is_control() || "/\\".contains(letter);
    if ["", ".", ".."].contains(&name.trim()) || name.len() > limits::FOREIGN_NAME_BYTES || name.contains(is_odd) {
        return Err(Problem::invalid_query(
            "name",
            format!("expected a file's name of up to {} bytes, with no folder", limits::FOREIGN_NAME_BYTES),
        ));
    }
    let media_type = mime_guess::from_path(&name).first_raw().unwrap_or("application/octet-stream");
    let (file, mut tx) =
        (StoredFile::make(FileRole::Attachment, &name, media_type, &body), api.store.begin(caller.tenant()).await?);
    let memo = match key
        .attempt(&mut tx, caller.rights.id().uuid(), || format!("{}{name}", file.about.sha256).into_bytes())
        .await?
    {
        Attempt::First(memo) => memo,
        Attempt::Repeat(id) => {
            return Ok(HttpResponse::Created().json(open(&mut tx, &caller, id).await?));
        }
    };
    if tx.loose_files(caller.rights.id()).await? >= limits::LOOSE_FILES as i64 {
        let detail = format!(
            "You have {} files that are not attached yet, which is the limit. They expire after a day.",
            limits::LOOSE_FILES
        );
        return Err(Problem::conflict("too_many_files", detail));
    }
    tx.upload_file(&file, caller.actor()).await?;
    memo.commit(tx, file.about.id).await?;
    Ok(HttpResponse::Created().json(file.about))
}

/// Download a file. For those in its session's audience who may read all that it was made from.
#[utoipa::path(get, path = "/v1/files/{id}", tag = "files", params(("id" = String, Path)),
    responses((status = 200, description = "Its bytes.", content_type = "*/*", body = String)))]
pub(crate) async fn get_file(caller: Caller, api: Data<Api>, Path(id): Path<FileId>) -> Result<HttpResponse> {
    let mut tx = api.store.begin(caller.tenant()).await?;
    let (file, body) =
        (open(&mut tx, &caller, id).await?, tx.file_body(id).await?.ok_or_else(|| Problem::unseen("file", id))?);
    let name =
        ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: file.name.into_bytes() };
    // An agent may have written it, so a browser must not run it as a page of this origin.
    let disposition = ContentDisposition {
        disposition: DispositionType::Attachment,
        parameters: vec![DispositionParam::FilenameExt(name)],
    };
    Ok(HttpResponse::Ok()
        .content_type(file.media_type)
        .insert_header(disposition)
        .insert_header((CONTENT_SECURITY_POLICY, "sandbox"))
        .body(body))
}

/// List the files of a session that the caller may read. For its audience.
#[utoipa::path(get, path = "/v1/sessions/{id}/files", tag = "files", params(("id" = String, Path), Listing),
    responses((status = 200, description = "Oldest first.", body = Page<SessionFile>)))]
pub(crate) async fn list_files(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<SessionId>,
    Query(query): Query<Listing>,
) -> Result<HttpResponse> {
    let (size, mut tx) = (page_size(query.limit)?, api.store.begin(caller.tenant()).await?);
    let (reading, mut seen) = (caller.open(&mut tx, id).await?, Vec::new());
    // They are filtered before they are paged, so that a cursor says nothing of those that the caller may not see.
    for file in tx.files_of(id, query.cursor).await? {
        let Some(StoredFile { about, entry: Some((_, entry)), .. }) = tx.file(file).await? else { continue };
        let label = &entry.provenance.label;
        if reading.clearance.covers(label) {
            caller.is_given(Some(id), label);
            seen.push(SessionFile {
                file: about,
                run: entry.run,
                sources: names::sources(caller.directory(), label),
                untrusted: label.is_untrusted(),
            });
        }
        if seen.len() > size {
            break;
        }
    }
    Ok(HttpResponse::Ok().json(Page::of(seen, size, |one| one.file.id, Some)))
}

async fn open(tx: &mut TenantTx, caller: &Caller, id: FileId) -> Result<FileRef> {
    let unseen = || Problem::unseen("file", id);
    let StoredFile { about, entry, uploaded_by } = tx.file(id).await?.ok_or_else(unseen)?;
    let Some((session, entry)) = entry else {
        return (uploaded_by == Some(caller.rights.id())).then_some(about).ok_or_else(unseen);
    };
    caller
        .try_open(tx, session)
        .await?
        .filter(|reading| reading.clearance.covers(&entry.provenance.label))
        .ok_or_else(unseen)?;
    caller.is_given(Some(session), &entry.provenance.label);
    Ok(about)
}

/// Gives the caller's uploads to the session. Returns them, and the lines that tell the model of them.
pub(crate) async fn attach(
    tx: &mut TenantTx,
    caller: &Caller,
    session: &Session,
    ids: &[FileId],
) -> Result<(Vec<FileRef>, String)> {
    let refuse = |rule: String| Problem::invalid_body(KeyPath::of("attachments").fault(rule));
    let (mut files, mut lines) = (Vec::<FileRef>::new(), String::new());
    if ids.is_empty() {
        return Ok((files, lines));
    }
    let Uses { workspace, vision } = Uses::of(tx, caller, session).await?;
    for id in ids {
        let file = tx.claim_file(*id, session.id, caller.rights.id()).await?;
        let file = file.ok_or_else(|| refuse(format!("you have no upload `{id}` that waits to be attached")))?;
        if files.iter().any(|other| other.name == file.name) {
            return Err(refuse(format!("two files are named `{}`", file.name)));
        }
        if !(workspace || vision && file.is_picture()) {
            let what = if vision { "a PNG, JPEG, GIF or WebP of up to 5 MB, or a document" } else { "a document" };
            return Err(refuse(format!("`{}` has no tool that works on files; attach {what} instead", session.agent)));
        }
        let folder = if workspace { "/workspace/attachments/" } else { "" };
        lines += &format!("{ATTACHED}{folder}{} ({} bytes)]", file.name, file.size);
        files.push(file);
    }
    Ok((files, lines))
}

/// What a session's agent can do with a file.
#[derive(Default)]
struct Uses {
    workspace: bool,
    vision: bool,
}

impl Uses {
    async fn of(tx: &mut TenantTx, caller: &Caller, session: &Session) -> Result<Self> {
        let definitions = tx.defined(&caller.access).await?;
        let Some(agent) = definitions.agent(&session.agent) else { return Ok(Self::default()) };
        let model = session.details.model.as_ref().unwrap_or(&agent.model);
        let is_listed = |tool: &ToolSpec| agent.all_tools().into_iter().any(|name| name.covers(&tool.name));
        let has_guest = caller.directory().settings(&session.scope).engine_of(&agent).has_guest();
        Ok(Self {
            workspace: has_guest
                || definitions.all_tools().iter().any(|tool| tool.spec.in_workspace() && is_listed(&tool.spec)),
            vision: definitions.models.iter().any(|one| one.spec.name == *model && one.spec.vision),
        })
    }
}
