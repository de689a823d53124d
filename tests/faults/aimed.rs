//! Faults that stage a moment which chance would seldom find.
//!
//! They assert only progress. Whatever else goes wrong in them is found by the same checks as in any other round.

use anyhow::Context;
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::api::{Api, FIRST_TRY, Request, eventually};
use crate::clients::submission;
use crate::history::text;
use crate::net::{Link, NARROW_BYTES, fresh_address};
use crate::trial::Trial;
use crate::world::{WORK_ROOMS, work_room};

pub(crate) const GOAL_BYTES_MAX: usize = 256 << 10;
/// A node keeps at most 64 MiB of log, so this many of the largest goals leave any earlier entry purged.
const WRITES_PAST_PURGE: usize = 272;

pub(crate) fn noise(rng: &mut Rng, bytes: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(bytes).collect()
}

/// Makes a network `ballast` with one task that waits for ever, for want of budget, and returns that task's id.
///
/// Tasks that depend on it are stored and never run.
pub(crate) async fn anchor(api: &Api) -> anyhow::Result<String> {
    let nowhere = format!("http://{}", fresh_address());
    let file = json!({
        "network": "ballast", "embeddings": "none", "budget": { "tokens": 1, "per": "total" },
        "models": { "default": { "provider": "openai", "base_url": nowhere, "model": "never called" } },
    });
    api.ok(&Request::new(Method::PUT, "/v1/networks/ballast", Some(file))).await?;
    let task =
        api.ok(&Request::post("/v1/tasks", json!({ "room": "ballast/home/lobby", "goal": "Wait." }), "anchor")).await?;
    Ok(text(&task["id"]).to_owned())
}

pub(crate) fn blocked_task(anchor: &str, goal: &str, once: &str) -> Request {
    Request::post("/v1/tasks", json!({ "room": "ballast/home/lobby", "goal": goal, "depends_on": [anchor] }), once)
}

impl Trial {
    /// The API without one node, so that no time is lost on it.
    fn avoiding(&self, name: &str) -> Api {
        let others = self.cluster.nodes.values().map(|node| node.door.clone()).filter(|door| door.name != name);
        let api = self.cluster.api.through(&self.cluster.api.any());
        *api.doors.lock() = others.collect();
        api
    }

    /// A host is paused while its model is answering for two tasks. It wakes with replies that tell it to pay, when
    /// its successor has paid for both, finished one, and is still at work on the other.
    pub(crate) async fn pause_in_model_call(&mut self, rng: &mut Rng) -> anyhow::Result<()> {
        let (room, mut clients) = (work_room(rng.usize(..WORK_ROOMS)), self.clients.clone());
        let (finished, open) = (clients.label("pay"), clients.label("pay"));
        let (mut first_calls, mut last_call) =
            ([self.world.hold(&finished, 0), self.world.hold(&open, 0)], self.world.hold(&open, 1));
        let asked = async {
            let (id, _) = (clients.submit(&room, &finished).await?, clients.submit(&room, &open).await?);
            for call in &mut first_calls {
                (&mut call.reached).await.ok()?;
            }
            Some(id)
        };
        let id = eventually("the model is asked about two tasks", asked).await?.context("a task was refused")?;
        let placement = clients.api.ok(&Request::get(format!("/v1/rooms/{room}"))).await?;
        let host = placement["node"].as_str().context("a room with running tasks has no host")?;

        self.cluster.signal(host, Signal::STOP)?;
        clients.api = self.avoiding(host);
        eventually("a paused host's task finishes elsewhere", clients.await_end(&id)).await?;
        eventually("a paused host's task goes on elsewhere", &mut last_call.reached).await??;
        drop(first_calls);
        self.cluster.signal(host, Signal::CONT)?;
        self.cluster.settle().await?;
        // A harmless node does nothing that could be waited for, so it is simply given a moment.
        sleep(FIRST_TRY / 4).await;
        Ok(())
    }

    /// The leader takes a write that cannot reach its followers, though its heartbeats do. It is then killed, and they
    /// go on without the write.
    pub(crate) async fn kill_with_write_in_flight(&mut self, leader: &str) -> anyhow::Result<()> {
        let (door, others) = (self.cluster.node(leader).door.clone(), self.cluster.names(|it| it.door.name != leader));
        let goal = format!("{}\n{}", self.clients.label("say"), noise(&mut Rng::new(), 2 * NARROW_BYTES));
        let (action, request) = submission(&work_room(0), &goal);
        others.iter().for_each(|other| self.cluster.net.set(leader, other, Link::Narrow));
        self.cluster.api.perform(&door, action, &request, FIRST_TRY / 2).await;
        others.iter().for_each(|other| self.cluster.net.set(leader, other, Link::Reset));
        self.cluster.kill(leader)?;
        self.prove_progress(self.avoiding(leader)).await
    }

    /// A node is down while the log moves on so far that only a snapshot can bring it back.
    pub(crate) async fn lag_past_purge(&mut self, leader: &str, rng: &mut Rng) -> anyhow::Result<()> {
        let laggard = self.pick(rng, |node| node.door.name != leader);
        self.cluster.kill(&laggard)?;
        let api = self.cluster.api.through(&self.cluster.nodes[leader].door);
        let task = api.ok(&blocked_task(&anchor(&api).await?, "Be rewritten.", "rewritten")).await?;
        // Rewriting one goal grows the log and not the state, which keeps later rounds quick.
        let change = json!({ "goal": noise(rng, GOAL_BYTES_MAX) });
        let rewrite = Request::new(Method::PATCH, format!("/v1/tasks/{}", text(&task["id"])), Some(change));
        let writes = stream::iter(0..WRITES_PAST_PURGE).map(|_| api.ok(&rewrite)).buffer_unordered(2);
        writes.try_for_each(async |_| Ok(())).await
    }
}
