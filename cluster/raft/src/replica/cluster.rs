//! What a replica offers beyond reads and writes: its place in the cluster, and the way to other nodes.

use std::io;

use futures::Stream;
use openraft::async_runtime::WatchReceiver;
use wardroom_state::{Event, Health, NodeId};

use super::{Replica, ReplicaError};
use crate::group::Phase;
use crate::peer::Lane;
use crate::{Channel, Digests, Report, Role, transfer};

/// In heartbeats: how long a node that is stopping waits for the cluster to take its rooms and its leadership.
const HAND_OVER_WITHIN: u32 = 50;

impl Replica {
    /// The name that this node was started under.
    pub fn name(&self) -> &str {
        &self.core.link.me.name
    }

    /// The leader, as far as this node knows.
    pub fn leader(&self) -> Option<NodeId> {
        self.core.leader()
    }

    /// The hashes of the operator's keys of the other members.
    pub fn root_key_hashes(&self) -> Vec<[u8; 32]> {
        let members = self.core.membership();
        members.nodes().filter(|(id, _)| **id != self.id()).map(|(_, member)| member.root_key_hash).collect()
    }

    /// Returns once this node can serve writes, and the cluster counts on it in its role.
    pub async fn ready(&self) {
        let (core, mut nodes) = (&self.core, self.watch(Event::Nodes));
        loop {
            core.pass_barrier().await;
            let (members, me) = (core.membership(), &core.link.me);
            let is_known = members.get_node(&core.id).is_some_and(|stored| {
                let votes = members.voter_ids().any(|voter| voter == core.id);
                (&stored.name, stored.version, stored.root_key_hash) == (&me.name, me.version, me.root_key_hash)
                    && (votes || stored.role != Role::Voter)
            });
            if is_known && self.health() == Some(Health::Up) {
                return;
            }
            nodes.changed().await;
        }
    }

    /// Why this node is not [`ready`](Self::ready).
    pub fn unready_because(&self) -> String {
        match *self.core.phase.borrow() {
            Phase::Stopping | Phase::Done => "this node is stopping".into(),
            Phase::Serving if self.core.is_in_touch() => "this node is catching up with its cluster".into(),
            Phase::Serving => format!("there is no quorum: {}", self.core.explain_silence()),
        }
    }

    fn health(&self) -> Option<Health> {
        Some(self.view().node(self.id()).ok()??.health)
    }

    /// Runs `duty` whenever this node leads, and drops it when it no longer does.
    ///
    /// Two nodes may briefly both believe that they lead, so a duty must be harmless when done twice.
    pub async fn while_leading<F: Future<Output = ()>>(&self, duty: impl Fn() -> F) {
        let mut group = self.core.raft.server_metrics();
        let mut until = async |leads: bool| {
            while (group.borrow_and_update().current_leader == Some(self.id())) != leads {
                group.changed().await.ok()?;
            }
            Some(())
        };
        while until(true).await.is_some() {
            let lead = async {
                self.core.pass_barrier().await;
                duty().await;
            };
            tokio::select! {
                () = lead => return,
                _ = until(false) => {}
            }
        }
    }

    /// Asks the cluster to take this node's rooms and its leadership, and returns once it has or will not.
    pub async fn hand_over(&self) {
        let core = &self.core;
        if core.membership().nodes().count() <= 1 {
            return;
        }
        core.phase.send_replace(Phase::Stopping);
        for _ in 0..HAND_OVER_WITHIN * 5 {
            let nodes = self.view().nodes().unwrap_or_default();
            let has_heir = self.leader() == Some(core.id) && core.better_leader(&nodes, true).is_some();
            if (self.health() != Some(Health::Up) && !has_heir && self.leader().is_some()) || *core.adrift.borrow() {
                return;
            }
            tokio::time::sleep(core.link.heartbeat / 5).await;
        }
    }

    /// Says that this node has finished its steps, and returns once no other that is stopping needs its vote.
    pub async fn see_others_out(&self) {
        if *self.core.phase.borrow() == Phase::Serving {
            return;
        }
        self.core.phase.send_replace(Phase::Done);
        while self.core.is_needed() {
            self.core.pause(1).await;
        }
    }

    /// The cluster as its leader sees it.
    pub async fn report(&self) -> Result<Report, ReplicaError> {
        self.in_time(async {
            loop {
                match self.core.report().await {
                    None => self.core.pause(1).await,
                    report => return report,
                }
            }
        })
        .await
    }

    /// Has every member hash its state at one entry of the log. Each reads all of it.
    pub async fn digests(&self) -> Result<Digests, ReplicaError> {
        self.core.digests().await.map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => self.no_quorum(),
            _ => ReplicaError::Unavailable(format!("this node cannot hash its state: {error}")),
        })
    }

    /// The bytes of a backup of all that this node has applied.
    pub fn backup(&self) -> io::Result<impl Stream<Item = io::Result<Vec<u8>>> + use<>> {
        transfer::write_backup(self.view(), self.core.link.cluster.get().copied().unwrap_or_default())
    }

    /// Gives `handler` each conversation that another node [begins](Self::call), with its service's name.
    ///
    /// It is called on the threads of consensus, so it must only start the work elsewhere. Only the first counts.
    pub fn answer(&self, handler: impl Fn(&str, Channel) + Send + Sync + 'static) {
        self.core.handler.get_or_init(|| Box::new(handler));
    }

    /// Begins a conversation with a service of another member.
    pub async fn call(&self, node: NodeId, service: &str) -> io::Result<Channel> {
        self.core.link.open(node, Lane::Calls, service).await
    }
}
