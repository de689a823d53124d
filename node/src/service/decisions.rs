//! What waits for a person, and who that person may be.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wardroom_state::{Action, Ask, Command, Decider, Decision, KeyId, Once, Run, RunId, StoredCall};
use wardroom_tree::Layout;

use super::{Caller, Problem, Service, TaskInfo, timestamp};

const TEXT_BYTES_MAX: usize = 64 * 1024;
const RETRY_WARNING: &str = "The first call may still take effect. A retry sends the same Idempotency-Key, which helps \
                             only if the tool honours it.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DecisionRequest {
    id: String,
    action: Action,
    text: Option<String>,
    pub(crate) user: Option<String>,
}

/// Something that a task needs a person for.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Wait")]
pub(crate) struct WaitInfo {
    pub(crate) id: String,
    /// `approval`, `question`, `unknown_outcome`, `budget`, `dependency` or `review`.
    pub(crate) kind: &'static str,
    /// What to decide on. Its fields depend on `kind`.
    pub(crate) detail: Value,
    actions: &'static [Action],
}

pub(super) fn wait_id(index: u32) -> String {
    format!("w{index}")
}

pub(super) fn describe_wait(run: RunId, wait: u32, ask: &Ask, for_staff: bool) -> WaitInfo {
    let detail = match ask {
        Ask::Approval { call, expires } => {
            json!({ "tool": call.tool, "arguments": call.arguments, "by": call.by, "expires": expires.map(timestamp) })
        }
        Ask::Consent { step, prompt, by, expires, .. } => {
            json!({ "step": step, "prompt": for_staff.then_some(prompt), "by": by, "expires": expires.map(timestamp) })
        }
        Ask::Question { question, .. } => json!({ "question": question }),
        Ask::UnknownOutcome { call, reason } => json!({
            "tool": call.tool, "arguments": call.arguments, "by": call.by, "idempotency_key": call.id.key(run),
            "reason": for_staff.then_some(reason), "warning": RETRY_WARNING,
        }),
        Ask::Budget(short) => json!({
            "budget": short.meter.name, "tokens": short.meter.limit, "per": short.meter.per,
            "left": short.left, "needed": short.needed, "resets": short.meter.ends.map(timestamp),
        }),
        Ask::Dependency { task, state } => json!({ "task": task.to_string(), "state": state }),
        Ask::Review { result, reason } => json!({ "result": result, "reason": reason }),
    };
    WaitInfo { id: wait_id(wait), kind: ask.kind(), detail, actions: ask.actions() }
}

/// The caller may already see the task, and so may enter its room.
fn authorise(caller: &Caller, layout: &Layout, run: &Run, ask: &Ask, action: Action) -> Result<(), Problem> {
    let (name, by, capabilities) = match ask {
        Ask::Question { .. } => return Ok(()),
        _ if caller.confined_to().is_some() => {
            return Err(Problem::forbidden("a guest, or a key that acts for a user, can only answer questions"));
        }
        Ask::Approval { call, .. } | Ask::UnknownOutcome { call, .. } => {
            let StoredCall { tool, capabilities, by, .. } = call;
            // The audience now in the file decides, so that tightening it binds the calls that already wait.
            let approval = layout.network().tool(tool).and_then(|(_, settings)| settings.approval.as_ref());
            (
                tool,
                approval.map(|approval| &approval.by).filter(|now| !now.is_empty()).unwrap_or(by),
                Some(capabilities),
            )
        }
        Ask::Consent { step, by, .. } => (step, by, None),
        Ask::Budget(_) | Ask::Dependency { .. } | Ask::Review { .. } => return Ok(()),
    };
    if !by.is_empty() && !by.iter().any(|audience| caller.grant.is_in(audience)) {
        return Err(Problem::forbidden(format!(
            "deciding on `{name}` needs a key in the audience {}",
            by.join(" or ")
        )));
    }
    if action == Action::Reject {
        return Ok(());
    }
    if capabilities.is_some_and(|capabilities| !caller.grant.allows(capabilities)) {
        return Err(Problem::forbidden(format!("this key's capabilities do not allow `{name}`")));
    }
    // Every key comes of the root key, so what that one asks for could otherwise be approved by nobody.
    let is_asker = caller.key == run.key || (run.key != KeyId::ROOT && caller.makers.contains(&run.key));
    if is_asker && !by.is_empty() {
        return Err(Problem::forbidden(format!(
            "`{name}` needs a second person: not the key that asked, nor one that it made"
        )));
    }
    Ok(())
}

impl Service {
    /// Answers a task's question, by default its first. It is the only decision that MCP and A2A carry.
    pub(crate) async fn answer_question(
        &self,
        caller: &Caller,
        id: &str,
        question: Option<&str>,
        text: String,
        once: Option<Once>,
    ) -> Result<TaskInfo, Problem> {
        // Read first, so that a copy of this request which lands in between is seen as such.
        let task = self.task(caller, id, Duration::ZERO).await?;
        if self.earlier(once)?.is_some() {
            return self.task(caller, id, Duration::ZERO).await;
        }
        let is_meant = |wait: &&WaitInfo| wait.kind == "question" && question.is_none_or(|id| id == wait.id);
        let Some(wait) = task.waiting.iter().find(is_meant) else {
            let why = match task.waiting.iter().find(|wait| question.is_none_or(|id| id == wait.id)) {
                Some(wait) => format!("what it waits for ({}) is for a member to decide, and not this way", wait.kind),
                None => format!("it is {}", task.state.name()),
            };
            return Err(Problem::conflict("wrong_state", format!("this task has no such question to answer; {why}")));
        };
        let answer = DecisionRequest { id: wait.id.clone(), action: Action::Answer, text: Some(text), user: None };
        self.decide(caller, id, answer, once).await
    }

    pub(crate) async fn decide(
        &self,
        caller: &Caller,
        id: &str,
        request: DecisionRequest,
        once: Option<Once>,
    ) -> Result<TaskInfo, Problem> {
        let (run, layout) = self.visible_task(caller, id).await?;
        let unknown = || Problem::not_found("wait", &request.id).with_hint("use an `id` from the task's `waiting`");
        let wait = request.id.strip_prefix('w').and_then(|index| index.parse().ok()).ok_or_else(unknown)?;
        let ask = self.replica.view().asked(run.id, wait)?.ok_or_else(unknown)?;
        authorise(caller, &layout, &run, &ask, request.action)?;
        if let (Ask::Review { .. }, Action::Retry, Some(_)) = (&ask, request.action, &request.text) {
            self.require_its_rights(caller, &run, "giving this task instructions")?;
        }
        if request.text.as_ref().is_some_and(|text| text.len() > TEXT_BYTES_MAX) {
            return Err(Problem::invalid(format!("`text` may be at most {TEXT_BYTES_MAX} bytes")));
        }
        let by = Decider { key: caller.key, user: caller.user.clone(), agent: None };
        let decision = Decision { wait, action: request.action, text: request.text, by };
        self.write_to_task(caller, id, Command::Decide { id: run.id, decision, once }).await
    }
}
