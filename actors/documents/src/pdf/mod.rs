//! A PDF's text.
//!
//! A PDF has only glyphs at positions. `lines` gathers them in the order that they are drawn, which for nearly every
//! writer is the order of reading, and `prose` finds the paragraphs and headings. Whatever is missed, such as a scanned
//! page or a font that does not say what its glyphs mean, is counted and told.

mod lines;
mod prose;

use std::io::{self, Read};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::read::ZlibDecoder;
use hayro_interpret::hayro_syntax::content::ops::TypedInstruction;
use hayro_interpret::hayro_syntax::{self, Filter, LoadPdfError, Pdf, object::Name};
use hayro_interpret::kurbo::Rect;
use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, TransformExt, interpret_page,
};
use wardroom_space::DOCUMENT_MAX_BYTES;

use self::lines::Page;
use crate::format::holds;

/// The most that the parts other than pictures may unpack to.
const UNPACKED_MAX_BYTES: u64 = 512 << 20;
/// A scanner's app stamps a few words on each picture.
const STAMP_MAX_GLYPHS: usize = 50;
const RANGES_SHOWN: usize = 10;
/// How far from its end a file may have its closing mark.
const TAIL_BYTES: usize = 64 << 10;
const DAMAGED: &str = "it is damaged or cut off; fetch it again, or open it and save a new copy";

pub(crate) fn read(bytes: &[u8], warnings: &mut Vec<String>) -> Result<String, String> {
    // The parser would make do with the pages that are there, and say nothing of the rest.
    if !holds(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..], b"%%EOF") {
        return Err(DAMAGED.into());
    }
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => "it is encrypted; save a copy with no password",
        LoadPdfError::Invalid => DAMAGED,
    })?;
    let is_whole = check_streams(&pdf)?;
    let pages = read_pages(&pdf)?;

    let (known, unknown) = pages.iter().fold((0, 0), |sum, page| (sum.0 + page.known, sum.1 + page.unknown));
    let is_scan = |page: &Page| page.has_large_picture && page.known + page.unknown < STAMP_MAX_GLYPHS;
    let is_blank = |page: &Page| page.known + page.unknown == 0 || is_scan(page);
    if pages.is_empty() || (known == 0 && !is_whole) {
        return Err(DAMAGED.into());
    } else if pages.iter().all(is_blank) {
        return Err("it has no text; if it is a scan, run it through OCR first".into());
    } else if unknown > known / 2 {
        return Err("its fonts do not say which letters they draw; run it through OCR, or export it again".into());
    }
    if !is_whole {
        warnings.push("part of it is damaged, so text may be missing".into());
    }
    let mut warn = |test: &dyn Fn(&Page) -> bool, what: &str| {
        warnings.extend(numbers(&pages, test).map(|numbers| format!("on {numbers} of {}, {what}", pages.len())));
    };
    warn(&is_blank, "there is no text to read; if that is a scan, run it through OCR first");
    warn(&|page| page.unknown > 0, "a font does not say what some characters are, and they are given as \u{fffd}");
    warn(&|page| page.lacks_font, "a font cannot be read, so text may be wrong or missing");
    warn(&|page| page.has_right_to_left, "right-to-left text may be out of order");
    prose::write(pages.into_iter().map(|page| page.lines).collect())
}

fn read_pages(pdf: &Pdf) -> Result<Vec<Page>, String> {
    let (cache, mut pages, mut bytes) = (InterpreterCache::new(), Vec::new(), 0);
    let lacks_font = Arc::new(AtomicBool::new(false));
    let noted = Arc::clone(&lacks_font);
    let warning_sink = Arc::new(move |warning| {
        noted.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Ordering::Relaxed);
    });
    let settings = InterpreterSettings { warning_sink, ..InterpreterSettings::default() };
    for source in pdf.pages().iter() {
        let (width, height) = source.render_dimensions();
        let (upright, bounds) =
            (source.initial_transform(true).to_kurbo(), Rect::new(0.0, 0.0, width.into(), height.into()));
        let mut context = Context::new(upright, bounds, &cache, pdf.xref(), settings.clone());
        let mut page = Page::new(height.into());
        interpret_page(source, &mut context, &mut page);
        page.finish();
        page.lacks_font = lacks_font.swap(false, Ordering::Relaxed) || names_a_missing_font(source);
        bytes += page.known + page.unknown;
        if bytes > DOCUMENT_MAX_BYTES {
            return Err(crate::too_long());
        }
        pages.push(page);
    }
    Ok(pages)
}

