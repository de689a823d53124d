//! The order in which a network's documents and memories changed, from which each node keeps its search index.
//!
//! Each has one entry, under the number of its last change. An entry whose record is gone says that it was removed. So
//! an index of any age, or an empty one, catches up by reading on from the last number that it saw.

use serde::{Deserialize, Serialize};

use crate::feed::Counter;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{DocumentId, Event, MemoryId, NetworkId, Order, Read, State, StoreError, decode};

/// What changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revised {
    /// A document.
    Document(DocumentId),
    /// A memory.
    Memory(MemoryId),
}

impl<S: Read> State<S> {
    /// The number of the last change, or zero.
    pub fn revision(&self, network: NetworkId) -> Result<u64, StoreError> {
        self.count(network, Counter::Revisions)
    }

    /// What has changed since the revision `after`, in order.
    pub fn revisions(
        &self,
        network: NetworkId,
        after: u64,
    ) -> impl Iterator<Item = Result<(u64, Revised), StoreError>> + use<'_, S> {
        self.scan(&Slot::of(network, Table::Revisions), Some(&after.to_be_bytes()), Order::Ascending)
            .map(|pair| pair.and_then(|(key, what)| Ok((u64::from_be_bytes(tail(&key)?), decode(&what)?))))
    }
}

impl Tx<'_> {
    /// Notes a change to something that was last changed in the revision `before`, and returns the new one.
    pub(crate) fn revise(&mut self, what: Revised, before: Option<u64>) -> Result<u64, Fault> {
        let network = match what {
            Revised::Document(id) => id.network(),
            Revised::Memory(id) => id.network(),
        };
        let slot = |revision: u64| Slot::of(network, Table::Revisions).and(revision.to_be_bytes());
        before.into_iter().for_each(|before| self.delete(slot(before)));
        let revision = self.count_on(network, Counter::Revisions, 1)?;
        self.put(slot(revision), &what);
        self.events.push(Event::Revised(network));
        Ok(revision)
    }
}
