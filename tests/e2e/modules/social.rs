use super::*;

impl Api {
    /// Posts at the desk, and returns the post's route.
    async fn writes(&self, words: &str, more: Value) -> String {
        let post = self.post("/v1/posts", merged(json!({ "room": DESK, "text": words }), more)).await.ok();
        format!("/v1/posts/{}", text(&post["id"]))
    }

    async fn reads(&self, query: &str) -> Vec<String> {
        self.column(&format!("/v1/posts?room={DESK}{query}"), "text").await
    }
}

fn reply_to(route: &str) -> Value {
    json!({ "reply_to": route.rsplit('/').next() })
}

#[tokio::test]
async fn posts_are_replied_to_reacted_to_pinned_and_deleted() {
    let node = with_modules(json!({ "social": { "guests": "post" } }), json!({})).await;
    let (guest, member) = (node.root.key_of("guest").await, node.root.key_of("member").await);
    let (first, second) =
        (member.writes("first", json!({ "user": "ann" })).await, guest.writes("second", json!({})).await);
    let reply = guest.writes("reply", reply_to(&first)).await;
    member.writes("deeper", reply_to(&reply)).await;
    assert_eq!(guest.reads("").await, ["second", "first"]);
    assert_eq!(guest.column(&format!("{first}/replies"), "text").await, ["reply", "deeper"]);

    for (who, remove) in [(&guest, false), (&guest, false), (&member, false), (&member, true)] {
        who.post(&format!("{first}/reactions"), json!({ "reaction": "❤️", "remove": remove })).await.ok();
    }
    guest.post(&format!("{first}/reactions"), json!({ "reaction": "call me" })).await.refused(422, "invalid_request");
    for (reaction, status) in [("🇫🇷", 200), ("1️⃣", 200), ("⠁⠃", 422), ("👩🏽‍❤️‍💋‍👨🏿", 200), ("👍", 422)]
    {
        let reply = guest.post(&format!("{second}/reactions"), json!({ "reaction": reaction })).await;
        assert_eq!(reply.status, status, "{reaction} {reply:?}");
    }
    let elsewhere = merged(reply_to(&first), json!({ "room": VAULT, "text": "psst" }));
    node.root.post("/v1/posts", elsewhere).await.refused(422, "invalid_request");
    let seen = guest.get(&first).await.ok();
    assert_eq!(
        json!([seen["reactions"], seen["own_reactions"], seen["replies"], seen["user"]]),
        json!([{ "❤️": 1 }, ["❤️"], 2, null])
    );
    assert_eq!(member.get(&first).await.ok()["user"], "ann");

    guest.patch(&second, json!({ "pinned": true })).await.refused(403, "forbidden");
    member.patch(&first, json!({ "pinned": true })).await.ok();
    assert_eq!(guest.reads("&only=pinned").await, ["first"]);
    guest.delete(&first).await.refused(403, "forbidden");
    guest.delete(&second).await.ok();
    member.delete(&first).await.ok();
    assert_eq!((guest.reads("").await, guest.reads("&only=pinned").await), (vec![String::new()], vec![]));
}

#[tokio::test]
async fn what_is_pending_or_hidden_is_for_its_author_and_the_staff() {
    let node = with_modules(json!({ "social": { "guests": "post", "review": true } }), json!({})).await;
    let (author, other) = (node.root.key_of("guest").await, node.root.key_of("guest").await);
    let post = author.writes("buy now", json!({})).await;
    assert_eq!(
        other.has_agent_call("social__post", json!({ "text": "sneak" })).await,
        "It will be shown once the staff approve it."
    );
    assert_eq!((author.reads("").await, other.reads("").await), (vec!["buy now".to_owned()], vec!["sneak".to_owned()]));
    assert_eq!(node.root.reads("&only=review").await, ["sneak", "buy now"]);
    other.get(&format!("/v1/posts?room={DESK}&only=review")).await.refused(403, "forbidden");

    node.root.patch(&post, json!({ "state": "published" })).await.ok();
    let reply = node.root.writes("no", reply_to(&post)).await;
    other.post(&format!("{post}/reports"), json!({})).await.ok();
    assert_eq!(node.root.get(&post).await.ok()["reports"], 1);
    node.root.patch(&post, json!({ "state": "hidden" })).await.ok();
    assert_eq!(node.root.reads("&only=review").await, ["sneak"]);
    other.get(&reply).await.refused(404, "not_found");
    author.delete(&post).await.ok();
    for route in [post, reply] {
        other.get(&route).await.refused(404, "not_found");
    }
}

