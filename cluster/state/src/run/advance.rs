//! How an agent moves its run on.
//!
//! One command records the steps that are over, makes the changes that built-in tools asked for, and begins whatever is
//! next. It applies only under the run's current fence, and only once.

use std::cmp::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Undoing;
use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::{
    Action, Artifact, Ask, Decider, Decision, Ending, Fence, NewTask, Outcome, Refusal, Reservation, Run, RunId,
};
use crate::{
    Bug, Card, Doing, Handover, Keeper, Memory, MemoryId, Passing, RunState, Sources, Step, Summary, TaskUpdate, Time,
    Usage,
};

/// A task whose agents keep failing, with no step between, is given up, so that it cannot hold a room for ever.
const CRASHES_MAX: u32 = 5;
const PAUSE_PER_CRASH: Duration = Duration::from_millis(500);

/// A run's next write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advance {
    /// The writer's right.
    pub fence: Fence,
    /// How many advances this attempt has made before.
    pub number: u32,
    /// What has happened since.
    pub steps: Vec<Step>,
    /// What a built-in tool changes. If one is refused, so is the whole command.
    pub changes: Vec<Change>,
    /// What comes next.
    pub then: Then,
}

/// What a run, or one of its built-in tools, does to the state, with the run's own authority.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Change {
    /// Makes children, all or none.
    CreateTasks(Vec<NewTask>),
    /// Changes another task.
    Update { id: RunId, update: TaskUpdate },
    /// Cancels another task.
    Cancel { id: RunId },
    /// Passes on the person's answer to another task's question.
    Answer { id: RunId, wait: u32, text: String },
    /// Keeps an uploaded artifact.
    Save(Artifact),
    /// Puts something to a person, while the run goes on with other things.
    Ask(Ask),
    /// Takes back what was put to a person, unless they have decided.
    Withdraw { wait: u32 },
    /// Keeps a memory for the run's owner or its room.
    Remember(Memory),
    /// Deletes one of theirs.
    Forget { id: MemoryId },
    /// Passes on the run's conversation, unless that has left the run's room.
    HandOver(Handover),
    /// Changes a module's records.
    Module(crate::modules::ModuleChange),
    /// Notes passages that the model was shown.
    Cite(Sources),
    /// Keeps a summary of the run's conversation, and settles the model call that wrote it.
    Summarise { summary: Summary, usage: Usage },
}

/// What a run does after its steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Then {
    /// The agent goes on.
    Continue,
    /// The agent calls a model, if its budgets allow; else the run waits for them.
    Reserve(Reservation),
    /// The run waits for people, delegates or a time. The agent has read `seen` entries. A turn's person is told `note`.
    Park { asks: Vec<Ask>, awaits: Vec<RunId>, until: Option<Time>, seen: u32, note: String },
    /// A task goes back to the queue, not to be taken before this time.
    Pause { until: Time },
    /// The agent lets go: a task goes back to the queue, and a turn is interrupted.
    Leave,
    /// The run ends. A turn that has passed on its owner's news up to an event says which.
    End { ending: Ending, reported: Option<u64> },
}

/// Whether a memory is that of the run's owner or its room.
fn keeps(run: &Run, memory: &Memory) -> bool {
    memory.id.network() == run.room.network
        && match &memory.keeper {
            Keeper::Person(person) => *person == run.owner,
            Keeper::Room(number) => *number == run.room.number,
        }
}

