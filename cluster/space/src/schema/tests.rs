use serde_json::{Map, Value, json};

use super::Schema;
use super::bounds::{CHAIN_MAX, DEPTH_MAX};
use crate::testing::assert_says;

#[track_caller]
fn faults(schema: Value, value: Value) -> String {
    Schema::new(&schema).unwrap().check(&value).unwrap_err()
}

fn nested(depth: usize, leaf: Value) -> Value {
    (0..depth).fold(leaf, |inner, _| json!({"a": inner}))
}

/// Definitions `d0` to `d{links}`, each made from a reference to the next.
fn chain(links: usize, link: fn(Value) -> Value, last: Value) -> Value {
    let definition = |n: usize| (format!("d{n}"), link(json!({"$ref": format!("#/$defs/d{}", n + 1)})));
    let definitions: Map<_, _> = (0..links).map(definition).chain([(format!("d{links}"), last)]).collect();
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

#[test]
fn each_fault_is_named_with_its_path() {
    let schema = json!({"type": "object", "required": ["order"], "properties": {
        "size": {"enum": ["s", "m", "l", "xl", "xxl"]},
        "items": {"items": {"type": "integer"}},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]}}});
    assert_eq!(Schema::new(&schema).unwrap().check(&json!({"order": 1, "note": null})), Ok(()));
    let faults = faults(schema, json!({"size": "big", "items": [1, "2"], "note": 5}));
    assert_says(&faults, r#""order" is a required property"#);
    assert_says(&faults, r#"at /size: "big" is not one of ["s","m","l","xl","xxl"]"#);
    assert_says(&faults, r#"at /items/1: "2" is not of type "integer""#);
    assert_says(&faults, r#"at /note: no allowed form fits (5 is not of type "string", or 5 is not of type "null")"#);
}

#[test]
fn a_message_stays_short_whatever_the_value() {
    let many = faults(json!({"items": {"type": "integer"}}), json!(vec!["x".repeat(5000); 100]));
    assert!(many.starts_with("at /0: the value is not") && many.ends_with("; and 95 more"), "{many}");
    let long_key = faults(json!({"additionalProperties": {"type": "null"}}), json!({"\n".repeat(5000): 1}));
    assert!(long_key.len() < 500 && !long_key.contains('\n'));
}

#[test]
fn unusable_schemas_are_refused_with_their_cause() {
    let patterns: Map<_, _> = (0..300).map(|n| (format!("^k{n}"), json!(true))).collect();
    for (schema, cause) in [
        (json!({"type": "text"}), "at /type"),
        (json!({"required": "a"}), "at /required"),
        (json!(5), "is not of type"),
        (json!({"pattern": "(?=a)b"}), "cannot look around"),
        (json!({"patternProperties": patterns}), "over 256 patterns"),
        (json!({"$ref": "#/$defs/none"}), "names no part"),
        (json!({"$ref": "#"}), "loop"),
        (json!({"properties": {"a": {"not": {"$ref": "#/properties/a"}}}}), "loop"),
        (chain(2000, |next| next, json!({})), "over 16 deep"),
        (chain(6, |next| json!({"allOf": vec![next; 9]}), json!({})), "over 10000 subschemas"),
        (json!({"items": {"$dynamicRef": "#a"}}), "not supported"),
        (json!({"items": {"$id": "inner", "$ref": "#"}}), "`$id`"),
        (nested(DEPTH_MAX + 1, json!(1)), "nested over"),
        (json!({"description": "x".repeat(300_000)}), "over 256 KiB"),
    ] {
        assert_says(&Schema::new(&schema).unwrap_err(), cause);
    }
}

#[test]
fn nothing_is_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema.json", listener.local_addr().unwrap());
    for reference in [&url, "other.json", "file:///no/such/schema.json"] {
        assert_says(&Schema::new(&json!({"$ref": reference})).unwrap_err(), "nothing is fetched");
    }
    assert!(Schema::new(&json!({"$schema": url})).is_err());
    assert!(Schema::new(&json!({"$defs": {"unused": {"$ref": url}}})).is_err());
    assert!(listener.accept().is_err());
}

#[test]
fn earlier_drafts_and_escaped_pointers_work() {
    let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "$id": "urn:example:order",
        "definitions": {"a b/c": {"type": "integer"}}, "items": [{"$ref": "#/definitions/a%20b~1c"}]});
    assert_says(&faults(schema, json!(["x"])), "at /0");
}

#[test]
fn the_deepest_check_fits_in_half_a_thread_s_stack() {
    let last = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/d0"}}});
    let by_reference = chain(CHAIN_MAX - 2, |next| next, last.clone());
    let by_choice = chain(CHAIN_MAX / 2 - 1, |next| json!({"oneOf": [next, false]}), last);
    for schema in [by_reference, by_choice] {
        let schema = Schema::new(&schema).unwrap();
        let check = move || {
            assert_eq!(schema.check(&nested(DEPTH_MAX, json!({}))), Ok(()));
            assert!(schema.check(&nested(DEPTH_MAX, json!(1))).is_err());
            assert_says(&schema.check(&nested(DEPTH_MAX + 1, json!({}))).unwrap_err(), "nested over");
        };
        std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
    }
}

#[test]
fn choices_that_multiply_at_every_level_still_get_a_verdict() {
    let choice = |n: usize| json!({"type": "object", "maxProperties": n, "properties": {"a": {"$ref": "#"}}});
    let choices = json!([choice(1), choice(2), choice(3)]);
    for schema in [json!({"anyOf": choices}), json!({"anyOf": choices, "unevaluatedProperties": false})] {
        let schema = Schema::new(&schema).unwrap();
        assert_eq!(schema.check(&nested(30, json!({}))), Ok(()));
        assert_says(&schema.check(&nested(30, json!(1))).unwrap_err(), "does not match");
        assert_says(&schema.check(&nested(1, json!(1))).unwrap_err(), "at /a");
    }
}
