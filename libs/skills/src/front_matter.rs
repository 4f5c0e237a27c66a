//! The YAML between the two `---` lines that open a `SKILL.md`.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_saphyr::UserMessageFormatter;

use crate::{
    limits::{FRONT_MATTER_BYTES, YAML_ALIASES, YAML_DEPTH, YAML_NODES},
    mend,
};

/// A key that is absent is empty.
#[derive(Default)]
pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) description: String,
}

/// The header, and the text after it.
pub(crate) fn read(text: &str) -> Result<(Header, &str), String> {
    let (yaml, body) = split(text)?;
    if yaml.len() > FRONT_MATTER_BYTES {
        return Err(format!("the front matter is longer than {} KiB", FRONT_MATTER_BYTES / 1024));
    }
    let yaml = mend::as_meant(&yaml);
    let header = parse(&yaml).or_else(|cause| parse(&mend::without_other_keys(&yaml)).map_err(|_| cause))?;
    Ok((header, body))
}

/// The YAML keeps the empty lines above it, so that an error has the file's line number.
fn split(text: &str) -> Result<(String, &str), String> {
    let is_blank = |letter: char| letter.is_whitespace() || letter == '\u{feff}';
    let (above, rest) = text.split_at(text.len() - text.trim_start_matches(is_blank).len());
    let mut lines = rest.split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    let opening = lines.next().filter(|line| is_fence(line));
    let start = opening.ok_or("it must begin with front matter: `---`, `name: …`, `description: …`, `---`")?.len();
    let end = start + lines.take_while(|line| !is_fence(line)).map(str::len).sum::<usize>();
    let body = rest[end..].strip_prefix("---").ok_or("the front matter has no closing `---` line")?;
    Ok(("\n".repeat(above.matches('\n').count() + 1) + &rest[start..end], body))
}

fn parse(yaml: &str) -> Result<Header, String> {
    let budget = serde_saphyr::budget! { max_depth: YAML_DEPTH, max_aliases: YAML_ALIASES, max_nodes: YAML_NODES };
    let options = serde_saphyr::options! { with_snippet: false, budget: budget };
    let header: Result<Option<Header>, _> = serde_saphyr::from_str_with_options(yaml, options);
    header.map(Option::unwrap_or_default).map_err(|error| {
        format!("the front matter cannot be read: {}", error.render_with_formatter(&UserMessageFormatter))
    })
}

impl<'de> Deserialize<'de> for Header {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(KeysInAnyCase)
    }
}

struct KeysInAnyCase;

impl<'de> Visitor<'de> for KeysInAnyCase {
    type Value = Header;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the keys `name` and `description`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Header, A::Error> {
        let (mut name, mut description) = (None, None);
        while let Some(key) = map.next_key::<String>()? {
            let slot = match key.to_ascii_lowercase().as_str() {
                "name" => &mut name,
                "description" => &mut description,
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            if slot.replace(map.next_value::<Option<String>>()?.unwrap_or_default()).is_some() {
                return Err(A::Error::custom(format!("`{key}` is given twice")));
            }
        }
        Ok(Header { name: name.unwrap_or_default(), description: description.unwrap_or_default() })
    }
}
