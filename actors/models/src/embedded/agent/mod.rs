//! Drives a turn that has tools, a goal or a review. Code decides each move; the models only measure and fill in.
//!
//! Nothing is kept between calls: each move is worked out afresh from the request, so a run that resumes on another
//! node goes the same way. A turn makes its calls in one round and then quotes their results, so it cannot loop.

mod captain;
mod choice;
mod memory;
mod outcome;
mod plan;
mod review;
mod shape;
pub(super) mod wish;

use serde_json::Value;

use self::outcome::{Outcome, ended, excerpt, outcomes};
use self::plan::Plan;
pub(super) use self::shape::shape;
use self::wish::{Clause, Mood, clauses};
use super::answer::{HEDGE, HEDGE_ZH, NOTED, NOTED_ZH, UNKNOWN, UNKNOWN_ZH};
use super::dialogue::{Turn, courtesy};
use super::form::{Filled, Form, TEXT_BYTES_MAX};
use super::text::{among, words};
use crate::vectors::clip;
use crate::{Message, ModelError, Purpose, Request};

pub(super) const CANNOT: &str = "This cannot be done from what is known here";
pub(super) const NEED: &str = "To do that I need to know ";
const ASK_PERSON: &str = "ask_person";

/// A longer message is not searched for tools, since a part of it could be acted on without the rest.
const MESSAGE_BYTES_MAX: usize = TEXT_BYTES_MAX;
/// How many times in a row a person can be asked for what a call lacks.
const ASKINGS_MAX: usize = 4;
const ANSWER_WORDS_MAX: usize = 6;

/// What the models can be trusted with.
pub(super) trait Skills: Sync {
    /// How near `text` is in meaning to each of `others`.
    fn similarities(&self, text: &str, others: &[String]) -> impl Future<Output = Result<Vec<f32>, ModelError>> + Send;
    /// The sentences of `facts` that answer the turn, or words to say that none does.
    fn quote(&self, facts: &[String], turn: Turn) -> impl Future<Output = Result<String, ModelError>> + Send;
    fn fill(&self, form: Form) -> impl Future<Output = Result<Filled, ModelError>> + Send;
}

#[derive(Debug, PartialEq)]
pub(super) enum Move {
    /// Call these tools, with these arguments.
    Call(Vec<(String, Value)>),
    Say(String),
    /// Nothing is known that could be quoted, so the model writes freely.
    Write,
}

/// The next move for a request whose last message from the person is `turn`.
pub(super) async fn next(skills: &impl Skills, request: &Request, turn: Turn) -> Result<Move, ModelError> {
    let last = request.messages.iter().rposition(|message| matches!(message, Message::User(_))).unwrap_or(0);
    let message = if let Some(Message::User(text)) = request.messages.get(last) { text } else { "" };
    let done = outcomes(&request.messages[last..]);
    let (wish, so_far) = match &request.purpose {
        Purpose::Task(goal) => (goal.as_str(), outcomes(&request.messages)),
        Purpose::Review | Purpose::Choice(_) => ("", Vec::new()),
        Purpose::Chat | Purpose::Report(_) => (message, outcomes(&request.messages[last..])),
    };
    let Some((calls, rest)) = memory::notes(request, wish) else {
        return match memory::refusal_to_forget(request, wish) {
            Some(refusal) => Ok(Move::Say(refusal.to_owned())),
            None => pursue(skills, request, wish, &done, turn).await,
        };
    };
    let (noted, others): (Vec<_>, Vec<_>) = so_far.into_iter().partition(|it| it.call.name == memory::REMEMBER);
    if noted.is_empty() {
        return Ok(Move::Call(calls));
    }
    let told = memory::tell(&noted);
    if clauses(&rest).iter().all(|clause| clause.mood == Mood::Remark) {
        return Ok(Move::Say(told));
    }
    let turn = Turn { said: turn.said, ..Turn::alone(&rest) };
    Ok(match pursue(skills, request, &rest, &others, turn).await? {
        Move::Say(words) => Move::Say(format!("{told}\n{words}")),
        Move::Write => Move::Say(told),
        call @ Move::Call(_) => call,
    })
}

