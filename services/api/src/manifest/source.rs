//! A manifest's text, as people save it: JSON or YAML, UTF-8 or UTF-16, with any line ends.

use encoding_rs::{Encoding, UTF_8};
use remit_domain::{Definition, Manifest, json::Unambiguous};
use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

use super::{check::Refusal, locate};
use crate::http::{KeyPath, Problem, Result, typed};

pub(super) const NOT_APPLIED: &str = "Nothing was applied: ";

pub(crate) struct Source {
    text: String,
    is_json: bool,
}

impl Source {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if let Some(at) = text.find(|letter| letter == '\0' || (malformed && letter == char::REPLACEMENT_CHARACTER)) {
            let line = text[..at].matches('\n').count() + 1;
            return Err(refusal(Some(line), "the text is not UTF-8. Save the file as UTF-8."));
        }
        // YAML can start with a brace too, but then not with a quoted key.
        let is_json = text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']));
        Ok(Self { text, is_json })
    }

    pub(super) fn parse(&self) -> Result<Manifest> {
        match self.document()? {
            document @ Value::Object(_) => typed(document).map_err(|fault| self.refuse(&fault.into())),
            Value::Null => Err(refusal(None, "the manifest is empty.")),
            _ => Err(refusal(Some(1), "a manifest is a set of sections, such as `agents:` and `tools:`.")),
        }
    }

    /// One definition, which may leave out its name.
    pub(crate) fn parse_one<T: Definition>(&self, name: &str) -> Result<T> {
        let Value::Object(mut keys) = self.document()? else {
            return Err(refusal(None, &format!("expected the keys of one {}, as a manifest has them.", T::KIND)));
        };
        // What a GET has answered can be put back.
        if let (true, Some(Value::Object(spec))) = (keys.contains_key("version"), keys.get("spec")) {
            keys = spec.clone();
        }
        if *keys.entry("name").or_insert(name.into()) != name {
            return Err(self.refuse(&KeyPath::of("name").fault(format!("the path names `{name}`")).into()));
        }
        typed(Value::Object(keys)).map_err(|fault| self.refuse(&fault.into()))
    }

    pub(super) fn document(&self) -> Result<Value> {
        if self.is_json { self.json() } else { self.yaml() }
    }

    fn json(&self) -> Result<Value> {
        let parsed = serde_json::from_str::<Unambiguous>(&self.text);
        parsed
            .map(|document| document.0)
            .map_err(|error| refusal(Some(error.line()), &format!("this is not valid JSON: {error}.")))
    }

    fn yaml(&self) -> Result<Value> {
        let parsed = serde_saphyr::from_str_with_options::<Unambiguous>(&self.text, yaml_options());
        parsed.map(|document| document.0).map_err(|error| {
            let line = locate::line_of(&error);
            let text = line.and_then(|line| self.line(line)).unwrap_or_default();
            if text.chars().take_while(|letter| letter.is_whitespace()).any(|letter| letter == '\t') {
                return refusal(line, "it is indented with a tab, which YAML does not allow. Use spaces.");
            }
            let pasted = if self.text.contains('\u{a0}') {
                " The file has a no-break space (U+00A0), which YAML takes for a letter."
            } else {
                ""
            };
            refusal(
                line,
                &format!("this is not valid YAML: {}.{pasted}", error.render_with_formatter(&UserMessageFormatter)),
            )
        })
    }

    pub(crate) fn refuse(&self, Refusal { fault, line_within }: &Refusal) -> Problem {
        let key_line = if self.is_json {
            locate::in_json(&self.text, &fault.path)
        } else {
            locate::in_yaml(&self.text, &fault.path)
        };
        // Only in a `|` block are a text's lines the file's lines.
        let is_block = |line: &usize| {
            self.line(*line)
                .is_some_and(|text| text.split_once(':').is_some_and(|(_, value)| value.trim_start().starts_with('|')))
        };
        let line = key_line.filter(is_block).zip(*line_within).map(|(key, within)| key + within).or(key_line);
        refusal(line, &fault.to_string()).at(line, fault.key())
    }

    fn line(&self, number: usize) -> Option<&str> {
        self.text.lines().nth(number.checked_sub(1)?)
    }
}

/// Only `true` and `false` are booleans, so that a property named `on` or a value `no` stays text.
pub(super) fn yaml_options() -> serde_saphyr::Options {
    // The budget on nodes still bounds what aliases expand to.
    let budget = serde_saphyr::budget! { enforce_alias_anchor_ratio: false };
    serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget }
}

fn refusal(line: Option<usize>, cause: &str) -> Problem {
    let place = line.map(|line| format!("line {line}, ")).unwrap_or_default();
    Problem::invalid("invalid_manifest", format!("{NOT_APPLIED}{place}{cause}")).at(line, None)
}
