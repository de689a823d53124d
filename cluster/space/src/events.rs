//! The types of event that a feed holds, and the webhooks that are sent them.

use serde::{Deserialize, Serialize};

/// An address that is sent the network's events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    /// Where.
    pub url: String,
    /// The name of the secret that signs each delivery.
    pub secret: String,
    /// The types to send, each whole or as `task.*`; all if empty.
    pub events: Vec<String>,
}

/// Every type of event that a feed can hold.
pub fn event_types() -> impl Iterator<Item = &'static str> {
    let tasks = ["task.created", "task.waiting", "task.done", "task.failed", "task.cancelled"];
    let talk =
        ["message.created", "conversation.transferred", "conversation.staff_called", "conversation.mode_changed"];
    let live = ["entity.entered", "entity.dwelled", "entity.exited", "agent.said", "agent.emitted"];
    tasks.into_iter().chain(talk).chain(live).chain(crate::modules::events())
}

impl Webhook {
    /// Whether it is sent events of this type.
    pub fn takes(&self, kind: &str) -> bool {
        self.events.is_empty() || self.events.iter().any(|pattern| is_of_type(kind, pattern))
    }
}

/// Whether an event's type is this one, or of the family that a pattern such as `task.*` names.
pub fn is_of_type(kind: &str, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or(kind == pattern, |start| kind.starts_with(start))
}
