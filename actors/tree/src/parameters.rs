//! Short ways to write the JSON Schema of a tool's arguments.

use serde_json::{Value, json};

pub(crate) fn object(required: &[&str], properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

pub(crate) fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}
