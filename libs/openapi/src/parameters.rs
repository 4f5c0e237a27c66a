//! An operation's parameters, and how a template can send each.

use serde_json::Value;

use crate::{
    budget::Budget,
    document::{Document, items},
    limits,
    operation::Operation,
    schema::may_be,
};

/// Remit sets these itself, and the model must not.
const RESERVED_HEADERS: [&str; 10] = [
    "accept",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "idempotency-key",
    "proxy-authorization",
    "transfer-encoding",
];

pub(crate) struct Parameter<'a> {
    pub(crate) name: &'a str,
    /// Its `in`.
    pub(crate) place: &'a str,
    pub(crate) own: &'a Value,
}

/// The path's and the operation's, which win, without those that carry credentials.
pub(crate) fn of<'a>(
    document: &Document<'a>,
    operation: &Operation<'a>,
    budget: &mut Budget,
) -> Result<Vec<Parameter<'a>>, String> {
    let (shared, own) = (items(&operation.shared["parameters"]), items(&operation.own["parameters"]));
    if shared.len() + own.len() > limits::PARAMETERS {
        return Err(format!("it has more than {} parameters", limits::PARAMETERS));
    }
    let mut parameters = Vec::<Parameter<'_>>::new();
    for listed in shared.iter().chain(own) {
        let own = document.follow(listed, budget)?;
        let (name, place) = own["name"].as_str().zip(own["in"].as_str()).ok_or("a parameter lacks `name` or `in`")?;
        budget.spend(1, name.len())?;
        let is_same = |other: &str| if place == "header" { other.eq_ignore_ascii_case(name) } else { other == name };
        parameters.retain(|earlier| earlier.place != place || !is_same(earlier.name));
        let is_reserved = place == "header" && RESERVED_HEADERS.into_iter().any(is_same);
        if !is_reserved && !document.is_key(place, name) {
            parameters.push(Parameter { name, place, own });
        }
    }
    Ok(parameters)
}

impl<'a> Parameter<'a> {
    pub(crate) fn is_required(&self) -> bool {
        self.place == "path" || self.own["required"] == true
    }

    /// In Swagger, a parameter is its own schema.
    pub(crate) fn schema(&self) -> &'a Value {
        self.own.get("schema").unwrap_or(self.own)
    }

    /// Whether a list is joined with commas. An error if no template can send the parameter.
    pub(crate) fn joins(&self, schema: &Value, is_swagger: bool) -> Result<bool, String> {
        let (place, is_list) = (self.place, may_be(schema, "array"));
        let is_token = |letter: char| letter.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(letter);
        let unsupported = |what: &str| Err(format!("{what} parameters are not supported"));
        if !matches!(place, "path" | "query" | "header") {
            return unsupported(place);
        } else if self.name.is_empty() || (place == "header" && !self.name.chars().all(is_token)) {
            return Err("the name is not valid".into());
        } else if self.own.get("content").is_some() {
            return unsupported("serialized");
        } else if is_nested(schema) {
            return unsupported(&format!("object {place}"));
        }
        let style = self.own[if is_swagger { "collectionFormat" } else { "style" }].as_str();
        let explode = self.own["explode"].as_bool();
        match style {
            Some(style @ ("label" | "matrix")) => unsupported(&format!("`{style}`")),
            _ if !is_list => Ok(false),
            None | Some("form") if place == "query" && !is_swagger => Ok(explode == Some(false)),
            None | Some("simple" | "csv") => Ok(true),
            Some("multi") => Ok(false),
            Some("spaceDelimited" | "pipeDelimited") if explode == Some(true) => Ok(false),
            Some(style) => unsupported(&format!("`{style}`")),
        }
    }
}

/// More than a scalar or a list of scalars, which is all that a URL or a form holds.
pub(crate) fn is_nested(schema: &Value) -> bool {
    may_be(schema, "object") || may_be(&schema["items"], "object") || may_be(&schema["items"], "array")
}
