//! A tool that gives a task to an outside agent over A2A, and waits for its end or its question.
//!
//! The message's id is the call's idempotency key, so an agent that honours it takes a repeat for the same task. Once
//! the agent has the task, no fault of the link is proof that nothing came of it.

mod agent;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, ToolSettings};

pub(crate) use self::agent::Agent;
use self::agent::Line;
use self::wire::{Method, Report, State};
use crate::guard::{Action, Guarded, unknown};
use crate::text::excerpt;
use crate::{Call, Tool, ToolError};

const PAUSE_FIRST: Duration = Duration::from_millis(50);
const PAUSE_MAX: Duration = Duration::from_secs(2);
const CARD_WITHIN: Duration = Duration::from_secs(10);
const CANCEL_WITHIN: Duration = Duration::from_secs(10);

/// One entry under `tools`. Unless the file describes it, its card does, as that stood when it was first needed.
pub(crate) struct Entry {
    name: String,
    settings: ToolSettings,
    agent: Arc<Agent>,
    made: Mutex<Option<Arc<dyn Tool>>>,
}

impl Entry {
    pub(crate) fn new(name: &str, settings: &ToolSettings, agent: Agent) -> Self {
        Self { name: name.to_owned(), settings: settings.clone(), agent: Arc::new(agent), made: Mutex::default() }
    }

    pub(crate) async fn tool(&self) -> Result<Arc<dyn Tool>, ToolError> {
        if let Some(tool) = self.made.lock().clone() {
            return Ok(tool);
        }
        let description = match self.settings.description.clone() {
            Some(description) => description,
            None => self.agent.card(Instant::now() + CARD_WITHIN).await?.description,
        };
        let text = |about: &str| json!({ "type": "string", "description": about });
        let parameters = json!({
            "type": "object", "required": ["message"], "additionalProperties": false,
            "properties": {
                "message": text("What the agent should do. It knows nothing of this conversation."),
                "task_id": text("Only to answer its question: the `task_id` that came with that."),
                "context_id": text("Only to follow on from an earlier result: that one's `context_id`."),
            },
        });
        let spec = ToolSpec { name: self.name.clone(), description, parameters };
        let tool = Guarded::tool(spec, &self.settings, Effect::Once, Asking(Arc::clone(&self.agent)));
        Ok(Arc::clone(self.made.lock().get_or_insert(tool.map_err(ToolError::Failed)?)))
    }
}

struct Asking(Arc<Agent>);

/// The agent's task, which is cancelled if the call is dropped while it waits.
struct Awaited(Option<(Line, String)>);

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some(((line, task), runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            let deadline = Instant::now() + CANCEL_WITHIN;
            runtime.spawn(async move { line.ask(Method::Cancel, json!({ "id": task }), deadline).await.map(drop) });
        }
    }
}

#[async_trait]
impl Action for Asking {
    fn check(&self, arguments: &Value) -> Result<(), String> {
        let is_blank = arguments["message"].as_str().is_none_or(|text| text.trim().is_empty());
        if is_blank { Err("`message` is empty".into()) } else { Ok(()) }
    }

    async fn run(&self, call: Call<'_>, deadline: Instant) -> Result<String, ToolError> {
        let line = self.0.line(&call, deadline).await?;
        let message = line.version.message(call.idempotency_key, call.arguments);
        let mut awaited = Awaited(wire::word(&call.arguments["task_id"]).map(|task| (line.clone(), task)));
        let mut report = line.ask(Method::Send, message, deadline).await.inspect_err(|_| self.0.forget_card());
        if let Ok(Report { state: State::Working, task_id: Some(task), .. }) = &report {
            awaited.0 = Some((line.clone(), task.clone()));
            report = follow(&line, task, deadline).await;
        }
        // After a timeout it is left running, for a repeat or a person to find.
        awaited.0 = None;
        let Report { state, task_id, context_id, text, data } = report?;
        let failed = |how: &str| Err(ToolError::Failed(format!("the agent {how}: {}", excerpt(&text))));
        let state = match state {
            State::Completed => "completed",
            State::InputRequired => "input_required",
            State::Failed => return failed("failed"),
            State::Rejected => return failed("refused the task"),
            State::Canceled => return failed("cancelled the task"),
            State::AuthRequired => return failed("wants more credentials than the tool's `headers` give"),
            State::Working => return Err(unknown("the agent is at work, but gave its task no id")),
        };
        Ok(json!({ "state": state, "text": text, "data": data, "task_id": task_id, "context_id": context_id })
            .to_string())
    }
}

/// Asks after a task until it is no longer being worked on. A server that is out of reach for a while may come back.
async fn follow(line: &Line, task: &str, deadline: Instant) -> Result<Report, ToolError> {
    let (mut pause, mut fault) = (PAUSE_FIRST, String::new());
    while Instant::now() + pause < deadline {
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(PAUSE_MAX);
        match line.ask(Method::Get, json!({ "id": task, "historyLength": 0 }), deadline).await {
            Ok(Report { state: State::Working, .. }) => fault.clear(),
            Ok(report) => return Ok(report),
            Err(ToolError::Failed(reason)) => {
                return Err(unknown(format!("the agent took the task {}, but then {reason}", excerpt(task))));
            }
            Err(error) => fault = format!("; when last asked, {error}"),
        }
    }
    Err(unknown(format!("the agent's task {} did not end within the tool's `timeout`{fault}", excerpt(task))))
}
