//! MCP over standard input and output, against a shell script.

use std::fs;
use std::path::Path;

use serde_json::json;
use wardroom_space::{Setting, ToolSource};

use super::{Rig, SECRET, assert_starts, secret, told, until};
use crate::Tools;
use crate::mcp::relay_lines;
use crate::secret::Revealed;

fn rig(folder: &Path, manner: &str) -> Rig {
    let heard = folder.join("heard");
    let command = ["sh", "-c", include_str!("server.sh"), "server", heard.to_str().unwrap(), manner];
    let mut env = secret("TOKEN", "");
    env.insert("GIVEN".into(), Setting::Text("given".into()));
    let rig = Rig::new(ToolSource::McpCommand { command: command.map(String::from).into(), env });
    *rig.vault.0.lock() = Some("hunter2".into());
    rig
}

fn heard(folder: &Path, words: &str) -> usize {
    fs::read_to_string(folder.join("heard")).unwrap().matches(words).count()
}

async fn act(rig: &Rig, what: &str) -> String {
    rig.insist("shop__act", json!({"do": what})).await.unwrap()
}

/// An orphan that nothing reaps stays in the process table, so a zombie counts as ended.
#[cfg(target_os = "linux")]
fn has_ended(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|status| status.contains(") Z "))
}

#[tokio::test]
async fn a_child_gets_only_its_own_environment_and_networks_do_not_share_one() {
    let folder = tempfile::tempdir().unwrap();
    let rig = rig(folder.path(), "");
    assert_eq!(act(&rig, "env").await, "given [secret] unset unset");
    let theirs = rig.toolbox.tools(2, "shop", &rig.settings).await.unwrap();
    assert_eq!(act(&rig, "pid").await, act(&rig, "pid").await);
    assert_ne!(super::call(&*theirs[0], json!({"do": "pid"})).await.unwrap(), act(&rig, "pid").await);
}

#[tokio::test]
async fn a_server_that_dies_of_discovery_is_started_again_with_the_earlier_handshake() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(rig(folder.path(), "frail").names().await, ["shop__act"]);
    assert_eq!((heard(folder.path(), "server/discover"), heard(folder.path(), "\"initialize\"")), (1, 1));
}

#[tokio::test]
async fn a_call_that_the_child_dies_in_is_unknown_and_the_next_starts_another() {
    let folder = tempfile::tempdir().unwrap();
    let rig = rig(folder.path(), "");
    let first = act(&rig, "pid").await;
    assert_starts(&told(rig.call("shop__act", json!({"do": "exit"})).await), "unknown: the connection ended");
    assert_ne!(rig.call("shop__act", json!({"do": "pid"})).await.unwrap(), first);
    assert_eq!(heard(folder.path(), "\"exit\""), 1);
}

#[tokio::test]
async fn a_call_that_times_out_is_cancelled_and_the_child_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let rig = rig(folder.path(), "").with(|settings| settings.timeout_ms = 2000);
    let first = act(&rig, "pid").await;
    assert_starts(&told(rig.call("shop__act", json!({"do": "nothing"})).await), "unknown: no answer came");
    until(async || heard(folder.path(), "notifications/cancelled") == 1).await;
    assert_eq!(act(&rig, "pid").await, first);
}

#[tokio::test]
async fn an_announced_change_renews_the_list() {
    let folder = tempfile::tempdir().unwrap();
    let rig = rig(folder.path(), "");
    act(&rig, "grow").await;
    until(async || rig.names().await == ["shop__act", "shop__new"]).await;
    assert_eq!(heard(folder.path(), "tools/list"), 2);
}

#[tokio::test]
async fn a_program_that_cannot_start_says_why() {
    for (program, cause) in
        [("no-such-program", "not on the node's PATH"), ("false", "its process ended as it started")]
    {
        let rig = Rig::new(ToolSource::McpCommand { command: vec![program.into()], env: Default::default() });
        let outcome = told(rig.tools().await.map(drop));
        assert!(outcome.starts_with("not sent") && outcome.contains(cause), "{outcome}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_forgotten_entry_serves_those_who_hold_it_and_then_its_processes_end() {
    let folder = tempfile::tempdir().unwrap();
    let rig = rig(folder.path(), "");
    let (held, launched) = (rig.tool("shop__act").await, act(&rig, "launch").await);
    rig.toolbox.retain(&|_, _, _| false);
    let server = super::call(&*held, json!({"do": "linger"})).await.unwrap();
    assert!(!has_ended(&server) && !has_ended(&launched));
    drop(held);
    until(async || has_ended(&server) && has_ended(&launched)).await;
}

/// The test runs a copy of itself as the node.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_that_ignores_its_input_does_not_outlive_a_killed_node() {
    const FOLDER: &str = "WARDROOM_TEST_NODE_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER) {
        let rig = rig(folder.as_ref(), "");
        fs::write(Path::new(&folder).join("pid"), act(&rig, "linger").await).unwrap();
        return tokio::time::sleep(super::PATIENCE).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut node = tokio::process::Command::new(std::env::current_exe().unwrap());
    node.arg("does_not_outlive_a_killed_node").env(FOLDER, folder.path()).stdout(std::process::Stdio::null());
    let mut node = node.kill_on_drop(true).spawn().unwrap();
    let server = || fs::read_to_string(folder.path().join("pid")).unwrap_or_default();
    until(async || !server().is_empty()).await;
    assert!(!has_ended(&server()));
    node.kill().await.unwrap();
    until(async || has_ended(&server())).await;
}

#[tokio::test]
async fn what_a_child_prints_is_bounded_and_holds_no_secret() {
    let vault = super::Vault(Some(format!("{SECRET}\nsecond line of it")).into());
    let env = Revealed::new(&secret("TOKEN", ""), &vault).unwrap();
    let printed =
        format!("\x1b{SECRET}\nsecond line of it\n{}{SECRET} more\n{}", "x".repeat(2040), "again\n".repeat(999));
    let mut log = Vec::new();
    relay_lines(printed.as_bytes(), &env, |line| log.push(line.to_owned())).await;
    assert_eq!(log[..4], [" [secret]", "[secret]", &format!("{}[secret]", "x".repeat(2040)), "again"]);
    assert_eq!(log[200..], ["(further lines are left out for up to a minute)"]);
}
