//! Backups, restores and retention.

use super::*;

#[tokio::test]
async fn a_restore_is_a_new_cluster_that_asks_before_repeating_an_effect() {
    let mut cluster = Cluster::three().await;
    let api = cluster.api("a");
    let first = api.submit("hold on", json!({})).await;
    let task = api.submit(&script(json!([[["pay", {}]], [["pay", {}]]])), json!({ "depends_on": [first] })).await;
    let (conversation, old_id) = (api.greet(DESK).await, api.get("/v1/cluster").await.ok()["id"].take());
    std::fs::write(cluster.home.path().join("notes"), "mine").unwrap();
    assert!(cluster.cli("b", &["backup", "notes"]).await.err.contains("is not a backup"));
    for _ in 0..2 {
        assert_eq!(cluster.cli("b", &["backup", "saved"]).await.status, 0);
    }
    cluster.model.release();
    api.reaches(&task, "done").await;
    let last_event = api.get("/v1/networks/acme/events").await.ok()["items"].as_array().unwrap().len();
    for name in ["a", "b", "c"] {
        cluster.kill(name).await;
    }

    assert!(
        cluster
            .cli("a", &["restore", "notes", "--data", "x"])
            .await
            .err
            .contains("not a file that `wardroom backup` wrote")
    );
    assert!(cluster.cli("a", &["restore", "saved", "--data", "a"]).await.err.contains("already holds"));
    let restored = cluster.cli("a", &["restore", "saved", "--data", "x", "--json"]).await;
    assert!(restored.err.contains("Keys revoked since then work again"), "{restored:?}");
    assert_eq!(serde_json::from_str::<Value>(&restored.out).unwrap()["cluster"], old_id);
    cluster.form(&["x", "y", "z"]).await;
    let api = cluster.api("z");
    assert_ne!(api.get("/v1/cluster").await.ok()["id"], old_id);
    assert_eq!(api.said(&conversation).await, ["hi", "re: hi"]);
    assert!(cluster.cli("z", &["backup", "saved"]).await.err.contains("another cluster, so it is kept"));
    for (action, words) in [("retry", None), ("answer", Some("it was paid"))] {
        let waiting = api.reaches(&task, "waiting").await;
        assert_eq!(waiting["waiting"][0]["kind"], "unknown_outcome");
        api.decide(&waiting, action, words).await.ok();
    }
    api.reaches(&task, "done").await;
    api.reaches(&api.submit(&script(json!([[["pay", {}]]])), json!({})).await, "done").await;
    assert_eq!(cluster.model.ran(), ["pay"; 4]);
    // A reader that had followed the old cluster to its end misses nothing of the new.
    let news = api.get(&format!("/v1/networks/acme/events?after={last_event}&type=task.done")).await.ok();
    assert_eq!(news["items"].as_array().unwrap().len(), 3);
    assert_eq!(cluster.cli("y", &["cluster", "verify"]).await.status, 0);
}

#[tokio::test]
async fn a_survivors_folder_is_the_way_back_from_a_lost_quorum() {
    let mut cluster = Cluster::three().await;
    let task = cluster.api("c").submit("work", json!({})).await;
    assert!(cluster.cli("c", &["backup", "saved", "--data", "c"]).await.err.contains("in use"));
    for name in ["a", "b", "c"] {
        cluster.kill(name).await;
    }
    assert_eq!(cluster.cli("c", &["backup", "saved", "--data", "c"]).await.status, 0);
    assert_eq!(cluster.cli("c", &["restore", "saved", "--data", "new"]).await.status, 0);
    cluster.start_at("new", address(), &[]);
    cluster.ready("new").await;
    cluster.api("new").reaches(&task, "done").await;
}

#[tokio::test]
async fn retention_deletes_what_is_finished_and_only_when_it_is_set() {
    let node = crate::node::Node::start().await;
    let (api, done) = (&node.root, node.root.submit("work", json!({})).await);
    let (open, conversation) = (api.submit("hold on", json!({})).await, api.greet(DESK).await);
    let mut file = node.file();
    file["retention"] = json!({ "tasks": "6m" });
    assert!(api.apply(&file, "").await.refused(422, "invalid_network").contains("minutes or months"));
    node.edit(|file| file["retention"] = json!({ "tasks": "1s", "conversations": "90min", "events": "1s" })).await;
    until("the task goes", async || (api.get(&format!("/v1/tasks/{done}")).await.status == 404).then_some(())).await;
    until("events go", async || (api.get("/v1/networks/acme/events").await.ok()["items"] == json!([])).then_some(()))
        .await;
    assert_eq!((api.column("/v1/tasks", "id").await, api.said(&conversation).await.len()), (vec![open], 2));

    node.edit(|file| file["retention"]["conversations"] = "1s".into()).await;
    until("the conversation goes", async || api.column("/v1/conversations", "id").await.is_empty().then_some(())).await;
}
