//! `captain`, `usage` and `events`, and what `ask` and `key` say of tasks and budgets.

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::model::script;
use crate::node::{DESK, Node, run, text, wardroom};
use crate::task_commands::{Running, short};

#[tokio::test]
async fn the_captain_lists_its_cards_and_goes_on_with_this_keys_last_conversation() {
    let node = Node::start().await;
    node.cli(&["captain"]).await.says(1, &["--room PATH", DESK]);
    let wish = script(json!([[["create_tasks", { "tasks": [{ "goal": "COUNT\u{1b}[2J" }] }]], "One card."]));
    let turn = node.cli(&["captain", "--room", DESK, &wish]).await.says(0, &["One card."]);
    let card = node.root.column("/v1/tasks", "id").await.remove(0);
    turn.notes(&["[tool create_tasks: ok]", &format!("[task {}: ", short(&card)), "] COUNT[2J"]);
    let first = node.root.column("/v1/conversations", "id").await.remove(0);
    node.root.reaches(&card, "done").await;

    // Each of these is newer, and none is this key's own with the Captain.
    let stranger = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    stranger.chat(json!({ "room": DESK, "agent": "captain", "message": "hi" })).await.ok();
    node.root.greet(DESK).await;
    let conversation = async |args: &[&str]| {
        let reply = node.cli(&[&["captain", "--json", "hi"], args].concat()).await.json();
        text(&reply["conversation_id"]).to_owned()
    };
    let users = conversation(&["--room", DESK, "--user", "c-7"]).await;

    std::fs::write(node.home.path().join("lines"), "Any news?\n").unwrap();
    let lines = std::fs::File::open(node.home.path().join("lines")).unwrap();
    let chat = run(wardroom(node.home.path()).arg("captain").stdin(lines)).await;
    assert_eq!(chat.notes(&["you      script", "captain  One card."]).out, "re: Any news?\n");
    assert_eq!(node.root.said(&first).await.len(), 5);
    assert_eq!(conversation(&["--at", "10.5,50.5"]).await, first);
    assert_eq!(conversation(&["--user", "c-7"]).await, users);
    assert_ne!(conversation(&["--room", "acme/western/desk"]).await, first);
    assert_ne!(conversation(&["--room", DESK, "--new"]).await, first);
}

#[tokio::test]
async fn the_captain_makes_a_network_only_on_a_node_that_has_none() {
    let node = Node::bare().await;
    node.cli(&["captain", "--room", DESK]).await.says(1, &["not_found"]);
    node.cli(&["captain"]).await.says(0, &[]).notes(&["`network: me` was applied"]);
    node.cli(&["route"]).await.says(0, &["me/home/lobby"]);
    assert_eq!(node.cli(&["captain"]).await.says(0, &[]).err, "");
}

#[tokio::test]
async fn a_question_that_needs_approval_says_how_to_give_it() {
    let node = Node::with(json!({}), json!({ "look": {}, "pay": { "approval": true } })).await;
    let asked = node.cli(&["ask", "--room", DESK, &script(json!([[["look", {}]], [["pay", {}]]]))]).await;
    let asked = asked.says(0, &[]).notes(&["[tool look: ok]", ": waiting]", "wardroom task approve"]);
    assert!(!asked.out.contains("[tool"), "{asked:?}");
}

