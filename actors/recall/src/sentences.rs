//! Finds where sentences end, in one pass.
//!
//! Unicode's rules would end one at every line of wrapped prose, and their look ahead is quadratic in a run of spaces.

/// These need a space after them, since they also occur inside numbers, names and addresses.
const SPACED_STOPS: [char; 4] = ['.', '!', '?', '…'];
const FULL_STOPS: [char; 10] = ['。', '｡', '！', '？', '؟', '۔', '।', '॥', '።', '។'];
const CLOSERS: [char; 12] = [')', ']', '"', '\'', '*', '”', '’', '»', '）', '」', '』', '》'];
const TITLES: [&str; 6] = ["Mr", "Mrs", "Ms", "Dr", "St", "No"];

/// Each sentence with the space after it, so that together they are the whole text.
pub(crate) fn sentences(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let sentence;
        (sentence, text) = text.split_at(first_end(text));
        Some(sentence).filter(|sentence| !sentence.is_empty())
    })
}

fn first_end(text: &str) -> usize {
    let is_stop = |c| SPACED_STOPS.contains(&c) || FULL_STOPS.contains(&c);
    let mut end = 0;
    while let Some(at) = text[end..].find(is_stop) {
        let (words, stop) = text[end..].split_at(at);
        let closed = stop.trim_start_matches(|c| is_stop(c) || CLOSERS.contains(&c));
        let next = closed.trim_start();
        // A title, an initial, or the number that opens an item.
        let word = words.rsplit(char::is_whitespace).next().unwrap_or_default();
        let is_label = TITLES.contains(&word)
            || word.len() == 1 && word.starts_with(|c: char| c.is_ascii_uppercase())
            || end == 0 && words.trim_start().bytes().all(|byte| byte.is_ascii_digit());
        let goes_on = stop.starts_with('.') && (is_label || next.starts_with(char::is_lowercase));
        end = text.len() - next.len();
        if stop.starts_with(FULL_STOPS) || next.len() < closed.len() && !goes_on {
            return end;
        }
    }
    text.len()
}
