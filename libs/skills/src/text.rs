//! From saved bytes to text.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use remit_domain::Invalid;

/// By its byte-order mark; else as UTF-8; else as Windows-1252, which is what Excel and Notepad write in the West.
/// Every line ends in LF. The caller adds the file's name to a refusal.
pub fn text_of(bytes: &[u8]) -> Result<String, Invalid> {
    let unmarked = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, _, _) = unmarked.decode(bytes);
    if text.contains('\0') {
        return Err(Invalid("it has a NUL, so it is not text. Save it as text, in UTF-8".into()));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A script without the mark and the CRs that would stop it from running. Any other file as it is.
pub(crate) fn runnable(path: &str, bytes: Vec<u8>) -> Vec<u8> {
    let is_marked = Encoding::for_bom(&bytes).is_some();
    let decoded = if is_marked { text_of(&bytes).ok() } else { None };
    // Without a mark the encoding is a guess, and the script may declare its own.
    let content = decoded.as_ref().map_or(&bytes[..], String::as_bytes);
    let is_script = content.starts_with(b"#!") || path.to_ascii_lowercase().ends_with(".sh");
    // A self-extracting script carries an archive, in which a CR is data.
    if is_script && !content.contains(&0) { with_line_feeds(content) } else { bytes }
}

fn with_line_feeds(bytes: &[u8]) -> Vec<u8> {
    let ends_crlf = |at: usize| bytes[..=at].ends_with(b"\r\n");
    let kept = bytes.iter().enumerate().filter(|(at, _)| !ends_crlf(*at));
    kept.map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect()
}

/// An `AGENTS.md` or `CLAUDE.md` as a model gets it. One that is too long, or is no text, says so.
pub fn guidance_of(bytes: &[u8]) -> String {
    match text_of(bytes) {
        Ok(text) if text.len() > remit_domain::limits::GUIDANCE_BYTES => {
            format!(
                "{}\n[It is cut here. Read the file for the rest.]",
                &text[..text.floor_char_boundary(remit_domain::limits::GUIDANCE_BYTES)]
            )
        }
        Ok(text) => text,
        Err(cause) => format!("[It cannot be read: {cause}.]"),
    }
}
