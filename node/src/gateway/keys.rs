//! API keys and signing in, over HTTP.

use axum::Json;
use axum::extract::State;

use super::extract::{AnyCaller, Body, NoParams, OpenBody, Params, Segment};
use super::{Node, Reply};
use crate::service::{Caller, KeyInfo, KeyRequest, LinkInfo, LinkRequest, MeInfo, Page, SignInInfo, SignInRequest};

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

pub(super) async fn me(State(service): Node, AnyCaller(caller): AnyCaller, _: NoParams) -> Reply<MeInfo> {
    service.me(&caller).await.map(Json)
}

pub(super) async fn link(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<LinkRequest>,
) -> Reply<LinkInfo> {
    service.create_link(&caller, body.once(&caller)).await.map(Json)
}

pub(super) async fn sign_in(State(service): Node, _: NoParams, body: OpenBody<SignInRequest>) -> Reply<SignInInfo> {
    service.sign_in(body.0).await.map(Json)
}
