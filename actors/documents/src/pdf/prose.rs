//! Makes paragraphs and headings of a PDF's lines, and drops the headers and page numbers that would interrupt them.
//!
//! A heading is a short block in larger type than the body. The larger the type, the higher its level.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::lines::{LEADER, Line};
use crate::markdown::{Markdown, is_unspaced};

const HEADING_SCALE: f64 = 1.12;
const HEADING_MAX_CHARS: usize = 160;
/// How far a printed page number may be from the page's place in the file.
const FRONT_PAGES_MAX: i64 = 60;
const BULLETS: [char; 8] = ['•', '◦', '▪', '■', '●', '‣', '–', '・'];
const HYPHENS: [char; 3] = ['-', '\u{2010}', '\u{ad}'];

pub(super) fn write(mut pages: Vec<Vec<Line>>) -> Result<String, String> {
    drop_running_lines(&mut pages);
    let body = commonest(pages.iter().flatten().map(|line| (line.size, line.text.len()))).unwrap_or(1.0);
    let steps = pages.iter().flat_map(|page| page.windows(2)).filter(|pair| is_same_size(&pair[0], &pair[1]));
    let steps = steps.map(|pair| (step(&pair[0], &pair[1]), pair[0].text.len()));
    let leading = commonest(steps.filter(|(step, _)| (0.9..2.5).contains(step))).unwrap_or(1.2);

    let lines: Vec<Line> = pages.into_iter().flatten().collect();
    let words = Words::of(&lines);
    let blocks = lines.chunk_by(|above, below| is_one_block(above, below, leading));
    let blocks: Vec<(f64, String)> = blocks.map(|block| (block[0].size, join(block, &words))).collect();
    let is_heading = |(size, text): &(f64, String)| {
        *size > body * HEADING_SCALE
            && text.chars().count() <= HEADING_MAX_CHARS
            && text.contains(char::is_alphabetic)
            && !text.contains(LEADER)
    };
    let sizes: BTreeSet<i64> = blocks.iter().filter(|it| is_heading(it)).map(|it| it.0.round() as i64).collect();
    let mut out = Markdown::default();
    for block in &blocks {
        match is_heading(block) {
            true => out.heading(sizes.range(block.0.round() as i64..).count(), &block.1.replace(" | ", " ")),
            false => out.paragraph(&block.1),
        }
    }
    out.finish()
}

/// The value, to a tenth, that has the most weight.
fn commonest(values: impl Iterator<Item = (f64, usize)>) -> Option<f64> {
    let mut weights = BTreeMap::<i64, usize>::new();
    values.for_each(|(value, weight)| *weights.entry((value * 10.0).round() as i64).or_default() += weight);
    weights.into_iter().rev().max_by_key(|&(_, weight)| weight).map(|(tenths, _)| tenths as f64 / 10.0)
}

/// How many ems further down the second line is.
fn step(above: &Line, below: &Line) -> f64 {
    above.along.cross(below.start - above.start) / above.size
}

fn is_same_size(one: &Line, other: &Line) -> bool {
    (one.size / other.size - 1.0).abs() < 0.11
}

fn is_one_block(above: &Line, below: &Line, leading: f64) -> bool {
    let step = step(above, below);
    // A sentence may run on at the top of the next column or page.
    let runs_on = above.text.ends_with(|c: char| c.is_alphabetic() || matches!(c, ',' | '，' | '、' | '-'))
        && below.text.starts_with(|c: char| c.is_lowercase() || is_unspaced(c));
    is_same_size(above, below) && if step < 0.0 { runs_on } else { step < leading * 1.2 }
}

