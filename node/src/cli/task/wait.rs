//! What a task waits for, in words, and the commands that settle it.

use serde_json::Value;

use super::find::short;
use crate::cli::output::{budget, each, exact, indent, local_time, plain, printable, text};

/// What is needed of a person. A call's arguments are given whole and exactly, since they are what would run.
pub(in crate::cli) fn describe(wait: &Value) -> String {
    let detail = &wait["detail"];
    let call = format!("{} {}", text(detail, "tool"), exact(&detail["arguments"]));
    let mut said = match text(wait, "kind") {
        "approval" if detail["step"].is_string() => {
            format!("approval of the step {}: {}", text(detail, "step"), text(detail, "prompt"))
                .trim_end_matches(|c: char| c == ':' || c.is_whitespace())
                .to_owned()
        }
        "approval" => format!("approval to call {call}"),
        "question" => format!("a question: {}", text(detail, "question")),
        "unknown_outcome" => format!("an unknown outcome of {call}"),
        "budget" => format!(
            "the budget of {} ({}) has {} tokens left, and the next step needs {}",
            text(detail, "budget"),
            budget(detail),
            detail["left"],
            detail["needed"]
        ),
        "dependency" => format!("its dependency {} ended as {}", short(text(detail, "task")), text(detail, "state")),
        "review" => format!("a result that the reviewer refused: {}", plain(&detail["result"])),
        other => format!("{other}: {}", exact(detail)),
    };
    let by: Vec<_> = each(detail, "by").filter_map(Value::as_str).collect();
    for (label, value) in [
        ("reason:", plain(&detail["reason"])),
        ("to be decided by", by.join(" or ")),
        ("expires", local_time(detail, "expires")),
        ("resets", local_time(detail, "resets")),
    ] {
        if !value.is_empty() {
            said += &format!("; {label} {value}");
        }
    }
    printable(&said)
}

/// The commands that settle a wait. They name it, so that one given late cannot settle a later wait unseen.
pub(in crate::cli) fn commands(task: &Value, wait: &Value) -> Vec<String> {
    let (id, wait_id) = (short(text(task, "id")), text(wait, "id"));
    let command = |action| match action {
        "answer" => format!("wardroom task answer {id} --wait-id {wait_id} TEXT"),
        _ => format!("wardroom task {action} {id} {wait_id}"),
    };
    let mut commands: Vec<_> = each(wait, "actions").filter_map(Value::as_str).map(command).collect();
    if wait["kind"] == "budget" && wait["detail"]["budget"] == task["id"] {
        commands.insert(0, format!("wardroom task edit {id} --budget TOKENS"));
    }
    commands
}

/// A wait, with its commands below it.
pub(super) fn with_commands(task: &Value, wait: &Value) -> String {
    indent(&format!("{}  ", text(wait, "id")), &format!("{}\n{}", describe(wait), commands(task, wait).join("\n")))
}

/// Every wait of a task, with its commands.
pub(in crate::cli) fn all(task: &Value) -> String {
    each(task, "waiting").map(|wait| with_commands(task, wait)).collect::<Vec<_>>().join("\n")
}
