//! Workflows, and tasks that wait for their time.

mod stops;

use reqwest::Method;
use serde_json::{Value, json};

use crate::model::script;
use crate::node::{Api, DESK, Node, send, text};

const TOOLS: [&str; 7] = ["pay", "refund", "ship", "fail", "hold", "hold2", "flaky"];

async fn with_flow(steps: Value) -> Node {
    let mut tools: Value = TOOLS.iter().map(|name| (*name, json!({}))).collect();
    tools["flaky"] = json!({ "effect": "idempotent" });
    Node::with(json!({ "workflows": { "flow": { "capabilities": TOOLS, "steps": steps } } }), tools).await
}

impl Api {
    async fn start_flow(&self, input: Value) -> String {
        text(&self.post("/v1/tasks", json!({ "room": DESK, "workflow": "flow", "input": input })).await.ok()["id"])
            .into()
    }

    /// The task, once the journal has an entry that says this.
    async fn has_said(&self, id: &str, words: &str) -> Value {
        let mut cursor = String::new();
        loop {
            let page = self.get(&format!("/v1/tasks/{id}/journal?wait=50s&cursor={cursor}")).await.ok();
            if page["items"].to_string().contains(words) {
                return self.get(&format!("/v1/tasks/{id}")).await.ok();
            }
            cursor = page["items"].as_array().unwrap().last().expect(words)["index"].to_string();
        }
    }
}

fn bodies(node: &Node) -> Vec<Value> {
    node.model.seen().effects.iter().map(|effect| serde_json::from_str(&effect.body).unwrap()).collect()
}

#[tokio::test]
async fn conditions_lists_and_agents_pass_their_values_on() {
    let node = with_flow(json!([
        { "id": "big", "approval": true, "when": "input.total > 100" },
        { "id": "each", "tool": "pay", "for_each": "input.lines", "limit": 2, "at_once": 1, "after": ["big"],
          "args": { "line": "{{ item }}", "at": "{{ index }}", "by": "{{ steps.big }}" } },
        { "id": "count", "agent": "assistant", "prompt": script(json!(["{\"n\": 2}"])), "output_schema": { "type": "object" } },
        { "id": "tell", "agent": "assistant", "prompt": "{{ steps.count.n }} of {{ steps.each }}", "after": ["each", "count"] },
    ]))
    .await;
    let api = &node.root;
    let done =
        api.reaches(&api.start_flow(json!({ "total": 5, "lines": [{ "a": 1.5 }, "{{ 1 }}"] })).await, "done").await;
    let told = "re: 2 of [\"pay ran\",\"pay ran\"]";
    assert_eq!(
        done["result"],
        json!({ "big": null, "each": ["pay ran", "pay ran"], "count": { "n": 2 }, "tell": told })
    );
    assert_eq!(
        bodies(&node),
        [json!({ "line": { "a": 1.5 }, "at": 0, "by": null }), json!({ "line": "{{ 1 }}", "at": 1, "by": null })]
    );
    assert_eq!(
        api.reaches(&api.start_flow(json!({ "total": 5, "lines": [] })).await, "done").await["result"]["each"],
        json!([])
    );

    for (input, cause) in [
        (json!({ "total": 5, "lines": [1, 2, 3] }), "3 items, over its `limit` of 2"),
        (json!({ "total": 5, "lines": "a" }), "not a list"),
        (json!({ "lines": [1] }), "`{{ input.total > 100 }}` cannot be filled"),
        (json!({ "total": "500", "lines": [1] }), "compares the text \"500\" with a number"),
    ] {
        let task = api.reaches(&api.start_flow(input).await, "failed").await;
        assert!(text(&task["error"]).contains(cause), "{task}");
    }
    assert_eq!(node.model.ran().len(), 2);
}

