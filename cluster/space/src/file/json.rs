//! Parses JSON into a tree. `serde_json` reports no positions, so lines are counted as it reads.

use std::cell::Cell;
use std::{fmt, io};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::problems::{Line, Problem};
use super::tree::{DEPTH_MAX, Entry, Node, VALUES_MAX, Value, push};

/// Starts the message for a fault of syntax, and not that for a limit.
pub(super) const NOT_JSON: &str = "this is not valid JSON";
/// Starts each record of a GeoJSON text sequence (RFC 8142).
const RECORD_SEPARATOR: u8 = 0x1e;

/// Parses every document in the text, however they are spread over lines.
pub(super) fn parse(text: &str) -> Result<Vec<Node>, Problem> {
    let progress = Progress::default();
    let mut parser =
        serde_json::Deserializer::from_reader(Source { rest: text.as_bytes(), line: 1, progress: &progress });
    let mut documents = Vec::new();
    while parser.end().is_err() {
        let document = Seed { progress: &progress, depth: 0 }.deserialize(&mut parser).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            match error.is_data() {
                true => Problem::new(error.line() as Line, cause),
                false => {
                    Problem::new(error.line() as Line, format!("{NOT_JSON}: {cause}, at column {}", error.column()))
                }
            }
        })?;
        push(&mut documents, document).map_err(|cause| Problem::new(None, cause))?;
    }
    Ok(documents)
}

#[derive(Default)]
struct Progress {
    /// The line of the last byte read that was not white space.
    line: Cell<Line>,
    values: Cell<usize>,
}

struct Source<'a> {
    rest: &'a [u8],
    line: Line,
    progress: &'a Progress,
}

impl io::Read for Source<'_> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (Some((&byte, rest)), Some(slot)) = (self.rest.split_first(), buffer.first_mut()) else { return Ok(0) };
        self.rest = rest;
        *slot = if byte == RECORD_SEPARATOR { b'\r' } else { byte };
        match byte {
            b'\n' => self.line += 1,
            b'!'.. => self.progress.line.set(self.line),
            _ => {}
        }
        Ok(1)
    }
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    progress: &'a Progress,
    depth: usize,
}

impl Seed<'_> {
    fn scalar<E>(self, value: Value) -> Result<Node, E> {
        Ok(Node::new(self.progress.line.get(), value))
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.progress.values.set(self.progress.values.get() + 1);
        if self.progress.values.get() > VALUES_MAX {
            return Err(de::Error::custom(format!("it has over {VALUES_MAX} values")));
        }
        if self.depth > DEPTH_MAX {
            return Err(de::Error::custom(format!("it is nested over {DEPTH_MAX} deep")));
        }
        deserializer.deserialize_any(Seed { depth: self.depth + 1, ..self })
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        self.scalar(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        self.scalar(Value::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        self.scalar(Value::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        self.scalar(serde_json::Number::from_f64(number).map_or(Value::Null, Value::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        self.scalar(Value::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let line = self.progress.line.get();
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            push(&mut items, item).map_err(de::Error::custom)?;
        }
        Ok(Node::new(line, Value::List(items.into())))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let line = self.progress.line.get();
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            let line = self.progress.line.get();
            let node = access.next_value_seed(self)?;
            push(&mut entries, Entry { key: key.into(), line, node }).map_err(de::Error::custom)?;
        }
        Ok(Node::new(line, Value::Map(entries.into())))
    }
}
