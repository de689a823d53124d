//! `calendar`: bookings, and the rule that no two hold a resource at once.
//!
//! A booking is listed under each day that it touches, so checking a new one reads only those days of that resource.

mod feed;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::feed::{Feed, FeedId};
use super::{Module, Number, Stamp};
use crate::chore::BATCH;
use crate::id::record_id;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, tail};
use crate::{
    Among, NetworkId, Order, Owner, PlaceNumber, Read, RecordId, Refusal, RoomId, State, StoreError, Time, decode,
};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// The shortest and the longest booking. They bound the work of checking one.
pub const LENGTH_MS: [u64; 2] = [60_000, 31 * DAY_MS];

record_id!(
    /// A booking's identity.
    BookingId, "book_"
);

/// These numbers are on users' disks.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Part {
    /// Id → booking.
    Bookings = 0,
    /// Community, hashed resource, day, room (or the whole, if it is shared), id → its start and end.
    Days = 1,
    /// Network, community, room or owner; whether it is cancelled; start; id.
    Lists = 2,
    /// Id → feed.
    Feeds = 3,
    /// Owner, id, for each feed of one end user's bookings.
    FeedsOfUsers = 4,
}

fn table(network: NetworkId, part: Part) -> Slot {
    Number::Calendar.table(network, part as u8)
}

/// A resource, for a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The community of the room that it is booked in.
    pub community: PlaceNumber,
    /// The resource's id.
    pub resource: String,
    /// Whether the community's other rooms mean the same thing by that id.
    pub is_shared: bool,
    /// Its start, and the first moment after it.
    pub time: [Time; 2],
}

/// A booking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Booking {
    /// Its id.
    pub id: BookingId,
    /// Its room, and whose it is.
    pub stamp: Stamp,
    /// What it holds, or held.
    pub hold: Hold,
    /// Whom the staff should expect.
    pub name: Option<String>,
    /// What it is for.
    pub note: Option<String>,
    /// The agent that made it.
    pub agent: Option<String>,
    /// Whether it is cancelled.
    pub is_cancelled: bool,
    /// How many times it has been changed.
    pub changes: u32,
    /// When it was last. The state sets this.
    pub updated: Time,
}

/// A change to a calendar.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Change {
    /// Adds a booking, unless its owner has `most` ahead of them already.
    Book { booking: Box<Booking>, most: Option<u32> },
    /// Gives a booking another time or resource, unless it has been changed since the proposer looked.
    Move { id: BookingId, changes: u32, hold: Hold },
    /// Frees a booking's time, unless it is free.
    Cancel { id: BookingId },
    /// Adds a feed.
    AddFeed(Feed),
    /// Removes a feed.
    RemoveFeed { id: FeedId },
}

fn slot(id: BookingId) -> Slot {
    table(id.network(), Part::Bookings).and(id.0)
}

fn list(among: Among<'_>, is_cancelled: bool) -> Slot {
    match among {
        Among::Network(network) => table(network, Part::Lists).and([0]),
        Among::Room(room) => table(room.network, Part::Lists).and([1]).and(room.number.0.to_be_bytes()),
        Among::Owner(network, owner) => owner.slot(table(network, Part::Lists).and([2])),
    }
    .and([u8::from(is_cancelled)])
}

impl Hold {
    fn days(&self, network: NetworkId) -> impl Iterator<Item = Slot> {
        let resource =
            table(network, Part::Days).and(self.community.0.to_be_bytes()).and_hash(self.resource.to_ascii_lowercase());
        let [first, last] = [self.time[0].0, self.time[1].0.saturating_sub(1)].map(|ms| ms / DAY_MS);
        (first..=last).map(move |day| resource.clone().and(day.to_be_bytes()))
    }
}

impl Booking {
    fn lists(&self) -> [Slot; 4] {
        let network = self.id.network();
        let community = Among::Room(RoomId { network, number: self.hold.community });
        [Among::Network(network), community, Among::Room(self.stamp.room), Among::Owner(network, &self.stamp.owner)]
            .map(|among| list(among, self.is_cancelled).and(self.hold.time[0].0.to_be_bytes()).and(self.id.0))
    }

    fn days(&self) -> impl Iterator<Item = Slot> {
        let days = self.hold.days(self.id.network()).filter(|_| !self.is_cancelled);
        let holder = if self.hold.is_shared { PlaceNumber::WHOLE } else { self.stamp.room.number };
        days.map(move |day| day.and(holder.0.to_be_bytes()).and(self.id.0))
    }
}

impl<S: Read> State<S> {
    /// A booking by its id.
    pub fn booking(&self, id: BookingId) -> Result<Option<Booking>, StoreError> {
        self.get(slot(id))
    }

    /// The bookings that stand, or those that are cancelled, by their starts: from a time on, and there beyond an id.
    ///
    /// A community is named as a room is.
    pub fn bookings(
        &self,
        among: Among<'_>,
        is_cancelled: bool,
        (from, after): (Time, Option<BookingId>),
    ) -> impl Iterator<Item = Result<Booking, StoreError>> + use<'_, S> {
        let after = [&from.0.to_be_bytes()[..], after.as_ref().map_or(&[], |id| &id.0)].concat();
        self.scan(&list(among, is_cancelled), Some(&after), Order::Ascending)
            .filter_map(|pair| pair.and_then(|(key, _)| self.booking(BookingId(tail(&key)?))).transpose())
    }

    /// The times of the bookings that stand in the way of a hold in a room. One may come more than once.
    pub fn taken(&self, room: RoomId, hold: &Hold) -> Result<Vec<[Time; 2]>, StoreError> {
        let mut taken = Vec::new();
        for day in hold.days(room.network) {
            let of = |holder: PlaceNumber| day.clone().and(holder.0.to_be_bytes());
            let lists = if hold.is_shared { vec![day.clone()] } else { vec![of(room.number), of(PlaceNumber::WHOLE)] };
            for pair in lists.iter().flat_map(|list| self.scan(list, None, Order::Ascending)) {
                let [start, end]: [Time; 2] = decode(&pair?.1)?;
                taken.extend((start < hold.time[1] && hold.time[0] < end).then_some([start, end]));
            }
        }
        Ok(taken)
    }
}

