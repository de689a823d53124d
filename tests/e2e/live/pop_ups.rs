use reqwest::Method;

use super::*;
use crate::node::send;

const FAIR: &str = "acme/west/fair";

fn fair(more: Value) -> Value {
    let mut room =
        json!({ "path": FAIR, "ttl": "1h", "area": { "circle": { "lon": 10.5, "lat": 50.5, "radius_m": 200 } } });
    room.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    room
}

async fn landing(api: &Api) -> Value {
    api.get("/v1/route?lon=10.5&lat=50.5").await.ok()["path"].clone()
}

#[tokio::test]
async fn a_pop_up_is_a_room_like_any_other_and_no_part_of_the_file() {
    let mut node = Node::start().await;
    let file = node.root.get("/v1/networks/acme").await.ok();
    node.root.walk([fix("a", 10.5, 0)]).await;
    let request = fair(json!({ "context": "FAIR-FACT", "live": { "greeter": greeter() } }));
    let open = || send(node.root.request(Method::POST, "/v1/rooms").header("idempotency-key", "k").json(&request));
    assert_eq!(open().await.ok()["expires"], open().await.ok()["expires"]);
    node.root.post("/v1/rooms", request.clone()).await.refused(409, "room_exists");
    assert_eq!(
        node.root.chat(json!({ "location": { "lon": 10.5, "lat": 50.5 }, "message": "hi" })).await.ok()["room"],
        FAIR
    );
    assert!(node.model.last_prompt().contains("FAIR-FACT"));
    node.root.walk([fix("a", 10.5, 90)]).await;
    assert_eq!(node.root.hears(1, "agent.said", &["room"]).await, [FAIR]);
    node.root.hears(1, "task.done", &["room"]).await;

    assert_eq!(node.root.get("/v1/networks/acme").await.ok(), file);
    assert_eq!(node.root.apply(&file, "").await.ok()["version"], 1);
    node.edit(|file| file["context"] = "Changed.".into()).await;
    node.crash().await;
    assert_eq!(landing(&node.root).await, FAIR);

    node.root.submit("later", json!({ "room": FAIR, "not_before": "1h" })).await;
    node.root.delete(&format!("/v1/rooms/{FAIR}")).await.refused(409, "unfinished_work");
    let mut taken = file.clone();
    taken["communities"][0]["rooms"][1] = json!({ "id": "fair", "topics": ["rides"] });
    assert!(node.root.apply(&taken, "").await.refused(409, "unfinished_work").contains(FAIR));
    assert!(
        node.root.apply(&taken, "?cancel").await.ok()["warnings"]
            .to_string()
            .contains("the pop-up room acme/west/fair goes")
    );
    assert_eq!(landing(&node.root).await, DESK);
    node.root.delete(&format!("/v1/rooms/{FAIR}")).await.refused(409, "listed_in_file");
}

#[tokio::test]
async fn when_its_time_is_up_those_in_it_exit_and_its_path_is_free() {
    let node = Node::start().await;
    node.root.walk([fix("a", 10.5, 0)]).await;
    node.root.post("/v1/rooms", fair(json!({ "ttl": "3s" }))).await.ok();
    let task = node.root.submit("later", json!({ "room": FAIR, "not_before": "1h" })).await;
    assert_eq!(node.root.hears(5, "entity.*", &["room"]).await, [DESK, DESK, FAIR, FAIR, DESK]);
    node.root.reaches(&task, "cancelled").await;
    node.root.post("/v1/rooms", fair(json!({}))).await.ok();
    assert_eq!(node.root.column(&format!("/v1/tasks?room={FAIR}"), "id").await, [""; 0]);
    node.root.delete(&format!("/v1/rooms/{FAIR}")).await.ok();
    assert_eq!(landing(&node.root).await, DESK);
}

#[tokio::test]
async fn it_is_checked_as_a_file_is_and_gives_nobody_more_than_they_had() {
    let node = Node::start().await;
    for (more, code, cause) in [
        (json!({ "ttl": "30" }), "invalid_request", "with its unit"),
        (json!({ "path": "acme/fair" }), "invalid_request", "network/community/room"),
        (json!({ "path": "acme/west/a b" }), "invalid_network", "try `a-b`"),
        (json!({ "path": "acme/west/lobby" }), "invalid_network", "`lobby` already"),
        (json!({ "topic": ["x"] }), "invalid_network", "did you mean `topics`"),
        (json!({ "schedules": {} }), "invalid_network", "cannot have `schedules`"),
        (json!({ "area": { "file": "map.geojson" } }), "invalid_network", "never opens files"),
        (json!({ "agents": { "a": { "model": "other" } } }), "invalid_network", "not under `models`"),
    ] {
        let detail = node.root.post("/v1/rooms", fair(more)).await.refused(422, code);
        assert!(detail.contains(cause) && !detail.contains("line 1"), "{detail}");
    }
    node.root.post("/v1/rooms", fair(json!({ "path": DESK }))).await.refused(409, "room_exists");
    let key = async |role: &str, scope: &str| node.root.make_key(json!({ "role": role, "scope": scope })).await;
    key("member", "acme").await.post("/v1/rooms", fair(json!({}))).await.refused(403, "forbidden");
    key("admin", DESK).await.post("/v1/rooms", fair(json!({}))).await.refused(403, "forbidden");
    let branch = key("admin", "acme/west").await;
    branch.post("/v1/rooms", fair(json!({ "agents": { "assistant": {} } }))).await.refused(403, "forbidden");
    assert_eq!(branch.post("/v1/rooms", fair(json!({}))).await.ok()["warnings"], json!([]));
}

#[tokio::test]
async fn a_file_that_takes_away_its_model_draws_a_warning_and_what_was_spawned_there_goes_with_it() {
    let node = Node::start().await;
    let file = node.root.get("/v1/networks/acme").await.ok();
    node.edit(|file| file["models"]["big"] = file["models"]["default"].clone()).await;
    let drop = json!({ "cooldown": "1h", "do": [{ "spawn": { "id": "coin", "ttl": "1h" } }] });
    let live = json!({ "it": { "hz": 30, "position": "centre", "intents": { "drop": drop } } });
    node.root.post("/v1/rooms", fair(json!({ "agents": { "guide": { "model": "big" } }, "live": live }))).await.ok();
    let warnings = async |file: &Value| node.root.apply(file, "?dry_run").await.ok()["warnings"].to_string();
    let told = warnings(&file).await;
    assert!(told.contains("acme/west/fair stops working") && told.contains("`big`"), "{told}");
    let mut harmless = node.root.get("/v1/networks/acme").await.ok();
    harmless["context"] = "Changed.".into();
    assert!(!warnings(&harmless).await.contains("pop-up"));

    node.root.walk([fix("a", 10.5, 0)]).await;
    assert_eq!(node.root.hears(2, "entity.entered", &["entity"]).await, ["a", "coin"]);
    node.root.delete(&format!("/v1/rooms/{FAIR}")).await.ok();
    assert_eq!(node.root.column(ENTITIES, "entity").await, ["a"]);
}
