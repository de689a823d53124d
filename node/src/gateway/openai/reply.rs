//! A turn's reply as a completion, whole or in chunks.

use std::time::Duration;

use axum::response::Response;
use axum::response::sse::Event;
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use wardroom_state::Usage;

use super::ErrorReply;
use crate::gateway::reply::event_stream;
use crate::service::{Chat, ChatEvent, ChatReply, Problem};

/// How long a stream's status is held back, so that a turn which fails at once is an ordinary error.
const STATUS_WITHIN: Duration = Duration::from_secs(10);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ChatCompletion")]
pub(in crate::gateway) struct Completion {
    id: String,
    object: &'static str,
    created: u64,
    /// The room that answered.
    model: String,
    choices: [Choice; 1],
    usage: Tokens,
    /// The reply that `/v1/chat` would give.
    wardroom: ChatReply,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Choice {
    index: u32,
    message: Message,
    /// `stop`, `length` or `tool_calls`.
    finish_reason: &'static str,
    logprobs: (),
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Message {
    role: &'static str,
    content: Option<String>,
    refusal: (),
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<Vec<ToolCall>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct ToolCall {
    id: String,
    r#type: &'static str,
    function: Called,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Called {
    name: String,
    arguments: String,
}

/// Over all of the turn's model calls.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Tokens {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

/// A completion's id and time. While the staff answer there is no turn, and the trace stands in.
fn stamp(turn: Option<&str>, trace: &str) -> (String, u64) {
    (format!("chatcmpl-{}", turn.unwrap_or(trace)), wardroom_raft::now().0 / 1000)
}

impl From<ChatReply> for Completion {
    fn from(mut reply: ChatReply) -> Self {
        let calls = std::mem::take(&mut reply.calls).into_iter().map(|call| ToolCall {
            id: call.id,
            r#type: "function",
            function: Called { name: call.name, arguments: call.arguments.map_or_else(|raw| raw, |it| it.to_string()) },
        });
        let tool_calls = Some(calls.collect::<Vec<_>>()).filter(|calls| !calls.is_empty());
        let finish_reason = match reply.truncated {
            _ if tool_calls.is_some() => "tool_calls",
            true => "length",
            false => "stop",
        };
        let content = reply.reply.clone().filter(|text| !text.is_empty());
        let message = Message { role: "assistant", content, refusal: (), tool_calls };
        let Usage { input_tokens: prompt_tokens, output_tokens: completion_tokens } = reply.usage;
        let (id, created) = stamp(reply.routed.turn_id.as_deref(), &reply.routed.trace_id);
        Self {
            id,
            object: "chat.completion",
            created,
            model: reply.routed.room.clone(),
            choices: [Choice { index: 0, message, finish_reason, logprobs: () }],
            usage: Tokens { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens },
            wardroom: reply,
        }
    }
}

pub(super) async fn stream(chat: Chat, with_usage: bool) -> Result<Response, Problem> {
    let (id, created) = stamp(chat.routed.turn_id.as_deref(), &chat.routed.trace_id);
    let head = json!({ "id": id, "object": "chat.completion.chunk", "created": created, "model": chat.routed.room });
    let chunk = move |delta: Value, finish_reason: Option<&str>| {
        let mut chunk = head.clone();
        chunk["choices"] = json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason, "logprobs": null }]);
        chunk
    };
    let opening = chunk(json!({ "role": "assistant", "content": "" }), None).to_string();

    let mut events = Box::pin(chat.into_events().peekable());
    if let Ok(Some(ChatEvent::End(Err(problem)))) = tokio::time::timeout(STATUS_WITHIN, events.as_mut().peek()).await {
        return Err(problem.clone());
    }
    let data = events.flat_map(move |event| {
        stream::iter(match event {
            ChatEvent::Delta(text) if !text.is_empty() => vec![chunk(json!({ "content": text }), None).to_string()],
            ChatEvent::Delta(_) | ChatEvent::Tool(_) => Vec::new(),
            ChatEvent::End(Ok(reply)) => closing(reply.into(), &chunk, with_usage),
            ChatEvent::End(Err(problem)) => vec![json!(ErrorReply::from(&problem)).to_string()],
        })
    });
    Ok(event_stream(stream::iter([opening]).chain(data).map(|data| Ok(Event::default().data(data)))))
}

/// What follows the last of the text.
fn closing(whole: Completion, chunk: &impl Fn(Value, Option<&str>) -> Value, with_usage: bool) -> Vec<String> {
    let Completion { choices: [Choice { message, finish_reason, .. }], usage, wardroom, .. } = whole;
    let calls = message.tool_calls.into_iter().flatten().enumerate().map(|(index, call)| {
        let mut call = json!(call);
        call["index"] = index.into();
        chunk(json!({ "tool_calls": [call] }), None)
    });
    let (mut last, mut total) = (chunk(json!({}), Some(finish_reason)), chunk(Value::Null, None));
    (last["wardroom"], total["choices"], total["usage"]) = (json!(wardroom), json!([]), json!(usage));
    let chunks = calls.chain([last]).chain(with_usage.then_some(total));
    chunks.map(|chunk| chunk.to_string()).chain(["[DONE]".into()]).collect()
}
