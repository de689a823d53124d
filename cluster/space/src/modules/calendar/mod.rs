//! `calendar`: what can be booked, and when.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Module, Settings};
use crate::export::{self, duration, hours_keys};
use crate::file::{Field, Keys, read_expiry_ms, read_hours, read_named, read_pause_ms};
use crate::{Atlas, Diary, Hours, RoomIx, ids};

const MINUTE_MS: u64 = 60_000;
const DAY_MS: u64 = 24 * 60 * MINUTE_MS;

static ALWAYS: LazyLock<Hours> = LazyLock::new(Hours::always);

/// The settings of `calendar`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calendar {
    /// What can be booked, by id.
    pub resources: BTreeMap<String, Resource>,
    /// The length of a free slot.
    pub slot_ms: u64,
    /// Whether the rooms of a community mean the same things by these ids, and not each its own.
    shared: Option<bool>,
    /// How long before its start a guest must book.
    pub notice_ms: u64,
    /// How far ahead a guest may book.
    pub horizon_ms: u64,
    /// How many bookings one guest may have ahead of them.
    pub per_guest: u32,
}

impl Default for Calendar {
    fn default() -> Self {
        let resources = BTreeMap::new();
        Self { resources, slot_ms: 30 * MINUTE_MS, shared: None, notice_ms: 0, horizon_ms: 90 * DAY_MS, per_guest: 3 }
    }
}

/// Something that takes one booking at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resource {
    /// What people see.
    pub name: Option<String>,
    /// Its own slots' length.
    pub slot_ms: Option<u64>,
    /// Its own week, which holds as well as its room's hours.
    pub hours: Option<Hours>,
}

impl Settings for Calendar {
    const CAPABILITIES: &[&str] = &["calendar.read", "calendar.book"];
    const EVENTS: &[&str] = &["booking.created", "booking.moved", "booking.cancelled"];

    fn has_hours(&self) -> bool {
        self.resources.values().any(|resource| resource.hours.is_some())
    }

    fn read(keys: &mut Keys) -> Option<Self> {
        let usual = Self::default();
        let resources =
            keys.require("resources", "it lists what can be booked, as in `calendar: {resources: [stand]}`");
        let resources = resources.and_then(|it| read_resources(&it));
        Some(Self {
            slot_ms: keys.read("slot", read_slot).unwrap_or(usual.slot_ms),
            shared: keys.read("shared", Field::flag),
            notice_ms: keys.read("notice", read_pause_ms).unwrap_or_default(),
            horizon_ms: keys.read("horizon", read_expiry_ms).unwrap_or(usual.horizon_ms),
            per_guest: keys.read("per_guest", |it| it.whole_number_in(0..=1000)).unwrap_or(usual.per_guest),
            resources: resources?,
        })
    }

    fn export(&self) -> export::Keys {
        let keys = |it: &Resource| {
            let keys = export::Keys::default().with("name", it.name.as_deref()).with("slot", it.slot_ms.map(duration));
            Value::from(keys.with("hours", it.hours.as_ref().map(hours_keys)))
        };
        let resources: Value = match self.resources.values().all(|it| *it == Resource::default()) {
            true => self.resources.keys().cloned().collect(),
            false => self.resources.iter().map(|(id, it)| (id.clone(), keys(it))).collect(),
        };
        let usual = Self::default();
        export::Keys::default()
            .with("resources", resources)
            .unless("slot", duration(self.slot_ms), duration(usual.slot_ms))
            .even_if_empty("shared", self.shared.map(Into::into))
            .unless("notice", duration(self.notice_ms), duration(0))
            .unless("horizon", duration(self.horizon_ms), duration(usual.horizon_ms))
            .unless("per_guest", self.per_guest, usual.per_guest)
    }
}

fn read_slot(field: &Field) -> Option<u64> {
    let slot_ms = read_expiry_ms(field)?;
    let is_usable = slot_ms.is_multiple_of(MINUTE_MS) && (5 * MINUTE_MS..=DAY_MS).contains(&slot_ms);
    if is_usable { Some(slot_ms) } else { field.refuse("must be whole minutes, from 5m to 24h") }
}