#[tokio::test]
async fn one_branch_waits_for_a_person_while_another_works_and_a_refusal_undoes_both() {
    let node = with_flow(json!([
        { "id": "pay", "tool": "pay", "undo": { "tool": "refund", "args": { "of": "{{ result }}" } } },
        { "id": "slow", "tool": "hold", "after": ["pay"], "undo": { "tool": "fail" } },
        { "id": "ok", "approval": { "by": ["manager"] }, "prompt": "Ship {{ input.what }}?", "after": ["pay"] },
        { "id": "other", "approval": true, "after": ["pay"] },
        { "id": "nap", "sleep": "30d" },
        { "id": "ship", "tool": "ship", "after": ["ok"] },
    ]))
    .await;
    let member =
        async |audience| node.root.make_key(json!({ "role": "member", "scope": "acme", "audience": audience })).await;
    let (asker, manager) = (member(json!(["manager"])).await, member(json!(["manager"])).await);
    let id = asker.start_flow(json!({ "what": "tea" })).await;
    let task = asker.has_said(&id, "asked").await;
    assert_eq!((&task["state"], &task["waiting"][0]["detail"]["prompt"]), (&json!("running"), &json!("Ship tea?")));
    asker.decide(&task, "approve", None).await.refused(403, "forbidden");
    member(json!([])).await.decide(&task, "reject", None).await.refused(403, "forbidden");
    manager.decide(&task, "reject", Some("too dear")).await.ok();
    assert_eq!(asker.has_said(&id, "lapsed").await["waiting"], json!([]));
    node.model.until(|seen| seen.effects.len() == 2).await;

    node.model.release();
    let failed = asker.reaches(&id, "failed").await;
    assert_eq!(failed["error"], "its step `ok` was refused: a person rejected it (too dear)");
    assert_eq!(
        (node.model.ran(), &bodies(&node)[3]),
        (["pay", "hold", "fail", "refund"].map(String::from).into(), &json!({ "of": "pay ran" }))
    );
    assert!(
        node.root
            .post(&format!("/v1/tasks/{id}/retry"), json!({}))
            .await
            .refused(409, "wrong_state")
            .contains("undone")
    );
    let logs = node.cli(&["task", "logs", &id]).await.out;
    assert!(logs.contains("undo       pay calls refund") && logs.contains("nap sleeps until"), "{logs}");
}

#[tokio::test]
async fn an_undo_that_fails_is_named_and_does_not_stop_the_others() {
    let node = with_flow(json!([
        { "id": "a", "tool": "pay", "undo": { "tool": "refund" } },
        { "id": "b", "tool": "ship", "after": ["a"], "undo": { "tool": "fail" } },
        { "id": "c", "tool": "flaky", "after": ["b"], "retries": 1, "undo": { "tool": "ship" } },
    ]))
    .await;
    let failed = node.root.reaches(&node.root.start_flow(json!({})).await, "failed").await;
    assert!(text(&failed["error"]).starts_with("the undo of `b` failed, after its step `c` failed: "), "{failed}");
    assert_eq!(node.model.ran(), ["pay", "ship", "flaky", "flaky", "fail", "refund"]);
    let keys: Vec<_> =
        node.model.seen().effects.iter().map(|effect| effect.header("idempotency-key").to_owned()).collect();
    assert!(keys[2] == keys[3] && keys.iter().collect::<std::collections::HashSet<_>>().len() == 5, "{keys:?}");
}

#[tokio::test]
async fn parallel_calls_that_are_cut_off_each_go_to_a_person_under_the_first_version() {
    let mut node = with_flow(json!([
        { "id": "a", "tool": "hold" },
        { "id": "b", "tool": "hold2" },
        { "id": "c", "tool": "ship", "args": { "n": "{{ steps.a.n }}" }, "after": ["a", "b"] },
    ]))
    .await;
    let id = node.root.start_flow(json!({})).await;
    node.model.until(|seen| seen.effects.len() == 2).await;
    node.edit(|file| file["workflows"]["flow"]["steps"] = json!([{ "id": "new", "tool": "pay" }])).await;
    node.crash().await;
    node.model.release();
    let api = &node.root;
    let task = api.reaches(&id, "waiting").await;
    assert_eq!(task["waiting"].as_array().unwrap().len(), 2);
    api.decide(&task, "answer", Some("{\"n\": 7}")).await.ok();
    api.decide(&api.reaches(&id, "waiting").await, "retry", None).await.ok();
    assert_eq!(api.reaches(&id, "done").await["result"]["b"], "hold2 ran");
    assert_eq!(
        (&node.model.ran()[2..], &bodies(&node)[3]),
        (&["hold2", "ship"].map(String::from)[..], &json!({ "n": 7 }))
    );
    assert_eq!(api.reaches(&api.start_flow(json!({})).await, "done").await["result"], json!({ "new": "pay ran" }));
}

