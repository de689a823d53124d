//! A table that a network file names: its columns by name, and its rows by line.
//!
//! A row whose cells may have slipped is an error even if `where` would leave it out, since that too may be the slip.

use std::cell::RefCell;
use std::collections::HashMap;

use wardroom_formats::is_wkt_area;

use super::feature::{Feature, Geometry};
use super::fields::Field;
use super::maps::WKT_COLUMNS;
use super::problems::{quote, suggest};
use super::tree::{Node, Value};
use crate::ids;
use crate::sheet::{Sheet, trim};

pub(super) struct Table {
    /// Its rows have given up their cells to `cells`.
    pub(super) sheet: Sheet,
    /// For each row, its trimmed cells. An empty one is null.
    cells: Vec<Vec<Node>>,
    /// The columns that each name may mean. Every row asks for the same few names.
    found: RefCell<HashMap<String, Vec<usize>>>,
}

impl Table {
    /// Reports the sheet's faults. `name` is for messages.
    pub(super) fn new(mut sheet: Sheet, name: &str, file: &Field) -> Table {
        let warn = |message: &str| file.reader.warn(file.line, format!("{name}: {message}"));
        sheet.warnings.iter().for_each(|warning| warn(warning));
        if let [first, rest @ ..] = &sheet.short_lines[..] {
            let others = if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
            warn(&format!(
                "line {first}{others} has fewer cells than the header, so some may be in the wrong column; \
                 give each empty cell its separator"
            ));
        }
        if let Some(total) = sheet.rows.pop_if(|row| row.fault.is_some() && row.is_total()) {
            warn(&format!("line {} looks like a row of totals, and is skipped", total.line));
        }
        for row in &sheet.rows {
            if let Some(fault) = &row.fault {
                file.reader.error(file.line, format!("line {} of {name}: {fault}", row.line));
            }
        }
        sheet.rows.retain(|row| row.fault.is_none());
        let node = |cell: String| match trim(&cell) {
            "" => Node::new(0, Value::Null),
            text => Node::new(0, Value::Text(text.replace("\r\n", "\n").replace('\r', "\n").into())),
        };
        let cells = sheet.rows.iter_mut().map(|row| std::mem::take(&mut row.cells).into_iter().map(node).collect());
        Table { cells: cells.collect(), sheet, found: RefCell::default() }
    }

    /// A feature for each row, if a column holds borders as well-known text.
    pub(super) fn borders(&self) -> Result<Vec<Feature>, String> {
        let is_border = |cell: Option<&Node>| cell.and_then(Node::text).is_some_and(|text| is_wkt_area(&text));
        let header = &self.sheet.header;
        let mut columns = (0..header.len()).filter(|&at| self.cells.iter().any(|row| is_border(row.get(at))));
        let Some(column) = columns.next() else { return Ok(Vec::new()) };
        if let Some(other) = columns.next() {
            let [one, other] = [column, other].map(|at| quote(&header[at]));
            return Err(format!("the columns {one} and {other} both hold polygons; delete one"));
        }
        let geometry = |row: &Vec<Node>| row.get(column).filter(|it| !it.is_null()).cloned().map(Geometry::Wkt);
        Ok(self.cells.iter().map(|row| Feature { id: None, properties: None, geometry: geometry(row) }).collect())
    }

    /// The name of a column that holds shapes in a form that is not read.
    pub(super) fn unread_shapes(&self) -> Option<&str> {
        let is_shape = |text: &str| {
            let head = text.split_once('(').map_or("", |it| it.0.trim()).to_ascii_uppercase();
            let is_binary = text.len() >= 42 && text.starts_with("01") && text.bytes().all(|it| it.is_ascii_hexdigit());
            is_binary || text.contains("\"coordinates\"") || ["MULTISURFACE", "CURVEPOLYGON"].contains(&&*head)
        };
        let found = self.sheet.header.iter().enumerate().find(|&(at, name)| {
            let is_named = WKT_COLUMNS.iter().any(|it| it.eq_ignore_ascii_case(name));
            let mut texts = self.cells.iter().filter_map(|row| row.get(at)?.text()).peekable();
            texts.peek().is_some() && (is_named || texts.all(|text| is_shape(&text)))
        });
        found.map(|(_, name)| &**name)
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn line(&self, row: usize) -> usize {
        self.sheet.rows[row].line
    }

    /// The cell in the first column that a name may mean, unless it is empty.
    pub(super) fn cell(&self, row: usize, name: &str) -> Option<&Node> {
        let column = self.with_columns(name, |columns| columns.first().copied())?;
        self.cells[row].get(column).filter(|cell| !cell.is_null())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.with_columns(name, |columns| !columns.is_empty())
    }

    /// Why a name does not mean exactly one column. It follows the name in a sentence.
    pub(super) fn fault_in(&self, name: &str, file: &str) -> Option<String> {
        self.with_columns(name, |columns| match *columns {
            [_] => None,
            [] => {
                let known: Vec<String> = self.sheet.header.iter().map(|name| as_word(name)).collect();
                let hint = suggest(name, known.iter().map(String::as_str).filter(|name| !name.is_empty()));
                Some(format!("is not a column of {file}; {hint}"))
            }
            [one, other, ..] => {
                let [one, other] = [one, other].map(|at| format!("{} ({})", at + 1, quote(&self.sheet.header[at])));
                Some(format!("could be column {one} or {other} of {file}; rename one"))
            }
        })
    }

    /// A name means the columns that have it in any case, or else those that have its words.
    fn with_columns<T>(&self, name: &str, read: impl FnOnce(&[usize]) -> T) -> T {
        if let Some(columns) = self.found.borrow().get(name) {
            return read(columns);
        }
        let alike = |form: fn(&str) -> String| -> Vec<usize> {
            let (header, wanted) = (&self.sheet.header, form(name));
            (0..header.len()).filter(|&at| !wanted.is_empty() && form(&header[at]) == wanted).collect()
        };
        let exact = alike(|name| ids::nfc(name.trim()).to_lowercase());
        let columns = if exact.is_empty() { alike(as_word) } else { exact };
        let result = read(&columns);
        self.found.borrow_mut().insert(name.into(), columns);
        result
    }
}

/// A column's name as a template can spell it: `Opening hours (Sat)` is `opening_hours_sat`.
fn as_word(name: &str) -> String {
    ids::slug(name).replace('-', "_")
}
