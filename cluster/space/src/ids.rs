//! Ids are the segments of a path. They are in NFC, in any script, and safe in a URL's path once encoded.

use std::borrow::Cow;

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Ids are parts of keys in the store, and of every path.
const ID_MAX_BYTES: usize = 128;

pub(crate) fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) }
}

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || is_combining_mark(c)
}

/// Whether `path` is `place`, or lies below it. Only whole segments match, so `a/bc` does not lie under `a/b`.
pub fn lies_under(path: &str, place: &str) -> bool {
    path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Checks an id that is given as such. The error follows the id in a sentence.
pub(crate) fn checked(id: &str) -> Result<String, String> {
    let id = nfc(id);
    if id.len() > ID_MAX_BYTES {
        Err(format!("is longer than {ID_MAX_BYTES} bytes"))
    } else if !id.chars().any(is_word_char) {
        Err("has no letter or digit".into())
    } else if !id.chars().all(|c| is_word_char(c) || matches!(c, '-' | '_' | '.')) {
        Err(format!("may hold only letters, digits, `-`, `_` and `.`; try `{}`", slug(&id)))
    } else {
        Ok(id.into_owned())
    }
}

/// Makes an id from a name.
pub(crate) fn from_name(name: &str) -> Result<String, String> {
    checked(&slug(name))
}

/// Makes an id from a code in a table: the code itself, if it will do.
pub(crate) fn from_code(code: &str) -> Result<String, String> {
    checked(code).or_else(|_| from_name(code))
}

pub(crate) fn slug(name: &str) -> String {
    let lower = nfc(name).to_lowercase();
    nfc(&lower).split(|c| !is_word_char(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::lies_under;

    #[test]
    fn a_path_lies_under_whole_segments_only() {
        for place in ["acme", "acme/east", "acme/east/lobby"] {
            assert!(lies_under("acme/east/lobby", place), "{place}");
        }
        for place in ["", "ac", "acme/ea", "acme/west", "acme/east/lobby/desk"] {
            assert!(!lies_under("acme/east/lobby", place), "{place}");
        }
    }
}
