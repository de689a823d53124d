//! The way into a node's actors.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorRef};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wardroom_models::{Embedder, Model, ModelError};
use wardroom_raft::{Replica, ReplicaError};
use wardroom_space::{Embeddings, ModelSettings, RoomIx};
use wardroom_state::{NetworkId, RoomId, StoreError};
use wardroom_telemetry::Trace;
use wardroom_tools::Tools;

use crate::agent::Starting;
use crate::gate::Gates;
use crate::library::{self, Findings, IndexError, Library, Search};
use crate::live::Stages;
use crate::mail::{Address, Mail, Work};
use crate::supervisor::{Level, Supervisor};
use crate::trail::Trail;
use crate::turn::Ticket;
use crate::{Catalog, Layout, TurnError, TurnEvent, TurnRequest, janitor};

/// Turns a network's model settings into a model. The node provides it, since it holds the secrets.
pub trait Models: Send + Sync {
    /// The model that `network` calls `name`. It is asked for on every turn, so it should be cached.
    fn model(&self, network: NetworkId, name: &str, settings: &ModelSettings) -> Result<Arc<dyn Model>, ModelError>;

    /// The network's embedding model, unless it has none. It should be cached too.
    fn embedder(&self, network: NetworkId, settings: &Embeddings) -> Result<Option<Arc<dyn Embedder>>, ModelError>;
}

/// How much the actors take on.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Turns running or queued on the node. This bounds every mailbox.
    pub node_turns: usize,
    /// Turns running or queued in one room, so that one room cannot take all of the node's.
    pub room_turns: usize,
    /// Turns queued behind a conversation's running one.
    pub conversation_turns: usize,
    /// Tasks running on the node. Rooms take turns at these places.
    pub node_tasks: u32,
    /// How long a room's actor stays with nothing to do.
    pub room_idle: Duration,
    /// The most that is kept on disk of one network's live ticks.
    pub recording_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            node_turns: 16_384,
            room_turns: 2048,
            conversation_turns: 64,
            node_tasks: 1024,
            room_idle: Duration::from_secs(300),
            recording_bytes: 256 << 20,
        }
    }
}

/// What every actor shares.
pub(crate) struct Context {
    /// It is patient, so a step that has been taken is recorded however long the quorum is away.
    pub(crate) replica: Replica,
    pub(crate) catalog: Catalog,
    pub(crate) models: Arc<dyn Models>,
    pub(crate) tools: Arc<dyn Tools>,
    pub(crate) starting: Starting,
    pub(crate) gates: Gates,
    pub(crate) library: Library,
    pub(crate) stages: Stages,
    pub(crate) limits: Limits,
    /// The node's places for turns.
    admission: Arc<Semaphore>,
    /// Set when the node is stopping, so that tasks stop at their next step.
    pub(crate) draining: CancellationToken,
    #[cfg(test)]
    pub(crate) fuse: crate::tests::Fuse,
}

impl Context {
    /// The rooms of a network that have work for an actor on this node.
    pub(crate) async fn busy_rooms(&self, network: NetworkId) -> Result<Vec<Address>, ReplicaError> {
        let (view, mut busy) = (self.replica.view(), Vec::new());
        for room in view.busy_rooms(network)? {
            busy.extend(view.needs_actor(room, self.replica.id())?.then_some(room));
        }
        let layout = if busy.is_empty() { None } else { self.catalog.layout(network).await? };
        let Some(layout) = layout else { return Ok(Vec::new()) };
        Ok(busy.iter().filter_map(|room| Some(Address::of(&layout, layout.find_room(room.number)?))).collect())
    }

    /// Whether any person is waiting for an answer from this node.
    pub(crate) fn has_turns(&self) -> bool {
        self.admission.available_permits() < self.limits.node_turns
    }

    /// A room's epoch, if this node hosts it.
    pub(crate) fn epoch(&self, room: RoomId) -> Result<Option<u64>, StoreError> {
        let placement = self.replica.view().placement(room)?;
        Ok(placement.filter(|placement| placement.node == self.replica.id()).map(|placement| placement.epoch))
    }

