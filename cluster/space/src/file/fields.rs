//! Reads typed values out of the tree.
//!
//! Asking for a key is what makes it known, so one line both reads a key and lets it be suggested,
//! and whatever was never asked for is an error. A bad value is reported and read as absent, so that
//! reading goes on to find the next problem.
//!
//! A key with no value is an error, but for a few that are listed here. Commenting out the last item
//! of a list leaves one, and to read it as absent would lift whatever limit it set.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::Reader;
use super::problems::{Line, quote, suggest};
use super::template::Scope;
use super::tree::{Node, Value, parse_number};

/// The longest context or instruction. No model's window holds more.
const TEXT_MAX_BYTES: usize = 1 << 20;
/// The longest name, topic or other short text.
pub(crate) const LABEL_MAX_BYTES: usize = 1024;
/// The most topics, audiences, capabilities, agents, models or tools in one list.
pub(crate) const ITEMS_MAX: usize = 1000;

/// The keys that hold sentences, in which a `#` may be meant as text.
const PROSE: [&str; 4] = ["context", "description", "instructions", "name"];
/// The other keys that may have no value, because they only ever add something.
const ADDITIVE: [&str; 13] = [
    "agents",
    "capabilities",
    "communities",
    "env",
    "headers",
    "live",
    "modules",
    "query",
    "rooms",
    "schedules",
    "tools",
    "webhooks",
    "workflows",
];

/// A value, with its key and the feature that fills its templates, if any.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub(crate) reader: &'a Reader<'a>,
    pub(crate) key: &'a str,
    pub(crate) line: Line,
    pub(crate) node: &'a Node,
    pub(super) scope: Option<Rc<Scope>>,
}

impl<'a> Field<'a> {
    /// Reports a problem with this value; `message` follows its key.
    pub(crate) fn refuse<T>(&self, message: impl Display) -> Option<T> {
        self.reader.error(self.line, format!("{} {message}", quote(self.key)));
        None
    }

    /// Names the feature or row that fills this value, for a message. A value with no template is the same for all.
    pub(crate) fn whose(&self) -> String {
        let scope = self.scope.as_ref().filter(|_| self.node.text().is_none_or(|text| text.contains('{')));
        scope.map(|scope| format!(" for {}", scope.label())).unwrap_or_default()
    }

    /// Warns if YAML took what may be the rest of this text for a comment.
    pub(crate) fn warn_if_cut(&self) {
        if self.node.is_cut {
            let remedy = "put quotes round the text to keep the rest, or a space after the `#` if it is a comment";
            self.reader
                .warn(self.line, format!("{} stops at a `#`, which starts a comment; {remedy}", quote(self.key)));
        }
    }

    fn refuse_as_blank<T>(&self) -> Option<T> {
        let remedy = match self.key {
            "audience" => "list who may enter, or write `audience: []` to admit every key in scope",
            "by" => "list who may approve, or write `by: []` to let any member",
            "events" => "list the types to send, or write `events: []` to send all",
            "topics" => "list some, or write `topics: []` for a room that takes any request",
            "knowledge" => "list some files, or write `knowledge: []` to remove all that it listed",
            "approval" => "write `approval: true` or `approval: false`",
            "where" => "give a property and its value, or remove the key to take every feature",
            "primary" | "background" => "put quotes round a colour, since `#` starts a comment",
            _ => "give it one, or remove the key",
        };
        self.refuse(format_args!("has no value; {remedy}"))
    }

    /// The text, with any template filled in. Blank text is absent.
    pub(crate) fn text(&self) -> Option<String> {
        self.verbatim().filter(|text| !text.trim().is_empty())
    }

    /// The text, with any template filled in, even if it is blank.
    pub(crate) fn verbatim(&self) -> Option<String> {
        let Some(text) = self.node.text() else {
            let hint = if self.node.entries().is_some() { "; put quotes round text that has `: ` in it" } else { "" };
            return self.refuse(format_args!("must be text, not {}{hint}", self.node.kind()));
        };
        let text = match &self.scope {
            Some(scope) => scope.fill(&text, self, TEXT_MAX_BYTES)?,
            None => text.into_owned(),
        };
        if text.len() > TEXT_MAX_BYTES {
            return self.refuse(format_args!("is longer than {TEXT_MAX_BYTES} bytes"));
        }
        self.reader.count_text(text.len(), self.line)?;
        Some(text)
    }

