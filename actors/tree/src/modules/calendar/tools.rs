//! Finding a time and booking it, in chat. Every time that a model reads or writes is on its room's clock.

use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_space::modules::calendar::Calendar;
use wardroom_space::{Level, RoomIx};
use wardroom_state::Time;
use wardroom_state::modules::calendar::{Booking, Change, Hold};

use super::{DAY_MS, Wish};
use crate::calendar::local;
use crate::modules::{Called, Party, Tool, arguments};
use crate::parameters::{object, text};
use crate::{Layout, parse_local};

const BOOK: &[&str] = &["calendar.book"];
const LISTED_MAX: usize = 40;
const EXAMINED_MAX: usize = 10_000;
const TIME: &str = "A local time, such as 2030-05-01T10:00.";

pub(super) const ALL: &[Tool] = &[
    Tool {
        name: "calendar__slots",
        capabilities: &["calendar.read", "calendar.book"],
        description: "List the next free times that can be booked here.",
        parameters: |layout, room| {
            let from = text("The local date or time to start at, such as 2030-05-01. By default, now.");
            object(&[], json!({ "resource": resource(layout, room), "from": from }))
        },
        call: slots,
    },
    Tool {
        name: "calendar__list",
        capabilities: &["calendar.read", "calendar.book"],
        description: "List the bookings that lie ahead: this person's own or, for the staff, all of this room's.",
        parameters: |_, _| object(&[], json!({})),
        call: list,
    },
    Tool {
        name: "calendar__book",
        capabilities: BOOK,
        description: "Book a free time, once the person has agreed to it.",
        parameters: |layout, room| {
            let (name, note) = (text("The person's name."), text("What it is for."));
            let end = text("Only if it is not one slot long.");
            let fields = json!({ "resource": resource(layout, room), "start": text(TIME), "end": end, "name": name, "note": note });
            object(&["resource", "start"], fields)
        },
        call: |party, room, given| changed(party, room, "Booked", super::book(party, room, arguments(given)?)?),
    },
    Tool {
        name: "calendar__move",
        capabilities: BOOK,
        description: "Move a booking to another free time.",
        parameters: |layout, room| {
            let fields =
                json!({ "id": text("The booking's id."), "start": text(TIME), "resource": resource(layout, room) });
            object(&["id", "start"], fields)
        },
        call: |party, room, given| {
            let Named { id, start, resource } = arguments(given)?;
            let booking = super::find(party, &id)?;
            let room = party.layout.find_room(booking.stamp.room.number).unwrap_or(room);
            changed(party, room, "Moved", super::shift(party, &booking, &Wish { start, resource, ..Wish::default() })?)
        },
    },
    Tool {
        name: "calendar__cancel",
        capabilities: BOOK,
        description: "Cancel a booking.",
        parameters: |_, _| object(&["id"], json!({ "id": text("The booking's id.") })),
        call: |party, room, given| {
            let booking = super::find(party, &arguments::<Named>(given)?.id)?;
            changed(party, room, "Cancelled", super::cancel(party, &booking)?)
        },
    },
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    resource: Option<String>,
    from: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    id: String,
    start: Option<String>,
    resource: Option<String>,
}

fn resource(layout: &Layout, room: RoomIx) -> Value {
    let all = layout.atlas().module::<Calendar>(Level::Room(room)).into_iter().flat_map(|it| &it.resources);
    let names: Vec<_> = all.clone().filter_map(|(id, it)| Some(format!("{id}: {}", it.name.as_ref()?))).collect();
    json!({ "type": "string", "enum": Vec::from_iter(all.map(|(id, _)| id)), "description": names.join("; ") })
}

/// The offset tells apart the two hours that a change of the clocks gives one name.
fn span(party: &Party<'_>, room: RoomIx, [start, end]: [Time; 2]) -> String {
    let [start, end] = [start, end].map(|time| local(time, party.layout.atlas().timezone(room)));
    let until = if start.date() == end.date() { "%H:%M" } else { "%Y-%m-%dT%H:%M" };
    format!("{} until {}", start.strftime("%a %Y-%m-%dT%H:%M%:z"), end.strftime(until))
}

fn changed(party: &Party<'_>, room: RoomIx, done: &str, change: Change) -> Called {
    let told =
        |id, hold: &Hold| format!("{done}: {}, {}. Its id is {id}.", hold.resource, span(party, room, hold.time));
    let said = match &change {
        Change::Book { booking, .. } => told(booking.id, &booking.hold),
        Change::Move { id, hold, .. } => told(*id, hold),
        _ => format!("{done}."),
    };
    Ok((Some(change.into()), said))
}

fn slots(party: &Party<'_>, room: RoomIx, given: Value) -> Called {
    let (Search { resource, from }, zone) = (arguments(given)?, party.layout.atlas().timezone(room));
    let from = from.map(|it| parse_local("from", &it, zone, false)).transpose()?.unwrap_or_default().max(party.now);
    let free = super::free_slots(party, room, resource.as_deref(), [from, Time(from.0 + 31 * DAY_MS)])?;
    let lines = free.take(LISTED_MAX).map(|it| it.map(|it| format!("{}: {}", it.resource, span(party, room, it.time))));
    let lines = lines.collect::<Result<Vec<_>, _>>()?;
    let last = match lines.len() {
        0 => "Nothing can be booked in the 31 days from then.",
        LISTED_MAX => "\nThere may be more; ask again from a later time.",
        _ => "",
    };
    Ok((None, lines.join("\n") + last))
}

fn list(party: &Party<'_>, room: RoomIx, _: Value) -> Called {
    let level = if party.is_staff() { Level::Room(room) } else { Level::Network };
    let (all, mut lines) =
        (super::listed(party, level, None, false, (party.now, None))?.take(EXAMINED_MAX), Vec::new());
    for booking in all.filter(|it| !matches!(it, Ok((false, _)))).take(LISTED_MAX) {
        let (_, Booking { id, stamp, hold, name, note, .. }) = booking?;
        let room = party.layout.find_room(stamp.room.number).unwrap_or(room);
        let (time, at) = (span(party, room, hold.time), party.path_of(&stamp));
        lines.push(json!({ "id": id.to_string(), "room": at, "resource": hold.resource, "time": time, "name": name, "note": note }).to_string());
    }
    Ok((None, if lines.is_empty() { "There are none.".into() } else { lines.join("\n") }))
}
