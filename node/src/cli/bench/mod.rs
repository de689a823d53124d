//! Measures how many durable tasks a cluster finishes, and how soon.
//!
//! It works in a network of its own, so it meets the cluster's real disks and links but none of its users' records.

mod load;
mod tool;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand, value_parser};
use reqwest::{Method, Url};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use self::load::{Load, STEPS, Tally};
use self::tool::Tool;
use super::client::Client;
use super::output::{Output, note, table, warn};
use crate::host::{allow_many_files, local};

/// No other network is ever written to or removed.
const PREFIX: &str = "wardroom-bench";
const COMMUNITY: &str = "site";
const REMOVED_WITHIN: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Bench {
    #[command(subcommand)]
    part: Option<Part>,
    /// How many tasks are under way at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u32).range(1..=10_000))]
    clients: u32,
    /// How long to go on making tasks
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// Make this many tasks, however long it takes
    #[arg(long, value_name = "N", conflicts_with = "seconds", value_parser = value_parser!(u64).range(1..))]
    tasks: Option<u64>,
    /// Make no more than this many tasks a second
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// How many rooms the tasks are spread over
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u32).range(1..=100_000))]
    rooms: u32,
    /// Another node for the clients to share with WARDROOM_URL; repeat it for more
    #[arg(long, value_name = "URL")]
    also: Vec<String>,
    /// Where the nodes reach `wardroom bench tool` [default: one is started on this machine's loopback]
    #[arg(long, value_name = "URL", value_parser = tool_url)]
    tool_url: Option<Url>,
    /// Work in this network and keep it; its id starts with wardroom-bench [default: a new one, removed afterwards]
    #[arg(long, value_name = "ID", value_parser = network_id)]
    network: Option<String>,
}

#[derive(Subcommand)]
enum Part {
    /// Serve the tool that the tasks call, for nodes on other machines
    Tool {
        /// Where to listen
        #[arg(long, value_name = "IP:PORT")]
        listen: SocketAddr,
        /// Exit when standard input is closed
        #[arg(long, hide = true)]
        attached: bool,
    },
}

fn tool_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or("give one like http://HOST:7790")
}

fn network_id(text: &str) -> Result<String, String> {
    let refusal = || format!("it must start with `{PREFIX}`, since the network is replaced");
    text.starts_with(PREFIX).then(|| text.to_owned()).ok_or_else(refusal)
}

/// Each step is given what the last one returned, so a result shows that all ran, in order, for this task.
fn network_file(id: &str, rooms: u32, tool: &Url) -> Value {
    let steps = STEPS.iter().enumerate().map(|(index, id)| {
        let earlier = index.checked_sub(1).map(|index| STEPS[index]);
        let source = earlier.map_or("input".into(), |earlier| format!("steps.{earlier}"));
        let args = json!({ "task": format!("{{{{ {source}.task }}}}"), "step": index + 1 });
        json!({ "id": id, "tool": "echo", "args": args, "after": Vec::from_iter(earlier) })
    });
    let rooms = (0..rooms).map(|room| json!({ "id": format!("room-{room}") }));
    json!({
        "network": id,
        "embeddings": "none",
        "tools": { "echo": { "http": { "url": tool.as_str() }, "effect": "idempotent" } },
        "workflows": { "steps": { "capabilities": ["echo"], "steps": Vec::from_iter(steps) } },
        "communities": [{ "id": COMMUNITY, "rooms": Vec::from_iter(rooms) }],
    })
}

