//! Runs a workflow's task, on the same journal, tool path and fence as an agent's.
//!
//! Each round notes all that can be settled or begun, commits that in one command, and only then sends the calls. They
//! run side by side. When nothing is in flight, the task is parked: waiting for people, agents or a time costs nothing.

mod agents;
mod course;
mod plan;
mod units;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use serde_json::json;
use tokio::task::JoinSet;
use wardroom_raft::{ReplicaError, Watch};
use wardroom_state::{Advance, Ask, Brief, CallId, CallOutcome, Change, Command, Event, Fence, Outcome, Refusal, Run};
use wardroom_state::{RunId, RunState, Step, Then, Time};

use self::course::{Course, Status};
use self::plan::Given;
use self::units::Returned;
use super::Agent;
use super::scene::Scene;
use super::stop::{Stop, failure};
use crate::TurnError;

/// Roughly the most that one command carries. With the one value that passes it, that is well within a proposal.
const COMMAND_BYTES_MAX: usize = 2 << 20;

/// What one round will commit.
#[derive(Default)]
struct Round {
    /// These are in the course already.
    steps: Vec<Step>,
    bytes: usize,
    /// Steps that the state may refuse, each with its change. They join the course once they are committed.
    attempts: Vec<(CallId, Step, Option<Change>)>,
    asks: Vec<Ask>,
    withdrawals: Vec<u32>,
    /// The units that have been seen to.
    moved: BTreeSet<CallId>,
    /// When a workflow that has stopped looks at its agents again.
    look_again: Option<Time>,
    /// The calls to send, once all that is committed.
    calls: Vec<(CallId, BoxFuture<'static, Returned>)>,
}

struct Runner<'a> {
    agent: &'a Agent,
    run: Run,
    brief: Brief,
    fence: Fence,
    given: Given,
    course: Course,
    round: Round,
    /// Until it has, the task is still queued, and the fence is the one that its start will give.
    has_started: bool,
    advances: u32,
    /// How many entries of the journal the course holds.
    seen: u32,
    /// How many steps this attempt has committed since then.
    own_unseen: u32,
    in_flight: BTreeSet<CallId>,
    calls: JoinSet<Returned>,
    changes: Watch,
    children: HashMap<RunId, Watch>,
}

/// Works until the task ends or is parked. On any other end it first lets go of it.
pub(super) async fn run(agent: &Agent, run: Run, brief: Brief, fence: Fence, has_started: bool) -> Result<(), Stop> {
    let (replica, flow) = (&agent.context.replica, brief.flow.as_ref().ok_or(Refusal::Missing("workflow"))?);
    // A fault, and not a refusal, so that the room takes the task back and counts it.
    let lost = || ReplicaError::Unavailable("the task's workflow is not in the state".into());
    let workflow = replica.view().workflow(run.id.network(), flow.version)?.ok_or_else(lost)?;
    let scheduled_for = run.card.as_ref().and_then(|card| card.scheduled_for).map(crate::calendar::rfc3339);
    let task =
        json!({ "id": run.id.to_string(), "room": run.path, "user": run.owner.user(), "scheduled_for": scheduled_for });
    let mut runner = Runner {
        agent,
        given: Given { input: (&flow.input).into(), task: (&task).into() },
        changes: replica.watch(Event::Run(run.id)),
        run,
        brief,
        fence,
        course: Course::new(workflow),
        round: Round::default(),
        has_started,
        advances: 0,
        seen: 0,
        own_unseen: 0,
        in_flight: BTreeSet::new(),
        calls: JoinSet::new(),
        children: HashMap::new(),
    };
    match runner.work().await {
        Err(Stop::Failed(TurnError::Replica(ReplicaError::Refused(Refusal::Fenced | Refusal::RoomRemoved)))) => Ok(()),
        Err(Stop::Failed(error @ (TurnError::GaveUp(_) | TurnError::Replica(ReplicaError::Refused(_))))) => {
            let end = Then::End { ending: failure(&error), reported: None };
            let ended = runner.advance(Vec::new(), Vec::new(), end).await.map(drop);
            ended.map_err(|_| ReplicaError::Unavailable("the run could not be let go".into()).into())
        }
        other => other,
    }
}

