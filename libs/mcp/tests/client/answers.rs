//! A person's plain answer as a form's content.

use remit_mcp::read_answer;
use serde_json::{Value, json};

use crate::object;

fn read(schema: &Value, text: &str) -> Result<Value, String> {
    read_answer(&object(schema.clone()), text).map(|content| json!(content))
}

fn one(property: &Value) -> Value {
    json!({"type": "object", "properties": {"it": property}})
}

#[test]
fn plain_text_takes_the_type_of_the_one_property() {
    let titled = json!([{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]);
    for (property, text, value) in [
        (json!({"type": "string"}), " 42 ", json!("42")),
        (json!({"type": "string"}), "no", json!("no")),
        (json!({"type": "boolean"}), "Yes.", json!(true)),
        (json!({"type": "boolean"}), "no", json!(false)),
        (json!({"type": "integer"}), "-3", json!(-3)),
        (json!({"type": "number"}), "2.5", json!(2.5)),
        (json!({"type": "string", "enum": ["Red", "Green"]}), "gREEN", json!("Green")),
        (json!({"type": "string", "enum": ["m", "M"]}), "M", json!("M")),
        (json!({"type": "string", "enum": ["r", "g"], "enumNames": ["Red", "Green"]}), "green", json!("g")),
        (json!({"type": "string", "oneOf": titled}), "RED", json!("r")),
        (json!({"type": "array", "items": {"anyOf": titled}}), "red, g", json!(["r", "g"])),
    ] {
        assert_eq!(read(&one(&property), text), Ok(json!({"it": value})), "{text}");
    }
}

#[test]
fn an_answer_that_does_not_fit_says_what_would() {
    for (property, text, wanted) in [
        (json!({"type": "boolean"}), "perhaps", "yes or no (true or false in JSON)"),
        (json!({"type": "integer"}), "2.5", "a whole number"),
        (json!({"type": "number"}), "NaN", "a number"),
        (json!({"type": "number", "maximum": 9}), "10", "at most 9"),
        (json!({"type": "string", "minLength": 3}), "éé", "at least 3 characters long"),
        (json!({"type": "string", "enum": ["a", "b"]}), "c", "one of a, b"),
        (json!({"type": "string"}), r#"{"it": 1}"#, "text"),
        (json!({"type": "array", "items": {"enum": ["a"]}}), "a, c", "a list, with each item one of a"),
    ] {
        assert_eq!(read(&one(&property), text), Err(format!("`it` must be {wanted}.")));
    }
}

#[test]
fn plain_text_goes_to_the_only_required_property_and_defaults_fill_the_rest() {
    let properties = json!({"age": {"type": "integer", "default": 30}, "name": {"type": "string"}, "note": {}});
    let schema = json!({"properties": properties, "required": ["name"]});
    assert_eq!(read(&schema, "Ada"), Ok(json!({"name": "Ada", "age": 30})));
    assert_eq!(read(&schema, r#"{"name": "Ada", "age": 36}"#), Ok(json!({"name": "Ada", "age": 36})));
    assert_eq!(read(&schema, "{}"), Err("`name` is required.".into()));
}

#[test]
fn a_form_of_several_properties_needs_an_object() {
    let schema = json!({"properties": {"a": {}, "b": {}}, "required": ["a", "b"]});
    assert_eq!(read(&schema, "1"), Err("Answer with a JSON object, whose fields are `a`, `b`.".into()));
    assert_eq!(read(&schema, "Decline"), Ok(Value::Null));
}

#[test]
fn a_form_with_no_properties_takes_yes_or_no() {
    let schema = json!({"type": "object", "properties": {}});
    assert_eq!(read(&schema, "yes"), Ok(json!({})));
    assert_eq!(read(&schema, "No"), Ok(Value::Null));
    assert_eq!(read(&schema, "perhaps"), Err("Answer yes or no.".into()));
}