fn read_resources(field: &Field) -> Option<BTreeMap<String, Resource>> {
    let read = |field: &Field| {
        let mut keys = field.keys()?;
        let resource = Resource {
            name: keys.read("name", Field::label),
            slot_ms: keys.read("slot", read_slot),
            hours: keys.read("hours", read_hours),
        };
        keys.finish();
        Some(resource)
    };
    if field.node.entries().is_some_and(<[_]>::is_empty) || field.node.list().is_some_and(<[_]>::is_empty) {
        return field.refuse("names nothing; to switch the module off, write `calendar: false`");
    }
    if field.node.entries().is_some() {
        return read_named(field, read);
    }
    let id = |item: &Field| ids::checked(&item.word()?).map_or_else(|fault| item.refuse(fault), Some);
    Some(field.list_of(id).into_iter().map(|id| (id, Resource::default())).collect())
}

/// When one resource of one room can be booked. Times are in milliseconds since 1970.
pub struct Availability<'a> {
    /// Slots are counted from each opening of this.
    grid: Diary<'a>,
    /// The room's, where the resource has hours of its own.
    also: Option<Diary<'a>>,
    /// The length of a slot.
    pub slot_ms: u64,
}

impl Calendar {
    /// Whether a room shares these resources with its community. Unless the file says, it does if it has inherited them.
    pub fn is_shared(&self, atlas: &Atlas, room: RoomIx) -> bool {
        self.shared.unwrap_or_else(|| !atlas.room(room).settings.modules.contains_key(Self::NAME))
    }

    /// The resource of this id or name, in any letter case, with its id.
    pub fn resource(&self, name: &str) -> Option<(&String, &Resource)> {
        let name = ids::nfc(name.trim());
        let is_called = |other: &String| other.to_lowercase() == name.to_lowercase();
        let mut alike =
            self.resources.iter().filter(|(id, it)| is_called(id) || it.name.as_ref().is_some_and(is_called));
        self.resources.get_key_value(&*name).or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }

    /// When one of its resources can be booked in a room.
    pub fn availability<'a>(&self, atlas: &'a Atlas, room: RoomIx, resource: &'a Resource) -> Availability<'a> {
        let (zone, slot_ms) = (atlas.timezone(room), resource.slot_ms.unwrap_or(self.slot_ms));
        match (&resource.hours, atlas.diary(room)) {
            (None, Some(grid)) => Availability { grid, also: None, slot_ms },
            (None, None) => Availability { grid: Diary::weekly(&ALWAYS, zone), also: None, slot_ms },
            (Some(own), also) => {
                let also = also.or_else(|| Some(Diary::weekly(&ALWAYS, zone).with_holidays(atlas.levels(room))));
                Availability { grid: Diary::weekly(own, zone), also, slot_ms }
            }
        }
    }
}

impl Availability<'_> {
    /// Whether it is open for all of this time.
    pub fn covers(&self, time: [u64; 2]) -> bool {
        self.also.iter().chain([&self.grid]).all(|diary| diary.is_open_through(time))
    }

    /// The slots that start from one time up to another, in order, whether or not they are taken.
    ///
    /// They are counted in real time, so a night on which the clocks change has more of them, or fewer.
    pub fn slots(&self, [from, to]: [u64; 2]) -> impl Iterator<Item = [u64; 2]> {
        let (step, mut reached) = (self.slot_ms, 0);
        let periods = self.grid.periods_ms(from).take_while(move |&[opens, _]| opens < to);
        let starts = periods.flat_map(move |[opens, closes]| {
            // A day that the clocks have made an hour short or long still holds one slot of a day.
            let length = if step == DAY_MS && closes.abs_diff(opens + step) <= 2 * 60 * MINUTE_MS {
                closes - opens
            } else {
                step
            };
            (0..(closes - opens) / length).map(move |number| [number, number + 1].map(|it| opens + it * length))
        });
        // A span that runs past midnight may overlap the next day's first.
        let apart =
            starts.filter(move |&[start, end]| start >= reached && std::mem::replace(&mut reached, end) <= start);
        let asked = apart.filter(move |&[start, _]| (from..to).contains(&start));
        asked.filter(|&slot| self.also.as_ref().is_none_or(|diary| diary.is_open_through(slot)))
    }
}
