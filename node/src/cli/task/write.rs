//! `task add`, `edit` and `cancel`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::error::ErrorKind;
use clap::{ArgGroup, Args};
use reqwest::Method;
use serde_json::{Value, json};

use super::find::{self, short};
use super::{has_ended, logs, outcome, read};
use crate::cli::client::Client;
use crate::cli::output::{note, text};
use crate::cli::talk::Place;
use crate::cli::{Output, network};

/// What both a new card and a change may say.
#[derive(Args)]
struct Terms {
    /// Something that the result must satisfy; may be repeated
    #[arg(long, value_name = "TEXT")]
    accept: Vec<String>,
    /// Higher runs first; a new task's is 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// A task that must be done first, and whose result this one is given; may be repeated
    #[arg(long, value_name = "ID")]
    after: Vec<String>,
    /// When it fails if it has not ended: a duration such as 2h, or a time in RFC 3339
    #[arg(long, value_name = "WHEN")]
    deadline: Option<String>,
    /// It does not begin before this: a duration such as 2h, or a time in RFC 3339
    #[arg(long, value_name = "WHEN")]
    not_before: Option<String>,
    /// The most tokens that it and its children may spend
    #[arg(long, value_name = "TOKENS")]
    budget: Option<u64>,
}

impl Terms {
    /// A request's body, with nothing for what was not given.
    async fn body(self, client: &Client) -> anyhow::Result<Value> {
        let mut after = Vec::new();
        for given in &self.after {
            after.push(find::id(client, given).await.context("--after")?);
        }
        let given = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
        Ok(json!({
            "acceptance": given(self.accept), "priority": self.priority, "depends_on": given(after),
            "deadline": self.deadline, "not_before": self.not_before, "budget": self.budget.map(|tokens| json!({ "tokens": tokens })),
        }))
    }
}

#[derive(Args)]
pub(in crate::cli) struct Add {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    terms: Terms,
    /// Run this workflow, in place of giving a goal to an agent
    #[arg(long, value_name = "NAME", conflicts_with_all = ["words", "agent", "accept", "schema"])]
    workflow: Option<String>,
    /// The workflow's input: a JSON object, or @FILE for one in a file
    #[arg(long, value_name = "JSON", requires = "workflow")]
    input: Option<String>,
    /// A file with the JSON Schema that the result must fit
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The agent that does it [default: the room's own]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The end user that this is for
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Stay until it ends, or for this long, such as 30s; exit with 1 unless it is then done
    #[arg(long, value_name = "DURATION")]
    wait: Option<Option<String>>,
    /// What is to be done
    #[arg(value_name = "GOAL", required_unless_present_any = ["wait", "workflow"])]
    words: Vec<String>,
}

impl Add {
    /// The goal, and how long to wait. In `--wait "Count the cups"`, what looks like the flag's value is the goal.
    fn goal_and_patience(&self) -> Result<(String, Option<Duration>), String> {
        let goal = self.words.join(" ");
        let value = self.wait.as_ref().and_then(Option::as_deref);
        match (value, value.and_then(duration)) {
            (Some(value), None) if self.words.is_empty() && self.workflow.is_none() => {
                Ok((value.to_owned(), Some(Duration::MAX)))
            }
            (Some(value), None) => Err(format!("`{value}` is not a duration such as 30s; put a bare --wait last")),
            _ if self.words.is_empty() && self.workflow.is_none() => Err("give the task's GOAL".into()),
            (_, patience) => Ok((goal, self.wait.as_ref().map(|_| patience.unwrap_or(Duration::MAX)))),
        }
    }

    pub(super) async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let misuse = |fault| clap::Error::raw(ErrorKind::InvalidValue, format!("{fault}\n")).exit();
        let (goal, patience) = self.goal_and_patience().unwrap_or_else(misuse);
        let mut body = self.terms.body(client).await?;
        self.place.add_to(&mut body);
        let goal = self.workflow.is_none().then_some(goal);
        (body["goal"], body["agent"], body["user"]) = (goal.into(), self.agent.into(), self.user.into());
        (body["workflow"], body["input"]) =
            (self.workflow.into(), self.input.as_deref().map(input).transpose()?.into());
        body["output_schema"] = self.schema.as_deref().map(json_file).transpose()?.into();
        let made = client.json(client.request(Method::POST, &["tasks"]).json(&body)).await;
        let made = self.place.explain(client, made).await?;
        let id = text(&made, "id");
        let Some(patience) = patience else {
            out.show(&made, || id.to_owned());
            return Ok(());
        };
        out.line(id);
        let task = match tokio::time::timeout(patience, logs::follow(client, id, |_| {})).await {
            Ok(ended) => ended?,
            Err(_) => find::task(client, id).await?,
        };
        out.only_json(&task);
        match text(&task, "state") {
            "done" if out.json => {}
            "done" => note(outcome(&task)),
            "failed" => bail!("the task failed: {}", outcome(&task)),
            "cancelled" => bail!("the task was cancelled"),
            state => bail!("the task is still {state}, and goes on; see `wardroom task logs -f {}`", short(id)),
        }
        Ok(())
    }
}

/// `30s`, `2m`, or a number of seconds.
fn duration(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok())
}

fn input(given: &str) -> anyhow::Result<Value> {
    match given.strip_prefix('@') {
        Some(file) => json_file(Path::new(file)),
        None => serde_json::from_str(given).map_err(|error| anyhow!("--input is not JSON: {error}")),
    }
}

fn json_file(file: &Path) -> anyhow::Result<Value> {
    serde_json::from_slice(&network::read(file)?).map_err(|error| anyhow!("{} is not JSON: {error}", file.display()))
}

#[derive(Args)]
#[command(
    group = ArgGroup::new("change").required(true).multiple(true)
        .args(["goal", "accept", "priority", "after", "no_after", "deadline", "not_before", "budget"]),
    after_help = "--accept and --after replace the card's lists. They and --goal apply only until the task begins."
)]
pub(in crate::cli) struct Edit {
    /// The task
    id: String,
    /// What is to be done
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    #[command(flatten)]
    terms: Terms,
    /// Depend on no other task
    #[arg(long, conflicts_with = "after")]
    no_after: bool,
}

impl Edit {
    pub(super) async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let (id, mut body) = (find::id(client, &self.id).await?, self.terms.body(client).await?);
        body["goal"] = self.goal.into();
        if self.no_after {
            body["depends_on"] = json!([]);
        }
        let task = client.json(client.request(Method::PATCH, &["tasks", &id]).json(&body)).await?;
        out.show(&task, || read::card(&task));
        Ok(())
    }
}

pub(super) async fn cancel(client: &Client, out: Output, given: &str, undo: bool) -> anyhow::Result<()> {
    let before = find::task(client, given).await?;
    let id = text(&before, "id");
    let task =
        client.json(client.request(Method::POST, &["tasks", id, "cancel"]).json(&json!({ "undo": undo }))).await?;
    out.show(&task, || match text(&task, "state") {
        "cancelled" if !has_ended(&before) => format!("Cancelled {}.", short(id)),
        _ if !has_ended(&task) => {
            format!("{0} is undoing its steps, and will then end; see `wardroom task logs -f {0}`.", short(id))
        }
        state => format!("{} had already ended, as {state}, so nothing was changed.", short(id)),
    });
    Ok(())
}
