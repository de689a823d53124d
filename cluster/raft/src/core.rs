//! What the parts of a replica share, and the tasks that they run.

use std::io;
use std::sync::{Arc, LazyLock, OnceLock};

use futures::future::BoxFuture;
use openraft::async_runtime::WatchReceiver;
use openraft::{Config, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use wardroom_state::{NodeId, State};

use crate::barrier::{Barrier, Solitude};
use crate::bundle::Outbox;
use crate::disk::Disk;
use crate::group::Phase;
use crate::log::LogStore;
use crate::machine::{MEMBERSHIP, Machine};
use crate::peer::{Caller, Channel, Link};
use crate::proposal::Taken;
use crate::replication::Network;
use crate::types::{AppliedMembership, Membership, Raft};
use crate::{Folder, Seeds, Settings, View, barrier, group, proposal, replication, transfer};

/// The threads of consensus and the link. There are two, so that one slow read of the log does not stop heartbeats.
pub(crate) fn threads() -> &'static Runtime {
    static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        // A stored value may be nested as deeply as its decoder allows, which takes more than the usual stack.
        builder.worker_threads(2).thread_name("consensus").thread_stack_size(8 << 20).enable_all();
        builder.build().expect("the system can start two threads")
    });
    &THREADS
}

/// Takes the conversations for services that are not this crate's own.
pub(crate) type Handler = Box<dyn Fn(&str, Channel) + Send + Sync>;

pub(crate) struct Core {
    pub(crate) id: NodeId,
    pub(crate) raft: Raft,
    pub(crate) machine: Machine,
    pub(crate) link: Arc<Link>,
    pub(crate) seeds: Seeds,
    pub(crate) barrier: Barrier,
    pub(crate) solitude: Arc<Solitude>,
    pub(crate) outbox: Outbox,
    pub(crate) taken: Mutex<Taken>,
    pub(crate) phase: watch::Sender<Phase>,
    /// Whether this node has been without a quorum for as long as a request waits for one.
    pub(crate) adrift: watch::Sender<bool>,
    /// Why this node must exit, if it must.
    pub(crate) expelled: watch::Sender<Option<String>>,
    pub(crate) handler: OnceLock<Handler>,
    /// Held while a snapshot is received and installed.
    pub(crate) receiving: tokio::sync::Mutex<()>,
    pub(crate) closed: CancellationToken,
    // Declared last, so that the folder stays locked until the database is closed.
    pub(crate) folder: Folder,
}

