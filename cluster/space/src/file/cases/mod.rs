//! Reads a file of regression cases, or says everything that is wrong with it.
//!
//! It shares the network file's reader, and so its encodings, line numbers and suggestions. The plain form, with
//! `test_cases`, `input`, `expected` and `pass_condition`, is only other spellings, so the two forms can be mixed. No
//! key that might be a check is ever ignored, because a case that checks nothing would pass for ever.

mod checks;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

pub use self::checks::{Call, Check};
use super::fields::{Field, Keys};
use super::problems::{Line, Problem, quote};
use super::tree::{self, Node};
use super::{FileErrors, NoFiles, Reader};
use crate::Point;

/// The most cases in a file. Every reply is held until the report is written.
const CASES_MAX: usize = 10_000;
/// How much of its first message names a case that has no name.
const NAME_MAX_CHARS: usize = 60;
/// Keys that are for whoever reads the file.
const REMARKS: [&str; 9] =
    ["description", "notes", "note", "comment", "remarks", "tags", "difficulty", "priority", "metadata"];

/// A file of cases that was accepted.
#[derive(Debug)]
pub struct Suite {
    /// What holds for a case that does not say otherwise.
    pub defaults: Setup,
    /// In the file's order, each with a name of its own and at least one check.
    pub cases: Vec<Case>,
    /// What may have been misread, one line each.
    pub warnings: Vec<String>,
}

/// Where and how a case runs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Setup {
    /// A room's or a community's path.
    pub room: Option<String>,
    /// A point, in place of a path.
    pub location: Option<Point>,
    /// The network, where the place leaves several.
    pub network: Option<String>,
    /// Who answers.
    pub agent: Option<String>,
    /// Whether tools with effects are really called.
    pub live: Option<bool>,
    /// By tool, `{result}` or `{error}`.
    pub stubs: Map<String, Value>,
}

/// One conversation, or one task.
#[derive(Debug, Serialize)]
pub struct Case {
    /// What reports and baselines know it by.
    pub name: String,
    /// The group that it is reported in.
    pub category: Option<String>,
    /// The line on which it starts.
    pub line: u32,
    /// What it says for itself, without the file's defaults.
    #[serde(flatten)]
    pub setup: Setup,
    /// A task has just one.
    pub turns: Vec<Turn>,
}

/// One request, and what must come of it.
#[derive(Debug, Default, Serialize)]
pub struct Turn {
    /// The API's fields for it: `message`, or those of a task.
    pub request: Map<String, Value>,
    /// Stubs that replace the case's for this turn.
    pub stubs: Map<String, Value>,
    /// What must hold.
    pub checks: Vec<Check>,
}

/// Reads cases in YAML, JSON or JSON Lines.
pub fn load(source: &[u8]) -> Result<Suite, FileErrors> {
    let root = parse(&unwrap(&tree::decode(source)?))?;
    let reader = Reader::new(&NoFiles);
    let field = Field { reader: &reader, key: "cases", line: root.line, node: &root, scope: None };
    let (defaults, cases) = read_suite(&field).unwrap_or_default();
    let warnings = reader.problems.take().finish()?;
    Ok(Suite { defaults, cases, warnings })
}

/// Cases are often pasted from a chat, so a Markdown fence round them is dropped, and so are JSON's lines of `//`.
/// Each leaves a blank line, and so the others keep their numbers.
fn unwrap(text: &str) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let filled: Vec<usize> = (0..lines.len()).filter(|&at| !lines[at].trim().is_empty()).collect();
    if let [first, .., last] = filled[..]
        && lines[first].starts_with("```")
        && lines[last].trim_end() == "```"
    {
        (lines[first], lines[last]) = ("", "");
    }
    let is_comment = |line: &str| line.trim_start().starts_with("//");
    let json = lines.iter().map(|&line| if is_comment(line) { "" } else { line }).collect::<Vec<_>>().join("\n");
    // In YAML such a line may be part of a text. In JSON it cannot be.
    if lines.iter().any(|line| is_comment(line)) && super::json::parse(&json).is_ok() { json } else { lines.join("\n") }
}

fn parse(text: &str) -> Result<Node, Problem> {
    let list = |cases: Vec<Node>| Node::new(1, tree::Value::List(cases.into()));
    let root = match super::json::parse(text) {
        Ok(lines) if lines.len() > 1 => list(lines),
        Ok(mut whole) if !whole.is_empty() => whole.remove(0),
        _ => tree::parse(text).map_err(|it| Problem::new(it.line, it.message.replace("network file", "case file")))?,
    };
    let is_one_case = turns::REQUESTS.iter().chain(&["turns"]).any(|key| root.get(key).is_some());
    let has_cases = root.get("cases").or(root.get("test_cases")).is_some();
    Ok(if is_one_case && !has_cases { list(vec![root]) } else { root })
}

