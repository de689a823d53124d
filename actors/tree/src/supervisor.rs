//! The node, network and community actors, which differ only in what their children are.
//!
//! A child starts with its first delivery and is stopped when idle. One that fails is restarted alone, after a pause
//! that doubles with each failure in a row; its mail is held meanwhile. Failures never escalate: the siblings' work is
//! worth more than a clean slate.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio::time::Instant;
use wardroom_telemetry::metrics::METRICS;

use crate::mail::{Address, Mail, Parent, Work};
use crate::room::Room;
use crate::tree::Context;

const BACK_OFF_FIRST: Duration = Duration::from_millis(100);
/// Short enough that a request held during the pause is still answered promptly.
const BACK_OFF_MAX: Duration = Duration::from_secs(5);
/// A child that lived this long before failing starts its back-off afresh.
const HEALTHY_AFTER: Duration = Duration::from_secs(30);

/// A depth in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Node,
    Network,
    Community,
    Room,
}

impl Level {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Network => "network",
            Self::Community => "community",
            Self::Room => "room",
        }
    }

    fn below(self) -> Self {
        match self {
            Self::Node => Self::Network,
            Self::Network => Self::Community,
            Self::Community | Self::Room => Self::Room,
        }
    }

    /// Which actor of this level lies on the way to `address`.
    fn key(self, address: Address) -> u32 {
        match self {
            Self::Node => 0,
            Self::Network => address.room.network.0,
            Self::Community => address.community.0,
            Self::Room => address.room.number.0,
        }
    }
}

pub(crate) fn back_off(failures: u32) -> Duration {
    BACK_OFF_FIRST.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(BACK_OFF_MAX)
}

pub(crate) struct Supervisor {
    pub(crate) level: Level,
    pub(crate) parent: Option<Parent>,
    pub(crate) context: Arc<Context>,
}

#[derive(Default)]
pub(crate) struct Children {
    by_key: HashMap<u32, Child>,
    keys: HashMap<ActorId, u32>,
    received: u64,
}

struct Child {
    /// A room at or below this child.
    address: Address,
    failures: u32,
    status: Status,
}

enum Status {
    Up {
        actor: ActorRef<Mail>,
        sent: u64,
        since: Instant,
    },
    /// Each held turn has been admitted, so the list is bounded.
    Down {
        held: Vec<(Address, Work)>,
    },
}

impl Supervisor {
    async fn deliver(
        &self,
        myself: &ActorRef<Mail>,
        children: &mut Children,
        address: Address,
        work: Work,
    ) -> Result<(), ActorProcessingErr> {
        let key = self.level.below().key(address);
        if !children.by_key.contains_key(&key) {
            self.start(myself, children, address, 0).await?;
        }
        match children.by_key.get_mut(&key).map(|child| &mut child.status) {
            Some(Status::Up { actor, sent, .. }) => {
                *sent += 1;
                // If the child has just failed, the dropped turn tells its caller so.
                let _ = actor.cast(Mail::Deliver(address, work));
            }
            // A restart wakes every room that has work anyway.
            Some(Status::Down { .. }) if matches!(work, Work::Wake) => {}
            Some(Status::Down { held }) => held.push((address, work)),
            None => {}
        }
        Ok(())
    }

    async fn start(
        &self,
        myself: &ActorRef<Mail>,
        children: &mut Children,
        address: Address,
        failures: u32,
    ) -> Result<(), ActorProcessingErr> {
        let (level, context) = (self.level.below(), Arc::clone(&self.context));
        let key = level.key(address);
        let parent = Parent { actor: myself.clone(), child: key };
        let (actor, _) = match level {
            Level::Room => myself.spawn_linked(None, Room { id: address.room, parent, context }, ()).await?,
            _ => myself.spawn_linked(None, Self { level, parent: Some(parent), context }, ()).await?,
        };
        children.keys.insert(actor.get_id(), key);
        let status = Status::Up { actor, sent: 0, since: Instant::now() };
        children.by_key.insert(key, Child { address, failures, status });
        Ok(())
    }

    async fn restart(
        &self,
        myself: &ActorRef<Mail>,
        children: &mut Children,
        key: u32,
    ) -> Result<(), ActorProcessingErr> {
        let Some(Child { address, failures, status: Status::Down { held } }) = children.by_key.remove(&key) else {
            return Ok(());
        };
        self.start(myself, children, address, failures).await?;
        // A supervisor's rooms died with it, and those with work must take it up.
        let mut wake = vec![address];
        if self.level.below() != Level::Room {
            let busy = self.context.busy_rooms(address.room.network).await?;
            wake.extend(busy.into_iter().filter(|&room| self.level.below().key(room) == key));
        }
        for (address, work) in wake.into_iter().map(|address| (address, Work::Wake)).chain(held) {
            self.deliver(myself, children, address, work).await?;
        }
        Ok(())
    }

    fn retire(&self, children: &mut Children, key: u32, received: u64) {
        if let Some(Child { status: Status::Up { actor, sent, .. }, .. }) = children.by_key.get(&key)
            && *sent == received
        {
            actor.stop(None);
            children.keys.remove(&actor.get_id());
            children.by_key.remove(&key);
        }
        if let Some(parent) = self.parent.as_ref().filter(|_| children.by_key.is_empty()) {
            parent.report_idle(children.received);
        }
    }
}

impl Actor for Supervisor {
    type Msg = Mail;
    type State = Children;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Mail>, (): ()) -> Result<Children, ActorProcessingErr> {
        Ok(Children::default())
    }

    async fn handle(
        &self,
        myself: ActorRef<Mail>,
        mail: Mail,
        children: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        match mail {
            #[cfg(test)]
            Mail::Deliver(_, Work::Panic(level)) if level == self.level => panic!("a test asked for this"),
            Mail::Deliver(address, mut work) => {
                children.received += 1;
                if let Work::Turn(ticket) = &mut work {
                    ticket.trail.enter(self.level, &ticket.turn.origin.path);
                }
                self.deliver(&myself, children, address, work).await?;
            }
            Mail::Restart { child } => self.restart(&myself, children, child).await?,
            Mail::Idle { child, received } => self.retire(children, child, received),
            Mail::Quiet { .. } | Mail::Slot(_) => {}
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Mail>,
        event: SupervisionEvent,
        children: &mut Children,
    ) -> Result<(), ActorProcessingErr> {
        let (actor, cause) = match event {
            SupervisionEvent::ActorFailed(actor, error) => (actor, error.to_string()),
            SupervisionEvent::ActorTerminated(actor, _, reason) => (actor, reason.unwrap_or_default()),
            _ => return Ok(()),
        };
        // A child that was stopped for being idle is already forgotten.
        let Some(key) = children.keys.remove(&actor.get_id()) else { return Ok(()) };
        let Some(child) = children.by_key.get_mut(&key) else { return Ok(()) };
        let was_healthy = matches!(child.status, Status::Up { since, .. } if since.elapsed() >= HEALTHY_AFTER);
        child.failures = if was_healthy { 1 } else { child.failures.saturating_add(1) };
        child.status = Status::Down { held: Vec::new() };
        let pause = back_off(child.failures);
        let room = self.context.path(child.address.room).await;
        METRICS.restarts.with_label_values(&[self.level.below().name()]).inc();
        tracing::error!(actor = ?self.level.below(), room, cause, ?pause, "an actor failed, and will be restarted");
        myself.send_after(pause, move || Mail::Restart { child: key });
        Ok(())
    }
}