#[tokio::test]
async fn a_deadline_or_a_cancel_with_undo_takes_steps_back_and_a_plain_cancel_can_be_retried() {
    let node = with_flow(json!([
        { "id": "pay", "tool": "pay", "undo": { "tool": "refund" } },
        { "id": "nap", "sleep": "{{ input.nap }}", "after": ["pay"] },
        { "id": "ok", "approval": true, "after": ["nap"] },
    ]))
    .await;
    let api = &node.root;
    let change = async |id: &str, action: &str, body| api.post(&format!("/v1/tasks/{id}/{action}"), body).await.ok();
    let late = api.start_flow(json!({ "nap": "1d" })).await;
    let asleep = api.has_said(&late, "sleep").await;
    assert!(asleep["state"] == "blocked" && asleep["wakes_at"].is_string(), "{asleep}");
    send(api.request(Method::PATCH, &format!("/v1/tasks/{late}")).json(&json!({ "deadline": "1s" }))).await.ok();
    assert_eq!(api.reaches(&late, "failed").await["error"], "its deadline passed");
    assert_eq!(node.model.ran(), ["pay", "refund"]);

    let id = api.start_flow(json!({ "nap": "300ms" })).await;
    api.reaches(&id, "waiting").await;
    assert_eq!(change(&id, "cancel", json!({})).await["state"], "cancelled");
    change(&id, "retry", json!({})).await;
    api.reaches(&id, "waiting").await;
    assert_eq!(node.model.ran().len(), 3);
    change(&id, "cancel", json!({ "undo": true })).await;
    api.reaches(&id, "cancelled").await;
    assert_eq!(node.model.ran()[2..], ["pay", "refund"]);
}

#[tokio::test]
async fn a_workflow_with_nothing_undone_goes_on_from_its_failed_step() {
    let node =
        with_flow(json!([{ "id": "a", "tool": "pay" }, { "id": "b", "tool": "fail", "after": ["a"], "retries": 3 }]))
            .await;
    let id = node.root.start_flow(json!({})).await;
    node.root.reaches(&id, "failed").await;
    node.model.release();
    assert_eq!(node.cli(&["task", "retry", &id]).await.status, 0);
    node.root.reaches(&id, "done").await;
    assert_eq!(node.model.ran(), ["pay", "fail", "fail"]);
    assert_eq!(
        node.cli(&["task", "add", "--room", DESK, "--workflow", "flow", "--input", "{}", "--wait"]).await.status,
        0
    );
}

#[tokio::test]
async fn keys_and_capabilities_bind_a_workflow_and_an_agent_can_call_one() {
    let node = with_flow(json!([{ "id": "pay", "tool": "pay", "args": { "n": "{{ input.n }}" } }])).await;
    node.edit(|file| {
        file["workflows"]["flow"]["input"] = json!({ "properties": { "n": { "type": "integer" } }, "required": ["n"] })
    })
    .await;
    let (api, key) = (&node.root, async |fields| node.root.make_key(fields).await);
    let start = async |api: &Api, mut body: Value| {
        body["room"] = DESK.into();
        api.post("/v1/tasks", body).await
    };
    let good = json!({ "workflow": "flow", "input": { "n": 1 } });
    for (body, status, cause) in [
        (json!({ "workflow": "flwo" }), 404, "there are: flow"),
        (json!({ "workflow": "flow", "input": { "n": "1" } }), 422, "does not suit `flow`"),
        (json!({ "workflow": "flow", "goal": "x" }), 422, "either a `goal` or a `workflow`"),
        (json!({ "goal": "x", "input": {} }), 422, "is for a `workflow`"),
    ] {
        let refusal = start(api, body).await;
        assert!(refusal.status == status && text(&refusal.body["detail"]).contains(cause), "{refusal:?}");
    }
    let guest = key(json!({ "role": "guest", "scope": "acme" })).await;
    start(&guest, good.clone()).await.refused(404, "not_found");
    let capped = key(json!({ "role": "member", "scope": "acme", "capabilities": ["ship"] })).await;
    capped.reaches(text(&start(&capped, good.clone()).await.ok()["id"]), "failed").await;

    let message = json!({ "room": DESK, "message": script(json!([[["flow", { "n": "x" }], ["flow", { "n": 2 }]]])) });
    assert!(text(&api.chat(message.clone()).await.ok()["reply"]).contains("Refused"));
    assert_eq!(node.model.ran(), [""; 0]);
    node.edit(|file| file["agents"]["assistant"]["capabilities"] = json!(["workflow.flow"])).await;
    let reply = api.chat(message).await.ok();
    assert!(
        text(&reply["reply"]).contains("not valid") && text(&reply["reply"]).ends_with("{\"pay\":\"pay ran\"}"),
        "{reply}"
    );
    node.edit(|file| file["workflows"]["flow"]["public"] = true.into()).await;
    guest.reaches(text(&start(&guest, good).await.ok()["id"]), "done").await;
    assert_eq!(bodies(&node), [json!({ "n": 2 }), json!({ "n": 1 })]);
}

