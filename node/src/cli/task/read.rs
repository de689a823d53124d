//! `task show`, `list` and `artifact`.

use clap::Args;
use clap::builder::RangedU64ValueParser;
use reqwest::Method;
use serde_json::{Value, json};

use super::find::{self, short};
use super::{STATES, outcome, wait};
use crate::cli::Output;
use crate::cli::client::Client;
use crate::cli::output::{age, budget, clip, each, indent, local_time, note, plain, table, text};

const GOAL_WIDTH: usize = 60;
const LISTED_MAX: u64 = 100_000;

pub(super) async fn show(client: &Client, out: Output, given: &str) -> anyhow::Result<()> {
    let task = find::task(client, given).await?;
    out.show(&task, || card(&task));
    Ok(())
}

/// All that a task says, a field a line.
pub(super) fn card(task: &Value) -> String {
    let field = |name| plain(&task[name]);
    let lines = |name, line: fn(&Value) -> String| each(task, name).map(line).collect::<Vec<_>>().join("\n");
    let usage = &task["usage"];
    let fields = [
        ("id", field("id")),
        ("state", field("state")),
        ("room", field("room")),
        ("agent", field("agent")),
        ("user", field("user")),
        ("goal", field("goal")),
        ("input", field("input")),
        ("version", field("workflow_version")),
        ("schedule", field("schedule")),
        ("due", local_time(task, "scheduled_for")),
        ("accept", lines("acceptance", plain)),
        ("priority", field("priority")),
        ("after", lines("depends_on", plain)),
        ("parent", field("parent")),
        ("chat", field("conversation_id")),
        ("made", local_time(task, "created_at")),
        ("changed", local_time(task, "updated_at")),
        ("not before", local_time(task, "not_before")),
        ("wakes", local_time(task, "wakes_at")),
        ("deadline", local_time(task, "deadline")),
        ("next try", local_time(task, "retry_at")),
        ("fault", field("fault")),
        ("delegates", lines("delegates", plain)),
        ("budget", budget(&task["budget"])),
        ("tokens", format!("{} in, {} out", usage["input_tokens"], usage["output_tokens"])),
        ("artifacts", lines("artifacts", |it| format!("{} ({} bytes)", text(it, "name"), it["bytes"]))),
        ("sources", crate::cli::output::sources(task).join("\n")),
        ("waiting", wait::all(task)),
        (if task["error"].is_null() { "result" } else { "error" }, outcome(task)),
    ];
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| indent(&format!("{label:11}"), value)).collect::<Vec<_>>().join("\n")
}

#[derive(Args)]
pub(in crate::cli) struct List {
    /// Only those under this room, community or network
    #[arg(long, value_name = "PATH", alias = "network")]
    room: Option<String>,
    /// Only those in this state
    #[arg(long, value_parser = STATES)]
    state: Option<String>,
    /// Only this end user's
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only those that schedules of this name made
    #[arg(long, value_name = "NAME")]
    schedule: Option<String>,
    /// The most to list
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = RangedU64ValueParser::<usize>::new().range(1..=LISTED_MAX))]
    limit: usize,
}

impl List {
    pub(super) async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let filter =
            [("state", self.state.as_deref()), ("user", self.user.as_deref()), ("schedule", self.schedule.as_deref())];
        let page = find::newest(client, &client.paths(self.room).await?, &filter, self.limit).await?;
        let row = |task: &Value| {
            let [id, state, room, goal] = ["id", "state", "room", "goal"].map(|name| text(task, name));
            let (age, priority) = (age(task, "created_at"), task["priority"].to_string());
            [short(id).into(), state.into(), priority, age, room.into(), clip(goal, GOAL_WIDTH)]
        };
        let header = ["ID", "STATE", "PRIORITY", "AGE", "ROOM", "GOAL"].map(String::from);
        out.show(&page.json(), || table(&[header].into_iter().chain(page.items.iter().map(row)).collect::<Vec<_>>()));
        if page.more {
            note(format!("These are the newest {}; --limit lists more.", page.items.len()));
        }
        Ok(())
    }
}

pub(super) async fn artifact(client: &Client, out: Output, given: &str, name: &str) -> anyhow::Result<()> {
    let request = client.request(Method::GET, &["tasks", &find::id(client, given).await?, "artifacts", name]);
    let content = client.send(request).await?.text().await?;
    out.only_json(&json!({ "name": name, "content": content }));
    out.piece(content);
    Ok(())
}