impl Runner<'_> {
    async fn work(&mut self) -> Result<(), Stop> {
        let context = &self.agent.context;
        self.catch_up(true)?;
        loop {
            let mut scene = Scene::read(context, &self.run, &self.brief).await?;
            scene.agent.capabilities.clone_from(&self.course.workflow.capabilities);
            let is_leaving = context.draining.is_cancelled() || context.epoch(self.run.room)? != Some(self.agent.epoch);
            let (now, mut is_settled) = (self.now()?, false);
            while !is_settled && self.round.bytes < COMMAND_BYTES_MAX {
                let next = if is_leaving { Vec::new() } else { self.course.next(&self.given, now) };
                is_settled = next.is_empty() && (is_leaving || !self.move_units(&scene, now).await?);
                next.into_iter().for_each(|step| self.note(step));
            }
            let Round { calls, attempts, withdrawals, .. } = &self.round;
            let goes_on = !is_settled || !attempts.is_empty() || !withdrawals.is_empty();
            let then = match self.course.ending() {
                Some(ending) if is_settled => Then::End { ending, reported: None },
                _ if goes_on || !calls.is_empty() || !self.in_flight.is_empty() => Then::Continue,
                _ if is_leaving => Then::Leave,
                _ => {
                    let (asks, seen) =
                        (std::mem::take(&mut self.round.asks), self.seen + self.round.steps.len() as u32);
                    Then::Park {
                        asks,
                        awaits: self.delegates().collect(),
                        until: self.next_time().into_iter().chain(self.round.look_again).min(),
                        seen,
                        note: String::new(),
                    }
                }
            };
            if self.commit(then).await? != RunState::Running {
                return Ok(());
            }
            if !self.catch_up(false)? && !goes_on {
                self.wait(is_leaving).await?;
                self.catch_up(false)?;
            }
        }
    }

    /// The log's time is ahead of this node's clock if the leader's is, and it is the leader that ends a sleep.
    fn now(&self) -> Result<Time, Stop> {
        Ok(wardroom_raft::now().max(self.agent.context.replica.view().time()?))
    }

    fn delegates(&self) -> impl Iterator<Item = RunId> {
        self.course
            .open
            .values()
            .filter_map(|unit| if let Status::Delegated(task) = unit.status { Some(task) } else { None })
    }

    /// Whether a unit is neither in flight nor seen to in this round.
    fn is_idle(&self, call: &CallId) -> bool {
        !self.in_flight.contains(call) && !self.round.moved.contains(call)
    }

    /// When the first unit that only waits for a time can go on.
    fn next_time(&self) -> Option<Time> {
        let idle = self.course.open.iter().filter(|(call, _)| self.is_idle(call));
        idle.filter_map(|(_, unit)| unit.waits_until()).min()
    }

    fn note(&mut self, step: Step) {
        self.round.bytes += wardroom_state::encode(&step).len();
        // Only the state's own steps are referred to by their index.
        self.course.add(u32::MAX, step.clone());
        self.round.steps.push(step);
    }

    async fn advance(&mut self, steps: Vec<Step>, changes: Vec<Change>, then: Then) -> Result<RunState, ReplicaError> {
        let (context, own) = (&self.agent.context, steps.len() as u32);
        let advance = Advance { fence: self.fence, number: self.advances, steps, changes, then };
        let command = if self.has_started { Command::Advance(advance) } else { Command::StartAndAdvance(advance) };
        #[cfg(test)]
        context.fuse.burn().await;
        let outcome = context.replica.write(command).await?;
        #[cfg(test)]
        context.fuse.burn().await;
        (self.has_started, self.advances, self.own_unseen) = (true, self.advances + 1, self.own_unseen + own);
        Ok(if let Outcome::Advanced(state) = outcome { state } else { RunState::Cancelled })
    }

    /// Commits the round, and sends its calls.
    async fn commit(&mut self, then: Then) -> Result<RunState, Stop> {
        let Round { steps, attempts, asks, withdrawals, mut calls, .. } = std::mem::take(&mut self.round);
        let withdrawals = withdrawals.into_iter().map(|wait| Change::Withdraw { wait });
        let changes: Vec<_> = asks.into_iter().map(Change::Ask).chain(withdrawals).collect();
        let mut state = RunState::Running;
        if !attempts.is_empty() {
            let all_steps = steps.iter().cloned().chain(attempts.iter().map(|(_, step, _)| step.clone())).collect();
            let all_changes = changes.iter().cloned().chain(attempts.iter().filter_map(|(.., change)| change.clone()));
            match self.advance(all_steps, all_changes.collect(), Then::Continue).await {
                Ok(_) => attempts.into_iter().for_each(|(_, step, _)| self.course.add(u32::MAX, step)),
                Err(ReplicaError::Refused(refusal @ (Refusal::KeyRevoked | Refusal::TooMany { .. }))) => {
                    for (call, ..) in attempts {
                        calls.retain(|(other, _)| *other != call);
                        self.note(Step::Result { call, outcome: CallOutcome::Denied, content: refusal.to_string() });
                    }
                    state = self.advance(steps, changes, then).await?;
                }
                Err(error) => return Err(error.into()),
            }
        } else if !self.has_started || !steps.is_empty() || !changes.is_empty() || !matches!(then, Then::Continue) {
            state = self.advance(steps, changes, then).await?;
        }
        if !calls.is_empty() {
            // A task that is already cancelled must not so much as begin its calls.
            self.check_fence()?;
        }
        for (call, sending) in calls {
            self.in_flight.insert(call);
            self.calls.spawn(sending);
        }
        Ok(state)
    }

    /// Returns how many entries the journal has.
    fn check_fence(&self) -> Result<u32, Stop> {
        let run = self.agent.context.replica.view().run(self.run.id)?;
        let is_held = |run: &Run| !self.has_started || (run.fence == self.fence && run.state == RunState::Running);
        Ok(run.filter(is_held).ok_or(Refusal::Fenced)?.entries)
    }

    /// Reads the entries that are new, and returns whether anyone else has decided anything.
    ///
    /// Unless it reads `all`, it passes over the kinds that this attempt has noted itself.
    fn catch_up(&mut self, all: bool) -> Result<bool, Stop> {
        self.changes.changed().now_or_never();
        let (entries, own) = (self.check_fence()?, std::mem::take(&mut self.own_unseen));
        if entries == self.seen + own {
            self.seen = entries;
            return Ok(false);
        }
        let (view, mut has_news) = (self.agent.context.replica.view(), false);
        for entry in view.journal(self.run.id, self.seen) {
            let entry = entry?;
            self.seen = entry.index + 1;
            let is_news = matches!(entry.step, Step::Decided(_) | Step::Lapsed { .. } | Step::Halted(_));
            has_news |= is_news;
            if all || is_news || matches!(entry.step, Step::Asked(_)) {
                self.course.add(entry.index, entry.step);
            }
        }
        Ok(has_news)
    }

    /// Waits for a call to return, or for anything else that could move the workflow on.
    async fn wait(&mut self, is_leaving: bool) -> Result<(), Stop> {
        let (delegates, now): (Vec<_>, _) = (self.delegates().collect(), self.now()?);
        self.children.retain(|task, _| delegates.contains(task));
        let pause =
            self.next_time().filter(|_| !is_leaving).map(|time| Duration::from_millis(time.0.saturating_sub(now.0)));
        let changes = self.children.values_mut().chain([&mut self.changes]).map(|watch| watch.changed().boxed());
        let mut returned = tokio::select! {
            returned = self.calls.join_next() => returned,
            _ = select_all(changes) => None,
            () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => None,
        };
        while let Some(call) = returned {
            self.take_return(call.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
            returned = (self.round.bytes < COMMAND_BYTES_MAX).then(|| self.calls.try_join_next()).flatten();
        }
        Ok(())
    }
}