#[tokio::test]
async fn usage_is_summed_as_asked_with_cost_and_budgets() {
    let node = Node::start().await;
    node.cli(&["usage"]).await.says(0, &["No usage"]);
    node.edit(|file| file["budget"] = json!({ "tokens": 50_000, "per": "total" })).await;
    node.root.greet(DESK).await;
    let rows = async |args: &[&str]| {
        let table = node.cli(&[&["usage"], args].concat()).await.says(0, &[]).out;
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(rows(&[]).await[0], "DAY ROOM AGENT CALLS INPUT OUTPUT");

    node.edit(|file| file["models"]["default"]["price"] = json!({ "input": 3, "output": 15 })).await;
    for agent in ["assistant", "captain"] {
        node.root.chat(json!({ "room": "acme/western/desk", "agent": agent, "message": "hi" })).await.ok();
    }
    assert_eq!(
        rows(&["acme", "--by", "room"]).await,
        [
            "ROOM CALLS INPUT OUTPUT COST",
            "acme/west/desk 1 10 5",
            "acme/western/desk 2 20 10 0.000210",
            "Total 3 30 15 0.000210",
            "",
            "BUDGET LIMIT SPENT RESERVED LEFT RESETS",
            "acme 50000 45 0 49955"
        ]
    );
    let some = node.cli(&["usage", "--room", "acme/western", "--agent", "assistant", "--json"]).await.json();
    assert_eq!((some["items"].as_array().unwrap().len(), &some["budgets"][0]["spent"]), (1, &json!(45)));
    node.cli(&["usage", "--from", "2019-01-01", "--to", "2020-01-01"]).await.says(0, &["No usage"]);
    node.cli(&["usage", "--from", "monday"]).await.says(2, &["--from"]);
    node.cli(&["usage", "--by", "colour"]).await.says(2, &["model"]);
    node.root.apply(&json!({ "network": "other" }), "").await.ok();
    node.cli(&["usage"]).await.says(1, &["acme, other"]);
}

#[tokio::test]
async fn a_key_shows_its_budget_and_says_when_it_reserves_a_name() {
    let node = Node::start().await;
    let create = async |scope, budget| {
        node.cli(&["key", "create", "--role", "admin", "--scope", scope, "--budget", budget]).await
    };
    assert!(!create("acme", "100000/day").await.says(0, &["wr_"]).err.contains("reserved"));
    create("acne", "777").await.says(0, &["wr_"]).notes(&["`acne` has no file yet", "reserved"]);
    create("acme", "5/week").await.says(2, &["/month"]);
    node.cli(&["key", "list"]).await.says(0, &[" 100000/day ", " 777 "]);
    node.cli(&["board"]).await.says(0, &["no cards"]);
}

#[tokio::test]
async fn events_are_listed_after_an_id_by_type_and_by_room() {
    let node = Node::start().await;
    let id = node.root.submit("count", json!({})).await;
    node.root.reaches(&id, "done").await;
    node.root.greet("acme/western/desk").await;
    let types = async |args: &[&str]| {
        let lines = node.cli(&[&["events", "--json"], args].concat()).await.says(0, &[]).out;
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(types(&["acme", "--type", "task.*"]).await, ["task.created", "task.done"]);
    assert_eq!(types(&["--room", "acme/west", "--after", "1"]).await, ["task.done"]);
    node.cli(&["events"]).await.says(0, &[&format!("{DESK}  {} re: count", short(&id)), "assistant: re: hi"]);
    node.cli(&["events", "-f", "--type", "task.dome"]).await.says(1, &["task.done"]);
}

/// A way to a node that drops its connections, and refuses new ones, while `open` is false.
async fn unreliable(node: &Node, open: watch::Receiver<bool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, target) = (listener.local_addr().unwrap(), node.root.url.replace("http://", ""));
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut far, mut open) = (TcpStream::connect(&target).await.unwrap(), open.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = open.wait_for(|open| !open) => {}
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                }
            });
        }
    });
    address.to_string()
}

#[tokio::test]
async fn following_resumes_after_a_dropped_connection_and_misses_and_repeats_nothing() {
    let (node, open) = (Node::with(json!({}), json!({})).await, watch::Sender::new(true));
    let url = unreliable(&node, open.subscribe()).await;
    let follow = |args: &[&str]| {
        let mut command = wardroom(node.home.path());
        Running::start(command.args(args).arg("-f").env("WARDROOM_URL", &url).env("WARDROOM_KEY", &node.root.key))
    };
    let id = node.root.submit(&script(json!([[["ask_person", { "question": "Which?" }]]])), json!({})).await;
    let task = node.root.reaches(&id, "waiting").await;
    let (mut events, mut logs) = (follow(&["events"]), follow(&["task", "logs", &id]));
    events.out.until("task.waiting").await;
    logs.out.until("a question").await;

    open.send_replace(false);
    events.err.until("Trying again").await;
    logs.err.until("Trying again").await;
    node.root.decide(&task, "answer", Some("green")).await.ok();
    node.root.reaches(&id, "done").await;
    open.send_replace(true);
    assert_eq!(events.out.until("task.done").await.lines().count(), 1);
    assert!(logs.out.until("\n").await.contains("answer w1"));
    assert_eq!(logs.status().await, Some(0));
}
