//! A batch's calls to the node, which ride out its restarts and its refusals for load.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::cli::client::{Client, passing};
use crate::cli::output::{each, text, time, warn};

const PAUSE_FIRST: Duration = Duration::from_millis(200);
const PAUSE_MAX: Duration = Duration::from_secs(5);
/// The longest that a request is held. Proxies commonly drop one that is silent for a minute.
pub(super) const HOLD_MAX: Duration = Duration::from_secs(30);
/// A node whose machine has gone never closes its connections.
const REPLY_MAX: Duration = Duration::from_secs(60);
/// How far this machine's clock may be ahead of the node's, when a task is looked for by the time that it was made.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(1);
const PAGE_ITEMS: &str = "500";

pub(super) struct Node<'a> {
    client: &'a Client,
    bar: &'a ProgressBar,
    /// How long one call is tried for.
    patience: SignedDuration,
    /// How many calls are being tried again, so that an outage is told of once.
    stalled: Cell<usize>,
}

impl<'a> Node<'a> {
    pub(super) fn new(client: &'a Client, bar: &'a ProgressBar, patience: SignedDuration) -> Self {
        Self { client, bar, patience, stalled: Cell::new(0) }
    }

    pub(super) async fn create(&self, body: &Value, mark: &str) -> anyhow::Result<Value> {
        let traceparent = format!("00-{mark}-{}-01", &mark[..16]);
        let request = || self.client.request(Method::POST, &["tasks"]).header("traceparent", &traceparent);
        self.call(|| request().header("idempotency-key", mark).json(body)).await
    }

    /// The task, once it waits or has ended, or else after `hold`.
    pub(super) async fn task(&self, id: &str, hold: Duration) -> anyhow::Result<Value> {
        let wait = [("wait", format!("{}s", hold.as_secs()))];
        self.call(|| self.client.request(Method::GET, &["tasks", id]).query(&wait)).await
    }

    pub(super) async fn reopen(&self, task: &Value) -> anyhow::Result<Value> {
        let id = text(task, "id");
        // Each ending is retried once, however often the request is repeated.
        let once = format!("{id} {}", text(task, "updated_at"));
        self.call(|| self.client.request(Method::POST, &["tasks", id, "retry"]).header("idempotency-key", &once)).await
    }

    pub(super) async fn journal(&self, id: &str) -> anyhow::Result<Vec<Value>> {
        let (mut entries, mut cursor) = (Vec::new(), None);
        loop {
            let read = || self.client.request(Method::GET, &["tasks", id, "journal"]).query(&[("limit", PAGE_ITEMS)]);
            let page = self.call(|| read().query(&[("cursor", &cursor)])).await?;
            entries.extend(each(&page, "items").cloned());
            cursor = page["next"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return Ok(entries);
            }
        }
    }

    /// The ids of the tasks made since `since` whose trace ids are wanted, by trace id.
    pub(super) async fn search(
        &self,
        since: Timestamp,
        is_wanted: impl Fn(&str) -> bool,
    ) -> anyhow::Result<HashMap<String, String>> {
        let (oldest, mut found) = (since.checked_sub(CLOCK_SLACK).ok(), HashMap::new());
        for network in self.retrying(|| self.client.networks()).await? {
            let mut cursor = None;
            loop {
                let query = [("network", network.as_str()), ("order", "newest"), ("limit", PAGE_ITEMS)];
                let list = || self.client.request(Method::GET, &["tasks"]).query(&query).query(&[("cursor", &cursor)]);
                let page = self.call(list).await?;
                let tasks = page["items"].as_array().map_or(&[][..], Vec::as_slice);
                // What a task goes on to make shares its trace, but is newer, so the row's own task is the last found.
                for task in tasks.iter().filter(|task| task["parent"].is_null() && is_wanted(text(task, "trace_id"))) {
                    found.insert(text(task, "trace_id").to_owned(), text(task, "id").to_owned());
                }
                cursor = page["next"].as_str().map(str::to_owned);
                if cursor.is_none() || tasks.last().is_some_and(|task| time(task, "created_at") < oldest) {
                    break;
                }
            }
        }
        Ok(found)
    }

    async fn call(&self, request: impl Fn() -> RequestBuilder) -> anyhow::Result<Value> {
        self.retrying(|| self.client.json(request().timeout(REPLY_MAX))).await
    }

    async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        // The wall clock runs on while a laptop sleeps, so no request is repeated after its key has lapsed.
        let (started, mut pause, mut is_stalled) = (Timestamp::now(), PAUSE_FIRST, false);
        let outcome = loop {
            let error = match attempt().await {
                Ok(reply) => break Ok(reply),
                Err(error) => error,
            };
            let Some(asked_for) = passing(&error) else { break Err(error) };
            if !std::mem::replace(&mut is_stalled, true) && self.stalled.replace(self.stalled.get() + 1) == 0 {
                self.bar.suspend(|| warn(&format!("{error:#}. Trying again for up to {:#}.", self.patience)));
            }
            // The pause is partly random, so that the rows do not all come back at once.
            let wait = asked_for.max(pause) + pause * u32::from(wardroom_raft::random::<1>()[0]) / 512;
            let left = || self.patience.saturating_sub(Timestamp::now().duration_since(started));
            tokio::time::sleep(wait.min(left().try_into().unwrap_or_default())).await;
            if !left().is_positive() {
                break Err(error).with_context(|| format!("gave up after {:#}", self.patience));
            }
            pause = (pause * 2).min(PAUSE_MAX);
        };
        self.stalled.update(|stalled| stalled - usize::from(is_stalled));
        outcome
    }
}
