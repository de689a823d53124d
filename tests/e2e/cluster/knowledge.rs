//! Documents, on every node and through a failover.

use super::*;

#[tokio::test]
async fn a_document_is_found_on_every_node_at_once_and_by_one_that_joins_later() {
    let mut cluster = Cluster::three().await;
    cluster.api("a").apply(&cluster.file(), "").await.ok();
    let found = async |api: Api, word: &str| {
        api.get(&format!("/v1/knowledge/search?room=acme/west/desk&q={word}")).await.ok()["items"]
            .as_array()
            .unwrap()
            .len()
    };
    for (through, word, gone) in [("a", "apple", "cherry"), ("b", "banana", "apple"), ("c", "cherry", "banana")] {
        let document = json!({ "scope": "acme", "title": "Fruit", "text": format!("Today there is {word}.") });
        cluster.api(through).post("/v1/knowledge", document).await.ok();
        for name in ["a", "b", "c"] {
            assert_eq!([found(cluster.api(name), word).await, found(cluster.api(name), gone).await], [1, 0]);
        }
    }
    cluster.join("late", "gateway", "a").await;
    assert_eq!(found(cluster.api("late"), "cherry").await, 1);
    cluster.api("late").greet("acme/west/desk").await;
    let host = cluster.api("late").desk_host().await;
    cluster.kill(&host).await;
    let question = json!({ "room": "acme/west/desk", "message": "Is there cherry?" });
    let reply = until("the room answers", async || {
        Some(cluster.api("late").chat(question.clone()).await).filter(|it| it.status == 200)
    })
    .await;
    assert_eq!(reply.body["sources"][0]["title"], "Fruit");
}