impl Bench {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        allow_many_files();
        if let Some(Part::Tool { listen, attached }) = self.part {
            return tool::serve(listen, attached).await;
        }
        let mut nodes = vec![Client::from_env()?];
        for url in &self.also {
            nodes.push(Client::at(url).with_context(|| format!("cannot use `--also {url}`"))?);
        }
        let tool = match self.tool_url.clone() {
            Some(url) => Tool::at(url)?,
            None => {
                let advice = "run `wardroom bench tool --listen IP:PORT` near the nodes, and give its --tool-url";
                ensure!(nodes.iter().all(|node| local::is_this_machine(&node.url)), "a node is elsewhere; {advice}");
                Tool::start().await?
            }
        };
        let random = data_encoding::HEXLOWER.encode(&wardroom_raft::random::<4>());
        let (id, nodes) = (self.network.clone().unwrap_or(format!("{PREFIX}-{random}")), Arc::<[Client]>::from(nodes));
        let network = |method| nodes[0].request(method, &["networks", &id]);
        let applied = nodes[0].send(network(Method::PUT).json(&network_file(&id, self.rooms, &tool.url))).await;
        applied.context("cannot make the benchmark's network")?;

        let mut terminated = signal(SignalKind::terminate())?;
        let stopped = || Err(anyhow::anyhow!("stopped before the end"));
        let measured = tokio::select! {
                    measured = self.measure(&nodes, &id, &tool) => measured,
                    _ = tokio::signal::ctrl_c() => stopped(),
        _ = terminated.recv() => stopped(),
                };
        if self.network.is_none()
            && let Err(error) =
                nodes[0].send(network(Method::DELETE).query(&[("cancel", true)]).timeout(REMOVED_WITHIN)).await
        {
            warn(&format!("the network `{id}` is left behind: {error:#}"));
        }
        let (tally, calls) = measured?;
        self.report(out, &tally, calls);
        tally.check()?;
        let needed = tally.done() * STEPS.len() as u64;
        ensure!(calls.is_none_or(|calls| calls >= needed), "the tool had fewer than the {needed} calls that are due");
        Ok(())
    }

    /// Also returns how many calls the tool has had, if it can be asked from here.
    async fn measure(&self, nodes: &Arc<[Client]>, id: &str, tool: &Tool) -> anyhow::Result<(Tally, Option<u64>)> {
        let (nodes, rooms) = (Arc::clone(nodes), format!("{id}/{COMMUNITY}/room-"));
        // Rooms are placed and connections made on first use, which is not what is measured.
        let tasks = u64::from(self.rooms.max(self.clients));
        let warm_up = Load { nodes, rooms: (rooms, self.rooms), clients: self.clients, tasks, time: None, rate: None };
        let advice = || format!("the warm-up failed; can every node reach the tool at {}?", tool.url);
        warm_up.clone().run().await?.check().with_context(advice)?;

        let time = self.tasks.is_none().then(|| Duration::from_secs(self.seconds.into()));
        note(format_args!("Running tasks of {} durable steps in `{id}`.", STEPS.len()));
        let before = tool.calls().await;
        let tally = Load { tasks: self.tasks.unwrap_or(u64::MAX), time, rate: self.rate, ..warm_up }.run().await?;
        Ok((tally, tool.calls().await.zip(before).map(|(after, before)| after.saturating_sub(before))))
    }

    fn report(&self, out: Output, tally: &Tally, calls: Option<u64>) {
        let (done, seconds) = (tally.done(), tally.lasted.as_secs_f64());
        let ([p50, p90, p99, max], rate) =
            ([0.5, 0.9, 0.99, 1.0].map(|it| tally.latency_ms(it)), done as f64 / seconds);
        let json = json!({
            "clients": self.clients, "rooms": self.rooms, "seconds": seconds, "tasks": done, "failed": tally.failed,
            "tasks_per_s": rate, "latency_ms": { "p50": p50, "p90": p90, "p99": p99, "max": max }, "tool_calls": calls,
        });
        out.show(&json, || {
            let calls = calls.map_or("unknown, since the tool cannot be asked from here".into(), |it| it.to_string());
            let rows = [
                ("tasks a second", format!("{rate:.0}")),
                ("latency", format!("median {p50:.2} ms, p90 {p90:.2}, p99 {p99:.2}, most {max:.2}")),
                ("done and checked", format!("{done} in {seconds:.1} s, {} at a time", self.clients)),
                ("failed", tally.failed.to_string()),
                ("tool calls", calls),
            ];
            table(&rows.map(|(name, value)| [name.to_owned(), value]))
        });
    }
}
