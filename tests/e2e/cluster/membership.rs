//! Nodes coming, going, moving and being turned away.

use super::*;

#[tokio::test]
async fn one_node_grows_to_five_and_shrinks_back_while_serving() {
    let mut cluster = Cluster::empty().await;
    cluster.start_at("a", address(), &[]);
    cluster.ready("a").await;
    cluster.api("a").apply(&cluster.file(), "").await.ok();
    cluster.api("a").use_rooms().await;
    cluster.join("door", "gateway", "a").await;
    let (door, over) = (cluster.api("door"), tokio_util::sync::CancellationToken::new());
    let serve = async {
        while !over.is_cancelled() {
            door.use_rooms().await;
        }
    };
    let resize = async {
        for (name, through) in [("b", "a"), ("c", "door"), ("d", "b"), ("e", "c")] {
            cluster.join(name, "voter", through).await;
        }
        let is_even =
            |rooms: Value| rooms["door"] == 0 && ["a", "b", "c", "d", "e"].iter().all(|name| rooms[name] != 0);
        until("every host has a room", async || is_even(door.nodes("rooms").await).then_some(())).await;
        // The first is the leader, and the second is asked to remove itself.
        for (name, through) in [("a", "door"), ("b", "b"), ("c", "e"), ("d", "door")] {
            let removed = cluster.cli(through, &["cluster", "remove", name]).await;
            assert_eq!((removed.status, cluster.exit_status(name).await), (0, Some(1)), "{removed:?}");
        }
        over.cancel();
    };
    tokio::join!(serve, resize);
    assert_eq!(door.nodes("rooms").await, json!({ "door": 0, "e": 6 }));
    door.delete("/v1/cluster/nodes/e").await.refused(409, "quorum_at_risk");
    door.post("/v1/cluster/nodes/e/drain", json!({})).await.refused(409, "last_host");
    assert!(door.delete("/v1/cluster/nodes/a").await.refused(404, "not_found").contains("door, e"));
    assert!(cluster.log("d").contains("has been removed"));
    let status = cluster.cli("e", &["cluster", "status"]).await.out;
    assert!(status.contains("voter, leader") && status.contains("1 of 1 voters up"), "{status}");
    assert_eq!(cluster.cli("door", &["cluster", "verify"]).await.status, 0);
    let admin = door.make_key(json!({ "role": "admin", "scope": "acme" })).await;
    for (method, path) in
        [("GET", ""), ("GET", "/backup"), ("POST", "/verify"), ("DELETE", "/nodes/e"), ("POST", "/nodes/e/drain")]
    {
        send(admin.request(method.parse().unwrap(), &format!("/v1/cluster{path}"))).await.refused(403, "forbidden");
    }
}

#[tokio::test]
async fn all_nodes_return_on_new_addresses_and_one_may_move_alone() {
    let mut cluster = Cluster::three().await;
    cluster.join("hand", "worker", "b").await;
    let (before, task) = (cluster.api("a").nodes("id").await, cluster.api("a").submit("work", json!({})).await);
    for name in ["a", "b", "c", "hand"] {
        cluster.kill(name).await;
    }
    cluster.form(&["a", "b", "c"]).await;
    cluster.join("hand", "worker", "c").await;
    // The others go on listing its old address.
    cluster.kill("b").await;
    cluster.join("b", "voter", "a").await;
    cluster.api("b").reaches(&task, "done").await;
    assert_eq!(cluster.api("hand").nodes("id").await, before);
}

#[tokio::test]
async fn a_wiped_node_gives_no_vote_and_gets_back_in_as_someone_new() {
    let mut cluster = Cluster::three().await;
    let (before, task) = (cluster.api("a").nodes("id").await, cluster.api("a").submit("work", json!({})).await);
    cluster.kill("a").await;
    cluster.kill("b").await;
    std::fs::remove_dir_all(cluster.home.path().join("a")).unwrap();
    cluster.restart("a");
    let detail = cluster.api("c").get("/v1/cluster").await.refused(503, "no_quorum");
    assert!(detail.contains("of 3 voters, this node cannot hear"), "{detail}");
    send(cluster.api("a").request(Method::GET, "/readyz")).await.refused(503, "not_ready");

    cluster.restart("b");
    cluster.ready("a").await;
    let all_up = json!({ "a": "up", "b": "up", "c": "up" });
    until("it has replaced its namesake", async || (cluster.api("c").nodes("status").await == all_up).then_some(()))
        .await;
    assert_ne!(cluster.api("c").nodes("id").await["a"], before["a"]);
    cluster.kill("b").await;
    cluster.api("a").reaches(&task, "done").await;
}

