//! The read barrier: asking the leader how far the log is committed, once for all who are waiting.
//!
//! The leader answers only after a quorum has confirmed that it still leads. One question is under way at a time, and it
//! serves only those who came before it was asked.
//!
//! A node that is the only member asks just once: from then on every acknowledgement is its own, and follows its applying.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use openraft::ReadPolicy;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::core::Core;
use crate::peer::{Channel, Lane};

pub(crate) const SERVICE: &str = "committed";
/// In heartbeats. A leader that takes longer has lost its quorum, or is out of reach.
const ANSWER_WITHIN: u32 = 10;

#[derive(Default)]
pub(crate) struct Barrier {
    waiting: Mutex<Vec<oneshot::Sender<u64>>>,
    wanted: Notify,
    was_passed: AtomicBool,
}

/// Whether a node may skip the barrier. Once it has had company it never does, until it is started again.
#[derive(Default)]
pub(crate) struct Solitude {
    has_passed_alone: AtomicBool,
    has_company: AtomicBool,
}

impl Solitude {
    /// This must be called before an entry with other members can reach them.
    pub(crate) fn end(&self) {
        self.has_company.store(true, Ordering::SeqCst);
    }

    fn holds(&self) -> bool {
        self.has_passed_alone.load(Ordering::SeqCst) && !self.has_company.load(Ordering::SeqCst)
    }
}

impl Barrier {
    pub(crate) fn was_passed(&self) -> bool {
        self.was_passed.load(Ordering::Acquire)
    }
}

impl Core {
    /// Returns once this node has applied all that was committed before the call.
    pub(crate) async fn pass_barrier(&self) -> Option<()> {
        if self.solitude.holds() {
            return Some(());
        }
        let (sender, index) = oneshot::channel();
        self.barrier.waiting.lock().push(sender);
        self.barrier.wanted.notify_one();
        self.reach(index.await.ok()?).await?;
        if !self.barrier.was_passed.swap(true, Ordering::AcqRel) {
            let is_alone = self.membership().nodes().map(|(&node, _)| node).eq([self.id]);
            self.solitude.has_passed_alone.store(is_alone, Ordering::SeqCst);
        }
        Some(())
    }

    pub(crate) async fn reach(&self, index: u64) -> Option<()> {
        let mut applied = self.machine.applied.subscribe();
        applied.wait_for(|applied| applied.is_some_and(|applied| applied.index >= index)).await.ok().map(drop)
    }

    pub(crate) async fn keep_barrier(&self) -> Option<()> {
        let (mut group, mut waiting) = (self.raft.server_metrics(), Vec::new());
        loop {
            waiting.append(&mut self.barrier.waiting.lock());
            waiting.retain(|sender| !sender.is_closed());
            if waiting.is_empty() {
                self.barrier.wanted.notified().await;
                continue;
            }
            let leader = group.borrow_and_update().current_leader;
            let ask = async {
                let index = match leader {
                    Some(leader) if leader == self.id => self.committed().await,
                    Some(leader) => self.link.call(leader, Lane::Control, SERVICE, &()).await.ok().flatten(),
                    None => None,
                };
                if index.is_none() {
                    self.pause(1).await;
                }
                index
            };
            let index = tokio::select! {
                index = ask => index,
                changed = group.changed() => changed.ok().map(|()| None)?,
                () = self.pause(ANSWER_WITHIN) => None,
            };
            if let Some(index) = index {
                // A reader that has left meanwhile needs no answer.
                waiting.drain(..).for_each(|sender| _ = sender.send(index));
            }
        }
    }

    async fn committed(&self) -> Option<u64> {
        Some(self.raft.get_read_linearizer(ReadPolicy::ReadIndex).await.ok()?.read_log_id().index())
    }

    pub(crate) async fn tell_committed(&self, mut channel: Channel) -> io::Result<()> {
        channel.send(&self.committed().await).await
    }
}
