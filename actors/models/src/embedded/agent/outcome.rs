//! What the calls of a turn came to, and how to say it. A result is quoted, never retold.

use serde_json::Value;

use super::choice::title;
use super::{Skills, is_firm};
use crate::embedded::dialogue::Turn;
use crate::embedded::text::{name_words, one_line};
use crate::vectors::clip;
use crate::{Message, ModelError, ToolCall};

pub(super) const REFUSED: &str = "That was refused, so it was not done";
pub(super) const FAILED: &str = "That failed";

/// Of a longer result, only the part that answers the request is quoted.
const QUOTED_BYTES_MAX: usize = 600;
const SEARCHED_BYTES_MAX: usize = 32 << 10;

/// A call that has been made.
pub(super) struct Outcome<'a> {
    pub(super) call: &'a ToolCall,
    pub(super) content: &'a str,
}

/// The calls in `messages` that have a result, in order.
pub(super) fn outcomes(messages: &[Message]) -> Vec<Outcome<'_>> {
    let (mut found, mut latest): (_, &[ToolCall]) = (Vec::new(), &[]);
    for message in messages {
        match message {
            Message::Assistant { calls, .. } => latest = calls,
            Message::Tool { call_id, content } => {
                found.extend(latest.iter().find(|call| call.id == *call_id).map(|call| Outcome { call, content }));
            }
            Message::User(_) => {}
        }
    }
    found
}

impl Outcome<'_> {
    /// What to say if the call did not work.
    pub(super) fn setback(&self) -> Option<String> {
        let said = |(mark, words): (&str, &str)| {
            let reason = self.content.trim_start().strip_prefix(mark)?;
            Some(ended(format!("{words} ({}): {}", title(&self.call.name), excerpt(reason))))
        };
        [("Refused:", REFUSED), ("Error:", FAILED)].into_iter().find_map(said)
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_str(self.content).unwrap_or_default()
    }

    /// The outcome in words. `question` picks the part of a long one.
    pub(super) async fn tell(&self, skills: &impl Skills, question: &str) -> Result<String, ModelError> {
        if let Some(setback) = self.setback() {
            return Ok(setback);
        }
        let mut text = match self.json() {
            Value::Null => self.content.trim().to_owned(),
            json => readable(&json),
        };
        if text.len() > QUOTED_BYTES_MAX {
            let part = skills.quote(&[clip(&text, SEARCHED_BYTES_MAX).to_owned()], Turn::alone(question)).await?;
            text = if is_firm(&part) { part } else { text };
        }
        let title = title(&self.call.name);
        Ok(match excerpt(&text) {
            text if text.is_empty() => format!("I ran {title}, and it returned nothing."),
            text => ended(format!("Result of {title}: {text}")),
        })
    }
}

/// JSON without its marks. Each record of a list gets a line, so that one can be quoted alone.
fn readable(json: &Value) -> String {
    match json {
        Value::Null => "none".into(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().map(|item| format!("\n- {}.", readable(item).trim_end_matches('.'))).collect()
        }
        Value::Array(items) => items.iter().map(readable).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            let field =
                |(name, value): (&String, &Value)| format!("{}: {}", name_words(name).join(" "), readable(value));
            fields.iter().map(field).collect::<Vec<_>>().join("; ")
        }
    }
}

/// The start of a text, on one line, cut between words.
pub(super) fn excerpt(text: &str) -> String {
    let start = clip(text, QUOTED_BYTES_MAX);
    match start.len() < text.len() {
        true => one_line(start.rsplit_once(' ').map_or(start, |(whole, _)| whole)) + "…",
        false => one_line(text),
    }
}

pub(super) fn ended(text: String) -> String {
    if text.ends_with(['.', '!', '?', '…', '。', '？', '！']) { text } else { text + "." }
}
