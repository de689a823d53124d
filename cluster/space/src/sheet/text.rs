//! Turning a file's bytes into text, or saying why they are not text.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const SAVE_AS: &str = "save it as \"CSV UTF-8\"";
/// The files that are most often given in place of a CSV, by their first bytes.
const BINARIES: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a workbook (.xlsx, .ods or .numbers) or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)"),
    (b"%PDF-", "a PDF"),
    (b"\x1f\x8b", "compressed with gzip"),
    (b"{\\rtf", "rich text"),
    (b"\xff\xfe\0\0", "in UTF-32"),
    (b"\0\0\xfe\xff", "in UTF-32"),
];

/// How a file's text was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// It has nothing but ASCII, which any program could have saved.
    Ascii,
    /// UTF-8 with no byte-order mark.
    Utf8,
    /// UTF-8 with a byte-order mark.
    Utf8Marked,
    /// UTF-16, in either order.
    Utf16,
    /// An older encoding, which is guessed.
    CodePage,
}

/// A file's text, without its byte-order mark.
#[derive(Debug)]
pub struct Text {
    /// The text.
    pub text: String,
    /// How it was stored.
    pub encoding: Encoding,
    /// What was guessed.
    pub warning: Option<String>,
}

impl Text {
    /// Decodes a file. No byte is ever replaced or dropped to make it fit.
    pub fn decode(bytes: &[u8]) -> Result<Text, String> {
        Self::decode_advising(bytes, SAVE_AS)
    }

    /// Decodes a file that need not be a table. Each message ends with `remedy`.
    pub fn decode_advising(bytes: &[u8], remedy: &str) -> Result<Text, String> {
        if let Some((_, kind)) = BINARIES.iter().find(|(start, _)| bytes.starts_with(start)) {
            return Err(format!("the file is {kind}; {remedy}"));
        }
        let marked = encoding_rs::Encoding::for_bom(bytes);
        let (codec, mark) = marked.unwrap_or_else(|| (guess(bytes), 0));
        let (text, is_damaged) = codec.decode_without_bom_handling(&bytes[mark..]);
        // DOS programs end a file with Ctrl-Z.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
        let encoding = match codec {
            _ if codec == UTF_16LE || codec == UTF_16BE => Encoding::Utf16,
            _ if codec != UTF_8 => Encoding::CodePage,
            _ if marked.is_some() => Encoding::Utf8Marked,
            _ if text.is_ascii() => Encoding::Ascii,
            _ => Encoding::Utf8,
        };
        let is_guess = marked.is_none() && matches!(encoding, Encoding::Utf16 | Encoding::CodePage);
        if text.contains('\0') || (is_guess && (is_damaged || text.contains(|c| matches!(c, '\x01'..='\x08')))) {
            return Err(format!("the file is binary, not text; {remedy}"));
        }
        if is_damaged {
            let line = line_of(text, |c| c == char::REPLACEMENT_CHARACTER);
            return Err(format!("line {line} is not valid {}, though the rest is; {remedy}", codec.name()));
        }
        let warning = (encoding == Encoding::CodePage).then(|| {
            let line = line_of(text, |c| !c.is_ascii());
            let name = codec.name().replace("windows", "Windows");
            format!("the file is not UTF-8, so it is read as {name}; if line {line} comes out wrong, {remedy}")
        });
        Ok(Text { text: text.to_owned(), encoding, warning })
    }
}

/// The encoding of a file with no byte-order mark.
fn guess(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    // In UTF-16, separators and line ends have a zero beside them, whatever the script.
    let ascii_pairs = |zero: usize| bytes.chunks_exact(2).filter(|it| it[zero] == 0 && it[1 - zero] != 0).count();
    let has_line_end = bytes.chunks_exact(2).any(|it| matches!(it, [0, b'\n' | b'\r'] | [b'\n' | b'\r', 0]));
    let (little, big) = (ascii_pairs(1), ascii_pairs(0));
    // One stray zero in other text must not turn all of it into Chinese.
    if little.max(big) > bytes.len() / 4 || (has_line_end && little.max(big) > bytes.len() / 200 + 1) {
        return if little >= big { UTF_16LE } else { UTF_16BE };
    }
    let (mut wide, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        wide += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    // Mostly sound UTF-8 has been damaged or mixed, and another encoding would garble its sound part.
    if wide >= invalid { UTF_8 } else { code_page(bytes) }
}

/// A few accents are too little to tell Western code pages apart. Other scripts have whole words that are not ASCII.
fn code_page(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    if !bytes.windows(4).any(|run| run.iter().all(|byte| !byte.is_ascii())) {
        return WINDOWS_1252;
    }
    Some(wardroom_formats::guess_encoding([bytes]))
        .filter(|guess| !guess.decode_without_bom_handling(bytes).1)
        .unwrap_or(WINDOWS_1252)
}

fn line_of(text: &str, wanted: impl Fn(char) -> bool) -> usize {
    1 + super::split::line_ends(&text[..text.find(wanted).unwrap_or(0)])
}
