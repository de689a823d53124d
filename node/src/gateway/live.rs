//! Positions, entities, signals, pop-up rooms and recordings over HTTP.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, NoContent, Response};

use super::admission::JSON_BODIES;
use super::extract::{AnyCaller, Body, JSON_BYTES_MAX, NoParams, Params, Segment, malformed, read_body};
use super::networks::location;
use super::{Node, Reply};
use crate::service::{
    AcceptedInfo, Caller, EntityFilter, EntityInfo, FixRequest, Page, PopUpInfo, PopUpRequest, Problem,
};
use crate::service::{SignalsInfo, SignalsRequest};

pub(super) const LINES: &str = "application/x-ndjson";

/// Reads a list of positions, or one alone.
pub(super) fn read_fixes(json: &[u8]) -> Result<Vec<FixRequest>, Problem> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json).trim_ascii_start();
    // Keeping track of the path costs as much as the reading, so it is done only to name a fault.
    serde_json::from_slice(json).or_else(|_| match serde_json::from_slice(json) {
        Ok(one @ serde_json::Value::Object(_)) => super::extract::typed(one).map(|one| vec![one]),
        Ok(other) => super::extract::typed(other),
        Err(error) => Err(malformed(format!("the positions are not JSON: {error}"))),
    })
}

pub(super) async fn positions(
    State(service): Node,
    AnyCaller(caller): AnyCaller,
    Segment(network): Segment,
    _: NoParams,
    body: axum::body::Body,
) -> Reply<AcceptedInfo> {
    let (json, _share) = read_body(body, JSON_BYTES_MAX, &JSON_BODIES).await?;
    let network = service.tracked_network(&caller, &network).await?;
    service.take_positions(&caller, network, read_fixes(&json)?).await.map(Json)
}

pub(super) async fn entities(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Reply<Page<EntityInfo>> {
    let (paging, near) = (params.paging()?, location(&mut params)?);
    let filter = EntityFilter { room: params.text("room"), near, radius_m: params.number("radius_m")? };
    params.finish()?;
    service.entities(&caller, &network, filter, &paging).await.map(Json)
}

pub(super) async fn entity(
    State(service): Node,
    caller: Caller,
    Segment((network, id)): Segment<(String, String)>,
    _: NoParams,
) -> Reply<EntityInfo> {
    service.entity(&caller, &network, &id).await.map(Json)
}

pub(super) async fn forget(
    State(service): Node,
    AnyCaller(caller): AnyCaller,
    Segment((network, id)): Segment<(String, String)>,
    _: NoParams,
) -> Result<NoContent, Problem> {
    service.forget_entity(&caller, &network, &id).await.map(|()| NoContent)
}

pub(super) async fn signals(State(service): Node, caller: Caller, mut params: Params) -> Reply<SignalsInfo> {
    let room = params.text("room");
    params.finish()?;
    let room = room.ok_or_else(|| Problem::invalid("give `room`: the path of a room, a community or a network"))?;
    service.signals(&caller, &room).await.map(Json)
}

pub(super) async fn set_signals(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<SignalsRequest>,
) -> Reply<SignalsInfo> {
    let once = body.once(&caller);
    service.set_signals(&caller, body.value, once).await.map(Json)
}

pub(super) async fn open_pop_up(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<PopUpRequest>,
) -> Reply<PopUpInfo> {
    let once = body.once(&caller);
    service.open_pop_up(&caller, body.value, once).await.map(Json)
}

pub(super) async fn close_pop_up(
    State(service): Node,
    caller: Caller,
    Segment(path): Segment,
    mut params: Params,
) -> Result<NoContent, Problem> {
    let cancel = params.flag("cancel")?;
    params.finish()?;
    service.close_pop_up(&caller, &path, cancel).await.map(|()| NoContent)
}

pub(super) async fn recording(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Result<Response, Problem> {
    let (room, agent) = (params.text("room"), params.text("agent"));
    params.finish()?;
    let (down, lines) = service.recording(caller, &network, room, agent).await?;
    Ok(([(CONTENT_TYPE, LINES)], [("wardroom-nodes-down", down.to_string())], axum::body::Body::from_stream(lines))
        .into_response())
}
