//! What the supervisors and rooms send each other.

use ractor::ActorRef;
use tokio::sync::OwnedSemaphorePermit;
use wardroom_space::RoomIx;
use wardroom_state::{PlaceNumber, RoomId};

use crate::Layout;
use crate::turn::Ticket;

/// The way down the tree to a room.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) community: PlaceNumber,
    pub(crate) room: RoomId,
}

impl Address {
    pub(crate) fn of(layout: &Layout, room: RoomIx) -> Self {
        Self { community: layout.community_number(room), room: layout.room_id(room) }
    }
}

/// What a room is asked to do.
pub(crate) enum Work {
    /// Start, settle whatever the last actor left unfinished, and look at the queue.
    Wake,
    Turn(Box<Ticket>),
    /// Fails the actor at this depth below the node.
    #[cfg(test)]
    Panic(crate::supervisor::Level),
}

pub(crate) enum Mail {
    /// Passed down until it reaches its room.
    Deliver(Address, Work),
    /// A child has nothing to do, having received this many deliveries.
    Idle { child: u32, received: u64 },
    /// One of the node's places for a running task, which the room had been waiting for.
    Slot(OwnedSemaphorePermit),
    /// A timer of the actor's own: a room has been quiet since this delivery.
    Quiet { received: u64 },
    /// A timer of the actor's own: a failed child's back-off is over.
    Restart { child: u32 },
}

/// A child's link to its parent.
///
/// A child never stops itself, because mail might be on its way. It reports how many deliveries it has received, and
/// the parent stops it only if that is how many were sent.
pub(crate) struct Parent {
    pub(crate) actor: ActorRef<Mail>,
    /// What the parent calls this child.
    pub(crate) child: u32,
}

impl Parent {
    pub(crate) fn report_idle(&self, received: u64) {
        // A parent that is gone takes this child with it.
        let _ = self.actor.cast(Mail::Idle { child: self.child, received });
    }
}
