//! `demo`, alone and beside a real node.

use std::path::Path;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::model::Model;
use crate::node::{Node, run, text, wardroom};
use crate::task_commands::Running;

fn demo(home: &Path, model_url: &str) -> Command {
    let mut demo = wardroom(home);
    demo.args(["demo", "--listen", "127.0.0.1:0", "--model-url", model_url, "--model", "m"]);
    demo
}

/// A model that makes two cards of the demo's wish, unless its server refuses tools, and otherwise echoes.
async fn planner(takes_tools: bool) -> String {
    let answer = async move |Json(request): Json<Value>| {
        let (messages, has_tools) = (request["messages"].as_array().unwrap(), request["tools"].is_array());
        let said = text(&messages.last().unwrap()["content"]);
        let cards = json!({ "tasks": [{ "goal": "PRICE" }, { "goal": "LENGTH" }] }).to_string();
        let call = json!({ "index": 0, "id": "c", "function": { "name": "create_tasks", "arguments": cards } });
        let message = match said {
            _ if has_tools && !takes_tools => return (StatusCode::BAD_REQUEST, "no tools here").into_response(),
            _ if said.starts_with("Find out") => json!({ "tool_calls": [call] }),
            "Any news?" => {
                json!({ "content": format!("{} done", text(&messages[0]["content"]).matches("→ re:").count()) })
            }
            _ => json!({ "content": format!("re: {said}") }),
        };
        let reply = |field: &str| json!({ "choices": [{ field: message, "finish_reason": "stop" }] });
        match request["stream"] == true {
            true => ([("content-type", "text/event-stream")], format!("data: {}\n\ndata: [DONE]\n\n", reply("delta")))
                .into_response(),
            false => Json(reply("message")).into_response(),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    url
}

#[tokio::test]
async fn the_demo_asks_a_server_from_two_rooms_with_their_own_facts_and_says_if_no_cards_were_made() {
    let (home, model) = (TempDir::new().unwrap(), Model::start().await);
    let shown = run(demo(home.path(), &model.url).arg("--exit")).await;
    shown.says(0, &["harbour/downtown/repairs", "harbour/williamsburg/repairs", "made no cards", " board\n"]);
    let knows = |request: &Value| ["tyre costs $15", "tyre costs $12"].map(|fact| request.to_string().contains(fact));
    // The greeter's task may reach the model too, before the demo ends.
    let known: Vec<_> = model.seen().requests.iter().take(3).map(knows).collect();
    assert_eq!(known, [[true, false], [false, true], [false, false]]);
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn the_demo_shows_the_captains_cards_their_results_and_its_report() {
    let (home, url) = (TempDir::new().unwrap(), planner(true).await);
    let shown = run(demo(home.path(), &url).arg("--exit")).await;
    shown.says(0, &["PRICE\n  done    re: PRICE", "LENGTH\n  done    re: LENGTH", "Any news?\n  captain 2 done"]);
    let json = run(demo(home.path(), &url).args(["--exit", "--json"])).await.json();
    assert_eq!([&json["items"][3]["reply"], &json["tasks"][1]["result"]], ["2 done", "re: LENGTH"]);
    run(demo(home.path(), &planner(false).await).arg("--exit")).await.says(0, &["no tools here", " board\n"]);
}

#[tokio::test]
async fn a_demo_that_cannot_download_says_why_and_names_both_other_ways() {
    let (home, hub) = (TempDir::new().unwrap(), Model::start().await);
    let mut demo = wardroom(home.path());
    let demo = run(demo.args(["demo", "--exit"]).env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", &hub.url)).await;
    demo.says(1, &["404", "--model-url", "--model-dir"]);
}

#[tokio::test]
async fn a_demo_stands_in_only_while_no_real_node_runs() {
    let mut node = Node::start().await;
    let home = node.home.path().to_owned();
    std::fs::write(home.join("mine.yaml"), "network: mine").unwrap();
    let mut demo = Running::start(demo(&home, &node.model.url).env("TMPDIR", &home));
    let tour = demo.out.until("Ctrl-C").await;
    let word_after = |start| tour.split_once(start).unwrap().1.split(' ').next().unwrap().trim_end_matches('.');
    let (address, data) = (word_after("serving at http://"), word_after("WARDROOM_DATA="));

    let apply = ["apply", "mine.yaml"];
    assert_eq!(node.cli(&apply).await.says(0, &[&node.root.url]).err, "");
    run(wardroom(&home).args(apply).env("WARDROOM_DATA", data)).await.says(0, &[address]).notes(&["is the demo"]);
    node.cli(&["up", "--data", "other", "--listen", address]).await.says(1, &["`wardroom demo` is running there"]);

    node.process.kill().await.unwrap();
    node.cli(&apply).await.says(0, &[address]).notes(&["deleted when it stops"]);
    node.restart().await;
    node.cli(&apply).await.says(0, &[&node.root.url]);
    // Killed outright, the demo leaves its folder behind.
    demo.process.kill().await.unwrap();
    node.cli(&apply).await.says(0, &[&node.root.url]);
}
