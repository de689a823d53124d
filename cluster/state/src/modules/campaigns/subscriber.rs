//! Who wants messages, and from which rooms. A person has one record in a network, so no campaign finds them twice.

use serde::{Deserialize, Serialize};
use serde_json::json;
use wardroom_space::Point;
use wardroom_space::modules::campaigns::Cap;

use super::{Part, Stamp, table};
use crate::machine::{Fault, Tx};
use crate::table::Slot;
use crate::{KeyId, NetworkId, Order, Owner, PlaceNumber, Read, Refusal, RoomId, State, StoreError, Time};

const ROOMS_MAX: usize = 100;
const PEOPLE_OF_ENTITY_MAX: usize = 16;

/// A person's subscription to one room. What one branch knows of them is not another's to see or change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    /// The room.
    pub room: PlaceNumber,
    /// The key that made it.
    pub key: KeyId,
    /// Those of the room's audiences that this key was in.
    pub audience: Vec<String>,
    /// Where they said that they are.
    pub location: Option<Point>,
    /// The entity that stands for them.
    pub entity: Option<String>,
    /// When they opted out of it. It is kept, so that it is not made again unasked.
    pub left: Option<Time>,
}

/// A person who has subscribed, or opted out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscriber {
    /// Who.
    pub owner: Owner,
    /// Their rooms, the oldest first.
    pub rooms: Vec<Membership>,
    /// When they opted out of everything, unless they have come back to some room since.
    pub opted_out: Option<Time>,
    /// The latest rooms and communities that they have opted out of, or the whole, subscribed there or not, the oldest first.
    pub refused: Vec<PlaceNumber>,
    /// When they were sent their latest messages, oldest first.
    pub sent: Vec<Time>,
}

impl Subscriber {
    fn new(owner: &Owner) -> Self {
        Self { owner: owner.clone(), rooms: Vec::new(), opted_out: None, refused: Vec::new(), sent: Vec::new() }
    }

    /// Whether they want a room's messages.
    pub fn wants(&self, room: PlaceNumber) -> bool {
        self.rooms.iter().any(|it| it.room == room && it.left.is_none())
    }

    /// Whether one more message now would be over a cap.
    pub fn is_capped(&self, cap: Option<Cap>, now: Time) -> bool {
        cap.is_some_and(|cap| self.sent.iter().filter(|at| at.0 + cap.per_ms > now.0).count() >= cap.messages as usize)
    }

    fn entity_slots(&self, network: NetworkId) -> Vec<Slot> {
        let entities = self.rooms.iter().filter_map(|it| it.entity.as_ref());
        entities.map(|entity| self.owner.slot(table(network, Part::Entities).and_hash(entity))).collect()
    }
}

/// A request to subscribe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joining {
    /// Who, and to which room.
    pub stamp: Stamp,
    /// That room's community.
    pub community: PlaceNumber,
    /// Those of the room's audiences that the key is in.
    pub audience: Vec<String>,
    /// Replaces their location there.
    pub location: Option<Point>,
    /// Replaces their entity there.
    pub entity: Option<String>,
    /// Whether they have asked to, though they had opted out.
    pub rejoins: bool,
}

/// A place that someone opts out of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parting {
    /// The room or the community.
    pub place: PlaceNumber,
    /// Their rooms in it.
    pub rooms: Vec<PlaceNumber>,
}

fn slot(network: NetworkId, owner: &Owner) -> Slot {
    owner.slot(table(network, Part::Subscribers))
}

impl<S: Read> State<S> {
    /// A person's record.
    pub fn subscriber(&self, network: NetworkId, owner: &Owner) -> Result<Option<Subscriber>, StoreError> {
        self.get(slot(network, owner))
    }

    /// A network's subscribers in a fixed order, each with its place in that, which names nobody.
    pub fn subscribers(
        &self,
        network: NetworkId,
        after: Option<&[u8]>,
    ) -> impl Iterator<Item = Result<(Vec<u8>, Subscriber), StoreError>> + use<'_, S> {
        let all = table(network, Part::Subscribers);
        self.scan(&all, after, Order::Ascending).map(move |pair| {
            let (key, value) = pair?;
            Ok((key.get(all.0.len()..).unwrap_or_default().to_vec(), crate::decode(&value)?))
        })
    }

    /// The subscribers that an entity stands for.
    pub fn people_of(&self, network: NetworkId, entity: &str) -> Result<Vec<Owner>, StoreError> {
        self.records(&table(network, Part::Entities).and_hash(entity), None, Order::Ascending).collect()
    }
}

