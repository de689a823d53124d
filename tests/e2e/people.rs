//! What waits for a person, who may decide it, and what the Captain tells them.

use serde_json::{Value, json};

use crate::model::script;
use crate::node::{DESK, Node, text};

fn refund() -> String {
    script(json!([[["refund", { "order": "A7" }]]]))
}

#[tokio::test]
async fn only_a_second_person_of_the_audience_approves_and_the_journal_says_who() {
    let node = Node::with(json!({}), json!({ "refund": { "approval": { "by": ["manager"] } } })).await;
    let manager = json!({ "role": "member", "scope": "acme", "audience": ["manager"] });
    let asker = node.root.make_key(manager.clone()).await;
    let id = asker.submit(&refund(), json!({ "user": "c-7" })).await;
    let task = asker.reaches(&id, "waiting").await;
    assert_eq!(task["waiting"][0]["detail"]["arguments"], json!({ "order": "A7" }));

    let mut capped = manager.clone();
    capped["capabilities"] = json!(["other"]);
    let plain = json!({ "role": "admin", "scope": "acme" });
    for api in [
        &asker,
        &asker.make_key(manager.clone()).await,
        &node.root.make_key(capped).await,
        &node.root.make_key(plain).await,
    ] {
        api.decide(&task, "approve", None).await.refused(403, "forbidden");
    }
    let second = node.root.post("/v1/keys", manager).await.ok();
    let api = node.root.with_key(text(&second["key"]));
    let as_user = json!({ "id": task["waiting"][0]["id"], "action": "approve", "user": "c-7" });
    api.post(&format!("/v1/tasks/{id}/decisions"), as_user).await.refused(403, "forbidden");
    api.decide(&task, "answer", Some("yes")).await.refused(422, "invalid_request");
    api.decide(&task, "approve", Some("receipt seen")).await.ok();
    api.decide(&task, "reject", None).await.refused(409, "already_decided");

    api.reaches(&id, "done").await;
    let journal = api.get(&format!("/v1/tasks/{id}/journal")).await.ok();
    let decided = journal["items"].as_array().unwrap().iter().find(|entry| entry["type"] == "decided").unwrap();
    assert_eq!((&decided["by"]["key"], text(&decided["text"])), (&second["id"], "receipt seen"));
    assert_eq!(node.model.ran(), ["refund"]);
}

#[tokio::test]
async fn an_approved_call_runs_while_another_still_waits() {
    let node = Node::with(json!({}), json!({ "pay": { "approval": true } })).await;
    let id = node.root.submit(&script(json!([[["pay", { "n": 1 }], ["pay", { "n": 2 }]]])), json!({})).await;
    node.root.decide(&node.root.reaches(&id, "waiting").await, "approve", None).await.ok();
    let task = node.root.reaches(&id, "waiting").await;
    assert_eq!((node.model.ran().len(), &task["waiting"][0]["detail"]["arguments"]["n"]), (1, &json!(2)));
    node.root.decide(&task, "reject", Some("too much")).await.ok();
    assert_eq!(
        node.root.reaches(&id, "done").await["result"],
        "results: pay ran | Refused: a person rejected this call. They said: too much"
    );
}

#[tokio::test]
async fn an_approver_is_told_when_the_key_that_asked_has_been_revoked() {
    let node = Node::with(json!({}), json!({ "pay": { "approval": true } })).await;
    let key = node.root.post("/v1/keys", json!({ "role": "member", "scope": "acme" })).await.ok();
    let id = node.root.with_key(text(&key["key"])).submit(&script(json!([[["pay", {}]]])), json!({})).await;
    let task = node.root.reaches(&id, "waiting").await;
    node.root.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.ok();
    assert!(node.root.decide(&task, "approve", None).await.refused(422, "invalid_request").contains("revoked"));
    node.root.decide(&task, "reject", None).await.ok();
    node.root.reaches(&id, "done").await;
    assert!(node.model.ran().is_empty());
}

#[tokio::test]
async fn an_approval_that_expires_is_a_refusal() {
    let node = Node::with(json!({}), json!({ "refund": { "approval": { "expires": "1s" } } })).await;
    let id = node.root.submit(&refund(), json!({})).await;
    let lapsed = node.root.get(&format!("/v1/tasks/{id}/journal?cursor=1&wait=50s")).await.ok();
    assert_eq!(lapsed["items"][0]["type"], "lapsed");
    assert_eq!(node.root.reaches(&id, "done").await["result"], "results: Refused: nobody approved it in time");
    assert_eq!(node.model.ran(), [""; 0]);
}

#[tokio::test]
async fn a_guests_turn_that_needs_approval_becomes_a_task_whose_result_joins_the_conversation() {
    let node = Node::with(json!({}), json!({ "refund": { "approval": true } })).await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let turn = guest.chat(json!({ "room": DESK, "message": refund() })).await.ok();
    let (id, conversation) = (text(&turn["tasks"][0]), text(&turn["conversation_id"]));
    let task = guest.reaches(id, "waiting").await;
    guest.decide(&task, "approve", None).await.refused(403, "forbidden");
    guest.chat(json!({ "conversation_id": conversation, "message": "meanwhile" })).await.ok();

    node.root.decide(&task, "approve", None).await.ok();
    guest.reaches(id, "done").await;
    assert_eq!(
        guest.said(conversation).await[1..],
        [text(&turn["reply"]), "meanwhile", "re: meanwhile", "results: refund ran"]
    );
    guest.chat(json!({ "conversation_id": conversation, "message": "thanks" })).await.ok();
    let messages = node.model.seen().requests.pop().unwrap()["messages"].clone();
    let roles: Vec<_> = messages.as_array().unwrap().iter().map(|message| text(&message["role"])).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user", "assistant", "user"]);
}

