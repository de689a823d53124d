//! A long conversation, held against a strict server with a small window.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use parking_lot::Mutex;

use super::*;

const WINDOW: usize = 3000;

type Requests = Arc<Mutex<Vec<Value>>>;

fn is_for_a_summary(request: &Value) -> bool {
    text(&request["messages"][0]["content"]).starts_with("You keep notes")
}

/// It calls a tool twice in every third turn. Its summary is the words in capitals that it was shown.
async fn answer(State(requests): State<Requests>, axum::Json(request): axum::Json<Value>) -> axum::Json<Value> {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let (said, mut requests) = (text(&last["content"]), requests.lock());
    let call = |(index, name)| json!({ "id": format!("c{}-{index}", requests.len()), "function": { "name": name, "arguments": "{}" } });
    let message = if is_for_a_summary(&request) {
        json!({ "content": said.split_whitespace().filter(|word| word.starts_with("FACT-")).collect::<Vec<_>>().join(" ") })
    } else if last["role"] == "user" && said.starts_with("Look") {
        let tools = if said.contains("big") { ["look", "big"] } else { ["look", "look"] };
        json!({ "tool_calls": tools.into_iter().enumerate().map(call).collect::<Value>() })
    } else {
        json!({ "content": "That is noted, and here is a reply of a fair length." })
    };
    requests.push(request.clone());
    axum::Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
}

/// What a strict server holds a request to. A token is four letters, or any one other character but a space.
fn check(request: &Value) {
    let (mut open, mut last, mut words) = (Vec::new(), "", request["tools"].to_string().replace('"', ""));
    for message in request["messages"].as_array().unwrap() {
        let role = text(&message["role"]);
        if role == "tool" {
            assert_eq!(open.remove(0), message["tool_call_id"], "{request}");
        } else {
            assert!(open.is_empty() && role != last && (last != "system" || role == "user"), "{request}");
            open.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| call["id"].clone()));
        }
        words += message["content"].as_str().unwrap_or_default();
        last = role;
    }
    let quarters: usize = words.chars().map(|it| if it.is_ascii_alphabetic() || it == ' ' { 1 } else { 4 }).sum();
    assert!(open.is_empty() && quarters / 4 + request["max_tokens"].as_u64().unwrap() as usize <= WINDOW, "{request}");
}

#[tokio::test]
async fn five_hundred_turns_with_tools_fit_the_window_keep_their_facts_and_share_their_prefix() {
    let requests = Requests::default();
    let url = serve(Router::new().route("/v1/chat/completions", post(answer)).with_state(Arc::clone(&requests))).await;
    let model = json!({ "provider": "openai", "base_url": url, "model": "strict", "context_tokens": WINDOW, "max_tokens": 200 });
    let keys =
        json!({ "models": { "default": model }, "agents": { "assistant": { "capabilities": ["look", "big"] } } });
    let mut node = Node::with(keys, json!({ "look": { "effect": "read" }, "big": { "effect": "read" } })).await;
    node.root.teach("acme", "Orders", "An order is sent within three days.").await;
    let conversation = node.root.greet(DESK).await;
    for turn in 1..500 {
        let message = match turn {
            1 | 250 => format!("Mind FACT-{turn} please."),
            _ if turn % 45 == 0 => "Look up the big one.".into(),
            _ if turn % 3 == 0 => format!("Look up order {turn}."),
            _ if turn % 50 == 1 => "请问我的自行车修好了吗？".repeat(20),
            _ => format!("This is small talk number {turn}."),
        };
        node.root.chat(json!({ "conversation_id": conversation, "message": message })).await.ok();
        if turn == 300 {
            node.crash().await;
        }
    }
    let stored = node.root.get(&format!("/v1/conversations/{conversation}")).await.ok();
    let requests = std::mem::take(&mut *requests.lock());
    requests.iter().for_each(check);
    let last = requests.last().unwrap()["messages"].to_string();
    assert!(stored["messages"] == 1000 && last.contains("FACT-1 FACT-250") && !last.contains("Mind FACT"), "{last}");

    // From one turn's first call to the next's, all that stood before the message stays, unless a summary comes between.
    let firsts = requests.iter().filter(|it| it["messages"].as_array().unwrap().last().unwrap()["role"] == "user");
    let firsts: Vec<_> = firsts.map(|it| (is_for_a_summary(it), it["messages"].as_array().unwrap())).collect();
    let summaries = firsts.iter().filter(|(is_summary, _)| *is_summary).count();
    let pairs = firsts.windows(2).filter(|pair| !pair[0].0 && !pair[1].0);
    let broken = pairs.filter(|pair| !pair[1].1.starts_with(&pair[0].1[..pair[0].1.len() - 1])).count();
    eprintln!("{} requests, {summaries} summaries, {broken} other changes of prefix", requests.len());
    assert!((10..60).contains(&summaries) && broken <= 25, "{summaries} summaries, {broken} other changes");
}
