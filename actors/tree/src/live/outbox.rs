//! What a stage has yet to commit, in order, and who waits for that.
//!
//! One command is under way at a time, and whatever comes meanwhile makes up the next. So no tick waits for the log.

use std::collections::{HashMap, VecDeque};

use futures::future::BoxFuture;
use tokio::sync::oneshot;
use wardroom_raft::{Replica, ReplicaError};
use wardroom_state::{Command, Effect, LiveChange, NetworkId, Outcome, PlaceNumber, Refusal, Signals};

use super::LiveReply;

/// A command's size, in units of about a kibibyte or one entity's crossing. It bounds the time to apply it.
const COMMAND_WEIGHT_MAX: usize = 512;
/// With this much waiting, live agents' effects are held back, and with more no requests are taken.
const HELD_WEIGHT: usize = 20_000;
const FULL_WEIGHT: usize = 40_000;

type Waiter = (oneshot::Sender<Result<LiveReply, Refusal>>, LiveReply);

pub(super) struct Outbox {
    replica: Replica,
    network: NetworkId,
    epoch: u64,
    changes: VecDeque<(LiveChange, usize)>,
    weight: usize,
    /// How many changes there have been, and how many of them have been sent.
    added: u64,
    sent: u64,
    /// Each with the count of changes that must be committed first.
    waiters: VecDeque<(u64, Waiter)>,
    /// The same for each room's changes to its signals, in order.
    signals: HashMap<PlaceNumber, VecDeque<(u64, Signals)>>,
    under_way: Option<BoxFuture<'static, Result<Outcome, ReplicaError>>>,
}

impl Outbox {
    pub(super) fn new(replica: Replica, network: NetworkId, epoch: u64) -> Self {
        let (changes, waiters, signals) = Default::default();
        Self { replica, network, epoch, changes, weight: 0, added: 0, sent: 0, waiters, signals, under_way: None }
    }

    pub(super) fn push(&mut self, change: LiveChange) {
        let weight = match &change {
            LiveChange::Sighting(_) => 1,
            LiveChange::Deed(deed) => {
                for effect in &deed.effects {
                    if let Effect::Signal(changes) = effect {
                        self.signals.entry(deed.mark.room).or_default().push_back((self.added + 1, changes.clone()));
                    }
                }
                deed.effects.len() + 1 + wardroom_state::encode(deed).len() / 1024
            }
        };
        self.changes.push_back((change, weight));
        (self.weight, self.added) = (self.weight + weight, self.added + 1);
    }

    /// A room's changes to its signals that may not be in the state yet, in order.
    pub(super) fn signals(&self, room: PlaceNumber) -> impl Iterator<Item = &Signals> {
        self.signals.get(&room).into_iter().flatten().map(|(_, changes)| changes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.under_way.is_none()
    }

    pub(super) fn is_held(&self) -> bool {
        self.weight > HELD_WEIGHT
    }

    pub(super) fn is_full(&self) -> bool {
        self.weight > FULL_WEIGHT
    }

    /// Answers once all that is here now has been committed.
    pub(super) fn answer(&mut self, waiter: Waiter) {
        match self.is_empty() {
            true => drop(waiter.0.send(Ok(waiter.1))),
            false => {
                // Those who gave up, as they do while there is no quorum, must not pile up.
                while self.waiters.pop_front_if(|(_, (reply, _))| reply.is_closed()).is_some() {}
                self.waiters.push_back((self.added, waiter));
            }
        }
    }

    /// Commits one command, or never returns if there is nothing to commit. It may be dropped and called again.
    ///
    /// Returns the rooms whose signals it has changed.
    pub(super) async fn commit(&mut self) -> Result<Vec<PlaceNumber>, ReplicaError> {
        if self.under_way.is_none() && !self.changes.is_empty() {
            let (mut changes, mut weight) = (Vec::new(), 0);
            while let Some((change, its_weight)) = self.changes.pop_front_if(|_| weight < COMMAND_WEIGHT_MAX) {
                weight += its_weight;
                changes.push(change);
            }
            (self.weight, self.sent) = (self.weight - weight, self.sent + changes.len() as u64);
            let (replica, command) =
                (self.replica.clone(), Command::Live { network: self.network, epoch: self.epoch, changes });
            self.under_way = Some(Box::pin(async move { replica.write(command).await }));
        }
        let Some(under_way) = &mut self.under_way else { return std::future::pending().await };
        let committed = under_way.await;
        self.under_way = None;
        committed?;
        while let Some((_, (reply, answer))) = self.waiters.pop_front_if(|(after, _)| *after <= self.sent) {
            drop(reply.send(Ok(answer)));
        }
        let mut rooms = Vec::new();
        self.signals.retain(|&room, waiting| {
            let done = waiting.partition_point(|(after, _)| *after <= self.sent);
            rooms.extend((waiting.drain(..done).count() > 0).then_some(room));
            !waiting.is_empty()
        });
        Ok(rooms)
    }
}