fn read_suite(root: &Field) -> Option<(Setup, Vec<Case>)> {
    if root.node.list().is_some() {
        return Some((Setup::default(), read_cases(root)?));
    }
    if root.node.entries().is_none() || root.node.get("communities").is_some() {
        let holds = if root.node.entries().is_some() { "a network" } else { root.node.kind() };
        root.reader.error(root.line, format!("a case file has a list under `cases`, but this one holds {holds}"));
        return None;
    }
    let mut keys = root.keys()?;
    let defaults = read_setup(&mut keys);
    let cases = match (keys.take("cases"), keys.take("test_cases")) {
        (Some(_), Some(second)) => second.refuse("is another name for `cases`; keep one of them"),
        (Some(cases), None) | (None, Some(cases)) => read_cases(&cases),
        (None, None) => root.refuse("is missing; it lists the cases"),
    };
    for key in REMARKS.into_iter().chain(["name", "version"]) {
        keys.take_unchecked(key);
    }
    keys.finish();
    Some((defaults, cases?))
}

fn read_cases(field: &Field) -> Option<Vec<Case>> {
    match field.node.list().map(<[Node]>::len) {
        Some(0) => return field.refuse("is empty; add a case"),
        Some(count) if count > CASES_MAX => return field.refuse(format_args!("has over {CASES_MAX} items; split it")),
        _ => {}
    }
    let (mut cases, mut lines) = (Vec::new(), HashMap::<String, Line>::new());
    for (mut case, is_named) in field.items().iter().filter_map(read_case) {
        if let Some(earlier) = lines.get(&case.name) {
            if is_named {
                let name = quote(&case.name);
                field.reader.error(case.line, format!("the case on line {earlier} is also named {name}; rename one"));
                continue;
            }
            case.name = (2..).map(|n| format!("{} ({n})", case.name)).find(|name| !lines.contains_key(name))?;
        }
        lines.insert(case.name.clone(), case.line);
        cases.push(case);
    }
    Some(cases)
}

/// A case, and whether the file names it.
fn read_case(field: &Field) -> Option<(Case, bool)> {
    let errors_before = field.reader.errors_seen();
    let mut keys = field.keys()?;
    let mut label = |key| keys.take_unchecked(key).filter(|it| !it.node.is_null()).and_then(|it| it.label());
    let given: Vec<String> = [label("id"), label("name")].into_iter().flatten().collect();
    let category = label("category").or(label("type"));
    let setup = read_setup(&mut keys);
    let turns = turns::read_turns(&mut keys);
    for key in REMARKS {
        keys.take_unchecked(key);
    }
    keys.finish();
    // After an error the case is incomplete, and what follows would blame the wrong thing.
    if field.reader.errors_seen() > errors_before {
        return None;
    }
    let Some(first) = turns.first() else {
        field
            .reader
            .error(field.line, "this case asks nothing; give it `message`, `turns`, `goal` or `workflow`".into());
        return None;
    };
    if turns.iter().all(|turn| turn.checks.is_empty()) {
        let message = "this case checks nothing; give it `expect`, or `expected` or `pass_condition`";
        field.reader.error(field.line, message.into());
        return None;
    }
    let name = if given.is_empty() { name_after(first) } else { given.join(" ") };
    Some((Case { name, category, line: field.line, setup, turns }, !given.is_empty()))
}

/// A name that, unlike a number, stays the same when cases are added above.
fn name_after(turn: &Turn) -> String {
    let said = turn.request.values().find_map(Value::as_str).unwrap_or_default();
    let words = said.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.is_empty() { "(blank)".into() } else { words.chars().take(NAME_MAX_CHARS).collect() }
}

fn read_setup(keys: &mut Keys) -> Setup {
    let (room, location) = (keys.read("room", Field::word), keys.take("location"));
    Setup {
        location: location.and_then(|it| match room {
            Some(_) => it.refuse("cannot stand beside `room`; to check where it lands, put `room` under `expect`"),
            None => super::maps::read_site(&it),
        }),
        room,
        network: keys.read("network", Field::word),
        agent: keys.read("agent", Field::word),
        live: keys.read("live", Field::flag),
        stubs: keys.read("stubs", read_stubs).unwrap_or_default(),
    }
}

fn read_stubs(field: &Field) -> Option<Map<String, Value>> {
    let stub = |tool: &Field| {
        const FORMS: &str = "must be `{result: ANYTHING}` or `{error: TEXT}`";
        let is_one_key = tool.node.entries().is_some_and(|entries| entries.len() == 1);
        let mut keys = if is_one_key { tool.keys()? } else { tool.refuse(FORMS)? };
        let stub = match (keys.take_unchecked("result"), keys.take("error")) {
            (Some(result), _) => json!({ "result": read_value(&result)? }),
            (None, Some(error)) => json!({ "error": read_prose(&error)? }),
            (None, None) => return tool.refuse(FORMS),
        };
        Some((tool.key.to_owned(), stub))
    };
    Some(field.entries()?.iter().filter_map(stub).collect())
}

/// Text that is not blank, in which a `#` may be meant as text.
fn read_prose(field: &Field) -> Option<String> {
    field.warn_if_cut();
    let text = field.verbatim()?;
    if text.trim().is_empty() { field.refuse("is blank") } else { Some(text) }
}

fn read_value(field: &Field) -> Option<Value> {
    field.warn_if_cut();
    super::values::read_value(field)
}

/// The items of a list that is not empty. Anything else is a list of one.
fn one_or_more<'a>(field: &Field<'a>) -> Vec<Field<'a>> {
    match field.node.list() {
        Some([]) => field.refuse("is empty; give it an item, or remove the key").unwrap_or_default(),
        Some(_) => field.items(),
        None => vec![field.clone()],
    }
}
