//! Turns text in any language into terms, with no dictionary and no setting.
//!
//! Case, width and accents are folded. A word of a spaced script gives its English stem. A code such as `XL-58` gives
//! its parts and also their join, so it matches however it is punctuated. A script that has no spaces gives each
//! character and each pair of neighbours. Korean is treated so too, because particles cling to its words.
//!
//! A change to the terms needs a new `keywords::FORMAT`. A change to their weights does not: only queries have them.

use std::collections::BTreeMap;

use tantivy::tokenizer::{RawTokenizer, Stemmer, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::common;

/// A longer word is known by its start.
const WORD_CHARS_MAX: usize = 64;
/// A query with more distinct terms keeps those nearest its start and its end, where the question usually is.
const QUERY_TERMS_MAX: usize = 2048;

/// What a term of a query says, where a word says 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Weight {
    pub found: f32,
    /// If no chunk has it. A pair of characters that is found nowhere is seldom a word, and so is hardly missed.
    pub unknown: f32,
}

const WORD: Weight = Weight { found: 1.0, unknown: 1.0 };
const COMMON: Weight = Weight { found: 0.05, unknown: 0.05 };
const PART: Weight = Weight { found: 0.6, unknown: 0.6 };
const JOIN: Weight = Weight { found: 0.6, unknown: 0.2 };
const CHARACTER: Weight = Weight { found: 0.3, unknown: 0.3 };
const PAIR: Weight = Weight { found: 0.5, unknown: 0.15 };
/// A pair in which one character is common, which is often the end of one word and the start of the next.
const WEAK_PAIR: Weight = Weight { found: 0.35, unknown: 0.1 };
const COMMON_CHARACTERS: Weight = Weight { found: 0.015, unknown: 0.015 };
/// Thai and its like spell with letters, and so do kana, so one alone says little.
const LETTER: Weight = Weight { found: 0.05, unknown: 0.05 };

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Unspaced,
    /// Joins the parts of a code.
    Link,
    Other,
}

fn class(c: char) -> Class {
    match c {
        '-' | '_' | '.' | '\u{2010}' => Class::Link,
        _ if c.is_numeric() && c != '〇' => Class::Digit,
        _ if !c.is_alphabetic() && (c.is_ascii() || !is_combining_mark(c)) => Class::Other,
        // Thai, Lao and Tibetan; Burmese and jamo; Khmer; kana and Han; Hangul; the rarer Han.
        '\u{e00}'..='\u{109f}'
        | '\u{1100}'..='\u{11ff}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7ff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}' => Class::Unspaced,
        _ => Class::Letter,
    }
}

pub(crate) struct Analyzer(TextAnalyzer);

impl Analyzer {
    pub(crate) fn new() -> Analyzer {
        Analyzer(TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::default()).build())
    }

    /// The text's terms, with a space after each.
    pub(crate) fn spaced(&mut self, text: &str) -> String {
        let mut spaced = String::new();
        self.terms(text, &mut |term, _| spaced.extend([term, " "]));
        spaced
    }

    /// A query's distinct terms, in a fixed order.
    pub(crate) fn query(&mut self, text: &str) -> BTreeMap<String, Weight> {
        let mut all = Vec::new();
        self.terms(text, &mut |term, weight| all.push((term.to_owned(), weight)));
        let mut all = all.into_iter();
        let mut terms = BTreeMap::new();
        while terms.len() < QUERY_TERMS_MAX && all.len() > 0 {
            for (term, weight) in [all.next(), all.next_back()].into_iter().flatten() {
                let best = terms.entry(term).or_insert(weight);
                if weight > *best {
                    *best = weight;
                }
            }
        }
        terms
    }

    fn terms(&mut self, text: &str, emit: &mut dyn FnMut(&str, Weight)) {
        let text = fold(text);
        let mut runs = runs(&text).peekable();
        let mut parts = Vec::new();
        while let Some((class, run)) = runs.next() {
            let continues = matches!(runs.peek(), Some((Class::Letter | Class::Digit, _)));
            match class {
                Class::Letter | Class::Digit => parts.push(run),
                Class::Link if continues && run.chars().count() == 1 => {}
                _ => self.word(&std::mem::take(&mut parts), emit),
            }
            if class == Class::Unspaced {
                unspaced(run, emit);
            }
        }
        self.word(&parts, emit);
    }

    fn word(&mut self, parts: &[&str], emit: &mut dyn FnMut(&str, Weight)) {
        let mut stem = |word: &str, weight| {
            let word = word.char_indices().nth(WORD_CHARS_MAX).map_or(word, |(end, _)| &word[..end]);
            self.0.token_stream(word).process(&mut |token| emit(&token.text, weight));
        };
        let weight = if parts.len() == 1 { WORD } else { PART };
        parts.iter().for_each(|part| stem(part, if common::is_word(part) { COMMON } else { weight }));
        if parts.len() > 1 {
            stem(&parts.concat(), JOIN);
        }
    }
}

fn runs(mut text: &str) -> impl Iterator<Item = (Class, &str)> {
    std::iter::from_fn(move || {
        let first = class(text.chars().next()?);
        let run;
        (run, text) = text.split_at(text.find(|c| class(c) != first).unwrap_or(text.len()));
        Some((first, run))
    })
}

fn unspaced(run: &str, emit: &mut dyn FnMut(&str, Weight)) {
    // Vowel and tone marks stay with their letters.
    let starts = run.char_indices().filter(|&(at, c)| at == 0 || !is_combining_mark(c)).map(|(at, _)| at);
    let edges: Vec<usize> = starts.chain([run.len()]).collect();
    let count = edges.len() - 1;
    let mut is_common = vec![false; count];
    for first in 0..count {
        for end in first + 1..=count.min(first + common::UNSPACED_LENGTH_MAX) {
            if common::is_word(&run[edges[first]..edges[end]]) {
                is_common[first..end].fill(true);
            }
        }
    }
    for at in 0..count {
        let character = &run[edges[at]..edges[at + 1]];
        let weight = match is_common[at] {
            true => COMMON_CHARACTERS,
            false if count == 1 => WORD,
            false if character < "\u{3400}" => LETTER,
            false => CHARACTER,
        };
        emit(character, weight);
        if at + 1 < count {
            let commons = usize::from(is_common[at]) + usize::from(is_common[at + 1]);
            emit(&run[edges[at]..edges[at + 2]], [PAIR, WEAK_PAIR, COMMON_CHARACTERS][commons]);
        }
    }
}

fn fold(text: &str) -> String {
    // These would decompose into letters, and join the name before them.
    let text = text.replace(['™', '℠'], " ");
    let mut folded = String::with_capacity(text.len());
    let mut chars = text.nfkd().flat_map(char::to_lowercase).peekable();
    while let Some(c) = chars.next() {
        match c {
            // Accents, and the vowel points of Hebrew and Arabic. The marks of other scripts are letters.
            '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5c1}'..='\u{5c2}' | '\u{64b}'..='\u{65f}' => {}
            // Soft hyphens, joiners and variation selectors cannot be seen.
            '\u{ad}' | '\u{640}' | '\u{200c}'..='\u{200d}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' => {}
            // "Don't" is one word, so that it does not match "Don". "Ada's" and "l'eau" are two.
            '\'' | '’' if folded.ends_with('n') && chars.peek() == Some(&'t') => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            c => folded.push(c),
        }
    }
    // This puts Hangul and voiced kana together again.
    if folded.is_ascii() { folded } else { folded.nfc().collect() }
}
