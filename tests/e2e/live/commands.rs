use super::*;

#[tokio::test]
async fn a_track_is_played_and_its_recording_shows_what_another_policy_would_have_done() {
    let node = with_agents(json!({ "greeter": greeter() })).await;
    let path = |name: &str| node.home.path().join(name).to_str().unwrap().to_owned();
    assert!(node.cli(&["replay"]).await.err.contains("no tick is recorded"));
    let points: String = (0..3)
        .map(|minute| format!("<trkpt lat='50.5' lon='10.5'><time>2020-01-01T10:0{minute}:00Z</time></trkpt>"))
        .collect();
    std::fs::write(path("ride.gpx"), format!("<gpx><trk><trkseg>{points}</trkseg></trk></gpx>")).unwrap();
    assert_eq!(node.cli(&["simulate", &path("ride.gpx"), "--speed-up", "200"]).await.out, "Sent 3 positions.\n");
    assert_eq!(node.root.hears(1, "agent.said", &["text"]).await, ["Hello, ride."]);
    assert!(node.cli(&["who", DESK]).await.out.contains("ride    tracked  acme/west/desk  10.50000,50.50000  120 s"));
    assert!(node.cli(&["events", "--type", "agent.*"]).await.out.ends_with("greeter: Hello, ride.\n"));
    assert!(node.cli(&["route", "--entity", "ride"]).await.out.starts_with(DESK));

    let saved = node.cli(&["replay", "--save", &path("kept.jsonl")]).await;
    assert!(saved.status == 0 && saved.out.contains("The actions are the same: 1 tick acted"), "{saved:?}");
    assert!(node.cli(&["replay", "--save", &path("kept.jsonl")]).await.err.contains("cannot write"));
    let mut file = node.root.get("/v1/networks/acme").await.ok();
    file["live"]["greeter"]["intents"]["greet"]["when"] = "entity.dwell_s > 500".into();
    (file["live"]["greeter"]["hz"], file["live"]["other"]) = (5.into(), greeter());
    std::fs::write(path("patient.json"), file.to_string()).unwrap();
    node.terminate().await;
    let changed = node.cli(&["replay", &path("kept.jsonl"), "--policy", &path("patient.json")]).await;
    assert!(
        changed.status == 0 && changed.out.contains("was  greet ride") && changed.out.contains("now  nothing"),
        "{changed:?}"
    );
    assert!(changed.err.contains("how often it ticks") && changed.err.contains("`other` is not in"), "{changed:?}");

    let kept = std::fs::read_to_string(path("kept.jsonl")).unwrap();
    std::fs::write(path("forged.jsonl"), kept.replace(r#"{"say":"Hello, ride."}"#, r#"{"say":"Bye."}"#)).unwrap();
    assert_eq!(node.cli(&["replay", &path("forged.jsonl")]).await.status, 1);
    assert!(node.cli(&["replay", &path("ride.gpx")]).await.err.contains("not a recording"));
}

#[tokio::test]
async fn walkers_keep_to_their_place_and_the_recording_to_its_bound() {
    let node = Node::launch(&["--recording-mib", "1"], &[]).await;
    // This one is refused once and then sleeps, while the recording goes on to other parts.
    let sleeper = json!({ "hz": 30, "intents": { "drop": { "do": [{ "remove": "absent" }] } } });
    node.equip(json!({ "live": { "a": greeter(), "b": greeter(), "c": sleeper } }), json!({})).await;
    node.root.walk([fix("still", 10.5, 0)]).await;
    node.cli(&["signal", "acme", "weather=light rain", "queue=4"]).await;
    assert_eq!(node.cli(&["signal", FAR_DESK, "weather="]).await.out, "queue    4\nweather  \"light rain\"\n");
    let ran = node.cli(&["simulate", "--walkers", "200", "--room", FAR_DESK, "--for", "40s", "--speed-up", "8"]).await;
    assert_eq!(ran.out, "Sent 8200 positions.\n", "{ran:?}");
    assert_eq!(node.root.heard("entity.*", &["room"]).await[1..], [FAR_DESK; 200]);

    let folder = std::fs::read_dir(node.data().join("recordings")).unwrap().next().unwrap().unwrap().path();
    until("the first part is deleted", async || (!folder.join("0.jsonl").exists()).then_some(())).await;
    node.edit(|file| file["live"] = json!({})).await;
    assert_eq!(node.cli(&["replay"]).await.status, 0);
    let bytes: u64 = std::fs::read_dir(&folder).unwrap().map(|part| part.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes < 1_100_000, "{bytes}");
    node.root.delete("/v1/networks/acme?cancel").await.ok();
    until("the recording is deleted", async || (!folder.exists()).then_some(())).await;
}
