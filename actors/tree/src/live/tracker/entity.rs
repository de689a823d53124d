//! What a host holds of one entity.

use std::sync::Arc;

use serde_json::Value;
use wardroom_live::Kind;
use wardroom_space::Point;
use wardroom_state::{Grant, PlaceNumber, Spawned, Time};

pub(in crate::live) struct Entity {
    /// None until its first fix since this host took over.
    pub(in crate::live) point: Option<Point>,
    pub(in crate::live) time_us: u64,
    pub(in crate::live) attributes: Option<Arc<Value>>,
    pub(in crate::live) visit: Option<Visit>,
    /// The rights of whoever last sent it, by which it is routed. None if it was spawned.
    pub(super) sender: Option<Arc<Grant>>,
    /// When it times out, and when it is next looked at for that.
    pub(super) deadline: u64,
    pub(super) alarm: u64,
    pub(super) drift: Option<Drift>,
    /// Where it last crossed a border.
    pub(super) crossed: Option<Point>,
    /// The rooms that it got clear of near there, each with where. None stands for outside.
    pub(super) cleared: Vec<(Option<PlaceNumber>, Point)>,
}

#[derive(Clone, Copy)]
pub(in crate::live) struct Visit {
    pub(in crate::live) room: PlaceNumber,
    pub(in crate::live) since: Time,
    pub(super) has_dwelled: bool,
    /// Its place in the room's crowd.
    pub(super) rank: u64,
}

/// The latest fixes, which all lay in another room, or outside, but too near the border to count.
#[derive(Clone, Copy)]
pub(super) struct Drift {
    pub(super) to: Option<PlaceNumber>,
    pub(super) since: Time,
    /// When a visit there would have begun: then, or when the entity was last said to be where it is.
    pub(super) begins: Time,
    pub(super) fixes: u32,
}

impl Entity {
    pub(super) fn tracked(sender: Arc<Grant>, time_us: u64, deadline: u64) -> Self {
        let (sender, alarm) = (Some(sender), deadline);
        Self {
            point: None,
            time_us,
            attributes: None,
            visit: None,
            sender,
            deadline,
            alarm,
            drift: None,
            crossed: None,
            cleared: Vec::new(),
        }
    }

    pub(super) fn spawned(Spawned { point, attributes, until }: Spawned, at: Time) -> Self {
        let (point, attributes) = (Some(point), Some(Arc::new(attributes.into())));
        let (time_us, deadline) = (at.0 * 1000, until.0);
        Self {
            point,
            time_us,
            attributes,
            visit: None,
            sender: None,
            deadline,
            alarm: deadline,
            drift: None,
            crossed: None,
            cleared: Vec::new(),
        }
    }

    pub(in crate::live) fn is_spawned(&self) -> bool {
        self.sender.is_none()
    }

    pub(in crate::live) fn kind(&self) -> Kind {
        if self.is_spawned() { Kind::Spawned } else { Kind::Tracked }
    }

    pub(in crate::live) fn time(&self) -> Time {
        Time(self.time_us / 1000)
    }

    pub(in crate::live) fn dwell_ms(&self) -> u64 {
        self.visit.map_or(0, |visit| self.time().0.saturating_sub(visit.since.0))
    }
}

/// Roughly the memory that an entity's attributes take.
pub(super) fn weight(attributes: Option<&Arc<Value>>) -> usize {
    fn of(value: &Value) -> usize {
        size_of::<Value>()
            + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => 2 * items.iter().map(of).sum::<usize>(),
                Value::Object(fields) => 2 * fields.iter().map(|(name, it)| 48 + name.len() + of(it)).sum::<usize>(),
                _ => 0,
            }
    }
    attributes.map_or(0, |it| of(it))
}
