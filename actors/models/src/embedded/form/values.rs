//! Finds what in a text could be the value of a field, going by the field's name.
//!
//! The model fills a field with whatever is at hand, so this is what lets it say that a value was never given: a
//! field called `email` has no candidates in a text with no "@".

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use crate::embedded::text::{among, is_chinese, is_telling, name_words, terms, words};

/// The most words in a value, unless it runs to the end of a sentence.
const SPAN_WORDS_MAX: usize = 6;
/// The most candidates for one field, which keeps its grammar small.
const CANDIDATES_MAX: usize = 400;

const DAYS: &str = "today tomorrow tonight yesterday weekend monday tuesday wednesday thursday friday saturday sunday";
const MONTHS: &str = "january february march april may june july august september october november december \
    jan feb mar apr jun jul aug sep sept oct nov dec";
const HALVES: &str = "am pm a.m p.m o'clock";
const UNITS: &str = "minute minutes hour hours day days week weeks month months year years night nights people \
    persons guests kg dollars euros pounds percent";
const COUNTS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen twenty";
const PEOPLE: &str = "customer guest patient member person client owner recipient student driver passenger tenant";
const PROSE: &str = "text message note notes body content goal question query reason description details comment \
    summary problem issue answer result";
const FILLER: &str = "please thanks hi hello like want need know tell find out up check look still left some new";

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Email,
    Url,
    Phone,
    Date,
    Time,
    /// A day, an hour or both.
    Moment,
    Code,
    Person,
    Prose,
    /// Whole sentences.
    Sentence,
    Phrase,
}

impl Kind {
    pub(super) fn of(name: &str, schema: &Value) -> Kind {
        let name = name_words(name);
        let (last, format) = (name.last().map_or("", String::as_str), schema["format"].as_str().unwrap_or_default());
        let about = words(schema["description"].as_str().unwrap_or_default());
        let is_personal = |word: &String| among(PEOPLE, word) || among("who whom whose under first last full", word);
        let named = match &name[..] {
            [_] => about.is_empty() || about.iter().any(is_personal),
            _ => name.iter().any(is_personal),
        };
        match () {
            _ if format == "email" || name.iter().any(|word| word == "email") => Kind::Email,
            _ if format == "uri" || among("url uri link", last) => Kind::Url,
            _ if name.iter().any(|word| among("phone telephone mobile", word)) => Kind::Phone,
            _ if format == "date-time" || among("when datetime", last) => Kind::Moment,
            _ if format == "date" || among("date day", last) => Kind::Date,
            _ if format == "time" || last == "time" => Kind::Time,
            _ if among("id number no code reference ref sku plate isbn", last) => Kind::Code,
            _ if among(PEOPLE, last) || last == "name" && named => Kind::Person,
            _ if among(PROSE, last) => Kind::Prose,
            _ => Kind::Phrase,
        }
    }
}

/// A word, without the marks around it.
struct Piece {
    range: Range<usize>,
    lower: String,
    /// Whether a mark follows it, and whether that ends a sentence.
    pause: bool,
    stop: bool,
}

