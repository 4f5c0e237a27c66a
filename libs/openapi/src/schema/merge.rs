//! Merges `allOf`, which documents use for inheritance. One object is easier for a model, a policy and an admin.

use serde_json::Value;

use super::{Schema, keywords::distinct};
use crate::document::items;

/// They constrain nothing, so the first one can stand.
const NOTES: [&str; 4] = ["title", "description", "default", "format"];

/// `target` is what the schema's `$ref` leads to. Parts that disagree with the rest stay in `allOf`.
pub(super) fn all_of(schema: &mut Schema, target: Option<Schema>) {
    let parts = schema.shift_remove("allOf");
    if let Some(mut target) = target {
        // What stands beside a `$ref` refines its target.
        absorb(&mut target, std::mem::take(schema), true);
        *schema = target;
    }
    let Some(Value::Array(parts)) = parts else { return };
    let mut apart = Vec::new();
    for part in parts {
        match part {
            Value::Object(part) if agrees(schema, &part) => absorb(schema, part, false),
            part => apart.push(part),
        }
    }
    if !apart.is_empty()
        && let Value::Array(parts) = schema.entry("allOf").or_insert(Value::Array(Vec::new()))
    {
        parts.extend(apart);
    }
}

fn agrees(schema: &Schema, part: &Schema) -> bool {
    part.iter().all(|(keyword, new)| match (keyword.as_str(), schema.get(keyword)) {
        ("properties", Some(old)) => new
            .as_object()
            .into_iter()
            .flatten()
            .all(|(name, new)| old[name].as_object().zip(new.as_object()).is_none_or(|(old, new)| agrees(old, new))),
        ("required", _) | (_, None) => true,
        (keyword, Some(old)) => old == new || NOTES.contains(&keyword),
    })
}

fn absorb(schema: &mut Schema, part: Schema, part_wins: bool) {
    for (keyword, new) in part {
        match (keyword.as_str(), schema.get_mut(&keyword), new) {
            ("properties", Some(Value::Object(old)), Value::Object(new)) => {
                for (name, new) in new {
                    match (old.get_mut(&name), new) {
                        (Some(Value::Object(old)), Value::Object(new)) => absorb(old, new, part_wins),
                        (_, new) => drop(old.insert(name, new)),
                    }
                }
            }
            ("required", Some(old), new) => *old = distinct(items(old).iter().chain(items(&new))).unwrap_or(new),
            (_, Some(_), _) if !part_wins => {}
            (_, _, new) => drop(schema.insert(keyword, new)),
        }
    }
}
