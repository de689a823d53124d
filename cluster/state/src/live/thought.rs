//! A live agent's model call, which is held to the same budgets as a run's, and has no run to keep its reservation.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Outcome, Refusal, Reservation, RoomId, RunId, Usage};

/// A call that nobody has settled by then was cut off.
const SETTLED_WITHIN: Duration = Duration::from_secs(10 * 60);

/// A model call that a live agent is about to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thought {
    /// The agent's room.
    pub room: RoomId,
    /// That room's path.
    pub path: String,
    /// The call's worst case.
    pub call: Reservation,
}

fn slot(id: RunId) -> Slot {
    Slot::of(id.network(), Table::Thoughts).and(id.0)
}

impl Tx<'_> {
    pub(crate) fn begin_thought(&mut self, id: RunId, epoch: u64, mut thought: Thought) -> Result<Outcome, Fault> {
        self.check_epoch(id.network().stage(), epoch)?;
        if self.is_marked(slot(id))? {
            return Err(Refusal::Taken("thought").into());
        }
        if let Some(shortfall) = self.reserve_call(id.network(), &mut thought.call)? {
            return Err(Refusal::OverBudget(shortfall).into());
        }
        self.put(slot(id), &thought);
        self.schedule(self.now.after(SETTLED_WITHIN), &Chore::Thought(id));
        Ok(Outcome::Done)
    }

    /// With no `used`, it is charged in full. It needs no fence, since the tokens are spent whoever is host now.
    pub(crate) fn end_thought(&mut self, id: RunId, used: Option<Usage>) -> Result<(), Fault> {
        let Some(Thought { room, path, call }) = self.get(slot(id))? else { return Ok(()) };
        self.delete(slot(id));
        self.settle_call(room, &path, call, used).map(drop)
    }
}