#[tokio::test]
async fn a_wiped_founder_with_no_addresses_rejoins_and_founds_no_second_cluster() {
    let mut cluster = Cluster::empty().await;
    cluster.start_at("a", address(), &[]);
    cluster.join("b", "voter", "a").await;
    cluster.join("c", "voter", "a").await;
    cluster.api("a").apply(&cluster.file(), "").await.ok();
    cluster.kill("a").await;
    std::fs::remove_dir_all(cluster.home.path().join("a")).unwrap();
    cluster.restart("a");
    cluster.ready("a").await;
    cluster.api("a").get("/v1/networks/acme").await.ok();

    // With nobody running to call for it, it does found one, and gives way when the others return.
    for name in ["a", "b", "c"] {
        cluster.kill(name).await;
    }
    std::fs::remove_dir_all(cluster.home.path().join("a")).unwrap();
    cluster.restart("a");
    cluster.ready("a").await;
    ["b", "c"].into_iter().for_each(|name| cluster.restart(name));
    assert_eq!(cluster.exit_status("a").await, Some(1));
    assert!(cluster.log("a").contains("start it with --join"));
    cluster.ready("b").await;
    cluster.api("b").get("/v1/networks/acme").await.ok();
}

#[tokio::test]
async fn empty_variables_count_as_unset() {
    let cluster = Cluster::empty().await;
    let mut up = cluster.command();
    for name in ["NODE", "PEER_LISTEN", "PEERS", "JOIN", "ADVERTISE", "HEARTBEAT", "MAX_TASKS", "DATA", "LOG", "GRACE"]
    {
        up.env(format!("WARDROOM_{name}"), "");
    }
    let ran = run(up.args(["up", "--listen", "127.0.0.1:0", "--role", "worker"])).await;
    assert!(ran.err.contains("must be a voter"), "{ran:?}");
}

#[tokio::test]
async fn a_node_that_does_not_belong_is_told_why() {
    let mut cluster = Cluster::three().await;
    cluster.start_at("other", address(), &[]);
    cluster.ready("other").await;
    cluster.kill("other").await;
    cluster.kill("c").await;
    let copy = Command::new("cp").current_dir(cluster.home.path()).args(["-r", "c", "copy"]).status().await;
    assert!(copy.unwrap().success());
    cluster.restart("c");
    cluster.ready("c").await;

    let (seed, any) = (&*cluster.nodes["a"].address.clone(), "127.0.0.1:0");
    let joining = |data, name| vec!["--data", data, "--node", name, "--peer-listen", any, "--join", seed];
    let refusals = [
        (joining("other", "other"), "belongs to another cluster"),
        (joining("b", "b"), "in use by another node"),
        (joining("copy", "c"), "a copy of this data folder is in use"),
        (joining("new", "b"), "a running member is named b"),
        (vec!["--data", "x", "--node", "x", "--peers", "a=h:1,b=h:2"], "must list this node too"),
        (vec!["--data", "x", "--node", "a", "--peers", "a=h:1,b=h:1"], "repeats the name or the address"),
        (vec!["--data", "x", "--node", "x", "--peer-listen", any, "--join", "http://h:1"], "is a URL"),
        (vec!["--data", "x", "--peer-listen", any, "--join", seed], "--node"),
        (vec!["--data", "x", "--role", "worker"], "must be a voter"),
        (vec!["--data", "x", "--peer-listen", any, "--advertise", "0.0.0.0:1"], "cannot dial"),
    ];
    let said = futures::future::join_all(refusals.iter().map(|(flags, _)| cluster.refused(flags))).await;
    refusals.iter().zip(said).for_each(|((_, cause), said)| assert!(said.contains(cause), "{cause}: {said}"));
    assert!(cluster.refused(&["--data", "copy"]).await.contains("give --peer-listen"));
    for (secret, cause) in
        [("", "needs WARDROOM_CLUSTER_SECRET"), ("short", "at least 16"), (KEY, "another cluster secret")]
    {
        let mut up = cluster.command();
        let ran =
            run(up.env("WARDROOM_CLUSTER_SECRET", secret).args(["up", "--listen", any]).args(joining("y", "y"))).await;
        assert!(ran.status == 1 && ran.err.contains(cause), "{ran:?}");
    }
    cluster.kill("c").await;
    assert!(cluster.refused(&joining("c", "b")).await.contains("is that of c, and another member is named b"));
    assert_eq!(cluster.api("a").nodes("role").await, json!({ "a": "voter", "b": "voter", "c": "voter" }));
}

#[tokio::test]
async fn a_root_key_that_one_node_made_opens_every_node() {
    let cluster = Cluster::three().await;
    let mut up = cluster.command();
    up.env_remove("WARDROOM_ROOT_KEY").args(["up", "--data", "own", "--node", "own", "--listen", "127.0.0.1:0"]);
    up.args(["--peer-listen", "127.0.0.1:0", "--role", "gateway", "--join", &cluster.nodes["a"].address]);
    let _node = up.stderr(Stdio::null()).spawn().unwrap();
    until("it has joined", async || (cluster.api("b").nodes("up").await["own"] == true).then_some(())).await;
    let own =
        cluster.api("b").with_key(std::fs::read_to_string(cluster.home.path().join("own/root.key")).unwrap().trim());
    own.delete("/v1/cluster/nodes/own").await;
    until("the key has gone with it", async || (own.get("/v1/cluster").await.status == 401).then_some(())).await;
    assert!(cluster.api("b").nodes("up").await["own"].is_null());
}
