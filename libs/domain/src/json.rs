//! JSON that means the same to every reader.
//!
//! Parsers differ on repeated keys and on numbers that do not fit a machine type. The gate, an approver and a tool
//! must all see one value, so both are refused.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::Invalid;

/// Reads the arguments of a tool call. No text at all means no arguments.
pub fn arguments(text: &str) -> Result<Map<String, Value>, Invalid> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let Unambiguous(value) = serde_json::from_str(text).map_err(|error| Invalid(format!("not valid JSON: {error}")))?;
    if let Some(number) = numbers(text).find(|number| !is_exact(number)) {
        return Err(Invalid(format!(
            "not exact: {}",
            Invalid::expected(number, "a number that can be passed on without rounding")
        )));
    }
    match value {
        Value::Object(arguments) => Ok(arguments),
        _ => Err(Invalid("not a JSON object".into())),
    }
}

/// For a field that may be null. In YAML, a key with nothing after it is, and so is a list that is commented out.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// For a field that is newer than its type. Left out, the version before can still read what is stored.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The number tokens of valid JSON.
fn numbers(json: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    let separates = move |letter: char| {
        let in_string = quoted;
        quoted ^= letter == '"' && !escaped;
        escaped = in_string && letter == '\\' && !escaped;
        in_string || !matches!(letter, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    };
    json.split(separates).filter(|token| token.starts_with(|first: char| first.is_ascii_digit() || first == '-'))
}

/// Whether the number is written out again with the same value.
fn is_exact(number: &str) -> bool {
    let significant = |text: &str| -> String {
        let digits: String =
            text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    if number.contains(['.', 'e', 'E']) {
        number.parse::<f64>().is_ok_and(|value| significant(&format!("{value:e}")) == significant(number))
    } else {
        number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
    }
}

/// A JSON value in which no object has a key twice.
#[derive(Debug)]
pub struct Unambiguous(pub Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NoRepeats).map(Self)
    }
}

struct NoRepeats;

impl<'de> Visitor<'de> for NoRepeats {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(Unambiguous(item)) = items.next_element()? {
            array.push(item);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = pairs.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format_args!("the key `{}` is given twice", key.escape_debug())));
            }
            object.insert(key, pairs.next_value::<Unambiguous>()?.0);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed_on(text: &str) -> Result<String, String> {
        arguments(text).map(|map| Value::from(map).to_string()).map_err(|error| error.0)
    }

    #[test]
    fn numbers_keep_their_digits_or_are_refused() {
        assert_eq!(passed_on(r#"{"n":9007199254740993}"#).unwrap(), r#"{"n":9007199254740993}"#);
        assert_eq!(passed_on(r#"{"n":[0.10,-2.5e3,true]}"#).unwrap(), r#"{"n":[0.1,-2500.0,true]}"#);
        for number in ["123456789012345678901234567890", "0.12345678901234567890123", "9007199254740993.0", "1e-999"] {
            assert!(passed_on(&format!(r#"{{"n":{number}}}"#)).unwrap_err().contains("rounding"), "{number}");
        }
    }

    #[test]
    fn digits_in_a_string_are_not_a_number() {
        let text = r#"{"a\\":"\" 123456789012345678901234567890"}"#;
        assert_eq!(passed_on(text).unwrap(), text);
    }

    #[test]
    fn a_repeated_key_is_refused_at_any_depth_and_in_any_spelling() {
        assert!(passed_on(r#"{"a":[{"b":1,"\u0062":2}]}"#).unwrap_err().contains("`b` is given twice"));
    }

    #[test]
    fn only_an_object_or_nothing_is_arguments() {
        assert_eq!(passed_on(" ").unwrap(), "{}");
        for text in ["[1]", "null", r#"{"sku":"K"#, r#"{"note":"ok \ud83c"}"#] {
            assert!(passed_on(text).is_err(), "{text}");
        }
    }
}
