//! The two fjall databases: one for the log and Raft's vote, and one for the state.
//!
//! They are apart so that a sync of the log never waits for a write of the state.
//!
//! Changes to the state gather in memory, and are stored many at a time, with the index of the last in the same batch.
//!
//! The state lives in a numbered keyspace. Installing a snapshot fills the next one and then switches one synced
//! pointer, so a crash leaves either the old state or the new, never a mixture.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fjall::compaction::Leveled;
use fjall::config::PartitioningPolicy;
use fjall::{Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode, Readable};
use parking_lot::{Mutex, RwLock};

use crate::layer::Write;
use crate::snapshot::{Base, Moment, Snapshot};
use crate::stored::Stored;

// fjall's defaults add up to 160 MiB; these keep an idle node small.
const STATE_CACHE_BYTES: u64 = 8 << 20;
const LOG_CACHE_BYTES: u64 = 1 << 20;
const MEMTABLE_BYTES: u64 = 4 << 20;
/// Every few memtables rewrite the first level, which is four tables large.
const TABLE_BYTES: u64 = 8 << 20;
/// Raft's few values are written with every entry, and their old versions are of no use.
const META_MEMTABLE_BYTES: u64 = 1 << 20;
const META: &str = "meta";
/// The least that fjall allows. It bounds the work of recovery after a crash.
const JOURNAL_BYTES: u64 = 64 << 20;
/// One of fjall's workers can block for good on its own full queue. Of two, one spins while the other compacts.
const WORKERS: usize = 3;

const STATE_PREFIX: &str = "state-";
const GENERATION: &str = "generation";

pub(crate) struct Disk {
    pub(crate) log: Keyspace,
    /// Raft's values that go with the log. Those that go with the state are read through a snapshot.
    pub(crate) meta: Keyspace,
    log_db: Database,
    state_meta: Keyspace,
    /// The state after its last whole change.
    state: RwLock<Snapshot>,
    /// Held while the state on disk is written to. It says whether a write has failed, after which none is tried.
    has_failed: Mutex<bool>,
    /// The highest number that a state has had.
    generation: AtomicU64,
    state_db: Database,
}

/// A state that is whole and on disk, but not yet in use.
pub(crate) struct Staged(u64, Keyspace);

