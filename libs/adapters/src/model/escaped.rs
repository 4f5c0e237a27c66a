//! JSON strings as models write them: cut anywhere, and not always Unicode.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

/// A field, as it was spelled.
pub(super) type Raw = Option<Box<RawValue>>;

/// The inside of a JSON string, still escaped: a chunk may end between the halves of a surrogate pair.
#[derive(Default)]
pub(super) struct Escaped(String);

impl Escaped {
    pub(super) fn of_string(raw: &RawValue) -> Option<Self> {
        Some(Self(raw.get().strip_prefix('"')?.strip_suffix('"')?.to_owned()))
    }

    pub(super) fn of_text(text: &str) -> Self {
        let quoted = Value::from(text).to_string();
        Self(quoted[1..quoted.len() - 1].to_owned())
    }

    /// Arguments should be JSON in a string. Some servers send the JSON itself, which is kept digit for digit.
    pub(super) fn of_arguments(raw: &RawValue) -> Self {
        Self::of_string(raw).unwrap_or_else(|| Self::of_text(raw.get()))
    }

    /// Empty unless the field is there, and is a string.
    pub(super) fn of_field(raw: &Raw) -> Self {
        raw.as_deref().and_then(Self::of_string).unwrap_or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn decode(&self) -> String {
        serde_json::from_str(&without_lone_surrogates(&format!("\"{}\"", self.0))).unwrap_or_default()
    }

    /// Adds `more`, and takes out all the text but a final first half, which waits for its second.
    pub(super) fn feed(&mut self, more: &Self) -> String {
        self.0 += &more.0;
        let last = self.0.len().saturating_sub(6);
        let is_escape = || self.0[..last].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0;
        let waits = matches!(unit(&self.0, last), Some(0xD800..=0xDBFF)) && is_escape();
        let rest = self.0.split_off(if waits { last } else { self.0.len() });
        std::mem::replace(self, Self(rest)).decode()
    }
}

impl FromIterator<Self> for Escaped {
    fn from_iter<T: IntoIterator<Item = Self>>(pieces: T) -> Self {
        Self(pieces.into_iter().map(|piece| piece.0).collect())
    }
}

/// A text that arrives in pieces.
#[derive(Default)]
pub(super) struct Growing {
    text: String,
    undecoded: Escaped,
}

impl Growing {
    /// Returns what it has grown by.
    pub(super) fn add(&mut self, more: &Escaped) -> &str {
        let before = self.text.len();
        self.text += &self.undecoded.feed(more);
        &self.text[before..]
    }

    pub(super) fn so_far(&self) -> &str {
        &self.text
    }

    pub(super) fn whole(self) -> String {
        self.text + &self.undecoded.decode()
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_lone_surrogates(json)))
}

fn unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}

/// Half of a surrogate pair is legal in JSON and impossible in a Rust string. It becomes U+FFFD.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let (mut mended, mut from) = (Cow::Borrowed(json), 0);
    while let Some(at) = json.as_bytes().get(from..).and_then(|rest| rest.iter().position(|byte| *byte == b'\\')) {
        let at = from + at;
        from = match (unit(json, at), unit(json, at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at + 12,
            (Some(0xD800..=0xDFFF), _) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::without_lone_surrogates;

    #[test]
    fn only_lone_halves_are_replaced() {
        let mended = without_lone_surrogates(r#""\ud83c\udf4e \ud83c \udf4e \\ud83c \u00e9 \é \"#);
        assert_eq!(mended, r#""\ud83c\udf4e \ufffd \ufffd \\ud83c \u00e9 \é \"#);
    }
}