impl Tx<'_> {
    fn unlist_booking(&mut self, booking: &Booking) {
        booking.lists().into_iter().chain(booking.days()).for_each(|slot| self.delete(slot));
    }

    fn keep_booking(&mut self, booking: Booking, event: &str) -> Result<(), Fault> {
        if !booking.is_cancelled {
            let length = booking.hold.time[1].0.saturating_sub(booking.hold.time[0].0);
            if !(LENGTH_MS[0]..=LENGTH_MS[1]).contains(&length) {
                return Err(Refusal::Invalid("a booking lasts from a minute to 31 days").into());
            }
            self.live_room(booking.stamp.room)?;
            if !self.taken(booking.stamp.room, &booking.hold)?.is_empty() {
                let detail = format!("`{}` is booked for some of that time", booking.hold.resource);
                return Err(Refusal::Clash { code: "slot_taken", detail }.into());
            }
        }
        booking.lists().into_iter().for_each(|slot| self.mark(slot));
        booking.days().for_each(|slot| self.put(slot, &booking.hold.time));
        self.report_event(&booking.stamp, event, json!({ "booking_id": booking.id.to_string() }))?;
        self.put(slot(booking.id), &Booking { updated: self.now, ..booking });
        Ok(())
    }

    fn add_booking(&mut self, booking: Booking, most: Option<u32>) -> Result<(), Fault> {
        if self.booking(booking.id)?.is_some() {
            return Err(Refusal::Taken("booking").into());
        }
        if let Some(most) = most {
            let own = list(Among::Owner(booking.id.network(), &booking.stamp.owner), false);
            let ahead = self.scan_from(&own, &self.now.0.to_be_bytes()).take(most as usize);
            if ahead.collect::<Result<Vec<_>, _>>()?.len() >= most as usize {
                let detail = format!("a guest may have {most} bookings ahead; cancel one, or ask the staff");
                return Err(Refusal::Clash { code: "too_many_bookings", detail }.into());
            }
        }
        self.keep_booking(booking, "booking.created")
    }
}

impl Module for Change {
    fn subject(&self) -> RecordId {
        RecordId(match self {
            Self::Book { booking, .. } => booking.id.0,
            Self::Move { id, .. } | Self::Cancel { id } => id.0,
            Self::AddFeed(Feed { id, .. }) | Self::RemoveFeed { id } => id.0,
        })
    }

    fn apply(self, tx: &mut Tx<'_>) -> Result<(), Fault> {
        let standing = |tx: &Tx<'_>, id| Ok::<_, Fault>(tx.booking(id)?.ok_or(Refusal::Missing("booking"))?);
        match self {
            Self::Book { booking, most } => tx.add_booking(*booking, most),
            Self::Move { id, changes, hold } => match standing(tx, id)? {
                old if old.is_cancelled => Err(Refusal::WrongState("the booking is cancelled; make a new one").into()),
                old if old.changes != changes => {
                    Err(Refusal::Clash { code: "conflict", detail: "the booking has just been moved".into() }.into())
                }
                old if old.hold == hold => Ok(()),
                old => {
                    tx.unlist_booking(&old);
                    tx.keep_booking(Booking { hold, changes: changes.saturating_add(1), ..old }, "booking.moved")
                }
            },
            Self::Cancel { id } => match standing(tx, id)? {
                old if old.is_cancelled => Ok(()),
                old => {
                    tx.unlist_booking(&old);
                    let changes = old.changes.saturating_add(1);
                    tx.keep_booking(Booking { is_cancelled: true, changes, ..old }, "booking.cancelled")
                }
            },
            Self::AddFeed(feed) => tx.add_feed(&feed),
            Self::RemoveFeed { id } => tx.remove_feed(id),
        }
    }

    fn knows<S: Read>(state: &State<S>, network: NetworkId, person: &Owner) -> Result<bool, StoreError> {
        let own = |is_cancelled| state.has_any(&list(Among::Owner(network, person), is_cancelled));
        Ok(own(false)? || own(true)? || state.has_any(&feed::of(network, person))?)
    }

    fn erase(tx: &mut Tx<'_>, network: NetworkId, person: &Owner) -> Result<(), Fault> {
        let own = |is_cancelled| tx.bookings(Among::Owner(network, person), is_cancelled, (Time(0), None));
        for booking in own(false).chain(own(true)).take(BATCH).collect::<Result<Vec<_>, _>>()? {
            tx.unlist_booking(&booking);
            tx.delete(slot(booking.id));
            // Its time is free again, which whoever mirrors the bookings must hear. The person is not named again.
            if !booking.is_cancelled && booking.hold.time[1] > tx.now {
                let stamp = Stamp { owner: Owner::Key(booking.stamp.key), ..booking.stamp };
                tx.report_event(&stamp, "booking.cancelled", json!({ "booking_id": booking.id.to_string() }))?;
            }
        }
        let feeds = Vec::from_iter(tx.scan(&feed::of(network, person), None, Order::Ascending).take(BATCH));
        feeds.into_iter().try_for_each(|pair| tx.remove_feed(FeedId(tail(&pair?.0)?)))
    }
}
