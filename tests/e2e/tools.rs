//! Tool calls: what reaches the tool, what happens when it fails, and what a turn keeps of it.

use serde_json::json;

use crate::chat::{events, keyed};
use crate::model::script;
use crate::node::{DESK, Node, send, text};

fn calling(tool: &str) -> String {
    script(json!([[[tool, {}]]]))
}

#[tokio::test]
async fn a_call_carries_its_key_room_user_and_trace_and_bad_arguments_never_leave() {
    let parameters =
        json!({ "type": "object", "properties": { "order": { "type": "string" } }, "required": ["order"] });
    let node = Node::with(json!({}), json!({ "pay": { "parameters": parameters } })).await;
    let goal = script(json!([[["pay", { "order": 7 }], ["pay", { "order": "A7" }], ["wipe", {}]]]));
    let task = node.root.reaches(&node.root.submit(&goal, json!({ "user": "客 7" })).await, "done").await;
    let [effect] = &node.model.seen().effects[..] else { panic!("exactly one call must arrive") };
    assert_eq!(
        [&effect.body, effect.header("wardroom-room"), effect.header("wardroom-user")],
        [r#"{"order":"A7"}"#, DESK, "%E5%AE%A2%207"]
    );
    assert!(effect.header("traceparent").contains(text(&task["trace_id"])));

    let journal = node.root.get(&format!("/v1/tasks/{}/journal", text(&task["id"]))).await.ok();
    let ended: Vec<_> =
        journal["items"].as_array().unwrap().iter().filter(|entry| entry["type"] == "call_ended").collect();
    assert_eq!(
        ended.iter().map(|it| [text(&it["tool"]), text(&it["outcome"])]).collect::<Vec<_>>(),
        [["pay", "failed"], ["pay", "ok"], ["wipe", "denied"]]
    );
    assert_eq!(ended[1]["call"], effect.header("idempotency-key"));
}

#[tokio::test]
async fn a_failing_tool_is_retried_asked_about_or_reported_by_its_effect() {
    let tools = json!({ "flaky_safe": { "effect": "idempotent", "retries": 2 }, "flaky_once": {}, "fail": {} });
    let node = Node::with(json!({}), tools).await;
    for (tool, cause) in [("flaky_safe", "503"), ("fail", "400")] {
        let task = node.root.reaches(&node.root.submit(&calling(tool), json!({})).await, "done").await;
        assert!(
            text(&task["result"]).starts_with("results: Error: ") && text(&task["result"]).contains(cause),
            "{task}"
        );
    }
    let id = node.root.submit(&calling("flaky_once"), json!({})).await;
    let task = node.root.reaches(&id, "waiting").await;
    assert_eq!(task["waiting"][0]["kind"], "unknown_outcome");
    assert!(text(&task["waiting"][0]["detail"]["warning"]).contains("may still take effect"));
    assert_eq!(node.model.ran(), ["flaky_safe", "flaky_safe", "flaky_safe", "fail", "flaky_once"]);

    node.model.release();
    node.root.decide(&task, "retry", None).await.ok();
    assert_eq!(node.root.reaches(&id, "done").await["result"], "results: flaky_once ran");
    let effects = node.model.seen().effects;
    let keys: Vec<_> = effects.iter().map(|effect| effect.header("idempotency-key")).collect();
    assert!(keys[0] == keys[2] && keys[4] == keys[5] && keys[0] != keys[4]);
}

#[tokio::test]
async fn a_once_call_that_provably_never_left_needs_no_person() {
    let node = Node::with(json!({}), json!({ "pay": { "retries": 1 } })).await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    node.edit(|file| file["tools"]["pay"]["http"]["url"] = format!("http://{closed}/pay").into()).await;
    let id = node.root.submit(&calling("pay"), json!({})).await;
    assert!(text(&node.root.reaches(&id, "done").await["result"]).starts_with("results: Error: "));
    let kinds = node.root.column(&format!("/v1/tasks/{id}/journal"), "type").await;
    assert_eq!(kinds, ["reply", "call_started", "fault", "call_started", "call_ended", "reply", "ended"]);
}

#[tokio::test]
async fn revoking_a_key_stops_its_tasks_further_calls() {
    let node = Node::with(json!({}), json!({ "hold": {}, "pay": {}, "look": { "effect": "read" } })).await;
    let maker = node.root.post("/v1/keys", json!({ "role": "member", "scope": "acme" })).await.ok();
    let key = node.root.with_key(text(&maker["key"])).make_key(json!({ "role": "member" })).await;
    let id = key.submit(&script(json!([[["hold", {}], ["pay", {}], ["look", {}]]])), json!({})).await;
    node.model.until(|seen| seen.effects.len() == 1).await;
    node.root.delete(&format!("/v1/keys/{}", text(&maker["id"]))).await.ok();
    node.model.release();
    assert_eq!(text(&node.root.reaches(&id, "done").await["result"]).matches("has been revoked").count(), 2);
    assert_eq!(node.model.ran(), ["hold"]);
}

#[tokio::test]
async fn a_delegate_stays_under_the_first_keys_ceiling() {
    let agents = json!({ "assistant": { "capabilities": ["agent.cashier", "tasks.create"] }, "cashier": { "capabilities": ["pay"] }, "vault": {} });
    let node = Node::with(json!({ "agents": agents }), json!({ "pay": {} })).await;
    let to = |agent| json!({ "agent": agent, "goal": calling("pay") });
    let goal = script(
        json!([[["delegate", to("cashier")], ["delegate", to("vault")], ["create_tasks", { "tasks": [to("vault")] }]]]),
    );
    let capped = node
        .root
        .make_key(json!({ "role": "member", "scope": "acme", "capabilities": ["agent.cashier", "tasks.create"] }))
        .await;
    for (api, refusals, ran) in [(&capped, 3, 0), (&node.root, 2, 1)] {
        let task = api.reaches(&api.submit(&goal, json!({})).await, "done").await;
        assert_eq!(
            (text(&task["result"]).matches("Refused").count(), node.model.ran().len()),
            (refusals, ran),
            "{task}"
        );
    }
}

#[tokio::test]
async fn an_oversized_result_is_cut_short_for_the_model_and_kept_whole() {
    let node = Node::with(json!({}), json!({ "big": { "effect": "read" } })).await;
    let read = json!(["read_artifact", { "name": "result-0-0", "offset": 49_995 }]);
    let save = json!(["save_artifact", { "name": "report.md", "content": "# Total" }]);
    let id = node.root.submit(&script(json!([[["big", {}]], [read, save], "done"])), json!({})).await;
    let task = node.root.reaches(&id, "done").await;
    assert_eq!(
        task["artifacts"],
        json!([{ "name": "report.md", "bytes": 7 }, { "name": "result-0-0", "bytes": 50_000 }])
    );
    assert!(node.model.seen().requests.iter().all(|request| request["messages"].to_string().len() < 12_000));
    assert!(node.model.last_prompt().contains(r#""content":"56789""#));
    let whole =
        node.root.request(reqwest::Method::GET, &format!("/v1/tasks/{id}/artifacts/result-0-0")).send().await.unwrap();
    assert_eq!(whole.text().await.unwrap(), "0123456789".repeat(5000));

    let read = script(json!([[["read_artifact", { "task": id, "name": "report.md" }]]]));
    for (fields, result) in [(json!({ "depends_on": [id] }), "results: # Total"), (json!({}), "results: Refused")] {
        let task = node.root.reaches(&node.root.submit(&read, fields).await, "done").await;
        assert!(text(&task["result"]).starts_with(result), "{task}");
    }
}

#[tokio::test]
async fn a_turn_streams_its_calls_and_later_turns_remember_them() {
    let node = Node::with(json!({}), json!({ "look": { "effect": "read" } })).await;
    let message = script(json!([[["look", {}]], "found"]));
    let events = events(keyed(&node.root, "k", &json!({ "room": DESK, "message": message, "stream": true }))).await;
    assert_eq!(events.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["routed", "tool", "tool", "delta", "done"]);
    assert_eq!([&events[1].1["status"], &events[2].1["status"], &events[2].1["name"]], ["started", "ok", "look"]);

    let (id, journal) =
        (text(&events[0].1["conversation_id"]), format!("/v1/tasks/{}/journal", text(&events[0].1["turn_id"])));
    node.root.chat(json!({ "conversation_id": id, "message": "again" })).await.ok();
    assert!(node.model.last_prompt().contains("look ran"));
    assert_eq!(node.root.said(id).await, [&message, "found", "again", "re: again"]);
    assert_eq!(node.root.column(&journal, "type").await, ["reply", "call_ended", "reply", "ended"]);
}

#[tokio::test]
async fn a_turn_that_fails_after_an_effect_neither_repeats_nor_forgets_it() {
    let node = Node::with(json!({}), json!({ "pay": {} })).await;
    let [resent, dropped] = [node.root.greet(DESK).await, node.root.greet(DESK).await];
    let body = |id| json!({ "conversation_id": id, "message": script(json!([[["pay", {}]], "fail, then paid"])) });
    for id in [&resent, &dropped] {
        send(keyed(&node.root, id, &body(id))).await.refused(502, "model_failed");
    }
    node.model.release();
    assert_eq!(send(keyed(&node.root, &resent, &body(&resent))).await.ok()["reply"], "fail, then paid");
    node.root.chat(json!({ "conversation_id": dropped, "message": "well?" })).await.ok();
    assert!(node.model.last_prompt().contains("pay ran"));
    assert!(node.root.said(&dropped).await[3].contains("cut off"));
    assert_eq!(node.model.ran(), ["pay", "pay"]);
}

#[tokio::test]
async fn a_turn_killed_in_a_once_call_becomes_a_task_for_a_person() {
    let mut node = Node::with(json!({}), json!({ "hold": {} })).await;
    let body = json!({ "room": DESK, "message": calling("hold") });
    tokio::spawn(keyed(&node.root, "k", &body).send());
    node.model.until(|seen| seen.effects.len() == 1).await;
    node.crash().await;
    let turn = send(keyed(&node.root, "k", &body)).await.ok();
    let task = node.root.reaches(text(&turn["tasks"][0]), "waiting").await;
    node.root.decide(&task, "answer", Some("receipt 9")).await.ok();
    node.root.reaches(text(&task["id"]), "done").await;
    assert_eq!(node.root.said(text(&turn["conversation_id"])).await[2], "results: receipt 9");
    assert_eq!(node.model.ran(), ["hold"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_node_that_is_asked_to_stop_sees_its_calls_through() {
    let mut node = Node::with(json!({}), json!({ "hold": {} })).await;
    let id = node.root.submit(&calling("hold"), json!({})).await;
    node.model.until(|seen| seen.effects.len() == 1).await;
    node.terminate().await;
    node.model.release();
    assert!(node.process.wait().await.unwrap().success());
    assert_eq!(node.model.seen().requests.len(), 1);
    node.restart().await;
    assert_eq!(node.root.reaches(&id, "done").await["result"], "results: hold ran");
}

#[tokio::test]
async fn calls_after_one_in_doubt_wait_for_it_whatever_else_wakes_the_task() {
    let node = Node::with(json!({}), json!({ "refund": { "approval": true }, "flaky": {}, "ship": {} })).await;
    let id = node.root.submit(&script(json!([[["refund", {}], ["flaky", {}], ["ship", {}]]])), json!({})).await;
    node.root.decide(&node.root.reaches(&id, "waiting").await, "reject", None).await.ok();
    let task = node.root.reaches(&id, "waiting").await;
    assert_eq!(node.model.ran(), ["flaky"]);
    node.root.decide(&task, "answer", Some("it did")).await.ok();
    node.root.reaches(&id, "done").await;
    assert_eq!(node.model.ran(), ["flaky", "ship"]);
}

#[tokio::test]
async fn what_a_tool_returned_reaches_a_guest_only_through_the_agent() {
    let node = Node::with(json!({}), json!({ "big": { "effect": "read" }, "look": { "effect": "read" } })).await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme", "capabilities": ["big"] })).await;
    let id = guest.submit(&script(json!([[["big", {}]], "seen"])), json!({})).await;
    assert_eq!(guest.reaches(&id, "done").await["artifacts"], json!([]));
    assert!(!guest.get(&format!("/v1/tasks/{id}/journal")).await.ok().to_string().contains("0123456789"));
    guest.get(&format!("/v1/tasks/{id}/artifacts/result-0-0")).await.refused(404, "not_found");

    let conversation = guest.greet(DESK).await;
    node.root
        .chat(json!({ "conversation_id": conversation, "message": script(json!([[["look", {}]], "seen"])) }))
        .await
        .ok();
    guest.chat(json!({ "conversation_id": conversation, "message": "what was that?" })).await.ok();
    assert!(!node.model.last_prompt().contains("look ran"));
}

#[tokio::test]
async fn a_number_that_was_rounded_is_never_sent() {
    let node = Node::with(json!({}), json!({ "pay": {} })).await;
    let goal = r#"script [[["pay", {"to": [123456789012345678901]}], ["pay", {"to": 18446744073709551615}]]]"#;
    node.root.reaches(&node.root.submit(goal, json!({})).await, "done").await;
    let sent: Vec<_> = node.model.seen().effects.into_iter().map(|effect| effect.body).collect();
    assert_eq!(sent, [r#"{"to":18446744073709551615}"#]);
}

#[tokio::test]
async fn a_server_that_cannot_start_holds_up_tasks_which_say_why_and_not_chat() {
    let node = Node::start().await;
    node.edit(|file| {
        file["tools"] = json!({ "crm": { "mcp": { "command": ["/no/such/server"] } } });
        file["agents"] = json!({ "assistant": { "capabilities": ["crm"] } });
    })
    .await;
    node.root.greet(DESK).await;
    assert!(node.model.last_prompt().contains("cannot be reached just now: crm"));

    let id = node.root.submit("work", json!({})).await;
    let paused = loop {
        let task = node.root.get(&format!("/v1/tasks/{id}?wait=50ms")).await.ok();
        if !task["retry_at"].is_null() {
            break task;
        }
    };
    assert!(text(&paused["fault"]).contains("/no/such/server"), "{paused}");
    node.edit(|file| file["agents"] = json!({})).await;
    node.root.reaches(&id, "done").await;
}
