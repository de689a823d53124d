//! A run's journal and artifacts, as the API shows them. The stored forms are free to differ.
//!
//! A guest sees that a tool was called, and not what passed between the agent and it.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};
use wardroom_raft::View;
use wardroom_state::{Call, CallId, Decision, Doing, Ending, Entry, Event, Reply, Run, Step};

use super::card::outcome;
use super::decisions::{describe_wait, wait_id};
use super::{Caller, Page, Paging, Problem, Service, timestamp};

/// One thing that happened in a run. Its other fields depend on its `type`.
#[derive(Serialize, JsonSchema)]
pub(crate) struct JournalEntry {
    index: u32,
    time: String,
    /// `reply`, `step`, `postponed`, `halted`, `call_started`, `delegated`, `call_ended`, `fault`, `repair`, `verdict`,
    /// `asked`, `decided`, `lapsed`, `ended` or `reopened`.
    r#type: &'static str,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

/// The last reply read, which the steps after it refer to.
#[derive(Default)]
struct Latest {
    /// How many replies there have been.
    replies: u32,
    calls: Vec<Call>,
    /// For a workflow, each call's step and tool.
    units: HashMap<CallId, (String, Option<String>)>,
}

impl Latest {
    fn at(view: &View, run: &Run, from: u32) -> Result<Self, Problem> {
        let mut latest = Self::default();
        for entry in view.journal(run.id, 0).take(from as usize) {
            match entry?.step {
                Step::Reply(reply) => (latest.replies, latest.calls) = (latest.replies + 1, reply.calls),
                Step::Entered { call, step, doing } => latest.enter(call, &step, &doing),
                _ => {}
            }
        }
        Ok(latest)
    }

    fn enter(&mut self, call: CallId, step: &str, doing: &Doing) {
        self.units.insert(
            call,
            (step.to_owned(), if let Doing::Call { tool, .. } = doing { Some(tool.clone()) } else { None }),
        );
    }

