//! What is kept of a reply beside its text and calls, and how the two are put together again.
//!
//! The text and the calls always come from the prompt, since the kernel or a hook may have changed them.

use remit_domain::{CallRequest, Reasoning};
use serde::{Deserialize, Serialize};

use super::reply::Extras;

/// A list of these is stored as a reply's reasoning. A field can be added, but never renamed or removed.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Slot {
    /// As the provider sent it.
    Reasoning { block: Extras },
    /// The place of the next bytes of the text.
    Text {
        bytes: usize,
        #[serde(default, skip_serializing_if = "Extras::is_empty")]
        extras: Extras,
    },
    /// The place of the next call.
    Call {
        #[serde(default, skip_serializing_if = "Extras::is_empty")]
        extras: Extras,
    },
}

#[derive(Debug, PartialEq)]
pub(super) enum Part<'a> {
    Reasoning(Extras),
    /// Never blank.
    Text(&'a str, Extras),
    Call(&'a CallRequest, Extras),
}

impl Slot {
    pub(super) fn is_worth_keeping(&self) -> bool {
        match self {
            Self::Reasoning { .. } => true,
            Self::Text { extras, .. } | Self::Call { extras } => !extras.is_empty(),
        }
    }

    fn text_bytes(&self) -> usize {
        if let Self::Text { bytes, .. } = self { *bytes } else { 0 }
    }
}

/// An assistant's message in its first order. A text whose length has changed goes whole to its first place.
pub(super) fn parts<'a>(text: &'a str, calls: &'a [CallRequest], reasoning: Option<&Reasoning>) -> Vec<Part<'a>> {
    let slots: Vec<Slot> = reasoning.and_then(|kept| serde_json::from_str(&kept.blocks).ok()).unwrap_or_default();
    let fits = slots.iter().map(Slot::text_bytes).sum::<usize>() == text.len();
    let (mut rest, mut calls, mut parts) = (text, calls.iter(), Vec::new());
    for slot in slots {
        parts.extend(match slot {
            Slot::Reasoning { block } => Some(Part::Reasoning(block)),
            Slot::Text { bytes, extras } => {
                let piece;
                (piece, rest) = rest.split_at_checked(bytes).filter(|_| fits).unwrap_or((rest, ""));
                Some(Part::Text(piece, extras))
            }
            Slot::Call { extras } => calls.next().map(|call| Part::Call(call, extras)),
        });
    }
    let first_call = parts.iter().position(|part| matches!(part, Part::Call(..))).unwrap_or(parts.len());
    parts.insert(first_call, Part::Text(rest, Extras::new()));
    parts.extend(calls.map(|call| Part::Call(call, Extras::new())));
    parts.retain(|part| !matches!(part, Part::Text(text, _) if text.trim().is_empty()));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replayed(text: &str, blocks: &str) -> Vec<String> {
        let name = |part| match part {
            Part::Reasoning(_) => "reasoning".into(),
            Part::Text(text, _) => text.into(),
            Part::Call(..) => "call".into(),
        };
        let reasoning = Reasoning { bound_to: 0, blocks: blocks.into() };
        parts(text, &[CallRequest::default()], Some(&reasoning)).into_iter().map(name).collect()
    }

    #[test]
    fn the_present_text_takes_the_places_of_the_first() {
        let twice =
            r#"[{"type":"text","bytes":2},{"type":"reasoning","block":{}},{"type":"text","bytes":1},{"type":"call"}]"#;
        assert_eq!(replayed("abc", twice), ["ab", "reasoning", "c", "call"]);
        assert_eq!(replayed("longer", twice), ["longer", "reasoning", "call"]);
        assert_eq!(replayed("東", twice), ["東", "reasoning", "call"]);
        assert_eq!(replayed("", twice), ["reasoning", "call"]);
        assert_eq!(
            replayed("new", r#"[{"type":"reasoning","block":{}},{"type":"call"}]"#),
            ["reasoning", "new", "call"]
        );
    }
}
