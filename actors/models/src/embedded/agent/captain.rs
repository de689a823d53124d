//! The Captain: turns a wish into task cards, and passes on what the person says about them. It does no work itself.
//!
//! The model cannot plan, so a card's goal is one clause of the person's own words (`wish`). A card is named by its
//! id or by the words of its goal, and is looked up with `list_tasks` each time, since the board changes.

use serde_json::{Value, json};

use super::outcome::{Outcome, ended, excerpt};
use super::wish::{Clause, Mood, clauses, is_subject};
use super::{Move, rounds};
use crate::embedded::dialogue::courtesy;
use crate::embedded::text::{among, is_telling, terms, words};
use crate::vectors::clip;
use crate::{Purpose, Request};

pub(super) const CREATE: &str = "create_tasks";
const LIST: &str = "list_tasks";
const UPDATE: &str = "update_task";
const CANCEL: &str = "cancel_task";
const ANSWER: &str = "answer_question";
pub(super) const TOOLS: [&str; 5] = [CREATE, LIST, UPDATE, CANCEL, ANSWER];

const CLARIFY: &str = "What would you like done? Tell me what to find out or do, and I will make a card for it.";
const CLARIFY_REMARK: &str = "What would you like done about that?";
const NO_APPROVAL: &str = "I cannot approve or reject anything. A person must do that on the task itself.";
const NO_EDIT: &str = "I can only cancel a card or make it urgent. Cancel it, and tell me the new wish.";

/// A wish is refused rather than cut, since its end may hold a condition.
const WISH_BYTES_MAX: usize = 4000;
const CARDS_MAX: usize = 12;
const LISTED_MAX: usize = 10;
const URGENT_PRIORITY: i64 = 1;

const BOARD: &str = "task tasks card cards job jobs board";
const NEWS: &str = "news update updates status progress report happened happening going done finished ready yet \
    result results new left waiting pending running stand";
const NEWS_PADDING: &str = "anything everything things all far now list show tell give please latest been them they \
    still open hi hello hey captain back come got check see know like want current state work today whats";
const URGENT: &str = "urgent urgently asap priority prioritise prioritize hurry";

