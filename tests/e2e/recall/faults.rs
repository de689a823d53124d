//! Servers that refuse summaries or long prompts, and windows too small for a passage.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use axum::routing::post;
use parking_lot::Mutex;

use super::*;

type Answer = (StatusCode, Json<Value>);

fn says(words: &str, finish: &str) -> Answer {
    (StatusCode::OK, Json(json!({ "choices": [{ "message": { "content": words }, "finish_reason": finish }] })))
}

/// A node whose model is `answer`, and the messages of each request that it was sent.
async fn node_on(window: u32, answer: fn(&str) -> Answer) -> (Node, Arc<Mutex<Vec<String>>>) {
    let prompts = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&prompts);
    let handle = move |Json(request): Json<Value>| {
        let prompt = request["messages"].to_string();
        seen.lock().push(prompt.clone());
        std::future::ready(answer(&prompt))
    };
    let url = serve(Router::new().route("/v1/chat/completions", post(handle))).await;
    let model =
        json!({ "provider": "openai", "base_url": url, "model": "m", "context_tokens": window, "max_tokens": 200 });
    (Node::with(json!({ "models": { "default": model }, "agents": { "assistant": {} } }), json!({})).await, prompts)
}

/// Talks until a summary has been asked for, and returns that turn's last prompt.
async fn talk_past_a_summary(answer: fn(&str) -> Answer) -> String {
    let (node, prompts) = node_on(2000, answer).await;
    let first = node.root.chat(json!({ "room": DESK, "message": "I am ADA." })).await.ok();
    for _ in 0..12 {
        let body = json!({ "conversation_id": first["conversation_id"], "message": "talk ".repeat(150) });
        assert_eq!(node.root.chat(body).await.ok()["reply"], "Yes.");
        if prompts.lock().iter().any(|prompt| prompt.contains("You keep notes")) {
            return prompts.lock().pop().unwrap();
        }
    }
    panic!("no summary was asked for");
}

#[tokio::test]
async fn a_turn_goes_on_when_its_summary_fails_or_is_withheld() {
    let prompt = talk_past_a_summary(|prompt| match prompt.contains("You keep notes") {
        true => (StatusCode::GATEWAY_TIMEOUT, Json(json!({}))),
        false => says("Yes.", "stop"),
    });
    assert!(!prompt.await.contains("<summary>"));
    let prompt = talk_past_a_summary(|prompt| match prompt.contains("You keep notes") {
        true => says("I CANNOT help.", "content_filter"),
        false => says("Yes.", "stop"),
    });
    let prompt = prompt.await;
    assert!(prompt.contains("said: I am ADA") && !prompt.contains("CANNOT"), "{prompt}");
}

#[tokio::test]
async fn a_server_with_a_smaller_window_is_sent_the_barest_prompt_before_a_turn_fails() {
    let (node, prompts) = node_on(8000, |prompt| match prompt.matches("talk").count() > 1000 {
        true => (StatusCode::BAD_REQUEST, Json(json!({ "error": { "message": "over the maximum context length" } }))),
        false => says("Yes.", "stop"),
    })
    .await;
    let first = node.root.chat(json!({ "room": DESK, "message": "talk ".repeat(100) })).await.ok();
    let say = async |words| {
        node.root.chat(json!({ "conversation_id": first["conversation_id"], "message": "talk ".repeat(words) })).await
    };
    assert_eq!(say(950).await.ok()["reply"], "Yes.");
    assert_eq!(prompts.lock().len(), 3);
    let detail = say(1100).await.refused(502, "model_failed");
    assert!(detail.contains("the server's context size"), "{detail}");
}

#[tokio::test]
async fn a_window_too_small_for_the_best_passage_gets_its_start() {
    let (node, prompts) = node_on(1000, |_| says("Yes.", "stop")).await;
    node.root.teach("acme", "Terms", &format!("保修期为两年。{}", "其余条款请见门店的告示。".repeat(30))).await;
    let reply = node.root.chat(json!({ "room": DESK, "message": "保修期" })).await.ok();
    assert_eq!(each(&reply["sources"], "title"), ["Terms"]);
    assert!(prompts.lock()[0].contains("保修期为两年"));
}
