//! Documents, and the tools that they become.

#![cfg(test)]

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use remit_openapi::{Imported, Options, import};
use serde_json::{Map, Value, json};

fn document(paths: Value, schemas: Value) -> Value {
    let key = json!({"type": "apiKey", "in": "header", "name": "X-Key"});
    json!({
        "openapi": "3.0.3",
        "servers": [{"url": "https://{region}.example.com/v2/", "variables": {"region": {"default": "api"}}}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": key}},
    })
}

fn imported(paths: Value, schemas: Value) -> Imported {
    import(&document(paths, schemas), &Options::default()).unwrap()
}

fn body(media_type: &str, schema: Value) -> Value {
    json!({"requestBody": {"required": true, "content": {media_type: {"schema": schema}}}})
}

fn reference(name: impl ToString) -> Value {
    json!({"$ref": format!("#/components/schemas/{}", name.to_string())})
}

/// A DELETE never has a flat body, so the schema stays in one piece.
fn converted(schema: Value, schemas: Value) -> Value {
    let paths = json!({"/a": {"delete": body("application/json", schema)}});
    imported(paths, schemas).tools[0]["input"]["properties"]["body"].take()
}

#[test]
fn parameters_become_arguments_and_templates() {
    let (text, list) = (json!({"type": "string"}), json!({"type": "array", "items": {"type": "string"}}));
    let paths = json!({"/orders/{order-id}/{line}": {
        "parameters": [
            {"name": "order-id", "in": "path", "schema": text},
            {"name": "page-size", "in": "query", "required": true, "schema": text},
        ],
        "get": {"operationId": "orders.get", "summary": "Get an order.", "parameters": [
            {"name": "page-size", "in": "query", "description": "How many.", "schema": {"type": "integer"}},
            {"name": "page_size", "in": "query", "schema": list},
            {"name": "ids[]", "in": "query", "explode": false, "schema": list},
            {"name": "X-Region", "in": "header", "required": true, "schema": text},
            {"name": "authorization", "in": "header", "required": true},
            {"name": "x-key", "in": "header", "required": true},
        ]},
    }});
    let expected = json!({
        "name": "orders_get",
        "description": "Get an order.",
        "effect": "read",
        "input": {
            "type": "object",
            "properties": {
                "order_id": text, "line": text, "page_size": {"type": "integer", "description": "How many."},
                "page_size_2": list, "ids": list, "X_Region": text,
            },
            "required": ["order_id", "line", "X_Region"],
            "additionalProperties": false,
        },
        "http": {
            "url": "https://api.example.com/v2", "method": "GET", "path": "/orders/{order_id}/{line}",
            "query": {"page-size": "{page_size}", "page_size": "{page_size_2}", "ids[]": "{ids,}"},
            "headers": {"X-Region": "{X_Region}"},
        },
    });
    assert_eq!(imported(paths, json!({})).tools, [expected]);
}

#[test]
fn a_body_is_flat_where_nothing_is_lost() {
    let object = |name: &str| json!({"type": "object", "properties": {name: {}}, "required": [name]});
    let as_json = |schema| body("application/json; charset=utf-8", schema);
    for (method, operation, template, is_form, required) in [
        ("post", as_json(object("a")), json!(null), false, json!(["id", "a"])),
        ("put", as_json(json!({"allOf": [object("a"), object("b")]})), json!(null), false, json!(["id", "a", "b"])),
        ("post", body("application/x-www-form-urlencoded", object("a")), json!(null), true, json!(["id", "a"])),
        ("post", as_json(object("id")), json!("{body}"), false, json!(["id", "body"])),
        ("post", as_json(object("a-b")), json!("{body}"), false, json!(["id", "body"])),
        ("post", as_json(json!({"type": "object"})), json!("{body}"), false, json!(["id", "body"])),
        ("patch", as_json(json!({"type": "array"})), json!("{body}"), false, json!(["id", "body"])),
        ("delete", as_json(object("a")), json!("{body}"), false, json!(["id", "body"])),
        ("post", json!({}), json!(""), false, json!(["id"])),
        ("delete", json!({}), json!(null), false, json!(["id"])),
    ] {
        let tool = imported(json!({"/{id}": {method: operation}}), json!({})).tools.remove(0);
        let got = (&tool["http"]["body"], tool["http"]["form"] == true, &tool["input"]["required"], &tool["effect"]);
        assert_eq!(got, (&template, is_form, &required, &json!("write")), "{method} {operation}");
    }
}

#[test]
fn schemas_become_json_schema_that_stands_alone() {
    let schemas = json!({
        "Id": {"type": "integer", "description": "An id.", "readOnly": true},
        "Base": {"properties": {"id": reference("Id"), "a": {}}},
        "Tree": {"properties": {"next": reference("Tree")}},
        "Sum": {"oneOf": [{"type": "number"}, reference("Sum")], "not": reference("Sum")},
        "a/b c": {"type": "string"},
    });
    for (schema, expected) in [
        (
            json!({"type": "string", "enum": ["a"], "nullable": true}),
            json!({"type": ["string", "null"], "enum": ["a", null]}),
        ),
        (
            json!({"minimum": 1, "exclusiveMinimum": true, "maximum": 2, "exclusiveMaximum": false}),
            json!({"exclusiveMinimum": 1, "maximum": 2}),
        ),
        (json!({"x-a": 1, "example": 1, "xml": {}, "type": "file", "required": true, "minLength": "1"}), json!({})),
        (json!({"properties": {"example": {}, "x-a": {}}}), json!({"properties": {"example": {}, "x-a": {}}})),
        (json!({"oneOf": [{}], "discriminator": {}}), json!({"anyOf": [{}]})),
        (
            json!({"allOf": [reference("Base"), {"required": ["id", "b"]}]}),
            json!({"properties": {"a": {}, "b": {}}, "required": ["b"]}),
        ),
        (json!({"allOf": [{"minimum": 1}, {"minimum": 2}]}), json!({"minimum": 1, "allOf": [{"minimum": 2}]})),
        (
            json!({"$ref": "#/components/schemas/Id", "description": "Mine."}),
            json!({"type": "integer", "description": "Mine."}),
        ),
        (reference("Tree"), json!({"properties": {"next": {}}})),
        (reference("Sum"), json!({"anyOf": [{"type": "number"}, {}]})),
        (reference("a~1b%20c"), json!({"type": "string"})),
    ] {
        assert_eq!(converted(schema.clone(), schemas.clone()), expected, "{schema}");
    }
}

#[test]
fn what_cannot_be_sent_is_skipped_with_the_reason() {
    let with = |parameter: Value| json!({"parameters": [parameter]});
    let object = json!({"type": "object"});
    for (operation, tools, reason) in [
        (body("multipart/form-data", json!({})), 0, "multipart bodies are not supported"),
        (body("text/csv", json!({})), 0, "text/csv bodies"),
        (body("application/json", json!({"$ref": "other.yaml#/A"})), 0, "remote $ref `other.yaml#/A`"),
        (body("application/json", reference("Lost")), 0, "points to nothing"),
        (with(json!({"$ref": "#/paths/~1a/post/parameters/0"})), 0, "leads only to other references"),
        (with(json!({"name": "a", "in": "cookie", "required": true})), 0, "`a` is required, and cookie parameters"),
        (with(json!({"name": "a", "in": "query", "required": true, "schema": object})), 0, "object query parameters"),
        (with(json!({"name": "a", "in": "query", "schema": object})), 1, "imported without the optional `a`"),
        (with(json!({"in": "query"})), 0, "lacks `name`"),
        (json!({"servers": [{"url": "/b"}]}), 0, "`/b` is relative"),
        (json!(1), 0, "not an object"),
    ] {
        let got = imported(json!({"/a": {"post": operation}}), json!({}));
        assert_eq!((got.tools.len(), got.skipped.len()), (tools, 1), "{operation}");
        assert!(got.skipped[0].starts_with("POST /a: ") && got.skipped[0].contains(reason), "{}", got.skipped[0]);
    }
}

#[test]
fn the_nearest_server_counts_unless_a_base_url_is_given() {
    for (shared, own, base_url, expected) in [
        ("https://a.example", Some("https://b.example/c"), None, "https://b.example/c"),
        ("https://a.example/v1", Some("https://b.example"), Some("http://c.example/"), "http://c.example"),
        ("/v1", None, Some("https://c.example"), "https://c.example/v1"),
        ("/v1", None, Some("https://c.example/v2"), "https://c.example/v2"),
    ] {
        let own = Vec::from_iter(own.map(|url| json!({"url": url})));
        let document =
            json!({"openapi": "3.1.0", "servers": [{"url": shared}], "paths": {"/a": {"get": {"servers": own}}}});
        let options = Options { base_url: base_url.map(Into::into), ..Options::default() };
        assert_eq!(import(&document, &options).unwrap().tools[0]["http"]["url"], expected);
    }
}

#[test]
fn names_are_valid_and_distinct_and_operations_can_be_chosen() {
    let long = json!({"operationId": "x".repeat(70), "tags": ["t"]});
    let paths = json!({
        "/a/{id}": {"get": {"tags": ["t"]}, "put": long, "patch": long, "delete": {}},
        "/b": {"get": {"operationId": "b"}},
    });
    let options = Options { prefix: Some("crm".into()), only: vec!["t".into(), "b".into()], base_url: None };
    let tools = import(&document(paths, json!({})), &options).unwrap().tools;
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["crm_get_a_id", &format!("crm_{}", "x".repeat(60)), &format!("crm_{}_2", "x".repeat(58)), "crm_b"]
    );
}

