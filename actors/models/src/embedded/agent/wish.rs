//! Cuts a message into the things that it asks for, and tells an order from a question. It knows only English.
//!
//! A cut is made only where a verb or a question word plainly starts something new. In doubt the words stay together,
//! since one long request loses less than two broken ones.

use crate::embedded::dialogue::{ASKING, courtesy};
use crate::embedded::text::{among, capitalised, is_telling, one_line, sentences, words};

/// Verbs that ask for something that is already known.
const LOOKUPS: &str = "find check look tell show list know see learn confirm verify get give search ask explain \
    describe report research investigate determine discover read fetch retrieve track state quote return";
/// Verbs that ask for something to be made of what is known.
const COMPOSING: &str = "summarise summarize compare combine write draft prepare compile collect put sum work figure";
const ACTING: &str = "book reserve cancel order send make create add remove delete update change move schedule set \
    pay refund buy renew register sign open close call email text notify remind save store record log file submit \
    fix repair replace arrange plan organise organize extend hold issue transfer turn switch start stop do let \
    place reschedule reorder request raise post print approve reject drop forget remember count calculate convert";
const QUESTION_WORDS: &str = "what when where who why how which whether if";
const DETERMINERS: &str = "the a an my our me us all every some";
const SUBJECTS: &str = "i my we our it its the there this that these those he she they his her their a an";

/// Openings that add nothing, those that put a thing after the one before, and those of a request.
const PADDING: [&str; 12] =
    ["please", "kindly", "hi", "hello", "hey", "ok", "okay", "thanks", "captain", "and", "also", "just"];
const SEQUELS: [&str; 6] = ["then", "after that", "afterwards", "once that is done", "once that's done", "finally"];
const REQUESTS: [&str; 13] = [
    "i would like you to",
    "i'd like you to",
    "i want you to",
    "i need you to",
    "i would like to",
    "i'd like to",
    "i want to",
    "i need to",
    "we would like to",
    "we'd like to",
    "we want to",
    "we need to",
    "help me",
];
const FAVOURS: [&str; 4] = ["can you", "could you", "would you", "will you"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::embedded) enum Mood {
    /// "When do you close?", or "Find out when the shop closes."
    Question,
    /// "Book a table."
    Order,
    /// "Can I book a table?", or "A table for two", which may be either.
    Unclear,
    /// "My bike is green."
    Remark,
}

/// One thing that a message asks or says.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::embedded) struct Clause {
    /// A sentence of the person's words, without its polite opening.
    pub(in crate::embedded) text: String,
    pub(in crate::embedded) mood: Mood,
    /// Whether it is to be done after what comes before it.
    pub(in crate::embedded) follows: bool,
}

pub(in crate::embedded) fn clauses(message: &str) -> Vec<Clause> {
    let sentences = sentences(&message.replace('’', "'"));
    let parts = sentences.iter().flat_map(|sentence| sentence.split(';')).flat_map(cut);
    let mut found: Vec<Clause> = Vec::new();
    for (part, continues) in parts.filter(|(part, _)| courtesy(part).is_none()) {
        // In "Find out when it opens and what it costs", the second question shares the first one's verb.
        let verb = found.last().filter(|_| continues).map_or("", |last| last.lookup());
        found.extend(Clause::new(&part, verb));
    }
    found
}

/// The parts of a sentence, and whether each continues the one before.
fn cut(sentence: &str) -> Vec<(String, bool)> {
    let pieces: Vec<&str> = sentence.split_whitespace().collect();
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in 1..pieces.len() {
        let joint = among("and then", &pieces[at].to_lowercase());
        if !joint && !pieces[at - 1].ends_with(',') {
            continue;
        }
        let (before, after) = (pieces[start..at].join(" "), pieces[at..].join(" "));
        let next = words(opening(&after).0);
        let has_subject = words(opening(&before).0).iter().skip(1).any(|word| is_subject(word));
        let asks =
            next.len() > 2 && among(QUESTION_WORDS, &next[0]) && (joint || next[0] != "which" && next[0] != "if");
        // In "when you open and close on Sundays" the verb belongs to the question, and so has no object.
        let has_object =
            next.get(1).is_some_and(|word| !among("on at in for to from", word) || among(LOOKUPS, &next[0]));
        let is_condition = words(&before).first().is_some_and(|word| among("if unless once", word));
        if has_subject && !is_condition && (asks || is_imperative(&next) && has_object) {
            parts.push((before, start > 0));
            start = at;
        }
    }
    parts.push((pieces[start..].join(" "), start > 0));
    parts
}

/// A text without its opening, whether that says "then", and whether it asks a favour.
fn opening(mut text: &str) -> (&str, bool, bool) {
    let (mut follows, mut favour) = (false, false);
    loop {
        let after = |phrase: &&str| {
            let rest = text.get(phrase.len()..).filter(|_| text[..phrase.len()].eq_ignore_ascii_case(phrase))?;
            rest.starts_with([' ', ',', '!', ':']).then(|| rest.trim_start_matches([' ', ',', '!', ':']))
        };
        let first = after(&"first").filter(|rest| is_imperative(&words(rest)));
        text = match (SEQUELS.iter().find_map(after), FAVOURS.iter().find_map(after)) {
            (Some(rest), _) => (rest, follows = true).0,
            (_, Some(rest)) => (rest, favour = true).0,
            _ => match PADDING.iter().chain(&REQUESTS).find_map(after).or(first) {
                Some(rest) => rest,
                None => return (text, follows, favour),
            },
        };
    }
}

