//! The way to the node that all runs share. It outlasts a passing fault, and halts them all at a lasting one.

use std::sync::OnceLock;
use std::time::Duration;

use data_encoding::HEXLOWER;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::cli::client::{Client, Lost, code};
use crate::cli::output::{each, text};

/// The pauses before a request is sent again. Together they outlast an election or a quick restart.
const PAUSES_MS: [u64; 4] = [250, 500, 1000, 2000];
/// The refusals that say only "not now".
const PASSING: [&str; 4] = ["overloaded", "no_quorum", "room_restarted", "host_lost"];
/// A task can make another while it is being cancelled, so the list is read again, this often at most.
const SWEEPS_MAX: usize = 5;

pub(super) struct Session {
    pub(super) client: Client,
    halted: CancellationToken,
    cause: OnceLock<String>,
}

pub(super) fn fresh_id() -> String {
    format!("eval-{}", HEXLOWER.encode(&wardroom_raft::random::<12>()))
}

pub(super) fn has_ended(task: &Value) -> bool {
    matches!(text(task, "state"), "done" | "failed" | "cancelled")
}

pub(super) fn tokens_of(reply: &Value) -> u64 {
    ["input_tokens", "output_tokens"].iter().filter_map(|it| reply["usage"][it].as_u64()).sum()
}

impl Session {
    pub(super) fn new(client: Client) -> Self {
        Self { client, halted: CancellationToken::new(), cause: OnceLock::new() }
    }

    /// Ends the runs under way, and lets no more begin. The first cause stands.
    pub(super) fn halt(&self, cause: String) {
        self.cause.get_or_init(|| cause);
        self.halted.cancel();
    }

    /// Does `work`, unless everything is halted first.
    pub(super) async fn unless_halted<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let done = self.halted.run_until_cancelled(work).await;
        done.unwrap_or_else(|| Err(anyhow::Error::msg(self.cause.get().cloned().unwrap_or_default())))
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder) -> anyhow::Result<Value> {
        let mut pauses = PAUSES_MS.into_iter().map(Duration::from_millis);
        loop {
            let error = match self.client.json(request()).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let is_passing = error.is::<Lost>() || code(&error).is_some_and(|code| PASSING.contains(&code));
            if let Some(pause) = pauses.next().filter(|_| is_passing) {
                tokio::time::sleep(pause).await;
                continue;
            }
            if error.is::<Lost>() || matches!(code(&error), Some("unauthorized" | "no_quorum")) {
                self.halt(format!("{error:#}"));
            }
            return Err(error);
        }
    }

    pub(super) async fn get(&self, segments: &[&str], query: &[(&str, &str)]) -> anyhow::Result<Value> {
        self.send(|| self.client.request(Method::GET, segments).query(query)).await
    }

    /// Every try has the same idempotency key, so a turn is never taken twice.
    pub(super) async fn post(&self, segments: &[&str], body: &Value) -> anyhow::Result<Value> {
        let key = fresh_id();
        self.send(|| self.client.request(Method::POST, segments).header("Idempotency-Key", &key).json(body)).await
    }

    pub(super) async fn items(&self, segments: &[&str], query: &[(&str, &str)]) -> anyhow::Result<Vec<Value>> {
        let (mut items, mut page) = (Vec::new(), self.get(segments, query).await?);
        loop {
            items.extend(each(&page, "items").cloned());
            let Some(next) = page["next"].as_str() else { return Ok(items) };
            page = self.get(segments, &[query, &[("cursor", next)]].concat()).await?;
        }
    }

    /// Cancels a user's unfinished tasks, and then deletes their conversations, which those tasks could still write to.
    pub(super) async fn clear_up(&self, user: &str) -> anyhow::Result<()> {
        let theirs = [("user", user)];
        for _ in 0..SWEEPS_MAX {
            let mut open = self.items(&["tasks"], &theirs).await?;
            open.retain(|task| !has_ended(task));
            if open.is_empty() {
                break;
            }
            for task in &open {
                // What a live workflow has done is taken back.
                let cancel = || self.client.request(Method::POST, &["tasks", text(task, "id"), "cancel"]);
                self.send(|| cancel().json(&json!({ "undo": true }))).await?;
            }
        }
        for conversation in self.items(&["conversations"], &theirs).await? {
            let request = self.client.request(Method::DELETE, &["conversations", text(&conversation, "id")]);
            self.client.send(request.query(&theirs)).await?;
        }
        Ok(())
    }
}
