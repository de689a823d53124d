//! A conversation leaves the lobby, moves between rooms, and passes to the staff and back.

use reqwest::Method;
use serde_json::{Value, json};

use crate::model::script;
use crate::node::{Api, DESK, Node, send, square, text};

const VAULT: &str = "acme/west/vault";

async fn start() -> Node {
    let capabilities = ["conversation.transfer", "conversation.staff", "tasks.create"];
    let node = Node::with(json!({ "agents": { "assistant": { "capabilities": capabilities } } }), json!({})).await;
    let corner = json!({ "circle": { "lon": 21.9, "lat": 50.9, "radius_m": 100 } });
    let rooms = json!([
        { "id": "repairs", "topics": ["brakes"] },
        { "id": "billing", "topics": ["refund"] },
        { "id": "pier", "topics": ["ferry"], "area": corner },
        { "id": "safe", "topics": ["gold"], "audience": ["staff"] },
    ]);
    let east = json!({ "id": "east", "area": square(21.0, 50.0), "rooms": rooms });
    node.edit(|file| file["communities"].as_array_mut().unwrap().push(east)).await;
    node
}

impl Api {
    async fn write(&self, conversation: &str, message: &str) -> Value {
        self.chat(json!({ "conversation_id": conversation, "message": message })).await.ok()
    }

    async fn pass(&self, conversation: &str, action: &str, body: Value) -> crate::node::Reply {
        self.post(&format!("/v1/conversations/{conversation}/{action}"), body).await
    }

    /// Sends a chat under an idempotency key.
    async fn chat_once(&self, key: &str, body: &Value) -> crate::node::Reply {
        send(self.request(Method::POST, "/v1/chat").header("idempotency-key", key).json(body)).await
    }

    async fn handovers(&self) -> Vec<Value> {
        let events = self.get("/v1/networks/acme/events?type=conversation.*").await.ok();
        let shown = |it: &Value| json!([it["type"], it["room"], it["handover"]["reason"]]);
        events["items"].as_array().unwrap().iter().map(shown).collect()
    }
}

#[tokio::test]
async fn hello_leaves_the_lobby_once_for_a_room_that_covers_its_place_and_admits_its_owner() {
    let node = start().await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let first = guest.chat(json!({ "location": { "lon": 21.5, "lat": 50.5 }, "message": "Hello" })).await.ok();
    let id = text(&first["conversation_id"]);
    assert_eq!(node.root.write(id, "gold").await["room"], "acme/east/lobby");
    for (message, room) in
        [("The ferry?", "lobby"), ("gold", "lobby"), ("My brakes squeak", "repairs"), ("A refund", "repairs")]
    {
        assert_eq!(guest.write(id, message).await["room"], format!("acme/east/{room}"), "{message}");
    }
    assert!(node.model.last_prompt().contains("re: Hello"));
    assert_eq!(node.root.column("/v1/conversations?room=acme/east/repairs", "id").await, [id]);
    assert!(node.root.column("/v1/conversations?room=acme/east/lobby", "id").await.is_empty());

    assert_eq!(guest.write(&guest.greet("acme/east").await, "The ferry?").await["room"], "acme/east/pier");
    assert_eq!(guest.write(&guest.greet("acme/east/lobby").await, "My brakes").await["room"], "acme/east/lobby");
}

#[tokio::test]
async fn a_transfer_stays_within_the_scope_and_audience_of_the_owner_and_of_whoever_makes_it() {
    let node = start().await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme/west" })).await;
    let id = &guest.greet(DESK).await;
    for room in [VAULT, "acme/east/billing"] {
        assert!(
            node.root.pass(id, "transfer", json!({ "room": room })).await.refused(403, "forbidden").contains("owner")
        );
        let by_agent = node.root.write(id, &script(json!([[["transfer", { "room": room, "reason": "x" }]]]))).await;
        assert!(by_agent["room"] == DESK && text(&by_agent["reply"]).contains("can enter no room"), "{by_agent}");
    }
    guest.pass(id, "transfer", json!({ "room": "acme/west/lobby" })).await.refused(403, "forbidden");
    let stranger = node.root.make_key(json!({ "role": "member", "scope": "acme/east" })).await;
    stranger.pass(id, "transfer", json!({ "room": "acme/east" })).await.refused(404, "not_found");
    stranger
        .pass(&node.root.greet("acme/east/billing").await, "transfer", json!({ "room": DESK }))
        .await
        .refused(404, "not_found");

    let moved = node.root.pass(id, "transfer", json!({ "room": "acme/west/lobby", "reason": "WRONG-DESK" })).await.ok();
    assert_eq!((text(&moved["room"]), text(&moved["handover"]["from"])), ("acme/west/lobby", DESK));
    assert_eq!(guest.write(id, "So?").await["room"], "acme/west/lobby");
    assert!(node.model.last_prompt().contains("WRONG-DESK") && node.model.last_prompt().contains("re: hi"));
    let back =
        guest.write(id, &script(json!([[["transfer", { "room": "desk", "reason": "Right after all." }]]]))).await;
    assert_eq!((text(&back["room"]), text(&guest.write(id, "And?").await["room"])), (DESK, DESK));
    let kind = "conversation.transferred";
    assert_eq!(
        node.root.handovers().await,
        [json!([kind, "acme/west/lobby", "WRONG-DESK"]), json!([kind, DESK, "Right after all."])]
    );
    assert_eq!(guest.handovers().await[0], json!([kind, "acme/west/lobby", null]));
}

