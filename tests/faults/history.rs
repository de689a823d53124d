//! What a trial leaves for the checks: what clients asked and were told, what the outside world saw, and how it ended.
//!
//! An operation is entered as unknown before it is sent, so one that is cut off is still in the history. Tasks, turns
//! and keys each carry a unique label, which is also their idempotency key.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
pub(crate) enum Action {
    Submit { label: String },
    ReadTask { id: String },
    Chat { label: String },
    ReadConversation { id: String },
    MakeKey { label: String },
    Revoke { id: String },
    ReadKey { id: String },
    ReadRoom { path: String },
    Decide { label: String, wait: String, action: &'static str },
}

#[derive(Clone, Debug, Serialize)]
pub(crate) enum Outcome {
    Ok(Value),
    /// A 4xx, which changed nothing.
    Refused {
        status: u16,
        code: String,
    },
    /// A timeout, a lost connection or a 5xx. It may have applied, or may yet.
    Unknown(String),
    /// No connection was made.
    NotSent,
}

impl Outcome {
    pub(crate) fn body(&self) -> Option<&Value> {
        if let Self::Ok(body) = self { Some(body) } else { None }
    }

    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Ok(_) => "ok".into(),
            Self::Refused { code, .. } => format!("refused ({code})"),
            Self::Unknown(cause) => format!("unknown ({})", cause.split(':').next().unwrap_or_default()),
            Self::NotSent => "not sent".into(),
        }
    }
}

/// One request. Its times are seconds since the trial began, on one monotonic clock.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Op {
    pub(crate) node: String,
    pub(crate) start: f64,
    pub(crate) end: Option<f64>,
    pub(crate) action: Action,
    pub(crate) outcome: Outcome,
}

/// A request that reached the model.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Served {
    pub(crate) at: f64,
    pub(crate) label: String,
    /// No two replies have the same.
    pub(crate) text: String,
    pub(crate) tokens: u64,
}

/// A call that reached the `once` tool.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ToolCall {
    pub(crate) at: f64,
    pub(crate) label: String,
    pub(crate) key: String,
    pub(crate) took_effect: bool,
}

/// The state once everything has healed.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Audit {
    pub(crate) tasks: Vec<Value>,
    /// The list of tasks as each node gives it.
    pub(crate) tasks_by_node: BTreeMap<String, Vec<Value>>,
    pub(crate) journals: BTreeMap<String, Vec<Value>>,
    pub(crate) done_events: Vec<Value>,
    pub(crate) conversations: BTreeMap<String, Vec<Value>>,
    pub(crate) keys: Vec<Value>,
    /// The ids of the keys whose secrets a node still accepts.
    pub(crate) working_keys: Vec<String>,
    pub(crate) budgets: Vec<Value>,
    pub(crate) digests: Value,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct History {
    /// What was done to the nodes, for whoever reads a failure.
    pub(crate) notes: Vec<String>,
    pub(crate) ops: Vec<Op>,
    pub(crate) served: Vec<Served>,
    pub(crate) calls: Vec<ToolCall>,
    /// None if the cluster never healed enough to be read.
    pub(crate) audit: Option<Audit>,
}

/// A history that is being written.
pub(crate) struct Recorder {
    began: Instant,
    verbose: bool,
    pub(crate) history: Mutex<History>,
}

impl Recorder {
    pub(crate) fn new(verbose: bool) -> Self {
        Self { began: Instant::now(), verbose, history: Mutex::default() }
    }

    pub(crate) fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    /// The time of day is there to find the place in the nodes' logs.
    pub(crate) fn note(&self, what: impl std::fmt::Display) {
        let note = format!("{:7.3} {} {what}", self.now(), jiff::Timestamp::now().strftime("%T%.3f"));
        if self.verbose {
            println!("{note}");
        }
        self.history.lock().notes.push(note);
    }

    pub(crate) fn begin(&self, node: &str, action: Action) -> usize {
        let (outcome, ops) = (Outcome::Unknown("abandoned".into()), &mut self.history.lock().ops);
        ops.push(Op { node: node.to_owned(), start: self.now(), end: None, action, outcome });
        ops.len() - 1
    }

    pub(crate) fn end(&self, index: usize, outcome: Outcome) {
        let op = &mut self.history.lock().ops[index];
        (op.end, op.outcome) = (Some(self.now()), outcome);
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A goal's or a message's label is its first line.
pub(crate) fn label_of(goal: &Value) -> &str {
    text(goal).lines().next().unwrap_or_default()
}

pub(crate) fn has_ended(task: &Value) -> bool {
    matches!(text(&task["state"]), "done" | "failed" | "cancelled")
}
