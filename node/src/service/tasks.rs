//! Making, reading and changing cards.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_raft::{now, random};
use wardroom_space::{Budget, Per, Schema};
use wardroom_state::{
    Brief, Command, DEPENDENCIES_MAX, Event, NetworkId, NewTask, Once, Order, Outcome, Owner, Refusal,
};
use wardroom_state::{Resource, Run, RunId, RunState, TaskUpdate, Time};
use wardroom_telemetry::{Span, Trace};
use wardroom_tree::{CardText, Layout, parse_future, parse_time};

use super::card::{TaskInfo, describe};
use super::places::Extent;
use super::rehearsals::RehearsalRequest;
use super::{Caller, Location, Page, Paging, Problem, Service, Thread, Where};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaskRequest {
    /// What an agent should reach. Give this or `workflow`.
    pub(crate) goal: Option<String>,
    /// The name of a workflow to run.
    pub(crate) workflow: Option<String>,
    /// That workflow's input.
    pub(crate) input: Option<Value>,
    pub(crate) rehearsal: Option<RehearsalRequest>,
    /// It does not begin before this: a time in RFC 3339, or a duration such as 2h.
    pub(crate) not_before: Option<String>,
    /// The path of a room, or of a community or a network to find one in.
    pub(crate) room: Option<String>,
    pub(crate) location: Option<Location>,
    pub(crate) network: Option<String>,
    /// An entity whose last position is the place, for a member's key.
    pub(crate) entity: Option<String>,
    /// What the result must meet.
    pub(crate) acceptance: Option<Vec<String>>,
    /// Higher runs first.
    pub(crate) priority: Option<i32>,
    /// The ids of the tasks that must be done first. It is given their results.
    pub(crate) depends_on: Option<Vec<String>>,
    /// It fails if it has not ended by this time, or within this duration.
    pub(crate) deadline: Option<String>,
    pub(crate) budget: Option<Budget>,
    /// A JSON Schema that the result must fit.
    pub(crate) output_schema: Option<Value>,
    /// Which of the room's agents does it; by default `assistant`.
    pub(crate) agent: Option<String>,
    /// The end user that a member's key acts for.
    pub(crate) user: Option<String>,
    #[serde(skip)]
    pub(crate) thread: Option<Thread>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaskChange {
    not_before: Option<String>,
    goal: Option<String>,
    acceptance: Option<Vec<String>>,
    priority: Option<i32>,
    depends_on: Option<Vec<String>>,
    deadline: Option<String>,
    budget: Option<Budget>,
}

pub(crate) struct TaskFilter {
    pub(crate) path: Option<String>,
    pub(crate) state: Option<String>,
    pub(crate) schedule: Option<String>,
    pub(crate) order: Option<String>,
}

fn parse_deadline(text: Option<String>) -> Result<Option<Time>, Problem> {
    text.map(|text| parse_future("deadline", &text, now())).transpose().map_err(Problem::invalid)
}

/// A time that has passed is no fault: the task begins at once.
fn parse_not_before(text: Option<String>, deadline: Option<Time>) -> Result<Option<Time>, Problem> {
    match text.map(|text| parse_time("not_before", &text, now())).transpose().map_err(Problem::invalid)? {
        Some(time) if deadline.is_some_and(|deadline| deadline <= time) => {
            Err(Problem::invalid("`deadline` must come after `not_before`; a duration counts from now for both"))
        }
        time => Ok(time),
    }
}

fn parse_budget(budget: Option<Budget>) -> Result<Option<u64>, Problem> {
    match budget {
        Some(Budget { per: Per::Total, .. }) | None => Ok(budget.map(|budget| budget.tokens)),
        Some(_) => Err(Problem::invalid("a task's `budget` is a total, so leave `per` out")),
    }
}

impl Service {
    /// A turn or a task that the caller may see.
    pub(super) async fn visible_run(&self, caller: &Caller, id: &str) -> Result<(Run, Arc<Layout>), Problem> {
        let unknown = || Problem::not_found("task", id);
        let run = self.replica.view().run(RunId::parse(id).ok_or_else(unknown)?)?.ok_or_else(unknown)?;
        let layout = self.tree.catalog().layout(run.room.network).await?;
        let layout =
            layout.filter(|layout| caller.may_see(layout, run.room, &run.owner, run.key)).ok_or_else(unknown)?;
        Ok((run, layout))
    }

    pub(super) async fn visible_task(&self, caller: &Caller, id: &str) -> Result<(Run, Arc<Layout>), Problem> {
        Some(self.visible_run(caller, id).await?)
            .filter(|(run, _)| run.card.is_some())
            .ok_or_else(|| Problem::not_found("task", id))
    }

    async fn dependencies(&self, caller: &Caller, network: NetworkId, ids: &[String]) -> Result<Vec<RunId>, Problem> {
        if ids.len() > DEPENDENCIES_MAX {
            return Err(Refusal::TooMany { what: "dependencies on a card", limit: DEPENDENCIES_MAX }.into());
        }
        let mut found = Vec::new();
        for id in ids {
            let (task, _) =
                self.visible_task(caller, id).await.map_err(|problem| problem.with_hint("`depends_on` names it"))?;
            // The new task would be given its words, and could be told to repeat them.
            if !caller.may_read_words_of(&task) {
                return Err(Problem::forbidden(format!(
                    "depending on the delegate {id} needs a member's key or higher"
                )));
            }
            if task.room.network != network {
                return Err(Problem::invalid(format!("the dependency {id} is in another network")));
            }
            found.extend((!found.contains(&task.id)).then_some(task.id));
        }
        Ok(found)
    }

    /// Checks a request, and returns its task's id with the command that makes it; none if it has been made already.
    pub(crate) async fn draft_task(
        &self,
        caller: &Caller,
        request: TaskRequest,
        once: Option<Once>,
    ) -> Result<(RunId, Option<Command>), Problem> {
        if let Some(Resource::Run(earlier)) = self.earlier(once)? {
            return Ok((earlier, None));
        }
        let (acceptance, priority) = (request.acceptance.unwrap_or_default(), request.priority.unwrap_or(0));
        let for_agents = request.agent.is_some() || request.output_schema.is_some() || !acceptance.is_empty();
        match (&request.goal, &request.workflow) {
            (Some(_), None) if request.input.is_some() => return Err(Problem::invalid("`input` is for a `workflow`")),
            (None, Some(_)) if for_agents => {
                return Err(Problem::invalid(
                    "a `workflow` takes no `agent`, `acceptance` or `output_schema`; its steps do",
                ));
            }
            (Some(_), None) | (None, Some(_)) => {}
            _ => return Err(Problem::invalid("a task needs either a `goal` or a `workflow`")),
        }
        CardText { goal: request.goal.as_deref(), acceptance: &acceptance, priority }
            .check(caller.grant.role)
            .map_err(Problem::invalid)?;
        let schema = request.output_schema.as_ref().map(Schema::new).transpose();
        schema.map_err(|fault| Problem::invalid(format!("`output_schema` cannot be used: {fault}")))?;
        let (deadline, budget) = (parse_deadline(request.deadline)?, parse_budget(request.budget)?);

        let place = Where {
            room: request.room.as_deref(),
            location: request.location,
            network: request.network.as_deref(),
            entity: request.entity.as_deref(),
        };
        let landing = self.land(caller, place, request.goal.as_deref().unwrap_or_default()).await?;
        let origin = landing.origin(caller, request.agent.as_deref(), request.rehearsal)?;
        let mut depends_on =
            self.dependencies(caller, origin.room.network, &request.depends_on.unwrap_or_default()).await?;
        let id = RunId::new(origin.room.network, now(), random());
        let thread = request.thread.map(|thread| thread.join(id, origin.room, &mut depends_on));
        let brief = match request.workflow {
            Some(name) => caller.workflow_brief(&landing.layout, &name, request.input.unwrap_or_else(|| json!({})))?,
            None => Brief {
                goal: request.goal.unwrap_or_default(),
                acceptance,
                output_schema: request.output_schema,
                ..Brief::default()
            },
        };
        let (brief, not_before) = (Brief { depends_on, ..brief }, parse_not_before(request.not_before, deadline)?);
        let task = NewTask { priority, deadline, not_before, budget, thread, ..NewTask::new(id, origin, brief) };
        Ok((id, Some(Command::CreateTask { task, once })))
    }

    /// Commits a draft, and returns the task that the request has made.
    pub(crate) async fn create_task(&self, id: RunId, command: Option<Command>) -> Result<RunId, Problem> {
        let Some(command) = command else { return Ok(id) };
        match self.replica.write(command).await? {
            Outcome::Repeated(Resource::Run(earlier)) => Ok(earlier),
            _ => Ok(id),
        }
    }

    /// Drafts and commits a task, and returns it as it then stands.
    pub(crate) async fn submit_task(
        &self,
        caller: &Caller,
        request: TaskRequest,
        once: Option<Once>,
    ) -> Result<TaskInfo, Problem> {
        let (id, command) = self.draft_task(caller, request, once).await?;
        self.task(caller, &self.create_task(id, command).await?.to_string(), Duration::ZERO).await
    }

    /// Waits, for at most `patience`, until a run is as `wanted`. It looks again after each event of the kind `sign`.
    pub(super) async fn await_run(
        &self,
        id: RunId,
        sign: fn(RunId) -> Event,
        patience: Duration,
        wanted: impl Fn(&Run) -> bool,
    ) -> Result<(), Problem> {
        if patience.is_zero() {
            return Ok(());
        }
        let reached = async {
            let mut watch = self.replica.watch(sign(id));
            while self.replica.view().run(id).is_ok_and(|run| run.is_some_and(|run| !wanted(&run))) {
                watch.changed().await;
            }
        };
        tokio::select! {
            biased;
            // However this ends, the caller reads the run as it then stands.
            _ = self.stopping.run_until_cancelled(tokio::time::timeout(patience, reached)) => Ok(()),
            error = self.replica.adrift() => Err(error.into()),
        }
    }

    /// A task, once it waits for a person or has ended, or else after `wait`.
    pub(crate) async fn task(&self, caller: &Caller, id: &str, wait: Duration) -> Result<TaskInfo, Problem> {
        let (run, layout) = self.visible_task(caller, id).await?;
        Span::link(&Trace::parse(&run.traceparent, ""));
        self.await_run(run.id, Event::Settled, wait, |run| run.state.is_settled()).await?;
        let view = self.replica.view();
        describe(&view, &layout, caller, view.run(run.id)?.ok_or_else(|| Problem::not_found("task", id))?)
    }

    pub(crate) async fn tasks(
        &self,
        caller: &Caller,
        filter: &TaskFilter,
        paging: &Paging,
    ) -> Result<Page<TaskInfo>, Problem> {
        let state = filter.state.as_deref().map(|name| {
            let known = serde_json::from_value(name.into()).ok().filter(|&state| state != RunState::Interrupted);
            known.ok_or_else(|| {
                Problem::invalid("`state` is queued, blocked, running, waiting, done, failed or cancelled")
            })
        });
        let order = match filter.order.as_deref() {
            None | Some("oldest") => Order::Ascending,
            Some("newest") => Order::Descending,
            Some(_) => return Err(Problem::invalid("`order` is oldest or newest")),
        };
        let position = |cursor: &str| {
            cursor.split_once('-').and_then(|(a, b)| Some((NetworkId(a.parse().ok()?), b.parse().ok()?)))
        };
        let (state, after) = (state.transpose()?, paging.after(position)?);
        let targets = self.targets(caller, filter.path.as_deref(), after.map(|(network, _)| network)).await?;
        let (view, schedule) = (&self.replica.view(), &filter.schedule.clone().map(Owner::Schedule));
        let owner = caller.confined_to().or(schedule.clone());
        paging.collect(targets.iter().flat_map(|(layout, target)| {
            let after = after.filter(|(network, _)| *network == layout.id()).map(|(_, number)| number);
            view.tasks(target.among(layout, owner.as_ref()), state, after, order).map(move |run| {
                let run = run?;
                let cursor = format!("{}-{}", layout.id().0, run.card.as_ref().map_or(0, |card| card.number));
                // Rehearsals would only clutter a board, so they are listed for their own user alone.
                let is_wanted = (run.rehearsal.is_none() || caller.user.is_some())
                    && schedule.as_ref().is_none_or(|it| *it == run.owner);
                let shown = is_wanted
                    && target.holds(layout, run.room)
                    && caller.may_see(layout, run.room, &run.owner, run.key);
                Ok((cursor, shown.then(|| describe(view, layout, caller, run)).transpose()?))
            })
        }))
    }

    /// The tasks that depend on one.
    pub(crate) async fn dependents(
        &self,
        caller: &Caller,
        id: &str,
        paging: &Paging,
    ) -> Result<Page<TaskInfo>, Problem> {
        let ((task, layout), view) = (self.visible_task(caller, id).await?, self.replica.view());
        paging.collect(view.followers(task.id, paging.after(RunId::parse)?).map(|follower| {
            let (run, depends) = follower?;
            let shown = depends && caller.may_see(&layout, run.room, &run.owner, run.key);
            Ok((run.id, shown.then(|| describe(&view, &layout, caller, run)).transpose()?))
        }))
    }

    pub(crate) async fn change_task(&self, caller: &Caller, id: &str, change: TaskChange) -> Result<TaskInfo, Problem> {
        let (run, layout) = self.visible_task(caller, id).await?;
        let TaskChange { goal, acceptance, priority, depends_on, deadline, not_before, budget } = change;
        // The card runs with its maker's rights, so whoever could reword it could borrow those.
        let rewords = goal.is_some() || acceptance.is_some() || depends_on.is_some();
        if rewords && caller.key != run.key {
            return Err(Problem::forbidden("only the key that made a task changes its goal, criteria or dependencies"));
        }
        // An agent that a workflow or another agent chose may be one that this key cannot ask itself.
        if rewords && (run.is_delegate() || !caller.may_ask_in(&layout, &run)) {
            return Err(Problem::forbidden("this task's goal, criteria and dependencies are for its maker to set"));
        }
        let text = CardText {
            goal: goal.as_deref(),
            acceptance: acceptance.as_deref().unwrap_or_default(),
            priority: priority.unwrap_or(0),
        };
        text.check(caller.grant.role).map_err(Problem::invalid)?;
        let depends_on = match depends_on {
            Some(ids) => Some(self.dependencies(caller, run.room.network, &ids).await?),
            None => None,
        };
        let (deadline, budget) = (parse_deadline(deadline)?, parse_budget(budget)?);
        let not_before = parse_not_before(not_before, deadline.or(run.card.as_ref().and_then(|card| card.deadline)))?;
        let update = TaskUpdate { goal, acceptance, depends_on, not_before, priority, deadline, budget };
        self.write_to_task(caller, id, Command::UpdateTask { id: run.id, update }).await
    }

    pub(crate) async fn cancel_task(
        &self,
        caller: &Caller,
        id: &str,
        undo: bool,
        once: Option<Once>,
    ) -> Result<TaskInfo, Problem> {
        let (run, _) = self.visible_task(caller, id).await?;
        if undo && run.key != caller.key {
            self.require_its_rights(caller, &run, "undoing this task's steps")?;
        }
        // Otherwise someone could keep what one step gave them, by stopping the workflow before another could fail.
        let undo = undo || caller.confined_to().is_some();
        self.write_to_task(caller, id, Command::CancelTask { id: run.id, by: caller.key, undo, once }).await
    }

    pub(crate) async fn reopen_task(&self, caller: &Caller, id: &str, once: Option<Once>) -> Result<TaskInfo, Problem> {
        let (run, _) = self.visible_task(caller, id).await?;
        // Staff may have stopped it on purpose.
        if caller.confined_to().is_some() {
            return Err(Problem::forbidden("retrying a task needs a member's key, acting for itself"));
        }
        self.require_its_rights(caller, &run, "retrying this task")?;
        self.write_to_task(caller, id, Command::ReopenTask { id: run.id, by: caller.key, once }).await
    }

    /// A task runs with its maker's rights, so whoever sets it going again, or instructs it, needs those too.
    pub(super) fn require_its_rights(&self, caller: &Caller, run: &Run, action: &str) -> Result<(), Problem> {
        match self.replica.view().standing(run.key)? {
            Some(maker) if !caller.grant.allows_all_of(&maker) => {
                Err(Problem::forbidden(format!("{action} needs a key with every capability of the one that made it")))
            }
            _ => Ok(()),
        }
    }

    /// Commits a command, and returns the task as it then stands.
    pub(super) async fn write_to_task(&self, caller: &Caller, id: &str, command: Command) -> Result<TaskInfo, Problem> {
        self.replica.write(command).await?;
        self.task(caller, id, Duration::ZERO).await
    }
}
