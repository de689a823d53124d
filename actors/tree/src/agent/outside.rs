//! The one path that every call to an outside tool takes, an agent's or a workflow's: capability, arguments, approval,
//! and then the call by its effect.
//!
//! | effect               | before the call                      | when its outcome is unknown       |
//! |----------------------|--------------------------------------|-----------------------------------|
//! | `read`, `idempotent` | the step that makes it is committed  | it is sent again, under one key   |
//! | `once`               | its start is committed too           | a person is asked                 |
//!
//! In a rehearsal a call may be withheld. It is checked like any other, but needs no approval and goes nowhere.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use wardroom_raft::now;
use wardroom_space::{Approval, Effect, ToolSettings};
use wardroom_state::{Ask, CallId, Origin, Refusal, Run, RunId, StoreError, StoredCall, Stub};
use wardroom_telemetry::Trace;
use wardroom_tools::{Call, Tool, ToolError};

use super::observed::ToolUse;
use super::scene::Scene;
use super::window::cut;
use crate::parameters::not_valid;
use crate::tree::Context;

/// The pause before a call is first sent again.
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(250);
pub(super) const CUT_OFF: &str = "the run was cut off while the call was under way";
/// Follows the reason of a call whose outcome is unknown.
pub(super) const DOUBT: &str = " It may or may not have taken effect.";
const RESTORED: &str = "the cluster was restored from a backup, after which this call may have been made";

/// An outside tool that the run may call.
pub(super) struct Outside {
    tool: Arc<dyn Tool>,
    /// What stands in for the call, if it is withheld.
    stub: Option<Stub>,
    approval: Option<Approval>,
    pub(super) retries: u32,
}

/// Whether a call may go now.
pub(super) enum Clearance {
    Send,
    Ask(Ask),
    Invalid(String),
}

/// The capabilities that allow a tool: its entry's, or for one of a server's tools, its own whole name.
pub(super) fn capabilities(entry: &str, settings: &ToolSettings, tool: &str) -> Vec<String> {
    [settings.capability.as_str()].into_iter().chain((tool != entry).then_some(tool)).map(str::to_owned).collect()
}

/// The outside tool with this name, if there is one that the run may call.
pub(super) async fn find(context: &Context, scene: &Scene, name: &str) -> Result<Option<Outside>, ToolError> {
    let entry =
        scene.layout.network().tool(name).filter(|(entry, settings)| scene.may(&capabilities(entry, settings, name)));
    let Some((entry, settings)) = entry else { return Ok(None) };
    let tools = context.tools.tools(scene.layout.id().0, entry, settings).await?;
    Ok(tools.into_iter().find(|tool| tool.spec().name == name).map(|tool| {
        let stub = scene.rehearsal.as_ref().and_then(|rehearsal| {
            let is_withheld = !rehearsal.live && tool.effect() != Effect::Read;
            rehearsal.stubs.get(name).cloned().or_else(|| is_withheld.then(|| Stub::Result(json!({ "ok": true }))))
        });
        Outside {
            approval: settings.approval.clone().filter(|_| stub.is_none()),
            tool,
            stub,
            retries: settings.retries,
        }
    }))
}

/// Why a tool was not found.
pub(super) fn denial(scene: &Scene, name: &str) -> String {
    match scene.viewer {
        None => Refusal::KeyRevoked.to_string(),
        Some(_) => format!("there is no tool `{}` that you may use", cut(name, 100)),
    }
}

impl Outside {
    pub(super) fn effect(&self) -> Effect {
        if self.stub.is_some() { Effect::Read } else { self.tool.effect() }
    }

    pub(super) fn clear(
        &self,
        context: &Context,
        scene: &Scene,
        run: RunId,
        call: CallId,
        arguments: &Value,
        approved: bool,
    ) -> Result<Clearance, StoreError> {
        if let Err(fault) = self.tool.check(arguments).and_then(|()| exact(arguments)) {
            return Ok(Clearance::Invalid(not_valid(fault)));
        }
        let shown = || stored(scene, call, &self.tool.spec().name, arguments);
        if let Some(approval) = self.approval.as_ref().filter(|_| !approved) {
            let expires = approval.expires_ms.map(|ms| now().after(Duration::from_millis(ms)));
            return Ok(Clearance::Ask(Ask::Approval { call: shown(), expires }));
        }
        let view = context.replica.view();
        let is_doubted = |run: Run| Ok(view.may_have_gone_on(&run)? && !run.released.contains(&call));
        if self.effect() == Effect::Once && view.run(run)?.map_or(Ok(false), is_doubted)? {
            return Ok(Clearance::Ask(Ask::UnknownOutcome { call: shown(), reason: RESTORED.into() }));
        }
        Ok(Clearance::Send)
    }

    /// Sends a call that has been cleared, when it is first awaited. `asked_as` is the model's id for it, if it has one.
    pub(super) fn send(
        self,
        scene: &Scene,
        origin: &Origin,
        run: RunId,
        call: CallId,
        asked_as: Option<String>,
        arguments: Value,
    ) -> impl Future<Output = Result<String, ToolError>> + use<> {
        let (key, room, owner, parent) = (call.key(run), scene.path(), origin.owner.clone(), Trace::current());
        async move {
            let used = ToolUse::start(
                &parent,
                room.split('/').next().unwrap_or_default(),
                &self.tool.spec().name,
                asked_as.as_ref().unwrap_or(&key),
                &arguments,
            );
            used.span.set("wardroom.idempotency_key", key.clone());
            let (traceparent, tracestate) = (used.span.trace().traceparent(), parent.tracestate());
            let call = Call {
                arguments: &arguments,
                idempotency_key: &key,
                traceparent: &traceparent,
                tracestate: Some(&*tracestate).filter(|state| !state.is_empty()),
                room: &room,
                user: owner.user(),
            };
            let result = match self.stub {
                None => used.span.run(self.tool.call(call)).await,
                Some(Stub::Result(Value::String(text))) => Ok(text),
                Some(Stub::Result(result)) => Ok(result.to_string()),
                Some(Stub::Error(reason)) => Err(ToolError::Failed(reason)),
            };
            used.returned(&result);
            result
        }
    }
}

/// Refuses a whole number beyond 64 bits. It has been rounded on its way in, and may be someone's account number.
fn exact(value: &Value) -> Result<(), String> {
    match value {
        Value::Number(number) if number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= 2f64.powi(63)) => {
            Err("a number this large cannot be sent exactly; give it as a string".into())
        }
        Value::Array(items) => items.iter().try_for_each(exact),
        Value::Object(fields) => fields.values().try_for_each(exact),
        _ => Ok(()),
    }
}

/// A call as a person is shown it, with the rights that deciding on it takes.
pub(super) fn stored(scene: &Scene, id: CallId, tool: &str, arguments: &Value) -> StoredCall {
    let entry = scene.layout.network().tool(tool);
    StoredCall {
        id,
        tool: tool.to_owned(),
        arguments: arguments.clone(),
        capabilities: entry
            .map_or_else(|| vec![tool.to_owned()], |(entry, settings)| capabilities(entry, settings, tool)),
        by: entry
            .and_then(|(_, settings)| settings.approval.as_ref())
            .map(|approval| approval.by.clone())
            .unwrap_or_default(),
    }
}
