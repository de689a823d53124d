//! How many tasks a network has, and has had. The command that changes a task changes this too, so nothing scans for it.

use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{NetworkId, Read, Run, RunState, State, StoreError, Time};

/// A network's tasks, counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Those that need only an agent.
    pub queued: u64,
    /// Those that are queued, but not before some time.
    pub paused: u64,
    /// Those that wait for other tasks.
    pub blocked: u64,
    /// Those that an agent holds.
    pub running: u64,
    /// Those that wait for a person.
    pub waiting: u64,
    /// How many times one has been done. This and the rest never go down.
    pub done: u64,
    /// How many times one has failed.
    pub failed: u64,
    /// How many times one has been cancelled.
    pub cancelled: u64,
    /// How many have been deleted for their age.
    pub retired: u64,
    /// How many times a person has been asked whether a call took effect.
    pub unknown_outcomes: u64,
}

impl Tally {
    /// How many are in a state, which must be an open one.
    pub(super) fn now_in(mut self, state: RunState) -> u64 {
        *self.column((state, false)) + if state == RunState::Queued { self.paused } else { 0 }
    }

    fn column(&mut self, (state, is_paused): (RunState, bool)) -> &mut u64 {
        match state {
            RunState::Queued | RunState::Interrupted if is_paused => &mut self.paused,
            RunState::Queued | RunState::Interrupted => &mut self.queued,
            RunState::Blocked => &mut self.blocked,
            RunState::Running => &mut self.running,
            RunState::Waiting => &mut self.waiting,
            RunState::Done => &mut self.done,
            RunState::Failed => &mut self.failed,
            RunState::Cancelled => &mut self.cancelled,
        }
    }
}

fn slot(network: NetworkId) -> Slot {
    Slot::of(network, Table::Tallies)
}

/// A task's state, and whether it is paused; none for a turn.
fn standing(run: &Run) -> Option<(RunState, bool)> {
    run.card.as_ref().map(|card| (run.state, run.state == RunState::Queued && card.paused_until.is_some()))
}

impl<S: Read> State<S> {
    /// A network's tasks, counted.
    pub fn tally(&self, network: NetworkId) -> Result<Tally, StoreError> {
        Ok(self.get(slot(network))?.unwrap_or_default())
    }

    /// Since when the longest-waiting of the tasks that are next in their rooms has been ready. It reads every used room.
    pub fn queued_since(&self, network: NetworkId) -> Result<Option<Time>, StoreError> {
        let mut since = None;
        for room in self.busy_rooms(network)? {
            let next = self.queue(room)?.next().transpose()?.map(|task| self.run(task)).transpose()?.flatten();
            since = since.into_iter().chain(next.map(|run| run.updated)).min();
        }
        Ok(since)
    }
}

impl Tx<'_> {
    pub(super) fn add_to_tally(&mut self, network: NetworkId, change: impl FnOnce(&mut Tally)) -> Result<(), Fault> {
        let mut tally = self.tally(network)?;
        change(&mut tally);
        self.keep(slot(network), tally);
        Ok(())
    }

    /// Counts a run that is about to be saved over `old`.
    pub(super) fn recount(&mut self, old: Option<&Run>, new: &Run) -> Result<(), Fault> {
        let (before, after) = (old.and_then(standing), standing(new));
        if before == after {
            return Ok(());
        }
        self.add_to_tally(new.id.network(), |tally| {
            if let Some(column) = before.filter(|(state, _)| state.is_open()).map(|it| tally.column(it)) {
                *column = column.saturating_sub(1);
            }
            after.into_iter().for_each(|it| *tally.column(it) += 1);
        })
    }
}
