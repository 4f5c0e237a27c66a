//! Puts sizes, counts and names into the sentences that the model reads.

use std::borrow::Cow;

pub(super) fn size(bytes: u64) -> String {
    let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) if bytes.is_multiple_of(unit) => format!("{} {name}", bytes / unit),
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => count(bytes as usize, "byte"),
    }
}

pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A path on one line, and not too long a one.
pub(super) fn shown(path: &[u8]) -> String {
    if path.is_empty() {
        return "/workspace".into();
    }
    cut(&String::from_utf8_lossy(path), 512).replace(char::is_control, "\u{fffd}")
}

pub(super) fn cut(text: &str, most: usize) -> Cow<'_, str> {
    match text.split_at(text.floor_char_boundary(most)) {
        (whole, "") => whole.into(),
        (head, rest) => format!("{head}… [{} more]", size(rest.len() as u64)).into(),
    }
}
