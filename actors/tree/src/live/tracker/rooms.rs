//! Who is in each room, and when an entity has crossed from one to another.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use wardroom_space::{Point, RoomIx};
use wardroom_state::{Grant, Leaving, PlaceNumber, Sighting, Time};

use super::entity::{Drift, Entity, Visit};
use crate::Layout;

/// An entity that is within the margin crosses all the same, once it has kept to the other side for this long and this
/// many fixes. Jitter that drifts does that too, so it must also be two margins from where it last crossed.
const SETTLED_MS: u64 = 30_000;
const SETTLED_FIXES: u32 = 20;
/// After this long it crosses even so, or someone who steps back into a small room would never be found there.
const STAYED_MS: u64 = 300_000;

/// Who is in a room.
#[derive(Default)]
pub(in crate::live) struct Crowd {
    /// In the order of their coming.
    pub(in crate::live) members: BTreeMap<u64, Arc<str>>,
    pub(in crate::live) spawned: usize,
    /// It changes whenever any of them does.
    pub(in crate::live) version: u64,
}

impl Crowd {
    pub(in crate::live) fn tracked(&self) -> usize {
        self.members.len() - self.spawned
    }
}

/// The part of a tracker that changes while one entity is in hand.
pub(super) struct Rooms {
    pub(super) layout: Arc<Layout>,
    pub(super) crowds: HashMap<PlaceNumber, Crowd>,
    pub(super) counter: u64,
    pub(super) sightings: Vec<Sighting>,
    /// The rooms that have got their first tracked entity.
    pub(super) woken: Vec<PlaceNumber>,
}

pub(super) fn may_enter(layout: &Layout, grant: &Grant, room: RoomIx) -> bool {
    grant.may_enter(layout.room_scope(room), &layout.atlas().room(room).audience)
}

impl Rooms {
    pub(super) fn touch(&mut self, room: PlaceNumber) -> &mut Crowd {
        self.counter += 1;
        let crowd = self.crowds.entry(room).or_default();
        crowd.version = self.counter;
        crowd
    }

    pub(super) fn join(&mut self, id: &Arc<str>, entity: &mut Entity, room: PlaceNumber, since: Time) {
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

    pub(super) fn leave(&mut self, id: &str, entity: &mut Entity, why: Leaving) -> Option<Sighting> {
        let sighting = entity.visit.map(|_| Sighting::Out { entity: id.to_owned(), at: entity.time(), why });
        self.part(entity);
        sighting
    }

    /// Works out an entity's room afresh. A fix counts towards its settling, and a redrawn map does not.
    pub(super) fn place(&mut self, id: &Arc<str>, entity: &mut Entity, why: Leaving) {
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
        let mut drift = known.unwrap_or(Drift { to: number, since: at, begins: at, fixes: 0 });
        drift.fixes = drift.fixes.saturating_add(u32::from(why == Leaving::Moved));
        let is_near = |other: Point| other.distance_m(point) < 2.0 * layout.network().presence.margin_m;
        let wait_ms = if entity.crossed.is_some_and(is_near) { STAYED_MS } else { SETTLED_MS };
        let is_settled = drift.fixes >= SETTLED_FIXES && at.0 - drift.since.0 >= wait_ms;
        // With a street between two rooms, the very edge of each is clear of the other.
        let is_back = entity.cleared.iter().any(|&(room, there)| room == number && is_near(there));
        if has_lost_room || is_overtaken || is_settled {
            entity.cleared.clear();
        } else if !is_back && layout.atlas().is_clear(point, [from, to], &may_enter) {
            let left = entity.visit.map(|visit| visit.room);
            entity.cleared.retain(|&(room, there)| room != left && is_near(there));
            entity.cleared.reserve_exact(1);
            entity.cleared.push((left, point));
        } else {
            entity.drift = Some(drift);
            return;
        }
        let door = to.map(|room| layout.door(room));
        let out = self.leave(id, entity, why);
        (entity.drift, entity.crossed) = (None, Some(point));
        let Some((room, door)) = number.zip(door) else { return self.sightings.extend(out) };
        self.join(id, entity, room, drift.begins);
        self.sightings.push(Sighting::In {
            entity: id.to_string(),
            room,
            door,
            since: drift.begins,
            at,
            why,
            spawned: None,
        });
    }
}
