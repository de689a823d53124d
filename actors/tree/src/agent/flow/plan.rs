//! What a workflow begins next, and when it is over. Nothing here touches the world.
//!
//! After a failure it begins nothing new. Once all that was under way has ended, it undoes the finished steps one at a
//! time, the last to finish first. An `undo` that fails does not stop the others.

use serde_json::Value;
use wardroom_space::{Act, Datum, Scope, ToolUse, sleep_until};
use wardroom_state::{CallId, CallOutcome, Doing, Ending, Step, Time};

use super::course::{Course, RESULT_BYTES_MAX, RESULTS_BYTES_MAX, UNDO};
use crate::agent::window::cut;

/// The most units of one task that are under way at once.
const OPEN_MAX: usize = 256;
const REASON_BYTES_MAX: usize = 2000;

/// What the templates of all steps share.
pub(super) struct Given {
    pub(super) input: Datum,
    pub(super) task: Datum,
}

impl Course {
    /// The step's id, with the item's number if it has a list.
    pub(super) fn label(&self, CallId(step, item): CallId) -> String {
        let step = (step % UNDO) as usize;
        let item = self.stages[step].items.as_ref().map(|_| format!("[{item}]")).unwrap_or_default();
        format!("{}{item}", self.workflow.steps[step].id)
    }

    /// A step sees only the steps that it comes after, so that what it sees does not depend on a race.
    fn scope(&self, given: &Given, step: usize, item: Option<u32>, undoing: bool) -> Scope {
        let (stage, own) = (&self.stages[step], self.workflow.steps[step].id.as_str());
        let result = item.filter(|_| undoing).and_then(|item| stage.results.get(&item)).map(Datum::from);
        let earlier = self.workflow.earlier(step).into_iter().filter_map(|step| {
            Some((self.workflow.steps[step].id.as_str(), self.stages[step].result.as_ref()?.1.clone()))
        });
        let steps = Datum::object(earlier.chain(result.clone().map(|result| (own, result))));
        let mut names = vec![("input", given.input.clone()), ("task", given.task.clone()), ("steps", steps)];
        names.extend(result.map(|result| ("result", result)));
        if let Some((index, item)) = item.and_then(|index| Some((index, stage.items.as_ref()?.get(index as usize)?))) {
            names.extend([("index", (&Value::from(index)).into()), ("item", item.into())]);
        }
        Scope(Datum::object(names))
    }

    /// The next entries for the journal, if anything can begin now.
    pub(super) fn next(&self, given: &Given, now: Time) -> Vec<Step> {
        if self.halted.is_some() {
            let last = self.to_undo.last().filter(|_| self.open.is_empty());
            return last.map(|&done| self.undo(given, done)).unwrap_or_default();
        }
        if let Some(call) = self.overflowed {
            let (step, one, all) = (self.label(call), RESULT_BYTES_MAX >> 20, RESULTS_BYTES_MAX >> 20);
            let reason =
                format!("its step `{step}` returned too much, where one may return {one} MiB and all {all} MiB");
            return vec![Step::Halted(Ending::failed(reason))];
        }
        if let Some((call, _, outcome, why)) = self.failed.first() {
            let (step, why) = (self.label(*call), cut(why, REASON_BYTES_MAX));
            // What a tool said is for staff alone, where a person's refusal is meant to be read.
            return vec![Step::Halted(match outcome {
                CallOutcome::Rejected => Ending::failed(format!("its step `{step}` was refused: {why}")),
                _ => Ending::Failed { reason: format!("its step `{step}` failed"), cause: Some(why) },
            })];
        }
        let can_begin = |&step: &usize| {
            let (stage, declared) = (&self.stages[step], &self.workflow.steps[step]);
            let (all, at_once) = stage
                .items
                .as_ref()
                .zip(declared.for_each.as_ref())
                .map_or((1, 1), |(items, each)| (items.len(), each.at_once));
            stage.result.is_none()
                && (stage.entered as usize) < all
                && stage.entered - (stage.results.len() as u32) < at_once
                && declared.after.iter().all(|&other| self.stages[other].result.is_some())
        };
        let Some(step) = (0..self.stages.len()).filter(|_| self.open.len() < OPEN_MAX).find(can_begin) else {
            return Vec::new();
        };
        let call = CallId(step as u32, self.stages[step].entered);
        vec![match self.work_out(given, step, now) {
            Ok(doing) => Step::Entered { call, step: self.label(call), doing },
            Err(fault) => Step::Halted(Ending::Failed {
                reason: format!("its step `{}` could not begin", self.label(call)),
                cause: Some(fault),
            }),
        }]
    }

