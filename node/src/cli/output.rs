//! What commands print.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::ops::Range;

use console::measure_text_width;
use jiff::Timestamp;
use serde_json::Value;

/// Standard output, in the form that the user asked for.
#[derive(Clone, Copy)]
pub(super) struct Output {
    pub(super) json: bool,
}

impl Output {
    /// Prints `json` if that was asked for, and else what `text` makes.
    pub(super) fn show(self, json: &Value, text: impl FnOnce() -> String) {
        if self.json { print(format_args!("{json}\n")) } else { self.line(text()) }
    }

    /// Prints `json` if that was asked for, and else nothing.
    pub(super) fn only_json(self, json: &Value) {
        if self.json {
            print(format_args!("{json}\n"));
        }
    }

    /// Prints a line for people, unless JSON was asked for.
    pub(super) fn line(self, text: impl Display) {
        self.piece(format_args!("{text}\n"));
    }

    /// Prints part of a line for people, unless JSON was asked for.
    pub(super) fn piece(self, text: impl Display) {
        match (self.json, std::io::stdout().is_terminal()) {
            (true, _) => {}
            (false, true) => print(printable(&text.to_string())),
            (false, false) => print(text),
        }
    }
}

/// Whether a character could drive the terminal, or reorder what is shown around it.
fn is_unprintable(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a model or a map must not be able to drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().filter(|&c| !is_unprintable(c)).collect()
}

/// JSON that is printable and loses nothing.
pub(super) fn exact(value: &Value) -> String {
    let escape = |c| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    value.to_string().chars().map(escape).collect()
}

/// A string as it is, nothing for null, and anything else as JSON.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        other => exact(other),
    }
}

fn print(text: impl Display) {
    let mut stdout = std::io::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Ok(()) => {}
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            eprintln!("error: cannot write the output: {error}");
            std::process::exit(1)
        }
    }
}

/// Prints a line on standard error.
pub(super) fn note(text: impl Display) {
    // With nobody left to read it, there is nobody to tell either.
    drop(writeln!(std::io::stderr(), "{}", printable(&text.to_string())));
}

pub(super) fn warn(text: &str) {
    note(format_args!("warning: {text}"));
}

/// A string field of a reply, or nothing.
pub(super) fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

/// The items of a list field of a reply.
pub(super) fn each<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[field].as_array().into_iter().flatten()
}

/// A time field of a reply.
pub(super) fn time(value: &Value, field: &str) -> Option<Timestamp> {
    text(value, field).parse().ok()
}

/// A time field on this machine's clock, or nothing.
pub(super) fn local_time(value: &Value, field: &str) -> String {
    let local = time(value, field).map(|at| at.to_zoned_datetime(jiff::tz::TimeZone::system()));
    local.map(|at| at.strftime("%Y-%m-%d %H:%M:%S").to_string()).unwrap_or_default()
}

/// How long ago a time field was: "40s", "3h".
pub(super) fn age(value: &Value, field: &str) -> String {
    let seconds = time(value, field).map_or(0, |at| Timestamp::now().duration_since(at).as_secs().max(0));
    let (size, unit) =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|it| seconds >= it.0).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// A budget as `--budget` takes it, or nothing.
pub(super) fn budget(budget: &Value) -> String {
    match text(budget, "per") {
        "" | "total" => plain(&budget["tokens"]),
        per => format!("{}/{per}", budget["tokens"]),
    }
}

/// "1 room", "2 rooms".
pub(super) fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}

/// The width of the terminal on standard output, if it is one.
pub(super) fn terminal_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// Printable text after a label, with its later lines under its first, so that none can pass for another label.
pub(super) fn indent(label: &str, text: &str) -> String {
    let margin = format!("\n{}", " ".repeat(measure_text_width(label)));
    printable(format!("{label}{}", text.replace('\n', &margin)).trim_end())
}

/// Text with spaces added, to take `width` cells of a terminal.
pub(super) fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(measure_text_width(text))))
}

/// Printable text on one line of at most `width` cells.
pub(super) fn clip(text: &str, width: usize) -> String {
    wrap(text, width, 1).concat()
}

/// Printable text on at most `lines_max` lines of `width` cells. It ends in an ellipsis if some was left out.
pub(super) fn wrap(text: &str, width: usize, lines_max: usize) -> Vec<String> {
    let flat = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut rest, mut lines) = (flat.as_str(), Vec::new());
    while !rest.is_empty() && lines.len() < lines_max {
        let mut end = fitting(rest, width);
        if end < rest.len() && lines.len() + 1 == lines_max {
            lines.push(format!("{}…", rest[..fitting(rest, width.saturating_sub(1))].trim_end()));
            break;
        }
        if end < rest.len() && !rest[end..].starts_with(' ') {
            // Scripts without spaces, and long words, break anywhere.
            end = rest[..end].rfind(' ').filter(|&space| space > end / 2).unwrap_or(end);
        }
        lines.push(rest[..end].to_owned());
        rest = rest[end..].trim_start();
    }
    lines
}

/// How many bytes of `text` fit in `width` cells.
fn fitting(text: &str, width: usize) -> usize {
    // Marks take no room, so without this limit a flood of them would all be measured, again and again.
    const CHARS_A_CELL_MAX: usize = 4;
    let ends = text.char_indices().map(|(at, c)| at + c.len_utf8()).take(width * CHARS_A_CELL_MAX);
    ends.take_while(|&end| measure_text_width(&text[..end]) <= width).last().unwrap_or(0)
}

/// Lines whose cells stand in columns.
pub(super) fn table(rows: &[impl AsRef<[String]>]) -> String {
    table_with_numbers(rows, 0..0)
}

/// A table whose columns in `numbers` stand to the right.
pub(super) fn table_with_numbers(rows: &[impl AsRef<[String]>], numbers: Range<usize>) -> String {
    let clean = |cell: &String| printable(cell).replace(['\n', '\t'], " ");
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.as_ref().iter().map(clean).collect()).collect();
    let widest = |at| rows.iter().filter_map(|row| row.get(at)).map(|cell: &String| measure_text_width(cell)).max();
    let widths: Vec<_> = (0..).map_while(widest).collect();
    let cell = |(at, (cell, &width)): (usize, (&String, &usize))| match numbers.contains(&at) {
        true => format!("{cell:>width$}"),
        false => pad(cell, width),
    };
    let line = |row: &Vec<String>| row.iter().zip(&widths).enumerate().map(cell).collect::<Vec<_>>().join("  ");
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

/// Lines that say which documents a reply or a task drew on.
pub(super) fn sources(of: &Value) -> Vec<String> {
    let source = |source| match text(source, "heading") {
        "" => format!("[source: {}]", text(source, "title")),
        heading => format!("[source: {} > {heading}]", text(source, "title")),
    };
    each(of, "sources").map(source).chain(of["sources_note"].as_str().map(|note| format!("[{note}]"))).collect()
}
