//! Decides every check that needs no model, and words what was expected and what came.

use std::collections::HashMap;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use wardroom_space::cases::{Check, Suite};
use wardroom_space::{Schema, lies_under};

use super::calls::{self, Made};
use crate::cli::output::{count, exact};

/// Every regular expression of a file, by its text.
pub(super) type Patterns = HashMap<String, Regex>;

/// What came of a turn or a task.
#[derive(Default, Serialize)]
pub(super) struct Seen {
    pub(super) room: String,
    pub(super) state: String,
    /// Why a task failed, or what it waits for.
    pub(super) why: Option<String>,
    pub(super) answer: Value,
    pub(super) calls: Vec<Made>,
}

impl Seen {
    pub(super) fn network(&self) -> &str {
        self.room.split('/').next().unwrap_or_default()
    }

    /// The answer as the checks on text read it.
    pub(super) fn text(&self) -> String {
        match &self.answer {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    fn json(&self) -> Result<Value, String> {
        match &self.answer {
            Value::String(text) => text.parse().map_err(|error| format!("it is not JSON: {error}")),
            other => Ok(other.clone()),
        }
    }

    fn list_calls(&self) -> String {
        let calls: Vec<_> = self.calls.iter().map(Made::to_string).collect();
        if calls.is_empty() { "no calls".into() } else { calls.join("\n") }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Passed,
    Failed,
    NotJudged,
}

/// What one check found.
#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) verdict: Verdict,
    /// It depends on the check alone, so a baseline knows the check by it.
    pub(super) expected: String,
    pub(super) came: String,
}

impl Finding {
    fn new(holds: bool, expected: String, came: String) -> Self {
        Self { verdict: if holds { Verdict::Passed } else { Verdict::Failed }, expected, came }
    }
}

/// Compiles a file's patterns, or says what is wrong with each.
pub(super) fn compile(suite: &Suite) -> Result<Patterns, Vec<String>> {
    let (mut patterns, mut errors) = (Patterns::new(), Vec::new());
    for check in suite.cases.iter().flat_map(|case| &case.turns).flat_map(|turn| &turn.checks) {
        let Check::Matches { pattern, line } = check else { continue };
        // A block of YAML ends in a line break that nobody means.
        match Regex::new(&pattern.trim_end_matches('\n').nfc().collect::<String>()) {
            Ok(regex) => drop(patterns.insert(pattern.clone(), regex)),
            Err(error) => {
                let error = error.to_string();
                let cause = error.rsplit("error: ").next().unwrap_or_default();
                errors.push(format!("line {line}: `{pattern}` is not a usable regular expression: {cause}"));
            }
        }
    }
    if errors.is_empty() { Ok(patterns) } else { Err(errors) }
}

/// Whether `part` is in `text`, whatever their case, their spacing and the shape of their quotes.
pub(super) fn contains(text: &str, part: &str) -> bool {
    let fold = |text: &str| {
        let text = text.nfkc().collect::<String>().to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    fold(text).contains(&fold(part))
}

fn quoted(text: &str) -> String {
    exact(&text.into())
}

fn refused_with(code: &str) -> String {
    format!("a refusal with the code {code}")
}

/// The one finding for a request that the node refused.
pub(super) fn refusal(expected: Option<&str>, code: &str, came: String) -> Finding {
    Finding::new(expected == Some(code), expected.map_or("an answer".into(), refused_with), came)
}

/// What a check finds, unless it is for a judge.
pub(super) fn check(check: &Check, seen: &Seen, patterns: &Patterns) -> Option<Finding> {
    let text = seen.text();
    let shown = if text.trim().is_empty() { "no answer" } else { &text };
    let on_text = |holds, expected| Finding::new(holds, expected, shown.to_owned());
    let on_calls = |holds, expected| Finding::new(holds, expected, seen.list_calls());
    Some(match check {
        Check::Judge { .. } => return None,
        Check::Room(path) => {
            let is_within = lies_under(&seen.room, &path.nfc().to_string());
            Finding::new(is_within, format!("the room {path}"), seen.room.clone())
        }
        Check::State(state) => {
            let came = seen.why.as_ref().map_or_else(|| seen.state.clone(), |why| format!("{}: {why}", seen.state));
            Finding::new(seen.state == *state, format!("the state {state}"), came)
        }
        Check::Refused(code) => on_text(false, refused_with(code)),
        Check::Contains(part) => on_text(contains(&text, part), format!("text with {}", quoted(part))),
        Check::ContainsAny(parts) => {
            let choices = parts.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(" or ");
            on_text(parts.iter().any(|part| contains(&text, part)), format!("text with {choices}"))
        }
        Check::NotContains(part) => on_text(!contains(&text, part), format!("text without {}", quoted(part))),
        Check::Equals(wanted) => {
            let holds = match wanted {
                Value::String(wanted) => wanted.trim().nfc().eq(text.trim().nfc()),
                _ => seen.json().is_ok_and(|came| calls::agrees(wanted, &came, false)),
            };
            on_text(holds, format!("exactly {}", exact(wanted)))
        }
        Check::Matches { pattern, .. } => {
            let holds = patterns[pattern].is_match(&text.trim().nfc().collect::<String>());
            on_text(holds, format!("text that matches /{}/", pattern.trim_end_matches('\n')))
        }
        Check::Schema(schema) => {
            // Prose is not taken for a JSON string, which would fit any schema that only lists properties.
            let value = if schema["type"] == "string" { Ok(seen.answer.clone()) } else { seen.json() };
            let fault = value.and_then(|value| Schema::new(schema)?.check(&value)).err();
            let came = fault.as_ref().map_or_else(|| shown.to_owned(), |fault| format!("{shown}\nThe fault: {fault}"));
            Finding::new(fault.is_none(), format!("JSON that fits {}", exact(schema)), came)
        }
        Check::Calls { calls, in_order } => {
            let listed = calls.iter().map(calls::describe).collect::<Vec<_>>();
            let listed = listed.join(if *in_order { ", then " } else { ", and " });
            on_calls(calls::were_made(calls, &seen.calls, *in_order), format!("a call of {listed}"))
        }
        Check::CallsAtMost(0) => on_calls(seen.calls.is_empty(), "no calls".into()),
        Check::CallsAtMost(most) => {
            on_calls(seen.calls.len() <= *most, format!("only {}", count(*most, "call", "calls")))
        }
        Check::NeverCalls(call) => {
            on_calls(!seen.calls.iter().any(|made| made.tries(call)), format!("no call of {}", calls::describe(call)))
        }
    })
}
