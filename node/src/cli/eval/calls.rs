//! The tool calls that a run made, as its journal tells them, and whether they are the ones that a case describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use wardroom_space::cases::{Call, Check};
use wardroom_space::{BUILT_IN_TOOLS, Schema};

use super::score::Score;
use super::session::{Session, tokens_of};
use crate::cli::output::{clip, each, exact, plain, text, warn};

/// How much of a tool's result a judge is shown.
const RESULT_WIDTH: usize = 500;
/// A warning is not worth a longer wait.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
pub(super) struct Made {
    #[serde(skip)]
    key: String,
    tool: String,
    arguments: Value,
    /// None while the call waits for a person.
    outcome: Option<String>,
    result: Value,
}

impl fmt::Display for Made {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} ({})", self.tool, exact(&self.arguments), self.outcome.as_deref().unwrap_or("not ended"))
    }
}

impl Made {
    fn new(call: &Value) -> Self {
        let (key, tool) = (text(call, "call").to_owned(), text(call, "tool").to_owned());
        Self { key, tool, arguments: call["arguments"].clone(), outcome: None, result: Value::Null }
    }

    pub(super) fn with_result(&self) -> String {
        format!("{self}, which gave: {}", clip(&plain(&self.result), RESULT_WIDTH))
    }

    /// Whether this is a try at such a call, even one that was refused.
    pub(super) fn tries(&self, call: &Call) -> bool {
        self.tool == call.tool
            && call.arguments.as_ref().is_none_or(|wanted| agrees(wanted, &self.arguments, true))
            && call.schema.as_ref().is_none_or(|it| Schema::new(it).and_then(|it| it.check(&self.arguments)).is_ok())
            && (call.outcome.is_none() || call.outcome == self.outcome)
    }

    /// An agent that has lost a capability still tries its tool, and that must not pass for calling it.
    fn is(&self, call: &Call) -> bool {
        self.tries(call) && (call.outcome.is_some() || !matches!(self.outcome.as_deref(), Some("denied" | "rejected")))
    }
}

/// What a turn or a task did, with its delegates.
#[derive(Default)]
pub(super) struct Trail {
    /// In order, with those of each delegate where it was asked.
    pub(super) calls: Vec<Made>,
    pub(super) tokens: u64,
}

pub(super) async fn read(session: &Session, id: &str) -> anyhow::Result<Trail> {
    let Trail { mut calls, mut tokens } = Trail::default();
    // A workflow names an agent's task again each time that it takes it up.
    let mut delegates = BTreeSet::new();
    for entry in &session.items(&["tasks", id, "journal"], &[]).await? {
        let at = calls.iter().rposition(|call| call.key == text(entry, "call"));
        match (text(entry, "type"), at) {
            ("reply", _) => {
                calls.extend(each(entry, "calls").map(Made::new));
                tokens += tokens_of(entry);
            }
            ("step", _) if matches!(text(entry, "does"), "call" | "undo") => calls.push(Made::new(entry)),
            ("call_ended", Some(at)) => {
                (calls[at].outcome, calls[at].result) = (Some(text(entry, "outcome").into()), entry["result"].clone());
            }
            ("delegated", _) if delegates.insert(text(entry, "task").to_owned()) => {
                let at = at.map_or(calls.len(), |at| at + 1);
                let theirs = Box::pin(read(session, text(entry, "task"))).await?;
                calls.splice(at..at, theirs.calls);
                tokens += theirs.tokens;
            }
            _ => {}
        }
    }
    Ok(Trail { calls, tokens })
}

/// Whether two values are equal, with 12 the same as 12.0. With `has_more`, objects in `came` may have other keys too.
pub(super) fn agrees(wanted: &Value, came: &Value, has_more: bool) -> bool {
    match (wanted, came) {
        (Value::Object(wanted), Value::Object(came)) => {
            (has_more || wanted.len() == came.len())
                && wanted.iter().all(|(key, value)| came.get(key).is_some_and(|it| agrees(value, it, has_more)))
        }
        (Value::Array(wanted), Value::Array(came)) => {
            wanted.len() == came.len() && wanted.iter().zip(came).all(|(a, b)| agrees(a, b, has_more))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => wanted == came,
    }
}

/// Whether each of `wanted` is a call of its own among those `made`.
pub(super) fn were_made(wanted: &[Call], made: &[Made], in_order: bool) -> bool {
    if in_order {
        let mut rest = made.iter();
        return wanted.iter().all(|call| rest.any(|it| it.is(call)));
    }
    let fits: Vec<Vec<usize>> =
        wanted.iter().map(|call| (0..made.len()).filter(|&at| made[at].is(call)).collect()).collect();
    let mut holders = vec![None; made.len()];
    (0..wanted.len()).all(|next| seat(next, &fits, &mut holders, &mut vec![false; made.len()]))
}

/// Gives a description a call, moving others along if need be: a loose one may have taken a strict one's only fit.
fn seat(wanted: usize, fits: &[Vec<usize>], holders: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    for &call in &fits[wanted] {
        if !std::mem::replace(&mut tried[call], true)
            && holders[call].is_none_or(|other| seat(other, fits, holders, tried))
        {
            holders[call] = Some(wanted);
            return true;
        }
    }
    false
}

pub(super) fn describe(call: &Call) -> String {
    let parts = [
        Some(call.tool.clone()),
        call.arguments.as_ref().map(exact),
        call.schema.as_ref().map(|schema| format!("with arguments that fit {}", exact(schema))),
        call.outcome.as_ref().map(|outcome| format!("({outcome})")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A misspelt tool is never called, so its `never_calls` would pass in silence.
pub(super) async fn warn_of_unknown_tools(session: &Session, scores: &[Score<'_>]) {
    let mut banned = BTreeMap::<&str, BTreeSet<&str>>::new();
    for score in scores {
        for (turn, played) in score.case.turns.iter().zip(&score.attempts[0].turns) {
            for check in &turn.checks {
                if let Check::NeverCalls(call) = check {
                    banned.entry(played.seen.network()).or_default().insert(&call.tool);
                }
            }
        }
    }
    for (network, tools) in banned {
        // A key for only part of the network cannot read its file, and gets no warning.
        let path = ["networks", network];
        let file = tokio::time::timeout(LOOKUP_PATIENCE, session.unless_halted(session.get(&path, &[]))).await;
        let Ok(Ok(file)) = file else { continue };
        for tool in tools {
            let is_declared = |name: &str| ["tools", "workflows"].iter().any(|kind| file[kind].get(name).is_some());
            let entry = tool.strip_prefix("workflow.").or(tool.split("__").next());
            let is_ready = BUILT_IN_TOOLS.contains(&tool) || wardroom_tree::modules::is_tool(tool);
            if !is_ready && !is_declared(tool) && !entry.is_some_and(is_declared) {
                warn(&format!("`never_calls` names `{tool}`, which is not a tool of {network}; is it misspelt?"));
            }
        }
    }
}