pub(super) fn is_imperative(words: &[String]) -> bool {
    let [first, second, ..] = words else { return words.first().is_some_and(|word| is_verb(word)) };
    let asks = first == "do" && among("you i we they the", second);
    !asks && (is_verb(first) || is_telling(first) && !among(ASKING, first) && among(DETERMINERS, second))
}

/// Whether a message forbids something or sets a condition, which rules cannot weigh.
pub(super) fn has_reservation(message: &str) -> bool {
    let own = words(message);
    // "Check if it is open" sets no condition.
    let is_condition = |at: usize| own[at] == "if" && !own[..at].iter().rev().take(3).any(|word| is_lookup(word));
    let forbids = |at: usize| {
        let negates = among("not never dont", &own[at]) || own[at] == "t" && at > 0 && own[at - 1] == "don";
        negates && own[at + 1..].iter().take(3).any(|word| among(ACTING, word))
    };
    (0..own.len()).any(|at| own[at] == "unless" || is_condition(at) || forbids(at))
}

pub(super) fn is_verb(word: &str) -> bool {
    is_lookup(word) || among(COMPOSING, word) || among(ACTING, word)
}

pub(super) fn is_lookup(word: &str) -> bool {
    among(LOOKUPS, word)
}

/// Whether a word says what a request is about.
pub(super) fn is_subject(word: &str) -> bool {
    const VAGUE: &str = "something anything everything stuff thing things help some sort out up please done better \
        need want like whatever useful good nice work job task tasks card cards now today here all handle deal take \
        care find check look make know tell fix why whether then improve them those these going one new \
        summary result results findings report";
    is_telling(word) && !among(VAGUE, word)
}

impl Clause {
    fn new(part: &str, verb: &str) -> Option<Clause> {
        let (text, follows, favour) = opening(part.trim());
        let marked = text.ends_with(['?', '？']);
        let text = text.trim_end_matches(['.', ',', '!', '?', '？', '。', ' ']);
        let text = text.strip_suffix(" please").unwrap_or(text).trim_end_matches(',');
        let own = words(text);
        let first = own.first()?;
        let text = match &**first {
            "know" if text.len() > "know".len() => format!("Find out{}", text.get("know".len()..)?),
            _ if !verb.is_empty() && among(QUESTION_WORDS, first) => format!("{verb} {text}"),
            _ => text.to_owned(),
        };
        let own = words(&text);
        let starts = |list: &str| among(list, &own[0]);
        let second = own.get(1).map_or("", String::as_str);
        let wants = starts("i we") && own.iter().take(3).any(|word| among("want need like", word));
        let mood = match () {
            _ if starts(LOOKUPS) && !starts("get give report return") => Mood::Question,
            _ if among("work figure", &own[0]) && second == "out" => Mood::Question,
            _ if is_imperative(&own) && (favour && marked || starts(LOOKUPS)) => Mood::Unclear,
            _ if is_imperative(&own) => Mood::Order,
            _ if wants || starts("can could may") && among("i we", second) => Mood::Unclear,
            _ if starts(ASKING) || marked && !favour => Mood::Question,
            _ if starts(SUBJECTS) && own.iter().any(|word| among("is are am was were has have had m s", word)) => {
                Mood::Remark
            }
            _ if starts("i my we our it he she they") => Mood::Remark,
            _ => Mood::Unclear,
        };
        let is_question = !is_imperative(&own) && !favour && (marked || starts(ASKING));
        let mut letters = text.chars();
        let text: String = letters.next()?.to_uppercase().chain(letters).collect();
        Some(Clause { text: one_line(&text) + if is_question { "?" } else { "." }, mood, follows })
    }

    /// The words that only say to look something up, such as "Find out". Empty if it does not start so.
    fn lookup(&self) -> &str {
        let mut pieces = self.text.split_inclusive(' ');
        let verb =
            pieces.next().filter(|verb| is_lookup(&verb.trim().to_lowercase()) || among("Work Figure", verb.trim()));
        let Some(verb) = verb.filter(|verb| verb.ends_with(' ')) else { return "" };
        let particles = pieces.take_while(|word| among("out up me us for about on into", word.trim()));
        self.text[..verb.len() + particles.map(str::len).sum::<usize>()].trim_end()
    }

    /// What it asks, as a question.
    pub(in crate::embedded) fn question(&self) -> String {
        let rest = self.text[self.lookup().len()..].trim_start().trim_end_matches(['.', '?']);
        let rest = ["whether ", "if ", "that "].iter().find_map(|word| rest.strip_prefix(word)).unwrap_or(rest);
        capitalised(rest) + "?"
    }

    /// Whether it asks for something to be made of what is known.
    pub(super) fn composes(&self) -> bool {
        words(&self.text).first().is_some_and(|verb| among(COMPOSING, verb)) && self.mood != Mood::Question
    }

    /// Whether it can be understood only with what came before it.
    pub(super) fn refers_back(&self) -> bool {
        let own = words(&self.text);
        // The "it" of "how long it takes to walk" stands for nothing.
        let is_empty = |at: usize| own[at] == "it" && own.iter().skip(at + 2).take(2).any(|word| word == "to");
        (0..own.len()).any(|at| among("it its they them their those both", &own[at]) && !is_empty(at))
            || own.last().is_some_and(|word| among("that this one", word))
    }

    /// Whether it says too little to be acted on.
    pub(super) fn is_vague(&self) -> bool {
        let own = words(&self.text);
        !own.iter().skip(usize::from(is_imperative(&own))).any(|word| is_subject(word))
    }
}
