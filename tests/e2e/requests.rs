//! A bad request is told what is wrong with it.

use reqwest::Method;
use serde_json::json;

use crate::node::{DESK, Node, send};

#[tokio::test]
async fn a_bad_body_gets_a_refusal_that_names_the_cause() {
    let node = Node::start().await;
    for (path, body, status, cause) in [
        ("/v1/chat", json!([]), 422, "JSON object"),
        ("/v1/chat", json!({ "room": DESK }), 422, "`message`"),
        ("/v1/chat", json!({ "room": DESK, "message": " " }), 422, "is empty"),
        ("/v1/chat", json!({ "room": DESK, "message": "hi", "conversationId": "x" }), 422, "conversation_id"),
        ("/v1/chat", json!({ "location": { "lon": "10", "lat": 50 }, "message": "hi" }), 422, "location.lon"),
        ("/v1/chat", json!({ "location": { "lon": 25, "lat": 121.5 }, "message": "hi" }), 422, "121.5"),
        ("/v1/chat", json!({ "room": "acme/west/dsek", "message": "hi" }), 404, "did you mean `acme/west/desk`"),
        ("/v1/chat", json!({ "room": "Acme/west/desk", "message": "hi" }), 404, "did you mean `acme`"),
        ("/v1/chat", json!({ "room": DESK, "network": "other", "message": "hi" }), 422, "not in the network"),
        ("/v1/chat", json!({ "room": "x".repeat(100_000), "message": "hi" }), 404, "no network"),
        ("/v1/chat", json!({ "conversation_id": "nope", "message": "hi" }), 404, "no conversation"),
        ("/v1/chat", json!({ "room": DESK, "message": "word ".repeat(20_000) }), 413, "context_tokens"),
        ("/v1/chat", json!({ "room": DESK, "message": "x".repeat(3 << 20) }), 413, "1 MiB"),
        ("/v1/keys", json!({ "role": "king", "scope": "acme" }), 422, "guest"),
        ("/v1/keys", json!({ "role": "guest" }), 422, "`scope`"),
        ("/v1/keys", json!({ "role": "guest", "scope": "acme/wets" }), 404, "did you mean `acme/west`"),
        ("/v1/keys", json!({ "role": "guest", "scope": "acme", "expires": "soon" }), 422, "24h"),
        ("/v1/keys", json!({ "role": "guest", "scope": "acme", "expires": "2020-01-01T00:00:00Z" }), 422, "has passed"),
    ] {
        let reply = node.root.post(path, body).await;
        let detail = reply.body["detail"].as_str().unwrap_or_default();
        assert!(reply.status == status && detail.contains(cause) && detail.len() < 5000, "{cause}: {reply:?}");
    }
    send(node.root.request(Method::POST, "/v1/chat").body("{")).await.refused(400, "malformed_request");
    assert_eq!((node.model.seen().requests.len(), node.root.column("/v1/conversations", "id").await.len()), (0, 0));
}

#[tokio::test]
async fn a_bad_url_gets_a_refusal_that_names_the_cause() {
    let node = Node::start().await;
    for (path, status, cause) in [
        ("/v1/route?lon=10.5", 422, "both"),
        ("/v1/route?lon=10,5&lat=50", 422, "`lon`"),
        ("/v1/route?lon=NaN&lat=50", 422, "finite"),
        ("/v1/route?lng=10&latitude=50", 422, "`lng`"),
        ("/v1/route?lon=10&lat=50&lat=51", 422, "twice"),
        ("/v1/rooms?limit=0", 422, "`limit`"),
        ("/v1/keys?cursor=junk", 422, "`cursor`"),
        ("/v1/rooms/acme/west", 404, "network/community/room"),
        ("/v1/rooms/%FF", 400, "UTF-8"),
        ("/v1/chat", 405, "GET"),
    ] {
        let reply = node.root.get(path).await;
        assert!(reply.status == status && reply.body["detail"].to_string().contains(cause), "{path}: {reply:?}");
    }
    let mut file = node.file();
    file["context"] = "NEW".into();
    node.root.apply(&file, "?dryrun=true").await.refused(422, "invalid_request");
    assert_eq!(node.root.get("/v1/networks").await.ok()["items"][0]["version"], 1);
}
