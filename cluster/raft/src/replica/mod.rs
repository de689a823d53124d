//! The handle that the rest of the node writes and reads through.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use openraft::async_runtime::WatchReceiver;
use tokio::sync::Semaphore;
use tokio_util::sync::DropGuard;
use wardroom_state::{Blob, BlobId, CHUNK_BYTES, Command, Event, NetworkId, NodeId, Outcome, Proposal, Refusal};
use wardroom_state::{StoreError, Time};
use wardroom_telemetry::Span;
use wardroom_telemetry::metrics::METRICS;

use crate::core::{Core, threads};
use crate::proposal::Fate;
use crate::types::Encoded;
use crate::{Folder, Inbox, OpenError, Settings, View, Watch};

mod cluster;
mod vitals;

pub use self::vitals::Vitals;

/// How long a request waits for a leader and a quorum.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);
/// Larger values go through the log in chunks.
const PROPOSAL_BYTES_MAX: usize = 8 << 20;
/// How much may be on its way into the log for clients, and the least that one write counts for.
const UNDER_WAY_BYTES_MAX: usize = 64 << 20;
const WRITE_BYTES_MIN: usize = 8 << 10;

/// The time by this node's clock.
pub fn now() -> Time {
    Time::default().after(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// Bytes from the system's secure generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    bytes
}

/// Why a read or a write gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplicaError {
    /// The command broke a rule, and changed nothing.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// No quorum answered in time. A write may still take effect.
    #[error("{0}")]
    Unavailable(String),
    /// The write was not tried.
    #[error("this node has too many writes under way")]
    Overloaded,
    /// This node's store could not be read.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// This node's member of the Raft group. Clones share it, and it stops with the last of them.
#[derive(Clone)]
pub struct Replica {
    pub(crate) core: Arc<Core>,
    /// None for a [`patient`](Self::patient) one.
    under_way: Option<Arc<Semaphore>>,
    _open: Arc<DropGuard>,
}

impl Replica {
    /// Opens a data folder, or makes one, for a node that takes no peers. It returns once that is ready.
    pub async fn open(path: &Path) -> Result<Self, OpenError> {
        let replica = Self::start(Folder::open(path)?, Settings::default()).await?;
        replica.ready().await;
        Ok(replica)
    }

    /// Starts a node. It does not wait for a quorum.
    pub async fn start(folder: Folder, settings: Settings) -> Result<Self, OpenError> {
        let path = folder.path.clone();
        let failed = |cause| OpenError::Failed { path: path.clone(), cause };
        let core = threads().spawn(Core::start(folder, settings)).await.map_err(io::Error::from).flatten();
        let core = core.map_err(failed)?;
        let _open = Arc::new(core.closed.clone().drop_guard());
        core.spawn(|core| Box::pin(core.keep_pulse()));
        core.spawn(|core| Box::pin(core.keep_storing()));
        core.spawn(|core| Box::pin(core.keep_bundling()));
        let search = core.first_search().await.map_err(OpenError::Refused)?;
        if core.membership().voter_ids().eq([core.id]) && core.leader().is_none() {
            // A sole voter has nobody to wait for.
            core.raft.trigger().elect(false).await.map_err(|error| failed(io::Error::other(error)))?;
        }
        core.spawn(|core| Box::pin(core.keep_barrier()));
        core.spawn(|core| Box::pin(core.steward()));
        core.spawn(|core| Box::pin(core.compact()));
        if core.link.me.address.is_some() {
            core.spawn(|core| Box::pin(core.keep_searching(search)));
        }
        Ok(Self { core, under_way: Some(Arc::new(Semaphore::new(UNDER_WAY_BYTES_MAX))), _open })
    }

    /// A handle that waits for a quorum however long that takes, and is never turned away.
    ///
    /// It is for work that was admitted earlier and that no client waits on, such as recording what a tool has done.
    pub fn patient(&self) -> Self {
        Self { under_way: None, ..self.clone() }
    }

    /// This node's identity.
    pub fn id(&self) -> NodeId {
        self.core.id
    }

    /// Commits a command, once, and returns when it is durable and applied here.
    pub fn write(&self, command: Command) -> impl Future<Output = Result<Outcome, ReplicaError>> {
        // Boxed, since it is large, and its callers spend most of their lives waiting for other things.
        Box::pin(async move {
            let (span, name, _timer) = (Span::start("raft commit"), command.name(), METRICS.commit_time.start_timer());
            span.set("wardroom.command", name);
            let written = self.commit(command).await;
            let verdict = vitals::verdict(&written);
            METRICS.writes.with_label_values(&[name, verdict]).inc();
            written.inspect_err(|error| span.fail(verdict, error))
        })
    }

    async fn commit(&self, command: Command) -> Result<Outcome, ReplicaError> {
        let bytes = wardroom_state::encode(&Proposal { at: now(), command });
        if bytes.len() > PROPOSAL_BYTES_MAX {
            return Err(Refusal::Invalid("the change is too large to store").into());
        }
        let weight = bytes.len().max(WRITE_BYTES_MIN) as u32;
        let place = self.under_way.as_ref().map(|under_way| under_way.try_acquire_many(weight));
        let _place = place.transpose().map_err(|_| ReplicaError::Overloaded)?;
        // An entry that cannot be read back would stop every replica for good.
        let decoded = wardroom_state::decode(&bytes).map_err(|error| {
            tracing::error!(%error, "refused a command that would not read back");
            Refusal::Invalid("the change holds a value that cannot be stored")
        })?;
        let fate = self.in_time(self.core.propose(Encoded::new(bytes), Some(decoded))).await.map_err(|error| {
            ReplicaError::Unavailable(format!(
                "{error}; the write may still apply, so repeat it under the same Idempotency-Key"
            ))
        });
        match fate? {
            Fate::Applied(outcome) => Ok(outcome?),
            Fate::Checkpoint(_) => Ok(Outcome::Done),
        }
    }

    /// A view that holds every write acknowledged, by any node, before this call.
    pub async fn read(&self) -> Result<View, ReplicaError> {
        let (_span, _timer) = (Span::start("raft read"), METRICS.read_time.start_timer());
        self.in_time(self.core.pass_barrier()).await.map(|()| self.view())
    }

    /// What this node has applied so far: at least as new as any earlier [`read`](Self::read) or write of its own.
    pub fn view(&self) -> View {
        self.core.view()
    }

    /// How far this node has applied the log.
    pub fn applied(&self) -> u64 {
        self.core.machine.applied_index()
    }

    /// Returns once this node has applied as much as another had.
    pub async fn reach(&self, applied: u64) -> Result<(), ReplicaError> {
        self.in_time(self.core.reach(applied)).await
    }

    /// Starts watching for an event.
    pub fn watch(&self, event: Event) -> Watch {
        self.core.machine.watchers.watch(event)
    }

    /// Starts collecting every event that is `wanted`.
    pub fn subscribe(&self, wanted: fn(&Event) -> bool) -> Arc<Inbox> {
        self.core.machine.watchers.subscribe(wanted)
    }

    /// Uploads a large value in chunks, for a later command to adopt.
    pub async fn upload(&self, network: NetworkId, bytes: &[u8]) -> Result<Blob, ReplicaError> {
        let id = BlobId::new(network, now(), random());
        // Even an empty value has one chunk, so that there is an upload to adopt.
        let chunks = bytes.chunks(CHUNK_BYTES).chain(bytes.is_empty().then_some(bytes));
        let mut blob = Blob { id, chunks: 0 };
        for chunk in chunks {
            self.write(Command::PutChunk { blob: id, index: blob.chunks, bytes: chunk.to_vec().into() }).await?;
            blob.chunks += 1;
        }
        Ok(blob)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Option<T>>) -> Result<T, ReplicaError> {
        let done = match self.under_way {
            Some(_) => tokio::time::timeout(PATIENCE, work).await.map_err(|_| self.no_quorum())?,
            None => work.await,
        };
        done.ok_or_else(|| ReplicaError::Unavailable("this node had fallen far behind its cluster".into()))
    }

    fn no_quorum(&self) -> ReplicaError {
        let (seconds, why) = (PATIENCE.as_secs(), self.core.explain_silence());
        ReplicaError::Unavailable(format!("no quorum answered within {seconds} s: {why}"))
    }

    /// Returns once this node has been without a quorum for as long as a request waits for one.
    pub async fn adrift(&self) -> ReplicaError {
        drop(self.core.adrift.subscribe().wait_for(|&adrift| adrift).await);
        self.no_quorum()
    }

    /// Returns, with the reason, once the node must exit: after a storage fault, or because its cluster will not have it.
    pub async fn stopped(&self) -> String {
        let (mut metrics, mut expelled) = (self.core.raft.server_metrics(), self.core.expelled.subscribe());
        let failed = async { while metrics.changed().await.is_ok() {} };
        tokio::select! {
            Ok(reason) = expelled.wait_for(Option::is_some) => reason.clone().unwrap_or_default(),
            () = failed => {
                let cause = self.core.raft.metrics().borrow_watched().running_state.clone().err();
                let cause = cause.map_or("consensus stopped".into(), |cause| cause.to_string());
                format!("the node stopped to protect its data: {cause}")
            }
        }
    }

    /// Stops taking part. Nothing depends on this being called: every acknowledged write is already on disk.
    pub async fn shutdown(&self) {
        self.core.closed.cancel();
        if let Err(error) = self.core.raft.shutdown().await {
            tracing::warn!(%error, "consensus did not stop cleanly");
        }
    }
}
