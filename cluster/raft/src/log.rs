//! The Raft log on disk.
//!
//! One thread makes every write, in the order asked. Whatever queues up while it syncs goes into its next sync, so
//! concurrent writers share the cost. The latest entries are read from memory, written or not. Raft is told that an
//! entry is durable only after the sync.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, mpsc};

use futures::{Stream, TryStreamExt, stream};
use openraft::EntryPayload;
use openraft::storage::{IOFlushed, LogState, RaftLogReader, RaftLogStorage};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use wardroom_telemetry::metrics::METRICS;

use crate::barrier::Solitude;
use crate::disk::{Disk, fault};
use crate::stored::Stored;
use crate::types::{Entry, LogId, Types, Vote, weight};

pub(crate) const VOTE: &str = "vote";
const COMMITTED: &str = "committed";
pub(crate) const PURGED: &str = "purged";

/// The most requests that share one sync, so that the first of them is not kept waiting for long.
const GROUP_MAX: usize = 256;
/// Roughly the most that is read at a time, to send or to apply, however far behind the reader is.
const READ_BYTES_MAX: usize = 512 << 10;
/// How many written entries stay in memory, at most, and how many bytes of them. Those are about to be sent and applied.
const TAIL_ENTRIES: usize = 64;
const TAIL_BYTES: usize = 1 << 20;

enum Write {
    /// With the last entry that was committed by then. That needs no write of its own, since it only speeds up a start.
    Append(Vec<Entry>, Option<LogId>),
    Vote(Vote),
    /// Removes the entries from this index on.
    Truncate(u64),
    /// Removes the entries up to and including this one.
    Purge(LogId),
}

struct Request {
    write: Write,
    /// Called after the sync.
    synced: Box<dyn FnOnce(io::Result<()>) + Send>,
}

#[derive(Clone)]
pub(crate) struct LogReader {
    disk: Arc<Disk>,
    /// The end of the log, which includes all that is not yet written.
    tail: Arc<Mutex<BTreeMap<u64, Entry>>>,
}

pub(crate) struct LogStore {
    reader: LogReader,
    pub(crate) solitude: Arc<Solitude>,
    committed: Option<LogId>,
    requests: Option<mpsc::Sender<Request>>,
    writer: Option<std::thread::JoinHandle<()>>,
}

impl LogStore {
    pub(crate) fn open(disk: Arc<Disk>) -> io::Result<Self> {
        let committed = disk.meta(COMMITTED)?;
        let reader = LogReader { disk, tail: Arc::default() };
        let (requests, queue) = mpsc::channel();
        let log = reader.clone();
        let writer = std::thread::Builder::new().name("log-writer".into()).spawn(move || log.write_all(&queue))?;
        Ok(Self { reader, solitude: Arc::default(), committed, requests: Some(requests), writer: Some(writer) })
    }

    fn send(&self, request: Request) -> io::Result<()> {
        self.requests.as_ref().and_then(|requests| requests.send(request).ok()).ok_or_else(writer_stopped)
    }

    async fn write_durably(&self, write: Write) -> io::Result<()> {
        let (done, result) = oneshot::channel();
        self.send(Request { write, synced: Box::new(|result| drop(done.send(result))) })?;
        result.await.map_err(|_| writer_stopped())?
    }
}

/// Waits for the writer, so that the database can be opened again as soon as this returns.
impl Drop for LogStore {
    fn drop(&mut self) {
        self.requests = None;
        self.writer.take().map(std::thread::JoinHandle::join);
    }
}

fn writer_stopped() -> io::Error {
    io::Error::other("the log's writer stopped after a storage fault")
}

impl LogReader {
    fn write_all(&self, queue: &mpsc::Receiver<Request>) {
        while let Ok(first) = queue.recv() {
            let group: Vec<_> = std::iter::once(first).chain(queue.try_iter().take(GROUP_MAX)).collect();
            let mut result = group.iter().try_for_each(|request| self.write(&request.write));
            if result.is_ok() {
                result = METRICS.sync_time.observe_closure_duration(|| self.disk.sync_log());
            }
            for synced in group.into_iter().map(|request| request.synced) {
                synced(result.as_ref().copied().map_err(|error| io::Error::new(error.kind(), error.to_string())));
            }
            if let Err(error) = result {
                // After a failed write or sync nobody knows what the disk holds, so nothing more may be acknowledged.
                tracing::error!(%error, "cannot write the log");
                return;
            }
        }
    }

