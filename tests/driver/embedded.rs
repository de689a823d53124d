//! How fast the embedded model reads a prompt and writes its answer.

use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;
use serde_json::{Value, json};
use wardroom_models::{EmbeddedEmbedder, EmbeddedModel, Message, Model, ModelStore, Request, Weights};

#[derive(clap::Args)]
pub(crate) struct Prompts {
    max_tokens: u32,
    prompts: Vec<String>,
}

impl Prompts {
    pub(crate) async fn run(self) -> anyhow::Result<Value> {
        let store = ModelStore::new(None);
        let folder = store.pull(Weights::Chat).await?;
        let model = EmbeddedModel::new(store.clone(), Arc::new(EmbeddedEmbedder::new(store)));
        let mut runs = Vec::new();
        for prompt in self.prompts {
            let (messages, max_tokens) = (vec![Message::User(prompt)], self.max_tokens);
            let request = Request { messages, max_tokens, temperature: Some(0.0), stream: true, ..Request::default() };
            let (began, mut times) = (Instant::now(), Vec::new());
            let reply = model.complete(&request, &mut |_| times.push(began.elapsed().as_secs_f64())).await?;
            ensure!(times.len() > 1, "it wrote too little to time: {}", reply.text);
            let (first, last, usage) = (times[0], times[times.len() - 1], reply.usage);
            let write = (usage.output_tokens - 1) as f64 / (last - first);
            runs.push(json!({ "first_s": first, "write": write, "text": reply.text }));
        }
        Ok(json!({ "folder": folder, "runs": runs }))
    }
}
