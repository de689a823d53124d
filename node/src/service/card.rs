//! A task as the API shows it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wardroom_raft::View;
use wardroom_space::{Budget, Per};
use wardroom_state::{Ending, Owner, Run, RunId, RunState, Sources, Step, Usage};
use wardroom_tree::Layout;

use super::decisions::{WaitInfo, describe_wait};
use super::{Caller, Problem, timestamp};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Task")]
pub(crate) struct TaskInfo {
    pub(crate) id: String,
    pub(crate) room: String,
    pub(crate) goal: String,
    pub(crate) acceptance: Vec<String>,
    pub(crate) workflow: Option<String>,
    pub(crate) workflow_version: Option<String>,
    pub(crate) input: Option<Value>,
    pub(crate) state: RunState,
    pub(crate) priority: i32,
    pub(crate) depends_on: Vec<String>,
    /// Text, or JSON from a workflow or under an `output_schema`.
    pub(crate) result: Value,
    pub(crate) error: Option<String>,
    pub(crate) waiting: Vec<WaitInfo>,
    pub(crate) artifacts: Vec<ArtifactInfo>,
    #[serde(flatten)]
    pub(crate) sources: super::search::SourcesInfo,
    pub(crate) usage: Usage,
    pub(crate) budget: Option<Budget>,
    pub(crate) deadline: Option<String>,
    pub(crate) not_before: Option<String>,
    /// When a workflow that sleeps, or waits to try a step again, goes on.
    pub(crate) wakes_at: Option<String>,
    pub(crate) schedule: Option<String>,
    pub(crate) scheduled_for: Option<String>,
    /// The live agent that started it.
    pub(crate) live_agent: Option<String>,
    pub(crate) rehearsal: bool,
    /// When a queued task will be tried again, after a fault.
    pub(crate) retry_at: Option<String>,
    /// That fault.
    pub(crate) fault: Option<String>,
    /// The delegates whose results it waits for.
    pub(crate) delegates: Vec<String>,
    /// None for a workflow.
    pub(crate) agent: Option<String>,
    pub(crate) user: Option<String>,
    pub(crate) parent: Option<String>,
    pub(crate) conversation_id: Option<String>,
    pub(crate) node: Option<String>,
    pub(crate) trace_id: String,
    pub(crate) created_at: String,
    pub(crate) updated_at: String,
    /// Its thread's name, which is its own id if it has none.
    #[serde(skip)]
    pub(crate) thread: String,
    /// How long its journal is.
    #[serde(skip)]
    pub(super) entries: u32,
    /// The delegate whose waits these are, where they are shown as the task's own.
    #[serde(skip)]
    pub(crate) waits_in: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Artifact")]
pub(crate) struct ArtifactInfo {
    pub(crate) name: String,
    bytes: u64,
    #[serde(skip)]
    pub(crate) is_tool_result: bool,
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
        .map(|it| ArtifactInfo { name: it.name, bytes: it.bytes, is_tool_result: it.is_tool_result });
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
        live_agent: if let Owner::Live(name) = &run.owner { Some(name.clone()) } else { None },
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
        thread: card.thread.unwrap_or_else(|| run.id.to_string()),
        entries: run.entries,
        waits_in: None,
    })
}
