//! Turns fixes into sightings: where each entity is, since when, and when it has fallen silent.
//!
//! It does no I/O and reads no clock. Visits are timed by the fixes, and only silence by the host's clock.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_space::{Point, RoomIx};
use wardroom_state::{Grant, Leaving, PlaceNumber, Presence, Refusal, Scope, Sighting, Spawned, Time};

use crate::Layout;

/// Every entity is held in its host's memory.
pub(super) const ENTITIES_MAX: usize = 500_000;
/// So are their attributes, which take many times what they do as JSON.
const ATTRIBUTES_BYTES_MAX: usize = 512 << 20;
/// How many entities are routed by a new map at a time.
const REDRAWN_AT_ONCE: usize = 2000;
/// An entity that is within the margin crosses all the same, once it has kept to the other side for this long and this
/// many fixes. Jitter that drifts does that too, so it must also be two margins from where it last crossed.
const SETTLED_MS: u64 = 30_000;
const SETTLED_FIXES: u32 = 20;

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

pub(super) struct Entity {
    /// None until its first fix since this host took over.
    pub(super) point: Option<Point>,
    pub(super) time_us: u64,
    pub(super) attributes: Option<Arc<Value>>,
    pub(super) visit: Option<Visit>,
    /// The rights of whoever last sent it, by which it is routed. None if it was spawned.
    sender: Option<Arc<Grant>>,
    /// When it times out, and when it is next looked at for that.
    deadline: u64,
    alarm: u64,
    drift: Option<Drift>,
    /// Where it last crossed a border.
    crossed: Option<Point>,
}

#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub(super) room: PlaceNumber,
    pub(super) since: Time,
    has_dwelled: bool,
    /// Its place in the room's crowd.
    rank: u64,
}

/// The latest fixes, which all lay in another room, or outside, but too near the border to count.
#[derive(Clone, Copy)]
struct Drift {
    to: Option<PlaceNumber>,
    since: Time,
    fixes: u32,
}

/// Who is in a room.
#[derive(Default)]
pub(super) struct Crowd {
    /// In the order of their coming.
    pub(super) members: BTreeMap<u64, Arc<str>>,
    pub(super) spawned: usize,
    /// It changes whenever any of them does.
    pub(super) version: u64,
}

impl Crowd {
    pub(super) fn tracked(&self) -> usize {
        self.members.len() - self.spawned
    }
}

impl Entity {
    pub(super) fn is_spawned(&self) -> bool {
        self.sender.is_none()
    }

    pub(super) fn time(&self) -> Time {
        Time(self.time_us / 1000)
    }

