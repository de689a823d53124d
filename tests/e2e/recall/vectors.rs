//! Vectors, from a server that knows two subjects.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use parking_lot::Mutex;

use super::*;
use crate::node::PATIENCE;

#[derive(Default)]
struct Server {
    is_down: bool,
    /// It answers so to a request that holds this word.
    refuses: Vec<(&'static str, StatusCode)>,
    /// Each model, with a text that it embedded.
    embedded: Vec<(String, String)>,
}

async fn embed(
    State(server): State<Arc<Mutex<Server>>>,
    axum::Json(request): axum::Json<Value>,
) -> Result<axum::Json<Value>, StatusCode> {
    let mut server = server.lock();
    if server.is_down {
        return Err(StatusCode::UNAUTHORIZED);
    }
    if let Some((_, status)) = server.refuses.iter().find(|(word, _)| request["input"].to_string().contains(word)) {
        return Err(*status);
    }
    let vector = |(index, input): (usize, &Value)| {
        server.embedded.push((text(&request["model"]).into(), text(input).into()));
        let has = |words: [&str; 2]| f32::from(words.iter().any(|word| text(input).contains(word)));
        json!({ "index": index, "embedding": [has(["puncture", "flat"]), has(["refund", "money"]), 0.1] })
    };
    Ok(axum::Json(
        json!({ "data": request["input"].as_array().unwrap().iter().enumerate().map(vector).collect::<Value>() }),
    ))
}

async fn settled(api: &Api, words: &str) -> Vec<String> {
    let asked = async {
        loop {
            match api.search(DESK, words, &[]).await {
                found if found["note"].is_null() => return each(&found["items"], "title"),
                _ => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, asked).await.unwrap()
}

#[tokio::test]
async fn vectors_may_lag_and_say_so_and_are_made_again_only_for_new_text_or_a_new_model() {
    let server = Arc::new(Mutex::new(Server { is_down: true, ..Server::default() }));
    let url = serve(Router::new().route("/v1/embeddings", post(embed)).with_state(Arc::clone(&server))).await;
    let node =
        Node::with(json!({ "embeddings": { "provider": "openai", "base_url": url, "model": "one" } }), json!({})).await;
    let repairs = "# Tyres\n\nWe mend a puncture while you wait.\n\n# Hours\n\nWe close at";
    node.root.teach("acme", "Repairs", &format!("{repairs} six.")).await;
    node.root.teach("acme", "Terms", "A refund takes a week.").await;

    let found = node.root.search(DESK, "puncture", &[]).await;
    assert!(each(&found["items"], "title") == ["Repairs"] && found["vectors_pending"] != 0, "{found}");
    assert!(text(&found["note"]).contains("401"), "{found}");
    let reply = node.root.chat(json!({ "room": DESK, "message": "I have a puncture" })).await.ok();
    assert_eq!(each(&reply["sources"], "title"), ["Repairs"]);
    assert!(text(&reply["sources_note"]).contains("only keywords") && !text(&reply["sources_note"]).contains("401"));

    server.lock().is_down = false;
    assert_eq!(
        (settled(&node.root, "flat").await, settled(&node.root, "money").await),
        (vec!["Repairs".into()], vec!["Terms".into()])
    );
    assert!(node.root.search(DESK, "money", &[("mode", "keywords")]).await["items"].as_array().unwrap().is_empty());

    let times = |model: &str, words: &str| {
        server.lock().embedded.iter().filter(|it| it.0 == model && it.1.contains(words)).count()
    };
    node.root.teach("acme", "Repairs", &format!("{repairs} seven.")).await;
    settled(&node.root, "flat").await;
    assert_eq!([times("one", "close at seven"), times("one", "while you wait")], [1, 1]);
    node.edit(|file| file["embeddings"]["model"] = "two".into()).await;
    assert_eq!(settled(&node.root, "flat").await, ["Repairs"]);
    assert_eq!([times("two", "while you wait"), times("two", "takes a week"), times("two", "close at six")], [1, 1, 0]);
}

#[tokio::test]
async fn a_text_that_the_server_refuses_holds_up_no_other_but_a_server_that_refuses_all_is_asked_again() {
    let refuses = vec![("", StatusCode::PAYLOAD_TOO_LARGE)];
    let server = Arc::new(Mutex::new(Server { refuses, ..Server::default() }));
    let url = serve(Router::new().route("/v1/embeddings", post(embed)).with_state(Arc::clone(&server))).await;
    let node =
        Node::with(json!({ "embeddings": { "provider": "openai", "base_url": url, "model": "one" } }), json!({})).await;
    for (title, words) in [("Rude", "A RUDE word."), ("Odd", "An ODD sign."), ("Repairs", "We mend a puncture.")] {
        node.root.teach("acme", title, words).await;
    }
    assert_eq!(node.root.search(DESK, "flat", &[]).await["vectors_pending"], 3);

    server.lock().refuses = vec![("RUDE", StatusCode::BAD_REQUEST), ("ODD", StatusCode::INTERNAL_SERVER_ERROR)];
    assert_eq!(settled(&node.root, "flat").await, ["Repairs"]);
    let ask = async |message| node.root.chat(json!({ "room": DESK, "message": message })).await.ok();
    assert_eq!(each(&ask("RUDE").await["sources"], "title"), ["Rude"]);
    assert_eq!(each(&ask("flat").await["sources"], "title"), ["Repairs"]);
}