    /// Text of any length that may not be blank.
    pub(crate) fn filled(&self) -> Option<String> {
        Some(self.verbatim()?).filter(|text| !text.trim().is_empty()).or_else(|| self.refuse("is blank"))
    }

    /// Short text, without the space round it.
    pub(crate) fn label(&self) -> Option<String> {
        let text = self.text()?;
        if text.len() > LABEL_MAX_BYTES {
            return self.refuse(format_args!("is longer than {LABEL_MAX_BYTES} bytes"));
        }
        Some(text.trim().to_string())
    }

    /// Short text that may not be blank, because leaving it out would change the file's meaning.
    pub(crate) fn word(&self) -> Option<String> {
        let errors_before = self.reader.errors_seen();
        let word = self.label();
        if word.is_none() && self.reader.errors_seen() == errors_before {
            return self.refuse(format_args!("is blank{}", self.whose()));
        }
        word
    }

    /// A word that names something else in the file.
    pub(crate) fn name(&self) -> Option<String> {
        Some(crate::ids::nfc(&self.word()?).into_owned())
    }

    pub(crate) fn number(&self) -> Option<f64> {
        let number = match self.node.value {
            Value::Text(_) => parse_number(&self.word()?),
            _ => self.node.number(),
        };
        number.or_else(|| self.refuse("must be a number, such as 12 or 0.5"))
    }

    pub(crate) fn number_in(&self, range: RangeInclusive<f64>) -> Option<f64> {
        Some(self.number()?)
            .filter(|number| range.contains(number))
            .or_else(|| self.refuse(format_args!("must be from {} to {}", range.start(), range.end())))
    }

    pub(crate) fn whole_number_in(&self, range: RangeInclusive<u32>) -> Option<u32> {
        let number = self.number_in(f64::from(*range.start())..=f64::from(*range.end()))?;
        if number.fract() == 0.0 { Some(number as u32) } else { self.refuse("must be a whole number") }
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        match self.word()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => self.refuse("must be true or false"),
        }
    }

    pub(crate) fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Option<T> {
        let word = self.word()?;
        let chosen = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(&word)).map(|choice| choice.1.clone());
        chosen.or_else(|| {
            self.refuse(format_args!("cannot be {}; {}", quote(&word), suggest(&word, choices.iter().map(|it| it.0))))
        })
    }

    pub(crate) fn items(&self) -> Vec<Field<'a>> {
        let items = self.node.list().or_else(|| {
            self.refuse(format_args!("must be a list, not {}; start each item with `- `", self.node.kind()))
        });
        items.unwrap_or_default().iter().map(|node| Field { line: node.line, node, ..self.clone() }).collect()
    }

    /// A list of short texts, without repeats. One text alone is a list of one.
    pub(crate) fn list_of(&self, read: impl Fn(&Field<'a>) -> Option<String>) -> Vec<String> {
        let items = match self.node.text() {
            Some(text) if text.contains(',') && !text.contains("{{") => {
                return self.refuse("must be a list; put brackets round it, as in [one, two]").unwrap_or_default();
            }
            Some(_) => vec![self.clone()],
            None => self.items(),
        };
        if items.len() > ITEMS_MAX {
            return self.refuse(format_args!("has over {ITEMS_MAX} items")).unwrap_or_default();
        }
        let joined = items.iter().filter(|it| it.node.is_bare).filter_map(|it| Some((it.line, it.node.text()?)));
        for (line, text) in joined.filter(|(_, text)| text.contains(['，', '、'])) {
            self.reader
                .warn(line, format!("{} is one item; part a list with `,`, or put quotes round it", quote(&text)));
        }
        let mut seen = HashSet::new();
        items.iter().filter_map(read).filter(|item| seen.insert(item.clone())).collect()
    }

    /// The entries of a map whose keys the user chooses.
    pub(crate) fn entries(&self) -> Option<Vec<Field<'a>>> {
        let entries = match &self.node.value {
            Value::Map(entries) if entries.len() > ITEMS_MAX => {
                return self.refuse(format_args!("has over {ITEMS_MAX} keys"));
            }
            Value::Map(entries) => &**entries,
            Value::Null => &[],
            _ => return self.refuse(format_args!("must hold keys and values, not {}", self.node.kind())),
        };
        let mut fields: Vec<Field> = Vec::with_capacity(entries.len());
        for entry in entries {
            let field = Field { key: &entry.key, line: entry.line, node: &entry.node, ..self.clone() };
            match fields.iter().find(|earlier| earlier.key == field.key) {
                Some(earlier) => _ = field.refuse::<()>(format_args!("is given twice; see line {}", earlier.line)),
                None => fields.push(field),
            }
        }
        Some(fields)
    }

    /// The entries of a map whose keys are fixed.
    pub(crate) fn keys(&self) -> Option<Keys<'a>> {
        Some(Keys { reader: self.reader, line: self.line, unread: self.entries()?, known: Vec::new() })
    }
}

