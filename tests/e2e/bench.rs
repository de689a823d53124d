//! `wardroom bench`: what it counts and checks, and what it leaves behind. Nothing here depends on a speed.

use axum::Router;
use axum::routing::post;
use serde_json::{Value, json};

use crate::node::{Node, Ran};

async fn bench(node: &Node, flags: &str) -> Ran {
    node.cli(&Vec::from_iter(["bench", "--clients", "3", "--rooms", "2"].into_iter().chain(flags.split(' ')))).await
}

#[tokio::test]
async fn it_runs_real_tasks_in_a_network_of_its_own_which_stays_only_if_it_was_named() {
    let node = Node::start().await;
    let ran = bench(&node, "--tasks 20 --json").await;
    let figures: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let counts = ["tasks", "failed", "tool_calls"].map(|field| &figures[field]);
    assert_eq!((ran.status, counts), (0, [&json!(20), &json!(0), &json!(60)]), "{ran:?}");
    assert_eq!(node.root.column("/v1/networks", "id").await, ["acme"]);

    let ran = bench(&node, "--tasks 4 --network wardroom-bench-1").await;
    assert!(ran.status == 0 && ran.out.contains("tasks a second"), "{ran:?}");
    // Three of them warmed the rooms up.
    assert_eq!(node.root.column("/v1/tasks?room=wardroom-bench-1&state=done", "id").await.len(), 7);

    let ran = bench(&node, "--network acme").await;
    assert!(ran.status == 2 && ran.err.contains("must start with `wardroom-bench`"), "{ran:?}");
}

#[tokio::test]
async fn a_wrong_result_or_a_node_that_cannot_reach_the_tool_is_an_error() {
    let (node, listener) = (Node::start().await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let stuck = post(async || json!({ "task": 0, "step": 1 }).to_string());
    tokio::spawn(axum::serve(listener, Router::new().route("/", stuck)).into_future());
    for (tool, cause) in [(url.clone(), "has the wrong result"), (format!("{url}gone"), "404")] {
        let ran = bench(&node, &format!("--tool-url {tool}")).await;
        assert!(ran.status == 1 && ran.err.contains(cause) && ran.err.contains(&tool), "{ran:?}");
    }
    assert_eq!(node.root.column("/v1/networks", "id").await, ["acme"]);
}
