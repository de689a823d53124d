//! Reads what a case asks: one message, several turns, a goal or a workflow.

use serde_json::{Map, Value};

use super::checks::{Check, read_checks};
use super::{Turn, one_or_more, read_prose, read_stubs, read_value};
use crate::file::fields::{Field, Keys};
use crate::file::values::read_schema;

/// The keys that say what is asked. `input` is the plain form's `message`, except beside `workflow`.
pub(super) const REQUESTS: [&str; 4] = ["message", "input", "goal", "workflow"];

/// Checks that stand beside `turns` are on the last one.
pub(super) fn read_turns(keys: &mut Keys) -> Vec<Turn> {
    let workflow = keys.take("workflow");
    let input = workflow.as_ref().and_then(|_| keys.take("input"));
    let others = ["message", "input", "turns", "goal"].map(|key| keys.take(key));
    let mut asked = workflow.into_iter().chain(others.into_iter().flatten());
    let (acceptance, output_schema) = (keys.take("acceptance"), keys.take("output_schema"));
    let checks = read_checks(keys);
    let Some(first) = asked.next() else { return Vec::new() };
    for second in asked {
        second.refuse::<()>(format_args!("cannot stand beside `{}`; a case asks in one way", first.key));
    }
    if first.key != "goal" {
        for stray in acceptance.iter().chain(&output_schema) {
            stray.refuse::<()>("belongs to a case with a `goal`; to check a reply, use `expect`");
        }
    }
    let mut turns = match first.key {
        "workflow" => {
            vec![asking([("workflow", first.word().map(Value::from)), ("input", input.and_then(read_input))])]
        }
        "goal" => vec![asking([
            ("goal", read_prose(&first).map(Value::from)),
            ("acceptance", acceptance.map(|it| one_or_more(&it).iter().filter_map(read_prose).collect())),
            ("output_schema", output_schema.and_then(|it| read_schema(&it))),
        ])],
        _ if first.node.entries().is_some() && first.key != "turns" => {
            let remedy = "put quotes round text that has `: ` in it, and give a workflow's input beside `workflow`";
            first.refuse(format_args!("must be text, or a list of turns; {remedy}")).unwrap_or_default()
        }
        _ => one_or_more(&first).iter().filter_map(read_turn).collect(),
    };
    if let Some(last) = turns.last_mut() {
        last.checks.extend(checks);
    }
    let is_refusal = |check: &Check| matches!(check, Check::Refused(_));
    if turns.iter().any(|turn| turn.checks.iter().any(is_refusal) && turn.checks.len() > 1) {
        keys.reader
            .error(keys.line, "a request that is refused has no reply, so `refused` must be its only check".into());
    }
    turns
}

fn asking<const N: usize>(fields: [(&str, Option<Value>); N]) -> Turn {
    let request: Map<_, _> = fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    Turn { request, ..Turn::default() }
}

fn read_input(field: Field) -> Option<Value> {
    field.entries().and_then(|_| read_value(&field))
}

/// A message alone, or one with stubs and checks. It may be blank, to test what becomes of that.
fn read_turn(field: &Field) -> Option<Turn> {
    let saying = |field: &Field| {
        field.warn_if_cut();
        Some(asking([("message", Some(field.verbatim()?.into()))]))
    };
    if field.node.entries().is_none() {
        return saying(field);
    }
    let mut keys = field.keys()?;
    // Lists of `{role, content}` are how chat APIs write turns.
    if let Some(role) = keys.take("role").filter(|role| role.node.text().is_none_or(|role| role != "user")) {
        return role
            .refuse("must be `user`; a case gives only the person's messages, and the agent writes the replies");
    }
    let said: Vec<_> = ["message", "input", "content"].into_iter().filter_map(|key| keys.take(key)).collect();
    let (stubs, checks) = (keys.read("stubs", read_stubs).unwrap_or_default(), read_checks(&mut keys));
    keys.finish();
    match &said[..] {
        [message] => Some(Turn { stubs, checks, ..saying(message)? }),
        _ => field.refuse("needs one `message` in each turn"),
    }
}