#[tokio::test]
async fn a_feed_keeps_to_its_place_and_its_audience() {
    let node = with_modules(json!({ "social": true }), json!({})).await;
    let (guest, desk) =
        (node.root.key_of("guest").await, node.root.make_key(json!({ "role": "member", "scope": DESK })).await);
    let secret = node.root.writes("secret", json!({ "room": VAULT })).await;
    let notice = node.root.writes("notice", json!({ "room": "acme/west" })).await;
    guest.get(&secret).await.refused(404, "not_found");
    guest.post("/v1/posts", json!({ "room": DESK, "text": "hi" })).await.refused(403, "forbidden");
    assert_eq!(desk.column("/v1/posts?room=acme/west", "text").await, ["notice"]);
    desk.delete(&notice).await.refused(403, "forbidden");
    assert!(guest.has_agent_call("social__read", json!({ "feed": "community" })).await.contains("notice"));
    // The key could read it, and the desk's agent could then repeat it at the desk.
    assert!(
        node.root
            .has_agent_call("social__read", json!({ "post": reply_to(&secret)["reply_to"] }))
            .await
            .contains("there is no post")
    );
    node.edit(|file| file["modules"]["social"] = json!({ "guests": "none" })).await;
    guest.get(&notice).await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_persons_post_wakes_the_agent_and_the_agents_own_wakes_nobody() {
    let node = with_modules(json!({ "social": { "wake": "assistant" } }), json!({})).await;
    let words = script(json!([[["social__post", { "text": "on it" }]]]));
    node.root.writes(&words, json!({})).await;
    node.root.reaches(&node.root.column("/v1/tasks", "id").await[0], "done").await;
    assert_eq!(node.root.column(&format!("/v1/posts?room={DESK}"), "by").await, ["agent", "staff"]);
    assert_eq!(node.root.column("/v1/tasks", "id").await.len(), 1);
}

#[tokio::test]
async fn a_guests_post_wakes_no_agent_that_is_closed_to_guests() {
    let node = with_modules(json!({ "social": { "guests": "post", "wake": "captain" } }), json!({})).await;
    node.root.key_of("guest").await.writes("a guest's", json!({})).await;
    node.root.writes("the staff's", json!({})).await;
    let goals = node.root.column("/v1/tasks", "goal").await;
    assert!(goals.len() == 1 && goals[0].ends_with("the staff's"), "{goals:?}");
}

#[tokio::test]
async fn a_staff_feed_stays_closed_when_the_staff_write_in_a_guests_conversation() {
    let node = with_modules(json!({ "social": true }), json!({})).await;
    node.edit(|file| {
        file["communities"][0]["rooms"].as_array_mut().unwrap().push(json!({ "id": "lobby", "audience": ["staff"] }));
    })
    .await;
    let staff = node.root.make_key(json!({ "role": "member", "scope": "acme", "audience": ["staff"] })).await;
    staff.post("/v1/posts", json!({ "room": "acme/west", "text": "rota" })).await.ok();
    let wish = json!({ "feed": "community" });
    assert!(staff.has_agent_call("social__read", wish.clone()).await.contains("rota"));
    let begun = node.root.key_of("guest").await.chat(json!({ "room": DESK, "message": "hi" })).await.ok();
    let turn =
        json!({ "conversation_id": begun["conversation_id"], "message": script(json!([[["social__read", wish]]])) });
    let reply = staff.chat(turn).await.ok();
    assert!(text(&reply["reply"]).contains("there is no feed"), "{reply}");
}
