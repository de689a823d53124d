//! Rooms that are made by a request and go by themselves. They are in no version of the network's file.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{
    Event, NetworkId, Once, Order, Outcome, PlaceNumber, Read, Refusal, Resource, RoomId, State, StoreError, Time,
};

/// Each change to them has every node read them all.
const OPEN_MAX: u32 = 10_000;

/// A pop-up room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PopUp {
    /// Its number, which the state gives it.
    pub number: PlaceNumber,
    /// Its community.
    pub community: PlaceNumber,
    /// The last segment of its path.
    pub id: String,
    /// Its area and settings, encoded. The state never opens them.
    pub room: ByteBuf,
    /// When it goes.
    pub until: Time,
}

/// A network's pop-up rooms, counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PopUps {
    /// How many there have been.
    made: u32,
    /// How many there are.
    pub open: u32,
}

impl PopUps {
    /// A number that rises whenever one opens or closes.
    pub fn revision(self) -> u64 {
        2 * u64::from(self.made) - u64::from(self.open)
    }
}

fn slot(room: RoomId) -> Slot {
    Slot::of(room.network, Table::PopUps).and(room.number.0.to_be_bytes())
}

fn name_slot(network: NetworkId, pop_up: &PopUp) -> Slot {
    Slot::of(network, Table::PopUpNames).and(pop_up.community.0.to_be_bytes()).and_hash(&pop_up.id)
}

impl<S: Read> State<S> {
    /// A pop-up room that is open.
    pub fn pop_up(&self, room: RoomId) -> Result<Option<PopUp>, StoreError> {
        if room.number.is_pop_up() { self.get(slot(room)) } else { Ok(None) }
    }

    pub(crate) fn has_pop_up(&self, room: RoomId) -> Result<bool, StoreError> {
        self.is_marked(slot(room))
    }

    /// All of a network's, oldest first.
    pub fn pop_ups(&self, network: NetworkId) -> impl Iterator<Item = Result<PopUp, StoreError>> {
        self.records(&Slot::of(network, Table::PopUps), None, Order::Ascending)
    }
}

impl Tx<'_> {
    /// `version` is that of the file which the proposer checked the room against.
    pub(crate) fn open_pop_up(
        &mut self,
        id: NetworkId,
        version: u64,
        pop_up: PopUp,
        once: Option<Once>,
    ) -> Result<Outcome, Fault> {
        let mut network = self.network(id)?.ok_or(Refusal::Missing("network"))?;
        let number = PlaceNumber(PlaceNumber::FIRST_POP_UP.0.saturating_add(network.pop_ups.made));
        let room = RoomId { network: id, number };
        if let Some(earlier) = self.first_time(once, Resource::Place(room))? {
            return Ok(Outcome::Repeated(earlier));
        }
        if network.version != version {
            return Err(Refusal::Outdated { current: network.version }.into());
        }
        if network.pop_ups.open >= OPEN_MAX || !number.is_pop_up() {
            return Err(Refusal::TooMany { what: "pop-up rooms in a network", limit: OPEN_MAX as usize }.into());
        }
        if self.is_marked(name_slot(id, &pop_up))? {
            return Err(Refusal::Taken("room").into());
        }
        self.mark(name_slot(id, &pop_up));
        self.schedule(pop_up.until, &Chore::ClosePopUp(room));
        self.put(slot(room), &PopUp { number, ..pop_up });
        network.pop_ups = PopUps { made: network.pop_ups.made + 1, open: network.pop_ups.open + 1 };
        self.save_network(&network);
        self.events.push(Event::Networks);
        Ok(Outcome::Opened(room))
    }

    pub(crate) fn close_pop_up(&mut self, room: RoomId, cancel: bool) -> Result<Outcome, Fault> {
        self.pop_up(room)?.ok_or(Refusal::Missing("pop-up room"))?;
        if !cancel {
            self.require_idle([room].into_iter())?;
        }
        self.remove_room(room).map(|()| Outcome::Done)
    }

    /// The part of removing a room that only a pop-up has.
    pub(crate) fn forget_pop_up(&mut self, room: RoomId) -> Result<(), Fault> {
        let Some((pop_up, mut network)) = self.pop_up(room)?.zip(self.network(room.network)?) else { return Ok(()) };
        self.delete(name_slot(room.network, &pop_up));
        self.delete(slot(room));
        network.pop_ups.open = network.pop_ups.open.saturating_sub(1);
        self.save_network(&network);
        self.events.push(Event::Networks);
        Ok(())
    }
}
