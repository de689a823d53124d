//! Knowledge, long-term memory and long conversations.

mod faults;
mod history;
mod knowledge;
mod memory;
mod secrecy;
mod vectors;

use axum::Router;
use reqwest::Method;
use serde_json::{Value, json};

use crate::node::{Api, DESK, Node, send, text};

/// Serves `router` on loopback, and returns its base URL.
async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| text(&item[field]).to_owned()).collect()
}

impl Api {
    async fn teach(&self, scope: &str, title: &str, text: &str) -> Value {
        self.post("/v1/knowledge", json!({ "scope": scope, "title": title, "text": text })).await.ok()
    }

    async fn search(&self, room: &str, words: &str, more: &[(&str, &str)]) -> Value {
        send(self.request(Method::GET, "/v1/knowledge/search").query(&[("room", room), ("q", words)]).query(more))
            .await
            .ok()
    }

    /// The titles that a search finds, in alphabetical order.
    async fn finds(&self, room: &str, words: &str) -> Vec<String> {
        let mut titles = each(&self.search(room, words, &[("limit", "20")]).await["items"], "title");
        titles.sort();
        titles
    }
}

impl Node {
    /// A node whose assistant has these capabilities.
    async fn able_to(capabilities: &[&str]) -> Self {
        Self::with(json!({ "agents": { "assistant": { "capabilities": capabilities } } }), json!({})).await
    }

    /// What the model is shown for a message at the desk, with `fields` added.
    async fn prompt_for(&self, api: &Api, message: &str, fields: Value) -> String {
        let mut body = json!({ "room": DESK, "message": message });
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        api.chat(body).await.ok();
        self.model.last_prompt()
    }
}
