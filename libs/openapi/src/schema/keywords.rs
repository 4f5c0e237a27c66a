//! The keywords that are kept, and those of OpenAPI's own that have a counterpart.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Schema;
use crate::{document::items, operation::shortened};

pub(super) enum Holds {
    Schema,
    List,
    Map,
    Data,
}

const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const NUMBERS: [&str; 4] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

pub(super) fn holds(keyword: &str) -> Option<Holds> {
    Some(match keyword {
        "items" | "contains" | "additionalProperties" | "propertyNames" | "not" | "if" | "then" | "else" => {
            Holds::Schema
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Holds::List,
        "properties" | "patternProperties" | "dependentSchemas" => Holds::Map,
        "type" | "enum" | "const" | "default" | "required" | "title" | "description" | "format" | "pattern" => {
            Holds::Data
        }
        "multipleOf" | "uniqueItems" | "deprecated" | "readOnly" => Holds::Data,
        _ if NUMBERS.contains(&keyword) || COUNTS.contains(&keyword) => Holds::Data,
        _ => return None,
    })
}

/// Real documents have `type: file` or `required: true`, and one such would spoil the whole tool.
pub(super) fn data(keyword: &str, value: &Value) -> Option<Value> {
    let is_type = |kind: &Value| kind.as_str().is_some_and(|kind| TYPES.contains(&kind));
    let is_valid = match keyword {
        "title" | "description" => return value.as_str().map(|text| shortened(text).into()),
        "required" => return distinct(items(value)),
        "type" if value.is_array() => return distinct(items(value)).filter(|kinds| items(kinds).iter().all(is_type)),
        "type" => is_type(value),
        "enum" => !items(value).is_empty(),
        "format" | "pattern" => value.is_string(),
        "uniqueItems" | "deprecated" | "readOnly" => value == true,
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        _ if NUMBERS.contains(&keyword) => value.is_number(),
        _ if COUNTS.contains(&keyword) => value.is_u64(),
        _ => true,
    };
    is_valid.then(|| value.clone())
}

/// The strings in a list, once each, if there are any.
pub(super) fn distinct<'a>(list: impl IntoIterator<Item = &'a Value>) -> Option<Value> {
    let mut seen = BTreeSet::new();
    let names: Vec<_> = list.into_iter().filter_map(Value::as_str).filter(|name| seen.insert(*name)).collect();
    (!names.is_empty()).then(|| names.into())
}

pub(super) fn convert_bounds(source: &Value, schema: &mut Schema) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if source[exclusive] == true
            && let Some(bound) = schema.shift_remove(bound)
        {
            schema.insert(exclusive.into(), bound);
        }
    }
}

pub(super) fn allow_null(schema: &mut Schema) {
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string() && *kind != "null") {
        *kind = json!([kind, "null"]);
    }
    let only_null = json!({"type": "null"});
    for (keyword, null) in [("enum", Value::Null), ("anyOf", only_null.clone()), ("oneOf", only_null)] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword)
            && !choices.iter().any(|choice| *choice == null || items(&choice["type"]).iter().any(|kind| kind == "null"))
        {
            choices.push(null);
        }
    }
}

/// Drops read-only properties, and declares those that are only required. This waits until `allOf` is merged, as one
/// part may require what another marks read-only.
pub(super) fn settle_properties(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    schema.shift_remove("readOnly");
    let is_read_only = |property: &Value| property["readOnly"] == true;
    if let Some(Value::Array(mut required)) = schema.shift_remove("required")
        && let Value::Object(properties) = schema.entry("properties").or_insert(json!({}))
    {
        required.retain(|name| {
            name.as_str().is_some_and(|name| !is_read_only(properties.entry(name).or_insert(json!({}))))
        });
        schema.extend(distinct(&required).map(|required| ("required".into(), required)));
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| !is_read_only(property));
    }
    for (keyword, value) in schema {
        match (holds(keyword), value) {
            (Some(Holds::Schema), value) => settle_properties(value),
            (Some(Holds::List), Value::Array(list)) => list.iter_mut().for_each(settle_properties),
            (Some(Holds::Map), Value::Object(map)) => map.values_mut().for_each(settle_properties),
            _ => {}
        }
    }
}
