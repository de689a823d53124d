//! A scripted model and scripted tools, and a fuse that stops a run at a chosen point.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore};
use wardroom_models::{
    Completion, Embedder, Finish, Message, Model, ModelError, Purpose, Request, ToolCall, ToolSpec, Usage,
};
use wardroom_space::{Effect, Embeddings, ModelSettings, ToolSettings};
use wardroom_state::NetworkId;
use wardroom_tools::{Call, Tool, ToolError, Tools};

use crate::Models;

/// Counts the moments just before and just after each of the tree's commits, and hangs at one of them.
#[derive(Default)]
pub(crate) struct Fuse {
    /// Which moment, from 1; zero for none.
    pub(super) at: AtomicUsize,
    pub(super) passed: AtomicUsize,
    pub(super) blown: Notify,
}

impl Fuse {
    pub(crate) async fn burn(&self) {
        if self.passed.fetch_add(1, Ordering::SeqCst) + 1 == self.at.load(Ordering::SeqCst) {
            self.blown.notify_one();
            std::future::pending().await
        }
    }
}

/// What the scripts have seen.
pub(super) struct Outside {
    /// The opening message of each model call.
    pub(super) asked: Mutex<Vec<String>>,
    /// Each tool call's name and idempotency key.
    pub(super) calls: Mutex<Vec<(String, String)>>,
    /// A goal that starts with "paced" takes one of these.
    pub(super) pace: Semaphore,
}

#[derive(Clone)]
pub(super) struct Script(pub(super) Arc<Outside>);

impl Default for Script {
    fn default() -> Self {
        Self(Arc::new(Outside { asked: Mutex::default(), calls: Mutex::default(), pace: Semaphore::new(0) }))
    }
}

/// Echoes, unless told to hang, flood, panic, or give the replies in a JSON list, each a list of `[tool, arguments]`.
#[async_trait::async_trait]
impl Model for Script {
    async fn complete(
        &self,
        request: &Request,
        _: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> Result<Completion, ModelError> {
        let said =
            request.messages.iter().rev().find_map(|it| if let Message::User(text) = it { Some(text) } else { None });
        let mut said = said.unwrap().clone();
        let first_time = !self.0.asked.lock().contains(&said);
        self.0.asked.lock().push(said.clone());
        match said.as_str() {
            "hang" => std::future::pending().await,
            "flood" => said = "word ".repeat(2 << 20),
            "panic" => panic!("the script asked for this"),
            "panic once" if first_time => panic!("the script asked for this"),
            paced if paced.starts_with("paced") => self.0.pace.acquire().await.unwrap().forget(),
            _ => {}
        }
        let turn = request.messages.iter().filter(|it| matches!(it, Message::Assistant { .. })).count();
        let replies: Value = serde_json::from_str(&said).unwrap_or_default();
        let verdict = json!([["verdict", { "accepted": true, "reason": "fine" }]]);
        let calls = if request.purpose == Purpose::Review { &verdict } else { &replies[turn] };
        let call = |(index, call): (usize, &Value)| ToolCall {
            id: format!("{turn}-{index}"),
            name: call[0].as_str().unwrap().into(),
            arguments: Ok(call[1].clone()),
            extra: Default::default(),
        };
        let calls: Vec<_> = calls.as_array().into_iter().flatten().enumerate().map(call).collect();
        let results = request
            .messages
            .iter()
            .filter(|it| matches!(it, Message::Tool { content, .. } if !content.starts_with("Error")));
        let text = if replies.is_array() { format!("{} results", results.count()) } else { said };
        let usage = Usage { input_tokens: 10, output_tokens: 5 };
        Ok(Completion { text, calls, extra: Default::default(), finish: Finish::Stop, usage })
    }
}

impl Models for Script {
    fn model(&self, _: NetworkId, _: &str, _: &ModelSettings) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(self.clone()))
    }

    fn embedder(&self, _: NetworkId, _: &Embeddings) -> Result<Option<Arc<dyn Embedder>>, ModelError> {
        Ok(None)
    }
}

struct Scripted(Arc<Outside>, ToolSpec, Effect);

#[async_trait::async_trait]
impl Tool for Scripted {
    fn spec(&self) -> &ToolSpec {
        &self.1
    }

    fn effect(&self) -> Effect {
        self.2
    }

    fn check(&self, _: &Value) -> Result<(), String> {
        Ok(())
    }

    async fn call(&self, call: Call<'_>) -> Result<String, ToolError> {
        self.0.calls.lock().push((self.1.name.clone(), call.idempotency_key.into()));
        Ok("word ".repeat(call.arguments["words"].as_u64().unwrap_or(1).try_into().unwrap()))
    }
}

#[async_trait::async_trait]
impl Tools for Script {
    async fn tools(&self, _: u32, name: &str, settings: &ToolSettings) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        let spec = ToolSpec { name: name.into(), description: String::new(), parameters: json!({}) };
        Ok(vec![Arc::new(Scripted(Arc::clone(&self.0), spec, settings.effect.unwrap_or(Effect::Once)))])
    }

    fn retain(&self, _: &dyn Fn(u32, &str, &ToolSettings) -> bool) {}
}
