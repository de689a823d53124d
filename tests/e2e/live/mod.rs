//! Positions, presence, live agents and pop-up rooms.

mod agents;
mod brains;
mod commands;
mod phones;
mod pop_ups;
mod presence;

use serde_json::{Value, json};

use crate::node::{Api, DESK, Node, text, until};

pub(crate) const POSITIONS: &str = "/v1/networks/acme/positions";
const ENTITIES: &str = "/v1/networks/acme/entities";
const FAR_DESK: &str = "acme/western/desk";

/// A fix on latitude 50.5, so many seconds into a day long ago.
pub(crate) fn fix(entity: &str, lon: f64, second: i64) -> Value {
    json!({ "entity": entity, "lon": lon, "lat": 50.5, "time": jiff::Timestamp::from_second(1_600_000_000 + second).unwrap() })
}

pub(crate) fn greeter() -> Value {
    let steps = json!([{ "say": "Hello, {{ entity.id }}." }, { "task": { "goal": "Help {{ entity.id }}." } }]);
    let greet = json!({ "when": "entity.dwell_s >= 90", "cooldown": "10m", "do": steps });
    json!({ "hz": 30, "capabilities": ["tasks.create"], "intents": { "greet": greet } })
}

impl Api {
    pub(crate) async fn walk(&self, fixes: impl IntoIterator<Item = Value>) -> Value {
        self.post(POSITIONS, fixes.into_iter().collect()).await.ok()
    }

    /// These fields of each event of these types, as one line.
    pub(crate) async fn heard(&self, types: &str, fields: &[&str]) -> Vec<String> {
        let page = self.get(&format!("/v1/networks/acme/events?type={types}&limit=1000")).await.ok();
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let line = |event: &Value| Vec::from_iter(fields.iter().map(|field| word(&event[field]))).join(" ");
        page["items"].as_array().unwrap().iter().map(line).collect()
    }

    /// The same, once there are so many.
    pub(crate) async fn hears(&self, count: usize, types: &str, fields: &[&str]) -> Vec<String> {
        until(types, async || Some(self.heard(types, fields).await).filter(|lines| lines.len() >= count)).await
    }

    async fn signal(&self, room: &str, signals: Value) -> Value {
        self.post("/v1/signals", json!({ "room": room, "signals": signals })).await.ok()["signals"].clone()
    }
}

async fn with_agents(agents: Value) -> Node {
    Node::with(json!({ "live": agents }), json!({})).await
}