/// What a message wants of the Captain.
#[derive(Debug, PartialEq)]
enum Intent {
    News,
    Cancel,
    Hasten,
    Answer,
    Wish,
    /// Something that is met with these words.
    Reply(&'static str),
}

/// The next move of a turn that has made the calls `done`.
pub(super) fn next(request: &Request, message: &str, done: &[Outcome]) -> Move {
    let has = |name: &str| request.tools.iter().any(|tool| tool.name == name);
    let reported = matches!(&request.purpose, Purpose::Report(lines) if !lines.is_empty());
    if message.len() > WISH_BYTES_MAX {
        return Move::Say("That is too long for me to cut into cards. Tell me a few things at a time.".into());
    }
    if let Some(last) = done.last() {
        if let Some(setback) = last.setback() {
            return Move::Say(setback);
        }
        if last.call.name != LIST {
            return Move::Say(confirm(last, done));
        }
    }
    let intent = intent(message, false);
    let tool = match intent {
        Intent::Reply(_) if reported && courtesy(message).is_some() => return Move::Say(String::new()),
        Intent::Reply(words) => return Move::Say(words.into()),
        Intent::News if reported => return Move::Say(String::new()),
        Intent::Wish | Intent::Answer => {
            return cards(request, message).map_or_else(Move::Say, |cards| call(CREATE, cards));
        }
        Intent::News => LIST,
        Intent::Cancel => CANCEL,
        Intent::Hasten => UPDATE,
    };
    if !has(tool) || !has(LIST) {
        return Move::Say("I am not allowed to do that here; I can only make cards.".into());
    }
    let Some(listing) = done.last() else { return call(LIST, json!({})) };
    let board = board(listing);
    if intent == Intent::News {
        return Move::Say(describe(&board, listing));
    }
    let is_open = |card: &&Value| !among("done failed cancelled", text(card, "state"));
    match meant(board.iter().filter(is_open).collect(), message, false)[..] {
        [card] if intent == Intent::Cancel => call(CANCEL, json!({"id": card["id"]})),
        [card] => call(UPDATE, json!({"id": card["id"], "priority": URGENT_PRIORITY})),
        ref others => which(others),
    }
}

fn intent(message: &str, question_waits: bool) -> Intent {
    let (own, clauses) = (words(message), clauses(message));
    let any = |list: &str| own.iter().any(|word| among(list, word));
    let verb = clauses.first().and_then(|clause| words(&clause.text).into_iter().next()).unwrap_or_default();
    let has_id = message.split_whitespace().any(is_id);
    // "Cancel my booking" is a wish, and "cancel that" is about a card.
    let is_bare = !own.iter().any(|word| *word != verb && is_subject(word) && !among(URGENT, word));
    let of_cards = any(BOARD) || has_id || is_bare || own.last().is_some_and(|word| word == "one");
    let is_statement = clauses.iter().all(|clause| !clause.text.ends_with('?') && clause.mood != Mood::Question);
    match () {
        _ if among("approve reject", &verb) && (of_cards || clauses.len() == 1) => Intent::Reply(NO_APPROVAL),
        _ if among("cancel stop drop scrap forget delete remove", &verb) && of_cards => Intent::Cancel,
        _ if own == ["never", "mind"] => Intent::Cancel,
        _ if any(URGENT) && of_cards && !own.iter().any(|word| among("create add new", word)) => Intent::Hasten,
        _ if asks_for_news(message) => Intent::News,
        _ if has_id && !is_statement => Intent::News,
        _ if among("change edit rename update", &verb) && any(BOARD) => Intent::Reply(NO_EDIT),
        _ if question_waits && clauses.is_empty() && any("yes no ok okay") && !any("thanks thank") => Intent::Answer,
        _ if clauses.is_empty() && any("bye goodbye thanks thank thx cheers 谢谢 再见") => {
            Intent::Reply(courtesy(message).unwrap_or(CLARIFY))
        }
        _ if clauses.is_empty() => Intent::Reply(CLARIFY),
        _ if question_waits && is_statement && clauses.iter().all(|clause| clause.mood != Mood::Order) => {
            Intent::Answer
        }
        _ => Intent::Wish,
    }
}

pub(super) fn asks_for_news(message: &str) -> bool {
    let own = words(clip(message, WISH_BYTES_MAX));
    let is_news = |word: &String| among(NEWS, word) || among(BOARD, word);
    own.iter().any(is_news) && own.iter().all(|word| is_news(word) || !is_telling(word) || among(NEWS_PADDING, word))
}

/// Whether a word looks like a card's id rather than a number or a product's code.
fn is_id(word: &str) -> bool {
    word.starts_with("task_")
}

/// The arguments of `create_tasks`, or the question to ask first.
fn cards(request: &Request, message: &str) -> Result<Value, String> {
    let mut all =
        rounds(&request.messages, CLARIFY_REMARK).iter().flat_map(|round| clauses(round.0)).collect::<Vec<_>>();
    all.extend(clauses(message));
    let (remarks, wishes): (Vec<Clause>, Vec<Clause>) = all.into_iter().partition(|clause| clause.mood == Mood::Remark);
    // A worker sees only its card, so what the person told us goes on each.
    let background: String = remarks.iter().map(|remark| format!(" {}", remark.text)).collect();
    let mut goals: Vec<(String, bool)> = Vec::new();
    for wish in wishes {
        if goals.iter().any(|(goal, _)| *goal == wish.text) {
            continue;
        }
        match goals.last_mut() {
            Some((goal, _)) if !wish.follows && !wish.composes() && (wish.refers_back() || wish.is_vague()) => {
                *goal += &format!(" {}", wish.text)
            }
            None if wish.is_vague() && (remarks.is_empty() || !wish.refers_back()) => {}
            _ => goals
                .push((wish.text.clone(), wish.follows || wish.composes() && (wish.is_vague() || wish.refers_back()))),
        }
    }
    if goals.is_empty() {
        return Err(if remarks.iter().all(Clause::is_vague) { CLARIFY } else { CLARIFY_REMARK }.into());
    }
    if goals.len() > CARDS_MAX {
        return Err(format!("I make at most {CARDS_MAX} cards at a time. Tell me fewer things at once."));
    }
    let key = |index: usize| format!("card{}", index + 1);
    let cards = goals.iter().enumerate().map(|(index, (goal, follows))| {
        let mut card = json!({"key": key(index), "goal": format!("{goal}{background}")});
        if *follows && index > 0 {
            card["depends_on"] = (0..index).map(key).collect();
        }
        card
    });
    Ok(json!({"tasks": cards.collect::<Value>()}))
}

fn confirm(last: &Outcome, done: &[Outcome]) -> String {
    let arguments = last.call.arguments.as_ref().unwrap_or(&Value::Null);
    let id = arguments.get("id");
    let card = done.iter().flat_map(board).find(|card| card.get("id") == id && !text(card, "goal").is_empty());
    let about = card.map_or_else(|| ".".to_owned(), |card| format!(": {}", label(&card)));
    match &*last.call.name {
        CREATE => match &board(last)[..] {
            [] => ended(format!("I asked for the cards, and was told: {}", excerpt(last.content))),
            [card] => format!("I made a card: {}\nAsk me for news later.", label(card)),
            cards => {
                let lines: String = cards.iter().map(|card| format!("\n- {}", label(card))).collect();
                format!("I made {} cards:{lines}\nAsk me for news later.", cards.len())
            }
        },
        CANCEL => format!("I cancelled the card{about}"),
        UPDATE => format!("I made the card urgent{about}"),
        _ => ended(excerpt(last.content)),
    }
}

/// The cards in a result.
fn board(outcome: &Outcome) -> Vec<Value> {
    let json = outcome.json();
    json.get("tasks").unwrap_or(&json).as_array().cloned().unwrap_or_default()
}

fn describe(board: &[Value], listing: &Outcome) -> String {
    if board.is_empty() {
        return if listing.json().is_null() { excerpt(listing.content) } else { "You have no cards.".into() };
    }
    let line = |card: &Value| {
        let mut line = format!("{}: {}", text(card, "state"), label(card));
        line.extend(card["outcome"].as_str().map(|outcome| format!(" → {}", excerpt(outcome))));
        format!("\n- {line}")
    };
    let more = board.len().checked_sub(LISTED_MAX + 1).map(|more| format!("\n…and {} more.", more + 1));
    format!("Your cards:{}", board.iter().take(LISTED_MAX).map(line).chain(more).collect::<String>())
}

/// The cards that a message could mean: the one with its id, or those that share the most words with it.
fn meant<'a>(cards: Vec<&'a Value>, message: &str, is_answer: bool) -> Vec<&'a Value> {
    let pieces: Vec<&str> = message.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').collect();
    let is_named = |card: &Value| !text(card, "id").is_empty() && pieces.contains(&text(card, "id"));
    if cards.iter().any(|card| is_named(card)) || pieces.iter().any(|piece| is_id(piece)) {
        return cards.into_iter().filter(|card| is_named(card)).collect();
    }
    const COMMANDS: &str = "cancel stop drop scrap forget delete remove never mind give top high highest last";
    let is_name = |word: &String| is_subject(word) && ![COMMANDS, URGENT, BOARD].iter().any(|list| among(list, word));
    let named = terms(&words(message).into_iter().filter(is_name).collect::<Vec<_>>().join(" "));
    let shared = |card: &Value| (&terms(text(card, "goal")) & &named).len();
    let most = cards.iter().map(|card| shared(card)).max().unwrap_or(0);
    // Words that fit no card are about some other one, which must not cost this one its life.
    let fits = most > 0 || named.is_empty() || is_answer;
    cards.into_iter().filter(|card| fits && shared(card) == most).collect()
}

