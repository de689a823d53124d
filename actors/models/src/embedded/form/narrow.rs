//! Narrows a schema to the values that a text supports, and bounds what is left open.
//!
//! A string or a number becomes a choice among those in the text that the field's own rules accept. The result
//! allows nothing that the original forbids, apart from keywords that llguidance does not know.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::Mode;
use super::grammar::Grammars;
use super::values::{Kind, Source};
use crate::embedded::text::{among, name_words, terms};

/// These bound the work on a schema that refers to itself.
const DEPTH_MAX: usize = 12;
const PARTS_MAX: usize = 256;
/// A small model that may go on for ever often does.
const ITEMS_MAX: u64 = 6;
const FREE_CHARS_MAX: u64 = 200;
const FREE_NUMBER_MAX: i64 = 1_000_000_000;
/// What stands in a required string of a result when the text has nothing for it.
const UNKNOWN: &str = "unknown";

pub(super) struct Narrower<'a> {
    grammars: &'a Grammars,
    root: &'a Value,
    source: Source<'a>,
    mode: Mode,
    /// The stems of the form's title and purpose, which say what to do and not with what.
    known: HashSet<String>,
    parts: usize,
}

impl<'a> Narrower<'a> {
    pub(super) fn new(grammars: &'a Grammars, root: &'a Value, text: &'a str, title: &str, mode: Mode) -> Self {
        Narrower { grammars, root, source: Source::new(text), mode, known: terms(title), parts: 0 }
    }

    /// `schema`, with a reference or a lone `allOf` replaced by what it stands for.
    pub(super) fn resolve(&self, schema: &Value) -> Value {
        let mut schema = schema.as_object().cloned().unwrap_or_default();
        for _ in 0..DEPTH_MAX {
            let inner = match (schema.remove("$ref"), schema.get("allOf").and_then(Value::as_array)) {
                (Some(Value::String(path)), _) => self.root.pointer(path.trim_start_matches('#')).cloned(),
                (_, Some(all)) if all.len() == 1 => schema.remove("allOf").map(|all| all[0].clone()),
                _ => break,
            };
            for (keyword, value) in inner.as_ref().and_then(Value::as_object).into_iter().flatten() {
                schema.entry(keyword).or_insert_with(|| value.clone());
            }
        }
        schema.retain(|keyword, _| !among("$defs definitions $ref $schema $id", keyword));
        schema.into()
    }

    /// What is left of the schema of the field `name`, if the text has a value for it.
    pub(super) fn narrow(&mut self, name: &str, schema: &Value, depth: usize) -> Option<Value> {
        self.parts += 1;
        if depth > DEPTH_MAX || self.parts > PARTS_MAX || *schema == false {
            return None;
        }
        let mut schema = self.resolve(schema);
        if let Some(branches) = branches(&schema) {
            let others = branches.iter().filter(|branch| branch["type"] != "null");
            let left: Vec<Value> = others.filter_map(|branch| self.narrow(name, branch, depth + 1)).collect();
            return (!left.is_empty()).then(|| json!({"anyOf": left}));
        }
        if schema.get("const").is_some() || schema.get("allOf").is_some() || schema["type"] == "null" {
            return Some(schema);
        }
        if let Some(listed) = schema["enum"].as_array() {
            let mentioned = |value: &&Value| self.source.mentions(value.as_str().unwrap_or(&value.to_string()));
            let named: Vec<Value> = listed.iter().filter(mentioned).cloned().collect();
            let open = self.mode != Mode::Arguments || listed.len() == 1;
            return one_of(if named.is_empty() && open || self.mode == Mode::Free { listed.clone() } else { named });
        }
        let implied = [("properties", "object"), ("items", "array")].into_iter().find(|it| schema.get(it.0).is_some());
        let kind = schema["type"].as_str().or(implied.map(|it| it.1)).unwrap_or("string").to_owned();
        schema["type"] = kind.as_str().into();
        match &*kind {
            "object" => self.object(&schema, depth),
            "array" => self.array(name, &schema, depth),
            "boolean" => (self.mode != Mode::Arguments || self.source.mentions(name)).then_some(schema),
            _ if self.mode == Mode::Free => Some(bounded(schema)),
            "integer" | "number" => {
                let of_time = name_words(name).iter().any(|word| among("hour time day date month year", word));
                let found = self.accepted(&schema, self.source.numbers(of_time || self.mode == Mode::Result));
                // A number on a stated scale is a judgement, not a fact to be copied.
                let is_scale = schema.get("minimum").is_some() && schema.get("maximum").is_some();
                found.or((is_scale && self.mode == Mode::Result).then_some(schema))
            }
            _ => self.string(name, &schema),
        }
    }

    /// Whether a field's candidates are so distinct that one of them must be meant. The model says null too readily.
    pub(super) fn is_given(&self, name: &str, schema: &Value, required: bool) -> bool {
        let schema = self.resolve(schema);
        match schema["type"].as_str() {
            _ if schema.get("enum").is_some() || schema.get("const").is_some() => true,
            Some("integer" | "number") => self.source.mentions(name) || required && self.source.has_count(),
            Some("string") | None => {
                required && !matches!(Kind::of(name, &schema), Kind::Person | Kind::Prose | Kind::Phrase)
            }
            Some(_) => false,
        }
    }

