//! Who is in a place, or near a point, as far as a key may know.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_live::Kind;
use wardroom_space::Point;
use wardroom_state::{Grant, PlaceNumber, Scope, Time};

use super::cast::Cast;
use super::tracker::{Entity, Tracker};
use crate::Layout;

/// A little under the length of a degree of latitude, so that nothing within reach is passed over.
const DEGREE_M: f64 = 111_000.0;

/// A place in the order of a census: distance, name and room.
pub type Cursor = (u64, Arc<str>, u32);

/// A question about who is where.
#[derive(Clone, Serialize, Deserialize)]
pub struct Census {
    /// The place.
    pub under: Scope,
    /// Only the entity of this name.
    pub entity: Option<String>,
    /// Only those within so many metres of a point, nearest first.
    pub near: Option<(Point, f64)>,
    /// Where the last page ended.
    pub after: Option<Cursor>,
    /// How many at most.
    pub limit: usize,
}

/// An entity, as its host knows it.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    /// Its place in the order, which holds its name.
    pub cursor: Cursor,
    /// What it is.
    pub kind: Kind,
    /// Its room's path.
    pub room: Option<String>,
    /// None if it has sent no fix since this host took over.
    pub point: Option<Point>,
    /// The time of its last fix.
    pub time: Time,
    /// The time of its first fix in that room.
    pub since: Option<Time>,
    /// An object.
    pub attributes: Option<Arc<Value>>,
}

impl Census {
    pub(super) fn take<'a>(
        &self,
        layout: &Layout,
        grant: &Grant,
        tracker: &'a Tracker,
        casts: impl Iterator<Item = &'a Cast>,
        now: Time,
    ) -> Vec<Seen> {
        let whole = Scope::Network(layout.id());
        let is_shown = |room: Option<PlaceNumber>| match room.and_then(|room| layout.find_room(room)) {
            Some(room) => {
                let scope = layout.room_scope(room);
                self.under.covers(scope) && grant.may_enter(scope, &layout.atlas().room(room).audience)
            }
            None => self.under == whole && grant.scope.covers(whole),
        };
        let entities: Box<dyn Iterator<Item = (&Arc<str>, &Entity)>> = match (&self.entity, self.under) {
            (Some(id), _) => Box::new(tracker.entities.get_key_value(&**id).into_iter()),
            (None, Scope::Room(_, _, room)) => {
                let members = tracker.crowd(room).into_iter().flat_map(|crowd| crowd.members.values());
                Box::new(members.filter_map(|id| tracker.entities.get_key_value(id)))
            }
            (None, _) => Box::new(tracker.entities.iter()),
        };
        let entities = entities.map(|(id, it)| (id, it.visit.map(|visit| visit.room), it.point, Some(it)));
        let bodies = casts.filter(|_| self.entity.is_none()).flat_map(|cast| {
            cast.bodies().map(|(name, point)| (name, Some(cast.number), Some(point), None::<&Entity>))
        });
        let after = self.after.as_ref().map(|(distance, id, room)| (*distance, id, *room));
        let mut found = Vec::new();
        for (id, room, point, entity) in entities.chain(bodies) {
            let Some(distance) = self.distance(point) else { continue };
            let key = (distance.to_bits(), id, room.map_or(0, |room| room.0));
            if Some(key) > after && is_shown(room) {
                found.push((key, room, point, entity));
            }
        }
        if found.len() > self.limit {
            found.select_nth_unstable_by_key(self.limit, |it| it.0);
            found.truncate(self.limit);
        }
        found.sort_unstable_by_key(|it| it.0);
        let seen = found.into_iter().map(|((distance, id, number), room, point, entity)| Seen {
            cursor: (distance, Arc::clone(id), number),
            kind: entity.map_or(Kind::Agent, Entity::kind),
            room: room.and_then(|room| layout.path_of(room)),
            point,
            time: entity.map_or(now, Entity::time),
            since: entity.and_then(|it| Some(it.visit?.since)),
            attributes: entity.and_then(|it| it.attributes.clone()),
        });
        seen.collect()
    }

    /// Zero if no point was asked about, and none if this one is out of reach.
    fn distance(&self, point: Option<Point>) -> Option<f64> {
        let Some((centre, radius_m)) = self.near else { return Some(0.0) };
        let point = point.filter(|point| (point.lat() - centre.lat()).abs() * DEGREE_M <= radius_m)?;
        Some(centre.distance_m(point)).filter(|&distance| distance <= radius_m)
    }
}
