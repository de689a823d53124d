//! A network's history and rollbacks, over HTTP.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;

use super::extract::{Body, NoParams, Params, Segment};
use super::networks::{file_reply, wants_yaml};
use super::{Node, Reply};
use crate::service::{Applied, Caller, Page, Problem, RollbackRequest, VersionInfo};

pub(super) async fn list(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    mut params: Params,
) -> Reply<Page<VersionInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.versions(&caller, &name, &paging).map(Json)
}

pub(super) async fn export(
    State(service): Node,
    caller: Caller,
    Segment((name, version)): Segment<(String, u64)>,
    _: NoParams,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let yaml = wants_yaml(&headers);
    Ok(file_reply(version, service.export_version(&caller, &name, version, yaml).await?, yaml))
}

pub(super) async fn rollback(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    _: NoParams,
    body: Body<RollbackRequest>,
) -> Reply<Applied> {
    let once = body.once(&caller);
    service.rollback(&caller, &name, body.value, once).await.map(Json)
}
