//! Tasks over HTTP.

use axum::Json;
use axum::extract::State;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use wardroom_state::Bug;

use super::extract::{Body, NoParams, Params, Segment};
use super::{Node, Reply};
use crate::service::{
    Caller, DecisionRequest, JournalEntry, Page, Problem, TaskChange, TaskFilter, TaskInfo, TaskRequest, TraceInfo,
};

/// The body of a request that says nothing but for whom it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ForUser {
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancellation {
    user: Option<String>,
    undo: Option<bool>,
}

pub(super) async fn create(
    State(service): Node,
    caller: Caller,
    mut params: Params,
    body: Body<TaskRequest>,
) -> Result<Response, Problem> {
    let (wait, once) = (params.wait()?, body.once(&caller));
    params.finish()?;
    let caller = caller.acting_for(body.value.user.clone())?;
    let (id, command) = service.draft_task(&caller, body.value, once).await?;
    if Bug::EarlyAck.is_planted() {
        tokio::spawn(async move { service.create_task(id, command).await });
        return Ok(Json(json!({ "id": id.to_string(), "state": "queued" })).into_response());
    }
    let id = service.create_task(id, command).await?;
    Ok(Json(service.task(&caller, &id.to_string(), wait).await?).into_response())
}

pub(super) async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<TaskInfo>> {
    let (paging, path) = (params.paging()?, params.text("room").or(params.text("network")));
    let filter = TaskFilter {
        path,
        state: params.text("state"),
        schedule: params.text("schedule"),
        order: params.text("order"),
    };
    service.tasks(&params.acting(caller)?, &filter, &paging).await.map(Json)
}

pub(super) async fn show(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    mut params: Params,
) -> Reply<TaskInfo> {
    let wait = params.wait()?;
    service.task(&params.acting(caller)?, &id, wait).await.map(Json)
}

pub(super) async fn journal(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    mut params: Params,
) -> Reply<Page<JournalEntry>> {
    let (paging, wait) = (params.paging()?, params.wait()?);
    service.journal(&params.acting(caller)?, &id, &paging, wait).await.map(Json)
}

pub(super) async fn dependents(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    mut params: Params,
) -> Reply<Page<TaskInfo>> {
    let paging = params.paging()?;
    service.dependents(&params.acting(caller)?, &id, &paging).await.map(Json)
}

pub(super) async fn trace(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<TraceInfo> {
    service.task_trace(&caller, &id).await.map(Json)
}

pub(super) async fn artifact(
    State(service): Node,
    caller: Caller,
    Segment((id, name)): Segment<(String, String)>,
    params: Params,
) -> Result<Response, Problem> {
    let bytes = service.artifact(&params.acting(caller)?, &id, &name).await?;
    // A model or a tool wrote it, so no browser may take it for a page.
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], bytes).into_response())
}

pub(super) async fn change(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
    body: Body<TaskChange>,
) -> Reply<TaskInfo> {
    service.change_task(&params.acting(caller)?, &id, body.value).await.map(Json)
}

pub(super) async fn decide(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
    body: Body<DecisionRequest>,
) -> Reply<TaskInfo> {
    let (once, caller) = (body.once(&caller), acting(caller, params, &body.value.user)?);
    service.decide(&caller, &id, body.value, once).await.map(Json)
}

pub(super) async fn cancel(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
    body: Body<Cancellation>,
) -> Reply<TaskInfo> {
    let (once, undo) = (body.once(&caller), body.value.undo.unwrap_or(false));
    service.cancel_task(&acting(caller, params, &body.value.user)?, &id, undo, once).await.map(Json)
}

pub(super) async fn retry(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
    body: Body<ForUser>,
) -> Reply<TaskInfo> {
    let once = body.once(&caller);
    service.reopen_task(&acting(caller, params, &body.value.user)?, &id, once).await.map(Json)
}

/// Narrows the caller to the `user` of the query string or of the body.
fn acting(caller: Caller, params: Params, in_body: &Option<String>) -> Result<Caller, Problem> {
    match params.acting(caller)? {
        caller if caller.user.is_none() => caller.acting_for(in_body.clone()),
        caller if in_body.is_none() || *in_body == caller.user => Ok(caller),
        _ => Err(Problem::invalid("the URL and the body name different users")),
    }
}
