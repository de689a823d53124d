//! Tells what a file is, and names the kinds that cannot be read.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Html,
    Table,
    Pdf,
    Docx,
}

const EXTENSIONS: [(Format, &[&str]); 5] = [
    (Format::Text, &["md", "markdown", "mdx", "txt", "text", "rst", "adoc"]),
    (Format::Html, &["html", "htm", "xhtml"]),
    (Format::Table, &["csv", "tsv"]),
    (Format::Pdf, &["pdf"]),
    (Format::Docx, &["docx", "docm"]),
];
/// Documents that cannot be read. One in a folder is refused, since its owner would count on it.
const OTHER_DOCUMENTS: [&str; 12] =
    ["doc", "rtf", "odt", "pages", "epub", "mht", "xls", "xlsx", "ods", "ppt", "pptx", "odp"];

const PICTURE: &str = "it is a picture, and has no text; run it through OCR first";
const UNREADABLE: [(&[u8], &str); 9] = [
    (b"{\\rtf", "it is rich text (RTF); save it as .docx"),
    (b"\x1f\x8b", "it is compressed with gzip; unpack it first"),
    (b"MIME-Version:", "it is a web archive or an e-mail; save it as .docx, HTML or PDF"),
    (b"version https://git-lfs", "it is only a Git LFS pointer; run `git lfs pull`"),
    (b"\x89PNG", PICTURE),
    (b"\xff\xd8\xff", PICTURE),
    (b"GIF8", PICTURE),
    (b"II*\0", PICTURE),
    (b"MM\0*", PICTURE),
];
/// How far into a file its kind may be declared.
const HEAD_BYTES: usize = 1024;

fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn by_extension(extension: &str) -> Option<Format> {
    EXTENSIONS.iter().find(|(_, known)| known.contains(&extension)).map(|&(format, _)| format)
}

/// Whether a file in a folder is meant as a document.
pub(crate) fn is_document(name: &str) -> bool {
    let extension = extension(name);
    by_extension(&extension).is_some() || OTHER_DOCUMENTS.contains(&&*extension)
}

pub(crate) fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

impl Format {
    pub(crate) fn of(name: &str, bytes: &[u8]) -> Result<Format, String> {
        let (extension, head) = (extension(name), &bytes[..bytes.len().min(HEAD_BYTES)]);
        let named = by_extension(&extension);
        if bytes.is_empty() {
            return Err("it is empty".into());
        }
        if bytes.starts_with(b"PK\x03\x04") {
            return Ok(Format::Docx);
        }
        if head.trim_ascii_start().starts_with(b"%PDF-") || (named == Some(Format::Pdf) && holds(head, b"%PDF-")) {
            return Ok(Format::Pdf);
        }
        if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(compound_file(bytes, &extension).into());
        }
        if let Some((_, cause)) = UNREADABLE.iter().find(|(start, _)| bytes.starts_with(start)) {
            return Err((*cause).into());
        }
        match (named, is_page(head)) {
            // A download that failed leaves the server's error or sign-in page under the document's name.
            (Some(Format::Pdf | Format::Docx), true) => {
                Err(format!("it is named .{extension} but is a web page; fetch it again, or rename it to .html"))
            }
            (_, true) => Ok(Format::Html),
            (Some(Format::Pdf | Format::Docx), false) => Err(format!(
                "it is named .{extension} but is not one, or is damaged; if it is plain text, rename it to .txt"
            )),
            (None, false) if OTHER_DOCUMENTS.contains(&&*extension) => {
                Err(format!("a .{extension} file cannot be read; save it as .docx, PDF or CSV"))
            }
            (named, false) => Ok(named.unwrap_or(Format::Text)),
        }
    }
}

fn is_page(head: &[u8]) -> bool {
    // Without its byte-order mark and its zeros, UTF-16 reads like the rest.
    let ascii = head.iter().filter(|byte| (1..128).contains(*byte)).map(u8::to_ascii_lowercase).collect::<Vec<_>>();
    let start = ascii.trim_ascii_start();
    let has_preamble = start.starts_with(b"<?xml") || start.starts_with(b"<!--");
    [&b"<!doctype html"[..], b"<html"].iter().any(|tag| start.starts_with(tag) || (has_preamble && holds(start, tag)))
}

/// Office keeps both its old formats and its encrypted new ones in this container, whose parts are named in UTF-16.
fn compound_file(bytes: &[u8], extension: &str) -> &'static str {
    let has = |part: &str| holds(bytes, &part.bytes().flat_map(|byte| [byte, 0]).collect::<Vec<_>>());
    if has("EncryptedPackage") {
        "it is encrypted; save a copy with no password"
    } else if extension == "doc" || has("WordDocument") {
        "it is in Word's old .doc format; save it as .docx"
    } else {
        "it is in an old Office format; save it as .docx, PDF or CSV"
    }
}
