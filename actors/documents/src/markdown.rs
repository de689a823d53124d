//! Writes the Markdown that every format becomes.
//!
//! It is for search and for models, so there is no emphasis and there are no links. Only what could pass for a heading
//! or a fence is escaped. A table's row repeats its columns' names, so that it still makes sense when found alone.

use wardroom_space::DOCUMENT_MAX_BYTES;

#[derive(Default)]
pub(crate) struct Markdown {
    text: String,
    in_list: bool,
    /// Whether it is too long to be taken. Repeating names and merged cells can make a small file's text vast.
    is_full: bool,
}

impl Markdown {
    pub(crate) fn finish(self) -> Result<String, String> {
        if self.is_full { Err(crate::too_long()) } else { Ok(self.text) }
    }

    /// Gives up, because what is to be written is too long.
    pub(crate) fn overflow(&mut self) {
        self.is_full = true;
    }

    fn block(&mut self, block: &str, is_item: bool) {
        if block.is_empty() || self.is_full {
            return;
        }
        if !(self.text.is_empty() || (is_item && self.in_list)) {
            self.text.push('\n');
        }
        self.text.extend([block, "\n"]);
        self.in_list = is_item;
        self.is_full = self.text.len() > DOCUMENT_MAX_BYTES;
    }

    pub(crate) fn heading(&mut self, level: usize, text: &str) {
        let text = one_line(text);
        if !text.is_empty() {
            self.block(&format!("{} {text}", "#".repeat(level.clamp(1, 6))), false);
        }
    }

    pub(crate) fn paragraph(&mut self, text: &str) {
        self.block(&lines(text).join("\n"), false);
    }

    /// An item of a list. The outermost has a `depth` of 0.
    pub(crate) fn item(&mut self, depth: usize, marker: &str, text: &str) {
        let (margin, lines) = ("  ".repeat(depth), lines(text));
        if !lines.is_empty() {
            self.block(&format!("{margin}{marker} {}", lines.join(&format!("\n{margin}  "))), true);
        }
    }

    pub(crate) fn code(&mut self, text: &str) {
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat((longest + 1).max(3));
        if !text.trim().is_empty() {
            self.block(&format!("{fence}\n{}\n{fence}", text.trim_start_matches('\n').trim_end()), false);
        }
    }

    /// One row, as `column: value` on a line each.
    pub(crate) fn record(&mut self, header: &[String], cells: &[String]) {
        if self.is_full {
            return;
        }
        let pair = |(at, cell): (usize, &String)| {
            let (name, value) = (header.get(at).map(|name| one_line(name)).unwrap_or_default(), one_line(cell));
            match name.trim_end_matches([':', '：']) {
                name if name.is_empty() || value.is_empty() => value,
                name => format!("{name}: {value}"),
            }
        };
        self.paragraph(&cells.iter().enumerate().map(pair).collect::<Vec<_>>().join("\n"));
    }

    /// A table whose first `header_rows` name its columns.
    pub(crate) fn table(&mut self, rows: &[Vec<String>], header_rows: usize) {
        let is_filled = |cell: &String| !cell.trim().is_empty();
        let (head, body) = rows.split_at(header_rows);
        if !head.is_empty() && body.iter().flatten().any(is_filled) {
            let name = |column: usize| {
                let mut names: Vec<_> = head.iter().filter_map(|row| row.get(column)).cloned().collect();
                names.dedup();
                names.join(" ")
            };
            let header: Vec<_> = (0..head.iter().map(Vec::len).max().unwrap_or(0)).map(name).collect();
            return body.iter().for_each(|row| self.record(&header, row));
        }
        // A blank cell keeps its place, or those after it would seem to be in other columns.
        let line = |row: &Vec<String>| {
            let width = row.iter().rposition(is_filled).map_or(0, |last| last + 1);
            row[..width].iter().map(|cell| one_line(cell)).collect::<Vec<_>>().join(" | ")
        };
        self.paragraph(&rows.iter().map(line).collect::<Vec<_>>().join("\n"));
    }
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn lines(text: &str) -> Vec<String> {
    let escaped = |line: String| {
        let is_heading = line.starts_with('#') && line.trim_start_matches('#').chars().next().is_none_or(|c| c == ' ');
        let is_underline = line.len() > 1 && (line.bytes().all(|b| b == b'=') || line.bytes().all(|b| b == b'-'));
        if is_heading || is_underline || line.starts_with("```") || line.starts_with("~~~") {
            format!("\\{line}")
        } else {
            line
        }
    };
    text.lines().map(one_line).filter(|line| !line.is_empty()).map(escaped).collect()
}

/// Gives every line the same ending, and drops what cannot be seen and would split a word for search.
pub(crate) fn tidy(text: &str) -> String {
    let keep = |c: char| match c {
        '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        '\n' | '\t' => Some(c),
        '\u{ad}' | '\u{200b}' | '\u{feff}' => None,
        _ => Some(c).filter(|c| !c.is_control()),
    };
    // A saved terminal session has its colours in it, as `ESC [ 32 m`.
    let text = text.replace("\r\n", "\n");
    let pieces = text.split("\x1b[").enumerate().map(|(at, piece)| {
        let after_code = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix(['m', 'K']);
        after_code.filter(|_| at > 0).unwrap_or(piece)
    });
    pieces.flat_map(str::chars).filter_map(keep).collect()
}

/// Whether a character is of a script that puts no spaces between words, nor where a line was wrapped.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
        || matches!(c, '\u{ff01}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}