    /// A room's path, for the log.
    pub(crate) async fn path(&self, room: RoomId) -> Option<String> {
        self.catalog.layout(room.network).await.ok()??.path_of(room.number)
    }
}

/// A node's actors. Dropping it stops them.
pub struct Tree {
    pub(crate) root: ActorRef<Mail>,
    pub(crate) context: Arc<Context>,
    pub(crate) janitor: JoinHandle<()>,
}

impl Tree {
    /// Starts the root and, once there is a quorum, the rooms that were left with unfinished work.
    ///
    /// Search indexes and recordings are kept under the folder `data`.
    pub async fn start(
        replica: Replica,
        data: &Path,
        models: Arc<dyn Models>,
        tools: Arc<dyn Tools>,
        limits: Limits,
    ) -> Result<Self, ReplicaError> {
        let replica = replica.patient();
        let context = Arc::new(Context {
            catalog: Catalog::new(replica.clone()),
            library: Library::new(data.join("index"), replica.id()),
            stages: Stages::new(data.join("recordings")),
            admission: Arc::new(Semaphore::new(limits.node_turns)),
            replica,
            models,
            tools,
            starting: Starting::default(),
            gates: Gates::new(limits.node_tasks),
            limits,
            draining: CancellationToken::new(),
            #[cfg(test)]
            fuse: crate::tests::Fuse::default(),
        });
        let root = Supervisor { level: Level::Node, parent: None, context: Arc::clone(&context) };
        let (root, _) = Actor::spawn(None, root, ()).await.map_err(|e| ReplicaError::Unavailable(e.to_string()))?;
        let janitor = tokio::spawn(janitor::run(Arc::clone(&context), root.clone()));
        Ok(Self { root, janitor, context })
    }

    /// The networks' layouts.
    pub fn catalog(&self) -> &Catalog {
        &self.context.catalog
    }

    /// Searches what a room knows.
    pub async fn search(&self, search: Search<'_>) -> Result<Findings, IndexError> {
        library::passages(&self.context, search).await
    }

    /// Returns once this node's keyword index has all of a network's documents that the node has applied.
    pub async fn index(&self, network: NetworkId) -> Result<(), IndexError> {
        library::catch_up(&self.context, network).await
    }

    /// Sends a turn to its room, which this node should host, to be traced under `trace`. Dropping the receiver stops the turn.
    pub fn submit(
        &self,
        layout: &Layout,
        room: RoomIx,
        request: TurnRequest,
        trace: Trace,
    ) -> Result<mpsc::UnboundedReceiver<TurnEvent>, TurnError> {
        let _admission =
            Arc::clone(&self.context.admission).try_acquire_owned().map_err(|_| TurnError::Overloaded("node"))?;
        let (events, receiver) = mpsc::unbounded_channel();
        let TurnRequest { turn, once, stream } = request;
        let ticket = Ticket { turn, once, stream, events, trail: Trail::new(trace), _admission };
        self.deliver(Address::of(layout, room), Work::Turn(Box::new(ticket)));
        Ok(receiver)
    }

    pub(crate) fn deliver(&self, address: Address, work: Work) {
        // If the root is gone, the dropped turn tells its caller so, and `stopped` tells the node.
        let _ = self.root.cast(Mail::Deliver(address, work));
    }

    /// Starts no more work, and returns once turns have ended and tasks have reached the end of a step and let go.
    pub async fn drain(&self) {
        self.context.draining.cancel();
        let Limits { node_tasks, node_turns, .. } = self.context.limits;
        let turns = self.context.admission.acquire_many(node_turns.try_into().unwrap_or(u32::MAX));
        drop(tokio::join!(self.context.gates.slots.acquire_many(node_tasks), turns, self.context.stages.finish()));
    }

    /// Returns if the root actor stops. Nothing supervises it, so the node must then exit.
    pub async fn stopped(&self) {
        let _ = self.root.wait(None).await;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.janitor.abort();
        self.context.stages.kill();
        self.root.kill();
    }
}
