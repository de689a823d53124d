//! Opening hours and holidays, as a place's own clock shows them.
//!
//! A span belongs to the day on which it starts, so a Friday that runs until 02:00 still does when Saturday is a holiday.
//! These values are stored by field name. `diary` turns them into instants, and `words` into sentences.

mod dates;
mod days;
mod diary;
mod spans;
#[cfg(test)]
mod tests;
mod words;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub(crate) use self::dates::{Dates, parse_dates};
pub(crate) use self::days::{Days, day_runs, parse_days, split_week};
pub use self::diary::{Diary, Opening};
pub(crate) use self::spans::{Span, parse_spans, spans_text};

/// When a place is open in an ordinary week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hours {
    /// From Monday. A day's spans are in order, and apart.
    pub(crate) week: Box<[Vec<Span>; 7]>,
}

impl Hours {
    /// Open at all times.
    pub(crate) fn always() -> Hours {
        Hours { week: Box::new(std::array::from_fn(|_| vec![Span { opens: 0, closes: spans::DAY }])) }
    }
}

/// Dates on which the week's hours do not hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holiday {
    pub(crate) dates: Dates,
    /// The hours of each of those dates. None keeps the week's, in spite of a holiday at a level above.
    pub(crate) spans: Option<Vec<Span>>,
}

/// Text in lower case and with single spaces, in which every way to write a range is a `-`.
fn with_plain_ranges(text: &str) -> String {
    let text = text
        .nfkc()
        .collect::<String>()
        .to_lowercase()
        .replace("..", "-")
        .replace(['–', '—', '−', '‐', '‑', '~', '〜'], "-");
    let is_range = |word: &str| matches!(word, "to" | "till" | "until" | "through" | "thru");
    text.split_whitespace().map(|word| if is_range(word) { "-" } else { word }).collect::<Vec<_>>().join(" ")
}

/// The place in `names` of the one that a word spells, whole or by at least its first `shortest` letters.
fn position_of(word: &str, names: &[&str], shortest: usize) -> Option<usize> {
    let word = word.trim().trim_end_matches('.');
    let begins = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(begins).filter(|_| word.len() >= shortest)
}
