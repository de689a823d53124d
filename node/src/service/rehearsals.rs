//! What evaluations need of a node: runs that change nothing outside, and a model's judgement of a text.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wardroom_raft::{now, random};
use wardroom_space::{DEFAULT_MODEL, LOBBY, Provider};
use wardroom_state::{
    Ask, Brief, Command, Ending, Event, NewTask, Once, Origin, Refusal, Rehearsal, RunId, Stub, Usage,
};
use wardroom_tree::Layout;

use super::card::outcome;
use super::routing::Landing;
use super::{Caller, Problem, Service};

/// Stubs are stored with each of a rehearsal's runs.
const STUBS_BYTES_MAX: usize = 64 << 10;
const JUDGED_WITHIN: Duration = Duration::from_secs(120);

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RehearsalRequest {
    stubs: Option<BTreeMap<String, Stub>>,
    live: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JudgementRequest {
    condition: String,
    text: String,
    question: Option<String>,
    expected: Option<String>,
    model: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Judgement")]
pub(crate) struct JudgementInfo {
    holds: bool,
    reason: String,
    usage: Usage,
}

impl RehearsalRequest {
    /// It takes an admin, because a stub could pass a check that guards a real call.
    pub(super) fn check(self, caller: &Caller, layout: &Layout) -> Result<Arc<Rehearsal>, Problem> {
        if !caller.administers(layout.id()) {
            return Err(Problem::forbidden("a `rehearsal` needs an admin's or the operator's key"));
        }
        let (stubs, tools) = (self.stubs.unwrap_or_default(), &layout.network().tools);
        if let Some(name) = stubs.keys().find(|name| layout.network().tool(name).is_none()) {
            let known: Vec<_> = tools.keys().map(String::as_str).collect();
            let hint = if known.is_empty() { "it has none".into() } else { format!("it has: {}", known.join(", ")) };
            return Err(
                Problem::invalid(format!("`{name}` is stubbed, and the network has no such tool")).with_hint(hint)
            );
        }
        if wardroom_state::encode(&stubs).len() > STUBS_BYTES_MAX {
            return Err(Problem::invalid(format!("the stubs may come to at most {} KiB", STUBS_BYTES_MAX >> 10)));
        }
        Ok(Arc::new(Rehearsal { stubs, live: self.live.unwrap_or(false) }))
    }
}

impl Service {
    /// Asks a model whether a text meets a condition. It is a task like any other, so budgets hold it.
    pub(crate) async fn judge(
        &self,
        caller: &Caller,
        network: &str,
        request: JudgementRequest,
        once: Option<Once>,
    ) -> Result<JudgementInfo, Problem> {
        self.managed(caller, network, "asking for a judgement")?;
        let JudgementRequest { condition, text, question, expected, model } = request;
        let (layout, model) = (self.layout_named(caller, Some(network)).await?, model.unwrap_or(DEFAULT_MODEL.into()));
        if condition.trim().is_empty() {
            return Err(Problem::invalid("`condition` is empty"));
        }
        if layout.network().models.get(&model).ok_or_else(|| Problem::not_found("model", &model))?.provider
            == Provider::Embedded
        {
            let detail =
                format!("the model `{model}` is the embedded one, which is too small to judge; name a larger one");
            return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "no_judge", detail));
        }
        let room = layout.atlas().find_room(&layout.network().communities[0].id, LOBBY).ok_or(Refusal::RoomRemoved)?;
        let origin = Landing::in_room(layout, room, "").origin(caller, None, None)?;
        let origin = Origin { agent: "judge".into(), rehearsal: Some(Arc::default()), ..origin };
        // As JSON, the text cannot pass for the condition.
        let goal = json!({ "question": question, "expected": expected, "text": text, "condition": condition });
        let schema = json!({
            "type": "object", "required": ["reason", "holds"], "additionalProperties": false,
            "properties": { "reason": { "type": "string" }, "holds": { "type": "boolean" } },
        });
        let brief =
            Brief { goal: format!("{goal:#}"), output_schema: Some(schema), judge: Some(model), ..Brief::default() };
        let id = RunId::new(origin.room.network, now(), random());
        let task = NewTask { deadline: Some(now().after(JUDGED_WITHIN)), ..NewTask::new(id, origin, brief) };
        let id = self.create_task(id, Some(Command::CreateTask { task, once })).await?;
        self.await_run(id, Event::Settled, JUDGED_WITHIN, |run| run.state.is_settled()).await?;

        let view = self.replica.view();
        let run = view.run(id)?.ok_or(Refusal::Missing("task"))?;
        match (view.ending(&run)?, view.waits(&run)?.pop()) {
            (Some(Ending::Done { result }), _) => {
                let reason = result["reason"].as_str().unwrap_or_default().to_owned();
                Ok(JudgementInfo { holds: result["holds"] == true, reason, usage: run.usage })
            }
            (_, Some((_, Ask::Budget(shortfall)))) => {
                self.replica.write(Command::CancelTask { id, by: caller.key, undo: false, once: None }).await?;
                Err(Refusal::OverBudget(shortfall).into())
            }
            (ending, _) => {
                let why = outcome(ending, true).1.unwrap_or_else(|| "it did not answer in time".into());
                Err(Problem::new(StatusCode::BAD_GATEWAY, "model_failed", format!("the judge gave no verdict: {why}")))
            }
        }
    }
}