/// A text from which values may be copied.
pub(super) struct Source<'a> {
    text: &'a str,
    pieces: Vec<Piece>,
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a str) -> Source<'a> {
        let (mut pieces, mut at) = (Vec::<Piece>::new(), 0);
        for run in text.split_inclusive(|c: char| c.is_whitespace() || is_chinese(c)) {
            let chinese = run.chars().next_back().filter(|&c| is_chinese(c)).map_or(0, char::len_utf8);
            let (before, after) = run.split_at(run.len() - chinese);
            for part in [before, after] {
                let opened = part.trim_start_matches(|c: char| !c.is_alphanumeric() && !"$£€+-/".contains(c));
                let word = opened.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '%');
                let start = at + part.len() - opened.len();
                if !word.is_empty() {
                    let lower = word.to_lowercase();
                    pieces.push(Piece { range: start..start + word.len(), lower, pause: false, stop: false });
                }
                at += part.len();
                if let Some(last) = pieces.last_mut() {
                    let marks = &text[last.range.end..at];
                    let is_title = among("dr mr mrs ms st", &last.lower);
                    last.stop = !is_title && marks.contains(['.', '!', '?', '\n', '。', '！', '？']);
                    last.pause = last.stop || !is_title && !marks.trim().is_empty();
                }
            }
        }
        Source { text, pieces }
    }

    /// Whether the text has these words, or others with their stems.
    pub(super) fn mentions(&self, phrase: &str) -> bool {
        let phrase = name_words(phrase);
        let stems = terms(&phrase.join(" "));
        !stems.is_empty() && stems.is_subset(&terms(self.text))
            || !phrase.is_empty() && words(self.text).windows(phrase.len()).any(|run| run == phrase)
    }

    /// The runs of words that could be a `kind`. `known` holds stems that only name the action or the field.
    pub(super) fn strings(&self, kind: Kind, known: &HashSet<String>) -> Vec<Value> {
        let count = self.pieces.len();
        let mut spans: Vec<Range<usize>> = (0..count)
            .flat_map(|start| (start + 1..=count).map(move |end| start..end))
            .filter(|span| self.could_be(kind, span.clone(), known))
            .collect();
        // Half of a date or a name is a different one.
        if matches!(kind, Kind::Date | Kind::Time | Kind::Moment | Kind::Person | Kind::Phone) {
            let all = spans.clone();
            spans.retain(|span| !all.iter().any(|it| it != span && it.start <= span.start && span.end <= it.end));
        }
        spans.sort_by_key(|span| (!self.ends_sentence(span.end - 1), span.len()));
        let mut seen = HashSet::new();
        let texts = spans.into_iter().map(|span| self.spelling(span)).filter(|text| seen.insert(*text));
        texts.take(CANDIDATES_MAX).map(Value::from).collect()
    }

    /// The numbers, in figures or words. Those of a date or a time count only if `of_time`.
    pub(super) fn numbers(&self, of_time: bool) -> Vec<Value> {
        let free = (0..self.pieces.len()).filter(|&at| of_time || !self.is_time(at) && !self.is_date(at));
        let numbers = free.filter_map(|at| {
            let word = &self.pieces[at].lower;
            // A part of a number is no number, so the person is asked for the figure.
            let (before, after) = self.neighbours(at);
            let is_pair = |tens, ones| {
                among("twenty thirty forty fifty sixty seventy eighty ninety", tens) && among(COUNTS, ones)
            };
            if among("dozen hundred thousand million", after)
                || is_pair(word.as_str(), after)
                || is_pair(before, word.as_str())
            {
                return None;
            }
            if let Some(count) = COUNTS.split(' ').position(|count| count == word) {
                return Some(Value::from(count));
            }
            let figures = word.trim_start_matches(['$', '£', '€']);
            let figures = figures.trim_end_matches(|c: char| c.is_alphabetic() || c == '%' || c == '-');
            // A comma before three digits sets off thousands, and any other starts the decimals.
            let is_grouped = figures.split(',').skip(1).all(|it| it.split('.').next().is_some_and(|it| it.len() == 3));
            let figures = figures.replace(',', if is_grouped { "" } else { "." });
            let real = || figures.parse::<f64>().ok().filter(|number| number.is_finite());
            let whole = figures.trim_end_matches(".00").parse::<i64>();
            whole.map(Value::from).ok().or_else(|| real().map(Value::from))
        });
        let mut seen = HashSet::new();
        numbers.filter(|number| seen.insert(number.to_string())).take(CANDIDATES_MAX).collect()
    }

    /// Whether some number is a bare count: not a price, a rank, a length of time or a part of a date.
    pub(super) fn has_count(&self) -> bool {
        (0..self.pieces.len()).any(|at| {
            let (word, (_, after)) = (self.word(at), self.neighbours(at));
            let is_period = among("minute hour day week month year", after.trim_end_matches('s'));
            (word.parse::<u32>().is_ok() || among(COUNTS, word)) && !is_period && !self.is_time(at) && !self.is_date(at)
        })
    }

    fn could_be(&self, kind: Kind, span: Range<usize>, known: &HashSet<String>) -> bool {
        let (first, last) = (span.start, span.end - 1);
        let (text, inner) = (self.spelling(span.clone()), &self.pieces[first..last]);
        let short = span.len() <= SPAN_WORDS_MAX && !inner.iter().any(|piece| piece.pause);
        let all = |test: &dyn Fn(usize) -> bool| short && span.clone().all(test);
        let is_when = |at: usize| self.is_date(at) || self.is_time(at);
        let is_new = |at: usize| {
            let word = self.word(at);
            words(word).iter().any(|part| is_telling(part))
                && !among(FILLER, word)
                && (word.contains(is_chinese) || !terms(word).is_subset(known))
        };
        match kind {
            Kind::Email => first == last && text.contains('@'),
            Kind::Url => first == last && (text.contains("://") || text.starts_with("www.")),
            Kind::Phone => {
                all(&|at| !self.word(at).contains(char::is_alphabetic) && !is_when(at))
                    && text.matches(|c: char| c.is_ascii_digit()).count() >= 7
            }
            Kind::Date => all(&|at| self.is_date(at)),
            Kind::Time => all(&|at| self.is_time(at)),
            Kind::Moment => is_when(first) && is_when(last) && all(&|at| is_when(at) || among("at on", self.word(at))),
            Kind::Code => {
                let shouted = text.len() > 2 && text.chars().all(|c| c.is_ascii_uppercase());
                let counts = among(UNITS, self.word(last + 1)) && !self.pieces[last].pause;
                let figured = text.contains(|c: char| c.is_ascii_digit()) && !text.starts_with(['$', '£', '€']);
                first == last && (figured || shouted) && !counts && !is_when(first)
            }
            Kind::Person => all(&|at| self.is_name(at) && !is_when(at) && is_new(at)),
            Kind::Sentence => (first == 0 || self.ends_sentence(first - 1)) && self.ends_sentence(last),
            Kind::Prose if !short => self.ends_sentence(last) && span.clone().any(is_new),
            Kind::Prose => span.clone().any(is_new) && (self.ends_sentence(last) || is_new(last)),
            Kind::Phrase => {
                let is_word = |at: usize| !among(FILLER, self.word(at)) && is_telling(&words(self.word(at)).concat());
                let is_edge = |at: usize| is_word(at) || self.is_proper(at);
                let is_joined = |at: usize| self.is_proper(at) && self.is_proper(at + 1) && !self.pieces[at].pause;
                if first > 0 && is_joined(first - 1) || is_joined(last) {
                    return false;
                }
                // A request opens with its verb, which is no part of a value.
                let is_verb = first == 0 && !is_new(0);
                short
                    && is_edge(first)
                    && is_edge(last)
                    && !is_verb
                    && span.clone().any(|at| is_new(at) && !is_when(at))
            }
        }
    }

    fn word(&self, at: usize) -> &str {
        self.pieces.get(at).map_or("", |piece| &piece.lower)
    }

    fn spelling(&self, span: Range<usize>) -> &'a str {
        &self.text[self.pieces[span.start].range.start..self.pieces[span.end - 1].range.end]
    }

    fn ends_sentence(&self, at: usize) -> bool {
        self.pieces[at].stop || at + 1 == self.pieces.len()
    }

    /// The words on either side, where no mark comes between.
    fn neighbours(&self, at: usize) -> (&str, &str) {
        let before = at.checked_sub(1).filter(|&before| !self.pieces[before].pause);
        (before.map_or("", |before| self.word(before)), if self.pieces[at].pause { "" } else { self.word(at + 1) })
    }

    fn is_name(&self, at: usize) -> bool {
        let introduced = (at.saturating_sub(3)..at).any(|earlier| {
            among("name under called", self.word(earlier)) && !self.pieces[earlier..at].iter().any(|piece| piece.pause)
        });
        introduced || self.is_proper(at)
    }

    /// Whether a word has a capital that neither its place in the sentence nor the calendar explains.
    fn is_proper(&self, at: usize) -> bool {
        (1..self.pieces.len()).contains(&at)
            && !self.pieces[at - 1].stop
            && self.spelling(at..at + 1).starts_with(char::is_uppercase)
            && !among("i i'm i'd i'll i've", self.word(at))
            && !self.is_date(at)
    }

    fn is_time(&self, at: usize) -> bool {
        let (word, (before, after)) = (self.word(at), self.neighbours(at));
        let is_hour = |word: &str| word.parse::<u8>().is_ok_and(|hour| hour <= 24) || among(COUNTS, word);
        let suffix = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '.');
        let figured = suffix.len() < word.len();
        among("noon midday midnight", word)
            || figured && (among(HALVES, suffix) || suffix.is_empty() && word.contains(':'))
            || (figured || is_hour(word)) && among(HALVES, after)
            || among(HALVES, word) && (is_hour(before) || before.starts_with(|c: char| c.is_ascii_digit()))
            || is_hour(word) && before == "at" && !among(UNITS, after) && (after.is_empty() || !self.is_proper(at + 1))
    }

    fn is_date(&self, at: usize) -> bool {
        let (word, (before, after)) = (self.word(at), self.neighbours(at));
        let is_day = |word: &str| {
            let figures = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
            figures.parse::<u8>().is_ok_and(|day| (1..=31).contains(&day))
        };
        let parts: Vec<&str> = word.split(['-', '/']).collect();
        let is_figured = parts.iter().all(|part| matches!(part.len(), 1 | 2 | 4) && part.parse::<u16>().is_ok());
        let month_follows = among(MONTHS, after) || after == "of" && among(MONTHS, self.word(at + 2));
        among(DAYS, word)
            || is_figured && (parts.len() == 3 || parts.len() == 2 && word.contains('/'))
            || among("next this", word) && (among(DAYS, after) || among("week month", after))
            || among("week month", word) && among("next this", before)
            || among(MONTHS, word) && (is_day(before) || is_day(after) || before == "of")
            || is_day(word) && (month_follows || among(MONTHS, before))
            || word == "of" && is_day(before) && among(MONTHS, after)
            || is_figured
                && word.len() == 4
                && (among(MONTHS, before) || at > 0 && is_day(before) && self.is_date(at - 1))
    }
}

#[test]
fn a_number_is_offered_whole_or_not_at_all() {
    for (text, numbers) in [
        ("refund 12,50 euros", "[12.5]"),
        ("$1,250.00 for two", "[1250,2]"),
        ("1,5kg", "[1.5]"),
        ("two hundred dollars, or 3 thousand", "[]"),
        ("twenty five seats", "[]"),
    ] {
        assert_eq!(Value::from(Source::new(text).numbers(false)).to_string(), numbers, "{text}");
    }
}
