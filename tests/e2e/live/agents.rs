use super::*;

#[tokio::test]
async fn a_cooldown_outlasts_an_empty_room_a_new_file_and_a_crash() {
    let mut node = with_agents(json!({ "greeter": greeter() })).await;
    let wait = |who: &str, from: i64| [fix(who, 10.5, from), fix(who, 10.5, from + 90)];
    node.root.walk(wait("a", 0)).await;
    node.root.hears(1, "agent.said", &["text"]).await;
    node.root.delete(&format!("{ENTITIES}/a")).await.ok();
    node.edit(|file| file["live"]["greeter"]["hz"] = 20.into()).await;
    // Those who came first are weighed first, so by the time that the next is greeted the first has been passed over.
    node.root.walk([wait("a", 100), wait("b", 100)].concat()).await;
    node.root.hears(2, "agent.said", &["text"]).await;
    node.crash().await;
    node.root.walk([wait("a", 200), wait("b", 200), wait("c", 200)].concat()).await;
    assert_eq!(
        node.root.hears(3, "agent.said", &["agent", "text"]).await,
        ["a", "b", "c"].map(|who| format!("greeter Hello, {who}."))
    );
    assert_eq!(node.root.column("/v1/tasks", "goal").await, ["Help a.", "Help b.", "Help c."]);
    let task = node.root.reaches(&node.root.column("/v1/tasks", "id").await[2], "done").await;
    assert_eq!(node.root.heard("task.created", &["live_agent"]).await, ["greeter"; 3]);
    assert_eq!([&task["live_agent"], &task["room"]], ["greeter", DESK]);
}

#[tokio::test]
async fn everyone_in_a_large_crowd_gets_a_turn() {
    let node = with_agents(json!({ "greeter": greeter() })).await;
    node.root
        .walk((0..300).map(|n| fix(&format!("p{n}"), 10.5, 0)).chain([fix("p299", 10.5, 90), fix("p130", 10.5, 90)]))
        .await;
    let mut greeted = node.root.hears(2, "agent.said", &["entity"]).await;
    greeted.sort();
    assert_eq!(greeted, ["p130", "p299"]);
}

#[tokio::test]
async fn behaviours_feed_each_other() {
    let intent = |when: &str, steps: Value| json!({ "when": when, "cooldown": "1h", "do": steps });
    let coin = json!({ "id": "coin", "lon": 10.5002, "lat": 50.5, "attributes": { "worth": "{{ signals.worth }}" } });
    let take = json!([{ "remove": "{{ entity.id }}" }, { "signal": { "taken": "{{ entity.attributes.worth }}" } }]);
    let report = json!([{ "emit": { "name": "taken", "data": "{{ signals.taken }}" } }, { "task": { "workflow": "tidy", "input": { "n": "{{ signals.taken }}" } } }]);
    let agents = json!({
        "banker": { "hz": 30, "position": { "lon": 10.5002, "lat": 50.5 }, "sense_m": 2, "capabilities": ["workflow.tidy"], "intents": {
            "drop": intent("signals.weather == 'rain'", json!([{ "spawn": coin }])),
            "wave": intent("entity.kind == 'agent'", json!([{ "say": "Hello, {{ entity.id }}." }])),
            "report": intent("signals.taken", report),
        } },
        "dog": { "hz": 30, "position": { "lon": 10.5, "lat": 50.5 }, "speed_mps": 30, "intents": {
            "take": intent("entity.kind == 'spawned' and entity.distance_m < 1", take),
            "chase": { "when": "entity.kind == 'spawned'", "do": [{ "move": "{{ entity }}" }] },
        } },
    });
    let workflows = json!({ "tidy": { "steps": [{ "id": "a", "sleep": "1ms" }] } });
    let node = Node::with(json!({ "live": agents, "workflows": workflows }), json!({})).await;
    node.root.walk([fix("a", 10.4, 0)]).await;
    node.root.signal("acme", json!({ "weather": "sun", "worth": 5 })).await;
    assert_eq!(
        node.root.signal("acme/west", json!({ "weather": "rain" })).await,
        json!({ "weather": "rain", "worth": 5 })
    );
    assert_eq!(node.root.hears(1, "agent.emitted", &["agent", "name", "data"]).await, ["banker taken 5"]);
    assert_eq!(node.root.hears(1, "agent.said", &["text"]).await, ["Hello, dog."]);
    assert_eq!(node.root.heard("entity.*", &["entity", "reason"]).await, ["a null", "coin null", "coin removed"]);
    assert_eq!(node.root.get("/v1/tasks").await.ok()["items"][0]["input"], json!({ "n": 5 }));
    assert_eq!(
        node.root.column(&format!("{ENTITIES}?lon=10.5002&lat=50.5&radius_m=1"), "kind").await,
        ["agent", "agent"]
    );
    assert!(node.cli(&["replay"]).await.out.contains("The actions are the same"));
}

