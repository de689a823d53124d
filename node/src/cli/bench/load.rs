//! Clients that each make a task, wait for it, check its result, and make the next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{bail, ensure};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::cli::client::Client;

/// The ids of the workflow's steps.
pub(super) const STEPS: [&str; 3] = ["first", "second", "third"];
const WAIT: Duration = Duration::from_secs(60);
/// So that a cluster which refuses everything is not hammered.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// A client gives up after this many.
const FAILURES_IN_A_ROW_MAX: u32 = 50;

#[derive(Clone)]
pub(super) struct Load {
    pub(super) nodes: Arc<[Client]>,
    /// What comes before the number in a room's path, and how many there are.
    pub(super) rooms: (String, u32),
    pub(super) clients: u32,
    /// It stops making tasks at this many, or after `time`.
    pub(super) tasks: u64,
    pub(super) time: Option<Duration>,
    pub(super) rate: Option<u32>,
}

#[derive(Default)]
pub(super) struct Tally {
    /// How many tasks took each time, in microseconds to three figures, so that a long run takes no more memory.
    latencies: BTreeMap<u64, u64>,
    pub(super) failed: u64,
    first_fault: Option<String>,
    pub(super) lasted: Duration,
}

#[derive(Deserialize)]
struct Card {
    id: String,
    state: String,
    result: Value,
    error: Option<String>,
}

impl Card {
    fn check(self, task: u64) -> anyhow::Result<()> {
        let Self { id, state, result, error } = self;
        ensure!(state == "done", "{id} is {state}: {}", error.unwrap_or(format!("it did not end in {WAIT:?}")));
        let is_right = |(step, id): (u64, &str)| result[id]["task"] == task && result[id]["step"] == step;
        ensure!((1..).zip(STEPS).all(is_right), "{id} was task {task}, and has the wrong result {result}");
        Ok(())
    }
}

impl Load {
    pub(super) async fn run(self) -> anyhow::Result<Tally> {
        let (load, next, began) = (Arc::new(self), Arc::new(AtomicU64::new(0)), Instant::now());
        let mut clients: JoinSet<_> = (0..load.clients as usize)
            .map(|client| Arc::clone(&load).keep_asking(client % load.nodes.len(), Arc::clone(&next), began))
            .collect();
        let mut all = Tally::default();
        while let Some(tally) = clients.join_next().await.transpose()? {
            tally.latencies.into_iter().for_each(|(micros, count)| *all.latencies.entry(micros).or_default() += count);
            (all.failed, all.first_fault) = (all.failed + tally.failed, all.first_fault.or(tally.first_fault));
        }
        // The last task's share of the time counts too, though it may be done early in it.
        let paced = load.rate.map(|rate| Duration::from_secs_f64((all.done() + all.failed) as f64 / f64::from(rate)));
        Ok(Tally { lasted: began.elapsed().max(paced.unwrap_or_default()), ..all })
    }

    async fn keep_asking(self: Arc<Self>, node: usize, next: Arc<AtomicU64>, began: Instant) -> Tally {
        let (mut tally, mut failed_in_a_row) = (Tally::default(), 0);
        loop {
            let task = next.fetch_add(1, Ordering::Relaxed);
            let due = self.rate.map(|rate| began + Duration::from_secs_f64(task as f64 / f64::from(rate)));
            let is_late = |time| due.max(Some(Instant::now())) >= Some(began + time);
            if task >= self.tasks || failed_in_a_row == FAILURES_IN_A_ROW_MAX || self.time.is_some_and(is_late) {
                return tally;
            }
            let is_behind = due.is_some_and(|due| due < Instant::now());
            if let Some(due) = due.filter(|_| !is_behind) {
                tokio::time::sleep_until(due).await;
            }
            // At a set rate, a task that had to wait for a free client is that much later.
            let sent = due.filter(|_| is_behind).unwrap_or_else(Instant::now);
            match self.ask(&self.nodes[node], task).await {
                Ok(()) => {
                    failed_in_a_row = 0;
                    tally.add(sent.elapsed());
                }
                Err(error) => {
                    (tally.failed, failed_in_a_row) = (tally.failed + 1, failed_in_a_row + 1);
                    tally.first_fault.get_or_insert_with(|| format!("{error:#}"));
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    async fn ask(&self, node: &Client, task: u64) -> anyhow::Result<()> {
        let room = format!("{}{}", self.rooms.0, task % u64::from(self.rooms.1));
        let request = node.request(Method::POST, &["tasks"]).query(&[("wait", format!("{}s", WAIT.as_secs()))]);
        let request = request.json(&json!({ "room": room, "workflow": "steps", "input": { "task": task } }));
        node.send(request.timeout(2 * WAIT)).await?.json::<Card>().await?.check(task)
    }
}

impl Tally {
    fn add(&mut self, latency: Duration) {
        let micros = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX).max(1);
        let unit = 10_u64.pow(micros.ilog10().saturating_sub(2));
        *self.latencies.entry(micros.div_ceil(unit).saturating_mul(unit)).or_default() += 1;
    }

    pub(super) fn done(&self) -> u64 {
        self.latencies.values().sum()
    }

    /// The time within which this share of the tasks was done.
    pub(super) fn latency_ms(&self, share: f64) -> f64 {
        let (wanted, mut seen) = ((self.done() as f64 * share).ceil() as u64, 0);
        let found = self.latencies.iter().find(|(_, count)| {
            seen += **count;
            seen >= wanted
        });
        found.map_or(0.0, |(&micros, _)| micros as f64 / 1000.0)
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        match &self.first_fault {
            Some(fault) => bail!("{} of {} tasks failed, such as: {fault}", self.failed, self.failed + self.done()),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latencies_are_ranked_and_rounded_up_to_three_figures() {
        let mut tally = Tally::default();
        assert_eq!(tally.latency_ms(0.5), 0.0);
        (1..=99).chain([123_401]).for_each(|micros| tally.add(Duration::from_micros(micros)));
        assert_eq!([0.5, 0.99, 1.0].map(|share| tally.latency_ms(share)), [0.05, 0.099, 124.0]);
    }
}
