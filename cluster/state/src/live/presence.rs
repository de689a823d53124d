//! Which room each entity is in.
//!
//! A sighting says only where an entity now is. Its exit is worked out here, from the record, and is written with the
//! entry that follows. So entries and exits alternate whatever a host believes, or sends twice.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wardroom_space::Point;

use super::{Door, LiveNews};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{NetworkId, Order, Owner, PlaceNumber, Read, RoomId, State, StoreError, Time};

/// How long a departure is remembered, so that its fixes are known if they are sent again.
const DEPARTURE_KEPT: Duration = Duration::from_secs(24 * 60 * 60);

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

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Departure {
    at: Time,
    kept_until: Time,
}

fn departure_slot(network: NetworkId, entity: &str) -> Slot {
    Slot::of(network, Table::Departures).and_hash(entity)
}

impl<S: Read> State<S> {
    /// An entity's visit, if it is in a room.
    pub fn presence(&self, network: NetworkId, entity: &str) -> Result<Option<Presence>, StoreError> {
        self.get(slot(network, entity))
    }

    /// When an entity last went out of every room, by its fixes, if that was lately.
    pub fn last_seen(&self, network: NetworkId, entity: &str) -> Result<Option<Time>, StoreError> {
        Ok(self.get::<Departure>(departure_slot(network, entity))?.map(|departure| departure.at))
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
            Sighting::Out { entity, at, why } => {
                let is_tracked = self.presence(network, &entity)?.is_some_and(|visit| visit.spawned.is_none());
                self.leave(network, &entity, at, why)?;
                self.note_departure(
                    departure_slot(network, &entity),
                    (is_tracked && why != Leaving::Removed).then_some(at),
                )?;
            }
            Sighting::Dwelled { entity, at } => {
                let Some(visit) = self.presence(network, &entity)?.filter(|it| !it.has_dwelled) else { return Ok(()) };
                self.tell_of(network, &visit, LiveNews::Dwelled { at, since: visit.since })?;
                self.put(slot(network, &entity), &Presence { seen: at, has_dwelled: true, ..visit });
            }
        }
        Ok(())
    }

    fn note_departure(&mut self, slot: Slot, at: Option<Time>) -> Result<(), Fault> {
        if let Some(last) = self.get::<Departure>(slot.clone())? {
            self.spare(last.kept_until, slot.clone());
            self.delete(slot.clone());
        }
        if let Some(departure) = at.map(|at| Departure { at, kept_until: self.now.after(DEPARTURE_KEPT) }) {
            self.expire(departure.kept_until, slot.clone());
            self.put(slot, &departure);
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