    fn work_out(&self, given: &Given, step: usize, now: Time) -> Result<Doing, String> {
        let (stage, declared) = (&self.stages[step], &self.workflow.steps[step]);
        let scope = self.scope(given, step, Some(stage.entered), false);
        if stage.items.is_none() {
            if declared.when.as_ref().map(|when| scope.holds(when)).transpose()? == Some(false) {
                return Ok(Doing::Skip);
            }
            if let Some(each) = &declared.for_each {
                return match scope.fill(&each.items)? {
                    Value::Array(items) if items.len() <= each.limit as usize => Ok(Doing::Each { items }),
                    Value::Array(items) => {
                        Err(format!("its list has {} items, over its `limit` of {}", items.len(), each.limit))
                    }
                    other => Err(format!("its `for_each` is {}, and not a list", cut(&other.to_string(), 100))),
                };
            }
        }
        Ok(match &declared.act {
            Act::Tool(call) => {
                Doing::Call { tool: call.tool.clone(), arguments: arguments(&scope, call)?, undoes: false }
            }
            Act::Agent { agent, prompt, .. } => match scope.text(prompt)? {
                goal if goal.trim().is_empty() => return Err("its `prompt` is empty".into()),
                goal => Doing::Agent { agent: agent.clone(), goal },
            },
            Act::Approval { prompt, .. } => {
                Doing::Approval { prompt: scope.text(prompt.as_deref().unwrap_or_default())? }
            }
            Act::Sleep(time) => {
                let time = scope.text(time)?;
                let until = sleep_until(&time, now.0)
                    .map_err(|fault| format!("its `sleep` is `{}`, and {fault}", cut(&time, 100)));
                Doing::Sleep { until: Time(until?) }
            }
        })
    }

    fn undo(&self, given: &Given, CallId(step, item): CallId) -> Vec<Step> {
        let Some(undo) = &self.workflow.steps[step as usize].undo else { return Vec::new() };
        let (call, filled) =
            (CallId(step + UNDO, item), arguments(&self.scope(given, step as usize, Some(item), true), undo));
        let doing =
            Doing::Call { tool: undo.tool.clone(), arguments: filled.clone().unwrap_or_default(), undoes: true };
        let failure = filled.err().map(|content| Step::Result { call, outcome: CallOutcome::Failed, content });
        [Step::Entered { call, step: self.label(call), doing }].into_iter().chain(failure).collect()
    }

    /// How the task ends, once nothing is left to do.
    pub(super) fn ending(&self) -> Option<Ending> {
        let Some(mut ending) = self.halted.clone() else {
            let results = self.workflow.steps.iter().zip(&self.stages);
            let is_over = self.overflowed.is_none() && self.stages.iter().all(|stage| stage.result.is_some());
            let over = is_over.then_some(results)?;
            let result =
                over.filter_map(|(step, stage)| Some((step.id.clone(), stage.result.as_ref()?.0.clone()))).collect();
            return Some(Ending::Done { result: Value::Object(result) });
        };
        let not_undone: Vec<_> =
            self.failed.iter().filter(|(call, ..)| call.0 >= UNDO).map(|(call, ..)| self.label(*call)).collect();
        if let (Ending::Failed { reason, .. } | Ending::Cancelled { reason, .. }, [_, ..]) =
            (&mut ending, &not_undone[..])
        {
            *reason =
                format!("the undo of `{}` failed, after {reason}", cut(&not_undone.join("`, `"), REASON_BYTES_MAX));
        }
        (self.open.is_empty() && self.to_undo.is_empty()).then_some(ending)
    }
}

fn arguments(scope: &Scope, call: &ToolUse) -> Result<Value, String> {
    Some(scope.fill(&call.args)?).filter(Value::is_object).ok_or_else(|| "its `args` are not an object".into())
}
