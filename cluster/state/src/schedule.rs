//! How far each schedule has fired.
//!
//! The leader works out the times, since that takes a time zone. A firing's task is made in the same command that moves
//! the schedule past its time, and one that is not past that is ignored. So no firing happens twice, whoever leads.

use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{NetworkId, NewTask, Outcome, Read, Refusal, RunId, State, StoreError, Time};

/// One time that a schedule fires.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Firing {
    /// What names the schedule within its network.
    pub schedule: String,
    /// The version of the network that this was worked out from.
    pub version: u64,
    /// The time that it stands for.
    pub at: Time,
    /// Whether it is skipped if the last task is unfinished.
    pub skips_overlap: bool,
    /// Its task.
    pub task: NewTask,
}

/// What a schedule has done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fired {
    /// The time of its last firing, whether that was made or skipped.
    pub through: Option<Time>,
    /// The last task that it made.
    pub task: Option<RunId>,
    /// How many firings were skipped because the last task was unfinished.
    pub overlapped: u64,
}

fn slot(network: NetworkId, schedule: &str) -> Slot {
    Slot::of(network, Table::Schedules).and_hash(schedule)
}

impl<S: Read> State<S> {
    /// What a schedule has done.
    pub fn fired(&self, network: NetworkId, schedule: &str) -> Result<Fired, StoreError> {
        Ok(self.get(slot(network, schedule))?.unwrap_or_default())
    }
}

impl Tx<'_> {
    pub(crate) fn fire(
        &mut self,
        Firing { schedule, version, at, skips_overlap, task }: Firing,
    ) -> Result<Outcome, Fault> {
        let (id, network) = (task.id, task.id.network());
        let current = self.network(network)?.ok_or(Refusal::Missing("network"))?.version;
        if current != version {
            return Err(Refusal::Outdated { current }.into());
        }
        let mut fired = self.fired(network, &schedule)?;
        if fired.through >= Some(at) {
            return Ok(Outcome::Done);
        }
        let last = fired.task.filter(|_| skips_overlap).map(|last| self.run(last)).transpose()?.flatten();
        if last.is_some_and(|last| last.state.is_open()) {
            fired.overlapped += 1;
        } else {
            self.create_tasks(vec![task], None)?;
            let mut run = self.run(id)?.ok_or(Refusal::Missing("task"))?;
            run.card.iter_mut().for_each(|card| card.scheduled_for = Some(at));
            // If this makes up for a time before a restore, the old cluster may have fired it too.
            run.asked_for = run.asked_for.min(at);
            self.save(run)?;
            fired.task = Some(id);
        }
        self.put(slot(network, &schedule), &Fired { through: Some(at), ..fired });
        Ok(Outcome::Done)
    }
}