#[test]
fn swagger_is_read_too() {
    let document = json!({"swagger": "2.0", "host": "a.example", "basePath": "/v1", "paths": {"/a": {
        "post": {"parameters": [
            {"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}},
            {"name": "note", "in": "formData", "type": "string", "required": true},
        ]},
        "put": {"parameters": [{"name": "b", "in": "body", "schema": {"type": "array"}}]},
        "patch": {"parameters": [{"name": "c", "in": "formData", "type": "file"}]},
    }}});
    let got = import(&document, &Options::default()).unwrap();
    let http = json!({
        "url": "https://a.example/v1", "method": "POST", "path": "/a", "query": {"ids": "{ids,}"}, "form": true,
    });
    assert_eq!((&got.tools[0]["http"], &got.tools[0]["input"]["required"]), (&http, &json!(["note"])));
    assert_eq!(got.tools[1]["http"]["body"], "{body}");
    assert_eq!(got.skipped, ["PATCH /a: multipart bodies are not supported"]);
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    let served = |url: &str| json!({"openapi": "3.0.0", "servers": [{"url": url}], "paths": {"/a": {"get": {}}}});
    let (good, none) = (served("https://a.example"), Options::default);
    for (document, options, cause) in [
        (json!([]), none(), "not an OpenAPI document"),
        (json!({"openapi": "4.0.0"}), none(), "version 4.0.0"),
        (json!({"openapi": 3.1}), none(), "no `paths`"),
        (json!({"openapi": "3.1.0", "paths": {}}), none(), "no operations"),
        (served(""), none(), "the server is missing; give a base URL"),
        (served("/v1"), none(), "`/v1` is relative; give a base URL"),
        (served("https://{a}.example"), none(), "no default for `a`"),
        (served("https://a:b@c.example"), none(), "a user's name"),
        (good.clone(), Options { base_url: Some("ftp://a".into()), ..none() }, "base URL `ftp://a`"),
        (good.clone(), Options { prefix: Some("a b".into()), ..none() }, "prefix `a b`"),
        (good, Options { only: vec!["b".into()], ..none() }, "the id or the tag `b`"),
    ] {
        let error = import(&document, &options).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn references_that_multiply_are_refused() {
    let level = |number: usize| (number.to_string(), json!({"anyOf": vec![reference((number + 1) % 10); 10]}));
    let schemas = Value::Object((0..10).map(level).collect());
    let item = json!({"post": body("application/json", reference(0))});
    assert!(imported(json!({"/a": item}), schemas.clone()).skipped[0].contains("too large"));
    let paths = (0..1_000).map(|number| (format!("/{number}"), item.clone())).collect();
    assert!(import(&document(paths, schemas), &Options::default()).unwrap_err().contains("too large"));
}

fn random_schema(dice: &mut StdRng, depth: usize) -> Value {
    let name = |dice: &mut StdRng| *["a", "b", "a-b", "id", "body"].choose(dice).unwrap();
    let mut schema = Map::new();
    for _ in 0..dice.random_range(1..4) {
        let (keyword, value) = match dice.random_range(if depth == 0 { 0..5 } else { 0..9 }) {
            0 | 1 => ("$ref", reference(dice.random_range(0..8))["$ref"].take()),
            2 => ("required", json!([name(dice), name(dice)])),
            3 => (*["readOnly", "nullable", "x-a", "items", "allOf", "properties"].choose(dice).unwrap(), json!(true)),
            4 => ("default", json!([[[1]]])),
            5 => ("items", random_schema(dice, depth - 1)),
            6 => (
                *["allOf", "oneOf"].choose(dice).unwrap(),
                json!([random_schema(dice, depth - 1), random_schema(dice, 0)]),
            ),
            _ => ("properties", json!({name(dice): random_schema(dice, depth - 1)})),
        };
        schema.insert(keyword.into(), value);
    }
    schema.into()
}

#[test]
fn any_schemas_give_an_input_within_the_rules() {
    for seed in 0..300 {
        let mut dice = StdRng::seed_from_u64(seed);
        let schemas = (0..8).map(|number| (number.to_string(), random_schema(&mut dice, 4))).collect();
        for tool in imported(json!({"/{id}": {"post": body("application/json", reference(0))}}), schemas).tools {
            let (mut pending, mut values) = (vec![(&tool["input"], 1)], 0);
            while let Some((value, level)) = pending.pop() {
                values += 1;
                assert!(level < 32 && values < 5_000, "seed {seed}");
                assert!(
                    ["$ref", "readOnly", "nullable", "x-a"].iter().all(|key| value.get(key).is_none()),
                    "seed {seed}"
                );
                let mut seen = BTreeSet::new();
                for name in value["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                    assert!(value["properties"].get(name).is_some() && seen.insert(name), "seed {seed}");
                }
                let inside =
                    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
                pending.extend(inside.map(|value| (value, level + 1)));
            }
        }
    }
}
