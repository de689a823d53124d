//! `calendar`: resources, free slots and bookings.

mod feeds;
mod ics;

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_space::Level;
use wardroom_space::modules::calendar::Calendar;
use wardroom_state::Time;
use wardroom_state::modules::calendar::{Booking, BookingId};
use wardroom_tree::modules::Party;
use wardroom_tree::modules::calendar::{self, Wish, listed};
use wardroom_tree::{Layout, midnight, parse_local};

use super::Whose;
use crate::gateway::extract::{Body, NoParams, Params, Segment};
use crate::gateway::openapi::{Param, Route};
use crate::gateway::routes::{ROOM, USER};
use crate::gateway::{Node, Reply};
use crate::service::{Caller, Page, Problem, Service, blocking, timestamp};

const WEEK_MS: u64 = 7 * 24 * 60 * 60 * 1000;
const RESOURCE: Param = ("resource", "string", "Only this resource's.");
const FROM: Param = ("from", "string", "The earliest start: RFC 3339, or a local date or time.");
const TO: Param = ("to", "string", "They start before this.");

pub(super) fn routes() -> Vec<Route> {
    let mut routes = vec![
        Route::new("GET /v1/calendar", show_calendar, "getCalendar", "See what a room has to book")
            .query([ROOM])
            .and(|it| it.requires_it()),
        Route::new("GET /v1/slots", slots, "listSlots", "List free slots")
            .query([ROOM])
            .and(|it| it.requires_it())
            .query([RESOURCE, FROM, TO])
            .paged(),
        Route::new("POST /v1/bookings", book, "book", "Book a resource"),
        Route::new("GET /v1/bookings", list, "listBookings", "List bookings, by their starts")
            .query([ROOM, RESOURCE, FROM, TO, ("cancelled", "boolean", "List the cancelled ones instead."), USER])
            .paged(),
        Route::new("GET /v1/bookings/{id}", show, "getBooking", "Get a booking").query([USER]),
        Route::new("PATCH /v1/bookings/{id}", shift, "moveBooking", "Move a booking").query([USER]),
        Route::new("DELETE /v1/bookings/{id}", cancel, "cancelBooking", "Cancel a booking").query([USER]),
    ];
    routes.extend(feeds::routes());
    routes
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Calendar")]
struct CalendarInfo {
    timezone: String,
    /// Whether the rooms of its community share these.
    shared: bool,
    resources: Vec<ResourceInfo>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Resource")]
struct ResourceInfo {
    id: String,
    name: String,
    slot_minutes: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Slot")]
struct SlotInfo {
    resource: String,
    start: String,
    end: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BookingRequest {
    /// A room's path.
    room: String,
    /// It may be left out if there is only one.
    resource: Option<String>,
    /// In RFC 3339 or, with no offset, on the room's clock.
    start: String,
    /// The same; by default, one slot later.
    end: Option<String>,
    /// Whom the staff should expect.
    name: Option<String>,
    note: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MoveRequest {
    resource: Option<String>,
    start: Option<String>,
    /// By default it keeps its length.
    end: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Booking")]
struct BookingInfo {
    id: String,
    room: String,
    #[serde(flatten)]
    slot: SlotInfo,
    /// The room's.
    timezone: String,
    /// `booked` or `cancelled`.
    state: &'static str,
    name: Option<String>,
    note: Option<String>,
    /// The agent that made it.
    agent: Option<String>,
    #[serde(flatten)]
    whose: Whose,
    created_at: String,
    updated_at: String,
}

impl SlotInfo {
    fn new(resource: String, time: [Time; 2]) -> Self {
        let [start, end] = time.map(timestamp);
        Self { resource, start, end }
    }
}

fn describe(party: &Party<'_>, booking: Booking) -> BookingInfo {
    let room = party.layout.find_room(booking.stamp.room.number);
    BookingInfo {
        id: booking.id.to_string(),
        room: party.path_of(&booking.stamp),
        slot: SlotInfo::new(booking.hold.resource, booking.hold.time),
        timezone: party.layout.atlas().timezone_at(room.map_or(Level::Network, Level::Room)).to_owned(),
        state: if booking.is_cancelled { "cancelled" } else { "booked" },
        name: booking.name,
        note: booking.note,
        agent: booking.agent,
        whose: (&booking.stamp.owner).into(),
        created_at: timestamp(booking.id.made()),
        updated_at: timestamp(booking.updated),
    }
}

/// Reads `from` and `to`, on the clock of a place.
fn period(layout: &Layout, level: Level, given: [Option<String>; 2]) -> Result<[Option<Time>; 2], Problem> {
    let read = |field, text: &Option<String>| {
        text.as_ref().map(|it| parse_local(field, it, layout.atlas().timezone_at(level), false)).transpose()
    };
    Ok([read("from", &given[0]).map_err(Problem::invalid)?, read("to", &given[1]).map_err(Problem::invalid)?])
}

async fn show_calendar(State(service): Node, caller: Caller, mut params: Params) -> Reply<CalendarInfo> {
    let room = params.text("room");
    params.finish()?;
    let (layout, room) = service.one_room(&caller, room.as_deref()).await?;
    let calendar = service.party(&layout, &caller).module::<Calendar>(Level::Room(room))?;
    let resources = calendar.resources.iter().map(|(id, it)| ResourceInfo {
        id: id.clone(),
        name: it.name.clone().unwrap_or_else(|| id.clone()),
        slot_minutes: it.slot_ms.unwrap_or(calendar.slot_ms) / 60_000,
    });
    let timezone = layout.atlas().timezone(room).to_owned();
    Ok(Json(CalendarInfo {
        timezone,
        shared: calendar.is_shared(layout.atlas(), room),
        resources: resources.collect(),
    }))
}

async fn slots(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<SlotInfo>> {
    let (paging, [room, resource, from, to]) =
        (params.paging()?, ["room", "resource", "from", "to"].map(|it| params.text(it)));
    params.finish()?;
    let (layout, room) = service.one_room(&caller, room.as_deref()).await?;
    let [from, to] = period(&layout, Level::Room(room), [from, to])?;
    let after =
        paging.after(|it| it.split_once('-').and_then(|(at, id)| Some((Time(at.parse().ok()?), id.to_owned()))))?;
    let page = blocking(move || {
        let party = service.party(&layout, &caller);
        let from = from.unwrap_or(party.now);
        let time = [after.as_ref().map_or(from, |after| from.max(after.0)), to.unwrap_or(Time(from.0 + WEEK_MS))];
        paging.collect(calendar::free_slots(&party, room, resource.as_deref(), time)?.map(|slot| {
            let calendar::Slot { time, resource } = slot?;
            let is_new = after.as_ref().is_none_or(|(at, id)| (time[0], resource) > (*at, id));
            Ok((format!("{}-{resource}", time[0].0), is_new.then(|| SlotInfo::new(resource.to_owned(), time))))
        }))
    });
    page.await?.map(Json)
}

async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<BookingInfo>> {
    let (paging, [room, resource, from, to]) =
        (params.paging()?, ["room", "resource", "from", "to"].map(|it| params.text(it)));
    let (is_cancelled, caller) = (params.flag("cancelled")?, params.acting(caller)?);
    let (layout, level) = service.place(&caller, room.as_deref()).await?;
    let ([from, to], party) = (period(&layout, level, [from, to])?, service.party(&layout, &caller));
    let after = paging.after(|it| {
        it.split_once('-').and_then(|(at, id)| Some((Time(at.parse().ok()?), Some(BookingId::parse(id)?))))
    })?;
    let all = listed(
        &party,
        level,
        resource.as_deref(),
        is_cancelled,
        after.unwrap_or((from.unwrap_or_else(|| midnight(party.now, layout.atlas().timezone_at(level))), None)),
    )?;
    let all = all.take_while(|it| it.as_ref().map_or(true, |(_, it)| to.is_none_or(|to| it.hold.time[0] < to)));
    let page = paging.collect(all.map(|booking| {
        let (belongs, it) = booking?;
        Ok((format!("{}-{}", it.hold.time[0].0, it.id), belongs.then(|| describe(&party, it))))
    }));
    page.map(Json)
}

async fn home(service: &Service, caller: &Caller, id: &str) -> Result<std::sync::Arc<Layout>, Problem> {
    service.home_of(caller, BookingId::parse(id).map(BookingId::network), ["booking", id]).await
}

fn as_it_stands(party: &Party<'_>, id: &str) -> Reply<BookingInfo> {
    Ok(Json(describe(party, calendar::find(party, id)?)))
}

async fn book(State(service): Node, caller: Caller, _: NoParams, body: Body<BookingRequest>) -> Reply<BookingInfo> {
    let (once, BookingRequest { room, resource, start, end, name, note, user }) = (body.once(&caller), body.value);
    let caller = caller.acting_for(user)?;
    let (layout, room) = service.one_room(&caller, Some(&room)).await?;
    let wish = Wish { resource, start: Some(start), end, name, note };
    let id = service.change_module(once, || calendar::book(&service.party(&layout, &caller), room, wish)).await?;
    as_it_stands(&service.party(&layout, &caller), &BookingId::from_serial(id.network(), id.serial()).to_string())
}

async fn show(State(service): Node, caller: Caller, Segment(id): Segment, params: Params) -> Reply<BookingInfo> {
    let caller = params.acting(caller)?;
    let layout = home(&service, &caller, &id).await?;
    as_it_stands(&service.party(&layout, &caller), &id)
}

async fn shift(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
    body: Body<MoveRequest>,
) -> Reply<BookingInfo> {
    let (caller, MoveRequest { resource, start, end }) = (params.acting(caller)?, body.value);
    let (layout, wish) = (home(&service, &caller, &id).await?, Wish { resource, start, end, ..Wish::default() });
    let party = || service.party(&layout, &caller);
    service.change_module(None, || calendar::shift(&party(), &calendar::find(&party(), &id)?, &wish)).await?;
    as_it_stands(&party(), &id)
}

async fn cancel(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
) -> Result<NoContent, Problem> {
    let caller = params.acting(caller)?;
    let layout = home(&service, &caller, &id).await?;
    let party = || service.party(&layout, &caller);
    service.change_module(None, || calendar::cancel(&party(), &calendar::find(&party(), &id)?)).await.map(|_| NoContent)
}
