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
pub use http::http_client;
pub use model::{
    Completion, Embedder, Finish, Message, Model, ModelError, Purpose, Request, ToolCall, ToolSpec, Usage,
};
pub use openai::{OpenAiEmbedder, OpenAiModel};
pub use remote::ServerSettings;
pub use sse::{SseDecoder, SseError, SseEvent};
pub use tokens::estimate_tokens;
