//! Bytes from outside, as text for a model.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// The most that is read of one result. The run keeps a long one as an artifact, so this only bounds memory.
pub(crate) const RESULT_BYTES_MAX: usize = 8 << 20;
/// Enough of a failure's words to act on.
const EXCERPT_CHARS_MAX: usize = 1000;
/// HTML requires a page to name its charset this early.
const META_BYTES_MAX: usize = 1024;

/// The text, or none if the bytes are binary. `content_type` is in lower case, and may be empty.
///
/// If the bytes are not `whole`, a character that the cut split is left out.
pub(crate) fn decode(bytes: &[u8], content_type: &str, whole: bool) -> Option<String> {
    let binary = ["image/", "audio/", "video/", "font/", "application/pdf"];
    if binary.iter().any(|kind| content_type.starts_with(kind)) && !content_type.contains("+xml") {
        return None;
    }
    let in_page = || {
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(META_BYTES_MAX)]).to_ascii_lowercase();
        // A page whose tag can be read as ASCII is not UTF-16, whatever it says.
        head.split("<meta").skip(1).find_map(|tag| charset(tag.split('>').next()?)).map(Encoding::output_encoding)
    };
    let named = Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or_else(|| charset(content_type));
    let encoding = match named.or_else(|| content_type.contains("html").then(in_page)?) {
        Some(encoding) => encoding,
        None if std::str::from_utf8(bytes).err().is_none_or(|error| !whole && error.error_len().is_none()) => UTF_8,
        None if content_type.starts_with("text/") => WINDOWS_1252,
        None if content_type.contains("json") => UTF_8,
        None => return None,
    };
    let (text, ..) = encoding.decode(bytes);
    let text = if whole { &text } else { text.trim_end_matches(char::REPLACEMENT_CHARACTER) };
    (!text.contains('\0')).then(|| text.to_owned())
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let label = text.split_once("charset")?.1.trim_start_matches([' ', '=', '"', '\'']);
    Encoding::for_label(label.split([' ', ';', '"', '\'', '/']).next()?.as_bytes())
}

/// The start of a long text. Secrets must be struck first, or the cut could hide one from the search.
pub(crate) fn excerpt(text: &str) -> String {
    let text = text.trim();
    match text.char_indices().nth(EXCERPT_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
