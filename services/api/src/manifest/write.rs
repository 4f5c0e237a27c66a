//! Manifests and definitions as text: YAML, diffs of it, and the JSON Schema.

use remit_domain::{Change, Manifest, ThingKind};
use serde::Serialize;
use serde_json::{Map, Value, json};
use similar::TextDiff;
use utoipa::{PartialSchema, ToSchema};

use crate::http::{Problem, Result};

/// What users wrote under these keys is theirs, nulls and all.
const VERBATIM: [&str; 3] = ["input", "args", "graph"];

/// Without the keys that are null, which means the same as leaving them out.
pub(crate) fn tidy(value: &impl Serialize) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(strip),
            Value::Object(keys) => {
                keys.retain(|_, value| !value.is_null());
                keys.iter_mut()
                    .filter(|(key, _)| !VERBATIM.contains(&key.as_str()))
                    .for_each(|(_, value)| strip(value));
            }
            _ => {}
        }
    }
    let mut value = json!(value);
    strip(&mut value);
    value
}

pub(crate) fn yaml(document: &Value) -> Result<String> {
    serde_saphyr::to_string(document).map_err(Problem::internal)
}

/// A unified diff of their YAML, without the two lines that would name files.
pub(crate) fn diff(old: Option<&Value>, new: Option<&Value>) -> Result<String> {
    let text = |document: Option<&Value>| document.map_or(Ok(String::new()), yaml);
    let (old, new) = (text(old)?, text(new)?);
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    Ok(diff.unified_diff().to_string())
}

pub(super) fn add_diffs(changes: &mut [Change], before: &Manifest, after: &Manifest) -> Result<()> {
    let (before, after) = (tidy(before), tidy(after));
    for change in changes {
        change.diff = Some(diff(part(&before, change), part(&after, change))?);
    }
    Ok(())
}

fn part<'a>(manifest: &'a Value, Change { kind, name, .. }: &Change) -> Option<&'a Value> {
    let section = match kind {
        ThingKind::Auditors
        | ThingKind::Investigators
        | ThingKind::RetentionDays
        | ThingKind::Provisioners
        | ThingKind::MaxActiveRuns => return manifest.get(kind.as_str()),
        ThingKind::Policy => "policies".into(),
        _ => format!("{kind}s"),
    };
    manifest[section].as_array()?.iter().find(|item| item["name"] == **name)
}

/// The manifest's JSON Schema, for editors.
pub fn schema() -> Value {
    let mut parts = Vec::new();
    Manifest::schemas(&mut parts);
    let mut schema = json!(Manifest::schema());
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!("Remit manifest");
    schema["$defs"] = parts.into_iter().map(|(name, part)| (name, json!(part))).collect::<Map<_, _>>().into();
    serde_json::from_str(&schema.to_string().replace("#/components/schemas/", "#/$defs/")).unwrap_or(schema)
}
