//! The document as a whole: its version, its references and its security schemes.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{budget::Budget, limits};

pub(crate) struct Document<'a> {
    pub(crate) root: &'a Value,
    pub(crate) is_swagger: bool,
    /// Where API keys go, as a place and a name in lower case.
    keys: BTreeSet<(&'a str, String)>,
}

impl<'a> Document<'a> {
    pub(crate) fn new(root: &'a Value) -> Result<Self, String> {
        // YAML reads an unquoted `3.0` as a number.
        let version = match root.get("openapi").or(root.get("swagger")) {
            Some(Value::String(version)) => version.clone(),
            Some(Value::Number(version)) => version.to_string(),
            _ => return Err("this is not an OpenAPI document: it has no `openapi` or `swagger` version".into()),
        };
        let is_swagger = match version.split('.').take(2).collect::<Vec<_>>()[..] {
            ["2"] | ["2", "0"] => true,
            ["3"] | ["3", "0" | "1"] => false,
            _ => return Err(format!("version {version} is not supported; use OpenAPI 3.0 or 3.1, or Swagger 2.0")),
        };
        let mut document = Self { root, is_swagger, keys: BTreeSet::new() };
        let schemes = if is_swagger { &root["securityDefinitions"] } else { &root["components"]["securitySchemes"] };
        for scheme in schemes.as_object().into_iter().flat_map(|schemes| schemes.values()) {
            if let Ok(scheme) = document.follow(scheme, &mut Budget::default())
                && let (Some(place), Some(name)) = (scheme["in"].as_str(), scheme["name"].as_str())
            {
                document.keys.insert((place, name.to_ascii_lowercase()));
            }
        }
        Ok(document)
    }

    pub(crate) fn is_key(&self, place: &str, name: &str) -> bool {
        self.keys.contains(&(place, name.to_ascii_lowercase()))
    }

    pub(crate) fn target(&self, reference: &str, budget: &mut Budget) -> Result<&'a Value, String> {
        budget.spend(1, reference.len())?;
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("the remote $ref `{reference}` is not supported; bundle the document first"));
        };
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| format!("the $ref `{reference}` points to nothing"))
    }

    /// The value itself, or what its references lead to.
    pub(crate) fn follow(&self, mut value: &'a Value, budget: &mut Budget) -> Result<&'a Value, String> {
        for _ in 0..limits::REFERENCE_CHAIN {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference, budget)?;
        }
        Err(format!("the $ref {} leads only to other references", value["$ref"]))
    }
}

/// None, if the value is no list.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
