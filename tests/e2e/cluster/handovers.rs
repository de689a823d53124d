//! A conversation passes between rooms on different nodes, through a rename, its rollback and a failover.

use super::*;

#[tokio::test]
async fn a_conversation_keeps_each_message_once_across_nodes_a_rollback_and_a_kill() {
    let mut cluster = Cluster::three().await;
    let [a, b, c] = ["a", "b", "c"].map(|name| cluster.api(name));
    a.use_rooms().await;
    let mut hosts = BTreeMap::new();
    for room in ["r1", "r2", "r3", "r4", "r5"] {
        hosts.insert(text(&a.get(&format!("/v1/rooms/acme/west/{room}")).await.ok()["node"]).to_owned(), room);
    }
    hosts.remove(&a.desk_host().await);
    let (host, room) = hosts.pop_first().unwrap();
    let (id, path) = (a.greet(DESK).await, format!("acme/west/{room}"));
    let route = |action: &str| format!("/v1/conversations/{id}/{action}");
    let say = |message: &str| json!({ "conversation_id": id, "message": message });

    b.post(&route("transfer"), json!({ "room": path })).await.ok();
    assert_eq!(c.chat(say("one")).await.ok()["room"], path);
    let mut renamed = cluster.file();
    (renamed["communities"][0]["id"], renamed["communities"][0]["was"]) = (json!("north"), json!("west"));
    a.apply(&renamed, "").await.ok();
    b.post(&route("mode"), json!({ "mode": "human" })).await.ok();
    assert_eq!(c.chat(say("two")).await.ok()["room"], format!("acme/north/{room}"));
    b.post("/v1/networks/acme/rollback", json!({})).await.ok();
    assert_eq!(c.get(&format!("/v1/conversations/{id}")).await.ok()["room"], path);

    cluster.kill(&host).await;
    let other = cluster.other(&host);
    let once = async |route: &str, body: Value| {
        let request = || other.request(Method::POST, route).header("idempotency-key", "k").json(&body);
        until(route, async || Some(send(request()).await).filter(|it| it.status < 500)).await.ok()
    };
    once(&route("messages"), json!({ "content": "three" })).await;
    once(&route("mode"), json!({ "mode": "agent" })).await;
    assert_eq!(once("/v1/chat", say("four")).await["room"], path);
    assert_eq!(other.said(&id).await, ["hi", "re: hi", "one", "re: one", "two", "three", "four", "re: four"]);
}
