//! `calendar`: which times are free, and which bookings may be made. Whether a time is still free is for the state to say.

mod lists;
mod tools;

use serde::Deserialize;
use wardroom_raft::{View, random};
use wardroom_space::modules::Module as _;
use wardroom_space::modules::calendar::{Calendar, Resource};
use wardroom_space::{Level, RoomIx};
use wardroom_state::modules::calendar::{Booking, BookingId, Change, Hold, LENGTH_MS};
use wardroom_state::{StoreError, Time};

pub use self::lists::listed;
use super::{Fields, Module, ModuleError, Party, words};
use crate::{parse_local, rfc3339};

pub(super) const MODULE: Module = Module { expand, losses: lists::stranded, ..Module::new(Calendar::NAME, tools::ALL) };

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
const NAME_BYTES_MAX: usize = 200;
const NOTE_BYTES_MAX: usize = 2000;

/// What someone asks to book. For a move, what is absent stays as it is.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    /// An id or a name. It may be absent if there is only one.
    pub resource: Option<String>,
    /// In RFC 3339, or on the room's clock.
    pub start: Option<String>,
    /// The same; by default, one slot later.
    pub end: Option<String>,
    /// Whom the staff should expect.
    pub name: Option<String>,
    /// What it is for.
    pub note: Option<String>,
}

/// A time at which a resource is free.
pub struct Slot<'a> {
    /// Its start and end.
    pub time: [Time; 2],
    /// The resource's id.
    pub resource: &'a str,
}

fn expand(view: &View, fields: &mut Fields) -> Result<(), StoreError> {
    let Some(id) = fields.get("booking_id").and_then(|id| BookingId::parse(id.as_str()?)) else { return Ok(()) };
    let hold = view.booking(id)?.map(|booking| booking.hold);
    let [start, end] = [0, 1].map(|at| hold.as_ref().map(|hold| rfc3339(hold.time[at])));
    let added = [("resource", hold.map(|hold| hold.resource)), ("start", start), ("end", end)];
    fields.extend(added.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

fn resource<'a>(calendar: &'a Calendar, name: Option<&str>) -> Result<(&'a String, &'a Resource), ModuleError> {
    let only = calendar.resources.iter().next().filter(|_| calendar.resources.len() == 1);
    name.map_or(only, |name| calendar.resource(name)).ok_or_else(|| {
        let known: Vec<_> = calendar.resources.keys().take(50).map(String::as_str).collect();
        format!("`resource` must be one of: {}", known.join(", ")).into()
    })
}

/// Whether a guest's limits apply. A backend is trusted with what it books for a user, and the user's own words are not.
fn is_limited(party: &Party<'_>) -> bool {
    party.is_guest() || (party.agent.is_some() && !party.is_staff())
}

/// The first and the last time at which a booking of theirs may start.
fn window(party: &Party<'_>, calendar: &Calendar) -> [u64; 2] {
    let now = party.now.0;
    if is_limited(party) { [now + calendar.notice_ms, now + calendar.horizon_ms] } else { [now, u64::MAX] }
}

fn hold_of(party: &Party<'_>, room: RoomIx, calendar: &Calendar, resource: &str, time: [u64; 2]) -> Hold {
    let community = party.layout.community_number(room);
    Hold {
        community,
        resource: resource.to_owned(),
        is_shared: calendar.is_shared(party.layout.atlas(), room),
        time: time.map(Time),
    }
}

/// The free slots that start from one time up to another, by time and then by resource.
pub fn free_slots<'a>(
    party: &'a Party<'a>,
    room: RoomIx,
    only: Option<&str>,
    [from, to]: [Time; 2],
) -> Result<impl Iterator<Item = Result<Slot<'a>, StoreError>> + use<'a>, ModuleError> {
    let calendar = party.module::<Calendar>(Level::Room(room))?;
    if to.0.saturating_sub(from.0) > LENGTH_MS[1] + DAY_MS {
        return Err(ModuleError::Invalid("ask for at most 31 days at a time".into()));
    }
    let only = only.map(|name| resource(calendar, Some(name))).transpose()?.map(|(id, _)| id);
    let [first, last] = window(party, calendar);
    let (from, to) = (from.0.max(first), to.0.min(last.saturating_add(1)));
    let goes = party.view.pop_up(party.layout.room_id(room))?.map_or(u64::MAX, |pop_up| pop_up.until.0);
    let day = move |from: u64| {
        let mut free = Vec::new();
        for (id, resource) in calendar.resources.iter().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
            let open = calendar.availability(party.layout.atlas(), room, resource);
            let slots: Vec<_> = open.slots([from, to.min(from + DAY_MS)]).filter(|slot| slot[1] <= goes).collect();
            let Some(span) = slots.first().zip(slots.last()).map(|(first, last)| [first[0], last[1]]) else { continue };
            let taken = party.view.taken(party.layout.room_id(room), &hold_of(party, room, calendar, id, span))?;
            let is_free = |[start, end]: &[Time; 2]| !taken.iter().any(|other| other[0] < *end && *start < other[1]);
            free.extend(
                slots.into_iter().map(|it| it.map(Time)).filter(is_free).map(|time| Slot { time, resource: id }),
            );
        }
        free.sort_by_key(|slot| (slot.time[0], slot.resource));
        Ok(free)
    };
    let flat =
        |day: Result<Vec<_>, _>| day.map_or_else(|error| vec![Err(error)], |it| it.into_iter().map(Ok).collect());
    Ok((from..to).step_by(DAY_MS as usize).map(day).flat_map(flat))
}

