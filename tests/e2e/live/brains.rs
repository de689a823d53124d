//! The scripted model chooses the last word that an entity says.

use super::*;

fn thinker(more: Value) -> Value {
    let intent = |name: &str| json!({ "description": name, "cooldown": "1h", "do": [{ "say": format!("{name} {{{{ entity.id }}}}") }] });
    let mut intents = json!({ "help": intent("help"), "alarm": intent("alarm") });
    intents["alarm"]["when"] = "entity.dwell_s > 1000".into();
    let mut agent =
        json!({ "hz": 30, "brain": "default", "scene": "{{ entity.attributes.says }}", "intents": intents });
    agent.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    agent
}

fn says(entity: &str, lon: f64, second: i64, words: &str) -> Value {
    let mut fix = fix(entity, lon, second);
    fix["attributes"] = json!({ "says": words });
    fix
}

#[tokio::test]
async fn scenes_are_asked_about_together_and_once() {
    let node = with_agents(json!({ "it": thinker(json!({})) })).await;
    let crowd = |second| {
        [("a", "just wait"), ("b", "please wait"), ("d", "please help")]
            .map(|(who, words)| says(who, 10.5, second, words))
    };
    node.root.walk(crowd(0)).await;
    assert_eq!(node.root.hears(1, "agent.said", &["text"]).await, ["help d"]);
    node.root.walk(crowd(5).into_iter().chain([says("e", 11.5, 0, "please help")])).await;
    assert_eq!(
        node.root.hears(2, "agent.said", &["room", "text"]).await,
        [format!("{DESK} help d"), format!("{FAR_DESK} help e")]
    );
    assert_eq!(node.model.seen().requests.len(), 1);
    let usage = node.root.get("/v1/networks/acme/usage").await.ok()["items"][0].clone();
    assert_eq!(
        json!([usage["agent"], usage["room"], usage["calls"], usage["input_tokens"]]),
        json!(["it", DESK, 1, 10])
    );

    assert!(node.cli(&["replay"]).await.out.contains("The actions are the same: 2 ticks acted"));
    assert_eq!(node.model.seen().requests.len(), 1);
}

#[tokio::test]
async fn an_answer_that_is_no_option_changes_nothing_and_is_asked_for_again() {
    let node = with_agents(json!({ "it": thinker(json!({})) })).await;
    node.root.walk([says("a", 10.5, 0, "please explode"), says("b", 10.5, 0, "sound the alarm")]).await;
    node.model.until(|seen| seen.requests.len() == 2).await;
    node.root.walk([says("c", 10.5, 0, "please help")]).await;
    assert_eq!(node.root.hears(1, "agent.said", &["text"]).await, ["help c"]);
}

#[tokio::test]
async fn no_tick_waits_for_a_brain_and_its_stale_answer_is_dropped() {
    let node = with_agents(json!({ "it": thinker(json!({ "fresh": "1ms" })), "quick": greeter() })).await;
    node.root.walk([says("a", 10.5, 0, "hold on and help")]).await;
    node.model.until(|seen| seen.open == 1).await;
    node.root.walk([says("a", 10.5, 90, "never mind, wait")]).await;
    assert_eq!(node.root.hears(1, "agent.said", &["text"]).await, ["Hello, a."]);
    node.model.release();
    node.model.until(|seen| seen.requests.iter().any(|request| request.to_string().contains("never mind"))).await;
    node.root.walk([says("b", 10.5, 0, "help")]).await;
    assert_eq!(node.root.hears(2, "agent.said", &["text"]).await, ["Hello, a.", "help b"]);
}

#[tokio::test]
async fn a_brain_is_held_to_its_rooms_budgets_and_recovers_from_its_models_faults() {
    let node = Node::with(
        json!({ "live": { "it": thinker(json!({})) }, "budget": { "tokens": 20, "per": "day" } }),
        json!({}),
    )
    .await;
    node.root.walk([says("a", 10.5, 0, "fail to help")]).await;
    node.logs("the budget of acme has 20 of its 20 tokens left").await;
    assert_eq!(node.model.seen().requests.len(), 0);
    node.edit(|file| file["budget"]["tokens"] = 100_000.into()).await;
    node.model.until(|seen| !seen.requests.is_empty()).await;
    node.model.release();
    assert_eq!(node.root.hears(1, "agent.said", &["text"]).await, ["help a"]);
    let budget = node.root.get("/v1/networks/acme/budgets").await.ok()["items"][0].clone();
    assert_eq!([&budget["spent"], &budget["reserved"]], [15, 0]);
}
