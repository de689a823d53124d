//! Cuts passages into sentences that can be quoted alone, and sentences into words.

use crate::vectors::clip;

use std::collections::HashSet;

/// A longer run without a full stop is cut at a space, so that no quotation is a page long.
pub(super) const SENTENCE_BYTES_MAX: usize = 400;

/// Words whose full stop never ends a sentence.
const TITLES: &[&str] =
    &["mr", "mrs", "ms", "dr", "prof", "st", "mt", "approx", "incl", "excl", "vs", "e.g", "i.e", "tel", "ext"];
/// Words whose full stop does not end a sentence if a number follows.
const BEFORE_NUMBERS: &[&str] = &[
    "no", "nr", "apt", "ste", "max", "min", "est", "jan", "feb", "mar", "apr", "jun", "jul", "aug", "sep", "sept",
    "oct", "nov", "dec", "mon", "tue", "tues", "wed", "thu", "thur", "thurs", "fri", "sat", "sun",
];

/// The passage's sentences, in order. Each item of a list is one, and carries the heading of its list.
pub(super) fn sentences(passage: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let mut heading = None;
    for (paragraph, is_item) in paragraphs(passage) {
        if !is_item {
            heading = None;
        } else if heading.is_none() {
            heading = Some(found.pop_if(|last| last.ends_with([':', '：'])));
        }
        let mut rest = paragraph.as_str();
        while !rest.is_empty() {
            let (sentence, after) = rest.split_at(sentence_end(rest));
            if sentence.chars().any(char::is_alphanumeric) {
                found.push(match &heading {
                    Some(Some(heading)) => format!("{} {}", clip(heading, SENTENCE_BYTES_MAX), sentence.trim_end()),
                    _ => sentence.trim_end().to_owned(),
                });
            }
            rest = after.trim_start();
        }
    }
    found
}

/// Joins lines that were only wrapped, and says which paragraphs are items of a list.
fn paragraphs(passage: &str) -> Vec<(String, bool)> {
    /// Text is not wrapped narrower than this, so a shorter line was ended on purpose.
    const WRAPPED_CHARS_MIN: usize = 60;
    let mut paragraphs: Vec<(String, bool)> = Vec::new();
    let mut previous = "";
    for line in passage.lines().map(str::trim) {
        let (item, title) = (list_item(line), line.trim_start_matches('#').strip_prefix(' '));
        let words = item.or(title).unwrap_or(line).split_whitespace().collect::<Vec<_>>().join(" ");
        let unended = !previous.ends_with(['.', '!', '?', ':']) && !line.contains(": ");
        let wrapped = !line.starts_with(char::is_uppercase) && !previous.ends_with(|c: char| c.is_ascii_digit())
            || line.starts_with(char::is_lowercase)
            || unended && previous.chars().count() >= WRAPPED_CHARS_MIN;
        match paragraphs.last_mut() {
            _ if words.is_empty() => {}
            Some((last, _)) if wrapped && !previous.is_empty() && item.is_none() && title.is_none() => {
                if !(last.ends_with(is_chinese) && words.starts_with(is_chinese)) {
                    last.push(' ');
                }
                last.push_str(&words);
            }
            _ if title.is_some() => paragraphs.push((format!("{}:", words.trim_end_matches(':')), false)),
            _ => paragraphs.push((words, item.is_some())),
        }
        previous = if title.is_some() { "" } else { line };
    }
    paragraphs
}

fn list_item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    match line.len() - unnumbered.len() {
        0 => line.strip_prefix(['•', '·']).or_else(|| line.strip_prefix(['-', '*', '+', '–'])?.strip_prefix(' ')),
        1 | 2 => unnumbered.strip_prefix('、').or_else(|| unnumbered.strip_prefix(['.', ')'])?.strip_prefix(' ')),
        _ => None,
    }
}

/// The length of the first sentence of `text`, which is not empty.
fn sentence_end(text: &str) -> usize {
    let window = clip(text, SENTENCE_BYTES_MAX);
    for (at, mark) in window.match_indices(['.', '!', '?', '。', '！', '？']) {
        let after = text[at + mark.len()..].trim_start_matches(['"', '\'', ')', '”', '’', '）', '」']);
        let next = after.strip_prefix(' ').and_then(|next| next.chars().next());
        let ends = match (mark, next) {
            ("。" | "！" | "？", _) | ("!" | "?", Some(_)) => true,
            (".", Some(next)) => !next.is_lowercase() && !is_abbreviation(&text[..at], next),
            _ => false,
        };
        if ends {
            return text.len() - after.len();
        }
    }
    match window.rfind([' ', '，']) {
        Some(at) if window.len() < text.len() => text.ceil_char_boundary(at + 1),
        _ => window.len(),
    }
}

/// Whether the last word of `before` owns the full stop that follows it.
fn is_abbreviation(before: &str, next: char) -> bool {
    let mut words = before.rsplit([' ', '(']);
    let (word, earlier) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let lower = word.to_lowercase();
    // "St." is a street after a name, and a saint elsewhere.
    if lower == "st" && earlier.starts_with(|c: char| c.is_uppercase() || c.is_ascii_digit()) {
        return false;
    }
    let is_initial = word.len() == 1 && word != lower && !earlier.ends_with(|c: char| c.is_alphanumeric());
    is_initial || TITLES.contains(&&*lower) || next.is_ascii_digit() && BEFORE_NUMBERS.contains(&&*lower)
}

/// Whether `c` is a Chinese character or mark, which is written without spaces.
pub(super) fn is_chinese(c: char) -> bool {
    matches!(c, '\u{3000}'..='\u{303f}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ff60}')
}

/// Whether most of the letters are outside ASCII. The language model reads such text poorly.
pub(super) fn is_foreign(text: &str) -> bool {
    let bytes = |ascii| -> usize {
        text.chars().filter(|c| c.is_alphabetic() && c.is_ascii() == ascii).map(char::len_utf8).sum()
    };
    bytes(false) > bytes(true)
}

/// The text's words, in lower case.
pub(super) fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The words of a name such as `partySize` or `party_size`, in lower case.
pub(super) fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    words(&spaced)
}

/// The text on one line, so that it cannot pass for another part of a prompt or a reply.
pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Whether `word` is in a list that is separated by spaces.
pub(super) fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a word, in lower case, says anything about a text's subject.
pub(super) fn is_telling(word: &str) -> bool {
    const FUNCTION_WORDS: &str = "a an the is are am be was were do does did you your yours i me my we our us it its \
        to of in on at for from with and or can could will would may should have has had what when where who how \
        which there any this that if much many get s t m d ll re ve about as by so just";
    !word.is_empty() && word.chars().all(char::is_alphanumeric) && !among(FUNCTION_WORDS, word)
}

/// What two texts can be seen to share: the stems of telling words, and pairs of Chinese characters.
pub(super) fn terms(text: &str) -> HashSet<String> {
    let characters: Vec<char> = text.chars().collect();
    let pairs = characters.windows(2).filter(|pair| pair.iter().all(|&c| is_chinese(c) && c.is_alphabetic()));
    let others = words(&text.replace(is_chinese, " "));
    let stems = others.iter().filter(|word| is_telling(word)).map(|word| word.trim_end_matches('s').chars().take(5));
    pairs.map(String::from_iter).chain(stems.map(String::from_iter)).collect()
}
