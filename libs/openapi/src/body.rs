//! An operation's request body, in either version's terms.

use serde_json::{Map, Value, json};

use crate::{
    document::{Document, items},
    names,
    operation::Operation,
    parameters::{Parameter, is_nested},
    schema::Schemas,
};

const FORM: &str = "application/x-www-form-urlencoded";

pub(crate) struct Body {
    pub(crate) schema: Value,
    pub(crate) is_required: bool,
    pub(crate) is_form: bool,
}

impl Body {
    pub(crate) fn of<'a>(operation: &Operation<'a>, schemas: &mut Schemas<'a, '_>) -> Result<Option<Self>, String> {
        let Some(body) = operation.own.get("requestBody") else { return Ok(None) };
        let body = schemas.follow(body)?;
        let Some(content) = body["content"].as_object().filter(|content| !content.is_empty()) else { return Ok(None) };
        schemas.budget.spend(content.len(), 0)?;
        let (media_type, is_form) = choose(content.keys().map(String::as_str).collect())?;
        let schema = schemas.convert(&content[media_type]["schema"], body)?;
        Ok(Some(Self { schema, is_required: body["required"] == true, is_form }))
    }

    /// In Swagger, it is one `body` parameter, or any number of `formData` ones.
    pub(crate) fn of_parameters<'a>(
        document: &Document<'a>,
        operation: &Operation<'a>,
        parameters: &[Parameter<'a>],
        schemas: &mut Schemas<'a, '_>,
    ) -> Result<Option<Self>, String> {
        let Some(first) = parameters.first() else { return Ok(None) };
        let consumes = items(operation.own.get("consumes").unwrap_or(&document.root["consumes"]));
        schemas.budget.spend(consumes.len(), 0)?;
        let offered: Vec<_> = consumes.iter().filter_map(Value::as_str).collect();
        if first.place == "body" {
            let is_form = !offered.is_empty() && choose(offered)?.1;
            let schema = schemas.convert(first.schema(), first.own)?;
            return Ok(Some(Self { schema, is_required: first.is_required(), is_form }));
        }
        let offers = |start: &str| offered.iter().any(|media_type| media_type.starts_with(start));
        if parameters.iter().any(|field| field.own["type"] == "file") || (offers("multipart/") && !offers(FORM)) {
            return Err(unsupported("multipart"));
        }
        let mut properties = Map::new();
        for field in parameters {
            properties.insert(field.name.to_owned(), schemas.convert(field.schema(), field.own)?);
        }
        let required: Vec<_> = parameters.iter().filter(|field| field.is_required()).map(|field| field.name).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Ok(Some(Self { schema, is_required: !required.is_empty(), is_form: true }))
    }

    pub(crate) fn requires(&self, property: &str) -> bool {
        items(&self.schema["required"]).iter().any(|name| name == property)
    }

    /// Takes out the fields that a form cannot hold, and returns their names.
    pub(crate) fn take_nested_fields(&mut self) -> Vec<String> {
        let mut nested = Vec::new();
        if let Some(Value::Object(fields)) = self.schema.get_mut("properties").filter(|_| self.is_form) {
            nested.extend(fields.iter().filter(|(_, field)| is_nested(field)).map(|(name, _)| name.clone()));
            fields.retain(|_, field| !is_nested(field));
        }
        nested
    }

    /// The properties, if nothing is lost by making each an argument.
    pub(crate) fn plain_properties(&self) -> Option<&Map<String, Value>> {
        let is_plain = |(keyword, value): (&String, &Value)| match keyword.as_str() {
            "type" => value == "object" || *value == json!(["object", "null"]),
            "additionalProperties" => value == false,
            other => ["properties", "required", "title", "description", "deprecated", "default"].contains(&other),
        };
        let properties = self.schema["properties"].as_object().filter(|properties| !properties.is_empty())?;
        let is_plain = self.schema.as_object()?.iter().all(is_plain);
        (is_plain && properties.keys().all(|name| names::is_argument(name))).then_some(properties)
    }
}

/// The media type to send, and whether it is a form. A tool cannot set `Content-Type`, so `+json` types are out.
fn choose(offered: Vec<&str>) -> Result<(&str, bool), String> {
    let find = |wanted: &str| {
        let is_wanted =
            |offer: &&str| offer.split(';').next().is_some_and(|bare| bare.trim().eq_ignore_ascii_case(wanted));
        offered.iter().copied().find(is_wanted).map(|offer| (offer, wanted == FORM))
    };
    ["application/json", FORM, "application/*+json", "application/*", "*/*"].into_iter().find_map(find).ok_or_else(
        || {
            let first = offered.first().copied().unwrap_or_default();
            unsupported(if first.starts_with("multipart/") { "multipart" } else { first })
        },
    )
}

fn unsupported(kind: &str) -> String {
    format!("{kind} bodies are not supported")
}
