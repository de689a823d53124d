//! A network's feed over HTTP: in pages, or as a stream that resumes.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;

use super::extract::{AnyCaller, Params, Segment};
use super::reply::{event_stream, problem_json};
use super::{Node, Reply};
use crate::service::{Caller, EventFilter, Page, Paging, Problem, WebhookInfo};

pub(super) async fn events(
    State(service): Node,
    AnyCaller(caller): AnyCaller,
    Segment(network): Segment,
    mut params: Params,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let (paging, after) = (params.paging()?, params.text("after"));
    // A browser that reconnects repeats its first URL, so what it has seen since comes first.
    let cursor = header("last-event-id").map(str::to_owned).or(paging.cursor).or(after);
    let filter = EventFilter { network, room: params.text("room"), types: params.text("type") };
    let (caller, paging) = (params.acting(caller)?, Paging { cursor, ..paging });
    if !header(ACCEPT.as_str()).is_some_and(|accept| accept.contains("text/event-stream")) {
        return Ok(Json(service.events(&caller, &filter, &paging).await?).into_response());
    }
    Ok(event_stream(service.follow_events(caller, filter, &paging).await?.map(|event| match event {
        Ok(event) => Event::default().id(event.id.to_string()).event(event.r#type).json_data(&event),
        Err(problem) => Event::default().event("error").json_data(problem_json(&problem)),
    })))
}

pub(super) async fn webhooks(
    State(service): Node,
    caller: Caller,
    Segment(network): Segment,
    mut params: Params,
) -> Reply<Page<WebhookInfo>> {
    let paging = params.paging()?;
    params.finish()?;
    service.webhooks(&caller, &network, &paging).await.map(Json)
}
