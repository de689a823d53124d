//! What people and tasks see when a room changes its host.

use super::*;

fn turn(api: &Api, body: &Value) -> reqwest::RequestBuilder {
    api.request(Method::POST, "/v1/chat").header("idempotency-key", "once").json(body)
}

/// Reads a stream until it has said this, and returns all so far.
async fn read_until(response: &mut reqwest::Response, wanted: &str) -> String {
    let mut read = String::new();
    while !read.contains(wanted) {
        read += std::str::from_utf8(&response.chunk().await.unwrap().expect(&read)).unwrap();
    }
    read
}

#[tokio::test]
async fn a_forwarded_chat_streams_and_one_that_is_cut_off_is_one_turn_when_sent_again() {
    let mut cluster = Cluster::three().await;
    let conversation = cluster.api("a").greet(DESK).await;
    let host = cluster.api("a").desk_host().await;
    let (api, body) =
        (cluster.other(&host), json!({ "conversation_id": conversation, "message": "hold on", "stream": true }));
    // Someone who leaves stops the model's call on the other node.
    let mut left = api.request(Method::POST, "/v1/chat").json(&body).send().await.unwrap();
    read_until(&mut left, "re: hold on").await;
    drop(left);
    cluster.model.until(|seen| seen.open == 0).await;

    let mut stream = turn(&api, &body).send().await.unwrap();
    read_until(&mut stream, "re: hold on").await;
    cluster.kill(&host).await;
    assert!(read_until(&mut stream, "Idempotency-Key").await.contains("host_lost"));
    cluster.model.release();
    for _ in 0..2 {
        read_until(&mut turn(&api, &body).send().await.unwrap(), "event: done").await;
    }
    assert_eq!(api.said(&conversation).await, ["hi", "re: hi", "hold on", "re: hold on"]);
}

#[tokio::test]
async fn a_chat_that_finds_its_host_paused_is_answered_by_the_next() {
    let cluster = Cluster::three().await;
    let conversation = cluster.api("a").greet(DESK).await;
    let host = cluster.api("a").desk_host().await;
    cluster.signal(&host, "STOP").await;
    cluster.other(&host).chat(json!({ "conversation_id": conversation, "message": "still there?" })).await.ok();
    cluster.signal(&host, "CONT").await;
    cluster.ready(&host).await;
    assert_eq!(cluster.api(&host).said(&conversation).await.len(), 4);
}

#[tokio::test]
async fn a_drain_cuts_no_call_short_and_holds_nobody_up() {
    let cluster = Cluster::three().await;
    let (api, task) =
        (cluster.api("a"), cluster.api("a").submit(&script(json!([[["hold", {}]], [["pay", {}]]])), json!({})).await);
    cluster.model.until(|seen| seen.effects.len() == 1).await;
    let host = api.desk_host().await;
    api.post(&format!("/v1/cluster/nodes/{host}/drain"), json!({})).await.ok();
    api.greet(DESK).await;
    assert_eq!(api.nodes("status").await[&host], "draining");
    cluster.model.release();
    assert!(cluster.cli("b", &["cluster", "drain", &host]).await.out.contains("drained"));
    assert_ne!(api.reaches(&task, "done").await["node"], *host);
    assert_eq!(cluster.model.ran(), ["hold", "pay"]);
    until("another leads", async || (api.leader().await != host).then_some(())).await;

    api.use_rooms().await;
    assert_eq!(api.nodes("rooms").await[&host], 0);
    cluster.cli("b", &["cluster", "drain", "--undo", &host]).await;
    until("it has its share again", async || (api.nodes("rooms").await[&host] == 2).then_some(())).await;
}

