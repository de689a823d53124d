//! Carries a turn to its room's host, on this node or another, and its events back.
//!
//! Until a turn has begun, nothing has come of it, so it follows its room through a move or a failover by itself. It
//! keeps its id meanwhile, so a copy that did begin is found and not repeated. Once it has begun, losing its host is an
//! error for its sender to repeat.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::Instant;
use wardroom_raft::{Channel, Replica, ReplicaError, Watch};
use wardroom_space::RoomIx;
use wardroom_state::{CallOutcome, Command, Event, Health, NodeId, Refusal, RoomId, RunId, RunState};
use wardroom_telemetry::{Span, Trace};
use wardroom_tree::{Answer, Layout, TurnError, TurnEvent, TurnRequest};

use super::{Problem, Service};

pub(super) const SERVICE: &str = "turn";
/// How long a turn waits for its room to have a host that answers. A failover takes much less.
pub(super) const HOST_WITHIN: Duration = Duration::from_secs(6);
const HANG_UP_WITHIN: Duration = Duration::from_secs(2);
pub(super) const PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Forwarded {
    /// How far the gateway had applied the log. The host must see all that the gateway did.
    applied: u64,
    /// The span of the hop, as W3C's headers.
    traceparent: String,
    tracestate: String,
    request: TurnRequest,
}

/// The progress of a turn, as it passes between nodes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Relayed {
    Begun,
    Text(String),
    Tool {
        id: String,
        name: String,
        outcome: Option<CallOutcome>,
    },
    Done(Answer),
    Repeated(RunId),
    Failed(Problem),
    /// The node that was asked is not the room's host.
    Moved,
    /// The host is out of reach, or the turn was taken from it.
    Lost,
}

/// Where a turn's events come from. Dropping it stops the turn.
pub(super) enum Relay {
    Here { replica: Replica, run: RunId, events: mpsc::UnboundedReceiver<TurnEvent> },
    There { replica: Replica, host: NodeId, nodes: Watch, channel: Channel, hop: Span },
    Replay(VecDeque<Relayed>),
}

pub(super) fn is_down(replica: &Replica, node: NodeId) -> bool {
    replica.view().node(node).is_ok_and(|node| node.is_none_or(|node| node.health == Health::Down))
}

/// Returns once a node is taken for dead. One that is paused gives no other sign for a while.
pub(super) async fn goes_down(replica: &Replica, nodes: &mut Watch, node: NodeId) {
    loop {
        nodes.changed().await;
        if is_down(replica, node) {
            return;
        }
    }
}

impl Relay {
    pub(super) async fn next(&mut self) -> Relayed {
        match self {
            Self::Here { replica, run, events } => tokio::select! {
                biased;
                event = events.recv() => relayed(replica, *run, event),
                error = replica.adrift() => Relayed::Failed(error.into()),
            },
            Self::There { replica, host, nodes, channel, hop } => {
                let event = tokio::select! {
                    biased;
                    event = channel.expect() => event.unwrap_or(Relayed::Lost),
                    () = goes_down(replica, nodes, *host) => Relayed::Lost,
                };
                if matches!(event, Relayed::Lost) {
                    hop.fail("host_lost", "");
                }
                event
            }
            Self::Replay(events) => events.pop_front().unwrap_or(Relayed::Lost),
        }
    }
}

fn relayed(replica: &Replica, run: RunId, event: Option<TurnEvent>) -> Relayed {
    let was_cancelled =
        || replica.view().run(run).is_ok_and(|run| run.is_none_or(|run| run.state == RunState::Cancelled));
    match event {
        Some(TurnEvent::Begun) => Relayed::Begun,
        Some(TurnEvent::Text(text)) => Relayed::Text(text),
        Some(TurnEvent::Tool { id, name, outcome }) => Relayed::Tool { id, name, outcome },
        Some(TurnEvent::Done(answer)) => Relayed::Done(answer),
        Some(TurnEvent::Repeated(run)) => Relayed::Repeated(run),
        Some(TurnEvent::Failed(error)) => match error {
            TurnError::Replica(ReplicaError::Refused(Refusal::Moved)) => Relayed::Moved,
            TurnError::Replica(ReplicaError::Refused(Refusal::Fenced)) if !was_cancelled() => Relayed::Lost,
            error => Relayed::Failed(error.into()),
        },
        None => Relayed::Failed(
            Problem::unavailable("room_restarted", "the room failed during this turn and is being restarted")
                .with_hint("send the message again, under the same Idempotency-Key"),
        ),
    }
}

