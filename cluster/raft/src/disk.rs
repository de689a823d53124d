//! The fjall database: the log, Raft's few single values, and the state.
//!
//! The state lives in a numbered keyspace. Installing a snapshot fills the next one and then switches one synced
//! pointer, so a crash leaves either the old state or the new, never a mixture.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fjall::{Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode, Readable};
use parking_lot::RwLock;
use wardroom_state::{Order, Overlay, Pairs, Read, State, StoreError};

use crate::stored::Stored;

// fjall's defaults add up to 160 MiB; these keep an idle node small.
const CACHE_BYTES: u64 = 8 << 20;
const MEMTABLE_BYTES: u64 = 4 << 20;
/// Raft's few values are written with every entry, and their old versions are of no use.
const META_MEMTABLE_BYTES: u64 = 1 << 20;
const META: &str = "meta";
/// The least that fjall allows. It bounds the work of recovery after a crash.
const JOURNAL_BYTES: u64 = 64 << 20;

const STATE_PREFIX: &str = "state-";
const GENERATION: &str = "generation";

/// The records as they stood at one moment.
pub type View = State<Snapshot>;

pub(crate) struct Disk {
    pub(crate) log: Keyspace,
    pub(crate) meta: Keyspace,
    /// The state after its last whole change. fjall's own snapshots can show half of a batch that is being written,
    /// when a flush ends meanwhile, so only the writer takes them.
    state: RwLock<Snapshot>,
    /// The highest number that a state has had.
    generation: AtomicU64,
    db: Database,
}

/// A state that is whole and on disk, but not yet in use.
pub(crate) struct Staged(u64, Keyspace);

impl Disk {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let builder = Database::builder(path).cache_size(CACHE_BYTES).max_journaling_size(JOURNAL_BYTES);
        let db = builder.worker_threads(2).open().map_err(fault)?;
        let (log, meta) = (keyspace(&db, "log")?, keyspace(&db, META)?);
        let generation = match meta.get(GENERATION).map_err(fault)? {
            Some(bytes) => wardroom_state::decode(&bytes).map_err(io::Error::other)?,
            None => 0,
        };
        let state = keyspace(&db, &format!("{STATE_PREFIX}{generation}"))?;
        let state = RwLock::new(Snapshot::take(&db, state, &meta));
        let disk = Self { db, log, meta, state, generation: AtomicU64::new(generation) };
        disk.drop_other_states()?;
        Ok(disk)
    }

    /// A batch that is not synced when it commits.
    pub(crate) fn batch(&self) -> OwnedWriteBatch {
        self.db.batch()
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.db.persist(PersistMode::SyncData).map_err(fault)
    }

    pub(crate) fn meta<T: Stored>(&self, name: &str) -> io::Result<Option<T>> {
        self.meta.get(name).map_err(fault)?.map_or(Ok(None), |bytes| Stored::decode(&bytes))
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.state.read().clone()
    }

    /// Writes what was changed over the latest snapshot, and `meta`, in one step. Only one caller may at a time.
    pub(crate) fn commit(
        &self,
        overlay: Overlay<'_>,
        meta: impl IntoIterator<Item = (&'static str, Vec<u8>)>,
    ) -> io::Result<()> {
        let (state, mut batch) = (self.state.read().0.state.clone(), self.batch().durability(None));
        for (key, value) in overlay.into_writes() {
            match value {
                Some(value) => batch.insert(&state, key, value),
                None => batch.remove(&state, key),
            }
        }
        self.publish(state, batch, meta)
    }

    fn publish(
        &self,
        state: Keyspace,
        mut batch: OwnedWriteBatch,
        meta: impl IntoIterator<Item = (&'static str, Vec<u8>)>,
    ) -> io::Result<()> {
        meta.into_iter().for_each(|(name, value)| batch.insert(&self.meta, name, value));
        batch.commit().map_err(fault)?;
        let latest = Snapshot::take(&self.db, state, &self.meta);
        // The last one is dropped outside the lock, since that may delete a keyspace.
        let _last = std::mem::replace(&mut *self.state.write(), latest);
        Ok(())
    }

    /// Writes `pairs`, which must be in order, straight into the tables of a fresh keyspace.
    pub(crate) fn stage(&self, pairs: impl Iterator<Item = io::Result<fjall::KvPair>>) -> io::Result<Staged> {
        let generation = self.generation.fetch_add(1, Ordering::Relaxed) + 1;
        let fresh = keyspace(&self.db, &format!("{STATE_PREFIX}{generation}"))?;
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
        let mut switch = self.batch().durability(Some(PersistMode::SyncData));
        switch.insert(&self.meta, GENERATION, wardroom_state::encode(&generation));
        self.publish(fresh, switch, meta)
    }

    /// Deletes every state but the current one. Nothing may be staging one meanwhile.
    pub(crate) fn drop_other_states(&self) -> io::Result<()> {
        let current = self.state.read().0.state.name().clone();
        for name in self.db.list_keyspace_names() {
            if name.starts_with(STATE_PREFIX) && name != current {
                self.db.delete_keyspace(keyspace(&self.db, &name)?).map_err(fault)?;
            }
        }
        Ok(())
    }
}

fn keyspace(db: &Database, name: &str) -> io::Result<Keyspace> {
    let memtable = if name == META { META_MEMTABLE_BYTES } else { MEMTABLE_BYTES };
    db.keyspace(name, || KeyspaceCreateOptions::default().max_memtable_size(memtable)).map_err(fault)
}

pub(crate) fn fault(error: fjall::Error) -> io::Error {
    match error {
        fjall::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}

/// The store at one moment. Old versions are kept while it lives, so do not hold one across a long wait.
#[derive(Clone)]
pub struct Snapshot(Arc<Moment>);

struct Moment {
    at: fjall::Snapshot,
    state: Keyspace,
    meta: Keyspace,
}

impl Snapshot {
    fn take(db: &Database, state: Keyspace, meta: &Keyspace) -> Self {
        Self(Arc::new(Moment { at: db.snapshot(), state, meta: meta.clone() }))
    }

    pub(crate) fn meta<T: Stored>(&self, name: &str) -> io::Result<Option<T>> {
        self.0.at.get(&self.0.meta, name).map_err(fault)?.map_or(Ok(None), |bytes| Stored::decode(&bytes))
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = io::Result<fjall::KvPair>> {
        self.0.at.iter(&self.0.state).map(|pair| pair.into_inner().map_err(fault))
    }
}

impl Read for Snapshot {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.0.at.get(&self.0.state, key).map_err(store_fault)?.map(|value| value.to_vec()))
    }

    fn range(&self, from: &[u8], to: &[u8], order: Order) -> Pairs<'_> {
        let pairs = self.0.at.range(&self.0.state, from..to).map(|pair| {
            let (key, value) = pair.into_inner().map_err(store_fault)?;
            Ok((key.to_vec(), value.to_vec()))
        });
        match order {
            Order::Ascending => Box::new(pairs),
            Order::Descending => Box::new(pairs.rev()),
        }
    }
}

fn store_fault(error: fjall::Error) -> StoreError {
    StoreError::Io(fault(error).to_string())
}