/// The keys of a map that have not been read yet.
#[derive(Clone)]
pub(crate) struct Keys<'a> {
    pub(crate) reader: &'a Reader<'a>,
    pub(crate) line: Line,
    unread: Vec<Field<'a>>,
    known: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    /// As if this value were a map with nothing in it.
    pub(crate) fn none(field: &Field<'a>) -> Keys<'a> {
        Keys { reader: field.reader, line: field.line, unread: Vec::new(), known: Vec::new() }
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.unread.iter().any(|field| field.key == key)
    }

    /// The value of a key, unless it is absent or null. For most keys null is an error.
    pub(crate) fn take(&mut self, key: &'static str) -> Option<Field<'a>> {
        let field = self.take_unchecked(key)?;
        if PROSE.contains(&key) {
            field.warn_if_cut();
        }
        match field.node.is_null() {
            false => Some(field),
            true if PROSE.contains(&key) || ADDITIVE.contains(&key) => None,
            true => field.refuse_as_blank(),
        }
    }

    /// The value of a key, even if it is null.
    pub(crate) fn take_unchecked(&mut self, key: &'static str) -> Option<Field<'a>> {
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        let at = self.unread.iter().position(|field| field.key == key)?;
        Some(self.unread.remove(at))
    }

    pub(crate) fn read<T>(&mut self, key: &'static str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        read(&self.take(key)?)
    }

    pub(crate) fn words(&mut self, key: &'static str) -> Vec<String> {
        self.take(key).map(|list| list.list_of(Field::word)).unwrap_or_default()
    }

    pub(crate) fn require(&mut self, key: &'static str, purpose: &str) -> Option<Field<'a>> {
        let field = self.take_unchecked(key).filter(|field| !field.node.is_null());
        if field.is_none() {
            self.reader.error(self.line, format!("`{key}` is missing; {purpose}"));
        }
        field
    }

    /// The same keys, as templates to be filled from a feature.
    pub(super) fn within(&self, scope: &Rc<Scope>) -> Keys<'a> {
        let mut keys = self.clone();
        keys.unread.iter_mut().for_each(|field| field.scope = Some(scope.clone()));
        keys
    }

    pub(crate) fn override_with(&mut self, other: &Keys<'a>) {
        self.unread.retain(|field| !other.has(field.key));
        self.unread.extend_from_slice(&other.unread);
    }

    /// Reports the keys that nothing asked for.
    pub(crate) fn finish(self) {
        for field in self.unread {
            // In `{api_key:abc}` the value is part of the key, and may be a secret.
            let message = match field.key.split_once([':', '=']) {
                Some((key, _)) => format!("unknown key; write a colon and a space after {}", quote(key)),
                None => {
                    let home = if field.key == "topics" { ", which belongs to a room" } else { "" };
                    format!(
                        "unknown key {}{home}; {}",
                        quote(field.key),
                        suggest(field.key, self.known.iter().copied())
                    )
                }
            };
            self.reader.error(field.line, message);
        }
    }
}
