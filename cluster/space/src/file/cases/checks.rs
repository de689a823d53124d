//! Reads what must come of a turn, from `expect` and from the plain form's two keys.

use serde::Serialize;
use serde_json::Value;

use super::{one_or_more, read_prose, read_value};
use crate::file::fields::{Field, Keys};
use crate::file::values::read_schema;

/// One thing that must hold.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// It lands in this room, or in one below this path.
    Room(String),
    /// The task comes to rest in this state.
    State(String),
    /// The node refuses the request with this code.
    Refused(String),
    /// The text has this in it.
    Contains(String),
    /// The text has at least one of these in it.
    ContainsAny(Vec<String>),
    /// The text does not have this in it.
    NotContains(String),
    /// The whole answer is this text, or this JSON.
    Equals(Value),
    /// A regular expression finds a match in the text.
    Matches {
        /// Whoever runs the check compiles it.
        pattern: String,
        /// Where it stands, in case it does not compile.
        #[serde(skip)]
        line: u32,
    },
    /// The answer is JSON that fits this schema.
    Schema(Value),
    /// Each of these is a call of its own.
    Calls {
        /// What must have been called.
        calls: Vec<Call>,
        /// Whether their order counts.
        in_order: bool,
    },
    /// There are at most this many calls, of any tools.
    CallsAtMost(usize),
    /// No such call is even tried.
    NeverCalls(Call),
    /// A model finds that a condition holds.
    Judge {
        /// The condition, in words.
        condition: String,
        /// What a good answer would be.
        #[serde(skip_serializing_if = "Option::is_none")]
        expected: Option<String>,
    },
}

/// A description that a tool call may fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Arguments that it must have, among any others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// A JSON Schema that its arguments must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// How it must have ended, in the journal's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
}

pub(super) fn read_checks(keys: &mut Keys) -> Vec<Check> {
    let mut checks = keys.read("expect", read_expect).unwrap_or_default();
    // Tables that are exported as JSON leave null or "" in an empty cell.
    let is_filled = |it: &Field| !it.node.is_null() && it.node.text().is_none_or(|text| !text.trim().is_empty());
    let [expected, condition] = ["expected", "pass_condition"].map(|key| keys.take_unchecked(key).filter(is_filled));
    checks.extend(read_plain(expected, condition).unwrap_or_default());
    checks
}

fn read_expect(field: &Field) -> Option<Vec<Check>> {
    if field.node.entries().is_none() {
        return field.refuse("must hold checks, such as {contains: TEXT}");
    }
    let (mut keys, mut checks) = (field.keys()?, Vec::new());
    let room = keys.read("room", Field::word).map(|path| path.trim_matches('/').to_owned());
    checks.extend(room.map(Check::Room));
    checks.extend(keys.read("state", |it| one_of(it, &["done", "failed", "waiting"])).map(Check::State));
    checks.extend(keys.read("refused", Field::word).map(Check::Refused));
    read_calls(&mut keys, &mut checks);
    checks.extend(each(keys.take("contains"), read_prose).into_iter().map(Check::Contains));
    checks.extend(keys.take("contains_any").map(|it| Check::ContainsAny(each(Some(it), read_prose))));
    checks.extend(each(keys.take("not_contains"), read_prose).into_iter().map(Check::NotContains));
    checks.extend(keys.read("equals", read_value).map(Check::Equals));
    checks.extend(each(keys.take("matches"), read_pattern));
    checks.extend(keys.read("schema", read_schema).map(Check::Schema));
    let conditions = each(keys.take("judge"), read_prose);
    checks.extend(conditions.into_iter().map(|condition| Check::Judge { condition, expected: None }));
    keys.finish();
    Some(checks)
}

