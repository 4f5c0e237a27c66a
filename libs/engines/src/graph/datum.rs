//! A JSON value, and the same as expressions see it.

use std::collections::HashMap;

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt},
    value::Val,
};
use remit_domain::limits;
use serde_json::{Map, Number, Value};

/// Below it, a double holds every whole number.
const EXACT: f64 = (1u64 << 53) as f64;

pub(super) struct Datum {
    pub(super) json: Value,
    pub(super) cel: Box<dyn Val>,
}

impl Datum {
    pub(super) fn new(json: Value) -> Self {
        Self::typed(json, &Value::Null)
    }

    pub(super) fn of(value: &dyn Val) -> Result<Self, String> {
        let json = to_json(value, 0)?;
        let cel = cel::Value::try_from(value).and_then(Box::<dyn Val>::try_from).map_err(|error| error.to_string())?;
        Ok(Self { json, cel })
    }

    /// CEL does no arithmetic between whole numbers and doubles, and JSON does not tell them apart. The schema does.
    pub(super) fn typed(json: Value, schema: &Value) -> Self {
        Self { cel: to_cel(&json, schema), json }
    }
}

fn to_cel(json: &Value, schema: &Value) -> Box<dyn Val> {
    match json {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Number(number) => {
            let is = |word: &str| {
                schema["type"] == word || schema["type"].as_array().is_some_and(|all| all.contains(&word.into()))
            };
            let double = number.as_f64().unwrap_or_default();
            match (number.as_i64(), number.as_u64()) {
                _ if is("number") => Box::new(CelDouble::from(double)),
                (Some(whole), _) => Box::new(CelInt::from(whole)),
                (None, Some(large)) => Box::new(CelUInt::from(large)),
                _ if is("integer") && double.abs() < EXACT => Box::new(CelInt::from(double as i64)),
                _ => Box::new(CelDouble::from(double)),
            }
        }
        Value::Array(items) => {
            Box::new(CelList::from(Vec::from_iter(items.iter().map(|item| to_cel(item, &schema["items"])))))
        }
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| {
                let schema = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                (CelMapKey::from(name.clone()), to_cel(value, schema))
            };
            Box::new(CelMap::from(HashMap::from_iter(fields.iter().map(field))))
        }
    }
}

/// A map's keys come out in order, so that the same state always makes the same call.
pub(super) fn to_json(value: &dyn Val, depth: usize) -> Result<Value, String> {
    if depth > limits::SCHEMA_DEPTH {
        return Err(format!("a value has up to {} levels", limits::SCHEMA_DEPTH));
    }
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.inner().iter().map(|item| to_json(item.as_ref(), depth + 1)).collect();
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        let mut fields = Vec::new();
        for (key, value) in map.inner() {
            let key = key.inner().downcast_ref::<CelString>().ok_or("a map's keys must be strings")?;
            fields.push((key.inner().to_owned(), value));
        }
        fields.sort_by(|(one, _), (other, _)| one.cmp(other));
        let fields = fields.into_iter().map(|(key, value)| Ok((key, to_json(value.as_ref(), depth + 1)?)));
        return fields.collect::<Result<Map<_, _>, String>>().map(Value::Object);
    }
    match cel::Value::try_from(value) {
        Ok(cel::Value::Null) => Ok(Value::Null),
        Ok(cel::Value::Bool(truth)) => Ok(truth.into()),
        Ok(cel::Value::Int(whole)) => Ok(whole.into()),
        Ok(cel::Value::UInt(whole)) => Ok(whole.into()),
        Ok(cel::Value::Float(double)) => number(double),
        Ok(cel::Value::String(text)) => Ok(text.as_str().into()),
        _ => Err(format!("a value of the type {} is no JSON", value.get_type().name())),
    }
}

pub(super) fn number(double: f64) -> Result<Value, String> {
    if double.fract() == 0.0 && double.abs() < EXACT {
        return Ok((double as i64).into());
    }
    Number::from_f64(double).map(Value::Number).ok_or_else(|| format!("{double} is no number in JSON"))
}

/// Whole numbers stay exact.
pub(super) fn add(one: &Value, other: &Value) -> Result<Value, String> {
    match (one.as_i64().zip(other.as_i64()), one.as_f64().zip(other.as_f64())) {
        (Some((one, other)), _) => one.checked_add(other).map(Value::from).ok_or_else(|| "a sum is too large".into()),
        (None, Some((one, other))) => number(one + other),
        (None, None) => Err("only numbers can be summed".into()),
    }
}
