//! What the leader does besides leading: it says who is up, evens out the rooms, keeps the membership as it should be,
//! and hands over when another would do better. Its commands hold only under its own leadership, so one that wakes
//! from a pause with old ideas changes nothing.

use std::collections::VecDeque;

use openraft::ServerState;
use openraft::async_runtime::WatchReceiver;
use wardroom_state::{Command, Event, Health, Node, NodeId, StoreError};

use super::Phase;
use crate::Role;
use crate::core::Core;
use crate::peer::SILENT_BEATS_MAX;
use crate::types::LeaderId;

// These are in heartbeats.
/// A node has caught up when it has all that the leader had this long ago.
const CAUGHT_UP_WITHIN: usize = 10;
/// One that is behind and has applied nothing for this long is down, however well it answers.
const STUCK_AFTER: usize = 100;
/// Rooms are evened out only when no node has come or gone for this long, and then at this pace.
const SETTLED_AFTER: u64 = 20;
const REBALANCE_EVERY: u64 = 5;
/// How long one try at handing over is given.
const HAND_OVER_EVERY: u64 = 20;

#[derive(Default)]
struct Notes {
    /// The leader's applied index when it took up its duties.
    began_at: u64,
    /// The leader's applied index at each of its last heartbeats, the latest first.
    applied: VecDeque<u64>,
    beat: Option<u64>,
    rebalance_at: u64,
    hand_over_at: u64,
}

impl Notes {
    fn applied_before(&self, beats: usize) -> u64 {
        self.applied.get(beats).or(self.applied.back()).copied().unwrap_or(0)
    }
}

impl Core {
    pub(crate) async fn steward(&self) -> Option<()> {
        let mut group = self.raft.server_metrics();
        let mut leadership = async |known: Option<LeaderId>| loop {
            let leads = {
                let group = group.borrow_and_update();
                (group.state == ServerState::Leader).then_some(group.vote.leader_id)
            };
            if leads != known {
                return Some(leads);
            }
            group.changed().await.ok()?;
        };
        let mut leads = None::<LeaderId>;
        loop {
            let duties = async {
                let Some(leader) = leads else { return std::future::pending().await };
                if self.membership().nodes().count() > 1 {
                    tracing::info!(term = leader.term, "this node leads");
                }
                let duties = async {
                    // An earlier leader's last words may not have been applied yet.
                    self.pass_barrier().await;
                    tokio::try_join!(self.watch_nodes(leader), self.mend_membership())
                };
                tokio::try_join!(duties, self.watch_own_disk())
            };
            leads = tokio::select! {
                next = leadership(leads) => next?,
                Err(error) = duties => {
                    self.expel(error.to_string());
                    return None;
                }
            };
        }
    }

    /// Hands over if this node has stopped applying what the others commit, as when its disk hangs without an error.
    async fn watch_own_disk(&self) -> Result<(), StoreError> {
        loop {
            let (applied, book) = (self.machine.applied_index(), &self.link.book);
            let is_behind = self
                .membership()
                .voter_ids()
                .any(|it| book.page(it).beat.is_some_and(|(beat, _)| beat.applied > applied));
            for _ in 0..STUCK_AFTER / 2 {
                self.pause(1).await;
            }
            if is_behind
                && self.machine.applied_index() == applied
                && let Some(heir) = self.better_leader(&self.view().nodes()?, false)
            {
                tracing::warn!("this node has stopped applying the log, so it hands over; check its disk");
                drop(self.raft.trigger().transfer_leader(heir).await);
            }
        }
    }

    async fn mend_membership(&self) -> Result<(), StoreError> {
        loop {
            if let Some((change, note)) = self.next_change(&self.membership())?
                && self.change_members(change).await
            {
                if self.membership().nodes().count() > 1 {
                    tracing::info!("{note}");
                }
                continue;
            }
            self.pause(1).await;
        }
    }

