//! Deletion that is deferred, or too large for one command.
//!
//! A rule names a key prefix and a time. `Sweep` commands then delete what is due, a bounded number of records each,
//! so replicas agree on when a record went and no entry takes long to apply.

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Event, Order, Read, State, StoreError, Time};

/// The most records that one sweep deletes.
const SWEEP_RECORDS: usize = 1000;

fn slot(at: Time, prefix: &Slot) -> Slot {
    Slot::cluster(Table::Expiry).and(at.0.to_be_bytes()).and(&prefix.0)
}

impl<S: Read> State<S> {
    /// When a sweep will next have something to delete.
    pub(crate) fn next_expiry(&self) -> Result<Option<Time>, StoreError> {
        self.expiries().next().map(|entry| Ok(entry?.0)).transpose()
    }

    fn expiries(&self) -> impl Iterator<Item = Result<(Time, Slot), StoreError>> + use<'_, S> {
        let table = Slot::cluster(Table::Expiry);
        self.scan(&table, None, Order::Ascending)
            .map(move |pair| table.timed(&pair?.0).map(|(at, key)| (at, Slot(key))))
    }
}

impl Tx<'_> {
    /// Deletes everything under `prefix` once `at` has passed.
    pub(crate) fn expire(&mut self, at: Time, prefix: Slot) {
        self.mark(slot(at, &prefix));
    }

    /// Takes back an [`expire`](Self::expire).
    pub(crate) fn spare(&mut self, at: Time, prefix: Slot) {
        self.delete(slot(at, &prefix));
    }

    /// Deletes everything under `prefix` soon. The caller has already made it unreachable.
    pub(crate) fn discard(&mut self, prefix: Slot) {
        self.expire(self.now, prefix);
        self.events.push(Event::Due);
    }

    pub(crate) fn delete_expired(&mut self) -> Result<(), Fault> {
        let mut doomed = Vec::new();
        for entry in self.expiries() {
            let (at, prefix) = entry?;
            if at > self.now {
                break;
            }
            for pair in self.scan(&prefix, None, Order::Ascending).take(SWEEP_RECORDS - doomed.len()) {
                doomed.push(Slot(pair?.0));
            }
            if doomed.len() == SWEEP_RECORDS {
                break;
            }
            doomed.push(slot(at, &prefix));
        }
        doomed.into_iter().for_each(|slot| self.delete(slot));
        Ok(())
    }
}
