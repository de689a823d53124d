//! Tables as spreadsheets save them.
//!
//! [`Sheet::read`] finds a file's encoding, its separator and its header. Whatever it had to guess is in its warnings,
//! and a row that could be misread carries a fault, so that the caller can report it and go on with the rest.
//!
//! ```
//! let sheet = wardroom_space::sheet::Sheet::read(b"Our shops\r\n\r\nShop;LON\r\nPier;-74,01\r\n", &["lon"])?;
//! let (row, lon) = (&sheet.rows[0], sheet.column(&["lon"])?.unwrap());
//! assert_eq!((row.line, wardroom_space::sheet::degrees(&row.cells[lon])?), (4, -74.01));
//! # Ok::<(), String>(())
//! ```

mod header;
mod number;
mod split;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, HashSet};

use wardroom_formats::Cell;

pub use self::number::{damage, degrees};
use self::split::Records;
pub use self::text::{Encoding, Text};

/// Every row is made as wide as the header, so the file's size does not bound these.
const CELLS_MAX: usize = 20_000_000;

/// A table, read whole.
#[derive(Debug)]
pub struct Sheet {
    /// What stands above the header, one line for each row.
    pub title: Vec<String>,
    /// The columns' names, trimmed. Some may be empty, or alike.
    pub header: Vec<String>,
    /// The rows below the header that are not blank.
    pub rows: Vec<Row>,
    /// How the file was saved.
    pub dialect: Dialect,
    /// What was guessed or skipped.
    pub warnings: Vec<String>,
    /// The lines of rows that lack cells which most rows have. Their later cells may have slipped to the left.
    pub(crate) short_lines: Vec<usize>,
    /// The mark before a number's decimals, where the file shows which it uses.
    decimal_mark: Option<char>,
    /// A workbook's numbers such as `1.234`, which are in no doubt, since they were not stored as text.
    stored_numbers: HashSet<String>,
}

/// One row, which may span several lines.
#[derive(Debug)]
pub struct Row {
    /// The line that it starts on, counted from 1.
    pub line: usize,
    /// Its cells as written. There is one for each column, and more only if it has a fault.
    pub cells: Vec<String>,
    /// Why its cells cannot be trusted.
    pub fault: Option<String>,
}

/// What it takes to write a file that opens where this one did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// Its encoding.
    pub encoding: Encoding,
    /// What parts its cells. A file of one column has nothing.
    pub separator: Option<u8>,
    /// Whether it names its separator in a first line, as `sep=;`.
    pub names_separator: bool,
    /// Whether its lines end as on Windows.
    pub crlf: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !trim(cell).is_empty()).count()
    }

    /// Whether it is the word for a total, and then only numbers.
    pub fn is_total(&self) -> bool {
        const WORDS: [&str; 9] =
            ["total", "totals", "grand total", "summe", "gesamt", "totale", "totaal", "итого", "合计"];
        let mut filled = self.cells.iter().map(|cell| trim(cell)).filter(|cell| !cell.is_empty());
        filled.next().is_some_and(|first| WORDS.iter().any(|word| is_named(first.trim_end_matches(':'), word)))
            && self.filled() > 1
            && filled.all(|cell| cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic))
    }

    /// The number of cells up to the last that is not blank.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !trim(cell).is_empty()).map_or(0, |last| last + 1)
    }
}

impl Sheet {
    /// Reads a file. The header is the early row with the most of the `expected` names, or else is told by its shape.
    pub fn read(bytes: &[u8], expected: &[&str]) -> Result<Sheet, String> {
        let Text { text, encoding, warning } = Text::decode(bytes)?;
        let (named, body) = header::named_separator(&text);
        let first_line = 1 + usize::from(named.is_some());
        let (separator, header_line) = header::find(body, first_line, named, expected).ok_or("the file is empty")?;
        let crlf = text.find(['\r', '\n']).is_some_and(|at| text[at..].starts_with("\r\n"));
        let dialect = Dialect { encoding, separator, names_separator: named.is_some(), crlf };
        Sheet::of_records(Records::new(body, first_line, separator), header_line, dialect, Vec::from_iter(warning))
    }

    /// A workbook's sheet, from its rows and their numbers. Its cells cannot have slipped.
    pub(crate) fn of_cells(rows: Vec<(usize, Vec<Cell>)>, expected: &[&str]) -> Result<Sheet, String> {
        let texts = |is_number| {
            let cells = rows.iter().flat_map(|(_, cells)| cells);
            cells.filter(move |cell| cell.is_number == is_number).map(|cell| &cell.text)
        };
        let decimal_mark = number::decimal_mark(texts(false), None);
        let stored_numbers = texts(true).filter(|text| number::quantity(text, None).is_err()).cloned().collect();
        let width = rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
        // A title or a heading that is merged across columns stands once, and only data is repeated.
        let row = |(line, cells): &(usize, Vec<Cell>), repeats_below: usize| {
            let text = |cell: &Cell| match cell.merged_from {
                Some(from) if from <= repeats_below => String::new(),
                _ => cell.text.clone(),
            };
            let cells = cells.iter().map(text).chain(std::iter::repeat(String::new())).take(width).collect();
            Some(Row { line: *line, cells, fault: None }).filter(|row| row.filled() > 0)
        };
        let first: Vec<_> = rows.iter().filter_map(|it| row(it, usize::MAX)).take(header::SAMPLE_ROWS).collect();
        let header_line = first[header::among(&first, expected).ok_or("its sheet is empty")?.0].line;
        let rows = rows.into_iter().filter_map(|it| row(&it, header_line));
        let dialect = Dialect { encoding: Encoding::Utf8, separator: None, names_separator: false, crlf: false };
        let sheet = Sheet::of_records(rows.map(|row| (row, "")), header_line, dialect, Vec::new())?;
        Ok(Sheet { decimal_mark, stored_numbers, ..sheet })
    }

