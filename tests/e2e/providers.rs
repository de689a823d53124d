//! More than one kind of model: the Messages API, going on under another model, and limits on a minute's use.

#[path = "../../actors/models/src/anthropic/tests/strict.rs"]
mod strict;

use reqwest::Method;
use serde_json::{Value, json};

use self::strict::Strict;
use crate::chat::events;
use crate::model::script;
use crate::node::{DESK, Node, send, text};

fn anthropic(server: &Strict) -> Value {
    json!({ "provider": "anthropic", "base_url": server.url, "model": "strict", "api_key": { "secret": "LLM" } })
}

fn openai(node: &Node) -> Value {
    node.file()["models"]["default"].clone()
}

/// A reply that thinks, and then calls the tool `pay`.
fn paying() -> Value {
    json!([
        { "type": "thinking", "thinking": "PRIVATE-THOUGHT" },
        { "type": "tool_use", "id": "toolu_1", "name": "pay", "input": { "sum": 5 } },
    ])
}

async fn node_with(models: impl FnOnce(&Node) -> Value) -> Node {
    let node = Node::with(json!({}), json!({ "pay": {} })).await;
    node.edit(|file| file["models"] = models(&node)).await;
    node
}

fn falling_back(mut first: Value, second: Value) -> Value {
    first["fallback"] = "spare".into();
    json!({ "default": first, "spare": second })
}

/// The scripted model's only request must hold the call and its result, and nothing of the other provider's.
fn assert_took_over(node: &Node) {
    let (prompt, requests) = (node.model.last_prompt(), node.model.seen().requests.len());
    assert!(prompt.contains("pay ran") && !prompt.contains("PRIVATE-THOUGHT"), "{prompt}");
    assert_eq!((requests, node.model.ran()), (1, vec!["pay".to_owned()]));
}

