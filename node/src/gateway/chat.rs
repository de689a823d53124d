//! Chat and conversations over HTTP.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use serde_json::json;

use super::extract::{Body, NoParams, Params, Segment};
use super::reply::{event_stream, problem_json};
use super::{Node, Reply};
use crate::service::{Caller, Chat, ChatEvent, ChatRequest, ConversationInfo, MessageInfo, Page, Problem};
use crate::service::{ModeRequest, ReplyRequest, TransferRequest};

/// A client that leaves drops this future, or the stream that it returned, and that stops the turn.
pub(super) async fn chat(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<ChatRequest>,
) -> Result<Response, Problem> {
    let (once, streamed) = (body.once(&caller), body.value.stream == Some(true));
    let chat = service.chat(caller, body.value, once).await?;
    Ok(match streamed {
        true => event_stream(events(chat)),
        false => Json(chat.reply().await?).into_response(),
    })
}

fn events(chat: Chat) -> impl Stream<Item = Result<Event, axum::Error>> {
    let named = |name| Event::default().event(name);
    let routed = named("routed").json_data(&chat.routed);
    stream::iter([routed]).chain(stream::unfold(Some(chat), move |chat| async move {
        let mut chat = chat?;
        Some(match chat.next().await {
            ChatEvent::Delta(text) => (named("delta").json_data(json!({ "text": text })), Some(chat)),
            ChatEvent::Tool(call) => (named("tool").json_data(call), Some(chat)),
            ChatEvent::End(Ok(reply)) => (named("done").json_data(reply), None),
            ChatEvent::End(Err(problem)) => (named("error").json_data(problem_json(&problem)), None),
        })
    }))
}

pub(super) async fn conversations(
    State(service): Node,
    caller: Caller,
    mut params: Params,
) -> Reply<Page<ConversationInfo>> {
    let (paging, path) = (params.paging()?, params.text("room").or(params.text("network")));
    let mode = params.text("mode");
    service.conversations(&params.acting(caller)?, path.as_deref(), mode, &paging).await.map(Json)
}

pub(super) async fn conversation(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
) -> Reply<ConversationInfo> {
    service.conversation(&params.acting(caller)?, &id).await.map(Json)
}

pub(super) async fn messages(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    mut params: Params,
) -> Reply<Page<MessageInfo>> {
    let paging = params.paging()?;
    service.messages(&params.acting(caller)?, &id, &paging).await.map(Json)
}

pub(super) async fn delete(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    params: Params,
) -> Result<StatusCode, Problem> {
    service.delete_conversation(&params.acting(caller)?, &id).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn transfer(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<TransferRequest>,
) -> Reply<ConversationInfo> {
    let once = body.once(&caller);
    service.transfer(caller, &id, body.value, once).await.map(Json)
}

pub(super) async fn set_mode(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<ModeRequest>,
) -> Reply<ConversationInfo> {
    let once = body.once(&caller);
    service.set_mode(caller, &id, body.value, once).await.map(Json)
}

pub(super) async fn reply(
    State(service): Node,
    caller: Caller,
    Segment(id): Segment,
    _: NoParams,
    body: Body<ReplyRequest>,
) -> Reply<MessageInfo> {
    let once = body.once(&caller);
    service.reply(&caller, &id, body.value, once).await.map(Json)
}