    /// Each record comes with the text that it was read from.
    fn of_records<'a>(
        records: impl Iterator<Item = (Row, &'a str)>,
        header_line: usize,
        dialect: Dialect,
        mut warnings: Vec<String>,
    ) -> Result<Sheet, String> {
        let (mut records, separator) = (records.filter(|(row, _)| row.filled() > 0).peekable(), dialect.separator);
        let above = std::iter::from_fn(|| records.next_if(|(row, _)| row.line < header_line));
        let title: Vec<_> = above.map(|(row, _)| row.cells[..row.extent()].join(", ")).collect();
        if !title.is_empty() {
            warnings.push(format!("line {header_line} is taken as the header, and what is above it as a title"));
        }
        let (head, _) = records.next().ok_or("the file has no header")?;
        if let Some(fault) = head.fault {
            return Err(format!("line {}: {fault}", head.line));
        }
        let header: Vec<_> = head.cells.iter().map(|name| trim(name).to_owned()).collect();

        let (mut rows, mut cells) = (Vec::new(), 0);
        for (row, written) in records {
            if header.len() > 1 && row.cells.iter().map(|cell| trim(cell)).eq(&header) {
                warnings.push(format!("line {} repeats the header, and is skipped", row.line));
                continue;
            }
            if written.trim() == "```" {
                warnings.push(format!("line {} ends a block of Markdown, and is skipped", row.line));
                continue;
            }
            if separator.is_some_and(|separator| holds_rows(written, separator, header.len())) {
                warnings.push(format!("line {}: a quoted cell takes in lines that look like rows", row.line));
            }
            cells += row.cells.len().max(header.len());
            if cells > CELLS_MAX {
                return Err(format!("the file has over {CELLS_MAX} cells; split it"));
            }
            rows.push(row);
        }
        let is_short = |row: &&Row| row.fault.is_none() && row.cells.len() < header.len() && !row.is_total();
        let mut short_lines: Vec<_> = rows.iter().filter(is_short).map(|row| row.line).collect();
        // Some programs leave out every row's last empty cells.
        if short_lines.len() * 2 > rows.len() {
            short_lines.clear();
        }
        square(&mut rows, header.len());
        if let [_, .., last] = &mut rows[..]
            && last.is_total()
        {
            last.fault = Some("it looks like a row of totals; delete it, or if it is data, move it up".into());
        }
        let decimal_mark = number::decimal_mark(rows.iter().flat_map(|row| &row.cells), separator);
        Ok(Sheet { title, header, rows, dialect, warnings, short_lines, decimal_mark, stored_numbers: HashSet::new() })
    }

    /// The column that has one of these names, in any case. It is an error if several do.
    pub fn column(&self, names: &[&str]) -> Result<Option<usize>, String> {
        let mut found = (0..self.header.len()).filter(|&at| names.iter().any(|name| is_named(&self.header[at], name)));
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(format!(
                "columns {} and {} (`{}` and `{}`) could both be `{}`; rename one",
                one + 1,
                other + 1,
                self.header[one],
                self.header[other],
                names[0]
            )),
            (only, _) => Ok(only),
        }
    }

    /// A cell's number. One such as `1,234` is refused unless this file shows that the mark is its decimal one.
    pub fn number(&self, cell: &str) -> Result<serde_json::Number, String> {
        number::quantity(cell, if self.stored_numbers.contains(cell) { Some('.') } else { self.decimal_mark })
    }
}

/// Spaces, and the invisible marks that joining files and pasting leave behind.
pub(crate) fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}'))
}

fn is_named(cell: &str, name: &str) -> bool {
    trim(cell).to_lowercase() == name.to_lowercase()
}

/// Whether a record's lines would each make a whole row, as when two stray quotes happen to pair up.
fn holds_rows(written: &str, separator: u8, width: usize) -> bool {
    let lines = written.split(['\r', '\n']).filter(|line| !line.is_empty());
    let mut widths = lines.map(|line| 1 + line.bytes().filter(|&byte| byte == separator).count());
    width > 1 && widths.clone().nth(1).is_some() && widths.all(|it| it == width)
}

/// Gives each row the header's width. One that is too long has probably had a cell split in two.
fn square(rows: &mut [Row], width: usize) {
    let mut lengths = BTreeMap::<usize, usize>::new();
    rows.iter().for_each(|row| *lengths.entry(row.cells.len()).or_default() += 1);
    // Some programs end every row with a separator, though not the header.
    let usual = lengths.into_iter().rev().max_by_key(|&(_, rows)| rows).map_or(0, |(length, _)| length).max(width);
    for row in rows {
        if row.fault.is_none() && (row.extent() > width || row.cells.len() > usual) {
            row.fault = Some(format!(
                "it has {} cells and the header has {width}; put quotes round any cell that holds the separator",
                row.cells.len()
            ));
        }
        row.cells.resize(row.extent().max(width), String::new());
    }
}
