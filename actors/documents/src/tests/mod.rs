//! Every file here is built by its test.

mod docx;
mod html;
mod pdf;

use std::fs;

use encoding_rs::{BIG5, EUC_KR, GBK, ISO_2022_JP, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use crate::{Folder, extract, guard};

/// The text of a file that draws no warning.
#[track_caller]
fn text(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let read = extract(name, bytes.as_ref()).unwrap();
    assert_eq!(read.warnings, [""; 0]);
    read.text
}

#[track_caller]
fn warned(name: &str, bytes: impl AsRef<[u8]>, warning: &str) -> String {
    let read = extract(name, bytes.as_ref()).unwrap();
    assert!(read.warnings.iter().any(|it| it.contains(warning)), "{warning:?} in {read:?}");
    read.text
}

#[track_caller]
fn refused(name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let error = extract(name, bytes.as_ref()).unwrap_err();
    assert!(error.contains(cause), "{name}: {cause:?} in {error:?}");
}

fn utf_16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn unicode_reads_the_same_however_it_was_saved() {
    let plain = "# Café\n\nWe open at 8. 欢迎\n";
    let marked = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    for bytes in [
        plain.replace('\n', "\r").into_bytes(),
        plain.replace("open", "\x1b[1;32mop\u{ad}en\x1b[0m").into_bytes(),
        marked.clone().into_bytes(),
        utf_16(&marked, u16::to_le_bytes),
        utf_16(&marked, u16::to_be_bytes),
        utf_16(plain, u16::to_le_bytes),
    ] {
        assert_eq!(text("hours.MD", bytes), plain);
    }
}

#[test]
fn an_older_encoding_is_guessed_and_named() {
    for (encoding, plain) in [
        (WINDOWS_1252, "Le café coûte 3 € à l’étage.\n"),
        (WINDOWS_1251, "Магазин открыт с восьми утра.\n"),
        (GBK, "本店提供自行车维修和保养服务，购买后七天内可以申请退款。\n"),
        (BIG5, "本店提供自行車維修和保養服務，購買後七天內可以申請退款。\n"),
        (SHIFT_JIS, "当店では自転車の修理を承っております。\n"),
        (ISO_2022_JP, "当店では自転車の修理を承っております。\n"),
        (EUC_KR, "저희 매장은 자전거 수리 서비스를 제공합니다.\n"),
    ] {
        assert_eq!(warned("a.txt", encoding.encode(plain).0, encoding.name()), plain);
    }
    let table = GBK.encode("商品,价格\r\n自行车维修服务,一百元\r\n").0;
    assert_eq!(warned("a.csv", table, "GBK"), "商品: 自行车维修服务\n价格: 一百元\n");
}

#[test]
fn a_row_is_a_paragraph_that_names_its_columns() {
    let table = "Prices 2026\n\nItem;# of gears;Note\nTandem;7;\"two\nseats\"\nCargo;;x\nTotal;7;\n";
    assert_eq!(
        warned("a.CSV", table, "line 3 is taken as the header"),
        "Prices 2026\n\nItem: Tandem\n\\# of gears: 7\nNote: two seats\n\nItem: Cargo\nNote: x\n\n\
         Item: Total\n\\# of gears: 7\n"
    );
    assert_eq!(text("a.tsv", "Item\tPrice\nBell, brass\t4\n"), "Item: Bell, brass\nPrice: 4\n");
    let spanned = warned("a.csv", "Bike,Price,\n,hour,day\nTandem,9,40\n", "line 2 is taken as a second row");
    assert_eq!(spanned, "Bike: Tandem\nPrice hour: 9\nPrice day: 40\n");
}

#[test]
fn cells_that_may_have_slipped_get_no_names() {
    let table = "Item,Price\nBell,4\nLock, long,20\nPump,9\n";
    assert_eq!(
        warned("a.csv", table, "line 3 is kept without its columns' names"),
        "Item: Bell\nPrice: 4\n\nLock | long | 20\n\nItem: Pump\nPrice: 9\n"
    );
    warned("a.csv", "Bell,4\nPump,9\n", "though it holds a number");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let office = |part: &str| [&b"\xd0\xcf\x11\xe0"[..], &utf_16(part, u16::to_le_bytes)].concat();
    refused("a.md", "", "it is empty");
    refused("a.md", " \n---\n", "no text");
    refused("a.csv", "Item,Price\n", "no rows");
    refused("a.txt", b"\x7fELF\x02\x01\x01\0\0\0\0\0\x03\0\x3e\x01", "binary");
    refused("a.txt", ["déjà vu à Paris\n".as_bytes(), b"caf\xe9"].concat(), "line 2 is not valid UTF-8");
    refused("a.docx", office("WordDocument"), "old .doc format");
    refused("a.docx", office("EncryptedPackage"), "encrypted");
    refused("a.doc", "{\\rtf1 hello}", "rich text");
    refused("a.pdf", b"\xff\xd8\xff\xe0", "picture");
    refused("a.pdf", "<!DOCTYPE html><p>Please sign in", "is a web page");
    refused("a.pdf", "Not found", "is not one");
    refused("a.docx", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
    refused("a.txt", "word ".repeat(4 << 20), "longer than 16 MiB");
}

#[test]
fn a_panic_becomes_an_error() {
    let error = guard::contained::<()>(|| panic!("index {} is out of range", 7)).unwrap_err();
    assert!(error.starts_with("its reader failed (index 7 is out of range)"), "{error}");
}

#[test]
fn a_folder_gives_its_documents_in_order_and_names_what_it_passes_over() {
    let top = tempfile::tempdir().unwrap();
    for name in ["b.PDF", "a/cafe\u{301}.md", "old.doc", "logo.png", "~$b.docx", ".git/x.md", "._b.PDF", "Thumbs.db"] {
        let path = top.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "x").unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", top.path().join("a/up")).unwrap();
    let folder = Folder::list(top.path()).unwrap();
    assert_eq!(folder.documents.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["a/café.md", "b.PDF", "old.doc"]);
    assert!(folder.warning().unwrap().ends_with(": logo.png"));
    assert!(Folder::list(tempfile::tempdir().unwrap().path()).unwrap_err().contains("has no Markdown"));
}
