//! CSV and TSV: one paragraph a row. A row whose cells may be in the wrong columns is kept, without their names.

use wardroom_space::sheet::{Sheet, degrees};

use crate::markdown::Markdown;

const FAULTS_SHOWN: usize = 5;

pub(crate) fn read(text: &str, warnings: &mut Vec<String>) -> Result<String, String> {
    let mut sheet = Sheet::read(text.as_bytes(), &[])?;
    warnings.append(&mut sheet.warnings);
    if let Some(line) = take_second_header(&mut sheet) {
        warnings.push(format!("line {line} is taken as a second row of the header, since the first has gaps"));
    }
    if sheet.rows.is_empty() {
        return Err("it has a header and no rows".into());
    }
    if sheet.header.first().is_some_and(|name| degrees(name).is_ok())
        || sheet.header.iter().filter(|name| degrees(name).is_ok()).count() == 1
    {
        warnings.push("its first row is taken as the header, though it holds a number; add one if it has none".into());
    }
    let mut out = Markdown::default();
    sheet.title.iter().for_each(|line| out.paragraph(line));
    let mut faults = 0;
    for row in &sheet.rows {
        let Some(fault) = row.fault.as_ref().filter(|_| !row.is_total()) else {
            out.record(&sheet.header, &row.cells);
            continue;
        };
        out.table(std::slice::from_ref(&row.cells), 0);
        faults += 1;
        if faults <= FAULTS_SHOWN {
            warnings.push(format!("line {} is kept without its columns' names: {fault}", row.line));
        }
    }
    if faults > FAULTS_SHOWN {
        warnings.push(format!("{faults} rows in all are kept without their columns' names"));
    }
    out.finish()
}

/// A spreadsheet saves a heading that spans columns as one name and then blanks, above the columns' own names.
fn take_second_header(sheet: &mut Sheet) -> Option<usize> {
    let [second, _, ..] = &sheet.rows[..] else { return None };
    let has_span = sheet.header.iter().skip_while(|name| name.is_empty()).any(String::is_empty);
    let names_a_column = |(above, cell): (&String, &String)| match cell.trim() {
        "" => !above.is_empty(),
        cell => !cell.starts_with(|c: char| c.is_numeric()) && cell.contains(char::is_alphabetic),
    };
    if !has_span || second.fault.is_some() || !sheet.header.iter().zip(&second.cells).all(names_a_column) {
        return None;
    }
    let (second, mut group) = (sheet.rows.remove(0), String::new());
    for (name, own) in sheet.header.iter_mut().zip(&second.cells) {
        if !name.is_empty() {
            group.clone_from(name);
        }
        *name = format!("{group} {own}");
    }
    Some(second.line)
}
