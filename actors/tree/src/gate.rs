//! Fair shares of the node and of each model.
//!
//! Both are queues in order of arrival, in which a room holds at most one place. So rooms are served in turn, however
//! many tasks each has. Tasks never take a model's last quarter, which is left for people who are waiting in a chat.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wardroom_state::NetworkId;

pub(crate) struct Gates {
    /// The node's places for running tasks.
    pub(crate) slots: Arc<Semaphore>,
    models: Mutex<HashMap<(NetworkId, String), Gate>>,
}

/// A model's concurrency, and the places that it leaves for tasks' calls.
type Gate = (u32, Arc<Semaphore>);

/// A room's one place in each model's queue.
#[derive(Default)]
pub(crate) struct Turnstiles(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl Gates {
    pub(crate) fn new(node_tasks: u32) -> Self {
        Self { slots: Arc::new(Semaphore::new(node_tasks as usize)), models: Mutex::default() }
    }

    /// Waits until a task of this room may call the model.
    pub(crate) fn enter(
        &self,
        room: &Turnstiles,
        network: NetworkId,
        model: &str,
        concurrency: u32,
    ) -> impl Future<Output = Option<OwnedSemaphorePermit>> + use<> {
        let for_tasks = concurrency.saturating_sub(concurrency.div_ceil(4)).max(1);
        let fresh = || (concurrency, Arc::new(Semaphore::new(for_tasks as usize)));
        let mut models = self.models.lock();
        let gate = models.entry((network, model.to_owned())).or_insert_with(fresh);
        if gate.0 != concurrency {
            *gate = fresh();
        }
        let (gate, turnstile) = (Arc::clone(&gate.1), Arc::clone(room.0.lock().entry(model.to_owned()).or_default()));
        async move {
            let _in_line = turnstile.lock().await;
            gate.acquire_owned().await.ok()
        }
    }
}