    fn describe(&mut self, run: &Run, Entry { index, at, step }: Entry, for_staff: bool) -> JournalEntry {
        if let Step::Entered { call, step, doing } = &step {
            self.enter(*call, step, doing);
        }
        let about = |call: CallId| match self.units.get(&call) {
            Some((step, tool)) => json!({ "call": call.key(run.id), "step": step, "tool": tool }),
            None => json!({ "call": call.key(run.id), "tool": self.calls.get(call.1 as usize).map(|it| &it.name) }),
        };
        let (kind, about, fields) = match step {
            Step::Reply(Reply { reviewer, text, calls, truncated, usage, .. }) => {
                let call = |(index, call): (u32, &Call)| {
                    let arguments = for_staff.then(|| call.arguments.clone().unwrap_or_else(Value::from));
                    json!({ "call": CallId(self.replies, index).key(run.id), "tool": call.name, "arguments": arguments })
                };
                let (agent, shown): (_, Vec<_>) =
                    (reviewer.as_ref().unwrap_or(&run.agent), (0..).zip(&calls).map(call).collect());
                let fields =
                    json!({ "agent": agent, "text": text, "calls": shown, "truncated": truncated, "usage": usage });
                (self.replies, self.calls) = (self.replies + 1, calls);
                ("reply", None, fields)
            }
            Step::Entered { call, doing, .. } => ("step", Some(about(call)), describe_doing(doing, for_staff)),
            Step::Postponed { call, until } => ("postponed", Some(about(call)), json!({ "until": timestamp(until) })),
            Step::Halted(ending) => ("halted", None, json!({ "reason": outcome(Some(ending), for_staff).1 })),
            Step::Started { call } => ("call_started", Some(about(call)), json!({})),
            Step::Delegated { call, task } => ("delegated", Some(about(call)), json!({ "task": task.to_string() })),
            Step::Result { call, outcome, content } => {
                ("call_ended", Some(about(call)), json!({ "outcome": outcome, "result": for_staff.then_some(content) }))
            }
            Step::ToolFault { call, reason } => {
                ("fault", Some(about(call)), json!({ "reason": for_staff.then_some(reason) }))
            }
            Step::ModelFault { reason, .. } => ("fault", None, json!({ "reason": for_staff.then_some(reason) })),
            Step::Repair { reason } => ("repair", None, json!({ "reason": reason })),
            Step::Verdict { accepted, reason } => ("verdict", None, json!({ "accepted": accepted, "reason": reason })),
            Step::Asked(ask) => ("asked", None, json!({ "wait": describe_wait(run.id, index, &ask, for_staff) })),
            Step::Decided(Decision { wait, action, text, by }) => {
                let by = json!({ "key": by.key.to_string(), "user": by.user, "through_agent": by.agent });
                ("decided", None, json!({ "wait_id": wait_id(wait), "action": action, "text": text, "by": by }))
            }
            Step::Lapsed { wait, reason } => ("lapsed", None, json!({ "wait_id": wait_id(wait), "reason": reason })),
            Step::Ended(ending) => {
                let (state, by) = match &ending {
                    Ending::Done { .. } => ("done", None),
                    Ending::Failed { .. } => ("failed", None),
                    Ending::Cancelled { by, .. } => ("cancelled", by.map(|key| json!({ "key": key.to_string() }))),
                };
                let (result, error) = outcome(Some(ending), for_staff);
                ("ended", None, json!({ "state": state, "result": result, "error": error, "by": by }))
            }
            Step::Reopened { by } => ("reopened", None, json!({ "by": { "key": by.to_string() } })),
        };
        let fields = about.iter().chain([&fields]).filter_map(|part| part.as_object().cloned()).flatten().collect();
        JournalEntry { index, time: timestamp(at), r#type: kind, fields }
    }
}

fn describe_doing(doing: Doing, for_staff: bool) -> Value {
    match doing {
        Doing::Skip => json!({ "does": "skip" }),
        Doing::Each { items } => json!({ "does": "each", "items": items.len() }),
        Doing::Call { arguments, undoes, .. } => {
            json!({ "does": if undoes { "undo" } else { "call" }, "arguments": for_staff.then_some(arguments) })
        }
        Doing::Agent { agent, goal } => json!({ "does": "agent", "agent": agent, "goal": for_staff.then_some(goal) }),
        Doing::Approval { .. } => json!({ "does": "approval" }),
        Doing::Sleep { until } => json!({ "does": "sleep", "until": timestamp(until) }),
    }
}

impl Service {
    /// The journal of a task or a turn. With `wait`, an empty page is held until there is an entry or the run has ended.
    pub(crate) async fn journal(
        &self,
        caller: &Caller,
        id: &str,
        paging: &Paging,
        wait: Duration,
    ) -> Result<Page<JournalEntry>, Problem> {
        let (run, _) = self.visible_run(caller, id).await?;
        if !caller.may_read_words_of(&run) {
            return Err(Problem::forbidden("reading a delegate's journal needs a member's key or higher"));
        }
        let from = paging.after(|cursor| cursor.parse::<u32>().ok())?.map_or(0, |last| last.saturating_add(1));
        self.await_run(run.id, Event::Run, wait, |run| run.entries > from || !run.state.is_open()).await?;
        let view = self.replica.view();
        let mut latest = Latest::at(&view, &run, from)?;
        paging.collect(view.journal(run.id, from).map(|entry| {
            let entry = entry?;
            Ok((entry.index, Some(latest.describe(&run, entry, caller.is_staff()))))
        }))
    }

    pub(crate) async fn artifact(&self, caller: &Caller, id: &str, name: &str) -> Result<Vec<u8>, Problem> {
        let (run, _) = self.visible_run(caller, id).await?;
        let view = self.replica.view();
        let artifact = view.artifact(run.id, name)?.filter(|artifact| caller.is_staff() || !artifact.is_tool_result);
        Ok(view.blob(artifact.ok_or_else(|| Problem::not_found("artifact", name))?.blob)?)
    }
}
