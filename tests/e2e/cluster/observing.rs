//! Traces, metrics and `doctor`, across nodes and through their loss.

use super::*;

#[tokio::test]
async fn a_trace_is_gathered_from_every_node_and_goes_on_after_a_failover() {
    let mut cluster = Cluster::three().await;
    cluster.api("a").greet(DESK).await;
    let host = cluster.api("a").desk_host().await;
    let gateway = cluster.other(&host);
    let spans = gateway.spans(&gateway.chat(json!({ "room": DESK, "message": "hi" })).await.ok()["trace_id"]).await;
    let chat = spans.named("chat")[0];
    assert_eq!(spans.line(chat), "gateway hop network community room invoke_agent chat");
    assert!(chat["node"] == host && spans.named(&format!("hop {host}"))[0]["node"] != host);

    let id = gateway.submit("hold", json!({})).await;
    cluster.model.until(|seen| seen.open == 1).await;
    cluster.kill(&host).await;
    cluster.model.release();
    let trace = gateway.reaches(&id, "done").await["trace_id"].clone();
    let spans = gateway.spans(&trace).await;
    let attempt = spans.named("invoke_agent")[0];
    assert_eq!(spans.line(attempt), "gateway network community room invoke_agent");
    assert_eq!(attempt["attributes"]["wardroom.attempt"], 2);
    assert_eq!(gateway.get(&format!("/v1/traces/{}", text(&trace))).await.ok()["silent_nodes"], json!([host]));

    let mut failovers = 0.0;
    for name in ["a", "b", "c"].into_iter().filter(|name| *name != host) {
        cluster.api(name).reaches(&id, "done").await;
        assert_eq!(cluster.api(name).metric("cluster_tasks_ended_total").await, Some(1.0));
        failovers += cluster.api(name).metric("failovers_total").await.unwrap();
    }
    assert!(failovers >= 1.0);
}

#[tokio::test]
async fn metrics_and_the_doctor_answer_with_no_quorum() {
    let mut cluster = Cluster::three().await;
    cluster.kill("b").await;
    cluster.kill("c").await;
    until("the loss shows", async || cluster.api("a").metric("raft_quorum").await.filter(|&it| it == 0.0)).await;
    assert_eq!(
        [cluster.api("a").metric("raft_leader").await, cluster.api("a").metric("cluster_").await],
        [Some(0.0), None]
    );
    let ran = cluster.cli("a", &["doctor"]).await;
    assert!(ran.status == 1 && !ran.out.contains("cluster remove"), "{ran:?}");
    for words in ["a: there is no quorum", "start the voters that are down", "b, c: it does not answer"] {
        assert!(ran.out.contains(words), "{ran:?}");
    }
}

#[tokio::test]
async fn a_wiped_node_gives_no_count_until_it_has_caught_up() {
    let mut cluster = Cluster::three().await;
    cluster.api("a").use_rooms().await;
    cluster.kill("c").await;
    std::fs::remove_dir_all(cluster.home.path().join("c")).unwrap();
    cluster.restart("c");
    let c = cluster.api("c");
    until("it listens", async || c.request(Method::GET, "/healthz").send().await.ok()).await;
    assert_eq!(until("it gives a count", async || c.metric("cluster_tasks_ended_total").await).await, 6.0);
}
