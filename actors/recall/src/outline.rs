//! Reads just enough Markdown to cut a text well: its headings, and where its blocks begin and end.
//!
//! Blocks are ranges of the text itself, so a passage is quoted as it was written. Plain text is paragraphs.

use std::ops::Range;

/// A longer line is read as text, since every chunk under a heading repeats it.
const HEADING_CHARS_MAX: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The range is the heading's words, without its marks.
    Heading(usize),
    Paragraph,
    List,
    Table,
    Code,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub kind: Kind,
    pub range: Range<usize>,
}

/// Each line's range, without its ending.
pub(crate) fn lines(text: &str, within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = within.start;
    std::iter::from_fn(move || {
        let rest = text.get(start..within.end).filter(|rest| !rest.is_empty())?;
        let line = start..start + rest.find(['\n', '\r']).unwrap_or(rest.len());
        start = line.end + if text[line.end..].starts_with("\r\n") { 2 } else { 1 };
        Some(line)
    })
}

pub(crate) fn blocks(text: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    if let Some(range) = front_matter(text, start) {
        start = range.end;
        blocks.push(Block { kind: Kind::Code, range });
    }
    let mut open_fence: Option<&str> = None;
    // Whether the last block ends on the line before this one.
    let mut adjoins = false;
    for range in lines(text, start..text.len()) {
        let line = &text[range.clone()];
        let words = line.trim();
        if let (Some(open), Some(code)) = (open_fence, blocks.last_mut()) {
            code.range.end = range.end;
            open_fence = open_fence.filter(|_| fence(words) != Some(words) || !words.starts_with(open));
            continue;
        }
        if words.is_empty() {
            adjoins = false;
            continue;
        }
        let indented = line.starts_with("    ") || line.starts_with('\t');
        let last = blocks.last_mut().filter(|last| adjoins || last.kind == Kind::List);
        let in_list = last.as_ref().is_some_and(|last| last.kind == Kind::List);
        if let Some(marks) = fence(words).filter(|_| !indented || in_list) {
            (open_fence, adjoins) = (Some(marks), false);
            blocks.push(Block { kind: Kind::Code, range });
            continue;
        }
        if let Some(heading) = hashed_heading(text, &range).filter(|_| !indented) {
            adjoins = false;
            blocks.push(heading);
            continue;
        }
        let level = underline(words).filter(|_| !indented);
        match (last, level) {
            (Some(last), Some(level)) if last.kind == Kind::Paragraph && is_short(&text[last.range.clone()]) => {
                (last.kind, adjoins) = (Kind::Heading(level), false);
                continue;
            }
            (Some(last), _) if last.kind == Kind::Paragraph && is_table_rule(words) => {
                (last.kind, last.range.end) = (Kind::Table, range.end);
            }
            (Some(last), _) if in_list && (adjoins || is_item(words) || line.starts_with([' ', '\t'])) => {
                last.range.end = range.end;
            }
            (Some(last), _) if adjoins && !is_item(words) => last.range.end = range.end,
            _ => blocks.push(Block { kind: if is_item(words) { Kind::List } else { Kind::Paragraph }, range }),
        }
        adjoins = true;
    }
    blocks
}

/// Left alone, its closing line would make a heading of it.
fn front_matter(text: &str, start: usize) -> Option<Range<usize>> {
    let mut lines = lines(text, start..text.len()).take(100);
    lines.next().filter(|line| &text[line.clone()] == "---")?;
    lines.next().filter(|line| text[line.clone()].contains(':'))?;
    lines.find(|line| &text[line.clone()] == "---").map(|line| start..line.end)
}

fn fence(words: &str) -> Option<&str> {
    let mark = words.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let (marks, rest) = words.split_at(words.len() - words.trim_start_matches(mark).len());
    (marks.len() >= 3 && !rest.contains(mark)).then_some(marks)
}

fn hashed_heading(text: &str, line: &Range<usize>) -> Option<Block> {
    let marked = text[line.clone()].trim_start();
    let rest = marked.trim_start_matches('#');
    let level = marked.len() - rest.len();
    if !(1..=6).contains(&level) || !rest.starts_with(char::is_whitespace) {
        return None;
    }
    let start = line.end - rest.trim_start().len();
    let words = rest.trim();
    // Closing marks follow a space, which keeps "C#" whole.
    let unclosed = words.trim_end_matches('#');
    let words = if unclosed.ends_with(' ') { unclosed.trim_end() } else { words };
    is_short(words).then_some(Block { kind: Kind::Heading(level), range: start..start + words.len() })
}

fn is_short(heading: &str) -> bool {
    heading.chars().nth(HEADING_CHARS_MAX).is_none()
}

fn underline(words: &str) -> Option<usize> {
    let made_of = |mark| words.len() >= 2 && words.bytes().all(|byte| byte == mark);
    made_of(b'=').then_some(1).or(made_of(b'-').then_some(2))
}

pub(crate) fn is_table_rule(words: &str) -> bool {
    words.contains('|') && words.contains('-') && words.chars().all(|c| matches!(c, '|' | '-' | ':' | ' '))
}

pub(crate) fn is_item(words: &str) -> bool {
    let unnumbered = words.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < words.len() { &['.', ')'] } else { &['-', '*', '+', '•'] };
    unnumbered.strip_prefix(marks).is_some_and(|rest| rest.starts_with([' ', '\t']))
}
