//! A2A 1.0 over JSON-RPC. A message makes a task or answers its question, a context is a thread, and a tenant is a path.
//!
//! The request's own faults are JSON-RPC errors. Those that a proxy or a retry should see, such as a missing key or a
//! lost quorum, keep their HTTP status.

mod card;
mod message;
mod task;

use std::sync::Arc;

use a2a::{
    A2AError, CancelTaskRequest, GetExtendedAgentCardRequest, GetTaskRequest, ListTasksRequest, ListTasksResponse,
};
use a2a::{SendMessageRequest, SendMessageResponse, StreamResponse, SubscribeToTaskRequest, error_code};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use wardroom_state::{RunState, Time};
use wardroom_telemetry::Span;

pub(super) use self::card::{card, open_card};
use super::admission::JSON_BODIES;
use super::extract::{JSON_BYTES_MAX, Params, located, read_body, typed};
use super::reply::event_stream;
use super::{Door, Node};
use crate::service::{Caller, Changed, Location, Problem, Service, TaskInfo};

const PAGE_DEFAULT: i32 = 50;
const PAGE_MAX: i32 = 100;

enum Fault {
    Rpc(A2AError),
    Http(Problem),
}

impl Fault {
    fn new(code: i32, message: impl Into<String>) -> Self {
        Self::Rpc(A2AError::new(code, message))
    }
}

fn worded(code: i32, problem: &Problem) -> A2AError {
    A2AError::new(code, format!("{} [{}]", problem.detail, problem.code))
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        match problem.status.as_u16() {
            400 | 404 | 413 | 422 => Self::Rpc(worded(error_code::INVALID_PARAMS, &problem)),
            409 => Self::Rpc(worded(error_code::UNSUPPORTED_OPERATION, &problem)),
            _ => Self::Http(problem),
        }
    }
}

/// One request.
struct Call {
    service: Arc<Service>,
    caller: Caller,
    id: Value,
    /// The node's address, as the client knows it.
    base: String,
    location: Option<Location>,
}

fn failure(id: &Value, error: &A2AError) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": error.to_jsonrpc_error() })
}

/// Protocol buffers cannot tell an empty text from none.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(super) async fn serve(
    State(service): Node,
    caller: Caller,
    mut params: Params,
    Extension(door): Extension<Door>,
    headers: HeaderMap,
    body: axum::body::Body,
) -> Result<Response, Problem> {
    let in_header = headers.get(a2a::SVC_PARAM_VERSION).map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
    let version = given(in_header).or(params.text(a2a::SVC_PARAM_VERSION));
    params.finish()?;
    let (body, share) = read_body(body, JSON_BYTES_MAX, &JSON_BODIES).await?;
    let request = serde_json::from_slice::<Value>(&body);
    // A task may be awaited for hours.
    drop((body, share));
    let id = request.as_ref().ok().map(|it| it["id"].clone()).filter(|id| id.is_string() || id.is_number());
    let (id, base) = (id.unwrap_or_default(), card::base_url(&door, &headers));
    let call = Call { service, caller, id: id.clone(), base, location: located(&headers)? };
    let answered = match request {
        Ok(request) => call.answer(request, version).await,
        Err(error) => Err(Fault::new(error_code::PARSE_ERROR, format!("the body is not JSON: {error}"))),
    };
    match answered {
        Ok(response) => Ok(response),
        Err(Fault::Http(problem)) => Err(problem),
        Err(Fault::Rpc(error)) => {
            Span::note("rpc.response.status_code", error.code.to_string());
            Ok(Json(failure(&id, &error)).into_response())
        }
    }
}

