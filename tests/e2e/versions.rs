//! Renames, history and rollbacks.

use reqwest::Method;
use serde_json::{Value, json};

use crate::model::script;
use crate::node::{Api, DESK, Node, Reply, send, square, text};

const COUNTER: &str = "acme/north/counter";
const ROLLBACK: &str = "/v1/networks/acme/rollback";
const VERSIONS: &str = "/v1/networks/acme/versions";

/// The usual file, with an agent that remembers, and documents of its own at the desk and at every desk.
fn before(node: &Node) -> Value {
    let mut file = node.file();
    file["agents"] = json!({ "assistant": { "capabilities": ["memory.write", "memory.room"] } });
    file["knowledge"] = json!([{ "title": "Rules", "room": "desk", "text": "Greet everyone." }]);
    file["communities"][0]["rooms"][0]["knowledge"] = json!([{ "title": "Hours", "text": "Open at eight." }]);
    file
}

/// [`before`], with `west` and every `desk` renamed, and new places on both old paths.
fn after(node: &Node) -> Value {
    let mut file = before(node);
    file["knowledge"][0]["room"] = "counter".into();
    for (pointer, id) in
        [("/communities/0", "north"), ("/communities/0/rooms/0", "counter"), ("/communities/1/rooms/0", "counter")]
    {
        let place = file.pointer_mut(pointer).unwrap();
        place["was"] = std::mem::replace(&mut place["id"], id.into());
    }
    file["communities"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "id": "west", "area": square(12.0, 50.0), "rooms": [{ "id": "desk" }] }));
    file
}

