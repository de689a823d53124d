//! The world outside the cluster: a scripted model, one `once` tool, and the network file that names them.
//!
//! A label's first word scripts both. `pay` has the model call the tool before it answers. So does `shaky`, whose first
//! call the tool turns away with a 503 and no effect. Anything else is answered at once. Both take a moment, so that
//! faults land in the middle of calls, and both record a call when it arrives, whether or not the answer gets back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::history::{Recorder, Served, ToolCall, label_of, list, text};

/// Enough for every node of the largest cluster to host one.
pub(crate) const WORK_ROOMS: usize = 7;
/// Every reply claims all of this, which is close to its reservation, so one call too many breaks a budget.
pub(crate) const MAX_TOKENS: u64 = 4000;
const PROMPT_TOKENS: u64 = 10;
/// What each of the thrifty rooms may spend: four calls, and not five.
const THRIFT_TOKENS: u64 = 5 * MAX_TOKENS - 1;
const LONGEST_CALL_MS: u64 = 300;

pub(crate) fn work_room(number: usize) -> String {
    format!("acme/work/r{number}")
}

pub(crate) fn thrift_room(number: usize) -> String {
    format!("acme/thrift/b{number}")
}

/// A model call that waits until this is dropped.
pub(crate) struct Hold {
    pub(crate) reached: oneshot::Receiver<()>,
    _release: oneshot::Sender<()>,
}

/// The model's side of a [`Hold`].
type Trap = (oneshot::Sender<()>, oneshot::Receiver<()>);

struct Script {
    recorder: Arc<Recorder>,
    traps: Mutex<HashMap<(String, usize), Trap>>,
}

pub(crate) struct World {
    url: String,
    script: Arc<Script>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl World {
    pub(crate) async fn start(recorder: Arc<Recorder>) -> anyhow::Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, script) =
            (format!("http://{}", listener.local_addr()?), Arc::new(Script { recorder, traps: Mutex::default() }));
        let router = Router::new().route("/chat/completions", post(answer)).route("/pay", post(pay));
        let server = axum::serve(listener, router.with_state(script.clone()));
        Ok(Self { url, script, _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())) })
    }

    pub(crate) fn network_file(&self, thrift_rooms: usize) -> Value {
        let budget = json!({ "tokens": THRIFT_TOKENS, "per": "total" });
        let work: Value = (0..WORK_ROOMS).map(|number| json!({ "id": format!("r{number}") })).collect();
        let thrift: Value =
            (0..thrift_rooms).map(|number| json!({ "id": format!("b{number}"), "budget": budget })).collect();
        json!({
            "network": "acme",
            "embeddings": "none",
            // This one never runs out. It makes every call reserve, so that a lost reservation shows.
            "budget": { "tokens": 1_000_000_000_000_u64, "per": "total" },
            "models": { "default": {
                "provider": "openai", "base_url": self.url, "model": "scripted",
                "max_tokens": MAX_TOKENS, "context_tokens": 65536,
            } },
            "tools": { "pay": { "http": { "url": format!("{}/pay", self.url) }, "effect": "once" } },
            "agents": { "assistant": { "capabilities": ["pay"] } },
            "communities": [{ "id": "work", "rooms": work }, { "id": "thrift", "rooms": thrift }],
        })
    }

    /// Holds the next model call for `label` that has this many tool results. Later ones go through.
    pub(crate) fn hold(&self, label: &str, results: usize) -> Hold {
        let ((arrive, reached), (release, released)) = (oneshot::channel(), oneshot::channel());
        self.script.traps.lock().insert((label.to_owned(), results), (arrive, released));
        Hold { reached, _release: release }
    }
}

/// Whether the model calls the tool for this label.
pub(crate) fn pays(label: &str) -> bool {
    label.starts_with("pay") || label.starts_with("shaky")
}

async fn dawdle() {
    sleep(Duration::from_millis(fastrand::u64(..LONGEST_CALL_MS))).await;
}

async fn answer(State(script): State<Arc<Script>>, Json(request): Json<Value>) -> Response {
    let messages = list(&request["messages"]);
    let Some(asked) = messages.iter().rposition(|message| message["role"] == "user") else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let label = label_of(&messages[asked]["content"]).to_owned();
    let results = messages[asked..].iter().filter(|message| message["role"] == "tool").count();
    let words = {
        let served = &mut script.recorder.history.lock().served;
        let (text, tokens) = (format!("reply-{}", served.len()), PROMPT_TOKENS + MAX_TOKENS);
        served.push(Served { at: script.recorder.now(), label: label.clone(), text: text.clone(), tokens });
        text
    };
    let trap = script.traps.lock().remove(&(label.clone(), results));
    match trap {
        Some((arrive, released)) => {
            let _ = arrive.send(());
            let _ = released.await;
        }
        None => dawdle().await,
    }

    let (message, finish) = if pays(&label) && results == 0 {
        let function = json!({ "name": "pay", "arguments": json!({ "for": label }).to_string() });
        (json!({ "tool_calls": [{ "index": 0, "id": words, "function": function }] }), "tool_calls")
    } else {
        (json!({ "content": words }), "stop")
    };
    let usage = json!({ "prompt_tokens": PROMPT_TOKENS, "completion_tokens": MAX_TOKENS });
    if request["stream"] != true {
        return Json(json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }))
            .into_response();
    }
    let chunk = json!({ "choices": [{ "delta": message, "finish_reason": finish }], "usage": usage });
    ([("content-type", "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n")).into_response()
}

/// It pays no heed to the idempotency key, like the tools that `once` is meant for.
async fn pay(State(script): State<Arc<Script>>, headers: HeaderMap, Json(arguments): Json<Value>) -> Response {
    let label = text(&arguments["for"]).to_owned();
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).unwrap_or_default().to_owned();
    let took_effect = {
        let calls = &mut script.recorder.history.lock().calls;
        let took_effect = !label.starts_with("shaky") || calls.iter().any(|call| call.label == label);
        calls.push(ToolCall { at: script.recorder.now(), label, key, took_effect });
        took_effect
    };
    dawdle().await;
    if took_effect { "paid".into_response() } else { StatusCode::SERVICE_UNAVAILABLE.into_response() }
}
