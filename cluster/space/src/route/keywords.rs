//! Matches a topic to a text by their words.
//!
//! Both lose their case and accents. A word matches another when they could be forms of one English
//! word, so "brakes" finds "braking", but "car" does not find "care". Scripts that are written
//! without spaces have no words to split, and match by substring.
//!
//! A topic is taken at its word where that sets it apart from a commoner one: `IT` is not "it",
//! `C++` is not "c", and `parking` is not "park".

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::Few;
use crate::ids::is_word_char;

/// How much of a message is searched. What it is about shows well before this.
const MESSAGE_MAX_CHARS: usize = 16_384;
/// Words of a topic that a text need not repeat.
const FILLERS: [&str; 12] = ["a", "an", "and", "at", "for", "in", "my", "of", "on", "or", "the", "to"];
/// Words that only look like forms of shorter ones.
const UNINFLECTED: [&str; 9] = ["news", "goods", "evening", "herring", "earring", "during", "seed", "feed", "wedding"];
/// What may end a word, as in C++ and C#.
const SIGNS: [char; 2] = ['+', '#'];

/// A topic, ready to be matched.
pub(super) struct Keywords(Vec<Term>);

struct Term {
    kind: Kind,
    required: bool,
}

enum Kind {
    /// The forms under which a message may have this word.
    Word(Vec<String>),
    Substring(String),
}

/// A text, ready to be searched.
pub(super) struct Message {
    plain: String,
    /// For each form of the text's words, their positions in order.
    positions: HashMap<String, Few<usize>>,
}

impl Message {
    pub(super) fn new(text: &str) -> Message {
        let plain = plain(text.chars().take(MESSAGE_MAX_CHARS));
        let mut positions: HashMap<String, Few<usize>> = HashMap::new();
        for (position, word) in split(&plain).enumerate() {
            forms_found(word).into_iter().for_each(|form| positions.entry(form).or_default().push(position));
        }
        Message { plain, positions }
    }
}

impl Keywords {
    pub(super) fn new(topic: &str) -> Keywords {
        let plain = plain(topic.chars());
        let words: Vec<&str> = split(&plain).collect();
        let is_filler = |word: &str| FILLERS.contains(&&*lower(word));
        let only_fillers = words.iter().all(|word| is_filler(word));
        let term = |(index, word): (usize, &str)| Term {
            kind: if word.starts_with(is_unspaced) {
                Kind::Substring(word.into())
            } else if is_capitals(word) && (words.len() == 1 || word.chars().count() > 1) {
                // The one letter of "plan B" is left out of this, as the other words set it apart.
                Kind::Word(vec![word.into()])
            } else {
                Kind::Word(forms_sought(&lower(word)))
            },
            // The "A" of "gate A" is no filler.
            required: only_fillers || !is_filler(word) || index + 1 == words.len(),
        };
        let mut terms: Vec<Term> = words.iter().copied().enumerate().map(term).collect();
        if terms.is_empty() && !plain.is_empty() {
            // The topic is a symbol, such as an emoji.
            terms.push(Term { kind: Kind::Substring(plain), required: true });
        }
        Keywords(terms)
    }

    /// Nothing unless the message has every word that matters. More words score more, and a phrase most.
    pub(super) fn score(&self, message: &Message) -> Option<usize> {
        let mut words = 0;
        for term in self.0.iter().filter(|term| term.required) {
            words += match &term.kind {
                Kind::Word(bases) => bases.iter().any(|base| message.positions.contains_key(base)).then_some(1)?,
                // Two such characters make about one word.
                Kind::Substring(text) => message.plain.contains(text).then(|| text.chars().count().div_ceil(2))?,
            };
        }
        (words > 0).then(|| 2 * words + usize::from(self.is_phrase_in(message)))
    }

    fn is_phrase_in(&self, message: &Message) -> bool {
        let [Term { kind: Kind::Word(first), .. }, rest @ ..] = &*self.0 else { return true };
        let stands_at = |term: &Term, position: usize| match &term.kind {
            Kind::Word(bases) => bases
                .iter()
                .filter_map(|base| message.positions.get(base))
                .any(|at| at.binary_search(&position).is_ok()),
            Kind::Substring(_) => true,
        };
        let mut starts = first.iter().filter_map(|base| message.positions.get(base)).flatten();
        starts.any(|start| rest.iter().zip(start + 1..).all(|(term, position)| stands_at(term, position)))
    }
}

