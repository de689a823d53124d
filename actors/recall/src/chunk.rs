//! Cuts a document into chunks: parts that are short enough to embed, and that read well alone.
//!
//! A chunk never crosses a heading. A block that fits is kept whole, and one that does not is cut at the coarsest
//! breaks that it has: items, sentences, lines, words and at last characters. The pieces are then packed in order.
//!
//! A change to where chunks end needs a new `keywords::FORMAT`.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

use crate::outline::{self, Block, Kind};
use crate::sentences::sentences;

/// Sizes are in twentieths of a token.
const TOKEN: usize = 20;
/// With its heading, this is about what the embedded model reads.
const SIZE_MAX: usize = 110 * TOKEN;
/// A section's last chunk joins the one before if it is smaller than this.
const TAIL_MIN: usize = SIZE_MAX / 5;
/// In a long section, about one piece in this many starts a chunk because of its hash. So a row added to a table moves
/// the ends of a few chunks and not of all that follow, which would have to be embedded again.
const ANCHOR_EVERY: u64 = 64;
const JOINT_BYTES_MAX: usize = 64;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Chunk {
    /// The headings above it, outermost first.
    pub headings: Vec<String>,
    /// The white space between the chunk before and this one. The first under a heading has none.
    pub joint: Option<String>,
    /// The header of the table that the text continues, or nothing.
    pub header: String,
    pub text: String,
}

struct Piece {
    range: Range<usize>,
    size: usize,
    /// The header of the table that this continues.
    header: Option<Range<usize>>,
}

#[derive(Clone, Copy)]
enum Break {
    Item,
    Sentence,
    Line,
    Word,
    Grapheme,
    Character,
}

pub(crate) fn chunks(text: &str) -> Vec<Chunk> {
    let blocks = outline::blocks(text);
    let level = |block: &Block| if let Kind::Heading(level) = block.kind { Some(level) } else { None };
    let mut chunks = Vec::new();
    let mut path: Vec<(usize, String)> = Vec::new();
    let mut sections = blocks.chunk_by(|_, next| level(next).is_none()).peekable();
    while let Some(mut section) = sections.next() {
        let first = chunks.len();
        if let Some(depth) = level(&section[0]) {
            let heading = text[section[0].range.clone()].split_whitespace().collect::<Vec<_>>().join(" ");
            section = &section[1..];
            // A heading with nothing under it would otherwise be lost.
            let is_leaf = sections.peek().is_none_or(|next| level(&next[0]) <= Some(depth));
            if section.is_empty() && is_leaf && !heading.is_empty() {
                chunks.push(Chunk { text: heading.clone(), ..Chunk::default() });
            }
            path.retain(|(outer, _)| *outer < depth);
            path.push((depth, heading));
        }
        chunks.extend(pack(text, pieces(text, section)));
        for chunk in &mut chunks[first..] {
            chunk.headings = path.iter().map(|(_, heading)| heading.clone()).filter(|it| !it.is_empty()).collect();
        }
    }
    chunks
}

/// An estimate for the embedded model's tokenizer, which this crate does not load.
fn size(text: &str) -> usize {
    let of = |c: char| match c {
        _ if c.is_ascii_alphanumeric() || c.is_ascii_whitespace() => 5,
        '\u{80}'..'\u{2e80}' => 7,
        _ => 14,
    };
    text.chars().map(of).sum()
}

fn pieces(text: &str, blocks: &[Block]) -> Vec<Piece> {
    use Break::*;
    let mut pieces = Vec::new();
    for block in blocks {
        let breaks: &[Break] = match block.kind {
            Kind::List => &[Item, Sentence, Line, Word, Grapheme, Character],
            Kind::Table | Kind::Code => &[Line, Sentence, Word, Grapheme, Character],
            Kind::Paragraph | Kind::Heading(_) => &[Sentence, Line, Word, Grapheme, Character],
        };
        let first = pieces.len();
        cut(text, block.range.clone(), breaks, &mut pieces);
        if block.kind == Kind::Table {
            let rule = outline::lines(text, block.range.clone()).find(|it| outline::is_table_rule(&text[it.clone()]));
            let header = block.range.start..rule.map_or(block.range.start, |rule| rule.end);
            if !header.is_empty() && size(&text[header.clone()]) <= SIZE_MAX {
                let rows = pieces[first..].iter_mut().filter(|piece| piece.range.start >= header.end);
                rows.for_each(|row| row.header = Some(header.clone()));
            }
        }
    }
    // "Run this:" belongs with what follows it.
    pieces.dedup_by(|next, lead| {
        let joins = text[lead.range.clone()].trim_end().ends_with([':', '：']) && lead.size + next.size <= SIZE_MAX;
        if joins {
            lead.range.end = next.range.end;
            lead.size += next.size;
        }
        joins
    });
    pieces
}