fn join(block: &[Line], words: &Words) -> String {
    let length = |line: &Line| line.start.distance(line.end);
    let widest = block.iter().map(length).fold(0.0, f64::max);
    let mut text = block[0].text.clone();
    for (above, below) in block.iter().zip(&block[1..]) {
        let is_broken = above.text.strip_suffix(HYPHENS).is_some_and(|rest| rest.ends_with(char::is_alphabetic));
        // A line was wrapped only if it is long, and reaches nearly as far as any.
        let is_wrapped = length(above) > (0.8 * widest).max(12.0 * above.size);
        if below.is_row || below.text.starts_with(BULLETS) || !(is_broken || (is_wrapped && !above.is_row)) {
            text.push('\n');
        } else if is_broken {
            if words.is_one(&above.text, &below.text) {
                text.pop();
            }
        } else if !(above.text.ends_with(is_unspaced) && below.text.starts_with(is_unspaced)) {
            text.push(' ');
        }
        text.push_str(&below.text);
    }
    text
}

/// The words that a document has whole, which show whether a hyphen at a line's end belongs to its word.
struct Words(HashSet<String>);

impl Words {
    fn of(lines: &[Line]) -> Words {
        let (mut whole, mut follows_hyphen) = (HashSet::new(), false);
        for line in lines {
            let words = line.text.split(|c: char| !c.is_alphabetic() && c != '-').skip(usize::from(follows_hyphen));
            whole.extend(words.map(str::to_lowercase));
            follows_hyphen = line.text.ends_with(HYPHENS);
        }
        Words(whole)
    }

    fn is_one(&self, above: &str, below: &str) -> bool {
        let is_gap = |c: char| !c.is_alphabetic();
        let head = above.trim_end_matches(HYPHENS).rsplit(is_gap).next().unwrap_or_default().to_lowercase();
        let tail = below.split(is_gap).next().unwrap_or_default().to_lowercase();
        let has = |word: &str| self.0.contains(word);
        above.ends_with('\u{ad}')
            || (!tail.is_empty() && has(&format!("{head}{tail}")))
            || (below.starts_with(char::is_lowercase) && !has(&format!("{head}-{tail}")) && !(has(&head) && has(&tail)))
    }
}

/// Drops the lines that recur at one height in the margin, alike but for the page's number. The first with words stays.
fn drop_running_lines(pages: &mut [Vec<Line>]) {
    let mut counts = HashMap::<_, usize>::new();
    for (number, page) in (1..).zip(pages.iter()) {
        let found: HashSet<_> = outermost(page).flat_map(|at| likenesses(&page[at], number)).collect();
        found.into_iter().for_each(|likeness| *counts.entry(likeness).or_default() += 1);
    }
    let mut seen = HashSet::new();
    for (number, page) in (1..).zip(pages) {
        let is_dropped = |at: &usize| {
            let recurring = likenesses(&page[*at], number).into_iter().find(|likeness| counts[likeness] >= 3);
            recurring.is_some_and(|it| !it.1.contains(char::is_alphabetic) || !seen.insert(it))
        };
        let dropped: Vec<usize> = outermost(page).filter(is_dropped).collect();
        dropped.into_iter().rev().for_each(|at| drop(page.remove(at)));
    }
}

/// The places of a page's highest and lowest lines, if they are in its margin.
fn outermost(page: &[Line]) -> impl Iterator<Item = usize> {
    let heights = || page.iter().map(|line| line.start.y);
    let edges = [heights().fold(f64::MAX, f64::min), heights().fold(f64::MIN, f64::max)];
    let is_outermost = move |line: &Line| line.is_in_margin && edges.iter().any(|it| (line.start.y - it).abs() < 2.0);
    (0..page.len()).filter(move |&at| is_outermost(&page[at]))
}

/// A line's height and text: as it is, and with each number that may be the page's made relative to it.
fn likenesses(line: &Line, page: i64) -> Vec<(i64, String)> {
    let numbers = line.text.split(|c: char| !c.is_ascii_digit()).take(200);
    let relative = numbers.filter_map(|digits| {
        let offset = Some(digits.parse::<i64>().ok()? - page).filter(|it| (-FRONT_PAGES_MAX..=1).contains(it))?;
        let at = digits.as_ptr().addr() - line.text.as_ptr().addr();
        Some(format!("{}\0{offset}{}", &line.text[..at], &line.text[at + digits.len()..]))
    });
    relative.chain([line.text.clone()]).map(|text| (line.start.y.round() as i64, text)).collect()
}
