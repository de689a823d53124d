//! The state at one moment: what was on disk, under the changes that were still in memory.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use fjall::{Database, Keyspace, Readable};
use parking_lot::RwLock;
use wardroom_state::{Order, Pairs, Read, Record, State, StoreError, merge};

use crate::disk::fault;
use crate::layer::{Change, Layer};
use crate::stored::Stored;

/// Every key has a table's number in its fifth byte, and none is this high.
const ABOVE_ALL: [u8; 5] = [u8::MAX; 5];

/// How many of the first records to be read from the disk are kept, until it next changes, and how large they may be.
const READ_KEPT_MAX: usize = 512;
const READ_KEPT_BYTES_MAX: usize = 4 << 10;

/// The records as they stood at one moment.
pub type View = State<Snapshot>;

/// The store at one moment. Old versions are kept while it lives, so do not hold one across a long wait.
#[derive(Clone)]
pub struct Snapshot(pub(crate) Arc<Moment>);

#[derive(Clone)]
pub(crate) struct Moment {
    pub(crate) change: Change,
    /// The layer that takes new changes, and the one before it while that is being stored.
    pub(crate) filling: Arc<Layer>,
    pub(crate) storing: Option<Arc<Layer>>,
    /// Raft's values that go with the state, where they have changed since it was opened.
    pub(crate) meta: BTreeMap<&'static str, Vec<u8>>,
    pub(crate) base: Arc<Base>,
}

/// What is on disk. fjall's snapshots can show half of a batch that is being written, so only the writer takes them.
pub(crate) struct Base {
    pub(crate) at: fjall::Snapshot,
    pub(crate) state: Keyspace,
    meta: Keyspace,
    /// Records that every request reads, such as its key and its network, are soon among these.
    read: RwLock<HashMap<Vec<u8>, Record>>,
}

impl Base {
    pub(crate) fn take(db: &Database, state: Keyspace, meta: &Keyspace) -> Arc<Self> {
        Arc::new(Self { at: db.snapshot(), state, meta: meta.clone(), read: RwLock::default() })
    }

    fn get(&self, key: &[u8]) -> Result<Option<Record>, StoreError> {
        if let Some(record) = self.read.read().get(key) {
            return Ok(Some(record.clone()));
        }
        let Some(bytes) = self.at.get(&self.state, key).map_err(store_fault)? else { return Ok(None) };
        let (record, mut read) = (Record::from(bytes.to_vec()), self.read.write());
        if read.len() < READ_KEPT_MAX && bytes.len() <= READ_KEPT_BYTES_MAX {
            read.insert(key.to_vec(), record.clone());
        }
        Ok(Some(record))
    }
}

impl Snapshot {
    /// With nothing in memory.
    pub(crate) fn of(base: Arc<Base>) -> Self {
        Self(Arc::new(Moment {
            change: Change::default(),
            filling: Arc::default(),
            storing: None,
            meta: BTreeMap::new(),
            base,
        }))
    }

    pub(crate) fn meta<T: Stored>(&self, name: &str) -> io::Result<Option<T>> {
        let Moment { meta, base, .. } = &*self.0;
        match meta.get(name) {
            Some(bytes) => Stored::decode(bytes),
            None => base.at.get(&base.meta, name).map_err(fault)?.map_or(Ok(None), |bytes| Stored::decode(&bytes)),
        }
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = io::Result<fjall::KvPair>> {
        all_pairs(self)
    }

    /// The newest first.
    fn layers(&self) -> impl DoubleEndedIterator<Item = &Arc<Layer>> {
        [&self.0.filling].into_iter().chain(&self.0.storing)
    }
}

pub(crate) fn all_pairs(store: &impl Read) -> impl Iterator<Item = io::Result<fjall::KvPair>> {
    let pairs = store.range(&[], &ABOVE_ALL, Order::Ascending);
    pairs.map(|pair| pair.map(|(key, value)| (key.into(), value.into())).map_err(io::Error::other))
}

impl Read for Snapshot {
    fn get(&self, key: &[u8]) -> Result<Option<Record>, StoreError> {
        let Moment { change, base, .. } = &*self.0;
        match self.layers().find_map(|layer| layer.get(key, **change)) {
            Some(written) => Ok(written),
            None => base.get(key),
        }
    }

    fn range(&self, from: &[u8], to: &[u8], order: Order) -> Pairs<'_> {
        let Moment { change, base, .. } = &*self.0;
        let pairs = base.at.range(&base.state, from..to).map(|pair| {
            let (key, value) = pair.into_inner().map_err(store_fault)?;
            Ok((key.to_vec(), value.to_vec()))
        });
        let stored: Pairs = match order {
            Order::Ascending => Box::new(pairs),
            Order::Descending => Box::new(pairs.rev()),
        };
        self.layers().rfold(stored, |below, layer| merge(layer.range(from, to, order, **change), below, order))
    }
}

fn store_fault(error: fjall::Error) -> StoreError {
    StoreError::Io(fault(error).to_string())
}
