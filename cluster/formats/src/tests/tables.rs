use super::{fixture, refused, zipped};
use crate::{Archive, Cell, read_workbook};

#[test]
fn a_sheets_cells_are_as_they_were_entered() {
    let rows = read_workbook(&fixture("sites.xlsx").unwrap(), Some("shops")).unwrap();
    assert_eq!(Vec::from_iter(rows[3].1[1..5].iter().map(|cell| cell.is_number)), [false, false, true, true]);
    let joined = |cells: &[Cell]| Vec::from_iter(cells.iter().map(|cell| &*cell.text)).join("|");
    let rows: Vec<_> = rows.iter().map(|(number, cells)| format!("{number} {}", joined(cells))).collect();
    let wanted = [
        "1 Our shops|Our shops|Our shops|Our shops",
        "3 ID|Name|Lon|Lat|Reach|Opens|Since",
        "4 007|Pier\nhead|-74.015|40.705|1250.125|09:30|2024-02-29",
        "6 A1|东岛|-73,95|40.75|800|08:00|2025-01-02 03:04",
    ];
    assert_eq!(rows, wanted);
}

#[test]
fn a_format_counts_where_it_carries_meaning_and_a_formula_needs_its_result() {
    let book = fixture("dressed.xlsx").unwrap();
    let cells = read_workbook(&book, Some("Shown")).unwrap().remove(0).1;
    assert_eq!(
        Vec::from_iter(cells.iter().map(|cell| &*cell.text)),
        ["0117 496 0101", "00000-2134", "S007", "S12345", "15%", "7.5%", "Dec 25", "2026-12-25", "500", "1500"]
    );
    refused(read_workbook(&book, Some("Unsaved")), "row 2, column 2 has no saved result");
}

#[test]
fn of_several_sheets_one_must_be_named() {
    let book = fixture("sites.xlsx").unwrap();
    refused(read_workbook(&book, None), "2 sheets; name one as `layer`: `Shops`, `Planned`");
    refused(read_workbook(&book[..3000], None), "damaged or cut off");
}

#[test]
fn an_archive_cannot_unpack_to_more_than_it_says() {
    let mut zip = zipped(&[("a.kml", &[b' '; 1000])]);
    let listed = zip.windows(4).position(|it| it == b"PK\x01\x02").unwrap();
    zip[listed + 24..listed + 28].copy_from_slice(&(300_u32 << 20).to_le_bytes());
    refused(Archive::open(&zip).unwrap().read("a.kml"), "unpacks to over 256 MiB");
}
