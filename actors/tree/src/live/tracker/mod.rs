//! Turns fixes into sightings: where each entity is, since when, and when it has fallen silent.
//!
//! It does no I/O and reads no clock. Visits are timed by the fixes, and only silence by the host's clock.

mod entity;
mod rooms;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_space::{Point, RoomIx};
use wardroom_state::{Grant, Leaving, PlaceNumber, Presence, Refusal, Scope, Sighting, Spawned, Time};

pub(super) use self::entity::Entity;
use self::entity::weight;
use self::rooms::{Crowd, Rooms, may_enter};
use crate::Layout;

/// Every entity is held in its host's memory.
pub(super) const ENTITIES_MAX: usize = 500_000;
/// So are their attributes, which take many times what they do as JSON.
const ATTRIBUTES_BYTES_MAX: usize = 512 << 20;
/// How many entities are routed by a new map at a time.
const REDRAWN_AT_ONCE: usize = 2000;

/// One position of one entity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fix {
    /// Whose.
    pub entity: String,
    /// Where.
    pub point: Point,
    /// When, in microseconds since 1970; with none, when it arrives.
    pub time_us: Option<u64>,
    /// An object, which replaces the last.
    pub attributes: Option<Arc<Value>>,
}

pub(crate) struct Tracker {
    pub(super) entities: HashMap<Arc<str>, Entity>,
    rooms: Rooms,
    alarms: BinaryHeap<Reverse<(u64, Arc<str>)>>,
    /// Those that have yet to be routed by the latest map.
    unrouted: Vec<Arc<str>>,
    /// Roughly what all their attributes take.
    attribute_bytes: usize,
}

impl Tracker {
    /// Takes over from the visits that the state has. Their entities have the whole timeout to be heard from again.
    pub(crate) fn new(layout: Arc<Layout>, mut visits: Vec<Presence>, now: u64) -> Self {
        let (timeout, anyone) = (layout.network().presence.timeout_ms, Arc::new(Grant::ROOT));
        let rooms = Rooms { layout, crowds: HashMap::new(), counter: 0, sightings: Vec::new(), woken: Vec::new() };
        let mut tracker = Self {
            entities: HashMap::new(),
            rooms,
            alarms: BinaryHeap::new(),
            unrouted: Vec::new(),
            attribute_bytes: 0,
        };
        visits.sort_unstable_by_key(|visit| visit.entered);
        for Presence { entity: id, room, since, seen, has_dwelled, spawned, .. } in visits {
            let mut entity = match spawned {
                Some(spawned) => Entity::spawned(*spawned, seen),
                // The rest of that millisecond is given up too, so that the fix which made the event is not taken twice.
                None => Entity::tracked(Arc::clone(&anyone), seen.0 * 1000 + 999, now + timeout),
            };
            let id = Arc::from(id);
            tracker.rooms.join(&id, &mut entity, room, since);
            entity.visit.iter_mut().for_each(|visit| visit.has_dwelled = has_dwelled);
            tracker.keep(Arc::clone(&id), entity);
            tracker.route_again(&id);
        }
        tracker
    }

    fn keep(&mut self, id: Arc<str>, entity: Entity) {
        self.alarms.push(Reverse((entity.alarm, Arc::clone(&id))));
        self.attribute_bytes += weight(entity.attributes.as_ref());
        self.entities.insert(id, entity);
    }

    pub(super) fn crowd(&self, room: PlaceNumber) -> Option<&Crowd> {
        self.rooms.crowds.get(&room)
    }

    pub(super) fn occupied(&self) -> impl Iterator<Item = PlaceNumber> {
        self.rooms.crowds.iter().filter(|(_, crowd)| crowd.tracked() > 0).map(|(&room, _)| room)
    }

    /// What there is to commit since this was last asked.
    pub(crate) fn sightings(&mut self) -> impl Iterator<Item = Sighting> {
        self.rooms.sightings.drain(..)
    }

    pub(super) fn woken(&mut self) -> Vec<PlaceNumber> {
        std::mem::take(&mut self.rooms.woken)
    }

