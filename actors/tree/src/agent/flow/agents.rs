//! A workflow's agent steps, each of which is one task.
//!
//! That task may have called tools before it stopped. So a step that is tried again reopens it, and it goes on from its
//! journal, where a new one would make those calls a second time.

use std::time::Duration;

use wardroom_raft::{ReplicaError, View, now, random};
use wardroom_space::{Act, DEFAULT_AGENT};
use wardroom_state::{Ask, Brief, CallId, CallOutcome, Change, Command, Ending, Event, NewTask, Origin, Refusal};
use wardroom_state::{RunId, RunState, Step, StoreError};

use super::Runner;
use super::course::Unit;
use crate::agent::scene::Scene;
use crate::agent::stop::Stop;
use crate::trail::made_here;

/// A parked workflow hears only of its agents' ends. One that has stopped looks at them after as long as they have been
/// still, within these bounds.
const LOOK_MIN: Duration = Duration::from_secs(1);
const LOOK_MAX: Duration = Duration::from_secs(10 * 60);

impl Runner<'_> {
    /// The task that a unit had before, if that is under way or done after all, as when somebody has retried it.
    pub(super) fn going_task(&self, unit: &Unit) -> Result<Option<RunId>, Stop> {
        let run = unit.task.map(|task| self.agent.context.replica.view().run(task)).transpose()?.flatten();
        Ok(run.filter(|run| !matches!(run.state, RunState::Failed | RunState::Cancelled)).map(|run| run.id))
    }

    pub(super) async fn delegate(
        &mut self,
        scene: &Scene,
        call: CallId,
        unit: &Unit,
        agent: &str,
        goal: &str,
    ) -> Result<(), Stop> {
        let earlier = unit.task.map(|task| self.agent.context.replica.view().run(task)).transpose()?.flatten();
        if scene.layout.atlas().agent(scene.room, agent).is_none() {
            self.finish(call, CallOutcome::Failed, format!("{} has no agent named `{agent}`", scene.path()));
        } else if scene.viewer.is_none() {
            self.finish(call, CallOutcome::Denied, Refusal::KeyRevoked.to_string());
        } else if agent != DEFAULT_AGENT && !scene.can(&format!("agent.{agent}")) {
            self.finish(call, CallOutcome::Denied, format!("this task's key may not give work to `{agent}`"));
        } else if let Some(earlier) = earlier {
            self.reopen(earlier.id).await?;
            self.note(Step::Delegated { call, task: earlier.id });
        } else if let Act::Agent { output_schema, .. } = &self.declared(call).act {
            let brief = Brief { goal: goal.to_owned(), output_schema: output_schema.clone(), ..Brief::default() };
            let origin = made_here(Origin { agent: agent.to_owned(), path: scene.path(), ..self.run.origin.clone() });
            let task = RunId::new(self.run.id.network(), now(), random());
            let priority = self.run.card.as_ref().map_or(0, |card| card.priority);
            let child = NewTask { priority, delegated: true, ..NewTask::new(task, origin, brief) };
            self.round.bytes += wardroom_state::encode(&child).len();
            self.round.moved.insert(call);
            self.round.attempts.push((call, Step::Delegated { call, task }, Some(Change::CreateTasks(vec![child]))));
        }
        Ok(())
    }

    async fn reopen(&mut self, task: RunId) -> Result<(), Stop> {
        let replica = &self.agent.context.replica;
        self.check_fence()?;
        match replica.write(Command::ReopenTask { id: task, by: self.run.key, once: None }).await {
            // Somebody else has just done so.
            Ok(_) | Err(ReplicaError::Refused(Refusal::WrongState(_))) => {}
            Err(error) => return Err(error.into()),
        }
        // That command bears no fence, and a cancel that came just before it found nothing to stop.
        if replica.view().run(self.run.id)?.is_none_or(|run| !run.state.is_open()) {
            self.cancel(task).await?;
        }
        Ok(())
    }

    async fn cancel(&mut self, task: RunId) -> Result<(), Stop> {
        let cancel = Command::CancelTask { id: task, by: self.run.key, undo: true, once: None };
        Ok(self.agent.context.replica.write(cancel).await.map(drop)?)
    }

    pub(super) async fn hear_from(&mut self, call: CallId, task: RunId, is_stopped: bool) -> Result<(), Stop> {
        let replica = &self.agent.context.replica;
        // It listens before it looks, so that the task's end cannot fall between the two.
        self.children.entry(task).or_insert_with(|| replica.watch(Event::Run(task)));
        if is_stopped && is_held_up(&replica.view(), task)? {
            self.check_fence()?;
            self.cancel(task).await?;
        }
        let view = replica.view();
        let run = view.run(task)?;
        match run.as_ref().map_or(Ok(Some(Ending::failed("it no longer exists"))), |run| view.ending(run))? {
            None if is_stopped => {
                let now = self.now()?;
                let still = Duration::from_millis(run.map_or(0, |run| now.0.saturating_sub(run.updated.0)));
                let time = now.after(still.clamp(LOOK_MIN, LOOK_MAX));
                self.round.look_again = Some(self.round.look_again.map_or(time, |other| other.min(time)));
            }
            None => {}
            Some(Ending::Done { result }) => self.finish(call, CallOutcome::Ok, result.to_string()),
            Some(other) => {
                let reason = format!("the agent's task {task} did not finish, because {}", other.text());
                // Someone who cancels the agent's task does not want it taken up again.
                match is_stopped || matches!(other, Ending::Cancelled { .. }) {
                    true => self.finish(call, CallOutcome::Failed, reason),
                    false => self.retry(call, self.declared(call).retries.unwrap_or(0), reason, None),
                }
            }
        }
        Ok(())
    }
}

/// Whether a task has not begun, or cannot go on without a person, a budget or a time. A workflow that has stopped would
/// wait for such a one for ever, with its steps not undone. A call in doubt is different: somebody must look into that.
fn is_held_up(view: &View, task: RunId) -> Result<bool, StoreError> {
    let Some(run) = view.run(task)?.filter(|run| run.state.is_open()) else { return Ok(false) };
    let Some(card) = run.card.as_ref().filter(|card| card.started) else { return Ok(true) };
    match run.state {
        RunState::Waiting => Ok(!view.waits(&run)?.iter().any(|(_, ask)| matches!(ask, Ask::UnknownOutcome { .. }))),
        RunState::Blocked => card.awaits.iter().try_fold(true, |all, &delegate| Ok(all && is_held_up(view, delegate)?)),
        _ => Ok(false),
    }
}
