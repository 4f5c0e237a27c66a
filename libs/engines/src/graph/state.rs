//! State keys: what each may hold, and how writes are folded into it.

use std::sync::Arc;

use remit_domain::{
    Provenance, Reducer, did_you_mean, limits,
    schema::{self, Validator},
};
use serde_json::{Map, Value, json};

use super::{
    Flaw,
    datum::{self, Datum},
    ensure,
    expression::Expression,
    fuel::Fuel,
};

/// What a node's own expressions call its outcome.
pub(super) const RESULT: [&str; 2] = ["result", "text"];
/// What they call one part of a fan-out.
pub(super) const ITEM: [&str; 2] = ["item", "index"];

pub(super) struct Key {
    pub(super) name: String,
    pub(super) reducer: Option<Reducer>,
    /// Without one, it is null until it is written.
    pub(super) initial: Option<Arc<Datum>>,
    pub(super) has_default: bool,
    schema: Value,
    validator: Validator,
    /// For the items or the fields of one write.
    of_parts: Validator,
}

/// What a key holds in a run. Its label follows it.
#[derive(Clone)]
pub(super) struct Slot {
    pub(super) datum: Arc<Datum>,
    pub(super) provenance: Arc<Provenance>,
}

impl Key {
    pub(super) fn compile(name: &str, written: &Map<String, Value>) -> Result<Self, Flaw> {
        let is_word = Expression::compile(name, &[name]).is_ok_and(|read| read.variables.contains(name));
        ensure(
            is_word && !RESULT.contains(&name),
            "",
            "a key's name is a word that means nothing else in an expression",
        )?;
        const KEYWORDS: [&str; 3] = ["reducer", "default", "properties"];
        for word in written.keys().filter(|word| {
            !KEYWORDS.contains(&word.as_str()) && !word.ends_with("Properties") && *word != "propertyNames"
        }) {
            let hint = did_you_mean(word, KEYWORDS);
            ensure(hint.is_empty(), super::step(word), format!("there is no such keyword{hint}"))?;
        }
        let mut schema = written.clone();
        let reducer = schema.remove("reducer").map(serde_json::from_value).transpose();
        let reducer = reducer.map_err(|error| Flaw::new("/reducer", error.to_string()))?;
        let validator = schema::validator_of_any(&schema).map_err(|error| Flaw::new(error.pointer, error.message))?;
        let (types, empty): (&[&str], _) = match reducer {
            Some(Reducer::Append) => (&["array"], Some(json!([]))),
            Some(Reducer::Merge) => (&["object"], Some(json!({}))),
            Some(Reducer::Sum) => (&["integer", "number"], Some(json!(0))),
            Some(Reducer::Min | Reducer::Max) => (&["integer", "number"], None),
            None => (&[], None),
        };
        let fits = types.is_empty() || schema.get("type").is_none_or(|given| types.iter().any(|fit| given == fit));
        ensure(fits, "/reducer", format!("that is for a key of the type {}", types.join(" or ")))?;
        let (default, schema) = (schema.remove("default"), schema::written_out(&schema).unwrap_or_default());
        let mut parts = schema.clone();
        parts.retain(|word, _| {
            ["items", "properties", "propertyNames", "patternProperties", "additionalProperties"].contains(&&**word)
        });
        let of_parts = schema::validator_of_any(&parts).map_err(|error| Flaw::new(error.pointer, error.message))?;
        let has_default = default.is_some();
        let mut key =
            Self { name: name.into(), reducer, initial: None, has_default, schema: schema.into(), validator, of_parts };
        key.initial = match default {
            Some(value) => Some(key.hold(value, &mut Fuel::default()).map_err(|fault| Flaw::new("/default", fault))?),
            None => empty.map(|value| Arc::new(Datum::typed(value, &key.schema))),
        };
        Ok(key)
    }

    /// The value as the key would hold it, if it fits.
    pub(super) fn hold(&self, value: Value, fuel: &mut Fuel) -> Result<Arc<Datum>, String> {
        fuel.pay(written(&value).map_err(|fault| format!("`{}` is too large: {fault}", self.name))?.len() / 8)?;
        Ok(Arc::new(Datum::typed(self.fitting(&self.validator, value)?, &self.schema)))
    }

    fn fitting(&self, validator: &Validator, value: Value) -> Result<Value, String> {
        let misfit = |problems| Err(format!("`{}` does not fit its schema: {problems}", self.name));
        schema::misfits(validator, &value).map_or(Ok(value), misfit)
    }

    /// As far as one write can be checked by itself, so that its node can take its edge for errors.
    pub(super) fn check(&self, write: Value) -> Result<Value, String> {
        match self.reducer {
            None => self.fitting(&self.validator, write),
            Some(Reducer::Append) if !write.is_array() => self.fitting(&self.of_parts, json!([write])),
            Some(Reducer::Merge) if !write.is_object() => Err(format!("`{}` takes an object", self.name)),
            Some(Reducer::Sum | Reducer::Min | Reducer::Max) if !write.is_number() => {
                Err(format!("`{}` takes a number", self.name))
            }
            Some(_) => self.fitting(&self.of_parts, write),
        }
    }

    /// `write` is as `check` has left it.
    pub(super) fn fold(&self, held: Value, write: Value) -> Result<Value, String> {
        Ok(match (self.reducer, held, write) {
            (None, _, write) => write,
            (Some(Reducer::Append), Value::Array(mut all), Value::Array(more)) => {
                all.extend(more);
                all.into()
            }
            (Some(Reducer::Merge), Value::Object(mut all), Value::Object(more)) => {
                all.extend(more);
                all.into()
            }
            (Some(Reducer::Append | Reducer::Merge), ..) => {
                return Err(format!("`{}` holds what its reducer cannot add to", self.name));
            }
            (Some(Reducer::Sum), held, write) => datum::add(&held, &write)?,
            (Some(reducer), held, write) => {
                let is_better = held.is_null() || (write.as_f64() < held.as_f64()) == (reducer == Reducer::Min);
                if is_better { write } else { held }
            }
        })
    }
}

pub(super) fn written(value: &Value) -> Result<String, String> {
    let text = value.to_string();
    (text.len() <= limits::STATE_BYTES)
        .then_some(text)
        .ok_or_else(|| format!("a value has up to {} bytes", limits::STATE_BYTES))
}
