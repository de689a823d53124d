//! `task approve`, `reject`, `answer` and `retry`.
//!
//! A decision is sent only for a wait that was just read, and that wait is printed, so nothing is decided unseen.

use anyhow::{anyhow, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::find::{self, short};
use super::wait;
use crate::cli::Output;
use crate::cli::client::Client;
use crate::cli::output::{each, indent, note, text, warn};

/// A decision, as the API names it and as it is reported.
#[derive(Clone, Copy)]
pub(super) struct Action(&'static str, &'static str);

pub(super) const APPROVE: Action = Action("approve", "Approved");
pub(super) const REJECT: Action = Action("reject", "Rejected");
const ANSWER: Action = Action("answer", "Answered");
const RETRY: Action = Action("retry", "Retrying");

#[derive(Args)]
pub(in crate::cli) struct Target {
    /// The task
    id: String,
    /// Which wait, such as w3 [default: the only one that takes this decision]
    wait: Option<String>,
}

#[derive(Args)]
pub(in crate::cli) struct Verdict {
    #[command(flatten)]
    target: Target,
    /// Why; it is kept in the journal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Args)]
pub(in crate::cli) struct Answer {
    /// The task
    id: String,
    /// Which wait, such as w3 [default: the only one that takes an answer]
    #[arg(long, value_name = "WAIT")]
    wait_id: Option<String>,
    /// The answer
    #[arg(value_name = "TEXT", required = true, allow_negative_numbers = true)]
    words: Vec<String>,
}

impl Verdict {
    pub(super) async fn run(self, client: &Client, out: Output, action: Action) -> anyhow::Result<()> {
        let task = find::task(client, &self.target.id).await?;
        decide(client, out, &task, self.target.wait.as_deref(), action, self.reason).await
    }
}

impl Answer {
    pub(super) async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let (task, answer) = (find::task(client, &self.id).await?, self.words.join(" "));
        ensure!(!answer.trim().is_empty(), "the answer is empty");
        // The other decisions take the wait in this position, so it is an easy slip.
        let slip = self.wait_id.is_none() && each(&task, "waiting").any(|wait| wait["id"] == self.words[0]);
        ensure!(!slip, "`{0}` would be part of the answer; to name that wait, write --wait-id {0}", self.words[0]);
        decide(client, out, &task, self.wait_id.as_deref(), ANSWER, Some(answer)).await
    }
}

impl Target {
    pub(super) async fn retry(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let task = find::task(client, &self.id).await?;
        if self.wait.is_some() || each(&task, "waiting").next().is_some() {
            return decide(client, out, &task, self.wait.as_deref(), RETRY, None).await;
        }
        let task = client.json(client.request(Method::POST, &["tasks", text(&task, "id"), "retry"])).await?;
        out.show(&task, || format!("Took up {} again, from where it stopped.", short(text(&task, "id"))));
        Ok(())
    }
}

async fn decide(
    client: &Client,
    out: Output,
    task: &Value,
    named: Option<&str>,
    Action(action, done): Action,
    words: Option<String>,
) -> anyhow::Result<()> {
    let (id, wait) = (text(task, "id"), choose(task, named, action)?);
    let decision = json!({ "id": wait["id"], "action": action, "text": words });
    let task = client.json(client.request(Method::POST, &["tasks", id, "decisions"]).json(&decision)).await?;
    if let Some(warning) = wait["detail"]["warning"].as_str().filter(|_| action == RETRY.0) {
        warn(warning);
    }
    let decided = format!("{done} {} of {}: {}", text(wait, "id"), short(id), wait::describe(wait));
    out.show(&task, || decided.clone());
    if out.json {
        note(decided);
    } else if each(&task, "waiting").next().is_some() {
        note(format!("It still waits for:\n{}", indent("  ", &wait::all(&task))));
    }
    Ok(())
}

/// The wait that is named, or else the only one that takes `action`.
fn choose<'a>(task: &'a Value, named: Option<&str>, action: &str) -> anyhow::Result<&'a Value> {
    let (id, waits) = (short(text(task, "id")), each(task, "waiting").collect::<Vec<_>>());
    ensure!(!waits.is_empty(), "{id} waits for nobody; its state is {}", text(task, "state"));
    let meant: Vec<_> = waits.into_iter().filter(|wait| named.is_none_or(|named| wait["id"] == named)).collect();
    let fitting: Vec<_> = meant.iter().filter(|wait| each(wait, "actions").any(|it| it == action)).collect();
    let fault = match (&fitting[..], named) {
        ([only], _) => return Ok(only),
        ([], Some(named)) if meant.is_empty() => format!("{id} has no wait {named}, or it is already decided"),
        ([], Some(named)) => format!("{named} does not take `{action}`"),
        ([], None) => format!("no wait of {id} takes `{action}`"),
        _ => format!("several waits of {id} take `{action}`, so name one"),
    };
    Err(anyhow!("{fault}. It waits for:\n{}", indent("  ", &wait::all(task))))
}
