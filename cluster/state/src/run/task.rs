//! Making, changing, cancelling and reopening cards.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Part, Undoing, part};
use crate::chore::Chore;
use crate::feed::Counter;
use crate::machine::{Fault, Tx};
use crate::{Brief, Card, Ending, Happening, Holder, KeyId, Origin, Refusal, Run, RunId, RunState, Step, Time};

/// The most tasks that one may depend on.
pub const DEPENDENCIES_MAX: usize = 100;
/// How far below the first run a task may be. With [`FAMILY_MAX`], it stops agents from breeding without end.
const DEPTH_MAX: usize = 4;
const FAMILY_MAX: usize = 1000;
pub(crate) const UNFINISHED_MAX: usize = 1_000_000;

/// A card to be made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTask {
    /// Its id.
    pub id: RunId,
    /// Where, and for whom. A child's key and owner must be its maker's.
    pub origin: Origin,
    /// What is asked.
    pub brief: Brief,
    /// Higher runs first.
    pub priority: i32,
    /// When it fails, if it has not ended.
    pub deadline: Option<Time>,
    /// It does not begin before this.
    pub not_before: Option<Time>,
    /// The most tokens that it and its descendants may spend.
    pub budget: Option<u64>,
    /// Whether its maker waits for its result.
    pub delegated: bool,
    /// The name that groups it with the tasks that it follows on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
}

impl NewTask {
    /// A card with no priority and no limits of its own.
    pub fn new(id: RunId, origin: Origin, brief: Brief) -> Self {
        Self {
            id,
            origin,
            brief,
            priority: 0,
            deadline: None,
            not_before: None,
            budget: None,
            delegated: false,
            thread: None,
        }
    }
}

/// What to change on a card. The first four can change only until an agent begins on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are those of a card and its brief")]
pub struct TaskUpdate {
    pub goal: Option<String>,
    pub acceptance: Option<Vec<String>>,
    pub depends_on: Option<Vec<RunId>>,
    pub not_before: Option<Time>,
    pub priority: Option<i32>,
    pub deadline: Option<Time>,
    pub budget: Option<u64>,
}