/// The next move towards a message or a goal that asks for nothing to be remembered.
async fn pursue(
    skills: &impl Skills,
    request: &Request,
    message: &str,
    done: &[Outcome<'_>],
    turn: Turn,
) -> Result<Move, ModelError> {
    let has = |name: &str| request.tools.iter().any(|tool| tool.name == name);
    if let Some(passing) = captain::pass_on(request, message, done) {
        return Ok(passing);
    }
    match &request.purpose {
        Purpose::Task(_) => task(skills, request, message).await,
        Purpose::Review => Ok(match (done.last(), review::verdict(skills, opening(request)).await?) {
            (None, verdict) if has(review::VERDICT) => Move::Call(vec![(review::VERDICT.into(), verdict)]),
            (_, verdict) => Move::Say(verdict["reason"].as_str().unwrap_or_default().into()),
        }),
        _ if has(captain::CREATE) => Ok(captain::next(request, message, done)),
        Purpose::Report(lines) if !lines.is_empty() && captain::asks_for_news(message) => Ok(Move::Say(String::new())),
        _ => chat(skills, request, message, done, turn).await,
    }
}

async fn chat(
    skills: &impl Skills,
    request: &Request,
    message: &str,
    done: &[Outcome<'_>],
    turn: Turn,
) -> Result<Move, ModelError> {
    let wish = with_answers(&request.messages, message);
    let plan = Plan::new(skills, request, &wish.0).await?;
    if !done.is_empty() {
        return Ok(Move::Say(plan.tell(skills, request, done).await?));
    }
    if plan.has_steps() {
        return Ok(match plan.calls(skills, request, &wish.1).await? {
            Ok(calls) => Move::Call(calls),
            Err(lacking) => Move::Say(format!("{NEED}{lacking}.")),
        });
    }
    Ok(if request.facts.is_empty() { Move::Write } else { Move::Say(skills.quote(&request.facts, turn).await?) })
}

async fn task(skills: &impl Skills, request: &Request, goal: &str) -> Result<Move, ModelError> {
    // A reviewer's reasons come as a later message, and must not make a call happen twice.
    let mut so_far = outcomes(&request.messages);
    so_far.retain(|it| !request.tools.iter().any(|tool| tool.name == it.call.name && memory::is_built_in(tool)));
    let (asked, done): (Vec<_>, Vec<_>) = so_far.into_iter().partition(|it| it.call.name == ASK_PERSON);
    let plan = Plan::new(skills, request, goal).await?;
    if !done.is_empty() {
        return Ok(Move::Say(plan.tell(skills, request, &done).await?));
    }
    let is_result = |fact: &&String| !fact.trim().is_empty() && opening(request).contains(fact.trim());
    let results: Vec<&str> = request.facts.iter().filter(is_result).map(|result| result.trim()).collect();
    if plan.has_steps() {
        let question = |it: &Outcome| it.call.arguments.as_ref().ok()?["question"].as_str().map(String::from);
        let answers = asked.iter().filter(|it| it.setback().is_none());
        let answers: String = answers.map(|it| as_statement(&question(it).unwrap_or_default(), it.content)).collect();
        let mut calls = plan.calls(skills, request, &answers).await?;
        if calls.is_err() && !results.is_empty() {
            calls = plan.calls(skills, request, &format!("{answers} {}", results.join(" "))).await?;
        }
        let may_ask = asked.is_empty() && request.tools.iter().any(|tool| tool.name == ASK_PERSON);
        return Ok(match calls {
            Ok(calls) => Move::Call(calls),
            Err(lacking) if may_ask => {
                Move::Call(vec![(ASK_PERSON.into(), serde_json::json!({"question": format!("{NEED}{lacking}.")}))])
            }
            Err(lacking) => Move::Say(format!("{CANNOT}: it needs {lacking}.")),
        });
    }
    if request.facts.is_empty() {
        return Ok(Move::Write);
    }
    let mut wanted: Vec<&Clause> =
        plan.0.iter().map(|(clause, _)| clause).filter(|it| it.mood != Mood::Remark).collect();
    let whole = Clause { text: goal.to_owned(), mood: Mood::Unclear, follows: false };
    if wanted.is_empty() {
        wanted.push(&whole);
    }
    let mut lines: Vec<String> = Vec::new();
    for (index, clause) in wanted.iter().enumerate() {
        let line = match clause.mood {
            _ if !results.is_empty() && (clause.composes() || clause.is_vague()) => results.join(" "),
            // A sentence on the same subject would read as if the thing had been done.
            Mood::Order if !clause.composes() => {
                format!("{CANNOT}, and I have no tool for it: “{}”", excerpt(&clause.text))
            }
            _ => {
                let mut turn = Turn::alone(&clause.question());
                turn.lead = index.checked_sub(1).filter(|_| clause.refers_back()).map(|lead| wanted[lead].question());
                match skills.quote(&request.facts, turn).await? {
                    answer if is_firm(&answer) || answer.starts_with(HEDGE) || answer.starts_with(HEDGE_ZH) => answer,
                    _ => format!("{CANNOT}: “{}”", excerpt(&clause.text)),
                }
            }
        };
        lines.extend(Some(line).filter(|line| !lines.iter().any(|earlier| earlier.contains(line))));
    }
    Ok(Move::Say(lines.join(" ")))
}

/// Whether a reply from [`Skills::quote`] is a plain answer.
pub(super) fn is_firm(reply: &str) -> bool {
    let doubts = [UNKNOWN, NOTED, HEDGE, UNKNOWN_ZH, NOTED_ZH, HEDGE_ZH];
    !doubts.iter().any(|doubt| reply.starts_with(doubt)) && courtesy(reply).is_none() && !reply.starts_with("Hello! ")
}

fn opening(request: &Request) -> &str {
    let first = request.messages.iter().find_map(|it| if let Message::User(text) = it { Some(text) } else { None });
    first.map_or("", String::as_str)
}

/// The rounds that led up to the last message in which we said something that starts with `asking`, oldest first.
/// Each is what the person said, and what we asked in return.
fn rounds<'a>(messages: &'a [Message], asking: &str) -> Vec<(&'a str, &'a str)> {
    let last = messages.iter().rposition(|message| matches!(message, Message::User(_))).unwrap_or(0);
    let pairs = messages[..last].rchunks_exact(2).take(ASKINGS_MAX).map_while(|pair| match pair {
        // A report may come before our own words.
        [Message::User(said), Message::Assistant { text, .. }] => {
            Some((said.as_str(), text.lines().next_back().filter(|line| line.starts_with(asking))?))
        }
        _ => None,
    });
    let mut pairs: Vec<_> = pairs.collect();
    pairs.reverse();
    pairs
}

/// The request that `message` is part of, and the answers that the person has given to our questions about it.
fn with_answers(messages: &[Message], message: &str) -> (String, String) {
    let is_answer = |text: &str| {
        let gives_up = words(text).iter().any(|word| among("never forget thanks bye", word));
        let is_new = |it: &Clause| matches!(it.mood, Mood::Question | Mood::Order) || it.text.ends_with('?');
        !gives_up && !clauses(clip(text, MESSAGE_BYTES_MAX)).iter().any(is_new)
    };
    let (mut wish, mut answers) = (message, String::new());
    for (said, asked) in rounds(messages, NEED).into_iter().rev() {
        if !is_answer(wish) {
            break;
        }
        answers.insert_str(0, &as_statement(asked, wish));
        wish = said;
    }
    (wish.to_owned(), answers)
}

/// An answer that can be understood without its question: "Ada" becomes "The name is Ada."
fn as_statement(question: &str, answer: &str) -> String {
    let answer = excerpt(answer);
    let asked = question.strip_prefix(NEED).filter(|asked| !asked.contains(" and the "));
    match asked.and_then(|asked| asked.split(['(', '.']).next()) {
        Some(field) if answer.split(' ').count() <= ANSWER_WORDS_MAX => {
            ended(format!(" The {} is {answer}", field.trim_start_matches("the ").trim_end()))
        }
        _ => ended(format!(" They said: {answer}")),
    }
}
