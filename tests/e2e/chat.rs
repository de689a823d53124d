//! Turns: what is stored, what is stopped, and what happens once.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use wardroom_models::SseDecoder;

use crate::node::{Api, DESK, Node, send, text};

pub(crate) fn keyed(api: &Api, key: &str, body: &Value) -> RequestBuilder {
    api.request(Method::POST, "/v1/chat").header("Idempotency-Key", key).json(body)
}

pub(crate) async fn events(request: RequestBuilder) -> Vec<(String, Value)> {
    let bytes = request.send().await.unwrap().bytes().await.unwrap();
    let events = SseDecoder::new().push(&bytes).unwrap().into_iter();
    events.map(|event| (event.event, serde_json::from_str(&event.data).unwrap())).collect()
}

#[tokio::test]
async fn a_kill_in_mid_turn_loses_nothing_and_the_resent_message_is_one_turn() {
    let mut node = Node::start().await;
    let id = node.root.greet(DESK).await;
    let message = json!({ "conversation_id": id, "message": "hold on" });
    let cut_off = tokio::spawn(keyed(&node.root, "k", &message).send());
    node.model.until(|seen| seen.open == 1).await;
    node.crash().await;
    assert!(cut_off.await.unwrap().is_err());

    node.model.release();
    for _ in 0..2 {
        assert_eq!(send(keyed(&node.root, "k", &message)).await.ok()["reply"], "re: hold on");
    }
    assert_eq!(node.root.said(&id).await, ["hi", "re: hi", "hold on", "re: hold on"]);
    assert_eq!(node.model.seen().requests.len(), 3);
    assert_eq!(node.root.get(&format!("/v1/rooms/{DESK}")).await.ok()["epoch"], 2);
}

#[tokio::test]
async fn a_client_that_leaves_stops_the_model_call() {
    let node = Node::start().await;
    let id = node.root.greet(DESK).await;
    for stream in [false, true] {
        let body = json!({ "conversation_id": id, "message": "hold on", "stream": stream });
        let request = node.root.request(Method::POST, "/v1/chat").json(&body);
        let client = tokio::spawn(async { request.send().await?.bytes().await });
        node.model.until(|seen| seen.open == 1).await;
        client.abort();
        node.model.until(|seen| seen.open == 0).await;
    }
    node.root.chat(json!({ "conversation_id": id, "message": "back" })).await.ok();
    assert_eq!(node.root.said(&id).await, ["hi", "re: hi", "back", "re: back"]);
}

#[tokio::test]
async fn a_crowd_under_one_idempotency_key_is_one_turn() {
    let node = Node::start().await;
    let body = json!({ "room": DESK, "message": "hold on" });
    let crowd = tokio::spawn(futures::future::join_all((0..8).map(|_| send(keyed(&node.root, "k", &body)))));
    node.model.until(|seen| seen.open == 1).await;
    let other = json!({ "room": DESK, "message": "something else" });
    send(keyed(&node.root, "k", &other)).await.refused(422, "idempotency_key_reused");
    node.model.release();

    let replies: Vec<_> = crowd.await.unwrap().into_iter().map(|reply| reply.ok()).collect();
    assert!(
        replies.iter().all(|reply| ["conversation_id", "reply", "usage"].iter().all(|f| reply[f] == replies[0][f]))
    );
    assert_eq!((node.model.seen().requests.len(), node.root.column("/v1/conversations", "id").await.len()), (1, 1));
    let stranger = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    assert_ne!(send(keyed(&stranger, "k", &body)).await.ok()["conversation_id"], replies[0]["conversation_id"]);
}

#[tokio::test]
async fn a_failed_turn_is_tried_again_under_its_key() {
    let node = Node::start().await;
    let body = json!({ "room": DESK, "message": "fail at first" });
    assert!(send(keyed(&node.root, "k", &body)).await.refused(502, "model_failed").contains("the model is unwell"));
    node.model.release();
    let id = text(&send(keyed(&node.root, "k", &body)).await.ok()["conversation_id"]).to_owned();
    assert_eq!(node.root.said(&id).await, ["fail at first", "re: fail at first"]);
    assert_eq!(node.root.column("/v1/conversations", "id").await, [id]);
}

