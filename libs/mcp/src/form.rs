//! A server's question, and a person's plain answer to it.

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use crate::Object;

pub(crate) const METHOD: &str = "elicitation/create";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub message: String,
    /// The form: a JSON schema of an object with flat properties.
    pub schema: Object,
}

impl Question {
    /// `None` for any request but a form.
    pub(crate) fn from_request(request: &Value) -> Option<Self> {
        let params = &request["params"];
        if request["method"] != METHOD || params["mode"].as_str().is_some_and(|mode| mode != "form") {
            return None;
        }
        let schema = params["requestedSchema"].as_object()?.clone();
        Some(Self { message: params["message"].as_str()?.into(), schema })
    }
}

pub(crate) fn reply(answer: Option<Object>) -> Value {
    match answer {
        Some(content) => json!({"action": "accept", "content": content}),
        None => json!({"action": "decline"}),
    }
}

/// A person's plain answer as the form's content, with the form's defaults filled in.
///
/// A JSON object is taken as it is. Other text is the value of the form's one property, or of the only one that it
/// requires. `None` is for "decline", and for "no" to a form with no properties. An error says what does not fit.
pub fn read_answer(schema: &Object, text: &str) -> Result<Option<Object>, String> {
    let text = text.trim();
    let fields = fields(schema);
    let mut content = match serde_json::from_str::<Object>(text) {
        Ok(content) => content,
        Err(_) if word(text) == "decline" => return Ok(None),
        Err(_) if fields.is_empty() => {
            return yes_or_no(text).map(|yes| yes.then(Object::new)).ok_or_else(|| "Answer yes or no.".into());
        }
        Err(_) => {
            let field = only(&fields)?;
            Object::from_iter([(field.name.into(), read_value(field.schema, text))])
        }
    };
    for Field { name, schema, required } in fields {
        match (content.get(name), &schema["default"]) {
            (Some(value), _) => check(schema, value).map_err(|wanted| format!("`{name}` must be {wanted}."))?,
            (None, Value::Null) if required => return Err(format!("`{name}` is required.")),
            (None, Value::Null) => {}
            (None, default) => drop(content.insert(name.into(), default.clone())),
        }
    }
    Ok(Some(content))
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    required: bool,
}

fn fields(schema: &Object) -> Vec<Field<'_>> {
    let required = schema.get("required").map_or(&[][..], list);
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties.map(|(name, schema)| Field { name, schema, required: required.iter().any(|it| it == name) }).collect()
}

fn only<'a>(fields: &'a [Field<'a>]) -> Result<&'a Field<'a>, String> {
    let required: Vec<_> = fields.iter().filter(|field| field.required).collect();
    if let ([field], _) | (_, &[field]) = (fields, required.as_slice()) {
        return Ok(field);
    }
    let names: Vec<_> = fields.iter().map(|field| format!("`{}`", field.name)).collect();
    Err(format!("Answer with a JSON object, whose fields are {}.", names.join(", ")))
}

/// Text that is not of the field's type stays text, for `check` to refuse.
fn read_value(schema: &Value, text: &str) -> Value {
    let choices = choices(schema);
    let exact = choices.iter().find(|choice| choice.value == text);
    let same = |name: &str| name.to_lowercase() == text.to_lowercase();
    let named = || choices.iter().find(|choice| same(&plain(choice.value)));
    let titled = || choices.iter().find(|choice| choice.title.is_some_and(same));
    if let Some(choice) = exact.or_else(named).or_else(titled) {
        return choice.value.clone();
    }
    let typed = match schema["type"].as_str() {
        Some("boolean") => yes_or_no(text).map(Value::Bool),
        Some("number" | "integer") => text.parse::<Number>().ok().map(Value::Number),
        Some("array") => Some(serde_json::from_str(text).map_or_else(|_| read_list(schema, text), Value::Array)),
        _ => None,
    };
    typed.unwrap_or_else(|| text.into())
}

fn read_list(schema: &Value, text: &str) -> Value {
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| read_value(&schema["items"], item)).collect()
}

/// The error is what the value should have been. Formats and patterns are left to the server.
fn check(schema: &Value, value: &Value) -> Result<(), String> {
    let choices = choices(schema);
    if !choices.is_empty() && choices.iter().all(|choice| choice.value != value) {
        let names: Vec<_> = choices.iter().map(|choice| plain(choice.value)).collect();
        return Err(format!("one of {}", names.join(", ")));
    }
    let within = |size: f64, least: &str, most: &str, unit: &str| match (schema[least].as_f64(), schema[most].as_f64())
    {
        (Some(least), _) if size < least => Err(format!("at least {least}{unit}")),
        (_, Some(most)) if size > most => Err(format!("at most {most}{unit}")),
        _ => Ok(()),
    };
    match schema["type"].as_str() {
        Some("boolean") if !value.is_boolean() => Err("yes or no (true or false in JSON)".into()),
        Some("number") => within(value.as_f64().ok_or("a number")?, "minimum", "maximum", ""),
        Some("integer") => {
            within(value.as_f64().filter(|it| it.fract() == 0.0).ok_or("a whole number")?, "minimum", "maximum", "")
        }
        Some("string") => {
            within(value.as_str().ok_or("text")?.chars().count() as f64, "minLength", "maxLength", " characters long")
        }
        Some("array") => {
            let items = value.as_array().ok_or("a list")?;
            let each = items.iter().try_for_each(|item| check(&schema["items"], item));
            each.map_err(|wanted| format!("a list, with each item {wanted}"))?;
            within(items.len() as f64, "minItems", "maxItems", " items long")
        }
        _ => Ok(()),
    }
}

struct Choice<'a> {
    value: &'a Value,
    title: Option<&'a str>,
}

fn choices(schema: &Value) -> Vec<Choice<'_>> {
    let values = list(&schema["enum"]).iter().enumerate();
    let listed = values.map(|(index, value)| Choice { value, title: schema["enumNames"][index].as_str() });
    let options = list(&schema["oneOf"]).iter().chain(list(&schema["anyOf"]));
    let titled = options.filter_map(|it| Some(Choice { value: it.get("const")?, title: it["title"].as_str() }));
    listed.chain(titled).collect()
}

fn yes_or_no(text: &str) -> Option<bool> {
    match word(text).as_str() {
        "yes" | "y" | "true" | "ok" | "accept" => Some(true),
        "no" | "n" | "false" => Some(false),
        _ => None,
    }
}

fn word(text: &str) -> String {
    text.trim_end_matches(['.', '!']).to_lowercase()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
