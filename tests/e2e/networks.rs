//! Applying files to a live node, and finding the network that a request means.

use reqwest::Method;
use serde_json::{Value, json};

use crate::node::{DESK, Node, send, square, text};

fn without_desk(node: &Node) -> Value {
    let mut file = node.file();
    file["communities"][0]["rooms"].as_array_mut().unwrap().remove(0);
    file
}

#[tokio::test]
async fn an_applied_file_is_live_for_the_next_turn_of_an_old_conversation() {
    let node = Node::start().await;
    let id = node.root.greet(DESK).await;
    let mut file = node.file();
    file["communities"][0]["rooms"][0]["context"] = "NEW-FACT".into();
    assert_eq!(node.root.apply(&file, "?dry_run=true").await.ok()["changes"][0]["path"], DESK);
    node.root.chat(json!({ "conversation_id": id, "message": "hi" })).await.ok();
    assert!(node.model.last_prompt().contains("DESK-FACT"));

    assert_eq!(node.root.apply(&file, "").await.ok()["version"], 2);
    node.root.chat(json!({ "conversation_id": id, "message": "hi" })).await.ok();
    assert!(node.model.last_prompt().contains("NEW-FACT"));
    let again = node.root.apply(&file, "").await.ok();
    assert_eq!((&again["version"], &again["changes"]), (&json!(2), &json!([])));
}

#[tokio::test]
async fn a_room_with_a_turn_under_way_is_removed_only_when_told_to_cancel_it() {
    let node = Node::start().await;
    let api = node.root.clone();
    let turn = tokio::spawn(async move { api.chat(json!({ "room": DESK, "message": "hold on" })).await });
    node.model.until(|seen| seen.open == 1).await;
    for query in ["", "?dry_run=true"] {
        assert!(node.root.apply(&without_desk(&node), query).await.refused(409, "unfinished_work").contains(DESK));
    }
    node.root.delete("/v1/networks/acme").await.refused(409, "unfinished_work");
    assert_eq!(node.root.get("/v1/route?lon=10.5&lat=50.5").await.ok()["path"], DESK);

    node.root.apply(&without_desk(&node), "?cancel=true").await.ok();
    turn.await.unwrap().refused(409, "cancelled");
    node.model.until(|seen| seen.open == 0).await;
    assert_eq!(node.root.get("/v1/route?lon=10.5&lat=50.5").await.ok()["path"], "acme/west/lobby");
}

#[tokio::test]
async fn a_new_room_on_an_old_path_inherits_no_key_and_no_conversation() {
    let node = Node::start().await;
    let key = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    let id = node.root.greet(DESK).await;
    assert_eq!(key.chat(json!({ "message": "hi" })).await.ok()["room"], DESK);
    node.root.apply(&without_desk(&node), "").await.ok();
    node.root.apply(&node.file(), "").await.ok();

    key.chat(json!({ "room": DESK, "message": "hi" })).await.refused(404, "not_found");
    node.root.chat(json!({ "conversation_id": id, "message": "hi" })).await.refused(409, "room_removed");
    assert_eq!(node.root.column(&format!("/v1/conversations?room={DESK}"), "id").await, [""; 0]);
    assert_eq!(node.root.said(&id).await, ["hi", "re: hi"]);
}

#[tokio::test]
async fn an_edit_of_an_old_version_is_a_conflict() {
    let node = Node::start().await;
    let export = node.root.request(Method::GET, "/v1/networks/acme").send().await.unwrap();
    let tag = export.headers()["etag"].clone();
    let mut file: Value = export.json().await.unwrap();
    for (context, status) in [("mine", 200), ("yours", 409)] {
        file["context"] = context.into();
        let put = node.root.request(Method::PUT, "/v1/networks/acme").header("If-Match", &tag).json(&file);
        assert_eq!(send(put).await.status, status);
    }
    assert_eq!(node.root.get("/v1/networks/acme").await.ok()["context"], "mine");
}

