//! A network's live work: tracking its entities and ticking its live agents.
//!
//! One node at a time does all of it, in one task, the network's stage. So an agent senses without a message or a lock,
//! and an entity's exit and entry are one decision. The stage is placed and fenced as a room is. It holds positions only
//! in memory; all else it can rebuild from the state, so it may be restarted or moved at any time.

mod brain;
mod cast;
mod census;
mod deed;
mod outbox;
mod recorder;
mod stage;
mod tracker;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use wardroom_raft::ReplicaError;
use wardroom_state::{Event, Grant, NetworkId, Refusal, StoreError};
use wardroom_telemetry::metrics::METRICS;

pub use self::census::{Census, Cursor, Seen};
pub use self::tracker::Fix;
#[cfg(test)]
pub(crate) use self::tracker::Tracker;
use crate::tree::Context;
use crate::{Layout, Tree};

/// Requests that wait for one stage. Each has passed the gateway's limit on bodies.
const CALLS_MAX: usize = 4096;
const PAUSE_FIRST: Duration = Duration::from_millis(100);
const PAUSE_MAX: Duration = Duration::from_secs(5);

/// What can be asked of a network's stage.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveRequest {
    /// To take these positions, in order.
    Fixes(Arc<[Fix]>),
    /// To forget an entity.
    Forget(String),
    /// Who is where.
    Census(Census),
}

/// A stage's answer.
#[derive(Default, Serialize, Deserialize)]
pub struct LiveReply {
    /// How many fixes were taken, or entities forgotten. Their events are committed.
    pub accepted: usize,
    /// What a census found.
    pub seen: Vec<Seen>,
}

struct Call {
    /// The sender's, which the stage must have caught up with.
    layout: Arc<Layout>,
    grant: Arc<Grant>,
    /// None asks only that the recording be written out.
    request: Option<LiveRequest>,
    reply: oneshot::Sender<Result<LiveReply, Refusal>>,
}

/// The stages that run on this node.
pub(crate) struct Stages {
    doors: Mutex<HashMap<NetworkId, mpsc::Sender<Call>>>,
    tasks: Mutex<JoinSet<()>>,
    recordings: PathBuf,
}

impl Stages {
    pub(crate) fn new(recordings: PathBuf) -> Self {
        Self { doors: Mutex::default(), tasks: Mutex::default(), recordings }
    }

    /// Returns once they have seen that the node is draining, and have written what they had.
    pub(crate) async fn finish(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        while tasks.join_next().await.is_some() {}
    }

    pub(crate) fn kill(&self) {
        self.tasks.lock().abort_all();
    }

    fn folder(&self, network: NetworkId) -> PathBuf {
        self.recordings.join(network.0.to_string())
    }
}

fn is_host(context: &Context, network: NetworkId) -> Result<bool, StoreError> {
    let is_there = context.replica.view().network(network)?.is_some();
    Ok(is_there && !context.draining.is_cancelled() && context.epoch(network.stage())?.is_some())
}

/// The way to a network's stage, which is started if it is not running.
fn door(context: &Arc<Context>, network: NetworkId) -> mpsc::Sender<Call> {
    let mut doors = context.stages.doors.lock();
    doors.retain(|_, door| !door.is_closed());
    let open = || {
        let (door, calls) = mpsc::channel(CALLS_MAX);
        let mut tasks = context.stages.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(supervise(Arc::clone(context), network, calls));
        door
    };
    doors.entry(network).or_insert_with(open).clone()
}

/// Runs a stage for as long as this node is its host and it has work, afresh after each failure.
async fn supervise(context: Arc<Context>, network: NetworkId, mut calls: mpsc::Receiver<Call>) {
    let mut pause = PAUSE_FIRST;
    while is_host(&context, network).unwrap_or(false) {
        let began = tokio::time::Instant::now();
        let cause = match AssertUnwindSafe(stage::run(&context, network, &mut calls)).catch_unwind().await {
            Ok(Ok(())) => return,
            // If it has come back meanwhile, it is claimed again.
            Ok(Err(ReplicaError::Refused(Refusal::Moved | Refusal::RoomRemoved))) => None,
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("it panicked".into()),
        };
        let Some(cause) = cause else { continue };
        METRICS.restarts.with_label_values(&["live"]).inc();
        tracing::error!(network = network.0, cause, "a network's live work failed, and is taken up again");
        pause = if began.elapsed() > PAUSE_MAX { PAUSE_FIRST } else { PAUSE_MAX.min(pause * 2) };
        tokio::time::sleep(pause).await;
    }
}

/// Starts the stages that have come to this node with entities in them, and deletes removed networks' recordings.
pub(crate) async fn keep(context: &Arc<Context>) {
    let events =
        context.replica.subscribe(|event| matches!(event, Event::Stage(_) | Event::Networks | Event::Replaced));
    drop(context.replica.read().await);
    loop {
        if let Err(error) = attend(context).await {
            tracing::error!(%error, "cannot find the networks that have live work");
        }
        events.take().await;
    }
}

async fn attend(context: &Arc<Context>) -> Result<(), StoreError> {
    let networks: Vec<_> = context.replica.view().networks()?.into_iter().map(|network| network.id).collect();
    for &network in &networks {
        let is_running = context.stages.doors.lock().get(&network).is_some_and(|door| !door.is_closed());
        if !is_running && is_host(context, network)? && context.replica.view().presences(network).next().is_some() {
            door(context, network);
        }
    }
    let replica = context.replica.clone();
    let is_gone = move |network| replica.view().network(network).is_ok_and(|record| record.is_none());
    recorder::clear_out(context.stages.recordings.clone(), is_gone).await;
    Ok(())
}

impl Tree {
    /// Asks a network's stage, for a key with this grant. It is refused as moved unless this node is the host.
    pub async fn live(
        &self,
        layout: Arc<Layout>,
        grant: Grant,
        request: LiveRequest,
    ) -> Result<LiveReply, ReplicaError> {
        if !is_host(&self.context, layout.id())? {
            return Err(Refusal::Moved.into());
        }
        let ((reply, answer), door) = (oneshot::channel(), door(&self.context, layout.id()));
        match door.try_send(Call { layout, grant: grant.into(), request: Some(request), reply }) {
            Err(mpsc::error::TrySendError::Full(_)) => Err(ReplicaError::Overloaded),
            _ => Ok(answer.await.unwrap_or(Err(Refusal::Moved))?),
        }
    }

    /// What this node has recorded of a network's ticks, oldest first, in pieces that end with a line.
    pub async fn recording(&self, layout: Arc<Layout>) -> impl Stream<Item = std::io::Result<Vec<u8>>> + use<> {
        let (stages, network) = (&self.context.stages, layout.id());
        let ((reply, written), door) = (oneshot::channel(), stages.doors.lock().get(&network).cloned());
        door.into_iter().zip([Call { layout, grant: Grant::ROOT.into(), request: None, reply }]).for_each(
            |(door, call)| {
                drop(door.try_send(call));
            },
        );
        drop(tokio::time::timeout(PAUSE_MAX, written).await);
        recorder::read(stages.folder(network))
    }
}
