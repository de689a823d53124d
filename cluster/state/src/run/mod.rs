//! Runs: an agent's work on a turn of chat, or on a task.
//!
//! Both have one record, one journal and one way to spend tokens. A task is a run with a card; a turn gets one when it
//! has to go on without its person. Only the small record is rewritten as a run goes on: its brief is stored apart, and
//! its journal only grows.

mod advance;
mod artifact;
mod card;
mod decision;
mod dependency;
mod ending;
mod framing;
mod index;
mod journal;
mod rehearsal;
mod retire;
mod sources;
mod tally;
mod task;
mod turn;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::advance::{Advance, Change, Then};
pub use self::artifact::Artifact;
pub use self::card::Card;
use self::card::Undoing;
pub use self::decision::{Action, Ask, Decider, Decision, StoredCall};
pub use self::ending::Ending;
pub use self::framing::{ClientTool, Framing, Said};
pub(crate) use self::index::list;
pub use self::journal::{Call, CallId, CallOutcome, Doing, Entry, Reply, Step};
pub use self::rehearsal::{Rehearsal, Stub};
pub use self::sources::{Source, Sources};
pub use self::tally::Tally;
pub(crate) use self::task::UNFINISHED_MAX;
pub use self::task::{DEPENDENCIES_MAX, NewTask, TaskUpdate};
pub use self::turn::Turn;
use crate::codec::is_default;
use crate::machine::Tx;
use crate::table::{Slot, Table};
use crate::{ConversationId, KeyId, NodeId, Owner, Read, Reservation, RoomId, RunId, State, StoreError, Time, Usage};

/// The right to write for a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    /// The run.
    pub run: RunId,
    /// The epoch of its room when this attempt began.
    pub epoch: u64,
    /// Which attempt this is.
    pub attempt: u32,
}

/// How far a run has come.
// The numbers are part of stored keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum RunState {
    /// It needs only an agent, or the end of a pause.
    Queued = 1,
    /// It waits for other tasks.
    Blocked = 2,
    /// An agent holds it.
    Running = 3,
    /// It waits for a person.
    Waiting = 4,
    /// It has a result.
    Done = 5,
    /// It gave up.
    Failed = 6,
    /// It was stopped.
    Cancelled = 7,
    /// A turn that stopped without an answer. The same request may take it up again.
    Interrupted = 8,
}

impl RunState {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Blocked => "blocked",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }

    /// Whether it waits for a person or has ended.
    pub fn is_settled(self) -> bool {
        self == Self::Waiting || !self.is_open()
    }

    /// Whether it is still to be worked on.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Blocked | Self::Running | Self::Waiting)
    }
}

/// Where a run happens, and for whom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// Its room.
    pub room: RoomId,
    /// That room's path when it began.
    pub path: String,
    /// The agent that does the work.
    pub agent: String,
    /// The key whose ceiling and budget it runs under.
    pub key: KeyId,
    /// Whose it is.
    pub owner: Owner,
    /// The conversation that it is a turn of, or that it came from.
    pub conversation: Option<ConversationId>,
    /// The span that asked for it, as W3C's header. Every attempt at a task is traced under that.
    pub traceparent: String,
    /// The header that came with that.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tracestate: String,
    /// Present if it only rehearses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<std::sync::Arc<Rehearsal>>,
}

impl Origin {
    /// The id of its trace.
    pub fn trace_id(&self) -> &str {
        self.traceparent.split('-').nth(1).unwrap_or_default()
    }
}

/// What is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    /// A task's goal, or a turn's message.
    pub goal: String,
    /// What the result must meet.
    pub acceptance: Vec<String>,
    /// The tasks that must be done first.
    pub depends_on: Vec<RunId>,
    /// A JSON Schema for the result, in place of the agent's.
    pub output_schema: Option<Value>,
    /// The workflow that does the work, in place of an agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<crate::Flow>,
    /// The model that does the work alone, with no agent, context or tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    /// What a turn's client sent with the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framing: Option<std::sync::Arc<Framing>>,
}

