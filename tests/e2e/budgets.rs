//! Budgets and usage.

use reqwest::Method;
use serde_json::json;

use crate::model::script;
use crate::node::{DESK, Node, send, text};

#[tokio::test]
async fn every_budget_on_the_path_applies_and_a_raised_one_wakes_its_tasks() {
    let node = Node::start().await;
    let tiny = json!({ "tokens": 100, "per": "day" });
    for (pointer, name) in [("", "acme"), ("/communities/0", "acme/west"), ("/communities/0/rooms/0", DESK)] {
        node.edit(|file| file.pointer_mut(pointer).unwrap()["budget"] = tiny.clone()).await;
        let detail = node.root.chat(json!({ "room": DESK, "message": "hi" })).await.refused(429, "over_budget");
        assert!(detail.contains(&format!("of {name} has")), "{detail}");
        let id = node.root.submit("work", json!({})).await;
        assert_eq!(node.root.reaches(&id, "waiting").await["waiting"][0]["detail"]["budget"], name);
        node.edit(|file| file.pointer_mut(pointer).unwrap()["budget"]["tokens"] = 100_000.into()).await;
        node.root.reaches(&id, "done").await;
    }
    assert_eq!(node.model.seen().requests.len(), 3);
    let budgets = node.root.get(&format!("/v1/networks/acme/budgets?room={DESK}")).await.ok();
    assert!(budgets["items"].as_array().unwrap().iter().all(|budget| budget["reserved"] == 0), "{budgets}");
    assert_eq!(node.root.column("/v1/networks/acme/budgets", "budget").await, ["acme", "acme/west", DESK]);
}

#[tokio::test]
async fn a_task_that_waits_behind_a_reservation_goes_on_when_that_is_settled() {
    let node = Node::start().await;
    node.edit(|file| file["budget"] = json!({ "tokens": 2000, "per": "total" })).await;
    node.root.submit("hold on", json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    let second = node.root.submit("work", json!({})).await;
    node.root.reaches(&second, "waiting").await;
    node.model.release();
    node.root.get(&format!("/v1/tasks/{second}/journal?cursor=0&wait=50s")).await.ok();
    node.root.reaches(&second, "done").await;
}

#[tokio::test]
async fn a_made_key_spends_its_makers_budget_and_a_cut_off_call_is_charged_in_full() {
    let mut node = Node::start().await;
    let maker = node
        .root
        .make_key(json!({ "role": "member", "scope": "acme", "budget": { "tokens": 2000, "per": "total" } }))
        .await;
    let made = maker.make_key(json!({ "role": "member" })).await;
    let id = made.submit("hold on", json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    node.crash().await;
    let task = node.root.reaches(&id, "waiting").await;
    assert_eq!(task["usage"]["output_tokens"], 1024);
    node.root.with_key(&maker.key).chat(json!({ "room": DESK, "message": "hi" })).await.refused(429, "over_budget");
    node.root.greet(DESK).await;
}

#[tokio::test]
async fn a_delegate_spends_its_parents_budget_which_can_be_raised() {
    let node = Node::with(json!({}), json!({})).await;
    let goal = script(json!([[["delegate", { "agent": "assistant", "goal": "leaf" }]]]));
    let id = node.root.submit(&goal, json!({ "budget": { "tokens": 10 } })).await;
    assert_eq!(node.root.reaches(&id, "waiting").await["waiting"][0]["detail"]["budget"], id);
    let raise = json!({ "budget": { "tokens": 100_000 } });
    send(node.root.request(Method::PATCH, &format!("/v1/tasks/{id}")).json(&raise)).await.ok();
    assert_eq!(node.root.reaches(&id, "done").await["result"], "results: re: leaf");
}

#[tokio::test]
async fn usage_and_cost_are_counted_by_room_and_agent() {
    let node = Node::start().await;
    node.edit(|file| file["models"]["default"]["price"] = json!({ "input": 3, "output": 15 })).await;
    for (room, agent) in
        [(DESK, "assistant"), (DESK, "assistant"), (DESK, "captain"), ("acme/western/desk", "assistant")]
    {
        node.root.chat(json!({ "room": room, "agent": agent, "message": "hi" })).await.ok();
    }
    let rows = node.root.get("/v1/networks/acme/usage?room=acme/west&agent=assistant").await.ok()["items"].clone();
    let sum = |field| rows.as_array().unwrap().iter().map(|row| row[field].as_f64().unwrap()).sum::<f64>();
    assert_eq!([sum("calls"), sum("input_tokens"), sum("output_tokens"), sum("cost")], [2.0, 20.0, 10.0, 0.00021]);
    let day = text(&rows[0]["day"]);
    assert_eq!(node.root.column(&format!("/v1/networks/acme/usage?from={day}"), "room").await.len(), 3);
    assert_eq!(node.root.column("/v1/networks/acme/usage?to=2020-01-01", "room").await, [""; 0]);

    let key = |role| node.root.make_key(json!({ "role": role, "scope": "acme/western" }));
    assert_eq!(key("member").await.column("/v1/networks/acme/usage", "room").await, ["acme/western/desk"]);
    key("guest").await.get("/v1/networks/acme/usage").await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_cost_in_a_small_currency_is_not_cut_off() {
    let node = Node::start().await;
    node.edit(|file| file["models"]["default"]["price"] = json!({ "input": 1e12, "output": 1e12 })).await;
    for _ in 0..2 {
        node.root.greet(DESK).await;
    }
    assert_eq!(node.root.get("/v1/networks/acme/usage").await.ok()["items"][0]["cost"], 30e6);
}