fn cut(text: &str, range: Range<usize>, breaks: &[Break], pieces: &mut Vec<Piece>) {
    let part = &text[range.clone()];
    let whole = size(part);
    let Some((at, finer)) = breaks.split_first().filter(|_| whole > SIZE_MAX) else {
        return pieces.push(Piece { range, size: whole, header: None });
    };
    let lines = || outline::lines(part, 0..part.len());
    let starts: Box<dyn Iterator<Item = usize>> = match at {
        Break::Item => Box::new(lines().filter(|it| outline::is_item(part[it.clone()].trim())).map(|it| it.start)),
        Break::Sentence => Box::new(sentences(part).scan(0, |end, sentence| {
            *end += sentence.len();
            Some(*end)
        })),
        Break::Line => Box::new(lines().map(|line| line.start)),
        Break::Word => Box::new(part.match_indices([' ', '\t', '，', '、', '；']).map(|(at, mark)| at + mark.len())),
        Break::Grapheme => Box::new(part.grapheme_indices(true).map(|(start, _)| start)),
        Break::Character => Box::new(part.char_indices().map(|(start, _)| start)),
    };
    let first = pieces.len();
    let mut start = range.start;
    for end in starts.map(|offset| range.start + offset).chain([range.end]) {
        if end == start {
            continue;
        }
        let more = size(&text[start..end]);
        match pieces[first..].last_mut() {
            // Words are packed here and now, or a long text would be millions of pieces.
            Some(last) if finer.len() <= 2 && last.size + more <= SIZE_MAX => {
                last.range.end = end;
                last.size += more;
            }
            _ => cut(text, start..end, finer, pieces),
        }
        start = end;
    }
}

fn pack(text: &str, pieces: Vec<Piece>) -> Vec<Chunk> {
    let long = pieces.len() as u64 > ANCHOR_EVERY;
    let mut packed: Vec<Piece> = Vec::new();
    for mut piece in pieces {
        let anchor = long && xxh3_64(text[piece.range.clone()].as_bytes()).is_multiple_of(ANCHOR_EVERY);
        // Blank lines between blocks count too, or a chunk could be a megabyte of them.
        let gap = packed.last().map_or(0, |last| size(&text[last.range.end..piece.range.start]));
        match packed.last_mut() {
            Some(last) if last.size + gap + piece.size <= SIZE_MAX && !(anchor && last.size >= TAIL_MIN) => {
                last.range.end = piece.range.end;
                last.size += gap + piece.size;
            }
            _ => {
                piece.size += piece.header.clone().map_or(0, |header| size(&text[header]).min(SIZE_MAX / 2));
                packed.push(piece);
            }
        }
    }
    if let [.., before, tail] = &mut packed[..]
        && size(&text[before.range.end..tail.range.end]) < TAIL_MIN
    {
        before.range.end = tail.range.end;
        packed.pop();
    }
    let mut previous_end = None;
    let chunk = |piece: Piece| {
        let part = &text[piece.range.clone()];
        let words = Some(part.trim()).filter(|words| !words.is_empty())?;
        let start = piece.range.end - part.trim_start().len();
        let joint = previous_end.replace(start + words.len()).map(|end| &text[end..start]);
        Some(Chunk {
            headings: Vec::new(),
            joint: joint.map(|joint| if joint.len() > JOINT_BYTES_MAX { "\n\n" } else { joint }.to_owned()),
            header: piece.header.map_or(String::new(), |header| format!("{}\n", text[header].trim())),
            text: words.to_owned(),
        })
    };
    packed.into_iter().filter_map(chunk).collect()
}
