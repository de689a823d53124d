//! Whose a memory is, and how it ends.

use super::*;
use crate::model::script;

/// Has the agent call a tool at the desk, with `fields` added to the chat, and returns what it was told.
async fn call(api: &Api, tool: &str, arguments: Value, fields: Value) -> String {
    let mut body = json!({ "room": DESK, "message": script(json!([[[tool, arguments]]])) });
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    text(&api.chat(body).await.ok()["reply"]).to_owned()
}

async fn remember(api: &Api, words: &str, fields: Value) {
    assert_eq!(call(api, "remember", json!({ "text": words }), fields).await, "results: Remembered.");
}

#[tokio::test]
async fn a_memory_follows_its_person_through_one_network_and_reaches_nobody_else() {
    let mut node = Node::able_to(&["memory.write"]).await;
    let ada = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    remember(&ada, "Rides an XL-58.", json!({})).await;
    remember(&node.root, "Is the OPERATOR.", json!({})).await;
    remember(&node.root, "Likes TANDEMS.", json!({ "user": "bo" })).await;
    node.crash().await;
    let ada = node.root.with_key(&ada.key);
    let mut rival = node.file();
    rival["network"] = "rival".into();
    node.root.apply(&rival, "").await.ok();

    let told = async |api: &Api, fields: Value| {
        let prompt = node.prompt_for(api, "hello", fields).await;
        ["XL-58", "OPERATOR", "TANDEMS"].into_iter().filter(|it| prompt.contains(it)).collect::<String>()
    };
    assert_eq!(told(&ada, json!({ "room": "acme/western/desk" })).await, "XL-58");
    assert_eq!(told(&node.root, json!({ "user": "bo" })).await, "TANDEMS");
    assert_eq!(told(&node.root, json!({ "user": "cy" })).await, "");
    assert_eq!(told(&node.root, json!({ "user": "bo", "room": "rival/west/desk" })).await, "");
    let elsewhere = node.root.make_key(json!({ "role": "member", "scope": "acme/western" })).await;
    assert_eq!(told(&elsewhere, json!({ "user": "bo", "room": "acme/western/desk" })).await, "");
    assert!(elsewhere.column("/v1/memories?user=bo", "text").await.is_empty());
    assert_eq!(told(&node.root, json!({ "conversation_id": ada.greet(DESK).await })).await, "");
    node.root.reaches(&node.root.submit("Work.", json!({})).await, "done").await;
    assert!(!node.model.last_prompt().contains("OPERATOR"));
}

#[tokio::test]
async fn of_many_memories_the_relevant_ones_are_recalled() {
    let node = Node::able_to(&["memory.write"]).await;
    remember(&node.root, "Frame size is XL-58.", json!({})).await;
    let more: Value =
        (0..40).map(|number| json!(["remember", { "text": format!("Visited on day {number}.") }])).collect();
    node.root.chat(json!({ "room": DESK, "message": script(json!([more])) })).await.ok();
    let prompt = node.prompt_for(&node.root, "What is my frame size?", json!({})).await;
    assert!(prompt.contains("XL-58") && prompt.matches("</memory>").count() == 8, "{prompt}");
    assert!(!node.prompt_for(&node.root, "hello", json!({})).await.contains("XL-58"));
}

#[tokio::test]
async fn a_room_remembers_only_where_an_agent_is_granted_that() {
    let node = Node::able_to(&["memory.write"]).await;
    let lift = json!({ "text": "The LIFT is broken.", "about": "room" });
    assert!(call(&node.root, "remember", lift.clone(), json!({})).await.contains("memory.room"));
    node.edit(|file| file["agents"]["assistant"]["capabilities"] = json!(["memory.write", "memory.room"])).await;
    let capped = node.root.make_key(json!({ "role": "guest", "scope": "acme", "capabilities": ["memory.room"] })).await;
    assert!(call(&capped, "remember", json!({ "text": "My secret." }), json!({})).await.contains("memory.write"));
    call(&node.root, "remember", lift, json!({})).await;

    assert!(node.prompt_for(&capped, "hello", json!({})).await.contains("LIFT"));
    assert!(!node.prompt_for(&capped, "hello", json!({ "room": "acme/west/lobby" })).await.contains("LIFT"));
    capped.get(&format!("/v1/memories?room={DESK}")).await.refused(403, "forbidden");
    let [id] = &node.root.column(&format!("/v1/memories?room={DESK}"), "id").await[..] else { panic!() };
    capped.delete(&format!("/v1/memories/{id}")).await.refused(404, "not_found");
    assert_eq!(call(&node.root, "forget", json!({ "id": id }), json!({})).await, "results: Forgotten.");
    assert!(!node.prompt_for(&capped, "hello", json!({})).await.contains("LIFT"));
}

#[tokio::test]
async fn people_list_and_delete_their_own_and_a_rehearsal_leaves_none() {
    let node = Node::able_to(&["memory.write"]).await;
    let guest = async || node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let (ada, bo) = (guest().await, guest().await);
    remember(&ada, "One.", json!({})).await;
    remember(&ada, "Two.", json!({})).await;
    remember(&node.root, "Rehearsed.", json!({ "rehearsal": {} })).await;
    assert_eq!(ada.column("/v1/memories", "text").await, ["Two.", "One."]);
    assert!(
        bo.column("/v1/memories", "id").await.is_empty() && node.root.column("/v1/memories", "id").await.is_empty()
    );

    let id = &ada.column("/v1/memories", "id").await[0];
    bo.delete(&format!("/v1/memories/{id}")).await.refused(404, "not_found");
    assert!(call(&bo, "forget", json!({ "id": id }), json!({})).await.contains("no memory with that id"));
    ada.delete(&format!("/v1/memories/{id}")).await.ok();
    assert_eq!(ada.column("/v1/memories", "text").await, ["One."]);
    ada.delete("/v1/networks/acme/people/me").await.ok();
    assert!(
        ada.column("/v1/memories", "id").await.is_empty() && ada.column("/v1/conversations", "id").await.is_empty()
    );
    assert_eq!(bo.column("/v1/conversations", "id").await.len(), 1);
}

#[tokio::test]
async fn deleting_a_person_removes_their_memories_and_conversations() {
    let node = Node::able_to(&["memory.write"]).await;
    for user in ["ada/1", "bo"] {
        remember(&node.root, "Rides an XL-58.", json!({ "user": user })).await;
    }
    for grant in [json!({ "role": "guest", "scope": "acme" }), json!({ "role": "admin", "scope": "acme/west" })] {
        node.root.make_key(grant).await.delete("/v1/networks/acme/people/user:bo").await.refused(403, "forbidden");
    }
    assert!(node.cli(&["memory", "list", "--user", "ada/1"]).await.out.contains("Rides an XL-58."));
    assert_eq!(node.cli(&["memory", "erase", "--user", "ada/1"]).await.status, 0);
    assert_eq!(node.cli(&["memory", "list", "--user", "ada/1"]).await.out.trim(), "No memories.");
    assert_eq!(node.root.column("/v1/conversations", "user").await, ["bo"]);
    assert!(!node.prompt_for(&node.root, "What do I ride?", json!({ "user": "ada/1" })).await.contains("XL-58"));
    assert_eq!(node.root.column("/v1/memories?user=bo", "text").await.len(), 1);
}