fn config(settings: &Settings) -> io::Result<Config> {
    let beat = u64::try_from(settings.heartbeat.as_millis()).map_err(io::Error::other)?;
    let config = Config {
        cluster_name: "wardroom".into(),
        // A follower waits for the longest of these and then for another, so a sync that stalls for half a second does
        // not look like a dead leader.
        heartbeat_interval: beat,
        election_timeout_min: 4 * beat,
        election_timeout_max: 6 * beat,
        enable_pre_vote: Some(true),
        // A leader that restored itself could serve reads older than ones it served before the restart.
        enable_leader_restore: Some(false),
        // Otherwise a follower whose disk was rolled back would make the leader panic.
        allow_log_reversion: Some(true),
        // The log is purged by its size, in `compaction`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    config.validate().map_err(io::Error::other)
}

impl Core {
    /// Opens the store and starts Raft. It must run on [`threads`].
    pub(crate) async fn start(folder: Folder, settings: Settings) -> io::Result<Arc<Self>> {
        let (id, store) = (folder.node, folder.store());
        let disk = Arc::new(tokio::task::spawn_blocking(move || Disk::open(&store)).await??);
        let stored = disk.snapshot().meta::<AppliedMembership>(MEMBERSHIP)?.unwrap_or_default();
        let link = Arc::new(Link::new(id, settings.member(stored.get_node(&id)), &settings)?);
        folder.cluster.map(|cluster| link.cluster.set(cluster));

        let (machine, network) = (Machine::new(Arc::clone(&disk))?, Network(Arc::clone(&link)));
        let log = LogStore::open(disk)?;
        let solitude = Arc::clone(&log.solitude);
        let raft = Raft::new(id, Arc::new(config(&settings)?), network, log, machine.clone());
        let (listener, seeds) = settings.peering.map(|peering| (peering.listener, peering.seeds)).unzip();
        let core = Arc::new(Self {
            id,
            raft: raft.await.map_err(io::Error::other)?,
            machine,
            link,
            seeds: seeds.unwrap_or_default(),
            barrier: Barrier::default(),
            solitude,
            outbox: Outbox::default(),
            taken: Mutex::default(),
            phase: watch::Sender::new(Phase::Serving),
            adrift: watch::Sender::new(false),
            expelled: watch::Sender::new(None),
            handler: OnceLock::new(),
            receiving: tokio::sync::Mutex::default(),
            closed: CancellationToken::new(),
            folder,
        });
        // Every node asks, because the membership reads as empty until Raft's task runs, which an answer proves.
        let has_log = core.raft.is_initialized().await.map_err(io::Error::other)?;
        if has_log && core.link.cluster.get().is_none() {
            // Only a founder, or a restore, has a log before it has a cluster.
            core.adopt_cluster(id)?;
        }
        if let Some(listener) = listener {
            listener.set_nonblocking(true)?;
            let (listener, answering) = (tokio::net::TcpListener::from_std(listener)?, Arc::clone(&core));
            let answer = move |caller, service: &str, channel| answering.answer(caller, service, channel);
            core.spawn(|core| Box::pin(Arc::clone(&core.link).listen(listener, answer)));
        }
        Ok(core)
    }

    /// Runs a task until the replica is closed.
    pub(crate) fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        task: impl for<'a> FnOnce(&'a Arc<Self>) -> BoxFuture<'a, T> + Send + 'static,
    ) {
        let core = Arc::clone(self);
        threads().spawn(async move { core.closed.run_until_cancelled(task(&core)).await });
    }

    fn answer(self: &Arc<Self>, caller: Caller, service: &str, channel: Channel) {
        let from = match (caller, service) {
            (Caller::Visitor(from), group::KNOCK) => {
                return self.spawn(move |core| Box::pin(core.take_knock(from, channel)));
            }
            (Caller::Visitor(_), _) => return,
            (Caller::Fellow(from), _) => from,
        };
        match service {
            barrier::SERVICE => self.spawn(|core| Box::pin(core.tell_committed(channel))),
            group::BEAT => self.spawn(move |core| Box::pin(core.take_beat(from, channel))),
            group::ENROL => self.spawn(|core| Box::pin(core.take_enrolment(channel))),
            group::REPORT => self.spawn(|core| Box::pin(core.tell_report(channel))),
            proposal::SERVICE => self.spawn(|core| Box::pin(core.take_offer(channel))),
            replication::APPEND => self.spawn(|core| Box::pin(core.take_appends(channel))),
            replication::ELECT => self.spawn(|core| Box::pin(core.take_canvass(channel))),
            transfer::DIGEST => self.spawn(|core| Box::pin(core.tell_digest(channel))),
            transfer::SNAPSHOT => self.spawn(|core| Box::pin(core.take_snapshot(channel))),
            _ => drop(self.handler.get().map(|handler| handler(service, channel))),
        }
    }

    pub(crate) fn view(&self) -> View {
        State::new(self.machine.disk.snapshot())
    }

    /// The latest membership in this node's log, committed or not.
    pub(crate) fn membership(&self) -> Membership {
        self.raft.server_metrics().borrow_watched().membership_config.membership().clone()
    }

    pub(crate) fn leader(&self) -> Option<NodeId> {
        self.raft.server_metrics().borrow_watched().current_leader
    }

    pub(crate) async fn pause(&self, heartbeats: u32) {
        tokio::time::sleep(self.link.heartbeat * heartbeats).await;
    }

    /// Makes the node exit, for the first reason that is given.
    pub(crate) fn expel(&self, reason: String) {
        self.expelled.send_if_modified(|first| first.is_none() && first.replace(reason).is_none());
    }
}
