//! Chat and conversations over HTTP.

use axum::Json;
use axum::extract::State;
use axum::response::sse::Event;
use axum::response::{IntoResponse, NoContent, Response};
use futures::{Stream, StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::extract::{Body, NoParams, Params, Segment};
use super::reply::{event_stream, problem_json};
use super::{Node, Reply};
use crate::service::{Caller, Chat, ChatEvent, ChatRequest, ConversationInfo, MessageInfo, Page, Problem};
use crate::service::{Location, ModeRequest, ReplyRequest, TransferRequest};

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

/// One question, in the form that programs written for `/api/agent/run` send.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentQuery {
    query: String,
    /// Absent or empty starts a conversation.
    conversation_id: Option<String>,
    room: Option<String>,
    location: Option<Location>,
    network: Option<String>,
    entity: Option<String>,
    user: Option<String>,
    agent: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AgentAnswer {
    /// None while the staff answer.
    answer: Option<String>,
    conversation_id: Option<String>,
}

pub(super) async fn run_agent(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    body: Body<AgentQuery>,
) -> Reply<AgentAnswer> {
    let (once, AgentQuery { query: message, conversation_id, room, location, network, entity, user, agent }) =
        (body.once(&caller), body.value);
    if message.trim().is_empty() {
        return Err(Problem::invalid("`query` is empty"));
    }
    let request =
        ChatRequest { message, conversation_id, room, location, network, entity, user, agent, ..Default::default() };
    let reply = service.chat(caller, request, once).await?.reply().await?;
    Ok(Json(AgentAnswer { answer: reply.reply, conversation_id: reply.routed.conversation_id }))
}

fn events(chat: Chat) -> impl Stream<Item = Result<Event, axum::Error>> {
    let named = |name| Event::default().event(name);
    let routed = named("routed").json_data(&chat.routed);
    stream::iter([routed]).chain(chat.into_events().map(move |event| match event {
        ChatEvent::Delta(text) => named("delta").json_data(json!({ "text": text })),
        ChatEvent::Tool(call) => named("tool").json_data(call),
        ChatEvent::End(Ok(reply)) => named("done").json_data(reply),
        ChatEvent::End(Err(problem)) => named("error").json_data(problem_json(&problem)),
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
) -> Result<NoContent, Problem> {
    service.delete_conversation(&params.acting(caller)?, &id).await.map(|()| NoContent)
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
