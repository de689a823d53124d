//! One sheet of an Excel workbook, as the text of its cells.

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetVisible, Xlsx};

use crate::{Archive, choose, damaged};

/// Rows times the widest's columns. One stray cell far to the right widens them all.
const CELLS_MAX: usize = 10_000_000;
/// Cells share their texts in the file, and each gets a copy here.
const TEXT_MAX_BYTES: usize = 128 << 20;
const SHEETS_MAX: usize = 1000;
/// The longest code, such as `00000`, whose zeros are kept.
const PADDED_MAX: usize = 32;

type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// One cell of a sheet.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// What it holds.
    pub text: String,
    /// Whether it is stored as a number, so that a point in it surely starts the decimals.
    pub is_number: bool,
}

/// The rows of the `wanted` sheet, or of the only visible one with anything in it. Each has its number, from 1.
pub fn read_workbook(bytes: &[u8], wanted: Option<&str>) -> Result<Vec<(usize, Vec<Cell>)>, String> {
    Archive::open(bytes)?.weigh()?;
    let mut book = Book::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut sheets = book.sheets_metadata().to_vec();
    if sheets.len() > SHEETS_MAX {
        return Err(format!("it has over {SHEETS_MAX} sheets; save the one that is meant by itself"));
    }
    sheets.retain(|it| wanted.is_some() || (it.visible == SheetVisible::Visible && !is_blank(&mut book, &it.name)));
    let names: Vec<_> = sheets.iter().map(|sheet| &*sheet.name).collect();
    let mut cells = book.worksheet_cells_reader(names[choose(&names, wanted, "sheet")?]).map_err(damaged)?;

    let (mut rows, mut width, mut text_bytes) = (BTreeMap::<usize, Vec<Cell>>::new(), 0, 0);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let format = cells.styles().get(style).and_then(|it| it.number_format.as_ref()).map(|it| &*it.format_code);
        let text = text(cell.get_value(), format.unwrap_or_default());
        if text.is_empty() {
            continue;
        }
        let (row, column) = cell.get_position();
        (width, text_bytes) = (width.max(column as usize + 1), text_bytes + text.len());
        if width.saturating_mul(rows.len() + 1) > CELLS_MAX || text_bytes > TEXT_MAX_BYTES {
            let mebibytes = TEXT_MAX_BYTES >> 20;
            return Err(format!(
                "its sheet has over {CELLS_MAX} cells or {mebibytes} MiB of text; delete what is not needed"
            ));
        }
        let row = rows.entry(row as usize + 1).or_default();
        row.resize(row.len().max(column as usize + 1), Cell::default());
        row[column as usize] =
            Cell { text, is_number: matches!(cell.get_value(), DataRef::Int(_) | DataRef::Float(_)) };
    }
    Ok(rows.into_iter().collect())
}

/// A chart has no cells. A sheet that cannot be read is not blank, so that reading it says why.
fn is_blank(book: &mut Book, sheet: &str) -> bool {
    match book.worksheet_cells_reader(sheet) {
        Ok(mut cells) => std::iter::from_fn(|| cells.next_cell().transpose())
            .all(|cell| cell.is_ok_and(|cell| *cell.get_value() == DataRef::Empty)),
        Err(error) => matches!(error, calamine::XlsxError::NotAWorksheet(_)),
    }
}

/// A number keeps all its digits, whatever is shown, and a code shown as `007` keeps its zeros.
fn text(value: &DataRef, format: &str) -> String {
    let is_padded = format.len() <= PADDED_MAX && format.bytes().all(|it| it == b'0');
    let width = if is_padded { format.len() } else { 0 };
    match value {
        DataRef::Int(number) => format!("{number:0width$}"),
        DataRef::Float(number) => format!("{number:0width$}"),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => moment(time),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// `2027-01-31`, `09:30`, or both.
fn moment(time: &ExcelDateTime) -> String {
    /// The year 10000, in the days that a workbook counts.
    const DAYS_MAX: f64 = 2_958_466.0;
    let days = time.as_f64();
    if !(0.0..DAYS_MAX).contains(&days) {
        return days.to_string();
    }
    let clock = |days: f64| match (days * 86_400.0).round() as u64 {
        seconds if seconds % 60 == 0 => format!("{:02}:{:02}", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    };
    // A closing time of 24:00 is stored as one whole day.
    if time.is_duration() || days <= 1.0 {
        return clock(days);
    }
    let (year, month, day, ..) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    if days.fract() == 0.0 { date } else { format!("{date} {}", clock(days.fract())) }
}
