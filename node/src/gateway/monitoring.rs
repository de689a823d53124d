//! What an operator looks at: probes, metrics, traces and the check-up. They answer with no quorum, and on a full node.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::{NoParams, Segment, bearer};
use super::{Node, Reply};
use crate::service::{Checkup, Problem, TraceInfo};

#[derive(Serialize, JsonSchema)]
pub(super) struct Health {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<&'static str>,
}

pub(super) async fn live() -> Json<Health> {
    Json(Health { status: "ok", service: Some("wardroom") })
}

pub(super) async fn ready(State(service): Node) -> Reply<Health> {
    service.check_ready().await?;
    Ok(Json(Health { status: "ready", service: None }))
}

pub(super) async fn metrics(State(service): Node, headers: HeaderMap) -> Result<Response, Problem> {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], service.metrics(bearer(&headers)).await?)
        .into_response())
}

pub(super) async fn trace(
    State(service): Node,
    headers: HeaderMap,
    Segment(id): Segment,
    _: NoParams,
) -> Reply<TraceInfo> {
    service.trace(bearer(&headers), &id).await.map(Json)
}

pub(super) async fn checkup(State(service): Node, headers: HeaderMap, _: NoParams) -> Reply<Checkup> {
    service.checkup(bearer(&headers)).await.map(Json)
}
