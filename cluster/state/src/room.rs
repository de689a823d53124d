//! A room's record: its placement, and how much work it has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Among, Ending, NetworkId, NodeId, Order, PlaceNumber, Placement, Read, Refusal, RoomId, RunState, State};
use crate::{Keeper, Shelf, StoreError, decode};

/// A room that was never used has no record. A community has one only once it is removed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Room {
    pub(crate) placement: Option<Placement>,
    pub(crate) removed: bool,
    /// Its tasks that are finishing a step on an earlier host.
    pub(crate) lingering: usize,
    /// Its turns under way, and its tasks that have not ended.
    pub(crate) unfinished: usize,
    /// How many tasks are in its queue.
    pub(crate) queued: usize,
    /// Where its queue starts; none if that is empty. Seeking here skips the tombstones of tasks already taken.
    pub(crate) queue_head: Option<ByteBuf>,
    #[serde(default)]
    pub(crate) load: Load,
}

/// What a room has on its board and in its inbox. Rehearsals are left out, as they are there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Load {
    /// Tasks that need only an agent, or their time.
    pub queued: u64,
    /// Tasks that wait for other tasks.
    pub blocked: u64,
    /// Tasks that an agent holds.
    pub running: u64,
    /// Tasks that wait for a person.
    pub waiting: u64,
    /// Conversations that the staff answer.
    pub with_staff: u64,
}

impl Load {
    /// Counts a task that goes from one state to another.
    pub(crate) fn shift(&mut self, [from, to]: [Option<RunState>; 2]) {
        for (state, by) in [(from, -1), (to, 1)] {
            let column = match state {
                Some(RunState::Queued) => &mut self.queued,
                Some(RunState::Blocked) => &mut self.blocked,
                Some(RunState::Running) => &mut self.running,
                Some(RunState::Waiting) => &mut self.waiting,
                _ => continue,
            };
            *column = column.saturating_add_signed(by);
        }
    }
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.queued += other.queued;
        self.blocked += other.blocked;
        self.running += other.running;
        self.waiting += other.waiting;
        self.with_staff += other.with_staff;
    }
}

fn slot(room: RoomId) -> Slot {
    Slot::of(room.network, Table::Rooms).and(room.number.0.to_be_bytes())
}

impl<S: Read> State<S> {
    pub(crate) fn room(&self, room: RoomId) -> Result<Room, StoreError> {
        Ok(self.get(slot(room))?.unwrap_or_default())
    }

    /// How many of a room's tasks are finishing a step on an earlier host.
    pub fn lingering_tasks(&self, room: RoomId) -> Result<usize, StoreError> {
        Ok(self.room(room)?.lingering)
    }

    fn used_rooms(&self, network: NetworkId) -> impl Iterator<Item = Result<(RoomId, Room), StoreError>> {
        self.scan(&Slot::of(network, Table::Rooms), None, Order::Ascending).map(move |pair| {
            let (key, value) = pair?;
            Ok((RoomId { network, number: PlaceNumber(u32::from_be_bytes(tail(&key)?)) }, decode(&value)?))
        })
    }

    /// A network's rooms that have unfinished work.
    pub fn busy_rooms(&self, network: NetworkId) -> Result<Vec<RoomId>, StoreError> {
        let rooms = self.used_rooms(network).filter(|room| !room.as_ref().is_ok_and(|(_, room)| room.unfinished == 0));
        rooms.map(|room| Ok(room?.0)).collect()
    }

    /// The host and the load of each room that has been used.
    pub fn loads(
        &self,
        network: NetworkId,
    ) -> impl Iterator<Item = Result<(RoomId, Option<NodeId>, Load), StoreError>> {
        self.used_rooms(network).map(|room| room.map(|(id, room)| (id, room.placement.map(|it| it.node), room.load)))
    }

    /// Whether `node` has a ready task to take in a room, or is shown as holding a run there.
    pub fn needs_actor(&self, id: RoomId, node: NodeId) -> Result<bool, StoreError> {
        let room = self.room(id)?;
        let has_queue = room.queue_head.is_some() && room.placement.is_some_and(|placement| placement.node == node);
        Ok(has_queue || self.running(id)?.iter().any(|run| run.node == Some(node)))
    }
}

impl Tx<'_> {
    pub(crate) fn live_room(&self, id: RoomId) -> Result<Room, Fault> {
        let known = match self.network(id.network)? {
            Some(_) if id.number.is_pop_up() => self.has_pop_up(id)?,
            network => network.is_some_and(|network| id.number < network.next_place || id == network.id.stage()),
        };
        let room = self.room(id)?;
        if known && !room.removed { Ok(room) } else { Err(Refusal::RoomRemoved.into()) }
    }

    pub(crate) fn is_live(&self, id: RoomId) -> Result<bool, StoreError> {
        match self.live_room(id) {
            Err(Fault::Store(error)) => Err(error),
            room => Ok(room.is_ok()),
        }
    }

    pub(crate) fn save_room(&mut self, id: RoomId, room: &Room) {
        self.keep(slot(id), room.clone());
    }

    pub(crate) fn remove_room(&mut self, id: RoomId) -> Result<(), Fault> {
        let room = self.room(id)?;
        self.chores.extend((room.unfinished > 0).then_some(Chore::EmptyRoom(id)));
        let knows = self.has_documents(id.network, &Shelf::Room(id.number))?
            || self.memories(id.network, &Keeper::Room(id.number), None).next().transpose()?.is_some();
        self.chores.extend(knows.then_some(Chore::ClearPlace(id)));
        if let Some(placement) = room.placement {
            let mut roster = self.roster()?;
            self.unlist(id, placement.node, &mut roster);
            self.save_roster(roster);
        }
        match id.number.is_pop_up() && room.unfinished == 0 {
            // They come and go in numbers, and the lack of their own record says that they have gone.
            true => self.delete(slot(id)),
            false => self.save_room(id, &Room { placement: None, removed: true, ..room }),
        }
        self.clear_signals(id)?;
        self.forget_pop_up(id)
    }

    /// Cancels some of a removed room's work.
    pub(crate) fn empty_room(&mut self, id: RoomId) -> Result<(), Fault> {
        let mut runs = self.running(id)?;
        for state in [RunState::Queued, RunState::Blocked, RunState::Waiting] {
            for task in self.tasks(Among::Room(id), Some(state), None, Order::Ascending).take(BATCH) {
                runs.push(task?);
            }
        }
        self.chores.extend((!runs.is_empty()).then_some(Chore::EmptyRoom(id)));
        runs.into_iter().try_for_each(|run| self.end(run, Ending::cancelled("its room was removed")))
    }
}