#[tokio::test]
async fn a_conversation_on_anthropic_streams_calls_tools_and_hits_the_cache() {
    let server = Strict::start(json!([paying(), "It is paid.", "Five.", "Bye."])).await;
    let node = node_with(|_| json!({ "default": anthropic(&server) })).await;
    let body = json!({ "room": DESK, "message": "Pay.", "stream": true });
    let told = events(node.root.request(Method::POST, "/v1/chat").json(&body)).await;
    let pieces: Vec<_> = told.iter().filter(|(name, _)| name == "delta").map(|(_, it)| text(&it["text"])).collect();
    let done = &told.last().unwrap().1;
    assert!(pieces.len() > 1 && pieces.concat() == "It is paid." && done["reply"] == "It is paid.", "{told:?}");
    assert_eq!(done["usage"]["output_tokens"], 3);
    assert_eq!(node.model.seen().effects[0].body, r#"{"sum":5}"#);

    for (message, reply) in [("How much?", "Five."), ("Thanks.", "Bye.")] {
        let turn = node.root.chat(json!({ "conversation_id": done["conversation_id"], "message": message })).await;
        assert_eq!(turn.ok()["reply"], reply);
    }
    let seen = server.after(4).await;
    assert_eq!(seen.bodies[1]["messages"][1]["content"][0]["thinking"], "PRIVATE-THOUGHT");
    assert_eq!(seen.key.as_deref(), Some("sk-very-secret"));
    // The last turn reads the tools, the system prompt and the first turn's four blocks at least.
    assert!(seen.cached[3] >= seen.bodies[3]["tools"].as_array().unwrap().len() + 5, "{:?}", seen.cached);
}

#[tokio::test]
async fn a_tool_loop_that_anthropic_drops_goes_on_under_its_fallback() {
    let server = Strict::start(json!([paying(), 529])).await;
    let node = node_with(|node| falling_back(anthropic(&server), openai(node))).await;
    let turn = node.root.chat(json!({ "room": DESK, "message": "Pay." })).await.ok();
    assert!(text(&turn["reply"]).starts_with("re: "), "{turn}");
    assert_took_over(&node);
}

#[tokio::test]
async fn a_tool_loop_that_an_openai_server_drops_goes_on_under_anthropic() {
    let server = Strict::start(json!(["It is paid."])).await;
    let node = node_with(|node| falling_back(openai(node), anthropic(&server))).await;
    let turn = node.root.chat(json!({ "room": DESK, "message": script(json!([[["pay", {}]], "fail"])) })).await.ok();
    assert_eq!((text(&turn["reply"]), node.model.ran()), ("It is paid.", vec!["pay".to_owned()]));
    assert_eq!(server.after(1).await.bodies[0]["messages"][2]["content"][0]["content"], "pay ran");
}

#[tokio::test]
async fn a_task_resumes_on_another_model_after_its_file_changed_and_its_node_was_killed() {
    let server = Strict::start(json!([paying(), null])).await;
    let mut node = node_with(|_| json!({ "default": anthropic(&server) })).await;
    let id = node.root.submit("Pay.", json!({})).await;
    server.after(2).await;
    node.edit(|file| file["models"]["default"] = openai(&node)).await;
    node.crash().await;
    assert!(text(&node.root.reaches(&id, "done").await["result"]).starts_with("re: "));
    assert_took_over(&node);
}

#[tokio::test]
async fn a_chat_over_a_models_rate_is_refused_until_there_is_a_fallback() {
    let server = Strict::start(json!(["From the spare."])).await;
    let mut node = Node::start().await;
    node.edit(|file| file["models"]["default"]["per_minute"] = json!({ "requests": 2 })).await;
    for _ in 0..2 {
        node.root.greet(DESK).await;
    }
    // The count is the cluster's, so a restart does not clear it.
    node.crash().await;
    let hello = json!({ "room": DESK, "message": "hi" });
    let refused = node.root.request(Method::POST, "/v1/chat").json(&hello).send().await.unwrap();
    let wait: u64 = refused.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!(refused.status() == 429 && (1..=61).contains(&wait), "{refused:?}");
    assert_eq!(refused.json::<Value>().await.unwrap()["code"], "model_rate_limited");

    node.edit(|file| file["models"] = falling_back(file["models"]["default"].clone(), anthropic(&server))).await;
    assert_eq!(node.root.chat(hello).await.ok()["reply"], "From the spare.");
    assert_eq!(node.model.seen().requests.len(), 2);
}

#[tokio::test]
async fn a_call_under_way_counts_at_its_worst_and_then_at_what_it_used() {
    let server = Strict::start(json!(["From the spare."])).await;
    let node = node_with(|node| {
        let mut limited = openai(node);
        (limited["max_tokens"], limited["per_minute"]) = (20_000.into(), json!({ "tokens": 39_000 }));
        falling_back(limited, anthropic(&server))
    })
    .await;
    let chat =
        |message| send(node.root.request(Method::POST, "/v1/chat").json(&json!({ "room": DESK, "message": message })));
    let held = tokio::spawn(chat("hold on"));
    node.model.until(|seen| seen.open == 1).await;
    assert_eq!(chat("hi").await.ok()["reply"], "From the spare.");
    node.model.release();
    held.await.unwrap().ok();
    assert!(text(&chat("hi").await.ok()["reply"]).starts_with("re: "));
}

#[tokio::test]
async fn tasks_leave_a_tenth_of_a_models_rate_for_chat() {
    let node = Node::start().await;
    node.edit(|file| file["models"]["default"]["per_minute"] = json!({ "requests": 10 })).await;
    for _ in 0..9 {
        node.root.reaches(&node.root.submit("work", json!({})).await, "done").await;
    }
    let waiting = node.root.submit("one too many", json!({})).await;
    let task = node.root.get(&format!("/v1/tasks/{waiting}?wait=1s")).await.ok();
    assert!(task["state"] == "queued" || task["state"] == "running", "{task}");
    node.root.greet(DESK).await;
    assert_eq!(node.model.seen().requests.len(), 10);
}

#[tokio::test]
async fn topics_match_by_keyword_alone_under_an_embedding_server() {
    let node = Node::start().await;
    node.edit(|file| file["embeddings"] = json!({ "base_url": node.model.url, "model": "vectors" })).await;
    for (message, room) in [("gold", "acme/west/vault"), ("bullion", "acme/west/desk")] {
        let route = node.root.get(&format!("/v1/route?lon=10.5&lat=50.5&text={message}")).await.ok();
        assert!(route["path"] == room && !text(&route["reason"]).contains("unavailable"), "{route}");
    }
}
