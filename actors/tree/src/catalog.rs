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
    /// By blob, which is one version of one network.
    layouts: Mutex<HashMap<BlobId, Cell>>,
}

impl Catalog {
    pub(crate) fn new(replica: Replica) -> Self {
        Self { replica, layouts: Mutex::default() }
    }

    /// A network's layout as this node has applied it; none if the network is gone or has no file yet.
    pub async fn layout(&self, id: NetworkId) -> Result<Option<Arc<Layout>>, ReplicaError> {
        let view = self.replica.view();
        let Some((version, blob)) = view.network(id)?.and_then(|record| Some((record.version, record.layout?))) else {
            return Ok(None);
        };
        let cell = Arc::clone(self.layouts.lock().entry(blob.id).or_default());
        if let Some(layout) = cell.get() {
            return Ok(Some(Arc::clone(layout)));
        }
        // In a task of its own, so that a large map is decoded once even if its first caller leaves.
        let load = tokio::spawn(async move {
            let decode = move || Layout::decode(id, version, &view.blob(blob)?).map(Arc::new);
            let decode = || async { tokio::task::spawn_blocking(decode).await.map_err(failed)? };
            cell.get_or_try_init(decode).await.cloned()
        });
        Ok(Some(load.await.map_err(failed)??))
    }

    /// Hands over the layout that `blob` holds, just before it is committed, so that no request waits for it.
    pub fn offer(&self, blob: BlobId, layout: Arc<Layout>) {
        self.layouts.lock().insert(blob, Arc::new(OnceCell::from(layout)));
    }

    /// A network's current layout, if it has been decoded.
    pub(crate) fn loaded(&self, id: NetworkId) -> Option<Arc<Layout>> {
        let blob = self.replica.view().network(id).ok()??.layout?;
        self.layouts.lock().get(&blob.id)?.get().cloned()
    }

    /// Forgets every layout that is not current.
    pub fn prune(&self) {
        let view = self.replica.view();
        let current = |blob: &BlobId| Some(view.network(blob.network()).ok()??.layout?.id);
        self.layouts.lock().retain(|blob, _| current(blob) == Some(*blob));
    }
}

fn failed(error: tokio::task::JoinError) -> StoreError {
    StoreError::Unreadable { what: "network", reason: error.to_string() }
}
