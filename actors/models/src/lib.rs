//! Language models behind one trait, and embedding models behind another.

mod anthropic;
mod embedded;
mod http;
mod model;
mod openai;
mod remote;
mod sse;
mod tokens;

pub use anthropic::AnthropicModel;
pub use embedded::{EmbeddedEmbedder, EmbeddedModel, ModelStore, TopicMatcher, Weights};
pub use http::{host_and_port, http_client, http_client_trusting, tls_client};
pub use model::{
    Completion, Embedder, Finish, Message, Model, ModelError, Purpose, Request, ToolCall, ToolSpec, Usage,
};
pub use openai::{OpenAiEmbedder, OpenAiModel};
pub use remote::{Listing, ServerSettings};
pub use sse::{SseDecoder, SseError, SseEvent};
pub use tokens::estimate_tokens;

/// The name of the language model that runs inside a node.
pub const EMBEDDED_CHAT_MODEL: &str = "SmolLM2-360M-Instruct";
