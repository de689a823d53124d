//! Getting a proposal into the log exactly once, from any node and across elections.
//!
//! A node learns its proposal's fate by meeting it in its own log. It offers the proposal to one leader only: the one
//! whose entry it last applied. Once it has applied a later leader's entry without meeting the proposal, no earlier copy
//! can ever commit, so it offers it again. A leader passes over a copy of one that it has already taken.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;

use openraft::impls::ProgressResponder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use wardroom_state::{NodeId, Outcome, Proposal, Refusal, StoreError};

use crate::Snapshot;
use crate::core::Core;
use crate::peer::{Channel, Lane};
use crate::stored::Stored;
use crate::types::{Bundle, Encoded, LeaderId, ProposalId};

pub(crate) const SERVICE: &str = "propose";
/// How many of other nodes' proposals a leader remembers. A node that is further behind must first catch up.
const REMEMBERED: usize = 32_768;

/// What came of a proposal on this node.
pub(crate) enum Fate {
    Applied(Result<Outcome, Refusal>),
    /// The state at its entry.
    Checkpoint(Snapshot),
}

/// The proposals that someone on this node is waiting for.
#[derive(Default)]
pub(crate) struct Awaited(Mutex<HashMap<ProposalId, Expected>>);

struct Expected {
    fate: oneshot::Sender<Fate>,
    /// What its bytes decode to, if that has been done already.
    decoded: Option<Box<Proposal>>,
}

/// A place among the [`Awaited`], until it is dropped.
pub(crate) struct Waiting<'a> {
    among: &'a Awaited,
    id: ProposalId,
    fate: oneshot::Receiver<Fate>,
}

impl Awaited {
    pub(crate) fn expect(&self, id: ProposalId, decoded: Option<Box<Proposal>>) -> Waiting<'_> {
        let (sender, fate) = oneshot::channel();
        self.0.lock().insert(id, Expected { fate: sender, decoded });
        Waiting { among: self, id, fate }
    }

    pub(crate) fn decode(&self, proposal: &Encoded) -> Result<Proposal, StoreError> {
        let known = self.0.lock().get_mut(&proposal.id).and_then(|it| it.decoded.take());
        known.map_or_else(|| wardroom_state::decode(&proposal.bytes), |known| Ok(*known))
    }

    pub(crate) fn tell(&self, fates: Vec<(ProposalId, Fate)>) {
        let mut awaited = self.0.lock();
        for (id, fate) in fates {
            awaited.remove(&id).map(|waiting| waiting.fate.send(fate));
        }
    }

    /// A snapshot has passed over entries, which may have held these.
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
    /// The sender has applied the log up to here, and met none of the proposals.
    unseen_through: u64,
    proposals: <Bundle as Stored>::Form,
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
    /// Returns the proposal's fate here. It tries for as long as it is awaited.
    pub(crate) async fn propose(&self, proposal: Encoded, decoded: Option<Box<Proposal>>) -> Option<Fate> {
        let (id, waiting) = (proposal.id, self.machine.awaited.expect(proposal.id, decoded));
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
        matches!(self.outbox.add(leader, unseen_through, proposal.clone()).await, Ok(Some(_)))
    }

    /// Gives a bundle to the leader, and returns an index by which all of it is committed, if that is known.
    pub(crate) async fn hand_in(&self, leader: LeaderId, unseen_through: u64, bundle: Bundle) -> Option<u64> {
        if leader.node_id == self.id {
            return self.append(leader, bundle).await;
        }
        let offer = Offer { leader: (leader.term, leader.node_id), unseen_through, proposals: bundle.to_form() };
        self.link.call(leader.node_id, Lane::Calls, SERVICE, &offer).await.ok()?
    }

    /// Commits a command of the leader's own, which must not outlive that leadership. Returns whether it did.
    pub(crate) async fn decree(&self, leader: LeaderId, command: wardroom_state::Command) -> bool {
        let bytes = wardroom_state::encode(&Proposal { at: crate::now(), command });
        self.append(leader, Bundle([Encoded::new(bytes)].into())).await.is_some()
    }

    /// Commits an entry and returns its index. With none, either it never entered the log or `leader`'s time is over.
    async fn append(&self, leader: LeaderId, bundle: Bundle) -> Option<u64> {
        let (responder, applied) = ProgressResponder::complete_only();
        self.raft.write(bundle).with_leader(leader).responder(responder).await.ok()?;
        Some(applied.await.ok()?.ok()?.log_id.index)
    }

    pub(crate) async fn take_offer(&self, mut channel: Channel) -> io::Result<()> {
        let Offer { leader: (term, node_id), unseen_through, proposals } = channel.expect().await?;
        let (bundle, leader) = (Bundle::from_form(proposals)?, LeaderId { term, node_id });
        let firsts: Vec<_> = {
            let mut taken = self.taken.lock();
            let can_tell = node_id == self.id && unseen_through >= taken.forgotten_through;
            bundle.0.iter().filter(|it| can_tell && taken.ids.insert((term, it.id))).collect()
        };
        let added: Vec<_> = firsts.iter().map(|&it| (it.id, self.outbox.add(leader, 0, it.clone()))).collect();
        let mut through = (firsts.len() == bundle.0.len()).then_some(0);
        for (id, committed) in added {
            let index = committed.await.ok().flatten();
            self.taken.lock().settle((term, id), index);
            through = through.zip(index).map(|(through, index)| through.max(index));
        }
        channel.send(&through).await
    }
}

impl Taken {
    fn settle(&mut self, copy: (u64, ProposalId), index: Option<u64>) {
        match index {
            Some(index) => self.applied.push_back((index, copy)),
            None => drop(self.ids.remove(&copy)),
        }
        if self.applied.len() > REMEMBERED
            && let Some((index, oldest)) = self.applied.pop_front()
        {
            self.ids.remove(&oldest);
            self.forgotten_through = self.forgotten_through.max(index);
        }
    }
}