impl Call {
    fn success(&self, result: impl Serialize) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.id, "result": result })
    }

    async fn answer(self, request: Value, version: Option<String>) -> Result<Response, Fault> {
        let method = request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0" && !self.id.is_null());
        let malformed =
            || Fault::new(error_code::INVALID_REQUEST, "a request has `jsonrpc` 2.0, an `id` and a `method`");
        let method = method.ok_or_else(malformed)?.to_owned();
        // No version means 0.3, but none of that one's methods has a name of 1.0's, so nothing can be misread.
        if method.contains('/') || version.is_some_and(|it| !it.trim().split('.').take(2).eq(["1", "0"])) {
            return Err(Fault::new(error_code::VERSION_NOT_SUPPORTED, "this agent speaks only A2A 1.0"));
        }
        let params = request.get("params").filter(|it| !it.is_null()).cloned().unwrap_or(json!({}));
        drop(request);
        let result = match method.as_str() {
            "SendMessage" => self.success(self.send(typed(params)?).await?),
            "SendStreamingMessage" => {
                let request: SendMessageRequest = typed(params)?;
                let history = request.configuration.as_ref().and_then(|it| it.history_length);
                let task = self.take(request).await?;
                return Ok(self.stream(task, history, RunState::is_settled));
            }
            "SubscribeToTask" => {
                let task = self.find(&typed::<SubscribeToTaskRequest>(params)?.id).await?;
                if !task.state.is_open() {
                    return Err(Fault::new(error_code::UNSUPPORTED_OPERATION, "the task has ended; get it instead"));
                }
                return Ok(self.stream(task, None, |state| !state.is_open()));
            }
            "GetTask" => {
                let GetTaskRequest { id, history_length, .. } = typed(params)?;
                self.success(task::show(&self.find(&id).await?, &self.base, history_length))
            }
            "ListTasks" => self.success(self.list(typed(params)?).await?),
            "CancelTask" => self.success(self.cancel(typed(params)?).await?),
            "GetExtendedAgentCard" => {
                let path = given(typed::<GetExtendedAgentCardRequest>(params)?.tenant);
                self.success(card::of_place(&self.service, &self.caller, &self.base, path.as_deref()).await?)
            }
            _ if method.contains("PushNotificationConfig") => return Err(message::no_push()),
            _ => return Err(Fault::new(error_code::METHOD_NOT_FOUND, "there is no such method")),
        };
        Ok(Json(result).into_response())
    }

    async fn find(&self, id: &str) -> Result<TaskInfo, Fault> {
        self.service.whole_task(&self.caller, id).await.map_err(|problem| match problem.status {
            StatusCode::NOT_FOUND => Fault::Rpc(worded(error_code::TASK_NOT_FOUND, &problem)),
            _ => problem.into(),
        })
    }

    async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Fault> {
        let asked = request.configuration.as_ref().map(|it| (it.return_immediately, it.history_length));
        let ((at_once, history), mut task) = (asked.unwrap_or_default(), self.take(request).await?);
        while at_once != Some(true) && !task.state.is_settled() {
            task = self.service.task_after(&self.caller, &task).await?;
        }
        Ok(SendMessageResponse::Task(task::show(&task, &self.base, history)))
    }

    /// The task, and then each change up to a state that `is_last`. A client that leaves does not stop it.
    fn stream(self, first: TaskInfo, history: Option<i32>, is_last: fn(RunState) -> bool) -> Response {
        let opening = self.success(StreamResponse::Task(task::show(&first, &self.base, history)));
        let changes = stream::unfold((self, Some(first)), move |(call, known)| async move {
            let known = known.filter(|known| !is_last(known.state))?;
            Some(match call.service.task_after(&call.caller, &known).await {
                Ok(task) => {
                    let updates = task::updates(&known, &task, &call.base).into_iter().map(|it| call.success(it));
                    (updates.collect(), (call, Some(task)))
                }
                Err(problem) => (vec![failure(&call.id, &worded(error_code::INTERNAL_ERROR, &problem))], (call, None)),
            })
        });
        event_stream(
            stream::iter([opening]).chain(changes.flat_map(stream::iter)).map(|it| Event::default().json_data(it)),
        )
    }

    async fn list(&self, request: ListTasksRequest) -> Result<ListTasksResponse, Fault> {
        let page_size = request.page_size.unwrap_or(PAGE_DEFAULT);
        if !(1..=PAGE_MAX).contains(&page_size) {
            return Err(Problem::invalid(format!("`pageSize` must be from 1 to {PAGE_MAX}")).into());
        }
        let mut page =
            ListTasksResponse { tasks: Vec::new(), next_page_token: String::new(), page_size, total_size: 0 };
        let Some((states, has_begun)) = task::states_of(&request.status.unwrap_or_default()) else { return Ok(page) };
        let (path, thread, cursor) = (given(request.tenant), given(request.context_id), given(request.page_token));
        let since =
            Time(request.status_timestamp_after.and_then(|it| it.timestamp_millis().try_into().ok()).unwrap_or(0));
        let wanted = Changed { path: path.as_deref(), thread: thread.as_deref(), states, has_begun, since };
        let found = self.service.changed_tasks(&self.caller, wanted, cursor.as_deref(), page_size as usize).await?;
        for task in &found.tasks {
            let mut task = task::show(task, &self.base, request.history_length);
            task.artifacts = (request.include_artifacts == Some(true)).then(|| task.artifacts.unwrap_or_default());
            page.tasks.push(task);
        }
        let total_size = found.total.try_into().unwrap_or(i32::MAX);
        Ok(ListTasksResponse { next_page_token: found.next.unwrap_or_default(), total_size, ..page })
    }

    async fn cancel(&self, request: CancelTaskRequest) -> Result<a2a::Task, Fault> {
        let mut task = self.find(&request.id).await?;
        if task.state.is_open() {
            task = self.service.cancel_task(&self.caller, &request.id, false, None).await?;
        }
        if matches!(task.state, RunState::Done | RunState::Failed) {
            return Err(Fault::new(
                error_code::TASK_NOT_CANCELABLE,
                format!("the task is {} already", task.state.name()),
            ));
        }
        Ok(task::show(&task, &self.base, None))
    }
}
