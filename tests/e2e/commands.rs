//! The command line, as a new user meets it.

use serde_json::Value;
use tempfile::TempDir;

use crate::node::{DESK, Node, run, wardroom};

#[tokio::test]
async fn a_starter_file_checks_applies_routes_and_exports_back_unchanged() {
    let node = Node::bare().await;
    let write = |name, text: &str| std::fs::write(node.home.path().join(name), text).unwrap();
    assert_eq!([node.cli(&["init"]).await.status, node.cli(&["init"]).await.status], [0, 1]);
    let checked = node.cli(&["check", "network.yaml"]).await;
    assert_eq!((checked.status, checked.err.as_str()), (0, ""));
    assert!(node.cli(&["route"]).await.err.contains("no network yet"));
    assert!(node.cli(&["apply", "network.yaml"]).await.out.contains("+ my-business/central/repairs"));
    let route = node.cli(&["route", "--at", "-0.1276,51.5072", "my kettle is broken"]).await;
    assert!(route.out.starts_with("my-business/central/repairs\n") && route.out.contains("\"broken\""), "{route:?}");

    let exported = node.cli(&["export", "my-business"]).await.out;
    write("again.yaml", &exported);
    assert!(node.cli(&["apply", "again.yaml"]).await.out.contains("already matches"));
    write("again.yaml", &exported.replace("£30", "£35"));
    let diff = node.cli(&["apply", "again.yaml", "--dry-run"]).await.out;
    assert!(
        ["~ my-business/central/shop", "£30", "£35", "Nothing was changed"].iter().all(|part| diff.contains(part)),
        "{diff}"
    );
    assert_eq!(node.cli(&["export", "my-business"]).await.out, exported);
}

#[tokio::test]
async fn maps_are_found_beside_the_network_file() {
    let home = TempDir::new().unwrap();
    let folder = home.path().join("site");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("n.yaml"), "network: a\ncommunities:\n  - {id: c, area: {file: map.geojson}}\n")
        .unwrap();
    let missing = run(wardroom(home.path()).args(["check", "site/n.yaml"])).await;
    assert!(missing.status == 1 && missing.err.contains("site/map.geojson"), "{missing:?}");
    std::fs::write(folder.join("map.geojson"), crate::node::square(1.0, 1.0).to_string()).unwrap();
    assert_eq!(run(wardroom(home.path()).args(["check", "site/n.yaml"])).await.status, 0);
}

#[tokio::test]
async fn ask_prints_only_the_reply_and_chat_keeps_one_conversation() {
    let node = Node::start().await;
    let asked = node.cli(&["ask", "--at", "10.5,50.5", "open", "today?"]).await;
    assert_eq!((asked.out.as_str(), asked.err.as_str()), ("re: open today?\n", "[acme/west/desk]\n"));

    let script = node.home.path().join("lines");
    std::fs::write(&script, "one\n\ntwo\n").unwrap();
    let mut chat = wardroom(node.home.path());
    let chat = run(chat.args(["chat", "--room", DESK, "--json"]).stdin(std::fs::File::open(script).unwrap())).await;
    let last: Value = serde_json::from_str(chat.out.lines().last().unwrap()).unwrap();
    assert_eq!(node.root.said(last["conversation_id"].as_str().unwrap()).await, ["one", "re: one", "two", "re: two"]);
}

#[tokio::test]
async fn the_exit_status_tells_a_refusal_from_bad_usage() {
    let node = Node::start().await;
    let outside = node.cli(&["ask", "--at", "0,0", "--json", "hi"]).await;
    assert!(outside.status == 1 && outside.out.is_empty() && outside.err.contains("outside_network"), "{outside:?}");
    for args in [&["ask"][..], &["route", "--at", "10"], &["route", "--at", "25,121.5"], &["demo", "--model", "m"]] {
        assert_eq!(node.cli(args).await.status, 2, "{args:?}");
    }
}

#[tokio::test]
async fn a_key_made_at_the_command_line_works_until_it_is_revoked_there() {
    let node = Node::start().await;
    let secret = node.cli(&["key", "create", "--role", "guest", "--scope", DESK, "--name", "kiosk"]).await.out;
    let route = async || run(wardroom(node.home.path()).arg("route").env("WARDROOM_KEY", secret.trim())).await;
    assert!(route().await.out.starts_with(DESK));
    let list = node.cli(&["key", "list"]).await.out;
    let id = list.lines().find(|line| line.ends_with("kiosk")).unwrap().split(' ').next().unwrap();
    assert_eq!(node.cli(&["key", "revoke", id]).await.status, 0);
    assert!(route().await.err.contains("revoked"));
}

#[tokio::test]
async fn the_local_key_is_private_and_is_sent_to_no_other_address() {
    let node = Node::start().await;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(std::fs::metadata(node.data().join("root.key")).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let elsewhere = run(wardroom(node.home.path()).arg("route").env("WARDROOM_URL", &node.model.url)).await;
    assert!(elsewhere.err.contains("set WARDROOM_KEY"), "{elsewhere:?}");
}

#[tokio::test]
async fn a_node_that_cannot_start_says_why() {
    let node = Node::bare().await;
    let up = async |data, listen: &str, key| {
        let mut up = wardroom(node.home.path());
        run(up.args(["up", "--data", data, "--listen", listen]).env("WARDROOM_ROOT_KEY", key)).await
    };
    for (ran, cause) in [
        (up("data", "127.0.0.1:0", "").await, "in use by another node"),
        (up("other", node.root.url.trim_start_matches("http://"), "").await, "--listen"),
        (up("other", "127.0.0.1:0", "short").await, "at least 16"),
    ] {
        assert!(ran.status == 1 && ran.err.contains(cause), "{ran:?}");
    }
}
