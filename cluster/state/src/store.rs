//! The ordered key-value store that the state lives in, and a layer of writes on top of one.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;

use crate::Record;

/// A fault of the store itself. A replica that meets one while applying the log must stop.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The disk failed.
    #[error("the store failed: {0}")]
    Io(String),
    /// The bytes are damaged, or a later release wrote them.
    #[error("cannot read a stored {what}: {reason}; if a later release wrote it, run that release")]
    Unreadable {
        /// The type that was expected.
        what: &'static str,
        /// What was wrong.
        reason: String,
    },
}

/// The direction of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Smallest key first.
    Ascending,
    /// Largest key first.
    Descending,
}

/// Keys with their values, read lazily.
pub type Pairs<'a> = Box<dyn Iterator<Item = Result<(Vec<u8>, Vec<u8>), StoreError>> + 'a>;

/// A consistent view of an ordered store.
pub trait Read {
    /// The value at a key.
    fn get(&self, key: &[u8]) -> Result<Option<Record>, StoreError>;
    /// Every pair with `from <= key < to`. The caller ensures that `from <= to`.
    fn range(&self, from: &[u8], to: &[u8], order: Order) -> Pairs<'_>;
}

/// Writes held in memory over a store, visible to reads through it.
pub struct Overlay<'a> {
    base: &'a dyn Read,
    writes: BTreeMap<Vec<u8>, Option<Record>>,
}

impl<'a> Overlay<'a> {
    /// An overlay with no writes.
    pub fn new(base: &'a dyn Read) -> Self {
        Self { base, writes: BTreeMap::new() }
    }

    /// The last write to each key; `None` deletes it.
    pub fn into_writes(self) -> BTreeMap<Vec<u8>, Option<Record>> {
        self.writes
    }

    pub(crate) fn write(&mut self, key: Vec<u8>, value: Option<Record>) {
        self.writes.insert(key, value);
    }
}

impl Read for Overlay<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Record>, StoreError> {
        match self.writes.get(key) {
            Some(written) => Ok(written.clone()),
            None => self.base.get(key),
        }
    }

    fn range(&self, from: &[u8], to: &[u8], order: Order) -> Pairs<'_> {
        let written = self.writes.range::<[u8], _>((Bound::Included(from), Bound::Excluded(to)));
        let written: Box<dyn Iterator<Item = _>> = match order {
            Order::Ascending => Box::new(written),
            Order::Descending => Box::new(written.rev()),
        };
        merge(written.map(|(key, value)| (key.clone(), value.clone())), self.base.range(from, to, order), order)
    }
}

/// What `stored` holds once `written` is laid over it, where `None` deletes. Both come in `order`.
pub fn merge<'a>(
    written: impl Iterator<Item = (Vec<u8>, Option<Record>)> + 'a,
    stored: Pairs<'a>,
    order: Order,
) -> Pairs<'a> {
    let (mut written, mut stored) = (written.peekable(), stored.peekable());
    Box::new(std::iter::from_fn(move || {
        loop {
            let stored_is = match (stored.peek(), written.peek()) {
                (None, _) => Ordering::Greater,
                (Some(Err(_)), _) | (_, None) => Ordering::Less,
                (Some(Ok((old, _))), Some((new, _))) if order == Order::Ascending => old.cmp(new),
                (Some(Ok((old, _))), Some((new, _))) => old.cmp(new).reverse(),
            };
            match stored_is {
                Ordering::Less => return stored.next(),
                Ordering::Equal => drop(stored.next()),
                Ordering::Greater => {}
            }
            if let (key, Some(value)) = written.next()? {
                return Some(Ok((key, value.bytes().to_vec())));
            }
        }
    }))
}
