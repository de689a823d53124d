//! The cluster and its backups over HTTP.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use super::extract::{NoParams, Segment};
use super::{Node, Reply};
use crate::service::{Caller, ClusterInfo, ComparisonInfo, Problem};

pub(super) async fn status(State(service): Node, caller: Caller, _: NoParams) -> Reply<ClusterInfo> {
    service.cluster(&caller).await.map(Json)
}

pub(super) async fn drain(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    _: NoParams,
) -> Reply<ClusterInfo> {
    service.drain(&caller, &name, true).await.map(Json)
}

pub(super) async fn undrain(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    _: NoParams,
) -> Reply<ClusterInfo> {
    service.drain(&caller, &name, false).await.map(Json)
}

pub(super) async fn remove(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    _: NoParams,
) -> Result<Response, Problem> {
    let cluster = service.remove_node(&caller, &name).await?;
    Ok((if cluster.has(&name) { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(cluster)).into_response())
}

pub(super) async fn verify(State(service): Node, caller: Caller, _: NoParams) -> Reply<ComparisonInfo> {
    service.verify(&caller).await.map(Json)
}

pub(super) async fn backup(State(service): Node, caller: Caller, _: NoParams) -> Result<Response, Problem> {
    Ok(([(CONTENT_TYPE, "application/octet-stream")], Body::from_stream(service.backup(&caller)?)).into_response())
}
