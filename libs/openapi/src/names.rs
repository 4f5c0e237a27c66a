//! Names for tools and arguments: valid, distinct, and close to the document's own.

use std::collections::BTreeMap;

use crate::{limits, operation::Operation};

/// Each name that is taken, with the last number put after it.
#[derive(Default)]
pub(crate) struct Distinct(BTreeMap<String, usize>);

impl Distinct {
    /// `wanted` is ASCII.
    pub(crate) fn claim(&mut self, mut wanted: String) -> String {
        wanted.truncate(limits::NAME_BYTES);
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(wanted.clone()).or_default();
            *number += 1;
            let suffix = format!("_{number}");
            name = format!("{}{suffix}", &wanted[..wanted.len().min(limits::NAME_BYTES - suffix.len())]);
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

pub(crate) fn prefix(given: Option<&str>) -> Result<String, String> {
    let prefix = given.unwrap_or_default();
    let most = limits::NAME_BYTES / 2;
    if prefix.len() > most || !prefix.chars().all(|letter| is_argument_letter(letter) || letter == '-') {
        return Err(format!("the prefix `{prefix}` may have up to {most} letters, digits, `_` and `-`"));
    }
    Ok(if prefix.is_empty() || prefix.ends_with(['_', '-']) { prefix.to_owned() } else { format!("{prefix}_") })
}

pub(crate) fn tool(prefix: &str, operation: &Operation<'_>) -> String {
    let cleaned = |text: &str| joined(text, |letter| is_argument_letter(letter) || letter == '-');
    let from_path = || cleaned(&format!("{} {}", operation.method.to_ascii_lowercase(), operation.path));
    format!("{prefix}{}", operation.id().map(cleaned).filter(|name| !name.is_empty()).unwrap_or_else(from_path))
}

pub(crate) fn argument(parameter: &str) -> String {
    let name = joined(parameter, is_argument_letter);
    if is_argument(&name) { name } else { format!("_{name}") }
}

pub(crate) fn is_argument(name: &str) -> bool {
    name.starts_with(|letter: char| !letter.is_ascii_digit()) && name.chars().all(is_argument_letter)
}

fn is_argument_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The runs of allowed letters, with `_` between them.
fn joined(text: &str, is_allowed: impl Fn(char) -> bool) -> String {
    let text: String = text.chars().take(limits::NAME_BYTES * 4).collect();
    text.split(|letter| !is_allowed(letter)).filter(|run| !run.is_empty()).collect::<Vec<_>>().join("_")
}
