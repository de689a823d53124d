//! What a run shows of itself: the spans and metrics of its attempts, model calls and tool calls.
//!
//! Names and attributes follow OpenTelemetry's conventions for generative AI. A call that is dropped halfway is still
//! counted, as `stopped`.

mod messages;
mod model;
mod tool;

use wardroom_raft::View;
use wardroom_state::{Brief, Ending, Origin, RunId};
use wardroom_telemetry::Span;

pub(super) use self::model::provider;
pub(crate) use self::model::{Asker, complete};
pub(super) use self::tool::ToolUse;
use super::scene::Scene;
use super::stop::Stop;
use crate::TurnError;
use crate::trail::{Trail, first_trace};

const OPERATION: &str = "gen_ai.operation.name";

/// The span of one attempt at a run. A turn has no brief yet.
pub(super) fn attempt(trail: &Trail, id: RunId, origin: &Origin, brief: Option<&Brief>) -> Span {
    let (operation, key, name) = match brief.and_then(|brief| brief.flow.as_ref()) {
        Some(flow) => ("invoke_workflow", "gen_ai.workflow.name", &flow.name),
        None => ("invoke_agent", "gen_ai.agent.name", &origin.agent),
    };
    let span = trail.start(format!("{operation} {name}"));
    span.set(OPERATION, operation);
    span.set(key, name.clone());
    span.set(if brief.is_some() { "wardroom.task.id" } else { "wardroom.turn.id" }, id.to_string());
    origin.conversation.into_iter().for_each(|id| span.set("gen_ai.conversation.id", id.to_string()));
    // An interrupted turn is taken up by a new request, which has a trace of its own.
    span.enter(|| Span::link(&first_trace(origin)));
    span
}

/// The span of a reviewer's turn at judging, within its worker's attempt.
pub(super) fn review(scene: &Scene) -> Span {
    let span = Span::start(format!("invoke_agent {}", scene.agent_name));
    span.set(OPERATION, "invoke_agent");
    span.set("gen_ai.agent.name", scene.agent_name.clone());
    scene.model().into_iter().for_each(|model| span.set("gen_ai.provider.name", provider(model)));
    span
}

/// Says how an attempt left its run.
pub(super) fn conclude(span: Span, view: &View, id: RunId, ended: &Result<(), Stop>) {
    let run = view.run(id).ok().flatten();
    run.iter().for_each(|run| span.set("wardroom.state", run.state.name()));
    match (ended, run.and_then(|run| view.ending(&run).ok()?)) {
        (Err(Stop::Failed(error @ TurnError::Model { .. })), _) => span.fail("model_failed", error),
        (_, Some(Ending::Failed { reason, .. })) => span.fail("failed", reason),
        (Err(Stop::Failed(error)), _) => span.fail("stopped", error),
        _ => {}
    }
}
