//! Gathers a page's glyphs into lines. Distances are judged in ems, along and across the direction of writing.

use hayro_interpret::font::{Glyph, GlyphRun, PositionedGlyph};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Vec2};
use hayro_interpret::{BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask};
use unicode_normalization::UnicodeNormalization;
use wardroom_space::DOCUMENT_MAX_BYTES;

use crate::markdown::is_unspaced;

/// What stands for the dots that lead the eye to a page number or a price.
pub(super) const LEADER: &str = " … ";
const LEADER_MIN_DOTS: usize = 5;
const UNITS_PER_EM: f64 = 1000.0;
/// Kerning is narrower than this, and a space is wider.
const SPACE_EMS: f64 = 0.14;
/// Justified Chinese spreads its characters, but by less than this.
const UNSPACED_SPACE_EMS: f64 = 0.6;
/// A gap that parts two columns. Within one run of glyphs it must be twice this, as justified spaces can be wide.
const COLUMN_GAP_EMS: f64 = 1.0;
const MARKER_MAX_CHARS: usize = 2;
/// Raised and lowered text moves less than this.
const NEW_LINE_EMS: f64 = 0.65;
const LARGE_PICTURE_PIXELS: u64 = 400_000;
/// TeX draws an accent, and then its letter in the same place.
const ACCENTS: [(char, char); 7] = [
    ('´', '\u{301}'),
    ('`', '\u{300}'),
    ('ˆ', '\u{302}'),
    ('˜', '\u{303}'),
    ('¨', '\u{308}'),
    ('ˇ', '\u{30c}'),
    ('¸', '\u{327}'),
];

pub(super) struct Line {
    pub(super) text: String,
    /// The size of most of its letters.
    pub(super) size: f64,
    pub(super) start: Point,
    pub(super) end: Point,
    /// The direction of writing, of length 1.
    pub(super) along: Vec2,
    /// Whether it has gaps as between a table's columns.
    pub(super) is_row: bool,
    /// Whether it stands where a running header or footer would.
    pub(super) is_in_margin: bool,
    /// The lead of `size` in a running majority vote.
    votes: usize,
}

/// One glyph on the page.
struct Mark {
    text: String,
    start: Point,
    end: Point,
    along: Vec2,
    size: f64,
}

#[derive(Default)]
pub(super) struct Page {
    pub(super) lines: Vec<Line>,
    /// How many glyphs other than spaces have a meaning, and how many have none.
    pub(super) known: usize,
    pub(super) unknown: usize,
    pub(super) has_large_picture: bool,
    pub(super) lacks_font: bool,
    pub(super) has_right_to_left: bool,
    height: f64,
    /// Where the last run began, and what it said.
    last_run: (Point, String),
    /// For each open span, the text that stands for all its glyphs. It is emptied by the first.
    spans: Vec<Option<String>>,
}

impl Page {
    pub(super) fn new(height: f64) -> Page {
        Page { height, ..Page::default() }
    }

    pub(super) fn finish(&mut self) {
        for line in &mut self.lines {
            line.text = without_leaders(&line.text).trim().nfc().collect();
            line.is_row |= line.text.contains(LEADER);
            line.is_in_margin = !(0.12..0.88).contains(&(line.start.y / self.height));
            if line.text.contains(is_right_to_left) {
                self.has_right_to_left = true;
                line.text = in_reading_order(&line.text);
            }
        }
        self.lines.retain(|line| !line.text.is_empty());
    }

    fn mark(&mut self, glyph: &PositionedGlyph, page: Affine, mode: WritingMode) -> Mark {
        let transform = page * glyph.transform();
        let start = transform * Point::ZERO;
        let [right, up] = [(UNITS_PER_EM, 0.0), (0.0, UNITS_PER_EM)].map(|it| transform * Point::from(it) - start);
        let (width, is_type_3) = match &**glyph {
            Glyph::Outline(glyph) => (glyph.advance_width(), false),
            Glyph::Type3(glyph) => (glyph.advance_width(), true),
        };
        let width = width.map_or(0.5, |width| f64::from(width) / UNITS_PER_EM);
        // A font of drawn glyphs may choose any em, and then only its widths show its size.
        let size = up.length() * if is_type_3 && !(0.0..2.0).contains(&width) { 2.0 * width.abs() } else { 1.0 };
        let (along, advance) = if mode == WritingMode::Vertical { (-up, -up) } else { (right, right * width) };
        let text = match self.spans.iter_mut().flatten().next() {
            Some(actual) => std::mem::take(actual),
            None => match glyph.as_unicode() {
                Some(BfString::Char(c)) => c.into(),
                Some(BfString::String(text)) => text,
                None => char::REPLACEMENT_CHARACTER.into(),
            },
        };
        Mark { text: plain(&text), start, end: start + advance, along: along.normalize(), size }
    }