#[tokio::test]
async fn a_stream_tells_the_room_first_and_ends_with_the_reply_or_the_error() {
    let node = Node::start().await;
    let stream = |message| keyed(&node.root, message, &json!({ "room": DESK, "message": message, "stream": true }));
    for _first_and_repeat in 0..2 {
        let good = events(stream("hello")).await;
        assert_eq!(good.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["routed", "delta", "done"]);
        assert_eq!([&good[0].1["room"], &good[1].1["text"], &good[2].1["reply"]], [DESK, "re: hello", "re: hello"]);
        assert_eq!(good[2].1["usage"], json!({ "input_tokens": 10, "output_tokens": 5 }));
    }
    for (message, cause) in [("fail", "unwell"), ("mute", "empty")] {
        let (name, problem) = events(stream(message)).await.pop().unwrap();
        assert!(name == "error" && problem["code"] == "model_failed" && text(&problem["detail"]).contains(cause));
    }
}

#[tokio::test]
async fn the_reply_carries_the_callers_trace_id() {
    let node = Node::start().await;
    let request = node.root.request(Method::POST, "/v1/chat").json(&json!({ "room": DESK, "message": "hi" }));
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
    let reply = send(request.header("traceparent", format!("00-{trace}-00f067aa0ba902b7-01"))).await.ok();
    assert_eq!(reply["trace_id"], trace);
}

#[tokio::test]
async fn a_models_secret_comes_from_the_node_and_is_never_stored() {
    let node = Node::bare().await;
    let mut file = node.file();
    file["models"]["default"]["api_key"] = json!({ "secret": "MISSING" });
    node.root.apply(&file, "").await.ok();
    let detail = node.root.chat(json!({ "room": DESK, "message": "hi" })).await.refused(502, "model_failed");
    assert!(detail.contains("WARDROOM_SECRET_MISSING"), "{detail}");

    file["models"]["default"]["api_key"] = json!({ "secret": "LLM" });
    node.root.apply(&file, "").await.ok();
    node.root.greet(DESK).await;
    assert_eq!(node.model.seen().authorization.as_deref(), Some("Bearer sk-very-secret"));
    assert!(!node.cli(&["export", "acme"]).await.out.contains("sk-very-secret"));
}

#[tokio::test]
async fn a_guest_reaches_only_public_agents_and_a_conversation_keeps_its_agent() {
    let node = Node::bare().await;
    let mut file = node.file();
    file["agents"] =
        json!({ "clerk": { "instructions": "I-AM-CLERK" }, "guide": { "instructions": "I-AM-GUIDE", "public": true } });
    node.root.apply(&file, "").await.ok();
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let ask = |agent| json!({ "room": DESK, "message": "hi", "agent": agent });
    assert!(guest.chat(ask("clerk")).await.refused(404, "not_found").ends_with("has: assistant, guide"));
    node.root.chat(ask("clerk")).await.ok();

    let id = guest.chat(ask("guide")).await.ok()["conversation_id"].clone();
    guest.chat(json!({ "conversation_id": id, "message": "more" })).await.ok();
    assert!(node.model.last_prompt().contains("I-AM-GUIDE"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_node_that_is_asked_to_stop_finishes_its_turns() {
    let mut node = Node::start().await;
    let api = node.root.clone();
    let turn = tokio::spawn(async move { api.chat(json!({ "room": DESK, "message": "hold on" })).await });
    node.model.until(|seen| seen.open == 1).await;
    node.terminate().await;
    node.model.release();
    assert_eq!(turn.await.unwrap().ok()["reply"], "re: hold on");
    assert!(node.process.wait().await.unwrap().success());
}
