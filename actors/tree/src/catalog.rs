//! Each network's current layout, decoded once and shared.
//!
//! Every look-up checks the cached layout against the network's record. So an applied file is live for the very next
//! request, on whichever node, with no message that could be missed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use wardroom_raft::{Replica, ReplicaError};
use wardroom_state::{BlobId, NetworkId, StoreError};

use crate::Layout;

type Cell = Arc<OnceCell<Arc<Layout>>>;

/// The layouts of all networks.
pub struct Catalog {
    replica: Replica,
    /// By blob, which is one version of one network, and the revision of its pop-ups. Zero is the file's own.
    layouts: Mutex<HashMap<(BlobId, u64), Cell>>,
}

impl Catalog {
    pub(crate) fn new(replica: Replica) -> Self {
        Self { replica, layouts: Mutex::default() }
    }

    /// A network's layout as this node has applied it; none if the network is gone or has no file yet.
    pub async fn layout(&self, id: NetworkId) -> Result<Option<Arc<Layout>>, ReplicaError> {
        let view = self.replica.view();
        let Some((blob, record)) = view.network(id)?.and_then(|record| Some((record.layout?, record))) else {
            return Ok(None);
        };
        let (version, revision) = (record.version, record.pop_ups.revision());
        if let Some(layout) = self.made((blob.id, revision)) {
            return Ok(Some(layout));
        }
        let view = Arc::new(view);
        let source = Arc::clone(&view);
        let filed = self.make((blob.id, 0), move || Layout::decode(id, version, &source.blob(blob)?)).await?;
        let add = move || filed.with_pop_ups(revision, view.pop_ups(id).collect::<Result<_, _>>()?);
        Ok(Some(self.make((blob.id, revision), add).await?))
    }

    fn made(&self, key: (BlobId, u64)) -> Option<Arc<Layout>> {
        self.layouts.lock().get(&key)?.get().cloned()
    }

    async fn make(
        &self,
        key: (BlobId, u64),
        make: impl FnOnce() -> Result<Layout, StoreError> + Send + 'static,
    ) -> Result<Arc<Layout>, StoreError> {
        let cell = Arc::clone(self.layouts.lock().entry(key).or_default());
        // In a task of its own, so that a large map is decoded once even if its first caller leaves.
        let load = tokio::spawn(async move {
            let make = || async { tokio::task::spawn_blocking(make).await.map_err(failed)?.map(Arc::new) };
            cell.get_or_try_init(make).await.cloned()
        });
        load.await.map_err(failed)?
    }

    /// Hands over the layout that `blob` holds, just before it is committed, so that no request waits for it.
    pub fn offer(&self, blob: BlobId, layout: Arc<Layout>) {
        self.layouts.lock().insert((blob, 0), Arc::new(OnceCell::from(layout)));
    }

    /// The layout of a network's current file, if it has been decoded.
    pub(crate) fn loaded(&self, id: NetworkId) -> Option<Arc<Layout>> {
        let blob = self.replica.view().network(id).ok()??.layout?;
        self.made((blob.id, 0))
    }

    /// Forgets every layout that is not current.
    pub fn prune(&self) {
        let view = self.replica.view();
        self.layouts.lock().retain(|&(blob, revision), _| {
            let record = view.network(blob.network()).ok().flatten();
            record.is_some_and(|it| {
                it.layout.is_some_and(|it| it.id == blob) && [0, it.pop_ups.revision()].contains(&revision)
            })
        });
    }
}

fn failed(error: tokio::task::JoinError) -> StoreError {
    StoreError::Unreadable { what: "network", reason: error.to_string() }
}
