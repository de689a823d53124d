//! A network's feed of events, and how far each of its webhooks has been sent them.
//!
//! An event is written by the command that causes it, so the feed misses nothing. Of tasks and conversations it holds only
//! references, so deleting a conversation leaves none behind here.

use serde::{Deserialize, Serialize};

use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{ConversationId, Event, KeyId, NetworkId, Order, Outcome, Owner, Read, Refusal, RoomId, RunId, State};
use crate::{StoreError, Time};

/// What happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// A card was made.
    TaskCreated(RunId),
    /// A task has something new for a person to decide.
    TaskWaiting(RunId),
    /// A task finished.
    TaskDone(RunId),
    /// A task failed.
    TaskFailed(RunId),
    /// A task was cancelled.
    TaskCancelled(RunId),
    /// A conversation has a new message.
    MessageCreated {
        /// Its position there.
        position: u64,
    },
    /// A conversation has come to another room.
    Transferred {
        /// Its hand-over's number.
        number: u32,
    },
    /// An agent has asked the staff to take over.
    StaffCalled {
        /// Its hand-over's number.
        number: u32,
    },
    /// Someone has taken a conversation over, or handed it back.
    AnswererChanged {
        /// Its hand-over's number.
        number: u32,
    },
    /// An entity or a live agent did something.
    Live {
        /// What.
        news: Box<crate::LiveNews>,
        /// The room's community then.
        community: crate::PlaceNumber,
        /// The room's audience then.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        audience: Vec<String>,
    },
    /// A module's record changed.
    Module {
        /// The event's type.
        kind: String,
        /// Its fields.
        fields: serde_json::Map<String, serde_json::Value>,
    },
}

/// One entry of the feed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedEvent {
    /// Its place in the network's feed, from 1. Only a restore leaves a gap.
    pub id: u64,
    /// What happened.
    pub what: Happening,
    /// Where.
    pub room: RoomId,
    /// That room's path then.
    pub path: String,
    /// Whose task or conversation it was.
    pub owner: Owner,
    /// The key that began that.
    pub key: KeyId,
    /// The conversation that it belongs to, or came from.
    pub conversation: Option<ConversationId>,
    /// When.
    pub at: Time,
}

/// The things that a network numbers.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Counter {
    Events = 0,
    Cards = 1,
    Revisions = 2,
}

fn counter_slot(network: NetworkId, counter: Counter) -> Slot {
    Slot::of(network, Table::Counters).and([counter as u8])
}

fn webhook_slot(network: NetworkId, name: &str) -> Slot {
    Slot::of(network, Table::Webhooks).and_hash(name)
}

impl<S: Read> State<S> {
    /// The events after the one numbered `after`, oldest first.
    pub fn feed(
        &self,
        network: NetworkId,
        after: u64,
    ) -> impl Iterator<Item = Result<FeedEvent, StoreError>> + use<'_, S> {
        self.records(&Slot::of(network, Table::Feed), Some(&after.to_be_bytes()), Order::Ascending)
    }

    /// The id of the latest event, or zero.
    pub fn last_event(&self, network: NetworkId) -> Result<u64, StoreError> {
        self.count(network, Counter::Events)
    }

    pub(crate) fn count(&self, network: NetworkId, counter: Counter) -> Result<u64, StoreError> {
        Ok(self.get(counter_slot(network, counter))?.unwrap_or(0))
    }

    /// Whether a network has any webhook.
    pub fn has_webhooks(&self, network: NetworkId) -> Result<bool, StoreError> {
        self.has_any(&Slot::of(network, Table::Webhooks))
    }

    /// The first event that some webhook is not known to have been sent.
    pub(crate) fn first_undelivered_event(&self, network: NetworkId) -> Result<u64, StoreError> {
        let mut positions = self.records::<u64>(&Slot::of(network, Table::Webhooks), None, Order::Ascending);
        positions.try_fold(u64::MAX, |first, sent| Ok(first.min(sent? + 1)))
    }

    /// The last event that a webhook has been sent; none if the network has no such webhook.
    pub fn webhook_position(&self, network: NetworkId, name: &str) -> Result<Option<u64>, StoreError> {
        self.get(webhook_slot(network, name))
    }
}

impl Tx<'_> {
    /// Adds to a counter, and returns its new value.
    pub(crate) fn count_on(&mut self, network: NetworkId, counter: Counter, by: u64) -> Result<u64, Fault> {
        let number = self.count(network, counter)? + by;
        self.keep(counter_slot(network, counter), number);
        Ok(number)
    }

    /// Adds an event, and returns its id.
    pub(crate) fn publish(
        &mut self,
        room: RoomId,
        path: &str,
        owner: &Owner,
        key: KeyId,
        conversation: Option<ConversationId>,
        what: Happening,
    ) -> Result<u64, Fault> {
        let id = self.count_on(room.network, Counter::Events, 1)?;
        let event =
            FeedEvent { id, what, room, path: path.to_owned(), owner: owner.clone(), key, conversation, at: self.now };
        self.put(Slot::of(room.network, Table::Feed).and(id.to_be_bytes()), &event);
        self.events.push(Event::Feed(room.network));
        Ok(id)
    }

    /// A new webhook starts at the present, and one that stays keeps its place.
    pub(crate) fn set_webhooks(&mut self, network: NetworkId, names: &[String]) -> Result<(), Fault> {
        let present = self.last_event(network)?;
        let position = |name: &String| Ok(self.webhook_position(network, name)?.unwrap_or(present));
        let positions = names.iter().map(position).collect::<Result<Vec<_>, StoreError>>()?;
        let old =
            self.scan(&Slot::of(network, Table::Webhooks), None, Order::Ascending).collect::<Result<Vec<_>, _>>()?;
        old.into_iter().for_each(|(key, _)| self.delete(Slot(key)));
        names.iter().zip(positions).for_each(|(name, position)| self.put(webhook_slot(network, name), &position));
        Ok(())
    }

    pub(crate) fn ack_webhook(&mut self, network: NetworkId, name: &str, through: u64) -> Result<Outcome, Fault> {
        let position = self.webhook_position(network, name)?.ok_or(Refusal::Missing("webhook"))?;
        let through = through.min(self.last_event(network)?).max(position);
        self.put(webhook_slot(network, name), &through);
        Ok(Outcome::Done)
    }
}
