//! API keys over HTTP.

use axum::Json;
use axum::extract::State;

use super::extract::{Body, NoParams, Params, Segment};
use super::{Node, Reply};
use crate::service::{Caller, KeyInfo, KeyRequest, Page};

pub(super) async fn create(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<KeyRequest>,
) -> Reply<KeyInfo> {
    let once = body.once(&caller);
    service.create_key(&caller, body.value, once).await.map(Json)
}

pub(super) async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<KeyInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.keys(&caller, &paging).await.map(Json)
}

pub(super) async fn show(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<KeyInfo> {
    service.key(&caller, &id).await.map(Json)
}

pub(super) async fn revoke(State(service): Node, caller: Caller, Segment(id): Segment, _: NoParams) -> Reply<KeyInfo> {
    service.revoke_key(&caller, &id).await?;
    service.key(&caller, &id).await.map(Json)
}
