//! A WebSocket that takes positions, and sends events back.
//!
//! Each message is a request like any other: its key is checked and its rate counted, and it gets one answer, in order.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::response::Response;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, interval_at, timeout};
use wardroom_state::NetworkId;

use super::Node;
use super::extract::{JSON_BYTES_MAX, Params, Segment, bearer, malformed};
use super::live::read_fixes;
use super::reply::{ProblemInfo, problem_json};
use crate::service::{AcceptedInfo, EventFilter, EventInfo, Paging, Problem, Service};

/// A browser cannot set a socket's headers, so it offers this protocol, and its key as a second one after `key.`.
const PROTOCOL: &str = "wardroom";
static SOCKETS: Semaphore = Semaphore::const_new(10_000);
/// There may be as many of these as there are sockets, each halfway through a message.
const PHONE_BYTES_MAX: usize = 64 << 10;
const BUFFER_BYTES: usize = 8 << 10;
const PING_EVERY: Duration = Duration::from_secs(25);
/// A client that has not answered a ping, or not taken a message, for this long is gone.
const SILENCE_MAX: Duration = Duration::from_secs(60);

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Answer<'a> {
    Accepted(AcceptedInfo),
    Error(ProblemInfo<'a>),
}

struct Link {
    service: Arc<Service>,
    secret: String,
    network: NetworkId,
    events: BoxStream<'static, Result<EventInfo, Problem>>,
}

pub(super) async fn open(
    State(service): Node,
    Segment(name): Segment,
    mut params: Params,
    request: Request,
) -> Result<Response, Problem> {
    let (mut parts, _) = request.into_parts();
    let offered = parts.headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let offered = offered.flat_map(|list| list.split(',')).find_map(|protocol| protocol.trim().strip_prefix("key."));
    let secret = bearer(&parts.headers).or(offered).map(str::to_owned);
    let caller = service.authenticate_any(secret.as_deref()).await?;
    let (after, room, types) = (params.text("after"), params.text("room"), params.text("type"));
    params.finish()?;
    let network = service.tracked_network(&caller, &name).await?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut parts, &()).await;
    let upgrade = upgrade.map_err(|cause| malformed(format!("this route takes only a WebSocket: {cause}")))?;
    let place = SOCKETS.try_acquire().map_err(|_| Problem::overloaded("this node has too many sockets open"))?;

    let bytes_max = if caller.grant.entity.is_some() { PHONE_BYTES_MAX } else { JSON_BYTES_MAX };
    let paging = Paging { limit: None, cursor: after.or(Some("latest".into())) };
    let events = match types.as_deref() {
        Some("none") => stream::pending().boxed(),
        _ => Arc::clone(&service)
            .follow_events(caller, EventFilter { network: name, room, types }, &paging)
            .await?
            .boxed(),
    };
    let link = Link { service, secret: secret.unwrap_or_default(), network, events };
    let upgrade = upgrade.protocols([PROTOCOL]).max_message_size(bytes_max).max_frame_size(bytes_max);
    Ok(upgrade.read_buffer_size(BUFFER_BYTES).write_buffer_size(0).on_upgrade(async move |mut socket| {
        if let Some((code, reason)) = link.serve(&mut socket).await {
            send(&mut socket, Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
        }
        drop(place);
    }))
}

async fn send(socket: &mut WebSocket, message: Message) -> Option<()> {
    timeout(SILENCE_MAX, socket.send(message)).await.ok()?.ok()
}

async fn send_json(socket: &mut WebSocket, json: &impl Serialize) -> Option<()> {
    send(socket, Message::text(serde_json::to_string(json).ok()?)).await
}

impl Link {
    /// Returns the code and the reason to close with, unless the client has gone.
    async fn serve(mut self, socket: &mut WebSocket) -> Option<(u16, &'static str)> {
        const STOPPING: Option<(u16, &str)> = Some((close_code::AWAY, "the node is stopping"));
        let (mut pings, mut heard) = (interval_at(Instant::now() + PING_EVERY, PING_EVERY), Instant::now());
        loop {
            let (problem, is_final) = tokio::select! {
                message = socket.recv() => {
                    heard = Instant::now();
                    let json = match message? {
                        Ok(message @ (Message::Text(_) | Message::Binary(_))) => message.into_data(),
                        Ok(_) => continue,
                        Err(_) => return Some((close_code::SIZE, "a message is too large, or cannot be read")),
                    };
                    match self.take(&json).await {
                        Ok(accepted) => {
                            send_json(socket, &Answer::Accepted(accepted)).await?;
                            continue;
                        }
                        Err(problem) => (problem, false),
                    }
                }
                event = self.events.next() => match event {
                    Some(Ok(event)) => {
                        send_json(socket, &event).await?;
                        continue;
                    }
                    Some(Err(problem)) => (problem, true),
                    None => return STOPPING,
                },
                _ = pings.tick() => {
                    send(socket, Message::Ping(Default::default())).await.filter(|()| heard.elapsed() < SILENCE_MAX)?;
                    continue;
                }
                () = self.service.stopping.cancelled() => return STOPPING,
            };
            send_json(socket, &Answer::Error(problem_json(&problem))).await?;
            match problem.status {
                StatusCode::UNAUTHORIZED => return Some((close_code::POLICY, "the key no longer works")),
                _ if is_final => return Some((close_code::AGAIN, "events cannot be followed here now")),
                _ => {}
            }
        }
    }

    async fn take(&mut self, json: &[u8]) -> Result<AcceptedInfo, Problem> {
        let caller = self.service.authenticate_any(Some(&self.secret)).await?;
        self.service.take_positions(&caller, self.network, read_fixes(json)?).await
    }
}