    fn write(&self, write: &Write) -> io::Result<()> {
        let (log, meta) = (&self.disk.log, &self.disk.meta);
        let mut batch = self.disk.log_batch();
        let mut remove = |entries: fjall::Iter| {
            entries.map(fjall::Guard::key).try_for_each(|key| key.map(|key| batch.remove(log, key))).map_err(fault)
        };
        match write {
            Write::Append(entries, committed) => {
                entries.iter().for_each(|entry| batch.insert(log, entry.log_id.index.to_be_bytes(), entry.encode()));
                batch.insert(meta, COMMITTED, committed.encode());
            }
            Write::Vote(vote) => batch.insert(meta, VOTE, vote.encode()),
            Write::Truncate(from) => remove(log.range(from.to_be_bytes()..))?,
            Write::Purge(last) => {
                remove(log.range(self.first_index()?.min(last.index).to_be_bytes()..=last.index.to_be_bytes()))?;
                batch.insert(meta, PURGED, last.encode());
            }
        }
        batch.commit().map_err(fault)?;
        let mut tail = self.tail.lock();
        match write {
            Write::Append(entries, _) => {
                let (written, mut bytes) = (..=entries.last().map_or(0, |entry| entry.log_id.index), 0);
                let is_surplus = |(newer, (_, entry)): &(usize, (&u64, &Entry))| {
                    bytes += weight(entry);
                    *newer >= TAIL_ENTRIES || bytes > TAIL_BYTES
                };
                if let Some((_, (&last, _))) = tail.range(written).rev().enumerate().find(is_surplus) {
                    *tail = tail.split_off(&(last + 1));
                }
            }
            Write::Vote(_) => {}
            Write::Truncate(from) => drop(tail.split_off(from)),
            Write::Purge(last) => *tail = tail.split_off(&(last.index + 1)),
        }
        Ok(())
    }

    /// The entries from `start` to before `end`, up to the one that reaches `bytes`.
    fn read(&self, start: u64, end: u64, mut bytes: usize) -> io::Result<Vec<Entry>> {
        if start >= end {
            return Ok(Vec::new());
        }
        // Memory is read first, because entries move from there to the disk and never the other way.
        let tail: Vec<_> = self.tail.lock().range(start..end).map(|(_, entry)| entry.clone()).collect();
        let on_disk = tail.first().map_or(end, |entry| entry.log_id.index);
        let written = (start < on_disk).then(|| self.disk.log.range(start.to_be_bytes()..on_disk.to_be_bytes()));
        let written = written.into_iter().flatten().map(|entry| Entry::decode(&entry.value().map_err(fault)?));
        let mut entries = Vec::new();
        for entry in written.chain(tail.into_iter().map(Ok)) {
            let entry = entry?;
            bytes = bytes.saturating_sub(weight(&entry));
            entries.push(entry);
            if bytes == 0 {
                break;
            }
        }
        Ok(entries)
    }

    /// Where the log starts. Scanning from here skips the tombstones of purged entries.
    fn first_index(&self) -> io::Result<u64> {
        Ok(self.disk.meta::<LogId>(PURGED)?.map_or(0, |purged| purged.index + 1))
    }
}

fn bounds(range: impl RangeBounds<u64>) -> (u64, u64) {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => u64::MAX,
    };
    (start, end)
}

impl RaftLogReader<Types> for LogReader {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let (start, end) = bounds(range);
        self.read(start, end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start, end, READ_BYTES_MAX)
    }

    async fn entries_stream<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> impl Stream<Item = io::Result<Entry>> + Send {
        let (log, (start, end)) = (&*self, bounds(range));
        let pieces = stream::try_unfold(start, move |start| {
            std::future::ready(log.read(start, end, READ_BYTES_MAX).map(|entries| {
                let next = entries.last().map(|last| last.log_id.index + 1);
                next.map(|next| (stream::iter(entries.into_iter().map(Ok)), next))
            }))
        });
        pieces.try_flatten()
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        self.disk.meta(VOTE)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = LogReader;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.reader.disk.meta(PURGED)?;
        let tail = self.reader.tail.lock().last_key_value().map(|(_, entry)| entry.log_id);
        let written = match self.reader.disk.log.last_key_value() {
            Some(entry) => Some(Entry::decode(&entry.value().map_err(fault)?)?.log_id),
            None => None,
        };
        Ok(LogState { last_purged_log_id, last_log_id: tail.or(written).or(last_purged_log_id) })
    }

    async fn get_log_reader(&mut self) -> LogReader {
        self.reader.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write_durably(Write::Vote(*vote)).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.committed = committed;
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.committed)
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        if entries.iter().any(|it| matches!(&it.payload, EntryPayload::Membership(all) if all.nodes().count() > 1)) {
            self.solitude.end();
        }
        self.reader.tail.lock().extend(entries.iter().map(|entry| (entry.log_id.index, entry.clone())));
        self.send(Request {
            write: Write::Append(entries, self.committed),
            synced: Box::new(|result| flushed.io_completed(result)),
        })
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.write_durably(Write::Truncate(last.map_or(0, |last| last.index + 1))).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.write_durably(Write::Purge(last)).await
    }
}
