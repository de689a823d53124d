//! Cards: their order, their limits, and how they end.

use reqwest::Method;
use serde_json::{Value, json};

use crate::model::script;
use crate::node::{DESK, Node, send, text};

fn goals(node: &Node) -> Vec<String> {
    node.model.seen().requests.iter().map(|request| text(&request["messages"][1]["content"]).to_owned()).collect()
}

#[tokio::test]
async fn higher_priority_runs_first_and_a_full_room_starves_neither_another_room_nor_a_chat() {
    let node = Node::with(json!({ "max_tasks": 1 }), json!({})).await;
    node.root.submit("hold on", json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    let mut ids = Vec::new();
    for (goal, priority) in [("low", -1), ("first", 0), ("high", 5), ("second", 0), ("raised", -9)] {
        ids.push(node.root.submit(goal, json!({ "priority": priority })).await);
    }
    send(node.root.request(Method::PATCH, &format!("/v1/tasks/{}", ids[4])).json(&json!({ "priority": 9 }))).await.ok();
    node.root.reaches(&node.root.submit("elsewhere", json!({ "room": "acme/western/desk" })).await, "done").await;
    node.root.greet(DESK).await;
    assert_eq!(node.root.column("/v1/tasks?state=queued", "id").await, ids);

    node.model.release();
    node.root.reaches(&ids[0], "done").await;
    assert_eq!(goals(&node), ["hold on", "elsewhere", "hi", "raised", "high", "first", "second", "low"]);
}

#[tokio::test]
async fn tasks_leave_part_of_a_model_for_chat() {
    let node = Node::start().await;
    node.edit(|file| file["models"]["default"]["concurrency"] = 4.into()).await;
    for _ in 0..8 {
        node.root.submit("hold on", json!({})).await;
    }
    node.model.until(|seen| seen.open == 3).await;
    node.root.greet(DESK).await;
    assert_eq!(node.model.seen().requests.len(), 4);
}

#[tokio::test]
async fn a_broken_dependency_waits_for_a_person_or_for_its_own_retry() {
    let node = Node::start().await;
    let first = node.root.submit("fail for now", json!({})).await;
    let failed = node.root.reaches(&first, "failed").await;
    assert!(text(&failed["error"]).contains("the model is unwell"), "{failed}");
    let after = json!({ "depends_on": [first] });
    let mut waiting = Vec::new();
    for goal in ["without", "given up", "patient"] {
        waiting.push(node.root.reaches(&node.root.submit(goal, after.clone()).await, "waiting").await);
    }
    node.root.decide(&waiting[0], "approve", None).await.ok();
    assert!(text(&node.root.reaches(text(&waiting[0]["id"]), "done").await["result"]).contains("go on without it"));
    assert_eq!(node.root.decide(&waiting[1], "reject", None).await.ok()["state"], "failed");

    node.model.release();
    node.root.post(&format!("/v1/tasks/{first}/retry"), json!({})).await.ok();
    assert!(text(&node.root.reaches(text(&waiting[2]["id"]), "done").await["result"]).contains("re: fail for now"));
    node.root.post(&format!("/v1/tasks/{first}/retry"), json!({})).await.refused(409, "wrong_state");
}

#[tokio::test]
async fn a_cycle_is_refused_whoever_would_make_it() {
    let node = Node::with(json!({}), json!({})).await;
    let gate = node.root.submit("hold on", json!({})).await;
    let a = node.root.submit("a", json!({ "depends_on": [gate] })).await;
    let b = node.root.submit("b", json!({ "depends_on": [a] })).await;
    let edit = node.root.request(Method::PATCH, &format!("/v1/tasks/{a}")).json(&json!({ "depends_on": [b] }));
    send(edit).await.refused(422, "dependency_cycle");

    let card = |key, after| json!({ "key": key, "goal": key, "depends_on": [after] });
    let cards = json!({ "tasks": [{ "key": "x", "goal": "x" }, card("y", "z"), card("z", "y")] });
    let turn =
        node.root.chat(json!({ "room": DESK, "message": script(json!([[["create_tasks", cards]]])) })).await.ok();
    assert!(text(&turn["reply"]).contains("cycle") && turn["tasks"] == json!([]), "{turn}");
    assert_eq!(node.root.column("/v1/tasks", "id").await, [gate, a, b]);
}

#[tokio::test]
async fn a_deadline_stops_the_call_in_flight() {
    let node = Node::start().await;
    let id = node.root.submit("hold on", json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    send(node.root.request(Method::PATCH, &format!("/v1/tasks/{id}")).json(&json!({ "deadline": "200ms" }))).await.ok();
    assert_eq!(node.root.reaches(&id, "failed").await["error"], "its deadline passed");
    node.model.until(|seen| seen.open == 0).await;
}

#[tokio::test]
async fn a_task_rides_out_an_outage_of_its_model_and_of_its_node() {
    let mut node = Node::start().await;
    let id = node.root.submit("flaky at first", json!({})).await;
    let journal = node.root.get(&format!("/v1/tasks/{id}/journal?wait=50s")).await.ok();
    assert_eq!(journal["items"][0]["type"], "fault");
    node.crash().await;
    node.model.release();
    assert_eq!(node.root.reaches(&id, "done").await["result"], "re: flaky at first");
}

#[tokio::test]
async fn a_run_stops_at_its_step_limit_and_when_it_repeats_itself() {
    let agents = json!({ "assistant": { "capabilities": ["look"], "max_steps": 5 } });
    let node = Node::with(json!({ "agents": agents }), json!({ "look": { "effect": "read" } })).await;
    for (step, cause, calls) in [(1, "limit of 5", 5), (0, "repeating", 8)] {
        let replies: Value = (0..20).map(|n| json!([["look", { "at": n * step }]])).collect();
        let task = node.root.reaches(&node.root.submit(&script(replies), json!({})).await, "failed").await;
        assert!(text(&task["error"]).contains(cause), "{task}");
        assert_eq!(node.model.ran().len(), calls);
    }
}

#[tokio::test]
async fn a_result_is_held_to_its_schema_with_a_few_repairs() {
    let node = Node::start().await;
    let schema = json!({ "output_schema": { "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] } });
    let mended =
        node.root.submit(&script(json!(["seven", "{\"n\": \"7\"}", "```json\n{\"n\": 7}\n```"])), schema.clone()).await;
    assert_eq!(node.root.reaches(&mended, "done").await["result"], json!({ "n": 7 }));
    let hopeless = node.root.submit(&script(json!(["a", "b", "c", "d", "e", "f"])), schema).await;
    assert!(text(&node.root.reaches(&hopeless, "failed").await["error"]).contains("not JSON"));
    assert_eq!(node.model.seen().requests.len(), 3 + 4);
}

#[tokio::test]
async fn a_delegate_needs_no_slot_of_its_parents_and_has_a_depth_limit() {
    let node = Node::with(json!({ "max_tasks": 1 }), json!({})).await;
    let nested = |depth| {
        (0..depth)
            .fold("leaf".to_owned(), |goal, _| script(json!([[["delegate", { "agent": "assistant", "goal": goal }]]])))
    };
    let task = node.root.reaches(&node.root.submit(&nested(2), json!({})).await, "done").await;
    assert_eq!(task["result"], "results: results: re: leaf");
    let task = node.root.reaches(&node.root.submit(&nested(6), json!({})).await, "done").await;
    assert!(text(&task["result"]).contains("Refused: there may be at most 4 levels"), "{task}");

    let turn = node.root.chat(json!({ "room": DESK, "message": nested(1) })).await.ok();
    assert_eq!((text(&turn["reply"]), turn["tasks"].as_array().unwrap().len()), ("results: re: leaf", 1));
}

#[tokio::test]
async fn cancelling_reaches_children_and_their_calls_in_flight() {
    let node = Node::with(json!({}), json!({ "hold": { "effect": "idempotent" } })).await;
    let child = script(json!([[["hold", {}]]]));
    let calls = json!([["create_tasks", { "tasks": [{ "key": "a", "goal": child }] }], ["delegate", { "agent": "assistant", "goal": child }]]);
    let id = node.root.submit(&script(json!([calls])), json!({})).await;
    node.model.until(|seen| seen.effects.len() == 2).await;
    node.root.post(&format!("/v1/tasks/{id}/cancel"), json!({})).await.ok();
    assert_eq!(node.root.column("/v1/tasks", "state").await, ["cancelled"; 3]);
    node.model.until(|seen| seen.open == 0).await;
}

#[tokio::test]
async fn a_room_with_cards_is_removed_only_by_cancelling_them() {
    let node = Node::with(json!({ "max_tasks": 1 }), json!({})).await;
    let ids = futures::future::join_all((0..150).map(|_| node.root.submit("hold on", json!({})))).await;
    let mut file = node.root.get("/v1/networks/acme").await.ok();
    file["communities"][0]["rooms"].as_array_mut().unwrap().remove(0);
    node.root.apply(&file, "").await.refused(409, "unfinished_work");
    node.root.apply(&file, "?cancel=true").await.ok();
    for id in ids {
        assert_eq!(node.root.reaches(&id, "cancelled").await["error"], "its room was removed");
    }
}

#[tokio::test]
async fn every_task_route_keeps_to_the_callers_scope_and_ownership() {
    let node = Node::start().await;
    let key = |role, scope| node.root.make_key(json!({ "role": role, "scope": scope }));
    let (guest, other, outsider, member) =
        tokio::join!(key("guest", "acme"), key("guest", "acme"), key("member", "acme/western"), key("member", "acme"));
    let id = guest.submit("fail at once", json!({})).await;
    assert_eq!(guest.reaches(&id, "failed").await["error"], "the model `default` failed");
    assert!(!guest.get(&format!("/v1/tasks/{id}/journal")).await.ok().to_string().contains("127.0.0.1"));
    for stranger in [&other, &outsider] {
        assert_eq!(stranger.column("/v1/tasks", "id").await, [""; 0]);
        for route in ["", "/journal", "/artifacts/a"] {
            stranger.get(&format!("/v1/tasks/{id}{route}")).await.refused(404, "not_found");
        }
        for route in ["cancel", "retry"] {
            stranger.post(&format!("/v1/tasks/{id}/{route}"), json!({})).await.refused(404, "not_found");
        }
        let dependent = json!({ "room": "acme/western/desk", "goal": "x", "depends_on": [id] });
        stranger.post("/v1/tasks", dependent).await.refused(404, "not_found");
    }
    member.get(&format!("/v1/tasks/{id}?user=c-1")).await.refused(404, "not_found");
    send(member.request(Method::PATCH, &format!("/v1/tasks/{id}")).json(&json!({ "goal": "mine" })))
        .await
        .refused(403, "forbidden");
    guest.post("/v1/tasks", json!({ "room": DESK, "goal": "x", "priority": 1 })).await.refused(422, "invalid_request");
    guest.post("/v1/tasks", json!({ "room": DESK, "goal": "x", "agent": "captain" })).await.refused(404, "not_found");
}
