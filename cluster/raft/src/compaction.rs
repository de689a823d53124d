//! Keeps the log within a size.
//!
//! openraft purges by the number of entries, which says little about bytes. So a mark is set after every 2 MiB that is
//! applied, and the log is purged a mark at a time. A leader also keeps what a live member still needs, up to a limit:
//! otherwise one that is sent a large snapshot under load would need another as soon as it had it.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use openraft::RaftMetrics;
use openraft::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::core::Core;
use crate::disk::Disk;
use crate::log::PURGED;
use crate::types::{LogId, Types};

const BYTES_PER_MARK: u64 = 2 << 20;
/// 32 MiB, for a member that was away for a while.
const MARKS_KEPT: usize = 16;
/// 2 GiB, for a member that is catching up.
const MARKS_MAX: usize = 1024;
const SYNC_PATIENCE: Duration = Duration::from_secs(60);

/// How much has been applied since the last mark, and the index at each mark.
pub(crate) struct Growth {
    bytes: AtomicU64,
    marks: Mutex<VecDeque<u64>>,
    marked: Notify,
}

impl Growth {
    /// Marks are not stored, so those of the log on disk are spread evenly over it.
    pub(crate) fn new(disk: &Disk, applied: Option<LogId>) -> io::Result<Self> {
        let [first, last] = [disk.meta::<LogId>(PURGED)?, applied].map(|id| id.map_or(0, |id| id.index));
        let count = disk.log.disk_space() / BYTES_PER_MARK;
        let marks = (1..=count).map(|mark| first + last.saturating_sub(first) * mark / count).collect();
        Ok(Self { bytes: AtomicU64::new(0), marks: Mutex::new(marks), marked: Notify::new() })
    }

    pub(crate) fn add(&self, bytes: u64, index: u64) {
        if self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes >= BYTES_PER_MARK {
            self.bytes.store(0, Ordering::Relaxed);
            self.marks.lock().push_back(index);
            self.marked.notify_one();
        }
    }
}

impl Core {
    pub(crate) async fn compact(&self) -> Option<()> {
        loop {
            self.machine.growth.marked.notified().await;
            while let Some(mark) = self.take_spare_mark() {
                // Raft purges nothing beyond its last snapshot, which is what syncs the state.
                let covers = |metrics: &RaftMetrics<Types>| metrics.snapshot.is_some_and(|at| at.index >= mark);
                if !covers(&self.raft.metrics().borrow_watched()) {
                    self.raft.trigger().snapshot().await.ok()?;
                }
                if self.raft.wait(Some(SYNC_PATIENCE)).metrics(covers, "a snapshot").await.is_ok() {
                    self.raft.trigger().purge_log(mark).await.ok()?;
                }
            }
        }
    }

    fn take_spare_mark(&self) -> Option<u64> {
        let matched = self.raft.metrics().borrow_watched().replication.clone().unwrap_or_default();
        let needed = matched.iter().filter(|(node, _)| self.link.book.is_heard(**node));
        let needed = needed.map(|(_, matched)| matched.map_or(0, |matched| matched.index)).min().unwrap_or(u64::MAX);
        let kept = if self.membership().nodes().count() == 1 { 1 } else { MARKS_KEPT };
        let mut marks = self.machine.growth.marks.lock();
        let is_spare = marks.len() > MARKS_MAX || (marks.len() > kept && marks.front().is_some_and(|&it| it <= needed));
        is_spare.then(|| marks.pop_front()).flatten()
    }
}