/// The parser would read such text as Latin, or drop it, and not warn.
fn names_a_missing_font(page: &hayro_syntax::page::Page) -> bool {
    let mut instructions = page.typed_operations();
    while let Some(instruction) = instructions.next() {
        if matches!(instruction, TypedInstruction::TextFont(font) if page.resources().get_font(font.0).is_none()) {
            return true;
        }
    }
    false
}

/// Whether every compressed part is whole. The parser has no limit of its own, and takes what it can of a broken one.
fn check_streams(pdf: &Pdf) -> Result<bool, String> {
    let (mut left, mut is_whole) = (UNPACKED_MAX_BYTES, true);
    for stream in pdf.objects().into_iter().filter_map(|object| object.into_stream()) {
        let is_picture = stream.dict().get::<Name>(b"Subtype").is_some_and(|kind| kind.as_str() == "Image");
        // The index of an encrypted file is not itself encrypted, and has been read already.
        let is_index = stream.dict().get::<Name>(b"Type").is_some_and(|kind| kind.as_str() == "XRef");
        let packed = match stream.filters()[..] {
            _ if is_picture || is_index => continue,
            [Filter::FlateDecode, ..] => stream.raw_data(),
            [Filter::Ascii85Decode, Filter::FlateDecode, ..] => from_base_85(&stream.raw_data()).into(),
            _ => continue,
        };
        let mut unpacked = ZlibDecoder::new(&*packed).take(left);
        is_whole &= io::copy(&mut unpacked, &mut io::sink()).is_ok() || packed.is_empty();
        left = unpacked.limit();
        if left == 0 {
            return Err(format!("it unpacks to over {} MiB; split it", UNPACKED_MAX_BYTES >> 20));
        }
    }
    Ok(is_whole)
}

/// The parser undoes a stream's filters only all together. Bad digits give bytes that then fail their checksum.
fn from_base_85(text: &[u8]) -> Vec<u8> {
    let digits = text.iter().take_while(|&&byte| byte != b'~').filter(|byte| !byte.is_ascii_whitespace());
    let digits: Vec<u8> =
        digits.flat_map(|byte| if *byte == b'z' { b"!!!!!" } else { slice::from_ref(byte) }).copied().collect();
    let bytes = |group: &[u8]| {
        let padded = group.iter().chain(b"uuuu").take(5);
        let word = padded.fold(0_u32, |sum, digit| sum.wrapping_mul(85).wrapping_add(digit.wrapping_sub(b'!').into()));
        word.to_be_bytes().into_iter().take(group.len() - 1)
    };
    digits.chunks(5).flat_map(bytes).collect()
}

/// The pages that pass a test, as `page 2` or `pages 2, 5-7`.
fn numbers(pages: &[Page], test: &dyn Fn(&Page) -> bool) -> Option<String> {
    let numbers: Vec<usize> = (1..).zip(pages).filter(|(_, page)| test(page)).map(|(number, _)| number).collect();
    let mut ranges = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let shown = ranges.by_ref().take(RANGES_SHOWN).collect::<Vec<_>>().join(", ");
    match numbers.len() {
        0 => None,
        1 => Some(format!("page {shown}")),
        _ => Some(format!("pages {shown}{}", if ranges.next().is_some() { " and others" } else { "" })),
    }
}
