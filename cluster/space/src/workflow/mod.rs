//! Workflows, as a network file declares them. Like the network, they are stored by field name.

mod names;
mod template;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::names::{names_in, tokens_of};
pub(crate) use self::template::as_expression;
pub use self::template::{Datum, Fields, Scope};
use crate::Approval;

/// A graph of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    /// What agents that may call it are told of it.
    pub description: Option<String>,
    /// The JSON Schema of its input; any object if absent.
    pub input: Option<Value>,
    /// What its steps may use.
    pub capabilities: Vec<String>,
    /// Whether guests may start it.
    pub public: bool,
    /// In the file's order. Their `after`s form no cycle.
    pub steps: Vec<WorkflowStep>,
}

/// One step of a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkflowStep {
    /// What its result goes by.
    pub id: String,
    /// What it does.
    pub act: Act,
    /// The steps that must be over first, by their places in the list.
    pub after: Vec<usize>,
    /// A template of one expression. If that is false, the step is skipped.
    pub when: Option<String>,
    /// Has it done once for each item of a list.
    pub for_each: Option<ForEach>,
    /// How often it is tried again. If absent, as often as its tool says, or for an agent never.
    pub retries: Option<u32>,
    /// What takes it back, if the workflow fails after it has finished.
    pub undo: Option<ToolUse>,
}

/// What a step does. Its texts and arguments are templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Act {
    /// Calls a tool.
    Tool(ToolUse),
    /// Gives one of the room's agents a task.
    Agent { agent: String, prompt: String, output_schema: Option<Value> },
    /// Waits for a person to say yes.
    Approval { prompt: Option<String>, rule: Approval },
    /// Waits for a duration, or until a time.
    Sleep(String),
}

/// A call to a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    /// Its name.
    pub tool: String,
    /// Its arguments.
    pub args: Value,
}

/// How a step is repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForEach {
    /// A list, or a template that gives one.
    pub items: Value,
    /// The most items. A longer list fails the step before any is done.
    pub limit: u32,
    /// How many are under way at a time.
    pub at_once: u32,
}

impl Workflow {
    /// The steps that are over before this one begins. It holds the step itself only if that is on a cycle.
    pub fn earlier(&self, step: usize) -> BTreeSet<usize> {
        let (mut earlier, mut next) = (BTreeSet::new(), vec![step]);
        while let Some(step) = next.pop() {
            next.extend(self.steps[step].after.iter().filter(|&&other| earlier.insert(other)));
        }
        earlier
    }

    /// Says what is wrong with an input.
    pub fn check_input(&self, input: &Value) -> Result<(), String> {
        const INPUT_BYTES_MAX: usize = 256 << 10;
        if !input.is_object() {
            return Err("it must be a JSON object".into());
        }
        if input.to_string().len() > INPUT_BYTES_MAX {
            return Err(format!("it is over {} KiB", INPUT_BYTES_MAX >> 10));
        }
        self.input.as_ref().map_or(Ok(()), |schema| crate::Schema::new(schema)?.check(input))
    }
}

/// How long a `sleep` of a duration lasts, or when one of a time ends, in milliseconds since 1970.
pub fn sleep_until(text: &str, now_ms: u64) -> Result<u64, String> {
    const YEARS_MAX: u128 = 10;
    let duration =
        || text.trim().parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok();
    let until = match text.trim().parse::<jiff::Timestamp>() {
        Ok(time) => Some(time.as_millisecond().max(0).unsigned_abs().into()),
        Err(_) => duration().and_then(|it| u128::try_from(it.as_millis()).ok()).map(|ms| u128::from(now_ms) + ms),
    };
    // A file is checked with no clock, and then only a duration can be too long.
    let is_unbounded = now_ms == 0 && duration().is_none();
    let in_reach = until.filter(|&until| is_unbounded || until <= u128::from(now_ms) + YEARS_MAX * 366 * 86_400_000);
    in_reach.and_then(|until| until.try_into().ok()).ok_or_else(|| {
        format!("must be a duration such as 30s or 2d, or a time in RFC 3339, and within {YEARS_MAX} years")
    })
}
