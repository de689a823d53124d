//! What a live agent senses in one tick, and the names by which its templates read that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_space::{Datum, Fields, Point, Scope, senses};

/// One tick's observation. Two that are equal lead to the same choices, but for cooldowns and rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// The agent's room.
    pub room: Arc<Place>,
    /// The time there.
    pub time: Arc<Clock>,
    /// How many tracked entities it senses, whether or not they are all in `entities`.
    pub count: u64,
    /// Who is there, the longest first.
    pub entities: Vec<Sensed>,
    /// An object of the signals that reach the room.
    pub signals: Arc<Value>,
    /// Where the agent stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Point>,
    /// Whether effects are held back, because too many are waiting to be committed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_held: bool,
}

/// A room, as its agents know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Its path.
    pub path: String,
    /// Its name.
    pub name: String,
    /// Whether it is within its hours; true if it has none.
    pub open: bool,
}

/// A room's local time, to the minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// As YYYY-MM-DD.
    pub date: String,
    /// `mon` to `sun`.
    pub weekday: String,
    /// From 0 to 23.
    pub hour: u8,
    /// From 0 to 59.
    pub minute: u8,
}

/// What kind of thing an entity is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One whose positions are sent.
    Tracked,
    /// One that a live agent made.
    Spawned,
    /// A live agent that has a position.
    Agent,
}

impl Kind {
    /// What templates and the API call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tracked => "tracked",
            Self::Spawned => "spawned",
            Self::Agent => "agent",
        }
    }
}

/// Someone or something in a scene.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sensed {
    /// Its name.
    pub id: Arc<str>,
    /// What it is.
    pub kind: Kind,
    /// Where.
    pub at: Point,
    /// The seconds from its first fix in the room to its last.
    pub dwell_s: u64,
    /// An object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<Value>>,
}

#[derive(Debug)]
struct Names(Arc<Scene>, Option<usize>);
#[derive(Debug)]
struct Entity(Arc<Scene>, usize);
#[derive(Debug)]
struct Time(Arc<Clock>);
#[derive(Debug)]
struct Room(Arc<Place>);

/// What templates see of a scene, with the entity at this index as `entity`.
pub(crate) fn scope(scene: &Arc<Scene>, subject: Option<usize>) -> Scope {
    Scope(Datum::lazy(Names(Arc::clone(scene), subject)))
}

impl Fields for Names {
    const NAMES: &[&str] = senses::NAMES;

    fn field(&self, name: &str) -> Option<Datum> {
        let (scene, entity) = (&self.0, |at| Datum::lazy(Entity(Arc::clone(&self.0), at)));
        Some(match name {
            "entity" => entity(self.1?),
            "entities" => (0..scene.entities.len()).map(entity).collect(),
            "count" => scene.count.into(),
            "signals" => (&*scene.signals).into(),
            "time" => Datum::lazy(Time(Arc::clone(&scene.time))),
            "room" => Datum::lazy(Room(Arc::clone(&scene.room))),
            "position" => {
                scene.position.map(|at| Datum::object([("lon", at.lon().into()), ("lat", at.lat().into())]))?
            }
            _ => return None,
        })
    }
}

impl Fields for Entity {
    const NAMES: &[&str] = senses::ENTITY;

    fn field(&self, name: &str) -> Option<Datum> {
        let entity = self.0.entities.get(self.1)?;
        Some(match name {
            "id" => (&*entity.id).into(),
            "kind" => entity.kind.name().into(),
            "lon" => entity.at.lon().into(),
            "lat" => entity.at.lat().into(),
            "dwell_s" => entity.dwell_s.into(),
            // To the centimetre, so that another machine's trigonometry gives a replay the same number.
            "distance_m" => ((self.0.position?.distance_m(entity.at) * 100.0).round() / 100.0).into(),
            "attributes" => entity.attributes.as_deref().map_or_else(|| Datum::object([]), Datum::from),
            _ => return None,
        })
    }
}

impl Fields for Time {
    const NAMES: &[&str] = senses::TIME;

    fn field(&self, name: &str) -> Option<Datum> {
        Some(match name {
            "hour" => u64::from(self.0.hour).into(),
            "minute" => u64::from(self.0.minute).into(),
            "weekday" => (&*self.0.weekday).into(),
            "date" => (&*self.0.date).into(),
            _ => return None,
        })
    }
}

impl Fields for Room {
    const NAMES: &[&str] = senses::ROOM;

    fn field(&self, name: &str) -> Option<Datum> {
        match name {
            "path" => Some((&*self.0.path).into()),
            "name" => Some((&*self.0.name).into()),
            _ => (name == "open").then(|| self.0.open.into()),
        }
    }
}