impl Tx<'_> {
    /// Makes tasks that may depend on each other, and on any that exist.
    pub(crate) fn create_tasks(&mut self, tasks: Vec<NewTask>, maker: Option<&Run>) -> Result<(), Fault> {
        let ancestors = maker.map(|maker| self.adopt(maker, &tasks)).transpose()?.unwrap_or_default();
        let (mut batch, mut runs, is_alone) = (BTreeSet::new(), Vec::new(), tasks.len() == 1);
        for NewTask { id, origin, brief, priority, deadline, not_before, budget, delegated, thread } in tasks {
            if id.network() != origin.room.network || !batch.insert(id) || self.run(id)?.is_some() {
                return Err(Refusal::Taken("task").into());
            }
            if self.live_room(origin.room)?.unfinished >= UNFINISHED_MAX {
                return Err(Refusal::TooMany { what: "unfinished tasks in a room", limit: UNFINISHED_MAX }.into());
            }
            let undoing = match &brief.flow {
                Some(flow) if self.undoes(id.network(), flow.version)? => Undoing::Ready,
                _ => Undoing::Never,
            };
            let depends_on = self.put_brief(id, brief);
            let mut card = Card {
                priority,
                deadline,
                not_before,
                budget,
                ancestors: ancestors.clone(),
                delegated,
                thread,
                undoing,
                ..Card::default()
            };
            self.hold(id, &mut card);
            let mut run = Run::new(id, origin, self.now);
            if let Some(maker) = maker
                && self.may_have_gone_on(maker)?
            {
                run.asked_for = maker.asked_for;
            }
            self.give_card(&mut run, card)?;
            self.await_answer(&run)?;
            ancestors.iter().for_each(|&ancestor| self.follow(ancestor, id));
            deadline.into_iter().for_each(|deadline| self.schedule(deadline, &Chore::Clock(id)));
            if !is_alone || !depends_on.is_empty() {
                // It is saved as blocked first, so that the others of its batch, and the check for cycles, find it.
                self.save(Run { state: RunState::Blocked, ..run.clone() })?;
            }
            runs.push((run, depends_on));
        }
        for (run, depends_on) in runs {
            self.link(run.id, &depends_on)?;
            self.refuse_cycle(run.id, Some(&batch))?;
            self.check_dependencies(run)?;
        }
        Ok(())
    }

    /// Keeps a task that has not begun out of the queue until its time.
    fn hold(&mut self, id: RunId, card: &mut Card) {
        card.paused_until = card.not_before.filter(|&time| time > self.now);
        card.paused_until.into_iter().for_each(|time| self.schedule(time, &Chore::Clock(id)));
    }

    /// Checks that `maker` may have these children, and returns their ancestors.
    fn adopt(&mut self, maker: &Run, children: &[NewTask]) -> Result<Vec<RunId>, Fault> {
        if children.iter().any(|child| child.origin.key != maker.key || child.origin.owner != maker.owner) {
            return Err(Refusal::Invalid("a child runs for its maker's key and owner").into());
        }
        let mut ancestors = maker.card.as_ref().map(|card| card.ancestors.clone()).unwrap_or_default();
        let first = ancestors.first().copied().unwrap_or(maker.id);
        ancestors.push(maker.id);
        if ancestors.len() > DEPTH_MAX {
            return Err(Refusal::TooMany { what: "levels of tasks made by agents", limit: DEPTH_MAX }.into());
        }
        let family = part(first, Part::Family);
        let size = self.get::<usize>(family.clone())?.unwrap_or(0) + children.len();
        if size > FAMILY_MAX {
            return Err(Refusal::TooMany { what: "tasks that come of one request", limit: FAMILY_MAX }.into());
        }
        self.put(family, &size);
        Ok(ancestors)
    }

    pub(super) fn give_card(&mut self, run: &mut Run, card: Card) -> Result<(), Fault> {
        run.card = Some(Card { number: self.count_on(run.room.network, Counter::Cards, 1)?, ..card });
        self.announce(run, Happening::TaskCreated(run.id)).map(drop)
    }

    pub(super) fn announce(&mut self, run: &Run, what: Happening) -> Result<u64, Fault> {
        match run.rehearsal {
            // Whoever reads the feed would act on it.
            Some(_) => self.last_event(run.room.network).map_err(Fault::from),
            None => self.publish(run.room, &run.path, &run.owner, run.key, run.conversation, what),
        }
    }

    fn link(&mut self, id: RunId, depends_on: &[RunId]) -> Result<(), Fault> {
        if depends_on.len() > DEPENDENCIES_MAX {
            return Err(Refusal::TooMany { what: "dependencies on a card", limit: DEPENDENCIES_MAX }.into());
        }
        for &task in depends_on {
            if task.network() != id.network() || self.task(task)?.is_none() {
                return Err(Refusal::Missing("dependency").into());
            }
            self.follow(task, id);
        }
        Ok(())
    }

    pub(crate) fn update_task(&mut self, id: RunId, update: TaskUpdate) -> Result<(), Fault> {
        let TaskUpdate { goal, acceptance, depends_on, not_before, priority, deadline, budget } = update;
        let mut run = self.task(id)?.ok_or(Refusal::Missing("task"))?;
        let Some(card) = run.card.as_mut().filter(|_| run.state.is_open()) else {
            return Err(Refusal::WrongState("the task has ended, so its card no longer changes").into());
        };
        card.priority = priority.unwrap_or(card.priority);
        card.deadline = deadline.or(card.deadline);
        card.budget = budget.or(card.budget);
        deadline.into_iter().for_each(|deadline| self.schedule(deadline, &Chore::Clock(id)));
        self.chores.extend(budget.map(|_| Chore::Budget { holder: Holder::Task(id), room: Some(u64::MAX) }));
        if goal.is_none() && acceptance.is_none() && depends_on.is_none() && not_before.is_none() {
            return self.save(run);
        }
        if card.started {
            return Err(
                Refusal::WrongState("the task has begun, so only its priority, deadline and budget change").into()
            );
        }
        if not_before.is_some() {
            card.not_before = not_before;
            self.hold(id, card);
        }
        let old = self.brief(id)?;
        if old.flow.is_some() && (goal.is_some() || acceptance.is_some()) {
            return Err(Refusal::WrongState("a workflow's task has no goal or criteria to change").into());
        }
        let (goal, acceptance) = (goal.unwrap_or(old.goal), acceptance.unwrap_or(old.acceptance));
        let brief = Brief { goal, acceptance, depends_on: depends_on.unwrap_or(old.depends_on), ..old };
        let depends_on = self.put_brief(id, brief);
        self.link(id, &depends_on)?;
        self.refuse_cycle(id, None)?;
        self.check_dependencies(run)
    }

    pub(crate) fn cancel_task(&mut self, id: RunId, by: KeyId, undo: bool) -> Result<(), Fault> {
        let run = self.task(id)?.ok_or(Refusal::Missing("task"))?;
        if !run.state.is_open() {
            return Ok(());
        }
        let ending = Ending::Cancelled { reason: "it was cancelled".into(), by: Some(by) };
        if undo { self.halt(run, ending) } else { self.end(run, ending) }
    }

    pub(crate) fn reopen_task(&mut self, id: RunId, by: KeyId) -> Result<(), Fault> {
        let mut run = self.task(id)?.ok_or(Refusal::Missing("task"))?;
        if let Some(card) = run.card.as_mut().filter(|card| card.paused_until.is_some()) {
            (card.paused_until, card.not_before) = (None, card.not_before.map(|time| time.min(self.now)));
            return self.save(run);
        }
        let Some(card) = run.card.as_mut().filter(|_| matches!(run.state, RunState::Failed | RunState::Cancelled))
        else {
            return Err(
                Refusal::WrongState("only a task that failed, was cancelled or is pausing can be retried").into()
            );
        };
        self.live_room(run.origin.room)?;
        card.deadline.take_if(|deadline| *deadline <= self.now);
        card.undoing = match card.undoing {
            Undoing::Begun => {
                return Err(
                    Refusal::WrongState("its steps were being undone, so it cannot go on; make a new task").into()
                );
            }
            undoing => undoing.min(Undoing::Ready),
        };
        card.crashes = 0;
        let started = card.started;
        if !started {
            self.hold(id, card);
        }
        self.await_answer(&run)?;
        self.record(&mut run, Step::Reopened { by });
        self.chores.push_back(Chore::Tell { of: id, after: None });
        if started { self.save(Run { state: RunState::Queued, ..run }) } else { self.check_dependencies(run) }
    }
}
