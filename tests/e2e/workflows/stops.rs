//! Workflows that stop or are retried while steps are under way: nothing happens twice, and no undo is lost.

use super::*;

impl Api {
    async fn act_on(&self, id: &str, action: &str, body: Value) {
        self.post(&format!("/v1/tasks/{id}/{action}"), body).await.ok();
    }

    /// The task of a workflow's one agent step.
    async fn agent_of(&self, id: &str) -> String {
        self.has_said(id, "delegated").await;
        let journal = self.get(&format!("/v1/tasks/{id}/journal")).await.ok();
        journal["items"].as_array().unwrap().iter().find_map(|entry| entry["task"].as_str()).unwrap().into()
    }
}

#[tokio::test]
async fn an_agent_step_that_is_tried_again_repeats_none_of_its_calls() {
    let node =
        with_flow(json!([{ "id": "a", "agent": "assistant", "prompt": "{{ input.goal }}", "retries": 1 }])).await;
    let api = &node.root;
    let id = api.start_flow(json!({ "goal": script(json!([[["pay", {}]], "fail to finish"])) })).await;
    api.reaches(&id, "failed").await;
    assert_eq!(node.model.seen().requests.len(), 3);
    node.model.release();
    api.act_on(&id, "retry", json!({})).await;
    assert_eq!(api.reaches(&id, "done").await["result"]["a"], "fail to finish");
    assert_eq!(node.model.ran(), ["pay"]);

    let goal = script(json!([[["ship", {}]], [["ask_person", { "question": "Where?" }]]]));
    let id = api.start_flow(json!({ "goal": goal })).await;
    let agent = api.agent_of(&id).await;
    api.reaches(&agent, "waiting").await;
    api.act_on(&id, "cancel", json!({})).await;
    api.reaches(&agent, "cancelled").await;
    api.act_on(&id, "retry", json!({})).await;
    let after = api.get(&format!("/v1/tasks/{id}/journal")).await.ok()["items"].take();
    let reopened = after.as_array().unwrap().iter().position(|entry| entry["type"] == "reopened").unwrap();
    api.get(&format!("/v1/tasks/{id}/journal?wait=50s&cursor={reopened}")).await.ok();
    api.decide(&api.reaches(&agent, "waiting").await, "answer", Some("Home")).await.ok();
    api.reaches(&id, "done").await;
    assert_eq!(node.model.ran(), ["pay", "ship"]);
}

#[tokio::test]
async fn a_stopped_workflow_sees_its_agent_through_until_that_needs_a_person() {
    let goal = script(json!([[["hold", {}]], [["ask_person", { "question": "Where?" }]]]));
    let node = with_flow(json!([
        { "id": "pay", "tool": "pay", "undo": { "tool": "refund" } },
        { "id": "tell", "agent": "assistant", "prompt": goal, "after": ["pay"] },
    ]))
    .await;
    let (api, id) = (&node.root, node.root.start_flow(json!({})).await);
    node.model.until(|seen| seen.effects.len() == 2).await;
    api.act_on(&id, "cancel", json!({ "undo": true })).await;
    let agent = api.agent_of(&id).await;
    assert_eq!(api.get(&format!("/v1/tasks/{agent}?wait=300ms")).await.ok()["state"], "running");
    node.model.release();
    api.reaches(&id, "cancelled").await;
    api.reaches(&agent, "cancelled").await;
    assert_eq!(node.model.ran(), ["pay", "hold", "refund"]);
}

#[tokio::test]
async fn a_call_in_doubt_that_a_person_resends_after_a_stop_is_sent_and_undone() {
    let mut node = with_flow(json!([{ "id": "a", "tool": "hold", "undo": { "tool": "refund" } }])).await;
    let id = node.root.start_flow(json!({})).await;
    node.model.until(|seen| seen.effects.len() == 1).await;
    node.root.act_on(&id, "cancel", json!({ "undo": true })).await;
    node.crash().await;
    node.model.release();
    node.root.decide(&node.root.reaches(&id, "waiting").await, "retry", None).await.ok();
    node.root.reaches(&id, "cancelled").await;
    assert_eq!(node.model.ran(), ["hold", "hold", "refund"]);
}

#[tokio::test]
async fn a_stopped_workflow_does_not_keep_trying_a_call_that_has_no_undo() {
    let node = with_flow(json!([
        { "id": "pay", "tool": "pay", "undo": { "tool": "refund" } },
        { "id": "tell", "tool": "flaky", "retries": 30, "after": ["pay"] },
    ]))
    .await;
    let id = node.root.start_flow(json!({})).await;
    node.root.has_said(&id, "postponed").await;
    node.root.act_on(&id, "cancel", json!({ "undo": true })).await;
    node.root.reaches(&id, "cancelled").await;
    assert_eq!(node.model.ran().last().unwrap(), "refund");
}

#[tokio::test]
async fn results_that_come_to_too_much_are_all_undone_and_never_passed_on() {
    let each = json!({ "id": "a", "tool": "big", "for_each": "range(42)" });
    let mut undone = each.clone();
    undone["undo"] = json!({ "tool": "refund", "args": { "size": "{{ result | length }}" } });
    let flow = |step| json!({ "capabilities": ["big", "refund"], "steps": [step] });
    let workflows = json!({ "workflows": { "flow": flow(undone) } });
    let node = Node::with(workflows, json!({ "big": {}, "refund": {} })).await;
    let (api, says) = (&node.root, "returned too much, where one may return 1 MiB and all 2 MiB");
    let failed = api.reaches(&api.start_flow(json!({})).await, "failed").await;
    assert!(text(&failed["error"]).starts_with("its step") && text(&failed["error"]).ends_with(says), "{failed}");
    assert_eq!(bodies(&node)[42..], vec![json!({ "size": 50_000 }); 42]);

    node.edit(|file| file["workflows"]["flow"] = flow(each)).await;
    let id = api.start_flow(json!({})).await;
    api.reaches(&id, "failed").await;
    api.act_on(&id, "retry", json!({})).await;
    assert!(text(&api.reaches(&id, "failed").await["error"]).ends_with(says));
}

#[tokio::test]
async fn a_step_is_not_done_for_a_key_that_could_not_undo_it() {
    let node = with_flow(json!([{ "id": "a", "tool": "pay", "undo": { "tool": "refund" } }])).await;
    let key = node.root.make_key(json!({ "role": "member", "scope": "acme", "capabilities": ["pay"] })).await;
    let failed = key.reaches(&key.start_flow(json!({})).await, "failed").await;
    assert!(text(&failed["error"]).ends_with("may not use `refund`, its `undo`"), "{failed}");
    assert_eq!(node.model.ran(), [""; 0]);
}
