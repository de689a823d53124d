//! One call of a tool: whom it is for, its idempotency key, its progress, and its wait for a task.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use wardroom_state::Once;

use super::Server;
use crate::gateway::extract::WAIT_MAX;
use crate::service::{Caller, Location, Problem, Service, TaskInfo, Where};

pub(super) struct Asking {
    pub(super) server: Server,
    pub(super) tool: &'static str,
    pub(super) arguments: Map<String, Value>,
    pub(super) context: RequestContext<RoleServer>,
}

impl Asking {
    pub(super) fn service(&self) -> &Service {
        &self.server.service
    }

    pub(super) fn caller(&self, user: Option<String>) -> Result<Caller, Problem> {
        self.server.caller.clone().acting_for(user)
    }

    pub(super) fn place<'a>(&self, room: &'a Option<String>, location: Option<Location>) -> Where<'a> {
        Where { room: room.as_deref(), location: location.or(self.server.location), ..Where::default() }
    }

    /// How long the caller waits is no part of what it asks for.
    pub(super) fn once(&self, own: Option<&str>) -> Option<Once> {
        let key = own.filter(|key| !key.is_empty()).map(str::as_bytes).or(self.server.idempotency_key.as_deref())?;
        let mut arguments = self.arguments.clone();
        arguments.remove("wait_seconds");
        arguments.sort_keys();
        arguments.values_mut().for_each(Value::sort_all_objects);
        Some(Once::new(
            self.server.caller.key,
            &format!("/mcp {}", self.tool),
            key,
            json!(arguments).to_string().as_bytes(),
        ))
    }

    /// Tells the client, if it asked to be told. `count` must rise with each.
    pub(super) async fn progress(&self, count: u32, message: String) {
        if let Some(token) = self.context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, count.into()).with_message(message);
            drop(self.context.peer.notify_progress(progress).await);
        }
    }

    /// The task once it has ended or needs a person, or else as it stands after `seconds`.
    pub(super) async fn follow(
        &self,
        caller: &Caller,
        mut task: TaskInfo,
        seconds: Option<u32>,
    ) -> Result<TaskInfo, Problem> {
        let deadline = Instant::now() + Duration::from_secs(seconds.unwrap_or(0).into()).min(WAIT_MAX);
        for count in 1.. {
            if task.state.is_settled() || Instant::now() >= deadline {
                break;
            }
            self.progress(count, format!("{} is {}", task.id, task.state.name())).await;
            // The task goes on whatever ends the wait, so its id must reach the caller.
            match tokio::time::timeout_at(deadline, self.service().task_after(caller, &task)).await {
                // A delegate that waits is a task of its own here, which `list_waiting` shows.
                Ok(Ok(later)) if later.waits_in.is_some() => {
                    return self.service().task(caller, &later.id, Duration::ZERO).await;
                }
                Ok(Ok(later)) => task = later,
                Ok(Err(problem)) if problem.status.is_client_error() => return Err(problem),
                Ok(Err(_)) | Err(_) => break,
            }
        }
        Ok(task)
    }
}
