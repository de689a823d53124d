//! A task as the API shows it.

use serde::Serialize;
use serde_json::{Value, json};
use wardroom_raft::View;
use wardroom_space::{Budget, Per};
use wardroom_state::{Ending, Owner, Run, RunId, RunState, Sources, Step, Usage};
use wardroom_tree::Layout;

use super::decisions::describe_wait;
use super::{Caller, Problem, timestamp};

#[derive(Serialize)]
pub(crate) struct TaskInfo {
    id: String,
    room: String,
    goal: String,
    acceptance: Vec<String>,
    workflow: Option<String>,
    workflow_version: Option<String>,
    input: Option<Value>,
    state: RunState,
    priority: i32,
    depends_on: Vec<String>,
    result: Value,
    error: Option<String>,
    waiting: Vec<Value>,
    artifacts: Vec<Value>,
    #[serde(flatten)]
    sources: super::search::SourcesInfo,
    usage: Usage,
    budget: Option<Budget>,
    deadline: Option<String>,
    not_before: Option<String>,
    /// When a workflow that sleeps, or waits to try a step again, goes on.
    wakes_at: Option<String>,
    schedule: Option<String>,
    scheduled_for: Option<String>,
    rehearsal: bool,
    /// When a queued task will be tried again, after a fault.
    retry_at: Option<String>,
    /// That fault.
    fault: Option<String>,
    /// The delegates whose results it waits for.
    delegates: Vec<String>,
    /// None for a workflow.
    agent: Option<String>,
    user: Option<String>,
    parent: Option<String>,
    conversation_id: Option<String>,
    node: Option<String>,
    trace_id: String,
    created_at: String,
    updated_at: String,
}

/// A run's result, or why it has none.
pub(super) fn outcome(ending: Option<Ending>, for_staff: bool) -> (Value, Option<String>) {
    match ending {
        Some(Ending::Done { result }) => (result, None),
        Some(Ending::Failed { reason, cause: Some(cause) }) if for_staff => {
            (Value::Null, Some(format!("{reason}: {cause}")))
        }
        other => (Value::Null, other.map(|ending| ending.text())),
    }
}

pub(super) fn describe(view: &View, layout: &Layout, caller: &Caller, run: Run) -> Result<TaskInfo, Problem> {
    let (mut brief, card) = (view.brief(run.id)?, run.card.clone().unwrap_or_default());
    let (mut result, mut error) = outcome(view.ending(&run)?, caller.is_staff());
    if !caller.may_read_words_of(&run) {
        (brief.goal, brief.acceptance, result) = ("A part of another task.".into(), Vec::new(), Value::Null);
        brief.flow.iter_mut().for_each(|flow| flow.input = Value::Null);
        error = error.map(|_| "it did not finish".into());
    }
    let artifacts = view
        .artifacts(run.id)?
        .into_iter()
        .filter(|it| caller.is_staff() || !it.is_tool_result)
        .map(|it| json!({ "name": it.name, "bytes": it.bytes }));
    let last_entry = run.entries.checked_sub(1).filter(|_| card.paused_until.is_some() && caller.is_staff());
    let fault = match last_entry.and_then(|last| view.journal(run.id, last).next()).transpose()?.map(|entry| entry.step)
    {
        Some(Step::ModelFault { reason, .. } | Step::ToolFault { reason, .. }) => Some(reason),
        _ => None,
    };
    // The turn that made a task is not a task itself.
    let parent = card.ancestors.last().map(|&parent| view.task(parent)).transpose()?.flatten();
    let trace_id = run.trace_id().to_owned();
    Ok(TaskInfo {
        id: run.id.to_string(),
        room: layout.path_of(run.room.number).unwrap_or_else(|| run.path.clone()),
        goal: brief.goal,
        acceptance: brief.acceptance,
        workflow: brief.flow.as_ref().map(|flow| flow.name.clone()),
        workflow_version: brief.flow.as_ref().map(|flow| flow.version.to_string()),
        not_before: card.not_before.map(timestamp),
        wakes_at: card.wakes.map(timestamp),
        schedule: if let Owner::Schedule(name) = &run.owner { Some(name.clone()) } else { None },
        scheduled_for: card.scheduled_for.map(timestamp),
        rehearsal: run.rehearsal.is_some(),
        state: run.state,
        priority: card.priority,
        depends_on: brief.depends_on.iter().map(RunId::to_string).collect(),
        result,
        error,
        waiting: view
            .waits(&run)?
            .iter()
            .map(|(wait, ask)| describe_wait(run.id, *wait, ask, caller.is_staff()))
            .collect(),
        artifacts: artifacts.collect(),
        sources: if brief.flow.is_some() { Sources::default() } else { view.sources(run.id)? }.into(),
        usage: run.usage,
        budget: card.budget.map(|tokens| Budget { tokens, per: Per::Total }),
        deadline: card.deadline.map(timestamp),
        retry_at: card.paused_until.filter(|_| card.started).map(timestamp),
        fault,
        delegates: card.awaits.iter().map(RunId::to_string).collect(),
        user: run.owner.user().map(str::to_owned),
        parent: parent.map(|parent| parent.id.to_string()),
        conversation_id: run.conversation.map(|id| id.to_string()),
        node: run.node.map(|node| view.node_name(node)).transpose()?.flatten(),
        created_at: timestamp(run.created),
        updated_at: timestamp(run.updated),
        agent: brief.flow.is_none().then_some(run.origin.agent),
        input: brief.flow.map(|flow| flow.input),
        trace_id,
    })
}
