//! What every model takes and gives.
//!
//! A call is cancelled by dropping its future: the connection closes, or the computation stops.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};

/// A language model.
#[async_trait]
pub trait Model: Send + Sync {
    /// Answers one request, giving `on_text` each piece of the reply as it is made.
    ///
    /// The pieces add up to [`Completion::text`], unless a server quotes its key.
    /// A call that has given one is never retried.
    async fn complete(
        &self,
        request: &Request,
        on_text: &mut (dyn for<'a> FnMut(&'a str) + Send),
    ) -> Result<Completion, ModelError>;
}

/// A model that places texts of like meaning near each other.
#[async_trait]
pub trait Embedder: Send + Sync {
    /// One vector of unit length for each text, in order.
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError>;
}

/// One call to a model.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The whole system prompt: instructions, place, contexts and time.
    pub system: String,
    /// What is known at this place, from the most general passage to the most specific.
    ///
    /// `system` says all of it too. A model too small to be trusted with free text quotes from these.
    pub facts: Vec<String>,
    /// Which of `facts` a search found for this request. They neither override the others nor each other.
    pub passages: Range<usize>,
    /// Which of `facts` the person asked to have remembered. They are quoted as that person's words.
    pub memories: Range<usize>,
    /// The exchange so far, oldest first.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<ToolSpec>,
    /// A JSON Schema that a reply with no tool call must fit. `system` says so too, and the caller checks it.
    pub output_schema: Option<Value>,
    /// What the agent is there for. `system` says it in words; a model too small to plan is driven by this.
    pub purpose: Purpose,
    /// The most tokens in the reply.
    pub max_tokens: u32,
    /// The sampling temperature; the model's own if absent.
    pub temperature: Option<f64>,
    /// What a client asked for, and so is never left out: any of `temperature`, `top_p`, `frequency_penalty`,
    /// `presence_penalty`, `seed` and `stop`, as OpenAI has them. The caller checks that the provider has each.
    pub sampling: Map<String, Value>,
    /// Whether the reply must call a tool. The caller checks that it does.
    pub must_call: bool,
    /// Whether someone is reading the reply as it is made.
    pub stream: bool,
}

/// What an agent is there for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Answering a person who is present.
    #[default]
    Chat,
    /// The same, but first telling the person these lines about their tasks.
    Report(Vec<String>),
    /// Reaching this goal with nobody present.
    Task(String),
    /// Judging a result, by calling the tool `verdict`.
    Review,
    /// Replying with exactly one of these names, which `system` explains.
    Choice(Vec<String>),
}

/// One entry of an exchange.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// What the person said.
    User(String),
    /// An earlier reply.
    Assistant {
        /// Its words.
        text: String,
        /// The tools it called. Each must be followed by its result.
        calls: Vec<ToolCall>,
        /// [`Completion::extra`], as it came.
        extra: Map<String, Value>,
    },
    /// The result of a tool call.
    Tool {
        /// The [`ToolCall::id`] that this answers.
        call_id: String,
        /// The result.
        content: String,
    },
}

/// A tool, as the model sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    /// Any name; a provider maps it to one that its server accepts, and back.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// Never empty, and unique within its reply.
    pub id: String,
    /// The [`ToolSpec::name`].
    pub name: String,
    /// A JSON object, or the model's raw text where that was none or was cut off. Such a call must not run.
    pub arguments: Result<Value, String>,
    /// Fields that the server wants back unchanged with this call.
    pub extra: Map<String, Value>,
}

/// A whole reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    /// Its words.
    pub text: String,
    /// The tools it called.
    pub calls: Vec<ToolCall>,
    /// Fields that the server wants back unchanged with this reply, such as its reasoning.
    ///
    /// They say whose they are, and the calls' too, so any model can be sent any history.
    pub extra: Map<String, Value>,
    /// Why it ended.
    pub finish: Finish,
    /// What it cost; estimated from the text where the server does not say.
    pub usage: Usage,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// The model was done.
    Stop,
    /// It ran out of tokens.
    Length,
    /// The server's content filter stopped it.
    Filtered,
}

/// Tokens spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Tokens in the prompt.
    pub input_tokens: u64,
    /// Tokens in the reply.
    pub output_tokens: u64,
}

/// Why a call gave no reply. The messages name the cause and never hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The same call may work later: the server is down, slow or busy.
    #[error("{reason}")]
    Transient {
        /// What happened.
        reason: String,
        /// How long the server asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// As `Transient`, but the server had taken the request on, so it may have spent tokens on it.
    #[error("{0}")]
    CutOff(String),
    /// The prompt does not fit the model's real window. A shorter one may.
    #[error("{0}")]
    TooLong(String),
    /// The same call would fail again: a bad key, spent quota or an unknown model.
    #[error("{0}")]
    Permanent(String),
}
