//! What a workflow's journal adds up to. Like an agent's progress, it is a pure function of the steps, so a workflow can
//! stop anywhere and go on elsewhere, while it is undoing too.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use wardroom_space::{Datum, Workflow};
use wardroom_state::{Action, Ask, CallId, CallOutcome, Decision, Doing, Ending, RunId, Step, Time};

/// What is added to a step's number in the id of a call that undoes it. It is above the most steps that there can be.
pub(super) const UNDO: u32 = 1000;
/// The most that one step may return, and that all may. The task's result holds them all.
pub(super) const RESULT_BYTES_MAX: usize = 1 << 20;
pub(super) const RESULTS_BYTES_MAX: usize = 2 << 20;
/// What the journal holds in place of a result that is over the limit.
pub(super) const TOO_LARGE: &str = "(a result too large to keep)";

/// Where a unit stands.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Status {
    /// It may be tried, or is being.
    Ready,
    /// It must not happen twice, it was begun, and nothing is known of its end.
    InDoubt,
    /// It waits for a person's approval, under this wait.
    Asked(u32),
    /// It waits for a person to say what became of it.
    BeingChecked,
    Delegated(RunId),
    /// A person, or the lack of one, has settled it. Its result is still to be recorded.
    Settled(CallOutcome, String),
}

/// One thing under way: a step, one item of a step, or the undoing of either.
#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub(super) doing: Doing,
    pub(super) status: Status,
    pub(super) approved: bool,
    /// Whether a person gave it up without saying that it had not happened.
    is_unresolved: bool,
    /// Whether a person has said to send it again, though it may have happened.
    pub(super) is_resent: bool,
    /// Whether it must not happen twice, and its last try never left.
    pub(super) is_unsent: bool,
    /// Its agent's task, once it has one.
    pub(super) task: Option<RunId>,
    /// Tries that have failed.
    pub(super) faults: u32,
    pub(super) not_before: Time,
}

/// How far one of the workflow's steps has come.
#[derive(Default)]
pub(super) struct Stage {
    /// Its list, if it has a `for_each` and has begun.
    pub(super) items: Option<Vec<Value>>,
    /// How many of its units have begun.
    pub(super) entered: u32,
    /// The results of those that have finished, by item.
    pub(super) results: BTreeMap<u32, Value>,
    /// Its whole result, once it is over.
    pub(super) result: Option<(Value, Datum)>,
}

pub(super) struct Course {
    pub(super) workflow: Workflow,
    pub(super) stages: Vec<Stage>,
    pub(super) open: BTreeMap<CallId, Unit>,
    /// The units that failed, in order, with why.
    pub(super) failed: Vec<(CallId, Unit, CallOutcome, String)>,
    /// The finished units that have an `undo` which has not begun, in the order that they finished.
    pub(super) to_undo: Vec<CallId>,
    pub(super) halted: Option<Ending>,
    /// The first unit whose result went over a limit. It did happen, so it is undone; but the workflow can never go on.
    pub(super) overflowed: Option<CallId>,
    /// The size of all results so far.
    bytes: usize,
    waits: HashMap<u32, Ask>,
}

impl Course {
    pub(super) fn new(workflow: Workflow) -> Self {
        Self {
            stages: workflow.steps.iter().map(|_| Stage::default()).collect(),
            workflow,
            open: BTreeMap::new(),
            failed: Vec::new(),
            to_undo: Vec::new(),
            halted: None,
            overflowed: None,
            bytes: 0,
            waits: HashMap::new(),
        }
    }

    /// Takes in the journal's entry at `index`.
    pub(super) fn add(&mut self, index: u32, step: Step) {
        match step {
            Step::Entered { call, doing, .. } => self.entered(call, doing),
            Step::Started { call } => self.set(call, Status::InDoubt),
            Step::Delegated { call, task } => {
                self.edit(call, |unit| (unit.status, unit.task) = (Status::Delegated(task), Some(task)))
            }
            Step::Postponed { call, until } => self.edit(call, |unit| unit.not_before = until),
            Step::ToolFault { call, .. } => self.edit(call, |unit| {
                unit.is_unsent = unit.status == Status::InDoubt;
                (unit.status, unit.faults) = (Status::Ready, unit.faults + 1);
            }),
            Step::Result { call, outcome, content } => self.ended(call, outcome, content),
            Step::Halted(ending) => drop(self.halted.get_or_insert(ending)),
            Step::Asked(ask) => {
                let status =
                    if matches!(ask, Ask::UnknownOutcome { .. }) { Status::BeingChecked } else { Status::Asked(index) };
                ask.call().into_iter().for_each(|call| self.set(call, status.clone()));
                self.waits.insert(index, ask);
            }
            Step::Decided(decision) => self.decided(decision),
            Step::Lapsed { wait, reason } => {
                if let Some(call) = self.waits.remove(&wait).and_then(|ask| ask.call()) {
                    self.set(call, Status::Settled(CallOutcome::Rejected, reason));
                }
            }
            Step::Reopened { .. } => self.reopened(),
            Step::Reply(_) | Step::ModelFault { .. } | Step::Repair { .. } | Step::Verdict { .. } | Step::Ended(_) => {}
        }
    }

