//! A Messages API on loopback that answers from a script, and refuses what Anthropic's refuses.
//!
//! It signs thinking with the prompt before it, and keeps a prompt cache. A token is a block, so usage counts blocks.
//! The tests of the binary use this file too.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::watch;

/// How many blocks before a mark are tried for an entry in the cache.
const LOOK_BACK: usize = 20;

#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub(crate) bodies: Vec<Value>,
    pub(crate) key: Option<String>,
    /// For each reply, how many blocks of its prompt came from the cache.
    pub(crate) cached: Vec<usize>,
    cache: HashSet<String>,
}

#[derive(Clone)]
pub(crate) struct Strict {
    pub(crate) url: String,
    script: Value,
    seen: Arc<watch::Sender<Seen>>,
}

impl Strict {
    /// Gives the script's items in turn, and then repeats the last. Each is a reply's blocks, its only text, a status
    /// to fail with, or null to never answer.
    pub(crate) async fn start(script: Value) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), script, seen: Arc::default() };
        let router = Router::new().route("/v1/messages", post(answer)).with_state(server.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    /// What it has seen, once that is at least this many requests.
    pub(crate) async fn after(&self, requests: usize) -> Seen {
        let mut seen = self.seen.subscribe();
        let enough = seen.wait_for(|seen| seen.bodies.len() >= requests);
        tokio::time::timeout(Duration::from_secs(60), enough).await.unwrap().unwrap().clone()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Every block of the prompt: the digest of all before it, itself, and the digest of all up to its end.
fn prompt(body: &Value) -> Vec<(String, &Value, String)> {
    let messages = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let mut hasher = DefaultHasher::new();
    body["model"].hash(&mut hasher);
    let blocks = list(&body["tools"]).iter().chain(list(&body["system"])).chain(messages).map(|block| {
        let before = hasher.finish().to_string();
        block.as_object().unwrap().iter().filter(|it| it.0 != "cache_control").for_each(|it| it.hash(&mut hasher));
        (before, block, hasher.finish().to_string())
    });
    blocks.collect()
}

fn check(headers: &HeaderMap, body: &Value) -> Result<(), &'static str> {
    let need = |holds: bool, rule| if holds { Ok(()) } else { Err(rule) };
    let only = |object: &Value, keys: &str| {
        let known = |key: &String| keys.split(' ').any(|it| it == key);
        need(object.as_object().unwrap().keys().all(known), "an extra field")
    };
    let is_name = |name: &Value| {
        let name = name.as_str().unwrap_or_default();
        (1..=128).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    need(headers.get("anthropic-version").is_some_and(|it| it == "2023-06-01"), "no version")?;
    only(body, "model max_tokens stream system messages tools tool_choice temperature")?;
    need(body["max_tokens"].as_u64() > Some(0), "no max_tokens")?;
    need(body["temperature"].as_f64().is_none_or(|it| (0.0..=1.0).contains(&it)), "out of range")?;
    for tool in list(&body["tools"]) {
        let schema = &tool["input_schema"];
        need(is_name(&tool["name"]) && schema["type"] == "object", "a bad tool")?;
        need(["anyOf", "oneOf", "allOf"].iter().all(|key| schema.get(key).is_none()), "a combined schema")?;
    }
    let (messages, mut ids, mut open) = (list(&body["messages"]), HashSet::new(), BTreeSet::new());
    need(messages.len() % 2 == 1, "the user must speak last")?;
    for (at, message) in messages.iter().enumerate() {
        only(message, "role content")?;
        let blocks = list(&message["content"]);
        need(message["role"] == ["user", "assistant"][at % 2] && !blocks.is_empty(), "roles must alternate")?;
        let (results, rest) = blocks.split_at(blocks.iter().take_while(|it| it["type"] == "tool_result").count());
        let answered: BTreeSet<_> = results.iter().map(|it| it["tool_use_id"].as_str()).collect();
        need(answered.len() == results.len() && answered == std::mem::take(&mut open), "results must match calls")?;
        need(rest.iter().all(|it| it["type"] != "tool_result"), "results must come first")?;
        for call in rest.iter().filter(|it| it["type"] == "tool_use") {
            only(call, "type id name input cache_control")?;
            need(is_name(&call["id"]) && is_name(&call["name"]) && call["input"].is_object(), "a bad call")?;
            need(ids.insert(&call["id"]) && body["tools"].is_array(), "a repeated id, or no tools")?;
            open.insert(call["id"].as_str());
        }
    }
    let prompt = prompt(body);
    need(prompt.iter().filter(|it| it.1.get("cache_control").is_some()).count() <= 4, "too many marks")?;
    prompt.iter().try_for_each(|(before, block, _)| match block["type"].as_str() {
        Some("text") => need(block["text"].as_str().is_some_and(|text| !text.trim().is_empty()), "blank text"),
        Some("thinking") => only(block, "type thinking signature").and(need(block["signature"] == *before, "unsigned")),
        _ => Ok(()),
    })
}

fn error(status: u16, kind: &str, message: &str) -> Response {
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

async fn answer(State(server): State<Strict>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let (script, prompt) = (list(&server.script), prompt(&body));
    let (mut turn, mut read, mut written) = (0, 0, 0);
    server.seen.send_modify(|seen| {
        turn = seen.bodies.len().min(script.len() - 1);
        seen.bodies.push(body.clone());
        seen.key = headers.get("x-api-key").map(|key| key.to_str().unwrap().to_owned());
        let marks: Vec<usize> = (0..prompt.len()).filter(|&at| prompt[at].1.get("cache_control").is_some()).collect();
        let tried = marks.iter().flat_map(|&mark| mark.saturating_sub(LOOK_BACK)..=mark);
        read = tried.filter(|&at| seen.cache.contains(&prompt[at].2)).max().map_or(0, |at| at + 1);
        written = marks.last().map_or(0, |at| at + 1 - read);
        seen.cache.extend(marks.iter().map(|&at| prompt[at].2.clone()));
        seen.cached.push(read);
    });
    // No rule is worded as the real API words it, so that a client cannot mend a breach by trying again.
    if let Err(rule) = check(&headers, &body) {
        return error(400, "invalid_request_error", rule);
    }
    let mut content = match &script[turn] {
        Value::Null => std::future::pending().await,
        Value::Number(status) => return error(status.to_string().parse().unwrap(), "api_error", "scripted to fail"),
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        blocks => list(blocks).to_vec(),
    };
    if content[0]["type"] == "thinking" {
        content[0]["signature"] = prompt[prompt.len() - 1].2.clone().into();
    }
    let stop = if content.iter().any(|block| block["type"] == "tool_use") { "tool_use" } else { "end_turn" };
    let usage = json!({
        "input_tokens": prompt.len() - read - written, "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written, "output_tokens": content.len(),
    });
    let message =
        json!({"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage});
    if body["stream"] == true { streamed(&message).into_response() } else { Json(message).into_response() }
}

/// A message as events, with its texts and inputs three characters at a time.
pub(crate) fn streamed(message: &Value) -> String {
    let mut opening = json!({"type": "message", "content": [], "stop_reason": null, "usage": message["usage"]});
    opening["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": opening}), json!({"type": "ping"})];
    for (index, block) in list(&message["content"]).iter().enumerate() {
        let (mut start, mut deltas) = (block.clone(), Vec::new());
        for (field, kind, key) in [
            ("text", "text_delta", "text"),
            ("thinking", "thinking_delta", "thinking"),
            ("signature", "signature_delta", "signature"),
            ("input", "input_json_delta", "partial_json"),
        ] {
            let (empty, whole) = match &block[field] {
                Value::Null => continue,
                Value::String(text) => (json!(""), text.clone()),
                input => (json!({}), if *input == json!({}) { String::new() } else { input.to_string() }),
            };
            start[field] = empty;
            let letters: Vec<char> = whole.chars().collect();
            let pieces = [String::new()].into_iter().chain(letters.chunks(3).map(String::from_iter));
            deltas.extend(pieces.map(|piece| json!({"type": kind, key: piece})));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(deltas.iter().map(|it| json!({"type": "content_block_delta", "index": index, "delta": it})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": message["usage"]["output_tokens"]});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}
