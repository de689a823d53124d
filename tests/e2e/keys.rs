//! Who may do what.

use reqwest::Method;
use serde_json::json;

use crate::node::{DESK, Node, send, text};

#[tokio::test]
async fn nothing_but_the_probes_is_open() {
    let node = Node::start().await;
    let real = node.root.make_key(json!({ "role": "admin", "scope": "acme" })).await.key;
    let tampered = format!("{}{}", &real[..real.len() - 1], if real.ends_with('0') { '1' } else { '0' });
    for key in ["", "wrong", &tampered] {
        for (method, path) in [
            (Method::GET, "/v1/networks"),
            (Method::GET, "/v1/networks/acme"),
            (Method::PUT, "/v1/networks/acme"),
            (Method::DELETE, "/v1/networks/acme"),
            (Method::GET, "/v1/networks/acme/route"),
            (Method::GET, "/v1/route"),
            (Method::GET, "/v1/rooms"),
            (Method::GET, "/v1/rooms/acme/west/desk"),
            (Method::POST, "/v1/chat"),
            (Method::GET, "/v1/conversations"),
            (Method::DELETE, "/v1/conversations/x"),
            (Method::GET, "/v1/conversations/x/messages"),
            (Method::GET, "/v1/networks/acme/events"),
            (Method::GET, "/v1/networks/acme/webhooks"),
            (Method::GET, "/v1/networks/acme/usage"),
            (Method::GET, "/v1/networks/acme/budgets"),
            (Method::GET, "/v1/tasks"),
            (Method::POST, "/v1/tasks"),
            (Method::GET, "/v1/tasks/x"),
            (Method::PATCH, "/v1/tasks/x"),
            (Method::GET, "/v1/tasks/x/journal"),
            (Method::GET, "/v1/tasks/x/artifacts/y"),
            (Method::POST, "/v1/tasks/x/decisions"),
            (Method::POST, "/v1/tasks/x/cancel"),
            (Method::POST, "/v1/tasks/x/retry"),
            (Method::GET, "/v1/keys"),
            (Method::POST, "/v1/keys"),
            (Method::DELETE, "/v1/keys/x"),
            (Method::GET, "/elsewhere"),
        ] {
            send(node.root.with_key(key).request(method, path)).await.refused(401, "unauthorized");
        }
        for probe in ["/healthz", "/readyz"] {
            node.root.with_key(key).get(probe).await.ok();
        }
    }
}

#[tokio::test]
async fn a_scope_is_whole_segments_and_an_audience_hides_its_rooms() {
    let node = Node::start().await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme/west" })).await;
    assert_eq!(guest.column("/v1/rooms", "path").await, [DESK, "acme/west/lobby"]);
    for room in ["acme/western/desk", "acme/western", "acme/west/vault"] {
        let detail = guest.chat(json!({ "room": room, "message": "hi" })).await.refused(404, "not_found");
        assert!(!detail.contains(&format!("did you mean `{room}")), "{detail}");
    }
    let gold = "/v1/route?lon=10.5&lat=50.5&text=gold";
    let staff = node.root.make_key(json!({ "role": "member", "scope": "acme", "audience": ["staff"] })).await;
    assert_eq!(
        [guest.get(gold).await.ok()["path"].clone(), staff.get(gold).await.ok()["path"].clone()],
        [DESK, "acme/west/vault"]
    );
}