#[tokio::test]
async fn an_intent_that_is_not_valid_changes_nothing_and_an_agent_keeps_to_its_room() {
    let spoilt =
        |last: Value| json!({ "cooldown": "1h", "do": [{ "say": "never" }, { "signal": { "never": 1 } }, last] });
    let intents = json!({
        "unable": spoilt(json!({ "task": { "goal": "never" } })),
        "abroad": spoilt(json!({ "spawn": { "lon": 11.5, "lat": 50.5 } })),
        "kidnap": spoilt(json!({ "remove": "a" })),
        "unknown": spoilt(json!({ "say": "{{ signals.absent }}" })),
        "leave": { "cooldown": "1h", "do": [{ "move": { "lon": 11.5, "lat": 50.5 } }] },
        "arrive": { "when": "position.lon > 10.9995", "cooldown": "1h", "do": [{ "say": "At the border." }, { "spawn": { "id": "flag", "ttl": "1s" } }] },
    });
    let node = with_agents(
        json!({ "it": { "hz": 30, "position": { "lon": 10.995, "lat": 50.5 }, "speed_mps": 600, "intents": intents } }),
    )
    .await;
    node.root.walk([fix("a", 10.4, 0)]).await;
    assert_eq!(node.root.hears(1, "entity.exited", &["entity", "reason"]).await, ["flag timed_out"]);
    assert_eq!(node.root.heard("agent.*,task.*", &["text"]).await, ["At the border."]);
    assert_eq!(node.root.get(&format!("/v1/signals?room={DESK}")).await.ok()["signals"], json!({}));
    let agent = node.root.get(&format!("{ENTITIES}?lon=11&lat=50.5")).await.ok()["items"][0].clone();
    assert!(agent["entity"] == "it" && agent["lon"].as_f64().unwrap() <= 11.0, "{agent}");
    node.logs("only within the room's area").await;
    assert_eq!(node.cli(&["replay"]).await.status, 0);
}

#[tokio::test]
async fn signals_and_live_agents_are_set_only_by_keys_that_could_do_as_much() {
    let node = Node::start().await;
    let desk = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    desk.post("/v1/signals", json!({ "room": "acme", "signals": { "a": 1 } })).await.refused(403, "forbidden");
    desk.signal(DESK, (0..64).map(|n| (n.to_string(), n)).collect()).await;
    desk.post("/v1/signals", json!({ "room": DESK, "signals": { "more": 1 } })).await.refused(422, "invalid_request");
    assert_eq!(desk.signal(DESK, json!({ "0": null, "more": 1 })).await["more"], 1);

    let (capped, mut file) =
        (node.root.make_key(json!({ "role": "admin", "scope": "acme", "capabilities": [] })).await, node.file());
    file["live"] = json!({ "greeter": greeter() });
    assert!(capped.apply(&file, "").await.refused(403, "forbidden").contains("no `capabilities`"));
    desk.get("/v1/networks/acme/recording").await.refused(403, "forbidden");
}

#[tokio::test]
async fn an_intent_whose_signal_has_no_space_does_nothing_else_either() {
    let open = json!({ "do": [{ "say": "Opened." }, { "signal": { "door": "open" } }] });
    let node = with_agents(json!({ "it": { "hz": 30, "intents": { "open": open } } })).await;
    node.root.signal(DESK, (0..64).map(|n| (n.to_string(), n)).collect()).await;
    node.root.walk([fix("a", 10.5, 0)]).await;
    node.logs("at most 64 signals").await;
    assert_eq!(node.root.heard("agent.*", &["text"]).await, [""; 0]);
}

#[tokio::test]
async fn a_staff_rooms_recording_stays_closed_once_the_room_has_gone() {
    let node = with_agents(json!({ "greeter": greeter() })).await;
    let (admin, area) = (
        json!({ "role": "admin", "scope": "acme" }),
        json!({ "circle": { "lon": 10.5, "lat": 50.5, "radius_m": 99 } }),
    );
    node.root
        .post("/v1/rooms", json!({ "path": "acme/west/den", "ttl": "1h", "area": area, "audience": ["staff"] }))
        .await
        .ok();
    node.root.walk([fix("spy", 10.5, 0), fix("spy", 10.5, 90)]).await;
    node.root.hears(1, "agent.said", &["text"]).await;
    node.root.delete(&format!("{ENTITIES}/spy")).await.ok();
    node.root.delete("/v1/rooms/acme/west/den?cancel").await.ok();
    for (api, may_read) in [(node.root.make_key(admin).await, false), (node.root.clone(), true)] {
        let lines = api.request(reqwest::Method::GET, "/v1/networks/acme/recording").send().await.unwrap().text().await;
        assert_eq!(lines.unwrap().contains("spy"), may_read);
    }
}

#[tokio::test]
async fn an_agent_senses_a_signal_that_another_has_set_in_the_same_tick() {
    let steps = json!([{ "signal": { "n": "{{ signals.n + 1 }}" } }, { "say": "{{ signals.n }}" }]);
    let agent = json!({ "hz": 30, "intents": { "count": { "when": "signals.n < 9", "cooldown": 0, "do": steps } } });
    let node = with_agents(json!({ "a": agent, "b": agent })).await;
    node.root.signal(DESK, json!({ "n": 0 })).await;
    node.root.walk([fix("p", 10.5, 0)]).await;
    node.root.hears(9, "agent.said", &["text"]).await;
    node.root.signal(DESK, json!({ "n": 8 })).await;
    assert_eq!(node.root.hears(10, "agent.said", &["text"]).await.concat(), "0123456788");
}
