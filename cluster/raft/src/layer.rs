//! The latest changes to the state, held in memory on their way to the disk.
//!
//! The log has them all, so nothing here needs to outlive the process. Waiting saves most of the work: a record that
//! changes ten times is stored once, and a place in a queue that is taken and left again is never stored.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;
use wardroom_state::{Order, Record};

/// Roughly what a key's place in the map takes.
const KEY_BYTES: usize = 160;
/// How many keys a scan takes at a time, since most want only the first few.
const SCAN_KEYS: usize = 8;

/// A key with its value, or with none if it has been deleted.
pub(crate) type Write = (Vec<u8>, Option<Record>);
/// Oldest first, each with the number of the change that wrote it.
type Versions = SmallVec<[(u64, Option<Record>); 1]>;
/// Nearly every key fits in place, which spares a search a cache miss for each comparison.
type Key = SmallVec<[u8; 48]>;
/// The number of a change. The layer can be read as it was after that for as long as this is held.
pub(crate) type Change = Arc<u64>;

#[derive(Default)]
pub(crate) struct Layer {
    keys: RwLock<BTreeMap<Key, Versions>>,
    /// Oldest first, from the first that may still be held.
    changes: Mutex<VecDeque<Weak<u64>>>,
    bytes: AtomicUsize,
}

fn as_of(versions: &Versions, change: u64) -> Option<Option<Record>> {
    versions.iter().rfind(|version| version.0 <= change).map(|version| version.1.clone())
}

fn weight(value: &Option<Record>) -> usize {
    size_of::<Versions>() + value.as_ref().map_or(0, Record::weight)
}

impl Layer {
    /// Adds the change that follows `last`, and lets go of its keys' values that nobody can read any more.
    pub(crate) fn add(&self, last: &Change, writes: impl IntoIterator<Item = Write>) -> Change {
        let (change, mut changes) = (Arc::new(**last + 1), self.changes.lock());
        while changes.pop_front_if(|change| change.strong_count() == 0).is_some() {}
        let oldest = changes.iter().find_map(Weak::upgrade).map_or(**last, |oldest| *oldest);
        changes.push_back(Arc::downgrade(&change));

        let (mut keys, mut bytes) = (self.keys.write(), self.bytes());
        for (key, value) in writes {
            let versions = keys.entry(Key::from_slice(&key)).or_default();
            bytes += weight(&value) + if versions.is_empty() { KEY_BYTES } else { 0 };
            let unread = versions.partition_point(|version| version.0 <= oldest).saturating_sub(1);
            let freed: usize = versions.drain(..unread).map(|(_, value)| weight(&value)).sum();
            bytes = bytes.saturating_sub(freed).max(KEY_BYTES);
            versions.push((*change, value));
        }
        self.bytes.store(bytes, Ordering::Relaxed);
        change
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// None if nothing up to that change has touched the key.
    pub(crate) fn get(&self, key: &[u8], change: u64) -> Option<Option<Record>> {
        as_of(self.keys.read().get(key)?, change)
    }

    /// The last write to each key with `from <= key < to`. No lock is held between its items.
    pub(crate) fn range(
        &self,
        from: &[u8],
        to: &[u8],
        order: Order,
        change: u64,
    ) -> impl Iterator<Item = Write> + use<'_> {
        let mut rest = Some((Bound::Included(Key::from_slice(from)), Key::from_slice(to)));
        let some = move || {
            let (mut from, mut to) = rest.take()?;
            let keys = self.keys.read();
            let found = keys.range::<Key, _>((from.as_ref(), Bound::Excluded(&to)));
            let found = found.filter_map(|(key, versions)| Some((key.to_vec(), as_of(versions, change)?)));
            let writes: Vec<_> = match order {
                Order::Ascending => found.take(SCAN_KEYS).collect(),
                Order::Descending => found.rev().take(SCAN_KEYS).collect(),
            };
            if let Some((last, _)) = writes.get(SCAN_KEYS - 1) {
                match order {
                    Order::Ascending => from = Bound::Excluded(Key::from_slice(last)),
                    Order::Descending => to = Key::from_slice(last),
                }
                rest = Some((from, to));
            }
            Some(writes)
        };
        std::iter::from_fn(some).flatten()
    }

    /// Calls `each` with the last write to every key. Nothing may be adding meanwhile.
    pub(crate) fn try_for_each<E>(&self, mut each: impl FnMut(&[u8], Option<&[u8]>) -> Result<(), E>) -> Result<(), E> {
        self.keys
            .read()
            .iter()
            .try_for_each(|(key, versions)| each(key, versions.last().and_then(|it| it.1.as_ref().map(Record::bytes))))
    }
}