fn read_calls(keys: &mut Keys, checks: &mut Vec<Check>) {
    let (any_order, in_order, only) = (keys.take("calls"), keys.take("calls_in_order"), keys.take("no_other_calls"));
    let mut is_all = only.and_then(|it| it.flag()).unwrap_or(false);
    let mut count = 0;
    if let (Some(_), Some(second)) = (&any_order, &in_order) {
        second.refuse::<()>("cannot stand beside `calls`; list the calls in one of them");
    }
    match any_order.or(in_order) {
        // An empty list would otherwise check nothing.
        Some(field) if field.node.list().is_some_and(<[_]>::is_empty) => is_all = true,
        Some(field) => {
            let in_order = field.key == "calls_in_order";
            let calls = each(Some(field), read_call);
            count = calls.len();
            checks.push(Check::Calls { calls, in_order });
        }
        None => {}
    }
    checks.extend(is_all.then_some(Check::CallsAtMost(count)));
    checks.extend(each(keys.take("never_calls"), read_call).into_iter().map(Check::NeverCalls));
}

fn read_call(field: &Field) -> Option<Call> {
    if field.node.entries().is_none() {
        return Some(Call { tool: read_tool_name(field)?, ..Call::default() });
    }
    let mut keys = field.keys()?;
    let tool = keys.require("tool", "it is the tool's name").and_then(|it| read_tool_name(&it));
    let arguments = keys.read("arguments", |it| it.entries().and_then(|_| read_value(it)));
    let schema = keys.read("schema", read_schema);
    let outcome = keys.read("outcome", |it| one_of(it, &["ok", "failed", "denied", "rejected"]));
    keys.finish();
    Some(Call { tool: tool?, arguments, schema, outcome })
}

/// A name that no tool could have would make `never_calls` pass for ever.
fn read_tool_name(field: &Field) -> Option<String> {
    Some(field.word()?)
        .filter(|name| !name.contains(|c: char| c == ',' || c.is_whitespace()))
        .or_else(|| field.refuse("must name one tool; put brackets round several, as in [one, two]"))
}

fn read_pattern(field: &Field) -> Option<Check> {
    Some(Check::Matches { pattern: read_prose(field)?, line: field.line })
}

/// `pass_condition` is for a judge, unless it only names a way to compare with `expected`.
fn read_plain(expected: Option<Field>, condition: Option<Field>) -> Option<Vec<Check>> {
    let way =
        condition.as_ref().and_then(|it| it.node.text()).map(|it| it.trim().to_lowercase().replace([' ', '-'], "_"));
    let contains: fn(&Field) -> Option<Vec<Check>> = |it| match it.node.entries() {
        Some(_) => Some(vec![Check::Equals(read_value(it)?)]),
        None => Some(one_or_more(it).iter().filter_map(read_prose).map(Check::Contains).collect()),
    };
    let compare: fn(&Field) -> Option<Vec<Check>> = match way.as_deref() {
        Some("contains" | "contain" | "includes" | "contains_all" | "substring") => contains,
        Some("contains_any") => |it| Some(vec![Check::ContainsAny(each(Some(it.clone()), read_prose))]),
        Some("not_contains") => {
            |it| Some(each(Some(it.clone()), read_prose).into_iter().map(Check::NotContains).collect())
        }
        Some("equals" | "equal" | "exact" | "exact_match") => |it| Some(vec![Check::Equals(read_value(it)?)]),
        Some("regex" | "matches") => |it| Some(each(Some(it.clone()), read_pattern)),
        _ if condition.is_none() => return contains(&expected?),
        _ => {
            let expected = expected.and_then(|it| match it.node.text() {
                Some(_) => read_prose(&it),
                None => Some(read_value(&it)?.to_string()),
            });
            let judged = |condition| Check::Judge { condition, expected: expected.clone() };
            return Some(each(condition, read_prose).into_iter().map(judged).collect());
        }
    };
    match expected {
        Some(expected) => compare(&expected),
        None => condition?.refuse("names a way to compare with `expected`, which is missing"),
    }
}

fn each<T>(field: Option<Field>, read: impl Fn(&Field) -> Option<T>) -> Vec<T> {
    field.map(|field| one_or_more(&field).iter().filter_map(&read).collect()).unwrap_or_default()
}

fn one_of(field: &Field, words: &[&str]) -> Option<String> {
    field.choice(&words.iter().map(|&word| (word, word.to_owned())).collect::<Vec<_>>())
}
