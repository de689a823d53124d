//! The feed: in pages, as a stream, and as webhooks.

use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_models::{SseDecoder, SseEvent};

use crate::node::{Api, DESK, Node, text};

const FEED: &str = "/v1/networks/acme/events";

struct Stream(reqwest::Response, SseDecoder, Vec<SseEvent>);

impl Stream {
    async fn open(api: &Api, query: &str, last_seen: Option<&Value>) -> Self {
        let request = api.request(Method::GET, &format!("{FEED}{query}")).header("accept", "text/event-stream");
        let request =
            last_seen.iter().fold(request, |request, event| request.header("last-event-id", event["id"].to_string()));
        Self(request.send().await.unwrap(), SseDecoder::new(), Vec::new())
    }

    async fn next(&mut self) -> (String, Value) {
        while self.2.is_empty() {
            self.2 = self.1.push(&self.0.chunk().await.unwrap().unwrap()).unwrap();
        }
        let event = self.2.remove(0);
        (event.event, serde_json::from_str(&event.data).unwrap())
    }
}

#[tokio::test]
async fn the_feed_shows_each_key_only_what_it_may_see() {
    let node = Node::start().await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let conversation = guest.greet(DESK).await;
    let id = node.root.submit("work", json!({ "room": "acme/west/vault", "user": "c-7" })).await;
    node.root.reaches(&id, "done").await;
    assert_eq!(
        node.root.column(FEED, "type").await,
        ["message.created", "message.created", "task.created", "task.done"]
    );
    let done = &node.root.get(&format!("{FEED}?type=task.done&user=c-7")).await.ok()["items"][0];
    assert_eq!(
        [&done["task_id"], &done["user"], &done["result"], &done["room"]],
        [&id, "c-7", "re: work", "acme/west/vault"]
    );
    assert_eq!(node.root.column(&format!("{FEED}?type=task.*&room={DESK}"), "type").await, [""; 0]);
    node.root.get(&format!("{FEED}?type=task.finished")).await.refused(422, "invalid_request");

    let member = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    for api in [&guest, &member] {
        assert_eq!(api.column(FEED, "conversation_id").await, [conversation.as_str(); 2]);
    }
    assert_eq!(guest.get(&format!("{FEED}?after=1")).await.ok()["items"][0]["message"]["content"], "re: hi");
    guest.delete(&format!("/v1/conversations/{conversation}")).await.ok();
    assert!(!node.root.get(FEED).await.ok().to_string().contains("re: hi"));
}

#[tokio::test]
async fn a_stream_resumes_after_a_crash_and_ends_with_its_key() {
    let mut node = Node::start().await;
    node.root.greet(DESK).await;
    let made = node.root.post("/v1/keys", json!({ "role": "member", "scope": "acme" })).await.ok();
    let mut stream = Stream::open(&node.root.with_key(text(&made["key"])), "?after=latest", None).await;
    let id = node.root.submit("work", json!({})).await;
    let (name, created) = stream.next().await;
    assert_eq!((name.as_str(), text(&created["task_id"])), ("task.created", id.as_str()));

    node.crash().await;
    let mut stream = Stream::open(&node.root.with_key(text(&made["key"])), "?after=latest", Some(&created)).await;
    assert_eq!(stream.next().await.0, "task.done");
    node.root.delete(&format!("/v1/keys/{}", text(&made["id"]))).await.ok();
    node.root.greet(DESK).await;
    assert_eq!(stream.next().await.1["code"], "unauthorized");
}

#[tokio::test]
async fn a_webhook_gets_its_events_signed_and_in_order_through_an_outage_and_a_crash() {
    let mut node = Node::start().await;
    node.root.reaches(&node.root.submit("before", json!({})).await, "done").await;
    let hook = json!({ "url": format!("{}/tools/flaky", node.model.url), "secret": { "secret": "LLM" }, "events": ["task.done"] });
    node.edit(|file| file["webhooks"] = json!({ "backend": hook })).await;
    for goal in ["one", "two"] {
        node.root.reaches(&node.root.submit(goal, json!({})).await, "done").await;
    }
    node.model.until(|seen| seen.effects.len() >= 2).await;
    assert!(text(&node.root.get("/v1/networks/acme/webhooks").await.ok()["items"][0]["error"]).contains("503"));
    node.crash().await;
    node.model.release();
    node.model.until(|seen| seen.effects.last().is_some_and(|effect| effect.body.contains("re: two"))).await;

    let mut deliveries = Vec::new();
    for effect in node.model.seen().effects {
        let signed = format!("{}.{}.{}", effect.header("webhook-id"), effect.header("webhook-timestamp"), effect.body);
        let mac = Hmac::<sha2::Sha256>::new_from_slice(b"sk-very-secret").unwrap().chain_update(signed).finalize();
        assert_eq!(effect.header("webhook-signature"), format!("v1,{}", BASE64.encode(&mac.into_bytes())));
        deliveries.push((
            effect.header("webhook-id").to_owned(),
            serde_json::from_str::<Value>(&effect.body).unwrap()["result"].clone(),
        ));
    }
    deliveries.dedup();
    assert_eq!(deliveries.iter().map(|(_, result)| result).collect::<Vec<_>>(), ["re: one", "re: two"]);
}
