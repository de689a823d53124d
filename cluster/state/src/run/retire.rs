//! Deleting a task that ended long ago, with all that refers to it.

use super::dependency::followers;
use super::{Part, part, whole};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Holder, Order, Run, RunId, Time};

/// A task with more followers than this is kept until they have been deleted, so that no command reads them all.
const FOLLOWERS_READ_MAX: usize = 2000;

impl Tx<'_> {
    /// Deletes the task of a list's entry, if it ended before `before` and nothing open needs it.
    ///
    /// Returns whether it was made before that.
    pub(crate) fn retire_task(&mut self, entry: &[u8], before: Time) -> Result<bool, Fault> {
        let Some(run) = self.run(RunId(tail(entry)?))? else { return Ok(true) };
        if run.updated < before && !self.is_needed(&run)? {
            self.delete_task(&run)?;
        }
        Ok(run.created < before)
    }

    /// Dependents read its result, descendants spend its budget, and a delegate's maker may not have read it yet.
    fn is_needed(&mut self, run: &Run) -> Result<bool, Fault> {
        let maker = run.card.as_ref().filter(|card| card.delegated).and_then(|card| card.ancestors.last());
        let (mut is_needed, mut read) = (false, 0);
        let followers = self.runs_in(self.scan(&followers(run.id), None, Order::Ascending));
        for other in maker.and_then(|&maker| self.run(maker).transpose()).into_iter().chain(followers) {
            read += 1;
            is_needed = other?.state.is_open() || read > FOLLOWERS_READ_MAX;
            if is_needed {
                break;
            }
        }
        self.effort += read;
        Ok(is_needed)
    }

    fn delete_task(&mut self, run: &Run) -> Result<(), Fault> {
        let (id, network, card) = (run.id, run.id.network(), run.card.clone().unwrap_or_default());
        for followed in self.dependencies(id)?.into_iter().chain(card.ancestors) {
            self.delete(followers(followed).and(id.0));
        }
        self.artifacts(id)?.into_iter().for_each(|artifact| self.discard_blob(artifact.blob));
        super::index::entries(run).into_iter().for_each(|slot| self.delete(slot));
        self.delete(run.owner.slot(Slot::of(network, Table::News)).and(card.news.to_be_bytes()));
        self.delete(part(id, Part::Record));
        [whole(id), followers(id), Holder::Task(id).slot(Table::Meters)].into_iter().for_each(|all| self.discard(all));
        self.add_to_tally(network, |tally| tally.retired += 1)
    }
}
