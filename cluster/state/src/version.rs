//! A network's versions: who made each and when, with all that is needed to go back to it.
//!
//! A version is written by the command that makes its layout current, so the history has no gaps. Only a retention
//! deletes any, oldest first, and never the current one.

use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Blob, KeyId, NetworkId, Once, Order, Outcome, Read, Resource, State, StoreError, Time};

/// One version of a network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Its number, from 1.
    pub number: u64,
    /// Its layout.
    pub layout: Blob,
    /// Who made it.
    pub by: KeyId,
    /// When.
    pub at: Time,
    /// What its maker says of it.
    pub note: VersionNote,
}

/// What a version's proposer says of it. The state only keeps this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct VersionNote {
    /// The name that its key had.
    pub key_name: Option<String>,
    /// Why it was made.
    pub message: Option<String>,
    /// What changed, in one line.
    pub summary: String,
    /// The version that it goes back to, if it is a rollback.
    pub restores: Option<u64>,
    /// The list of its documents, and its changes in full; already uploaded.
    pub details: Option<Blob>,
}

pub(crate) fn list(network: NetworkId) -> Slot {
    Slot::of(network, Table::NetworkVersions)
}

fn slot(network: NetworkId, number: u64) -> Slot {
    list(network).and(number.to_be_bytes())
}

impl<S: Read> State<S> {
    /// A version of a network, unless its retention has deleted it.
    pub fn network_version(&self, network: NetworkId, number: u64) -> Result<Option<Version>, StoreError> {
        self.get(slot(network, number))
    }

    /// A network's versions, newest first.
    pub fn network_versions(
        &self,
        network: NetworkId,
        before: Option<u64>,
    ) -> impl Iterator<Item = Result<Version, StoreError>> + use<'_, S> {
        self.records(&list(network), before.map(u64::to_be_bytes).as_ref().map(|key| &key[..]), Order::Descending)
    }

    /// The number of the oldest version that is kept, or zero.
    pub fn oldest_version(&self, network: NetworkId) -> Result<u64, StoreError> {
        let oldest = self.records::<Version>(&list(network), None, Order::Ascending).next().transpose()?;
        Ok(oldest.map_or(0, |version| version.number))
    }
}

impl Tx<'_> {
    pub(crate) fn keep_version(&mut self, network: NetworkId, version: &Version) -> Result<(), Fault> {
        version.note.details.into_iter().try_for_each(|details| self.adopt_blob(details))?;
        self.put(slot(network, version.number), version);
        Ok(())
    }

    /// Records that a request found nothing to change, so that a late repeat of it cannot undo a later version.
    pub(crate) fn leave_network(&mut self, version: u64, once: Once) -> Result<Outcome, Fault> {
        let earlier = self.first_time(Some(once), Resource::Version { number: version, is_new: false })?;
        Ok(earlier.map_or(Outcome::Done, Outcome::Repeated))
    }

    /// Deletes a version that was replaced before `before`. Returns whether it did.
    pub(crate) fn retire_version(&mut self, network: NetworkId, old: &Version, before: Time) -> Result<bool, Fault> {
        let is_due = self.network_version(network, old.number + 1)?.is_some_and(|next| next.at < before);
        if is_due {
            self.delete(slot(network, old.number));
            old.note.details.into_iter().chain([old.layout]).for_each(|blob| self.discard_blob(blob));
        }
        Ok(is_due)
    }
}