#[tokio::test]
async fn a_map_of_many_chunks_survives_a_kill() {
    let mut node = Node::bare().await;
    let point = |step: u32| (f64::from(step % 40_000) / 40_000.0 * std::f64::consts::TAU).sin_cos();
    let ring: Vec<_> = (0..=40_000).map(point).map(|(sin, cos)| [10.0 + cos, 50.0 + sin]).collect();
    let mut file = node.file();
    file["communities"][0]["area"] = json!({ "type": "Polygon", "coordinates": [ring] });
    node.root.apply(&file, "").await.ok();
    let before = node.root.get("/v1/networks/acme").await.ok();
    node.crash().await;
    assert_eq!(node.root.get("/v1/networks/acme").await.ok(), before);
    assert_eq!(node.root.get("/v1/route?lon=9.3&lat=50.7").await.ok()["path"], DESK);
    node.root.get("/v1/route?lon=9.29&lat=50.71").await.refused(404, "outside_network");
}

#[tokio::test]
async fn the_network_may_be_left_out_where_the_key_or_the_point_leaves_one() {
    let node = Node::start().await;
    let rival = json!({ "network": "rival", "communities": [{ "id": "north", "area": square(10.0, 50.8) }] });
    node.root.apply(&rival, "").await.ok();
    let at = |lat| format!("/v1/route?lon=10.5&lat={lat}");
    assert_eq!(node.root.get(&at(51.5)).await.ok()["path"], "rival/north/lobby");
    assert!(node.root.get(&at(50.9)).await.refused(422, "network_needed").contains("acme, rival"));
    assert!(node.root.get(&at(53.0)).await.refused(404, "outside_network").contains("north"));
    for (query, is_swapped) in [("lon=51.5&lat=10.5", true), ("lon=60&lat=10.5", false)] {
        let said = node.root.get(&format!("/v1/route?{query}")).await.refused(404, "outside_network");
        assert_eq!(said.contains("look swapped"), is_swapped, "{said}");
    }
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    assert_eq!(guest.get(&at(50.9)).await.ok()["path"], DESK);
    guest.get("/v1/route").await.refused(422, "place_needed");

    node.root.apply(&json!({ "network": "me" }), "").await.ok();
    assert_eq!(node.root.get(&at(50.5)).await.ok()["path"], DESK);
    assert_eq!(node.root.get("/v1/route?network=me").await.ok()["path"], "me/home/lobby");
}

#[tokio::test]
async fn a_removed_network_takes_its_keys_and_conversations_with_it() {
    let node = Node::start().await;
    let admin = node.root.make_key(json!({ "role": "admin", "scope": "acme" })).await;
    let id = admin.greet(DESK).await;
    node.root.delete("/v1/networks/acme").await.ok();
    node.root.apply(&node.file(), "").await.ok();
    admin.get("/v1/rooms").await.refused(401, "unauthorized");
    node.root.get(&format!("/v1/conversations/{id}")).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_node_opens_no_file_that_a_client_names() {
    let node = Node::start().await;
    std::fs::write(node.home.path().join("map.geojson"), square(0.0, 0.0).to_string()).unwrap();
    let file = json!({ "network": "acme", "communities": [{ "id": "c", "area": { "file": "map.geojson" } }] });
    assert!(node.root.apply(&file, "").await.refused(422, "invalid_network").contains("never opens"));
}

#[tokio::test]
async fn topics_match_by_keyword_and_say_so_when_the_embedding_model_is_missing() {
    let node = Node::bare().await;
    let mut file = node.file();
    file.as_object_mut().unwrap().remove("embeddings");
    node.root.apply(&file, "").await.ok();
    assert_eq!(node.root.get("/v1/route?lon=10.5&lat=50.5&text=gold").await.ok()["path"], "acme/west/vault");
    let route = node.root.get("/v1/route?lon=10.5&lat=50.5&text=bullion").await.ok();
    assert!(route["path"] == DESK && text(&route["reason"]).contains("keyword only"), "{route}");
}
