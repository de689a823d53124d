//! What every tool takes and gives.
//!
//! A tool sends a call once. Whether to send it again is for the run to decide, from its journal, so an error must say
//! truthfully whether the call may have had its effect. A call is cancelled by dropping its future.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, ToolSettings};

/// Something that an agent can call.
#[async_trait]
pub trait Tool: Send + Sync {
    /// How the model sees it.
    fn spec(&self) -> &ToolSpec;

    /// What a call does to the world.
    fn effect(&self) -> Effect;

    /// Says, in words that a model can act on, why these arguments cannot be used. It sends nothing.
    fn check(&self, arguments: &Value) -> Result<(), String>;

    /// Sends one call whose arguments have been checked, and returns its result as text.
    async fn call(&self, call: Call<'_>) -> Result<String, ToolError>;
}

/// Turns a network's settings into tools.
#[async_trait]
pub trait Tools: Send + Sync {
    /// The tools of the entry `name`. It is asked before every model call, so it answers from a cache.
    ///
    /// Two networks never share a process, a connection's session or a circuit breaker.
    async fn tools(&self, network: u32, name: &str, settings: &ToolSettings) -> Result<Vec<Arc<dyn Tool>>, ToolError>;

    /// Forgets each entry for which `keep` is false, and stops its process once its calls have ended.
    fn retain(&self, keep: &dyn Fn(u32, &str, &ToolSettings) -> bool);
}

/// Where secrets come from.
pub trait Secrets: Send + Sync {
    /// A secret's present value, or a sentence that says how to provide it.
    fn get(&self, name: &str) -> Result<String, String>;
}

/// One call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// A JSON object.
    pub arguments: &'a Value,
    /// The same on every retry and every node, and on no other call.
    pub idempotency_key: &'a str,
    /// The W3C trace context.
    pub traceparent: &'a str,
    /// The header that goes with that, if there is one.
    pub tracestate: Option<&'a str>,
    /// The path of the room that calls.
    pub room: &'a str,
    /// The end user that the work is for.
    pub user: Option<&'a str>,
}

/// Why a call gave no result. The reasons are shown to models and kept in journals, so they never hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ToolError {
    /// The tool refused or failed, and would again.
    #[error("{0}")]
    Failed(String),
    /// The call provably never left, and may work later.
    #[error("{reason}")]
    NotSent {
        /// What happened.
        reason: String,
        /// How long to wait first.
        retry_after: Option<Duration>,
    },
    /// The call may or may not have had its effect.
    #[error("{reason}")]
    Unknown {
        /// What happened.
        reason: String,
        /// How long the server asked to be left alone.
        retry_after: Option<Duration>,
    },
}
