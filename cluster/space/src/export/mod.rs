//! Writes a network back as a file that needs no other, and that loads as exactly the same network.
//!
//! Each level lists its own keys once, here. Both the export and the diff are made from those lists.

mod diff;
mod live;
mod models;
#[cfg(test)]
mod tests;
mod tools;
mod workflows;
mod yaml;

use std::collections::HashMap;

use serde_json::{Map, Value, json};

pub use self::diff::{Action, Change};
use self::models::{embeddings_value, model_keys};
use self::tools::{tool_keys, webhook_keys};
use crate::area::{Form, Shape};
use crate::file::default_models;
use crate::hours::{day_runs, spans_text};
use crate::{Agent, Area, Community, Holiday, Hours, Listed, Network, Outside, Room, Settings};

impl Network {
    /// A self-contained network file that lists no documents, with defaults left out.
    pub fn to_json(&self) -> Value {
        self.to_json_with(&[])
    }

    /// The same file as [`Network::to_json`], in YAML.
    #[cfg(test)]
    pub(crate) fn to_yaml(&self) -> String {
        self.to_yaml_with(&[])
    }

    /// A self-contained network file, with these documents written out under `knowledge`.
    pub fn to_json_with(&self, documents: &[Listed]) -> Value {
        let mut lists = knowledge_lists(documents);
        let mut list_of = |path: &str| lists.remove(path).unwrap_or_default();
        let mut communities = Vec::<Value>::new();
        for community in &self.communities {
            let (path, mut rooms) = (format!("{}/{}", self.id, community.id), Vec::<Value>::new());
            for room in &community.rooms {
                let knowledge = list_of(&format!("{path}/{}", room.id));
                if *room != Room::lobby() || !knowledge.is_empty() {
                    let keys = self::room(room);
                    rooms.push(keys.with("knowledge", knowledge).into());
                }
            }
            let keys = level("id", &community.id, community_keys(community), community.area.as_ref());
            communities.push(keys.with("rooms", rooms).with("knowledge", list_of(&path)).into());
        }
        if communities == [json!({ "id": Community::home().id })] {
            communities.clear();
        }
        level("network", &self.id, network_keys(self), self.area.as_ref())
            .with("communities", communities)
            .with("knowledge", list_of(&self.id))
            .into()
    }

    /// The same file as [`Network::to_json_with`], in YAML that is meant to be read and edited.
    pub fn to_yaml_with(&self, documents: &[Listed]) -> String {
        yaml::write(&self.to_json_with(documents))
    }
}

/// The entries of each level's `knowledge`, by the level's path.
fn knowledge_lists(documents: &[Listed]) -> HashMap<&str, Vec<Value>> {
    let mut lists = HashMap::<&str, Vec<Value>>::new();
    for Listed { scope, title, text, audience } in documents {
        let (path, room) = scope.split_once("/*/").map_or((&**scope, None), |(network, room)| (network, Some(room)));
        let keys = Keys::default().with("title", &**title).with("room", room).with("audience", audience.clone());
        lists.entry(path).or_default().push(keys.with("text", &**text).into());
    }
    lists
}

/// Keys in the order that they are written.
#[derive(Default)]
pub(crate) struct Keys(Map<String, Value>);

impl Keys {
    /// Adds a key, unless its value is nothing, false or empty.
    pub(crate) fn with(mut self, key: &str, value: impl Into<Value>) -> Keys {
        match value.into() {
            Value::Null | Value::Bool(false) => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Object(entries) if entries.is_empty() => {}
            value => _ = self.0.insert(key.into(), value),
        }
        self
    }

    /// Adds a key whose empty value means something, as an empty schema still asks for JSON.
    pub(crate) fn even_if_empty(mut self, key: &str, value: Option<Value>) -> Keys {
        self.0.extend(value.map(|value| (key.into(), value)));
        self
    }

    pub(crate) fn unless<T: PartialEq + Into<Value>>(self, key: &str, value: T, default: T) -> Keys {
        if value == default { self } else { self.with(key, value) }
    }

    fn and(mut self, more: Keys) -> Keys {
        self.0.extend(more.0);
        self
    }
}

impl From<Keys> for Value {
    fn from(keys: Keys) -> Value {
        Value::Object(keys.0)
    }
}

fn level(id_key: &str, id: &str, own: Keys, area: Option<&Area>) -> Keys {
    Keys::default().with(id_key, id).and(own).with("area", area.map(area_value))
}

