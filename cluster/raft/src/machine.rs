//! Applies committed entries to the state, in memory, and has that stored soon after.
//!
//! The records and the index of the last entry applied are written in one batch. An entry that cannot be read stops
//! the node, because skipping it would leave this replica different from the others.
//!
//! The state on disk is its own snapshot: building one only syncs, and its contents are read on demand.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt};
use openraft::EntryPayload;
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use tokio::sync::{Notify, watch};
use wardroom_state::{Command, Enrolled, Overlay, Proposal, StoreError, Time};

use crate::compaction::Growth;
use crate::core::Core;
use crate::disk::{Disk, Staged};
use crate::proposal::{Awaited, Fate};
use crate::stored::Stored;
use crate::types::{AppliedMembership, Encoded, Entry, LeaderId, LogId, Membership, Types, weight};
use crate::watch::Watchers;
use crate::{Role, Snapshot};

pub(crate) const APPLIED: &str = "applied";
pub(crate) const MEMBERSHIP: &str = "membership";

/// The most entries, and roughly the most bytes, whose writes are held in memory at once.
const BATCH_ENTRIES: usize = 128;
const BATCH_BYTES: usize = 256 << 10;
/// Changes are stored once there are this many bytes of them, or they are this old.
const STORE_AT_BYTES: usize = 2 << 20;
const STORE_WITHIN: Duration = Duration::from_secs(1);
/// With this much in memory, no more is applied until the disk has caught up.
const UNSTORED_BYTES_MAX: usize = 4 * STORE_AT_BYTES;

/// A whole state: this node's own as it stood at one moment, or one that has been received.
pub(crate) enum Image {
    Live(Snapshot),
    Staged(Staged),
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) disk: Arc<Disk>,
    pub(crate) watchers: Arc<Watchers>,
    pub(crate) growth: Arc<Growth>,
    pub(crate) awaited: Arc<Awaited>,
    /// Rung after each change to the state in memory, if that is the first or there are enough to store.
    unstored: Arc<Notify>,
    /// The last entry applied. It is set after the fates of that entry and all before it have been told.
    pub(crate) applied: watch::Sender<Option<LogId>>,
    /// The leader that made it.
    pub(crate) era: watch::Sender<Option<LeaderId>>,
}

/// The command that a membership entry stands for.
pub(crate) fn enrolment(membership: &Membership) -> Command {
    let members = membership.nodes().map(|(&id, member)| Enrolled {
        id,
        name: member.name.clone(),
        hosts: member.role != Role::Gateway,
        version: member.version,
    });
    Command::SetMembers(members.collect())
}

/// An earlier release would apply entries under the wrong rules, and never know.
pub(crate) fn check_version(disk: &Disk) -> io::Result<()> {
    wardroom_state::State::new(disk.snapshot())
        .version()
        .and_then(wardroom_state::check_version)
        .map_err(io::Error::other)
}

fn is_checkpoint(entry: &Entry) -> bool {
    matches!(&entry.payload, EntryPayload::Normal(bundle) if bundle.0.iter().any(Encoded::is_checkpoint))
}

impl Machine {
    pub(crate) fn new(disk: Arc<Disk>) -> io::Result<Self> {
        check_version(&disk)?;
        // What a killed process wrote may not be durable yet, and Raft purges a log that ends before it.
        disk.sync_state()?;
        let applied = disk.snapshot().meta::<LogId>(APPLIED)?;
        Ok(Self {
            growth: Arc::new(Growth::new(&disk, applied)?),
            disk,
            watchers: Arc::default(),
            awaited: Arc::default(),
            unstored: Arc::default(),
            applied: watch::Sender::new(applied),
            era: watch::Sender::new(applied.map(|applied| applied.leader_id)),
        })
    }

    pub(crate) fn applied_index(&self) -> u64 {
        self.applied.borrow().map_or(0, |applied| applied.index)
    }

