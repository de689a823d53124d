//! What an operator looks at: probes, metrics, traces and the check-up. They answer with no quorum, and on a full node.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::extract::{NoParams, Segment, bearer};
use super::{Node, Reply};
use crate::service::{Checkup, Problem, TraceInfo};

pub(super) async fn live() -> Json<Value> {
    Json(json!({ "status": "ok", "service": "wardroom" }))
}

pub(super) async fn ready(State(service): Node) -> Reply<Value> {
    service.check_ready().await?;
    Ok(Json(json!({ "status": "ready" })))
}

pub(super) async fn metrics(State(service): Node, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], service.metrics(bearer(&headers)).await?))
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
