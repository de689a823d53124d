//! Writes YAML as a person would: prose as blocks, short lists and coordinates in brackets.
//!
//! Text is left bare only where no YAML parser, of version 1.1 or 1.2, could take it for anything else.

use serde_json::{Map, Value};

/// Lists in brackets are broken after about this many bytes.
const LINE_BYTES: usize = 100;

pub(super) fn write(document: &Value) -> String {
    let mut writer = Writer { out: String::new(), line_start: 0 };
    if let Value::Object(entries) = document {
        writer.block_map(entries, 0);
    }
    writer.out + "\n"
}

struct Writer {
    out: String,
    line_start: usize,
}

impl Writer {
    fn new_line(&mut self, indent: usize) {
        self.out.push('\n');
        self.line_start = self.out.len();
        self.out.extend(std::iter::repeat_n(' ', indent));
    }

    /// Writes a map whose first key goes where the output stands.
    fn block_map(&mut self, entries: &Map<String, Value>, indent: usize) {
        for (index, (key, value)) in entries.iter().enumerate() {
            if index > 0 {
                self.new_line(indent);
            }
            self.text(key, true);
            self.out.push(':');
            self.block_value(value, indent + 2);
        }
    }

    fn block_value(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Object(entries) if !entries.values().all(Value::is_number) => {
                self.new_line(indent);
                self.block_map(entries, indent);
            }
            Value::Array(items) if !items.is_empty() && items.iter().all(has_keys) => {
                for entries in items.iter().filter_map(Value::as_object) {
                    self.new_line(indent);
                    self.out.push_str("- ");
                    self.block_map(entries, indent + 2);
                }
            }
            Value::String(text) if suits_a_block(text) => {
                self.out.push_str(if text.ends_with('\n') { " |" } else { " |-" });
                for line in text.lines() {
                    self.new_line(if line.is_empty() { 0 } else { indent });
                    self.out.push_str(line);
                }
            }
            Value::String(text) => {
                self.out.push(' ');
                self.text(text, false);
            }
            _ => {
                self.out.push(' ');
                self.flow(value, indent);
            }
        }
    }

    fn flow(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Array(items) => {
                self.out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 && !item.is_number() && self.out.len() - self.line_start > LINE_BYTES {
                        self.out.push(',');
                        self.new_line(indent);
                    } else if index > 0 {
                        self.out.push_str(", ");
                    }
                    self.flow(item, indent);
                }
                self.out.push(']');
            }
            Value::Object(entries) => {
                self.out.push('{');
                for (index, (key, value)) in entries.iter().enumerate() {
                    self.out.push_str(if index > 0 { ", " } else { "" });
                    self.text(key, true);
                    self.out.push_str(": ");
                    self.flow(value, indent);
                }
                self.out.push('}');
            }
            Value::String(text) => self.text(text, true),
            scalar => self.out.push_str(&scalar.to_string()),
        }
    }

    fn text(&mut self, text: &str, in_brackets: bool) {
        if can_be_bare(text, in_brackets) {
            return self.out.push_str(text);
        }
        self.out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => self.out.extend(c.escape_default()),
                _ if is_printable(c) => self.out.push(c),
                _ => self.out.push_str(&format!("\\u{:04x}", u32::from(c))),
            }
        }
        self.out.push('"');
    }
}

fn has_keys(value: &Value) -> bool {
    value.as_object().is_some_and(|entries| !entries.is_empty())
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn can_be_bare(text: &str, in_brackets: bool) -> bool {
    const RESERVED: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let has_syntax = text.ends_with(|c: char| c.is_whitespace() || c == ':')
        || text.contains(": ")
        || text.contains(" #")
        || (in_brackets && text.contains([',', '，', '、', '[', ']', '{', '}', ':', '?']));
    text.starts_with(char::is_alphabetic)
        && text.chars().all(is_printable)
        && !has_syntax
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.chars().all(|c| c == '\n' || is_printable(c))
        // Editors strip trailing spaces, which quotes keep safe.
        && text.lines().all(|line| !line.ends_with(' '))
}
