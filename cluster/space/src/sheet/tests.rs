use proptest::prelude::*;

use super::*;

fn read(text: &str) -> Sheet {
    Sheet::read(text.as_bytes(), &["goal", "lon"]).unwrap()
}

/// The header and then each row, with `!` after the line of one that has a fault.
fn shown(sheet: &Sheet) -> String {
    let row =
        |row: &Row| format!(" / {}{} {}", row.line, if row.fault.is_some() { "!" } else { "" }, row.cells.join("·"));
    sheet.header.join("·") + &sheet.rows.iter().map(row).collect::<String>()
}

#[test]
fn every_encoding_gives_the_same_cells() {
    let text = "Goal\tlon\r\ncafé €\t1,5\r\n";
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let marked = format!("\u{feff}{text}");
    for (bytes, encoding) in [
        (text.into(), Encoding::Utf8),
        (marked.clone().into(), Encoding::Utf8Marked),
        (utf16(&marked, u16::to_le_bytes), Encoding::Utf16),
        (utf16(&marked, u16::to_be_bytes), Encoding::Utf16),
        (utf16(text, u16::to_le_bytes), Encoding::Utf16),
        (utf16(text, u16::to_be_bytes), Encoding::Utf16),
        (b"Goal\tlon\r\ncaf\xe9 \x80\t1,5\r\n\x1a".into(), Encoding::CodePage),
    ] {
        let sheet = Sheet::read(&bytes, &[]).unwrap();
        assert_eq!(shown(&sheet), "Goal·lon / 2 café €·1,5");
        assert_eq!(sheet.dialect, Dialect { encoding, separator: Some(b'\t'), names_separator: false, crlf: true });
        assert_eq!(sheet.warnings.len(), usize::from(encoding == Encoding::CodePage));
    }
    let chinese = utf16("目标\n一杯茶一杯水\n", u16::to_le_bytes);
    assert_eq!(shown(&Sheet::read(&chinese, &[]).unwrap()), "目标 / 2 一杯茶一杯水");
}

#[test]
fn another_scripts_code_page_is_guessed() {
    for (codec, name) in [(encoding_rs::GBK, "朝阳区人民公园店"), (encoding_rs::WINDOWS_1251, "Центральный магазин")]
    {
        let sheet = Sheet::read(&codec.encode(&format!("name\n{name}\n")).0, &[]).unwrap();
        assert_eq!((shown(&sheet), sheet.warnings.len()), (format!("name / 2 {name}"), 1));
    }
}

