//! Each usual fault, made on purpose, and what `doctor` says of it.

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::node::{Node, Ran, run, text, wardroom};

/// The findings that are not `ok`, each as its status, check, detail and remedy.
fn ills(ran: &Ran) -> Vec<String> {
    let findings = serde_json::from_str::<Value>(&ran.out).unwrap()["findings"].as_array().unwrap().clone();
    assert_eq!(ran.status, i32::from(findings.iter().any(|finding| finding["status"] == "fault")), "{ran:?}");
    let line = |finding: &Value| ["status", "check", "detail", "remedy"].map(|field| text(&finding[field])).join(" ");
    // The disk is the developer's own.
    findings.iter().filter(|it| it["status"] != "ok" && it["check"] != "disk").map(line).collect()
}

#[track_caller]
fn assert_ills(ran: &Ran, expected: &[[&str; 2]]) {
    let ills = ills(ran);
    let is_like = |(ill, [start, words]): (&String, &[&str; 2])| ill.starts_with(start) && ill.contains(words);
    assert!(ills.len() == expected.len() && ills.iter().zip(expected).all(is_like), "{ills:#?}");
}

/// A model server that wants the node's secret `LLM`, and has the one model `scripted`.
async fn listing_server() -> String {
    let list = async |headers: HeaderMap| {
        let keys = [headers.get("authorization"), headers.get("x-api-key")];
        match keys.into_iter().flatten().any(|key| key.to_str().unwrap().ends_with("sk-very-secret")) {
            true => (StatusCode::OK, Json(json!({ "data": [{ "id": "scripted:latest" }] }))),
            false => (StatusCode::UNAUTHORIZED, Json(json!({ "error": { "message": "bad key sk-the-wrong-one" } }))),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/models", axum::routing::get(list))).into_future());
    url
}

#[tokio::test]
async fn models_and_secrets_are_tried_without_a_token_spent() {
    let (node, url) = (Node::launch(&[], &[("WARDROOM_SECRET_OLD", "sk-the-wrong-one")]).await, listing_server().await);
    let model = |provider, url: &str, model, secret| json!({ "provider": provider, "base_url": url, "model": model, "api_key": { "secret": secret } });
    let mut file = node.file();
    file["models"] = json!({ "default": model("openai", &url, "scripted", "LLM"), "other": model("anthropic", &url, "scripted", "LLM") });
    file["embeddings"] = model("openai", &url, "scripted", "LLM");
    node.root.apply(&file, "").await.ok();
    assert_ills(&node.cli(&["doctor", "--json"]).await, &[]);

    file["models"] = json!({
        "a": model("openai", &format!("http://{}/v1", crate::cluster::address()), "scripted", "LLM"),
        "b": model("openai", &url, "scripted", "OLD"),
        "c": model("openai", &url, "script", "LLM"),
        "default": model("openai", &url, "scripted", "ABSENT"),
    });
    file["tools"] = json!({ "pay": { "http": { "url": url, "headers": { "x-key": { "secret": "PAY" } } } } });
    file.as_object_mut().unwrap().remove("embeddings");
    node.root.apply(&file, "").await.ok();
    let ran = node.cli(&["doctor", "--json"]).await;
    let expected = [
        ["fault models acme's model `a`", "cannot be reached"],
        ["fault models acme's model `b`", "WARDROOM_SECRET_OLD"],
        ["warning models", "does not list script"],
        ["fault secrets", "WARDROOM_SECRET_ABSENT"],
        ["fault secrets", "WARDROOM_SECRET_PAY"],
        ["fault models", "wardroom model pull"],
    ];
    assert_ills(&ran, &expected);
    assert!(!ran.out.contains("sk-"), "{ran:?}");
}

#[tokio::test]
async fn a_bad_key_is_told_from_a_weak_one() {
    let node = Node::start().await;
    let member = node.root.make_key(json!({ "role": "member", "scope": "acme" })).await;
    let with =
        async |key: &str| run(wardroom(node.home.path()).args(["doctor", "--json"]).env("WARDROOM_KEY", key)).await;
    assert_ills(&with("wrong").await, &[["fault key", "root.key"]]);
    assert_ills(&with(&member.key).await, &[["fault key", "only an operator's"]]);
    member.get("/v1/cluster/checkup").await.refused(403, "forbidden");
}

#[tokio::test]
async fn a_taken_port_is_found_with_who_has_it() {
    let (home, node, stranger) = (TempDir::new().unwrap(), Node::bare().await, listing_server().await);
    let address = |url: &str| url.split('/').nth(2).unwrap().to_owned();
    let flags = ["doctor", "--json", "--listen", &address(&stranger), "--peer-listen", &address(&node.root.url)];
    let expected = [
        ["fault node no node is running", "wardroom up"],
        ["fault port", "another program"],
        ["fault port", "a Wardroom node"],
    ];
    assert_ills(&run(wardroom(home.path()).args(flags)).await, &expected);
    let named = run(wardroom(home.path()).args(["doctor", "--json"]).env("WARDROOM_URL", address(&stranger))).await;
    assert_ills(&named, &[["fault node", "is it a Wardroom node?"]]);
}

#[tokio::test]
async fn health_needs_no_key_and_fails_once_the_node_is_gone() {
    let mut node = Node::bare().await;
    std::fs::remove_file(node.data().join("root.key")).unwrap();
    assert_eq!([node.cli(&["health"]).await.out, node.cli(&["health", "--ready"]).await.out], ["ok\n", "ready\n"]);
    node.process.kill().await.unwrap();
    assert_eq!(node.cli(&["health"]).await.status, 1);
}
