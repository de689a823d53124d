//! Live agents and the rules of presence, as a network file declares them. They are stored by field name.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DEFAULT_AGENT, Point};

/// How positions become presence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PresenceRules {
    /// How far past a border a fix must be for its entity to cross at once.
    pub margin_m: f64,
    /// How long a visit lasts before it is reported as a dwell.
    pub dwell_ms: u64,
    /// How long after its last fix arrived an entity is forgotten.
    pub timeout_ms: u64,
}

impl Default for PresenceRules {
    fn default() -> Self {
        Self { margin_m: 20.0, dwell_ms: 300_000, timeout_ms: 300_000 }
    }
}

/// An agent that ticks, in each room below its level that has someone in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveAgent {
    /// Ticks a second.
    pub hz: f64,
    /// What chooses among its intents.
    pub brain: Brain,
    /// What a language model is told first.
    pub instructions: Option<String>,
    /// A template of what its brain is shown, in place of the usual words.
    pub scene: Option<String>,
    /// How long after it was asked a brain's answer is still acted on.
    pub fresh_ms: u64,
    /// The least similarity at which the embedding model chooses an intent.
    pub threshold: f64,
    /// What its intents may start.
    pub capabilities: Vec<String>,
    /// Where it stands, if it stands anywhere.
    pub position: Option<Stand>,
    /// Metres a second, when it moves.
    pub speed_mps: f64,
    /// How far from its position it senses; with none, the whole room.
    pub sense_m: Option<f64>,
    /// Whether its ticks are recorded.
    pub record: bool,
    /// In the file's order.
    pub intents: Vec<Intent>,
}

impl Default for LiveAgent {
    fn default() -> Self {
        Self {
            hz: 1.0,
            brain: Brain::Rules,
            instructions: None,
            scene: None,
            fresh_ms: 5000,
            threshold: 0.2,
            capabilities: Vec::new(),
            position: None,
            speed_mps: 1.4,
            sense_m: None,
            record: true,
            intents: Vec::new(),
        }
    }
}

impl LiveAgent {
    /// The time between two ticks, which fall on its multiples.
    pub fn period_ms(&self) -> u64 {
        ((1000.0 / self.hz).round() as u64).max(1)
    }

    /// A capability that an intent needs, and this agent does not have.
    pub fn lacks(&self, intent: &Intent) -> Option<String> {
        intent.steps.iter().flat_map(LiveStep::needs).find(|needed| !self.capabilities.contains(needed))
    }
}

/// What chooses among a live agent's intents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Brain {
    /// The first that is allowed.
    Rules,
    /// The one whose description is nearest to the scene in meaning.
    Embedding,
    /// The language model of this name.
    Model(String),
}

impl Brain {
    /// What the file calls it.
    pub fn name(&self) -> &str {
        match self {
            Self::Rules => "rules",
            Self::Embedding => "embedding",
            Self::Model(name) => name,
        }
    }
}

/// Where a live agent starts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stand {
    /// Well inside its room.
    Centre,
    /// At this point, in the rooms that cover it.
    At(Point),
}

/// Something that a live agent may choose to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// What a brain calls it.
    pub name: String,
    /// What a brain is told of it.
    pub description: Option<String>,
    /// A template of one expression, which must hold.
    pub when: Option<String>,
    /// How long it rests after it is acted on, for each entity if it is about one.
    pub cooldown_ms: Option<u64>,
    /// How often it may be acted on in one room, whoever it is about.
    pub rate: Option<IntentRate>,
    /// Whether its templates name `entity`, so that it is weighed for each.
    pub is_about_entity: bool,
    /// What is done: all of them, or none.
    pub steps: Vec<LiveStep>,
}

/// The name by which a brain chooses to do nothing.
pub const WAIT: &str = "wait";

impl Intent {
    /// Whether acting on it writes anything down. Moving does not.
    pub fn has_effects(&self) -> bool {
        self.steps.iter().any(|step| step.verb != Verb::Move)
    }

    /// Its cooldown. One with effects has a second unless it says otherwise, or it would write on every tick.
    pub fn rest_ms(&self) -> u64 {
        self.cooldown_ms.unwrap_or(if self.has_effects() { 1000 } else { 0 })
    }

    /// How long its having been acted on matters.
    pub fn memory_ms(&self) -> u64 {
        self.rest_ms().max(self.rate.map_or(0, |rate| rate.per_ms))
    }
}

/// The most times in any period of a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntentRate {
    /// How many.
    pub times: u32,
    /// In what time.
    pub per_ms: u64,
}

/// One item of an intent's `do`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveStep {
    /// What kind.
    pub verb: Verb,
    /// What the file has under that key. Its texts are templates.
    pub with: Value,
}

impl LiveStep {
    fn needs(&self) -> Vec<String> {
        let named = |key: &str| self.with[key].as_str();
        match (self.verb, named("workflow")) {
            (Verb::Task, Some(workflow)) => vec![format!("workflow.{workflow}")],
            (Verb::Task, None) => {
                let agent = named("agent").filter(|name| *name != DEFAULT_AGENT).map(|name| format!("agent.{name}"));
                ["tasks.create".into()].into_iter().chain(agent).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// What a live agent can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "they are the file's keys")]
pub enum Verb {
    Say,
    Move,
    Signal,
    Spawn,
    Remove,
    Emit,
    Task,
}

impl Verb {
    pub(crate) const ALL: [(&'static str, Self); 7] = [
        ("say", Self::Say),
        ("move", Self::Move),
        ("signal", Self::Signal),
        ("spawn", Self::Spawn),
        ("remove", Self::Remove),
        ("emit", Self::Emit),
        ("task", Self::Task),
    ];

    /// Its key in the file.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// What a live agent's templates can use: each name with its fields, where those are fixed.
pub mod senses {
    /// The fields of `entity`, and of each of `entities`.
    pub const ENTITY: &[&str] = &["id", "kind", "lon", "lat", "dwell_s", "distance_m", "attributes"];
    /// The fields of `time`.
    pub const TIME: &[&str] = &["hour", "minute", "weekday", "date"];
    /// The fields of `room`.
    pub const ROOM: &[&str] = &["path", "name", "open"];
    /// The fields of `position`.
    pub const POSITION: &[&str] = &["lon", "lat"];
    /// The names themselves.
    pub const NAMES: &[&str] = &["entity", "entities", "count", "signals", "time", "room", "position"];
}

/// The deepest that attributes and signals nest. They go into recordings, whose readers have a limit of their own.
pub const NESTING_MAX: usize = 16;

/// Whether a value has lists and objects within each other to no more than this depth.
pub fn nests_within(value: &Value, depth: usize) -> bool {
    let inner = |value| depth > 0 && nests_within(value, depth - 1);
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values())).all(inner)
}
