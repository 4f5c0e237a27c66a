//! Documents and files that come with an input.

use remit_domain::{ATTACHED, Attachment, Input, Session, limits};
use remit_platform::clock;
use remit_store::TenantTx;

use super::open;
use crate::{
    auth::Caller,
    http::{Problem, Result},
};

/// The input with the first part of each document after it, under the labels of them all. The model could not be
/// shown a document that part of the audience may not read, so that is refused here, where the asker can be told.
pub(crate) async fn attach(
    tx: &mut TenantTx,
    caller: &Caller,
    session: &Session,
    text: &str,
    ids: &[Attachment],
) -> Result<Input> {
    if ids.len() > limits::ATTACHMENTS {
        return Err(Problem::invalid(
            "invalid_body",
            format!("`attachments`: an input has up to {}.", limits::ATTACHMENTS),
        ));
    }
    if !ids.is_empty() {
        tx.hold_off_erasure().await?;
    }
    let (mut text, mut label) = (text.to_owned(), None);
    let mut uploads = Vec::new();
    for attachment in ids {
        let id = match attachment {
            Attachment::Document(id) => id,
            Attachment::File(id) => {
                uploads.push(*id);
                continue;
            }
        };
        let (document, whole) = open(tx, caller, *id, None).await?;
        let members = session.audience.members(caller.directory(), clock::now());
        if let Some(one) = members.iter().find(|one| !document.access.readers.includes(one)) {
            let detail = format!(
                "`{}` is in the audience and may not read `{}`. Share it, or ask in a fork of your own.",
                one.name, document.title
            );
            return Err(Problem::conflict("held_back", detail));
        }
        let first = &whole[..whole.floor_char_boundary(limits::DOCUMENT_PART_BYTES)];
        let more = if first.len() < whole.len() { "; this is part 1, and read_document has the rest" } else { "" };
        text += &format!("{ATTACHED}{} ({id}{more})]\n{first}", document.title);
        label.get_or_insert_with(|| document.label()).absorb(&document.label());
    }
    let (files, lines) = crate::files::attach(tx, caller, session, &uploads).await?;
    Ok(Input { label, files, ..Input::plain(text + &lines) })
}
