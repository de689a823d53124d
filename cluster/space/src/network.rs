//! A network as its file describes it, with every `each` expanded and every map read.
//!
//! These are plain values. They are stored in the replicated state by field name, so a field may be
//! added with a default, and never renamed or given another meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Area, Budget, Embeddings, ModelSettings, Point, ToolSettings, Webhook};

/// The id of the room that every community has.
pub const LOBBY: &str = "lobby";
/// The name of the agent that answers when a request names none.
pub const DEFAULT_AGENT: &str = "assistant";
/// The name of the agent that turns wishes into tasks. A ready one exists wherever [`DEFAULT_MODEL`] does.
pub const CAPTAIN: &str = "captain";
/// The name of the model that an agent uses when it names none.
pub const DEFAULT_MODEL: &str = "default";

/// An organisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The first segment of every path.
    pub id: String,
    /// The name shown to people.
    pub name: String,
    /// The area that the file states; without one, the network is the union of its communities.
    pub area: Option<Area>,
    /// What every community inherits.
    pub settings: Settings,
    /// What becomes of a point that no community covers.
    pub outside: Outside,
    /// Whether a location passes over closed communities when an open one covers it too.
    #[serde(default)]
    pub prefer_open: bool,
    /// Where a request with no place goes, as `community/room`.
    pub default_room: Option<String>,
    /// How topics are matched.
    pub embeddings: Embeddings,
    /// Language models by name. A file that declares none has the embedded one, as [`DEFAULT_MODEL`].
    pub models: BTreeMap<String, ModelSettings>,
    /// What agents may call, by name.
    #[serde(default)]
    pub tools: BTreeMap<String, ToolSettings>,
    /// Where its events are sent, by name.
    #[serde(default)]
    pub webhooks: BTreeMap<String, Webhook>,
    /// Its workflows, by name.
    #[serde(default)]
    pub workflows: BTreeMap<String, crate::Workflow>,
    /// How long it keeps finished work.
    #[serde(default)]
    pub retention: Retention,
    /// How positions become presence.
    #[serde(default)]
    pub presence: crate::PresenceRules,
    /// Sorted by id, and never empty.
    pub communities: Vec<Community>,
}

/// How many milliseconds a network keeps each kind of record. None means for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retention {
    /// A task, from its end.
    pub tasks_ms: Option<u64>,
    /// A conversation, from its last message.
    pub conversations_ms: Option<u64>,
    /// An event.
    pub events_ms: Option<u64>,
    /// A version of the network, from when the next replaced it.
    pub versions_ms: Option<u64>,
}

/// A branch or district.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Community {
    /// The second segment of its rooms' paths.
    pub id: String,
    /// The id that it had before, whose records and keys it takes over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    /// The name shown to people.
    pub name: String,
    /// The area that the file states; without one, the community is the union of its rooms.
    pub area: Option<Area>,
    /// Where the branch stands. Of overlapping communities that have one, the nearest is chosen.
    pub site: Option<Point>,
    /// What its rooms inherit.
    pub settings: Settings,
    /// Sorted by id, and always with the [`LOBBY`].
    pub rooms: Vec<Room>,
}

impl Community {
    /// The community of a file that declares none.
    pub(crate) fn home() -> Community {
        let (id, settings) = (String::from("home"), Settings::default());
        Community { name: id.clone(), id, was: None, area: None, site: None, settings, rooms: vec![Room::lobby()] }
    }

    /// The stated site, or else the centre of a circular area.
    pub fn effective_site(&self) -> Option<Point> {
        self.site.or_else(|| self.area.as_ref()?.centre())
    }

    /// Whether the community or any of its rooms has an area.
    pub(crate) fn is_on_the_map(&self) -> bool {
        self.area.is_some() || self.rooms.iter().any(|room| room.area.is_some())
    }
}

/// A functional area, with its own agents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Room {
    /// The last segment of its path.
    pub id: String,
    /// The id that it had before, whose records and keys it takes over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    /// The name shown to people.
    pub name: String,
    /// The area that the file states; without one, the room covers its community.
    pub area: Option<Area>,
    /// Words and phrases that draw a request to this room.
    pub topics: Vec<String>,
    /// A key must be in one of these audiences to enter. Empty means any key in scope.
    pub audience: Vec<String>,
    /// Its own settings, without those it inherits.
    pub settings: Settings,
}

impl Room {
    /// The lobby of a community that declares none.
    pub(crate) fn lobby() -> Room {
        let (id, settings) = (String::from(LOBBY), Settings::default());
        Room { name: id.clone(), id, was: None, area: None, topics: Vec::new(), audience: Vec::new(), settings }
    }
}

/// What may stand at any level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Facts for agents. Contexts add up from network to room.
    pub context: Option<String>,
    /// An IANA time zone. The nearest level that states one decides.
    pub timezone: Option<String>,
    /// The week's opening hours. The nearest level that states them decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<crate::Hours>,
    /// Dates with other hours, in the order in which they win. They add up, and the nearest level decides each date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holidays: Vec<crate::Holiday>,
    /// The most tokens that this level may spend. Every budget on a room's path applies.
    pub budget: Option<Budget>,
    /// The most tasks that one room runs at once. The nearest level that states it decides.
    pub max_tasks: Option<u32>,
    /// How much knowledge goes into a prompt. The nearest level that states it decides.
    pub recall: Option<Recall>,
    /// Agents by name. The nearest level that declares a name decides.
    pub agents: BTreeMap<String, Agent>,
    /// Live agents by name. The nearest level that declares a name decides.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub live: BTreeMap<String, std::sync::Arc<crate::LiveAgent>>,
    /// The modules that it switches on or off. The nearest level that names one decides.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modules: crate::modules::Switches,
    /// Schedules by name. They are not inherited: each fires once, in one room.
    pub schedules: BTreeMap<String, crate::Schedule>,
}

/// How much of what a room knows goes into a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recall {
    /// The most passages of documents.
    pub passages: u32,
    /// The least score, from 0 to 1, that a passage must have.
    pub threshold: f64,
    /// The most memories.
    pub memories: u32,
}

impl Default for Recall {
    fn default() -> Self {
        Self { passages: 5, threshold: 0.2, memories: 8 }
    }
}

/// One of a room's agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    /// What other agents are told of it, when they may delegate to it.
    pub description: Option<String>,
    /// What it is told to do.
    pub instructions: Option<String>,
    /// A key of [`Network::models`]; [`DEFAULT_MODEL`] if absent.
    pub model: Option<String>,
    /// What it may use.
    pub capabilities: Vec<String>,
    /// Whether guests may name it.
    pub public: bool,
    /// The agent that holds its tasks' results to their acceptance criteria.
    pub reviewer: Option<String>,
    /// The JSON Schema that its tasks' results must meet.
    pub output_schema: Option<serde_json::Value>,
    /// The most model calls in one run.
    pub max_steps: Option<u32>,
}

/// What becomes of a point that no community covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outside {
    /// It is refused.
    #[default]
    Refuse,
    /// It goes to the nearest community's lobby.
    Nearest,
}