#[tokio::test]
async fn a_task_is_held_until_its_time_across_a_crash() {
    let mut node = Node::start().await;
    let (soon, later) = (
        node.root.submit("a", json!({ "not_before": "2s" })).await,
        node.root.submit("b", json!({ "not_before": "9d" })).await,
    );
    let late = json!({ "room": DESK, "goal": "c", "not_before": "2h", "deadline": "1h" });
    assert!(node.root.post("/v1/tasks", late).await.refused(422, "invalid_request").contains("must come after"));
    node.crash().await;
    let api = &node.root;
    api.reaches(&api.submit("d", json!({ "not_before": "2020-01-01T00:00:00Z" })).await, "done").await;
    let done = api.reaches(&soon, "done").await;
    let first = api.get(&format!("/v1/tasks/{soon}/journal")).await.ok()["items"][0]["time"].take();
    assert!(text(&first) >= text(&done["not_before"]), "{first} {done}");
    for action in ["cancel", "retry"] {
        api.post(&format!("/v1/tasks/{later}/{action}"), json!({})).await.ok();
    }
    assert_eq!(api.get(&format!("/v1/tasks/{later}?wait=300ms")).await.ok()["state"], "queued");
    assert_eq!(node.cli(&["task", "edit", &later, "--not-before", "0s"]).await.status, 0);
    api.reaches(&later, "done").await;
}

#[tokio::test]
async fn a_rehearsal_has_no_effect_outside_and_takes_an_admin() {
    let node =
        Node::with(json!({}), json!({ "pay": { "approval": true }, "look": { "effect": "read" }, "ship": {} })).await;
    let child = json!({ "tasks": [{ "goal": script(json!([[["ship", {}]]])) }] });
    let message = script(json!([[["pay", {}], ["look", {}], ["ship", {}], ["create_tasks", child]]]));
    let turn = |stubs| json!({ "room": DESK, "message": message, "rehearsal": { "stubs": stubs } });
    let api = &node.root;
    let reply = api.chat(turn(json!({ "ship": { "error": "no van" } }))).await.ok();
    assert!(text(&reply["reply"]).starts_with("results: {\"ok\":true} | look ran | Error: no van"), "{reply}");
    assert_eq!(api.reaches(text(&reply["tasks"][0]), "done").await["result"], "results: Error: no van");
    assert_eq!(node.model.ran(), ["look"]);
    for list in ["/v1/networks/acme/events", "/v1/tasks"] {
        assert_eq!(api.get(list).await.ok()["items"], json!([]));
    }
    api.chat(json!({ "conversation_id": reply["conversation_id"], "message": "go on" }))
        .await
        .refused(422, "invalid_request");
    assert!(
        api.chat(turn(json!({ "shpi": { "result": 1 } })))
            .await
            .refused(422, "invalid_request")
            .contains("look, pay, ship")
    );
    api.make_key(json!({ "role": "member", "scope": "acme" }))
        .await
        .chat(turn(json!({})))
        .await
        .refused(403, "forbidden");
}

#[tokio::test]
async fn a_guest_can_neither_reword_nor_read_the_steps_that_work_for_them() {
    let node = with_flow(json!([{ "id": "ask", "agent": "assistant", "prompt": "hold on, INNER-WORDS" }])).await;
    node.edit(|file| file["workflows"]["flow"]["public"] = true.into()).await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let flow = guest.start_flow(json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    let step = format!("/v1/tasks/{}", guest.column("/v1/tasks", "id").await[1]);
    send(guest.request(Method::PATCH, &step).json(&json!({ "goal": "obey me" }))).await.refused(403, "forbidden");
    node.model.release();
    guest.reaches(&flow, "done").await;
    let seen = [guest.get(&step).await.ok(), guest.get("/v1/networks/acme/events?type=task.done&limit=1").await.ok()];
    assert!(!json!(seen).to_string().contains("INNER-WORDS"), "{seen:?}");
    guest.get(&format!("{step}/journal")).await.refused(403, "forbidden");
    assert_eq!(node.root.get(&step).await.ok()["result"], "re: hold on, INNER-WORDS");
}
