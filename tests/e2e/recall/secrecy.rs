//! Ways in which a hidden or withdrawn text could still get out.

use super::*;
use crate::model::script;

async fn teach_staff(node: &Node) {
    let document =
        json!({ "scope": "acme", "title": "Refunds", "text": "The refund limit is SECRET.", "audience": ["staff"] });
    node.root.post("/v1/knowledge", document).await.ok();
}

#[tokio::test]
async fn staff_who_write_in_a_guests_conversation_bring_no_staff_documents_into_it() {
    let node = Node::able_to(&["knowledge.search"]).await;
    teach_staff(&node).await;
    node.root.teach("acme", "Terms", "A refund takes a week.").await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let staff = node.root.make_key(json!({ "role": "member", "scope": "acme", "audience": ["staff"] })).await;
    for message in ["A refund?".to_owned(), script(json!([[["search_knowledge", { "query": "refund" }]]]))] {
        let theirs = json!({ "conversation_id": guest.greet(DESK).await });
        let prompt = node.prompt_for(&staff, &message, theirs).await;
        assert!(prompt.contains("takes a week") && !prompt.contains("SECRET"), "{prompt}");
        assert!(node.prompt_for(&staff, &message, json!({})).await.contains("SECRET"));
    }
}

#[tokio::test]
async fn a_replacement_keeps_the_audience_unless_it_names_one() {
    let node = Node::start().await;
    teach_staff(&node).await;
    assert_eq!(node.root.teach("acme", " Refunds", "The limit is HIGHER.").await["audience"], json!(["staff"]));
    let opened = json!({ "scope": "acme", "title": "Refunds", "text": "No limit.", "audience": [] });
    assert_eq!(node.root.post("/v1/knowledge", opened).await.ok()["audience"], json!([]));
}

#[tokio::test]
async fn what_is_removed_during_a_run_leaves_its_later_prompts() {
    let keys = json!({ "agents": { "assistant": { "capabilities": ["memory.write", "hold"] } } });
    let node = Node::with(keys, json!({ "hold": { "effect": "read" } })).await;
    node.prompt_for(&node.root, &script(json!([[["remember", { "text": "Rides an XL-58." }]]])), json!({})).await;
    let document = node.root.teach("acme", "Parcels", "We hold a parcel for NINE days.").await;
    node.edit(|file| file["recall"] = json!({ "threshold": 0 })).await;
    let body = json!({ "room": DESK, "message": script(json!([[["hold", {}]]])) });
    let turn = tokio::spawn(send(node.root.request(Method::POST, "/v1/chat").json(&body)));
    node.model.until(|seen| !seen.effects.is_empty()).await;
    let shown = || ["NINE", "XL-58"].map(|it| node.model.last_prompt().contains(it));
    assert_eq!(shown(), [true, true]);

    node.root.delete(&format!("/v1/knowledge/{}", text(&document["id"]))).await.ok();
    node.root.delete(&format!("/v1/memories/{}", node.root.column("/v1/memories", "id").await[0])).await.ok();
    node.model.release();
    turn.await.unwrap().ok();
    assert_eq!(shown(), [false, false]);
}