#[tokio::test]
async fn staff_are_called_and_answer_and_hand_back_and_the_agent_knows_what_was_said() {
    let mut node = start().await;
    let id = &node.root.greet(DESK).await;
    let called =
        node.root.write(id, &script(json!([[["call_staff", { "reason": "Is upset." }]], "Someone is coming."]))).await;
    assert_eq!((text(&called["reply"]), text(&called["mode"])), ("Someone is coming.", "human"));
    node.root.greet(DESK).await;
    node.crash().await;
    assert_eq!(node.root.column("/v1/conversations?mode=human", "id").await, [id.as_str()]);
    assert!(node.cli(&["conversation", "list", "--mode", "human"]).await.out.contains("Is upset."));

    let calls = node.model.seen().requests.len();
    let once = async |path: &str, body: Value| {
        send(node.root.request(Method::POST, path).header("idempotency-key", "k").json(&body)).await.ok()
    };
    let (messages, mode) = (format!("/v1/conversations/{id}/messages"), format!("/v1/conversations/{id}/mode"));
    for _ in 0..2 {
        assert_eq!(
            once("/v1/chat", json!({ "conversation_id": id, "message": "ORDER-17" })).await["reply"],
            Value::Null
        );
        assert_eq!(once(&messages, json!({ "content": "STAFF-WORDS" })).await["role"], "assistant");
    }
    assert_eq!(
        (&node.root.said(id).await[4..], node.model.seen().requests.len()),
        (&["ORDER-17", "STAFF-WORDS"].map(String::from)[..], calls)
    );
    assert!(node.cli(&["conversation", "show", id]).await.out.contains("staff   STAFF-WORDS"));

    assert_eq!(once(&mode, json!({ "mode": "agent" })).await["mode"], "agent");
    assert_eq!(node.root.write(id, "Thanks").await["reply"], "re: Thanks");
    let prompt = node.model.last_prompt();
    assert!(
        prompt.contains("ORDER-17") && prompt.contains("staff wrote this, in your place:] STAFF-WORDS"),
        "{prompt}"
    );
    assert_eq!(node.cli(&["conversation", "mode", id, "human"]).await.status, 0);
    assert_eq!(once(&mode, json!({ "mode": "agent" })).await["mode"], "human");
    let kinds: Vec<_> = node.root.handovers().await.iter().map(|it| text(&it[0])[13..].to_owned()).collect();
    assert_eq!(kinds, ["staff_called", "mode_changed", "mode_changed"]);

    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let own = &guest.greet(DESK).await;
    guest.pass(own, "messages", json!({ "content": "I am the manager." })).await.refused(403, "forbidden");
    guest.pass(own, "mode", json!({ "mode": "human" })).await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_turn_under_way_finishes_and_one_in_line_follows_its_conversation() {
    for (action, body, room, reply) in [
        ("transfer", json!({ "room": "acme/east/billing" }), "acme/east/billing", json!("re: second")),
        ("mode", json!({ "mode": "human" }), DESK, Value::Null),
    ] {
        let node = start().await;
        let id = &node.root.greet(DESK).await;
        let meanwhile = async {
            node.model.until(|seen| seen.open == 1).await;
            let staff = async {
                // Most often the second message is in line by now. Either order must give the same result.
                node.root.said(id).await;
                node.root.pass(id, action, body).await.ok();
                node.model.release();
            };
            tokio::join!(node.root.write(id, "second"), staff).0
        };
        let (first, second) = tokio::join!(node.root.write(id, "hold on"), meanwhile);
        assert_eq!((text(&first["reply"]), text(&second["room"]), &second["reply"]), ("re: hold on", room, &reply));
        let said = node.root.said(id).await;
        assert!(
            ["hold on", "re: hold on", "second"].iter().all(|it| said.iter().filter(|said| said == it).count() == 1),
            "{said:?}"
        );
    }
}

#[tokio::test]
async fn the_staff_read_a_message_whose_turn_failed_after_calling_them() {
    let node = start().await;
    let message = script(json!([[["call_staff", { "reason": "Is upset." }]], "fail"]));
    let request = json!({ "room": DESK, "message": message });
    node.root.chat_once("k", &request).await.refused(502, "model_failed");
    let [id] = &node.root.column("/v1/conversations?mode=human", "id").await[..] else { panic!("it is not listed") };
    let calls = node.model.seen().requests.len();
    let repeat = node.root.chat_once("k", &request).await.ok();
    assert_eq!((text(&repeat["conversation_id"]), &repeat["reply"]), (id.as_str(), &Value::Null));
    assert_eq!(node.root.said(id).await, [&message, "I could not finish this, because it was cut off."]);
    assert_eq!(node.model.seen().requests.len(), calls);

    node.root
        .chat(json!({ "conversation_id": id, "message": "x", "rehearsal": {} }))
        .await
        .refused(422, "invalid_request");
}

#[tokio::test]
async fn taking_over_closes_a_turn_that_failed_after_using_a_tool() {
    let node = start().await;
    let id = &node.root.greet(DESK).await;
    let message = script(json!([[["transfer", { "room": "lobby" }]], "fail"]));
    let request = json!({ "conversation_id": id, "message": message });
    node.root.chat_once("k", &request).await.refused(502, "model_failed");
    node.root.pass(id, "mode", json!({ "mode": "human" })).await.ok();
    assert_eq!(node.root.said(id).await[2], message);
    let calls = node.model.seen().requests.len();
    assert_eq!(node.root.chat_once("k", &request).await.ok()["reply"], Value::Null);
    assert_eq!((node.root.said(id).await.len(), node.model.seen().requests.len()), (4, calls));
}

#[tokio::test]
async fn a_repeat_of_a_failed_message_is_answered_once_where_its_conversation_now_is() {
    let node = start().await;
    let id = &node.root.greet(DESK).await;
    let request = json!({ "conversation_id": id, "message": "fail" });
    node.root.chat_once("k", &request).await.refused(502, "model_failed");
    node.root.pass(id, "transfer", json!({ "room": "acme/east/billing" })).await.ok();
    node.model.release();
    let (first, second) = tokio::join!(node.root.chat_once("k", &request), node.root.chat_once("k", &request));
    assert_eq!(first.ok()["turn_id"], second.ok()["turn_id"]);
    assert!(node.model.last_prompt().contains("(acme/east/billing)"), "{}", node.model.last_prompt());
    assert_eq!(node.root.said(id).await[2..], ["fail", "re: fail"]);

    node.edit(|file| {
        let east = file["communities"].as_array_mut().unwrap().iter_mut().find(|it| it["id"] == "east").unwrap();
        (east["id"], east["was"]) = (json!("north"), json!("east"));
    })
    .await;
    assert_eq!(node.root.chat_once("k", &request).await.ok()["room"], "acme/north/billing");
}

#[tokio::test]
async fn an_agent_moves_a_conversation_as_it_calls_the_staff_but_not_once_they_have_it() {
    let node = start().await;
    let transfer = json!(["transfer", { "room": "acme/east/billing" }]);
    let both = script(json!([[["call_staff", {}], transfer]]));
    let called = node.root.write(&node.root.greet(DESK).await, &both).await;
    assert_eq!([&called["room"], &called["mode"]], ["acme/east/billing", "human"]);

    node.edit(|file| {
        file["tools"] = json!({ "hold": node.model.tool("hold", json!({})) });
        file["agents"]["assistant"]["capabilities"] = json!(["hold", "conversation.transfer"]);
    })
    .await;
    let (id, late) = (&node.root.greet(DESK).await, script(json!([[["hold", {}]], [transfer]])));
    let take_over = async {
        node.model.until(|seen| !seen.effects.is_empty()).await;
        node.root.pass(id, "mode", json!({ "mode": "human" })).await.ok();
        node.model.release();
    };
    let (turn, ()) = tokio::join!(node.root.write(id, &late), take_over);
    assert!(turn["room"] == DESK && text(&turn["reply"]).contains("taken over"), "{turn}");
}

#[tokio::test]
async fn a_task_that_a_chat_made_answers_in_its_conversation_wherever_that_has_gone() {
    let node = start().await;
    let wish = script(json!([[["create_tasks", { "tasks": [{ "key": "a", "goal": "hold the parcel" }] }]], "On it."]));
    let turn = node.root.chat(json!({ "room": DESK, "user": "ada", "message": wish })).await.ok();
    let (id, task) = (text(&turn["conversation_id"]), text(&turn["tasks"][0]));
    node.root.pass(id, "transfer", json!({ "room": "acme/east/billing" })).await.ok();
    node.model.release();
    node.root.reaches(task, "done").await;
    let events = node.root.get("/v1/networks/acme/events?type=message.created&user=ada").await.ok();
    let told = &events["items"][2];
    assert_eq!([&told["conversation_id"], &told["room"], &told["user"]], [id, "acme/east/billing", "ada"]);
    assert_eq!([&told["message"]["content"], &told["message"]["task_id"]], ["re: hold the parcel", task]);
}

#[tokio::test]
async fn the_staffs_reason_reaches_the_agents_next_turn_whatever_comes_between() {
    let node = start().await;
    let (human, agent) = (("mode", json!({ "mode": "human" })), ("mode", json!({ "mode": "agent" })));
    let to = |room: &str| ("transfer", json!({ "room": room, "reason": "WRONG-DESK" }));
    for steps in [
        vec![to("acme/east/billing"), ("messages", json!({ "content": "I have moved you." }))],
        vec![to("acme/east")],
        vec![human, to("acme/east/billing"), agent],
    ] {
        let id = &node.root.greet(DESK).await;
        for (action, body) in steps {
            node.root.pass(id, action, body).await.ok();
        }
        for is_first in [true, false] {
            assert_eq!(node.root.write(id, "A refund").await["room"], "acme/east/billing");
            assert_eq!(node.model.last_prompt().contains("WRONG-DESK"), is_first);
        }
    }
}

#[tokio::test]
async fn the_result_of_a_task_that_ends_before_its_turn_follows_that_turn() {
    let node = start().await;
    node.edit(|file| {
        file["tools"] = json!({ "hold": node.model.tool("hold", json!({})) });
        file["agents"]["assistant"]["capabilities"] = json!(["hold", "tasks.create"]);
    })
    .await;
    let create = json!(["create_tasks", { "tasks": [{ "key": "a", "goal": "quick" }] }]);
    let (id, wish) = (&node.root.greet(DESK).await, script(json!([[create], [["hold", {}]], "On it."])));
    let meanwhile = async {
        node.model.until(|seen| !seen.effects.is_empty()).await;
        node.root.reaches(&node.root.column("/v1/tasks", "id").await[0], "done").await;
        node.model.release();
    };
    tokio::join!(node.root.write(id, &wish), meanwhile);
    assert_eq!(node.root.said(id).await[2..], [&wish, "On it.", "re: quick"]);
    assert_eq!(node.root.get(&format!("/v1/conversations/{id}/messages")).await.ok()["items"][4]["outcome"], "done");
}

#[tokio::test]
async fn a_clerk_writes_as_themselves_and_only_the_backend_reads_on_once_the_room_is_gone() {
    let node = start().await;
    let member = json!({ "role": "member", "scope": "acme" });
    let (backend, clerk) = (node.root.make_key(member.clone()).await, node.root.make_key(member).await);
    let first = backend.chat(json!({ "room": "acme/east/billing", "user": "ada", "message": "hi" })).await.ok();
    let id = text(&first["conversation_id"]);
    backend.write(id, "again").await;
    clerk.write(id, "a note").await;
    let messages = format!("/v1/conversations/{id}/messages?user=ada");
    let said = backend.get(&messages).await.ok();
    assert!(said["items"][2]["author"].is_null() && said["items"][4]["author"].is_string(), "{said}");

    clerk.pass(id, "mode", json!({ "mode": "human" })).await.ok();
    let removed = node.root.apply(&node.file(), "").await.ok();
    assert!(removed["warnings"].to_string().contains("acme/east/billing ends 1 conversation"), "{removed}");
    assert_eq!(backend.get(&messages).await.ok(), said);
    let feed = "/v1/networks/acme/events?type=message.created&user=ada";
    assert_eq!([backend.column(feed, "type").await.len(), clerk.column(feed, "type").await.len()], [6, 0]);
    clerk.get(&messages).await.refused(404, "not_found");
    backend.get(&messages.replace("ada", "bob")).await.refused(404, "not_found");
}
