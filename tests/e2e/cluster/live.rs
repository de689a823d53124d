//! A network's live work, through any node and through the loss of its host.

use super::*;
use crate::live::{fix, greeter};
use crate::node::square;

/// The node that has the network's one placement.
async fn host(api: &Api) -> String {
    let rooms = api.nodes("rooms").await;
    rooms.as_object().unwrap().iter().find(|(_, rooms)| **rooms == 1).unwrap().0.clone()
}

#[tokio::test]
async fn visits_and_cooldowns_go_on_when_the_host_is_paused_or_killed() {
    let (mut cluster, mut agent) = (Cluster::three().await, greeter());
    agent["intents"]["greet"]["do"].as_array_mut().unwrap().pop();
    let communities =
        json!([{ "id": "west", "area": square(10.0, 50.0) }, { "id": "east", "area": square(11.0, 50.0) }]);
    let file = json!({ "network": "acme", "live": { "greeter": agent }, "communities": communities });
    cluster.api("a").apply(&file, "").await.ok();
    for (name, second) in [("a", 0), ("b", 45), ("c", 90)] {
        assert_eq!(cluster.api(name).walk([fix("van", 10.5, 0), fix("van", 10.5, second)]).await["accepted"], 1);
    }
    cluster.api("b").hears(1, "agent.said", &["text"]).await;
    cluster.api("a").walk([fix("bike", 10.5, 0)]).await;

    let paused = host(&cluster.api("a")).await;
    cluster.signal(&paused, "STOP").await;
    let survivor = cluster.other(&paused);
    let send = async |api: &Api, fixes: Value| {
        until("a host answers", async || {
            Some(api.post(crate::live::POSITIONS, fixes.clone()).await).filter(|it| it.status != 503)
        })
        .await
        .ok()
    };
    send(&survivor, json!([fix("van", 10.5, 100), fix("bike", 10.5, 100)])).await;
    survivor.hears(2, "agent.said", &["text"]).await;
    cluster.signal(&paused, "CONT").await;
    send(&cluster.api(&paused), json!([fix("van", 11.5, 101)])).await;
    until("all are up", async || {
        (survivor.nodes("up").await == json!({ "a": true, "b": true, "c": true })).then_some(())
    })
    .await;
    let replayed = cluster.cli(&paused, &["replay"]).await;
    assert!(replayed.out.contains("The actions are the same: 2 ticks acted"), "{replayed:?}");

    let killed = host(&survivor).await;
    cluster.kill(&killed).await;
    let survivor = cluster.other(&killed);
    send(&survivor, json!([fix("van", 11.5, 101), fix("van", 11.5, 191)])).await;
    assert_eq!(
        survivor.hears(7, "*", &["type", "entity", "room"]).await,
        [
            "entity.entered van acme/west/lobby",
            "agent.said van acme/west/lobby",
            "entity.entered bike acme/west/lobby",
            "agent.said bike acme/west/lobby",
            "entity.exited van acme/west/lobby",
            "entity.entered van acme/east/lobby",
            "agent.said van acme/east/lobby",
        ]
    );
}