    pub(super) fn dwell_ms(&self) -> u64 {
        self.visit.map_or(0, |visit| self.time().0.saturating_sub(visit.since.0))
    }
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

/// Roughly the memory that an entity's attributes take.
fn weight(attributes: Option<&Arc<Value>>) -> usize {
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

/// The part of a tracker that changes while one entity is in hand.
struct Rooms {
    layout: Arc<Layout>,
    crowds: HashMap<PlaceNumber, Crowd>,
    counter: u64,
    sightings: Vec<Sighting>,
    /// The rooms that have got their first tracked entity.
    woken: Vec<PlaceNumber>,
}

fn may_enter(layout: &Layout, grant: &Grant, room: RoomIx) -> bool {
    grant.may_enter(layout.room_scope(room), &layout.atlas().room(room).audience)
}

impl Rooms {
    fn touch(&mut self, room: PlaceNumber) -> &mut Crowd {
        self.counter += 1;
        let crowd = self.crowds.entry(room).or_default();
        crowd.version = self.counter;
        crowd
    }

    fn join(&mut self, id: &Arc<str>, entity: &mut Entity, room: PlaceNumber, since: Time) {
        let crowd = self.touch(room);
        entity.visit = Some(Visit { room, since, has_dwelled: false, rank: crowd.version });
        crowd.members.insert(crowd.version, Arc::clone(id));
        crowd.spawned += usize::from(entity.is_spawned());
        if crowd.tracked() == 1 && !entity.is_spawned() {
            self.woken.push(room);
        }
    }

    fn part(&mut self, entity: &mut Entity) {
        let Some(visit) = entity.visit.take() else { return };
        let crowd = self.touch(visit.room);
        crowd.members.remove(&visit.rank);
        crowd.spawned -= usize::from(entity.is_spawned());
        if crowd.members.is_empty() {
            self.crowds.remove(&visit.room);
        }
    }

    fn leave(&mut self, id: &str, entity: &mut Entity, why: Leaving) -> Option<Sighting> {
        let sighting = entity.visit.map(|_| Sighting::Out { entity: id.to_owned(), at: entity.time(), why });
        self.part(entity);
        sighting
    }

    /// Works out an entity's room afresh. A fix counts towards its settling, and a redrawn map does not.
    fn place(&mut self, id: &Arc<str>, entity: &mut Entity, why: Leaving) {
        let layout = &self.layout;
        let from = entity.visit.and_then(|visit| layout.find_room(visit.room));
        let has_lost_room = entity.visit.is_some() && from.is_none();
        let Some((point, sender)) = entity.point.zip(entity.sender.as_deref()) else {
            let is_stranded = from.zip(entity.point).is_some_and(|(room, at)| !layout.atlas().room_covers(room, at));
            let out = (has_lost_room || is_stranded).then(|| self.leave(id, entity, why)).flatten();
            return self.sightings.extend(out);
        };
        let may_enter = |room| may_enter(layout, sender, room);
        let to = layout.atlas().room_at(point, &may_enter);
        if to == from && !has_lost_room {
            entity.drift = None;
            return;
        }
        let (number, at) = (to.map(|room| layout.room_id(room).number), entity.time());
        let known = entity.drift.filter(|it| it.to == number);
        // The margin is for fixes that wander, and it is the border that has moved.
        let is_overtaken = why == Leaving::Redrawn && known.is_none();
        let mut drift = known.unwrap_or(Drift { to: number, since: at, fixes: 0 });
        drift.fixes = drift.fixes.saturating_add(u32::from(why == Leaving::Moved));
        let is_settled = drift.fixes >= SETTLED_FIXES
            && at.0 - drift.since.0 >= SETTLED_MS
            && entity.crossed.is_none_or(|last| last.distance_m(point) >= 2.0 * layout.network().presence.margin_m);
        if !(has_lost_room || is_overtaken || is_settled || layout.atlas().is_clear(point, [from, to], &may_enter)) {
            entity.drift = Some(drift);
            return;
        }
        let door = to.map(|room| layout.door(room));
        let out = self.leave(id, entity, why);
        (entity.drift, entity.crossed) = (None, Some(point));
        let Some((room, door)) = number.zip(door) else { return self.sightings.extend(out) };
        self.join(id, entity, room, drift.since);
        self.sightings.push(Sighting::In {
            entity: id.to_string(),
            room,
            door,
            since: drift.since,
            at,
            why,
            spawned: None,
        });
    }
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
            tracker.rooms.place(&id, &mut entity, Leaving::Redrawn);
            tracker.keep(id, entity);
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
            self.entities.get_mut(&id).into_iter().for_each(|entity| self.rooms.place(&id, entity, Leaving::Redrawn));
        }
    }

    /// Forgets an entity at a key's request, and returns whether there was one that it may.
    pub(crate) fn forget(&mut self, id: &str, grant: &Grant) -> bool {
        let may = self.entities.get(id).is_some_and(|entity| self.answers_to(entity, grant));
        let out = may.then(|| self.remove(id, Leaving::Removed)).flatten();
        self.rooms.sightings.extend(out);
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

impl Entity {
    fn tracked(sender: Arc<Grant>, time_us: u64, deadline: u64) -> Self {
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
        }
    }

    fn spawned(Spawned { point, attributes, until }: Spawned, at: Time) -> Self {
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
        }
    }
}
