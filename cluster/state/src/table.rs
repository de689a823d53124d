//! Where each record is kept.
//!
//! A key is its network's id (zero for the cluster's own records), a table number and fixed-width big-endian parts.
//! So one network's records are contiguous, and no key holds a string of a user's choosing: those are hashed.

use sha2::{Digest, Sha256};

use crate::{NetworkId, StoreError, Time};

/// These numbers are on users' disks. Add to them; never change or reuse one.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Table {
    /// The log's time.
    Clock = 1,
    /// The members, in one record.
    Nodes = 2,
    /// Hashed name → network id.
    NetworkNames = 3,
    /// Time, then the prefix to delete at that time.
    Expiry = 4,
    /// Network id → when it was removed.
    RetiredNetworks = 5,
    /// Time, then the chore to do at that time.
    Chores = 6,
    /// Node id → the name of a node that was removed.
    FormerNodes = 7,
    /// The version of the rules in force.
    Version = 8,
    /// Node id, network id, room number, for each room that it hosts.
    Hosted = 9,
    /// Node id, run id, for each run that it is finishing in a room that has moved on.
    Lingering = 10,
    /// When the state was last restored from a backup.
    Restored = 11,
    /// The network's one record.
    Network = 16,
    /// Blob id → its header; blob id, chunk number → bytes.
    Blobs = 17,
    /// Room number → its placement, and how much work it has.
    Rooms = 18,
    /// Key id → key.
    Keys = 19,
    /// Hashed idempotency key → receipt.
    Receipts = 20,
    /// Conversation id → conversation.
    Conversations = 21,
    /// Conversation id, position → message.
    Messages = 22,
    /// Room number, conversation id.
    ConversationsByRoom = 23,
    /// Hashed owner, conversation id.
    ConversationsByOwner = 24,
    /// Run id, part → its record, brief, journal entries, artifacts, dependencies and sources.
    Runs = 25,
    /// Room number, run id, for each run that an agent holds.
    Running = 26,
    /// Room number, rank, card number, run id, for each task that is ready.
    Queue = 27,
    /// Network, room or owner, and a state; or a hashed thread. Then card number, run id.
    TaskIndex = 28,
    /// Run id, then the id of a run that must hear when it ends.
    Followers = 29,
    /// Conversation id, run id, for each turn whose record holds words.
    ConversationRuns = 31,
    /// Holder, period → tokens spent and reserved.
    Meters = 32,
    /// Holder, tokens needed, card number, run id, for each task that waits for that budget.
    Starved = 33,
    /// Day, room number, hashed agent and model → usage.
    Usage = 34,
    /// Event id → event.
    Feed = 35,
    /// Hashed name → the last event that a webhook was sent.
    Webhooks = 36,
    /// Owner, event id → a task of theirs that ended.
    News = 37,
    /// Owner → the last event that they were told of.
    Reported = 38,
    /// Counter → its last value.
    Counters = 39,
    /// Version → a workflow as it then was; version, zero → whether that has an `undo`.
    Workflows = 40,
    /// Hashed name → how far a schedule has fired.
    Schedules = 41,
    /// Document id → document.
    Documents = 42,
    /// Shelf, hashed title → document id.
    DocumentsByShelf = 43,
    /// Memory id → memory.
    Memories = 44,
    /// Keeper, part → how many memories it has, their ids, and their ids by hashed text.
    MemoriesByKeeper = 45,
    /// Revision → the document or memory that it was the last to change.
    Revisions = 46,
    /// Conversation id → the summary of its older messages.
    Summaries = 47,
    /// Hashed model name → its calls of the last minute.
    Rates = 48,
    /// Conversation id, number → a hand-over.
    Handovers = 49,
    /// Number → a version of the network.
    NetworkVersions = 50,
    /// Hash → a text that one of the network's files has listed.
    ListedTexts = 51,
    /// One record: the network's tasks, counted.
    Tallies = 52,
    /// Conversation id, for each that the staff answer.
    WithStaff = 53,
    /// Hashed entity → the room that it is in.
    Presence = 54,
    /// When it stops mattering, hash → a live agent's having acted on an intent.
    Deeds = 55,
    /// Place number → its signals.
    Signals = 56,
    /// Id → a live agent's model call that has been reserved.
    Thoughts = 57,
    /// Room number → a pop-up room.
    PopUps = 58,
    /// Community number, hashed id, for each pop-up room.
    PopUpNames = 59,
    /// A module's number, and then whatever it keeps.
    Modules = 60,
    /// Hashed entity → when it left the last room that it was in.
    Departures = 61,
}

/// A key, or the start that several share.
#[derive(Clone)]
pub(crate) struct Slot(pub(crate) Vec<u8>);

impl Slot {
    pub(crate) fn network(network: NetworkId) -> Self {
        Self(Vec::with_capacity(48)).and(network.0.to_be_bytes())
    }

    pub(crate) fn of(network: NetworkId, table: Table) -> Self {
        Self::network(network).and([table as u8])
    }

    pub(crate) fn cluster(table: Table) -> Self {
        Self::of(NetworkId::CLUSTER, table)
    }

    pub(crate) fn and(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(part.as_ref());
        self
    }

    pub(crate) fn and_hash(self, text: impl AsRef<[u8]>) -> Self {
        self.and(&Sha256::digest(text)[..20])
    }

    /// Splits a key that is this prefix, a time, and more.
    pub(crate) fn timed(&self, key: &[u8]) -> Result<(Time, Vec<u8>), StoreError> {
        let (at, rest) = key.get(self.0.len()..).and_then(|rest| rest.split_first_chunk()).ok_or_else(too_short)?;
        Ok((Time(u64::from_be_bytes(*at)), rest.to_vec()))
    }

    /// The smallest key above all that start with this one.
    pub(crate) fn end(&self) -> Vec<u8> {
        let mut end = self.0.clone();
        while let Some(last) = end.pop() {
            if last < u8::MAX {
                end.push(last + 1);
                return end;
            }
        }
        // No table has the number 255, so this is above every key.
        vec![u8::MAX; self.0.len() + 1]
    }
}

/// The `N` bytes at the end of a key.
pub(crate) fn tail<const N: usize>(key: &[u8]) -> Result<[u8; N], StoreError> {
    key.last_chunk().copied().ok_or_else(too_short)
}

fn too_short() -> StoreError {
    StoreError::Unreadable { what: "key", reason: "it is too short".into() }
}