/// A run's record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// Where, and for whom.
    pub origin: Origin,
    /// How far it has come.
    pub state: RunState,
    /// Present if it began as a turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: Option<TurnRecord>,
    /// Present if it is a task.
    pub card: Option<Card>,
    /// The latest attempt's fence.
    pub fence: Fence,
    /// The node of the latest attempt.
    pub node: Option<NodeId>,
    /// Whether its room has moved since the latest attempt began, so that a task should let go after its step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lingers: bool,
    /// How many entries its journal has.
    pub entries: u32,
    /// What it has been charged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// When it was made.
    pub created: Time,
    /// When it last changed.
    pub updated: Time,
    /// How many advances this attempt has made.
    pub(crate) advances: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reservation: Option<Reservation>,
    /// The journal entries that asked what is still undecided.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) waiting: Vec<u32>,
    /// Calls that must not happen twice, which have begun and have no outcome yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) in_doubt: Vec<CallId>,
    /// When its work was first asked for. A restore after that may have lost some of it.
    pub(crate) asked_for: Time,
    /// Whether it has saved an artifact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) has_artifacts: bool,
    /// The calls that a person has said to send, though they may have been sent before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<CallId>,
}

impl std::ops::Deref for Run {
    type Target = Origin;

    fn deref(&self) -> &Origin {
        &self.origin
    }
}

/// What only a turn has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnRecord {
    /// How many messages came before it.
    pub history: u64,
    /// The hand-overs between the last answered turn and this one.
    pub(crate) handovers: std::ops::Range<u32>,
    /// The position of what the person was answered.
    pub reply: Option<u64>,
    /// Whether that was cut short.
    pub truncated: bool,
    /// The tasks that it made, in order; itself too, once it is one.
    pub tasks: Vec<RunId>,
    /// Whether it has called a tool, so that its journal must be kept.
    pub(crate) acted: bool,
    /// Whether it ended by handing calls back to its client.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hands_back: bool,
}

impl Run {
    /// Whether an agent or a workflow made it, and waits for its result.
    pub fn is_delegate(&self) -> bool {
        self.card.as_ref().is_some_and(|card| card.delegated)
    }

    fn new(id: RunId, origin: Origin, now: Time) -> Self {
        Self {
            id,
            origin,
            state: RunState::Queued,
            turn: None,
            card: None,
            fence: Fence { run: id, epoch: 0, attempt: 0 },
            node: None,
            entries: 0,
            usage: Usage::default(),
            created: now,
            updated: now,
            advances: 0,
            reservation: None,
            waiting: Vec::new(),
            in_doubt: Vec::new(),
            lingers: false,
            asked_for: now,
            has_artifacts: false,
            released: Vec::new(),
        }
    }

    /// Gives the run to a new attempt.
    fn take(&mut self, placement: crate::Placement) {
        self.fence = Fence { run: self.id, epoch: placement.epoch, attempt: self.fence.attempt.saturating_add(1) };
        (self.state, self.node, self.advances, self.lingers) = (RunState::Running, Some(placement.node), 0, false);
    }
}

/// The parts of a run, which share one prefix so that they can be deleted together.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Part {
    Record = 0,
    Brief = 1,
    Journal = 2,
    Artifacts = 3,
    /// Kept apart from the brief, so that walking a graph of tasks reads none of their words.
    Dependencies = 4,
    Sources = 5,
    /// A mark, once it has a follower. Looking for that is quicker than looking for them.
    Followed = 6,
    /// How many tasks have come of it, if it is the first of a family.
    Family = 7,
}

fn whole(id: RunId) -> Slot {
    Slot::of(id.network(), Table::Runs).and(id.0)
}

fn part(id: RunId, part: Part) -> Slot {
    whole(id).and([part as u8])
}

impl<S: Read> State<S> {
    /// A run by its id.
    pub fn run(&self, id: RunId) -> Result<Option<Run>, StoreError> {
        self.get(part(id, Part::Record))
    }

    /// A run that has a card.
    pub fn task(&self, id: RunId) -> Result<Option<Run>, StoreError> {
        Ok(self.run(id)?.filter(|run| run.card.is_some()))
    }

    /// What a run is asked. A turn that is answered with no tool keeps none.
    pub fn brief(&self, id: RunId) -> Result<Brief, StoreError> {
        Ok(Brief { depends_on: self.dependencies(id)?, ..self.get(part(id, Part::Brief))?.unwrap_or_default() })
    }

    fn dependencies(&self, id: RunId) -> Result<Vec<RunId>, StoreError> {
        Ok(self.get(part(id, Part::Dependencies))?.unwrap_or_default())
    }
}

impl Tx<'_> {
    /// Stores a task's brief, and returns its dependencies.
    fn put_brief(&mut self, id: RunId, mut brief: Brief) -> Vec<RunId> {
        let depends_on = std::mem::take(&mut brief.depends_on);
        self.put(part(id, Part::Brief), &brief);
        self.put(part(id, Part::Dependencies), &depends_on);
        depends_on
    }
}
