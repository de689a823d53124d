use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{refused, text};

const STYLES: &str = r#"<w:styles>
    <w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
    <w:style w:styleId="2"><w:name w:val="标题 2"/></w:style>
    <w:style w:styleId="Own"><w:name w:val="Own"/><w:basedOn w:val="2"/></w:style>
    <w:style w:styleId="Contents"><w:basedOn w:val="2"/><w:pPr><w:outlineLvl w:val="9"/></w:pPr></w:style>
    <w:style w:styleId="Banded"><w:tblStylePr w:type="firstRow"/></w:style>
    <w:style w:styleId="Ring"><w:basedOn w:val="Ring"/></w:style></w:styles>"#;
const NUMBERING: &str = r#"<w:numbering><w:abstractNum w:abstractNumId="0">
    <w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>
    <w:lvl w:ilvl="1"><w:numFmt w:val="lowerRoman"/><w:lvlText w:val="%1(%2)"/></w:lvl>
    <w:lvl w:ilvl="2"><w:numFmt w:val="bullet"/><w:lvlText w:val="o"/></w:lvl></w:abstractNum>
    <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
    <w:num w:numId="2"><w:abstractNumId w:val="0"/>
    <w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num></w:numbering>"#;
const NOTES: &str =
    r#"<w:footnotes><w:footnote w:id="7"><w:p><w:r><w:t>Not on Sundays.</w:t></w:r></w:p></w:footnote></w:footnotes>"#;

fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn docx(body: &str) -> Vec<u8> {
    archive(&[
        ("word/document.xml", &format!("<?xml version='1.0'?>\n<w:document><w:body>{body}</w:body></w:document>")),
        ("word/styles.xml", STYLES),
        ("word/numbering.xml", NUMBERING),
        ("word/footnotes.xml", NOTES),
    ])
}

fn paragraph(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>")
}

#[test]
fn headings_are_found_in_any_language() {
    let styles = ["berschrift1", "2", "Own", "Heading3", "Contents", "Ring"];
    let body = styles.map(|style| paragraph(&format!("<w:pStyle w:val='{style}'/>"), "A")).concat();
    assert_eq!(text("wrong.PDF", docx(&body)), "# A\n\n## A\n\n## A\n\n### A\n\nA\n\nA\n");
}

#[test]
fn clauses_have_the_numbers_that_word_shows() {
    let item = |(list, level)| {
        paragraph(&format!("<w:numPr><w:ilvl w:val='{level}'/><w:numId w:val='{list}'/></w:numPr>"), "x")
    };
    let body = [(1, 0), (1, 1), (1, 1), (1, 2), (1, 0), (1, 1), (2, 0), (2, 0)].map(item).concat();
    assert_eq!(text("a.docx", docx(&body)), "4. x\n  4(i) x\n  4(ii) x\n    - x\n5. x\n  5(i) x\n1. x\n2. x\n");
}

#[test]
fn it_reads_as_if_every_change_were_accepted() {
    let body = r#"<w:p><w:r><w:t xml:space="preserve">R&amp;D costs </w:t></w:r>
        <w:del><w:r><w:delText>10</w:delText></w:r></w:del><w:ins><w:r><w:t>12&#8364;</w:t></w:r></w:ins>
        <w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom><w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>
        <w:r><w:instrText>PAGE</w:instrText><w:footnoteReference w:id="7"/></w:r>
        <w:r><mc:AlternateContent>
        <mc:Choice><w:txbxContent><w:p><w:r><w:t>Box</w:t></w:r></w:p></w:txbxContent></mc:Choice>
        <mc:Fallback><w:txbxContent><w:p><w:r><w:t>Box</w:t></w:r></w:p></w:txbxContent></mc:Fallback>
        </mc:AlternateContent></w:r></w:p>"#;
    assert_eq!(text("a.docx", docx(body)), "R&D costs 12€[^1]\n\n[^1]: Not on Sundays.\n\nBox\n");
}

#[test]
fn a_cell_stays_with_its_column() {
    let cell =
        |properties: &str, text: &str| format!("<w:tc><w:tcPr>{properties}</w:tcPr>{}</w:tc>", paragraph("", text));
    let row =
        |properties: &str, cells: [String; 2]| format!("<w:tr><w:trPr>{properties}</w:trPr>{}</w:tr>", cells.concat());
    let table = |header: &str| {
        let rows = [
            row(header, [cell("", "Bike"), cell("", "Price")]),
            row("", [cell("<w:vMerge w:val='restart'/>", "Tandem"), cell("", "9")]),
            row("", [cell("<w:vMerge/>", ""), cell("", "8")]),
            row("<w:del/>", [cell("", "Gone"), cell("", "1")]),
        ];
        docx(&format!("<w:tbl>{}</w:tbl>", rows.concat()))
    };
    assert_eq!(text("a.docx", table("<w:tblHeader/>")), "Bike: Tandem\nPrice: 9\n\nBike: Tandem\nPrice: 8\n");
    assert_eq!(text("a.docx", table("")), "Bike | Price\nTandem | 9\nTandem | 8\n");

    let rows =
        [["A", "B", "C"], ["1", "2", "3"]].map(|it| format!("<w:tr>{}</w:tr>", it.map(|it| cell("", it)).concat()));
    let look = "<w:tblPr><w:tblStyle w:val='Banded'/><w:tblLook w:val='04A0'/></w:tblPr>";
    assert_eq!(text("a.docx", docx(&format!("<w:tbl>{look}{}</w:tbl>", rows.concat()))), "A: 1\nB: 2\nC: 3\n");
    let spanned = row("", [cell("", "1"), cell("<w:gridSpan w:val='2'/>", "2")]);
    assert_eq!(text("a.docx", docx(&format!("<w:tbl>{look}{}{spanned}</w:tbl>", rows[0]))), "A: 1\nB: 2\nC: 2\n");
}

#[test]
fn what_is_no_readable_document_is_refused() {
    let whole = docx(&paragraph("", "x"));
    refused("a.docx", &whole[..whole.len() / 2], "damaged");
    refused("a.docx", docx("<w:p><w:r>"), "damaged");
    refused("a.docx", docx("<w:p><w:r><w:drawing><a:blip/></w:drawing></w:r></w:p>"), "only pictures");
    refused("a.docx", docx(&"<w:sdt>".repeat(1000)), "nested over 256 deep");
    refused("a.docx", archive(&[("notes.txt", "x")]), "zip archive");
    let links = "<Relationships><Relationship Type='x/officeDocument' Target='/xl/book.xml'/></Relationships>";
    refused("a.csv", archive(&[("_rels/.rels", links), ("xl/book.xml", "<workbook/>")]), "Excel workbook");
    refused("a.docx", archive(&[("word/document.xml", &" ".repeat(257 << 20))]), "unpacks to over 256 MiB");
}
