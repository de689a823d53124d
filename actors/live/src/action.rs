//! An intent's steps once their templates are filled, and the limits on what they may hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_space::{LiveStep, NESTING_MAX, Point, Scope, Verb, nests_within, parse_ms};

/// The longest name of an entity.
pub const ENTITY_BYTES_MAX: usize = 128;
/// A host keeps every entity's attributes in memory.
const ATTRIBUTES_BYTES_MAX: usize = 1024;
/// Actions go through the log, at up to one deed a tick.
const ACTION_BYTES_MAX: usize = 16 << 10;
const SPAWN_TTL_MS: u64 = 5 * 60 * 1000;

/// One thing that a live agent does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Action {
    /// Speaks.
    Say(String),
    /// Sets out for a point.
    Move(Point),
    /// Sets its room's signals, or with a null removes one.
    Signal(BTreeMap<String, Value>),
    /// Makes an entity, which the host names if it has no `id`.
    Spawn { id: Option<String>, at: Point, ttl_ms: u64, attributes: Value },
    /// Removes an entity that was spawned in its room.
    Remove(String),
    /// Adds an event to the feed.
    Emit { name: String, data: Value },
    /// Gives an agent a goal.
    Task { goal: String, agent: Option<String>, priority: i32 },
    /// Starts a workflow.
    Workflow { name: String, input: Value, priority: i32 },
}

/// Says what is wrong with an entity's name.
pub fn check_entity(name: &str) -> Result<(), String> {
    match name.trim().is_empty() || name.len() > ENTITY_BYTES_MAX || name.contains(char::is_control) {
        true => Err(format!("an entity's name must be one line of 1 to {ENTITY_BYTES_MAX} bytes")),
        false => Ok(()),
    }
}

/// Says what is wrong with an entity's attributes.
pub fn check_attributes(attributes: &Value) -> Result<(), String> {
    match attributes.is_object() && attributes.to_string().len() <= ATTRIBUTES_BYTES_MAX {
        true if !nests_within(attributes, NESTING_MAX) => Err(format!("`attributes` may nest {NESTING_MAX} deep")),
        true => Ok(()),
        false => Err(format!("`attributes` must be an object of at most {ATTRIBUTES_BYTES_MAX} bytes as JSON")),
    }
}

fn text(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    (!value.is_null() && !text.trim().is_empty()).then_some(text)
}

fn point(value: &Value) -> Result<Point, String> {
    let numbers = value["lon"].as_f64().zip(value["lat"].as_f64());
    let (lon, lat) = numbers.ok_or("it needs numbers for `lon` and `lat`")?;
    Point::new(lon, lat).map_err(|bad| bad.to_string())
}

impl Action {
    /// Fills a step. `position` is the agent's own.
    pub(crate) fn of(step: &LiveStep, scope: &Scope, position: Option<Point>) -> Result<Self, String> {
        Self::fill(step, scope, position).map_err(|fault| format!("`{}` cannot be done: {fault}", step.verb.name()))
    }

    fn fill(step: &LiveStep, scope: &Scope, position: Option<Point>) -> Result<Self, String> {
        let with = scope.fill(&step.with)?;
        if with.to_string().len() > ACTION_BYTES_MAX {
            return Err(format!("it comes to over {} KiB", ACTION_BYTES_MAX >> 10));
        }
        let words = |value: &Value| text(value).ok_or("its text comes to nothing");
        let object = |key: &str| with.get(key).cloned().unwrap_or_else(|| serde_json::json!({}));
        let priority = with["priority"].as_i64().and_then(|it| it.try_into().ok()).unwrap_or(0);
        Ok(match step.verb {
            Verb::Say => Self::Say(words(&with)?),
            Verb::Move => Self::Move(point(&with)?),
            Verb::Signal => Self::Signal(serde_json::from_value(with).map_err(|_| "it needs names and values")?),
            Verb::Spawn => {
                let (id, attributes) = (with.get("id").map(words).transpose()?, object("attributes"));
                id.as_deref().map_or(Ok(()), check_entity).and(check_attributes(&attributes))?;
                let at = position.filter(|_| with.get("lon").is_none()).map_or_else(|| point(&with), Ok)?;
                let ttl_ms = with["ttl"].as_str().and_then(|ttl| parse_ms(ttl, u64::MAX)).unwrap_or(SPAWN_TTL_MS);
                Self::Spawn { id, at, ttl_ms, attributes }
            }
            Verb::Remove => Self::Remove(words(&with)?),
            Verb::Emit => Self::Emit { name: words(&with["name"])?, data: with["data"].clone() },
            Verb::Task => match text(&with["workflow"]) {
                Some(name) => Self::Workflow { name, input: object("input"), priority },
                None => Self::Task { goal: words(&with["goal"])?, agent: text(&with["agent"]), priority },
            },
        })
    }
}
