//! Which bookings belong in a place's list, and which a new version of the network would leave with no place.

use std::collections::BTreeMap;

use wardroom_raft::{View, now};
use wardroom_space::Level;
use wardroom_space::modules::calendar::Calendar;
use wardroom_state::modules::calendar::{Booking, BookingId};
use wardroom_state::{Among, RoomId, StoreError, Time};

use crate::Layout;
use crate::modules::{ModuleError, Party};

const EXAMINED_MAX: usize = 100_000;

/// The bookings that are examined for a list, each with whether it belongs in it. A room's has those of what it shares.
pub fn listed<'a>(
    party: &'a Party<'a>,
    level: Level,
    resource: Option<&'a str>,
    is_cancelled: bool,
    after: (Time, Option<BookingId>),
) -> Result<impl Iterator<Item = Result<(bool, Booking), StoreError>> + use<'a>, ModuleError> {
    let layout = party.layout;
    let (community, calendar) = match level {
        Level::Network => (None, None),
        Level::Community(community) => (Some(community), None),
        Level::Room(room) => (Some(room.community), Some(party.module::<Calendar>(level)?)),
    };
    let resource = resource.map(|name| calendar.and_then(|it| it.resource(name)).map_or(name, |(id, _)| id));
    let number = community.map(|community| layout.number_of_community(community));
    let shared = calendar.filter(|it| matches!(level, Level::Room(room) if it.is_shared(layout.atlas(), room)));
    let among = match (level, number) {
        _ if !party.is_staff() => Among::Owner(layout.id(), &party.owner),
        (Level::Room(room), _) if shared.is_none() => Among::Room(layout.room_id(room)),
        (_, Some(number)) => Among::Room(RoomId { network: layout.id(), number }),
        (_, None) => Among::Network(layout.id()),
    };
    let belongs = move |it: &Booking| {
        let is_shared = shared.is_some_and(|own| own.resources.contains_key(&it.hold.resource));
        let is_here = !matches!(level, Level::Room(room) if layout.room_id(room) != it.stamp.room && !is_shared);
        party.sees::<Calendar>(&it.stamp)
            && is_here
            && number.is_none_or(|number| number == it.hold.community)
            && resource.is_none_or(|resource| resource.eq_ignore_ascii_case(&it.hold.resource))
    };
    Ok(party.view.bookings(among, is_cancelled, after).map(move |it| it.map(|it| (belongs(&it), it))))
}

pub(super) fn stranded(view: &View, old: &Layout, new: &Layout) -> Result<Vec<String>, StoreError> {
    let has = |layout: &Layout, it: &Booking| {
        let calendar = layout.atlas().module::<Calendar>(Level::Room(layout.find_room(it.stamp.room.number)?));
        Some(calendar.is_none_or(|own| own.resources.keys().any(|id| id.eq_ignore_ascii_case(&it.hold.resource))))
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for booking in view.bookings(Among::Network(old.id()), false, (now(), None)).take(EXAMINED_MAX) {
        let it = booking?;
        if has(old, &it) == Some(true) && has(new, &it) != Some(true) {
            let still_holds =
                it.hold.is_shared && has(new, &it).is_none() && new.find_community(it.hold.community).is_some();
            let path = old.path_of(it.stamp.room.number).unwrap_or_default();
            *counts.entry((path, it.hold.resource, still_holds)).or_default() += 1;
        }
    }
    let told = |((path, resource, still_holds), count)| {
        let fate = match still_holds {
            true => format!(
                "{path} goes, and its bookings ahead ({count}) still hold the shared `{resource}`, unseen by the staff"
            ),
            false => format!(
                "`{resource}` of {path} goes, and its bookings ahead ({count}) hold nothing that takes its place"
            ),
        };
        fate + "; move or cancel them"
    };
    Ok(counts.into_iter().map(told).collect())
}
