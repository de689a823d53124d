//! Cuts a document's Markdown into statements that can be quoted alone, without its marks.
//!
//! A table's row means nothing without its header, nor a cell without its row, so a row is one statement of
//! `column: value` pairs. A heading answers nothing, so it is joined to what follows it.

use std::collections::HashSet;

use super::text::{SENTENCE_BYTES_MAX, one_line, sentences};
use crate::vectors::clip;

/// A longer run before a colon is prose, and not the name of a column.
const COLUMN_BYTES_MAX: usize = 60;

/// The passage's sentences and rows, in order.
pub(super) fn statements(passage: &str) -> Vec<String> {
    let (mut found, mut prose, mut header) = (Vec::new(), String::new(), Vec::new());
    let passage = join_records(passage);
    let mut lines = passage.lines().map(unmarked).peekable();
    while let Some(line) = lines.next() {
        let cells = cells(&line);
        if cells.len() > 1 && lines.next_if(|next| is_rule(next) && next.contains('|')).is_some() {
            header = cells;
            continue;
        }
        let row = if line.starts_with('|') || cells.len() > 1 && !header.is_empty() {
            let named = |(at, cell): (usize, String)| match header.get(at).filter(|name| !name.is_empty()) {
                Some(name) => format!("{name}: {cell}"),
                None => cell,
            };
            cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_empty()).map(named).collect()
        } else {
            header.clear();
            pairs(&line)
        };
        if row.is_empty() || is_rule(&line) {
            prose.extend([if is_rule(&line) { "" } else { &line }, "\n"]);
        } else {
            found.extend(under_headings(&std::mem::take(&mut prose)));
            found.extend(pieces(&row));
        }
    }
    found.extend(under_headings(&prose));
    found
}

/// Puts each paragraph that has a `column: value` to a line on one line, as the row that it is.
fn join_records(passage: &str) -> String {
    let join = |paragraph: &str| {
        let lines: Vec<&str> = paragraph.lines().collect();
        let pairs = lines.iter().filter(|line| is_pair(line) && !line.starts_with(['-', '*', '|']));
        // A column may have no name. Names that repeat belong to several rows.
        let columns: HashSet<_> = pairs.filter_map(|line| line.split(": ").next()).collect();
        let is_record = columns.len() > 1 && columns.len() * 2 > lines.len() && !paragraph.starts_with('#');
        if is_record { lines.join("; ") } else { paragraph.to_owned() }
    };
    passage.split("\n\n").map(join).collect::<Vec<_>>().join("\n\n")
}

/// The sentences of prose. A list already carries its heading; the first sentence of a paragraph is given it here.
fn under_headings(prose: &str) -> Vec<String> {
    let titles = prose.lines().filter(|line| line.starts_with('#'));
    let titles: Vec<String> = titles.flat_map(sentences).filter(|title| title.ends_with(':')).collect();
    let (mut found, mut title) = (Vec::new(), None);
    for sentence in sentences(prose) {
        if titles.contains(&sentence) {
            title = Some(sentence);
        } else {
            found.push(title.take().map_or_else(|| sentence.clone(), |title| format!("{title} {sentence}")));
        }
    }
    found
}

/// A row in pieces that are short enough to quote. Each starts with the first cell, which says what it is about.
fn pieces(row: &[String]) -> Vec<String> {
    let parts = |cell: &String| if cell.len() > SENTENCE_BYTES_MAX / 2 { sentences(cell) } else { vec![cell.clone()] };
    let mut pieces: Vec<String> = Vec::new();
    for part in row.iter().flat_map(parts) {
        match pieces.last_mut() {
            None => pieces.push(part),
            Some(last) if last.len() + part.len() < SENTENCE_BYTES_MAX => last.extend(["; ", &part]),
            Some(_) => pieces.push(format!("{}; {part}", clip(&row[0], SENTENCE_BYTES_MAX / 4))),
        }
    }
    pieces
}

fn cells(line: &str) -> Vec<String> {
    let line = line.replace("\\|", "\0");
    let inner = line.strip_prefix('|').unwrap_or(&line);
    inner.strip_suffix('|').unwrap_or(inner).split('|').map(|cell| one_line(cell).replace('\0', "|")).collect()
}

/// The cells of a line that is a row by itself, or none.
fn pairs(line: &str) -> Vec<String> {
    let is_row = |parts: &Vec<&str>| {
        let pairs = parts.iter().filter(|part| is_pair(part)).count();
        pairs > 1 && pairs * 2 > parts.len()
    };
    let row = Some(line.split("; ").collect()).filter(is_row);
    let row = row.or_else(|| (line.contains(" | ") || is_row(&line.split(", ").collect())).then(|| vec![line]));
    // A list's item is quoted with its heading instead.
    let row = row.filter(|_| !line.starts_with(['-', '*', '#']));
    row.into_iter().flatten().map(one_line).collect()
}

fn is_pair(text: &str) -> bool {
    let is_column = |name: &str| name.len() <= COLUMN_BYTES_MAX && !name.starts_with('#') && !name.contains(". ");
    text.split_once(": ").is_some_and(|(name, _)| is_column(name))
}

/// Whether a line only draws something: a rule, the line under a table's header, or the fence of a block of code.
fn is_rule(line: &str) -> bool {
    let is_drawn = line.chars().all(|c| "-=|: ".contains(c)) && line.contains(['-', '=']);
    is_drawn || line.starts_with("```") || line.starts_with("~~~")
}

/// A line without the marks of quotation, emphasis, code and links. A link keeps its address, which may be the answer.
fn unmarked(line: &str) -> String {
    let line = line.trim().trim_start_matches("> ");
    if is_rule(line) {
        return line.to_owned();
    }
    let (mut plain, mut rest) = (String::new(), line);
    while let Some((before, after)) = rest.split_once("](")
        && let Some(((lead, words), (address, after))) = before.rsplit_once('[').zip(after.split_once(')'))
    {
        plain.extend([lead.strip_suffix('!').unwrap_or(lead), words]);
        if address.starts_with("http") && address != words {
            plain.extend([" (", address, ")"]);
        }
        rest = after;
    }
    let unpaired = |text: String, mark: &str| match text.matches(mark).count() % 2 {
        0 => text.replace(mark, ""),
        _ => text,
    };
    ["**", "`"].into_iter().fold(plain + rest, unpaired)
}
