//! The world outside a node: an OpenAI-compatible model, tools and a webhook's receiver, on one port.
//!
//! The last user message scripts the model. It echoes, unless the message starts with `hold` (it waits to be released),
//! `fail` or `flaky` (it answers 400 or 503 until released), or `mute` (it says nothing). One that [`script`] wrote makes
//! it give those replies in turn. A tool's name scripts it in the same way: `hold…`, `fail…`, `flaky…`, or `big…`.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

/// A call that reached a tool.
#[derive(Clone)]
pub(crate) struct Effect {
    pub(crate) tool: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Effect {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

/// A message or goal that makes the model give these replies in turn, and then say `results: ` and all of them.
///
/// A reply is a text, or a list of calls, each `[name, arguments]`.
pub(crate) fn script(replies: Value) -> String {
    format!("script {replies}")
}

#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub(crate) requests: Vec<Value>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) authorization: Option<String>,
    pub(crate) traceparent: Option<String>,
    /// Calls that are neither answered nor dropped by the node.
    pub(crate) open: usize,
    released: bool,
}

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) url: String,
    seen: Arc<watch::Sender<Seen>>,
}

/// Counts a call as open for as long as it lives.
struct Open(Model);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.seen.send_modify(|seen| seen.open -= 1);
    }
}

impl Model {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), seen: Arc::default() };
        let router = Router::new()
            .route("/v1/chat/completions", post(answer))
            .route("/v1/tools/{name}", post(act))
            .with_state(model.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        model
    }

    /// A network file's entry for the tool `name`, with `settings` added.
    pub(crate) fn tool(&self, name: &str, mut settings: Value) -> Value {
        settings["http"] = json!({ "url": format!("{}/tools/{name}", self.url) });
        settings
    }

    /// The names of the tools that have been called, in order.
    pub(crate) fn ran(&self) -> Vec<String> {
        self.seen().effects.into_iter().map(|effect| effect.tool).collect()
    }

    pub(crate) fn seen(&self) -> Seen {
        self.seen.borrow().clone()
    }

    pub(crate) fn last_prompt(&self) -> String {
        self.seen().requests.last().unwrap()["messages"].to_string()
    }

    pub(crate) fn release(&self) {
        self.seen.send_modify(|seen| seen.released = true);
    }

    pub(crate) async fn until(&self, condition: impl FnMut(&Seen) -> bool) {
        tokio::time::timeout(crate::node::PATIENCE, self.seen.subscribe().wait_for(condition)).await.unwrap().unwrap();
    }
}

impl Model {
    /// Counts a call as open until the future has run, which takes until the release if `name` says to hold.
    fn hold(&self, name: &str) -> impl Future<Output = ()> + use<> {
        self.seen.send_modify(|seen| seen.open += 1);
        let (open, hold) = (Open(self.clone()), name.starts_with("hold"));
        async move { open.0.until(|seen| seen.released || !hold).await }
    }

    fn fault(&self, name: &str) -> Option<Response> {
        let faults = [("fail", StatusCode::BAD_REQUEST), ("flaky", StatusCode::SERVICE_UNAVAILABLE)];
        let (_, status) =
            faults.into_iter().find(|(word, _)| name.starts_with(word) && !self.seen.borrow().released)?;
        Some(
            (status, [("x-should-retry", "true")], Json(json!({ "error": { "message": "the model is unwell" } })))
                .into_response(),
        )
    }
}

async fn act(State(model): State<Model>, Path(tool): Path<String>, headers: HeaderMap, body: String) -> Response {
    let (fault, held) = (model.fault(&tool), model.hold(&tool));
    model.seen.send_modify(|seen| seen.effects.push(Effect { tool: tool.clone(), headers, body }));
    held.await;
    fault.unwrap_or_else(|| {
        if tool.starts_with("big") { "0123456789".repeat(5000) } else { format!("{tool} ran") }.into_response()
    })
}

/// As a live agent's brain, it chooses the last word of each situation. The first situation decides how it answers.
fn choose(said: &str) -> Option<(Value, String)> {
    let situations: serde_json::Map<_, Value> = serde_json::from_str(said).ok()?;
    let chosen =
        situations.iter().map(|(number, it)| Some((number.clone(), it["situation"].as_str()?.rsplit(' ').next()?)));
    let chosen: Value = chosen.collect::<Option<_>>()?;
    Some((json!({ "content": chosen.to_string() }), situations.get("1")?["situation"].as_str()?.to_owned()))
}

/// The message that the model gives next, and the words that decide how.
fn compose(messages: &[Value]) -> (Value, String) {
    let content = |message: &Value| {
        let text = message["content"].as_str().unwrap_or_default();
        text.split_once("\n\n<notes>").map_or(text, |(said, _)| said).to_owned()
    };
    let scripted =
        messages.iter().rposition(|message| message["role"] == "user" && content(message).contains("script ["));
    let last = messages.iter().rposition(|message| message["role"] == "user").unwrap();
    // What the node itself tells a task's model goes on with the script, where a person's next message ends it.
    let goes_on = |at: &usize| {
        *at == last || ["That answer", "A reviewer"].iter().any(|it| content(&messages[last]).starts_with(it))
    };
    let Some(at) = scripted.filter(goes_on) else {
        let said = content(&messages[last]);
        if let Some(chosen) = choose(&said) {
            return chosen;
        }
        return (
            json!({ "content": if said.starts_with("mute") { String::new() } else { format!("re: {said}") } }),
            said,
        );
    };
    let text = content(&messages[at]);
    let replies = serde_json::Deserializer::from_str(
        text.rsplit_once("# The result to judge").map_or(&*text, |(_, result)| result).split_once("script ").unwrap().1,
    )
    .into_iter::<Value>()
    .next();
    let with_role = |role| messages[at..].iter().filter(move |message| message["role"] == role);
    let turn = with_role("assistant").count();
    let call = |(index, call): (usize, &Value)| json!({ "index": index, "id": format!("c{at}-{turn}-{index}"), "function": { "name": call[0], "arguments": call[1].to_string() } });
    match &replies.unwrap().unwrap()[turn] {
        Value::Array(calls) => {
            (json!({ "tool_calls": calls.iter().enumerate().map(call).collect::<Value>() }), String::new())
        }
        Value::String(text) => (json!({ "content": text }), text.clone()),
        _ => (
            json!({ "content": format!("results: {}", with_role("tool").map(content).collect::<Vec<_>>().join(" | ")) }),
            String::new(),
        ),
    }
}

async fn answer(State(model): State<Model>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let ((message, said), streamed) = (compose(request["messages"].as_array().unwrap()), request["stream"] == true);
    let fault = model.fault(&said);
    model.seen.send_modify(|seen| {
        seen.authorization = headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
        seen.traceparent = headers.get("traceparent").map(|value| value.to_str().unwrap().to_owned());
        seen.requests.push(request);
    });
    if let Some(fault) = fault {
        return fault;
    }
    let (held, usage) = (model.hold(&said), json!({ "prompt_tokens": 10, "completion_tokens": 5 }));
    if !streamed {
        held.await;
        return Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }], "usage": usage }))
            .into_response();
    }
    let first = format!("data: {}\n\n", json!({ "choices": [{ "delta": message }] }));
    let last = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "usage": usage });
    let rest = stream::once(held).map(move |()| format!("data: {last}\n\ndata: [DONE]\n\n"));
    let body = Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>));
    ([("content-type", "text/event-stream")], body).into_response()
}
