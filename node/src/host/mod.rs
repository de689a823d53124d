//! A node as a process: its start, its secrets, its models and its end.

pub(crate) mod local;
mod models;
pub(crate) mod secret;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use wardroom_models::ModelStore;
use wardroom_raft::{Folder, Replica, Settings};
use wardroom_state::{Bug, RequestRate};
use wardroom_tools::Toolbox;
use wardroom_tree::{Limits, Tree};

use self::models::NodeModels;
use self::secret::NodeSecrets;
use crate::service::{Service, Site};
use crate::{gateway, telemetry};

/// How long replies that are on their way may take, when the node has to exit.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// How long requests and steps under way may take to finish after a signal. Kubernetes kills a pod after 30 s.
pub(crate) const GRACE: Duration = Duration::from_secs(20);

pub(crate) async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.with_context(|| format!("cannot listen on {address} (choose another with --listen HOST:PORT)"))
}

/// Each client and each call under way takes a file, and the usual soft limit is 1,024.
pub(crate) fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

/// Lets the fault test show that it finds bugs.
pub(crate) fn plant_bug() {
    match std::env::var("WARDROOM_PLANT").as_deref() {
        Ok("no-fence") if cfg!(debug_assertions) => Bug::NoFence.plant(),
        Ok("early-ack") if cfg!(debug_assertions) => Bug::EarlyAck.plant(),
        _ => {}
    }
}

/// How a node is started.
pub(crate) struct Options {
    pub(crate) settings: Settings,
    pub(crate) store: ModelStore,
    pub(crate) limits: Limits,
    pub(crate) gateway: gateway::Settings,
    pub(crate) key_rate: Option<RequestRate>,
    pub(crate) telemetry: telemetry::Plan,
}

/// A node that is serving.
pub(crate) struct Node {
    /// Where a client on this machine reaches it.
    pub(crate) url: String,
    pub(crate) root_key: secret::RootKey,
    service: Arc<Service>,
    server: JoinHandle<()>,
}

impl Node {
    pub(crate) async fn start(data: &Path, listener: TcpListener, options: Options) -> anyhow::Result<Self> {
        let Options { settings, store, limits, gateway, key_rate, telemetry } = options;
        allow_many_files();
        let metrics_key_hash = secret::metrics_key()?.map(|key| Sha256::digest(key).into());
        let folder = Folder::open(data)?;
        let root_key = secret::RootKey::load(data)?;
        let root_key_hash = Sha256::digest(&root_key.secret).into();
        let replica = Replica::start(folder, Settings { root_key_hash, ..settings }).await?;
        let (telemetry, secrets) = (telemetry.start(replica.name()), Arc::new(NodeSecrets));
        let models = Arc::new(NodeModels::new(store.clone()));
        let topics = models.topic_matcher();
        let tools = Arc::new(Toolbox::new(secrets.clone()));
        let tree = Tree::start(replica.clone(), data, models, tools, limits).await?;
        let (path, certificate) = (data.to_owned(), Default::default());
        let site =
            Site { data: path, certificate, store, secrets, telemetry, root_key_hash, metrics_key_hash, key_rate };
        let service = Arc::new(Service::new(replica, tree, topics, site));
        service.answer_peers();

        let url = format!("{}://{}", gateway.scheme(), reachable(listener.local_addr()?));
        gateway.tls.iter().for_each(|tls| tls.publish(&service.site));
        local::record_url(data, &url)?;
        tokio::spawn(Arc::clone(&service).send_webhooks());
        let server = tokio::spawn(gateway::serve(Arc::clone(&service), listener, gateway));
        Ok(Self { url, root_key, service, server })
    }

    /// Returns once the node can serve writes, with its name.
    pub(crate) async fn ready(&self) -> &str {
        self.service.replica.ready().await;
        self.service.replica.name()
    }

    /// Returns why the node can no longer serve: its store or its root actor has failed, or its cluster will not have it.
    pub(crate) async fn failed(&self) -> anyhow::Error {
        tokio::select! {
            reason = self.service.replica.stopped() => anyhow!(reason),
            () = self.service.tree.stopped() => anyhow!("the node stopped because its root actor failed"),
        }
    }

    /// Stops a node that has failed. One of its replies may be that to its own removal.
    pub(crate) async fn give_up(self) {
        self.service.stopping.cancel();
        drop(tokio::time::timeout(LAST_WORDS, self.server).await);
        self.service.site.telemetry.flush().await;
    }

    /// Hands over its rooms and its leadership, lets requests and steps under way finish, and then stops.
    ///
    /// Another signal cuts that short.
    pub(crate) async fn stop(self, signals: &mut Signals, grace: Duration) {
        let Service { replica, tree, stopping, hosted_turns, .. } = &*self.service;
        let wind_down = async {
            replica.hand_over().await;
            stopping.cancel();
            drop(tokio::join!(self.server, tree.drain()));
            hosted_turns.close();
            hosted_turns.wait().await;
            replica.see_others_out().await;
        };
        tokio::select! {
            () = wind_down => {}
            () = tokio::time::sleep(grace) => {
                tracing::warn!("work is still under way after {grace:?}, and is cut off; --grace allows it longer");
            }
            _ = replica.stopped() => {}
            () = signals.next() => {}
        }
        tokio::join!(replica.shutdown(), self.service.site.telemetry.flush());
    }
}

/// Requests to stop: Ctrl-C and SIGTERM.
pub(crate) struct Signals {
    streams: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    pub(crate) fn catch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
