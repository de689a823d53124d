use super::*;

const CROSSING: [&str; 4] = ["type", "room", "dwell_s", "reason"];

#[tokio::test]
async fn a_visit_is_timed_by_its_fixes_and_a_late_fix_is_dropped() {
    let node = Node::start().await;
    let fixes =
        [fix("van", 10.5, 0), fix("van", 11.5, 0), fix("van", 10.6, 299), fix("van", 10.6, 300), fix("van", 11.5, 100)];
    assert_eq!(node.root.walk(fixes).await, json!({ "accepted": 3, "dropped": 2 }));
    node.root.walk([fix("van", 10.6, 900), fix("van", 11.5, 901), fix("van", 13.0, 905)]).await;
    assert_eq!(
        node.root.heard("entity.*", &CROSSING).await,
        [
            "entity.entered acme/west/desk 0 null",
            "entity.dwelled acme/west/desk 300 null",
            "entity.exited acme/west/desk 901 moved",
            "entity.entered acme/western/desk 0 null",
            "entity.exited acme/western/desk 4 moved",
        ]
    );
}

#[tokio::test]
async fn a_batch_with_a_fault_is_refused_whole_and_the_fault_is_named() {
    let node = Node::start().await;
    for (change, cause) in [
        (json!({ "lat": 100 }), "look swapped"),
        (json!({ "time": "2020-01-01 10:00" }), "with its offset"),
        (json!({ "time": "2999-01-01T10:00:00Z" }), "a day ahead"),
        (json!({ "entity": " " }), "1 to 128 bytes"),
        (json!({ "entity": null }), "`entity` is missing"),
        (json!({ "attributes": { "a": "x".repeat(1024) } }), "at most 1024 bytes"),
        (json!({ "attributes": { "a": (0..20).fold(json!(1), |it, _| json!([it])) } }), "nest 16 deep"),
        (json!({ "lng": 10 }), "unknown field `lng`"),
        (json!({ "lon": "10" }), "[1].lon"),
    ] {
        let mut bad = fix("b", 10.5, 0);
        bad.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let detail = node.root.post(POSITIONS, json!([fix("a", 10.5, 0), bad])).await.refused(422, "invalid_request");
        assert!(detail.contains(cause) && detail.starts_with("[1]"), "{detail}");
    }
    assert_eq!(node.root.column(ENTITIES, "entity").await, [""; 0]);
}

#[tokio::test]
async fn one_can_ask_who_is_where_and_chat_from_there() {
    let node = Node::start().await;
    let mut near = fix("near", 10.5005, 0);
    near["attributes"] = json!({ "role": "courier" });
    node.root.walk([fix("at", 10.5, 0), near, fix("far", 11.5, 0), fix("out", 13.0, 0), fix("near", 10.501, 7)]).await;
    assert_eq!(node.root.column(ENTITIES, "entity").await, ["at", "far", "near", "out"]);
    assert_eq!(node.root.column(&format!("{ENTITIES}?room={FAR_DESK}"), "entity").await, ["far"]);
    assert_eq!(
        node.root.column(&format!("{ENTITIES}?lon=10.5011&lat=50.5&radius_m=1e6"), "entity").await,
        ["near", "at", "far", "out"]
    );
    let found = node.root.get(&format!("{ENTITIES}?lon=10.502&lat=50.5")).await.ok()["items"].clone();
    assert_eq!(
        json!([found[0]["distance_m"], found[0]["dwell_s"], found[0]["attributes"], found[1]]),
        json!([70.73, 7, { "role": "courier" }, null])
    );

    let west = node.root.make_key(json!({ "role": "member", "scope": "acme/west" })).await;
    assert_eq!(west.column(ENTITIES, "entity").await, ["at", "near"]);
    assert_eq!(west.walk([fix("far", 10.5, 9)]).await["accepted"], 0);
    west.delete(&format!("{ENTITIES}/far")).await.refused(404, "not_found");
    west.chat(json!({ "entity": "far", "message": "hi" })).await.refused(404, "not_found");
    assert_eq!(node.root.chat(json!({ "entity": "far", "message": "hi" })).await.ok()["room"], FAR_DESK);
    assert_eq!(node.root.chat(json!({ "entity": "at", "message": "gold" })).await.ok()["room"], "acme/west/vault");
    node.root.chat(json!({ "entity": "out", "message": "hi" })).await.refused(404, "outside_network");

    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    guest.chat(json!({ "entity": "at", "message": "hi" })).await.refused(403, "forbidden");
    guest.get(ENTITIES).await.refused(403, "forbidden");
    guest.post(POSITIONS, json!([fix("at", 11.5, 9)])).await.refused(403, "forbidden");
    assert_eq!(guest.heard("entity.*", &["type"]).await, [""; 0]);
}

