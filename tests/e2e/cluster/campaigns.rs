//! A large campaign, through the loss of the leader that sends it.

use futures::{StreamExt, stream};

use super::*;

const SUBSCRIBERS: usize = 10_000;

fn has_opted_out(person: usize) -> bool {
    person.is_multiple_of(20)
}

async fn for_everyone<F: Future<Output = ()>>(work: impl FnMut(usize) -> F) {
    stream::iter(0..SUBSCRIBERS).for_each_concurrent(100, work).await;
}

#[tokio::test]
async fn each_inbox_gets_one_message_though_the_leader_is_killed_midway() {
    let mut cluster = Cluster::three().await;
    let mut file = cluster.file();
    file["modules"] = json!({ "campaigns": { "approval": false } });
    let leader = cluster.api("a").leader().await;
    let first = &cluster.api(&leader);
    first.apply(&file, "").await.ok();
    for_everyone(|person| async move {
        let send = async |path, body: Value| {
            until(path, async || Some(first.post(path, body.clone()).await).filter(|it| it.status != 503)).await.ok()
        };
        send("/v1/subscriptions", json!({ "room": DESK, "user": format!("p{person}") })).await;
        if has_opted_out(person) {
            send("/v1/opt-outs", json!({ "user": format!("p{person}") })).await;
        }
    })
    .await;

    let leader = first.leader().await;
    let campaign = cluster
        .api(&leader)
        .post("/v1/campaigns", json!({ "room": "acme", "title": "Sale", "text": "Now." }))
        .await
        .ok();
    let (route, survivor) = (format!("/v1/campaigns/{}", text(&campaign["id"])), &cluster.other(&leader));
    while survivor.get(&route).await.ok()["counts"]["sent"] == 0 {}
    cluster.kill(&leader).await;
    let killed = jiff::Timestamp::now();
    let done =
        until("it is done", async || Some(survivor.get(&route).await.body).filter(|it| it["state"] == "done")).await;
    assert_eq!([&done["counts"]["sent"], &done["counts"]["opted_out"]], [9500, 500]);

    let after_the_kill = &AtomicU16::new(0);
    for_everyone(|person| async move {
        let path = format!("/v1/inbox?user=p{person}");
        let inbox =
            until("the inbox is read", async || survivor.get(&path).await.body["items"].as_array().cloned()).await;
        assert_eq!(inbox.len(), usize::from(!has_opted_out(person)), "{person}");
        let is_late = inbox.iter().any(|it| text(&it["sent_at"]).parse::<jiff::Timestamp>().unwrap() > killed);
        after_the_kill.fetch_add(is_late.into(), Ordering::Relaxed);
    })
    .await;
    assert!((1..9500).contains(&after_the_kill.load(Ordering::Relaxed)), "{after_the_kill:?}");
}
