//! What every kind of tool has in common: a schema that its arguments must fit, a deadline and a circuit breaker.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::time::Instant;
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, Schema, ToolSettings};

use crate::breaker::Breaker;
use crate::{Call, Tool, ToolError};

/// The part of a tool that differs by kind.
#[async_trait]
pub(crate) trait Action: Send + Sync + 'static {
    /// Refuses arguments that fit the schema and still cannot be sent.
    fn check(&self, _arguments: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Returns by `deadline`. The action watches it, because only it knows how far the call had come by then.
    async fn run(&self, call: Call<'_>, deadline: Instant) -> Result<String, ToolError>;
}

pub(crate) struct Guarded<A> {
    spec: ToolSpec,
    schema: Option<Schema>,
    effect: Effect,
    timeout: Duration,
    breaker: Breaker,
    action: A,
}

impl<A: Action> Guarded<A> {
    /// Fails if the schema does not compile. `effect` applies where the settings name none.
    pub(crate) fn tool(
        spec: ToolSpec,
        settings: &ToolSettings,
        effect: Effect,
        action: A,
    ) -> Result<Arc<dyn Tool>, String> {
        let schema = Schema::new(&spec.parameters).map_err(|cause| format!("`parameters` is not valid: {cause}"))?;
        Ok(Self::with_schema(spec, Some(schema), settings, effect, action))
    }

    pub(crate) fn with_schema(
        spec: ToolSpec,
        schema: Option<Schema>,
        settings: &ToolSettings,
        effect: Effect,
        action: A,
    ) -> Arc<dyn Tool> {
        let (effect, timeout) = (settings.effect.unwrap_or(effect), timeout(settings));
        Arc::new(Self { breaker: Breaker::new(&spec.name), spec, schema, effect, timeout, action })
    }
}

#[async_trait]
impl<A: Action> Tool for Guarded<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn check(&self, arguments: &Value) -> Result<(), String> {
        if !arguments.is_object() {
            return Err("the arguments must be a JSON object".into());
        }
        if let Some(schema) = &self.schema {
            schema.check(arguments)?;
        }
        self.action.check(arguments)
    }

    async fn call(&self, call: Call<'_>) -> Result<String, ToolError> {
        let now = Instant::now();
        let pass = self.breaker.admit(now)?;
        let outcome = self.action.run(call, now + self.timeout).await;
        pass.record(outcome.as_ref().err(), Instant::now());
        outcome
    }
}

pub(crate) fn timeout(settings: &ToolSettings) -> Duration {
    Duration::from_millis(settings.timeout_ms)
}

/// The description of one of an entry's several tools: the operator's words for them all, then its own.
pub(crate) fn describe(settings: &ToolSettings, own: &str) -> String {
    format!("{} {own}", settings.description.as_deref().unwrap_or_default()).trim().to_owned()
}

pub(crate) fn not_sent(reason: impl Into<String>) -> ToolError {
    ToolError::NotSent { reason: reason.into(), retry_after: None }
}

pub(crate) fn unknown(reason: impl Into<String>) -> ToolError {
    ToolError::Unknown { reason: reason.into(), retry_after: None }
}

pub(crate) fn timed_out() -> ToolError {
    unknown("no answer came within the tool's `timeout`")
}