#[tokio::test]
async fn a_member_sees_the_exit_when_a_room_is_redrawn_or_removed_and_when_an_entity_falls_silent() {
    let mut node = Node::start().await;
    let member = node.root.make_key(json!({ "role": "member", "scope": "acme/west" })).await;
    node.root.walk([fix("van", 10.5, 0)]).await;
    node.edit(|file| {
        file["communities"][0]["rooms"][0]["area"] = json!({ "circle": { "lon": 10.1, "lat": 50.5, "radius_m": 99 } })
    })
    .await;
    member.hears(3, "entity.*", &CROSSING).await;
    node.root.walk([fix("van", 10.1, 5)]).await;
    // Its position is lost with the node, and its visit is not.
    node.crash().await;
    let member = node.root.with_key(&member.key);
    assert_eq!(member.chat(json!({ "entity": "van", "message": "hi" })).await.ok()["room"], DESK);
    assert_eq!(node.root.walk([fix("van", 10.5, 5)]).await["dropped"], 1);
    node.edit(|file| {
        file["communities"][0]["rooms"].as_array_mut().unwrap().remove(0);
        file["presence"] = json!({ "timeout": "1s" });
    })
    .await;
    node.root.walk([fix("van", 10.1, 9)]).await;
    assert_eq!(
        member.hears(8, "entity.*", &CROSSING).await,
        [
            "entity.entered acme/west/desk 0 null",
            "entity.exited acme/west/desk 0 redrawn",
            "entity.entered acme/west/lobby 0 null",
            "entity.exited acme/west/lobby 5 moved",
            "entity.entered acme/west/desk 0 null",
            "entity.exited acme/west/desk 0 redrawn",
            "entity.entered acme/west/lobby 0 null",
            "entity.exited acme/west/lobby 0 timed_out",
        ]
    );
}

#[tokio::test]
async fn a_batch_that_ended_outside_makes_no_events_when_it_is_sent_again_to_a_new_host() {
    let mut node = Node::start().await;
    let trip = || [fix("van", 10.5, 0), fix("van", 11.5, 1), fix("van", 13.0, 2)];
    node.root.walk(trip()).await;
    node.crash().await;
    assert_eq!(node.root.walk(trip()).await["dropped"], 3);
    assert_eq!(node.root.walk([fix("van", 10.5, 3)]).await["accepted"], 1);
    assert_eq!(node.root.heard("entity.*", &["type"]).await.len(), 5);
}

#[tokio::test]
async fn deleting_an_entity_in_no_room_lets_its_clock_start_again_and_takes_a_key_that_speaks_for_it() {
    let mut node = Node::start().await;
    let branch = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    node.root.walk(["held", "lost"].into_iter().flat_map(|it| [fix(it, 10.5, 900), fix(it, 13.0, 901)])).await;
    let starts_again = async |api: &Api, entity: &str| {
        let (path, branch) = (format!("{ENTITIES}/{entity}"), api.with_key(&branch.key));
        branch.delete(&path).await.refused(404, "not_found");
        assert_eq!(api.walk([fix(entity, 10.5, 0)]).await["dropped"], 1);
        api.delete(&path).await.ok();
        api.delete(&path).await.refused(404, "not_found");
        assert_eq!(api.walk([fix(entity, 10.5, 0)]).await["accepted"], 1);
    };
    starts_again(&node.root, "held").await;
    node.crash().await;
    starts_again(&node.root, "lost").await;
}
