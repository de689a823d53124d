//! The node's models. All networks share the embedded ones; each remote one has its own client and queue.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use wardroom_models::{
    AnthropicModel, EmbeddedEmbedder, EmbeddedModel, Embedder, Model, ModelError, ModelStore, OpenAiEmbedder,
    OpenAiModel, ServerSettings, TopicMatcher,
};
use wardroom_space::{Embeddings, ModelSettings, Provider};
use wardroom_state::NetworkId;
use wardroom_tools::Secrets;
use wardroom_tree::Models;

use super::secret::NodeSecrets;

/// Calls under way to one network's embedding server. Ingestion takes few of them, so questions do not wait for it.
const EMBEDDING_CONCURRENCY: u32 = 64;

pub(crate) struct NodeModels {
    embedder: Arc<EmbeddedEmbedder>,
    embedded: Arc<EmbeddedModel>,
    openai: Clients<(NetworkId, String), OpenAiModel>,
    anthropic: Clients<(NetworkId, String), AnthropicModel>,
    embedders: Clients<NetworkId, OpenAiEmbedder>,
}

/// Clients, each with what it was made from. One is kept while that stays, so that its queue stays too.
struct Clients<K, T> {
    make: fn(ServerSettings) -> Result<T, ModelError>,
    made: Mutex<HashMap<K, (ServerSettings, Arc<T>)>>,
}

impl<K: Eq + Hash, T> Clients<K, T> {
    fn new(make: fn(ServerSettings) -> Result<T, ModelError>) -> Self {
        Self { make, made: Mutex::default() }
    }

    fn get(&self, slot: K, settings: ServerSettings) -> Result<Arc<T>, ModelError> {
        let mut made = self.made.lock();
        if let Some((_, client)) = made.get(&slot).filter(|(made_from, _)| *made_from == settings) {
            return Ok(Arc::clone(client));
        }
        let client = Arc::new((self.make)(settings.clone())?);
        made.insert(slot, (settings, Arc::clone(&client)));
        Ok(client)
    }
}

impl NodeModels {
    pub(crate) fn new(store: ModelStore) -> Self {
        let embedder = Arc::new(EmbeddedEmbedder::new(store.clone()));
        Self {
            embedded: Arc::new(EmbeddedModel::new(store, Arc::clone(&embedder))),
            embedder,
            openai: Clients::new(OpenAiModel::new),
            anthropic: Clients::new(AnthropicModel::new),
            embedders: Clients::new(OpenAiEmbedder::new),
        }
    }

    pub(crate) fn topic_matcher(&self) -> TopicMatcher {
        TopicMatcher::new(self.embedder.clone())
    }
}

impl Models for NodeModels {
    fn model(&self, network: NetworkId, name: &str, settings: &ModelSettings) -> Result<Arc<dyn Model>, ModelError> {
        let (slot, ModelSettings { timeout_ms, concurrency, .. }) = ((network, name.to_owned()), settings);
        Ok(match &settings.provider {
            Provider::Embedded => self.embedded.clone(),
            Provider::Openai { base_url, model, api_key_secret: key } => {
                self.openai.get(slot, server(base_url, model, key.as_deref(), *timeout_ms, *concurrency)?)?
            }
            Provider::Anthropic { base_url, model, api_key_secret: key } => {
                self.anthropic.get(slot, server(base_url, model, key.as_deref(), *timeout_ms, *concurrency)?)?
            }
        })
    }

    fn embedder(&self, network: NetworkId, settings: &Embeddings) -> Result<Option<Arc<dyn Embedder>>, ModelError> {
        Ok(match settings {
            Embeddings::None => None,
            Embeddings::Embedded => Some(self.embedder.clone()),
            Embeddings::Openai { base_url, model, api_key_secret: key, timeout_ms } => {
                let server = server(base_url, model, key.as_deref(), *timeout_ms, EMBEDDING_CONCURRENCY)?;
                Some(self.embedders.get(network, server)?)
            }
        })
    }
}

/// The secret is read every time, so that one in a mounted file can be rotated without a restart.
fn server(
    base_url: &str,
    model: &str,
    secret: Option<&str>,
    timeout_ms: u64,
    concurrency: u32,
) -> Result<ServerSettings, ModelError> {
    Ok(ServerSettings {
        base_url: base_url.to_owned(),
        model: model.to_owned(),
        api_key: secret.map(|name| NodeSecrets.get(name)).transpose().map_err(ModelError::Permanent)?,
        timeout: Duration::from_millis(timeout_ms),
        concurrency: concurrency as usize,
    })
}
