//! Sends a node's proposals on their way many at a time.
//!
//! Only a few bundles are under way at once, and whatever is proposed meanwhile makes up the next. So a proposal on a
//! quiet node waits for nothing, and on a busy one many share an entry of the log, its messages and its syncs.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::core::Core;
use crate::types::{Bundle, Encoded, LeaderId};

/// With one, each proposal would wait out the last one's whole round. With more, bundles are smaller and cost more.
const UNDER_WAY_MAX: usize = 2;
/// A bundle ends with the proposal that brings it to this size.
const BUNDLE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    waiting: Mutex<VecDeque<Waiting>>,
    filled: Notify,
}

struct Waiting {
    leader: LeaderId,
    unseen_through: u64,
    proposal: Encoded,
    committed: oneshot::Sender<Option<u64>>,
}

impl Outbox {
    /// Gives an index that the proposal is committed at or before; none if that is not known.
    ///
    /// One whose receiver is dropped before its turn is never sent.
    pub(crate) fn add(
        &self,
        leader: LeaderId,
        unseen_through: u64,
        proposal: Encoded,
    ) -> oneshot::Receiver<Option<u64>> {
        let (committed, receiver) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        // With no quorum nothing is taken from here, so those who have given up are cleared out as others come.
        if waiting.len().is_power_of_two() {
            waiting.retain(|it| !it.committed.is_closed());
        }
        waiting.push_back(Waiting { leader, unseen_through, proposal, committed });
        drop(waiting);
        self.filled.notify_one();
        receiver
    }

    /// The oldest proposals, as far as they are for one leader. A checkpoint is the last of its bundle.
    fn take(&self) -> Vec<Waiting> {
        let (mut waiting, mut taken, mut bytes) = (self.waiting.lock(), Vec::<Waiting>::new(), 0);
        let may_follow = |last: &Waiting, next: &Waiting| last.leader == next.leader && !last.proposal.is_checkpoint();
        while bytes < BUNDLE_BYTES
            && let Some(next) = waiting.pop_front_if(|next| taken.last().is_none_or(|last| may_follow(last, next)))
        {
            if !next.committed.is_closed() {
                bytes += next.proposal.weight();
                taken.push(next);
            }
        }
        taken
    }
}

impl Core {
    pub(crate) async fn keep_bundling(&self) {
        let mut under_way = FuturesUnordered::new();
        loop {
            while under_way.len() < UNDER_WAY_MAX
                && let taken = self.outbox.take()
                && !taken.is_empty()
            {
                under_way.push(self.send_bundle(taken));
            }
            tokio::select! {
                Some(()) = under_way.next() => {}
                () = self.outbox.filled.notified(), if under_way.len() < UNDER_WAY_MAX => {}
            }
        }
    }

    /// It gives up on a leader that has been replaced, which might never answer.
    async fn send_bundle(&self, taken: Vec<Waiting>) {
        let (leader, mut era) = (taken[0].leader, self.machine.era.subscribe());
        let unseen_through = taken.iter().map(|it| it.unseen_through).min().unwrap_or(0);
        let bundle = Bundle(taken.iter().map(|it| it.proposal.clone()).collect());
        let index = tokio::select! {
            index = self.hand_in(leader, unseen_through, bundle) => index,
            _ = era.wait_for(|era| *era > Some(leader)) => None,
        };
        taken.into_iter().for_each(|it| _ = it.committed.send(index));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proposals_that_nobody_waits_for_neither_pile_up_nor_are_sent() {
        let outbox = Outbox::default();
        let add = |term, bytes: &[u8]| outbox.add(LeaderId { term, node_id: 1 }, 0, Encoded::new(bytes.to_vec()));
        let _awaited = [add(1, b"a"), add(1, b""), add(1, b"b"), add(2, b"c"), add(2, b"d")];
        (0..1000).for_each(|_| drop(add(2, b"given up")));
        assert!(outbox.waiting.lock().len() <= 8);
        assert_eq!([(); 4].map(|()| outbox.take().len()), [2, 1, 2, 0]);
    }
}
