//! A network's language and embedding models. Like all of a network, these are stored by field name.

use serde::{Deserialize, Serialize};

use crate::Price;

/// What compares texts by meaning, for topics, knowledge and memories.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Embeddings {
    /// The embedded embedding model.
    #[default]
    Embedded,
    /// Nothing: texts match by keyword only.
    None,
    /// A server that speaks OpenAI's embeddings protocol.
    Openai {
        /// The URL that `/embeddings` is added to.
        base_url: String,
        /// The server's name for the model.
        model: String,
        /// The name of the secret that holds the API key.
        api_key_secret: Option<String>,
        /// How long the server may stay silent, in milliseconds.
        timeout_ms: u64,
    },
}

impl Embeddings {
    /// Names the space that vectors lie in, if any are made. Vectors compare only under the same name.
    ///
    /// The URL is part of it, because a server that holds one model answers to any name.
    pub fn identity(&self) -> Option<String> {
        match self {
            Self::Embedded => Some("embedded paraphrase-multilingual-MiniLM-L12-v2".into()),
            Self::None => None,
            Self::Openai { base_url, model, .. } => Some(format!("openai {base_url} {model}")),
        }
    }

    /// The URL, model and secret that a node would use, if there is a server.
    pub(crate) fn server(&self) -> Option<(&str, &str, Option<&str>)> {
        match self {
            Self::Embedded | Self::None => None,
            Self::Openai { base_url, model, api_key_secret, .. } => Some((base_url, model, api_key_secret.as_deref())),
        }
    }
}

/// A language model and the limits on its use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSettings {
    /// Where it runs.
    pub provider: Provider,
    /// The most tokens in one reply.
    pub max_tokens: u32,
    /// The most tokens in a prompt and its reply together.
    pub context_tokens: u32,
    /// The sampling temperature; the server's own if absent.
    pub temperature: Option<f64>,
    /// How long the model may stay silent, in milliseconds.
    pub timeout_ms: u64,
    /// The most calls that one node has under way.
    pub concurrency: u32,
    /// What its tokens cost, if that is known.
    #[serde(default)]
    pub price: Option<Price>,
    /// The model that is asked when this one fails.
    #[serde(default)]
    pub fallback: Option<String>,
    /// The most that the whole cluster asks of it.
    #[serde(default)]
    pub per_minute: Rate,
}

/// Limits on any sixty seconds of a model's use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rate {
    /// Calls.
    pub requests: Option<u32>,
    /// Tokens, of prompts and replies together.
    pub tokens: Option<u32>,
}

/// Where a model runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    /// In the node's own process.
    Embedded,
    /// On a server that speaks OpenAI's chat completions.
    Openai {
        /// The URL that `/chat/completions` is added to.
        base_url: String,
        /// The server's name for the model.
        model: String,
        /// The name of the secret that holds the API key.
        api_key_secret: Option<String>,
    },
    /// On a server that speaks Anthropic's Messages API.
    Anthropic {
        /// The URL that `/v1/messages` is added to. It does not end in `/v1`.
        base_url: String,
        /// The server's name for the model.
        model: String,
        /// The name of the secret that holds the API key.
        api_key_secret: Option<String>,
    },
}
