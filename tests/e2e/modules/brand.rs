use super::*;

const SHOP: &str = "https://shop.example";

async fn branded(visitors: Value) -> Node {
    let brand =
        json!({ "name": "A </title> Shop", "host": "chat.shop.example", "origins": [SHOP], "visitors": visitors });
    with_modules(json!({ "brand": brand, "social": { "guests": "post" } }), json!({})).await
}

impl Api {
    async fn knock(&self, origin: &str) -> Reply {
        send(self.with_key("none").request(Method::POST, "/v1/networks/acme/visits").header("origin", origin)).await
    }

    async fn visitor(&self) -> Self {
        self.with_key(text(&self.knock(&self.url).await.ok()["key"]))
    }
}

#[tokio::test]
async fn a_visitor_has_a_session_of_its_own_for_one_origin_while_the_module_is_on() {
    let node = branded(json!({})).await;
    for origin in ["https://evil.example", "null", ""] {
        node.root.knock(origin).await.refused(403, "forbidden");
    }
    let (ann, bo) = (node.root.visitor().await, node.root.with_key(text(&node.root.knock(SHOP).await.ok()["key"])));
    let conversation = ann.greet(DESK).await;
    bo.get(&format!("/v1/conversations/{conversation}/messages")).await.refused(404, "not_found");
    assert_eq!(bo.heard("*", &["type"]).await, [""; 0]);
    bo.chat(json!({ "room": VAULT, "message": "hi" })).await.refused(404, "not_found");
    ann.post("/v1/posts", json!({ "room": DESK, "text": "hi" })).await.refused(403, "forbidden");
    ann.has_agent_call("social__post", json!({ "text": "my words" })).await;
    assert_eq!(bo.column(&format!("/v1/posts?room={DESK}"), "text").await, [""; 0]);
    send(ann.request(Method::GET, "/v1/me").header("origin", SHOP)).await.refused(403, "forbidden");

    assert_eq!(node.root.column("/v1/keys", "name").await, ["visitors"]);
    node.root.delete(&format!("/v1/keys/{}", node.root.column("/v1/keys", "id").await[0])).await.ok();
    ann.get("/v1/me").await.refused(401, "unauthorized");
    let cy = node.root.visitor().await;
    cy.get("/v1/me").await.ok();
    node.edit(|file| file["modules"]["brand"] = false.into()).await;
    cy.get("/v1/me").await.refused(401, "unauthorized");
    node.root.knock(SHOP).await.refused(404, "module_off");
}

#[tokio::test]
async fn visitors_are_held_to_their_rates_and_to_their_budgets_alone_and_together() {
    let spent = json!({ "tokens": 1, "per": "day" });
    let node = branded(json!({ "budget": spent, "requests_per_minute": 2, "per_address": 3 })).await;
    let (ann, hello) = (node.root.visitor().await, json!({ "room": DESK, "message": "hi" }));
    for _ in 0..2 {
        ann.chat(hello.clone()).await.refused(429, "over_budget");
    }
    ann.get("/v1/me").await.refused(429, "rate_limited");
    node.edit(|file| file["modules"]["brand"]["visitors"] = json!({ "total_budget": spent, "per_address": 3 })).await;
    for _ in 0..2 {
        node.root.visitor().await.chat(hello.clone()).await.refused(429, "over_budget");
    }
    assert!(node.root.knock(SHOP).await.refused(429, "rate_limited").contains("one address"));
}

#[tokio::test]
async fn the_page_is_served_under_its_host_which_only_the_operator_gives_and_only_once() {
    let node = branded(json!({})).await;
    let page =
        async |path: &str, host: &str| node.root.request(Method::GET, path).header("host", host).send().await.unwrap();
    let own = page("/", "Chat.Shop.example:443").await;
    assert!(
        own.headers()["content-security-policy"].to_str().unwrap().contains(&format!("frame-ancestors 'self' {SHOP};"))
    );
    assert!(own.text().await.unwrap().contains("A &lt;/title&gt; Shop"));
    assert!(page("/chat/acme", "other.example").await.text().await.unwrap().contains("Shop"));
    assert!(!page("/", "other.example").await.text().await.unwrap().contains("Shop"));
    node.root.with_key("none").get("/chat/nobody").await.refused(404, "module_off");

    let mut file = node.root.get("/v1/networks/acme").await.ok();
    let rival = json!({ "network": "rival", "modules": { "brand": file["modules"]["brand"] } });
    node.root.apply(&rival, "").await.refused(409, "host_taken");
    file["modules"]["brand"]["host"] = "console.example".into();
    node.root.key_of("admin").await.apply(&file, "").await.refused(403, "forbidden");
}
