//! Following a task from change to change, for as long as that takes.

use std::time::Duration;

use wardroom_raft::View;
use wardroom_state::{Event, Refusal, Run, RunId, RunState, StoreError};

use super::{Caller, Problem, Service, TaskInfo};

/// How soon a wait notices that its key has been revoked.
const KEY_CHECKED_WITHIN: Duration = Duration::from_secs(30);
/// How soon it notices that a delegate waits, or no longer does. The task itself gives no sign of that.
const DELEGATES_CHECKED_WITHIN: Duration = Duration::from_millis(500);

fn delegates(run: &Run) -> &[RunId] {
    run.card.as_ref().filter(|_| run.state == RunState::Blocked).map_or(&[], |card| &card.awaits)
}

/// The first task below this one that holds it up by waiting for a person. A family's depth and size are bounded.
fn waiting_delegate(view: &View, run: &Run) -> Result<Option<RunId>, StoreError> {
    for &id in delegates(run) {
        let Some(delegate) = view.run(id)? else { continue };
        let found = if delegate.state == RunState::Waiting { Some(id) } else { waiting_delegate(view, &delegate)? };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

impl Service {
    /// A task as one piece of work: while a delegate of it waits for a person, so does it, and for the same.
    pub(crate) async fn whole_task(&self, caller: &Caller, id: &str) -> Result<TaskInfo, Problem> {
        let (task, (run, _)) = (self.task(caller, id, Duration::ZERO).await?, self.visible_task(caller, id).await?);
        let Some(delegate) = waiting_delegate(&self.replica.view(), &run)? else { return Ok(task) };
        let delegate = self.task(caller, &delegate.to_string(), Duration::ZERO).await?;
        if (task.state, delegate.state) != (RunState::Blocked, RunState::Waiting) {
            return Ok(task);
        }
        let TaskInfo { id, state, waiting, entries, updated_at, .. } = delegate;
        Ok(TaskInfo { state, waiting, entries, updated_at, waits_in: Some(id), ..task })
    }

    /// The [whole task](Self::whole_task), once it is no longer as `known`.
    pub(crate) async fn task_after(&self, caller: &Caller, known: &TaskInfo) -> Result<TaskInfo, Problem> {
        let standing =
            |it: &TaskInfo| (it.state, (it.state == RunState::Waiting).then_some(it.entries), it.waits_in.clone());
        loop {
            let (run, _) = self.visible_task(caller, &known.id).await?;
            if !self.still_valid(caller)? {
                return Err(Refusal::KeyRevoked.into());
            }
            let task = self.whole_task(caller, &known.id).await?;
            if standing(&task) != standing(known) {
                return Ok(task);
            }
            if self.stopping.is_cancelled() {
                let detail = format!("this node is stopping; the task {} goes on, so ask another", known.id);
                return Err(Problem::unavailable("not_ready", detail));
            }
            let patience = if delegates(&run).is_empty() { KEY_CHECKED_WITHIN } else { DELEGATES_CHECKED_WITHIN };
            self.await_run(run.id, Event::Run, patience, |now| (now.state, now.entries) != (run.state, run.entries))
                .await?;
        }
    }
}
