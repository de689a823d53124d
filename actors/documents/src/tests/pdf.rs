use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::{refused, text, warned};

/// `L` is Latin, `C` is Chinese by way of a predefined table, and `X` does not say what its glyphs mean.
const FONTS: &str = "/L << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>
    /C << /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<<
        /Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light /FontDescriptor << /Flags 6 >>
        /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >> >>] >>
    /X << /Type /Font /Subtype /Type3 /FontBBox [0 0 1 1] /FontMatrix [.001 0 0 .001 0 0] /CharProcs << >>
        /FirstChar 1 /LastChar 1 /Widths [500] /Encoding << /Differences [1 /g77] >> >>";

fn pdf(pages: &[String]) -> Vec<u8> {
    let mut objects = Vec::new();
    for content in pages {
        let page = format!("/Type /Page /Parent 2 0 R /Contents {} 0 R", objects.len() + 4);
        objects.push(format!("<< {page} /Resources << /Font << {FONTS} >> >> >>").into_bytes());
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::none());
        packer.write_all(content.as_bytes()).unwrap();
        let packed = packer.finish().unwrap();
        let head = format!("<< /Filter /FlateDecode /Length {} >>\nstream\n", packed.len());
        objects.push([head.as_bytes(), &packed, b"\nendstream"].concat());
    }
    assembled(pages.len(), objects)
}

/// A file of `rest`, which has each page and then its content.
fn assembled(pages: usize, rest: Vec<Vec<u8>>) -> Vec<u8> {
    let kids: String = (0..pages).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let mut objects = vec![
        b"<< /Type /Catalog /Pages 2 0 R >>".to_vec(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {pages} /MediaBox [0 0 600 800] >>").into_bytes(),
    ];
    objects.extend(rest);
    let size = objects.len() + 1;
    let (mut file, mut index) = (b"%PDF-1.4\n".to_vec(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    file.extend(format!("{index}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len()).bytes());
    file
}

fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
    [&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat()
}

fn lines(size: u32, top: u32, lines: &[&str]) -> String {
    let shown: String = lines.iter().map(|line| format!("({line}) Tj T* ")).collect();
    format!("BT /L {size} Tf {} TL 50 {top} Td {shown} ET\n", size * 12 / 10)
}

#[test]
fn large_type_is_a_heading_and_wrapped_lines_are_one_paragraph() {
    let body = ["A well-known shop gives a long guaran-", "tee on its bicycles, and that is a well-", "known fact."];
    let page = [lines(20, 700, &["Terms"]), lines(14, 660, &["Repairs"]), lines(10, 630, &body)].concat()
        + "BT /L 10 Tf 50 560 Td [(Ta) 40 (ndem) -300 (hire) -9000 (half an af-)] TJ
           0 -12 Td (ternoon) Tj 0 -12 Td (Bell . . . . . . . 4) Tj ET";
    assert_eq!(
        text("terms.txt", pdf(&[page])),
        "# Terms\n\n## Repairs\n\nA well-known shop gives a long guarantee on its bicycles, and that is a well-known \
         fact.\n\nTandem hire | half an afternoon\nBell … 4\n"
    );
}

#[test]
fn chinese_is_joined_with_no_spaces() {
    let hex = |text: &str| text.encode_utf16().map(|unit| format!("{unit:04x}")).collect::<String>();
    let (first, second) = ("本店提供自行车维修服务，七天内可以退", "款。");
    let page = format!("BT /C 10 Tf 2 Tc 12 TL 50 700 Td <{}> Tj T* <{}> Tj ET", hex(first), hex(second));
    assert_eq!(text("a.pdf", pdf(&[page])), format!("{first}{second}\n"));
}

#[test]
fn running_lines_go_and_figures_that_only_look_alike_stay() {
    let page = |number: u32| {
        let total = format!("Total: {}", number * 7);
        lines(10, 770, &[&format!("Guide, page {number}")]) + &lines(10, 400, &["Same."]) + &lines(10, 30, &[&total])
    };
    assert_eq!(
        text("a.pdf", pdf(&[1, 2, 3].map(page))),
        "Guide, page 1\n\nSame.\n\nTotal: 7\n\nSame.\n\nTotal: 14\n\nSame.\n\nTotal: 21\n"
    );
}

#[test]
fn text_that_is_drawn_twice_or_not_at_all_is_read_once() {
    let page = "BT /L 10 Tf 50 700 Td 2 Tr (Bold) Tj 3 Tr ( unseen ) Tj 0 Tr
        /Span << /ActualText (\\376\\377\\373\\001) >> BDC (XY) Tj EMC (t) Tj ET";
    assert_eq!(text("a.pdf", pdf(&[page.into()])), "Bold unseen fit\n");
}

#[test]
fn what_is_missed_is_told() {
    let (words, blank) = (lines(10, 700, &["We open at eight."]), String::new());
    let file = pdf(&[words.clone(), blank.clone(), blank.clone(), words.clone(), blank.clone()]);
    warned("a.pdf", &file, "on pages 2-3, 5 of 5, there is no text");
    warned("a.pdf", replaced(&pdf(std::slice::from_ref(&words)), "eight", "eighs"), "part of it is damaged");
    let no_font = words.clone() + "BT /Gone 10 Tf 50 600 Td <4e2d> Tj ET";
    warned("a.pdf", pdf(&[no_font]), "on page 1 of 1, a font cannot be read");
    let unknown = String::from("BT /X 10 Tf 50 600 Td <010101> Tj ET");
    warned("a.pdf", pdf(&[words + &unknown]), "on page 1 of 1, a font does not say");

    refused("a.pdf", pdf(&[unknown]), "fonts do not say");
    refused("a.pdf", pdf(&[blank]), "if it is a scan");
    refused("a.pdf", &file[..file.len() / 2], "cut off");
    refused("a.pdf", "%PDF-1.7\nnothing\n%%EOF", "damaged");
    let key = "ab".repeat(32);
    let lock = format!("/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{key}> /U <{key}> >> /Root");
    refused("a.pdf", replaced(&file, "/Root", &lock), "encrypted");
}

#[test]
fn damage_is_seen_through_base_85() {
    let file = |stream: &str| {
        let page = format!("/Type /Page /Resources << /Font << {FONTS} >> >> /Contents 4 0 R");
        let head = format!("/Filter [/ASCII85Decode /FlateDecode] /Length {}", stream.len());
        assembled(1, vec![format!("<< {page} >>").into(), format!("<< {head} >>\nstream\n{stream}\nendstream").into()])
    };
    let stream = r##"GQ@gn!8%6;<$3hf+>GPm<+[710H`;.0Ha>*+=L$)ASrW$@;0P'.3MT)+@T8J!"*T~>"##;
    assert_eq!(text("a.pdf", file(stream)), "Open daily\n");
    warned("a.pdf", file(&format!("{}A{}", &stream[..38], &stream[39..])), "part of it is damaged");
}
