//! `task logs`: a journal as a timeline, and following one to its end.

use clap::Args;
use reqwest::Method;
use serde_json::Value;

use super::find::{self, short};
use super::{has_ended, outcome, wait};
use crate::cli::Output;
use crate::cli::client::{Client, Reconnect};
use crate::cli::output::{clip, each, exact, indent, local_time, note, plain, text};

/// How long one request is held. Proxies commonly drop one that is silent for a minute.
const HOLD: &str = "30s";
/// How much of a call's arguments and of its result the timeline shows. `--json` has all.
const CALL_WIDTH: usize = 300;

#[derive(Args)]
pub(in crate::cli) struct Logs {
    /// The task
    id: String,
    /// Keep showing its steps until it ends
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub(super) async fn run(self, client: &Client, out: Output) -> anyhow::Result<()> {
        let id = find::id(client, &self.id).await?;
        let print = |entry: &Value| out.show(entry, || timeline(entry));
        match self.follow {
            true => follow(client, &id, print).await.map(drop),
            false => Reader::new(client, &id).read(&print).await,
        }
    }
}

/// Gives each entry of a task's journal to `show` once, says what waits for a person, and returns the ended task.
pub(super) async fn follow(client: &Client, id: &str, show: impl Fn(&Value)) -> anyhow::Result<Value> {
    let (mut reader, mut reconnect) = (Reader::new(client, id), Reconnect::default());
    loop {
        let round = async {
            // The task is read first, so that if it has ended, the journal read after it is whole.
            let task = find::task(client, id).await?;
            reconnect.reached();
            reader.read(&show).await?;
            if has_ended(&task) {
                return Ok(Some(task));
            }
            reader.announce(&task);
            reader.page(Some(HOLD)).await.map(|_| None)
        };
        match round.await {
            Ok(Some(task)) => return Ok(task),
            Ok(None) => {}
            Err(error) => reconnect.pause(error).await?,
        }
    }
}

struct Reader<'a> {
    client: &'a Client,
    id: &'a str,
    /// The index of the last entry shown.
    last: Option<u64>,
    announced: Vec<Value>,
}

impl<'a> Reader<'a> {
    fn new(client: &'a Client, id: &'a str) -> Self {
        Self { client, id, last: None, announced: Vec::new() }
    }

    async fn page(&self, wait: Option<&str>) -> anyhow::Result<Value> {
        let request = self.client.request(Method::GET, &["tasks", self.id, "journal"]);
        self.client.json(request.query(&[("cursor", self.last)]).query(&[("wait", wait)])).await
    }

    /// Shows every entry that has not been shown.
    async fn read(&mut self, show: &impl Fn(&Value)) -> anyhow::Result<()> {
        loop {
            let page = self.page(None).await?;
            for entry in each(&page, "items") {
                show(entry);
                self.last = entry["index"].as_u64();
            }
            if page["next"].is_null() {
                return Ok(());
            }
        }
    }

    fn announce(&mut self, task: &Value) {
        for wait in each(task, "waiting").filter(|wait| !self.announced.contains(&wait["id"])) {
            note(format!("The task waits for a person:\n{}", indent("  ", &wait::with_commands(task, wait))));
        }
        self.announced = each(task, "waiting").map(|wait| wait["id"].clone()).collect();
    }
}

fn timeline(entry: &Value) -> String {
    let [reason, wait_id] = ["reason", "wait_id"].map(|name| text(entry, name));
    let tool = entry["step"].as_str().unwrap_or(text(entry, "tool"));
    let by = ["key", "user", "through_agent"].map(|name| text(&entry["by"], name));
    let by = by.into_iter().zip(["by", "for", "through"]).filter(|(who, _)| !who.is_empty());
    let by: String = by.map(|(who, word)| format!(" {word} {who}")).collect();
    let join = |head: &str, rest: &str| match head.is_empty() || rest.is_empty() {
        true => format!("{head}{rest}"),
        false => format!("{head}: {rest}"),
    };
    let (label, said) = match text(entry, "type") {
        "reply" => ("model", reply(entry)),
        "step" => step(entry),
        "postponed" => ("postponed", format!("{tool} until {}", local_time(entry, "until"))),
        "halted" => ("halted", reason.to_owned()),
        "call_started" => ("sending", tool.to_owned()),
        "call_ended" => {
            let ending = format!("{tool} {}", text(entry, "outcome"));
            (
                if entry["step"].is_null() { "tool" } else { "result" },
                join(&ending, &clip(&plain(&entry["result"]), CALL_WIDTH)),
            )
        }
        "delegated" => ("delegated", format!("to task {}", short(text(entry, "task")))),
        "fault" => ("fault", join(tool, reason)),
        "repair" => ("repair", reason.to_owned()),
        "verdict" => ("review", join(if entry["accepted"] == true { "accepted" } else { "sent back" }, reason)),
        "asked" => ("waiting", join(text(&entry["wait"], "id"), &wait::describe(&entry["wait"]))),
        "decided" => ("decided", join(&format!("{} {wait_id}{by}", text(entry, "action")), text(entry, "text"))),
        "lapsed" => ("lapsed", join(wait_id, reason)),
        "ended" => (text(entry, "state"), join(by.trim_start(), &outcome(entry))),
        "reopened" => ("reopened", by.trim_start().to_owned()),
        other => (other, exact(entry)),
    };
    indent(&format!("{}  {label:9}  ", local_time(entry, "time")), &said)
}

fn step(entry: &Value) -> (&'static str, String) {
    let what = match text(entry, "does") {
        "skip" => "is skipped".into(),
        "each" => format!("has {} items", entry["items"]),
        "agent" => format!("asks {}: {}", text(entry, "agent"), clip(text(entry, "goal"), CALL_WIDTH)),
        "approval" => "needs approval".into(),
        "sleep" => format!("sleeps until {}", local_time(entry, "until")),
        _ => format!("calls {} {}", text(entry, "tool"), clip(&exact(&entry["arguments"]), CALL_WIDTH)),
    };
    (if entry["does"] == "undo" { "undo" } else { "step" }, format!("{} {what}", text(entry, "step")))
}

fn reply(entry: &Value) -> String {
    let (agent, words) = (text(entry, "agent"), text(entry, "text").trim());
    let call =
        |call: &Value| format!("{agent} calls {} {}", text(call, "tool"), clip(&exact(&call["arguments"]), CALL_WIDTH));
    let mut lines: Vec<_> = each(entry, "calls").map(call).collect();
    if !words.is_empty() || lines.is_empty() {
        lines.insert(0, format!("{agent}: {words}"));
    }
    lines.extend((entry["truncated"] == true).then(|| "(cut short)".to_owned()));
    lines.join("\n")
}
