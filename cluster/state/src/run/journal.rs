//! A run's journal: one entry for each thing that happened, never changed.
//!
//! It holds all that an agent needs to go on after a crash, and says who decided what, and when. No entry repeats a
//! prompt, so a journal grows in step with the work.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Part, part};
use crate::machine::Tx;
use crate::{Ask, Decision, Ending, KeyId, Order, Read, Run, RunId, State, StoreError, Time, Usage};

/// Which call of a run: its reply's number, and its place in that reply; or its workflow step's, and its item's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId(pub u32, pub u32);

impl CallId {
    /// The call's idempotency key, which is the same on every retry and node.
    pub fn key(self, run: RunId) -> String {
        format!("{run}-{}-{}", self.0, self.1)
    }

    /// Reads what [`key`](Self::key) writes.
    pub fn from_key(key: &str) -> Option<(RunId, Self)> {
        let (run, (reply, place)) = key.split_once('-').and_then(|(run, rest)| Some((run, rest.split_once('-')?)))?;
        Some((RunId::parse(run)?, Self(reply.parse().ok()?, place.parse().ok()?)))
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The model's own id for it.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments, or the text that was not valid as such.
    pub arguments: Result<Value, String>,
    /// Fields that the model's server wants back.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

/// What a model said.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// The reviewer's name, if it was not the worker that spoke.
    pub reviewer: Option<String>,
    /// Its words.
    pub text: String,
    /// The tools that it called.
    pub calls: Vec<Call>,
    /// Fields that the model's server wants back.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// Whether it was cut short.
    pub truncated: bool,
    /// What it cost.
    pub usage: Usage,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    /// It ran.
    Ok,
    /// It was invalid, or the tool failed.
    Failed,
    /// The agent or the key lacks the capability.
    Denied,
    /// A person refused it, or nobody approved it in time.
    Rejected,
    /// It is for the turn's client to make.
    HandedBack,
}

/// What a workflow's step turned out to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Doing {
    /// Nothing: its condition is false.
    Skip,
    /// Its work once for each of these, of which there may be none.
    Each { items: Vec<Value> },
    /// A call to a tool, which may be one that takes the step back.
    Call { tool: String, arguments: Value, undoes: bool },
    /// A task for an agent.
    Agent { agent: String, goal: String },
    /// A question of yes or no for a person.
    Approval { prompt: String },
    /// A wait.
    Sleep { until: Time },
}

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Step {
    /// A model replied. This settles the run's reservation.
    Reply(Reply),
    /// A workflow has worked out what one of its steps, or one item of it, is to do.
    Entered { call: CallId, step: String, doing: Doing },
    /// A workflow's call is not to be tried again before this.
    Postponed { call: CallId, until: Time },
    /// A workflow begins no more steps. It sees out those under way, undoes the finished ones, and then ends so.
    Halted(Ending),
    /// A call that must not happen twice is about to be sent.
    Started { call: CallId },
    /// A call was handed to a child task.
    Delegated { call: CallId, task: RunId },
    /// A call ended, and the model is told `content`.
    Result { call: CallId, outcome: CallOutcome, content: String },
    /// A tool call failed in a way that leaves it safe to try again.
    ToolFault { call: CallId, reason: String },
    /// A model gave no reply. Its reservation is charged in full if it was `cut_off`, and else released.
    ModelFault { reason: String, cut_off: bool },
    /// A reply was not in the form that was asked for, and its author is told why.
    Repair { reason: String },
    /// The reviewer judged the worker's result.
    Verdict { accepted: bool, reason: String },
    /// Something is put to a person. This entry's index is the wait's id.
    Asked(Ask),
    /// A person decided.
    Decided(Decision),
    /// A wait ended with no decision.
    Lapsed { wait: u32, reason: String },
    /// The run ended.
    Ended(Ending),
    /// A person let a run that had ended go on.
    Reopened { by: KeyId },
}

/// A step, with its place and time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its place in the journal, from zero.
    pub index: u32,
    /// When it was recorded.
    pub at: Time,
    /// What happened.
    pub step: Step,
}

impl<S: Read> State<S> {
    /// A run's journal from the index `from` on.
    pub fn journal(&self, id: RunId, from: u32) -> impl Iterator<Item = Result<Entry, StoreError>> + use<'_, S> {
        let after = from.checked_sub(1).map(u32::to_be_bytes);
        self.records(&part(id, Part::Journal), after.as_ref().map(|index| &index[..]), Order::Ascending)
    }

    pub(super) fn step(&self, id: RunId, index: u32) -> Result<Option<Step>, StoreError> {
        Ok(self.get::<Entry>(part(id, Part::Journal).and(index.to_be_bytes()))?.map(|entry| entry.step))
    }
}

impl Tx<'_> {
    /// Appends a step, and returns its index. The caller saves the run.
    pub(super) fn record(&mut self, run: &mut Run, step: Step) -> u32 {
        let index = run.entries;
        self.put(part(run.id, Part::Journal).and(index.to_be_bytes()), &Entry { index, at: self.now, step });
        run.entries = index.saturating_add(1);
        index
    }
}