impl Disk {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let [log_path, state_path] = ["log", "state"].map(|name| path.join(name));
        if std::fs::read_dir(path).is_ok_and(|mut it| it.next().is_some())
            && !(log_path.exists() && state_path.exists())
        {
            return Err(io::Error::other(
                "its store lacks `log` or `state`; put that back, or start from an empty folder",
            ));
        }
        // Each replays its journal, which takes a while after a crash.
        let (log_db, state_db) = std::thread::scope(|scope| {
            let log_db = scope.spawn(|| database(&log_path, LOG_CACHE_BYTES));
            let state_db = database(&state_path, STATE_CACHE_BYTES);
            io::Result::Ok((log_db.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, state_db?))
        })?;
        // A new database's own folder is as much a part of it as what is inside.
        std::fs::File::open(path)?.sync_all()?;
        let (log, meta, state_meta) = (keyspace(&log_db, "log")?, keyspace(&log_db, META)?, keyspace(&state_db, META)?);
        let generation = match state_meta.get(GENERATION).map_err(fault)? {
            Some(bytes) => wardroom_state::decode(&bytes).map_err(io::Error::other)?,
            None => 0,
        };
        let state = keyspace(&state_db, &format!("{STATE_PREFIX}{generation}"))?;
        let state = RwLock::new(Snapshot::of(Base::take(&state_db, state, &state_meta)));
        let (has_failed, generation) = (Mutex::new(false), AtomicU64::new(generation));
        let disk = Self { log, meta, log_db, state_meta, state, has_failed, generation, state_db };
        disk.drop_other_states()?;
        Ok(disk)
    }

    /// A batch for `log` and `meta`, which is not synced when it commits.
    pub(crate) fn log_batch(&self) -> OwnedWriteBatch {
        self.log_db.batch().durability(None)
    }

    pub(crate) fn sync_log(&self) -> io::Result<()> {
        self.log_db.persist(PersistMode::SyncData).map_err(fault)
    }

    /// Makes all that has been committed to the state durable.
    pub(crate) fn sync_state(&self) -> io::Result<()> {
        self.store()?;
        self.state_db.persist(PersistMode::SyncData).map_err(fault)
    }

    pub(crate) fn meta<T: Stored>(&self, name: &str) -> io::Result<Option<T>> {
        self.meta.get(name).map_err(fault)?.map_or(Ok(None), |bytes| Stored::decode(&bytes))
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.state.read().clone()
    }

    /// Makes what was changed over the latest snapshot, and `meta`, the state, in memory. Only one caller may at a time.
    pub(crate) fn commit(
        &self,
        writes: impl IntoIterator<Item = Write>,
        meta: impl IntoIterator<Item = (&'static str, Vec<u8>)>,
    ) {
        self.change(|moment| {
            moment.change = moment.filling.add(&moment.change, writes);
            moment.meta.extend(meta);
        });
    }

    /// Returns the snapshot from before, which is not dropped under the lock, since that may delete a keyspace.
    fn change(&self, edit: impl FnOnce(&mut Moment)) -> Snapshot {
        let mut latest = self.state.write();
        let mut moment = Moment::clone(&latest.0);
        edit(&mut moment);
        std::mem::replace(&mut latest, Snapshot(Arc::new(moment)))
    }

    /// Roughly how much has been committed and is not yet on its way to the disk.
    pub(crate) fn unstored_bytes(&self) -> usize {
        self.state.read().0.filling.bytes()
    }

    /// Writes all that has been committed so far, without a sync. Commits and reads go on meanwhile.
    pub(crate) fn store(&self) -> io::Result<()> {
        let mut has_failed = self.has_failed.lock();
        if std::mem::replace(&mut *has_failed, true) {
            return Err(io::Error::other("an earlier write of the state failed"));
        }
        let before = self.change(|moment| moment.storing = Some(std::mem::take(&mut moment.filling)));
        let (Moment { filling, meta, base, .. }, mut batch) =
            (&*before.0, self.state_db.batch().durability(Some(PersistMode::Buffer)));
        filling.try_for_each(|key, value| {
            match value {
                Some(value) => batch.insert(&base.state, key, value),
                None if base.at.contains_key(&base.state, key).map_err(fault)? => batch.remove(&base.state, key),
                // A tombstone would only slow down the scans that pass it.
                None => {}
            }
            io::Result::Ok(())
        })?;
        meta.iter().for_each(|(&name, value)| batch.insert(&self.state_meta, name, &value[..]));
        batch.commit().map_err(fault)?;
        let base = Base::take(&self.state_db, base.state.clone(), &self.state_meta);
        self.change(|moment| (moment.storing, moment.base) = (None, base));
        *has_failed = false;
        Ok(())
    }

    /// Writes `pairs`, which must be in order, straight into the tables of a fresh keyspace.
    pub(crate) fn stage(&self, pairs: impl Iterator<Item = io::Result<fjall::KvPair>>) -> io::Result<Staged> {
        let generation = self.generation.fetch_add(1, Ordering::Relaxed) + 1;
        let fresh = keyspace(&self.state_db, &format!("{STATE_PREFIX}{generation}"))?;
        let mut tables = fresh.start_ingestion().map_err(fault)?;
        for pair in pairs {
            let (key, value) = pair?;
            tables.write(key, value).map_err(fault)?;
        }
        tables.finish().map_err(fault)?;
        Ok(Staged(generation, fresh))
    }

    /// Makes a staged state the current one, and in the same step writes `meta`.
    pub(crate) fn switch(
        &self,
        Staged(generation, fresh): Staged,
        meta: impl IntoIterator<Item = (&'static str, Vec<u8>)>,
    ) -> io::Result<()> {
        let mut switch = self.state_db.batch().durability(Some(PersistMode::SyncData));
        switch.insert(&self.state_meta, GENERATION, wardroom_state::encode(&generation));
        meta.into_iter().for_each(|(name, value)| switch.insert(&self.state_meta, name, value));
        let _alone = self.has_failed.lock();
        switch.commit().map_err(fault)?;
        let fresh = Snapshot::of(Base::take(&self.state_db, fresh, &self.state_meta));
        self.change(|moment| moment.clone_from(&fresh.0));
        Ok(())
    }

    /// Deletes every state but the current one. Nothing may be staging one meanwhile.
    pub(crate) fn drop_other_states(&self) -> io::Result<()> {
        let current = self.state.read().0.base.state.name().clone();
        for name in self.state_db.list_keyspace_names() {
            if name.starts_with(STATE_PREFIX) && name != current {
                self.state_db.delete_keyspace(keyspace(&self.state_db, &name)?).map_err(fault)?;
            }
        }
        Ok(())
    }
}

fn database(path: &Path, cache_bytes: u64) -> io::Result<Database> {
    let builder = Database::builder(path).cache_size(cache_bytes).max_journaling_size(JOURNAL_BYTES);
    builder.worker_threads(WORKERS).open().map_err(fault)
}

fn keyspace(db: &Database, name: &str) -> io::Result<Keyspace> {
    let memtable = if name == META { META_MEMTABLE_BYTES } else { MEMTABLE_BYTES };
    // Whole filters and indexes soon outgrow the cache, and are then read from the disk for every look-up.
    let in_parts = || PartitioningPolicy::new([false, true]);
    let options = KeyspaceCreateOptions::default()
        .max_memtable_size(memtable)
        .filter_block_partitioning_policy(in_parts())
        .index_block_partitioning_policy(in_parts())
        .compaction_strategy(Arc::new(Leveled::default().with_table_target_size(TABLE_BYTES)));
    db.keyspace(name, || options).map_err(fault)
}

pub(crate) fn fault(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}