#[tokio::test]
async fn a_conversation_is_seen_by_its_owner_and_by_members_of_its_room() {
    let node = Node::start().await;
    let key = |role, scope| node.root.make_key(json!({ "role": role, "scope": scope }));
    let (guest, other, member, outsider) = tokio::join!(
        key("guest", "acme"),
        key("guest", "acme"),
        key("member", "acme/west"),
        key("member", "acme/western")
    );
    let (own, secret) = (guest.greet(DESK).await, node.root.greet("acme/west/vault").await);
    for (api, seen) in [
        (&guest, vec![&own]),
        (&other, vec![]),
        (&member, vec![&own]),
        (&outsider, vec![]),
        (&node.root, vec![&secret, &own]),
    ] {
        assert_eq!(api.column("/v1/conversations", "id").await.iter().collect::<Vec<_>>(), seen);
        for id in [&own, &secret] {
            let status = if seen.contains(&id) { 200 } else { 404 };
            assert_eq!(api.get(&format!("/v1/conversations/{id}/messages")).await.status, status);
            assert_eq!(api.chat(json!({ "conversation_id": id, "message": "hi" })).await.status, status);
        }
    }
    let path = format!("/v1/conversations/{own}");
    member.delete(&path).await.refused(403, "forbidden");
    guest.delete(&path).await.ok();
    node.root.get(&path).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_named_user_sees_only_what_that_user_owns() {
    let node = Node::start().await;
    let backend = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    let id =
        backend.chat(json!({ "room": DESK, "user": "c-7", "message": "hi" })).await.ok()["conversation_id"].clone();
    backend.chat(json!({ "conversation_id": id, "user": "c-8", "message": "hi" })).await.refused(404, "not_found");
    backend.get(&format!("/v1/conversations/{}/messages?user=c-8", text(&id))).await.refused(404, "not_found");
    backend.get("/v1/conversations?user=").await.refused(422, "invalid_request");
    backend.greet(DESK).await;
    assert_eq!(backend.column("/v1/conversations?user=c-7", "id").await, [text(&id)]);
    let guest = backend.make_key(json!({ "role": "guest" })).await;
    guest.chat(json!({ "conversation_id": id, "user": "c-7", "message": "hi" })).await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_made_key_is_no_stronger_than_its_maker_and_is_revoked_with_it() {
    let mut node = Node::start().await;
    let made = node
        .root
        .post("/v1/keys", json!({ "role": "member", "scope": "acme/west", "capabilities": ["pay"] }))
        .await
        .ok();
    let member = node.root.with_key(text(&made["key"]));
    for stronger in [
        json!({ "role": "admin" }),
        json!({ "role": "operator", "scope": "acme" }),
        json!({ "role": "guest", "scope": "acme" }),
        json!({ "role": "guest", "audience": ["staff"] }),
        json!({ "role": "guest", "capabilities": ["wipe"] }),
    ] {
        member.post("/v1/keys", stronger).await.refused(403, "forbidden");
    }
    let guest = member.post("/v1/keys", json!({ "role": "guest", "expires": "30d" })).await.ok();
    assert_eq!((&guest["scope"], &guest["capabilities"]), (&json!("acme/west"), &json!(["pay"])));
    let peer = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    peer.delete(&format!("/v1/keys/{}", text(&made["id"]))).await.refused(404, "not_found");
    assert_eq!(member.column("/v1/keys", "id").await, [text(&made["id"]), text(&guest["id"])]);

    node.root.delete(&format!("/v1/keys/{}", text(&made["id"]))).await.ok();
    node.crash().await;
    assert!(
        node.root.with_key(text(&guest["key"])).get("/v1/rooms").await.refused(401, "unauthorized").contains("revoked")
    );
    assert_eq!(node.root.column("/v1/keys", "status").await, ["revoked", "revoked", "active"]);
}

#[tokio::test]
async fn a_secret_is_shown_once_and_only_its_hash_is_stored() {
    let node = Node::start().await;
    let body = json!({ "role": "guest", "scope": "acme", "name": "a label to look for" });
    let make = || send(node.root.request(Method::POST, "/v1/keys").header("Idempotency-Key", "k").json(&body));
    let made = make().await.ok();
    assert!(make().await.refused(409, "key_already_made").contains(text(&made["id"])));
    assert_eq!(node.root.get(&format!("/v1/keys/{}", text(&made["id"]))).await.ok().get("key"), None);

    let files = std::fs::read_dir(node.data().join("store/log")).unwrap();
    let journal: Vec<u8> = files
        .filter_map(|file| std::fs::read(file.unwrap().path()).ok())
        .flat_map(|mut bytes| {
            bytes.truncate(1 << 20);
            bytes
        })
        .collect();
    let holds = |words: &str| journal.windows(words.len()).any(|window| window == words.as_bytes());
    assert!(holds("a label to look for") && !holds(text(&made["key"]).rsplit('_').next().unwrap()));
}

#[tokio::test]
async fn an_admin_manages_one_network_and_names_no_url() {
    let node = Node::start().await;
    let admin = node.root.make_key(json!({ "role": "admin", "scope": "acme" })).await;
    let mut file = node.file();
    file["context"] = "NEW".into();
    admin.apply(&file, "").await.ok();
    file["models"]["default"]["base_url"] = format!("{}/other", node.model.url).into();
    assert!(admin.apply(&file, "").await.refused(403, "forbidden").contains("models.default"));
    admin.apply(&json!({ "network": "rival" }), "").await.refused(403, "forbidden");
    admin.delete("/v1/networks/acme").await.refused(403, "forbidden");
    for weak in [json!({ "role": "member", "scope": "acme" }), json!({ "role": "admin", "scope": "acme/west" })] {
        let weak = node.root.make_key(weak).await;
        weak.get("/v1/networks/acme").await.refused(403, "forbidden");
        weak.apply(&node.file(), "").await.refused(403, "forbidden");
    }

    let tenant = node.root.make_key(json!({ "role": "admin", "scope": "rival" })).await;
    tenant.apply(&json!({ "network": "rival" }), "").await.ok();
    assert_eq!(tenant.column("/v1/networks", "id").await, ["rival"]);
    tenant.get(&format!("/v1/rooms/{DESK}")).await.refused(404, "not_found");
}