#[tokio::test]
async fn the_captain_reports_once_and_passes_on_answers_but_never_approves() {
    let node = Node::with(json!({}), json!({ "refund": { "approval": true } })).await;
    let say = async |message: String| {
        node.root.chat(json!({ "room": DESK, "agent": "captain", "message": message })).await.ok()
    };
    let question = script(json!([[["ask_person", { "question": "WHICH-COLOUR" }]]]));
    let cards: Value = ["COUNT", &question, &refund()].map(|goal| json!({ "goal": goal })).into();
    let turn = say(script(json!([[["create_tasks", { "tasks": cards }]]]))).await;
    let [counted, asking, refunding] = [0, 1, 2].map(|at| text(&turn["tasks"][at]));
    node.root.reaches(counted, "done").await;
    let waits = [node.root.reaches(asking, "waiting").await, node.root.reaches(refunding, "waiting").await];

    let system = || text(&node.model.seen().requests.pop().unwrap()["messages"][0]["content"]).to_owned();
    say("Any news?".into()).await;
    assert!(
        ["Done: COUNT → re: COUNT", "→ WHICH-COLOUR", "needs approval to call refund"]
            .iter()
            .all(|line| system().contains(line))
    );
    say("And now?".into()).await;
    assert!(!system().contains("Done: COUNT") && system().contains("→ WHICH-COLOUR"));

    let answer = |task: &Value| {
        let question: u32 = text(&task["waiting"][0]["id"])[1..].parse().unwrap();
        json!(["answer_question", { "task": task["id"], "question": question, "text": "green" }])
    };
    let stranger = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    let meddling = json!({ "room": DESK, "agent": "captain", "message": script(json!([[answer(&waits[0]), ["cancel_task", { "id": asking }]]])) });
    assert_eq!(text(&stranger.chat(meddling).await.ok()["reply"]).matches("no such task").count(), 2);
    assert!(!system().contains("WHICH-COLOUR"));

    let reply = say(script(json!([[answer(&waits[0]), answer(&waits[1])]]))).await["reply"].clone();
    assert!(text(&reply).contains("only a person can decide"), "{reply}");
    assert_eq!(node.root.reaches(asking, "done").await["result"], "results: green");
    say(script(json!([[["cancel_task", { "id": refunding }]]]))).await;
    let listed = say(script(json!([[["list_tasks", { "state": "cancelled" }]]]))).await;
    assert!(text(&listed["reply"]).contains(refunding) && node.model.ran().is_empty());
}

#[tokio::test]
async fn a_reviewer_that_keeps_refusing_brings_in_a_person() {
    let agents = json!({ "assistant": { "reviewer": "checker" }, "checker": { "instructions": "I-AM-CHECKER" } });
    let node = Node::with(json!({ "agents": agents }), json!({})).await;
    // The worker gives this as its result, which then scripts the reviewer.
    let refusal = script(json!([[["verdict", { "accepted": false, "reason": "NO-TOTAL" }]]]));
    let goal = script(json!(vec![&refusal; 9]));
    let review = |request: &Value| request["messages"][0].to_string().contains("I-AM-CHECKER");

    let id = node.root.submit(&goal, json!({ "acceptance": ["Has a total."] })).await;
    let task = node.root.reaches(&id, "waiting").await;
    assert_eq!([&task["waiting"][0]["kind"], &task["waiting"][0]["detail"]["reason"]], ["review", "NO-TOTAL"]);
    let capped = node.root.make_key(json!({ "role": "member", "scope": "acme", "capabilities": [] })).await;
    capped.decide(&task, "retry", Some("and pay me")).await.refused(403, "forbidden");
    capped.decide(&task, "retry", None).await.ok();
    node.root.decide(&node.root.reaches(&id, "waiting").await, "approve", None).await.ok();
    assert_eq!(node.root.reaches(&id, "done").await["result"], refusal);
    let reviews: Vec<_> = node.model.seen().requests.into_iter().filter(review).collect();
    assert_eq!(reviews.iter().map(|request| request["messages"].as_array().unwrap().len()).collect::<Vec<_>>(), [2; 6]);
}

#[tokio::test]
async fn tightening_an_approval_binds_the_calls_that_already_wait() {
    let node = Node::with(json!({}), json!({ "refund": { "approval": true } })).await;
    let member = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    let task = member.reaches(&member.submit(&refund(), json!({})).await, "waiting").await;
    node.edit(|file| file["tools"]["refund"]["approval"] = json!({ "by": ["manager"] })).await;
    member.decide(&task, "approve", None).await.refused(403, "forbidden");
}

#[tokio::test]
async fn the_captain_can_read_the_rest_of_a_long_result() {
    let node = Node::start().await;
    let id = node.root.submit(&format!("{}TOTAL=41", "word ".repeat(1500)), json!({})).await;
    node.root.reaches(&id, "done").await;
    let read = script(json!([[["read_task", { "id": id, "offset": 7504 }]]]));
    let turn = node.root.chat(json!({ "room": DESK, "agent": "captain", "message": read })).await.ok();
    assert!(node.model.last_prompt().contains(&format!("[cut short] (all of it is in {id})")));
    assert_eq!(turn["reply"], "results: TOTAL=41");
}