impl Service {
    /// Gives a turn to its room's host, and returns its first event with the source of the rest.
    pub(super) async fn dispatch(
        &self,
        layout: &Layout,
        room: RoomIx,
        request: TurnRequest,
    ) -> Result<(Relayed, Relay), Problem> {
        let mut deadline = None;
        loop {
            let (mut nodes, host) = (self.replica.watch(Event::Nodes), self.host(layout.room_id(room)).await?);
            let mut relay = if host == self.replica.id() {
                self.submit(layout, room, request.clone(), Trace::current())?
            } else {
                let hop = Span::call(format!("hop {}", self.replica.view().node_name(host)?.unwrap_or_default()));
                let channel = tokio::select! {
                    channel = self.forward(host, hop.trace(), request.clone()) => channel.ok(),
                    () = goes_down(&self.replica, &mut nodes, host) => None,
                };
                if channel.is_none() {
                    hop.fail("host_lost", "");
                }
                let there = |channel| Relay::There { replica: self.replica.clone(), host, nodes, channel, hop };
                channel.map_or(Relay::Replay(VecDeque::new()), there)
            };
            match relay.next().await {
                // It may have waited long in its conversation's line, which is no reason to give up on it.
                Relayed::Moved => deadline = None,
                Relayed::Lost if Instant::now() < *deadline.get_or_insert(Instant::now() + HOST_WITHIN) => {
                    wardroom_telemetry::metrics::retried("turn");
                    tokio::time::sleep(PAUSE).await;
                }
                first => return Ok((first, relay)),
            }
            self.replica.read().await?;
        }
    }

    pub(super) async fn host(&self, room: RoomId) -> Result<NodeId, Problem> {
        if let Some(placement) = self.replica.view().placement(room)? {
            return Ok(placement.node);
        }
        self.replica.write(Command::PlaceRoom { room }).await?;
        Ok(self.replica.view().placement(room)?.ok_or(Refusal::RoomRemoved)?.node)
    }

    fn submit(&self, layout: &Layout, room: RoomIx, request: TurnRequest, trace: Trace) -> Result<Relay, Problem> {
        let run = request.turn.run;
        Ok(Relay::Here { replica: self.replica.clone(), run, events: self.tree.submit(layout, room, request, trace)? })
    }

    async fn forward(&self, host: NodeId, hop: Trace, request: TurnRequest) -> io::Result<Channel> {
        if is_down(&self.replica, host) {
            return Err(io::ErrorKind::HostUnreachable.into());
        }
        let mut channel = self.replica.call(host, SERVICE).await?;
        let (applied, traceparent, tracestate) = (self.replica.applied(), hop.traceparent(), hop.tracestate());
        channel.send(&Forwarded { applied, traceparent, tracestate, request }).await.map(|()| channel)
    }

    /// Runs a turn for another node's gateway, for as long as that listens.
    pub(super) async fn host_turn(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        let mut relay = match self.take_forwarded(channel.expect().await?).await {
            Ok(relay) => relay,
            Err(problem) => return channel.send(&Relayed::Failed(problem)).await,
        };
        loop {
            let event = tokio::select! {
                event = relay.next() => event,
                left = channel.expect() => return left,
            };
            channel.send(&event).await?;
            if !matches!(event, Relayed::Begun | Relayed::Text(_) | Relayed::Tool { .. }) {
                // Only the gateway's hanging up shows that the event has left this process, which may be about to exit.
                return tokio::time::timeout(HANG_UP_WITHIN, channel.expect()).await?;
            }
        }
    }

    async fn take_forwarded(&self, forwarded: Forwarded) -> Result<Relay, Problem> {
        let Forwarded { applied, traceparent, tracestate, request } = forwarded;
        self.replica.reach(applied).await?;
        let id = request.turn.origin.room;
        if self.replica.view().placement(id)?.is_none_or(|placement| placement.node != self.replica.id()) {
            return Ok(Relay::Replay([Relayed::Moved].into()));
        }
        let layout = self.tree.catalog().layout(id.network).await?.ok_or(Refusal::RoomRemoved)?;
        self.submit(
            &layout,
            layout.find_room(id.number).ok_or(Refusal::RoomRemoved)?,
            request,
            Trace::parse(&traceparent, &tracestate),
        )
    }
}