fn network_keys(network: &Network) -> Keys {
    let models = (network.models != default_models()).then(|| named(&network.models, model_keys));
    let tools = network.tools.iter().map(|(name, tool)| (name.clone(), tool_keys(name, tool).into()));
    Keys::default()
        .unless("name", &*network.name, &network.id)
        .with("outside", (network.outside != Outside::default()).then(|| json!(network.outside)))
        .with("prefer_open", network.prefer_open)
        .with("default_room", network.default_room.as_deref())
        .with("embeddings", embeddings_value(&network.embeddings))
        .with("models", models)
        .with("tools", Keys(tools.collect()))
        .with("workflows", named(&network.workflows, workflows::workflow_keys))
        .with("webhooks", named(&network.webhooks, webhook_keys))
        .with("retention", retention_keys(network.retention))
        .with("presence", live::presence_keys(network.presence))
        .and(settings_keys(&network.settings))
}

fn retention_keys(retention: crate::Retention) -> Keys {
    let period = |ms: Option<u64>| ms.map(duration).map(|text| if text.ends_with('m') { text + "in" } else { text });
    Keys::default()
        .with("tasks", period(retention.tasks_ms))
        .with("conversations", period(retention.conversations_ms))
        .with("events", period(retention.events_ms))
        .with("versions", period(retention.versions_ms))
}

fn community_keys(community: &Community) -> Keys {
    Keys::default()
        .with("was", community.was.as_deref())
        .unless("name", &*community.name, &community.id)
        .with("site", json!(community.site))
        .and(settings_keys(&community.settings))
}

/// A room's entry, without its documents.
pub(crate) fn room(room: &Room) -> Keys {
    level("id", &room.id, room_keys(room), room.area.as_ref())
}

fn room_keys(room: &Room) -> Keys {
    Keys::default()
        .with("was", room.was.as_deref())
        .unless("name", &*room.name, &room.id)
        .with("topics", room.topics.clone())
        .with("audience", room.audience.clone())
        .and(settings_keys(&room.settings))
}

fn settings_keys(settings: &Settings) -> Keys {
    Keys::default()
        .with("timezone", settings.timezone.as_deref())
        .with("hours", settings.hours.as_ref().map(hours_keys))
        .with("holidays", holidays_keys(&settings.holidays))
        .with("context", settings.context.as_deref())
        .with("budget", json!(settings.budget))
        .with("max_tasks", settings.max_tasks)
        .with("recall", json!(settings.recall))
        .with("agents", named(&settings.agents, agent_keys))
        .with("live", named(&settings.live, |agent| live::live_keys(agent)))
        .with("modules", crate::modules::export(&settings.modules))
        .with("schedules", named(&settings.schedules, workflows::schedule_keys))
}

pub(crate) fn hours_keys(hours: &Hours) -> Keys {
    Keys(day_runs(hours).map(|(days, spans)| (days, spans_text(spans).into())).collect())
}

fn holidays_keys(holidays: &[Holiday]) -> Keys {
    let hours = |holiday: &Holiday| holiday.spans.as_deref().map_or("usual".into(), spans_text);
    Keys(holidays.iter().map(|holiday| (holiday.dates.to_string(), hours(holiday).into())).collect())
}

fn agent_keys(agent: &Agent) -> Keys {
    Keys::default()
        .with("description", agent.description.as_deref())
        .with("instructions", agent.instructions.as_deref())
        .with("model", agent.model.as_deref())
        .with("capabilities", agent.capabilities.clone())
        .with("public", agent.public)
        .with("reviewer", agent.reviewer.as_deref())
        .with("max_steps", agent.max_steps)
        .even_if_empty("output_schema", agent.output_schema.clone())
}

pub(crate) fn duration(ms: u64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) = units.into_iter().find(|unit| ms.is_multiple_of(unit.0)).unwrap_or((1, "ms"));
    format!("{}{unit}", ms / size)
}

fn named<'a, T: 'a>(entries: impl IntoIterator<Item = (&'a String, &'a T)>, keys: fn(&T) -> Keys) -> Keys {
    Keys(entries.into_iter().map(|(name, entry)| (name.clone(), keys(entry).into())).collect())
}

fn area_value(area: &Area) -> Value {
    let polygon = |shape: &Shape| -> Value {
        shape.rings().map(|ring| ring.iter().map(|point| Value::from([point.x, point.y])).collect::<Value>()).collect()
    };
    let geometry = |kind: &str, coordinates: Value| Keys::default().with("type", kind).with("coordinates", coordinates);
    match area.form() {
        Form::Circle { centre, radius_m } => {
            json!({"circle": {"lon": centre.lon(), "lat": centre.lat(), "radius_m": radius_m}})
        }
        Form::Polygons(shapes) if shapes.len() == 1 => geometry("Polygon", polygon(&shapes[0])).into(),
        Form::Polygons(shapes) => geometry("MultiPolygon", shapes.iter().map(polygon).collect()).into(),
    }
}
