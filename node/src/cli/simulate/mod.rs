//! `simulate`: sends the positions of GPX tracks, or of made-up walkers, as their phones would.

mod gpx;
mod walkers;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior};
use wardroom_space::{Point, parse_ms};
use wardroom_state::Time;
use wardroom_tree::rfc3339;

use self::walkers::Walkers;
use super::Output;
use super::client::{Client, Reconnect};
use super::output::{count, note, warn};

const BATCH: usize = 2000;
const SEND_EVERY: Duration = Duration::from_millis(200);

#[derive(Args)]
pub(super) struct Simulate {
    /// GPX files; each track or route is an entity, and all start at once
    #[arg(value_name = "FILE", required_unless_present = "walkers", conflicts_with = "walkers")]
    files: Vec<PathBuf>,
    /// Make up this many walkers, who stroll, stand about and stroll on
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    walkers: Option<u32>,
    /// The room or the community that they start in [default: anywhere in the network]
    #[arg(long, value_name = "PATH", requires = "walkers")]
    room: Option<String>,
    /// The network's id [default: the only one]
    #[arg(long, value_name = "ID")]
    network: Option<String>,
    /// Stop after this much of their time, such as 10m [default: at the tracks' end, or on Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = length)]
    length_ms: Option<u64>,
    /// Play this many times as fast; the fixes are dated back, so that the last is of the present
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = positive)]
    speed_up: f64,
    /// Metres a second, for walkers and for tracks that have no times
    #[arg(long, value_name = "N", default_value_t = 1.4, value_parser = positive)]
    speed: f64,
    /// The same number makes the same walkers
    #[arg(long, value_name = "N", default_value_t = 1, requires = "walkers")]
    seed: u64,
}

fn length(text: &str) -> Result<u64, &'static str> {
    parse_ms(text, 365 * 24 * 60 * 60 * 1000).ok_or("give a time with its unit, such as 90s or 10m")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.001..=1e6).contains(number)).ok_or("give a number above 0, such as 2 or 0.5")
}

/// A position, at a time in milliseconds from the start.
struct Step {
    at: u64,
    entity: String,
    point: Point,
}

impl Simulate {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let mut steps = gpx::read(&self.files, self.speed)?;
        let client = Client::from_env()?;
        let network = client.network(self.network.clone(), self.room.as_deref()).await?;
        let Some(walkers) = self.walkers else {
            steps.retain(|step| self.length_ms.is_none_or(|length| step.at <= length));
            let end = steps.last().map(|step| step.at);
            return self.play(&client, &network, steps.into_iter(), end, out).await;
        };
        ensure!(
            self.speed_up <= 1.0 || self.length_ms.is_some(),
            "--speed-up needs --for, to know how far to date back"
        );
        let map = client.json(client.request(Method::GET, &["networks", &network, "map"])).await?;
        let walkers = Walkers::new(&map, self.room.as_deref().unwrap_or(&network), walkers, self.speed, self.seed)?;
        let steps = walkers.take_while(|step| self.length_ms.is_none_or(|length| step.at <= length));
        self.play(&client, &network, steps, self.length_ms, out).await
    }

    async fn play(
        &self,
        client: &Client,
        network: &str,
        steps: impl Iterator<Item = Step>,
        end: Option<u64>,
        out: Output,
    ) -> anyhow::Result<()> {
        let takes = end.map(|end| Duration::from_secs_f64(end as f64 / self.speed_up / 1000.0));
        note(match takes {
            Some(takes) => format!(
                "Playing into `{network}` for {} s. See it in the console, or with `wardroom events -f`.",
                takes.as_secs()
            ),
            None => {
                format!("Playing into `{network}` until Ctrl-C. See it in the console, or with `wardroom events -f`.")
            }
        });
        let saved = end.zip(takes).map_or(0, |(end, takes)| end.saturating_sub(takes.as_millis() as u64));
        let (first, began) = (wardroom_raft::now().0.saturating_sub(saved), Instant::now());
        let (mut steps, mut totals, mut reconnect) = (steps.peekable(), [0; 2], Reconnect::default());
        let mut clock = tokio::time::interval(SEND_EVERY);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let playing = async {
            while steps.peek().is_some() {
                let reached = (began.elapsed().as_secs_f64() * self.speed_up * 1000.0) as u64;
                let due = std::iter::from_fn(|| steps.next_if(|step| step.at <= reached)).take(BATCH);
                let fix = |Step { at, entity, point }| json!({ "entity": entity, "lon": point.lon(), "lat": point.lat(), "time": rfc3339(Time(first + at)) });
                let fixes: Vec<Value> = due.map(fix).collect();
                while !fixes.is_empty() {
                    match client
                        .json(client.request(Method::POST, &["networks", network, "positions"]).json(&fixes))
                        .await
                    {
                        Ok(reply) => {
                            reconnect.reached();
                            totals
                                .iter_mut()
                                .zip(["accepted", "dropped"])
                                .for_each(|(sum, key)| *sum += reply[key].as_u64().unwrap_or(0));
                            break;
                        }
                        Err(error) => reconnect.pause(error).await?,
                    }
                }
                if fixes.len() < BATCH {
                    clock.tick().await;
                }
            }
            anyhow::Ok(())
        };
        tokio::select! {
            played = playing => played?,
            stopped = tokio::signal::ctrl_c() => stopped.context("cannot wait for Ctrl-C")?,
        }
        let [accepted, dropped] = totals;
        let why =
            "were not after their entity's last; that of an earlier run counts for a day, unless the entity is deleted";
        match (accepted, dropped) {
            (_, 0) => {}
            (0, _) => bail!("all {dropped} positions {why}"),
            _ => warn(&format!("{dropped} of the positions {why}")),
        }
        let sent = count(accepted as usize, "position", "positions");
        out.show(&json!({ "accepted": accepted, "dropped": dropped }), || format!("Sent {sent}."));
        Ok(())
    }
}