/// The questions that wait, as cards. The report ends the line of each with `(TASK, question NUMBER)`.
fn questions(request: &Request) -> Vec<Value> {
    let Purpose::Report(lines) = &request.purpose else { return Vec::new() };
    let question = |line: &String| {
        let (about, ids) = line.strip_prefix("Waiting for you: ")?.strip_suffix(')')?.rsplit_once(" (")?;
        let (task, number) = ids.split_once(", question ")?;
        Some(json!({"id": task, "goal": about, "question": number.parse::<u32>().ok()?}))
    };
    lines.iter().filter_map(question).collect()
}

/// The move that passes `message` on to a waiting question, if it reads as an answer.
pub(super) fn pass_on(request: &Request, message: &str, done: &[Outcome]) -> Option<Move> {
    if let Some(passed) = done.iter().find(|it| it.call.name == ANSWER) {
        return Some(Move::Say(passed.setback().unwrap_or_else(|| "I passed your answer on.".into())));
    }
    let waiting = questions(request);
    let offered = !waiting.is_empty() && request.tools.iter().any(|tool| tool.name == ANSWER);
    if !offered || !done.is_empty() || message.len() > WISH_BYTES_MAX || intent(message, true) != Intent::Answer {
        return None;
    }
    Some(match meant(waiting.iter().collect(), message, true)[..] {
        [card] => call(ANSWER, json!({"task": card["id"], "question": card["question"], "text": message.trim()})),
        ref others => which(others),
    })
}

fn which(cards: &[&Value]) -> Move {
    let lines: String = cards.iter().take(LISTED_MAX).map(|card| format!("\n- {}", label(card))).collect();
    Move::Say(match cards {
        [] => "I found no open card that this is about.".into(),
        _ => format!("Which card do you mean? Say it again with the card's id.{lines}"),
    })
}

fn call(name: &str, arguments: Value) -> Move {
    Move::Call(vec![(name.to_owned(), arguments)])
}

fn label(card: &Value) -> String {
    format!("{} ({})", excerpt(text(card, "goal")), text(card, "id"))
}

fn text<'a>(card: &'a Value, field: &str) -> &'a str {
    card[field].as_str().unwrap_or_default()
}
