//! Cutting text into records and cells.
//!
//! The `csv` crate reads on past a misplaced quote, so one stray quote merges rows without a word. Here it spoils only
//! its own row, and reading goes on at the next line. A search for a closing quote stops at the next opening one, so
//! the time stays linear.

use super::Row;

/// Four times as many as a spreadsheet has.
const COLUMNS_MAX: usize = 65_536;

/// Each record of a text, blank ones too, with the text that it was read from.
pub(super) struct Records<'a> {
    rest: &'a str,
    line: usize,
    separator: Option<char>,
}

/// How many lines end in `text`, whether with LF, CR or both.
pub(super) fn line_ends(text: &str) -> usize {
    text.matches(['\r', '\n']).count() - text.matches("\r\n").count()
}

/// What follows the line end that `text` starts with.
pub(super) fn after_line_end(text: &str) -> &str {
    text.strip_prefix("\r\n").or_else(|| text.strip_prefix(['\r', '\n'])).unwrap_or(text)
}

/// The place of the first quote that is not doubled.
fn closing_quote(text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + text[from..].find('"')?;
        if !text[at + 1..].starts_with('"') {
            return Some(at);
        }
        from = at + 2;
    }
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, first_line: usize, separator: Option<u8>) -> Self {
        Self { rest: text, line: first_line, separator: separator.map(char::from) }
    }

    fn ends_cell(&self, c: char) -> bool {
        matches!(c, '\r' | '\n') || Some(c) == self.separator
    }

    /// The next cell and what follows it, or nothing if its quotes do not pair up.
    fn cell(&self) -> Option<(String, &'a str)> {
        let is_padding = |c| matches!(c, ' ' | '\t' | '\u{a0}' | '\u{feff}') && !self.ends_cell(c);
        let (bare, after_bare) = self.rest.split_at(self.rest.find(|c| self.ends_cell(c)).unwrap_or(self.rest.len()));
        let Some(inside) = self.rest.trim_start_matches(is_padding).strip_prefix('"') else {
            return Some((bare.to_owned(), after_bare));
        };
        let end = closing_quote(inside)?;
        let after = inside[end + 1..].trim_start_matches(is_padding);
        if after.chars().next().is_none_or(|c| self.ends_cell(c)) {
            return Some((inside[..end].replace("\"\"", "\""), after));
        }
        // In `"Hello" she said`, the quotes are part of the text.
        let is_prose = bare.matches('"').count().is_multiple_of(2) && !bare.contains("\\\"");
        is_prose.then(|| (bare.to_owned(), after_bare))
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = (Row, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        let start = Some(self.rest).filter(|rest| !rest.is_empty())?;
        let mut row = Row { line: self.line, cells: Vec::new(), fault: None };
        loop {
            let (cell, rest) = self.cell().unwrap_or_else(|| {
                let line = self.line + line_ends(&start[..start.len() - self.rest.len()]);
                row.fault = Some(format!(
                    "a quote that opens on line {line} is not closed at the end of its cell; \
                     close it, and double any quote inside"
                ));
                let (cell, rest) = self.rest.split_at(self.rest.find(['\r', '\n']).unwrap_or(self.rest.len()));
                (cell.to_owned(), rest)
            });
            match row.cells.len() {
                COLUMNS_MAX => _ = row.fault.get_or_insert_with(|| format!("it has over {COLUMNS_MAX} cells")),
                _ => row.cells.push(cell),
            }
            let more = self.separator.and_then(|separator| rest.strip_prefix(separator));
            self.rest = more.unwrap_or_else(|| after_line_end(rest));
            if more.is_none() {
                let written = &start[..start.len() - self.rest.len()];
                self.line += line_ends(written);
                return Some((row, written));
            }
        }
    }
}
