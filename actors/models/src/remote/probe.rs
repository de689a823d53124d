//! Finding out whether a server would take a call, without spending a token: by asking it for its list of models.

use std::time::Duration;

use serde_json::Value;

use super::failure::Failure;
use super::{Api, Remote, ServerSettings, unless_silent};
use crate::model::ModelError;

const PATIENCE: Duration = Duration::from_secs(5);
const LIST_BYTES_MAX: usize = 8 << 20;

/// What a server that answered says of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// It has it.
    Listed,
    /// It lists others. Some servers answer under any name all the same.
    Unlisted,
    /// It gives no list, or not to this key, or not now.
    NoList,
}

impl ServerSettings {
    /// Asks an OpenAI-compatible server.
    pub async fn probe_openai(self) -> Result<Listing, ModelError> {
        Remote::new(self, Api::ChatCompletions)?.probe().await
    }

    /// Asks the same about an embedding model.
    pub async fn probe_embeddings(self) -> Result<Listing, ModelError> {
        Remote::new(self, Api::Embeddings)?.probe().await
    }

    /// Asks a server of Anthropic's protocol.
    pub async fn probe_anthropic(self) -> Result<Listing, ModelError> {
        Remote::new(self, Api::Messages)?.probe().await
    }
}

impl Remote {
    async fn probe(&self) -> Result<Listing, ModelError> {
        let silent = |_| Failure::new(super::Remedy::Later, format!("did not answer within {PATIENCE:?}"));
        let listing = tokio::time::timeout(PATIENCE, self.read_list()).await.map_err(silent).flatten();
        listing.map_err(|failure| self.report(failure))
    }

    async fn read_list(&self) -> Result<Listing, Failure> {
        let mut response = unless_silent(PATIENCE, self.endpoint.get_models()).await?;
        // A key may be allowed to chat and not to list.
        if matches!(response.status().as_u16(), 403 | 404 | 405 | 429 | 501) {
            return Ok(Listing::NoList);
        }
        if !response.status().is_success() {
            return Err(self.read_error(response).await);
        }
        let mut body = Vec::new();
        while body.len() < LIST_BYTES_MAX
            && let Some(bytes) = unless_silent(PATIENCE, response.chunk()).await?
        {
            body.extend_from_slice(&bytes);
        }
        let list: Value = serde_json::from_slice(&body).unwrap_or_default();
        let is_it = |model: &Value| model["id"].as_str().is_some_and(|id| answers_to(id, self.model()));
        Ok(match list["data"].as_array() {
            Some(models) if models.iter().any(is_it) => Listing::Listed,
            Some(_) => Listing::Unlisted,
            None => Listing::NoList,
        })
    }
}

/// Servers list a model with its folder, its default tag or its date, and take it without.
fn answers_to(listed: &str, asked: &str) -> bool {
    let is_date = |text: &str| text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let names = [listed, listed.rsplit('/').next().unwrap_or(listed)];
    let mut rests = names.into_iter().filter_map(|name| name.strip_prefix(asked));
    rests.any(|rest| matches!(rest, "" | ":latest" | ".gguf") || rest.strip_prefix('-').is_some_and(is_date))
}
