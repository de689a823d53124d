//! One network's index, and how it follows the state.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::time::Instant;
use wardroom_raft::{Replica, View};
use wardroom_recall::{Change, Index};
use wardroom_state::{Keeper, NetworkId, Owner, Revised, Shelf, StoreError};

use super::IndexError;
use crate::Layout;

/// One update ends after this much, so that memory stays bounded and a waiting search gets its turn.
const UPDATE_BYTES: usize = 2 << 20;
const UPDATE_CHANGES: usize = 2000;

/// What the index calls a shelf of documents.
pub(super) fn shelf_name(shelf: &Shelf) -> String {
    match shelf {
        Shelf::Network => "network".into(),
        Shelf::Community(number) | Shelf::Room(number) => format!("place {}", number.0),
        Shelf::EveryRoom(id) => format!("every {id}"),
    }
}

/// What it calls a keeper's memories.
pub(super) fn keeper_name(keeper: &Keeper) -> String {
    match keeper {
        Keeper::Room(number) => format!("room {}", number.0),
        Keeper::Person(Owner::Key(key)) => format!("key {key}"),
        Keeper::Person(Owner::User(name)) => format!("user {name}"),
        Keeper::Person(Owner::Schedule(name)) => format!("schedule {name}"),
        Keeper::Person(Owner::Live(name) | Owner::Entity(name)) => format!("live {name}"),
    }
}

pub(super) struct Stack {
    network: NetworkId,
    folder: PathBuf,
    /// Opened on first use, and again after a fault.
    index: RwLock<Option<Index>>,
    /// The index has every change up to this one.
    revision: AtomicU64,
    updating: Arc<tokio::sync::Mutex<()>>,
    /// The version of the network that it last followed, and that version's embedding model.
    model: Mutex<(u64, Option<String>)>,
    /// Why the background's last call for vectors failed.
    pub(super) fault: Mutex<Option<String>>,
    /// Rung by a search that finds vectors missing, as when a server has changed its model unannounced.
    pub(super) lagging: Notify,
    /// Searches do not ask for a vector before this time, after one has asked in vain.
    pub(super) shunned_until: Mutex<Option<Instant>>,
}

impl Stack {
    pub(super) fn new(network: NetworkId, folder: PathBuf) -> Self {
        Self {
            network,
            folder,
            index: RwLock::default(),
            revision: AtomicU64::default(),
            updating: Arc::default(),
            model: Mutex::default(),
            fault: Mutex::default(),
            lagging: Notify::new(),
            shunned_until: Mutex::default(),
        }
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    pub(super) fn close(&self) {
        let mut index = self.index.write();
        self.revision.store(0, Ordering::Release);
        *index = None;
    }

    /// Does something with the index, off the async threads.
    pub(super) async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Index) -> Result<T, IndexError> + Send + 'static,
    ) -> Result<T, IndexError> {
        let stack = Arc::clone(self);
        let done = tokio::task::spawn_blocking(move || {
            stack.open()?;
            let closed = || IndexError::Index("it is being opened again".into());
            let done = work(&stack, stack.index.read().as_ref().ok_or_else(closed)?);
            // Opening it again drops whatever is damaged.
            done.inspect_err(|_| stack.close())
        });
        done.await.map_err(|panic| IndexError::Index(panic.to_string()))?
    }

    fn open(&self) -> Result<(), IndexError> {
        if self.index.read().is_some() {
            return Ok(());
        }
        let mut slot = self.index.write();
        if slot.is_none() {
            let index = Index::open(&self.folder)?;
            if let (1.., model) = &*self.model.lock() {
                index.use_model(model.as_deref());
            }
            self.revision.store(index.revision(), Ordering::Release);
            *slot = Some(index);
        }
        Ok(())
    }

    /// Takes up the layout's embedding model, unless a later one has been. Returns whether the index has the layout's.
    pub(super) async fn follow(self: &Arc<Self>, layout: &Layout) -> Result<bool, IndexError> {
        let wanted = (layout.version(), layout.network().embeddings.identity());
        if let Some(model) = self.model.try_lock().filter(|model| model.0 >= wanted.0) {
            return Ok(model.1 == wanted.1);
        }
        self.with(move |stack, index| {
            let mut model = stack.model.lock();
            if model.0 < wanted.0 {
                index.use_model(wanted.1.as_deref());
                (*model, *stack.fault.lock(), *stack.shunned_until.lock()) = (wanted.clone(), None, None);
            }
            Ok(model.1 == wanted.1)
        })
        .await
    }

    /// Returns once the index has every change that the node has applied so far.
    pub(super) async fn catch_up(self: &Arc<Self>, replica: &Replica) -> Result<(), IndexError> {
        let target = replica.view().revision(self.network)?;
        while self.revision() < target {
            // The update keeps the lock, since it goes on even if this future is dropped.
            let (alone, view) = (Arc::clone(&self.updating).lock_owned().await, replica.view());
            if view.network(self.network)?.is_none() {
                break;
            }
            self.with(move |stack, index| {
                let _alone = alone;
                if index.revision() < target {
                    let (changes, revision) = changes(&view, stack.network, index.revision())?;
                    index.update(changes, revision)?;
                }
                stack.revision.store(index.revision(), Ordering::Release);
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// Whether the index may lack something that is on these shelves.
    pub(super) fn lacks(&self, view: &View, shelves: &[String]) -> Result<bool, StoreError> {
        for (seen, revised) in view.revisions(self.network, self.revision()).enumerate() {
            let shelf = match revised?.1 {
                Revised::Document(id) => view.document(id)?.map(|document| shelf_name(&document.shelf)),
                Revised::Memory(id) => view.memory(id)?.map(|memory| keeper_name(&memory.keeper)),
            };
            if seen == 256 || shelf.is_none_or(|shelf| shelves.contains(&shelf)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl From<wardroom_recall::Error> for IndexError {
    fn from(error: wardroom_recall::Error) -> Self {
        Self::Index(error.to_string())
    }
}

/// One update's worth of what changed since `after`, and the revision that it reaches.
fn changes(view: &View, network: NetworkId, after: u64) -> Result<(Vec<Change>, u64), StoreError> {
    let (mut changes, mut bytes) = (Vec::new(), 0);
    for revised in view.revisions(network, after) {
        let (revision, revised) = revised?;
        changes.push(match revised {
            Revised::Document(id) => match view.document(id)? {
                None => Change::Remove { id: id.serial() },
                Some(it) => {
                    let text = String::from_utf8_lossy(&view.blob(it.text)?).into_owned();
                    bytes += text.len();
                    let shelf = shelf_name(&it.shelf);
                    Change::Put { id: id.serial(), shelf, audience: it.audience, title: it.title, text }
                }
            },
            Revised::Memory(id) => view.memory(id)?.map_or(Change::Remove { id: id.serial() }, |it| {
                let shelf = keeper_name(&it.keeper);
                Change::Put { id: id.serial(), shelf, audience: it.audience, title: String::new(), text: it.text }
            }),
        });
        if bytes >= UPDATE_BYTES || changes.len() == UPDATE_CHANGES {
            return Ok((changes, revision));
        }
    }
    Ok((changes, view.revision(network)?))
}
