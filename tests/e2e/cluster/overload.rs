//! A node that is full says so at once.

use super::*;

fn assert_overloaded(response: &reqwest::Response) {
    assert_eq!((response.status().as_u16(), response.headers()["retry-after"].to_str().unwrap()), (503, "1"));
}

#[tokio::test]
async fn open_streams_count_against_the_limit_and_the_probes_do_not() {
    let mut cluster = Cluster::empty().await;
    cluster.start_at("a", address(), &["--max-requests", "2"]);
    cluster.ready("a").await;
    let api = cluster.api("a");
    api.apply(&cluster.file(), "").await.ok();
    let follow = || api.request(Method::GET, "/v1/networks/acme/events").header("accept", "text/event-stream").send();
    let streams = [follow().await.unwrap(), follow().await.unwrap()];
    assert_overloaded(&follow().await.unwrap());
    api.post("/v1/tasks", json!({ "room": DESK, "goal": "x".repeat(200_000) })).await.refused(503, "overloaded");
    api.get("/readyz").await.ok();
    drop(streams);
    until("there is room again", async || (api.get("/v1/tasks").await.body["items"] == json!([])).then_some(())).await;
}

#[tokio::test]
async fn the_bodies_that_a_node_holds_are_bounded() {
    let node = crate::node::Node::start().await;
    let body = json!({ "room": DESK, "goal": "hold on" }).to_string() + &" ".repeat(1_000_000);
    let post = || node.root.request(Method::POST, "/v1/tasks?wait=50s").body(body.clone()).send();
    let mut replies: futures::stream::FuturesUnordered<_> = (0..40).map(|_| post()).collect();
    assert_overloaded(&futures::StreamExt::next(&mut replies).await.unwrap().unwrap());
    node.model.release();
    futures::StreamExt::count(replies).await;
    assert_eq!(post().await.unwrap().status(), 200);
}
