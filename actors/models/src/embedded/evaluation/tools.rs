//! Measures tool calls, tasks and shaped results on the sets in this folder.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Map, Value, json};

use super::{blocks, embedder, memory};
use crate::embedded::agent::NEED;
use crate::{Completion, EmbeddedModel, Message, Model, ModelStore, Purpose, Request, ToolSpec};

/// Reads fields such as `name, guests: integer, note?, size: small/large`.
fn schema(fields: &str) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for field in fields.split(", ").filter(|field| !field.is_empty()) {
        let (name, kind) = field.split_once(": ").unwrap_or((field, "string"));
        let kind =
            if kind.contains('/') { json!({"enum": Vec::from_iter(kind.split('/'))}) } else { json!({"type": kind}) };
        properties.insert(name.trim_end_matches('?').into(), kind);
        required.extend(Some(name).filter(|name| !name.ends_with('?')));
    }
    json!({"type": "object", "properties": properties, "required": required})
}

fn tool(line: &str) -> Option<ToolSpec> {
    let (name, rest) = line.strip_prefix("tool ")?.split_once('(')?;
    let (fields, description) = rest.split_once(") ")?;
    Some(ToolSpec { name: name.into(), description: description.into(), parameters: schema(fields) })
}

/// Whether `found` has just the expected fields. A string may be any of those between bars, in any case.
fn agrees(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            found.len() == expected.len()
                && expected.iter().all(|(name, value)| found.get(name).is_some_and(|found| agrees(found, value)))
        }
        (Value::String(found), Value::String(expected)) => expected.split('|').any(|it| it.eq_ignore_ascii_case(found)),
        _ => found == expected,
    }
}

/// The kind of a case, and whether the reply is right.
fn judge(reply: &Completion, expected: &str) -> (&'static str, bool) {
    let (kind, rest) = expected.split_once(' ').unwrap_or((expected, ""));
    let (silent, asks) = (reply.calls.is_empty(), reply.text.starts_with(NEED));
    match kind {
        "-" => ("no call", silent && !asks),
        "ask" => ("ask", silent && asks && reply.text.contains(rest)),
        "say" => ("task", silent && rest.split(" & ").all(|words| reply.text.contains(words))),
        "json" => {
            let found = serde_json::from_str(&reply.text).unwrap_or_default();
            ("output", agrees(&found, &serde_json::from_str(rest).unwrap()))
        }
        _ => {
            let calls: Vec<_> = expected.split(" & ").map(|call| call.split_once(' ').unwrap()).collect();
            let same = calls.iter().zip(&reply.calls).all(|((name, arguments), call)| {
                call.name == *name
                    && agrees(call.arguments.as_ref().unwrap(), &serde_json::from_str(arguments).unwrap())
            });
            ("call", same && calls.len() == reply.calls.len())
        }
    }
}

/// Prints a set's figures and misses, and returns the share of right cases and the number of unwanted calls.
async fn measure(name: &str, set: &str) -> (f64, usize) {
    let model = EmbeddedModel::new(ModelStore::new(None), embedder());
    let (mut tally, mut unwanted, mut times) = (BTreeMap::<_, (u32, u32)>::new(), 0, Vec::new());
    for (given, cases) in blocks(set) {
        for (case, expected) in cases {
            let (said, fields) = case.split_once(" as ").filter(|_| expected.starts_with("json")).unzip();
            let said = said.unwrap_or(case);
            let mut request = Request {
                facts: given.iter().filter(|line| tool(line).is_none()).map(|&line| line.into()).collect(),
                tools: given.iter().filter_map(|line| tool(line)).collect(),
                purpose: said.strip_prefix("Task: ").map_or(Purpose::Chat, |goal| Purpose::Task(goal.into())),
                output_schema: fields.map(schema),
                max_tokens: 256,
                ..Request::default()
            };
            let mut reply = None;
            for message in said.trim_start_matches("Task: ").split(" // ") {
                if let Some(Ok(Completion { text, extra, .. })) = reply {
                    request.messages.push(Message::Assistant { text, calls: Vec::new(), extra });
                }
                request.messages.push(Message::User(message.into()));
                let started = Instant::now();
                reply = Some(model.complete(&request, &mut |_| {}).await);
                times.extend(reply.iter().flatten().filter(|it| !it.calls.is_empty()).map(|_| started.elapsed()));
            }
            let reply = reply.unwrap().unwrap_or_else(|error| Completion {
                text: error.to_string(),
                calls: Vec::new(),
                extra: Map::new(),
                finish: crate::Finish::Stop,
                usage: crate::Usage::default(),
            });
            let (kind, right) = judge(&reply, expected);
            let (rights, all) = tally.entry(kind).or_default();
            (*rights, *all) = (*rights + u32::from(right), *all + 1);
            unwanted += usize::from(kind != "call" && !reply.calls.is_empty());
            if !right {
                let calls = reply.calls.iter().map(|it| format!("{} {}", it.name, it.arguments.as_ref().unwrap()));
                println!("  MISS {case} => {}{}", reply.text, calls.collect::<Vec<_>>().join(" & "));
            }
        }
    }
    times.sort();
    println!("{name} (right, all): {tally:?}; {unwanted} unwanted calls");
    println!("  a call takes {:.2?} (median), {}", times[times.len() / 2], memory());
    let (right, all) = tally.values().fold((0, 0), |sum, kind| (sum.0 + kind.0, sum.1 + kind.1));
    (f64::from(right) / f64::from(all), unwanted)
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn the_development_tool_cases_are_mostly_right() {
    let (right, unwanted) = measure("tools", include_str!("tools.txt")).await;
    assert!(right >= 0.85 && unwanted <= 2, "{right} right, {unwanted} unwanted calls");
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn unseen_tool_cases_are_mostly_right() {
    let (right, unwanted) = measure("unseen tools", include_str!("tools_unseen.txt")).await;
    assert!(right >= 0.7 && unwanted <= 3, "{right} right, {unwanted} unwanted calls");
}