    /// Whether a key may speak for an entity: not if that is in a room which is closed to it.
    fn answers_to(&self, entity: &Entity, grant: &Grant) -> bool {
        let layout = &self.rooms.layout;
        let room = entity.visit.and_then(|visit| layout.find_room(visit.room));
        room.is_none_or(|room| may_enter(layout, grant, room))
    }

    /// Refuses fixes that would take more memory than a network has for them.
    pub(super) fn admit(&self, fixes: &[Fix]) -> Result<(), Refusal> {
        let known = |fix: &Fix| self.entities.get(&*fix.entity);
        let is_crowded = |more: usize| more > 0 && self.entities.len() + more > ENTITIES_MAX;
        if is_crowded(fixes.len()) && is_crowded(fixes.iter().filter(|fix| known(fix).is_none()).count()) {
            return Err(Refusal::TooMany { what: "entities in a network", limit: ENTITIES_MAX });
        }
        let (sent, is_heavy) = (
            |fix: &Fix| weight(fix.attributes.as_ref()),
            |more: usize| more > 0 && self.attribute_bytes + more > ATTRIBUTES_BYTES_MAX,
        );
        let growth = |fix: &Fix| sent(fix).saturating_sub(weight(known(fix).and_then(|it| it.attributes.as_ref())));
        match is_heavy(fixes.iter().map(sent).sum()) && is_heavy(fixes.iter().map(growth).sum()) {
            true => Err(Refusal::TooMany { what: "MiB of attributes in a network", limit: ATTRIBUTES_BYTES_MAX >> 20 }),
            false => Ok(()),
        }
    }

    /// Returns whether the fix was taken.
    pub(crate) fn take(&mut self, fix: &Fix, sender: &Arc<Grant>, now: u64) -> bool {
        let rules = self.rooms.layout.network().presence;
        let known = self.entities.get_key_value(&*fix.entity);
        let time_us = fix.time_us.unwrap_or_else(|| known.map_or(0, |(_, it)| it.time_us + 1).max(now * 1000));
        let id = match known {
            Some((_, it)) if time_us <= it.time_us || it.is_spawned() || !self.answers_to(it, sender) => return false,
            Some((id, _)) => Arc::clone(id),
            None => {
                let (id, mut entity) =
                    (Arc::from(&*fix.entity), Entity::tracked(Arc::clone(sender), 0, now + rules.timeout_ms));
                // With nowhere that it could have jittered from, its first fix counts as it is.
                let layout = &self.rooms.layout;
                let to = layout.atlas().room_at(fix.point, &|room| may_enter(layout, sender, room));
                if let Some((room, door)) = to.map(|room| (layout.room_id(room).number, layout.door(room))) {
                    let (entity_name, at) = (fix.entity.clone(), Time(time_us / 1000));
                    self.rooms.join(&id, &mut entity, room, at);
                    let (why, spawned) = (Leaving::Moved, None);
                    self.rooms.sightings.push(Sighting::In {
                        entity: entity_name,
                        room,
                        door,
                        since: at,
                        at,
                        why,
                        spawned,
                    });
                }
                self.keep(Arc::clone(&id), entity);
                id
            }
        };
        let Some(entity) = self.entities.get_mut(&id) else { return false };
        (entity.point, entity.time_us, entity.deadline) = (Some(fix.point), time_us, now + rules.timeout_ms);
        // What is in no room is shown only to keys of the whole network, and must not be drawn into another's sight.
        let is_taken_over = entity.visit.is_none()
            && !sender.scope.covers(Scope::Network(self.rooms.layout.id()))
            && entity.sender.as_ref() != Some(sender);
        if fix.attributes.is_some() || is_taken_over {
            let old = std::mem::replace(&mut entity.attributes, fix.attributes.clone());
            self.attribute_bytes = self.attribute_bytes + weight(fix.attributes.as_ref()) - weight(old.as_ref());
        }
        entity.sender = Some(Arc::clone(sender));
        if entity.deadline < entity.alarm {
            entity.alarm = entity.deadline;
            self.alarms.push(Reverse((entity.alarm, Arc::clone(&id))));
        }
        self.rooms.place(&id, entity, Leaving::Moved);
        let (has_stayed, at) = (entity.dwell_ms() >= rules.dwell_ms, entity.time());
        if let Some(visit) = &mut entity.visit {
            self.rooms.touch(visit.room);
            if has_stayed && !std::mem::replace(&mut visit.has_dwelled, true) {
                self.rooms.sightings.push(Sighting::Dwelled { entity: fix.entity.clone(), at });
                // It has now been said to be here, so its next visit cannot have begun earlier.
                entity.drift.iter_mut().for_each(|drift| drift.begins = at);
            }
        }
        true
    }

