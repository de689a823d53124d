//! How one task's end reaches others: its dependents, its descendants and a parent that waits for it.
//!
//! A follower is told only that something changed, and works out its own state afresh. So it does not matter in which
//! order, or how often, it is told.

use std::collections::{BTreeMap, BTreeSet};

use super::{Part, part};
use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table, tail};
use crate::{Ask, Ending, Order, Read, Refusal, Run, RunId, RunState, State, StoreError};

/// The most unfinished tasks that a check for cycles walks.
const WALK_MAX: usize = 10_000;

pub(super) fn followers(of: RunId) -> Slot {
    Slot::of(of.network(), Table::Followers).and(of.0)
}

impl<S: Read> State<S> {
    /// The tasks that follow one, oldest first, each with whether it depends on it and is not merely a descendant.
    pub fn followers(
        &self,
        of: RunId,
        after: Option<RunId>,
    ) -> impl Iterator<Item = Result<(Run, bool), StoreError>> + use<'_, S> {
        self.runs_in(self.scan(&followers(of), after.as_ref().map(|id| &id.0[..]), Order::Ascending)).map(move |run| {
            let run = run?;
            let depends = self.dependencies(run.id)?.contains(&of);
            Ok((run, depends))
        })
    }
}

impl Tx<'_> {
    pub(super) fn follow(&mut self, of: RunId, follower: RunId) {
        self.mark(part(of, Part::Followed));
        self.mark(followers(of).and(follower.0));
    }

    pub(crate) fn tell_followers(&mut self, of: RunId, after: Option<RunId>) -> Result<(), Fault> {
        let is_followed = self.is_marked(part(of, Part::Followed))?;
        let Some(cause) = self.run(of)?.filter(|_| is_followed) else { return Ok(()) };
        let ids = self.scan(&followers(of), after.as_ref().map(|id| &id.0[..]), Order::Ascending).take(BATCH);
        let ids = ids.map(|pair| Ok(RunId(tail(&pair?.0)?))).collect::<Result<Vec<_>, StoreError>>()?;
        self.chores.extend((ids.len() == BATCH).then(|| Chore::Tell { of, after: ids.last().copied() }));
        for id in ids {
            self.effort += 1;
            let Some(run) = self.run(id)?.filter(|run| run.state.is_open()) else { continue };
            let Some(card) = &run.card else { continue };
            let is_delegate = card.delegated && card.ancestors.last() == Some(&of);
            match cause.state {
                // Tasks that a turn made are the person's own, and outlive it. A delegate has no use without its maker.
                RunState::Cancelled if is_delegate || (cause.card.is_some() && card.ancestors.contains(&of)) => {
                    self.halt(run, Ending::cancelled(format!("{of}, which it came of, was cancelled")))?;
                }
                RunState::Failed if is_delegate => {
                    self.halt(run, Ending::cancelled(format!("its parent {of} failed")))?;
                }
                _ if !card.started => self.check_dependencies(run)?,
                state if !state.is_open() && card.awaits.contains(&of) => self.resume(run)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Works out the state of a task that has not started, and saves it.
    pub(super) fn check_dependencies(&mut self, mut run: Run) -> Result<(), Fault> {
        let waived = run.card.as_ref().map(|card| card.waived.clone()).unwrap_or_default();
        let (mut blocked, mut broken) = (false, BTreeMap::new());
        for task in self.dependencies(run.id)?.into_iter().filter(|task| !waived.contains(task)) {
            self.effort += 1;
            match self.run(task)?.map_or(RunState::Cancelled, |task| task.state) {
                RunState::Done => {}
                state if state.is_open() => blocked = true,
                state => drop(broken.insert(task, state)),
            }
        }
        for (wait, ask) in self.waits(&run)? {
            if matches!(ask, Ask::Dependency { task, .. } if broken.remove(&task).is_none()) {
                self.lapse(&mut run, wait, "the dependency was reopened or taken off the card");
            }
        }
        self.ask(&mut run, broken.into_iter().map(|(task, state)| Ask::Dependency { task, state }).collect())?;
        run.state = match (run.waiting.is_empty(), blocked) {
            (false, _) => RunState::Waiting,
            (true, true) => RunState::Blocked,
            (true, false) => RunState::Queued,
        };
        self.save(run)
    }

    /// Refuses if the task `id`, whose brief is stored, can be reached from what it waits for.
    ///
    /// A task waits for its dependencies and for its delegates. `within` confines the walk to some tasks.
    pub(super) fn refuse_cycle(&self, id: RunId, within: Option<&BTreeSet<RunId>>) -> Result<(), Fault> {
        // A delegate's makers wait for it, so reaching one of them is reaching it.
        let mut targets = vec![id];
        while let Some(card) = targets.last().map(|&id| self.run(id)).transpose()?.flatten().and_then(|run| run.card)
            && let Some(&parent) = card.ancestors.last().filter(|_| card.delegated)
        {
            targets.push(parent);
        }
        let (mut seen, mut next) = (BTreeSet::new(), self.dependencies(id)?);
        while let Some(task) = next.pop() {
            if targets.contains(&task) {
                return Err(Refusal::Cycle(id).into());
            }
            if within.is_some_and(|within| !within.contains(&task)) || !seen.insert(task) {
                continue;
            }
            if seen.len() > WALK_MAX {
                return Err(Refusal::TooMany { what: "unfinished tasks behind a changed one", limit: WALK_MAX }.into());
            }
            match self.run(task)? {
                Some(Run { state: RunState::Done, .. }) => {}
                Some(Run { card: Some(card), .. }) if card.started => next.extend(card.awaits),
                _ => next.extend(self.dependencies(task)?),
            }
        }
        Ok(())
    }
}