impl Tx<'_> {
    pub(crate) fn start_task(&mut self, id: RunId, epoch: u64) -> Result<Outcome, Fault> {
        let mut run = self.task(id)?.ok_or(Refusal::Missing("task"))?;
        let placement = self.check_epoch(run.room, epoch)?;
        match &mut run.card {
            Some(card) if run.state == RunState::Queued && card.paused_until.is_none() => card.started = true,
            _ => return Err(Refusal::WrongState("the task is not ready").into()),
        }
        run.take(placement);
        let fence = run.fence;
        self.save(run)?;
        Ok(Outcome::Begun(fence))
    }

    /// Its writer has foreseen the fence that the start gives. If the task is not as it expected, it is fenced.
    pub(crate) fn start_and_advance(&mut self, advance: Advance) -> Result<Outcome, Fault> {
        match self.start_task(advance.fence.run, advance.fence.epoch) {
            Err(Fault::Refused(_)) => Err(Refusal::Fenced.into()),
            started => started.and_then(|_| self.advance(advance)),
        }
    }

    pub(crate) fn advance(
        &mut self,
        Advance { fence, number, mut steps, changes, then }: Advance,
    ) -> Result<Outcome, Fault> {
        let mut run = self.run(fence.run)?.ok_or(Refusal::Fenced)?;
        match number.cmp(&run.advances) {
            _ if Bug::NoFence.is_planted() => {}
            Ordering::Less if run.fence == fence => return Ok(Outcome::Advanced(run.state)),
            Ordering::Equal if run.fence == fence && run.state == RunState::Running => {}
            _ => return Err(Refusal::Fenced.into()),
        }
        self.live_room(run.room)?;
        run.advances = number.saturating_add(1);

        // A turn that is answered at once needs no journal: its conversation will hold all that was said.
        let plain = run.card.is_none() && run.entries == 0 && matches!(then, Then::End { .. });
        let last_reply =
            steps.iter().rev().find_map(|step| if let Step::Reply(reply) = step { Some(reply.clone()) } else { None });
        if let ([Step::Reply(reply)], true) = (&steps[..], plain) {
            self.settle(&mut run, Some(reply.usage))?;
            steps.clear();
        }
        for step in steps {
            self.take_step(&mut run, step)?;
        }
        for change in changes {
            self.change(&mut run, change)?;
        }
        match then {
            Then::Continue => self.save(run)?,
            Then::Reserve(reservation) => match self.reserve(&mut run, reservation)? {
                None => self.save(run)?,
                Some(shortfall) => {
                    self.outlive_turn(&mut run, super::turn::OUT_OF_BUDGET)?;
                    self.starve(&mut run, shortfall)?;
                    self.save(Run { state: RunState::Waiting, ..run })?;
                }
            },
            Then::Park { asks, awaits, until, seen, note } => {
                run.card.iter_mut().for_each(|card| card.wakes = until);
                self.park(run, asks, awaits, seen, &note)?;
            }
            Then::Pause { until } => self.pause(run, until)?,
            Then::Leave => self.interrupt(run)?,
            Then::End { ending, reported } => {
                if let Some(through) = reported {
                    self.mark_reported(&run, through)?;
                }
                self.end_with(run, ending, last_reply)?;
            }
        }
        Ok(Outcome::Advanced(self.run(fence.run)?.map_or(RunState::Cancelled, |run| run.state)))
    }

    fn take_step(&mut self, run: &mut Run, step: Step) -> Result<(), Fault> {
        match &step {
            Step::Reply(reply) => self.settle(run, Some(reply.usage))?,
            Step::ModelFault { cut_off, .. } => self.settle(run, (!cut_off).then(Usage::default))?,
            Step::Started { .. } if self.standing(run.key)?.is_none() => return Err(Refusal::KeyRevoked.into()),
            Step::Started { call } => run.in_doubt.push(*call),
            Step::Result { call, .. } => {
                [&mut run.in_doubt, &mut run.released].into_iter().for_each(|calls| calls.retain(|open| open != call))
            }
            Step::ToolFault { call, .. } => run.in_doubt.retain(|open| open != call),
            Step::Halted(_) => run.card.iter_mut().for_each(Card::halt),
            Step::Entered { doing: Doing::Call { undoes: true, .. }, .. } => {
                run.card.iter_mut().for_each(|card| card.undoing = Undoing::Begun);
            }
            Step::Entered { .. } | Step::Postponed { .. } => {}
            Step::Delegated { .. } | Step::Repair { .. } | Step::Verdict { .. } => {}
            Step::Asked(_) | Step::Decided(_) | Step::Lapsed { .. } | Step::Ended(_) | Step::Reopened { .. } => {
                return Err(Refusal::Invalid("an agent cannot record that step").into());
            }
        }
        if let Some(turn) = &mut run.turn {
            turn.acted |= matches!(step, Step::Started { .. } | Step::Delegated { .. } | Step::Result { .. });
            turn.hands_back |= matches!(step, Step::Result { outcome: crate::CallOutcome::HandedBack, .. });
        }
        run.card.iter_mut().for_each(|card| card.crashes = 0);
        self.record(run, step);
        Ok(())
    }

    fn change(&mut self, run: &mut Run, change: Change) -> Result<(), Fault> {
        let is_its_own = matches!(
            change,
            Change::Save(_) | Change::Ask(_) | Change::Withdraw { .. } | Change::Cite(_) | Change::Summarise { .. }
        );
        if !is_its_own && self.standing(run.key)?.is_none() {
            return Err(Refusal::KeyRevoked.into());
        }
        if let Change::Update { id, .. } | Change::Cancel { id } | Change::Answer { id, .. } = change
            && (id == run.id
                || self
                    .task(id)?
                    .is_none_or(|task| task.owner != run.owner || task.rehearsal.is_some() != run.rehearsal.is_some()))
        {
            return Err(Refusal::Missing("task").into());
        }
        match change {
            Change::CreateTasks(tasks) => {
                run.turn.iter_mut().for_each(|turn| turn.tasks.extend(tasks.iter().map(|task| task.id)));
                self.create_tasks(tasks, Some(run))
            }
            Change::Update { id, update } => self.update_task(id, update),
            Change::Cancel { id } => self.cancel_task(id, run.key, true),
            Change::Answer { id, wait, text } => {
                let by =
                    Decider { key: run.key, user: run.owner.user().map(str::to_owned), agent: Some(run.agent.clone()) };
                self.decide(id, Decision { wait, action: Action::Answer, text: Some(text), by })
            }
            Change::Save(artifact) => {
                run.has_artifacts = true;
                self.save_artifact(run.id, artifact)
            }
            Change::Ask(ask) if run.card.is_some() => self.ask(run, vec![ask]),
            Change::Ask(_) => Err(Refusal::Invalid("a turn cannot go on while it waits").into()),
            Change::Withdraw { wait } => {
                if run.waiting.contains(&wait) {
                    self.lapse(run, wait, "the workflow has stopped");
                }
                Ok(())
            }
            Change::Remember(memory) if keeps(run, &memory) => self.remember(memory),
            Change::Forget { id } if self.memory(id)?.is_some_and(|memory| keeps(run, &memory)) => self.forget(id),
            Change::Remember(_) | Change::Forget { .. } => Err(Refusal::Missing("memory").into()),
            Change::HandOver(handover) => {
                let id = run.conversation.filter(|_| run.turn.is_some()).ok_or(Refusal::Missing("conversation"))?;
                // A turn may first move its conversation, and then call the staff of the new room.
                let moved = self
                    .conversation(id)?
                    .filter(|it| it.turn == Some(run.id) && handover.passing == Passing::CallStaff);
                self.hand_over(id, moved.map_or(run.room, |it| it.room), handover, None).map(drop)
            }
            Change::Module(change) => self.change_module(change, None).map(drop),
            Change::Cite(sources) => self.cite(run.id, sources),
            Change::Summarise { summary, usage } => {
                self.settle(run, Some(usage))?;
                self.save_summary(run.conversation, &summary)
            }
        }
    }

    fn park(&mut self, mut run: Run, asks: Vec<Ask>, awaits: Vec<RunId>, seen: u32, note: &str) -> Result<(), Fault> {
        if let Some(wakes) = run.card.as_ref().and_then(|card| card.wakes) {
            self.schedule(wakes, &Chore::Clock(run.id));
        } else if asks.is_empty() && awaits.is_empty() && run.waiting.is_empty() && seen >= run.entries {
            return Err(Refusal::Invalid("a run cannot wait for nothing").into());
        }
        // A decision, or a delegate's end, may have come while the agent was looking elsewhere.
        let mut news = seen < run.entries;
        for &child in &awaits {
            news |= self.run(child)?.is_none_or(|child| !child.state.is_open());
            self.follow(child, run.id);
        }
        self.settle(&mut run, None)?;
        self.pass_on_room(&mut run, None);
        self.outlive_turn(&mut run, note)?;
        self.ask(&mut run, asks)?;
        run.card.iter_mut().for_each(|card| card.awaits.clone_from(&awaits));
        run.state = if run.waiting.is_empty() { RunState::Blocked } else { RunState::Waiting };
        if news { self.resume(run) } else { self.save(run) }
    }

    fn pause(&mut self, mut run: Run, until: Time) -> Result<(), Fault> {
        self.settle(&mut run, None)?;
        run.card.as_mut().ok_or(Refusal::Invalid("a turn cannot pause"))?.paused_until = Some(until);
        self.schedule(until, &Chore::Clock(run.id));
        self.save(Run { state: RunState::Queued, ..run })
    }

    /// Takes a run from an agent that can no longer work on it.
    pub(crate) fn interrupt(&mut self, mut run: Run) -> Result<(), Fault> {
        self.settle(&mut run, None)?;
        // Someone must find out what became of that call, even if this person never comes back.
        if !run.in_doubt.is_empty() {
            self.outlive_turn(&mut run, super::turn::CUT_OFF_IN_A_CALL)?;
        }
        if run.card.is_some() { self.save(Run { state: RunState::Queued, ..run }) } else { self.interrupt_turn(run) }
    }

    pub(crate) fn abandon(&mut self, id: RunId, epoch: u64) -> Result<Outcome, Fault> {
        let is_held = |run: &Run| match run.state {
            RunState::Running => run.fence.epoch == epoch,
            // Its agent failed before its first command, and the next would do the same at once.
            RunState::Queued => {
                run.card.as_ref().is_some_and(|card| !card.started && card.paused_until.is_none())
                    && self.check_epoch(run.room, epoch).is_ok()
            }
            _ => false,
        };
        let Some(mut run) = self.run(id)?.filter(is_held) else { return Ok(Outcome::Done) };
        let crashes = run.card.as_mut().map(|card| {
            card.crashes += 1;
            card.crashes
        });
        match crashes {
            None => self.interrupt(run)?,
            Some(CRASHES_MAX..) => self.end(run, Ending::failed("its agent kept failing; the node's log says why"))?,
            Some(crashes) => self.pause(run, self.now.after(crashes * PAUSE_PER_CRASH))?,
        }
        Ok(Outcome::Done)
    }
}
