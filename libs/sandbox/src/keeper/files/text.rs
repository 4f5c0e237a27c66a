//! The model reads and writes UTF-8 with LF. A file keeps the encoding and the line ends that it has.

use std::time::{Duration, Instant};

use encoding_rs::WINDOWS_1252;
use similar::{Algorithm, capture_diff_slices_deadline};

const BOM: char = '\u{feff}';

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Little,
    Utf16Big,
    Windows1252,
}

pub(super) struct Text {
    /// With its own line ends, and no byte order mark.
    pub raw: String,
    encoding: Encoding,
}

impl Text {
    /// Gives nothing for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (raw, encoding) = match (bytes, str::from_utf8(bytes)) {
            ([0xff, 0xfe, rest @ ..], _) => (utf16(rest, u16::from_le_bytes)?, Encoding::Utf16Little),
            ([0xfe, 0xff, rest @ ..], _) => (utf16(rest, u16::from_be_bytes)?, Encoding::Utf16Big),
            (_, Ok(text)) => match text.strip_prefix(BOM) {
                Some(text) => (text.to_owned(), Encoding::Utf8WithBom),
                None => (text.to_owned(), Encoding::Utf8),
            },
            // Any bytes are valid windows-1252, so control characters are the only sign that they are not text.
            _ if bytes.iter().any(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31)) => return None,
            _ => (WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned(), Encoding::Windows1252),
        };
        (!raw.contains('\0')).then_some(Self { raw, encoding })
    }

    /// The bytes of this file with `new` as its text, or else a character that its encoding lacks.
    pub fn replaced_by(&self, new: &str) -> Result<Vec<u8>, char> {
        let raw = self.with_line_ends(new);
        let marked = || [BOM].into_iter().chain(raw.strip_prefix(BOM).unwrap_or(&raw).chars()).collect::<String>();
        Ok(match self.encoding {
            Encoding::Utf8 => raw.into_bytes(),
            Encoding::Utf8WithBom => marked().into_bytes(),
            Encoding::Utf16Little => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Big => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Windows1252 => match WINDOWS_1252.encode(&raw) {
                (bytes, _, false) => bytes.into_owned(),
                _ => {
                    let lacks = |it: &char| WINDOWS_1252.encode(it.encode_utf8(&mut [0; 4])).2;
                    return Err(raw.chars().find(lacks).unwrap_or(char::REPLACEMENT_CHARACTER));
                }
            },
        })
    }

    fn with_line_ends(&self, new: &str) -> String {
        match self.raw.matches("\r\n").count() {
            0 => new.to_owned(),
            count if count == self.raw.matches('\n').count() => new.replace('\n', "\r\n"),
            _ => self.with_mixed_ends(new),
        }
    }

    /// A line that stays keeps its end. Any other takes the end of the line that it replaces or follows.
    fn with_mixed_ends(&self, new: &str) -> String {
        let ended = self.raw.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let ends: Vec<_> = ended.map(|line| if line.ends_with("\r\n") { "\r\n" } else { "\n" }).collect();
        let old = with_lf(&self.raw);
        let (old, new): (Vec<_>, Vec<_>) = (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
        let deadline = Instant::now() + Duration::from_secs(2);
        let mut raw = String::new();
        for step in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
            let from = step.old_range();
            for (offset, line) in new[step.new_range()].iter().enumerate() {
                let like = (from.start + offset).min(from.end.saturating_sub(1)).min(ends.len() - 1);
                raw.push_str(&line.replace('\n', ends[like]));
            }
        }
        raw
    }
}

pub(super) fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}
