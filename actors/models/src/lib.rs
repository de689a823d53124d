//! Language models behind one trait, and embedding models behind another.

mod anthropic;
#[cfg_attr(not(feature = "embedded"), path = "left_out.rs")]
mod embedded;
mod http;
mod model;
mod openai;
mod remote;
mod sse;
mod store;
mod tokens;
mod topics;
mod vectors;

pub use anthropic::AnthropicModel;
pub use embedded::{EmbeddedEmbedder, EmbeddedModel};
pub use http::{host_and_port, http_client, http_client_trusting, tls_client};
pub use model::{
    Completion, Embedder, Finish, Message, Model, ModelError, Purpose, Request, ToolCall, ToolSpec, Usage,
};
pub use openai::{OpenAiEmbedder, OpenAiModel};
pub use remote::{Listing, ServerSettings};
pub use sse::{SseDecoder, SseError, SseEvent};
pub use store::{ModelStore, Weights};
pub use tokens::estimate_tokens;
pub use topics::TopicMatcher;

/// The name of the language model that runs inside a node.
pub const EMBEDDED_CHAT_MODEL: &str = "SmolLM2-360M-Instruct";
/// Describes a `remember` tool whose facts are shared. The embedded model knows it by this, and keeps nothing personal.
pub const REMEMBER_FOR_ROOM: &str =
    "Keep a lasting fact for this room. Everyone who comes here may be told it, so never a personal one.";
