//! Bytes to text. Unicode is read as tables are, and an older encoding is guessed as a browser would, with a warning.

use encoding_rs::Encoding;
use wardroom_space::sheet::{self, Text};

const REMEDY: &str = "save it as UTF-8";
const SAMPLE_CHARS: usize = 30;
/// Pages put scripts and styles before their `<meta>`, though they should not.
const HEAD_BYTES: usize = 16 << 10;

pub(crate) fn text(bytes: &[u8], warnings: &mut Vec<String>) -> Result<String, String> {
    let Text { text, encoding, .. } = Text::decode_advising(bytes, REMEDY)?;
    let is_iso_2022 = encoding == sheet::Encoding::Ascii && text.contains("\x1b$B");
    if encoding != sheet::Encoding::CodePage && !is_iso_2022 {
        return Ok(text);
    }
    let guess = wardroom_formats::guess_encoding([bytes]);
    let text = exactly(guess, bytes).ok_or_else(|| format!("its encoding is not known; {REMEDY}"))?;
    let word = text.split_whitespace().find(|word| !word.is_ascii()).unwrap_or_default();
    let sample: String = word.chars().take(SAMPLE_CHARS).collect();
    warnings.push(format!("it is not UTF-8, so it is read as {}; if `{sample}` is wrong, {REMEDY}", guess.name()));
    Ok(text)
}

/// The text of a web page, which may name its encoding.
pub(crate) fn markup(bytes: &[u8], warnings: &mut Vec<String>) -> Result<String, String> {
    // An editor that saves a page as Unicode leaves its old declaration in place.
    let is_unicode = Encoding::for_bom(bytes).is_some()
        || bytes.contains(&0)
        || (!bytes.is_ascii() && str::from_utf8(bytes).is_ok());
    let as_declared = declared(bytes).filter(|_| !is_unicode).and_then(|encoding| exactly(encoding, bytes));
    as_declared.map_or_else(|| text(bytes, warnings), Ok)
}

fn exactly(encoding: &'static Encoding, bytes: &[u8]) -> Option<String> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes).map(Into::into)
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    head.split('<').find_map(|tag| {
        let tag = tag.split('>').next()?;
        let key = if tag.starts_with("?xml") { "encoding" } else { tag.starts_with("meta").then_some("charset")? };
        let value = tag.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
        let label = value.split([' ', '"', '\'', ';', '/']).next()?;
        Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
    })
}
