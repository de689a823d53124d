//! What the node does for the console. The console itself is tried in a browser, in `tests/console`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::model::script;
use crate::node::{DESK, Node, send, text, until};

#[tokio::test]
async fn its_files_need_no_key_and_may_reach_only_the_node_and_its_tiles() {
    let node = Node::launch(&["--map-tiles", "https://tiles.example/{z}/{x}/{y}.png?key=k"], &[]).await;
    let nobody = node.root.with_key("");
    let page = nobody.request(Method::GET, "/").send().await.unwrap().error_for_status().unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("img-src 'self' data: https://tiles.example;") && !policy.contains("unsafe"), "{policy}");
    let again = nobody.request(Method::GET, "/").header("if-none-match", &page.headers()["etag"]).send().await.unwrap();
    assert_eq!(again.status(), 304);
    assert_eq!(
        nobody.get("/console/settings.json").await.ok()["map_tiles"],
        "https://tiles.example/{z}/{x}/{y}.png?key=k"
    );
    for path in ["/console/none.js", "/console/..%2f..%2fdocs%2fconsole.png", "/console/%2fetc%2fx.js"] {
        nobody.get(path).await.refused(404, "not_found");
    }
    let ran = node.cli(&["up", "--map-tiles", "https://{s}.tiles.example/{z}/{x}/{y}.png"]).await;
    assert!(ran.status == 2 && ran.err.contains("in place of {s}"), "{ran:?}");
}

#[tokio::test]
async fn a_link_signs_in_once_with_its_makers_rights() {
    let node = Node::start().await;
    let member = node.root.make_key(json!({ "role": "member", "scope": "acme/west", "audience": ["staff"] })).await;
    let token = text(&member.post("/v1/sign-in-links", json!({})).await.ok()["token"]).to_owned();
    node.root.with_key(&token).get("/v1/me").await.refused(401, "unauthorized");
    let (nobody, body) = (node.root.with_key(""), json!({ "token": token }));
    nobody.post("/v1/sign-ins", json!({ "token": member.key })).await.refused(401, "link_spent");
    let mut replies = futures::future::join_all((0..8).map(|_| nobody.post("/v1/sign-ins", body.clone()))).await;
    replies.sort_by_key(|reply| reply.status);
    let session = node.root.with_key(text(&replies.remove(0).ok()["key"]));
    replies.into_iter().for_each(|reply| drop(reply.refused(401, "link_spent")));
    let me = session.get("/v1/me").await.ok();
    assert_eq!(json!([me["role"], me["scope"], me["audience"]]), json!(["member", "acme/west", ["staff"]]));

    let unused = member.post("/v1/sign-in-links", json!({})).await.ok();
    node.root.delete(&format!("/v1/keys/{}", text(&member.get("/v1/me").await.ok()["id"]))).await.ok();
    session.get("/v1/me").await.refused(401, "unauthorized");
    nobody.post("/v1/sign-ins", json!({ "token": unused["token"] })).await.refused(401, "link_spent");
    assert!(node.cli(&["console"]).await.out.starts_with(&format!("{}/#/sign-in/wr_", node.root.url)));
}

#[tokio::test]
async fn the_map_and_the_load_show_only_the_rooms_that_a_key_may_enter() {
    let node = Node::with(json!({}), json!({ "pay": { "approval": true } })).await;
    let member = node.root.make_key(json!({ "role": "member", "scope": "acme/west" })).await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let map = member.get("/v1/networks/acme/map").await.ok();
    let places: Value = map["features"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["properties"]["path"], it["geometry"]["type"]]))
        .collect();
    assert_eq!(places, json!([["acme/west", "MultiPolygon"], [DESK, null], ["acme/west/lobby", null]]));
    assert_eq!(
        member.get(&format!("/v1/rooms/{DESK}")).await.ok()["context"],
        json!([{ "of": DESK, "text": "DESK-FACT" }])
    );
    assert_eq!(guest.get(&format!("/v1/rooms/{DESK}")).await.ok().get("context"), None);

    let paying = script(json!([[["pay", {}]]]));
    let first = node.root.submit(&paying, json!({})).await;
    let second = node.root.submit("next", json!({ "depends_on": [first] })).await;
    node.root
        .reaches(&node.root.submit(&paying, json!({ "room": "acme/west/vault", "depends_on": [] })).await, "waiting")
        .await;
    let (waiting, conversation) = (node.root.reaches(&first, "waiting").await, guest.greet(DESK).await);
    node.root.post(&format!("/v1/conversations/{conversation}/mode"), json!({ "mode": "human" })).await.ok();
    let totals = async || member.get("/v1/networks/acme/activity").await.ok()["totals"].clone();
    assert_eq!(totals().await, json!({ "queued": 0, "blocked": 1, "running": 0, "waiting": 1, "with_staff": 1 }));
    assert_eq!(member.column("/v1/conversations?mode=human", "id").await, [&*conversation]);
    assert_eq!(member.column(&format!("/v1/tasks/{first}/dependents"), "id").await, [&*second]);
    guest.get("/v1/networks/acme/activity").await.refused(403, "forbidden");

    node.root.post(&format!("/v1/tasks/{second}/cancel"), json!({})).await.ok();
    node.root.decide(&waiting, "approve", None).await.ok();
    node.root.reaches(&first, "done").await;
    node.root
        .post(&format!("/v1/conversations/{conversation}/transfer"), json!({ "room": "acme/western/desk" }))
        .await
        .ok();
    assert_eq!(totals().await, json!({ "queued": 0, "blocked": 0, "running": 0, "waiting": 0, "with_staff": 0 }));
    node.root.delete(&format!("/v1/conversations/{conversation}")).await.ok();
    assert_eq!(node.root.get("/v1/networks/acme/activity").await.ok()["totals"]["with_staff"], 0);
    assert_eq!(node.root.column("/v1/conversations?mode=human", "id").await, [""; 0]);
}

#[tokio::test]
async fn joining_someone_elses_trace_shows_nothing_of_their_work() {
    let node = Node::start().await;
    let member = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    let secret =
        node.root.reaches(&node.root.submit("count", json!({ "room": "acme/west/vault" })).await, "done").await;
    let joined = format!("00-{}-00000000000000aa-01", text(&secret["trace_id"]));
    let request = member.request(Method::POST, "/v1/tasks?wait=50s").header("traceparent", joined);
    let own = send(request.json(&json!({ "room": DESK, "goal": "look" }))).await.ok();
    assert_eq!(own["trace_id"], secret["trace_id"]);
    let route = format!("/v1/tasks/{}/trace", text(&own["id"]));
    let has_call = |trace: &String| trace.contains("chat scripted");
    let trace =
        until("its spans have ended", async || Some(member.get(&route).await.body.to_string()).filter(has_call)).await;
    assert!(!trace.contains("vault") && !trace.contains(text(&secret["id"])), "{trace}");
    member.get(&format!("/v1/tasks/{}/trace", text(&secret["id"]))).await.refused(404, "not_found");
}
