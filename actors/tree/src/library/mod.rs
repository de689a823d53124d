//! This node's search indexes, one for each network that has documents or memories.
//!
//! The replicated state holds the texts. An index is only a copy in another shape, which follows the state's revisions,
//! so one that is lost or damaged is simply made again. Keywords come first, and vectors after them, in the background.

mod search;
mod stack;
mod vectors;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use wardroom_raft::ReplicaError;
use wardroom_state::{Event, NetworkId, NodeId, StoreError};

pub use self::search::{Findings, Mode, Passage, Search};
pub(crate) use self::search::{memories, passages};
use self::stack::Stack;
use crate::tree::Context;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_MAX: Duration = Duration::from_secs(60);

/// Why an index cannot be used just now.
#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    /// Its files cannot be read or written.
    #[error("this node's search index failed: {0}")]
    Index(String),
    /// The state cannot be read.
    #[error(transparent)]
    Replica(#[from] ReplicaError),
}

impl From<StoreError> for IndexError {
    fn from(error: StoreError) -> Self {
        Self::Replica(error.into())
    }
}

pub(crate) struct Library {
    folder: PathBuf,
    node: NodeId,
    stacks: Mutex<HashMap<NetworkId, Arc<Stack>>>,
    /// Networks take turns at the embedded model.
    embedded: Semaphore,
}

impl Library {
    pub(crate) fn new(folder: PathBuf, node: NodeId) -> Self {
        Self { folder, node, stacks: Mutex::default(), embedded: Semaphore::new(1) }
    }

    /// The node is in the name because revisions compare only within one history, and a restore starts another.
    fn folder_of(&self, network: NetworkId) -> PathBuf {
        self.folder.join(format!("{:016x}-{:08x}", self.node, network.0))
    }

    fn stack(&self, network: NetworkId) -> Arc<Stack> {
        let mut stacks = self.stacks.lock();
        Arc::clone(stacks.entry(network).or_insert_with(|| Arc::new(Stack::new(network, self.folder_of(network)))))
    }

    /// Deletes the indexes of networks that are gone.
    fn tidy(&self, context: &Context) -> Result<(), StoreError> {
        // Listed first, so that the index of a network which is made meanwhile is not among them.
        let found: Vec<_> = std::fs::read_dir(&self.folder).into_iter().flatten().flatten().collect();
        let mut stacks = self.stacks.lock();
        let kept: HashSet<_> = context.replica.view().networks()?.into_iter().map(|network| network.id).collect();
        let gone: Vec<_> = stacks.extract_if(|network, _| !kept.contains(network)).collect();
        drop(stacks);
        gone.iter().for_each(|(_, stack)| stack.close());
        let kept: HashSet<_> = kept.into_iter().map(|network| self.folder_of(network)).collect();
        for folder in found.iter().map(std::fs::DirEntry::path).filter(|folder| !kept.contains(folder)) {
            if let Err(error) = std::fs::remove_dir_all(&folder) {
                tracing::warn!(%error, folder = %folder.display(), "cannot delete an index that is no longer used");
            }
        }
        Ok(())
    }
}

/// Returns once keyword search on this node sees all that the node has applied.
pub(crate) async fn catch_up(context: &Context, network: NetworkId) -> Result<(), IndexError> {
    context.library.stack(network).catch_up(&context.replica).await
}

/// Keeps every network's index up to date, for as long as it is polled.
pub(crate) async fn keep(context: &Arc<Context>) {
    let events =
        context.replica.subscribe(|event| matches!(event, Event::Revised(_) | Event::Networks | Event::Replaced));
    // Until then, the state may lack networks whose indexes are still good.
    drop(context.replica.read().await);
    let (mut tended, mut tasks, mut news) = (HashSet::new(), JoinSet::new(), HashSet::from([Event::Replaced]));
    loop {
        while let Some(Ok(ended)) = tasks.try_join_next() {
            tended.remove(&ended);
        }
        let mut networks = Vec::new();
        for event in news {
            if let Event::Revised(network) = event {
                networks.push(network);
                continue;
            }
            let (view, context) = (context.replica.view(), Arc::clone(context));
            let all = view.networks().into_iter().flatten().map(|network| network.id);
            networks.extend(all.filter(|&network| view.revision(network).is_ok_and(|revision| revision > 0)));
            drop(view);
            drop(tokio::task::spawn_blocking(move || context.library.tidy(&context)).await);
        }
        for network in networks.into_iter().filter(|&network| tended.insert(network)) {
            tasks.spawn(tend(Arc::clone(context), network));
        }
        news = events.take().await;
    }
}

/// Follows one network until it is removed.
async fn tend(context: Arc<Context>, network: NetworkId) -> NetworkId {
    let (mut revised, mut applied) =
        (context.replica.watch(Event::Revised(network)), context.replica.watch(Event::Networks));
    let (stack, mut pause, mut last_fault) = (context.library.stack(network), FIRST_PAUSE, None);
    loop {
        let step = async {
            let Some(layout) = context.catalog.layout(network).await? else { return Ok(None) };
            stack.follow(&layout).await?;
            stack.catch_up(&context.replica).await?;
            vectors::embed_some(&context, &layout, &stack).await.map(Some)
        };
        let fault = match step.await {
            Ok(None) => return network,
            Ok(Some(Ok(is_done))) => {
                (pause, last_fault) = (FIRST_PAUSE, None);
                if is_done {
                    tokio::select! { () = revised.changed() => {}, () = applied.changed() => {}, () = stack.lagging.notified() => {} }
                }
                continue;
            }
            Ok(Some(Err(error))) => format!("the embedding model failed: {error}"),
            Err(error) => error.to_string(),
        };
        if last_fault.as_ref() != Some(&fault) {
            tracing::warn!(
                network = network.0,
                "cannot bring the search index up to date, and will try again: {fault}"
            );
        }
        last_fault = Some(fault);
        // Searches bring the keywords up to date themselves, so only a new file is worth waking early for.
        drop(tokio::time::timeout(pause, applied.changed()).await);
        pause = PAUSE_MAX.min(pause * 2);
    }
}