/// Checks a wish against the room's hours and the party's limits.
fn hold(party: &Party<'_>, room: RoomIx, wish: &Wish, old: Option<&Hold>) -> Result<Hold, ModuleError> {
    let (calendar, zone) = (party.module::<Calendar>(Level::Room(room))?, party.layout.atlas().timezone(room));
    let (id, resource) = resource(calendar, wish.resource.as_deref().or(old.map(|old| &*old.resource)))?;
    let open = calendar.availability(party.layout.atlas(), room, resource);
    let read = |field, text: &Option<String>| text.as_ref().map(|it| parse_local(field, it, zone, true)).transpose();
    let start = read("start", &wish.start)?.or(old.map(|old| old.time[0])).ok_or("`start` is missing".to_owned())?.0;
    let slot = open.slots([start, start + 1]).next();
    let kept = old.filter(|_| !is_limited(party)).map(|old| start + old.time[1].0 - old.time[0].0);
    let end =
        read("end", &wish.end)?.map(|end| end.0).or(kept).or(slot.map(|it| it[1])).unwrap_or(start + open.slot_ms);
    let [first, last] = window(party, calendar);
    let goes = party.view.pop_up(party.layout.room_id(room))?.map(|pop_up| pop_up.until);
    let fault = match () {
        () if let Some(goes) = goes.filter(|goes| goes.0 < end) => {
            format!("the room is there only until {}", rfc3339(goes))
        }
        () if end <= start => "`end` must be after `start`".into(),
        () if !(LENGTH_MS[0]..=LENGTH_MS[1]).contains(&(end - start)) => {
            "a booking lasts from a minute to 31 days".into()
        }
        () if end <= party.now.0 => "that time has passed".into(),
        () if !open.covers([start, end]) => {
            format!("`{id}` is closed for some of that time; the clock there is {zone}'s")
        }
        () if is_limited(party) && !(first..=last).contains(&start) => {
            format!("a guest's booking must start from {} to {}", rfc3339(Time(first)), rfc3339(Time(last)))
        }
        () if is_limited(party) && slot != Some([start, end]) => "a guest books one of the free slots, whole".into(),
        () => return Ok(hold_of(party, room, calendar, id, [start, end])),
    };
    Err(ModuleError::Invalid(fault))
}

/// The change that makes a booking.
pub fn book(party: &Party<'_>, room: RoomIx, wish: Wish) -> Result<Change, ModuleError> {
    let booking = Booking {
        id: BookingId::new(party.layout.id(), party.now, random()),
        stamp: party.stamp(room),
        hold: hold(party, room, &wish, None)?,
        name: words("name", wish.name, NAME_BYTES_MAX)?,
        note: words("note", wish.note, NOTE_BYTES_MAX)?,
        agent: party.agent.map(str::to_owned),
        is_cancelled: false,
        changes: 0,
        updated: party.now,
    };
    let most = party.module::<Calendar>(Level::Room(room))?.per_guest;
    Ok(Change::Book { booking: booking.into(), most: is_limited(party).then_some(most) })
}

/// A booking that the party may see.
pub fn find(party: &Party<'_>, id: &str) -> Result<Booking, ModuleError> {
    let found = BookingId::parse(id.trim()).map(|id| party.view.booking(id)).transpose()?.flatten();
    let in_sight = |it: &Booking| party.viewer.may_see(party.layout, it.stamp.room, &it.stamp.owner, it.stamp.key);
    let booking = found.filter(in_sight).ok_or_else(|| ModuleError::Missing("booking", id.to_owned()))?;
    let room = party.layout.find_room(booking.stamp.room.number);
    room.map(|room| party.module::<Calendar>(Level::Room(room))).transpose()?;
    Ok(booking)
}

fn may_change(party: &Party<'_>, booking: &Booking) -> Result<(), ModuleError> {
    match is_limited(party) && booking.hold.time[0] <= party.now && !booking.is_cancelled {
        true => Err(ModuleError::Forbidden("the booking has begun, so only the staff can change it".into())),
        false => Ok(()),
    }
}

/// The change that moves a booking.
pub fn shift(party: &Party<'_>, booking: &Booking, wish: &Wish) -> Result<Change, ModuleError> {
    may_change(party, booking)?;
    let room = party.layout.find_room(booking.stamp.room.number).ok_or("its room has been removed".to_owned())?;
    Ok(Change::Move { id: booking.id, changes: booking.changes, hold: hold(party, room, wish, Some(&booking.hold))? })
}

/// The change that cancels one.
pub fn cancel(party: &Party<'_>, booking: &Booking) -> Result<Change, ModuleError> {
    may_change(party, booking).map(|()| Change::Cancel { id: booking.id })
}