    async fn watch_nodes(&self, leader: LeaderId) -> Result<(), StoreError> {
        let (began_at, rebalance_at) = (self.machine.applied_index(), self.link.book.now() + SETTLED_AFTER);
        let mut notes = Notes { began_at, rebalance_at, ..Notes::default() };
        let (mut changes, mut phase) = (self.machine.watchers.watch(Event::Nodes), self.phase.subscribe());
        loop {
            let (now, nodes) = (self.link.book.now(), self.view().nodes()?);
            if notes.beat.replace(now) != Some(now) {
                notes.applied.push_front(self.machine.applied_index());
                notes.applied.truncate(STUCK_AFTER + 1);
            }
            // A leader that hears no quorum is the likelier one to be at fault, so it blames nobody.
            let hears_quorum = self.hears_quorum(&self.membership());
            for node in nodes.iter().filter(|_| hears_quorum) {
                let (health, name) = (self.judge(node, &notes), &node.member.name);
                if health != node.health
                    && self.decree(leader, Command::SetHealth { node: node.member.id, health }).await
                {
                    notes.rebalance_at = now + SETTLED_AFTER;
                    match health {
                        Health::Up if nodes.len() > 1 => tracing::info!("{name} is up"),
                        Health::Down if node.health == Health::Stopping => tracing::info!("{name} has stopped"),
                        Health::Down => {
                            wardroom_telemetry::metrics::METRICS.failovers.inc();
                            tracing::warn!("{name} is down, and its {} rooms move", node.rooms);
                        }
                        Health::Up | Health::Stopping => {}
                    }
                }
            }
            if hears_quorum && now >= notes.rebalance_at && self.view().is_uneven()? {
                notes.rebalance_at = now + REBALANCE_EVERY;
                self.decree(leader, Command::Rebalance).await;
            }
            if let Some(heir) = self.better_leader(&nodes, hears_quorum).filter(|_| now >= notes.hand_over_at) {
                notes.hand_over_at = now + HAND_OVER_EVERY;
                // This fails only if Raft has stopped.
                drop(self.raft.trigger().transfer_leader(heir).await);
            }
            tokio::select! {
                () = changes.changed() => {}
                _ = phase.changed() => {}
                () = tokio::time::sleep(self.link.heartbeat / 2) => {}
            }
        }
    }

    fn judge(&self, node: &Node, notes: &Notes) -> Health {
        let (book, id) = (&self.link.book, node.member.id);
        let of = |phase| if phase == Phase::Serving { Health::Up } else { Health::Stopping };
        if id == self.id {
            return of(*self.phase.borrow());
        }
        let page = book.page(id);
        let Some((beat, _)) = page.beat.filter(|_| book.is_fresh(id)) else {
            return if book.is_silent(id) { Health::Down } else { node.health };
        };
        // An earlier leader may have heard a later heartbeat than this one.
        let is_outdated = node.health == Health::Stopping && beat.applied < notes.began_at;
        let phase = if is_outdated { Phase::Stopping } else { beat.phase };
        let is_down = match node.health {
            Health::Down => beat.phase != Phase::Serving || beat.applied < notes.applied_before(CAUGHT_UP_WITHIN),
            _ => {
                let was_behind = notes.applied.get(STUCK_AFTER).is_some_and(|&applied| beat.applied < applied);
                was_behind && book.now() >= page.advanced + STUCK_AFTER as u64
            }
        };
        if is_down { Health::Down } else { of(phase) }
    }

    /// The voter to hand over to, if this node is on its way out, or is not `sound`: it cannot be reached, or is stuck.
    pub(crate) fn better_leader(&self, nodes: &[Node], is_sound: bool) -> Option<NodeId> {
        let (book, members) = (&self.link.book, self.membership());
        let rank = |node: &Node| {
            node.rank().filter(|_| members.get_node(&node.member.id).is_some_and(|it| it.role == Role::Voter))
        };
        let own = nodes.iter().find(|node| node.member.id == self.id)?;
        if is_sound && (rank(own) == Some(0) || own.health == Health::Down) {
            return None;
        }
        let to_beat = rank(own).filter(|_| is_sound).unwrap_or(u8::MAX);
        let is_fit = |node: &Node| node.health == Health::Up && rank(node).is_some_and(|rank| rank < to_beat);
        let answers =
            |voter: NodeId| book.page(voter).echo.is_some_and(|(_, at)| book.now() < at + SILENT_BEATS_MAX / 2);
        let answering: Vec<_> = members.voter_ids().filter(|&voter| voter != self.id && answers(voter)).collect();
        // An election that cannot be won would only stop this leader from resuming.
        let can_elect = 2 * (answering.len() + 1) > members.voter_ids().count();
        let fit =
            answering.into_iter().filter(|&voter| nodes.iter().any(|node| node.member.id == voter && is_fit(node)));
        fit.max_by_key(|&voter| book.page(voter).beat.map(|(beat, _)| beat.applied)).filter(|_| can_elect)
    }
}
