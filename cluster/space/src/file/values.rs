//! Reads the kinds of value that several keys share: times, secrets' names and JSON Schemas.

use jiff::{Span, SpanRelativeTo};
use serde_json::{Map, Number};

use super::fields::Field;
use super::tree::{Node, Value};
use crate::Schema;
use crate::schema::SCHEMA_MAX_BYTES;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
const SECRET_NAME_MAX_BYTES: usize = 64;
/// The longest key that the user chooses. Once escaped it still fits in YAML's 1,024 characters.
pub(crate) const KEY_MAX_BYTES: usize = 160;

pub(crate) fn read_timeout_ms(field: &Field) -> Option<u64> {
    parse_ms(&field.word()?, DAY_MS)
        .or_else(|| field.refuse("must be a time with its unit, such as 500ms, 30s or 2m, and at most 24h"))
}

pub(crate) fn read_expiry_ms(field: &Field) -> Option<u64> {
    parse_ms(&field.word()?, 365 * DAY_MS)
        .or_else(|| field.refuse("must be a time with its unit, such as 30m, 48h or 7d, and at most 365d"))
}

/// The same, but it may be zero.
pub(crate) fn read_pause_ms(field: &Field) -> Option<u64> {
    if field.word()?.trim_end_matches(['m', 's', 'h', 'd']) == "0" { Some(0) } else { read_expiry_ms(field) }
}

/// Minutes must be spelt out, because someone who writes `6m` may well mean months.
pub(crate) fn read_retention_ms(field: &Field) -> Option<u64> {
    let text = field.word()?;
    if text.trim_end_matches(char::is_whitespace).ends_with(['m', 'M']) {
        return field.refuse("could mean minutes or months; write minutes as 30min, and months as days, such as 180d");
    }
    parse_ms(&text, 36_500 * DAY_MS).filter(|&ms| ms >= 1000).or_else(|| {
        field.refuse("must be a time with its unit, such as 12h or 90d, and at least 1s; leave it out to keep all")
    })
}

/// Reads a time with its unit, such as `30s`, as milliseconds from 1 to `max_ms`.
pub fn parse_ms(text: &str, max_ms: u64) -> Option<u64> {
    let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    u64::try_from(duration.as_millis()).ok().filter(|ms| (1..=max_ms).contains(ms))
}

/// Reads `{secret: NAME}`. No message repeats the value, which may be the secret itself.
pub(crate) fn read_secret_name(field: &Field) -> Option<String> {
    read_secret_name_beside(field, &[])
}

/// Reads `{secret: NAME}` where `others` may stand beside `secret`.
pub(crate) fn read_secret_name_beside(field: &Field, others: &[&str]) -> Option<String> {
    let entries = field.node.entries().unwrap_or_default();
    let is_alone = entries.iter().filter(|entry| !others.contains(&&*entry.key)).count() == 1;
    let Some(name) = field.node.get("secret").filter(|_| is_alone).and_then(Node::text) else {
        let others: String = others.iter().map(|key| format!(", with `{key}` if needed")).collect();
        return field.refuse(format_args!(
            "must be `{{secret: NAME}}`{others}, never the secret itself, because the file is stored; \
             each node reads the secret from WARDROOM_SECRET_NAME"
        ));
    };
    let is_word = name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    if is_word && (1..=SECRET_NAME_MAX_BYTES).contains(&name.len()) {
        return Some(name.into_owned());
    }
    field.refuse("must give the secret's name, such as LLM_KEY, in letters, digits and `_`, and not its value")
}

pub(crate) fn read_schema(field: &Field) -> Option<serde_json::Value> {
    checked_schema(field, read_object(field)?)
}

/// Reads a schema that only objects can meet. Model servers insist that it says so.
pub(crate) fn read_object_schema(field: &Field) -> Option<serde_json::Value> {
    let mut schema = read_object(field)?;
    if schema.entry("type").or_insert("object".into()) != "object" {
        return field.refuse("must have `type: object`, with each argument under `properties`");
    }
    checked_schema(field, schema)
}

/// Reads any JSON.
pub(crate) fn read_value(field: &Field) -> Option<serde_json::Value> {
    let mut bytes = 0;
    let json = read_json(field, field.node, &mut bytes);
    field.reader.count_text(bytes, field.line)?;
    json
}

fn read_object(field: &Field) -> Option<Map<String, serde_json::Value>> {
    match read_value(field)? {
        serde_json::Value::Object(entries) => Some(entries),
        _ => field.refuse(format_args!("must be a JSON Schema, such as {{type: object}}, not {}", field.node.kind())),
    }
}

fn checked_schema(field: &Field, schema: Map<String, serde_json::Value>) -> Option<serde_json::Value> {
    let schema = serde_json::Value::Object(schema);
    // A schema beside `each` is read once for every feature, and compiling is the slow part.
    let mut verdicts = field.reader.schemas.borrow_mut();
    match verdicts.entry(schema.to_string()).or_insert_with(|| Schema::new(&schema).err()) {
        Some(fault) => field.refuse(format_args!("is not a usable JSON Schema: {fault}")),
        None => Some(schema),
    }
}

/// Converts `node`, which is part of `whole`. `bytes` stays below the length of the JSON so far.
fn read_json(whole: &Field, node: &Node, bytes: &mut usize) -> Option<serde_json::Value> {
    let field = Field { line: node.line, node, ..whole.clone() };
    // Aliases can make a short file stand for a vast schema.
    *bytes += 1;
    if *bytes > SCHEMA_MAX_BYTES {
        return whole.refuse(format_args!("is over {} KiB; simplify it", SCHEMA_MAX_BYTES >> 10));
    }
    Some(match &node.value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.clone().into(),
        Value::Text(text) => match node.is_bare.then(|| typed(text)).flatten() {
            Some(typed) => typed,
            None => field.verbatim().inspect(|text| *bytes += text.len())?.into(),
        },
        Value::List(items) => items.iter().map(|item| read_json(whole, item, bytes)).collect::<Option<_>>()?,
        Value::Map(_) => {
            let mut object = Map::new();
            for entry in field.entries()? {
                if entry.key.len() > KEY_MAX_BYTES {
                    return entry.refuse(format_args!("is longer than {KEY_MAX_BYTES} bytes"));
                }
                *bytes += entry.key.len();
                object.insert(entry.key.into(), read_json(whole, entry.node, bytes)?);
            }
            object.into()
        }
    })
}

/// What unquoted YAML stands for, if not text. Only JSON's numbers count, so `007` and `no` stay text.
fn typed(text: &str) -> Option<serde_json::Value> {
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => text.parse::<Number>().ok().map(Into::into),
    }
}
