//! The tree that YAML and JSON are both parsed into, in which every value knows its line.
//!
//! A YAML scalar stays text until its key says what it must be, so `no`, `007` and `1e3` are good ids.

use std::borrow::Cow;
use std::rc::Rc;

use super::problems::{Line, Problem};
use super::{json, yaml};

/// The most bytes in a network file or a map.
pub(crate) const FILE_MAX_BYTES: usize = 256 << 20;
/// The most values in one, counting an alias as all that it stands for.
pub(crate) const VALUES_MAX: usize = 20_000_000;
/// The most in one list or map, which takes three times its size while it is built.
const ITEMS_MAX: usize = 4_000_000;
/// The deepest nesting, which bounds the recursion of everything that walks a tree.
pub(crate) const DEPTH_MAX: usize = 64;

/// Clones share their contents.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) line: Line,
    pub(crate) value: Value,
    /// Whether it is YAML text with no quotes, which in a schema may stand for a number, true or false.
    pub(crate) is_bare: bool,
    /// Whether it has no quotes and ends at a comment that does not look like one, as in `desk #4`.
    pub(crate) is_cut: bool,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// In the file's order, with any repeated keys.
    Map(Rc<[Entry]>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: Rc<str>,
    pub(crate) line: Line,
    pub(crate) node: Node,
}

impl Node {
    pub(crate) fn new(line: Line, value: Value) -> Node {
        Node { line, value, is_bare: false, is_cut: false }
    }

    /// Keys and values that come from no line of text.
    pub(super) fn of_entries(entries: impl IntoIterator<Item = (String, serde_json::Value)>) -> Node {
        let entry = |(key, value): (String, _)| Entry { key: key.into(), line: 0, node: Node::of_json(value) };
        Node::new(0, Value::Map(entries.into_iter().map(entry).collect()))
    }

    fn of_json(value: serde_json::Value) -> Node {
        let value = match value {
            serde_json::Value::Null => Value::Null,
            serde_json::Value::Bool(flag) => Value::Bool(flag),
            serde_json::Value::Number(number) => Value::Number(number),
            serde_json::Value::String(text) => Value::Text(text.into()),
            serde_json::Value::Array(items) => Value::List(items.into_iter().map(Node::of_json).collect()),
            serde_json::Value::Object(entries) => return Node::of_entries(entries),
        };
        Node::new(0, value)
    }

    /// The same value, where the tree was read from JSON.
    pub(super) fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Number(number) => number.clone().into(),
            Value::Text(text) => (**text).into(),
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Map(entries) => entries.iter().map(|entry| (&*entry.key, entry.node.to_json())).collect(),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub(crate) fn text(&self) -> Option<Cow<'_, str>> {
        match &self.value {
            Value::Text(text) => Some(Cow::Borrowed(text)),
            Value::Bool(flag) => Some(flag.to_string().into()),
            // Tables often store the code 12 as 12.0.
            Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_string().into()),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match &self.value {
            Value::Number(number) => number.as_f64(),
            Value::Text(text) => parse_number(text),
            _ => None,
        }
    }

    pub(crate) fn list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub(crate) fn entries(&self) -> Option<&[Entry]> {
        if let Value::Map(entries) = &self.value { Some(entries) } else { None }
    }

    /// The value of a key, unless it is absent or null.
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries()?.iter().find(|entry| &*entry.key == key)?;
        Some(&entry.node).filter(|node| !node.is_null())
    }

    /// What this is, for a message that must not repeat the value itself.
    pub(crate) fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "nothing",
            Value::Bool(_) => "true or false",
            Value::Number(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "keys and values",
        }
    }
}

/// Adds to a list or a map that is being read.
pub(super) fn push<T>(items: &mut Vec<T>, item: T) -> Result<(), String> {
    if items.len() == ITEMS_MAX {
        return Err(format!("it has a list of over {ITEMS_MAX} items"));
    }
    items.push(item);
    Ok(())
}

pub(crate) fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Reads UTF-8, or UTF-16 in either byte order, with or without a byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    if bytes.len() > FILE_MAX_BYTES {
        return Err(Problem::new(None, format!("the file is over {} MiB", FILE_MAX_BYTES >> 20)));
    }
    let unmarked = match bytes {
        [0, 1..=127, ..] => encoding_rs::UTF_16BE,
        [1..=127, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    };
    let (text, _, malformed) = unmarked.decode(bytes);
    // The YAML parser takes a NUL for the end of the file, and would drop the rest in silence.
    match text.find('\0').or_else(|| malformed.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten()) {
        Some(at) => {
            let line = text[..at].matches('\n').count() as Line + 1;
            Err(Problem::new(line, "this is not UTF-8 or UTF-16 text; save the file as UTF-8"))
        }
        None => Ok(text),
    }
}

/// Parses a network file. JSON is YAML too, but its own parser is several times quicker.
pub(crate) fn parse(text: &str) -> Result<Node, Problem> {
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_start().starts_with('{') {
        return yaml::parse(text);
    }
    match json::parse(text).map(<[Node; 1]>::try_from) {
        Ok(Ok([node])) => Ok(node),
        Ok(Err(_)) => Err(Problem::new(None, "the file holds several documents; a network file holds one")),
        Err(as_json) if !as_json.message.starts_with(json::NOT_JSON) => Err(as_json),
        // The parser that got further knows better what the file was meant to be.
        Err(as_json) => {
            yaml::parse(text).map_err(|as_yaml| if as_yaml.line > as_json.line { as_yaml } else { as_json })
        }
    }
}
