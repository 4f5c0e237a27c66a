//! JSON Schemas that tenants write: their validators, and their form with all references written out.
//!
//! Validators follow references without bound, so one tenant's schema could overflow a worker's stack or keep it busy
//! for ever. A schema that can be written out within the limits can do neither.

pub use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::{Invalid, limits};

/// What is wrong with a schema, and the JSON pointer to where.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SchemaError {
    pub pointer: String,
    pub message: String,
}

/// For arguments and outputs, which are objects.
pub fn validator(schema: &Map<String, Value>) -> Result<Validator, SchemaError> {
    if schema.get("type").and_then(Value::as_str) != Some("object") {
        return Err(SchemaError { pointer: String::new(), message: "the schema must have `type: object`".into() });
    }
    validator_of_any(schema)
}

pub fn validator_of_any(schema: &Map<String, Value>) -> Result<Validator, SchemaError> {
    written_out(schema).map_err(|error| SchemaError { pointer: String::new(), message: error.0 })?;
    let patterns = jsonschema::PatternOptions::fancy_regex().size_limit(1 << 20).backtrack_limit(100_000);
    jsonschema::options().with_pattern_options(patterns).build(&Value::Object(schema.clone())).map_err(|error| {
        let pointer = error.instance_path().as_str().to_owned();
        let message = match pointer.ends_with("/type") {
            true => "a type in JSON Schema is string, integer, number, boolean, array, object or null".into(),
            false => format!("not valid in JSON Schema: {error}"),
        };
        SchemaError { pointer, message }
    })
}

/// The first few ways in which a value does not fit, with none of its content.
pub fn misfits(schema: &Validator, value: &Value) -> Option<String> {
    let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => error.masked_with(if value.is_object() { "the object" } else { "the value" }).to_string(),
        path => error.masked_with(format!("`{path}`")).to_string(),
    };
    let problems: Vec<String> = schema.iter_errors(value).take(5).map(describe).collect();
    (!problems.is_empty()).then(|| problems.join("; "))
}

/// Keys beside a `$ref` are laid over what it refers to. Definitions appear only where they are used.
pub fn written_out(schema: &Map<String, Value>) -> Result<Map<String, Value>, Invalid> {
    let root = Value::Object(schema.clone());
    Writer { root: &root, parts: 0 }.object(schema, 0)
}

struct Writer<'a> {
    root: &'a Value,
    parts: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<Value, Invalid> {
        self.parts += 1;
        if self.parts > limits::SCHEMA_PARTS || depth > limits::SCHEMA_DEPTH {
            let (parts, depth) = (limits::SCHEMA_PARTS, limits::SCHEMA_DEPTH);
            return Err(Invalid(format!(
                "with each `$ref` written out, a schema has up to {parts} values in {depth} levels, so it cannot refer to itself"
            )));
        }
        Ok(match value {
            Value::Object(object) => self.object(object, depth)?.into(),
            Value::Array(items) => items.iter().map(|item| self.value(item, depth + 1)).collect::<Result<_, _>>()?,
            plain => plain.clone(),
        })
    }

    fn object(&mut self, object: &Map<String, Value>, depth: usize) -> Result<Map<String, Value>, Invalid> {
        let mut written = Map::new();
        if let Some(reference) = object.get("$ref").and_then(Value::as_str) {
            let target = reference
                .strip_prefix('#')
                .filter(|pointer| !pointer.contains('%'))
                .and_then(|pointer| self.root.pointer(pointer));
            let target = target.ok_or_else(|| {
                Invalid::expected(reference, "a `$ref` to a part of this schema, such as `#/$defs/name`")
            })?;
            if let Value::Object(target) = self.value(target, depth + 1)? {
                written = target;
            }
        }
        for (key, value) in object {
            match key.as_str() {
                "$ref" if value.is_string() => {}
                "$defs" | "definitions" if depth == 0 => {}
                "$id" if depth == 0 => {}
                "id" if depth > 0 && value.is_string() && self.root["$schema"].to_string().contains("draft-04") => {
                    return Err(Invalid("`id` is not supported here".into()));
                }
                "$id" | "$dynamicRef" | "$recursiveRef" if value.is_string() => {
                    return Err(Invalid(format!("`{key}` is not supported here")));
                }
                _ => drop(written.insert(key.clone(), self.value(value, depth + 1)?)),
            }
        }
        Ok(written)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn write(schema: &Value) -> Result<Value, Invalid> {
        written_out(schema.as_object().unwrap()).map(Value::from)
    }

    #[test]
    fn a_reference_is_replaced_by_its_target() {
        let schema = json!({"properties": {"n": {"$ref": "#/$defs/count", "title": "N"}}, "$defs": {"count": {"type": "integer"}}});
        assert_eq!(write(&schema), Ok(json!({"properties": {"n": {"type": "integer", "title": "N"}}})));
    }

    #[test]
    fn a_schema_that_loops_chains_doubles_or_points_outside_is_refused() {
        let chain = |length: usize, link: fn(Value) -> Value| {
            let links = (0..length).map(|at| (format!("d{at}"), link(json!({"$ref": format!("#/$defs/d{}", at + 1)}))));
            json!({"$ref": "#/$defs/d0", "$defs": links.chain([(format!("d{length}"), json!({}))]).collect::<Map<_, _>>()})
        };
        assert!(write(&chain(10, |next| next)).is_ok());
        for schema in [
            json!({"properties": {"child": {"$ref": "#"}}}),
            chain(limits::SCHEMA_DEPTH, |next| next),
            chain(15, |next| json!({"anyOf": [next, next]})),
            json!({"$ref": "https://schemas.example/a.json"}),
            json!({"$schema": "http://json-schema.org/draft-04/schema#", "items": {"id": "other"}}),
            json!({"items": {"$dynamicRef": "#node"}}),
        ] {
            assert!(write(&schema).is_err(), "{schema}");
        }
    }
}
