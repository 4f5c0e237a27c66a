//! The text of an uploaded file.

use std::io::{self, Read, Write};

use anyhow::ensure;
use remit_domain::{DocumentFormat, limits};
use remit_platform::parser::in_child;
use remit_store::Upload;
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::http::{Problem, Result};

const MEMORY_BYTES: u64 = 1 << 30;

pub(crate) async fn text_of(file: &[u8], title: &str, format: Option<DocumentFormat>) -> Result<Upload> {
    let read = async {
        let format = format.unwrap_or_else(|| guess(file, title));
        let text = match format {
            DocumentFormat::Html | DocumentFormat::Pdf => in_child(file, format).await?,
            DocumentFormat::Text | DocumentFormat::Markdown | DocumentFormat::Csv => decode(file)?,
        };
        ensure!(!text.trim().is_empty(), "it has no text. If it is a scan, it needs OCR first");
        ensure!(
            text.len() <= limits::DOCUMENT_BYTES,
            "its text is over the limit of {} bytes. Split it",
            limits::DOCUMENT_BYTES
        );
        Ok(Upload { format, text: text.replace("\r\n", "\n").replace('\0', "\u{fffd}") })
    };
    read.await.map_err(|cause| Problem::invalid("unreadable_document", format!("`{title}` cannot be read: {cause:#}.")))
}

fn guess(file: &[u8], title: &str) -> DocumentFormat {
    match title.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
        _ if file.starts_with(b"%PDF-") => DocumentFormat::Pdf,
        Some("pdf") => DocumentFormat::Pdf,
        Some("html" | "htm") => DocumentFormat::Html,
        Some("md" | "markdown") => DocumentFormat::Markdown,
        Some("csv" | "tsv") => DocumentFormat::Csv,
        _ => DocumentFormat::Text,
    }
}

fn decode(file: &[u8]) -> anyhow::Result<String> {
    let refusal = "it has a NUL, so it is not text, Markdown, CSV, HTML or PDF. Save it as one of those, in UTF-8";
    remit_skills::text_of(file).map_err(|_| anyhow::anyhow!(refusal))
}

/// The child: a file on standard input, and its text or the cause on standard output. True if it is the text.
pub fn run(format: DocumentFormat) -> io::Result<bool> {
    // macOS has no such limit.
    let _ = setrlimit(Resource::As, Rlimit { current: Some(MEMORY_BYTES), maximum: Some(MEMORY_BYTES) });
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let parsed = match format {
        DocumentFormat::Pdf => pdf_extract::extract_text_from_mem(&file).map_err(anyhow::Error::from),
        _ => decode(&file).and_then(|page| {
            Ok(html2text::config::plain_no_decorate().raw_mode(true).string_from_read(page.as_bytes(), 10_000)?)
        }),
    };
    let text = parsed.as_ref().map_or_else(ToString::to_string, |text| text.trim().to_owned());
    io::stdout().write_all(&text.as_bytes()[..text.ceil_char_boundary(limits::DOCUMENT_BYTES + 1)])?;
    Ok(parsed.is_ok())
}
