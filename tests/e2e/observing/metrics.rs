//! What a scrape says.

use reqwest::Method;
use serde_json::json;

use crate::model::script;
use crate::node::{DESK, Node, send, until};

#[tokio::test]
async fn calls_tokens_retries_and_denials_are_counted() {
    let node =
        Node::with(json!({}), json!({ "look": { "effect": "read" }, "flaky": { "effect": "read", "retries": 1 } }))
            .await;
    let calls = json!([["look", {}], ["flaky", {}], ["steal", {}]]);
    let body = json!({ "room": DESK, "message": script(json!([calls, "done"])), "stream": true });
    for _ in 0..2 {
        let request = node.root.request(Method::POST, "/v1/chat").header("idempotency-key", "once");
        assert!(request.json(&body).send().await.unwrap().text().await.unwrap().contains("event: done"));
    }
    let poor = node.root.make_key(json!({ "role": "guest", "scope": "acme", "budget": { "tokens": 1 } })).await;
    poor.chat(json!({ "room": DESK, "message": "hi" })).await.refused(429, "over_budget");
    poor.get("/metrics").await.refused(403, "forbidden");
    node.root.with_key("wrong").get("/metrics").await.refused(401, "unauthorized");

    for (series, expected) in [
        (r#"model_calls_total{model="default",network="acme",outcome="ok"}"#, 2),
        (r#"model_first_token_seconds_count{model="default"}"#, 1),
        (r#"tokens_total{model="default",network="acme",type="input"}"#, 20),
        (r#"tool_calls_total{network="acme",outcome="ok",tool="look"}"#, 1),
        (r#"tool_call_seconds_count{tool="flaky"}"#, 2),
        (r#"retries_total{of="tool"}"#, 1),
        (r#"denials_total{reason="capability"}"#, 1),
        (r#"denials_total{reason="budget"}"#, 1),
        (r#"denials_total{reason="role"}"#, 1),
        (r#"denials_total{reason="key"}"#, 1),
        (r#"http_requests_total{method="POST",route="/v1/chat",status="429"}"#, 1),
        (r#"http_request_seconds_count{method="POST",route="/v1/chat"}"#, 3),
        ("repeated_requests_total", 1),
        ("raft_quorum", 1),
    ] {
        assert_eq!(node.root.metric(series).await, Some(expected.into()), "{series}");
    }
}

#[tokio::test]
async fn the_queue_and_the_endings_come_from_the_state_and_outlast_a_restart() {
    let mut node = Node::with(json!({ "max_tasks": 1 }), json!({ "hold": {} })).await;
    node.root.reaches(&node.root.submit("work", json!({})).await, "done").await;
    let held = node.root.submit(&script(json!([[["hold", {}]]])), json!({})).await;
    node.model.until(|seen| seen.effects.len() == 1).await;
    let mut last = String::new();
    for fields in [json!({}), json!({ "not_before": "1h" }), json!({ "depends_on": [held] }), json!({})] {
        last = node.root.submit("work", fields).await;
    }
    node.root.post(&format!("/v1/tasks/{last}/cancel"), json!({})).await.ok();
    for state in ["queued", "paused", "blocked", "running"] {
        assert_eq!(
            node.root.metric(&format!(r#"cluster_tasks{{network="acme",state="{state}"}}"#)).await,
            Some(1.0),
            "{state}"
        );
    }
    until("the queue ages", async || node.root.metric("cluster_queue_age_seconds").await.filter(|&age| age > 0.0))
        .await;

    node.crash().await;
    node.root.reaches(&held, "waiting").await;
    let done = r#"cluster_tasks_ended_total{network="acme",outcome="done"}"#;
    until("the queued task is done", async || node.root.metric(done).await.filter(|&done| done == 2.0)).await;
    assert_eq!(node.root.metric("cluster_tasks_ended_total").await, Some(3.0));
    assert_eq!(node.root.metric("cluster_unknown_outcomes_total").await, Some(1.0));
    assert_eq!(node.root.metric("cluster_queue_age_seconds").await, Some(0.0));
}

#[tokio::test]
async fn no_request_adds_a_series_of_its_own() {
    let node = Node::with(json!({}), json!({})).await;
    let mut counts = Vec::new();
    for round in ["STRANGE-a", "STRANGE-b", "STRANGE-c"] {
        node.root.get(&format!("/{round}")).await.refused(404, "not_found");
        node.root.get(&format!("/v1/tasks/{round}")).await.refused(404, "not_found");
        send(node.root.request(round.parse().unwrap(), "/v1/chat")).await.refused(405, "method_not_allowed");
        node.root.chat(json!({ "room": DESK, "message": script(json!([[[round, {}]]])) })).await.ok();
        let scraped = node.root.scrape().await;
        assert!(!scraped.contains("STRANGE"));
        counts.push(scraped.lines().count());
    }
    assert_eq!(counts[1], counts[2]);
}

#[tokio::test]
async fn the_metrics_key_opens_nothing_else() {
    let node = Node::launch(&[], &[("WARDROOM_METRICS_KEY", "only-for-the-scraper")]).await;
    let scraper = node.root.with_key("only-for-the-scraper");
    assert_eq!(scraper.metric("raft_leader").await, Some(1.0));
    for path in ["/v1/cluster", "/v1/cluster/checkup", "/v1/networks", "/v1/traces/4bf92f3577b34da6a3ce929d0e0e4736"] {
        scraper.get(path).await.refused(401, "unauthorized");
    }
}
