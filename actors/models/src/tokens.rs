//! Token counts for text whose tokenizer is unknown.
//!
//! Budgets and trimming rest on these, and both are safer with too many than with too few. Vocabularies hold long
//! pieces of English, short ones of other alphabets, and about one Chinese character or one digit to a token.

use serde_json::{Map, Value};

use crate::model::{Message, Request, ToolCall};

/// The weights below are in twelfths of a token, which keeps the sum exact.
const TOKEN: u64 = 12;
/// What a chat template adds around each message or tool.
const FRAMING_TOKENS: u64 = 5;

/// About how many tokens `text` takes, erring a little high.
pub fn estimate_tokens(text: &str) -> u64 {
    text.chars().map(weight).sum::<u64>().div_ceil(TOKEN)
}

fn weight(character: char) -> u64 {
    match character {
        'a'..='z' | ' ' => TOKEN / 4,
        'A'..='Z' => TOKEN / 2,
        _ => match character.len_utf8() {
            // Digits, punctuation and line ends mostly stand alone.
            1 => TOKEN,
            // Accented Latin, Greek, Cyrillic, Hebrew and Arabic.
            2 => TOKEN * 2 / 3,
            // Chinese, Japanese, Korean, and the scripts of South and South-East Asia.
            3 => TOKEN * 5 / 4,
            // Emoji and rare characters fall back to their bytes.
            _ => TOKEN * 3,
        },
    }
}

pub(crate) fn estimate_prompt(request: &Request) -> u64 {
    let messages = request.messages.iter().map(|message| match message {
        Message::User(text) | Message::Tool { content: text, .. } => estimate_tokens(text),
        Message::Assistant { text, calls, extra } => estimate_reply(text, calls, extra),
    });
    let tools = (request.tools.iter())
        .map(|tool| estimate_tokens(&format!("{} {} {}", tool.name, tool.description, tool.parameters)));
    messages.chain(tools).chain([estimate_tokens(&request.system)]).map(|tokens| tokens + FRAMING_TOKENS).sum()
}

pub(crate) fn estimate_reply(text: &str, calls: &[ToolCall], extra: &Map<String, Value>) -> u64 {
    // A server that sends its reasoning under both names has still reasoned only once.
    let reasoning = extra.values().filter_map(Value::as_str).map(estimate_tokens).max().unwrap_or(0);
    let calls = calls.iter().map(|call| {
        let arguments = call.arguments.as_ref().map_or_else(String::clone, Value::to_string);
        FRAMING_TOKENS + estimate_tokens(&call.name) + estimate_tokens(&arguments)
    });
    estimate_tokens(text) + reasoning + calls.sum::<u64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_empty_text_is_free() {
        assert_eq!([estimate_tokens(""), estimate_tokens("a")], [0, 1]);
    }

    #[test]
    fn english_takes_a_little_over_a_token_a_word() {
        let tokens = estimate_tokens("The repair shop opens at nine and closes early on Sundays.");
        assert!((12..=18).contains(&tokens), "{tokens}");
    }

    #[test]
    fn chinese_and_digits_take_at_least_a_token_a_character() {
        for text in ["修理店星期天下午五点关门", "2125550142"] {
            let characters = text.chars().count() as u64;
            assert!((characters..=characters * 3 / 2).contains(&estimate_tokens(text)), "{text}");
        }
    }
}
