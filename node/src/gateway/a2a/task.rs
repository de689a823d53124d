//! A task as A2A shows it.

use a2a::{Artifact, Message, Part, Role, StreamResponse, Task, TaskState, TaskStatus};
use a2a::{TaskArtifactUpdateEvent, TaskStatusUpdateEvent};
use reqwest::Url;
use serde_json::{Value, json};
use wardroom_state::RunState;

use crate::service::{TaskInfo, WaitInfo};

const UNDER_WAY: [RunState; 3] = [RunState::Running, RunState::Queued, RunState::Blocked];

fn state_of(task: &TaskInfo) -> TaskState {
    match task.state {
        RunState::Waiting => TaskState::InputRequired,
        RunState::Done => TaskState::Completed,
        RunState::Failed | RunState::Interrupted => TaskState::Failed,
        RunState::Cancelled => TaskState::Canceled,
        RunState::Queued | RunState::Blocked | RunState::Running if task.node.is_none() => TaskState::Submitted,
        RunState::Queued | RunState::Blocked | RunState::Running => TaskState::Working,
    }
}

/// The reverse: our states, and whether an agent has begun. None for a state that no task here is ever in.
pub(super) fn states_of(state: &TaskState) -> Option<(&'static [RunState], Option<bool>)> {
    Some(match state {
        TaskState::Unspecified => (&[], None),
        TaskState::Submitted => (&UNDER_WAY, Some(false)),
        TaskState::Working => (&UNDER_WAY, Some(true)),
        TaskState::InputRequired => (&[RunState::Waiting], None),
        TaskState::Completed => (&[RunState::Done], None),
        TaskState::Failed => (&[RunState::Failed], None),
        TaskState::Canceled => (&[RunState::Cancelled], None),
        TaskState::Rejected | TaskState::AuthRequired => return None,
    })
}

/// `label` tells it from the task's other messages, and is the same each time that it is shown.
fn message(task: &TaskInfo, label: &str, role: Role, part: Part) -> Message {
    let (context_id, task_id) = (Some(task.thread.clone()), Some(task.id.clone()));
    Message { message_id: format!("{}-{label}", task.id), context_id, task_id, ..Message::new(role, vec![part]) }
}

fn status(task: &TaskInfo) -> TaskStatus {
    // The next message answers the first question, so that is the one to show.
    let wait = task.waiting.iter().find(|wait| wait.kind == "question").or(task.waiting.first());
    let asked = wait.filter(|_| task.state == RunState::Waiting).map(|WaitInfo { id, kind, detail, .. }| {
        let for_staff =
            || format!("This waits for the staff to decide ({kind}). No message can; subscribe to the task.");
        (id.as_str(), detail["question"].as_str().map_or_else(for_staff, str::to_owned))
    });
    let said = asked.or(task.error.clone().map(|error| ("end", error)));
    TaskStatus {
        state: state_of(task),
        message: said.map(|(label, text)| message(task, label, Role::Agent, Part::text(text))),
        timestamp: task.updated_at.parse().ok(),
    }
}

/// Its result, and links to what it saved.
fn artifacts(task: &TaskInfo, base: &str) -> Vec<Artifact> {
    let artifact = |artifact_id: String, name: &str, part| {
        let (name, parts) = (Some(name.to_owned()), vec![part]);
        Artifact { artifact_id, name, description: None, parts, metadata: None, extensions: None }
    };
    let result = (task.state == RunState::Done).then(|| match &task.result {
        Value::String(text) => Part::text(text),
        data => Part::data(data.clone()).with_media_type("application/json"),
    });
    let saved = task.artifacts.iter().filter(|it| !it.is_tool_result).filter_map(|it| {
        let mut url = Url::parse(base).ok()?;
        url.path_segments_mut().ok()?.pop_if_empty().extend(["v1", "tasks", &task.id, "artifacts", &it.name]);
        let part = Part::url(url).with_media_type("text/plain").with_filename(&it.name);
        Some(artifact(format!("saved-{}", it.name), &it.name, part))
    });
    result.map(|part| artifact("result".into(), "result", part)).into_iter().chain(saved).collect()
}

pub(super) fn show(task: &TaskInfo, base: &str, history_length: Option<i32>) -> Task {
    let asked = task.input.clone().map_or_else(|| Part::text(&task.goal), Part::data);
    let metadata = [("room", json!(task.room)), ("usage", json!(task.usage)), ("traceId", json!(task.trace_id))];
    Task {
        id: task.id.clone(),
        context_id: task.thread.clone(),
        status: status(task),
        artifacts: Some(artifacts(task, base)).filter(|all| !all.is_empty()),
        history: history_length.is_none_or(|most| most > 0).then(|| vec![message(task, "goal", Role::User, asked)]),
        metadata: Some(metadata.map(|(name, value)| (name.to_owned(), value)).into()),
    }
}

/// What to tell a client that has seen the task as `known`.
pub(super) fn updates(known: &TaskInfo, task: &TaskInfo, base: &str) -> Vec<StreamResponse> {
    let (told, before, status) = (artifacts(known, base), status(known), status(task));
    let made = artifacts(task, base).into_iter().filter(|artifact| !told.contains(artifact)).map(|artifact| {
        let (task_id, context_id, last_chunk) = (task.id.clone(), task.thread.clone(), Some(true));
        let update =
            TaskArtifactUpdateEvent { task_id, context_id, artifact, append: None, last_chunk, metadata: None };
        StreamResponse::ArtifactUpdate(update)
    });
    let is_news = (&before.state, &before.message) != (&status.state, &status.message);
    let update =
        TaskStatusUpdateEvent { task_id: task.id.clone(), context_id: task.thread.clone(), status, metadata: None };
    made.chain(is_news.then_some(StreamResponse::StatusUpdate(update))).collect()
}
