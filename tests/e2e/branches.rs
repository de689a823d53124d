//! A chain from a spreadsheet: finding its branches, and what their hours change.

use serde_json::{Value, json};

use crate::node::{Node, text};

const SHOPS: &str = "Code;Shop;Lon;Lat;Hours\r\n007;Café Süd;10,00;50,00;closed\r\n008;High Street;10,02;50,00;24h\r\n\
                     009;Far Field;10,30;50,00;\r\n";
const LIST: &str = "/v1/networks/acme/communities";

async fn chain() -> Node {
    let node = Node::bare().await;
    let mut file = node.file();
    file["timezone"] = "Europe/Berlin".into();
    file["communities"] = json!([{ "each": { "file": "shops.csv", "id": "code", "name": "shop", "radius_m": 3000 }, "hours": "{{ hours }}" }]);
    std::fs::write(node.home.path().join("shops.csv"), SHOPS).unwrap();
    std::fs::write(node.home.path().join("chain.json"), file.to_string()).unwrap();
    node.cli(&["apply", "chain.json"]).await.says(0, &[]);
    node
}

#[tokio::test]
async fn any_key_finds_the_branches_that_it_may_enter() {
    let node = chain().await;
    let guest = node.root.make_key(json!({ "role": "guest", "scope": "acme" })).await;
    let page = guest.get(&format!("{LIST}?lon=10.015&lat=50&limit=1")).await.ok();
    assert_eq!(
        page["items"],
        json!([{ "id": "008", "path": "acme/008", "name": "High Street", "site": { "lon": 10.02, "lat": 50.0 },
                 "distance_m": 357, "covers": true, "open": true, "opens_at": null, "closes_at": null }])
    );
    let rest = format!("lon=10.015&lat=50&cursor={}", text(&page["next"]));
    for (query, ids) in [
        (&*rest, &["007", "009"][..]),
        ("q=cafe+sud", &["007"]),
        ("q=feild", &["009"]),
        ("open=true", &["008", "009"]),
        ("open=false", &["007"]),
    ] {
        let page = guest.get(&format!("{LIST}?{query}")).await.ok();
        assert_eq!(page["items"].as_array().unwrap().iter().map(|it| text(&it["id"])).collect::<Vec<_>>(), ids);
    }
    let local = node.root.make_key(json!({ "role": "guest", "scope": "acme/009/lobby" })).await;
    assert_eq!(local.column(LIST, "id").await, ["009"]);
    let stranger = node.root.make_key(json!({ "role": "admin", "scope": "other" })).await;
    stranger.get(LIST).await.refused(404, "not_found");
    for query in ["lon=10", "lon=10&lat=95", "open=maybe", "cursor=x", "name=x", &format!("q={}", "x".repeat(201))] {
        assert_eq!(guest.get(&format!("{LIST}?{query}")).await.status, 422, "{query}");
    }

    let shown = node.cli(&["communities", "--near", "10.015,50", "--open"]).await;
    assert!(!shown.says(0, &["acme/008", "357 m, covers it", "Far Field"]).out.contains("acme/007"));
    assert_eq!(node.cli(&["communities", "high", "street", "--json"]).await.json()["items"][0]["id"], "008");
    node.cli(&["communities", "nowhere"]).await.says(0, &["No community matches."]);
}

#[tokio::test]
async fn rooms_and_agents_know_whether_they_are_open() {
    let node = chain().await;
    for (id, open, told) in [
        ("007", json!(false), Some("We are closed now")),
        ("008", json!(true), Some("We are open now")),
        ("009", Value::Null, None),
    ] {
        let room = format!("acme/{id}/lobby");
        assert_eq!(node.root.get(&format!("/v1/rooms/{room}")).await.ok()["open"], open);
        node.root.greet(&room).await;
        let prompt = node.model.last_prompt();
        assert_eq!(prompt.contains("# Opening hours"), told.is_some(), "{prompt}");
        assert!(told.is_none_or(|told| prompt.contains(told)), "{prompt}");
    }
}
