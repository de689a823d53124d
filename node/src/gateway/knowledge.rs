//! Documents, search and memories over HTTP.

use axum::Json;
use axum::extract::{Request, State};
use axum::response::NoContent;

use super::admission::FILES;
use super::extract::{Body, NoParams, Params, Segment, drain};
use super::networks::location;
use super::{Node, Reply};
use crate::service::{Caller, DocumentInfo, DocumentRequest, MemoryInfo, Page, Problem, SearchReply, SearchRequest};
use crate::service::{Service, Where, Whose};

/// Room for the longest text, even if its JSON escapes every character outside ASCII.
const DOCUMENT_BYTES_MAX: usize = 50 << 20;

pub(super) async fn add(State(service): Node, caller: Caller, _: NoParams, request: Request) -> Reply<DocumentInfo> {
    if let Err(refusal) = Service::may_add_documents(&caller) {
        drain(request.into_body()).await;
        return Err(refusal);
    }
    let body = Body::<DocumentRequest>::read(request, DOCUMENT_BYTES_MAX, &FILES).await?;
    let once = body.once(&caller);
    service.add_document(&caller, body.value, once).await.map(Json)
}

pub(super) async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<DocumentInfo>> {
    let (paging, scope) = (params.paging()?, params.text("scope"));
    params.finish()?;
    service.documents(&caller, scope.as_deref(), &paging).await.map(Json)
}

pub(super) async fn show(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
) -> Reply<DocumentInfo> {
    service.document(&caller, &id).await.map(Json)
}

pub(super) async fn remove(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
) -> Result<NoContent, Problem> {
    service.remove_document(&caller, &id).await.map(|()| NoContent)
}

pub(super) async fn search(State(service): Node, caller: Caller, mut params: Params) -> Reply<SearchReply> {
    let (room, network, location) = (params.text("room"), params.text("network"), location(&mut params)?);
    let request = SearchRequest {
        text: params.text("q"),
        limit: params.number("limit")?,
        threshold: params.number("threshold")?,
        mode: params.text("mode"),
    };
    let place = Where { room: room.as_deref(), location, network: network.as_deref(), entity: None };
    service.search(&params.acting(caller)?, place, request).await.map(Json)
}

pub(super) async fn memories(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<MemoryInfo>> {
    let whose = Whose { network: params.text("network"), room: params.text("room"), key: params.text("key") };
    let paging = params.paging()?;
    service.memories(&params.acting(caller)?, whose, &paging).await.map(Json)
}

pub(super) async fn forget(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
) -> Result<NoContent, Problem> {
    service.forget(&params.acting(caller)?, &id).await.map(|()| NoContent)
}

pub(super) async fn erase(
    State(service): Node,
    caller: Caller,
    Segment((network, person)): Segment<(String, String)>,
    _: NoParams,
) -> Result<NoContent, Problem> {
    service.erase_person(&caller, &network, &person).await.map(|()| NoContent)
}
