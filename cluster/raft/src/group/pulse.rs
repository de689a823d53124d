//! Heartbeats between every voter and every other member.
//!
//! They are apart from Raft's, which only the leader sends. Because every voter has been counting each node's silence
//! all along, a new leader knows at once who is dead.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;
use wardroom_state::{NodeId, Time};
use wardroom_telemetry::metrics::METRICS;

use crate::Member;
use crate::core::Core;
use crate::peer::{Channel, Lane, SILENT_BEATS_MAX};
use crate::replica::PATIENCE;
use crate::types::Membership;

pub(crate) const BEAT: &str = "beat";
pub(super) const REMOVED: &str = "this node has been removed from its cluster; to join again, empty its data folder";
const TWIN: &str = "a copy of this data folder is in use by another node of the cluster; give this one an empty folder";

/// How near a node is to its exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Serving,
    /// It is finishing its steps.
    Stopping,
    /// It stays only to give those that are stopping a quorum.
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Beat {
    pub(crate) member: Member,
    pub(crate) phase: Phase,
    pub(crate) applied: u64,
    pub(crate) clock: Time,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Echo {
    /// Whether the node that sent the heartbeat has been removed.
    removed: bool,
    /// Whether the one that answers leads, and hears a quorum.
    leads: bool,
}

impl Core {
    pub(crate) async fn keep_pulse(self: &Arc<Self>) -> Option<()> {
        let (book, mut group) = (&self.link.book, self.raft.server_metrics());
        let (mut beating, mut known, mut adrift_for) = (HashMap::new(), Membership::default(), 0);
        let (mut clashed_for, mut told_of, mut led_by) = (0, None, None);
        let mut clock = tokio::time::interval(self.link.heartbeat);
        clock.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let members = group.borrow_and_update().membership_config.membership().clone();
            if members != known {
                let is_partner = |node: &NodeId| {
                    let votes = |node| members.voter_ids().any(|voter| voter == node);
                    *node != self.id && members.get_node(node).is_some() && (votes(*node) || votes(self.id))
                };
                beating.retain(|node, _| is_partner(node));
                known
                    .nodes()
                    .filter(|(node, _)| members.get_node(node).is_none())
                    .for_each(|it| self.link.forget(*it.0));
                for (&node, member) in members.nodes() {
                    book.enter(node, member);
                    if is_partner(&node) {
                        let beat = || AbortOnDropHandle::new(tokio::spawn(Arc::clone(self).beat_to(node)));
                        beating.entry(node).or_insert_with(beat);
                    }
                }
                known = members;
            }
            tokio::select! {
                _ = clock.tick() => book.count_beat(),
                changed = group.changed() => {
                    changed.ok()?;
                    continue;
                }
            }
            adrift_for = if self.is_in_touch() { 0 } else { adrift_for + 1 };
            let is_adrift = self.link.heartbeat.saturating_mul(adrift_for) >= PATIENCE;
            if self.adrift.send_if_modified(|was| std::mem::replace(was, is_adrift) != is_adrift) {
                match is_adrift {
                    true => tracing::warn!(
                        "there is no quorum: {}. If most voters have lost their data, stop a node that has not, and \
                         restore what `wardroom backup FILE --data DIR` saves of it",
                        self.explain_silence()
                    ),
                    false => tracing::info!("there is a quorum again"),
                }
            }
            if book.has_twin() {
                self.expel(TWIN.into());
            }
            // The membership may be out of date at first, so a clash must last before it counts.
            let (stored, name) = (known.get_node(&self.id).map(|it| &it.name), &self.link.me.name);
            let clashes =
                adrift_for == 0 && stored != Some(name) && known.nodes().any(|(_, other)| other.name == *name);
            clashed_for = if clashes { clashed_for + 1 } else { 0 };
            if let Some(stored) = stored.filter(|_| clashed_for > 2 * SILENT_BEATS_MAX) {
                self.expel(format!(
                    "this data folder is that of {stored}, and another member is named {name}; check --node and --data"
                ));
            }
            if self.leader().is_some_and(|leader| led_by.replace(leader).is_some_and(|last| last != leader)) {
                METRICS.leader_changes.inc();
            }
            let leader = self.leader().filter(|&leader| leader != self.id).and_then(|leader| known.get_node(&leader));
            if let Some(leader) =
                leader.filter(|leader| told_of.replace(leader.name.clone()).as_ref() != Some(&leader.name))
            {
                tracing::info!("{} leads", leader.name);
            }
        }
    }

    async fn beat_to(self: Arc<Self>, node: NodeId) {
        self.link.book.watch(node);
        loop {
            // In this order, so that the phase is no older than the index.
            let (applied, phase) = (self.machine.applied_index(), *self.phase.borrow());
            let beat = Beat { member: self.link.me.clone(), phase, applied, clock: crate::now() };
            let exchange = async {
                match self.link.call::<Echo>(node, Lane::Control, BEAT, &beat).await {
                    Ok(Echo { removed: true, .. }) => self.expel(REMOVED.into()),
                    Ok(echo) => self.link.book.heard_echo(node, echo),
                    Err(_) => {}
                }
            };
            tokio::join!(exchange, self.pause(1));
        }
    }

    pub(crate) async fn take_beat(&self, from: NodeId, mut channel: Channel) -> io::Result<()> {
        let (beat, members) = (channel.expect().await?, self.membership());
        let removed = members.get_node(&from).is_none() && self.view().former_node(from).is_ok_and(|it| it.is_some());
        if !removed {
            self.link.book.heard_beat(from, beat);
        }
        channel.send(&Echo { removed, leads: self.leader() == Some(self.id) && self.hears_quorum(&members) }).await
    }

    pub(super) fn hears_quorum(&self, members: &Membership) -> bool {
        let is_there = |node: &&NodeId| **node == self.id || !self.link.book.is_silent(**node);
        members.get_joint_config().iter().all(|voters| 2 * voters.iter().filter(is_there).count() > voters.len())
    }

    /// Whether there is a leader with a quorum, and this node hears it.
    pub(crate) fn is_in_touch(&self) -> bool {
        let book = &self.link.book;
        self.leader().is_some_and(|leader| match leader == self.id {
            true => self.hears_quorum(&self.membership()),
            false => book.is_heard(leader) && book.page(leader).echo.is_some_and(|(echo, _)| echo.leads),
        })
    }

    /// Whether another node that is stopping may still need this one's vote for its last steps.
    pub(crate) fn is_needed(&self) -> bool {
        let (book, members) = (&self.link.book, self.membership());
        let phase = |node| book.page(node).beat.filter(|_| book.is_heard(node)).map(|(beat, _)| beat.phase);
        let staying = members.voter_ids().filter(|&voter| phase(voter) == Some(Phase::Serving)).count();
        let holds_quorum = members.voter_ids().any(|it| it == self.id) && 2 * staying <= members.voter_ids().count();
        holds_quorum && members.nodes().any(|(&node, _)| phase(node) == Some(Phase::Stopping))
    }

    /// Says whom this node cannot hear, for someone who wonders why there is no quorum.
    pub(crate) fn explain_silence(&self) -> String {
        let members = self.membership();
        let silent = members.voter_ids().filter(|&voter| voter != self.id && !self.link.book.is_heard(voter));
        let describe =
            |member: &Member| format!("{} ({})", member.name, member.address.as_deref().unwrap_or("no address"));
        let silent: Vec<_> = silent.filter_map(|voter| members.get_node(&voter).map(describe)).collect();
        match (members.voter_ids().count(), silent.len()) {
            (0, _) if self.link.cluster.get().is_some() => format!(
                "this node has been admitted, but its cluster has not reached it at {}; check --advertise",
                self.link.me.address.as_deref().unwrap_or_default()
            ),
            (0, _) => "this node has not joined its cluster yet, and its log says why".into(),
            (_, 0) => "every voter answers, but this node has no leader, or has not caught up with it".into(),
            (voters, _) => format!("of {voters} voters, this node cannot hear {}", silent.join(", ")),
        }
    }
}
