//! A batch's rows, from a spreadsheet's file or from JSON Lines.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};
use wardroom_space::sheet::{Sheet, Text};

use crate::cli::output::{clip, warn};

/// How much of a line that is not JSON is quoted.
const QUOTED_WIDTH: usize = 80;

pub(super) struct Input {
    /// The header, or every key of JSON Lines in the order first seen.
    pub(super) columns: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// The sheet without its rows, which knows how they were written. JSON Lines have none.
    pub(super) sheet: Option<Sheet>,
}

pub(super) struct Row {
    pub(super) line: usize,
    /// Each value with its column. A line of JSON lists only the keys that it has.
    pub(super) cells: Vec<(usize, Value)>,
    /// Why it cannot be read.
    pub(super) fault: Option<String>,
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

pub(super) fn is_json(path: &Path) -> bool {
    has_extension(path, &["jsonl", "ndjson", "json"])
}

impl Input {
    /// Reads a file, and prints its warnings. `expected` names the columns by which a header is known.
    pub(super) fn read(path: &Path, bytes: &[u8], expected: &[&str]) -> Result<Self, String> {
        let Text { text, warning, .. } = Text::decode(bytes)?;
        let start = text.trim_start();
        if is_json(path) || start.strip_prefix(['{', '[']).is_some_and(|it| it.trim_start().starts_with(['"', '{'])) {
            warning.iter().for_each(|warning| warn(warning));
            return Self::from_json_lines(&text);
        }
        let mut sheet = Sheet::read(bytes, expected)?;
        sheet.warnings.iter().for_each(|warning| warn(warning));
        let width = sheet.header.len();
        let rows = std::mem::take(&mut sheet.rows).into_iter().map(|mut row| {
            // The output has no column for these, so they are kept in the message.
            let surplus = Some(row.cells.split_off(width)).filter(|cells| !cells.is_empty());
            let surplus = surplus.map(|cells| format!(" (left over: {})", Value::from(cells))).unwrap_or_default();
            let cells = row.cells.into_iter().map(Value::String).enumerate().collect();
            Row { line: row.line, cells, fault: row.fault.map(|fault| fault + &surplus) }
        });
        Ok(Self { columns: sheet.header.clone(), rows: rows.collect(), sheet: Some(sheet) })
    }

    fn from_json_lines(text: &str) -> Result<Self, String> {
        let is_spread = |whole: Value| whole.is_array() || text.trim().contains('\n');
        if serde_json::from_str(text).is_ok_and(is_spread) {
            return Err("it is one JSON document; write one object a line, as `jq -c '.[]'` does with a list".into());
        }
        let (mut columns, mut places, mut rows) = (Vec::new(), HashMap::new(), Vec::new());
        for (at, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() {
                continue;
            }
            let (object, fault) = match serde_json::from_str::<Map<_, _>>(line) {
                Ok(object) => (object, None),
                Err(error) => {
                    // Its own line number is always 1, which would mislead.
                    let cause = clip(&error.to_string().replace(" at line 1 ", " at "), QUOTED_WIDTH);
                    (Map::new(), Some(format!("it is not a JSON object ({cause}): {}", clip(line, QUOTED_WIDTH))))
                }
            };
            let cells = object.into_iter().map(|(key, value)| {
                let place = places.entry(key).or_insert_with_key(|key| {
                    columns.push(key.clone());
                    columns.len() - 1
                });
                (*place, value)
            });
            rows.push(Row { line: at + 1, cells: cells.collect(), fault });
        }
        Ok(Self { columns, rows, sheet: None })
    }
}
