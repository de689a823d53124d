//! Reads a conversation by rule: what is asked now, what it follows on from, and what the person has told us.

use super::text::{among, is_chinese, sentences, words};
use crate::Message;
use crate::vectors::clip;

/// Of a longer message the start and the end are kept, which is where people put their question.
const QUESTION_BYTES_MAX: usize = 480;
/// How far back the person's own words are looked for, and how many sentences of them are kept.
const EARLIER_MESSAGES_MAX: usize = 16;
const EARLIER_BYTES_MAX: usize = 2000;
const SAID_MAX: usize = 6;

pub(super) const ASKING: &str = "what whats when where who whom whose why how which is are am was were do does did can could \
    will would may should shall have has tell give show write list explain";

/// The last message of a conversation, in its setting.
#[derive(Debug, PartialEq)]
pub(super) struct Turn {
    pub(super) question: String,
    /// The earlier message without which this one makes no sense.
    pub(super) lead: Option<String>,
    /// What the person stated in earlier messages, oldest first.
    pub(super) said: Vec<String>,
}

impl Turn {
    /// `None` if the person has said nothing.
    pub(super) fn new(messages: &[Message]) -> Option<Turn> {
        let mut own = messages.iter().rev().filter_map(|message| match message {
            Message::User(text) => Some(text.as_str()),
            _ => None,
        });
        let question = shorten(own.next()?);
        let earlier = own.take(EARLIER_MESSAGES_MAX).map(|text| clip(text, EARLIER_BYTES_MAX));
        let earlier: Vec<&str> = earlier.filter(|text| courtesy(text).is_none()).collect();
        let lead = earlier.iter().find(|text| !follows_on(text)).or(earlier.last()).filter(|_| follows_on(&question));
        let said = earlier.iter().flat_map(|text| sentences(text).into_iter().rev()).filter(|text| is_statement(text));
        let mut said: Vec<String> = said.take(SAID_MAX).collect();
        said.reverse();
        Some(Turn { question, lead: lead.map(|text| shorten(text)), said })
    }

    /// A question with no conversation around it.
    pub(super) fn alone(question: &str) -> Turn {
        Turn { question: shorten(question), lead: None, said: Vec::new() }
    }

    /// The question with its lead.
    pub(super) fn whole(&self) -> String {
        self.lead.as_ref().map_or_else(|| self.question.clone(), |lead| format!("{lead} {}", self.question))
    }

    pub(super) fn asks_what_was_said(&self) -> bool {
        let recalls = |word: &String| among("say said tell told mention mentioned", word);
        words(&self.question).windows(2).any(|pair| pair[0] == "i" && recalls(&pair[1]))
    }

    /// Whether the person only tells us something.
    pub(super) fn is_remark(&self) -> bool {
        sentences(&self.question).iter().all(|text| is_statement(text) || courtesy(text).is_some())
    }
}

/// The message on one line, so that it cannot pass for another part of the prompt.
fn shorten(text: &str) -> String {
    let half = QUESTION_BYTES_MAX / 2;
    let parts = match text.len() > QUESTION_BYTES_MAX {
        true => [clip(text, half), &text[text.ceil_char_boundary(text.len() - half)..]],
        false => [text, ""],
    };
    parts.iter().flat_map(|part| part.split_whitespace()).collect::<Vec<_>>().join(" ")
}

fn follows_on(text: &str) -> bool {
    let words = words(text);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["and" | "or" | "but" | "also", ..] | ["what" | "how", "about", ..] => true,
        ["what", "time" | "day", "is", "it", ..] => false,
        _ if text.starts_with('那') || text.trim_end_matches(['?', '？']).ends_with('呢') => true,
        _ => words.len() <= 8 && words.iter().any(|word| among("it that they them those", word)),
    }
}

fn is_statement(sentence: &str) -> bool {
    if sentence.contains(['?', '？']) || courtesy(sentence).is_some() {
        return false;
    }
    if sentence.contains(is_chinese) {
        return sentence.starts_with('我')
            && !sentence.contains(['吗', '呢', '几', '哪', '什', '怎', '多', '想', '要']);
    }
    let words = words(sentence);
    let wishes = words.iter().any(|word| among("wonder wondering want need know tell how what when where", word));
    let [first, _, _, ..] = &words[..] else { return false };
    !wishes && !among(ASKING, first) && (sentence.ends_with(['.', '!']) || among("i my we our remember", first))
}

/// The reply to a message that is nothing but a greeting, thanks or the like.
pub(super) fn courtesy(text: &str) -> Option<&'static str> {
    const HELLO: &str = "Hello! What would you like to know?";
    const KINDS: [(&str, &str); 7] = [
        ("bye goodbye night later", "Goodbye!"),
        ("thanks thank thx cheers", "You're welcome!"),
        ("hello hi hey hiya howdy greetings morning afternoon evening help", HELLO),
        ("ok okay great perfect cool alright fine yes no", "Is there anything else you would like to know?"),
        ("再见 拜拜", "再见！"),
        ("谢谢 谢谢你 谢谢您 多谢 感谢 非常感谢 好的", "不客气！"),
        ("你好 您好 你们好 嗨 早上好 下午好 晚上好 在吗", "你好！请问想了解什么？"),
    ];
    const PADDING: &str = "a all and are can day doing for good have how i is it lot many me much nice please s see so \
        that the there very you your again everyone got helpful today";
    let words = words(text);
    if words.is_empty() || ["how are you", "how are you doing", "what can you do"].contains(&&*words.join(" ")) {
        return Some(HELLO);
    }
    let known = |word: &String| among(PADDING, word) || KINDS.iter().any(|kind| among(kind.0, word));
    // "Hi, how much is it?" is made of the same small words as a courtesy.
    let asks = text.contains('?') && words.iter().any(|word| among("it that much many", word));
    let kind = KINDS.iter().find(|kind| words.iter().any(|word| among(kind.0, word)));
    kind.filter(|_| !asks && words.iter().all(known)).map(|kind| kind.1)
}