/// The text without its accents and its variants of width.
fn plain(text: impl Iterator<Item = char>) -> String {
    // Accents, Hebrew and Arabic vowel points, soft hyphens and emoji selectors are optional in
    // writing. The marks of Indic scripts and of kana are not.
    let is_optional = |c: &char| {
        matches!(c, '\u{300}'..='\u{36f}' | '\u{5b0}'..='\u{5bd}' | '\u{64b}'..='\u{655}')
            || matches!(c, '\u{640}' | '\u{ad}' | '\u{fe0f}')
    };
    // These two would become letters of the word before them.
    text.map(|c| if matches!(c, '™' | '℠') { ' ' } else { c }).nfkd().filter(|c| !is_optional(c)).nfc().collect()
}

/// A text without its case and accents.
pub(super) fn folded(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { lower(&plain(text.chars())) }
}

fn is_capitals(word: &str) -> bool {
    word.chars().all(char::is_uppercase)
}

/// A plain word in lower case, with one spelling for the letters that have two.
fn lower(word: &str) -> String {
    let mut folded = String::new();
    for c in word.chars().flat_map(char::to_lowercase) {
        match c {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(c),
        }
    }
    folded
}

/// Thai, Lao, Tibetan, Burmese, Khmer, kana and Han; and Hangul, whose particles join their nouns.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
        || matches!(c, '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// The words of a text, and its runs of unspaced script.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c| !is_word_char(c));
        let unspaced = is_unspaced(rest.chars().next()?);
        let mut end = rest.find(|c| !is_word_char(c) || is_unspaced(c) != unspaced).unwrap_or(rest.len());
        let after_signs = rest[end..].trim_start_matches(SIGNS);
        // One sign between two words joins them, as in "bike+helmet", and belongs to neither.
        let joins = after_signs.starts_with(|c| is_word_char(c) && !is_unspaced(c)) && !rest[end..].starts_with("++");
        if !unspaced && !joins {
            end = rest.len() - after_signs.len();
        }
        let (word, after) = rest.split_at(end);
        rest = after;
        Some(word)
    })
}

/// What a topic's word may be found as. An -ing form is often a noun of its own, so it does not find its bare verb.
fn forms_sought(word: &str) -> Vec<String> {
    let verbs = verbs(word);
    let mut forms = singulars(word);
    if word.ends_with("ing") {
        forms.extend(verbs.iter().map(|verb| inflected(verb)));
    } else {
        forms.extend(verbs);
    }
    forms
}

/// Every form that a message's word answers to.
fn forms_found(word: &str) -> Vec<String> {
    let mut forms = Vec::new();
    // "order# 55" is still about an order, but C# is not C.
    let unsigned = Some(word.trim_end_matches(SIGNS)).filter(|it| *it != word && it.chars().count() > 1);
    for word in std::iter::once(word).chain(unsigned) {
        let singular = word.strip_suffix('s').filter(|it| it.chars().count() > 1).unwrap_or(word);
        forms.extend(is_capitals(singular).then(|| singular.to_string()));
        let word = lower(word);
        forms.extend(singulars(&word));
        forms.extend(verbs(&word).into_iter().flat_map(|verb| [inflected(&verb), verb]));
    }
    forms
}

/// The form that a verb's past and its -ing form share. No word has a hyphen, so no word is mistaken for it.
fn inflected(verb: &str) -> String {
    format!("{verb}-")
}

fn without<'a>(word: &'a str, ending: &str) -> Option<&'a str> {
    word.strip_suffix(ending).filter(|stem| stem.len() >= 2 && !UNINFLECTED.contains(&word))
}

/// The word itself, and the words that it could be the plural of.
fn singulars(word: &str) -> Vec<String> {
    let mut bases = Vec::from_iter(without(word, "s").filter(|stem| !stem.ends_with('s')).map(str::to_string));
    bases.extend(without(word, "es").filter(|stem| stem.ends_with(['s', 'x', 'z', 'h', 'o'])).map(str::to_string));
    bases.extend(without(word, "ies").map(|stem| format!("{stem}y")));
    bases.retain(|base| base.len() >= 3);
    bases.push(word.to_string());
    bases
}

/// The words that this one could be a past or an -ing form of.
fn verbs(word: &str) -> Vec<String> {
    let is_vowel = |c: &u8| b"aeiouy".contains(c);
    let mut bases = Vec::from_iter(without(word, "ied").map(|stem| format!("{stem}y")));
    if let Some(stem) = without(word, "ing").or(without(word, "ed")).filter(|it| it.as_bytes().iter().any(is_vowel)) {
        bases.push(format!("{stem}e"));
        match stem.as_bytes() {
            // One short syllable would have doubled its consonant, so "caring" is not from "car".
            [start @ .., vowel, last]
                if !start.iter().any(is_vowel) && is_vowel(vowel) && !b"aeiouywx".contains(last) => {}
            [.., a, b] if a == b && a.is_ascii() => {
                bases.extend([stem.to_string(), stem[..stem.len() - 1].to_string()])
            }
            _ => bases.push(stem.to_string()),
        }
    }
    bases.retain(|base| base.len() >= 3);
    bases
}
