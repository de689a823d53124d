//! Waiting for a change without polling.
//!
//! Start a watch, read the state, and wait only if it is not yet as wanted. A change between the read and the wait is
//! not missed. A wake-up proves nothing, so read again after each.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use wardroom_state::Event;

#[derive(Default)]
pub(crate) struct Watchers {
    watched: Mutex<HashMap<Event, watch::Sender<()>>>,
    inboxes: Mutex<Vec<Weak<Inbox>>>,
}

impl Watchers {
    pub(crate) fn watch(self: &Arc<Self>, event: Event) -> Watch {
        let changes = Some(self.watched.lock().entry(event).or_default().subscribe());
        Watch { watchers: Arc::clone(self), event, changes }
    }

    pub(crate) fn subscribe(&self, wanted: fn(&Event) -> bool) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox { wanted, events: Mutex::default(), filled: Notify::new() });
        self.inboxes.lock().push(Arc::downgrade(&inbox));
        inbox
    }

    pub(crate) fn notify(&self, events: &[Event]) {
        self.inboxes.lock().retain(|inbox| inbox.upgrade().inspect(|inbox| inbox.add(events)).is_some());
        let watched = self.watched.lock();
        events.iter().filter_map(|event| watched.get(event)).for_each(|watchers| watchers.send_replace(()));
    }

    pub(crate) fn notify_all(&self) {
        self.notify(&[Event::Replaced]);
        self.watched.lock().values().for_each(|watchers| watchers.send_replace(()));
    }
}

/// Every event of some kinds. Repeats are merged, so it holds at most one for each thing that there is.
pub struct Inbox {
    wanted: fn(&Event) -> bool,
    events: Mutex<HashSet<Event>>,
    filled: Notify,
}

impl Inbox {
    fn add(&self, events: &[Event]) {
        let mut held = self.events.lock();
        held.extend(events.iter().copied().filter(self.wanted));
        if !held.is_empty() {
            self.filled.notify_one();
        }
    }

    /// Waits for events, and takes all that have come.
    pub async fn take(&self) -> HashSet<Event> {
        self.filled.notified().await;
        std::mem::take(&mut self.events.lock())
    }
}

/// An interest in one event.
pub struct Watch {
    watchers: Arc<Watchers>,
    event: Event,
    /// Empty only while this is dropped.
    changes: Option<watch::Receiver<()>>,
}

impl Watch {
    /// Returns once the event has happened since this watch began, or since it last returned.
    pub async fn changed(&mut self) {
        if let Some(changes) = &mut self.changes {
            // The sender stays in the map for as long as any watch on it lives, so this cannot fail.
            let _ = changes.changed().await;
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watched = self.watchers.watched.lock();
        self.changes = None;
        if watched.get(&self.event).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.event);
        }
    }
}
