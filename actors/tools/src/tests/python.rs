//! Against a real server on the official Python SDK. `WARDROOM_TEST_PYTHON` names an interpreter that has it.

use std::process::Stdio;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use wardroom_space::{Setting, ToolSource};

use super::{Rig, TRACEPARENT, assert_starts, secret, told, until};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/checks/mcp_server.py");

fn python() -> String {
    std::env::var("WARDROOM_TEST_PYTHON").expect("set WARDROOM_TEST_PYTHON to a Python that has the package `mcp`")
}

fn over_stdio() -> Rig {
    let mut env = secret("TOKEN", "");
    env.insert("GIVEN".into(), Setting::Text("given".into()));
    Rig::new(ToolSource::McpCommand { command: vec![python(), SERVER.into()], env })
}

async fn over_http() -> (Rig, Child, u16) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("http://127.0.0.1:{port}/mcp");
    (Rig::new(ToolSource::McpUrl { url, headers: secret("Authorization", "Bearer ") }), serve(port).await, port)
}

async fn serve(port: u16) -> Child {
    let mut command = Command::new(python());
    let mut server =
        command.args([SERVER, &port.to_string()]).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until(async || {
        assert_eq!(server.try_wait().unwrap(), None, "the server has exited");
        TcpStream::connect(("127.0.0.1", port)).await.is_ok()
    })
    .await;
    server
}

async fn about(rig: &Rig) -> Value {
    serde_json::from_str(&rig.insist("shop__about", json!({})).await.unwrap()).unwrap()
}

async fn runs_every_kind_of_call(rig: &Rig) {
    let sums = join_all((0..8).map(|a| rig.call("shop__add", json!({"a": a, "b": 1})))).await;
    assert_eq!(sums, (1..9).map(|sum| Ok(sum.to_string())).collect::<Vec<_>>());
    assert!(rig.tool("shop__add").await.check(&json!({"a": "one", "b": 1})).is_err());
    let refusal = told(rig.call("shop__refuse", json!({})).await);
    assert!(refusal.starts_with("failed") && refusal.contains("sold out"), "{refusal}");

    tokio::select! {
        outcome = rig.call("shop__wait", json!({})) => panic!("{outcome:?}"),
        () = until(async || about(rig).await["waiting"] == 1) => {}
    }
    until(async || about(rig).await["waiting"] == 0).await;

    rig.call("shop__grow", json!({})).await.unwrap();
    until(async || rig.names().await.contains(&"shop__sum".to_owned())).await;

    let about = about(rig).await;
    assert_eq!(about["meta"]["traceparent"], TRACEPARENT);
    assert_eq!(about["meta"]["wardroom/idempotency-key"], "key-1");
    assert_eq!(about["revision"], "2026-07-28");
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn python_sdk_tools_run_over_stdio() {
    runs_every_kind_of_call(&over_stdio()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn python_sdk_tools_run_over_streamable_http() {
    let (rig, _server, _) = over_http().await;
    runs_every_kind_of_call(&rig).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn python_sdk_server_gets_only_its_own_environment() {
    let mut environment = about(&over_stdio()).await["environment"].take();
    // Python and macOS set these themselves.
    environment.as_object_mut().unwrap().retain(|name, _| name != "LC_CTYPE" && !name.starts_with("__"));
    assert_eq!(environment, json!({"GIVEN": "given", "TOKEN": "[secret]"}));
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn python_sdk_server_is_started_again_after_it_exits() {
    let rig = over_stdio();
    let first = about(&rig).await["pid"].take();
    assert_starts(&told(rig.call("shop__crash", json!({})).await), "unknown");
    assert_ne!(about(&rig).await["pid"], first);
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn python_sdk_server_is_reached_again_after_it_restarts() {
    let (rig, mut server, port) = over_http().await;
    about(&rig).await;
    server.kill().await.unwrap();
    server = serve(port).await;
    assert_eq!(about(&rig).await["pid"], server.id().unwrap());

    assert_starts(&told(rig.call("shop__crash", json!({})).await), "unknown");
    server.wait().await.unwrap();
    assert_starts(&told(rig.call("shop__about", json!({})).await), "not sent");
    server = serve(port).await;
    assert_eq!(about(&rig).await["pid"], server.id().unwrap());
}
