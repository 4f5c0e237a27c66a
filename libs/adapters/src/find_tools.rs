//! `find_tools`: ranks the tools that the gate has offered by the words that they share with a query.

use std::collections::BTreeSet;

use remit_domain::ToolReport;
use remit_kernel::ToolAct;
use serde_json::Value;

const FOUND: usize = 8;
const DESCRIPTION_BYTES: usize = 200;

pub(crate) fn call(act: &ToolAct) -> ToolReport {
    let query = words(act.arguments.get("query").and_then(Value::as_str).unwrap_or_default());
    let tools: Vec<_> =
        act.searchable.iter().map(|tool| (tool, words(tool.name.as_str()), words(&tool.description))).collect();
    // A word counts for more the fewer tools have it, and double in a name.
    let weight = |word| {
        let having = tools.iter().filter(|(_, name, text)| name.contains(word) || text.contains(word)).count();
        (word, (1.0 + tools.len() as f64 / having.max(1) as f64).ln())
    };
    let weights: Vec<(&String, f64)> = query.iter().take(32).map(weight).collect();
    let score = |name: &BTreeSet<String>, text: &BTreeSet<String>| -> f64 {
        weights
            .iter()
            .map(|(word, weight)| {
                weight * f64::from(2 * u8::from(name.contains(*word)) + u8::from(text.contains(*word)))
            })
            .sum()
    };
    let mut ranked: Vec<_> =
        tools.iter().map(|(tool, name, text)| (score(name, text), tool)).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    let lines = ranked.iter().take(FOUND).map(|(_, tool)| {
        let start = &tool.description[..tool.description.floor_char_boundary(DESCRIPTION_BYTES)];
        format!("{}: {}\n", tool.name.for_model(), start.replace(char::is_control, " "))
    });
    let found: String = lines.collect();
    ToolReport::Succeeded(if found.is_empty() {
        "No tool has any of those words. Try others.".into()
    } else {
        found.into()
    })
}

/// `listPets` and "a pet" have a word in common.
fn words(text: &str) -> BTreeSet<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in text.chars() {
        spaced.extend(
            (last.is_lowercase() && letter.is_uppercase()).then_some(' ').into_iter().chain(letter.to_lowercase()),
        );
        last = letter;
    }
    let words =
        spaced.split(|letter: char| !letter.is_alphanumeric()).map(|word| word.strip_suffix('s').unwrap_or(word));
    words.filter(|word| !word.is_empty()).map(Into::into).collect()
}
