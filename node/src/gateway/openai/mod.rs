//! OpenAI's chat completions, where a model is a room.
//!
//! The client keeps the transcript, so each request is a turn that brings its own history.

mod error;
mod messages;
mod reply;
mod request;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

pub(super) use self::error::{ErrorReply, OWN_CODES, SHOULD_RETRY, reword_problem, status_for};
pub(super) use self::reply::Completion;
use self::request::CompletionRequest;
use super::extract::{Body, NoParams, Segment, located};
use super::{Node, Reply};
use crate::service::{Caller, Listing, Problem};

/// The protocol has no pages.
const MODELS_MAX: usize = 10_000;

/// Whether a path's errors take OpenAI's shape.
pub(super) fn serves(path: &str) -> bool {
    path == "/v1/chat/completions" || path.starts_with("/v1/models")
}

pub(super) async fn complete(
    State(service): Node,
    caller: Caller,
    _: NoParams,
    headers: HeaderMap,
    body: Body<CompletionRequest>,
) -> Result<Response, Problem> {
    let (once, with_usage) = (body.once(&caller), body.value.wants_usage());
    let mut request = body.value.into_chat()?;
    request.location = request.location.or(located(&headers)?);
    // So that an unknown model is told from an unknown agent or conversation.
    let named = service.place(&caller, request.room.as_deref()).await;
    named.map_err(|it| if it.status == StatusCode::NOT_FOUND { it.in_field("model") } else { it })?;
    let is_streamed = request.stream == Some(true);
    let chat = service.chat(caller, request, once).await?;
    let may_repeat = once.is_some() || !chat.may_act;
    let reply = match is_streamed {
        true => reply::stream(chat, with_usage).await,
        false => chat.reply().await.map(|reply| Json(Completion::from(reply)).into_response()),
    };
    Ok(reply.unwrap_or_else(|problem| match may_repeat {
        true => problem.into_response(),
        // The official clients would send it again by themselves, as a new turn that knows nothing of this one's calls.
        false => ([(SHOULD_RETRY, "false")], problem).into_response(),
    }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Model {
    /// A room's path.
    id: String,
    object: &'static str,
    created: u64,
    /// Its network.
    owned_by: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ModelList {
    object: &'static str,
    data: Vec<Model>,
}

impl From<Listing> for Model {
    fn from(Listing { path, network, applied, .. }: Listing) -> Self {
        Self { id: path, object: "model", created: applied.0 / 1000, owned_by: network }
    }
}

pub(super) async fn models(State(service): Node, caller: Caller, _: NoParams) -> Reply<ModelList> {
    let rooms = service.listings(&caller, None, MODELS_MAX).await?;
    Ok(Json(ModelList { object: "list", data: rooms.into_iter().map(Model::from).collect() }))
}

/// Whatever `model` may be is found here, a network or a community too.
pub(super) async fn model(State(service): Node, caller: Caller, Segment(path): Segment, _: NoParams) -> Reply<Model> {
    let first = service.listings(&caller, Some(&path), 1).await;
    let first = first.and_then(|mut rooms| rooms.pop().ok_or_else(|| Problem::not_found("room", &path)));
    Ok(Json(Model { id: path, ..first.map_err(|problem| problem.in_field("model"))?.into() }))
}
