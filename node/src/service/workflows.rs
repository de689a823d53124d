//! A network's workflows and schedules, as far as the caller may use them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use wardroom_raft::now;
use wardroom_space::Workflow;
use wardroom_state::{Brief, Role, Time};
use wardroom_tree::Layout;

use super::{Caller, Page, Paging, Problem, Service, timestamp};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Workflow")]
pub(crate) struct WorkflowInfo {
    name: String,
    description: Option<String>,
    /// The JSON Schema of its input.
    input: Option<Value>,
    public: bool,
    version: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Schedule")]
pub(crate) struct ScheduleInfo {
    name: String,
    room: String,
    cron: String,
    timezone: String,
    next_at: Option<String>,
    last_at: Option<String>,
    last_task: Option<String>,
    /// How many firings were left out because the last task had not ended.
    overlapped: u64,
}

impl Caller {
    fn workflows<'a>(&self, layout: &'a Layout) -> impl Iterator<Item = (&'a String, &'a Workflow)> + use<'a> {
        let is_staff = self.is_staff();
        layout.network().workflows.iter().filter(move |(_, workflow)| is_staff || workflow.public)
    }

    /// The brief of a task that runs a workflow.
    pub(super) fn workflow_brief(&self, layout: &Layout, name: &str, input: Value) -> Result<Brief, Problem> {
        let unknown = || {
            let known: Vec<_> = self.workflows(layout).map(|(name, _)| name.as_str()).collect();
            let hint =
                if known.is_empty() { "there are none".into() } else { format!("there are: {}", known.join(", ")) };
            Problem::not_found("workflow", name).with_hint(hint)
        };
        let (_, workflow) = self.workflows(layout).find(|(known, _)| *known == name).ok_or_else(unknown)?;
        workflow
            .check_input(&input)
            .map_err(|fault| Problem::invalid(format!("`input` does not suit `{name}`: {fault}")))?;
        layout.brief(name, input).ok_or_else(unknown)
    }
}

impl Service {
    pub(crate) async fn workflows(
        &self,
        caller: &Caller,
        network: Option<&str>,
        paging: &Paging,
    ) -> Result<Page<WorkflowInfo>, Problem> {
        let layout = self.layout_named(caller, network).await?;
        let later = caller.workflows(&layout).filter(|(name, _)| paging.is_ahead(name));
        paging.collect(later.map(|(name, Workflow { description, input, public, .. })| {
            let version = layout.workflow_version(name).map(|version| version.to_string());
            let (description, input) = (description.clone(), input.clone());
            Ok((name, Some(WorkflowInfo { name: name.clone(), description, input, public: *public, version })))
        }))
    }

    pub(crate) async fn schedules(
        &self,
        caller: &Caller,
        network: &str,
        paging: &Paging,
    ) -> Result<Page<ScheduleInfo>, Problem> {
        caller.require(Role::Member, "listing schedules")?;
        let (layout, view) = (self.layout_named(caller, Some(network)).await?, self.replica.view());
        let first = paging.after(|cursor| cursor.parse::<usize>().ok())?.map_or(0, |last| last.saturating_add(1));
        let open = layout.schedules().enumerate().skip(first).filter(|(_, it)| caller.may_enter(&layout, it.room));
        paging.collect(open.map(|(place, it)| {
            let fired = view.fired(layout.id(), &it.key)?;
            let next = it.timetable().and_then(|times| times.next(now().max(fired.through.unwrap_or_default()).0));
            Ok((
                place,
                Some(ScheduleInfo {
                    name: it.name.to_owned(),
                    room: layout.atlas().path(it.room),
                    cron: it.schedule.cron.clone(),
                    timezone: it.zone.to_owned(),
                    next_at: next.map(Time).map(timestamp),
                    last_at: fired.through.map(timestamp),
                    last_task: fired.task.map(|task| task.to_string()),
                    overlapped: fired.overlapped,
                }),
            ))
        }))
    }
}