    /// Runs `work` off the async threads, since a write can wait behind a slow sync.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let machine = self.clone();
        tokio::task::spawn_blocking(|| work(machine)).await?
    }

    /// It writes nothing to the disk, unless the members change.
    fn apply_batch(&self, entries: Vec<EntryResponder<Types>>) -> io::Result<()> {
        let before = self.disk.snapshot();
        let mut overlay = Overlay::new(&before);
        let (mut events, mut fates, mut responders) = (Vec::new(), Vec::new(), Vec::new());
        let (mut applied, mut membership, mut checkpoint) = (None, None, None);
        for (entry, responder) in entries {
            applied = Some(entry.log_id);
            self.growth.add(weight(&entry) as u64, entry.log_id.index);
            responders.extend(responder);
            let mut apply = |proposal: Result<Proposal, StoreError>| {
                let outcome = proposal.and_then(|proposal| wardroom_state::apply(&mut overlay, proposal, &mut events));
                outcome.map_err(|error| io::Error::other(format!("log entry {}: {error}", entry.log_id.index)))
            };
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Membership(members) => {
                    apply(Ok(Proposal { at: Time::default(), command: enrolment(&members) }))?
                        .map_err(io::Error::other)?;
                    membership = Some(AppliedMembership::new(applied, members));
                }
                EntryPayload::Normal(bundle) => {
                    for proposal in bundle.0.iter() {
                        match proposal.is_checkpoint() {
                            true => checkpoint = Some(proposal.id),
                            false => fates.push((proposal.id, Fate::Applied(apply(self.awaited.decode(proposal))?))),
                        }
                    }
                }
            }
        }

        let (membership, is_first) = (membership.map(|it| (MEMBERSHIP, it.encode())), self.disk.unstored_bytes() == 0);
        let has_new_members = membership.is_some();
        self.disk.commit(overlay.into_writes(), [(APPLIED, applied.encode())].into_iter().chain(membership));
        if has_new_members {
            // A node reads its own name and the cluster's version before it replays its log.
            self.disk.sync_state()?;
        } else if is_first || self.disk.unstored_bytes() >= STORE_AT_BYTES {
            self.unstored.notify_one();
        }

        self.watchers.notify(&events);
        fates.extend(checkpoint.map(|id| (id, Fate::Checkpoint(self.disk.snapshot()))));
        self.awaited.tell(fates);
        self.reach(applied);
        responders.into_iter().for_each(|responder| responder.send(()));
        Ok(())
    }

    fn reach(&self, applied: Option<LogId>) {
        self.applied.send_replace(applied);
        let leader = applied.map(|applied| applied.leader_id);
        self.era.send_if_modified(|era| std::mem::replace(era, leader) != leader);
    }

    fn current(&self) -> io::Result<SnapshotOf<Types, Image>> {
        let snapshot = self.disk.snapshot();
        let (last_log_id, last_membership) = (snapshot.meta(APPLIED)?, snapshot.meta(MEMBERSHIP)?.unwrap_or_default());
        let meta = SnapshotMetaOf::<Types> { last_log_id, last_membership };
        Ok(SnapshotOf::<Types, _> { meta, snapshot: Image::Live(snapshot) })
    }
}

impl Core {
    /// Moves the state's changes from memory to the disk, and stops the node if that fails.
    pub(crate) async fn keep_storing(&self) {
        let Machine { disk, unstored, .. } = &self.machine;
        loop {
            unstored.notified().await;
            let enough = async {
                while disk.unstored_bytes() < STORE_AT_BYTES {
                    unstored.notified().await;
                }
            };
            drop(tokio::time::timeout(STORE_WITHIN, enough).await);
            if let Err(error) = self.machine.blocking(|machine| machine.disk.store()).await {
                return self.expel(format!("the node stopped to protect its data: cannot write the state: {error}"));
            }
            if disk.unstored_bytes() > 0 {
                unstored.notify_one();
            }
        }
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Image;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, AppliedMembership)> {
        let meta = self.current()?.meta;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut entries = entries.fuse();
        while let Some(first) = entries.next().await {
            let (mut next, mut batch, mut bytes) = (Some(first), Vec::new(), 0);
            while let Some(entry) = next.take().transpose()? {
                bytes += weight(&entry.0);
                // A checkpoint is the last of its batch, so that the state is seen exactly there.
                let has_room = bytes < BATCH_BYTES && batch.len() < BATCH_ENTRIES && !is_checkpoint(&entry.0);
                batch.push(entry);
                next = has_room.then(|| entries.next().now_or_never()).flatten().flatten();
            }
            self.apply_batch(batch)?;
            if self.disk.unstored_bytes() > UNSTORED_BYTES_MAX {
                self.blocking(|machine| machine.disk.store()).await?;
            } else if bytes >= BATCH_BYTES {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<Types>, image: Image) -> io::Result<()> {
        let values = [(APPLIED, meta.last_log_id.encode()), (MEMBERSHIP, meta.last_membership.encode())];
        let install = move |machine: Self| match image {
            Image::Live(snapshot) => machine.disk.switch(machine.disk.stage(snapshot.pairs())?, values),
            Image::Staged(staged) => machine.disk.switch(staged, values),
        };
        self.blocking(install).await?;
        check_version(&self.disk)?;
        self.awaited.give_up();
        self.reach(meta.last_log_id);
        self.watchers.notify_all();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Image>>> {
        // After a start, Raft takes this for one that it has built, and may purge the log up to it.
        Ok(Some(self.build_snapshot().await?).filter(|current| current.meta.last_log_id.is_some()))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Image>> {
        // Raft purges the log up to this snapshot, so the sync must come after the moment that it shows.
        let current = self.current()?;
        self.blocking(|machine| machine.disk.sync_state()).await?;
        Ok(current)
    }
}
