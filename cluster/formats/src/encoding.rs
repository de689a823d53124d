//! Guesses the encoding of text that is not Unicode, as a browser would.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The likeliest encoding of all these texts. It is never UTF-8, and they may still have bytes that it lacks.
pub fn guess_encoding<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    for piece in texts.into_iter().flat_map(|text| [text, b" "]) {
        detector.feed(piece, false);
    }
    detector.guess(None, Utf8Detection::Deny)
}