    fn add(&mut self, mark: Mark, starts_run: bool) {
        let is_space = mark.text.trim().is_empty();
        self.unknown += usize::from(mark.text.contains(char::REPLACEMENT_CHARACTER));
        self.known += usize::from(!is_space && !mark.text.contains(char::REPLACEMENT_CHARACTER));
        let Some(line) = self.lines.last_mut().filter(|line| line.goes_on_with(&mark)) else {
            let Mark { text, start, end, along, size } = mark;
            return self.lines.push(Line {
                text,
                size,
                start,
                end,
                along,
                is_row: false,
                is_in_margin: false,
                votes: 1,
            });
        };
        let gap = (mark.start - line.end).dot(line.along) / line.size.max(mark.size);
        let is_unspaced = line.text.ends_with(is_unspaced) && mark.text.starts_with(is_unspaced);
        let accent = ACCENTS.iter().find(|(accent, _)| gap < -0.2 && line.text.ends_with(*accent));
        let is_column = gap > COLUMN_GAP_EMS * if starts_run { 1.0 } else { 2.0 };
        // A bullet or an item's number stands apart too.
        if is_column && line.text.chars().nth(MARKER_MAX_CHARS).is_some() {
            line.text.push_str(" | ");
            line.is_row = true;
        } else if gap > if is_unspaced { UNSPACED_SPACE_EMS } else { SPACE_EMS } && !line.text.ends_with(' ') {
            line.text.push(' ');
        } else if accent.is_some() {
            line.text.pop();
        } else if line.text.ends_with(|c: char| c.is_ascii_digit()) && line.is_below(&mark) {
            line.text.push('^');
        }
        line.text.push_str(&mark.text);
        line.text.extend(accent.map(|(_, combining)| combining));
        line.end = mark.end;
        match (mark.size - line.size).abs() < 0.1 {
            _ if is_space => {}
            true => line.votes += 1,
            false if line.votes > 0 => line.votes -= 1,
            false => line.size = mark.size,
        }
    }
}

impl Line {
    fn goes_on_with(&self, mark: &Mark) -> bool {
        let (step, em) = (mark.start - self.end, self.size.max(mark.size));
        self.along.dot(mark.along) > 0.95
            && self.along.cross(step).abs() < NEW_LINE_EMS * em
            && self.along.dot(step) > -2.5 * em
    }

    /// Whether a mark is raised above the last, as a power or a note's number is.
    fn is_below(&self, mark: &Mark) -> bool {
        mark.size < 0.9 * self.size && self.along.cross(mark.start - self.end) < -0.25 * self.size
    }
}

/// Spells out ligatures and other look-alikes, which search would miss, and marks what means nothing.
fn plain(text: &str) -> String {
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '\u{2e80}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => plain.extend(c.nfkc()),
            // Word draws its bullets from symbol fonts.
            '\u{f0b7}' | '\u{f0a7}' | '\u{f0d8}' | '\u{f076}' => plain.push('•'),
            _ if c.is_whitespace() => plain.push(' '),
            '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' => plain.push(char::REPLACEMENT_CHARACTER),
            _ => plain.push(c),
        }
    }
    plain
}

fn without_leaders(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_filler = |c: &char| matches!(c, '.' | ' ');
    let piece = |run: &[char]| match run.iter().filter(|&&c| c == '.').count() {
        LEADER_MIN_DOTS.. => LEADER.into(),
        _ => String::from_iter(run),
    };
    chars.chunk_by(|a, b| is_filler(a) == is_filler(b)).map(piece).collect()
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}') && !c.is_numeric()
}

/// Hebrew and Arabic are drawn from the left like the rest. Each run of them is turned round, but not its numbers.
fn in_reading_order(text: &str) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for run in chars.split_mut(|&c| c.is_alphabetic() && !is_right_to_left(c)) {
        let ends = run.iter().position(|&c| is_right_to_left(c)).zip(run.iter().rposition(|&c| is_right_to_left(c)));
        let Some((first, last)) = ends else { continue };
        run[first..=last].reverse();
        run[first..=last].split_mut(|&c| c == ' ' || is_right_to_left(c)).for_each(<[char]>::reverse);
    }
    chars.into_iter().collect()
}

fn text_string(bytes: &[u8]) -> String {
    encoding_rs::WINDOWS_1252.decode(bytes).0.into()
}

impl Device<'_> for Page {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, mode: &DrawMode) {
        let marks = run.glyphs().iter().map(|glyph| self.mark(glyph, props.transform, run.writing_mode()));
        let marks: Vec<Mark> = marks.filter(|mark| mark.size > 0.0 && mark.along.is_finite()).collect();
        let Some(first) = marks.first().filter(|_| self.known + self.unknown <= DOCUMENT_MAX_BYTES) else { return };
        let text: String = marks.iter().map(|mark| &*mark.text).collect();
        // Outlined text and false bold are drawn twice.
        let is_repeat = text == self.last_run.1 || matches!(mode, DrawMode::Stroke(_));
        if is_repeat && first.start.distance(self.last_run.0) < 0.1 * first.size {
            return;
        }
        self.last_run = (first.start, text);
        marks.into_iter().enumerate().for_each(|(at, mark)| self.add(mark, at == 0));
    }

    fn draw_image(&mut self, image: Image<'_, '_>, _: ImageDrawProps<'_>) {
        self.has_large_picture |= u64::from(image.width()) * u64::from(image.height()) >= LARGE_PICTURE_PIXELS;
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|it| it.get::<object::String>(b"ActualText"));
        self.spans.push(actual.map(|text| text_string(text.as_bytes())));
    }

    fn end_marked_content(&mut self) {
        self.spans.pop();
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
