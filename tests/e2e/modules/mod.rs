//! Each module, over HTTP and through an agent's tools.

mod brand;
mod calendar;
mod campaigns;
mod social;

use reqwest::Method;
use serde_json::{Value, json};

use crate::model::script;
use crate::node::{Api, DESK, Node, Reply, send, text, until};

const VAULT: &str = "acme/west/vault";
const FAR_DESK: &str = "acme/western/desk";

/// A node with these modules at the top, these other keys, and an assistant that may use every module's tools.
async fn with_modules(modules: Value, mut keys: Value) -> Node {
    let capabilities = ["calendar.book", "social.read", "social.post", "campaigns.subscribe"];
    (keys["modules"], keys["agents"]) = (modules, json!({ "assistant": { "capabilities": capabilities } }));
    Node::with(keys, json!({})).await
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

impl Api {
    async fn patch(&self, path: &str, body: Value) -> Reply {
        send(self.request(Method::PATCH, path).json(&body)).await
    }

    async fn key_of(&self, role: &str) -> Self {
        self.make_key(json!({ "role": role, "scope": "acme" })).await
    }

    /// What the desk's agent is told by a tool that it calls for this key.
    async fn has_agent_call(&self, tool: &str, arguments: Value) -> String {
        let reply = self.chat(json!({ "room": DESK, "message": script(json!([[[tool, arguments]]])) })).await.ok();
        text(&reply["reply"]).trim_start_matches("results: ").to_owned()
    }
}

#[tokio::test]
async fn a_module_that_is_off_is_hidden_and_keeps_its_records() {
    let node = with_modules(json!({ "social": true, "calendar": { "resources": ["stand"] } }), json!({})).await;
    let post = node.root.post("/v1/posts", json!({ "room": DESK, "text": "kept" })).await.ok();
    let booking = node.root.post("/v1/bookings", json!({ "room": DESK, "start": "2040-05-01T10:00" })).await.ok();
    let (post, booking) =
        (format!("/v1/posts/{}", text(&post["id"])), format!("/v1/bookings/{}", text(&booking["id"])));
    let switch = async |modules: Value| node.edit(|file| file["communities"][0]["modules"] = modules).await;

    switch(json!({ "social": false, "calendar": false })).await;
    for path in [&post, &booking, &format!("/v1/posts?room={DESK}"), &format!("/v1/slots?room={DESK}")] {
        node.root.get(path).await.refused(404, "module_off");
    }
    assert_eq!(node.root.column("/v1/bookings", "id").await, [""; 0]);
    assert!(node.root.has_agent_call("social__read", json!({})).await.starts_with("Refused"));
    assert_eq!(node.model.seen().requests[0].get("tools"), None);
    for (room, modules) in [(DESK, json!([])), (FAR_DESK, json!(["calendar", "social"]))] {
        assert_eq!(node.root.get(&format!("/v1/rooms/{room}")).await.ok()["modules"], modules);
    }

    switch(json!({})).await;
    assert_eq!(node.root.get(&post).await.ok()["text"], "kept");
    assert_eq!(node.root.get(&booking).await.ok()["state"], "booked");
}

#[tokio::test]
async fn erasing_a_person_reaches_every_module() {
    let modules = json!({ "social": { "guests": "post" }, "calendar": { "resources": ["stand"] }, "campaigns": { "approval": false } });
    let (node, ann) = (with_modules(modules, json!({})).await, json!({ "room": DESK, "user": "ann" }));
    let own = async |path: &str, more: Value| node.root.post(path, merged(ann.clone(), more)).await.ok();
    let notice = node.root.post("/v1/posts", json!({ "room": DESK, "text": "notice" })).await.ok();
    let notice = text(&notice["id"]);
    node.root.post(&format!("/v1/posts/{notice}/reactions"), json!({ "reaction": "👍", "user": "ann" })).await.ok();
    own("/v1/posts", json!({ "text": "mine", "reply_to": notice })).await;
    own("/v1/bookings", json!({ "start": "2040-05-01T10:00" })).await;
    own("/v1/subscriptions", json!({})).await;
    own("/v1/calendar-feeds", json!({})).await;
    node.root.post("/v1/campaigns", json!({ "room": DESK, "title": "a", "text": "b" })).await.ok();
    node.root.hears(1, "inbox.message", &["user"]).await;

    node.root.delete("/v1/networks/acme/people/user:ann").await.ok();
    for list in [
        "/v1/bookings",
        "/v1/calendar-feeds",
        "/v1/subscriptions",
        "/v1/inbox?user=ann",
        &format!("/v1/posts/{notice}/replies"),
    ] {
        assert_eq!(node.root.get(list).await.ok()["items"], json!([]), "{list}");
    }
    let notice = node.root.get(&format!("/v1/posts/{notice}")).await.ok();
    assert_eq!(json!([notice["reactions"], notice["replies"]]), json!([{}, 0]));
    assert_eq!(node.root.heard("booking.cancelled", &["user", "start"]).await, ["null null"]);
    own("/v1/bookings", json!({ "start": "2040-05-01T10:00" })).await;
}