#[tokio::test]
async fn sigterm_hands_over_the_leadership_and_the_rooms_before_the_exit() {
    let mut cluster = Cluster::three().await;
    let leader = cluster.api("a").leader().await;
    let api = cluster.other(&leader);
    api.use_rooms().await;
    let rooms = api.get("/v1/rooms?network=acme").await.ok();
    let room = rooms["items"].as_array().unwrap().iter().find(|room| room["node"] == *leader).unwrap();
    let task = api.submit(&script(json!([[["hold", {}]]])), json!({ "room": room["path"] })).await;
    let chats: Vec<_> = (0..8).map(|_| (api.clone(), json!({ "room": room["path"], "message": "hold on" }))).collect();
    let chats: Vec<_> =
        chats.into_iter().map(|(api, turn)| tokio::spawn(async move { api.chat(turn).await.ok() })).collect();
    cluster.model.until(|seen| seen.open == 9).await;
    cluster.signal(&leader, "TERM").await;
    until("another leads", async || (api.leader().await != leader).then_some(())).await;
    assert_eq!(
        [&api.nodes("status").await[&leader], &api.nodes("rooms").await[&leader]],
        [&json!("stopping"), &json!(0)]
    );
    cluster.model.release();
    assert_eq!(cluster.exit_status(&leader).await, Some(0));
    futures::future::try_join_all(chats).await.unwrap();
    api.reaches(&task, "done").await;
    assert_eq!(cluster.model.ran(), ["hold"]);
}

#[tokio::test]
async fn a_calls_result_outlasts_a_lost_quorum_and_a_stop_of_every_node() {
    let mut cluster = Cluster::three().await;
    let task = cluster.api("a").submit(&script(json!([[["hold", {}]]])), json!({})).await;
    cluster.model.until(|seen| seen.effects.len() == 1).await;
    let host = cluster.api("a").desk_host().await;
    let others: Vec<_> = ["a", "b", "c"].into_iter().filter(|name| *name != host).collect();
    for name in &others {
        cluster.kill(name).await;
    }
    cluster.model.release();
    cluster.api(&host).get("/v1/cluster").await.refused(503, "no_quorum");
    cluster.restart(others[0]);
    cluster.ready(&host).await;
    cluster.api(&host).reaches(&task, "done").await;

    cluster.model = Model::start().await;
    cluster.api(&host).apply(&cluster.file(), "").await.ok();
    let task = cluster.api(&host).submit(&script(json!([[["hold", {}]]])), json!({})).await;
    cluster.model.until(|seen| seen.effects.len() == 1).await;
    let busy = cluster.api(&host).desk_host().await;
    let idle = if busy == host { others[0] } else { &host };
    cluster.signal(&busy, "TERM").await;
    until("it is stopping", async || (cluster.api(idle).nodes("status").await[&busy] == "stopping").then_some(()))
        .await;
    cluster.signal(idle, "TERM").await;
    until("it stops listening", async || cluster.api(idle).request(Method::GET, "/healthz").send().await.err()).await;
    cluster.model.release();
    for name in [&busy, idle] {
        assert_eq!(cluster.exit_status(name).await, Some(0));
    }
    [&busy, idle].into_iter().for_each(|name| cluster.restart(name));
    cluster.ready(idle).await;
    cluster.api(idle).reaches(&task, "done").await;
}

#[tokio::test]
async fn webhooks_are_sent_by_one_node_and_go_on_after_its_death() {
    let mut cluster = Cluster::three().await;
    let mut file = cluster.file();
    let url = format!("{}/tools/flaky", cluster.model.url);
    file["webhooks"] = json!({ "backend": { "url": url, "secret": { "secret": "HOOK" }, "events": ["task.done"] } });
    cluster.api("a").apply(&file, "").await.ok();
    let leader = cluster.api("a").leader().await;
    let api = cluster.other(&leader);
    api.submit("work", json!({})).await;
    let hook = async || api.get("/v1/networks/acme/webhooks").await.body["items"][0].take();
    until("a follower tells of the fault", async || hook().await["error"].as_str().map(drop)).await;
    cluster.kill(&leader).await;
    cluster.model.release();
    until("it is delivered", async || (hook().await["sent_through"] == 2).then_some(())).await;
    let before = cluster.model.ran().len();
    api.submit("work", json!({})).await;
    until("the next is delivered", async || (hook().await["sent_through"] == 4).then_some(())).await;
    assert_eq!(cluster.model.ran().len(), before + 1);
}