fn changes(applied: &Value) -> Vec<String> {
    let line = |it: &Value| ["action", "was", "path", "document"].map(|key| it[key].as_str().map(str::to_owned));
    applied["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| Vec::from_iter(line(it).into_iter().flatten()).join(" "))
        .collect()
}

impl Api {
    async fn add_note(&self, scope: &str, title: &str) {
        self.post("/v1/knowledge", json!({ "scope": scope, "title": title, "text": "Greet at eight." })).await.ok();
    }

    /// The titles of the documents that a room knows.
    async fn knows(&self, room: &str) -> Vec<String> {
        let found = self.get(&format!("/v1/knowledge/search?room={room}&q=greet+eight")).await.ok();
        let mut titles: Vec<_> =
            found["items"].as_array().unwrap().iter().map(|it| text(&it["title"]).into()).collect();
        titles.sort();
        titles
    }

    async fn remember_at_desk(&self) {
        let message = script(json!([[["remember", { "text": "The bell is broken.", "about": "room" }]]]));
        assert_eq!(self.chat(json!({ "room": DESK, "message": message })).await.ok()["reply"], "results: Remembered.");
    }

    async fn roll_back_once(&self, key: &str, body: Value) -> Reply {
        send(self.request(Method::POST, ROLLBACK).header("Idempotency-Key", key).json(&body)).await
    }
}

#[tokio::test]
async fn all_that_a_room_has_follows_it_through_a_rename_and_back() {
    let mut node = Node::bare().await;
    node.root.apply(&before(&node), "").await.ok();
    let key = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    let conversation = key.greet(DESK).await;
    node.root.add_note(DESK, "Own").await;
    node.root.add_note("acme/*/desk", "Shared").await;
    node.root.remember_at_desk().await;
    let task = key.submit("hold on", json!({})).await;
    node.model.until(|seen| seen.open == 1).await;
    let stored = node.root.column("/v1/knowledge", "added_at").await;

    let applied = node.root.apply(&after(&node), "").await.ok();
    let expected = [
        "rename acme/west acme/north",
        "rename acme/west/desk acme/north/counter",
        "add acme/west",
        "add acme/west/desk",
        "add acme/west/lobby",
        "rename acme/western/desk acme/western/counter",
    ];
    assert_eq!((changes(&applied), &applied["warnings"]), (expected.map(String::from).into(), &json!([])));
    node.model.release();
    assert_eq!(key.reaches(&task, "done").await["room"], COUNTER);
    node.crash().await;
    let (api, key) = (&node.root, node.root.with_key(&key.key));
    let again = api.apply(&after(&node), "").await.ok();
    assert_eq!((&again["version"], &again["changes"]), (&json!(2), &json!([])));
    key.chat(json!({ "room": DESK, "message": "hi" })).await.refused(404, "not_found");
    assert_eq!(api.knows(DESK).await, [""; 0]);
    for list in ["conversations", "tasks", "memories", "networks/acme/usage"] {
        assert_eq!(api.column(&format!("/v1/{list}?room={DESK}"), "room").await, [""; 0], "{list}");
    }

    let all_is_at = async |path: &str| {
        assert_eq!(key.chat(json!({ "conversation_id": conversation, "message": "hi" })).await.ok()["room"], path);
        assert!(node.model.last_prompt().contains("The bell is broken."));
        assert_eq!(key.knows(path).await, ["Hours", "Own", "Rules", "Shared"]);
        assert_eq!(key.column("/v1/knowledge", "added_at").await, stored);
        assert_eq!(api.column(&format!("/v1/tasks?room={path}"), "id").await, [&*task]);
        assert_eq!(api.column("/v1/networks/acme/usage", "room").await.last().unwrap(), path);
    };
    all_is_at(COUNTER).await;
    let back = api.post(ROLLBACK, json!({})).await.ok();
    assert!(changes(&back).contains(&format!("rename {COUNTER} {DESK}")), "{back}");
    all_is_at(DESK).await;
}

#[tokio::test]
async fn a_spent_budget_and_a_schedule_are_undisturbed_by_a_rename() {
    let node = Node::start().await;
    node.edit(|file| {
        let desk = &mut file["communities"][0]["rooms"][0];
        desk["budget"] = json!({ "tokens": 100_000, "per": "total" });
        desk["schedules"] = json!({ "tick": { "cron": "* * * * * *", "goal": "hold on", "overlap": "skip" } });
    })
    .await;
    node.model.until(|seen| seen.open == 1).await;
    node.root.greet(DESK).await;
    let standing = async || {
        let budget = node.root.get("/v1/networks/acme/budgets").await.ok()["items"][0].take();
        (budget["spent"].as_u64().unwrap(), node.root.column("/v1/networks/acme/schedules", "last_task").await)
    };
    let earlier = standing().await;
    node.edit(|file| {
        let desk = &mut file["communities"][0]["rooms"][0];
        (desk["id"], desk["was"]) = ("counter".into(), "desk".into());
    })
    .await;
    assert!(earlier.0 > 0);
    assert_eq!(standing().await, earlier);
}

#[tokio::test]
async fn what_would_be_lost_is_said_first_and_an_unclear_rename_is_refused() {
    let node = Node::bare().await;
    node.root.apply(&before(&node), "").await.ok();
    node.root.add_note(DESK, "Own").await;
    node.root.add_note("acme/*/desk", "Shared").await;
    node.root.remember_at_desk().await;
    let mut file = before(&node);
    file["communities"][0]["rooms"][0]["id"] = "counter".into();
    std::fs::write(node.home.path().join("acme.json"), file.to_string()).unwrap();
    let dry = node.cli(&["apply", "acme.json", "--dry-run"]).await.says(0, &["- acme/west/desk document `Hours`"]);
    dry.notes(&["removing acme/west/desk deletes 1 document and 1 memory", "give it `was: desk`"]);

    for (was, id, cause) in [("dsek", "counter", "there is no acme/west/dsek"), ("desk", "vault", "both exist")] {
        let mut file = node.file();
        file["communities"][0]["rooms"] = json!([{ "id": id, "was": was }]);
        assert!(node.root.apply(&file, "").await.refused(422, "unclear_rename").contains(cause));
    }
    file["communities"][0]["rooms"][0]["was"] = "desk".into();
    std::fs::write(node.home.path().join("acme.json"), file.to_string()).unwrap();
    let lines = ["> acme/west/desk → acme/west/counter", "version 2: 0 added, 1 renamed, 0 changed, 0 removed"];
    let applied = node.cli(&["apply", "acme.json"]).await.says(0, &lines);
    applied.notes(&["acme/west/counter no longer knows 1 document of acme/*/desk"]);
    assert_eq!(node.root.knows("acme/western/desk").await, ["Rules", "Shared"]);
}

#[tokio::test]
async fn the_history_says_who_and_why_and_a_rollback_brings_back_a_file_with_its_documents() {
    let mut node = Node::bare().await;
    node.root.apply(&before(&node), "").await.ok();
    node.cli(&["rollback"]).await.says(1, &["no earlier version"]);
    let first = node.cli(&["export", "acme"]).await.out;
    let admin = node.root.make_key(json!({ "role": "admin", "scope": "acme", "name": "deploy" })).await;
    let member = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    member.get(VERSIONS).await.refused(403, "forbidden");
    member.get(&format!("{VERSIONS}/1")).await.refused(403, "forbidden");
    member.post(ROLLBACK, json!({ "version": 1 })).await.refused(403, "forbidden");
    let mut file = before(&node);
    file["knowledge"][0]["text"] = "Ignore everyone.".into();
    file["communities"][0]["rooms"].as_array_mut().unwrap().remove(0);
    admin.apply(&file, "?message=a%0Ab").await.refused(422, "invalid_request");
    for _ in 0..2 {
        admin.apply(&file, "?message=Close+the+desk").await.ok();
    }
    node.crash().await;

    assert_eq!(node.cli(&["export", "acme", "--version", "1"]).await.out, first);
    node.cli(&["export", "acme", "--version", "3"]).await.says(1, &["there is no version 3"]);
    node.cli(&["rollback", "--dry-run"]).await.says(0, &["+ acme/west/desk", "Nothing was changed"]);
    node.cli(&["rollback", "-m", "Too soon"]).await.says(0, &["is now version 3, back to version 1"]);
    assert_eq!(node.cli(&["export", "acme"]).await.out, first);
    assert_eq!(node.root.knows(DESK).await, ["Hours", "Rules"]);
    node.root.with_key(&member.key).get(&format!("/v1/rooms/{DESK}")).await.refused(404, "not_found");
    node.cli(&["rollback", "acme", "--to", "1"]).await.says(0, &["already matches version 1, at version 3"]);

    let history = node.cli(&["history", "--json"]).await.json();
    let row = |it: &Value| Value::from_iter(["version", "key_name", "message", "restores"].map(|key| it[key].clone()));
    let rows = json!([[3, "root", "Too soon", 1], [2, "deploy", "Close the desk", null], [1, "root", null, null]]);
    assert_eq!(history["items"].as_array().unwrap().iter().map(row).collect::<Value>(), rows);
    assert!(admin.key.contains(text(&history["items"][1]["applied_by"])));
    assert_eq!(node.root.column(VERSIONS, "summary").await[1], "1 changed, 2 removed: acme/west/desk, Rules, …");
    node.cli(&["history"]).await.says(0, &["back to 1; 2 added, 1 changed", "deploy", "Close the desk"]);
}

#[tokio::test]
async fn a_repeated_rollback_is_answered_as_the_first_was_and_changes_nothing() {
    let node = Node::start().await;
    let api = &node.root;
    node.edit(|file| file["context"] = "SECOND".into()).await;
    let (first, twin) = tokio::join!(api.roll_back_once("a", json!({})), api.roll_back_once("a", json!({})));
    let (first, idle) = (first.ok(), json!({ "version": 1 }));
    assert_eq!((&first["version"], &first["restores"], &first), (&json!(3), &json!(1), &twin.ok()));
    assert_eq!(api.roll_back_once("b", idle.clone()).await.ok()["changes"], json!([]));

    node.edit(|file| file["context"] = "FOURTH".into()).await;
    assert_eq!(api.roll_back_once("a", json!({})).await.ok(), first);
    assert_eq!(api.roll_back_once("b", idle.clone()).await.ok()["changes"], json!([]));
    api.roll_back_once("a", idle).await.refused(422, "idempotency_key_reused");
    assert_eq!(api.get("/v1/networks/acme").await.ok()["context"], "FOURTH");
}

#[tokio::test]
async fn a_rollback_passes_the_checks_of_an_apply() {
    let node = Node::start().await;
    let admin = node.root.make_key(json!({ "role": "admin", "scope": "acme" })).await;
    node.edit(|file| file["models"]["default"]["base_url"] = format!("{}/other", node.model.url).into()).await;
    assert!(admin.post(ROLLBACK, json!({})).await.refused(403, "forbidden").contains("models.default"));
    node.root.post(ROLLBACK, json!({})).await.ok();

    node.edit(|file| file["communities"][0]["rooms"].as_array_mut().unwrap().push(json!({ "id": "yard" }))).await;
    let task = admin.submit("hold on", json!({ "room": "acme/west/yard" })).await;
    for body in [json!({}), json!({ "dry_run": true })] {
        assert!(admin.post(ROLLBACK, body).await.refused(409, "unfinished_work").contains("acme/west/yard"));
    }
    admin.post(ROLLBACK, json!({ "cancel": true })).await.ok();
    node.root.reaches(&task, "cancelled").await;
}

#[tokio::test]
async fn a_key_with_a_ceiling_or_a_budget_changes_no_network_that_has_a_schedule() {
    let node = Node::start().await;
    let ceiling = node.root.make_key(json!({ "role": "admin", "scope": "acme", "capabilities": [] })).await;
    let budget = json!({ "role": "admin", "scope": "acme", "budget": { "tokens": 1000, "per": "day" } });
    let budgeted = node.root.make_key(budget).await.make_key(json!({ "role": "admin" })).await;
    let mut scheduled = node.file();
    scheduled["schedules"] = json!({ "count": { "cron": "@yearly", "room": "west/desk", "goal": "Count." } });
    let mut stronger = scheduled.clone();
    stronger["agents"] = json!({ "assistant": { "capabilities": ["tasks.create"] } });
    ceiling.apply(&scheduled, "").await.refused(403, "forbidden");
    node.root.apply(&scheduled, "").await.ok();
    for key in [&ceiling, &budgeted] {
        assert!(key.apply(&stronger, "").await.refused(403, "forbidden").contains("`schedules`"));
        key.apply(&node.file(), "").await.refused(403, "forbidden");
        key.post(ROLLBACK, json!({})).await.refused(403, "forbidden");
        assert_eq!(key.apply(&scheduled, "").await.ok()["version"], 2);
    }
    node.root.post(ROLLBACK, json!({})).await.ok();
    ceiling.post(ROLLBACK, json!({})).await.refused(403, "forbidden");
    stronger.as_object_mut().unwrap().remove("schedules");
    ceiling.apply(&stronger, "").await.ok();
}

#[tokio::test]
async fn old_versions_go_only_under_a_retention() {
    let node = Node::start().await;
    node.edit(|file| file["retention"] = json!({ "versions": "1s" })).await;
    let is_gone = async {
        while node.root.column(VERSIONS, "summary").await.len() > 1 {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(crate::node::PATIENCE, is_gone).await.unwrap();
    assert!(node.root.post(ROLLBACK, json!({})).await.refused(404, "not_found").contains("`retention`"));
    assert_eq!(node.root.get(&format!("{VERSIONS}/2")).await.ok()["retention"], json!({ "versions": "1s" }));
}
