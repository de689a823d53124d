//! The loop's one way of writing.
//!
//! A step is first noted in memory and then goes out with the next command, so that one command can end a step and
//! begin the next. Nothing is sent to a model or a tool until all before it is committed.

use wardroom_raft::ReplicaError;
use wardroom_state::{Advance, Change, Command, Fence, Outcome, Refusal, Reservation, Resource, RunState, Sources};
use wardroom_state::{Step, StoreError, Then};

use super::Worker;
use crate::agent::stop::Stop;
use crate::{TurnError, TurnEvent};

impl Worker<'_> {
    /// Adds a step, to go out with the next command.
    pub(in crate::agent) fn note(&mut self, step: Step) {
        // Only the state's own steps are referred to by their index.
        self.progress.add(u32::MAX, step.clone());
        self.unsent.push(step);
    }

    pub(in crate::agent) async fn flush(&mut self) -> Result<(), Stop> {
        if self.unsent.is_empty() && self.fence.is_some() {
            Ok(())
        } else {
            self.commit(Vec::new(), Then::Continue).await
        }
    }

    /// The same, but a turn that has nothing to record does not begin.
    pub(in crate::agent) async fn flush_any(&mut self) -> Result<(), Stop> {
        if self.unsent.is_empty() { Ok(()) } else { self.flush().await }
    }

    /// Notes what a reply drew on, to go out with it.
    pub(in crate::agent) fn cite(&mut self, sources: Sources) {
        if !sources.is_empty() && sources != self.cited.0 {
            self.cited = (sources, false);
        }
    }

    /// Commits `step` with `changes`, or neither. A refusal of them comes back as a value.
    pub(in crate::agent) async fn attempt(
        &mut self,
        step: Step,
        changes: Vec<Change>,
    ) -> Result<Result<(), Refusal>, Stop> {
        if self.fence.is_none() || !changes.is_empty() {
            self.flush().await?;
        }
        self.unsent.push(step.clone());
        match self.commit(changes, Then::Continue).await {
            Ok(()) => {
                self.progress.add(u32::MAX, step);
                Ok(Ok(()))
            }
            Err(Stop::Failed(TurnError::Replica(ReplicaError::Refused(refusal)))) if !self.released => {
                self.unsent.pop();
                Ok(Err(refusal))
            }
            Err(stop) => Err(stop),
        }
    }

    pub(in crate::agent) async fn commit(&mut self, mut changes: Vec<Change>, then: Then) -> Result<(), Stop> {
        let fence = match (self.fence, &then) {
            (Some(fence), _) => fence,
            (None, Then::Reserve(reservation)) if self.unsent.is_empty() => {
                return self.begin(Some(reservation.clone())).await.map(drop);
            }
            (None, _) => self.begin(None).await?,
        };
        #[cfg(test)]
        self.context.fuse.burn().await;
        changes.extend((!self.cited.1).then(|| Change::Cite(self.cited.0.clone())));
        let advance = Advance { fence, number: self.advances, steps: self.unsent.clone(), changes, then };
        let outcome = self.context.replica.write(Command::Advance(advance)).await;
        #[cfg(test)]
        self.context.fuse.burn().await;
        self.released = match &outcome {
            Ok(outcome) => *outcome != Outcome::Advanced(RunState::Running),
            Err(error) => matches!(error, ReplicaError::Refused(Refusal::Fenced | Refusal::RoomRemoved)),
        };
        outcome?;
        (self.advances, self.cited.1) = (self.advances + 1, true);
        let own = std::mem::take(&mut self.unsent).len();
        Ok(self.catch_up(own)?)
    }

    /// Reads the entries that are new, passing over the `own` steps that the agent has just sent.
    pub(super) fn catch_up(&mut self, own: usize) -> Result<(), StoreError> {
        let view = self.context.replica.view();
        let entries = view.run(self.id)?.map_or(0, |run| run.entries);
        if self.released || entries as usize == self.seen as usize + own {
            self.seen = entries;
            return Ok(());
        }
        let mut own = 0..own;
        for entry in view.journal(self.id, self.seen) {
            let entry = entry?;
            self.seen = entry.index + 1;
            if matches!(entry.step, Step::Decided(_) | Step::Lapsed { .. }) || own.next().is_none() {
                self.progress.add(entry.index, entry.step);
            }
        }
        Ok(())
    }

    async fn begin(&mut self, reservation: Option<Reservation>) -> Result<Fence, Stop> {
        let ticket = self.ticket.ok_or(Refusal::Fenced)?;
        let begin =
            Command::BeginTurn { turn: ticket.turn.clone(), epoch: self.agent.epoch, reservation, once: ticket.once };
        match self.context.replica.write(begin).await? {
            Outcome::Begun(fence) => {
                ticket.tell(TurnEvent::Begun);
                Ok(*self.fence.insert(fence))
            }
            Outcome::Repeated(Resource::Run(run)) => Err(Stop::Repeated(run)),
            Outcome::Repeated(Resource::Message(..)) => Err(Refusal::HandedOver.into()),
            _ => Err(Refusal::KeyReused.into()),
        }
    }
}
