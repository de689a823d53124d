//! One sheet of an Excel workbook, as the text of its cells.

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{DataRef, Dimensions, Reader, SheetVisible, Xlsx};

use crate::{Archive, choose, damaged, shown};

/// Rows times the widest's columns. One stray cell far to the right widens them all.
const CELLS_MAX: usize = 10_000_000;
/// Cells share their texts in the file, and each gets a copy here.
const TEXT_MAX_BYTES: usize = 128 << 20;
const SHEETS_MAX: usize = 1000;

type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// One cell of a sheet.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// What it holds.
    pub text: String,
    /// Whether it is stored as a number, so that a point in it surely starts the decimals.
    pub is_number: bool,
    /// If it is merged into another cell, whose text it then has, that one's row.
    pub merged_from: Option<usize>,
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
    let name = names[choose(&names, wanted, "sheet")?];
    check_formulas(&mut book, name)?;
    let merged = book.merge_cells_by_sheet_name(name).map_err(damaged)?;
    let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;

    let (mut rows, mut width, mut text_bytes) = (BTreeMap::<usize, Vec<Cell>>::new(), 0, 0);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let format = cells.styles().get(style).and_then(|it| it.number_format.as_ref()).map(|it| &*it.format_code);
        let text = shown::text(cell.get_value(), format.unwrap_or_default());
        if text.is_empty() {
            continue;
        }
        let (row, column) = cell.get_position();
        (width, text_bytes) = (width.max(column as usize + 1), text_bytes + text.len());
        check_size(width.saturating_mul(rows.len() + 1), text_bytes)?;
        let row = rows.entry(row as usize + 1).or_default();
        row.resize(row.len().max(column as usize + 1), Cell::default());
        let is_number = matches!(cell.get_value(), DataRef::Int(_) | DataRef::Float(_));
        row[column as usize] = Cell { text, is_number, merged_from: None };
    }
    let mut filled = 0;
    for Dimensions { start, end } in merged {
        let (top, left, right) = (start.0 as usize + 1, start.1 as usize, width.min(end.1 as usize + 1));
        let Some(first) = rows.get(&top).and_then(|row| row.get(left)).cloned() else { continue };
        for (_, row) in rows.range_mut(top..).take_while(|(number, _)| **number <= end.0 as usize + 1) {
            let count = right.saturating_sub(left).max(1);
            (filled, text_bytes) = (filled + count, text_bytes + count * first.text.len());
            check_size(filled, text_bytes)?;
            row.resize(row.len().max(right), Cell::default());
            let blanks = row.iter_mut().take(right).skip(left).filter(|cell| cell.text.is_empty());
            blanks.for_each(|cell| *cell = Cell { merged_from: Some(top), ..first.clone() });
        }
    }
    Ok(rows.into_iter().collect())
}

fn check_size(cells: usize, text_bytes: usize) -> Result<(), String> {
    let mebibytes = TEXT_MAX_BYTES >> 20;
    match cells > CELLS_MAX || text_bytes > TEXT_MAX_BYTES {
        true => {
            Err(format!("its sheet has over {CELLS_MAX} cells or {mebibytes} MiB of text; delete what is not needed"))
        }
        false => Ok(()),
    }
}

/// A program that writes a workbook may leave its formulas to be worked out when it is opened.
fn check_formulas(book: &mut Book, sheet: &str) -> Result<(), String> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            let [row, column] = [cell.pos.0, cell.pos.1].map(|at| u64::from(at) + 1);
            return Err(format!(
                "the formula in row {row}, column {column} has no saved result; open the file in a spreadsheet, and save it"
            ));
        }
    }
    Ok(())
}

/// A chart has no cells. A sheet that cannot be read is not blank, so that reading it says why.
fn is_blank(book: &mut Book, sheet: &str) -> bool {
    match book.worksheet_cells_reader(sheet) {
        Ok(mut cells) => std::iter::from_fn(|| cells.next_cell().transpose())
            .all(|cell| cell.is_ok_and(|cell| *cell.get_value() == DataRef::Empty)),
        Err(error) => matches!(error, calamine::XlsxError::NotAWorksheet(_)),
    }
}
