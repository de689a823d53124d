//! Which room each entity is in.
//!
//! A sighting says only where an entity now is. Its exit is worked out here, from the record, and is written with the
//! entry that follows. So entries and exits alternate whatever a host believes, or sends twice.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wardroom_space::Point;

use super::{Door, LiveNews};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{NetworkId, Order, Owner, PlaceNumber, Read, RoomId, State, StoreError, Time};

/// An entity's visit to a room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence {
    /// Who.
    pub entity: String,
    /// Where.
    pub room: PlaceNumber,
    /// That room when it entered.
    pub door: Door,
    /// The time of its first fix there.
    pub since: Time,
    /// The time of the last fix that made an event.
    pub seen: Time,
    /// Whether its dwell has been reported.
    pub has_dwelled: bool,
    /// The id of the event of its entry.
    pub entered: u64,
    /// Set if a live agent made it.
    pub spawned: Option<Box<Spawned>>,
}

/// An entity that a live agent made. No fix will tell of it again, so all of it is kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawned {
    /// Where it stands.
    pub point: Point,
    /// What it is like.
    pub attributes: Map<String, Value>,
    /// When it goes.
    pub until: Time,
}

/// Why an entity is no longer in a room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Leaving {
    /// A fix was elsewhere.
    Moved,
    /// It fell silent, or it was spawned and its time is up.
    TimedOut,
    /// The map changed under it.
    Redrawn,
    /// A live agent or a request removed it.
    Removed,
}

/// What a host has made of an entity's fixes. `at` is the time of the latest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Sighting {
    /// It has been in this room `since` then, and has left any other for this reason.
    In {
        entity: String,
        room: PlaceNumber,
        door: Door,
        since: Time,
        at: Time,
        why: Leaving,
        spawned: Option<Box<Spawned>>,
    },
    /// It is in no room.
    Out { entity: String, at: Time, why: Leaving },
    /// It has stayed long enough to say so.
    Dwelled { entity: String, at: Time },
}

fn slot(network: NetworkId, entity: &str) -> Slot {
    Slot::of(network, Table::Presence).and_hash(entity)
}

impl<S: Read> State<S> {
    /// An entity's visit, if it is in a room.
    pub fn presence(&self, network: NetworkId, entity: &str) -> Result<Option<Presence>, StoreError> {
        self.get(slot(network, entity))
    }

    /// Every visit that is under way in a network.
    pub fn presences(&self, network: NetworkId) -> impl Iterator<Item = Result<Presence, StoreError>> {
        self.records(&Slot::of(network, Table::Presence), None, Order::Ascending)
    }
}

impl Tx<'_> {
    pub(super) fn sight(&mut self, network: NetworkId, sighting: Sighting) -> Result<(), Fault> {
        match sighting {
            Sighting::In { entity, room, door, since, at, why, spawned } => {
                if !self.is_live(RoomId { network, number: room })? {
                    return self.leave(network, &entity, at, why);
                }
                if self.presence(network, &entity)?.is_some_and(|visit| visit.room == room) {
                    return Ok(());
                }
                self.leave(network, &entity, since, why)?;
                let mut visit =
                    Presence { entity, room, door, since, seen: at, has_dwelled: false, entered: 0, spawned };
                visit.entered = self.tell_of(network, &visit, LiveNews::Entered { at: since })?;
                self.put(slot(network, &visit.entity), &visit);
            }
            Sighting::Out { entity, at, why } => self.leave(network, &entity, at, why)?,
            Sighting::Dwelled { entity, at } => {
                let Some(visit) = self.presence(network, &entity)?.filter(|it| !it.has_dwelled) else { return Ok(()) };
                self.tell_of(network, &visit, LiveNews::Dwelled { at, since: visit.since })?;
                self.put(slot(network, &entity), &Presence { seen: at, has_dwelled: true, ..visit });
            }
        }
        Ok(())
    }

    fn leave(&mut self, network: NetworkId, entity: &str, at: Time, why: Leaving) -> Result<(), Fault> {
        if let Some(visit) = self.presence(network, entity)? {
            self.tell_of(network, &visit, LiveNews::Exited { at: at.max(visit.seen), since: visit.since, why })?;
            self.delete(slot(network, entity));
        }
        Ok(())
    }

    fn tell_of(&mut self, network: NetworkId, visit: &Presence, news: LiveNews) -> Result<u64, Fault> {
        let (room, owner) = (RoomId { network, number: visit.room }, Owner::Entity(visit.entity.clone()));
        self.tell(room, &visit.door, owner, news)
    }
}
