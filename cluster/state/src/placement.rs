//! Which node hosts each room.
//!
//! A room is placed on first use, on the best host with the fewest rooms. Every move and every claim raises its epoch,
//! and a run begins only under the current one.
//!
//! When a host is down, its runs are interrupted with the move, which fences them: it can still run, but can no longer
//! change anything. When a host is only being relieved, its runs linger there to the end of their step, or of their
//! turn, while new ones begin on the new host. So a drain or a rebalance cuts nothing short and holds nobody up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Event, Health, NetworkId, Node, NodeId, Order, Outcome, PlaceNumber, Read, Refusal, RoomId, Run, State};

/// Where a room runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// Its host.
    pub node: NodeId,
    /// How many times it has been moved or claimed.
    pub epoch: u64,
}

fn hosted(node: NodeId) -> Slot {
    Slot::cluster(Table::Hosted).and(node.to_be_bytes())
}

fn room_key(room: RoomId) -> [u8; 8] {
    (u64::from(room.network.0) << 32 | u64::from(room.number.0)).to_be_bytes()
}

pub(crate) fn lingering(node: NodeId) -> Slot {
    Slot::cluster(Table::Lingering).and(node.to_be_bytes())
}

fn best_host(roster: &[Node]) -> Option<&Node> {
    roster.iter().filter(|node| node.rank().is_some()).min_by_key(|node| (node.rank(), node.rooms))
}

/// The host with the most rooms, and by how many it exceeds the one with the fewest, if a move would narrow that.
fn fullest(roster: &[Node]) -> Option<(NodeId, u64)> {
    let fullest = roster.iter().filter(|node| node.rank() == Some(0)).max_by_key(|node| node.rooms)?;
    Some((fullest.member.id, fullest.rooms - best_host(roster)?.rooms)).filter(|(_, excess)| *excess > 1)
}

impl<S: Read> State<S> {
    /// Where a room runs, if it has been used.
    pub fn placement(&self, room: RoomId) -> Result<Option<Placement>, StoreError> {
        Ok(self.room(room)?.placement)
    }

    /// Whether a [`Rebalance`](crate::Command::Rebalance) would move a room.
    pub fn is_uneven(&self) -> Result<bool, StoreError> {
        Ok(fullest(&self.roster()?).is_some())
    }

    /// Whether a node hosts no room, and has finished its steps in those that it had.
    pub fn is_drained(&self, node: &Node) -> Result<bool, StoreError> {
        Ok(!self.has_any(&lingering(node.member.id))? && node.rooms == 0)
    }

    fn hosted_by(&self, node: NodeId, after: Option<RoomId>, most: usize) -> Result<Vec<RoomId>, StoreError> {
        let room = |(key, _): (Vec<u8>, _)| {
            let [a, b, c, d, number @ ..] = tail::<8>(&key)?;
            let network = NetworkId(u32::from_be_bytes([a, b, c, d]));
            Ok(RoomId { network, number: PlaceNumber(u32::from_be_bytes(number)) })
        };
        let after = after.map(room_key);
        let entries = self.scan(&hosted(node), after.as_ref().map(|key| &key[..]), Order::Ascending);
        entries.take(most).map(|pair| pair.and_then(room)).collect()
    }
}

