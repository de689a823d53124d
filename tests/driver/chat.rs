//! How long the first token takes, with and without a node before the model.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use axum::serve::ListenerExt;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

const QUESTION: &str = "When do you close?";
const ANSWER: [&str; 3] = ["Tonight", " at", " eight."];
/// Left out of the figures, while connections are made and the room starts.
const WARM_UP: usize = 20;
/// Between requests, so that each finds the node as a person would, and not still busy with the last.
const PAUSE: Duration = Duration::from_millis(2);

pub(crate) async fn serve_model() -> anyhow::Result<()> {
    let pieces = ANSWER.map(|text| json!({ "choices": [{ "delta": { "content": text } }] }));
    let usage = json!({ "prompt_tokens": 60, "completion_tokens": ANSWER.len() });
    let last = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "usage": usage });
    let events: String = pieces.iter().chain([&last]).map(|data| format!("data: {data}\n\n")).collect();
    let reply = ([("content-type", "text/event-stream")], events + "data: [DONE]\n\n");
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/v1", listener.local_addr()?);
    let answer = axum::routing::post(async move |_: String| reply);
    Ok(axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), answer.into_make_service()).await?)
}

#[derive(clap::Args)]
pub(crate) struct Chats {
    model: String,
    node: String,
    key: String,
    room: String,
    seconds: u64,
}

impl Chats {
    pub(crate) async fn run(self) -> anyhow::Result<Value> {
        let (http, began) = (crate::http().build()?, Instant::now());
        let direct = json!({ "model": "any", "stream": true, "messages": [{ "role": "user", "content": QUESTION }] });
        let chat = json!({ "room": self.room, "stream": true, "message": QUESTION });
        let (mut alone, mut through) = (Vec::new(), Vec::new());
        while began.elapsed() < Duration::from_secs(self.seconds) {
            alone.push(
                first_token(http.post(format!("{}/chat/completions", self.model)).json(&direct), "[DONE]").await?,
            );
            let request = http.post(format!("{}/v1/chat", self.node)).bearer_auth(&self.key).json(&chat);
            through.push(first_token(request, &ANSWER.concat()).await?);
        }
        let [alone, through] = [alone, through].map(|mut times| crate::spread_ms(times.split_off(WARM_UP)));
        Ok(json!({ "direct_ms": alone, "through_ms": through }))
    }
}

/// Reads all of the reply, which must hold `ending`.
async fn first_token(request: RequestBuilder, ending: &str) -> anyhow::Result<Duration> {
    tokio::time::sleep(PAUSE).await;
    let (sent, mut text, mut first) = (Instant::now(), String::new(), None);
    let mut response = request.send().await?.error_for_status()?;
    while let Some(chunk) = response.chunk().await? {
        text += &String::from_utf8_lossy(&chunk);
        first = first.or_else(|| text.contains(ANSWER[0]).then(|| sent.elapsed()));
    }
    ensure!(text.contains(ending), "the reply is not whole: {text}");
    first.context("no token came")
}
