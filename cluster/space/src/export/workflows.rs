//! Lists the keys of workflows and schedules.

use serde_json::{Value, json};

use super::Keys;
use super::tools::approval_value;
use crate::file::{DEFAULT_AT_ONCE, DEFAULT_LIMIT};
use crate::{Act, Missed, Schedule, ToolUse, Work, Workflow, WorkflowStep};

pub(super) fn workflow_keys(workflow: &Workflow) -> Keys {
    let steps: Vec<Value> = workflow.steps.iter().map(|step| step_keys(workflow, step).into()).collect();
    Keys::default()
        .with("description", workflow.description.as_deref())
        .with("input", workflow.input.clone())
        .with("capabilities", workflow.capabilities.clone())
        .with("public", workflow.public)
        .with("steps", steps)
}

fn use_keys(call: &ToolUse) -> Keys {
    Keys::default().with("tool", &*call.tool).with("args", call.args.clone())
}

fn step_keys(workflow: &Workflow, step: &WorkflowStep) -> Keys {
    let keys = Keys::default().with("id", &*step.id);
    let keys = match &step.act {
        Act::Tool(call) => keys.and(use_keys(call)),
        Act::Agent { agent, prompt, output_schema } => {
            keys.with("agent", &**agent).with("prompt", &**prompt).even_if_empty("output_schema", output_schema.clone())
        }
        Act::Approval { prompt, rule } => keys.with("approval", approval_value(rule)).with("prompt", prompt.as_deref()),
        Act::Sleep(time) => keys.with("sleep", &**time),
    };
    let each = step.for_each.as_ref();
    keys.with("after", step.after.iter().map(|&step| &*workflow.steps[step].id).collect::<Vec<_>>())
        .with("when", step.when.as_deref())
        .even_if_empty("for_each", each.map(|each| each.items.clone()))
        .with("limit", each.map(|each| each.limit).filter(|&limit| limit != DEFAULT_LIMIT))
        .with("at_once", each.map(|each| each.at_once).filter(|&at_once| at_once != DEFAULT_AT_ONCE))
        .with("retries", step.retries)
        .with("undo", step.undo.as_ref().map(use_keys))
}

pub(super) fn schedule_keys(schedule: &Schedule) -> Keys {
    let keys = Keys::default().with("cron", &*schedule.cron).with("room", schedule.room.as_deref());
    let keys = match &schedule.work {
        Work::Goal { goal, agent } => keys.with("goal", &**goal).with("agent", agent.as_deref()),
        Work::Workflow { name, input } => keys.with("workflow", &**name).with("input", input.clone()),
    };
    keys.unless("priority", schedule.priority, 0)
        .unless("missed", json!(schedule.missed), json!(Missed::default()))
        .with("overlap", schedule.skips_overlap.then_some("skip"))
}
