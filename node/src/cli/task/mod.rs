//! `task`: making cards, reading them, and deciding what they wait for.

mod decide;
pub(super) mod find;
mod logs;
mod read;
pub(super) mod wait;
mod write;

use clap::Subcommand;
use serde_json::Value;

use super::Output;
use super::client::Client;
use super::output::text;

const STATES: [&str; 7] = ["queued", "blocked", "running", "waiting", "done", "failed", "cancelled"];

#[derive(Subcommand)]
#[command(after_help = "An ID is a task's whole id, or the end of a recent task's id, as lists show it.")]
pub(super) enum Task {
    /// Make a task, and print its id
    #[command(alias = "create")]
    Add(Box<write::Add>),
    /// Show a task's card, its result and what it waits for
    Show {
        /// The task
        id: String,
    },
    /// List tasks, newest first
    List(read::List),
    /// Show what a task has done, step by step
    Logs(logs::Logs),
    /// Let a call, or whatever else a task waits for, go ahead
    Approve(decide::Verdict),
    /// Refuse what a task waits for
    Reject(decide::Verdict),
    /// Answer a task's question, or give the result of a call whose outcome is unknown
    Answer(decide::Answer),
    /// Stop a task, with its children and its calls in flight
    Cancel {
        /// The task
        id: String,
        /// Have a workflow see out the steps under way, and undo the finished ones
        #[arg(long)]
        undo: bool,
    },
    /// Try again what a task waits on, or take up a failed or cancelled task
    Retry(decide::Target),
    /// Change a card
    Edit(write::Edit),
    /// Print one of a task's artifacts
    Artifact {
        /// The task
        id: String,
        /// The artifact, as `task show` names it
        name: String,
    },
}

impl Task {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let client = &Client::from_env()?;
        match self {
            Self::Add(add) => add.run(client, out).await,
            Self::Show { id } => read::show(client, out, &id).await,
            Self::List(list) => list.run(client, out).await,
            Self::Logs(logs) => logs.run(client, out).await,
            Self::Approve(verdict) => verdict.run(client, out, decide::APPROVE).await,
            Self::Reject(verdict) => verdict.run(client, out, decide::REJECT).await,
            Self::Answer(answer) => answer.run(client, out).await,
            Self::Cancel { id, undo } => write::cancel(client, out, &id, undo).await,
            Self::Retry(target) => target.retry(client, out).await,
            Self::Edit(edit) => edit.run(client, out).await,
            Self::Artifact { id, name } => read::artifact(client, out, &id, &name).await,
        }
    }
}

fn has_ended(task: &Value) -> bool {
    matches!(text(task, "state"), "done" | "failed" | "cancelled")
}

/// The result of a task, or else why it has none. The end of a journal and an event say these in the same fields.
pub(super) fn outcome(ended: &Value) -> String {
    super::output::plain(if ended["error"].is_null() { &ended["result"] } else { &ended["error"] })
}