impl Tx<'_> {
    pub(super) fn keep_subscriber(&mut self, network: NetworkId, subscriber: &Subscriber) {
        self.put(slot(network, &subscriber.owner), subscriber);
    }

    pub(super) fn subscribe(&mut self, joining: Joining) -> Result<(), Fault> {
        let Joining { stamp, community, audience, location, entity, rejoins } = joining;
        let RoomId { network, number: room } = stamp.room;
        self.live_room(stamp.room)?;
        let mut it = self.subscriber(network, &stamp.owner)?.unwrap_or_else(|| Subscriber::new(&stamp.owner));
        let has_left = it.rooms.iter().any(|known| known.room == room && known.left.is_some())
            || (!it.wants(room)
                && it.refused.iter().any(|place| [room, community, PlaceNumber::WHOLE].contains(place)));
        // So that loading a list of customers again cannot undo what one of them asked for.
        if (it.opted_out.take().is_some() || has_left) && !rejoins {
            let detail = "this person has opted out; if they have asked to come back, say so with `rejoin`".into();
            return Err(Refusal::Clash { code: "opted_out", detail }.into());
        }
        if !it.wants(room) {
            self.report_event(&stamp, "subscription.created", json!({}))?;
        }
        it.entity_slots(network).into_iter().for_each(|slot| self.delete(slot));
        if entity
            .as_ref()
            .map(|it| self.people_of(network, it))
            .transpose()?
            .is_some_and(|it| it.len() >= PEOPLE_OF_ENTITY_MAX)
        {
            return Err(Refusal::TooMany { what: "subscribers for one entity", limit: PEOPLE_OF_ENTITY_MAX }.into());
        }
        let new = Membership { room, key: stamp.key, audience, location, entity, left: None };
        match it.rooms.iter_mut().find(|known| known.room == room) {
            Some(old) => {
                let (location, entity) = (new.location.or(old.location), new.entity.clone().or(old.entity.take()));
                *old = Membership { location, entity, ..new };
            }
            None => {
                for known in std::mem::take(&mut it.rooms) {
                    it.rooms.extend(self.is_live(RoomId { network, number: known.room })?.then_some(known));
                }
                it.rooms.push(new);
            }
        }
        if it.rooms.len() > ROOMS_MAX {
            return Err(Refusal::TooMany { what: "subscriptions for one person", limit: ROOMS_MAX }.into());
        }
        it.entity_slots(network).into_iter().for_each(|slot| self.put(slot, &it.owner));
        self.keep_subscriber(network, &it);
        Ok(())
    }

    pub(super) fn opt_out(&mut self, stamp: &Stamp, from: Option<Parting>) -> Result<(), Fault> {
        let (network, now) = (stamp.room.network, Some(self.now));
        let old = self.subscriber(network, &stamp.owner)?.unwrap_or_else(|| Subscriber::new(&stamp.owner));
        let mut it = Subscriber { opted_out: old.opted_out.or(now.filter(|_| from.is_none())), ..old.clone() };
        for known in
            it.rooms.iter_mut().filter(|known| from.as_ref().is_none_or(|from| from.rooms.contains(&known.room)))
        {
            known.left = known.left.or(now);
        }
        let place = from.as_ref().map_or(PlaceNumber::WHOLE, |from| from.place);
        it.refused.extend(Some(place).filter(|place| !old.refused.contains(place)));
        it.refused.drain(..it.refused.len().saturating_sub(ROOMS_MAX));
        if it != old {
            self.keep_subscriber(network, &it);
            self.report_event(stamp, "subscription.ended", json!({ "opted_out": from.is_none() }))?;
        }
        Ok(())
    }

    pub(super) fn forget_subscriber(&mut self, network: NetworkId, owner: &Owner) -> Result<(), Fault> {
        let entities = self.subscriber(network, owner)?.into_iter().flat_map(|it| it.entity_slots(network));
        entities.chain([slot(network, owner)]).for_each(|slot| self.delete(slot));
        Ok(())
    }
}