    /// Begins to route every entity by a new map.
    pub(crate) fn redraw(&mut self, layout: Arc<Layout>) {
        (self.rooms.layout, self.unrouted) = (layout, self.entities.keys().cloned().collect());
        self.reroute();
    }

    /// Goes on with that.
    pub(crate) fn reroute(&mut self) {
        for id in self.unrouted.split_off(self.unrouted.len().saturating_sub(REDRAWN_AT_ONCE)) {
            self.route_again(&id);
        }
    }

    /// What was spawned in a room does not outlive its place there.
    fn route_again(&mut self, id: &Arc<str>) {
        let Some(entity) = self.entities.get_mut(id) else { return };
        self.rooms.place(id, entity, Leaving::Redrawn);
        if entity.is_spawned() && entity.visit.is_none() {
            self.remove(id, Leaving::Redrawn);
        }
    }

    /// Forgets an entity at a key's request, and returns whether there was one that it may. One that `has_left` may be
    /// known only to the state, by the time of its last exit.
    pub(crate) fn forget(&mut self, id: &str, grant: &Grant, has_left: bool) -> bool {
        let is_theirs =
            grant.scope.covers(Scope::Network(self.rooms.layout.id())) || grant.entity.as_deref() == Some(id);
        let may = match self.entities.get(id) {
            Some(entity) if entity.visit.is_some() => self.answers_to(entity, grant),
            Some(entity) => is_theirs || entity.sender.as_deref() == Some(grant),
            None => is_theirs && has_left,
        };
        if may {
            let why = Leaving::Removed;
            let out = self.remove(id, why).unwrap_or_else(|| Sighting::Out { entity: id.into(), at: Time(0), why });
            self.rooms.sightings.push(out);
        }
        may
    }

    /// The caller commits the sighting.
    pub(super) fn remove(&mut self, id: &str, why: Leaving) -> Option<Sighting> {
        let mut entity = self.entities.remove(id)?;
        self.attribute_bytes -= weight(entity.attributes.as_ref());
        self.rooms.leave(id, &mut entity, why)
    }

    /// The caller commits the sighting, and has checked that the name is free.
    pub(super) fn spawn(&mut self, id: String, room: RoomIx, spawned: Spawned, at: Time) -> Sighting {
        let (name, mut entity) = (Arc::from(&*id), Entity::spawned(spawned.clone(), at));
        let (room, door) = (self.rooms.layout.room_id(room).number, self.rooms.layout.door(room));
        self.rooms.join(&name, &mut entity, room, at);
        self.keep(name, entity);
        Sighting::In { entity: id, room, door, since: at, at, why: Leaving::Moved, spawned: Some(spawned.into()) }
    }

    /// When [`Tracker::time_out`] or [`Tracker::reroute`] next has something to do.
    pub(super) fn next_work(&self) -> Option<u64> {
        if self.unrouted.is_empty() { self.next_alarm() } else { Some(0) }
    }

    fn next_alarm(&self) -> Option<u64> {
        self.alarms.peek().map(|Reverse((at, _))| *at)
    }

    /// Looks at up to `most` of the entities that may have fallen silent.
    pub(crate) fn time_out(&mut self, now: u64, most: usize) {
        for _ in 0..most {
            let due = self.next_alarm().filter(|&at| at <= now).and_then(|_| self.alarms.pop());
            let Some(Reverse((alarm, id))) = due else { return };
            match self.entities.get_mut(&id).filter(|entity| entity.alarm == alarm) {
                Some(entity) if entity.deadline > now => {
                    entity.alarm = entity.deadline;
                    self.alarms.push(Reverse((entity.alarm, id)));
                }
                Some(_) => {
                    let out = self.remove(&id, Leaving::TimedOut);
                    self.rooms.sightings.extend(out);
                }
                None => {}
            }
        }
    }
}
