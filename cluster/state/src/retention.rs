//! Deleting finished work after the time that its network's file sets. With none set, nothing is deleted.
//!
//! Each kind of record is walked from its oldest, a batch at a time, up to the first that is too young. The walk is then
//! set to begin again a tenth of the period later. So ordinary writes keep no index for it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::table::{Slot, Table};
use crate::{Among, Conversation, FeedEvent, NetworkId, NetworkRecord, Order, RunState, Time, decode};

const PAUSE_MIN: Duration = Duration::from_secs(1);
const PAUSE_MAX: Duration = Duration::from_secs(60 * 60);

/// What a walk deletes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Tasks(RunState),
    Conversations,
    Events,
    Versions,
    /// The texts that only deleted versions listed.
    Texts,
}

/// A walk's place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Walk {
    pub(crate) network: NetworkId,
    /// The version of the network that set it going. It ends when another sets other periods.
    since: u64,
    kind: Kind,
    after: Option<ByteBuf>,
}

impl Tx<'_> {
    pub(crate) fn start_retention(&mut self, network: &NetworkRecord) {
        let tasks = [RunState::Done, RunState::Failed, RunState::Cancelled].map(Kind::Tasks);
        for kind in tasks.into_iter().chain([Kind::Conversations, Kind::Events, Kind::Versions, Kind::Texts]) {
            let walk = Walk { network: network.id, since: network.retention_since, kind, after: None };
            self.chores.push_back(Chore::Retain(walk));
        }
    }

    pub(crate) fn retain(&mut self, walk: Walk) -> Result<(), Fault> {
        let Walk { network, since, kind, .. } = walk;
        let Some(record) = self.network(network)?.filter(|it| it.retention_since == since) else { return Ok(()) };
        let (period, list) = match kind {
            Kind::Tasks(state) => (record.retention.tasks_ms, crate::run::list(Among::Network(network), Some(state))),
            Kind::Conversations => (record.retention.conversations_ms, Slot::of(network, Table::Conversations)),
            Kind::Events => (record.retention.events_ms, Slot::of(network, Table::Feed)),
            Kind::Versions => (record.retention.versions_ms, crate::version::list(network)),
            Kind::Texts => (record.retention.versions_ms, crate::text::list(network)),
        };
        let Some(period) = period else { return Ok(()) };
        let (before, after) = (Time(self.now.0.saturating_sub(period)), walk.after.as_ref().map(|key| &key[..]));
        let batch = self.scan(&list, after, Order::Ascending).take(BATCH).collect::<Result<Vec<_>, _>>()?;
        let mut after = batch.get(BATCH - 1).and_then(|(key, _)| key.get(list.0.len()..)).map(ByteBuf::from);
        let (undelivered, oldest) = (self.first_undelivered_event(network)?, self.oldest_version(network)?);
        for (key, value) in batch {
            self.effort += 1;
            let goes_on = match kind {
                Kind::Tasks(_) => self.retire_task(&key, before)?,
                Kind::Conversations => self.retire_conversation(&decode(&value)?, before)?,
                Kind::Versions => self.retire_version(network, &decode(&value)?, before)?,
                Kind::Texts => {
                    self.retire_text(Slot(key), &decode(&value)?, oldest);
                    true
                }
                Kind::Events => {
                    let FeedEvent { id, at, .. } = decode(&value)?;
                    (at < before && id < undelivered).then(|| self.delete(Slot(key))).is_some()
                }
            };
            if !goes_on {
                after = None;
                break;
            }
        }
        let (is_over, next) = (after.is_none(), Chore::Retain(Walk { after, ..walk }));
        if is_over {
            self.schedule(self.now.after(Duration::from_millis(period / 10).clamp(PAUSE_MIN, PAUSE_MAX)), &next);
        } else {
            self.chores.push_back(next);
        }
        Ok(())
    }

    /// Deletes a conversation that has been quiet since `before`. Returns whether it began before that.
    fn retire_conversation(&mut self, conversation: &Conversation, before: Time) -> Result<bool, Fault> {
        if conversation.updated < before && conversation.turn.is_none() && conversation.awaited == 0 {
            self.delete_conversation(conversation.id)?;
        }
        Ok(conversation.created < before)
    }
}