    /// What a required field holds when the text has no value for it, if anything can stand there truthfully.
    pub(super) fn stand_in(&self, schema: &Value) -> Option<Value> {
        let schema = self.resolve(schema);
        if let Some(default) = schema.get("default") {
            return Some(json!({"const": default}));
        }
        let blanks = [Value::Null, UNKNOWN.into(), json!([])];
        let grammar = self.grammars.compile(&schema).ok().filter(|_| self.mode != Mode::Arguments)?;
        blanks.into_iter().find(|blank| grammar.accepts(blank)).map(|blank| json!({"const": blank}))
    }

    fn string(&self, name: &str, schema: &Value) -> Option<Value> {
        let known = &self.known | &terms(&name_words(name).join(" "));
        let find = |kind| self.accepted(schema, self.source.strings(kind, &known));
        match Kind::of(name, schema) {
            // A pattern says more about a value than its name does.
            kind if schema.get("pattern").is_some() => find(kind).or_else(|| find(Kind::Phrase)),
            Kind::Phrase if self.mode == Mode::Result => find(Kind::Prose),
            Kind::Prose if self.mode == Mode::Result => find(Kind::Sentence).or_else(|| find(Kind::Prose)),
            kind => find(kind),
        }
    }

    /// A choice among the `values` that `schema` allows. Rules that cannot be compiled are left to the caller's check.
    fn accepted(&self, schema: &Value, mut values: Vec<Value>) -> Option<Value> {
        let plain = || self.grammars.compile(&json!({"type": schema["type"]}));
        let grammar = self.grammars.compile(schema).or_else(|_| plain()).ok()?;
        values.retain(|value| grammar.accepts(value));
        one_of(values)
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        let mut properties = Map::new();
        for (name, field, required) in fields(schema) {
            match self.narrow(&name, &field, depth + 1) {
                Some(left) => drop(properties.insert(name, left)),
                None if required => drop(properties.insert(name, self.stand_in(&field)?)),
                None => {}
            }
        }
        let required = fields(schema).into_iter().filter(|field| field.2).map(|field| field.0).collect();
        Some(record(properties, required))
    }

    fn array(&mut self, name: &str, schema: &Value, depth: usize) -> Option<Value> {
        if schema.get("prefixItems").is_some() {
            return Some(schema.clone());
        }
        let items = self.narrow(name.trim_end_matches('s'), &schema["items"], depth + 1)?;
        let least = schema["minItems"].as_u64().unwrap_or(0);
        let most = schema["maxItems"].as_u64().unwrap_or(u64::MAX).min(ITEMS_MAX.max(least));
        Some(json!({"type": "array", "items": items, "minItems": least.max(1).min(most), "maxItems": most}))
    }
}

/// An object's fields: the name of each, its schema and whether it is required.
pub(super) fn fields(schema: &Value) -> Vec<(String, Value, bool)> {
    let required: Vec<&str> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let declared = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let undeclared = required.iter().copied().filter(|name| schema["properties"].get(name).is_none());
    let field = |name: &str| (name.to_owned(), schema["properties"][name].clone(), required.contains(&name));
    declared.chain(undeclared).map(field).collect()
}

pub(super) fn record(properties: Map<String, Value>, required: Vec<String>) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// The alternatives of a schema that has any, each with the keywords that they share.
fn branches(schema: &Value) -> Option<Vec<Value>> {
    let keyword = ["anyOf", "oneOf", "type"].into_iter().find(|keyword| schema[keyword].is_array())?;
    let mut shared = schema.as_object()?.clone();
    let listed = shared.remove(keyword)?;
    let branch = |branch: &Value| {
        let mut whole = shared.clone();
        match branch {
            Value::Object(own) => whole.extend(own.clone()),
            Value::String(_) => drop(whole.insert("type".into(), branch.clone())),
            _ => {}
        }
        whole.into()
    };
    Some(listed.as_array()?.iter().map(branch).collect())
}

fn one_of(values: Vec<Value>) -> Option<Value> {
    (!values.is_empty()).then(|| json!({"enum": values}))
}

fn bounded(mut schema: Value) -> Value {
    let has = |keywords: &str| keywords.split(' ').any(|keyword| schema.get(keyword).is_some());
    if schema["type"] == "string" {
        let least = schema["minLength"].as_u64().unwrap_or(0);
        schema["maxLength"] = schema["maxLength"].as_u64().unwrap_or(u64::MAX).min(FREE_CHARS_MAX.max(least)).into();
    } else if !has("minimum maximum exclusiveMinimum exclusiveMaximum") {
        (schema["minimum"], schema["maximum"]) = ((-FREE_NUMBER_MAX).into(), FREE_NUMBER_MAX.into());
    }
    schema
}