#[test]
fn what_is_not_a_table_is_refused_by_name() {
    for (bytes, cause) in [
        (&b"PK\x03\x04\x14\0"[..], ".xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1", ".xls"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\0", "binary"),
        (b"goal,lon\nsome\0thing,1\n", "binary"),
        (b"goal\ncaf\xc3\xa9\ncaf\xe9\n", "line 3 is not valid UTF-8"),
        (b" \n\n", "empty"),
        (b"\"goal,lon\na,1\n", "line 1: a quote"),
    ] {
        let error = Sheet::read(bytes, &[]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_separator_and_the_header_are_found_with_or_without_known_names() {
    for (text, wanted) in [
        ("goal;lon\na, b, c;1,5\n", "goal·lon / 2 a, b, c·1,5"),
        (" GOAL | Lon \ra|1\r\r|\rb|2", "GOAL·Lon / 2 a·1 / 5 b·2"),
        ("sep=;\r\ngoal;a,b,c\r\nx;1,2,3\r\n", "goal·a,b,c / 3 x·1,2,3"),
        ("Orders;;\n;;\ngoal;lon;\na;1;\n", "goal·lon· / 4 a·1·"),
        ("Orders\ngoal,lon\na,1\n", "goal·lon / 3 a·1"),
        ("Orders, March\n\ngoal,lon,lat\na,1,2\n", "goal·lon·lat / 4 a·1·2"),
        ("goal\nHello, you\nOne; two, three\n\"a, b\"\n", "goal / 2 Hello, you / 3 One; two, three / 4 a, b"),
        (",goal\n0,a\n1,b\n", "·goal / 2 0·a / 3 1·b"),
        ("goal,lon\na,1\n\u{feff}goal,lon\nb,2\n", "goal·lon / 2 a·1 / 4 b·2"),
    ] {
        assert_eq!(shown(&read(text)), wanted);
        assert_eq!(shown(&Sheet::read(text.as_bytes(), &[]).unwrap()), wanted);
    }
    let titled = read("Made by,Ada\nOn,Monday\ngoal,lon\na,1\n");
    assert_eq!(shown(&titled), "goal·lon / 4 a·1");
    assert!(titled.warnings[0].contains("line 3"));
}

#[test]
fn a_stray_quote_spoils_only_its_own_row() {
    let sheet =
        read("goal,lon\n\"two\r\nlines\",1\n\"open,2\nb,3\n \"c, \"\"d\"\"\" ,4\n\"Hi\" you,5\n6\" nail,6\n\"end");
    let wanted =
        "goal·lon / 2 two\r\nlines·1 / 4! \"open,2· / 5 b·3 / 6 c, \"d\"·4 / 7 \"Hi\" you·5 / 8 6\" nail·6 / 9! \"end·";
    assert_eq!(shown(&sheet), wanted);
    assert!(sheet.rows[1].fault.as_ref().unwrap().contains("line 4"));
    assert!(read("goal,lon\n\"a,1\nb,2\nc\",3\n").warnings[0].contains("line 2"));
}

#[test]
fn short_rows_are_padded_and_long_ones_are_faults() {
    let sheet = read("goal,note\na\nb,x\nHello, you,x\nHello, you,\nc,x\nd,x\n");
    assert_eq!(shown(&sheet), "goal·note / 2 a· / 3 b·x / 4! Hello· you·x / 5! Hello· you / 6 c·x / 7 d·x");
    assert_eq!(shown(&read("goal,lon\na,1,\nb,2,\n")), "goal·lon / 2 a·1 / 3 b·2");
}

#[test]
fn what_stands_below_the_data_is_not_taken_for_more_of_it() {
    assert_eq!(shown(&read("goal,lon\nTotal,1\nb,2\nTotal:,3\n")), "goal·lon / 2 Total·1 / 3 b·2 / 4! Total:·3");
    assert_eq!(shown(&read("```csv\ngoal,lon\na,1\n```\n")), "goal·lon / 3 a·1");
}

#[test]
fn a_name_that_two_columns_have_is_an_error_only_when_asked_for() {
    let sheet = read("Note,GOAL,note,\n");
    assert_eq!((sheet.column(&["query", "goal"]), sheet.column(&["lat"])), (Ok(Some(1)), Ok(None)));
    assert!(sheet.column(&["note"]).unwrap_err().contains("columns 1 and 3"));
}

#[test]
fn numbers_are_read_in_either_convention_and_never_guessed() {
    let number = |file: &str, cell| read(file).number(cell).map(|number| number.to_string());
    for (cell, wanted) in [
        ("-74,01", "-74.01"),
        (" +7 ", "7"),
        ("1.234,5", "1234.5"),
        ("1,234.5", "1234.5"),
        ("1\u{a0}234,567", "1234.567"),
        ("1,234,567", "1234567"),
        ("−0,125", "-0.125"),
        ("1,5E3", "1500.0"),
        ("9007199254740993", "9007199254740993"),
    ] {
        assert_eq!(number("goal\tlon", cell).as_deref(), Ok(wanted));
    }
    for cell in ["", "-", "1,2,3", "12 34", "NaN", "inf", "1e999", "5%", "1.234", "1,234", "99999999999999999999999"] {
        assert!(number("goal\tlon", cell).is_err(), "{cell}");
    }
    for (file, decimal, refused) in
        [("goal;lon", "1,234", "1.234"), ("goal,lon", "1.234", "1,234"), ("goal;lon\na;2.5", "1.234", "1,234")]
    {
        assert_eq!(number(file, decimal).as_deref(), Ok("1.234"));
        assert!(number(file, refused).unwrap_err().contains("could be 1234"));
    }
    assert_eq!((degrees("10,125"), degrees("10.125°")), (Ok(10.125), Ok(10.125)));
    assert!(degrees("10.125.000").is_err());
}

proptest! {
    #[test]
    fn what_a_csv_writer_wrote_is_read_back(
        rows in prop::collection::vec(["[a-cé,;|\t\"\r\n ]{0,8}x", "[a-cé,;|\t\"\r\n ]{0,8}"], 0..8),
        separator in prop::sample::select(b",;|\t".to_vec()),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["goal", "lon"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let sheet = Sheet::read(&writer.into_inner().unwrap(), &["goal", "lon"]).unwrap();
        prop_assert!(sheet.rows.iter().all(|row| row.fault.is_none()));
        prop_assert_eq!(sheet.rows.into_iter().map(|row| row.cells).collect::<Vec<_>>(), rows);
    }

    #[test]
    fn any_text_gives_rows_in_order_and_of_full_width(text in "[a1é,;.|\t\"\r\n \u{feff}-]{0,60}") {
        if let Ok(sheet) = Sheet::read(text.as_bytes(), &["a"]) {
            prop_assert!(sheet.rows.is_sorted_by(|one, next| one.line < next.line));
            prop_assert!(sheet.rows.iter().all(|row| row.cells.len() == sheet.header.len() || row.fault.is_some()));
        }
    }
}

#[test]
fn a_workbooks_text_is_not_taken_to_be_written_as_its_numbers_are() {
    let sheet = |typed: &str| {
        let cell = |text: &str, is_number| vec![Cell { text: text.into(), is_number, merged_from: None }];
        let rows =
            [cell("reach", false), cell("1.125", true), cell("40.5", true), cell("3.000", false), cell(typed, false)];
        Sheet::of_cells((1..).zip(rows).collect(), &["reach"]).unwrap()
    };
    for typed in ["far", "2,5"] {
        assert_eq!(sheet(typed).number("1.125").unwrap().to_string(), "1.125");
        assert!(sheet(typed).number("3.000").unwrap_err().contains("could be 3000"));
    }
    assert_eq!(sheet("2.5").number("3.000").unwrap().to_string(), "3.0");
}
