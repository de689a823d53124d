//! Finding the separator and the header, which can only be found together.

use std::cmp::Reverse;

use super::split::{Records, after_line_end};
use super::{Row, degrees, is_named};

/// A comma is the likeliest to stand in a cell by chance, so it comes first, where it loses a tie.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// How many rows are looked at. No title is this long.
pub(super) const SAMPLE_ROWS: usize = 50;

/// The separator that Excel's `sep=` line names, and the text after that line.
pub(super) fn named_separator(text: &str) -> (Option<u8>, &str) {
    let (first, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
    match first.trim_start_matches('"').to_ascii_lowercase().strip_prefix("sep=").map(str::as_bytes) {
        Some([separator, padding @ ..])
            if (SEPARATORS.contains(separator) || b":^~ ".contains(separator))
                && padding.iter().all(|byte| byte == separator || b"\" ".contains(byte)) =>
        {
            (Some(*separator), after_line_end(rest))
        }
        _ => (None, text),
    }
}

/// The separator, unless there is just one column, and the header's line.
pub(super) fn find(text: &str, first_line: usize, named: Option<u8>, expected: &[&str]) -> Option<(Option<u8>, usize)> {
    let candidates = if named.is_some() { named.as_slice() } else { &SEPARATORS };
    let reading = |&separator: &u8| {
        let records = Records::new(text, first_line, Some(separator)).map(|(row, _)| row);
        let rows: Vec<_> = records.filter(|row| row.filled() > 0).take(SAMPLE_ROWS).collect();
        let (at, known) = among(&rows, expected)?;
        let (line, width) = (rows[at].line, rows[at].cells.len());
        let alike = rows[at..].iter().filter(|row| row.cells.len() == width).count();
        let merit = (known, Reverse(if known > 0 { line } else { 0 }), width > 1, alike, width);
        Some((merit, (Some(separator).filter(|_| width > 1 || named.is_some()), line)))
    };
    candidates.iter().filter_map(reading).max_by_key(|(merit, _)| *merit).map(|(_, found)| found)
}

/// Which of the first rows is the header, and how many of the `expected` names it has.
pub(super) fn among(rows: &[Row], expected: &[&str]) -> Option<(usize, usize)> {
    let rows = &rows[..rows.len().min(SAMPLE_ROWS)];
    let names = |row: &Row| expected.iter().filter(|name| row.cells.iter().any(|it| is_named(it, name))).count();
    let (known, Reverse(at)) = rows.iter().enumerate().map(|(at, row)| (names(row), Reverse(at))).max()?;
    Some((if known > 0 { at } else { below_title(rows) }, known))
}

/// Which row is the header, when no name gives it away. It is the first, unless those above another look like a title.
fn below_title(rows: &[Row]) -> usize {
    // A column of sentences also splits at commas, but then spaces follow them, and the widths vary.
    let is_header = |at: usize| {
        let (row, mut below) = (&rows[at], rows[at + 1..].iter());
        row.filled() > 1
            && row.cells.iter().all(|cell| degrees(cell).is_err() && !cell.starts_with(' '))
            && below.next().is_some_and(|next| next.cells.len() >= row.extent())
    };
    let is_titled = |at: usize| {
        let is_set_apart = rows[at].line > rows[at - 1].line + 1;
        rows[..at].iter().all(|row| row.extent() == 1 || (is_set_apart && row.extent() < rows[at].extent()))
    };
    (1..rows.len()).find(|&at| is_header(at) && is_titled(at)).unwrap_or(0)
}
