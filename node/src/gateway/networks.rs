//! Networks, with their rooms, routing and usage, over HTTP.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE, ETAG, IF_MATCH};
use axum::response::{IntoResponse, NoContent, Response};

use super::admission::{FILE_BYTES_MAX, FILES};
use super::extract::{Body, NoParams, Params, Segment, read_body};
use super::{Node, Reply};
use crate::service::{
    ActivityInfo, Applied, ApplyOptions, Caller, JudgementInfo, JudgementRequest, Location, MeterInfo, NetworkInfo,
    Page, Problem, RoomDetail, RoomInfo, RouteInfo, ScheduleInfo, Service, SpendingInfo, UsageFilter, Where,
    WorkflowInfo,
};

pub(super) async fn list(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<NetworkInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.networks(&caller, &paging).map(Json)
}

pub(super) async fn export(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    _: NoParams,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let yaml = wants_yaml(&headers);
    let (version, file) = service.export(&caller, &name, yaml).await?;
    Ok(file_reply(version, file, yaml))
}

pub(super) fn wants_yaml(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).is_some_and(|accept| accept.contains("yaml"))
}

pub(super) fn file_reply(version: u64, file: String, yaml: bool) -> Response {
    let kind = if yaml { "application/yaml" } else { "application/json" };
    ([(CONTENT_TYPE, kind.to_owned()), (ETAG, format!("\"{version}\""))], file).into_response()
}

pub(super) async fn apply(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    mut params: Params,
    headers: HeaderMap,
    body: axum::body::Body,
) -> Reply<Applied> {
    let if_version = headers.get(IF_MATCH).map(|tag| {
        let version = tag.to_str().ok().and_then(|tag| tag.trim_start_matches("W/").trim_matches('"').parse().ok());
        version.ok_or_else(|| Problem::invalid("If-Match must be the ETag that came with the export"))
    });
    let options = ApplyOptions {
        dry_run: params.flag("dry_run")?,
        cancel: params.flag("cancel")?,
        if_version: if_version.transpose()?,
        message: params.text("message"),
    };
    params.finish()?;
    // Only someone who may apply a file gets to make the node hold one this large.
    if let Err(refusal) = service.managed(&caller, &name, "applying a file") {
        super::extract::drain(body).await;
        return Err(refusal);
    }
    let (file, _share) = read_body(body, FILE_BYTES_MAX, &FILES).await?;
    service.apply(&caller, &name, file, options).await.map(Json)
}

pub(super) async fn remove(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    mut params: Params,
) -> Result<NoContent, Problem> {
    let cancel = params.flag("cancel")?;
    params.finish()?;
    service.remove_network(&caller, &name, cancel).await.map(|()| NoContent)
}

pub(super) async fn route(State(service): Node, caller: Caller, mut params: Params) -> Reply<RouteInfo> {
    let network = params.text("network");
    route_in(&service, &caller, network.as_deref(), params).await
}

pub(super) async fn route_within(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    params: Params,
) -> Reply<RouteInfo> {
    route_in(&service, &caller, Some(&network), params).await
}

pub(super) fn location(params: &mut Params) -> Result<Option<Location>, Problem> {
    match (params.number("lon")?, params.number("lat")?) {
        (Some(lon), Some(lat)) => Ok(Some(Location { lon, lat })),
        (None, None) => Ok(None),
        _ => Err(Problem::invalid("give both `lon` and `lat`, or neither")),
    }
}

async fn route_in(service: &Service, caller: &Caller, network: Option<&str>, mut params: Params) -> Reply<RouteInfo> {
    let location = location(&mut params)?;
    let (room, text) = (params.text("room"), params.text("text").unwrap_or_default());
    let entity = params.text("entity");
    params.finish()?;
    service
        .route(caller, Where { room: room.as_deref(), location, network, entity: entity.as_deref() }, &text)
        .await
        .map(Json)
}

pub(super) async fn rooms(State(service): Node, caller: Caller, mut params: Params) -> Reply<Page<RoomInfo>> {
    let (paging, network) = (params.paging()?, params.text("network"));
    params.finish()?;
    service.rooms(&caller, network.as_deref(), &paging).await.map(Json)
}

pub(super) async fn room(
    State(service): Node,
    caller: Caller,
    Segment(path): Segment,
    _: NoParams,
) -> Reply<RoomDetail> {
    service.room(&caller, &path).await.map(Json)
}

pub(super) async fn map(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    _: NoParams,
) -> Result<Response, Problem> {
    service.map(caller, &network).await.map(|(revision, map)| file_reply(revision, map, false))
}

pub(super) async fn activity(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Reply<ActivityInfo> {
    let room = params.text("room");
    params.finish()?;
    service.activity(&caller, &network, room.as_deref()).await.map(Json)
}

pub(super) async fn usage(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Reply<Page<SpendingInfo>> {
    let (paging, room) = (params.paging()?, params.text("room"));
    let filter = UsageFilter { room, agent: params.text("agent"), from: params.text("from"), to: params.text("to") };
    params.finish()?;
    service.usage(&caller, &network, &filter, &paging).await.map(Json)
}

pub(super) async fn budgets(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Reply<Page<MeterInfo>> {
    let (paging, room) = (params.paging()?, params.text("room"));
    params.finish()?;
    service.budgets(&caller, &network, room.as_deref(), &paging).await.map(Json)
}

pub(super) async fn workflows(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    mut params: Params,
) -> Reply<Page<WorkflowInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.workflows(&caller, Some(&name), &paging).await.map(Json)
}

pub(super) async fn schedules(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    mut params: Params,
) -> Reply<Page<ScheduleInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.schedules(&caller, &name, &paging).await.map(Json)
}

pub(super) async fn judge(
    State(service): Node,
    caller: Caller,
    Segment(name): Segment,
    _: NoParams,
    body: Body<JudgementRequest>,
) -> Reply<JudgementInfo> {
    let once = body.once(&caller);
    service.judge(&caller, &name, body.value, once).await.map(Json)
}
