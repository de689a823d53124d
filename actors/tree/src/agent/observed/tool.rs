//! One try at a tool, observed.

use std::sync::OnceLock;
use std::time::Instant;

use serde_json::Value;
use wardroom_state::CallOutcome;
use wardroom_telemetry::metrics::METRICS;
use wardroom_telemetry::{Span, Trace};
use wardroom_tools::ToolError;

use super::{OPERATION, messages};

/// It is counted when it is dropped.
pub(in crate::agent) struct ToolUse {
    pub(in crate::agent) span: Span,
    network: String,
    label: String,
    began: Instant,
    outcome: OnceLock<&'static str>,
}

impl ToolUse {
    /// `name` must be a tool's that exists, since any other is a model's own words.
    pub(in crate::agent) fn start(parent: &Trace, network: &str, name: &str, id: &str, arguments: &Value) -> Self {
        let span = Span::under(parent, format!("execute_tool {name}"));
        span.set(OPERATION, "execute_tool");
        span.set("gen_ai.tool.name", name.to_owned());
        span.set("gen_ai.tool.type", "function");
        span.set("gen_ai.tool.call.id", crate::agent::window::cut(id, 128));
        span.set_content("gen_ai.tool.call.arguments", || messages::short(&arguments.to_string()));
        let (network, label) = (METRICS.networks.label(network).to_owned(), METRICS.tools.label(name).to_owned());
        Self { span, network, label, began: Instant::now(), outcome: OnceLock::new() }
    }

    fn note(&self, outcome: &'static str, words: &str) {
        match *self.outcome.get_or_init(|| outcome) {
            "ok" => self.span.set_content("gen_ai.tool.call.result", || messages::short(words)),
            fault => self.span.fail(fault, messages::short(words)),
        }
    }

    pub(in crate::agent) fn ended(&self, outcome: CallOutcome, words: &str) {
        let outcome = match outcome {
            CallOutcome::Ok | CallOutcome::HandedBack => "ok",
            CallOutcome::Failed => "failed",
            CallOutcome::Denied | CallOutcome::Rejected => "denied",
        };
        self.note(outcome, words);
    }

    pub(in crate::agent) fn returned(&self, result: &Result<String, ToolError>) {
        match result {
            Ok(content) => self.note("ok", content),
            Err(ToolError::Failed(reason)) => self.note("failed", reason),
            Err(ToolError::NotSent { reason, .. }) => self.note("not_sent", reason),
            Err(ToolError::Unknown { reason, .. }) => self.note("unknown", reason),
        }
    }
}

impl Drop for ToolUse {
    fn drop(&mut self) {
        METRICS
            .tool_calls
            .with_label_values(&[&self.network, &self.label, *self.outcome.get_or_init(|| "stopped")])
            .inc();
        METRICS.tool_time.with_label_values(&[&self.label]).observe(self.began.elapsed().as_secs_f64());
    }
}
