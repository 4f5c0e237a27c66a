//! Shapes a tool's answer into a result, and reads back what was too large to show.

use remit_domain::{FileRole, Label, Laden, ToolReport, Trust, limits};
use remit_kernel::ToolAct;
use remit_platform::mask::Mask;
use remit_store::{Store, StoredFile, Ticket};
use serde_json::{Value, json};

const MATCHES: usize = 40;
const AROUND_BYTES: usize = 150;

/// `is_partial` says that the answer was not read to its end.
pub(crate) fn whole(text: &str, is_partial: bool, mask: &Mask) -> Laden {
    let (mut text, is_cut) = mask.and_cut(text, is_partial, limits::STORED_RESULT_BYTES);
    if is_cut {
        text += &format!("\n[Cut after {} bytes. Ask for less.]", text.len());
    }
    let mut laden = Laden::default();
    if text.len() > limits::RESULT_BYTES {
        let file = StoredFile::make(FileRole::Result, "result.txt", "text/plain; charset=utf-8", text.as_bytes());
        text.truncate(text.floor_char_boundary(limits::RESULT_PAGE_BYTES));
        let (shown, size, id) = (text.len(), file.about.size, file.about.id);
        text += &format!(
            "\n[These are the first {shown} of {size} bytes. read_result pages and searches the rest, by the id {id}]"
        );
        laden.baggage.files.push(file);
    }
    Laden { text: text.into(), ..laden }
}

/// Keeps the items that the whole audience may read, under their sources. Nothing tells of the others.
pub(crate) fn labelled(answer: Option<&Value>, act: &ToolAct, mask: &Mask) -> Laden {
    let Some(items) = answer.and_then(|answer| answer["items"].as_array()) else {
        let text =
            "The tool's answer is withheld: it is not a JSON object with `items`, so nobody knows who may read it.";
        return Laden { text: text.into(), is_error: true, ..Laden::default() };
    };
    let sources = |item: &Value| -> Option<Vec<_>> {
        item["sources"].as_array()?.iter().map(|source| act.readable.get(source.as_str()?).cloned()).collect()
    };
    let (kept, sources): (Vec<_>, Vec<_>) = items.iter().filter_map(|item| Some((item, sources(item)?))).unzip();
    let label = Label::union(sources.into_iter().flatten().map(|source| Label::new(source, Trust::Trusted)));
    Laden { label, ..whole(&json!({"items": kept}).to_string(), false, mask) }
}

/// Adds an image or other bytes to a result.
pub(crate) fn add_media(laden: &mut Laden, media_type: &str, body: &[u8], mask: &Mask) {
    let media_type = media_type.parse::<mime_guess::Mime>().unwrap_or(mime_guess::mime::APPLICATION_OCTET_STREAM);
    let media_type = mask.whole(media_type.essence_str());
    let note = if laden.baggage.files.len() >= limits::RESULT_FILES || mask.finds(body) {
        "[A file is left out.]".into()
    } else {
        let ending = mime_guess::get_mime_extensions_str(&media_type).and_then(<[_]>::first).unwrap_or(&"bin");
        let file = StoredFile::make(FileRole::Media, &format!("result.{ending}"), &media_type, body);
        let note = format!("[{media_type}, {} bytes: {}]", body.len(), file.about.id);
        laden.baggage.files.push(file);
        note
    };
    laden.text = format!("{}\n{note}", laden.text).trim_start().into();
}

pub(crate) fn report(laden: Laden) -> ToolReport {
    match laden {
        Laden { text, is_error: false, label: None, baggage } if baggage == Default::default() => {
            ToolReport::Succeeded(text)
        }
        laden => ToolReport::Laden(Box::new(laden)),
    }
}

/// `read_result`. The gate has checked that the id is of a result that the call's label covers.
pub(crate) async fn read(store: &Store, ticket: &Ticket, act: &ToolAct) -> ToolReport {
    let argument = |name| act.arguments.get(name).unwrap_or(&Value::Null);
    let Some(id) = argument("id").as_str().and_then(|id| id.parse().ok()) else {
        return ToolReport::Failed("That is no id.".into());
    };
    let body = match async { store.begin(ticket.tenant()).await?.file_body(id).await }.await {
        Ok(Some(body)) => body,
        Ok(None) => return ToolReport::Failed("The result has been erased.".into()),
        Err(_) => return ToolReport::Lost("The result could not be read.".into()),
    };
    let text = String::from_utf8_lossy(&body);
    let start = text.floor_char_boundary(argument("offset").as_f64().unwrap_or_default() as usize);
    ToolReport::Succeeded(match argument("find").as_str().filter(|wanted| !wanted.is_empty()) {
        Some(wanted) => find(&text, start, wanted).into(),
        None => {
            let end = text.floor_char_boundary(start + limits::RESULT_PAGE_BYTES);
            format!("[Bytes {start} to {end} of {}]\n{}", text.len(), &text[start..end]).into()
        }
    })
}

fn find(text: &str, start: usize, wanted: &str) -> String {
    let (folded, wanted) = (text[start..].to_ascii_lowercase(), wanted.to_ascii_lowercase());
    let mut places = folded.match_indices(&wanted).map(|(at, _)| start + at);
    let around = |at: usize| {
        let (from, to) =
            (text.floor_char_boundary(at.saturating_sub(AROUND_BYTES)), text.floor_char_boundary(at + AROUND_BYTES));
        format!("[At byte {at}] {}\n", &text[from..to])
    };
    match (places.by_ref().take(MATCHES).map(around).collect::<String>(), places.next()) {
        (found, _) if found.is_empty() => "The text does not occur.".into(),
        (found, Some(next)) => format!("{found}[There are more, from the offset {next}]"),
        (found, None) => found,
    }
}
