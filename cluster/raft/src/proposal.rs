//! Getting a proposal into the log exactly once, from any node and across elections.
//!
//! A node learns its proposal's fate by meeting it in its own log. It offers the proposal to one leader only: the one
//! whose entry it last applied. Once it has applied a later leader's entry without meeting the proposal, no earlier copy
//! can ever commit, so it offers it again. A leader passes over a copy of one that it has already taken.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::sync::Arc;

use openraft::impls::ProgressResponder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tokio::sync::oneshot;
use wardroom_state::{NodeId, Outcome, Refusal};

use crate::core::Core;
use crate::peer::{Channel, Lane};
use crate::types::{Encoded, LeaderId, ProposalId};
use crate::{Snapshot, random};

pub(crate) const SERVICE: &str = "propose";
/// How many of other nodes' proposals a leader remembers. A node that is further behind must first catch up.
const REMEMBERED: usize = 32_768;

/// What came of an entry on this node.
pub(crate) enum Fate {
    Applied(Result<Outcome, Refusal>),
    /// The state at that entry.
    Checkpoint(Snapshot),
}

/// The entries that someone on this node is waiting for.
#[derive(Default)]
pub(crate) struct Awaited(Mutex<HashMap<ProposalId, oneshot::Sender<Fate>>>);

/// A place among the [`Awaited`], until it is dropped.
pub(crate) struct Waiting<'a> {
    among: &'a Awaited,
    id: ProposalId,
    fate: oneshot::Receiver<Fate>,
}

impl Awaited {
    pub(crate) fn expect(&self, id: ProposalId) -> Waiting<'_> {
        let (sender, fate) = oneshot::channel();
        self.0.lock().insert(id, sender);
        Waiting { among: self, id, fate }
    }

    pub(crate) fn tell(&self, fates: Vec<(ProposalId, Fate)>) {
        let mut awaited = self.0.lock();
        for (id, fate) in fates {
            awaited.remove(&id).map(|waiting| waiting.send(fate));
        }
    }

    /// A snapshot has passed over entries, which may have been these.
    pub(crate) fn give_up(&self) {
        self.0.lock().clear();
    }
}

impl Waiting<'_> {
    /// None if this node can no longer find out.
    pub(crate) async fn fate(mut self) -> Option<Fate> {
        (&mut self.fate).await.ok()
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.among.0.lock().remove(&self.id);
    }
}

#[derive(Serialize, Deserialize)]
struct Offer {
    leader: (u64, NodeId),
    /// The sender has applied the log up to here, and not met the proposal.
    unseen_through: u64,
    #[serde(with = "serde_bytes")]
    id: ProposalId,
    bytes: ByteBuf,
}

/// What this node, as leader, has taken from the others.
#[derive(Default)]
pub(crate) struct Taken {
    /// Each with the term that it was offered for.
    ids: HashSet<(u64, ProposalId)>,
    /// Those that are applied, with their indexes.
    applied: VecDeque<(u64, (u64, ProposalId))>,
    /// The highest index of one that has been forgotten.
    forgotten_through: u64,
}

impl Core {
    /// Returns the entry's fate here. It tries for as long as it is awaited.
    pub(crate) async fn propose(&self, id: ProposalId, bytes: Arc<[u8]>) -> Option<Fate> {
        let (waiting, proposal) = (self.machine.awaited.expect(id), Encoded { id, bytes });
        let offers = async {
            let mut era = self.machine.era.subscribe();
            loop {
                let applied = *self.machine.applied.borrow();
                // This must come second: a fate is told before the index moves, so one that is still untold lies beyond.
                let is_untold = self.machine.awaited.0.lock().contains_key(&id);
                let offer = async {
                    match applied.filter(|_| is_untold) {
                        Some(at) if !self.offer(at.leader_id, at.index, &proposal).await => self.pause(1).await,
                        _ => std::future::pending().await,
                    }
                };
                tokio::select! {
                    () = offer => {}
                    _ = era.wait_for(|era| *era > applied.map(|at| at.leader_id)) => {}
                }
                wardroom_telemetry::metrics::retried("write");
            }
        };
        tokio::select! {
            biased;
            fate = waiting.fate() => fate,
            never = offers => never,
        }
    }

    /// Returns whether the leader is known to have committed it.
    pub(crate) async fn offer(&self, leader: LeaderId, unseen_through: u64, proposal: &Encoded) -> bool {
        if leader.node_id == self.id {
            return self.append(leader, proposal.clone()).await.is_some();
        }
        let (id, bytes) = (proposal.id, ByteBuf::from(&*proposal.bytes));
        let offer = Offer { leader: (leader.term, leader.node_id), unseen_through, id, bytes };
        self.link.call(leader.node_id, Lane::Calls, SERVICE, &offer).await.unwrap_or(false)
    }

    /// Commits a command of the leader's own, which must not outlive that leadership. Returns whether it did.
    pub(crate) async fn decree(&self, leader: LeaderId, command: wardroom_state::Command) -> bool {
        let bytes = wardroom_state::encode(&wardroom_state::Proposal { at: crate::now(), command }).into();
        self.append(leader, Encoded { id: random(), bytes }).await.is_some()
    }

    /// Commits an entry and returns its index. With none, either it never entered the log or `leader`'s time is over.
    async fn append(&self, leader: LeaderId, proposal: Encoded) -> Option<u64> {
        let (responder, applied) = ProgressResponder::complete_only();
        self.raft.write(proposal).with_leader(leader).responder(responder).await.ok()?;
        Some(applied.await.ok()?.ok()?.log_id.index)
    }

    pub(crate) async fn take_offer(&self, mut channel: Channel) -> io::Result<()> {
        let Offer { leader: (term, node_id), unseen_through, id, bytes } = channel.expect().await?;
        let copy = (term, id);
        let is_first = {
            let mut taken = self.taken.lock();
            node_id == self.id && unseen_through >= taken.forgotten_through && taken.ids.insert(copy)
        };
        if !is_first {
            return channel.send(&false).await;
        }
        let index = self.append(LeaderId { term, node_id }, Encoded { id, bytes: bytes.into_vec().into() }).await;
        {
            let mut taken = self.taken.lock();
            match index {
                Some(index) => taken.applied.push_back((index, copy)),
                None => drop(taken.ids.remove(&copy)),
            }
            if let Some((index, oldest)) =
                (taken.applied.len() > REMEMBERED).then(|| taken.applied.pop_front()).flatten()
            {
                taken.ids.remove(&oldest);
                taken.forgotten_through = taken.forgotten_through.max(index);
            }
        }
        channel.send(&index.is_some()).await
    }
}
