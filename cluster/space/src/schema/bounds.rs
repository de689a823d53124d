//! Bounds the size of a schema, and the stack and memory that a check against it can take.
//!
//! A check goes down the stack in two ways: into the value, and in place, through `$ref`, `allOf`
//! and their like. The first is bounded by the value's depth. The second is bounded here by
//! following every reference, which is why only those that can be followed exactly are allowed.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// A schema goes into prompts, so a useful one is far smaller.
pub(crate) const SCHEMA_MAX_BYTES: usize = 256 << 10;
/// The deepest nesting of a schema, and of a value.
pub(super) const DEPTH_MAX: usize = 32;
/// The longest chain of subschemas that apply to one value.
pub(super) const CHAIN_MAX: usize = 16;
/// The most subschemas that apply to one value, counting one that is shared once for each use.
const APPLIED_MAX: usize = 10_000;
/// The most patterns in a schema, since each may compile to much memory.
const PATTERNS_MAX: usize = 256;
/// The most that listing a value's faults may cost, counted in the values that they might hold copies of.
const EXPLAINING_MAX: usize = 500_000;
/// Text counts as one value for each this many bytes.
const BYTES_PER_VALUE: usize = 64;

/// The keywords whose subschemas apply to the same value as their parent does.
const IN_PLACE: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];
/// The keywords whose subschemas apply to a part of the value. Only the first picks its part by name.
const WITHIN: [&str; 11] = [
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "contentSchema",
];

pub(super) fn check_value(value: &Value) -> Result<(), String> {
    if crate::nests_within(value, DEPTH_MAX) {
        Ok(())
    } else {
        Err(format!("it is nested over {DEPTH_MAX} deep; flatten it"))
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()))
}

fn any(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    test(value) || children(value).any(|child| any(child, test))
}

pub(super) fn check_schema(root: &Value) -> Result<(), String> {
    check_value(root)?;
    if root.to_string().len() > SCHEMA_MAX_BYTES {
        return Err(format!("it is over {} KiB; simplify it", SCHEMA_MAX_BYTES >> 10));
    }
    let has = |key: &'static str| move |value: &Value| value[key].is_string();
    let is_draft_4 = any(root, &|value| value["$schema"].as_str().is_some_and(|it| it.contains("draft-04")));
    let has_inner = |key| children(root).any(|child| any(child, &has(key)));
    // An inner id changes what the references below it point to.
    if any(root, &has("$ref")) && (has_inner("$id") || (is_draft_4 && has_inner("id"))) {
        return Err("it has both a `$ref` and an `$id` below its top level; remove that `$id`".into());
    }
    let (mut walk, mut seen, mut pending) = (Walk { root, measured: HashMap::new() }, HashSet::new(), vec![root]);
    let mut patterns = 0;
    while let Some(schema) = pending.pop() {
        if seen.insert(std::ptr::from_ref(schema)) {
            patterns += usize::from(schema["pattern"].is_string()) + children(&schema["patternProperties"]).count();
            walk.measure(schema, CHAIN_MAX)?;
            pending.extend(in_place(root, schema)?.into_iter().chain(subschemas(schema, &WITHIN)));
        }
    }
    if patterns > PATTERNS_MAX {
        return Err(format!("it has over {PATTERNS_MAX} patterns; share them under `$defs`"));
    }
    Ok(())
}

/// Whether a value's faults can be listed in bounded time and memory.
///
/// A verdict is quick, since the validator remembers what it has seen. A list of faults explores
/// every branch of every `anyOf`, and in a schema that refers to itself those multiply at each level.
pub(super) fn can_explain(root: &Value, value: &Value) -> bool {
    let mut left = EXPLAINING_MAX;
    spend(root, root, value, &mut left).is_some()
}

/// Visits every subschema that might apply to every part of the value, until nothing is `left`.
fn spend(root: &Value, schema: &Value, value: &Value, left: &mut usize) -> Option<()> {
    *left = left.checked_sub(weight(value))?;
    in_place(root, schema).ok()?.into_iter().try_for_each(|part| spend(root, part, value, left))?;
    let for_any_part = subschemas(schema, &WITHIN[1..]);
    for child in children(value) {
        for_any_part.iter().try_for_each(|part| spend(root, part, child, left))?;
    }
    let mut named = value.as_object().into_iter().flatten();
    named.try_for_each(|(key, child)| schema["properties"].get(key).map_or(Some(()), |it| spend(root, it, child, left)))
}

fn weight(value: &Value) -> usize {
    let keys: usize = value.as_object().into_iter().flatten().map(|(key, _)| key.len()).sum();
    1 + (keys + value.as_str().map_or(0, str::len)) / BYTES_PER_VALUE + children(value).map(weight).sum::<usize>()
}

fn subschemas<'a>(schema: &'a Value, keywords: &[&str]) -> Vec<&'a Value> {
    let mut found = Vec::new();
    for (keyword, value) in keywords.iter().filter_map(|&keyword| Some((keyword, schema.get(keyword)?))) {
        let is_named = matches!(keyword, "properties" | "patternProperties" | "dependentSchemas" | "dependencies");
        if is_named || value.is_array() { found.extend(children(value)) } else { found.push(value) }
    }
    found
}

struct Walk<'a> {
    root: &'a Value,
    measured: HashMap<*const Value, Measure>,
}

/// What a subschema applies in place, itself included.
#[derive(Clone, Copy)]
struct Measure {
    chain: usize,
    applied: usize,
}

impl<'a> Walk<'a> {
    /// A loop is a chain with no end, so it too runs out of `room`.
    fn measure(&mut self, schema: &'a Value, room: usize) -> Result<Measure, String> {
        let known = self.measured.get(&std::ptr::from_ref(schema)).copied();
        if known.map_or(1, |known| known.chain) > room {
            return Err(format!(
                "its `$ref`, `allOf`, `anyOf` and the like go round in a loop, or over {CHAIN_MAX} deep; \
                 a schema may refer to itself only from within `properties` or `items`"
            ));
        }
        if let Some(known) = known {
            return Ok(known);
        }
        let mut whole = Measure { chain: 1, applied: 1 };
        for part in in_place(self.root, schema)? {
            let part = self.measure(part, room - 1)?;
            whole = Measure { chain: whole.chain.max(part.chain + 1), applied: whole.applied + part.applied };
            if whole.applied > APPLIED_MAX {
                return Err(format!("it applies over {APPLIED_MAX} subschemas to one value; simplify it"));
            }
        }
        self.measured.insert(schema, whole);
        Ok(whole)
    }
}

fn in_place<'a>(root: &'a Value, schema: &'a Value) -> Result<Vec<&'a Value>, String> {
    if let Some(keyword) = ["$dynamicRef", "$recursiveRef"].iter().find(|it| schema.get(it).is_some()) {
        return Err(format!("`{keyword}` is not supported; use `$ref`"));
    }
    let mut parts = subschemas(schema, &IN_PLACE);
    if let Some(reference) = schema["$ref"].as_str() {
        let pointer = reference.strip_prefix('#').and_then(|it| percent_decode_str(it).decode_utf8().ok());
        parts.push(pointer.and_then(|pointer| root.pointer(&pointer)).ok_or_else(|| {
            let shown: String = reference.chars().take(80).flat_map(char::escape_debug).collect();
            format!("the `$ref` `{shown}` names no part of the schema, as `#/$defs/NAME` would; nothing is fetched")
        })?);
    }
    Ok(parts)
}
