//! Grammars and forms, on the tiny model, whose choices are arbitrary: what holds here holds by construction.

use serde_json::{Value, json};

use super::networks::{GO, tiny};
use crate::embedded::form::{Filled, Form, Mode, fill};

fn filled(mode: Mode, schema: Value, text: &str) -> Filled {
    let form =
        Form { title: "book table".into(), about: String::new(), schema, text: text.into(), mode, max_tokens: 400 };
    fill(&mut tiny(), &form, &GO).unwrap().0
}

fn requiring(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// Logits of a model that would rather write `wanted` than anything else, and then the letter z for ever.
fn stubborn(wanted: &str) -> impl FnMut(&[u32]) -> Result<Vec<f32>, crate::embedded::Fault> {
    let mut read = 0;
    move |tokens| {
        read += tokens.len();
        let next = wanted.as_bytes().get(read).copied().unwrap_or(b'z');
        Ok((0..128).map(|token| f32::from(token == next)).collect())
    }
}

#[test]
fn forced_tokens_cost_no_pass_of_the_model() {
    let schema = json!({"type": "object", "properties": {"colour": {"enum": ["red", "green"]}},
        "required": ["colour"], "additionalProperties": false});
    let (mut passes, mut model) = (0, stubborn(r#"{"colour": "green"}"#));
    let json = tiny().grammars.compile(&schema).unwrap().write(99, |tokens| (passes += 1, model(tokens)).1).unwrap();
    assert_eq!((json.value, json.cut, passes), (json!({"colour": "green"}), false, 1));
}

#[test]
fn json_closes_within_any_limit_that_its_schema_can_meet() {
    let item = requiring(json!({"text": {"type": "string"}, "n": {"type": "integer", "minimum": 10}}));
    let schema =
        requiring(json!({"items": {"type": "array", "items": item, "minItems": 1}, "ok": {"type": "boolean"}}));
    let grammar = tiny().grammars.compile(&schema).unwrap();
    for most in 50..90 {
        let json = grammar.write(most, stubborn(r#"{"items": [{"text": "#)).unwrap();
        let item = &json.value["items"][0];
        assert!(json.cut && json.tokens <= most && json.value["ok"].is_boolean(), "{}", json.value);
        assert!(item["text"].is_string() && item["n"].as_i64().unwrap() >= 10, "{}", json.value);
    }
    let error = grammar.write(20, stubborn("")).err().unwrap();
    assert!(error.to_string().contains("max_tokens"), "{error}");
}

#[test]
fn a_schema_that_cannot_be_followed_is_refused_with_a_remedy() {
    let error = tiny().grammars.compile(&json!({"type": "integer", "minimum": 2, "maximum": 1})).err().unwrap();
    assert!(error.to_string().contains("simplify it"), "{error}");
}

#[test]
fn a_field_takes_only_words_of_its_own_kind() {
    let text = "Book a table for four on 12 May 2027 at 7:30 pm under Ada King, ref AB-17. \
                Ring 555 010 2233 or ada@post.example, about the terrace.";
    let schema = requiring(json!({
        "guests": {"type": "integer", "maximum": 5}, "date": {}, "time": {}, "customerName": {}, "email": {},
        "phone": {}, "reference": {"pattern": "^[A-Z]+-[0-9]+$"}, "area": {"enum": ["bar", "terrace"]},
    }));
    let expected = json!({"guests": 4, "date": "12 May 2027", "time": "7:30 pm", "customerName": "Ada King",
        "email": "ada@post.example", "phone": "555 010 2233", "reference": "AB-17", "area": "terrace"});
    assert_eq!(filled(Mode::Result, schema, text), Filled::Whole(expected));
}

#[test]
fn what_the_person_did_not_say_is_never_an_argument() {
    let schema = requiring(json!({
        "name": {}, "guests": {"type": "integer"}, "email": {}, "date": {"format": "date"}, "order_id": {},
        "area": {"enum": ["bar", "terrace"]}, "smoking": {"type": "boolean"}, "floor": {"type": "integer", "default": 0},
    }));
    let Filled::Lacking(fields) = filled(Mode::Arguments, schema, "Book a table on Friday at 7 pm.") else { panic!() };
    let names: Vec<&str> = fields.iter().map(|field| &*field.0).collect();
    assert_eq!(names, ["name", "guests", "email", "date", "order_id", "area", "smoking"]);
    for bare in [json!({}), json!(true), json!({"type": "object", "properties": {"note": {"type": "boolean"}}})] {
        assert_eq!(filled(Mode::Arguments, bare, "Book a table."), Filled::Whole(json!({})));
    }
}

#[test]
fn a_result_says_what_is_unknown_rather_than_invent_it() {
    let schema = requiring(
        json!({"price": {"type": "number"}, "email": {"type": "string"}, "url": {"type": ["string", "null"]}}),
    );
    let expected = json!({"price": 4.5, "email": "unknown", "url": null});
    assert_eq!(filled(Mode::Result, schema.clone(), "Tea is $4.50."), Filled::Whole(expected));
    assert!(matches!(filled(Mode::Result, schema, "Tea is hot."), Filled::Lacking(fields) if fields[0].0 == "price"));
}

#[test]
fn references_are_followed_and_one_to_itself_ends() {
    let node = json!({"type": "object", "required": ["size"],
        "properties": {"size": {"type": "integer"}, "left": {"$ref": "#/$defs/node"}, "right": {"$ref": "#/$defs/node"}}});
    let schema = json!({"$defs": {"node": node}, "$ref": "#/$defs/node"});
    let (Filled::Whole(tree) | Filled::Cut(tree)) = filled(Mode::Result, schema, "It is 3.") else { panic!() };
    assert_eq!(tree["size"], 3);
    let endless = json!({"$ref": "#"});
    assert!(matches!(filled(Mode::Result, endless, "Tea."), Filled::Whole(Value::String(_))));
}

#[test]
fn a_rule_that_cannot_be_compiled_is_left_to_the_callers_check() {
    let schema = requiring(json!({"code": {"type": "string", "pattern": "^(?=A)A[0-9]$", "format": "ticket"}}));
    assert_eq!(filled(Mode::Result, schema, "It is A1."), Filled::Whole(json!({"code": "A1"})));
}

#[test]
fn free_values_are_bounded() {
    let schema = json!({"type": "array", "items": {"type": "string", "maxLength": 9}});
    let Filled::Whole(Value::Array(items)) = filled(Mode::Free, schema, "Name some birds.") else { panic!() };
    assert!((1..=6).contains(&items.len()) && items.iter().all(|it| it.as_str().unwrap().len() <= 9), "{items:?}");
}
