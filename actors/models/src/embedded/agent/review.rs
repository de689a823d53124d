//! Reviews a result, as far as rules can.
//!
//! The model's yes or no about a text is little better than chance, and a wrong refusal sends good work round again.
//! So only plain failures are refused, and an acceptance says how little was checked.

use serde_json::{Value, json};

use super::outcome::{FAILED, REFUSED};
use super::{CANNOT, Skills};
use crate::ModelError;
use crate::embedded::answer::{HEDGE, HEDGE_ZH, UNKNOWN, UNKNOWN_ZH};
use crate::embedded::text::{among, terms, words};

pub(super) const VERDICT: &str = "verdict";

/// A result that shares no word with what was asked needs this much similarity to it.
const SIMILARITY_MIN: f32 = 0.2;

/// The arguments of `verdict` for a message that ends with the result, under a heading.
pub(super) async fn verdict(skills: &impl Skills, message: &str) -> Result<Value, ModelError> {
    let (asked, result) = parts(message);
    let gives_up = [CANNOT, UNKNOWN, UNKNOWN_ZH, HEDGE, HEDGE_ZH, REFUSED, FAILED]
        .iter()
        .any(|words| result.contains(words.trim_end()));
    let wants_figure = words(asked).iter().any(|word| among("price prices cost costs amount figure total", word));
    let has_figure = result.contains(|c: char| c.is_numeric()) || words(result).contains(&"free".to_owned());
    let is_unrelated = !asked.is_empty()
        && terms(asked).is_disjoint(&terms(result))
        && skills.similarities(result, &[asked.to_owned()]).await?[0] < SIMILARITY_MIN;
    let (accepted, reason) = match () {
        _ if result.is_empty() => (false, "The result is empty."),
        _ if gives_up => (false, "The result says that the work was not done, or is unsure."),
        _ if wants_figure && !has_figure => (false, "A figure was asked for, and the result has none."),
        _ if is_unrelated => (false, "The result is not about what was asked."),
        _ => (true, "The result is on the subject and reports no failure. The embedded model can check no more."),
    };
    Ok(json!({"accepted": accepted, "reason": reason}))
}

/// What was asked, and the result. With no heading, all of it is taken for the result.
fn parts(message: &str) -> (&str, &str) {
    let mut at = 0;
    for line in message.split_inclusive('\n') {
        if line.starts_with("# ") && words(line).contains(&"result".to_owned()) {
            return (message[..at].trim(), message[at + line.len()..].trim());
        }
        at += line.len();
    }
    ("", message.trim())
}