impl Tx<'_> {
    /// Gives a room a host, unless it has one.
    pub(crate) fn place_room(&mut self, id: RoomId) -> Result<Option<Placement>, Fault> {
        if self.live_room(id)?.placement.is_none() {
            let mut roster = self.roster()?;
            self.move_room(id, &mut roster)?;
            self.save_roster(roster);
        }
        Ok(self.placement(id)?)
    }

    /// Moves a live room to the best host. The caller saves the roster.
    fn move_room(&mut self, id: RoomId, roster: &mut [Node]) -> Result<(), Fault> {
        let Some(node) = best_host(roster).map(|node| node.member.id) else { return Ok(()) };
        let mut room = self.room(id)?;
        let old = room.placement;
        room.placement = Some(Placement { node, epoch: old.map_or(0, |old| old.epoch + 1) });
        self.save_room(id, &room);
        self.events.extend(room.queue_head.is_some().then_some(Event::Queued(id)));
        self.events.extend((id == id.network.stage()).then_some(Event::Stage(id.network)));
        old.into_iter().for_each(|old| self.unlist(id, old.node, roster));
        self.mark(hosted(node).and(room_key(id)));
        roster.iter_mut().filter(|host| host.member.id == node).for_each(|host| host.rooms += 1);

        let Some(old) = old.map(|old| old.node).filter(|_| room.unfinished > 0) else { return Ok(()) };
        let is_alive = roster.iter().any(|host| host.member.id == old && host.health != Health::Down);
        for run in self.running(id)?.into_iter().filter(|run| run.node == Some(old)) {
            if is_alive { self.save(Run { lingers: true, ..run })? } else { self.interrupt(run)? }
        }
        Ok(())
    }

    /// Takes a room off its host's list.
    pub(crate) fn unlist(&mut self, room: RoomId, node: NodeId, roster: &mut [Node]) {
        self.effort += 1;
        self.delete(hosted(node).and(room_key(room)));
        let host = roster.iter_mut().find(|host| host.member.id == node);
        host.into_iter().for_each(|host| host.rooms = host.rooms.saturating_sub(1));
    }

    /// Moves a room from a node's list, or only forgets it if its network has gone.
    fn relieve(&mut self, node: NodeId, room: RoomId, roster: &mut [Node]) -> Result<(), Fault> {
        if self.network(room.network)?.is_some() {
            return self.move_room(room, roster);
        }
        self.unlist(room, node, roster);
        Ok(())
    }

    /// Moves some of a node's rooms, if there is a better host for them.
    pub(crate) fn vacate(&mut self, node: NodeId, after: Option<RoomId>) -> Result<(), Fault> {
        let mut roster = self.roster()?;
        let Some(own) = roster.iter().find(|host| host.member.id == node && host.rooms > 0) else { return Ok(()) };
        if best_host(&roster).is_none_or(|best| own.rank().is_some() && best.rank() == own.rank()) {
            return Ok(());
        }
        let rooms = self.hosted_by(node, after, BATCH)?;
        self.chores.extend((rooms.len() == BATCH).then(|| Chore::Vacate { node, after: rooms.last().copied() }));
        rooms.into_iter().try_for_each(|room| self.relieve(node, room, &mut roster))?;
        self.save_roster(roster);
        Ok(())
    }

    /// Interrupts some of the runs that lingered on a node that has since gone down.
    pub(crate) fn reclaim(&mut self, node: NodeId) -> Result<(), Fault> {
        if self.node(node)?.is_some_and(|node| node.health != Health::Down) {
            return Ok(());
        }
        let runs = self.runs_in(self.scan(&lingering(node), None, Order::Ascending));
        let runs = runs.take(BATCH).collect::<Result<Vec<_>, _>>()?;
        self.chores.extend((runs.len() == BATCH).then_some(Chore::Reclaim(node)));
        runs.into_iter().try_for_each(|run| self.interrupt(run))
    }

    /// Moves a few rooms from the fullest hosts: a tenth of the excess, so that small clusters move one at a time.
    pub(crate) fn rebalance(&mut self) -> Result<Outcome, Fault> {
        let (mut roster, mut last) = (self.roster()?, BTreeMap::new());
        let most = fullest(&roster).map_or(0, |(_, excess)| excess.div_ceil(10).min(4 * BATCH as u64));
        for _ in 0..most {
            let Some((node, _)) = fullest(&roster) else { break };
            let Some(room) = self.hosted_by(node, last.get(&node).copied(), 1)?.pop() else { break };
            last.insert(node, room);
            self.relieve(node, room, &mut roster)?;
        }
        self.save_roster(roster);
        Ok(Outcome::Done)
    }

    /// Takes some of a removed network's rooms off a node's list.
    pub(crate) fn forget_rooms(&mut self, node: NodeId, network: NetworkId) -> Result<(), Fault> {
        let before =
            network.0.checked_sub(1).map(|id| RoomId { network: NetworkId(id), number: PlaceNumber(u32::MAX) });
        let (mut roster, mut rooms) = (self.roster()?, self.hosted_by(node, before, BATCH)?);
        rooms.retain(|room| room.network == network);
        self.chores.extend((rooms.len() == BATCH).then_some(Chore::ForgetRooms { node, network }));
        rooms.into_iter().for_each(|room| self.unlist(room, node, &mut roster));
        self.save_roster(roster);
        Ok(())
    }

    /// A new actor for the room has started on `node`, so whatever ran for it there has gone.
    pub(crate) fn claim_room(&mut self, id: RoomId, node: NodeId) -> Result<Outcome, Fault> {
        let placement = self.place_room(id)?.filter(|placement| placement.node == node);
        for run in self.running(id)?.into_iter().filter(|run| run.node == Some(node)) {
            self.interrupt(run)?;
        }
        let Some(epoch) = placement.map(|placement| placement.epoch + 1) else { return Ok(Outcome::Done) };
        let mut room = self.room(id)?;
        room.placement = Some(Placement { node, epoch });
        self.save_room(id, &room);
        Ok(Outcome::Claimed(epoch))
    }

    /// The room's placement, if `epoch` is its current one.
    pub(crate) fn check_epoch(&self, id: RoomId, epoch: u64) -> Result<Placement, Fault> {
        Ok(self.live_room(id)?.placement.filter(|placement| placement.epoch == epoch).ok_or(Refusal::Moved)?)
    }
}
