//! What changes when a backup becomes a new cluster.
//!
//! Whatever happened after the backup is lost from the state, but not from the world. So a task that was unfinished may
//! have made its next calls already, and the events that come next may have had their ids used.

use std::time::Duration;

use crate::feed::Counter;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Outcome, Read, Run, State, StoreError, Time};

/// Event ids go on from the time of the restore, at a pace that no network keeps up. So they are new even if the same
/// backup is restored twice, and JSON's numbers still hold them exactly.
const EVENT_IDS_PER_MS: u64 = 1000;

impl<S: Read> State<S> {
    /// Whether a run may have gone further than its journal says, so that its `once` calls must go to a person first.
    ///
    /// A person's word on one call says nothing of the others, so this never ends.
    pub fn may_have_gone_on(&self, run: &Run) -> Result<bool, StoreError> {
        Ok(self.get::<Time>(Slot::cluster(Table::Restored))?.is_some_and(|restored| run.asked_for < restored))
    }
}

impl Tx<'_> {
    pub(crate) fn restored(&mut self) -> Result<Outcome, Fault> {
        // The log's time moves on whatever the clock says, so that it divides the old runs from the new.
        self.now = self.now.after(Duration::from_millis(1));
        let now = self.now;
        self.put(Slot::cluster(Table::Restored), &now);
        for network in self.networks()? {
            let skipped = now.0.saturating_mul(EVENT_IDS_PER_MS).saturating_sub(self.last_event(network.id)?);
            self.count_on(network.id, Counter::Events, skipped)?;
        }
        Ok(Outcome::Done)
    }
}
