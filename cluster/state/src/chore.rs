//! Work that a command sets going in other records, now or at a time.
//!
//! One ending can reach thousands of tasks. A command does as much of that as fits in a fixed effort, and leaves the
//! rest as chores that are due at once. A chore only says where to look and acts on what it finds there, so a stale or
//! repeated one is harmless, and none needs taking back.

use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::retention::Walk;
use crate::table::{Slot, Table};
use crate::{ConversationId, Event, Holder, NetworkId, Order, Outcome, Read, RoomId, RunId, State, StoreError, Time};
use crate::{NodeId, decode, encode};

/// The most records that one chore takes on, before it queues itself again.
pub(crate) const BATCH: usize = 64;
/// After this many records, a command leaves its remaining chores to a sweep.
const EFFORT_MAX: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Chore {
    /// Looks at a task's deadline, its pause and the expiry of its approvals.
    Clock(RunId),
    /// Tells the followers of a run, beyond `after`, that it has ended or been reopened.
    Tell { of: RunId, after: Option<RunId> },
    /// Wakes tasks that wait for a budget, up to `room` tokens' worth; with none given, a whole period's.
    Budget { holder: Holder, room: Option<u64> },
    /// Wakes every task that waits for one of a network's budgets.
    AllBudgets(NetworkId),
    /// Cancels the work of a removed room.
    EmptyRoom(RoomId),
    /// Deletes the documents and memories of a removed community or room.
    ClearPlace(RoomId),
    /// Deletes the turns of a deleted conversation.
    ForgetTurns(ConversationId),
    /// Gives a host to a room that has its first task.
    Place(RoomId),
    /// Moves a node's rooms, beyond `after`, if there is a better host for them.
    Vacate { node: NodeId, after: Option<RoomId> },
    /// Interrupts the runs that lingered on a node that is down.
    Reclaim(NodeId),
    /// Takes a removed network's rooms off a node's list.
    ForgetRooms { node: NodeId, network: NetworkId },
    /// Deletes what a network has kept for long enough.
    Retain(Walk),
    /// Removes a pop-up room whose time is up.
    ClosePopUp(RoomId),
    /// Charges a live agent's model call, if it was never settled.
    Thought(RunId),
}

impl Chore {
    fn network(&self) -> NetworkId {
        match self {
            Self::Clock(run) | Self::Thought(run) | Self::Tell { of: run, .. } => run.network(),
            Self::Budget { holder, .. } => holder.network(),
            Self::AllBudgets(network) => *network,
            Self::EmptyRoom(room) | Self::ClearPlace(room) | Self::Place(room) | Self::ClosePopUp(room) => room.network,
            Self::Retain(walk) => walk.network,
            Self::Vacate { .. } | Self::Reclaim(_) | Self::ForgetRooms { .. } => NetworkId::CLUSTER,
            Self::ForgetTurns(conversation) => conversation.network(),
        }
    }
}

impl<S: Read> State<S> {
    /// When a sweep will next have a chore to do, and when it will next have records to delete.
    pub fn next_sweep(&self) -> Result<[Option<Time>; 2], StoreError> {
        Ok([self.timed_chores().next().transpose()?.map(|(at, _)| at), self.next_expiry()?])
    }

    fn timed_chores(&self) -> impl Iterator<Item = Result<(Time, Vec<u8>), StoreError>> + use<'_, S> {
        let table = Slot::cluster(Table::Chores);
        self.scan(&table, None, Order::Ascending).map(move |pair| table.timed(&pair?.0))
    }
}

fn slot(at: Time, chore: &[u8]) -> Slot {
    Slot::cluster(Table::Chores).and(at.0.to_be_bytes()).and(chore)
}

impl Tx<'_> {
    pub(crate) fn schedule(&mut self, at: Time, chore: &Chore) {
        self.mark(slot(at, &encode(chore)));
        self.events.push(Event::Due);
    }

    pub(crate) fn sweep(&mut self) -> Result<Outcome, Fault> {
        let now = self.now;
        let due = self.timed_chores().take_while(|chore| chore.as_ref().map_or(true, |(at, _)| *at <= now));
        for (at, chore) in due.take(4 * BATCH).collect::<Result<Vec<_>, _>>()? {
            self.chores.push_back(decode(&chore)?);
            self.delete(slot(at, &chore));
        }
        self.delete_expired()?;
        Ok(Outcome::Done)
    }

    pub(crate) fn do_chores(&mut self) -> Result<(), Fault> {
        self.effort = 0;
        while let Some(chore) = self.chores.pop_front() {
            self.effort += 1;
            if self.effort > EFFORT_MAX {
                self.schedule(self.now, &chore);
            } else if chore.network() == NetworkId::CLUSTER || self.network(chore.network())?.is_some() {
                match chore {
                    Chore::Clock(run) => self.check_clock(run)?,
                    Chore::Tell { of, after } => self.tell_followers(of, after)?,
                    Chore::Budget { holder, room } => self.feed_starved(holder, room)?,
                    Chore::AllBudgets(network) => self.feed_all_starved(network)?,
                    Chore::EmptyRoom(room) => self.empty_room(room)?,
                    Chore::ClearPlace(place) => self.clear_place(place)?,
                    Chore::ForgetTurns(conversation) => self.forget_turns(conversation)?,
                    Chore::Place(room) | Chore::ClosePopUp(room) if !self.is_live(room)? => {}
                    Chore::ClosePopUp(room) => self.remove_room(room)?,
                    Chore::Thought(id) => self.end_thought(id, None)?,
                    Chore::Place(room) => drop(self.place_room(room)?),
                    Chore::Vacate { node, after } => self.vacate(node, after)?,
                    Chore::Reclaim(node) => self.reclaim(node)?,
                    Chore::ForgetRooms { node, network } => self.forget_rooms(node, network)?,
                    Chore::Retain(walk) => self.retain(walk)?,
                }
            }
        }
        Ok(())
    }
}
