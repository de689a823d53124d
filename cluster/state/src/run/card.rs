//! The part of a run's record that makes it a task.

use serde::{Deserialize, Serialize};

use crate::codec::is_default;
use crate::{Holder, RunId, Time};

/// What only a task has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    /// Its place among the network's tasks, by age.
    pub number: u64,
    /// Higher runs first.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// When it fails, if it has not ended.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<Time>,
    /// The most tokens that it and its descendants may spend.
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Option<u64>,
    /// The name that groups it with the tasks that it follows on from.
    #[serde(skip_serializing_if = "is_default")]
    pub thread: Option<String>,
    /// The runs that it came of, its own maker last.
    #[serde(skip_serializing_if = "is_default")]
    pub ancestors: Vec<RunId>,
    /// Whether its maker waits for its result.
    #[serde(skip_serializing_if = "is_default")]
    pub delegated: bool,
    /// Whether an agent has begun on it.
    #[serde(skip_serializing_if = "is_default")]
    pub started: bool,
    /// It is queued, but not to be taken before this.
    #[serde(skip_serializing_if = "is_default")]
    pub paused_until: Option<Time>,
    /// It does not begin before this.
    #[serde(skip_serializing_if = "is_default")]
    pub not_before: Option<Time>,
    /// The time of the firing that made it.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduled_for: Option<Time>,
    /// When it stops being parked, whatever else it waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub wakes: Option<Time>,
    /// How it stands with undoing its steps.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) undoing: Undoing,
    /// The delegates that it is parked for.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits: Vec<RunId>,
    /// The dependencies that a person let it go on without.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) waived: Vec<RunId>,
    /// The budget that it is in line for, and the tokens that it needs there.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) starved: Option<(Holder, u64)>,
    /// The budget that woke it, and the tokens set aside for it there.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) woken: Option<(Holder, u64)>,
    /// How many of its agents have failed since it last made a step.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) crashes: u32,
    /// The event under which its last ending stands in its owner's news.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) news: u64,
}

/// How a task stands with undoing its steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Undoing {
    /// It has no `undo`.
    #[default]
    Never,
    /// It would, if it failed.
    Ready,
    /// It has failed, and is seeing its steps out.
    Halted,
    /// It has begun to take steps back, so it can never go on.
    Begun,
}

impl Card {
    pub(super) fn halt(&mut self) {
        if self.undoing == Undoing::Ready {
            self.undoing = Undoing::Halted;
        }
    }
}
