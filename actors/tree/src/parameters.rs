//! A tool's arguments: short ways to write their JSON Schema, and what a model is told when it gets them wrong.

use std::fmt::Display;

use serde_json::{Value, json};

pub(crate) const UNREADABLE: &str = "the arguments were cut off, or are not a JSON object";

pub(crate) fn not_valid(fault: impl Display) -> String {
    format!("the arguments are not valid: {fault}")
}

pub(crate) fn object(required: &[&str], properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

pub(crate) fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}