    fn edit(&mut self, call: CallId, edit: impl FnOnce(&mut Unit)) {
        self.open.get_mut(&call).map(edit);
    }

    fn set(&mut self, call: CallId, status: Status) {
        self.edit(call, |unit| unit.status = status);
    }

    fn entered(&mut self, call: CallId, doing: Doing) {
        let CallId(step, item) = call;
        match (doing, self.stages.get_mut(step as usize)) {
            (Doing::Skip, Some(stage)) => stage.finish(Value::Null),
            (Doing::Each { items }, Some(stage)) if items.is_empty() => stage.finish(json!([])),
            (Doing::Each { items }, Some(stage)) => stage.items = Some(items),
            (doing, stage) => {
                match stage {
                    Some(stage) => stage.entered += 1,
                    None => self.to_undo.retain(|done| *done != CallId(step - UNDO, item)),
                }
                self.open.insert(
                    call,
                    Unit {
                        doing,
                        status: Status::Ready,
                        approved: false,
                        is_unresolved: false,
                        is_resent: false,
                        is_unsent: false,
                        task: None,
                        faults: 0,
                        not_before: Time(0),
                    },
                );
            }
        }
    }

    fn ended(&mut self, call: CallId, outcome: CallOutcome, content: String) {
        let Some(unit) = self.open.remove(&call) else { return };
        if outcome != CallOutcome::Ok {
            return self.failed.push((call, unit, outcome, content));
        }
        let Some(stage) = self.stages.get_mut(call.0 as usize) else { return };
        self.bytes += content.len();
        let is_lost = content == TOO_LARGE;
        if is_lost || self.bytes > RESULTS_BYTES_MAX {
            self.overflowed.get_or_insert(call);
        }
        let result =
            if is_lost { Value::Null } else { serde_json::from_str(&content).unwrap_or(Value::String(content)) };
        stage.results.insert(call.1, result.clone());
        match &stage.items {
            None => stage.finish(result),
            Some(items) if items.len() == stage.results.len() => {
                stage.finish(stage.results.values().cloned().collect())
            }
            Some(_) => {}
        }
        self.to_undo.extend(self.workflow.steps[call.0 as usize].undo.is_some().then_some(call));
    }

    fn decided(&mut self, Decision { wait, action, text, by }: Decision) {
        let Some((call, ask)) = self.waits.remove(&wait).and_then(|ask| Some((ask.call()?, ask))) else { return };
        let said = text.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
        let status = match (ask, action) {
            (Ask::Consent { .. }, Action::Approve) => Status::Settled(
                CallOutcome::Ok,
                json!({ "approved": true, "by": by.key.to_string(), "text": text }).to_string(),
            ),
            (_, Action::Approve | Action::Retry) => {
                return self.edit(call, |unit| {
                    (unit.status, unit.approved, unit.faults) = (Status::Ready, true, 0);
                    unit.is_resent |= action == Action::Retry;
                });
            }
            (_, Action::Answer) => Status::Settled(CallOutcome::Ok, text.unwrap_or_default()),
            (Ask::UnknownOutcome { .. }, Action::Reject) => {
                self.edit(call, |unit| unit.is_unresolved = true);
                let why = "nobody knows whether its call took effect, and a person chose not to send it again";
                Status::Settled(CallOutcome::Rejected, format!("{why}{said}"))
            }
            (_, Action::Reject) => Status::Settled(CallOutcome::Rejected, format!("a person rejected it{said}")),
        };
        self.set(call, status);
    }

    /// What had failed is tried again, and what was undecided is asked again. Nothing has been undone, or the state would
    /// have refused.
    fn reopened(&mut self) {
        self.halted = None;
        self.waits.clear();
        for (call, unit, ..) in self.failed.drain(..) {
            let status = if unit.is_unresolved { Status::InDoubt } else { Status::Ready };
            self.open.insert(call, Unit { status, is_unresolved: false, ..unit });
        }
        for unit in self.open.values_mut() {
            (unit.not_before, unit.faults) = (Time(0), 0);
            match unit.status {
                // An agent's task was cancelled with its parent, and is taken up again.
                Status::Asked(_) | Status::Delegated(_) => unit.status = Status::Ready,
                Status::BeingChecked => unit.status = Status::InDoubt,
                Status::Ready | Status::InDoubt | Status::Settled(..) => {}
            }
        }
    }
}

impl Stage {
    fn finish(&mut self, result: Value) {
        let datum = (&result).into();
        self.result = Some((result, datum));
    }
}
