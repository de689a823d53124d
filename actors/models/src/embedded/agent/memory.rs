//! The built-in tools for memory and knowledge, which are called by rule or not at all.
//!
//! `remember` is given the person's own sentence, whole. `search_knowledge` would find only what is already among the
//! facts, and `forget` needs a judgement of which memory is meant, where a wrong one loses something for good.

use serde_json::{Value, json};

use super::outcome::{Outcome, excerpt};
use crate::embedded::text::{among, capitalised, is_chinese, sentences, words};
use crate::{Request, ToolSpec};

pub(super) const REMEMBER: &str = "remember";
const CANNOT_FORGET: &str = "I cannot tell which memory to forget. You can list your memories and delete any of them.";
/// Each built-in tool, and the argument that tells it from a network's own tool of that name.
const TOOLS: [(&str, &str); 3] = [(REMEMBER, "text"), ("forget", "id"), ("search_knowledge", "query")];
const NOTES_MAX: usize = 8;

const POLITE: &str = "please|kindly|hi|hello|hey|ok|okay|oh|and|also|just|by the way|can you|could you|would you|\
    will you|i want you to|i'd like you to|i would like you to|i need you to|请|请你|麻烦你|麻烦|帮我|你要";
const ASKING_TO_KEEP: &str = "remember|note down|note|make a note|take note|keep in mind|bear in mind|don't forget|\
    do not forget|记住|记下来|记下|记一下|别忘了";

pub(super) fn is_built_in(tool: &ToolSpec) -> bool {
    TOOLS.iter().any(|(name, argument)| tool.name == *name && tool.parameters["properties"].get(argument).is_some())
}

fn offers(request: &Request, name: &str) -> bool {
    request.tools.iter().any(|tool| tool.name == name && is_built_in(tool))
}

/// The calls that keep what `message` asks to have remembered, and the rest of the message.
pub(super) fn notes(request: &Request, message: &str) -> Option<(Vec<(String, Value)>, String)> {
    let (mut notes, mut rest) = (Vec::new(), Vec::new());
    let sentences = if offers(request, REMEMBER) { sentences(&message.replace('’', "'")) } else { Vec::new() };
    let mut sentences = sentences.into_iter();
    while let Some(sentence) = sentences.next() {
        match kept(&sentence) {
            None => rest.push(sentence),
            // "Remember that" and "Remember this:" point to the sentence beside them.
            Some("") => notes.extend(rest.pop().or_else(|| sentences.next()).filter(|it| !it.ends_with(['?', '？']))),
            Some(note) => notes.push(note.to_owned()),
        }
    }
    // Where the tool keeps facts only for the room, everyone who comes there may be told them.
    let is_shared = request.tools.iter().any(|it| it.name == REMEMBER && it.description == crate::REMEMBER_FOR_ROOM);
    let is_personal = |note: &str| note.contains('我') || words(note).iter().any(|word| among("i me my mine", word));
    notes.retain(|note| !(is_shared && is_personal(note)));
    let call = |note: &String| (REMEMBER.to_owned(), json!({"text": capitalised(note.trim_end_matches(['?', '？']))}));
    (!notes.is_empty()).then(|| (notes.iter().take(NOTES_MAX).map(call).collect(), rest.join(" ")))
}

/// What a sentence asks to have remembered, if it asks that. It is empty if the sentence only points to it.
fn kept(sentence: &str) -> Option<&str> {
    let rest = after(ASKING_TO_KEEP, impolite(sentence))?;
    let own = words(rest);
    if own.iter().all(|word| among("that this it the following please for me later next time 这个 这一点", word)) {
        return Some("");
    }
    let stated = after("that", rest).or_else(|| after("this|the following", rest).filter(|_| rest.contains(':')));
    // "Can you remember my name?" and "Remember where I live?" ask what is known.
    let asks = sentence.ends_with(['?', '？']) || among("what when where who why how which whether if", &own[0]);
    stated.or(Some(rest).filter(|_| !asks && !rest.starts_with(['了', '吗'])))
}

fn impolite(mut sentence: &str) -> &str {
    while let Some(rest) = after(POLITE, sentence) {
        sentence = rest;
    }
    sentence
}

/// What follows the longest of these phrases that opens `text`, if one does.
fn after<'t>(phrases: &str, text: &'t str) -> Option<&'t str> {
    let rests = phrases.split('|').filter_map(|phrase| {
        let rest = text.get(phrase.len()..).filter(|_| text[..phrase.len()].eq_ignore_ascii_case(phrase))?;
        let is_whole = phrase.contains(is_chinese) || !rest.starts_with(|c: char| c.is_alphanumeric() || c == '\'');
        is_whole.then(|| rest.trim_start_matches([' ', ',', ':', '，', '：']))
    });
    rests.min_by_key(|rest| rest.len())
}

/// What to say once the calls are made.
pub(super) fn tell(done: &[Outcome<'_>]) -> String {
    let line = |outcome: &Outcome| {
        let text = excerpt(outcome.call.arguments.as_ref().ok().and_then(|it| it["text"].as_str()).unwrap_or_default());
        let opening = if text.contains(is_chinese) { "我记住了：" } else { "I will remember: " };
        outcome.setback().unwrap_or_else(|| format!("{opening}“{text}”"))
    };
    done.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The reply to a wish to forget something, which must not be met by quoting that very thing.
pub(super) fn refusal_to_forget(request: &Request, message: &str) -> Option<&'static str> {
    let what = after("forget|忘记|忘掉", impolite(message.trim()))?;
    let is_meant = words(what).iter().any(|word| !among("it that this about then", word));
    (is_meant && offers(request, "forget")).then_some(CANNOT_FORGET)
}
